//! The general path down a chain: any kind of stage, optional plugins, restarts under way, and timing.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::Instrument;

use super::chain::{Chain, Guards};
use super::meter::Lane;
use super::stage::{Handler, Stage, run_inline};
use super::{Hook, WorkerStage};
use crate::plugin::{Instance, Phase};
use crate::wire::Payload;
use crate::{Error, ErrorKind};

/// How many chains a call may be inside, when hooks make calls that enter chains.
pub const MAX_DEPTH: u32 = 16;

tokio::task_local!(static DEPTH: u32);

/// How many chains the current task is inside.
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
    pub guards: Option<&'a mut Guards>,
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
        Self { caller, timed, separately: false, report: None, guards: None }
    }

    pub async fn run(mut self, chain: &Chain<H>, event: &mut H::Event) -> Result<(), Error> {
        if let Some(tap) = chain.tap.get().filter(|_| self.report.is_none()) {
            Payload::plain(event).into_iter().for_each(|event| tap(H::NAME, event));
        }
        let began = self.timed.then(Instant::now);
        let depth = depth() + 1;
        let outcome = if depth > MAX_DEPTH {
            Err(ErrorKind::Errored.because(format!("{} was entered from within {MAX_DEPTH} hooks", H::NAME)))
        } else {
            let span = tracing::debug_span!("hook", hook = H::NAME);
            // Pinned here, the future is not copied into each wrapper.
            at_depth(depth, pin!(self.walk(chain, event))).instrument(span).await
        };
        began.inspect(|began| chain.meter.record(began.elapsed()));
        outcome.inspect_err(|error| chain.meter.count_outcome(error.kind()))
    }

    async fn walk(&mut self, chain: &Chain<H>, event: &mut H::Event) -> Result<(), Error> {
        let mut snapshot = match chain.open() {
            Some(snapshot) => snapshot,
            None => Box::pin(chain.admit(self.caller, None)).await?,
        };
        let is_watched = self.timed || self.guards.is_some() || wants_spans();
        let mut at = if is_watched { 0 } else { run_inline(&snapshot.stages, event).await? };
        while let Some(stage) = snapshot.stages.get(at) {
            if !stage.applies_to(event) {
                at += 1;
                continue;
            }
            let mut run = std::slice::from_ref(stage);
            let began = self.timed.then(Instant::now);
            let edits_in_place = matches!(stage.handler, Handler::Sync(_) | Handler::Async(_));
            let backup = (stage.optional && edits_in_place).then(|| Box::new(event.clone()));
            let span = || tracing::trace_span!("stage", plugin = stage.owner().id());
            let outcome = match &stage.handler {
                _ if stage.owner().has_reached(Phase::Down) => Err(Stop::Absent),
                Handler::Sync(handler) => {
                    let outcome = span().in_scope(|| stage.enter(Lane::current(), || handler(event)));
                    self.finish(stage, began, outcome.and_then(|outcome| outcome), event)
                }
                Handler::Async(handler) => {
                    let outcome = stage.run_async(&**handler, event).instrument(span()).await;
                    self.finish(stage, began, outcome, event)
                }
                Handler::Mailbox { send, probe } => {
                    let outcome =
                        Box::pin(stage.run_in_mailbox(send(event.clone()), &**probe).instrument(span())).await;
                    self.finish(stage, began, outcome.map(|edited| *event = edited), event)
                }
                Handler::Worker(WorkerStage { worker, .. }) => {
                    run = self.neighbours(&snapshot.stages[at..], worker, event);
                    Box::pin(self.cross(&**worker, run, event).instrument(span())).await
                }
            };
            match outcome {
                Ok(()) => {
                    if let Some(guards) = &mut self.guards {
                        guards.extend(run.iter().filter(|stage| !stage.optional).map(|stage| stage.owner().clone()));
                    }
                }
                Err(Stop::Failed(index, error)) if !run[index].optional || error.kind() == ErrorKind::Rejected => {
                    return Err(error);
                }
                Err(Stop::Failed(..)) => backup.into_iter().for_each(|backup| *event = *backup),
                Err(Stop::Absent) if stage.optional => {}
                Err(Stop::Absent) => {
                    // The call goes on through the plugin's next instance, unless the old one has seen it already.
                    let dead = stage.owner().clone();
                    if snapshot.stages[..at].iter().any(|earlier| Arc::ptr_eq(earlier.owner(), &dead)) {
                        return Err(dead.gone());
                    }
                    let done = at.checked_sub(1).map(|last| snapshot.stages[last].place.clone());
                    drop(snapshot);
                    snapshot = Box::pin(chain.admit(self.caller, Some(&dead))).await?;
                    // A plugin that has had its turn in setup order does not get another after a restart of its own.
                    let is_done = |stage: &Arc<Stage<H>>| {
                        done.as_ref().is_some_and(|done| match (done.late, stage.place.late) {
                            (false, false) => stage.place.key().0 <= done.key().0,
                            (true, false) => stage.owner().id() != dead.id(),
                            (_, true) => stage.place.key() <= done.key(),
                        })
                    };
                    at = snapshot.stages.iter().take_while(|stage| is_done(stage)).count();
                    continue;
                }
            }
            at += run.len();
        }
        Ok(())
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
