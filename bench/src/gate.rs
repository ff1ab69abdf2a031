//! Thresholds for CI.

use std::path::Path;
use std::time::Duration;

use hookyard::wire::Payload;
use hookyard::{Error, ErrorKind};

use crate::report::{Report, Run};
use crate::table::time;
use crate::{Case, Pace};

/// How many microseconds the median may grow by, on top of the tolerance. A smaller change is noise.
const P50_NOISE_US: f64 = 50.0;

/// The same for the 99th percentile.
const P99_NOISE_US: f64 = 500.0;

/// The thresholds that a report is checked against.
#[derive(Debug, Default)]
pub struct Gate {
    /// The 99th percentile that every run must be within.
    pub max_p99: Option<Duration>,
    /// An earlier report, and by what share a run may be worse than its counterpart there.
    pub baseline: Option<(Report, f64)>,
}

impl Gate {
    /// Reads an earlier report, which must have a run at this pace for each of the cases.
    pub fn read_baseline(file: &Path, cases: &[Case], pace: Pace) -> Result<Report, Error> {
        let unusable = |cause: String| ErrorKind::Invalid.because(cause).within(file.display());
        let json = std::fs::read(file).map_err(|error| unusable(error.to_string()))?;
        let baseline: Report = Payload::from_outside(json)
            .decode()
            .map_err(|error| unusable(format!("it is not the output of `hookyard bench --json`: {error}")))?;
        for case in cases {
            let missing = || unusable(format!("it has no run of {} with the event {:?}", case.hook.name(), case.name));
            let run = counterpart(&baseline, case.hook.name(), &case.name).ok_or_else(missing)?;
            match (pace, &run.search) {
                (Pace::Rate(rate), None) if rate == run.rate => {}
                (Pace::Highest(_), Some(_)) => {}
                (_, None) => return Err(unusable(format!("it was made with --rate {}; use the same", run.rate))),
                (_, Some(_)) => return Err(unusable("it was made without --rate; do the same".into())),
            }
        }
        Ok(baseline)
    }

    /// Every threshold that the report misses.
    pub fn misses(&self, report: &Report) -> Vec<String> {
        let mut misses = Vec::new();
        if self.max_p99.is_none() && self.baseline.is_none() {
            return misses;
        }
        for run in &report.runs {
            for miss in self.misses_of(run) {
                misses.push(format!("{}: {miss}", run.title()));
            }
        }
        misses
    }

    fn misses_of(&self, run: &Run) -> Vec<String> {
        let mut misses = Vec::new();
        // Calls that fail quickly, or are never made, must not be mistaken for fast ones.
        let failed = run.figures.failed - run.kill.as_ref().map_or(0, |kill| kill.failed);
        if failed > 0 {
            misses.push(format!("{failed} calls failed"));
        }
        if run.unsent > 0 {
            misses.push(format!("{} calls were never sent", run.unsent));
        }
        if let Some(limit) = self.max_p99 {
            let (p99, limit) = (run.figures.latency_us.p99, limit.as_secs_f64() * 1e6);
            if p99 > limit {
                misses.push(format!("p99 is {}, over the limit of {}", time(p99), time(limit)));
            }
        }
        if let Some((baseline, tolerance)) = &self.baseline
            && let Some(before) = counterpart(baseline, &run.hook, &run.event)
        {
            misses.extend(regressions(before, run, *tolerance));
        }
        misses
    }
}

/// How a run is worse than an earlier one. Runs that searched for their rate are compared by it, and others by latency.
fn regressions(before: &Run, now: &Run, tolerance: f64) -> Vec<String> {
    let mut regressions = Vec::new();
    if let (Some(before), Some(now)) = (&before.search, &now.search) {
        let (before, now) = (before.highest_rate.unwrap_or(0.0), now.highest_rate.unwrap_or(0.0));
        if now * (1.0 + tolerance) < before {
            regressions.push(format!("the highest rate fell from {before}/s to {now}/s"));
        }
        return regressions;
    }
    let (before, now) = (before.figures.latency_us, now.figures.latency_us);
    let percentiles = [("p50", before.p50, now.p50, P50_NOISE_US), ("p99", before.p99, now.p99, P99_NOISE_US)];
    for (name, before, now, noise) in percentiles {
        if now > before * (1.0 + tolerance) + noise {
            regressions.push(format!("{name} rose from {} to {}", time(before), time(now)));
        }
    }
    regressions
}

fn counterpart<'a>(baseline: &'a Report, hook: &str, event: &str) -> Option<&'a Run> {
    baseline.runs.iter().find(|run| run.hook == hook && run.event == event)
}
