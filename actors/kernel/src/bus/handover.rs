//! What becomes of a plugin's events when it stops.
//!
//! The run that stops gets the events that are queued at that moment. Later ones gather in the same inbox, which the
//! next run takes over by subscribing to the same types. So each event goes to one of the two.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use super::Subscription;
use super::inbox::{Inbox, Reader};

/// How often a stop looks whether the last event has been handled.
const POLL: Duration = Duration::from_millis(2);

/// The most inboxes that wait for one plugin. The oldest makes room.
const MAX_WAITING: usize = 256;

/// The subscriptions of one run of a plugin.
#[derive(Default)]
pub(crate) struct Subscriptions(Mutex<Vec<Weak<Reader>>>);

impl Subscriptions {
    pub(super) fn add(&self, subscription: &Subscription) {
        let mut readers = self.0.lock();
        readers.retain(|reader| reader.strong_count() > 0);
        readers.push(subscription.reader());
    }

    fn open(&self) -> Vec<Arc<Reader>> {
        self.0.lock().iter().filter_map(Weak::upgrade).collect()
    }

    /// Leaves the events from now on to the next run.
    pub fn cut_off(&self, handover: &Handover) {
        self.limit_to(usize::MAX, handover);
    }

    /// Leaves the events that are still queued to the next run too.
    pub fn end(&self, handover: &Handover) {
        self.limit_to(0, handover);
    }

    fn limit_to(&self, most: usize, handover: &Handover) {
        for reader in self.open() {
            if reader.limit_to(most) {
                handover.keep(reader.inbox.clone());
            }
        }
    }

    /// Waits until the events from before the cut-off have been handled. It returns at once if there are none.
    pub async fn until_handled(&self) {
        while !self.open().iter().all(|reader| reader.has_finished()) {
            tokio::time::sleep(POLL).await;
        }
    }

    /// How many events from before the cut-off have not been read.
    pub fn unread(&self) -> usize {
        self.open().iter().map(|reader| reader.unread()).sum()
    }
}

/// The inboxes that wait for a plugin's next run, oldest first.
#[derive(Default)]
pub(crate) struct Handover(Mutex<Vec<Waiting>>);

struct Waiting {
    inbox: Arc<Inbox>,
    /// Whether [`Handover::expire`] has seen it.
    is_due: bool,
}

impl Handover {
    fn keep(&self, inbox: Arc<Inbox>) {
        let mut all = self.0.lock();
        if all.len() == MAX_WAITING {
            all.remove(0);
        }
        all.push(Waiting { inbox, is_due: false });
    }

    pub(super) fn claim(&self, types: &Option<Vec<String>>) -> Option<Arc<Inbox>> {
        let mut all = self.0.lock();
        let index = all.iter().position(|waiting| waiting.inbox.types == *types)?;
        Some(all.remove(index).inbox)
    }

    /// Drops the inboxes that were here at the last call too. So a plugin may subscribe a little after its setup.
    pub fn expire(&self, plugin: &str) {
        let mut all = self.0.lock();
        let lost: usize = all.extract_if(.., |waiting| waiting.is_due).map(|waiting| waiting.inbox.len()).sum();
        all.iter_mut().for_each(|waiting| waiting.is_due = true);
        drop(all);
        if lost > 0 {
            tracing::warn!(plugin, "{lost} events since its stop were dropped, as it has not subscribed to them again");
        }
    }
}
