//! How long a provider may take.

use std::time::Duration;

use hookyard_kernel::Object;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::Instant;

use super::{FailureKind, ModelFailure};

/// The limits of one call, in milliseconds. In the settings, `false` lifts one.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Timeouts {
    whole: Option<u64>,
    header: Option<u64>,
    chunk: Option<u64>,
}

impl Timeouts {
    pub(super) fn of(settings: &Object) -> Result<Self, String> {
        let read = |name: &str, default: u64| match settings.get(name) {
            None | Some(Value::Null) => Ok(Some(default)),
            Some(Value::Bool(false)) => Ok(None),
            Some(other) => match other.as_f64() {
                Some(limit) if limit > 0.0 => Ok(Some(limit.ceil() as u64)),
                _ => Err(format!("settings.{name}: expected a positive number of milliseconds, or false")),
            },
        };
        Ok(Self {
            whole: read("timeout", 3_600_000)?,
            header: read("headerTimeout", 300_000)?,
            chunk: read("chunkTimeout", 300_000)?,
        })
    }

    /// Waits for a provider to begin its response.
    pub async fn header<T>(self, work: impl Future<Output = Result<T, ModelFailure>>) -> Result<T, ModelFailure> {
        Deadline::start(self.header).limit("the provider did not respond within", "headerTimeout", work).await
    }

    /// Waits for more of a response.
    pub async fn chunk<T>(self, work: impl Future<Output = Result<T, ModelFailure>>) -> Result<T, ModelFailure> {
        Deadline::start(self.chunk).limit("the provider sent nothing for", "chunkTimeout", work).await
    }

    pub(super) fn start(self) -> Deadline {
        Deadline::start(self.whole)
    }
}

/// A time limit that has begun: its length in milliseconds and its end. `None` stands for no limit.
#[derive(Clone, Copy)]
pub(super) struct Deadline(Option<(u64, Instant)>);

impl Deadline {
    fn start(limit: Option<u64>) -> Self {
        let Some(limit) = limit else { return Self(None) };
        // A limit that is too long to represent is the same as none.
        let end = Instant::now().checked_add(Duration::from_millis(limit));
        Self(end.map(|end| (limit, end)))
    }

    pub async fn whole<T>(self, work: impl Future<Output = Result<T, ModelFailure>>) -> Result<T, ModelFailure> {
        self.limit("the answer was not complete within", "timeout", work).await
    }

    async fn limit<T>(
        self,
        what: &str,
        setting: &str,
        work: impl Future<Output = Result<T, ModelFailure>>,
    ) -> Result<T, ModelFailure> {
        let Some((limit, end)) = self.0 else { return work.await };
        let late = |_| FailureKind::Timeout.because(format!("{what} {limit} ms (settings.{setting})"));
        tokio::time::timeout_at(end, work).await.map_err(late)?
    }
}
