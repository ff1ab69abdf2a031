//! Decides what is in force. This is a state machine: it does no I/O, reads no clock and runs no plugin code.
//!
//! The supervisor tells the [`Planner`] which plugins are wanted and what has happened to those that run. It then calls
//! [`Planner::advance`], publishes the [`Plan`], and carries out the [`Step`]s.
//!
//! The planner remembers the *accepted* set: the last list of plugins that was wanted as a whole and has started as a
//! whole. Everything follows from three invariants:
//!
//! 1. Only accepted versions are in force.
//! 2. While an accepted, required plugin is not in force, the chains and domains that it was in are on hold.
//! 3. The required part of the accepted set is replaced in one step, once every wanted version has started.

mod change;
mod crashes;
mod entry;
mod plan;
mod resume;
#[cfg(test)]
mod simulation;

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;

use crate::plugin::{Control, Supervision};
use change::Change;
pub(crate) use crashes::Blame;
use entry::{Entry, Progress, Run};
pub(crate) use plan::{Hold, HoldKind, Plan, Standing};
pub(crate) use resume::{StageId, resume};

/// Names a plugin's code together with its settings. No two plugins share a number.
pub(crate) type Version = u64;

/// Names one run of a plugin, from its setup to its stop. Later runs have larger numbers.
pub(crate) type RunId = u64;

/// What to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Target {
    pub version: Version,
    pub optional: bool,
}

/// A plugin in the wanted list.
#[derive(Clone, Debug)]
pub(crate) struct Wanted {
    pub id: Arc<str>,
    pub target: Target,
    /// Why this version has no code to run.
    pub load_error: Option<Arc<str>>,
    /// Whether calls may not go on under an older version while this one waits to be accepted.
    pub is_urgent: bool,
    pub limits: Supervision,
}

/// What the supervisor is to do. It publishes the plan first, so a run is out of force before it is stopped.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Step {
    /// Load the code and run its setup, and then report [`Report::Started`] or [`Report::Crashed`].
    Start { plugin: Arc<str>, run: RunId, target: Target, purpose: Purpose },
    /// End the run, even if its setup has not returned, and then report [`Report::Stopped`].
    Stop { plugin: Arc<str>, run: RunId },
}

/// Why a run is started.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Purpose {
    /// Nothing depends on how well it does, because it is accepted already or takes nobody's place.
    Plain,
    /// It follows a crash.
    Recovery,
    /// It would take the place of something that runs, so a new defect must count as a crash.
    Replacement,
}

/// What has happened to a run.
#[derive(Clone, Debug)]
pub(crate) enum Report {
    Started,
    Crashed { cause: Arc<str>, blame: Blame },
    RestartRequested,
    Stopped,
}

/// How far the runtime as a whole has come. It only moves forward.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Lifetime {
    /// The first set of plugins is starting, and no call is admitted.
    #[default]
    Starting,
    Open,
    /// Calls are admitted, but nothing is started any more.
    Draining,
    /// Calls are refused, and the plugins stop in reverse order.
    Closed,
}

#[derive(Default)]
pub(crate) struct Planner {
    /// The wanted plugins in their order, and then those that are leaving.
    entries: IndexMap<Arc<str>, Entry>,
    lifetime: Lifetime,
    has_accepted: bool,
    /// The time of the last [`Planner::advance`].
    now: Duration,
    /// The required plugin that failed before the runtime opened, and why.
    start_failure: Option<(Arc<str>, Arc<str>)>,
    last_run: RunId,
}

impl Planner {
    /// Makes these the wanted plugins, in this order. Their ids must be distinct.
    pub fn want(&mut self, plugins: Vec<Wanted>) {
        let mut before = std::mem::take(&mut self.entries);
        let mut entries = IndexMap::with_capacity(plugins.len());
        for wanted in plugins {
            let mut entry = before.swap_remove(&wanted.id).unwrap_or_default();
            let id = wanted.id.clone();
            entry.want(Some(wanted));
            entries.insert(id, entry);
        }
        before.sort_by(|_, a, _, b| a.position.cmp(&b.position));
        for (id, mut leaving) in before {
            leaving.want(None);
            entries.insert(id, leaving);
        }
        self.entries = entries;
    }

