//! Stages that need a plugin's own mutable state.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::{Actor, Addr, Arbiter, Handler, Message};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot};

use super::{Phase, panic_cause};
use crate::error::closed;
use crate::hook::{Claim, Handler as StageHandler, Hook, Hooks};
use crate::{Context, Error, ErrorKind, Registration};

/// How many messages may wait. actix's own capacity does not bound a mailbox, so each message carries a permit.
const CAPACITY: usize = 4096;

/// How often the actor is looked at after one of its stages was late. A message may overrun by half of this.
const PROBE: Duration = Duration::from_secs(1);

/// State that belongs to an actor on a thread of its own. Messages reach it one at a time, in the order sent.
///
/// It ends with the plugin's instance, and a restart makes it anew.
pub struct Mailbox<S: Unpin + 'static> {
    ctx: Context,
    actor: Addr<Keeper<S>>,
    room: Arc<Semaphore>,
    /// When the actor began the message that it is working on.
    busy_since: Arc<Mutex<Option<Instant>>>,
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
        Ok(Mailbox { ctx: self.clone(), actor, room: Arc::new(Semaphore::new(CAPACITY)), busy_since: Arc::default() })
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
        let send = move |mut event: H::Event, claim: Claim| {
            let (mailbox, handler) = (mailbox.clone(), handler.clone());
            let visit = move |state: &mut S| handler(state, &mut event).map(|()| event);
            Box::pin(async move { mailbox.send(Some(claim), visit).await }) as _
        };
        let probe = move |deadline| {
            let mailbox = prober.clone();
            prober.ctx.spawn(async move {
                mailbox.crash_if_hung(deadline).await;
                Ok(())
            });
        };
        let handler = StageHandler::<H>::Mailbox { send: Box::new(send), probe: Box::new(probe) };
        Hooks::of(&self.ctx).register(handler).await
    }

    /// Runs `visit` on the state. If this is cancelled before its turn, `visit` does not run. A hook may call this.
    pub async fn with<T: Send + 'static>(&self, visit: impl FnOnce(&mut S) -> T + Send + 'static) -> Result<T, Error> {
        self.send(None, visit).await
    }

    /// A hook's event comes with a claim, and is not begun if its caller has taken that.
    async fn send<T: Send + 'static>(
        &self,
        claim: Option<Claim>,
        visit: impl FnOnce(&mut S) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let (instance, busy_since) = (self.ctx.instance.clone(), self.busy_since.clone());
        let full = |_| ErrorKind::Overloaded.because(format!("{CAPACITY} messages are waiting")).by(instance.id());
        let permit = self.room.clone().try_acquire_owned().map_err(full)?;
        let (answer, answered) = oneshot::channel();
        self.actor.do_send(Visit(Box::new(move |state| {
            let _permit = permit;
            // After a panic the state may be half changed, so nothing more is run on it.
            if answer.is_closed() || instance.crash_cause().is_some() || !claim.as_ref().is_none_or(Claim::take) {
                return;
            }
            *busy_since.lock() = Some(Instant::now());
            let outcome = catch_unwind(AssertUnwindSafe(|| visit(state)));
            *busy_since.lock() = None;
            match outcome {
                Ok(value) => drop(answer.send(Ok(value))),
                Err(panic) if claim.is_some() => {
                    // The crash ends every call that waits here, so this one is told first that it was the cause.
                    let cause = panic_cause(panic);
                    let error = ErrorKind::Crashed.because(cause.lines().next().unwrap_or_default()).provoked();
                    instance.advance(Phase::Closed);
                    drop(answer.send(Err(error)));
                    instance.crash_in_call(cause);
                }
                Err(panic) => drop(answer.send(Err(instance.crash(panic_cause(panic))))),
            }
        })));
        answered.await.map_err(|_| self.ctx.instance.gone())?
    }

    /// Watches the actor until it has worked through its present backlog. A long backlog alone is no hang.
    async fn crash_if_hung(&self, deadline: Duration) {
        let mut caught_up = std::pin::pin!(self.with(|_| ()));
        while tokio::time::timeout(PROBE, &mut caught_up).await.is_err() {
            let busy_since = *self.busy_since.lock();
            if busy_since.is_some_and(|since| since.elapsed() > deadline + PROBE / 2) {
                self.ctx.crash_in_call("its mailbox no longer responds");
                return;
            }
        }
    }
}

impl<S: Unpin + 'static> Clone for Mailbox<S> {
    fn clone(&self) -> Self {
        Self {
            ctx: self.ctx.clone(),
            actor: self.actor.clone(),
            room: self.room.clone(),
            busy_since: self.busy_since.clone(),
        }
    }
}
