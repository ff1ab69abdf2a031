//! Events. A publisher never waits; a subscriber that falls behind is told what it missed.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock, Weak};

use futures::Stream;
use indexmap::IndexMap;
use parking_lot::{Mutex, RwLock};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::operation::Located;
use crate::{Context, id};

/// How many events wait for one subscriber before it starts to miss some.
pub const BACKLOG: usize = 4096;

/// The type of the event that stands where missed ones would have. Its data is `{ count, types: { <type>: count } }`.
/// The count is `null` if events were lost on their way from another process.
pub const MISSED: &str = "events.missed";

/// Something that happened.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    /// Unique, and ascending within one runtime.
    pub id: String,
    /// Milliseconds since the Unix epoch.
    pub created: u64,
    /// Such as `plugin.updated`.
    #[serde(rename = "type")]
    pub kind: String,
    /// Where it happened.
    pub location: Located,
    /// Depends on the type.
    pub data: Value,
}

pub(crate) struct Bus {
    pub location: Located,
    subscribers: RwLock<Vec<Weak<Inbox>>>,
    outlet: OnceLock<Box<Outlet>>,
}

type Outlet = dyn Fn(Arc<Event>) + Send + Sync;

struct Inbox {
    types: Option<Vec<String>>,
    queue: Mutex<VecDeque<Slot>>,
    filled: Notify,
}

impl Inbox {
    fn wants(&self, kind: &str) -> bool {
        self.types.as_ref().is_none_or(|types| types.iter().any(|wanted| wanted == kind))
    }
}

enum Slot {
    Event(Arc<Event>),
    Missed(IndexMap<String, u64>),
}

impl Bus {
    pub(crate) fn new(location: Located) -> Self {
        Self { location, subscribers: RwLock::default(), outlet: OnceLock::new() }
    }

    pub(crate) fn event(&self, kind: &str, data: Value) -> Arc<Event> {
        Arc::new(new_event(kind, self.location.clone(), data))
    }

    pub(crate) fn publish(&self, kind: &str, data: impl FnOnce() -> Value) {
        let event = std::cell::LazyCell::new(|| self.event(kind, data()));
        self.outlet.get().inspect(|outlet| outlet(Arc::clone(&event)));
        self.deliver(kind, || Arc::clone(&event));
    }

    pub(crate) fn subscribe(&self, types: Option<Vec<String>>) -> Subscription {
        let inbox = Arc::new(Inbox { types, queue: Mutex::default(), filled: Notify::new() });
        let mut subscribers = self.subscribers.write();
        subscribers.retain(|inbox| inbox.strong_count() > 0);
        subscribers.push(Arc::downgrade(&inbox));
        Subscription { inbox, location: self.location.clone() }
    }

    fn deliver(&self, kind: &str, event: impl Fn() -> Arc<Event>) {
        for inbox in self.subscribers.read().iter().filter_map(Weak::upgrade).filter(|inbox| inbox.wants(kind)) {
            let mut queue = inbox.queue.lock();
            let full = queue.len() >= BACKLOG;
            match queue.back_mut() {
                Some(Slot::Missed(counts)) if full => *counts.entry(kind.to_owned()).or_default() += 1,
                _ if full => queue.push_back(Slot::Missed([(kind.to_owned(), 1)].into())),
                _ => queue.push_back(Slot::Event(event())),
            }
            inbox.filled.notify_one();
        }
    }
}

fn new_event(kind: &str, location: Located, data: Value) -> Event {
    Event { id: id::ascending("evt"), created: id::now(), kind: kind.to_owned(), location, data }
}

/// The events published since it was made, in order. Dropping it unsubscribes.
pub struct Subscription {
    inbox: Arc<Inbox>,
    location: Located,
}

impl Subscription {
    /// Waits for the next event. Cancelling this loses nothing.
    pub async fn next(&self) -> Arc<Event> {
        loop {
            match self.try_next() {
                Some(event) => return event,
                None => self.inbox.filled.notified().await,
            }
        }
    }

    /// The next event, if one is waiting.
    pub fn try_next(&self) -> Option<Arc<Event>> {
        Some(match self.inbox.queue.lock().pop_front()? {
            Slot::Event(event) => event,
            Slot::Missed(types) => {
                let data = json!({ "count": types.values().sum::<u64>(), "types": types });
                Arc::new(new_event(MISSED, self.location.clone(), data))
            }
        })
    }

    /// The same events as an endless stream.
    pub fn into_stream(self) -> impl Stream<Item = Arc<Event>> + Send + 'static {
        futures::stream::unfold(self, async |events| Some((events.next().await, events)))
    }
}

/// The event bus, from [`Context::event`].
pub struct Events<'a>(&'a Context);

impl Context {
    /// Publishing and subscribing.
    pub fn event(&self) -> Events<'_> {
        Events(self)
    }
}

impl Events<'_> {
    /// Subscribes to every event.
    pub fn subscribe(&self) -> Subscription {
        self.open(None)
    }

    /// Subscribes to events of these types.
    pub fn subscribe_to(&self, types: impl IntoIterator<Item = impl Into<String>>) -> Subscription {
        self.open(Some(types.into_iter().map(Into::into).collect()))
    }

    /// Publishes an event. `data` is called only if somebody listens.
    pub fn publish(&self, kind: &str, data: impl FnOnce() -> Value) {
        self.0.hub.bus.publish(kind, data);
    }

    /// Delivers an event that was published elsewhere, as it is.
    pub fn relay(&self, event: Arc<Event>) {
        self.0.hub.bus.deliver(&event.kind, || event.clone());
    }

    /// Has each event that is published here, and none that is relayed, also given to `outlet`. There can be only one.
    pub fn forward_to(&self, outlet: impl Fn(Arc<Event>) + Send + Sync + 'static) {
        self.0.hub.bus.outlet.get_or_init(|| Box::new(outlet));
    }

    /// Tells the subscribers that an unknown number of events were lost on their way here.
    pub fn relay_gap(&self) {
        self.relay(self.0.hub.bus.event(MISSED, json!({ "count": null, "types": {} })));
    }

    /// Subscribes to events of these types, or to all.
    pub fn open(&self, types: Option<Vec<String>>) -> Subscription {
        self.0.instance.note_registration("event subscription".into());
        self.0.hub.bus.subscribe(types)
    }
}
