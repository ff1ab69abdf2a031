//! What the planner tells the supervisor: what is in force, what is on hold, and how each plugin stands.

use std::sync::Arc;

use super::change::Change;
use super::entry::{Entry, Progress};
use super::{Lifetime, Planner, RunId, Target, Version};
use crate::plugin::State;

/// All that calls may rely on. It is published as a whole.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Plan {
    pub lifetime: Lifetime,
    /// The runs whose stages and transforms count, in order.
    pub in_force: Vec<RunId>,
    /// For each accepted, required plugin in order, the run that is or was last in force.
    pub required: Vec<RunId>,
    pub holds: Vec<Hold>,
}

/// A reason for calls to wait, or to be refused.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Hold {
    pub plugin: Arc<str>,
    pub kind: HoldKind,
    /// Why calls are refused at once. Without it they wait.
    pub failure: Option<Arc<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum HoldKind {
    /// A required plugin is not in force. This holds the chains and domains that its last run was in.
    Absent {
        last_run: RunId,
        /// Whether its next version has finished its setup, and only waits for other plugins.
        has_successor: bool,
    },
    /// An urgent version is not accepted yet. This holds the domains that it names.
    Outdated { version: Version },
}

/// How one plugin stands, for its status.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Standing {
    pub state: State,
    /// The version that runs, or else the one that would.
    pub target: Option<Target>,
    /// Why the wanted version is not in force, or why a plugin that is not wanted still is.
    pub stale: Option<Arc<str>>,
    /// Whether a new version, or its removal, is still to be accepted.
    pub is_changing: bool,
    /// Whether it is as it should be, or will not get there without news or a pause.
    pub is_settled: bool,
}

impl Planner {
    pub fn plan(&self) -> Plan {
        let mut plan = Plan { lifetime: self.lifetime, ..Plan::default() };
        if !self.has_accepted {
            return plan;
        }
        let obstacle = self.obstacle(&Change::of(self));
        let mut entries: Vec<_> = self.entries.iter().filter(|(_, entry)| !entry.is_stopped).collect();
        entries.sort_by_key(|(_, entry)| entry.position);
        for (id, entry) in entries {
            plan.in_force.extend(entry.run_in_force());
            if let Some(last_run) = entry.last_in_force
                && entry.accepted.is_some_and(|accepted| !accepted.optional)
            {
                plan.required.push(last_run);
                if entry.run_in_force().is_none() {
                    let kind = HoldKind::Absent { last_run, has_successor: entry.is_candidate_ready() };
                    plan.holds.push(Hold { plugin: id.clone(), kind, failure: entry.crashes.failure.clone() });
                }
            }
            if let Some(Target { version, .. }) = entry.candidate()
                && entry.wanted.as_ref().is_some_and(|wanted| wanted.is_urgent)
            {
                let failure = entry.rejection.clone().or_else(|| obstacle.clone());
                plan.holds.push(Hold { plugin: id.clone(), kind: HoldKind::Outdated { version }, failure });
            }
        }
        plan
    }

    /// Every plugin that is wanted or still runs, in the wanted order.
    pub fn standings(&self) -> impl Iterator<Item = (&Arc<str>, Standing)> {
        let change = Change::of(self);
        let obstacle = self.obstacle(&change);
        self.entries.iter().enumerate().map(move |(index, (id, entry))| {
            let is_leaving = entry.wanted.is_none() && entry.accepted.is_some();
            let is_changing = (is_leaving || entry.candidate().is_some()) && entry.rejection.is_none();
            let stale = match &entry.rejection {
                Some(cause) => entry.accepted.map(|_| cause.clone()),
                None => obstacle.clone().filter(|_| is_changing && (is_leaving || entry.is_required())),
            };
            let is_at_goal = match (&entry.run, change.goal(index, entry)) {
                (Some(run), goal) => run.progress == Progress::InForce && Some(run.target) == goal,
                (None, _) => true,
            };
            let target = entry.run.as_ref().map(|run| run.target).or(entry.accepted).or(entry.wanted_target());
            // A new plugin that has failed is tried again, perhaps without a pause, and nobody should wait for that.
            let is_retried = entry.accepted.is_none() && entry.rejection.is_some();
            let has_no_change_due = !is_changing || entry.is_stopped || change.blocker.is_some();
            let is_settled = (is_at_goal || is_retried) && has_no_change_due;
            (id, Standing { state: state(entry, self.lifetime), target, stale, is_changing, is_settled })
        })
    }

