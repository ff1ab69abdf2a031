//! What the core asks of stages that run in another process.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;

use crate::Error;
use crate::wire::{Function, Payload};

/// A process that runs stages. Neighbours in a chain that have the same worker share one crossing.
pub trait Worker: Send + Sync + 'static {
    /// Runs some handlers in order on one event. It enforces the deadline, and crashes a plugin that has died.
    fn cross<'a>(&'a self, crossing: Crossing<'a>) -> BoxFuture<'a, Result<Crossed, Fault>>;
}

/// A stage that runs in a worker.
pub struct WorkerStage {
    /// The worker.
    pub worker: Arc<dyn Worker>,
    /// The number by which it knows the handler.
    pub handler: u64,
    /// The handler itself, which the worker keeps for as long as this is held.
    pub function: Function,
}

/// An event on its way to a worker.
pub struct Crossing<'a> {
    /// The handlers, by the numbers they were registered with.
    pub handlers: &'a [u64],
    /// The event.
    pub event: &'a Payload,
    /// How long each handler may take.
    pub deadline: Duration,
    /// How many chains the call is inside, this one included. See [`at_depth`](super::at_depth).
    pub depth: u32,
    /// Whether to time each handler.
    pub timed: bool,
}

/// What a worker did with an event.
#[derive(Default)]
pub struct Crossed {
    /// The list of [`Edit`](crate::wire::Edit)s, if any handler changed the event.
    pub edits: Option<Payload>,
    /// The time in each handler, if that was asked for.
    pub inside: Vec<Duration>,
}

/// Why a crossing failed.
pub enum Fault {
    /// The worker died before any handler saw the event, so it may be sent to the next instance.
    NotSent,
    /// The handler at this index threw.
    Threw(usize, Error),
    /// The handler at this index was late, crashed or could not be given the event.
    ///
    /// If the event is what brought the worker down, the error is [provoked](Error::provoked).
    Failed(usize, Error),
}
