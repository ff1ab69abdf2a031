//! Whether and when a failed model call is made again.

use std::time::Duration;

use hookyard_api::hook::SessionRetry;
use hookyard_api::hook::events::{ModelCall, Retry, RetryDecision};
use hookyard_api::llm::{FailureKind, ModelFailure};
use hookyard_kernel::id;
use serde_json::json;

use super::{Execution, Halt};

/// No hook can go past this attempt.
const LAST_ATTEMPT: u32 = 11;

/// A call that times out has taken minutes, so it gets fewer retries.
const MAX_TIMEOUTS: u32 = 3;

const LONGEST_BACKOFF: Duration = Duration::from_secs(10);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(15 * 60);

/// The failures of one call so far.
#[derive(Default)]
pub(super) struct Retries {
    failures: u32,
    timeouts: u32,
}

/// What the retry policy proposes after a failure.
pub(super) struct Proposal {
    pub attempt: u32,
    pub is_worthwhile: bool,
    pub delay: Duration,
}

impl Retries {
    /// Counts a failure. There is no proposal after the last attempt, nor for a failure that is not the provider's.
    pub fn propose(&mut self, failure: &ModelFailure) -> Option<Proposal> {
        self.failures += 1;
        if failure.kind == FailureKind::Timeout {
            self.timeouts += 1;
        }
        let is_final =
            matches!(failure.kind, FailureKind::Plugin | FailureKind::NoRoute | FailureKind::ContextOverflow);
        if is_final || self.failures >= LAST_ATTEMPT {
            return None;
        }
        let backoff = Duration::from_secs(1 << self.failures).min(LONGEST_BACKOFF).mul_f64(0.8 + 0.4 * fastrand::f64());
        let delay = backoff.max(failure.retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER));
        let is_worthwhile =
            failure.retryable && (failure.kind != FailureKind::Timeout || self.timeouts <= MAX_TIMEOUTS);
        Some(Proposal { attempt: self.failures + 1, is_worthwhile, delay })
    }
}

impl Execution {
    /// Returns when the call is to be made again, and fails if it is not. The `retry` hook may overrule the policy.
    pub(super) async fn wait_to_retry(
        &self,
        retries: &mut Retries,
        call: ModelCall,
        message_id: &str,
        failure: ModelFailure,
    ) -> Result<(), Halt> {
        let Some(Proposal { attempt, is_worthwhile, delay }) = retries.propose(&failure) else {
            return Err(failure.into());
        };
        let proposed_ms = if is_worthwhile { Some(delay.as_millis() as f64) } else { None };
        let decision = RetryDecision { retry: is_worthwhile, delay: proposed_ms };
        let mut event = Retry { error: failure.clone().into(), attempt, decision, call };
        self.until_interrupted(self.ctx.hooks().run(SessionRetry, &mut event)).await??;
        if !event.decision.retry {
            return Err(failure.into());
        }
        let chosen = event.decision.delay.and_then(|delay| Duration::try_from_secs_f64(delay / 1000.0).ok());
        let delay = chosen.unwrap_or(delay);
        let at = id::now().saturating_add(delay.as_millis().try_into().unwrap_or(u64::MAX));
        let data = || json!({ "attempt": attempt, "at": at, "error": event.error });
        self.publish_for_step(message_id, "session.retry.scheduled", data);
        self.until_interrupted(tokio::time::sleep(delay)).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proposals(failure: &ModelFailure) -> Vec<Proposal> {
        let mut retries = Retries::default();
        std::iter::from_fn(|| retries.propose(failure)).collect()
    }

    #[test]
    fn delays_double_up_to_ten_seconds_for_ten_retries() {
        let proposals = proposals(&FailureKind::Internal.because("down"));
        assert_eq!(proposals.iter().map(|proposal| proposal.attempt).collect::<Vec<_>>(), Vec::from_iter(2..=11));
        for (proposal, usual) in proposals.iter().zip([2.0, 4.0, 8.0, 10.0, 10.0]) {
            assert!((0.79..=1.21).contains(&(proposal.delay.as_secs_f64() / usual)));
        }
    }

    #[test]
    fn retry_after_raises_the_delay_up_to_a_quarter_of_an_hour() {
        let asking =
            |secs| ModelFailure { retry_after: Some(Duration::from_secs(secs)), ..FailureKind::RateLimit.because("") };
        assert!(proposals(&asking(0))[0].delay > Duration::from_secs(1));
        assert_eq!(proposals(&asking(30))[0].delay.as_secs(), 30);
        assert_eq!(proposals(&asking(86_400))[0].delay.as_secs(), 900);
    }

    #[test]
    fn timeouts_get_three_retries() {
        let proposals = proposals(&FailureKind::Timeout.because("silent"));
        assert_eq!(proposals.iter().filter(|proposal| proposal.is_worthwhile).count(), 3);
    }
}
