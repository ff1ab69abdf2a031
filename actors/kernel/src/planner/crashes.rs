//! How long to pause after a crash, and when to call a plugin failed.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use crate::plugin::Supervision;

/// Crashes that are older than this are forgotten.
const WINDOW: Duration = Duration::from_secs(60);

/// The longest pause after a crash that a call provoked. Every other caller waits through it.
const MAX_PAUSE_AFTER_CALL: Duration = Duration::from_millis(500);

/// A plugin answers nothing once calls have crashed it this many times `max_crashes` with no answer in between.
///
/// A few bad events in a row must not be enough, since they say nothing of how it would treat a good one.
const UNANSWERED_FACTOR: usize = 4;

/// Whose fault a crash was.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Blame {
    Plugin,
    /// Another plugin brought down the process that they share.
    Neighbour,
    /// A call may have provoked it.
    Call {
        /// Whether the run had answered any call.
        has_answered: bool,
    },
}

/// The recent crashes of one plugin.
#[derive(Default)]
pub(super) struct Crashes {
    times: VecDeque<Duration>,
    /// How many runs in a row calls have crashed before they had answered any.
    unanswered: usize,
    /// The last cause, once there have been too many. It stays until a run is in force again.
    pub failure: Option<Arc<str>>,
    pub paused_until: Duration,
    /// Whether the last run crashed, and no other has been started since.
    pub awaits_recovery: bool,
}

impl Crashes {
    pub fn record(&mut self, cause: Arc<str>, blame: Blame, limits: &Supervision, now: Duration) {
        self.times.retain(|time| *time + WINDOW >= now);
        if blame == Blame::Plugin {
            self.times.push_back(now);
        }
        let pause = if let Blame::Call { has_answered } = blame {
            self.pause_after_call(cause, has_answered, limits)
        } else if self.failure.is_some() || self.times.len() >= limits.max_crashes {
            self.failure = Some(cause);
            limits.retry
        } else {
            backoff(self.times.len(), limits)
        };
        self.paused_until = now.saturating_add(pause);
        self.awaits_recovery = true;
    }

    /// Even a plugin that answers nothing is soon tried again, because only a call can show that it does answer.
    fn pause_after_call(&mut self, cause: Arc<str>, has_answered: bool, limits: &Supervision) -> Duration {
        self.unanswered = if has_answered { 0 } else { self.unanswered + 1 };
        if self.unanswered >= limits.max_crashes.saturating_mul(UNANSWERED_FACTOR) {
            self.failure = Some(cause);
            return limits.retry.min(MAX_PAUSE_AFTER_CALL);
        }
        backoff(self.unanswered, limits).min(limits.backoff).min(MAX_PAUSE_AFTER_CALL)
    }

    /// Ends the pause and resets the count. A failed plugin stays failed until it is in force.
    pub fn forget(&mut self) {
        *self = Self { failure: self.failure.take(), ..Self::default() };
    }
}

/// There is no pause after the first crash. After the second it is `backoff`, and it doubles from there.
fn backoff(crashes: usize, limits: &Supervision) -> Duration {
    match crashes.checked_sub(2) {
        Some(doublings) => limits.backoff.saturating_mul(1 << doublings.min(16)).min(limits.retry),
        None => Duration::ZERO,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_fail_a_plugin_only_if_it_answers_nothing_and_never_for_a_second() {
        let (mut crashes, limits) = (Crashes::default(), Supervision::default());
        let mut is_failed_after = |has_answered| {
            crashes.record("boom".into(), Blame::Call { has_answered }, &limits, Duration::ZERO);
            assert!(crashes.paused_until < Duration::from_secs(1));
            crashes.failure.is_some()
        };
        for _ in 0..10 {
            assert!(!is_failed_after(true));
            assert!((0..19).all(|_| !is_failed_after(false)));
        }
        assert!(is_failed_after(false));
    }
}
