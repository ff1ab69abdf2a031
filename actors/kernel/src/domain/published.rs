//! The state of a domain that readers can get without sending its actor a message.
//!
//! It also has everything for which the actor would need the type of the editor.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use arc_swap::ArcSwap;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::watch;

use super::Editor;
use super::replay::{self, Transform};
use crate::Error;
use crate::hub::Hub;
use crate::plugin::Site;

/// A snapshot of any domain. The actor handles only these, so that it is compiled once for all domains.
pub(super) type AnySnapshot = Arc<dyn Any + Send + Sync>;

pub(super) struct Published<E: Editor> {
    pub snapshot: ArcSwap<E::Snapshot>,
    /// The number of the set of plugins in force for which the snapshot is known not to be outdated.
    pub valid_under: AtomicU64,
    pub replays: AtomicU64,
    pub changes: watch::Sender<()>,
    needs: Arc<E::Needs>,
}

impl<E: Editor> Published<E> {
    pub fn new(needs: Arc<E::Needs>) -> Self {
        Self {
            snapshot: ArcSwap::default(),
            valid_under: AtomicU64::new(0),
            replays: AtomicU64::new(0),
            changes: watch::Sender::new(()),
            needs,
        }
    }

    pub fn typed(snapshot: AnySnapshot) -> Arc<E::Snapshot> {
        snapshot.downcast().unwrap_or_else(|_| unreachable!("a domain's actor has only that domain's snapshots"))
    }
}

pub(super) trait AnyPublished: Send + Sync {
    fn site(&self) -> Site;
    fn upstream(&self) -> &'static [&'static str];
    fn current(&self) -> AnySnapshot;
    fn set_valid_under(&self, number: u64);
    /// Runs the transforms on a fresh editor. Without a revision, the result is a preview.
    fn replay(
        self: Arc<Self>,
        hub: Arc<Hub>,
        transforms: Vec<Arc<Transform>>,
        revision: Option<u64>,
    ) -> BoxFuture<'static, Result<AnySnapshot, Error>>;
    /// Publishes a snapshot, and tells whoever follows the domain.
    fn replace(&self, hub: &Hub, snapshot: AnySnapshot);
    /// Leaves an empty snapshot, and tells nobody.
    fn take(&self) -> AnySnapshot;
}

impl<E: Editor> AnyPublished for Published<E> {
    fn site(&self) -> Site {
        Site::Domain(E::NAME)
    }

    fn upstream(&self) -> &'static [&'static str] {
        E::UPSTREAM
    }

    fn current(&self) -> AnySnapshot {
        self.snapshot.load_full()
    }

    fn set_valid_under(&self, number: u64) {
        self.valid_under.store(number, SeqCst);
    }

    fn replay(
        self: Arc<Self>,
        hub: Arc<Hub>,
        transforms: Vec<Arc<Transform>>,
        revision: Option<u64>,
    ) -> BoxFuture<'static, Result<AnySnapshot, Error>> {
        async move {
            let snapshot = replay::run::<E>(hub, &self.needs, transforms, revision).await;
            self.replays.fetch_add(1, Relaxed);
            Ok(Arc::new(snapshot?) as AnySnapshot)
        }
        .boxed()
    }

    fn replace(&self, hub: &Hub, snapshot: AnySnapshot) {
        let snapshot = Self::typed(snapshot);
        let before = self.snapshot.swap(snapshot.clone());
        for domain in hub.domains.downstream(E::NAME) {
            domain.invalidate(!hub.ready.is_cancelled());
        }
        self.changes.send_replace(());
        if let Some(event) = E::second_event(&before, &snapshot) {
            announce(hub, event);
        }
        if let Some(event) = E::EVENT
            && E::differs(&before, &snapshot)
        {
            announce(hub, event);
        }
        // Freeing a large catalog takes milliseconds, and entries may hold a plugin's closures.
        hub.drop_elsewhere(before);
    }

    fn take(&self) -> AnySnapshot {
        self.snapshot.swap(Arc::default())
    }
}

fn announce(hub: &Hub, event: &str) {
    hub.bus.publish(event, || serde_json::json!({}));
}
