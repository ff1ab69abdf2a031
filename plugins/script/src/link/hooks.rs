//! Sending events through a worker's hooks, and finding out what is wrong when they are late.

use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::BoxFuture;
use hookyard_api::hook::{Crossed, Crossing, Fault, Worker};
use hookyard_kernel::wire::Payload;
use hookyard_kernel::{Error, ErrorKind};
use tokio::time::timeout;

use super::{Link, SendError};
use crate::frame::Verb;
use crate::messages::HookProgress;

/// How long a worker gets to say why a hook is late. One that is silent for this much more than a deadline hangs.
const PROBE_LIMIT: Duration = Duration::from_secs(1);

/// How often a worker that has been asked is looked at.
const CHECK_INTERVAL: Duration = Duration::from_millis(50);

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
            let call = pending.id;
            let mut wait_limit = deadline;
            let answer = loop {
                match timeout(wait_limit, pending.answer()).await {
                    Ok(Ok(answer)) => break answer,
                    Ok(Err(crash)) => return Err(self.fault_at_end(call, handlers, first_line(&crash))),
                    Err(_) => wait_limit = Box::pin(self.time_left(call, handlers, deadline)).await?,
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
    async fn time_left(&self, call: u64, handlers: &[u64], deadline: Duration) -> Result<Duration, Fault> {
        let late = |why: &str| ErrorKind::Late.because(format!("no answer within {deadline:?}{why}"));
        let target = format!("probe {call}");
        let mut probe = std::pin::pin!(self.call(&target, Payload::default()));
        let (asked, signs_before) = (Instant::now(), self.signs_of_life());
        let progress: HookProgress = loop {
            match timeout(CHECK_INTERVAL, &mut probe).await {
                Ok(Ok(answer)) => break answer.decode().unwrap_or_default(),
                Ok(Err(_)) => {
                    return Err(self.fault_at_end(call, handlers, late(", and its worker stopped responding")));
                }
                Err(_) if asked.elapsed() < PROBE_LIMIT => {}
                // The worker is alive, and working through a backlog.
                Err(_) if self.signs_of_life() != signs_before => break HookProgress::default(),
                Err(_) if self.has_begun(call) => {
                    if self.silent_for() > deadline + PROBE_LIMIT {
                        self.request_kill("its worker stopped responding, and was killed".into());
                    }
                }
                // What blocks the worker may have a longer deadline. If it has this one, the worker is killed sooner
                // than this, and the call goes to the next instance.
                Err(_) if self.silent_for() > deadline + 2 * PROBE_LIMIT => break HookProgress::default(),
                Err(_) => {}
            }
        };
        match deadline.checked_sub(Duration::from_millis(progress.ms)) {
            Some(left) if progress.index > 0 => Ok(left),
            _ => Err(Fault::Failed(progress.index, late(""))),
        }
    }

    fn has_begun(&self, call: u64) -> bool {
        self.shared_file.header().is_none_or(|header| call <= header.last_begun)
    }
}

fn first_line(error: &Error) -> Error {
    error.kind().because(error.message().lines().next().unwrap_or_default())
}