    /// Takes an operator's order. A kill needs no help from here, since it is reported like any crash.
    pub fn control(&mut self, plugin: &str, control: Control) {
        let Some(entry) = self.entries.get_mut(plugin) else { return };
        match control {
            Control::Stop => entry.is_stopped = true,
            Control::Start if !entry.is_stopped && entry.run_in_force().is_some() => {}
            Control::Start | Control::Restart => entry.restart(),
            Control::Kill => {}
        }
    }

    /// Takes note of what has happened to a run. News of a run that is over is ignored.
    pub fn report(&mut self, plugin: &str, run: RunId, report: Report, now: Duration) {
        let Some(entry) = self.entries.get_mut(plugin) else { return };
        let Some(current) = entry.run.as_mut().filter(|current| current.id == run) else { return };
        match report {
            Report::Stopped => entry.run = None,
            _ if current.progress == Progress::Stopping || current.must_stop => {}
            Report::RestartRequested => current.must_stop = true,
            Report::Started => entry.started(),
            Report::Crashed { cause, blame } => {
                if self.lifetime == Lifetime::Starting && !current.target.optional {
                    self.start_failure.get_or_insert((plugin.into(), cause.clone()));
                }
                entry.crashed(cause, blame, now);
            }
        }
    }

    /// Moves the runtime on to a later part of its life.
    pub fn reach(&mut self, lifetime: Lifetime) {
        self.lifetime = self.lifetime.max(lifetime);
    }

    /// Accepts what can be accepted, and gives the steps that are due now.
    pub fn advance(&mut self, now: Duration) -> Vec<Step> {
        self.now = now;
        if self.lifetime == Lifetime::Closed {
            return self.stop_the_last().into_iter().collect();
        }
        if self.lifetime == Lifetime::Open {
            self.entries.values_mut().for_each(|entry| entry.note_if_slow(now));
        }
        self.accept();
        self.entries.retain(|_, entry| !entry.is_gone());

        let change = Change::of(self);
        let may_start = self.lifetime < Lifetime::Draining && self.start_failure().is_none();
        let mut steps = Vec::new();
        for (index, (id, entry)) in self.entries.iter_mut().enumerate() {
            let goal = change.goal(index, entry);
            if let Some(run) = &mut entry.run {
                let is_unwanted = Some(run.target) != goal && (may_start || goal.is_none());
                if run.progress != Progress::Stopping && (run.must_stop || is_unwanted) {
                    run.progress = Progress::Stopping;
                    steps.push(Step::Stop { plugin: id.clone(), run: run.id });
                } else if run.progress == Progress::Ready && Some(run.target) == entry.accepted {
                    entry.put_in_force();
                }
            } else if let Some(target) = goal.filter(|target| may_start && entry.may_start(*target, now)) {
                self.last_run += 1;
                let purpose = entry.purpose(target, change.removes_plugins);
                entry.start(Run::new(self.last_run, target, now));
                steps.push(Step::Start { plugin: id.clone(), run: self.last_run, target, purpose });
            }
        }
        steps
    }

    /// When [`Planner::advance`] is next due even if nothing is reported.
    pub fn next_deadline(&self) -> Option<Duration> {
        let deadlines = self.entries.values().filter_map(Entry::deadline);
        deadlines.filter(|deadline| *deadline > self.now).min()
    }

    fn stop_the_last(&mut self) -> Option<Step> {
        let (id, run) = self.entries.iter_mut().rev().find_map(|(id, entry)| Some((id, entry.run.as_mut()?)))?;
        if run.progress == Progress::Stopping {
            return None;
        }
        run.progress = Progress::Stopping;
        Some(Step::Stop { plugin: id.clone(), run: run.id })
    }
}
