//! The one place where a session's actor is found, started and retired.

use std::sync::Arc;
use std::time::Duration;

use actix::Addr;
use dashmap::DashMap;
use tokio::sync::oneshot;
use tokio_util::task::TaskTracker;

use super::actor::{Letter, SessionActor};
use super::command::{Answer, Command};
use super::{ledger, unknown};
use crate::Error;
use crate::error::closed;
use crate::hub::Hub;

/// With more actors than this, one retires as soon as it is idle.
const ROOM: usize = 1024;

/// How long shutdown waits for executions to record that they were interrupted.
const GRACE: Duration = Duration::from_secs(5);

/// Keeps an actor from retiring. Each letter on its way has one, and so has each execution.
pub(super) type Lease = Arc<()>;

#[derive(Default)]
pub(super) struct Directory {
    actors: DashMap<String, (Addr<SessionActor>, Lease)>,
    pub executions: TaskTracker,
}

/// Gives a session a command. That happens when this is called, in the order of the calls, awaited or not.
pub(super) fn send(hub: &Arc<Hub>, id: &str, command: Command) -> impl Future<Output = Result<Answer, Error>> + use<> {
    let (reply, answer) = oneshot::channel();
    if ledger::check_id("ses", id).is_ok() {
        let directory = hub.service::<Directory>();
        let known = directory.actors.get(id).map(|entry| entry.clone());
        let start = || (SessionActor::start_for(hub.clone(), id.to_owned()), Lease::default());
        let (actor, lease) = known.unwrap_or_else(|| directory.actors.entry(id.into()).or_insert_with(start).clone());
        actor.do_send(Letter { command, reply, lease });
    } else {
        drop(reply.send(Err(unknown(id))));
    }
    async { answer.await.map_err(closed)? }
}

impl Directory {
    /// Takes an actor off the list unless it is needed. Leases are given out under the same lock, so no letter is lost.
    pub fn retire(&self, id: &str) -> bool {
        self.actors.remove_if(id, |_, (_, lease)| Arc::strong_count(lease) == 1).is_some()
    }

    pub fn resident(&self) -> usize {
        self.actors.len()
    }

    pub fn is_crowded(&self) -> bool {
        self.resident() > ROOM
    }
}

/// Waits until the executions, which shutdown interrupts, have been stored.
pub(crate) async fn drain(hub: &Hub) {
    let directory = hub.service::<Directory>();
    directory.executions.close();
    tokio::time::timeout(GRACE, directory.executions.wait()).await.ok();
}
