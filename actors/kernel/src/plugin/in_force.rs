//! What is in force, as the chains and the domains read it. The supervisor makes this from the planner's plan.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use super::Instance;
use super::instance::HOST_RUN;
use crate::planner::{Lifetime, RunId, Version};
use crate::{Error, ErrorKind};

/// A chain or a domain, by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Site {
    /// The chain of the hook with this name.
    Chain(&'static str),
    /// The domain with this name.
    Domain(&'static str),
}

impl std::fmt::Display for Site {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Chain(name) => out.write_str(name),
            Self::Domain(name) => write!(out, "the {name} domain"),
        }
    }
}

/// The runs that count and the holds that apply, at one moment.
#[derive(Default)]
pub(crate) struct InForce {
    /// Each publication has a larger number than the one before.
    pub number: u64,
    pub lifetime: Lifetime,
    /// Each run that is in force, with its place in the order.
    pub positions: HashMap<RunId, usize>,
    /// The required plugins in order, each as the instance that is or was last in force.
    pub required: Vec<Arc<Instance>>,
    pub holds: Vec<Hold>,
}

/// Makes the calls at some chains and domains wait, or refuses them.
#[derive(Clone, PartialEq)]
pub(crate) struct Hold {
    pub plugin: Arc<str>,
    pub sites: Vec<Site>,
    pub reason: HoldReason,
    /// Why calls are refused at once. Without it they wait.
    pub failure: Option<Arc<str>>,
    /// How long a call waits.
    pub patience: Duration,
    /// The plugin's place in the wanted order.
    pub position: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum HoldReason {
    /// The plugin is down, or is starting.
    Absent,
    /// The plugin's new version has been set up, and waits for the others that change with it.
    Replaced,
    /// The plugin has a new version under which calls must be judged, and that is not in force yet.
    Outdated,
}

impl InForce {
    /// The place of an instance in the order, if it is in force. The embedder's own always is, and comes last.
    pub fn position(&self, instance: &Instance) -> Option<usize> {
        if instance.run == HOST_RUN { Some(usize::MAX) } else { self.positions.get(&instance.run).copied() }
    }

    pub fn holds_at(&self, site: Site) -> impl Iterator<Item = &Hold> {
        self.holds.iter().filter(move |hold| hold.sites.contains(&site))
    }

    /// Whether the required plugins at a site differ from those in `other`, in their versions or their order.
    pub fn differs_at(&self, other: &Self, site: Site) -> bool {
        // Comparing addresses is far cheaper than asking each instance where it is.
        let has_same_instances = || self.required.iter().map(Arc::as_ptr).eq(other.required.iter().map(Arc::as_ptr));
        if self.number == other.number || has_same_instances() {
            return false;
        }
        self.versions_at(site).ne(other.versions_at(site))
    }

    fn versions_at(&self, site: Site) -> impl Iterator<Item = Version> {
        self.required.iter().filter(move |instance| instance.is_at(site)).map(|instance| instance.version)
    }
}

impl Hold {
    /// The one to report among several: a failure comes before a wait.
    pub fn gravest<'a>(holds: impl Iterator<Item = &'a Self>) -> Option<&'a Self> {
        holds.max_by_key(|hold| hold.failure.is_some())
    }

    pub fn refusal(&self, site: Site) -> Error {
        let cause = self.failure.as_deref().map(|cause| cause.lines().next().unwrap_or_default());
        let message = match (self.reason, cause) {
            (HoldReason::Outdated, Some(cause)) => {
                format!("{site} needs its new version, which is not in force: {cause}")
            }
            (HoldReason::Outdated, None) => format!("{site} needs its new version, which is still starting"),
            (_, Some(cause)) => format!("{site} needs it, and it has failed: {cause}"),
            (_, None) => format!("{site} needs it, and it is still restarting"),
        };
        ErrorKind::Unavailable.because(message).by(&self.plugin)
    }
}
