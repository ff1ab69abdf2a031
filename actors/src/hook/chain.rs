//! One chain: its published snapshot, the gate in front of it, and the path for chains of plain functions.

use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwap;
use tokio::sync::{Notify, Semaphore};
use tokio::time::Instant;

use super::dispatch::wants_spans;
use super::meter::{Lane, PLAIN_SAMPLE, SAMPLE, is_timed};
use super::stage::{Handler, Stage};
use super::tap::Tap;
use super::{Hook, Meter};
use crate::error::closed;
use crate::plugin::{Change, Hold, Instance, Phase, Supervision};
use crate::{Error, ErrorKind};

/// How many calls may wait at one chain for a plugin to come back.
const MAX_WAITING: usize = 4096;

/// The required plugins that a call went through.
pub(crate) type Guards = Vec<Arc<Instance>>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Door {
    Starting,
    Open,
    Closed,
}

pub(super) struct Snapshot<H: Hook> {
    pub stages: Vec<Arc<Stage<H>>>,
    holds: Vec<Hold>,
    door: Door,
    /// Nothing here can wait, and nothing needs a copy of the event.
    plain: bool,
}

pub(crate) struct Chain<H: Hook> {
    current: ArcSwap<Snapshot<H>>,
    published: Notify,
    waiting: Semaphore,
    pub(super) meter: Meter,
    pub(super) tap: OnceLock<Tap>,
}

impl<H: Hook> Default for Chain<H> {
    fn default() -> Self {
        let empty = Snapshot { stages: Vec::new(), holds: Vec::new(), door: Door::Starting, plain: false };
        Self {
            current: ArcSwap::from_pointee(empty),
            published: Notify::new(),
            waiting: Semaphore::new(MAX_WAITING),
            meter: Meter::default(),
            tap: OnceLock::new(),
        }
    }
}

/// How far the plain path took a call.
pub(super) enum Plain {
    Done(Result<(), Error>),
    /// It needs the general path, and is counted already.
    Declined {
        timed: bool,
    },
}

impl<H: Hook> Chain<H> {
    /// Runs a chain of required, synchronous stages without writing to anything that another thread writes to.
    #[inline]
    pub(super) fn run_plain(&self, event: &mut H::Event) -> Plain {
        let lane = Lane::current();
        let call = self.meter.slot(lane).count(lane);
        let snapshot = self.current.load();
        if !snapshot.plain {
            return Plain::Declined { timed: is_timed(call, SAMPLE) };
        }
        let timed = is_timed(call, PLAIN_SAMPLE);
        let is_down = |stage: &Arc<Stage<H>>| stage.owner().has_reached(Phase::Down);
        if timed || wants_spans() || self.tap.get().is_some() || snapshot.stages.iter().any(is_down) {
            return Plain::Declined { timed };
        }
        for stage in &snapshot.stages {
            let Handler::Sync(handler) = &stage.handler else { unreachable!("a plain chain has only sync stages") };
            if stage.applies_to(event) {
                stage.meter.slot(lane).count(lane);
                if let Ok(Err(error)) | Err(error) = stage.enter(lane, || handler(event)) {
                    self.meter.count_outcome(error.kind());
                    return Plain::Done(Err(stage.blame(error)));
                }
            }
        }
        Plain::Done(Ok(()))
    }

    /// The current snapshot, if it is open to all.
    #[inline]
    pub(super) fn open(&self) -> Option<Arc<Snapshot<H>>> {
        Some(self.current.load_full()).filter(|snapshot| snapshot.door == Door::Open && snapshot.holds.is_empty())
    }

