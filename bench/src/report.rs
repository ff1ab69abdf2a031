//! The result of a load test. As JSON it is what `--json` prints and `--baseline` reads.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// A whole load test. `Display` gives it as tables.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// The calls of all runs together.
    #[serde(flatten)]
    pub total: Figures,
    /// One run for each chain and kind of event.
    pub runs: Vec<Run>,
    /// The processes of the script plugins.
    pub workers: Vec<Worker>,
    /// The thresholds that were missed, from [`Gate::misses`](crate::Gate::misses).
    pub missed: Vec<String>,
}

/// What came of some calls.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Figures {
    /// Every call that was made.
    pub sent: u64,
    /// Those that every stage let pass.
    pub passed: u64,
    /// Those that a stage refused.
    pub rejected: u64,
    /// All others.
    pub failed: u64,
    /// The rate that was reached.
    pub per_second: f64,
    /// From when each call was due until its answer, whatever that was.
    pub latency_us: Latency,
    /// The calls that did not pass, by outcome.
    pub outcomes: IndexMap<String, u64>,
    /// The error of the first call that failed.
    pub first_failure: Option<String>,
    /// Each plugin's part, in the order first met.
    pub stages: Vec<Stage>,
}

/// A distribution, in microseconds and to within 1%.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the fields are the usual percentiles")]
pub struct Latency {
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
    pub p999: f64,
    pub max: f64,
    pub mean: f64,
}

/// One plugin's part in some calls.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stage {
    /// Its id.
    pub plugin: String,
    /// The calls that reached it.
    pub calls: u64,
    /// Its share of the time spent in all plugins' stages, from 0 to 1.
    pub share: f64,
    /// The two times below together.
    pub latency_us: Latency,
    /// The time in its own code.
    pub inside_us: Latency,
    /// The time queueing for its worker and crossing to it.
    pub crossing_us: Latency,
    /// The calls that it did not let pass, by outcome.
    pub outcomes: IndexMap<String, u64>,
}

/// One chain under one rate.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    /// The chain.
    pub hook: String,
    /// The size of the built-in event, or the name of the file of events.
    pub event: String,
    /// The mean length of the events' JSON.
    pub event_bytes: usize,
    /// The rate at which calls fell due.
    pub rate: f64,
    /// What came of them.
    #[serde(flatten)]
    pub figures: Figures,
    /// Calls that were due, but were still waiting their turn when the run ended.
    pub unsent: u64,
    /// How well the generator kept its schedule.
    pub generator: Generator,
    /// How the rate was found, if none was given.
    pub search: Option<Search>,
    /// The crash that was asked for.
    pub kill: Option<Kill>,
    /// Every restart that was seen.
    pub restarts: Vec<Restart>,
    /// Latency by percentile.
    pub percentiles: Vec<Point>,
    /// Latency and rate over time.
    pub timeline: Vec<Moment>,
}

/// The generator's own part in the latency.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Generator {
    /// How late calls were sent, apart from what the target caused.
    pub lag_us: Latency,
    /// Whether that is over a millisecond and over a quarter of the latency, at the 99th percentile.
    pub fell_behind: bool,
}

/// The search for the highest rate.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Search {
    /// The 99th percentile that had to hold.
    pub target_p99_us: f64,
    /// The highest rate at which it held for a whole run, if it did at any.
    pub highest_rate: Option<f64>,
    /// The highest rate at which it held for a short trial.
    pub trial_rate: Option<f64>,
    /// Whether it was the generator that could not go faster.
    pub generator_bound: bool,
}

/// What came of crashing a plugin.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Kill {
    /// The plugin.
    pub plugin: String,
    /// The time until it was in force again, if it was within half a minute.
    pub recovery_ms: Option<f64>,
    /// The calls during the outage that took longer than the 99th percentile before the crash, but were answered.
    pub delayed: u64,
    /// The calls during the outage that failed.
    pub failed: u64,
}

/// A plugin was started again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Restart {
    /// The plugin.
    pub plugin: String,
    /// When that was seen, from the start of the run.
    pub seconds: f64,
}

/// One percentile.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Point {
    /// A share of the calls, from 0 to 1.
    pub share: f64,
    /// The time within which they were answered.
    pub latency_us: f64,
}

/// One slice of a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Moment {
    /// Its middle, from the start of the run.
    pub seconds: f64,
    /// The rate at which calls ended.
    pub per_second: f64,
    /// The latency of the calls that fell due, if any of them was sent.
    pub latency_us: Option<Latency>,
}

/// The process of one or more script plugins.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Worker {
    /// The plugins that share it.
    pub plugins: Vec<String>,
    /// Its processor time during the runs, where 100 is one core.
    pub cpu_percent: f64,
    /// The most resident memory that it was seen with.
    pub memory_bytes: u64,
}

impl Run {
    /// Names the run in a table or a message.
    pub fn title(&self) -> String {
        format!("{}, {}", self.hook, self.event)
    }
}
