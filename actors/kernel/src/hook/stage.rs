//! One stage of a chain, and how each kind is run.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use futures::future::BoxFuture;
use smallbox::SmallBox;
use smallbox::space::S8;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::dispatch::Stop;
use super::meter::Lane;
use super::poison::{Fingerprint, Suspect};
use super::{Event, Hook, Meter, StageError, WorkerStage};
use crate::planner::StageId;
use crate::plugin::{Instance, Phase, Place, panic_cause};
use crate::{Error, ErrorKind};

/// A small future stays on the stack, so most async stages do not allocate.
pub(crate) type StageFuture<'a, E> = SmallBox<dyn Future<Output = Result<(), E>> + Send + 'a, S8>;

pub(crate) trait AsyncStage<H: Hook>: Send + Sync {
    fn call<'a>(&'a self, event: &'a mut H::Event) -> StageFuture<'a, Error>;
}

pub(crate) type SyncStage<H> = dyn Fn(&mut <H as Hook>::Event) -> Result<(), Error> + Send + Sync;
type Delivery<H> = BoxFuture<'static, Result<Result<<H as Hook>::Event, <H as Hook>::Error>, Error>>;

/// Settles who gets a queued event: the actor, to begin it, or its caller, to send it to the next instance.
#[derive(Clone, Default)]
pub(crate) struct Claim(Arc<AtomicBool>);

impl Claim {
    /// True only for the first who asks.
    pub fn take(&self) -> bool {
        !self.0.swap(true, SeqCst)
    }
}

pub(crate) enum Handler<H: Hook> {
    Sync(Box<SyncStage<H>>),
    Async(Box<dyn AsyncStage<H>>),
    /// `probe` is given the deadline, and finds out whether the actor hangs.
    Mailbox {
        send: Box<dyn Fn(H::Event, Claim) -> Delivery<H> + Send + Sync>,
        probe: Box<dyn Fn(Duration) + Send + Sync>,
    },
    Worker(WorkerStage),
}

pub(crate) struct Stage<H: Hook> {
    pub place: Place,
    pub handler: Handler<H>,
    pub scope: Option<String>,
    pub optional: bool,
    /// Whether calls have crashed an earlier instance of this version, so that some events may have to be refused.
    pub is_wary: bool,
    /// It is neither optional nor wary, so a call need do nothing but run it.
    pub is_plain: bool,
    pub deadline: Duration,
    pub meter: Arc<Meter>,
    /// Snapshots are all that hold a stage, so this goes when the last call that could reach it has ended.
    _reaches: TaskTrackerToken,
}

impl<H: Hook> Stage<H> {
    pub fn new(place: Place, handler: Handler<H>, scope: Option<String>) -> Self {
        let owner = &place.owner;
        let is_wary = owner.record.facts.lock().crashed_by_calls == Some(owner.version);
        Self {
            handler,
            is_wary,
            is_plain: !is_wary && !owner.settings.optional,
            scope,
            optional: owner.settings.optional,
            deadline: owner.settings.deadline.unwrap_or(H::DEADLINE),
            meter: owner.record.meter(H::NAME),
            _reaches: owner.reachable_by.token(),
            place,
        }
    }

    pub fn owner(&self) -> &Arc<Instance> {
        &self.place.owner
    }

    pub fn id(&self) -> StageId {
        let owner = self.owner();
        let (plugin, serial) = (owner.record.id.clone(), self.place.serial);
        StageId { plugin, version: owner.version, run: owner.run, serial, optional: self.optional }
    }

    #[inline]
    pub fn applies_to(&self, event: &H::Event) -> bool {
        self.scope.is_none() || self.scope.as_deref() == event.scope()
    }

    /// Runs the plugin's code where the watchdog can see it. A panic crashes the plugin.
    #[inline]
    pub fn enter<T>(&self, lane: Lane, code: impl FnOnce() -> T) -> Result<T, Error> {
        let slot = self.meter.slot(lane);
        slot.set_inside(true);
        let outcome = catch_unwind(AssertUnwindSafe(code));
        slot.set_inside(false);
        outcome.map_err(|panic| self.owner().crash_in_call(format!("{} {}", H::NAME, panic_cause(panic))).provoked())
    }

    /// Polls an async stage for the first time. One that does not wait needs no timer, and no waker either.
    #[inline]
    fn begin(&self, lane: Lane, running: Pin<&mut StageFuture<'_, Error>>) -> Poll<Result<(), Error>> {
        self.poll(lane, running, &mut Context::from_waker(Waker::noop()))
    }

    /// Takes an async stage from its first wait to its end.
    async fn resume(&self, mut running: Pin<&mut StageFuture<'_, Error>>) -> Result<(), Error> {
        self.owner().call_enters();
        scopeguard::defer!(self.owner().call_leaves());
        self.in_time(poll_fn(|cx| self.poll(Lane::current(), running.as_mut(), cx))).await?
    }

