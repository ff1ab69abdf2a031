//! One run of a plugin, from its setup to its stop or crash.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};
use std::sync::{Arc, OnceLock};

use actix::WeakAddr;
use futures::FutureExt;
use futures::future::BoxFuture;
use indexmap::{IndexMap, IndexSet};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::record::MAX_WARNINGS;
use super::scope::Scope;
use super::supervisor::{News, Supervisor};
use super::{Record, Settings, Site};
use crate::bus::Subscriptions;
use crate::planner::{Blame, Report, RunId, Version};
use crate::{Error, ErrorKind, id};

/// The run and the version of the embedding program. The planner's numbers begin at 1.
pub(super) const HOST_RUN: RunId = 0;

/// How far an instance has come. It only moves forward.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Setup,
    /// Setup has returned, but the instance is not in force yet.
    Ready,
    Active,
    /// It is out of force, but calls that began before may still reach it.
    Stopping,
    /// Calls that are inside it may finish, and no other may enter.
    Closed,
    Down,
}

pub(crate) struct Instance {
    pub record: Arc<Record>,
    pub run: RunId,
    pub version: Version,
    pub settings: Settings,
    pub scope: Scope,
    pub subscriptions: Subscriptions,
    /// What its stop waits for, once its queued events have been delivered.
    pub last_work: Mutex<Vec<BoxFuture<'static, ()>>>,
    /// Each stage holds a token until the last snapshot that has it goes, and so does each running callback.
    pub reachable_by: TaskTracker,
    /// Set when calls under way must end.
    pub down: CancellationToken,
    phase: AtomicU8,
    was_in_force: AtomicBool,
    /// The calls that wait for it. Those that run its code on their own thread are marked in its meters instead.
    calls_inside: AtomicUsize,
    /// How many events the plugin's earlier runs had answered.
    earlier_answers: u64,
    has_answered_a_callback: AtomicBool,
    cause: OnceLock<String>,
    supervisor: Option<WeakAddr<Supervisor>>,
    registered: Mutex<IndexSet<String>>,
    /// How many stages or transforms it has in each chain and domain.
    sites: Mutex<IndexMap<Site, usize>>,
    defects: Mutex<IndexSet<String>>,
    fatal_defect: OnceLock<String>,
    waiting_on: Mutex<Vec<String>>,
}

/// Where a registration stands: those of setup by plugin position, then all later ones, oldest first.
#[derive(Clone)]
pub(crate) struct Place {
    pub owner: Arc<Instance>,
    pub serial: u64,
    pub late: bool,
}

impl Place {
    /// The indices of these places in the order in which they run. `position` gives a plugin's, or leaves it out.
    pub fn order(places: &mut dyn Iterator<Item = &Self>, position: &dyn Fn(&Instance) -> Option<usize>) -> Vec<usize> {
        let mut keys = Vec::new();
        for (index, place) in places.enumerate() {
            if let Some(position) = position(&place.owner) {
                keys.push((if place.late { usize::MAX } else { position }, place.serial, index));
            }
        }
        keys.sort_unstable();
        keys.into_iter().map(|(_, _, index)| index).collect()
    }
}

impl Instance {
    pub(super) fn new(
        record: Arc<Record>,
        run: RunId,
        version: Version,
        settings: Settings,
        supervisor: Option<WeakAddr<Supervisor>>,
    ) -> Arc<Self> {
        Arc::new(Self {
            earlier_answers: record.answers(),
            has_answered_a_callback: AtomicBool::new(false),
            subscriptions: Subscriptions::default(),
            last_work: Mutex::default(),
            record,
            run,
            version,
            settings,
            scope: Scope::default(),
            reachable_by: TaskTracker::new(),
            down: CancellationToken::new(),
            phase: AtomicU8::new(Phase::Setup as u8),
            was_in_force: AtomicBool::new(false),
            calls_inside: AtomicUsize::new(0),
            cause: OnceLock::new(),
            supervisor,
            registered: Mutex::default(),
            sites: Mutex::default(),
            defects: Mutex::default(),
            fatal_defect: OnceLock::new(),
            waiting_on: Mutex::default(),
        })
    }

    /// The embedding program. It has no supervisor, so it never goes down.
    pub fn host() -> Arc<Self> {
        let host = Self::new(Record::new("hookyard".into()), HOST_RUN, HOST_RUN, Settings::default(), None);
        host.put_in_force();
        host
    }

    pub fn id(&self) -> &str {
        &self.record.id
    }

    #[inline]
    pub fn has_reached(&self, phase: Phase) -> bool {
        self.phase.load(SeqCst) >= phase as u8
    }

    pub fn advance(&self, phase: Phase) {
        self.phase.fetch_max(phase as u8, SeqCst);
        if phase == Phase::Down {
            self.subscriptions.end(&self.record.handover);
            self.down.cancel();
        }
    }

    pub(super) fn put_in_force(&self) {
        self.was_in_force.store(true, Relaxed);
        self.advance(Phase::Active);
    }

    pub(super) fn was_in_force(&self) -> bool {
        self.was_in_force.load(Relaxed)
    }

    /// Counts a call that is about to wait for this instance. The caller then checks that it has not closed.
    #[inline]
    pub fn call_enters(&self) {
        self.calls_inside.fetch_add(1, SeqCst);
    }

    #[inline]
    pub fn call_leaves(&self) {
        self.calls_inside.fetch_sub(1, SeqCst);
    }

    pub(super) fn has_calls_inside(&self) -> bool {
        self.calls_inside.load(SeqCst) > 0
            || self.record.facts.lock().meters.values().any(|meter| meter.visits().next().is_some())
    }

