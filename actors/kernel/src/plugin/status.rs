//! What plugins and operators can see of the plugins.

use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Record, Source};
use crate::Context;
use crate::hook::Reading;

/// Where a plugin is in its life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// It has not been in force yet.
    #[default]
    Starting,
    /// It is in force.
    Active,
    /// It crashed or is being reloaded. If it is required, calls wait.
    Restarting,
    /// It keeps crashing, or cannot be loaded. If it is required, calls are refused.
    Failed,
    /// It was stopped on purpose.
    Stopped,
}

impl std::fmt::Display for State {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(out)
    }
}

/// Where a plugin's code runs, as the plugin itself reports it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Inspection {
    /// `rust`, or the kind of plugin that runs in another process.
    pub flavour: String,
    /// Its process, if it has one of its own.
    pub pid: Option<u32>,
    /// The resident memory of that process and its children.
    pub memory_bytes: Option<u64>,
    /// The processor time that process has used.
    pub cpu_ms: Option<u64>,
    /// How many calls wait for that process.
    pub queued: usize,
    /// How long importing its code took.
    pub import_ms: Option<f64>,
    /// The last lines it printed.
    pub output: Vec<String>,
}

impl Default for Inspection {
    fn default() -> Self {
        Self {
            flavour: "rust".into(),
            pid: None,
            memory_bytes: None,
            cpu_ms: None,
            queued: 0,
            import_ms: None,
            output: vec![],
        }
    }
}

/// Everything known of one plugin.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// The plugin's id.
    pub id: String,
    /// Where it came from.
    pub source: Source,
    /// Where it is in its life.
    pub state: State,
    /// Whether calls may go on without it.
    pub optional: bool,
    /// Where its code runs.
    #[serde(flatten)]
    pub inspection: Inspection,
    /// How long its last setup took.
    pub setup_ms: f64,
    /// How often it has been started again after a crash.
    pub restarts: u64,
    /// Why it last crashed, with a stack if there was one.
    pub last_cause: Option<String>,
    /// Why an older version is in force instead of the newest.
    pub stale: Option<String>,
    /// Problems that did not stop it.
    pub warnings: Vec<String>,
    /// What the running instance has registered, such as `hook deploy.before`.
    pub registered: Vec<String>,
    /// Its calls, by hook.
    pub hooks: IndexMap<String, HookStatus>,
}

/// The part of a [`Status`] that is known without asking the plugin.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "see the fields of `Status`")]
pub struct Summary {
    pub id: String,
    pub source: Source,
    pub state: State,
    pub last_cause: Option<String>,
}

/// One plugin's calls on one hook.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HookStatus {
    /// Every call, whatever came of it.
    pub calls: u64,
    /// The calls that did not pass, by outcome.
    pub outcomes: IndexMap<String, u64>,
    /// The median of the sampled timings, to within a fifth.
    pub p50_us: f64,
    /// Their 99th percentile.
    pub p99_us: f64,
}

impl From<Reading> for HookStatus {
    fn from(reading: Reading) -> Self {
        let micros = |share| reading.percentile(share).as_secs_f64() * 1e6;
        let outcomes = reading.outcomes.iter().map(|(kind, count)| (kind.name().to_owned(), *count)).collect();
        Self { calls: reading.calls, outcomes, p50_us: micros(0.5), p99_us: micros(0.99) }
    }
}

fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

impl Record {
    fn status(&self) -> Option<Status> {
        let facts = self.facts.lock();
        let spec = facts.spec.clone()?;
        let mut status = Status {
            id: self.id.to_string(),
            source: spec.source,
            state: facts.state,
            optional: spec.settings.optional,
            inspection: Inspection { flavour: "unknown".into(), ..Inspection::default() },
            setup_ms: millis(facts.setup_time),
            restarts: facts.restarts,
            last_cause: facts.last_cause.clone(),
            stale: facts.stale.clone(),
            warnings: facts.warnings.iter().cloned().collect(),
            registered: facts.instance.upgrade().map(|instance| instance.registered()).unwrap_or_default(),
            hooks: facts.meters.iter().map(|(hook, meter)| (hook.to_string(), meter.read().into())).collect(),
        };
        // Inspecting is the plugin's code, which may want the lock.
        drop(facts);
        if let Ok(code) = spec.code {
            status.inspection = code.inspect();
        }
        Some(status)
    }
}

/// The list of plugins, from [`Context::plugin`].
pub struct Plugins<'a>(&'a Context);

impl Context {
    /// The plugins of this runtime.
    pub fn plugin(&self) -> Plugins<'_> {
        Plugins(self)
    }
}

impl Plugins<'_> {
    /// Every plugin, in order.
    pub fn list(&self) -> Vec<Status> {
        self.0.hub.roster.load().iter().filter_map(|record| record.status()).collect()
    }

    /// Every plugin in order, without what costs time to find out.
    pub fn summaries(&self) -> Vec<Summary> {
        let summary = |record: &Record| {
            let facts = record.facts.lock();
            let source = facts.spec.as_ref()?.source.clone();
            Some(Summary {
                id: record.id.to_string(),
                source,
                state: facts.state,
                last_cause: facts.last_cause.clone(),
            })
        };
        self.0.hub.roster.load().iter().filter_map(|record| summary(record)).collect()
    }

    /// One plugin.
    pub fn get(&self, id: &str) -> Option<Status> {
        self.0.hub.roster.load().iter().find(|record| &*record.id == id)?.status()
    }

    /// Waits, as long as a call would, until this plugin or every other is no longer restarting.
    pub async fn until_restarted(&self, id: Option<&str>) {
        let changes = self.0.hub.bus.subscribe(Some(vec!["plugin.updated".into()]));
        let is_awaited = |record: &Record| *record.id != *self.0.id() && id.is_none_or(|id| *id == *record.id);
        let back = async {
            while self.0.hub.roster.load().iter().any(|record| is_awaited(record) && record.is_restarting()) {
                changes.next().await;
            }
        };
        tokio::time::timeout(self.0.settings().supervision.patience, back).await.ok();
    }

    /// The counters and sampled timings of each plugin on each hook, as `(plugin, hook, reading)`.
    pub fn readings(&self) -> Vec<(String, &'static str, Reading)> {
        let of = |record: &Record| -> Vec<_> {
            let facts = record.facts.lock();
            facts.meters.iter().map(|(hook, meter)| (record.id.to_string(), *hook, meter.read())).collect()
        };
        self.0.hub.roster.load().iter().flat_map(|record| of(record)).collect()
    }
}
