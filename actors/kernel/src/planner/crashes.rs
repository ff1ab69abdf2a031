//! How long to pause after a crash, and when to call a plugin failed.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use crate::plugin::Supervision;

/// Crashes that are older than this are forgotten.
const WINDOW: Duration = Duration::from_secs(60);

/// Whose fault a crash was.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Blame {
    Plugin,
    /// Another plugin brought down the process that they share.
    Neighbour,
}

/// The recent crashes of one plugin.
#[derive(Default)]
pub(super) struct Crashes {
    times: VecDeque<Duration>,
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
        let pause = if self.failure.is_some() || self.times.len() >= limits.max_crashes {
            self.failure = Some(cause);
            limits.retry
        } else {
            backoff(self.times.len(), limits)
        };
        self.paused_until = now.saturating_add(pause);
        self.awaits_recovery = true;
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
