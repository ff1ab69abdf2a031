//! One chain: its stages, its published snapshot, and the path for chains of plain functions.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};

use super::admission::MAX_WAITING;
use super::dispatch::wants_spans;
use super::meter::{Lane, PLAIN_SAMPLE, SAMPLE, is_timed};
use super::stage::{Handler, Stage};
use super::tap::Tap;
use super::{Hook, Meter};
use crate::Error;
use crate::hub::Hub;
use crate::planner::Lifetime;
use crate::plugin::{InForce, Instance, Phase, Place, Site};

/// The stages that a call goes through, and what was in force when they were chosen.
pub(crate) struct Snapshot<H: Hook> {
    pub stages: Vec<Arc<Stage<H>>>,
    pub in_force: Arc<InForce>,
    /// Another snapshot is about to replace this one.
    pub is_paused: bool,
    /// No call needs to wait.
    pub is_open: bool,
    /// It is open, and no stage can wait or needs a copy of the event.
    is_plain: bool,
}

impl<H: Hook> Snapshot<H> {
    /// A snapshot that calls do not enter without asking.
    pub fn closed(stages: Vec<Arc<Stage<H>>>, in_force: Arc<InForce>) -> Self {
        Self { stages, in_force, is_paused: false, is_open: false, is_plain: false }
    }

    /// The first required plugin in it that takes no more calls.
    pub fn closed_plugin(&self) -> Option<&Arc<Instance>> {
        let required = self.stages.iter().filter(|stage| !stage.optional);
        required.map(|stage| stage.owner()).find(|owner| owner.has_reached(Phase::Closed))
    }
}

pub(crate) struct Chain<H: Hook> {
    /// The stages of every instance that runs, whether or not it is in force. Only the actor changes this.
    pub(super) registered: Mutex<Vec<Arc<Stage<H>>>>,
    pub(super) current: ArcSwap<Snapshot<H>>,
    pub(super) published: Notify,
    pub(super) waiting: Semaphore,
    pub(super) meter: Meter,
    pub(super) tap: OnceLock<Tap>,
}

impl<H: Hook> Default for Chain<H> {
    fn default() -> Self {
        Self {
            registered: Mutex::default(),
            current: ArcSwap::from_pointee(Snapshot::closed(Vec::new(), Arc::default())),
            published: Notify::new(),
            waiting: Semaphore::new(MAX_WAITING),
            meter: Meter::default(),
            tap: OnceLock::new(),
        }
    }
}

/// How far the plain path took a call.
pub(super) enum Plain<H: Hook> {
    Done(Result<(), Error>),
    /// It needs the general path, and is counted already.
    Declined {
        timed: bool,
    },
    /// The plugin of the stage with this index has gone, so the call must go on through its next instance.
    Interrupted(Box<(Arc<Snapshot<H>>, usize)>),
}

impl<H: Hook> Chain<H> {
    pub const SITE: Site = Site::Chain(H::NAME);

    /// Runs a chain of required, synchronous stages without writing to anything that another thread writes to.
    #[inline]
    pub(super) fn run_plain(&self, event: &mut H::Event) -> Plain<H> {
        let lane = Lane::current();
        let call = self.meter.slot(lane).count(lane);
        let snapshot = self.current.load();
        if !snapshot.is_plain {
            return Plain::Declined { timed: is_timed(call, SAMPLE) };
        }
        let timed = is_timed(call, PLAIN_SAMPLE);
        if timed || wants_spans() || self.tap.get().is_some() {
            return Plain::Declined { timed };
        }
        for (index, stage) in snapshot.stages.iter().enumerate() {
            let Handler::Sync(handler) = &stage.handler else { unreachable!("a plain chain has only sync stages") };
            if stage.owner().has_reached(Phase::Closed) {
                return interrupted(&snapshot, index);
            }
            if stage.applies_to(event) {
                let outcome = stage.enter(lane, || handler(event));
                stage.meter.slot(lane).count(lane);
                if let Ok(Err(error)) | Err(error) = outcome {
                    self.meter.count_outcome(error.kind());
                    stage.record_if_provoked(&error, None, event);
                    return Plain::Done(Err(stage.blame(error)));
                }
            }
        }
        Plain::Done(Ok(()))
    }

    /// The current snapshot, if it is open to all.
    #[inline]
    pub(super) fn open(&self) -> Option<Arc<Snapshot<H>>> {
        Some(self.current.load_full()).filter(|snapshot| snapshot.is_open)
    }

