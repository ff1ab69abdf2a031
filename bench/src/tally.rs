//! What is counted while calls are made.

use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use hookyard::ErrorKind;
use hookyard::hook::Timing;
use indexmap::IndexMap;

use crate::report::{Figures, Generator, Latency, Moment, Point, Run, Stage};
use crate::target::Answer;

/// How many parts a run is cut into, for the charts over time.
const SLICES: u32 = 50;

/// The outcome of a call that the generator stopped waiting for.
const UNANSWERED: &str = "unanswered";

/// A histogram of times in nanoseconds, which is accurate to 1%.
#[derive(Clone)]
pub(crate) struct Times(Histogram<u64>);

impl Default for Times {
    fn default() -> Self {
        Self(Histogram::new(2).expect("two digits are within the range allowed"))
    }
}

impl Times {
    fn record(&mut self, nanos: u64) {
        self.0.record(nanos).expect("the histogram grows as needed");
    }

    fn add(&mut self, other: &Self) {
        self.0.add(&other.0).expect("the histogram grows as needed");
    }

    pub fn at(&self, share: f64) -> Duration {
        Duration::from_nanos(self.0.value_at_quantile(share))
    }

    fn micros(&self, share: f64) -> f64 {
        self.at(share).as_nanos() as f64 / 1e3
    }

    fn summary(&self) -> Latency {
        let [p50, p90, p99, p999, max] = [0.5, 0.9, 0.99, 0.999, 1.0].map(|share| self.micros(share));
        Latency { p50, p90, p99, p999, max, mean: self.0.mean().round() / 1e3 }
    }
}

type Outcomes = IndexMap<&'static str, u64>;

