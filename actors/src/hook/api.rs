//! Adding stages to chains, and sending events down them.

use std::sync::Arc;

use smallbox::smallbox;

use super::chain::{Chain, Plain};
use super::dispatch::Call;
use super::stage::{AsyncStage, Handler, Stage, StageFuture};
use super::{EditStages, Hook, Passage, StageError};
use crate::error::closed;
use crate::hub::Hub;
use crate::{Context, Error, Registration};

/// The hook chains, from [`Context::hooks`]. Each domain that has hooks derefs to this, as in `ctx.tool().hook(…)`.
#[derive(Clone, Copy)]
pub struct Hooks<'a> {
    pub(crate) ctx: &'a Context,
    provider: Option<&'a str>,
}

/// The shell's hooks, from [`Context::shell`].
pub type ShellHooks<'a> = Hooks<'a>;

impl Context {
    /// The hook chains.
    #[inline]
    pub fn hooks(&self) -> Hooks<'_> {
        Hooks::of(self)
    }

    /// Where [`CreateBefore`](super::CreateBefore) is registered.
    pub fn shell(&self) -> ShellHooks<'_> {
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
        Self { ctx, provider: None }
    }

    /// Makes the stages added next run only for events about this provider's models.
    pub fn for_provider(self, provider: &'a str) -> Self {
        Self { provider: Some(provider), ..self }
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
    /// ```
    /// # use hookyard_actors::prelude::*;
    /// async fn audit(ctx: Context) -> Result<()> {
    ///     ctx.tool().hook_async(ExecuteBefore, ctx.clone(), async |ctx, call| {
    ///         Ok(ctx.storage().set(&call.id, &call.input).await?)
    ///     }).await?;
    ///     Ok(())
    /// }
    /// ```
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
        match self.chain::<H>().run_plain(event) {
            Plain::Done(outcome) => outcome,
            Plain::Declined { timed } => Call::new(&self.ctx.instance, timed).run(self.chain::<H>(), event).await,
            Plain::Interrupted(place) => {
                Box::pin(Call::new(&self.ctx.instance, false).run_from(self.chain::<H>(), *place, event)).await
            }
        }
    }

    /// Whether [`Hooks::run`] would do nothing, so that a costly event need not be built.
    pub fn is_idle<H: Hook>(self, _: H) -> bool {
        self.chain::<H>().is_idle()
    }

    /// Like [`Hooks::run`], for the first step of a call that has more.
    pub(crate) async fn run_noting<H: Hook>(self, _: H, event: &mut H::Event) -> Result<Passage, Error> {
        let mut passage = Passage::default();
        let call = Call::new(&self.ctx.instance, self.chain::<H>().meter.count());
        Call { passage: Some(&mut passage), ..call }.run(self.chain::<H>(), event).await?;
        Ok(passage)
    }

    #[inline]
    pub(crate) fn chain<H: Hook>(self) -> &'a Chain<H> {
        H::chain(&self.ctx.hub.chains)
    }

    /// The stage takes its place when this is called, not when the future is first polled.
    pub(crate) fn register<H: Hook>(
        self,
        handler: Handler<H>,
    ) -> impl Future<Output = Result<Registration, Error>> + use<H> {
        let hub = self.ctx.hub.clone();
        let added = self.ctx.instance.place(Chain::<H>::SITE).map(|place| {
            let serial = place.serial;
            let stage = Arc::new(Stage::new(place, handler, self.provider.map(str::to_owned)));
            (serial, edit_stages(&hub, Box::new(move |hub| H::chain(&hub.chains).add(hub, stage))))
        });
        async move {
            let (serial, published) = added?;
            published.await?;
            Ok(Registration::new(move || {
                edit_stages(&hub, Box::new(move |hub| H::chain(&hub.chains).remove(hub, serial)))
            }))
        }
    }
}

/// Has the actor of the chains make an edit. It is made even if the future is dropped.
fn edit_stages(hub: &Hub, edit: Box<dyn FnOnce(&Hub) + Send>) -> impl Future<Output = Result<(), Error>> + use<> {
    let (done, published) = tokio::sync::oneshot::channel();
    hub.chains_actor.do_send(EditStages(Box::new(move |hub| {
        edit(hub);
        done.send(()).ok();
    })));
    async { published.await.map_err(closed) }
}