    /// Why the wanted list cannot be accepted, in words about the plugin that is in the way.
    fn obstacle(&self, change: &Change) -> Option<Arc<str>> {
        let (id, entry) = self.entries.get_index(change.blocker?)?;
        let cause = entry.rejection.as_deref()?.lines().next().unwrap_or_default();
        Some(format!("required plugins change together, and \"{id}\" cannot start: {cause}").into())
    }

    /// The first required plugin that is not as it is wanted, and why.
    pub fn shortfall(&self) -> Option<(Arc<str>, String)> {
        let change = Change::of(self);
        if let Some((id, entry)) = change.blocker.and_then(|index| self.entries.get_index(index)) {
            let cause = entry.rejection.as_deref().unwrap_or_default();
            return Some((id.clone(), format!("the version that is wanted is not in force: {cause}")));
        }
        if let Some((id, _)) = change.slow.or(change.next).and_then(|index| self.entries.get_index(index)) {
            return Some((id.clone(), "the version that is wanted is still starting".into()));
        }
        let hold = self.plan().holds.into_iter().max_by_key(|hold| hold.failure.is_some())?;
        let why = if hold.failure.is_some() { "it has failed" } else { "it is restarting" };
        Some((hold.plugin, why.into()))
    }

    /// The required plugin that keeps the runtime from opening, and why.
    pub fn start_failure(&self) -> Option<(Arc<str>, Arc<str>)> {
        if self.lifetime != Lifetime::Starting || self.start_failure.is_some() {
            return self.start_failure.clone();
        }
        let (id, entry) = self.entries.get_index(Change::of(self).blocker?)?;
        Some((id.clone(), entry.rejection.clone()?))
    }

    pub fn lifetime(&self) -> Lifetime {
        self.lifetime
    }

    /// Whether a first set of plugins has started as a whole.
    pub fn has_accepted(&self) -> bool {
        self.has_accepted
    }

    /// Whether a plugin is wanted, or has not finished leaving.
    pub fn knows(&self, plugin: &str) -> bool {
        self.entries.contains_key(plugin)
    }

    pub fn current_run(&self, plugin: &str) -> Option<RunId> {
        Some(self.entries.get(plugin)?.run.as_ref()?.id)
    }

    /// The versions and runs of a plugin that may still be needed.
    pub fn in_use(&self, plugin: &str) -> (Vec<Target>, Vec<RunId>) {
        let Some(entry) = self.entries.get(plugin) else { return Default::default() };
        let targets = [entry.wanted_target(), entry.accepted, entry.run.as_ref().map(|run| run.target)];
        let runs = [entry.last_in_force, entry.run.as_ref().map(|run| run.id)];
        (targets.into_iter().flatten().collect(), runs.into_iter().flatten().collect())
    }

    /// Whether no plugin runs.
    pub fn is_idle(&self) -> bool {
        self.entries.values().all(|entry| entry.run.is_none())
    }
}

fn state(entry: &Entry, lifetime: Lifetime) -> State {
    if entry.run_in_force().is_some() {
        if lifetime == Lifetime::Starting { State::Starting } else { State::Active }
    } else if entry.is_stopped || (entry.wanted.is_none() && entry.accepted.is_none()) {
        State::Stopped
    } else if entry.crashes.failure.is_some() || (entry.accepted.is_none() && entry.load_error().is_some()) {
        State::Failed
    } else if entry.last_in_force.is_some() {
        State::Restarting
    } else {
        State::Starting
    }
}