fn add_outcomes(sum: &mut Outcomes, more: impl IntoIterator<Item = (&'static str, u64)>) {
    for (name, count) in more {
        *sum.entry(name).or_default() += count;
    }
}

fn named(outcomes: &Outcomes) -> IndexMap<String, u64> {
    outcomes.iter().map(|(name, count)| (name.to_string(), *count)).collect()
}

#[derive(Default)]
struct PluginTally {
    whole: Times,
    inside: Times,
    crossing: Times,
    outcomes: Outcomes,
}

/// The counts that can be added up over runs.
#[derive(Default)]
pub(crate) struct Counts {
    pub latency: Times,
    outcomes: Outcomes,
    plugins: IndexMap<String, PluginTally>,
    first_failure: Option<String>,
    elapsed: Duration,
}

impl Counts {
    pub fn add(&mut self, other: &Self) {
        self.latency.add(&other.latency);
        add_outcomes(&mut self.outcomes, other.outcomes.clone());
        for (plugin, theirs) in &other.plugins {
            let ours = self.plugins.entry(plugin.clone()).or_default();
            ours.whole.add(&theirs.whole);
            ours.inside.add(&theirs.inside);
            ours.crossing.add(&theirs.crossing);
            add_outcomes(&mut ours.outcomes, theirs.outcomes.clone());
        }
        if self.first_failure.is_none() {
            self.first_failure = other.first_failure.clone();
        }
        self.elapsed += other.elapsed;
    }

    fn record_stage(&mut self, timing: Timing) {
        let plugin = self.plugins.entry(timing.plugin).or_default();
        plugin.whole.record(timing.inside_ns + timing.crossing_ns);
        plugin.inside.record(timing.inside_ns);
        plugin.crossing.record(timing.crossing_ns);
        add_outcomes(&mut plugin.outcomes, timing.outcome.map(|kind| (kind.name(), 1)));
    }

    pub fn figures(&self) -> Figures {
        let sent = self.latency.0.len();
        let rejected = self.outcomes.get(ErrorKind::Rejected.name()).copied().unwrap_or(0);
        let passed = sent - self.outcomes.values().sum::<u64>();
        let sum = |times: &Times| times.0.mean() * times.0.len() as f64;
        let in_stages = self.plugins.values().map(|plugin| sum(&plugin.whole)).sum::<f64>().max(1.0);
        let stage = |(plugin, tally): (&String, &PluginTally)| Stage {
            plugin: plugin.clone(),
            calls: tally.whole.0.len(),
            share: sum(&tally.whole) / in_stages,
            latency_us: tally.whole.summary(),
            inside_us: tally.inside.summary(),
            crossing_us: tally.crossing.summary(),
            outcomes: named(&tally.outcomes),
        };
        Figures {
            sent,
            passed,
            rejected,
            failed: sent - passed - rejected,
            per_second: sent as f64 / self.elapsed.as_secs_f64(),
            latency_us: self.latency.summary(),
            outcomes: named(&self.outcomes),
            first_failure: self.first_failure.clone(),
            stages: self.plugins.iter().map(stage).collect(),
        }
    }
}

/// The time from a kill until the plugin is in force again, and the calls that it overlapped.
pub(crate) struct Outage {
    began: Instant,
    pub ended: Option<Instant>,
    /// A call counts as delayed if it took longer than this.
    usual: Duration,
    pub delayed: u64,
    pub failed: u64,
}

/// What is counted in one of the equal parts of a run.
#[derive(Clone, Default)]
struct Slice {
    /// The latency of the calls that were scheduled in it.
    latency: Times,
    /// How many calls ended in it.
    ended: u64,
}

/// Everything that is counted of one run.
pub(crate) struct Tally {
    pub counts: Counts,
    pub planned: u64,
    pub outage: Option<Outage>,
    began: Instant,
    rate: f64,
    slice_length: Duration,
    lag: Times,
    slices: Vec<Slice>,
    limit: Option<Duration>,
    over_limit: u64,
}

impl Tally {
    pub fn new(began: Instant, rate: f64, length: Duration, limit: Option<Duration>) -> Self {
        let planned = (rate * length.as_secs_f64()).round().max(1.0) as u64;
        let slices = SLICES.min(planned.div_ceil(2).try_into().unwrap_or(SLICES));
        Self {
            counts: Counts { elapsed: length, ..Counts::default() },
            planned,
            outage: None,
            began,
            rate,
            slice_length: length / slices,
            lag: Times::default(),
            slices: vec![Slice::default(); slices as usize],
            limit,
            over_limit: 0,
        }
    }

    /// Records a call that is about to be sent. Returns false if over 1% of the run's calls have already missed the limit.
    pub fn note_sending(&mut self, lag: Duration) -> bool {
        // At most `recent` of the calls in flight are younger than the limit, so the others have missed it.
        let in_flight = self.lag.0.len() - self.counts.latency.0.len();
        let recent = self.limit.map_or(u64::MAX, |limit| (self.rate * limit.as_secs_f64()).ceil() as u64);
        self.lag.record(lag.as_nanos() as u64);
        self.over_limit + in_flight.saturating_sub(recent) <= self.planned / 100
    }

    pub fn record(&mut self, due: Instant, ended: Instant, answer: Option<Answer>) {
        let latency = ended - due;
        let outcome = match &answer {
            Some(answer) => answer.error.as_ref().map(|error| error.kind().name()),
            None => Some(UNANSWERED),
        };
        let failed = outcome.is_some_and(|outcome| outcome != ErrorKind::Rejected.name());
        self.counts.latency.record(latency.as_nanos() as u64);
        self.counts.elapsed = self.counts.elapsed.max(ended - self.began);
        add_outcomes(&mut self.counts.outcomes, outcome.map(|outcome| (outcome, 1)));
        let Answer { error, stages } = answer.unwrap_or_default();
        for timing in stages {
            self.counts.record_stage(timing);
        }
        if failed && self.counts.first_failure.is_none() {
            self.counts.first_failure = error.map(|error| error.to_string());
        }

        let [due_in, ended_in] =
            [due, ended].map(|time| (time - self.began).div_duration_f64(self.slice_length) as usize);
        if let Some(slice) = self.slices.get_mut(due_in) {
            slice.latency.record(latency.as_nanos() as u64);
        }
        if let Some(slice) = self.slices.get_mut(ended_in) {
            slice.ended += 1;
        }
        // A full queue refuses calls quickly, which must not be mistaken for holding the rate.
        let is_refused = outcome == Some(ErrorKind::Overloaded.name());
        if self.limit.is_some_and(|limit| latency > limit || is_refused) {
            self.over_limit += 1;
        }
        if let Some(outage) = &mut self.outage
            && ended >= outage.began
            && outage.ended.is_none_or(|recovered| due <= recovered)
        {
            if failed {
                outage.failed += 1;
            } else if latency > outage.usual {
                outage.delayed += 1;
            }
        }
    }

    pub fn begin_outage(&mut self) -> Instant {
        let usual = self.counts.latency.at(0.99);
        self.outage.insert(Outage { began: Instant::now(), ended: None, usual, delayed: 0, failed: 0 }).began
    }

    /// Whether every call was sent, and 99% of them were answered within the limit.
    pub fn held(&self) -> bool {
        self.counts.latency.0.len() == self.planned && self.over_limit <= self.planned / 100
    }

    /// Whether the generator's own lateness is a large part of the 99th percentile.
    pub fn fell_behind(&self) -> bool {
        self.lag.at(0.99) > (self.counts.latency.at(0.99) / 4).max(Duration::from_millis(1))
    }

    pub fn run(&self, case: &crate::Case) -> Run {
        let figures = self.counts.figures();
        let slice_seconds = self.slice_length.as_secs_f64();
        let moment = |(index, slice): (usize, &Slice)| Moment {
            seconds: (index as f64 + 0.5) * slice_seconds,
            per_second: slice.ended as f64 / slice_seconds,
            latency_us: (!slice.latency.0.is_empty()).then(|| slice.latency.summary()),
        };
        // There are ten points from 0% to 90%, ten from there to 99%, and so on while there are enough calls.
        let last_point = (figures.sent.max(10) as f64).log10().mul_add(10.0, 0.999) as i32;
        let shares = (0..=last_point).map(|point| 1.0 - 10f64.powf(f64::from(-point) / 10.0));
        Run {
            hook: case.hook.name().into(),
            event: case.name.clone(),
            event_bytes: case.mean_bytes(),
            rate: self.rate,
            unsent: self.planned - figures.sent,
            generator: Generator { lag_us: self.lag.summary(), fell_behind: self.fell_behind() },
            search: None,
            kill: None,
            restarts: Vec::new(),
            percentiles: shares.map(|share| Point { share, latency_us: self.counts.latency.micros(share) }).collect(),
            timeline: self.slices.iter().enumerate().map(moment).collect(),
            figures,
        }
    }
}
