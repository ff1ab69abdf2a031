//! Stages that need a plugin's own mutable state.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, Addr, Arbiter, Handler, Message};
use tokio::sync::{Semaphore, oneshot};

use super::panic_cause;
use crate::error::closed;
use crate::hook::{Handler as StageHandler, Hook, Hooks};
use crate::{Context, Error, ErrorKind, Registration};

/// How many messages may wait. actix's own capacity does not bound a mailbox, so each message carries a permit.
const CAPACITY: usize = 4096;

/// How long the actor has to answer a probe, after one of its stages was late.
const PROBE: Duration = Duration::from_secs(1);

/// State that belongs to an actor on a thread of its own. Messages reach it one at a time, in the order sent.
///
/// It ends with the plugin's instance, and a restart makes it anew.
pub struct Mailbox<S: Unpin + 'static> {
    ctx: Context,
    actor: Addr<Keeper<S>>,
    room: Arc<Semaphore>,
}

struct Keeper<S>(S);

impl<S: Unpin + 'static> Actor for Keeper<S> {
    type Context = actix::Context<Self>;
}

#[derive(Message)]
#[rtype(result = "()")]
struct Visit<S>(Box<dyn FnOnce(&mut S) + Send>);

impl<S: Unpin + 'static> Handler<Visit<S>> for Keeper<S> {
    type Result = ();

    fn handle(&mut self, Visit(visit): Visit<S>, _: &mut Self::Context) {
        visit(&mut self.0);
    }
}

impl Context {
    /// Gives `state` to an actor, so that stages can change it without a lock.
    pub async fn mailbox<S: Send + Unpin + 'static>(&self, state: S) -> Result<Mailbox<S>, Error> {
        let (made, arbiter) = oneshot::channel();
        self.hub.system.arbiter().spawn_fn(move || drop(made.send(Arbiter::new().handle())));
        let arbiter = arbiter.await.map_err(closed)?;
        let actor = Keeper::start_in_arbiter(&arbiter, |_| Keeper(state));
        self.defer(async move {
            arbiter.stop();
            Ok(())
        });
        Ok(Mailbox { ctx: self.clone(), actor, room: Arc::new(Semaphore::new(CAPACITY)) })
    }
}

impl<S: Send + Unpin + 'static> Mailbox<S> {
    /// Adds a stage that is given the state along with the event.
    pub async fn hook<H: Hook>(
        &self,
        _: H,
        handler: impl Fn(&mut S, &mut H::Event) -> Result<(), H::Error> + Send + Sync + 'static,
    ) -> Result<Registration, Error> {
        let (mailbox, prober, handler) = (self.clone(), self.clone(), Arc::new(handler));
        let send = move |mut event: H::Event| {
            let (mailbox, handler) = (mailbox.clone(), handler.clone());
            Box::pin(async move { mailbox.with(move |state| handler(state, &mut event).map(|()| event)).await }) as _
        };
        let probe = move || {
            let mailbox = prober.clone();
            prober.ctx.spawn(async move {
                let answer = tokio::time::timeout(PROBE, mailbox.with(|_| ())).await;
                answer.map(drop).map_err(|_| anyhow::anyhow!("its mailbox no longer responds"))
            });
        };
        let handler = StageHandler::<H>::Mailbox { send: Box::new(send), probe: Box::new(probe) };
        Hooks::of(&self.ctx).register(handler).await
    }

    /// Runs `visit` on the state. If this is cancelled before its turn, `visit` does not run. A hook may call this.
    pub async fn with<T: Send + 'static>(&self, visit: impl FnOnce(&mut S) -> T + Send + 'static) -> Result<T, Error> {
        let instance = self.ctx.instance.clone();
        let full = |_| ErrorKind::Overloaded.because(format!("{CAPACITY} messages are waiting")).by(instance.id());
        let permit = self.room.clone().try_acquire_owned().map_err(full)?;
        let (answer, answered) = oneshot::channel();
        self.actor.do_send(Visit(Box::new(move |state| {
            // After a panic the state may be half changed, so nothing more is run on it.
            if !answer.is_closed() && instance.crash_cause().is_none() {
                let outcome = catch_unwind(AssertUnwindSafe(|| visit(state)));
                drop(answer.send(outcome.map_err(|panic| instance.crash(panic_cause(panic)))));
            }
            drop(permit);
        })));
        answered.await.map_err(|_| self.ctx.instance.gone())?
    }
}

impl<S: Unpin + 'static> Clone for Mailbox<S> {
    fn clone(&self) -> Self {
        Self { ctx: self.ctx.clone(), actor: self.actor.clone(), room: self.room.clone() }
    }
}
