//! Plugins and their supervision.
//!
//! The `Supervisor` asks the planner what to do, and each plugin has a `PluginActor` that does it. One run of a plugin
//! is an `Instance`, whose scope owns its tasks and finalizers. A plugin's `Record` outlives its restarts.

mod actor;
mod child;
mod in_force;
mod instance;
mod mailbox;
mod record;
mod scope;
mod start;
mod status;
mod stop;
mod supervisor;
mod waiter;
mod watchdog;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use in_force::{Hold, HoldReason, InForce, Site};
pub(crate) use instance::{Instance, Phase, Place, catch, panic_cause};
pub use mailbox::Mailbox;
pub(crate) use record::{Record, Roster};
pub(crate) use status::operations;
pub use status::{HookStatus, Inspection, Plugins, State, Status};
pub(crate) use supervisor::{Order, Supervisor};
pub(crate) use waiter::Reply;

use crate::{Context, Object, Result};

/// How long setup, a hook or a transform may take, unless the plugin's settings or the hook say otherwise.
pub const DEADLINE: Duration = Duration::from_secs(60);

/// A plugin. Any `async fn(Context) -> Result<()>` is one.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a hookyard plugin",
    note = "a plugin is an `async fn(ctx: Context) -> Result<()>` whose future is `Send`"
)]
pub trait Plugin: Send + Sync + 'static {
    /// Registers what the plugin offers. It runs again, with a new context, on every restart.
    fn setup(&self, ctx: Context) -> impl Future<Output = Result<()>> + Send;

    /// Gets ready for a run of `setup`, as by starting a process. The plugin's deadline does not cover this.
    fn prepare(&self) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// What `status` shows about where the plugin runs.
    fn inspect(&self) -> Inspection {
        Inspection::default()
    }
}

impl<F, Setup> Plugin for F
where
    F: Fn(Context) -> Setup + Send + Sync + 'static,
    Setup: Future<Output = Result<()>> + Send,
{
    fn setup(&self, ctx: Context) -> impl Future<Output = Result<()>> + Send {
        self(ctx)
    }
}

trait AnyPlugin: Send + Sync {
    fn setup(&self, ctx: Context) -> BoxFuture<'_, Result<()>>;
    fn prepare(&self) -> BoxFuture<'_, Result<()>>;
    fn inspect(&self) -> Inspection;
}

impl<P: Plugin> AnyPlugin for P {
    fn setup(&self, ctx: Context) -> BoxFuture<'_, Result<()>> {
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
pub struct Spec {
    /// Names the plugin in errors, settings and storage.
    pub id: Arc<str>,
    /// Where it came from.
    pub source: Source,
    /// How it is run.
    pub settings: Settings,
    code: Result<Arc<dyn AnyPlugin>, String>,
    urgent_for: Vec<&'static str>,
}

impl Spec {
    /// A required plugin with the usual settings.
    pub fn new(id: &str, plugin: impl Plugin) -> Self {
        Self::shared(id, Arc::new(plugin))
    }

    /// Like [`Spec::new`]. Specs that share one plugin count as the same version of it.
    pub fn shared(id: &str, plugin: Arc<impl Plugin>) -> Self {
        Self::with_code(id, Ok(plugin))
    }

    /// A plugin whose code could not be loaded. If an earlier version is running, that one stays.
    pub fn broken(id: &str, cause: String) -> Self {
        Self::with_code(id, Err(cause))
    }

    fn with_code(id: &str, code: Result<Arc<dyn AnyPlugin>, String>) -> Self {
        Self { id: id.into(), source: Source::Sdk, settings: Settings::default(), code, urgent_for: Vec::new() }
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
    fn is_same_version(&self, other: &Self) -> bool {
        let is_same_code = match (&self.code, &other.code) {
            // A built-in plugin's id names its code, and all else that it depends on is in its options.
            (Ok(ours), Ok(theirs)) => Arc::ptr_eq(ours, theirs) || self.source == Source::Builtin,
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

    /// Runs its setup as a part of another plugin. Its transforms go after all that were registered in a setup.
    pub(crate) async fn overrule(self, host: &Context) -> Result<(), crate::Error> {
        let code = self.code.map_err(|cause| crate::ErrorKind::Invalid.because(cause))?;
        Ok(code.setup(Context { guest: Some(self.settings.options.into()), ..host.clone() }).await?)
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
}

/// Where a plugin came from, in OpenCode's terms.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Source {
    /// It comes with hookyard.
    Builtin,
    /// The embedding program supplied it.
    Sdk,
    /// A file or folder.
    Local {
        /// As it was configured or discovered.
        path: PathBuf,
    },
    /// An installed package.
    Package {
        /// As it was configured.
        target: String,
        /// What that resolved to.
        #[serde(skip_serializing_if = "Option::is_none")]
        version: Option<String>,
    },
}

/// How one plugin is run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// Whether calls may go on without it.
    pub optional: bool,
    /// Overrides [`DEADLINE`], and a hook's own deadline.
    pub deadline: Option<Duration>,
    /// The plugin's own options.
    pub options: Object,
    /// How it is stopped and restarted.
    pub supervision: Supervision,
}

impl Settings {
    /// How long setup or a transform may take.
    pub fn deadline(&self) -> Duration {
        self.deadline.unwrap_or(DEADLINE)
    }
}

/// The limits on stopping and restarting a plugin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Supervision {
    /// How long calls in flight get to finish at a stop, and how long each finalizer gets.
    pub grace: Duration,
    /// How long a call waits for the plugin to come back.
    pub patience: Duration,
    /// The pause after a second crash within a minute. It doubles with each further one; the first has none.
    pub backoff: Duration,
    /// How many crashes within a minute make the plugin `failed`.
    pub max_crashes: usize,
    /// How often a failed plugin is tried again.
    pub retry: Duration,
}

impl Default for Supervision {
    fn default() -> Self {
        Self {
            grace: Duration::from_secs(5),
            patience: Duration::from_secs(30),
            backoff: Duration::from_millis(100),
            max_crashes: 5,
            retry: Duration::from_secs(30),
        }
    }
}

/// What an operator can do to one plugin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Control {
    /// Stop it and start it again, while calls wait.
    Restart,
    /// Stop it and open its chains.
    Stop,
    /// Start it, if it is stopped or failed.
    Start,
    /// Crash it, to see how that goes.
    Kill,
}
