//! Calls that move one stage at a time, so that anything can happen while they are under way.

use super::world::{CONFIG, Fault, File, World};
use crate::planner::{HoldKind, RunId, StageId, resume};

pub(super) struct Call {
    chain: u8,
    kind: u8,
    /// The stages that it has left. Without them, it has not been admitted yet.
    ahead: Option<Vec<StageId>>,
    met: Vec<StageId>,
}

/// The indices of [`World::counts`].
#[derive(Clone, Copy)]
enum Count {
    Passed,
    Rejected,
    Refused,
    Resumed,
}

enum Admission {
    Enter(Vec<StageId>),
    Wait,
    Refuse,
}

impl World {
    pub fn begin_a_call(&mut self) {
        let (chain, kind) = (1 << self.random.u8(..2), 1 << self.random.u8(..8));
        self.calls.push(Call { chain, kind, ahead: None, met: Vec::new() });
    }

    /// Moves a call on by one stage, if it is not waiting.
    pub fn move_call(&mut self, index: usize) {
        let mut call = self.calls.swap_remove(index);
        match self.step(&mut call) {
            Some(end) => self.counts[end as usize] += 1,
            None => self.calls.push(call),
        }
    }

    fn step(&mut self, call: &mut Call) -> Option<Count> {
        let Some(ahead) = &mut call.ahead else {
            match self.admit(call.chain) {
                Admission::Enter(stages) => call.ahead = Some(stages),
                Admission::Wait => {}
                Admission::Refuse => return Some(Count::Refused),
            }
            return None;
        };
        let Some(next) = ahead.first() else {
            let met: Vec<_> = call.met.iter().map(|stage| self.file(stage.run).clone()).collect();
            self.rules.check_passed_call(call.chain, call.kind, &met);
            return Some(Count::Passed);
        };
        if self.runs[&next.run].is_alive {
            let is_forbidden = self.file(next.run).forbids & call.kind != 0;
            call.met.push(ahead.remove(0));
            return is_forbidden.then_some(Count::Rejected);
        }
        if next.optional {
            ahead.remove(0);
            return None;
        }
        match self.admit(call.chain) {
            Admission::Enter(now) if self.fault == Some(Fault::ResumesByPosition) => {
                *ahead = now.into_iter().skip(call.met.len()).collect();
            }
            Admission::Enter(now) => {
                let Some(route) = resume(&call.met, ahead, &now) else { return Some(Count::Refused) };
                *ahead = route.stages.iter().map(|index| now[*index].clone()).collect();
                self.counts[Count::Resumed as usize] += 1;
            }
            Admission::Wait => {}
            Admission::Refuse => return Some(Count::Refused),
        }
        None
    }

    /// What a chain does with the published plan.
    fn admit(&self, chain: u8) -> Admission {
        let is_here = |run: RunId| self.file(run).chains & chain != 0;
        for hold in &self.plan.holds {
            if matches!(hold.kind, HoldKind::Absent { last_run, .. } if is_here(last_run)) {
                return if hold.failure.is_some() { Admission::Refuse } else { Admission::Wait };
            }
        }
        let stage = |run: &RunId| {
            let File { id, version, optional, .. } = self.file(*run).clone();
            StageId { plugin: id, version, run: *run, serial: *run, optional }
        };
        let stages: Vec<_> = self.plan.in_force.iter().filter(|run| is_here(**run)).map(stage).collect();
        let has_dead_guard = stages.iter().any(|stage| !stage.optional && !self.runs[&stage.run].is_alive);
        if has_dead_guard { Admission::Wait } else { Admission::Enter(stages) }
    }

    /// Reads the config's domain, unless its readers would be held.
    pub fn read_the_config(&self) {
        if self.plan.holds.iter().any(|hold| matches!(hold.kind, HoldKind::Outdated { .. })) {
            return;
        }
        let applied = self.plan.required.iter().map(|run| self.file(*run)).find(|file| &*file.id == CONFIG);
        let on_disk = self.files.iter().find(|file| &*file.id == CONFIG);
        self.rules.check_config(applied.unwrap().version, on_disk.unwrap().version);
    }
}
