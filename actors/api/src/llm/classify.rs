//! Making sense of what a provider says when a call fails.

use std::time::{Duration, SystemTime};

use serde_json::Value;

use super::{FailureKind, ModelFailure};
use crate::domains::provider::Headers;

/// How providers say, in a code or a message, that a conversation does not fit.
const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "context length",
    "context window",
    "context size",
    "context limit",
    "prompt is too long",
    "input is too long",
    "maximum prompt length",
    "input token count",
    "reduce the length of the messages",
];

/// The start of a provider's text, on one line, for a failure's message.
pub fn excerpt(text: &str) -> String {
    text.trim().chars().take(1000).map(|one| if one.is_control() { ' ' } else { one }).collect()
}

impl ModelFailure {
    /// The failure for a response whose status is not a success.
    pub fn of_response(status: u16, headers: &Headers, body: &str) -> Self {
        let mut failure = classify(Some(status), body);
        failure.message = match status {
            300..400 => {
                format!("the provider answered {status}, a redirect, which is never followed; check settings.baseURL")
            }
            _ if failure.message.is_empty() => format!("the provider answered {status}"),
            _ => format!("the provider answered {status}: {}", failure.message),
        };
        failure.retry_after = retry_after(headers);
        if let Some(Ok(advice)) = headers.get("x-should-retry").map(|advice| advice.parse::<bool>()) {
            failure.retryable = advice && failure.kind != FailureKind::ContextOverflow;
        }
        failure
    }

    /// The failure for an error that arrives in the middle of a stream.
    pub fn of_event(event: &str) -> Self {
        classify(None, event)
    }
}

fn classify(status: Option<u16>, text: &str) -> ModelFailure {
    let whole: Value = serde_json::from_str(text).unwrap_or_default();
    let places = ["/response/error", "/error", "/0/error"].map(|place| whole.pointer(place));
    let error = places.into_iter().flatten().next().unwrap_or(&whole);
    let message = [&error["message"], error, &error["detail"]].into_iter().find_map(Value::as_str).unwrap_or(text);
    let message = excerpt(message);
    let quoted = [&whole["status"], &error["code"]].into_iter().find_map(|code| u16::try_from(code.as_u64()?).ok());
    let status = status.or(quoted.filter(|status| (400..600).contains(status)));
    let codes: Vec<_> = [&error["code"], &error["type"]].into_iter().filter_map(Value::as_str).collect();

    // The status decides, except for these two kinds of code. For example, an exhausted quota comes with 429 but is no
    // rate limit.
    let kind = match (codes.iter().find_map(|code| kind_of_code(code)), status) {
        (Some(kind @ (FailureKind::Quota | FailureKind::Transport)), _) => kind,
        (_, Some(status)) => FailureKind::of_status(status),
        (kind, None) => kind.unwrap_or(FailureKind::Internal),
    };
    let words = format!("{} {message}", codes.join(" ")).to_lowercase();
    let overflows = matches!(kind, FailureKind::InvalidRequest | FailureKind::Internal)
        && OVERFLOW.iter().any(|phrase| words.contains(phrase));
    let kind = if overflows { FailureKind::ContextOverflow } else { kind };
    ModelFailure { status, ..kind.because(message) }
}

fn kind_of_code(code: &str) -> Option<FailureKind> {
    Some(match code {
        "insufficient_quota" | "credit_balance_exhausted" | "billing_error" => FailureKind::Quota,
        "rate_limit_error" | "rate_limit_exceeded" => FailureKind::RateLimit,
        "authentication_error" | "permission_error" | "invalid_api_key" => FailureKind::Auth,
        "not_found_error" | "model_not_found" | "request_too_large" => FailureKind::InvalidRequest,
        "websocket_connection_limit_reached" => FailureKind::Transport,
        _ if code.starts_with("invalid_") || code.contains("policy") => FailureKind::InvalidRequest,
        _ => return None,
    })
}

/// `retry-after-ms`, which OpenAI's and Anthropic's own clients prefer, or `retry-after` in seconds or as a date.
fn retry_after(headers: &Headers) -> Option<Duration> {
    let number = |name: &str| headers.get(name)?.parse::<f64>().ok();
    if let Some(millis) = number("retry-after-ms")
        && let Ok(wait) = Duration::try_from_secs_f64(millis / 1000.0)
    {
        return Some(wait);
    }
    if let Some(seconds) = number("retry-after")
        && let Ok(wait) = Duration::try_from_secs_f64(seconds)
    {
        return Some(wait);
    }
    let date = httpdate::parse_http_date(headers.get("retry-after")?).ok()?;
    date.duration_since(SystemTime::now()).ok()
}
