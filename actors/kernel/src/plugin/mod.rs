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
mod spec;
mod start;
mod status;
mod stop;
mod supervisor;
mod waiter;
mod watchdog;

use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use in_force::Site;
pub(crate) use in_force::{Hold, HoldReason, InForce};
pub use instance::catch;
pub(crate) use instance::{Instance, Phase, Place, panic_cause};
pub use mailbox::Mailbox;
pub(crate) use record::{Record, Roster};
pub use spec::{Plugin, Spec};
pub use status::{HookStatus, Inspection, Plugins, State, Status, Summary};
pub(crate) use supervisor::{Order, Supervisor};
pub(crate) use waiter::Reply;

use crate::Object;

/// How long setup, a hook or a transform may take, unless the plugin's settings or the hook say otherwise.
pub const DEADLINE: Duration = Duration::from_secs(60);

/// Where a plugin came from.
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
    /// How long calls in flight and queued events get to finish at a stop, and how long each finalizer gets.
    pub grace: Duration,
    /// How long a call waits for the plugin to come back.
    pub patience: Duration,
    /// The pause after a second crash within a minute. It doubles with each further one; the first has none.
    pub backoff: Duration,
    /// How many crashes within a minute make the plugin `failed`. Those that calls provoke do not count.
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