    /// Waits for a snapshot that `caller` may use, and in which `without` has no stage.
    ///
    /// Setup runs on the chains as they stand: it would otherwise wait for itself.
    pub(super) async fn admit(
        &self,
        caller: &Instance,
        without: Option<&Arc<Instance>>,
    ) -> Result<Arc<Snapshot<H>>, Error> {
        let (arrived, in_setup) = (Instant::now(), !caller.has_reached(Phase::Ready));
        let mut seat = None;
        loop {
            let published = self.published.notified();
            let snapshot = self.current.load_full();
            let is_own =
                |hold: &Hold| (in_setup || caller.has_reached(Phase::Stopping)) && *hold.plugin == *caller.id();
            let hold = snapshot.holds.iter().filter(|hold| !is_own(hold)).max_by_key(|hold| hold.failure.is_some());
            let dead = without.filter(|dead| snapshot.stages.iter().any(|stage| Arc::ptr_eq(stage.owner(), dead)));
            let (patience, refusal) = match (hold, dead, snapshot.door) {
                (_, _, Door::Closed) => return Err(closed(())),
                (Some(hold), _, _) if hold.failure.is_some() => return Err(hold.refusal(H::NAME)),
                (_, Some(dead), Door::Starting) => return Err(dead.gone()),
                (Some(hold), _, _) => (hold.patience, hold.refusal(H::NAME)),
                (_, Some(dead), _) => (dead.settings.supervision.patience, dead.gone()),
                (_, _, Door::Starting) if !in_setup => {
                    (Supervision::default().patience, ErrorKind::Unavailable.because("the plugins are still starting"))
                }
                _ => return Ok(snapshot),
            };
            // A waiting call must not keep the old instance from draining.
            drop(snapshot);
            if seat.is_none() {
                let full = ErrorKind::Overloaded.because(format!("{MAX_WAITING} calls are waiting at {}", H::NAME));
                let full = |_| refusal.plugin().into_iter().fold(full, Error::by);
                seat = Some(self.waiting.try_acquire().map_err(full)?);
            }
            tokio::time::timeout_at(arrived + patience, published).await.map_err(|_| refusal)?;
        }
    }

    /// Only the actor of the chains calls this, so no edit is lost.
    pub(super) fn edit(&self, edit: impl FnOnce(&mut Vec<Arc<Stage<H>>>, &mut Vec<Hold>, &mut Door)) {
        let old = self.current.load_full();
        let (mut stages, mut holds, mut door) = (old.stages.clone(), old.holds.clone(), old.door);
        edit(&mut stages, &mut holds, &mut door);
        self.publish(stages, holds, door);
    }

    /// Apart from `edit`, so that it is not compiled again for each closure.
    fn publish(&self, mut stages: Vec<Arc<Stage<H>>>, holds: Vec<Hold>, door: Door) {
        stages.sort_by_key(|stage| stage.place.key());
        let all_sync = stages.iter().all(|stage| matches!(stage.handler, Handler::Sync(_)) && !stage.optional);
        let plain = all_sync && holds.is_empty() && door == Door::Open;
        self.current.store(Arc::new(Snapshot { stages, holds, door, plain }));
        self.published.notify_waiters();
    }

    /// The plugin of each stage, in order.
    pub(crate) fn plugins(&self) -> Vec<String> {
        self.current.load().stages.iter().map(|stage| stage.owner().id().to_owned()).collect()
    }

    /// Whether a call would neither meet a stage nor wait.
    pub(super) fn is_idle(&self) -> bool {
        let snapshot = self.current.load();
        snapshot.plain && snapshot.stages.is_empty() && self.tap.get().is_none()
    }

    pub(super) fn waiting(&self) -> usize {
        MAX_WAITING - self.waiting.available_permits()
    }
}

pub(super) trait AnyChain {
    fn change(&self, change: &Change);
    fn set_door(&self, door: Door);
    fn tap(&self) -> &OnceLock<Tap>;
}

impl<H: Hook> AnyChain for Chain<H> {
    fn change(&self, change: &Change) {
        let now = self.current.load_full();
        let is_held_by = |plugin: &str| now.holds.iter().any(|hold| *hold.plugin == *plugin);
        match change {
            Change::Withdraw { instance, hold, .. } => {
                let is_theirs = |stage: &Arc<Stage<H>>| Arc::ptr_eq(stage.owner(), instance);
                if now.stages.iter().any(is_theirs) {
                    self.edit(|stages, holds, _| {
                        stages.retain(|stage| !is_theirs(stage));
                        holds.extend(hold.clone().filter(|hold| !is_held_by(&hold.plugin)));
                    });
                }
            }
            Change::Escalate(new) if is_held_by(&new.plugin) => self.edit(|_, holds, _| {
                holds.iter_mut().filter(|hold| hold.plugin == new.plugin).for_each(|hold| *hold = new.clone());
            }),
            Change::Release(plugin) if is_held_by(plugin) => {
                self.edit(|_, holds, _| holds.retain(|hold| hold.plugin != *plugin));
            }
            Change::Reorder => self.edit(|_, _, _| {}),
            Change::Escalate(_) | Change::Release(_) => {}
        }
    }

    fn set_door(&self, new: Door) {
        self.edit(|_, _, door| *door = new);
    }

    fn tap(&self) -> &OnceLock<Tap> {
        &self.tap
    }
}
