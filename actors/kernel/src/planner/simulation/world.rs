//! A user who edits plugins, and plugins that start, hang and crash, around the real planner.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::calls::Call;
use super::rules::Rules;
use crate::planner::{Blame, Lifetime, Plan, Planner, Purpose, Report, RunId, Step, Target, Version, Wanted};
use crate::plugin::{Control, State, Supervision};

/// The plugin that applies the config's rules.
pub(super) const CONFIG: &str = "config";

const SETUP_DEADLINE: Duration = Duration::from_secs(60);

/// A mistake to put back, to show that the checks can fail.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fault {
    OverlooksBrokenNewcomers,
    ResumesByPosition,
    ConfigIsNotUrgent,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Behaviour {
    Good,
    Slow,
    Hangs,
    DoesNotLoad,
    SetupFails,
    /// It starts, but its hook's name is misspelt.
    Defective,
}

/// One version of a plugin.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct File {
    pub id: Arc<str>,
    pub version: Version,
    pub optional: bool,
    pub behaviour: Behaviour,
    /// One bit for each chain that it is in.
    pub chains: u8,
    /// One bit for each kind of call that it rejects.
    pub forbids: u8,
}

pub(super) struct Run {
    file: File,
    pub is_alive: bool,
}

pub(super) struct World {
    pub random: fastrand::Rng,
    pub fault: Option<Fault>,
    pub rules: Rules,
    /// What is on disk.
    pub files: Vec<File>,
    pub plan: Plan,
    pub runs: BTreeMap<RunId, Run>,
    pub calls: Vec<Call>,
    pub counts: [u64; 4],
    planner: Planner,
    versions: Vec<File>,
    now: Duration,
    /// What runs will report, and from when on. Reports that are due arrive in any order.
    reports: Vec<(Duration, RunId, Report)>,
}

impl World {
    /// A world in which a few plugins have started.
    pub fn new(seed: u64, fault: Option<Fault>) -> Self {
        let mut world = Self {
            random: fastrand::Rng::with_seed(seed),
            fault,
            rules: Rules::default(),
            files: Vec::new(),
            plan: Plan::default(),
            runs: BTreeMap::new(),
            calls: Vec::new(),
            counts: [0; 4],
            planner: Planner::default(),
            versions: Vec::new(),
            now: Duration::ZERO,
            reports: Vec::new(),
        };
        world.rules.seed = seed;
        for id in ["a", "b", "c", CONFIG] {
            let file = world.write(id.into(), Behaviour::Good);
            world.files.push(file);
        }
        world.apply();
        world.come_to_rest();
        world.planner.reach(Lifetime::Open);
        world.advance();
        world
    }

    pub fn file(&self, run: RunId) -> &File {
        &self.runs[&run].file
    }

    pub fn take_a_turn(&mut self) {
        match self.random.u8(..100) {
            0..8 => {
                // Several files may be saved at once.
                for _ in 0..self.random.u8(1..=2) {
                    self.edit();
                }
                self.apply();
            }
            8..12 => self.crash(),
            12..13 => self.operate(),
            13..19 => self.let_time_pass(),
            19..45 => self.deliver_a_report(),
            45..48 => self.read_the_config(),
            _ if self.calls.len() < 4 => self.begin_a_call(),
            _ => {
                let index = self.random.usize(..self.calls.len());
                self.move_call(index);
            }
        }
    }

    fn write(&mut self, id: Arc<str>, behaviour: Behaviour) -> File {
        let has_no_hook = behaviour == Behaviour::Defective || &*id == CONFIG;
        let chains = if has_no_hook { 0 } else { self.random.u8(1..4) };
        let version = self.versions.len() as Version;
        let file = File { id, version, optional: false, behaviour, chains, forbids: 1 << self.random.u8(..8) };
        self.versions.push(file.clone());
        file
    }

    fn edit(&mut self) {
        use Behaviour::*;
        let behaviours = [Good, Good, Good, Good, Good, Good, Slow, Hangs, DoesNotLoad, SetupFails, Defective];
        let behaviour = behaviours[self.random.usize(..behaviours.len())];
        let new_id: Arc<str> = format!("p{}", self.versions.len()).into();
        // The config stays last.
        let config = self.files.len() - 1;
        let (at, other) = (self.random.usize(..config), self.random.usize(..config));
        let File { id, optional, .. } = self.files[at].clone();
        match self.random.u8(..10) {
            0 => {
                let added = self.write(new_id, behaviour);
                self.files.insert(at, added);
            }
            1 if config > 1 => drop(self.files.remove(at)),
            2 => self.files[at] = File { optional, ..self.write(new_id, behaviour) },
            3 | 4 => self.files.swap(at, other),
            5 => self.files[at].optional = !optional,
            6 => self.files[config] = self.write(CONFIG.into(), Good),
            _ => self.files[at] = File { optional, ..self.write(id, behaviour) },
        }
    }

    fn apply(&mut self) {
        let mut files = self.files.clone();
        if self.fault == Some(Fault::OverlooksBrokenNewcomers) {
            files.retain(|file| file.behaviour != Behaviour::DoesNotLoad || self.planner.knows(&file.id));
        }
        let wanted = |file: File| Wanted {
            target: Target { version: file.version, optional: file.optional },
            load_error: (file.behaviour == Behaviour::DoesNotLoad).then(|| "a syntax error".into()),
            is_urgent: &*file.id == CONFIG && self.fault != Some(Fault::ConfigIsNotUrgent),
            limits: Supervision { max_crashes: 3, ..Supervision::default() },
            id: file.id,
        };
        self.planner.want(files.into_iter().map(wanted).collect());
        self.advance();
    }

