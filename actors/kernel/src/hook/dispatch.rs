//! The general path down a chain: any kind of stage, optional plugins, restarts under way, and timing.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::Instrument;

use super::chain::{Chain, Snapshot};
use super::meter::Lane;
use super::passage::plugins_changed;
use super::poison::Fingerprint;
use super::stage::{Claim, Handler, Stage, run_inline};
use super::{Hook, Passage, WorkerStage};
use crate::planner::resume;
use crate::plugin::{Instance, Phase};
use crate::wire::Payload;
use crate::{Error, ErrorKind};

/// How many chains a call may be inside, when hooks make calls that enter chains.
pub const MAX_DEPTH: u32 = 16;

tokio::task_local!(static DEPTH: u32);

/// How many chains the current task is inside.
#[inline]
pub fn depth() -> u32 {
    DEPTH.try_with(|depth| *depth).unwrap_or(0)
}

/// Runs `work` as if inside `depth` chains. This carries the count to another task or back from a worker.
pub fn at_depth<F: Future>(depth: u32, work: F) -> impl Future<Output = F::Output> {
    DEPTH.scope(depth, work)
}

/// Whether a subscriber wants the spans that this path makes. While none does, asking costs one load.
#[inline]
pub(super) fn wants_spans() -> bool {
    tracing::span_enabled!(tracing::Level::DEBUG)
}

/// What one stage did with one event.
#[derive(Debug)]
pub struct Step<'a> {
    /// The stage's plugin.
    pub plugin: &'a str,
    /// The time in the plugin's code. For a mailbox stage it includes the queue.
    pub inside: Duration,
    /// The time queueing for the worker and crossing to it. Neighbours in one worker share it equally.
    pub crossing: Duration,
    /// Why the stage failed. The call goes on all the same if the plugin is optional.
    pub error: Option<&'a Error>,
}

