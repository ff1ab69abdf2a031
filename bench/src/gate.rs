//! Thresholds for CI.

use std::path::Path;
use std::time::Duration;

use hookyard::wire::Payload;
use hookyard::{Error, ErrorKind};

use crate::report::{Report, Run};
use crate::table::time;
use crate::{Case, Pace};

/// How many microseconds a median and a 99th percentile may grow by on top of the tolerance. Less than this is noise.
const SLACK_US: [f64; 2] = [50.0, 500.0];

/// What a report is held against.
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
        let of =
            |run: &Run| self.misses_of(run).iter().map(|miss| format!("{}: {miss}", run.title())).collect::<Vec<_>>();
        if self.max_p99.is_none() && self.baseline.is_none() {
            Vec::new()
        } else {
            report.runs.iter().flat_map(of).collect()
        }
    }

    fn misses_of(&self, run: &Run) -> Vec<String> {
        let (mut misses, now) = (Vec::new(), run.figures.latency_us);
        // Calls that fail quickly, or are never made, must not pass for fast ones.
        let failed = run.figures.failed - run.kill.as_ref().map_or(0, |kill| kill.failed);
        misses.extend((failed > 0).then(|| format!("{failed} calls failed")));
        misses.extend((run.unsent > 0).then(|| format!("{} calls were never sent", run.unsent)));
        let limit = self.max_p99.map(|limit| limit.as_secs_f64() * 1e6).filter(|limit| now.p99 > *limit);
        misses.extend(limit.map(|limit| format!("p99 is {}, over the limit of {}", time(now.p99), time(limit))));

        let Some((baseline, tolerance)) = &self.baseline else { return misses };
        let Some(before) = counterpart(baseline, &run.hook, &run.event) else { return misses };
        if let (Some(now), Some(before)) = (&run.search, &before.search) {
            let [now, before] = [now, before].map(|search| search.highest_rate.unwrap_or(0.0));
            let has_fallen = now * (1.0 + tolerance) < before;
            misses.extend(has_fallen.then(|| format!("the highest rate fell from {before}/s to {now}/s")));
        } else {
            let before = before.figures.latency_us;
            let pairs = [("p50", before.p50, now.p50), ("p99", before.p99, now.p99)];
            for ((name, before, now), slack) in pairs.into_iter().zip(SLACK_US) {
                let has_risen = now > before * (1.0 + tolerance) + slack;
                misses.extend(has_risen.then(|| format!("{name} rose from {} to {}", time(before), time(now))));
            }
        }
        misses
    }
}

fn counterpart<'a>(baseline: &'a Report, hook: &str, event: &str) -> Option<&'a Run> {
    baseline.runs.iter().find(|run| run.hook == hook && run.event == event)
}
