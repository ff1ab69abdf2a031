//! Sending events through a worker's hooks, and finding out what is wrong when they are late.

use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use hookyard_api::hook::{Crossed, Crossing, Fault, Worker};
use hookyard_kernel::wire::Payload;
use hookyard_kernel::{Error, ErrorKind};
use tokio::time::timeout;

use super::{Link, Pending, SendError};
use crate::frame::Verb;
use crate::messages::HookProgress;

/// How long a worker may stay silent once it has been asked why a hook is late.
const PROBE_LIMIT: Duration = Duration::from_secs(1);

impl Worker for Link {
    fn cross<'a>(&'a self, crossing: Crossing<'a>) -> BoxFuture<'a, Result<Crossed, Fault>> {
        let Crossing { handlers, event, deadline, depth, timed } = crossing;
        // The target is `hook <depth> <timed> <handles…>`.
        let mut target = Vec::with_capacity(64);
        target.extend_from_slice(b"hook");
        for number in [depth.into(), timed.into()].iter().chain(handlers) {
            target.push(b' ');
            target.extend_from_slice(itoa::Buffer::new().format(*number).as_bytes());
        }
        async move {
            let mut pending = match self.send_call(&target, event) {
                Ok(pending) => pending,
                Err(SendError::Overloaded(error)) => return Err(Fault::Failed(0, error)),
                Err(SendError::Broken) => {
                    self.ended().await;
                    return Err(Fault::NotSent);
                }
            };
            let mut wait_limit = deadline;
            let answer = loop {
                match timeout(wait_limit, pending.answer()).await {
                    Ok(answer) => {
                        break answer
                            .map_err(|crash| Fault::Failed(self.index_of_failed(handlers), first_line(&crash)))?;
                    }
                    Err(_) => wait_limit = Box::pin(self.time_left(&pending, handlers, deadline)).await?,
                }
            };
            let numbers: Vec<u64> = answer.frame.words().filter_map(|word| word.parse().ok()).collect();
            // After a failure, the one number is the index of the handler. Otherwise the numbers are the handlers' times.
            let threw = answer.frame.verb == Verb::Fail;
            let index = numbers.first().map_or(0, |index| *index as usize);
            match pending.read(answer) {
                Ok(edits) => Ok(Crossed {
                    edits: Some(edits).filter(|edits| !edits.json.is_empty()),
                    inside: numbers.into_iter().map(Duration::from_nanos).collect(),
                }),
                // The worker reports edits that are not JSON as `Invalid`. That is the plugin's error, even in a hook
                // where a throw would reject the call.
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
    /// Asks the worker about an event that is overdue, and gives how much longer to wait.
    ///
    /// Each handler has the whole deadline to itself, so one that is not the first may have time left.
    async fn time_left(&self, pending: &Pending<'_>, handlers: &[u64], deadline: Duration) -> Result<Duration, Fault> {
        let late = |index, why: &str| {
            Fault::Failed(index, ErrorKind::Late.because(format!("no answer within {deadline:?}{why}")))
        };
        let target = format!("probe {}", pending.id);
        let frames_before = self.frames_received();
        let progress: HookProgress = match timeout(PROBE_LIMIT, self.call(&target, Payload::default())).await {
            Ok(Ok(answer)) => answer.decode().unwrap_or_default(),
            // The worker has sent other frames meanwhile, so it is alive and working through a backlog.
            Err(_) if self.frames_received() != frames_before => HookProgress::default(),
            _ => {
                self.request_kill("its worker stopped responding, and was killed".into());
                self.ended().await;
                return Err(late(self.index_of_failed(handlers), ", and its worker stopped responding"));
            }
        };
        match deadline.checked_sub(Duration::from_millis(progress.ms)) {
            Some(left) if progress.index > 0 => Ok(left),
            _ => Err(late(progress.index, "")),
        }
    }

    /// Which of these handlers belongs to the plugin that was running when the worker died.
    fn index_of_failed(&self, handlers: &[u64]) -> usize {
        let plugins = self.handler_plugins.lock();
        handlers.iter().position(|handler| plugins.get(handler) == self.failed_plugin.get()).unwrap_or(0)
    }
}

fn first_line(error: &Error) -> Error {
    error.kind().because(error.message().lines().next().unwrap_or_default())
}
