//! The memory that all requests under way may use together.
//!
//! Each budget is divided by size, so that large requests only ever compete with other large ones. The budgets are
//! static, because memory belongs to the process and not to one router.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use hookyard::{Error, ErrorKind};
use tokio::sync::{Semaphore, SemaphorePermit};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// A body or a cost up to this size is not counted. The limit on connections bounds what these add up to.
pub(super) const UNCOUNTED: usize = 64 * KIB;

/// A request whose cost is above this is large.
pub(super) const LARGE_COST: usize = 32 * MIB;

/// A body whose length is above this is large.
const LARGE_BODY: usize = 4 * MIB;

/// How long a request waits for memory before it is refused.
const MAX_WAIT: Duration = Duration::from_secs(30);

static SMALL_TRANSFERS: TransferBudget = TransferBudget::new(128 * MIB);
static LARGE_TRANSFERS: TransferBudget = TransferBudget::new(256 * MIB);

static SMALL_WORK: WorkBudget = WorkBudget::new(128 * MIB);
static MEDIUM_WORK: WorkBudget = WorkBudget::new(256 * MIB);
static LARGE_WORK: WorkBudget = WorkBudget::new(512 * MIB);

/// For bodies that are being received, are waiting for their turn, or are being sent back.
struct TransferBudget {
    limit: usize,
    used: AtomicUsize,
}

impl TransferBudget {
    const fn new(limit: usize) -> Self {
        Self { limit, used: AtomicUsize::new(0) }
    }
}

/// Counts the bytes of one body until it is dropped.
///
/// Only bytes that have arrived count, so a slow sender cannot reserve memory by declaring a length.
pub(super) struct Transfer {
    budget: &'static TransferBudget,
    bytes: usize,
}

impl Transfer {
    /// Counts `bytes` of a body of `length` bytes, whether or not there is room for them.
    pub fn count(bytes: usize, length: usize) -> Self {
        let budget = if length > LARGE_BODY { &LARGE_TRANSFERS } else { &SMALL_TRANSFERS };
        budget.used.fetch_add(bytes, Ordering::Relaxed);
        Self { budget, bytes }
    }

    pub fn is_over_budget(&self) -> bool {
        self.budget.used.load(Ordering::Relaxed) > self.budget.limit
    }
}

impl Drop for Transfer {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

/// For requests that are being handled, by their [`hookyard::wire::memory_cost`]. A permit stands for one byte.
struct WorkBudget {
    limit: usize,
    permits: Semaphore,
}

impl WorkBudget {
    const fn new(limit: usize) -> Self {
        Self { limit, permits: Semaphore::const_new(limit) }
    }
}

/// Waits, in order of arrival, until there is memory for a request of this cost. Dropping the permit gives it back.
pub(super) async fn reserve(cost: usize) -> Result<SemaphorePermit<'static>, Error> {
    let budget = if cost > LARGE_COST {
        &LARGE_WORK
    } else if cost > MIB {
        &MEDIUM_WORK
    } else {
        &SMALL_WORK
    };
    // A request that costs more than the whole budget runs alone.
    let permits = cost.min(budget.limit) as u32;
    match tokio::time::timeout(MAX_WAIT, budget.permits.acquire_many(permits)).await {
        Ok(Ok(permit)) => Ok(permit),
        _ => Err(overloaded()),
    }
}

pub(super) fn overloaded() -> Error {
    ErrorKind::Overloaded.because("too many requests of this size are under way; try again later")
}
