//! The one place where a session's actor is found, started and unloaded.

use std::sync::Arc;
use std::time::Duration;

use actix::{Addr, ArbiterHandle, System};
use dashmap::DashMap;
use hookyard_kernel::error::closed;
use hookyard_kernel::{Error, ErrorKind};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::task::TaskTracker;

use super::actor::{CommandRequest, SessionActor};
use super::command::{Answer, Command};
use super::{storage, unknown};
use crate::Context;

/// With more actors than this, a session is unloaded as soon as it is idle.
const MAX_RESIDENT: usize = 1024;

/// How long shutdown waits for executions to record that they were interrupted.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);

/// Keeps a session's actor loaded. Each command on its way to the actor holds one, and so does each execution.
pub(super) type KeepAlive = Arc<()>;

#[derive(Default)]
pub(crate) struct ActorRegistry {
    /// The thread of the sessions' actors. They read the disk, which must not delay the supervision of plugins.
    thread: Mutex<Thread>,
    actors: DashMap<String, (Addr<SessionActor>, KeepAlive)>,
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

/// Sends a session a command. It is sent during this call, so commands keep their order even if nobody awaits them.
pub(super) fn send(ctx: &Context, id: &str, command: Command) -> impl Future<Output = Result<Answer, Error>> + use<> {
    let (reply, answer) = oneshot::channel();
    match ctx.state.sessions.find_or_start(ctx, id) {
        Ok((actor, keep_alive)) => actor.do_send(CommandRequest { command, reply, keep_alive }),
        Err(error) => drop(reply.send(Err(error))),
    }
    async { answer.await.map_err(closed)? }
}

impl ActorRegistry {
    fn find_or_start(&self, ctx: &Context, id: &str) -> Result<(Addr<SessionActor>, KeepAlive), Error> {
        if let Some(known) = self.actors.get(id) {
            return Ok(known.clone());
        }
        storage::check_id("ses", id).map_err(|_| unknown(id))?;
        let thread = self.thread()?;
        let start = || (SessionActor::start_on(&thread, ctx.host(), id.to_owned()), KeepAlive::default());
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
        tokio::time::timeout(SHUTDOWN_GRACE, self.executions.wait()).await.ok();
    }

    /// Ends every actor. Later commands fail.
    pub fn close(&self) {
        if let Thread::Running(system) = std::mem::replace(&mut *self.thread.lock(), Thread::Stopped) {
            system.stop();
        }
        self.actors.clear();
    }

    /// Removes an actor from the registry, unless something holds its [`KeepAlive`]. Says whether it was removed.
    ///
    /// Those are handed out under the same lock, so no command can be sent to an actor that is about to stop.
    pub fn unload(&self, id: &str) -> bool {
        self.actors.remove_if(id, |_, (_, keep_alive)| Arc::strong_count(keep_alive) == 1).is_some()
    }

    pub fn resident(&self) -> usize {
        self.actors.len()
    }

    pub fn is_over_capacity(&self) -> bool {
        self.resident() > MAX_RESIDENT
    }
}
