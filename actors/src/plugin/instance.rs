//! One run of a plugin, from its setup to its stop or crash.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::sync::{Arc, OnceLock};

use actix::WeakAddr;
use futures::FutureExt;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::actor::{Command, PluginActor};
use super::scope::Scope;
use super::{Record, Settings};
use crate::{Error, ErrorKind, id};

/// How far an instance has come. It only moves forward.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Setup,
    /// Setup has returned, but its transforms are not published yet.
    Ready,
    Active,
    /// Calls under way may finish.
    Stopping,
    Down,
}

pub(crate) struct Instance {
    pub record: Arc<Record>,
    pub settings: Settings,
    pub scope: Scope,
    /// Each stage holds a token until the last snapshot that has it goes, and so does each running callback.
    pub in_flight: TaskTracker,
    /// Set when calls under way must end.
    pub down: CancellationToken,
    pub is_bystander: AtomicBool,
    phase: AtomicU8,
    cause: OnceLock<String>,
    actor: Option<WeakAddr<PluginActor>>,
    registered: Mutex<indexmap::IndexSet<String>>,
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
    pub fn key(&self) -> (usize, u64) {
        (if self.late { usize::MAX } else { self.owner.record.position() }, self.serial)
    }
}

impl Instance {
    pub(crate) fn new(record: Arc<Record>, settings: Settings, actor: Option<WeakAddr<PluginActor>>) -> Arc<Self> {
        Arc::new(Self {
            record,
            settings,
            scope: Scope::default(),
            in_flight: TaskTracker::new(),
            down: CancellationToken::new(),
            is_bystander: AtomicBool::new(false),
            phase: AtomicU8::new(Phase::Setup as u8),
            cause: OnceLock::new(),
            actor,
            registered: Mutex::default(),
            waiting_on: Mutex::default(),
        })
    }

    /// The embedding program. It has no supervisor, so it never goes down.
    pub fn host() -> Arc<Self> {
        let host = Self::new(Record::new("hookyard".into()), Settings::default(), None);
        host.advance(Phase::Active);
        host
    }

    pub fn id(&self) -> &str {
        &self.record.id
    }

    #[inline]
    pub fn has_reached(&self, phase: Phase) -> bool {
        self.phase.load(Ordering::Acquire) >= phase as u8
    }

    pub fn advance(&self, phase: Phase) {
        self.phase.fetch_max(phase as u8, Ordering::AcqRel);
        if phase == Phase::Down {
            self.down.cancel();
        }
    }

    /// The place of a new registration.
    pub fn place(self: &Arc<Self>, what: String) -> Result<Place, Error> {
        if self.has_reached(Phase::Stopping) {
            return Err(ErrorKind::Unavailable.because(format!("cannot add {what}: it has stopped")).by(self.id()));
        }
        self.note_registration(what);
        Ok(Place { owner: self.clone(), serial: id::serial(), late: self.has_reached(Phase::Ready) })
    }

    pub fn note_registration(&self, what: String) {
        self.registered.lock().insert(what);
    }

    pub fn registered(&self) -> Vec<String> {
        self.registered.lock().iter().cloned().collect()
    }

    /// Takes the instance out of service at once, and tells its actor. The first cause is the one that is kept.
    pub fn crash(self: &Arc<Self>, cause: String) -> Error {
        let error = ErrorKind::Crashed.because(cause.lines().next().unwrap_or_default()).by(self.id());
        match &self.actor {
            None => tracing::error!("{cause}"),
            Some(_) if self.has_reached(Phase::Down) || self.cause.set(cause).is_err() => {}
            Some(actor) => {
                self.advance(Phase::Down);
                actor.upgrade().inspect(|actor| actor.do_send(Command::Crashed(self.clone())));
            }
        }
        error
    }

    pub fn request_restart(self: &Arc<Self>) {
        if let Some(actor) = self.actor.as_ref().and_then(WeakAddr::upgrade) {
            actor.do_send(Command::Renew(self.clone()));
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
        let _in_flight = self.in_flight.token();
        if self.has_reached(Phase::Stopping) {
            return Err(self.gone());
        }
        match self.down.run_until_cancelled(catch(work)).await {
            Some(Ok(answer)) => answer.map_err(|error| error.by(self.id())),
            Some(Err(panic)) => Err(self.crash(panic)),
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
pub(crate) async fn catch<T>(work: impl Future<Output = T>) -> Result<T, String> {
    AssertUnwindSafe(work).catch_unwind().await.map_err(panic_cause)
}

pub(crate) fn panic_cause(panic: Box<dyn Any + Send>) -> String {
    let text = panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
    format!("panicked: {}", text.unwrap_or("(no message)"))
}
