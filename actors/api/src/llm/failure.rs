//! Why a model call failed, and whether it is worth making again.

use std::fmt;
use std::time::Duration;

use hookyard_kernel::{Error, ErrorKind, Object};
use serde::{Deserialize, Serialize};

use crate::domains::integration::Secret;
use crate::hook::events::Failure;

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FailureKind {
    /// The provider wants fewer calls.
    RateLimit,
    /// The provider had a fault of its own.
    Internal,
    /// The provider refused the request as it is.
    InvalidRequest,
    /// The conversation does not fit the model. Compact it instead of trying again.
    ContextOverflow,
    /// The credential is missing or was refused.
    Auth,
    /// The account has run out.
    Quota,
    /// The connection failed or was cut.
    Transport,
    /// The provider went silent. This deserves fewer retries than the others.
    Timeout,
    /// The provider's answer is malformed or too large.
    InvalidOutput,
    /// There is no such model, or nothing to call it with.
    NoRoute,
    /// A hook or a driver failed.
    Plugin,
}

impl FailureKind {
    /// The kind that an HTTP status stands for.
    pub fn of_status(status: u16) -> Self {
        match status {
            401 | 403 => Self::Auth,
            402 => Self::Quota,
            429 => Self::RateLimit,
            408 | 409 | 500.. => Self::Internal,
            _ => Self::InvalidRequest,
        }
    }

    /// OpenCode's name for it, which plugins see. OpenCode has no separate names for an overflow or a timeout.
    pub fn name(self) -> &'static str {
        match self {
            Self::RateLimit => "provider.rate-limit",
            Self::Internal => "provider.internal",
            Self::InvalidRequest | Self::ContextOverflow => "provider.invalid-request",
            Self::Auth => "provider.auth",
            Self::Quota => "provider.quota",
            Self::Transport | Self::Timeout => "provider.transport",
            Self::InvalidOutput => "provider.invalid-output",
            Self::NoRoute => "provider.no-route",
            Self::Plugin => "unknown",
        }
    }

    /// A failure of this kind, which is retryable if such failures tend to pass.
    pub fn because(self, message: impl fmt::Display) -> ModelFailure {
        let retryable =
            matches!(self, Self::RateLimit | Self::Internal | Self::Transport | Self::Timeout | Self::InvalidOutput);
        ModelFailure { kind: self, message: message.to_string(), status: None, retryable, retry_after: None }
    }
}

/// A failed model call. It converts to the [`Failure`] that plugins and clients see.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelFailure {
    /// What went wrong.
    pub kind: FailureKind,
    /// The cause.
    pub message: String,
    /// The HTTP status, as `session.http.response` left it.
    pub status: Option<u16>,
    /// Whether the same call may succeed later.
    pub retryable: bool,
    /// How long the provider asked the caller to wait before trying again.
    pub retry_after: Option<Duration>,
}

impl ModelFailure {
    /// The failure for something from a provider that is over [`MAX_ANSWER`](super::MAX_ANSWER).
    pub fn oversized(what: &str) -> Self {
        FailureKind::InvalidOutput.because(format!("{what} is over {} MiB", super::MAX_ANSWER >> 20)).not_retryable()
    }

    /// Says that trying again will not help.
    pub fn not_retryable(self) -> Self {
        Self { retryable: false, ..self }
    }

    /// Hides a credential that a provider has quoted. Placeholders such as `x` are too short to look for.
    pub(super) fn redact(mut self, credential: Option<&Secret>) -> Self {
        if let Some(credential) = credential.filter(|credential| credential.expose().len() >= 6) {
            self.message = credential.redact(&self.message);
        }
        self
    }
}

impl fmt::Display for ModelFailure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for ModelFailure {}

impl From<Error> for ModelFailure {
    fn from(error: Error) -> Self {
        FailureKind::Plugin.because(error)
    }
}

/// For a caller that wanted only the answer. The error's data is the [`Failure`].
impl From<ModelFailure> for Error {
    fn from(failure: ModelFailure) -> Self {
        let kind = match failure.kind {
            FailureKind::NoRoute => ErrorKind::NotFound,
            FailureKind::Plugin => ErrorKind::Errored,
            _ => ErrorKind::Unavailable,
        };
        kind.because(&failure).with_data(serde_json::json!(Failure::from(failure)))
    }
}

impl From<ModelFailure> for Failure {
    fn from(ModelFailure { kind, message, status, retry_after, .. }: ModelFailure) -> Self {
        let mut extra = Object::new();
        if let Some(wait) = retry_after {
            extra.insert("retryAfterMs".into(), (wait.as_millis() as u64).into());
        }
        Self { kind: kind.name().into(), message, status, extra }
    }
}
