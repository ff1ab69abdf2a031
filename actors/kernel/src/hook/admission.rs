//! Waiting at a chain that is not open: the plugins are starting, or a required one is not in force.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::Hook;
use super::chain::{Chain, Snapshot, in_order};
use crate::error::closed;
use crate::planner::Lifetime;
use crate::plugin::{Hold, HoldReason, InForce, Instance, Phase, Site, Supervision};
use crate::{Error, ErrorKind};

/// How many calls may wait at one chain for a plugin to come back.
pub(super) const MAX_WAITING: usize = 4096;

/// Why a call cannot enter yet.
struct Wait {
    patience: Duration,
    /// What the caller is told if the patience runs out.
    refusal: Error,
}

impl<H: Hook> Chain<H> {
    /// Waits for a snapshot that `caller` may use, in which every required plugin takes calls.
    pub(crate) async fn admit(&self, caller: &Instance) -> Result<Arc<Snapshot<H>>, Error> {
        let arrived = Instant::now();
        let mut permit = None;
        loop {
            let published = self.published.notified();
            let snapshot = self.snapshot_for(caller);
            let wait = match reason_to_wait(&snapshot.in_force, Self::SITE, caller)? {
                Some(wait) => wait,
                None if snapshot.is_paused => Wait::for_start_up(),
                None => match snapshot.closed_plugin() {
                    Some(gone) => Wait { patience: gone.settings.supervision.patience, refusal: gone.gone() },
                    None => return Ok(snapshot),
                },
            };
            // A waiting call must not keep the old instance from stopping.
            drop(snapshot);
            if permit.is_none() {
                permit = Some(self.waiting.try_acquire().map_err(|_| wait.overflow(H::NAME))?);
            }
            timeout_at(arrived + wait.patience, published).await.map_err(|_| wait.refusal)?;
        }
    }

    /// A plugin that is starting or stopping cannot wait for a change that waits for it. So its calls meet the stages
    /// of every instance that runs, in the wanted order, even those that are not in force yet.
    fn snapshot_for(&self, caller: &Instance) -> Arc<Snapshot<H>> {
        let current = self.current.load_full();
        if !is_in_transition(caller) || current.is_paused {
            return current;
        }
        let stages = in_order(&self.registered.lock(), &|owner| {
            let counts = current.in_force.position(owner).is_some() || !owner.has_reached(Phase::Stopping);
            counts.then(|| owner.record.position())
        });
        Arc::new(Snapshot::closed(stages, current.in_force.clone()))
    }
}

fn is_in_transition(caller: &Instance) -> bool {
    !caller.has_reached(Phase::Ready) || caller.has_reached(Phase::Stopping)
}

/// An error means that the call is refused at once.
fn reason_to_wait(in_force: &InForce, site: Site, caller: &Instance) -> Result<Option<Wait>, Error> {
    if in_force.lifetime == Lifetime::Closed {
        return Err(closed(()));
    }
    match Hold::gravest(in_force.holds_at(site).filter(|hold| !may_pass(hold, caller))) {
        Some(hold) if hold.failure.is_some() => Err(hold.refusal(site)),
        Some(hold) => Ok(Some(Wait { patience: hold.patience, refusal: hold.refusal(site) })),
        None if in_force.lifetime == Lifetime::Starting && caller.has_reached(Phase::Ready) => {
            Ok(Some(Wait::for_start_up()))
        }
        None => Ok(None),
    }
}

/// Whether waiting at this hold could make the caller wait for itself.
fn may_pass(hold: &Hold, caller: &Instance) -> bool {
    if !is_in_transition(caller) {
        return false;
    }
    if *hold.plugin == *caller.id() || hold.reason == HoldReason::Replaced {
        return true;
    }
    // As at start-up, a setup waits only for the plugins before it. Two that restart together would otherwise deadlock.
    !caller.has_reached(Phase::Ready) && hold.failure.is_none() && hold.position > caller.record.position()
}

impl Wait {
    fn for_start_up() -> Self {
        let refusal = ErrorKind::Unavailable.because("the plugins are still starting");
        Self { patience: Supervision::default().patience, refusal }
    }

    fn overflow(&self, hook: &str) -> Error {
        let full = ErrorKind::Overloaded.because(format!("{MAX_WAITING} calls are waiting at {hook}"));
        match self.refusal.plugin() {
            Some(plugin) => full.by(plugin),
            None => full,
        }
    }
}