    fn crash(&mut self) {
        let alive: Vec<_> = self.runs.iter().filter(|(_, run)| run.is_alive).map(|(id, _)| *id).collect();
        if let Some(run) = self.random.choice(alive) {
            self.runs.get_mut(&run).unwrap().is_alive = false;
            let blame = match self.random.u8(..6) {
                0 => Blame::Neighbour,
                1 | 2 => Blame::Call { has_answered: self.random.bool() },
                _ => Blame::Plugin,
            };
            self.reports.push((self.now, run, Report::Crashed { cause: "killed".into(), blame }));
        }
    }

    fn operate(&mut self) {
        let id = self.files[self.random.usize(..self.files.len() - 1)].id.clone();
        let control = [Control::Restart, Control::Start, Control::Stop][self.random.usize(..3)];
        if control == Control::Stop {
            self.rules.stopped.insert(id.clone());
        }
        self.planner.control(&id, control);
        self.advance();
    }

    fn let_time_pass(&mut self) {
        self.now += Duration::from_millis([10, 300, 1500, 40_000][self.random.usize(..4)]);
        self.advance();
    }

    fn deliver_a_report(&mut self) {
        let due: Vec<_> = (0..self.reports.len()).filter(|index| self.reports[*index].0 <= self.now).collect();
        let Some(index) = self.random.choice(due) else { return };
        let (_, id, report) = self.reports.swap_remove(index);
        let run = self.runs.get_mut(&id).unwrap();
        match report {
            Report::Started => drop(self.rules.started.insert(run.file.version)),
            _ => run.is_alive = false,
        }
        self.planner.report(&run.file.id, id, report, self.now);
        self.advance();
    }

    /// Does what the supervisor does after any news.
    fn advance(&mut self) {
        self.rules.observe(&self.files);
        let steps = self.planner.advance(self.now);
        let before = std::mem::replace(&mut self.plan, self.planner.plan());
        for old in before.required.iter().map(|run| self.file(*run)) {
            let successor = self.plan.required.iter().map(|run| self.file(*run)).find(|file| file.id == old.id);
            if successor.is_none_or(|successor| successor.version != old.version) {
                self.rules.check_lifted(old, successor, &self.files);
            }
        }
        for step in steps {
            match step {
                Step::Start { run, target, purpose, .. } => self.start(run, target, purpose),
                Step::Stop { run, .. } => {
                    assert!(!self.plan.in_force.contains(&run), "a run was stopped while it was in force");
                    self.reports.retain(|(_, other, _)| *other != run);
                    self.reports.push((self.now, run, Report::Stopped));
                }
            }
        }
    }

    fn start(&mut self, run: RunId, target: Target, purpose: Purpose) {
        let file = File { optional: target.optional, ..self.versions[target.version as usize].clone() };
        assert!(self.runs.values().all(|other| other.file.id != file.id || !other.is_alive), "a plugin ran twice");
        let failure = Report::Crashed { cause: "it cannot start".into(), blame: Blame::Plugin };
        let (delay, report) = match file.behaviour {
            Behaviour::DoesNotLoad => panic!("a version without code was started"),
            Behaviour::Slow => (Duration::from_secs(2), Report::Started),
            Behaviour::Hangs => (SETUP_DEADLINE, failure),
            Behaviour::SetupFails => (Duration::ZERO, failure),
            Behaviour::Defective if purpose == Purpose::Replacement => (Duration::ZERO, failure),
            Behaviour::Good | Behaviour::Defective => (Duration::ZERO, Report::Started),
        };
        self.reports.push((self.now + delay, run, report));
        self.runs.insert(run, Run { file, is_alive: true });
    }

    /// Delivers every report and waits out every pause.
    fn come_to_rest(&mut self) {
        for _ in 0..1000 {
            let next_report = self.reports.iter().map(|(due, ..)| *due).min();
            let Some(next) = next_report.into_iter().chain(self.planner.next_deadline()).min() else { return };
            self.now = self.now.max(next);
            self.advance();
            self.deliver_a_report();
        }
        panic!("seed {}: the planner never comes to rest", self.rules.seed);
    }

    /// Ends a history as a user would: each broken file is mended, and what is stopped or was rejected is started.
    pub fn mend_and_come_to_rest(&mut self) {
        for at in 0..self.files.len() {
            let File { id, optional, behaviour, .. } = self.files[at].clone();
            if !matches!(behaviour, Behaviour::Good | Behaviour::Slow) {
                self.files[at] = File { optional, ..self.write(id, Behaviour::Good) };
            }
        }
        self.apply();
        while self.reports.iter().any(|(due, ..)| *due <= self.now) {
            self.deliver_a_report();
        }
        let standings: Vec<_> = self.planner.standings().map(|(id, standing)| (id.clone(), standing)).collect();
        for (id, standing) in standings {
            // A good version is rejected too if it is killed while it starts.
            if standing.state == State::Stopped || standing.stale.is_some() {
                self.planner.control(&id, Control::Restart);
            }
        }
        self.advance();
        self.come_to_rest();

        let seed = self.rules.seed;
        let in_force: Vec<_> = self.plan.in_force.iter().map(|run| self.file(*run).clone()).collect();
        assert_eq!(in_force, self.files, "seed {seed}: the wanted plugins are not in force");
        assert_eq!(self.planner.shortfall(), None, "seed {seed}");
        assert!(self.planner.standings().all(|(_, standing)| standing.is_settled), "seed {seed}");
        while !self.calls.is_empty() {
            self.move_call(0);
        }
    }
}
