//! A whole load test: one run for each case, after a search for its rate if need be.

use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use hookyard::plugin::Status;
use hookyard::{Error, ErrorKind};

use crate::events::{Case, is_on};
use crate::report::{Report, Run, Search};
use crate::search;
use crate::tally::Counts;
use crate::target::Target;
use crate::trial::{Load, Trial};
use crate::watch::{self, Watch};

/// How long each trial of a search is.
const SEARCH_TRIAL: Duration = Duration::from_millis(250);

/// The target of a search that was given none, unless the chain is too slow for it even when it is idle.
const USUAL_TARGET: Duration = Duration::from_millis(5);

/// What the rate is multiplied by, each time that the measured run fails to confirm it. The first step is small, since
/// a short trial can hold a tenth more than the plugins can take.
const RATE_REDUCTIONS: [f64; 3] = [0.9, 0.8, 0.7];

/// How fast calls are scheduled.
#[derive(Clone, Copy, Debug)]
pub enum Pace {
    /// This many calls a second.
    Rate(f64),
    /// The highest rate at which the 99th percentile is within this time. The default is 5 ms, or three times the median
    /// at a low rate if that is more.
    Highest(Option<Duration>),
}

/// How to run a load test.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The rate.
    pub pace: Pace,
    /// How long calls are measured for. The cases share it equally.
    pub duration: Duration,
    /// How long each case is run for first, unmeasured.
    pub warmup: Duration,
    /// A plugin to crash, a third of the way into the first run that it is part of.
    pub kill: Option<String>,
}

/// A trial is about to begin.
#[derive(Debug)]
pub struct Progress {
    /// Its case and rate, and whether it is measured.
    pub what: String,
    /// How long it is meant to take.
    pub length: Duration,
    /// How many cases are done.
    pub done: usize,
}

impl Plan {
    /// Makes calls at this pace for `duration`, with no warm-up and no kill.
    pub fn new(pace: Pace, duration: Duration) -> Self {
        Self { pace, duration, warmup: Duration::ZERO, kill: None }
    }

    /// Runs the cases one after another. Cancelling it stops the calls.
    pub async fn run(&self, target: &Target, cases: &[Case], progress: &dyn Fn(Progress)) -> Result<Report, Error> {
        self.check(cases)?;
        let case_with_kill = self.case_for_kill(cases, &target.plugins().await?)?;
        let (mut total, mut watch, mut runs) = (Counts::default(), Watch::default(), Vec::new());
        for (done, case) in cases.iter().enumerate() {
            let runner = Runner { target, case, load: Load::new(target, case)?, done, progress };
            let kill = self.kill.as_deref().filter(|_| case_with_kill == Some(done));
            let (run, trial) = runner.run(self, self.duration / cases.len() as u32, kill, &mut watch).await?;
            total.add(&trial.tally.lock().counts);
            runs.push(run);
        }
        Ok(Report { total: total.figures(), runs, workers: watch.workers(), missed: Vec::new() })
    }

    fn check(&self, cases: &[Case]) -> Result<(), Error> {
        let week = Duration::from_secs(7 * 24 * 3600);
        let problem = match self.pace {
            Pace::Rate(rate) if !(0.01..=1e8).contains(&rate) => "the rate must be from 0.01 to 100,000,000 a second",
            _ if !(Duration::from_millis(10)..=week).contains(&self.duration) => {
                "the duration must be from 10 ms to a week"
            }
            _ if self.warmup > week => "the warm-up must be at most a week",
            _ if cases.is_empty() => "no plugin has a hook, so there is nothing to test",
            _ => return Ok(()),
        };
        Err(ErrorKind::Invalid.because(problem))
    }

    /// The index of the first case whose chain has the plugin that is to be killed.
    fn case_for_kill(&self, cases: &[Case], plugins: &[Status]) -> Result<Option<usize>, Error> {
        let Some(id) = &self.kill else { return Ok(None) };
        let mut on_some_chain = indexmap::IndexSet::new();
        for (index, case) in cases.iter().enumerate() {
            for plugin in plugins.iter().filter(|plugin| is_on(plugin, case.hook)) {
                if plugin.id == *id {
                    return Ok(Some(index));
                }
                on_some_chain.insert(&plugin.id);
            }
        }
        let problem = format!("cannot kill {id:?}: the plugins on the chains under test are {on_some_chain:?}");
        Err(ErrorKind::Invalid.because(problem))
    }
}

