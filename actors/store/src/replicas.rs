//! Runtimes that share one store.
//!
//! The store gives them claims on names, and a way to send each other messages.

use futures::future::BoxFuture;
use futures::stream::BoxStream;
use hookyard_kernel::Error;
use tokio_util::sync::CancellationToken;

use crate::Store;

/// Names a replica for as long as it stays connected. One that connects again has a new name, and no claims.
pub type ReplicaId = i32;

/// What a store that several runtimes can share does for them.
pub trait Replicas: Send + Sync + 'static {
    /// Every notification for this replica from now on. This is called only once.
    fn notifications(&self) -> BoxStream<'static, Notification>;

    /// Queues a message for one replica, or for all others. Messages arrive once each, in the order they were queued.
    fn send(&self, to: Option<ReplicaId>, message: Vec<u8>);

    /// This replica's name, or why it is not connected.
    fn id(&self) -> Result<ReplicaId, Error>;

    /// The other replicas that are connected.
    fn others(&self) -> BoxFuture<'_, Result<Vec<ReplicaId>, Error>>;

    /// Waits until that replica has gone. Fails if this one loses its connection first.
    fn until_gone(&self, of: ReplicaId) -> BoxFuture<'static, Result<(), Error>>;

    /// Takes a name unless another connected replica has it. That ends any earlier claim on the name.
    fn claim<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<Claim, Error>>;
}

/// What the store tells a replica.
pub enum Notification {
    /// Messages from other replicas.
    Messages(Vec<Vec<u8>>),
    /// Some messages for all replicas were lost.
    Gap,
    /// The holder of this name has gone and left its work unfinished. This is repeated until somebody claims it.
    Abandoned(String),
}

/// Who has a name.
pub enum Claim {
    /// This replica, until the guard is dropped or lost.
    Ours(Box<dyn ClaimGuard>),
    /// Another replica.
    Theirs(ReplicaId),
}

/// A claim that this replica holds: while it lasts, no other replica works on that name. Dropping it ends the claim.
pub trait ClaimGuard: Send + Sync {
    /// The store, where a write is refused once the name has been claimed again.
    fn store(&self) -> &Store;

    /// Cancelled when the replica loses its connection, and with it the name.
    fn lost(&self) -> &CancellationToken;

    /// Whether it follows an earlier claim that may have left work undone.
    fn is_inherited(&self) -> bool;

    /// Says whether the work is finished. If it is not when the claim ends, the name is
    /// [abandoned](Notification::Abandoned).
    fn set_finished(&mut self, is_finished: bool);
}
