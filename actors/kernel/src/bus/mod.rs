//! Events. A publisher never waits; a subscriber that falls behind is told what it missed.

mod handover;
mod inbox;

use std::sync::{Arc, OnceLock, Weak};

use parking_lot::RwLock;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::operation::Located;
use crate::plugin::Phase;
use crate::{Context, id};
pub(crate) use handover::{Handover, Subscriptions};
use inbox::Inbox;
pub use inbox::Subscription;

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
        let inbox = Arc::new(Inbox::new(types));
        let mut subscribers = self.subscribers.write();
        subscribers.retain(|inbox| inbox.strong_count() > 0);
        subscribers.push(Arc::downgrade(&inbox));
        Subscription::new(inbox, self.location.clone())
    }

    fn deliver(&self, kind: &str, event: impl Fn() -> Arc<Event>) {
        for inbox in self.subscribers.read().iter().filter_map(Weak::upgrade).filter(|inbox| inbox.wants(kind)) {
            inbox.push(kind, &event);
        }
    }
}

fn new_event(kind: &str, location: Located, data: Value) -> Event {
    Event { id: id::ascending("evt"), created: id::now(), kind: kind.to_owned(), location, data }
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
    ///
    /// A plugin that has just been restarted or reloaded goes on where its last run's subscription to these types ended.
    pub fn open(&self, types: Option<Vec<String>>) -> Subscription {
        let Context { hub, instance, .. } = self.0;
        instance.note_registration("event subscription".into());
        if Arc::ptr_eq(instance, &hub.host) || instance.has_reached(Phase::Stopping) {
            return hub.bus.subscribe(types);
        }
        let subscription = match instance.record.handover.claim(&types) {
            Some(inbox) => Subscription::new(inbox, hub.bus.location.clone()),
            None => hub.bus.subscribe(types),
        };
        instance.subscriptions.add(&subscription);
        subscription
    }
}