/// Runs one case.
struct Runner<'a> {
    target: &'a Target,
    case: &'a Case,
    load: Arc<Load>,
    done: usize,
    progress: &'a dyn Fn(Progress),
}

impl Runner<'_> {
    async fn run(
        &self,
        plan: &Plan,
        length: Duration,
        kill: Option<&str>,
        watch: &mut Watch,
    ) -> Result<(Run, Trial), Error> {
        let (mut rate, mut search) = match plan.pace {
            Pace::Rate(rate) => (rate, None),
            Pace::Highest(limit) => {
                let search = self.search(limit).await?;
                (search.highest_rate.unwrap_or(search::LOWEST), Some(search))
            }
        };
        if !plan.warmup.is_zero() {
            self.start("warming up at", rate, plan.warmup, None)?.finished().await;
        }
        // A run with a kill cannot confirm the rate, since the kill raises the 99th percentile whatever the rate is.
        let found = search.as_mut().filter(|search| search.highest_rate.is_some() && kill.is_none());
        let (mut run, mut trial) = self.measure(rate, length, kill, watch).await?;
        if let Some(found) = found {
            let holds = |run: &Run| run.unsent == 0 && run.figures.latency_us.p99 <= found.target_p99_us;
            for reduction in RATE_REDUCTIONS {
                if !holds(&run) {
                    rate = (rate * reduction).round();
                    (run, trial) = self.measure(rate, length, None, watch).await?;
                }
            }
            found.highest_rate = holds(&run).then_some(rate);
        }
        Ok((Run { search, ..run }, trial))
    }

    async fn search(&self, limit: Option<Duration>) -> Result<Search, Error> {
        let idle = self.start("trying", search::LOWEST, SEARCH_TRIAL * 2, None)?;
        idle.finished().await;
        let idle = idle.tally.lock().counts.latency.at(0.5);
        let limit = limit.unwrap_or(USUAL_TARGET.max(idle * 3));
        let mut generator_bound = false;
        let holds = async |rate| {
            // A trial has to be long enough for a queue to grow past the limit.
            let trial = self.start(
                "trying",
                rate,
                (limit.min(SEARCH_TRIAL) * 10).clamp(SEARCH_TRIAL, SEARCH_TRIAL * 4),
                Some(limit),
            )?;
            trial.finished().await;
            let tally = trial.tally.lock();
            if !tally.held() {
                generator_bound = tally.fell_behind();
            }
            Ok(tally.held())
        };
        // Even a chain that takes one call at a time should hold the first rate.
        let highest_rate = search::highest_rate((0.5 / idle.as_secs_f64()).min(1000.0), holds).await?;
        Ok(Search { target_p99_us: limit.as_secs_f64() * 1e6, highest_rate, trial_rate: highest_rate, generator_bound })
    }

    async fn measure(
        &self,
        rate: f64,
        length: Duration,
        kill: Option<&str>,
        watch: &mut Watch,
    ) -> Result<(Run, Trial), Error> {
        let before = self.target.plugins().await?;
        let trial = self.start("measuring at", rate, length, None)?;
        let kill = OptionFuture::from(kill.map(|plugin| watch::kill(self.target, &trial, plugin, length / 3)));
        let (mut restarts, kill) = tokio::join!(watch.follow(self.target, &trial, before), kill);
        let kill = kill.transpose()?.map(|(kill, seconds)| {
            // Restarts are found by polling, but the exact time of this one is known.
            let seen = restarts.iter_mut().find(|restart| restart.plugin == kill.plugin && restart.seconds >= seconds);
            if let Some(restart) = seen {
                restart.seconds = seconds;
            }
            kill
        });
        let run = Run { kill, restarts, ..trial.tally.lock().run(self.case) };
        Ok((run, trial))
    }

    fn start(&self, doing: &str, rate: f64, length: Duration, limit: Option<Duration>) -> Result<Trial, Error> {
        let what = format!("{}, {}: {doing} {rate}/s", self.case.hook.name(), self.case.name);
        (self.progress)(Progress { what, length, done: self.done });
        Trial::start(&self.load, rate, length, limit)
    }
}
