//! Sending events through a worker's hooks, and finding out what is wrong when they are late.

use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use hookyard_actors::hook::{Crossed, Crossing, Fault, Worker};
use hookyard_actors::wire::Payload;
use hookyard_actors::{Error, ErrorKind};
use serde::Deserialize;
use tokio::time::timeout;

use super::{Link, Pending, Unsent};
use crate::frame::Verb;

/// How long a worker may stay silent once it has been asked why a hook is late.
const PROBE: Duration = Duration::from_secs(1);

/// Which of a crossing's handlers is running, and for how long it has been.
#[derive(Default, Deserialize)]
struct Progress {
    index: usize,
    ms: u64,
}

impl Worker for Link {
    fn cross<'a>(&'a self, crossing: Crossing<'a>) -> BoxFuture<'a, Result<Crossed, Fault>> {
        let Crossing { handlers, event, deadline, depth, timed } = crossing;
        let mut target = Vec::with_capacity(64);
        target.extend_from_slice(b"hook");
        for number in [depth.into(), timed.into()].iter().chain(handlers) {
            target.push(b' ');
            target.extend_from_slice(itoa::Buffer::new().format(*number).as_bytes());
        }
        async move {
            let mut pending = match self.send_call(&target, event) {
                Ok(pending) => pending,
                Err(Unsent::Overloaded(error)) => return Err(Fault::Failed(0, error)),
                Err(Unsent::Broken) => return self.ended().map(|_| Err(Fault::NotSent)).await,
            };
            let mut patience = deadline;
            let answer = loop {
                match timeout(patience, pending.answer()).await {
                    Ok(answer) => {
                        break answer
                            .map_err(|crash| Fault::Failed(self.culprit_among(handlers), first_line(&crash)))?;
                    }
                    Err(_) => patience = Box::pin(self.time_left(&pending, handlers, deadline)).await?,
                }
            };
            let numbers: Vec<u64> = answer.frame.words().filter_map(|word| word.parse().ok()).collect();
            let (index, threw) = (numbers.first().map_or(0, |index| *index as usize), answer.frame.verb == Verb::Fail);
            match pending.read(answer) {
                Ok(edits) => Ok(Crossed {
                    edits: Some(edits).filter(|edits| !edits.json.is_empty()),
                    inside: numbers.into_iter().map(Duration::from_nanos).collect(),
                }),
                // An event that cannot be encoded is `Invalid`, which no hook should pass off as a rejection.
                Err(error) if !threw || error.kind() == ErrorKind::Invalid => {
                    Err(Fault::Failed(index, ErrorKind::Errored.because(error.message())))
                }
                Err(error) => Err(Fault::Threw(index, error)),
            }
        }
        .boxed()
    }
}

impl Link {
    /// Each handler of a crossing has the deadline to itself, so a later one may have some of it left.
    async fn time_left(&self, pending: &Pending<'_>, handlers: &[u64], deadline: Duration) -> Result<Duration, Fault> {
        let late = |index, why: &str| {
            Fault::Failed(index, ErrorKind::Late.because(format!("no answer within {deadline:?}{why}")))
        };
        let (target, heard) = (format!("probe {}", pending.id), self.heard());
        let progress: Progress = match timeout(PROBE, self.call(&target, Payload::default())).await {
            Ok(Ok(answer)) => answer.decode().unwrap_or_default(),
            // It is working through a backlog.
            Err(_) if self.heard() != heard => Progress::default(),
            _ => {
                self.condemn("its worker stopped responding, and was killed".into());
                self.ended().await;
                return Err(late(self.culprit_among(handlers), ", and its worker stopped responding"));
            }
        };
        let left = deadline.checked_sub(Duration::from_millis(progress.ms)).filter(|_| progress.index > 0);
        left.ok_or_else(|| late(progress.index, ""))
    }

    /// Which of these handlers belongs to the plugin that was running when the worker died.
    fn culprit_among(&self, handlers: &[u64]) -> usize {
        let seats = self.handler_seats.lock();
        handlers.iter().position(|handler| seats.get(handler) == self.culprit.get()).unwrap_or(0)
    }
}

fn first_line(error: &Error) -> Error {
    error.kind().because(error.message().lines().next().unwrap_or_default())
}
