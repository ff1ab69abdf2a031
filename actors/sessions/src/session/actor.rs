//! A session's actor. It takes one command at a time, and waits for nothing but the store.

use std::rc::Rc;
use std::time::Duration;

use actix::{
    Actor, ActorContext, ActorFutureExt, Addr, ArbiterHandle, AsyncContext, AtomicResponse, Handler, SpawnHandle,
    WrapFuture,
};
use hookyard_kernel::Error;
use tokio::sync::{Mutex, oneshot};

use super::command::{Answer, Command};
use super::registry::KeepAlive;
use super::state::Session;
use crate::Context;

/// How long a write that need not be durable is put off. If a durable write comes meanwhile, they share one disk sync.
const FLUSH_DELAY: Duration = Duration::from_millis(50);

/// How long an idle session stays in memory.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) type Reply = oneshot::Sender<Result<Answer, Error>>;

/// A command for a session's actor, with the channel for its answer.
#[derive(actix::Message)]
#[rtype(result = "()")]
pub(super) struct CommandRequest {
    pub command: Command,
    pub reply: Reply,
    pub keep_alive: KeepAlive,
}

#[derive(actix::Message)]
#[rtype(result = "()")]
struct Flush;

pub(super) struct SessionActor {
    id: String,
    ctx: Context,
    /// Shared with the future of the command under way, for which the mailbox waits.
    session: Rc<Mutex<Session>>,
    flush_timer: Option<SpawnHandle>,
    unload_timer: Option<SpawnHandle>,
}

impl Actor for SessionActor {
    type Context = actix::Context<Self>;
}

impl SessionActor {
    pub fn start_on(thread: &ArbiterHandle, ctx: Context, id: String) -> Addr<Self> {
        Self::start_in_arbiter(thread, move |_| Self {
            ctx: ctx.clone(),
            session: Rc::new(Mutex::new(Session::new(ctx, id.clone()))),
            id,
            flush_timer: None,
            unload_timer: None,
        })
    }

    /// Runs `work` on the session. The actor takes no other message until that has finished.
    fn work<F>(&self, work: impl FnOnce(Rc<Mutex<Session>>) -> F) -> AtomicResponse<Self, ()>
    where
        F: Future<Output = ()> + 'static,
    {
        let work = work(self.session.clone()).into_actor(self);
        AtomicResponse::new(Box::pin(work.map(|(), actor, context| actor.set_timers(context))))
    }

    /// Schedules a flush if the session has unsaved changes, and otherwise its unloading if it is idle.
    fn set_timers(&mut self, context: &mut actix::Context<Self>) {
        let session = self.session.clone();
        let Ok(session) = session.try_lock() else { return };
        if let Some(timer) = self.unload_timer.take() {
            context.cancel_future(timer);
        }
        if session.is_dirty() {
            if self.flush_timer.is_none() {
                self.flush_timer = Some(context.notify_later(Flush, FLUSH_DELAY));
            }
            return;
        }
        if let Some(timer) = self.flush_timer.take() {
            context.cancel_future(timer);
        }
        if !session.is_busy() {
            let is_worth_keeping = session.exists() && !self.ctx.state.sessions.is_over_capacity();
            let delay = if is_worth_keeping { IDLE_TIMEOUT } else { Duration::ZERO };
            self.unload_after(delay, context);
        }
    }

    fn unload_after(&mut self, delay: Duration, context: &mut actix::Context<Self>) {
        self.unload_timer = Some(context.run_later(delay, |actor, context| {
            if actor.ctx.state.sessions.unload(&actor.id) {
                context.stop()
            } else {
                // A command is on its way, or an execution is just ending.
                actor.unload_after(FLUSH_DELAY, context)
            }
        }));
    }
}

impl Handler<CommandRequest> for SessionActor {
    type Result = AtomicResponse<Self, ()>;

    fn handle(&mut self, request: CommandRequest, _: &mut Self::Context) -> Self::Result {
        self.work(async |session| session.lock().await.serve(request).await)
    }
}

impl Handler<Flush> for SessionActor {
    type Result = AtomicResponse<Self, ()>;

    fn handle(&mut self, _: Flush, _: &mut Self::Context) -> Self::Result {
        self.flush_timer = None;
        self.work(async |session| drop(session.lock().await.commit().await))
    }
}
