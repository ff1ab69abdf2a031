//! The queue of one subscriber.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use futures::Stream;
use indexmap::IndexMap;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::Notify;

use super::{BACKLOG, Event, MISSED, new_event};
use crate::operation::Located;

/// It can outlive a [`Subscription`], and pass to one of the plugin's next run.
pub(super) struct Inbox {
    pub types: Option<Vec<String>>,
    queue: Mutex<Queue>,
    filled: Notify,
}

#[derive(Default)]
struct Queue {
    slots: VecDeque<Slot>,
    /// The number of the subscription that reads it. Earlier ones get nothing more.
    reader: u64,
    /// How many more slots that one gets, if its plugin is stopping.
    allowance: Option<usize>,
    /// Whether the reader has taken an event, and has not come back for another.
    is_handling: bool,
}

enum Slot {
    Event(Arc<Event>),
    Missed(IndexMap<String, u64>),
}

impl Inbox {
    pub fn new(types: Option<Vec<String>>) -> Self {
        Self { types, queue: Mutex::default(), filled: Notify::new() }
    }

    pub fn wants(&self, kind: &str) -> bool {
        self.types.as_ref().is_none_or(|types| types.iter().any(|wanted| wanted == kind))
    }

    pub fn push(&self, kind: &str, event: impl Fn() -> Arc<Event>) {
        let mut queue = self.queue.lock();
        let slots = &mut queue.slots;
        let full = slots.len() >= BACKLOG;
        match slots.back_mut() {
            Some(Slot::Missed(counts)) if full => *counts.entry(kind.to_owned()).or_default() += 1,
            _ if full => slots.push_back(Slot::Missed([(kind.to_owned(), 1)].into())),
            _ => slots.push_back(Slot::Event(event())),
        }
        drop(queue);
        self.filled.notify_waiters();
    }

    pub fn len(&self) -> usize {
        self.queue.lock().slots.len()
    }
}

/// The events published since it was made, in order. Dropping it unsubscribes.
///
/// When a plugin stops in good order, it is first given the events that were queued for it. An event counts as handled
/// once the next one is asked for, or the subscription is dropped.
pub struct Subscription {
    reader: Arc<Reader>,
    location: Located,
}

/// One subscription's hold on an inbox.
pub(super) struct Reader {
    pub inbox: Arc<Inbox>,
    number: u64,
}

impl Reader {
    /// Lets it have at most this many of the events that are queued now, and no later one. True the first time.
    pub fn limit_to(&self, most: usize) -> bool {
        let mut queue = self.inbox.queue.lock();
        if queue.reader != self.number {
            return false;
        }
        let allowance = queue.allowance.unwrap_or(queue.slots.len()).min(most);
        queue.allowance.replace(allowance).is_none()
    }

    /// How many events it has yet to be given since it was limited.
    pub fn unread(&self) -> usize {
        self.inbox.queue.lock().allowance.unwrap_or(0)
    }

    pub fn has_finished(&self) -> bool {
        let queue = self.inbox.queue.lock();
        queue.allowance.unwrap_or(0) == 0 && !queue.is_handling
    }

    /// Takes at most `most` slots. Asking shows that the earlier ones have been handled.
    fn take(&self, most: usize, mut each: impl FnMut(Slot)) {
        let mut queue = self.inbox.queue.lock();
        if queue.reader != self.number {
            return;
        }
        let count = queue.slots.len().min(most).min(queue.allowance.unwrap_or(most));
        if let Some(allowance) = &mut queue.allowance {
            *allowance -= count;
        }
        queue.is_handling = count > 0;
        queue.slots.drain(..count).for_each(&mut each);
    }
}

impl Subscription {
    /// Becomes the one reader of the inbox.
    pub(super) fn new(inbox: Arc<Inbox>, location: Located) -> Self {
        let mut queue = inbox.queue.lock();
        queue.reader += 1;
        queue.allowance = None;
        queue.is_handling = false;
        let number = queue.reader;
        drop(queue);
        Self { reader: Arc::new(Reader { inbox, number }), location }
    }

    pub(super) fn reader(&self) -> Weak<Reader> {
        Arc::downgrade(&self.reader)
    }

    /// Waits for the next event. Cancelling this loses nothing.
    pub async fn next(&self) -> Arc<Event> {
        loop {
            let filled = self.reader.inbox.filled.notified();
            match self.try_next() {
                Some(event) => return event,
                None => filled.await,
            }
        }
    }

    /// Waits for the next event, and gives it with those behind it, up to `most` in all. Cancelling this loses nothing.
    pub async fn next_batch(&self, most: usize) -> Vec<Arc<Event>> {
        let mut batch = Vec::new();
        loop {
            let filled = self.reader.inbox.filled.notified();
            self.reader.take(most.max(1), |slot| batch.push(self.event_of(slot)));
            if !batch.is_empty() {
                return batch;
            }
            filled.await;
        }
    }

    /// The next event, if one is waiting.
    pub fn try_next(&self) -> Option<Arc<Event>> {
        let mut next = None;
        self.reader.take(1, |slot| next = Some(self.event_of(slot)));
        next
    }

    /// The same events as an endless stream.
    pub fn into_stream(self) -> impl Stream<Item = Arc<Event>> + Send + 'static {
        futures::stream::unfold(self, async |events| Some((events.next().await, events)))
    }

    fn event_of(&self, slot: Slot) -> Arc<Event> {
        match slot {
            Slot::Event(event) => event,
            Slot::Missed(types) => {
                let data = json!({ "count": types.values().sum::<u64>(), "types": types });
                Arc::new(new_event(MISSED, self.location.clone(), data))
            }
        }
    }
}
