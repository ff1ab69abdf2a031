//! Adding stages to chains, and sending events down them.

use std::sync::Arc;

use smallbox::smallbox;

use super::chain::{Chain, Plain};
use super::dispatch::Call;
use super::stage::{AsyncStage, Handler, Stage, StageFuture};
use super::{EditStages, Hook, HookTable, Passage, StageError};
use crate::error::closed;
use crate::hub::Hub;
use crate::{Context, Error, Registration};

/// The hook chains, from [`Context::hooks`].
#[derive(Clone, Copy)]
pub struct Hooks<'a> {
    pub(crate) ctx: &'a Context,
    scope: Option<&'a str>,
}

impl Context {
    /// The hook chains.
    #[inline]
    pub fn hooks(&self) -> Hooks<'_> {
        Hooks::of(self)
    }
}

/// An async closure or function of `(&State, &mut Event)` whose future is `Send`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an async stage",
    note = "write `async |state, event| {{ … }}`, and pass what it needs as the state instead of capturing it"
)]
pub trait AsyncHandler<'a, S: 'a, H: Hook>: Fn(&'a S, &'a mut H::Event) -> Self::Future {
    /// What a call gives.
    type Future: Future<Output = Result<(), H::Error>> + Send + 'a;
}

impl<'a, S: 'a, H: Hook, F, Fut> AsyncHandler<'a, S, H> for F
where
    F: Fn(&'a S, &'a mut H::Event) -> Fut,
    Fut: Future<Output = Result<(), H::Error>> + Send + 'a,
{
    type Future = Fut;
}

struct WithState<S, F>(S, F);

impl<H: Hook, S: Send + Sync, F: for<'a> AsyncHandler<'a, S, H> + Send + Sync> AsyncStage<H> for WithState<S, F> {
    fn call<'a>(&'a self, event: &'a mut H::Event) -> StageFuture<'a, Error> {
        smallbox!(async move { (self.1)(&self.0, event).await.map_err(StageError::into_error) })
    }
}

impl<'a> Hooks<'a> {
    #[inline]
    pub(crate) fn of(ctx: &'a Context) -> Self {
        Self { ctx, scope: None }
    }

    /// Every hook that has been registered.
    pub fn table(self) -> &'a HookTable {
        &self.ctx.hub.chains.table
    }

    /// Makes the stages added next run only for events that have this [scope](super::Event::scope).
    pub fn scoped_to(self, scope: &'a str) -> Self {
        Self { scope: Some(scope), ..self }
    }

    /// Adds a stage that runs on the caller's thread. It must not block: nothing can pre-empt it.
    ///
    /// Calls that begin after this returns meet the stage. A hook may call this.
    pub async fn hook<H: Hook>(
        self,
        _: H,
        handler: impl Fn(&mut H::Event) -> Result<(), H::Error> + Send + Sync + 'static,
    ) -> Result<Registration, Error> {
        self.register::<H>(Handler::Sync(Box::new(move |event| handler(event).map_err(StageError::into_error)))).await
    }

    /// Adds a stage that may wait, on the caller's task. It borrows `state`, so it need not clone anything per call.
    ///
    /// Write it as `hook_async(MyHook, state, async |state, event| { … })`.
    pub async fn hook_async<H, S, F>(self, _: H, state: S, handler: F) -> Result<Registration, Error>
    where
        H: Hook,
        S: Send + Sync + 'static,
        F: AsyncFn(&S, &mut H::Event) -> Result<(), H::Error>,
        F: for<'s> AsyncHandler<'s, S, H> + Send + Sync + 'static,
    {
        self.register::<H>(Handler::Async(Box::new(WithState(state, handler)))).await
    }

    /// Sends an event down a chain, through the stages that the chain has now.
    ///
    /// After an error the operation must not happen, and the event may be half edited. Cancelling this abandons the
    /// stage under way. A hook may call this, to a depth of [`MAX_DEPTH`](super::MAX_DEPTH).
    #[inline]
    pub async fn run<H: Hook>(self, _: H, event: &mut H::Event) -> Result<(), Error> {
        let chain = self.chain::<H>()?;
        match chain.run_plain(event) {
            Plain::Done(outcome) => outcome,
            Plain::Declined { timed } => Call::new(&self.ctx.instance, timed).run(chain, event).await,
            Plain::Interrupted(place) => {
                Box::pin(Call::new(&self.ctx.instance, false).run_from(chain, *place, event)).await
            }
        }
    }

    /// Whether [`Hooks::run`] would do nothing, so that a costly event need not be built.
    pub fn is_idle<H: Hook>(self, _: H) -> bool {
        self.chain::<H>().is_ok_and(Chain::is_idle)
    }

    /// Like [`Hooks::run`], for the first step of a call that has more.
    pub async fn run_noting<H: Hook>(self, _: H, event: &mut H::Event) -> Result<Passage, Error> {
        let mut passage = Passage::default();
        let chain = self.chain::<H>()?;
        let call = Call::new(&self.ctx.instance, chain.meter.count());
        Call { passage: Some(&mut passage), ..call }.run(chain, event).await?;
        Ok(passage)
    }

    #[inline]
    pub(crate) fn chain<H: Hook>(self) -> Result<&'a Chain<H>, Error> {
        self.ctx.hub.chains.get()
    }

    /// The stage takes its place when this is called, not when the future is first polled.
    pub(crate) fn register<H: Hook>(
        self,
        handler: Handler<H>,
    ) -> impl Future<Output = Result<Registration, Error>> + use<H> {
        let hub = self.ctx.hub.clone();
        let place = self.chain::<H>().and_then(|_| self.ctx.instance.place(Chain::<H>::SITE));
        let added = place.map(|place| {
            let serial = place.serial;
            let stage = Arc::new(Stage::new(place, handler, self.scope.map(str::to_owned)));
            (serial, edit_stages(&hub, Box::new(move |hub| hub.chains.get::<H>().map(|chain| chain.add(hub, stage)))))
        });
        async move {
            let (serial, published) = added?;
            published.await?;
            Ok(Registration::new(move || {
                edit_stages(&hub, Box::new(move |hub| hub.chains.get::<H>().map(|chain| chain.remove(hub, serial))))
            }))
        }
    }
}

type Edit = dyn FnOnce(&Hub) -> Result<(), Error> + Send;

/// Has the actor of the chains make an edit. It is made even if the future is dropped.
fn edit_stages(hub: &Hub, edit: Box<Edit>) -> impl Future<Output = Result<(), Error>> + use<> {
    let (done, published) = tokio::sync::oneshot::channel();
    hub.chains_actor.do_send(EditStages(Box::new(move |hub| {
        done.send(edit(hub)).ok();
    })));
    async { published.await.map_err(closed)? }
}
