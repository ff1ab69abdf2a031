//! A plugin's code, and the description under which it is handed to the supervisor.
//!
//! A layer above the kernel may give plugins a context of its own, `C`, which wraps the kernel's.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;

use super::{Inspection, Settings, Source, Supervision};
use crate::{Context, Error, ErrorKind, Object, Result};

/// A plugin. Any `async fn(Context) -> Result<()>` is one.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a hookyard plugin",
    note = "a plugin is an `async fn(ctx: Context) -> Result<()>` whose future is `Send`"
)]
pub trait Plugin<C>: Send + Sync + 'static {
    /// Registers what the plugin offers. It runs again, with a new context, on every restart.
    fn setup(&self, ctx: C) -> impl Future<Output = Result<()>> + Send;

    /// Gets ready for a run of `setup`, as by starting a process. The plugin's deadline does not cover this.
    fn prepare(&self) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// What `status` shows about where the plugin runs.
    fn inspect(&self) -> Inspection {
        Inspection::default()
    }
}

impl<C, F, Setup> Plugin<C> for F
where
    F: Fn(C) -> Setup + Send + Sync + 'static,
    Setup: Future<Output = Result<()>> + Send,
{
    fn setup(&self, ctx: C) -> impl Future<Output = Result<()>> + Send {
        self(ctx)
    }
}

pub(super) trait AnyPlugin<C>: Send + Sync {
    fn setup(&self, ctx: C) -> BoxFuture<'_, Result<()>>;
    fn prepare(&self) -> BoxFuture<'_, Result<()>>;
    fn inspect(&self) -> Inspection;
}

impl<C: 'static, P: Plugin<C>> AnyPlugin<C> for P {
    fn setup(&self, ctx: C) -> BoxFuture<'_, Result<()>> {
        Plugin::setup(self, ctx).boxed()
    }

    fn prepare(&self) -> BoxFuture<'_, Result<()>> {
        Plugin::prepare(self).boxed()
    }

    fn inspect(&self) -> Inspection {
        Plugin::inspect(self)
    }
}

/// A plugin with its id and settings. Applying a clone of a running one changes nothing.
#[derive(Clone)]
pub struct Spec<C = Context> {
    /// Names the plugin in errors, settings and storage.
    pub id: Arc<str>,
    /// Where it came from.
    pub source: Source,
    /// How it is run.
    pub settings: Settings,
    pub(super) code: Result<Arc<dyn AnyPlugin<C>>, String>,
    /// The address of the code as it was given. Specs that have the same one have the same version of it.
    address: usize,
    pub(super) urgent_for: Vec<&'static str>,
}

impl<C: 'static> Spec<C> {
    /// A required plugin with the usual settings.
    pub fn new(id: &str, plugin: impl Plugin<C>) -> Self {
        Self::shared(id, Arc::new(plugin))
    }

    /// Like [`Spec::new`]. Specs that share one plugin count as the same version of it.
    pub fn shared(id: &str, plugin: Arc<impl Plugin<C>>) -> Self {
        Self::with_code(id, Ok(plugin))
    }

    /// A plugin whose code could not be loaded. If an earlier version is running, that one stays.
    pub fn broken(id: &str, cause: String) -> Self {
        Self::with_code(id, Err(cause))
    }

    fn with_code(id: &str, code: Result<Arc<dyn AnyPlugin<C>>, String>) -> Self {
        let address = code.as_ref().map_or(0, |code| Arc::as_ptr(code).addr());
        Self {
            id: id.into(),
            source: Source::Sdk,
            settings: Settings::default(),
            code,
            address,
            urgent_for: Vec::new(),
        }
    }

    /// Closes the domain with this name from the moment that this version is wanted until it is in force.
    ///
    /// Ordinarily the old version goes on serving. That is wrong for a plugin that applies rules, such as a config's,
    /// which must count as soon as they are known.
    pub fn urgent_for(mut self, domain: &'static str) -> Self {
        self.urgent_for.push(domain);
        self
    }

    /// Whether the two differ at most in being optional, which the planner keeps apart from the version.
    pub(super) fn is_same_version(&self, other: &Self) -> bool {
        let is_same_code = match (&self.code, &other.code) {
            // A built-in plugin's id names its code, and all else that it depends on is in its options.
            (Ok(_), Ok(_)) => self.address == other.address || self.source == Source::Builtin,
            (ours, theirs) => ours.as_ref().err() == theirs.as_ref().err(),
        };
        let Settings { optional: _, deadline, options, supervision } = &self.settings;
        // The order of keys can matter, as it does in a list of rules, and comparing two maps ignores it.
        let text = |options| serde_json::to_string(options).unwrap_or_default();
        is_same_code
            && self.source == other.source
            && (deadline, supervision) == (&other.settings.deadline, &other.settings.supervision)
            && text(options) == text(&other.settings.options)
    }

    /// Lets calls go on without this plugin when it is down, throws or is late.
    pub fn optional(mut self) -> Self {
        self.settings.optional = true;
        self
    }

    /// Sets how long its setup, hooks and transforms may take.
    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.settings.deadline = Some(deadline);
        self
    }

    /// Sets what [`Context::options`] gives.
    pub fn options(mut self, options: Object) -> Self {
        self.settings.options = options;
        self
    }

    /// Sets how it is stopped and restarted.
    pub fn supervision(mut self, supervision: Supervision) -> Self {
        self.settings.supervision = supervision;
        self
    }

    /// Says where it came from.
    pub fn source(mut self, source: Source) -> Self {
        self.source = source;
        self
    }

    /// The same plugin for the kernel, which makes its context with `wrap`.
    pub fn adapt(self, wrap: impl Fn(Context) -> C + Send + Sync + 'static) -> Spec {
        let Self { id, source, settings, code, address, urgent_for } = self;
        let code = code.map(|plugin| Arc::new(Adapted { plugin, wrap }) as Arc<dyn AnyPlugin<Context>>);
        Spec { id, source, settings, code, address, urgent_for }
    }
}

impl Spec {
    /// Runs its setup as a part of another plugin. Its transforms go after all that were registered in a setup.
    pub async fn set_up_within(self, host: &Context) -> Result<(), Error> {
        let code = self.code.map_err(|cause| ErrorKind::Invalid.because(cause))?;
        Ok(code.setup(Context { guest: Some(self.settings.options.into()), ..host.clone() }).await?)
    }
}

struct Adapted<C, W> {
    plugin: Arc<dyn AnyPlugin<C>>,
    wrap: W,
}

impl<C: 'static, W: Fn(Context) -> C + Send + Sync + 'static> Plugin<Context> for Adapted<C, W> {
    fn setup(&self, ctx: Context) -> impl Future<Output = Result<()>> + Send {
        self.plugin.setup((self.wrap)(ctx))
    }

    fn prepare(&self) -> impl Future<Output = Result<()>> + Send {
        self.plugin.prepare()
    }

    fn inspect(&self) -> Inspection {
        self.plugin.inspect()
    }
}
