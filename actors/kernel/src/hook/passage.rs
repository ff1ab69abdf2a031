//! Holding a call of several steps to one set of plugins.

use std::sync::Arc;

use super::{Hook, Hooks};
use crate::plugin::{InForce, Instance, Phase, Site};
use crate::{Error, ErrorKind};

/// What a call met on its way through a chain.
#[derive(Default)]
pub struct Passage {
    /// The required plugins that passed it.
    pub(super) guards: Vec<Arc<Instance>>,
    /// The set of plugins that they belonged to.
    pub(super) in_force: Arc<InForce>,
}

impl Hooks<'_> {
    /// Succeeds if a call that went on to `next` can still be said to have met the same plugins in both chains.
    ///
    /// A guard may note something in one chain and act on it in the next, so it must be the same instance in both. One
    /// that was reloaded in good order, and takes no part in the next chain, has lost nothing.
    pub fn check_same_guards<H: Hook>(self, passage: &Passage, _next: H) -> Result<(), Error> {
        for guard in passage.guards.iter().filter(|guard| guard.has_reached(Phase::Closed)) {
            if guard.crash_cause().is_some() || self.chain::<H>()?.plugins().iter().any(|plugin| plugin == guard.id()) {
                let message = format!("it restarted between an earlier hook of this call and {}", H::NAME);
                return Err(ErrorKind::Unavailable.because(message).by(guard.id()));
            }
        }
        Ok(())
    }

    /// Succeeds unless the required plugins have changed, since the passage, at more than one of these sites.
    ///
    /// After a change at one site, the call has been judged either by the whole old set or by the whole new one. After
    /// a change at two it may have missed a rule that moved from one to the other.
    pub fn check_same_set(self, passage: &Passage, sites: &[Site]) -> Result<(), Error> {
        let now = self.ctx.hub.in_force.load();
        if sites.iter().filter(|site| now.differs_at(&passage.in_force, **site)).count() > 1 {
            return Err(plugins_changed());
        }
        Ok(())
    }

    /// Waits, as a call would, until every required plugin of a chain is in force.
    pub async fn until_in_force<H: Hook>(self, _: H) -> Result<(), Error> {
        let chain = self.chain::<H>()?;
        if chain.open().is_none_or(|snapshot| snapshot.closed_plugin().is_some()) {
            Box::pin(chain.admit(&self.ctx.instance)).await?;
        }
        Ok(())
    }
}

pub(super) fn plugins_changed() -> Error {
    ErrorKind::Unavailable.because("the plugins changed while the call was under way; send it again")
}
