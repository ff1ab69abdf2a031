//! The one place where a session's actor is found, started and retired.

use std::sync::Arc;
use std::time::Duration;

use actix::{Addr, ArbiterHandle, System};
use dashmap::DashMap;
use hookyard_kernel::error::closed;
use hookyard_kernel::{Error, ErrorKind};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::task::TaskTracker;

use super::actor::{Letter, SessionActor};
use super::command::{Answer, Command};
use super::{ledger, unknown};
use crate::Context;

/// With more actors than this, one retires as soon as it is idle.
const ROOM: usize = 1024;

/// How long shutdown waits for executions to record that they were interrupted.
const GRACE: Duration = Duration::from_secs(5);

/// Keeps an actor from retiring. Each letter on its way has one, and so has each execution.
pub(super) type Lease = Arc<()>;

#[derive(Default)]
pub(crate) struct Directory {
    /// The thread of the sessions' actors. They read the disk, which must not delay the supervision of plugins.
    thread: Mutex<Thread>,
    actors: DashMap<String, (Addr<SessionActor>, Lease)>,
    pub executions: TaskTracker,
}

#[derive(Default)]
enum Thread {
    /// A runtime that has no sessions needs none.
    #[default]
    NotStarted,
    Running(System),
    Stopped,
}

/// Gives a session a command. That happens when this is called, in the order of the calls, awaited or not.
pub(super) fn send(ctx: &Context, id: &str, command: Command) -> impl Future<Output = Result<Answer, Error>> + use<> {
    let (reply, answer) = oneshot::channel();
    match ctx.state.sessions.find_or_start(ctx, id) {
        Ok((actor, lease)) => actor.do_send(Letter { command, reply, lease }),
        Err(error) => drop(reply.send(Err(error))),
    }
    async { answer.await.map_err(closed)? }
}

impl Directory {
    fn find_or_start(&self, ctx: &Context, id: &str) -> Result<(Addr<SessionActor>, Lease), Error> {
        if let Some(known) = self.actors.get(id) {
            return Ok(known.clone());
        }
        ledger::check_id("ses", id).map_err(|_| unknown(id))?;
        let thread = self.thread()?;
        let start = || (SessionActor::start_on(&thread, ctx.host(), id.to_owned()), Lease::default());
        Ok(self.actors.entry(id.into()).or_insert_with(start).clone())
    }

    fn thread(&self) -> Result<ArbiterHandle, Error> {
        let mut thread = self.thread.lock();
        if let Thread::NotStarted = *thread {
            let (started, system) = std::sync::mpsc::channel();
            let run = move || {
                let runner = System::new();
                drop(started.send(System::current()));
                runner.run()
            };
            let spawned = std::thread::Builder::new().name("hookyard-sessions".into()).spawn(run);
            spawned.map_err(|error| ErrorKind::Unavailable.because(format!("cannot start a thread: {error}")))?;
            *thread = Thread::Running(system.recv().map_err(closed)?);
        }
        match &*thread {
            Thread::Running(system) => Ok(system.arbiter().clone()),
            _ => Err(closed(())),
        }
    }

    /// Waits until the executions, which shutdown interrupts, have been stored.
    pub async fn drain(&self) {
        self.executions.close();
        tokio::time::timeout(GRACE, self.executions.wait()).await.ok();
    }

    /// Ends every actor. Later commands fail.
    pub fn close(&self) {
        if let Thread::Running(system) = std::mem::replace(&mut *self.thread.lock(), Thread::Stopped) {
            system.stop();
        }
        self.actors.clear();
    }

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
