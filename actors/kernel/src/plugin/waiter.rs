//! Callers that wait for the supervisor to carry out an order.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::child::Child;
use super::supervisor::Children;
use super::{Control, State};
use crate::error::closed;
use crate::planner::{Lifetime, Planner, RunId};
use crate::{Error, ErrorKind};

pub(crate) type Reply = oneshot::Sender<Result<(), Error>>;

pub(super) struct Waiter {
    pub goal: Goal,
    pub reply: Reply,
}

/// What a caller waits for.
pub(super) enum Goal {
    /// The runtime has opened.
    Open,
    /// These plugins, which a new list changed, have come to rest.
    Settled(Vec<Arc<str>>),
    /// An operator's order has had its effect. `run` was the plugin's newest when the order came.
    Controlled { plugin: Arc<str>, control: Control, run: RunId },
}

impl Goal {
    /// The answer for the caller, once there is one.
    pub fn outcome(&self, planner: &Planner, children: &Children) -> Option<Result<(), Error>> {
        if let Some((plugin, cause)) = planner.start_failure() {
            return Some(Err(ErrorKind::Crashed.because(cause).by(&plugin)));
        }
        if planner.lifetime() >= Lifetime::Draining {
            return Some(Err(closed(())));
        }
        let is_settled = |id: &Arc<str>| children.get(id).is_none_or(|child| child.standing.is_settled);
        match self {
            Self::Open => (planner.lifetime() == Lifetime::Open).then_some(Ok(())),
            Self::Settled(plugins) => plugins.iter().all(is_settled).then_some(Ok(())),
            Self::Controlled { plugin, control, run } => match children.get(plugin) {
                Some(child) => controlled(planner, child, *control, *run),
                None => Some(Ok(())),
            },
        }
    }
}

fn controlled(planner: &Planner, child: &Child, control: Control, run: RunId) -> Option<Result<(), Error>> {
    let id = &child.record.id;
    if matches!(control, Control::Kill | Control::Stop) {
        return (planner.current_run(id) != Some(run)).then_some(Ok(()));
    }
    let crash = child.newest().filter(|instance| instance.run > run).and_then(|instance| instance.crash_cause());
    if let Some(cause) = crash {
        return Some(Err(ErrorKind::Crashed.because(cause).by(id)));
    }
    if !child.standing.is_settled {
        return None;
    }
    if child.standing.state == State::Active {
        return Some(Ok(()));
    }
    let facts = child.record.facts.lock();
    let cause = facts.stale.as_deref().or(facts.last_cause.as_deref()).unwrap_or("it was stopped meanwhile");
    Some(Err(ErrorKind::Crashed.because(cause).by(id)))
}
