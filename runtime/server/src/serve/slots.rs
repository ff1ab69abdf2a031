//! The limit on connections, and the choice of which one to close when it is reached.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

/// A new connection is safe for a while, so that a caller has time to send its password. The time grows with the number
/// of anonymous connections, so that they are replaced just as fast when only a few slots are left for them.
const GRACE_PER_CONNECTION: Duration = Duration::from_millis(2);
const MAX_GRACE: Duration = Duration::from_millis(250);

/// How long to wait for a connection to close before looking for one again.
const RETRY: Duration = Duration::from_millis(2);

/// There is one slot for each connection that may be open.
pub(super) struct Slots {
    limit: u32,
    free: Arc<Semaphore>,
    open: Arc<Mutex<Open>>,
    next_id: u64,
    /// Cancelling this asks every connection to close after its current request.
    stopping: CancellationToken,
}

/// The connections that can be closed to make room. Ids ascend, so the first of each map is the oldest.
#[derive(Default)]
struct Open {
    /// When each was accepted, and its [`Slot::close_now`].
    anonymous: BTreeMap<u64, (Instant, CancellationToken)>,
    /// The [`Slot::close_when_idle`] of each that has not been asked to close yet.
    authenticated: BTreeMap<u64, CancellationToken>,
}

/// One connection's slot, which is free again when this is dropped.
pub(super) struct Slot {
    pub close_now: CancellationToken,
    pub close_when_idle: CancellationToken,
    id: u64,
    open: Arc<Mutex<Open>>,
    _permit: OwnedSemaphorePermit,
}

impl Slots {
    pub fn new(limit: u32) -> Self {
        let free = Arc::new(Semaphore::new(limit as usize));
        Self { limit, free, open: Arc::default(), next_id: 0, stopping: CancellationToken::new() }
    }

    /// Finds a slot for a new connection. If none is free, it has another connection closed.
    pub async fn take(&mut self) -> Slot {
        let permit = loop {
            if self.free.available_permits() == 0 {
                self.open.lock().close_one();
            }
            if let Ok(Ok(permit)) = timeout(RETRY, self.free.clone().acquire_owned()).await {
                break permit;
            }
        };
        self.next_id += 1;
        let slot = Slot {
            close_now: CancellationToken::new(),
            close_when_idle: self.stopping.child_token(),
            id: self.next_id,
            open: self.open.clone(),
            _permit: permit,
        };
        self.open.lock().anonymous.insert(slot.id, (Instant::now(), slot.close_now.clone()));
        slot
    }

    /// Lets the requests under way finish, and waits until every connection has closed.
    pub async fn close_all(self) {
        self.stopping.cancel();
        let _all = self.free.acquire_many(self.limit).await;
    }
}

impl Open {
    /// A connection that has shown the password is chosen only if all have, and then its request is not cut short.
    fn close_one(&mut self) {
        if let Some((_, (accepted, close_now))) = self.anonymous.first_key_value() {
            let grace = MAX_GRACE.min(GRACE_PER_CONNECTION * self.anonymous.len() as u32);
            if accepted.elapsed() >= grace {
                close_now.cancel();
            }
        } else if let Some((_, close_when_idle)) = self.authenticated.pop_first() {
            close_when_idle.cancel();
        }
    }
}

impl Slot {
    /// Notes that a request on this connection had the password.
    pub fn mark_authenticated(&self) {
        let mut open = self.open.lock();
        open.anonymous.remove(&self.id);
        open.authenticated.insert(self.id, self.close_when_idle.clone());
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut open = self.open.lock();
        open.anonymous.remove(&self.id);
        open.authenticated.remove(&self.id);
    }
}