    pub(super) fn add(&self, hub: &Hub, stage: Arc<Stage<H>>) {
        let owner = stage.owner().clone();
        self.registered.lock().push(stage);
        // The stages of a setup are published together, when its instance comes into force.
        if owner.has_reached(Phase::Active) {
            self.publish(hub);
        }
    }

    pub(super) fn remove(&self, hub: &Hub, serial: u64) {
        let removed = self.registered.lock().extract_if(.., |stage| stage.place.serial == serial).next();
        if let Some(stage) = removed {
            stage.owner().leave(Self::SITE);
            self.publish(hub);
            hub.drop_elsewhere(stage);
        }
    }

    /// The plugin of each stage, in order.
    pub(crate) fn plugins(&self) -> Vec<String> {
        self.current.load().stages.iter().map(|stage| stage.owner().id().to_owned()).collect()
    }

    /// Whether a call would neither meet a stage nor wait.
    pub(super) fn is_idle(&self) -> bool {
        let snapshot = self.current.load();
        snapshot.is_plain && snapshot.stages.is_empty() && self.tap.get().is_none()
    }

    pub(super) fn waiting(&self) -> usize {
        MAX_WAITING - self.waiting.available_permits()
    }
}

/// The stages of the plugins that `position` places, in the order in which they run.
pub(super) fn in_order<H: Hook>(
    stages: &[Arc<Stage<H>>],
    position: &dyn Fn(&Instance) -> Option<usize>,
) -> Vec<Arc<Stage<H>>> {
    let order = Place::order(&mut stages.iter().map(|stage| &stage.place), position);
    order.into_iter().map(|index| stages[index].clone()).collect()
}

#[cold]
fn interrupted<H: Hook>(snapshot: &Arc<Snapshot<H>>, index: usize) -> Plain<H> {
    Plain::Interrupted(Box::new((snapshot.clone(), index)))
}

/// What the actor does to every chain, whatever its type.
pub(crate) trait AnyChain: Any + Send + Sync {
    /// Makes calls wait for the next [`AnyChain::publish`], if the required plugins here are about to change.
    fn pause_if_changed(&self, next: &InForce);
    /// Publishes the stages of the instances that are in force, and forgets those of instances that have stopped.
    fn publish(&self, hub: &Hub);
    /// Forgets every stage, since a stage may hold a context and so keep the runtime alive.
    fn clear(&self, hub: &Hub);
    fn tap(&self) -> &OnceLock<Tap>;
}

impl<H: Hook> AnyChain for Chain<H> {
    fn pause_if_changed(&self, next: &InForce) {
        let in_force = self.current.load().in_force.clone();
        if in_force.differs_at(next, Self::SITE) {
            self.current.store(Arc::new(Snapshot { is_paused: true, ..Snapshot::closed(Vec::new(), in_force) }));
        }
    }

    fn publish(&self, hub: &Hub) {
        let in_force = hub.in_force.load_full();
        let mut registered = self.registered.lock();
        // The stages of a crashed instance stay until the supervisor takes it out of force, and a hold replaces them.
        let has_stopped = |owner: &Instance| owner.has_reached(Phase::Stopping) && in_force.position(owner).is_none();
        let stopped: Vec<_> = registered.extract_if(.., |stage| has_stopped(stage.owner())).collect();
        let stages = in_order(&registered, &|owner| in_force.position(owner));
        drop(registered);

        let is_admitting = matches!(in_force.lifetime, Lifetime::Open | Lifetime::Draining);
        let is_open = is_admitting && in_force.holds_at(Self::SITE).next().is_none();
        let is_plain =
            is_open && stages.iter().all(|stage| matches!(stage.handler, Handler::Sync(_)) && stage.is_plain);
        self.current.store(Arc::new(Snapshot { stages, in_force, is_paused: false, is_open, is_plain }));
        self.published.notify_waiters();
        if !stopped.is_empty() {
            hub.drop_elsewhere(stopped);
        }
    }

    fn clear(&self, hub: &Hub) {
        let stages = std::mem::take(&mut *self.registered.lock());
        self.publish(hub);
        if !stages.is_empty() {
            hub.drop_elsewhere(stages);
        }
    }

    fn tap(&self) -> &OnceLock<Tap> {
        &self.tap
    }
}
