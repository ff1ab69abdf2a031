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
use super::directory::Lease;
use super::state::Session;
use crate::Context;

/// How long a write that nothing depends on waits for one that must be made, so that they share a sync.
const LINGER: Duration = Duration::from_millis(50);

/// How long an idle session stays in memory.
const STAY: Duration = Duration::from_secs(60);

pub(super) type Reply = oneshot::Sender<Result<Answer, Error>>;

#[derive(actix::Message)]
#[rtype(result = "()")]
pub(super) struct Letter {
    pub command: Command,
    pub reply: Reply,
    pub lease: Lease,
}

#[derive(actix::Message)]
#[rtype(result = "()")]
struct Flush;

pub(super) struct SessionActor {
    id: String,
    ctx: Context,
    /// Shared with the future of the command under way, for which the mailbox waits.
    session: Rc<Mutex<Session>>,
    flush: Option<SpawnHandle>,
    retirement: Option<SpawnHandle>,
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
            flush: None,
            retirement: None,
        })
    }

    fn work<F>(&self, work: impl FnOnce(Rc<Mutex<Session>>) -> F) -> AtomicResponse<Self, ()>
    where
        F: Future<Output = ()> + 'static,
    {
        let work = work(self.session.clone()).into_actor(self);
        AtomicResponse::new(Box::pin(work.map(|(), actor, context| actor.plan(context))))
    }

    /// Sets the timers for what the session has come to.
    fn plan(&mut self, context: &mut actix::Context<Self>) {
        let session = self.session.clone();
        let Ok(session) = session.try_lock() else { return };
        self.retirement.take().map(|timer| context.cancel_future(timer));
        if session.is_dirty() {
            self.flush.get_or_insert_with(|| context.notify_later(Flush, LINGER));
            return;
        }
        self.flush.take().map(|timer| context.cancel_future(timer));
        if !session.is_busy() {
            let stay = if session.exists() && !self.ctx.state.sessions.is_crowded() { STAY } else { Duration::ZERO };
            self.retire_after(stay, context);
        }
    }

    fn retire_after(&mut self, stay: Duration, context: &mut actix::Context<Self>) {
        self.retirement = Some(context.run_later(stay, |actor, context| {
            if actor.ctx.state.sessions.retire(&actor.id) {
                context.stop()
            } else {
                actor.retire_after(LINGER, context)
            }
        }));
    }
}

impl Handler<Letter> for SessionActor {
    type Result = AtomicResponse<Self, ()>;

    fn handle(&mut self, letter: Letter, _: &mut Self::Context) -> Self::Result {
        self.work(async |session| session.lock().await.serve(letter).await)
    }
}

impl Handler<Flush> for SessionActor {
    type Result = AtomicResponse<Self, ()>;

    fn handle(&mut self, _: Flush, _: &mut Self::Context) -> Self::Result {
        self.flush = None;
        self.work(async |session| drop(session.lock().await.commit().await))
    }
}