    /// The place of a new stage or transform.
    pub fn place(self: &Arc<Self>, site: Site) -> Result<Place, Error> {
        let what = match site {
            Site::Chain(name) => format!("hook {name}"),
            Site::Domain(name) => format!("transform {name}"),
        };
        if self.has_reached(Phase::Stopping) {
            return Err(ErrorKind::Unavailable.because(format!("cannot add {what}: it has stopped")).by(self.id()));
        }
        self.note_registration(what);
        *self.sites.lock().entry(site).or_default() += 1;
        Ok(Place { owner: self.clone(), serial: id::serial(), late: self.has_reached(Phase::Ready) })
    }

    /// Notes that a stage or a transform was disposed. What a plugin disposes while it stops still gets a hold.
    pub fn leave(&self, site: Site) {
        if !self.has_reached(Phase::Stopping) {
            self.sites.lock().entry(site).and_modify(|count| *count -= 1);
        }
    }

    pub fn is_at(&self, site: Site) -> bool {
        self.sites.lock().get(&site).is_some_and(|count| *count > 0)
    }

    pub(super) fn sites(&self) -> Vec<Site> {
        self.sites.lock().iter().filter(|(_, count)| **count > 0).map(|(site, _)| *site).collect()
    }

    pub fn report_defect(&self, defect: String) {
        let mut defects = self.defects.lock();
        if defects.len() < MAX_WARNINGS {
            defects.insert(defect.clone());
        }
        drop(defects);
        self.record.warn(defect);
    }

    pub fn report_fatal_defect(&self, defect: String) {
        self.fatal_defect.get_or_init(|| defect.clone());
        self.report_defect(defect);
    }

    pub(super) fn defects(&self) -> Vec<String> {
        self.defects.lock().iter().cloned().collect()
    }

    pub(super) fn fatal_defect(&self) -> Option<&str> {
        self.fatal_defect.get().map(String::as_str)
    }

    pub fn note_registration(&self, what: String) {
        self.registered.lock().insert(what);
    }

    pub fn registered(&self) -> Vec<String> {
        self.registered.lock().iter().cloned().collect()
    }

    /// Takes the instance out of service at once, through its own fault. Gives the error for calls under way.
    pub fn crash(&self, cause: String) -> Error {
        self.crash_blaming(Blame::Plugin, cause)
    }

    /// Like [`Instance::crash`], when a call may have provoked it.
    pub fn crash_in_call(&self, cause: String) -> Error {
        if !self.was_in_force() || self.run == HOST_RUN {
            return self.crash(cause);
        }
        self.record.facts.lock().crashed_by_calls = Some(self.version);
        let has_answered = self.has_answered_a_callback.load(Relaxed) || self.record.answers() > self.earlier_answers;
        self.crash_blaming(Blame::Call { has_answered }, cause)
    }

    /// The first cause is the one that is kept.
    pub fn crash_blaming(&self, blame: Blame, cause: String) -> Error {
        let error = ErrorKind::Crashed.because(cause.lines().next().unwrap_or_default()).by(self.id());
        if self.run == HOST_RUN {
            tracing::error!("{cause}");
        } else if !self.has_reached(Phase::Down) && self.cause.set(cause.clone()).is_ok() {
            self.advance(Phase::Down);
            self.report(Report::Crashed { cause: cause.into(), blame });
        }
        error
    }

    /// Tells the supervisor.
    pub fn report(&self, report: Report) {
        if let Some(supervisor) = self.supervisor.as_ref().and_then(WeakAddr::upgrade) {
            supervisor.do_send(News { plugin: self.record.id.clone(), run: self.run, report });
        }
    }

    pub fn crash_cause(&self) -> Option<&str> {
        self.cause.get().map(String::as_str)
    }

    /// The error for a call that this instance can no longer answer.
    pub fn gone(&self) -> Error {
        let error = match self.crash_cause() {
            Some(cause) => ErrorKind::Crashed.because(cause.lines().next().unwrap_or_default()),
            None => ErrorKind::Unavailable.because("it has stopped"),
        };
        error.by(self.id())
    }

    /// Runs one of the plugin's callbacks.
    pub async fn serve<T>(self: &Arc<Self>, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let _reaches = self.reachable_by.token();
        self.call_enters();
        scopeguard::defer!(self.call_leaves());
        if self.has_reached(Phase::Stopping) {
            return Err(self.gone());
        }
        match self.down.run_until_cancelled(catch(work)).await {
            Some(Ok(answer)) => {
                self.has_answered_a_callback.store(true, Relaxed);
                answer.map_err(|error| error.by(self.id()))
            }
            Some(Err(panic)) => Err(self.crash_in_call(panic)),
            None => Err(self.gone()),
        }
    }

    /// Notes a call that setup is making, until the guard is dropped.
    pub fn waiting_on(&self, what: &str) -> Option<impl Drop + '_> {
        (!self.has_reached(Phase::Ready)).then(|| {
            self.waiting_on.lock().push(what.to_owned());
            scopeguard::guard(what.to_owned(), |what| {
                let mut calls = self.waiting_on.lock();
                calls.iter().position(|call| *call == what).map(|index| calls.remove(index));
            })
        })
    }

    pub(super) fn awaited(&self) -> Vec<String> {
        self.waiting_on.lock().clone()
    }
}

/// Runs plugin code, turning a panic into its cause.
///
/// Whatever state the panic left behind belongs to an instance that is then thrown away.
pub async fn catch<T>(work: impl Future<Output = T>) -> Result<T, String> {
    AssertUnwindSafe(work).catch_unwind().await.map_err(panic_cause)
}

pub(crate) fn panic_cause(panic: Box<dyn Any + Send>) -> String {
    let text = panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
    format!("panicked: {}", text.unwrap_or("(no message)"))
}
