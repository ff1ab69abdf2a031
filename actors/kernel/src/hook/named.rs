//! Hooks by name and events as JSON, for scripts, HTTP and the command line.

use futures::FutureExt;
use futures::future::BoxFuture;

use super::chain::{AnyChain, Chain};
use super::crossing::decode;
use super::dispatch::Call;
use super::{Event, Handler, Hook, Reading, Step, WorkerStage};
use crate::wire::{MAX_BYTES, Payload, restore};
use crate::{Context, Error, ErrorKind, Registration};

/// A hook whose type is not known until run time.
#[derive(Clone, Copy)]
pub struct NamedHook(pub(super) &'static dyn ErasedHook);

/// The event of a [`NamedHook`].
pub struct AnyEvent {
    typed: Box<dyn ErasedEvent>,
    /// The text that it was read from.
    sent: Payload,
    /// How it would have been written before any stage saw it, if that differs from what was sent.
    read: Option<Payload>,
}

/// Watches an event go down a chain.
pub trait Observer: Send {
    /// Whether [`Observer::step`] needs the event. If so, neighbours in a worker do not share a crossing.
    fn wants_events(&self) -> bool {
        false
    }

    /// Called after each stage.
    fn step(&mut self, step: Step<'_>, event: Option<Payload>);
}

pub(super) trait ErasedHook: Sync {
    fn new_chain(&self) -> Box<dyn AnyChain>;
    fn name(&self) -> &'static str;
    fn parse(&self, json: &Payload) -> Result<Box<dyn ErasedEvent>, Error>;
    fn plugins(&self, ctx: &Context) -> Vec<String>;
    fn load(&self, ctx: &Context) -> (Reading, usize);
    fn register(
        &self,
        ctx: &Context,
        stage: WorkerStage,
        scope: Option<&str>,
    ) -> BoxFuture<'static, Result<Registration, Error>>;
}

pub(super) trait ErasedEvent: Send + Sync {
    fn run<'a>(
        &'a mut self,
        ctx: &'a Context,
        observer: Option<&'a mut dyn Observer>,
    ) -> BoxFuture<'a, Result<(), Error>>;
    fn json(&self) -> Result<Payload, Error>;
    fn read_streams(&mut self) -> BoxFuture<'_, Result<(), Error>>;
    fn duplicate(&self) -> Box<dyn ErasedEvent>;
}

struct Typed<H: Hook>(H, H::Event);

impl<H: Hook> ErasedHook for H {
    fn new_chain(&self) -> Box<dyn AnyChain> {
        Box::new(Chain::<H>::default())
    }

    fn name(&self) -> &'static str {
        H::NAME
    }

    fn parse(&self, json: &Payload) -> Result<Box<dyn ErasedEvent>, Error> {
        Ok(Box::new(Typed(*self, decode::<H>(json)?)))
    }

    fn plugins(&self, ctx: &Context) -> Vec<String> {
        ctx.hooks().chain::<H>().map(Chain::plugins).unwrap_or_default()
    }

    fn load(&self, ctx: &Context) -> (Reading, usize) {
        ctx.hooks().chain::<H>().map(|chain| (chain.meter.read(), chain.waiting())).unwrap_or_default()
    }

    fn register(
        &self,
        ctx: &Context,
        stage: WorkerStage,
        scope: Option<&str>,
    ) -> BoxFuture<'static, Result<Registration, Error>> {
        let hooks = match scope {
            Some(scope) => ctx.hooks().scoped_to(scope),
            None => ctx.hooks(),
        };
        hooks.register::<H>(Handler::Worker(stage)).boxed()
    }
}

impl<H: Hook> ErasedEvent for Typed<H> {
    fn run<'a>(
        &'a mut self,
        ctx: &'a Context,
        observer: Option<&'a mut dyn Observer>,
    ) -> BoxFuture<'a, Result<(), Error>> {
        let Some(observer) = observer else { return ctx.hooks().run(self.0, &mut self.1).boxed() };
        async move {
            let (chain, separately) = (ctx.hooks().chain::<H>()?, observer.wants_events());
            let mut report = |step: Step<'_>, event: &H::Event| {
                observer.step(step, separately.then(|| Payload::plain(event).ok()).flatten());
            };
            chain.meter.count();
            let call = Call { separately, report: Some(&mut report), ..Call::new(&ctx.instance, true) };
            call.run(chain, &mut self.1).await
        }
        .boxed()
    }

    fn json(&self) -> Result<Payload, Error> {
        Payload::plain(&self.1)
    }

    fn read_streams(&mut self) -> BoxFuture<'_, Result<(), Error>> {
        self.1.read_streams().boxed()
    }

    fn duplicate(&self) -> Box<dyn ErasedEvent> {
        Box::new(Self(self.0, self.1.clone()))
    }
}

