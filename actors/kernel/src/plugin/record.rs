//! What is known of a plugin across its restarts.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use arc_swap::ArcSwap;
use indexmap::{IndexMap, IndexSet};
use parking_lot::Mutex;

use super::{Instance, Phase, Spec, State};
use crate::bus::Handover;
use crate::hook::{Meter, Poison};
use crate::planner::Version;

/// A plugin that keeps finding new things to be warned about must not fill the memory.
pub(super) const MAX_WARNINGS: usize = 200;

/// The plugins, in order.
pub(crate) type Roster = ArcSwap<Vec<Arc<Record>>>;

pub(crate) struct Record {
    pub id: Arc<str>,
    pub position: AtomicUsize,
    pub facts: Mutex<Facts>,
    pub poison: Poison,
    pub handover: Handover,
}

#[derive(Default)]
pub(crate) struct Facts {
    /// The version in force, or else the one that could not start.
    pub spec: Option<Spec>,
    pub instance: Weak<Instance>,
    pub state: State,
    pub restarts: u64,
    pub last_cause: Option<String>,
    /// The last version that a call has crashed.
    pub crashed_by_calls: Option<Version>,
    /// Why the newest version is not the one in force.
    pub stale: Option<String>,
    pub setup_time: std::time::Duration,
    pub warnings: IndexSet<String>,
    pub meters: IndexMap<&'static str, Arc<Meter>>,
}

impl Record {
    pub fn new(id: Arc<str>) -> Arc<Self> {
        Arc::new(Self {
            id,
            position: AtomicUsize::new(0),
            facts: Mutex::default(),
            poison: Poison::default(),
            handover: Handover::default(),
        })
    }

    pub fn position(&self) -> usize {
        self.position.load(Relaxed)
    }

    /// Whether it is on its way back, even if the supervisor has not said so yet.
    pub fn is_restarting(&self) -> bool {
        let facts = self.facts.lock();
        let has_just_stopped = facts.instance.upgrade().is_some_and(|instance| instance.has_reached(Phase::Stopping));
        facts.state == State::Restarting || (facts.state == State::Active && has_just_stopped)
    }

    pub fn meter(&self, hook: &'static str) -> Arc<Meter> {
        self.facts.lock().meters.entry(hook).or_default().clone()
    }

    /// How many events its hooks have answered, in all its runs.
    pub fn answers(&self) -> u64 {
        self.facts.lock().meters.values().map(|meter| meter.answers()).sum()
    }

    /// Gives up the subscriptions of earlier runs, unless the plugin is still on its way back.
    pub fn expire_handover(&self) {
        let state = self.facts.lock().state;
        if matches!(state, State::Active | State::Stopped) && !self.is_restarting() {
            self.handover.expire(&self.id);
        }
    }

    pub fn warn(&self, problem: String) {
        let mut facts = self.facts.lock();
        if facts.warnings.len() < MAX_WARNINGS && facts.warnings.insert(problem.clone()) {
            drop(facts);
            tracing::warn!(plugin = &*self.id, "{problem}");
        }
    }
}
