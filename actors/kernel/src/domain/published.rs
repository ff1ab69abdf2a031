//! What readers see of a domain without entering its mailbox.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use arc_swap::ArcSwap;
use tokio::sync::watch;

use super::Editor;
use crate::hub::Hub;

pub(super) struct Published<E: Editor> {
    pub snapshot: ArcSwap<E::Snapshot>,
    /// The number of the supervisor's publication under which the snapshot is known not to be outdated.
    pub valid_under: AtomicU64,
    pub replays: AtomicU64,
    pub changes: watch::Sender<()>,
}

impl<E: Editor> Default for Published<E> {
    fn default() -> Self {
        Self {
            snapshot: ArcSwap::default(),
            valid_under: AtomicU64::new(0),
            replays: AtomicU64::new(0),
            changes: watch::Sender::new(()),
        }
    }
}

impl<E: Editor> Published<E> {
    pub fn replace(&self, hub: &Hub, snapshot: Arc<E::Snapshot>) {
        let before = self.snapshot.swap(snapshot.clone());
        for domain in hub.domains.downstream(E::NAME) {
            domain.invalidate(!hub.ready.is_cancelled());
        }
        self.changes.send_replace(());
        let own = E::EVENT.filter(|_| E::differs(&before, &snapshot));
        for event in E::second_event(&before, &snapshot).into_iter().chain(own) {
            hub.bus.publish(event, || serde_json::json!({}));
        }
        // Freeing a large catalog takes milliseconds, and entries may hold a plugin's closures.
        hub.drop_elsewhere(before);
    }
}
