//! The schedule of an open-loop run.

use std::time::{Duration, Instant};

use spin_sleep::SpinSleeper;

/// The operating system wakes a sleeping thread tens of microseconds late, so each wait ends by spinning.
const SPIN_NS: u32 = 100_000;

/// Says when each call is due, and keeps the generator's own lateness apart from the target's.
pub(crate) struct Pacer {
    began: Instant,
    rate: f64,
    /// When the next call could start if only the target caused delays. Any later start is the generator's own lag.
    free_at: Instant,
}

impl Pacer {
    pub fn new(began: Instant, rate: f64) -> Self {
        Self { began, rate, free_at: began }
    }

    /// Blocks until a call is due, and gives that time, which may be long past.
    pub fn wait_for(&mut self, call: u64) -> Instant {
        let due = self.began + Duration::from_secs_f64(call as f64 / self.rate);
        SpinSleeper::new(SPIN_NS).sleep_until(due);
        self.free_at = self.free_at.max(due);
        due
    }

    /// How late a call that starts at this time is through the generator's own fault.
    pub fn lag(&self, start: Instant) -> Duration {
        start.saturating_duration_since(self.free_at)
    }

    /// Records that the target blocked the generator's thread for `time`.
    pub fn note_blocked(&mut self, time: Duration) {
        self.free_at += time;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lateness_that_the_target_caused_is_not_the_generators() {
        let (began, ms) = (Instant::now() - Duration::from_secs(1), Duration::from_millis(1));
        let mut pacer = Pacer::new(began, 1000.0);
        pacer.wait_for(0);
        pacer.note_blocked(50 * ms);
        assert_eq!(pacer.wait_for(1), began + ms);
        assert_eq!(pacer.lag(began + 50 * ms), Duration::ZERO);
        assert_eq!(pacer.lag(began + 53 * ms), 3 * ms);
    }
}
