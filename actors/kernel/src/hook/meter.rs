//! Counters cheap enough to leave on: each thread counts in a cache line of its own, without atomic operations.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;

use crate::ErrorKind;

/// So many calls on each thread are timed before sampling begins.
const ALWAYS_TIMED: u64 = 512;

/// After that, one call in this many is timed.
pub(super) const SAMPLE: u64 = 64;

/// The same for a chain of plain functions, where timing a call costs as much as making thirty.
pub(super) const PLAIN_SAMPLE: u64 = 4096;

/// Timings are kept in four buckets per doubling, from 1 ns to about 18 minutes.
const BUCKETS: usize = 160;

/// Lane 0 is shared by the threads that came after the others ran out.
static LANES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from) + 8);
static FREE_LANES: LazyLock<Mutex<Vec<usize>>> = LazyLock::new(|| Mutex::new((1..*LANES).rev().collect()));

struct Lease(usize);

impl Drop for Lease {
    fn drop(&mut self) {
        FREE_LANES.lock().extend((self.0 != 0).then_some(self.0));
    }
}

thread_local!(static LEASE: Lease = Lease(FREE_LANES.lock().pop().unwrap_or(0)));

/// The current thread's slot in every meter. It must not be kept across an `await`.
#[derive(Clone, Copy)]
pub(crate) struct Lane(usize);

impl Lane {
    #[inline]
    pub fn current() -> Self {
        Self(LEASE.try_with(|lease| lease.0).unwrap_or(0))
    }
}

#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Slot {
    calls: AtomicU64,
    /// Nonzero while the thread is in the plugin's code. The watchdog reads it.
    inside: AtomicU64,
}

impl Slot {
    /// Counts a call, and gives the number of those before it.
    #[inline]
    pub fn count(&self, lane: Lane) -> u64 {
        if lane.0 == 0 {
            self.calls.fetch_add(1, Relaxed)
        } else {
            let before = self.calls.load(Relaxed);
            self.calls.store(before + 1, Relaxed);
            before
        }
    }

    #[inline]
    pub fn set_inside(&self, inside: bool) {
        self.inside.store(inside.into(), Relaxed);
    }
}

/// Whether the call with this number is in the sample.
#[inline]
pub(super) fn is_timed(call: u64, one_in: u64) -> bool {
    call < ALWAYS_TIMED || call.is_multiple_of(one_in)
}

/// Counts the calls on a chain, or on one plugin's stages in it.
pub(crate) struct Meter {
    slots: Box<[Slot]>,
    outcomes: [AtomicU64; ErrorKind::ALL.len()],
    buckets: [AtomicU64; BUCKETS],
    nanos: AtomicU64,
}

impl Default for Meter {
    fn default() -> Self {
        Self {
            slots: (0..*LANES).map(|_| Slot::default()).collect(),
            outcomes: Default::default(),
            buckets: [const { AtomicU64::new(0) }; BUCKETS],
            nanos: AtomicU64::new(0),
        }
    }
}

impl Meter {
    #[inline]
    pub fn slot(&self, lane: Lane) -> &Slot {
        &self.slots[lane.0]
    }

    /// Counts a call on the current thread, and says whether it is one to time.
    #[inline]
    pub fn count(&self) -> bool {
        let lane = Lane::current();
        is_timed(self.slot(lane).count(lane), SAMPLE)
    }

    pub fn count_outcome(&self, kind: ErrorKind) {
        self.outcomes[kind as usize].fetch_add(1, Relaxed);
    }

    pub fn record(&self, time: Duration) {
        let nanos = (time.as_nanos() as u64).max(4);
        let doubling = nanos.ilog2();
        let bucket = doubling as usize * 4 + ((nanos >> (doubling - 2)) & 3) as usize;
        self.buckets[bucket.min(BUCKETS - 1)].fetch_add(1, Relaxed);
        self.nanos.fetch_add(nanos, Relaxed);
    }

    /// The lanes whose threads are in the plugin's code, each with the number of its call.
    pub fn visits(&self) -> impl Iterator<Item = (usize, u64)> {
        let busy = self.slots.iter().enumerate().filter(|(_, slot)| slot.inside.load(Relaxed) != 0);
        busy.map(|(lane, slot)| (lane, slot.calls.load(Relaxed)))
    }

    /// How many calls got an answer from the plugin's code, of whatever kind.
    pub fn answers(&self) -> u64 {
        let calls: u64 = self.slots.iter().map(|slot| slot.calls.load(Relaxed)).sum();
        let unanswered = [ErrorKind::Late, ErrorKind::Crashed, ErrorKind::Unavailable, ErrorKind::Overloaded];
        calls.saturating_sub(unanswered.iter().map(|kind| self.outcomes[*kind as usize].load(Relaxed)).sum())
    }

    pub fn read(&self) -> Reading {
        let limit = |bucket: usize| Duration::from_nanos(((5 + bucket as u64 % 4) << (bucket / 4)) / 4);
        let buckets = self.buckets.iter().enumerate().map(|(bucket, count)| (limit(bucket), count.load(Relaxed)));
        let outcomes = ErrorKind::ALL.into_iter().map(|kind| (kind, self.outcomes[kind as usize].load(Relaxed)));
        Reading {
            calls: self.slots.iter().map(|slot| slot.calls.load(Relaxed)).sum(),
            outcomes: outcomes.filter(|(_, count)| *count > 0).collect(),
            timings: buckets.filter(|(_, count)| *count > 0).collect(),
            timed: Duration::from_nanos(self.nanos.load(Relaxed)),
        }
    }
}

/// The counters of a chain, or of one plugin in it. Every call is counted, but only a sample is timed.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// Every call, whatever came of it.
    pub calls: u64,
    /// The calls that did not pass, by outcome.
    pub outcomes: Vec<(ErrorKind, u64)>,
    /// The sampled timings, as each bucket's upper limit and its count, in ascending order.
    pub timings: Vec<(Duration, u64)>,
    /// The sum of the sampled timings.
    pub timed: Duration,
}

impl Reading {
    /// The time within which this share of the sampled calls ended.
    pub fn percentile(&self, share: f64) -> Duration {
        let mut rest = self.timings.iter().map(|(_, count)| *count).sum::<u64>() as f64 * share;
        let reached = self.timings.iter().find(|(_, count)| {
            rest -= *count as f64;
            rest <= 0.0
        });
        reached.map_or(Duration::ZERO, |(limit, _)| *limit)
    }
}