/// Some hooks, by name.
#[derive(Clone, Default)]
pub struct HookTable(Vec<NamedHook>);

impl HookTable {
    pub(crate) fn add(&mut self, hook: impl Hook) {
        // A hook is a unit struct, so this allocates nothing.
        self.0.push(NamedHook(Box::leak(Box::new(hook))));
    }

    pub(crate) fn extend(&mut self, hooks: impl Iterator<Item = NamedHook>) {
        self.0.extend(hooks);
    }

    /// Every hook, in the order in which they were registered.
    pub fn all(&self) -> impl Iterator<Item = NamedHook> + use<> {
        self.0.clone().into_iter()
    }

    /// Finds a hook. The error names the nearest real one.
    pub fn find(&self, name: &str) -> Result<NamedHook, Error> {
        let unknown = || crate::error::unknown("hook", name, self.all().map(NamedHook::name));
        self.0.iter().copied().find(|hook| hook.name() == name).ok_or_else(unknown)
    }
}

impl NamedHook {
    /// `<domain>.<name>`.
    pub fn name(self) -> &'static str {
        self.0.name()
    }

    /// Reads an event. An error names the field, or the line and column.
    pub fn parse(self, json: impl Into<Payload>) -> Result<AnyEvent, Error> {
        let json = json.into();
        if json.json.len() > MAX_BYTES {
            return Err(ErrorKind::TooLarge.because(format!("an event may have at most {} MiB", MAX_BYTES >> 20)));
        }
        let typed =
            self.0.parse(&json).map_err(|error| error.within(format_args!("malformed {} event", self.name())))?;
        let read = Some(typed.json()?).filter(|read| read.json != json.json);
        Ok(AnyEvent { typed, sent: json, read })
    }

    /// The plugin of each stage, in order.
    pub fn plugins(self, ctx: &Context) -> Vec<String> {
        self.0.plugins(ctx)
    }

    /// The counters of the whole chain.
    pub fn reading(self, ctx: &Context) -> Reading {
        self.0.load(ctx).0
    }

    /// How many calls are waiting for a plugin to come back.
    pub fn waiting(self, ctx: &Context) -> usize {
        self.0.load(ctx).1
    }

    /// Adds a stage that runs in a worker. It takes its place at once; the future tells when it is in force.
    pub fn register(
        self,
        ctx: &Context,
        stage: WorkerStage,
        scope: Option<&str>,
    ) -> BoxFuture<'static, Result<Registration, Error>> {
        self.0.register(ctx, stage, scope)
    }
}

impl AnyEvent {
    /// See [`Hooks::run`](super::Hooks::run).
    pub async fn run(&mut self, ctx: &Context) -> Result<(), Error> {
        self.typed.run(ctx, None).await
    }

    /// Runs it with every stage timed and reported.
    pub async fn run_observed(&mut self, ctx: &Context, observer: &mut dyn Observer) -> Result<(), Error> {
        self.typed.run(ctx, Some(observer)).await
    }

    /// The event as plain JSON, after reading any stream that a stage has put in it.
    pub async fn to_whole_json(&mut self) -> Result<Payload, Error> {
        self.typed.read_streams().await?;
        self.to_json()
    }

    /// The event as plain JSON, in the form in which stages and an [`Observer`] get it.
    pub fn to_typed_json(&self) -> Result<Payload, Error> {
        self.typed.json()
    }

    /// The event as plain JSON. What no stage edited is written as it was sent.
    pub fn to_json(&self) -> Result<Payload, Error> {
        let edited = self.typed.json()?;
        let Some(read) = &self.read else { return Ok(edited) };
        let restored = restore(self.sent.text()?, read.text()?, edited.text()?);
        Ok(restored.map_err(|error| ErrorKind::Invalid.because(error))?.into_bytes().into())
    }
}

impl Clone for AnyEvent {
    fn clone(&self) -> Self {
        Self { typed: self.typed.duplicate(), sent: self.sent.clone(), read: self.read.clone() }
    }
}