    #[inline]
    fn poll(&self, lane: Lane, running: Pin<&mut StageFuture<'_, Error>>, cx: &mut Context) -> Poll<Result<(), Error>> {
        self.enter(lane, || running.poll(cx)).unwrap_or_else(|crash| Poll::Ready(Err(crash)))
    }

    pub async fn run_async(&self, handler: &dyn AsyncStage<H>, event: &mut H::Event) -> Result<(), Error> {
        let mut running = pin!(handler.call(event));
        match self.begin(Lane::current(), running.as_mut()) {
            Poll::Ready(outcome) => outcome,
            Poll::Pending => Box::pin(self.resume(running)).await,
        }
    }

    /// The error does not name the plugin yet.
    pub(super) async fn run_in_mailbox(
        &self,
        delivery: Delivery<H>,
        claim: Claim,
        probe: &(dyn Fn(Duration) + Sync),
    ) -> Result<H::Event, Stop> {
        match self.in_time(delivery).await.flatten() {
            Ok(answer) => answer.map_err(|error| Stop::Failed(0, error.into_error())),
            Err(error) if error.kind() == ErrorKind::Late => {
                probe(self.deadline);
                Err(Stop::Failed(0, error))
            }
            Err(_) if self.owner().has_reached(Phase::Down) && claim.take() => Err(Stop::Absent),
            Err(error) => Err(Stop::Failed(0, error)),
        }
    }

    async fn in_time<T>(&self, work: impl Future<Output = T>) -> Result<T, Error> {
        match tokio::time::timeout(self.deadline, self.owner().down.run_until_cancelled(work)).await {
            Ok(Some(outcome)) => Ok(outcome),
            Ok(None) => Err(self.owner().gone()),
            Err(_) => Err(ErrorKind::Late.because(format!("no answer to {} within {:?}", H::NAME, self.deadline))),
        }
    }

    /// Whether events have crashed this stage's plugin at this hook lately.
    pub(super) fn has_suspects(&self) -> bool {
        self.is_wary && self.owner().record.poison.has_suspects(self.owner().version, H::NAME)
    }

    pub(super) fn suspect(&self, event: Fingerprint) -> Suspect {
        Suspect { version: self.owner().version, hook: H::NAME, event }
    }

    /// Holds a crash against the event that provoked it.
    ///
    /// An inline stage may have edited the event before it panicked, so a fingerprint from before is the better one.
    #[cold]
    pub(super) fn record_if_provoked(&self, error: &Error, before: Option<Fingerprint>, event: &H::Event) {
        if error.is_provoked()
            && let Some(fingerprint) = before.or_else(|| Fingerprint::of::<H>(event))
        {
            self.owner().record.poison.record_crash(self.suspect(fingerprint));
        }
    }

    /// Counts and logs a failure of this stage, and puts the plugin's name on it.
    #[cold]
    pub fn blame(&self, error: Error) -> Error {
        let (plugin, hook, outcome) = (self.owner().id(), H::NAME, error.kind().name());
        self.meter.count_outcome(error.kind());
        match error.kind() {
            ErrorKind::Errored | ErrorKind::Late => tracing::warn!(plugin, hook, outcome, "{}", error.message()),
            // These can come at the rate of the traffic, and a crash is logged once by its supervisor.
            _ => tracing::debug!(plugin, hook, outcome, "{}", error.message()),
        }
        error.by(plugin)
    }
}

/// Runs the required inline stages at the head of a chain with nothing but their counters, and gives how many it ran.
pub(super) async fn run_inline<H: Hook>(stages: &[Arc<Stage<H>>], event: &mut H::Event) -> Result<usize, Error> {
    let mut lane = Lane::current();
    for (index, stage) in stages.iter().enumerate() {
        let outcome = match &stage.handler {
            _ if !stage.applies_to(event) => continue,
            _ if !stage.is_plain || stage.owner().has_reached(Phase::Closed) => return Ok(index),
            Handler::Sync(handler) => stage.enter(lane, || handler(event)).flatten(),
            // This is `run_async`, whose own future would cost as much again as a small stage does.
            Handler::Async(handler) => {
                let mut running = pin!(handler.call(event));
                match stage.begin(lane, running.as_mut()) {
                    Poll::Ready(outcome) => outcome,
                    Poll::Pending => {
                        let outcome = Box::pin(stage.resume(running)).await;
                        lane = Lane::current();
                        outcome
                    }
                }
            }
            Handler::Mailbox { .. } | Handler::Worker { .. } => return Ok(index),
        };
        stage.meter.slot(lane).count(lane);
        if let Err(error) = outcome {
            stage.record_if_provoked(&error, None, event);
            return Err(stage.blame(error));
        }
    }
    Ok(stages.len())
}
