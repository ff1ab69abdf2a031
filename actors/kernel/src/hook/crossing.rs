//! Sending an event to the stages that run in a worker, and taking back what they did to it.

use std::sync::Arc;
use std::time::Instant;

use super::dispatch::{Call, Stop, depth};
use super::stage::{Handler, Stage};
use super::{Crossing, Event, Fault, Hook, StageError, Worker, WorkerStage};
use crate::plugin::Phase;
use crate::wire::{MAX_BYTES, Payload};
use crate::{Error, ErrorKind};

impl<H: Hook> Call<'_, H> {
    /// The stages from the first on that can share its crossing. An optional one goes alone, so that it can be skipped.
    pub(super) fn neighbours<'s>(
        &self,
        stages: &'s [Arc<Stage<H>>],
        worker: &Arc<dyn Worker>,
        event: &H::Event,
    ) -> &'s [Arc<Stage<H>>] {
        let joins = |stage: &&Arc<Stage<H>>| {
            matches!(&stage.handler, Handler::Worker(WorkerStage { worker: theirs, .. }) if Arc::ptr_eq(theirs, worker))
                && !(self.separately || stage.optional || stage.owner().has_reached(Phase::Closed))
                && stage.deadline == stages[0].deadline
                && stage.applies_to(event)
        };
        &stages[..stages.iter().take_while(joins).count().max(1)]
    }

    pub(super) async fn cross(
        &mut self,
        worker: &dyn Worker,
        run: &[Arc<Stage<H>>],
        event: &mut H::Event,
    ) -> Result<(), Stop> {
        let began = self.timed.then(Instant::now);
        let number = |stage: &Arc<Stage<H>>| match stage.handler {
            Handler::Worker(WorkerStage { handler, .. }) => Some(handler),
            _ => None,
        };
        let handlers: Vec<_> = run.iter().filter_map(number).collect();
        let crossed = match Payload::encode(event) {
            Ok(sent) => {
                let (deadline, depth, timed) = (run[0].deadline, depth(), self.timed);
                let crossing = Crossing { handlers: &handlers, event: &sent, deadline, depth, timed };
                worker.cross(crossing).await.map(|crossed| (sent, crossed))
            }
            Err(error) => Err(Fault::Failed(0, error)),
        };
        let (inside, failure) = match crossed {
            Ok((sent, crossed)) => {
                let edited = crossed.edits.map_or(Ok(()), |edits| apply_edits::<H>(event, &sent, &edits));
                let malformed = |error| ErrorKind::Errored.because(format!("it returned a malformed event: {error}"));
                (crossed.inside, edited.err().map(|error| (run.len() - 1, malformed(error))))
            }
            Err(Fault::NotSent) => return Err(Stop::Absent),
            Err(Fault::Threw(index, error)) => {
                let outcome = <H::Error as StageError>::OUTCOME.because(error.message());
                (Vec::new(), Some((index, error.data().cloned().into_iter().fold(outcome, Error::with_data))))
            }
            Err(Fault::Failed(index, error)) => (Vec::new(), Some((index, error))),
        };
        let failure = failure.map(|(index, error)| (index.min(run.len() - 1), error));
        let failure = failure.map(|(index, error)| (index, run[index].blame(error)));
        let reached = failure.as_ref().map_or(run.len(), |(index, _)| index + 1);
        let crossing = began.map(|began| began.elapsed().saturating_sub(inside.iter().sum()) / reached as u32);
        for (index, stage) in run[..reached].iter().enumerate() {
            let times = crossing.map(|crossing| (inside.get(index).copied().unwrap_or_default(), crossing));
            self.note(stage, times, failure.as_ref().filter(|(at, _)| *at == index).map(|(_, error)| error), event);
        }
        failure.map_or(Ok(()), |(index, error)| Err(Stop::Failed(index, error)))
    }
}

/// Makes a worker's edits in the event, which it was given as `sent`. Edits that make it malformed are not made.
fn apply_edits<H: Hook>(event: &mut H::Event, sent: &Payload, edits: &Payload) -> Result<(), Error> {
    let is_small_and_plain = sent.json.len() + edits.json.len() <= MAX_BYTES && edits.attachments.is_empty();
    if is_small_and_plain && event.edit_in_place(edits)? {
        return Ok(());
    }
    *event = checked(sent.decode_edited(edits)?)?;
    Ok(())
}

pub(super) fn decode<H: Hook>(json: &Payload) -> Result<H::Event, Error> {
    checked(json.decode()?)
}

fn checked<E: Event>(event: E) -> Result<E, Error> {
    event.check().map_err(|problem| ErrorKind::Invalid.because(problem))?;
    Ok(event)
}