type Report<'a, E> = &'a mut (dyn FnMut(Step<'_>, &E) + Send);

/// One event's way down a chain.
pub(super) struct Call<'a, H: Hook> {
    pub caller: &'a Instance,
    pub timed: bool,
    /// Give each worker stage its own crossing, so that `report` sees the event between them.
    pub separately: bool,
    pub report: Option<Report<'a, H::Event>>,
    pub passage: Option<&'a mut Passage>,
}

/// Why a stage, or a run of them, did not pass the event on.
pub(super) enum Stop {
    /// Its plugin was down before it could see the event.
    Absent,
    /// The stage so many places into the run failed.
    Failed(usize, Error),
}

impl<'a, H: Hook> Call<'a, H> {
    pub fn new(caller: &'a Instance, timed: bool) -> Self {
        Self { caller, timed, separately: false, report: None, passage: None }
    }

    pub async fn run(mut self, chain: &Chain<H>, event: &mut H::Event) -> Result<(), Error> {
        if let Some(tap) = chain.tap.get().filter(|_| self.report.is_none()) {
            Payload::plain(event).into_iter().for_each(|event| tap(H::NAME, event));
        }
        let began = self.timed.then(Instant::now);
        let depth = depth() + 1;
        let wants_spans = wants_spans();
        let outcome = if depth > MAX_DEPTH {
            Err(ErrorKind::Errored.because(format!("{} was entered from within {MAX_DEPTH} hooks", H::NAME)))
        } else {
            // Pinned here, the future is not copied into each wrapper.
            let walk = pin!(self.walk(chain, event, wants_spans));
            if wants_spans {
                at_depth(depth, walk).instrument(tracing::debug_span!("hook", hook = H::NAME)).await
            } else {
                at_depth(depth, walk).await
            }
        };
        began.inspect(|began| chain.meter.record(began.elapsed()));
        outcome.inspect_err(|error| chain.meter.count_outcome(error.kind()))
    }

    /// Takes over a call that the plain path has brought as far as the stage with this index.
    pub async fn run_from(
        mut self,
        chain: &Chain<H>,
        (snapshot, at): (Arc<Snapshot<H>>, usize),
        event: &mut H::Event,
    ) -> Result<(), Error> {
        let outcome = at_depth(depth() + 1, self.go_on_after_restart(chain, snapshot, at, event)).await;
        outcome.inspect_err(|error| chain.meter.count_outcome(error.kind()))
    }

    async fn walk(&mut self, chain: &Chain<H>, event: &mut H::Event, wants_spans: bool) -> Result<(), Error> {
        let snapshot = match chain.open() {
            Some(snapshot) => snapshot,
            None => Box::pin(chain.admit(self.caller)).await?,
        };
        if let Some(passage) = &mut self.passage {
            passage.in_force = snapshot.in_force.clone();
        }
        let is_watched = self.timed || self.passage.is_some() || wants_spans;
        let mut at = if is_watched { 0 } else { run_inline(&snapshot.stages, event).await? };
        if at < snapshot.stages.len() {
            at = self.run_stages(&snapshot.stages, at, event).await?;
        }
        if at < snapshot.stages.len() {
            Box::pin(self.go_on_after_restart(chain, snapshot, at, event)).await?;
        }
        Ok(())
    }

    /// Waits until the required plugin of the stage at `at` is back, and finishes the call.
    async fn go_on_after_restart(
        &mut self,
        chain: &Chain<H>,
        mut snapshot: Arc<Snapshot<H>>,
        mut at: usize,
        event: &mut H::Event,
    ) -> Result<(), Error> {
        let ids = |stages: &[Arc<Stage<H>>]| stages.iter().map(|stage| stage.id()).collect::<Vec<_>>();
        let mut met = Vec::new();
        while let Some(stage) = snapshot.stages.get(at) {
            let gone = stage.owner().clone();
            met.extend(ids(&snapshot.stages[..at]));
            let ahead = ids(&snapshot.stages[at..]);
            drop(snapshot);
            let now = chain.admit(self.caller).await?;
            let Some(route) = resume(&met, &ahead, &ids(&now.stages)) else {
                return Err(if gone.crash_cause().is_some() { gone.gone() } else { plugins_changed().by(gone.id()) });
            };
            if let Some(passage) = self.passage.as_mut().filter(|_| route.follows_the_new_set) {
                passage.in_force = now.in_force.clone();
            }
            let stages = route.stages.iter().map(|index| now.stages[*index].clone()).collect();
            snapshot = Arc::new(Snapshot::closed(stages, now.in_force.clone()));
            drop(now);
            at = self.run_stages(&snapshot.stages, 0, event).await?;
        }
        Ok(())
    }

    /// Runs the stages from `at` on. Gives the index of the first whose required plugin has gone, or else their number.
    async fn run_stages(
        &mut self,
        stages: &[Arc<Stage<H>>],
        mut at: usize,
        event: &mut H::Event,
    ) -> Result<usize, Error> {
        while let Some(stage) = stages.get(at) {
            if !stage.applies_to(event) {
                at += 1;
                continue;
            }
            let run = match &stage.handler {
                Handler::Worker(WorkerStage { worker, .. }) => self.neighbours(&stages[at..], worker, event),
                _ => std::slice::from_ref(stage),
            };
            let edits_in_place = matches!(stage.handler, Handler::Sync(_) | Handler::Async(_));
            let backup = (stage.optional && edits_in_place).then(|| Box::new(event.clone()));
            let began = self.timed.then(Instant::now);
            let span = || tracing::trace_span!("stage", plugin = stage.owner().id());
            let _inside = (!edits_in_place).then(|| Inside::enter(run));
            let is_screened = run.iter().any(|stage| stage.has_suspects());
            let fingerprint = if is_screened { Fingerprint::of::<H>(event) } else { None };
            if let Some((index, error)) = fingerprint.and_then(|fingerprint| refusal(run, fingerprint)) {
                let error = run[index].blame(error);
                self.note(&run[index], began.map(|began| (began.elapsed(), Duration::ZERO)), Some(&error), event);
                if !stage.optional {
                    return Err(error);
                }
                at += 1;
                continue;
            }
            let outcome = match &stage.handler {
                _ if stage.owner().has_reached(Phase::Closed) => Err(Stop::Absent),
                Handler::Sync(handler) => {
                    let outcome = span().in_scope(|| stage.enter(Lane::current(), || handler(event)));
                    self.finish(stage, began, outcome.flatten(), event)
                }
                Handler::Async(handler) => {
                    let outcome = stage.run_async(&**handler, event).instrument(span()).await;
                    self.finish(stage, began, outcome, event)
                }
                Handler::Mailbox { send, probe } => {
                    let claim = Claim::default();
                    let delivery = send(event.clone(), claim.clone());
                    match Box::pin(stage.run_in_mailbox(delivery, claim, &**probe).instrument(span())).await {
                        Ok(edited) => {
                            *event = edited;
                            self.finish(stage, began, Ok(()), event)
                        }
                        Err(Stop::Failed(_, error)) => self.finish(stage, began, Err(error), event),
                        Err(Stop::Absent) => Err(Stop::Absent),
                    }
                }
                Handler::Worker(WorkerStage { worker, .. }) => {
                    Box::pin(self.cross(&**worker, run, event).instrument(span())).await
                }
            };
            if let Err(Stop::Failed(index, error)) = &outcome {
                run[*index].record_if_provoked(error, fingerprint, event);
            }
            match outcome {
                Ok(()) => {
                    if let Some(fingerprint) = fingerprint {
                        run.iter().for_each(|stage| stage.owner().record.poison.forget(stage.suspect(fingerprint)));
                    }
                    if let Some(passage) = &mut self.passage {
                        let required = run.iter().filter(|stage| !stage.optional);
                        passage.guards.extend(required.map(|stage| stage.owner().clone()));
                    }
                }
                Err(Stop::Failed(index, error)) if !run[index].optional || error.kind() == ErrorKind::Rejected => {
                    return Err(error);
                }
                Err(Stop::Failed(..)) => {
                    if let Some(backup) = backup {
                        *event = *backup;
                    }
                }
                Err(Stop::Absent) if stage.optional => {}
                Err(Stop::Absent) => break,
            }
            at += run.len();
        }
        Ok(at)
    }

    #[inline]
    fn finish(
        &mut self,
        stage: &Stage<H>,
        began: Option<Instant>,
        outcome: Result<(), Error>,
        event: &H::Event,
    ) -> Result<(), Stop> {
        let outcome = outcome.map_err(|error| stage.blame(error));
        self.note(stage, began.map(|began| (began.elapsed(), Duration::ZERO)), outcome.as_ref().err(), event);
        outcome.map_err(|error| Stop::Failed(0, error))
    }

    #[inline]
    pub(super) fn note(
        &mut self,
        stage: &Stage<H>,
        times: Option<(Duration, Duration)>,
        error: Option<&Error>,
        event: &H::Event,
    ) {
        stage.meter.count();
        if let Some((inside, crossing)) = times {
            stage.meter.record(inside + crossing);
            if let Some(report) = &mut self.report {
                report(Step { plugin: stage.owner().id(), inside, crossing, error }, event);
            }
        }
    }
}

/// The index of the first of these stages that refuses the event because of earlier crashes, and the error.
fn refusal<H: Hook>(stages: &[Arc<Stage<H>>], event: Fingerprint) -> Option<(usize, Error)> {
    for (index, stage) in stages.iter().enumerate() {
        if let Err(error) = stage.owner().record.poison.check(stage.suspect(event)) {
            return Some((index, error));
        }
    }
    None
}

/// Counts a call as inside the plugins of some stages, so that their stop waits for it.
struct Inside<'a, H: Hook>(&'a [Arc<Stage<H>>]);

impl<'a, H: Hook> Inside<'a, H> {
    fn enter(stages: &'a [Arc<Stage<H>>]) -> Self {
        let inside = Self(stages);
        inside.plugins().for_each(Instance::call_enters);
        inside
    }

    fn plugins(&self) -> impl Iterator<Item = &Instance> {
        self.0.chunk_by(|a, b| Arc::ptr_eq(a.owner(), b.owner())).map(|stages| &**stages[0].owner())
    }
}

impl<H: Hook> Drop for Inside<'_, H> {
    fn drop(&mut self) {
        self.plugins().for_each(Instance::call_leaves);
    }
}
