//! What the planner knows of one plugin.

use std::sync::Arc;
use std::time::Duration;

use super::crashes::{Blame, Crashes};
use super::{Purpose, RunId, Target, Wanted};
use crate::plugin::Supervision;

/// A new version that takes longer than this to start no longer keeps other plugins out of force.
const SLOW_START: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Entry {
    /// The version in the wanted list. Without one, the plugin is leaving.
    pub wanted: Option<Wanted>,
    /// The version in the accepted set. Without one, the plugin is new.
    pub accepted: Option<Target>,
    /// Its place in the order of the accepted set.
    pub position: usize,
    /// A plugin has one run at a time, so that a new version never competes with the old for a port or a file.
    pub run: Option<Run>,
    /// The last run that was in force. The chains and domains that it was in are the ones to hold.
    pub last_in_force: Option<RunId>,
    /// Why the wanted version cannot be accepted.
    pub rejection: Option<Arc<str>>,
    /// Whether the wanted version has been seen to start slowly.
    pub is_slow: bool,
    /// Whether an operator has stopped it.
    pub is_stopped: bool,
    pub crashes: Crashes,
    pub limits: Supervision,
}

pub(super) struct Run {
    pub id: RunId,
    pub target: Target,
    pub progress: Progress,
    /// It has crashed, or is to be restarted.
    pub must_stop: bool,
    began: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Progress {
    Starting,
    /// Its setup has returned, and it waits for its version to be accepted.
    Ready,
    InForce,
    Stopping,
}

impl Run {
    pub fn new(id: RunId, target: Target, now: Duration) -> Self {
        Self { id, target, progress: Progress::Starting, must_stop: false, began: now }
    }
}

impl Entry {
    pub fn want(&mut self, wanted: Option<Wanted>) {
        if wanted.as_ref().map(|wanted| wanted.target) != self.wanted_target() {
            self.rejection = wanted.as_ref().and_then(|wanted| wanted.load_error.clone());
            self.is_slow = false;
            if self.accepted.is_none() {
                self.crashes = Crashes::default();
            }
        }
        if let Some(wanted) = &wanted {
            self.limits = wanted.limits;
        }
        self.wanted = wanted;
    }

    pub fn wanted_target(&self) -> Option<Target> {
        Some(self.wanted.as_ref()?.target)
    }

    pub fn load_error(&self) -> Option<&Arc<str>> {
        self.wanted.as_ref()?.load_error.as_ref()
    }

    /// The wanted version, if it is not the accepted one.
    pub fn candidate(&self) -> Option<Target> {
        self.wanted_target().filter(|wanted| Some(*wanted) != self.accepted)
    }

    /// The run of the candidate, unless it is on its way out.
    pub fn candidate_run(&self) -> Option<&Run> {
        let run = self.run.as_ref()?;
        let is_alive = !run.must_stop && run.progress != Progress::Stopping;
        (is_alive && Some(run.target) == self.candidate()).then_some(run)
    }

    pub fn is_candidate_ready(&self) -> bool {
        self.candidate_run().is_some_and(|run| run.progress == Progress::Ready)
    }

    /// Whether it is required now, or is to be.
    pub fn is_required(&self) -> bool {
        let is_required = |target: Option<Target>| target.is_some_and(|target| !target.optional);
        is_required(self.accepted) || is_required(self.wanted_target())
    }

    pub fn run_in_force(&self) -> Option<RunId> {
        self.run.as_ref().filter(|run| run.progress == Progress::InForce).map(|run| run.id)
    }

    pub fn is_gone(&self) -> bool {
        self.wanted.is_none() && self.accepted.is_none() && self.run.is_none()
    }

    /// Starts afresh, which gives a rejected version another try.
    pub fn restart(&mut self) {
        self.is_stopped = false;
        self.rejection = self.load_error().cloned();
        self.crashes.forget();
        if let Some(run) = &mut self.run {
            run.must_stop = true;
        }
    }

    /// The pause after a crash is for the version that crashed. A new one is tried at once.
    pub fn may_start(&self, target: Target, now: Duration) -> bool {
        self.is_replacement(target) || self.crashes.paused_until <= now
    }

    /// Whether this would replace a version of the same plugin.
    fn is_replacement(&self, target: Target) -> bool {
        self.accepted.is_some_and(|accepted| accepted != target)
    }

    pub fn purpose(&self, target: Target, others_leave: bool) -> Purpose {
        if self.is_replacement(target) || (self.accepted.is_none() && others_leave) {
            Purpose::Replacement
        } else if self.crashes.awaits_recovery {
            Purpose::Recovery
        } else {
            Purpose::Plain
        }
    }

    pub fn start(&mut self, run: Run) {
        self.crashes.awaits_recovery = false;
        self.run = Some(run);
    }

    pub fn started(&mut self) {
        let candidate = self.candidate();
        if let Some(run) = self.run.as_mut().filter(|run| run.progress == Progress::Starting) {
            run.progress = Progress::Ready;
            if Some(run.target) == candidate {
                self.rejection = None;
            }
        }
    }

    pub fn crashed(&mut self, cause: Arc<str>, blame: Blame, now: Duration) {
        let Some(run) = &mut self.run else { return };
        run.must_stop = true;
        let target = run.target;
        if Some(target) == self.candidate() && blame != Blame::Neighbour {
            self.rejection = Some(cause.clone());
        }
        if !self.is_replacement(target) {
            self.crashes.record(cause, blame, &self.limits, now);
        }
    }

    pub fn put_in_force(&mut self) {
        let Some(run) = &mut self.run else { return };
        run.progress = Progress::InForce;
        self.last_in_force = Some(run.id);
        // Whatever kept the accepted version from starting may have been what stopped the wanted one too.
        if self.crashes.failure.take().is_some() {
            self.rejection = self.load_error().cloned();
        }
    }

    /// Makes the wanted version the accepted one, as far as it can be.
    pub fn accept(&mut self, position: usize) {
        self.position = position;
        let Some(wanted) = self.wanted_target() else {
            self.accepted = None;
            return;
        };
        let cannot_run = self.load_error().is_some() || (self.rejection.is_some() && !wanted.optional);
        match &mut self.accepted {
            // Only an optional or a stopped plugin gets here with a rejection. It keeps the code that worked.
            Some(accepted) if self.rejection.is_some() => accepted.optional |= wanted.optional,
            None if cannot_run => {}
            Some(accepted) if *accepted != wanted => {
                *accepted = wanted;
                self.crashes = Crashes::default();
            }
            _ => self.accepted = Some(wanted),
        }
        if self.candidate().is_none() {
            self.rejection = None;
            self.is_slow = false;
        }
    }

    pub fn note_if_slow(&mut self, now: Duration) {
        if self.slow_at().is_some_and(|slow_at| slow_at <= now) {
            self.is_slow = true;
        }
    }

    fn slow_at(&self) -> Option<Duration> {
        let run = self.candidate_run().filter(|run| run.progress == Progress::Starting)?;
        Some(run.began + SLOW_START)
    }

    /// The time at which this entry changes without any news.
    pub fn deadline(&self) -> Option<Duration> {
        if self.run.is_some() { self.slow_at() } else { Some(self.crashes.paused_until) }
    }
}
