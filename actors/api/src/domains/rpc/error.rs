//! How an RPC call fails.

use std::fmt;

use hookyard_kernel::{Error, ErrorKind};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A failed call: one of the method's declared errors, or one of the host's, whose types start with `rpc.`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RpcError {
    /// Such as `by_zero` or `rpc.unavailable`.
    #[serde(rename = "type")]
    pub kind: String,
    /// The cause, for people.
    pub message: String,
    /// What a declared error carries.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub data: Value,
}

impl RpcError {
    /// Nobody has registered the id, or that plugin is down.
    pub const UNAVAILABLE: &str = "rpc.unavailable";
    /// The service has no such method.
    pub const METHOD_NOT_FOUND: &str = "rpc.method_not_found";
    /// The input does not fit the method's schema.
    pub const INVALID_INPUT: &str = "rpc.invalid_input";
    /// The output does not fit the method's schema.
    pub const INVALID_OUTPUT: &str = "rpc.invalid_output";
    /// The handler failed in a way that it did not declare.
    pub const INTERNAL: &str = "rpc.internal";

    /// An error that the method has [declared](super::Method::error).
    pub fn new(kind: &str, message: impl fmt::Display, data: impl Serialize) -> Self {
        match serde_json::to_value(data) {
            Ok(data) => Self { kind: kind.into(), message: message.to_string(), data },
            Err(cause) => Self::without_data(Self::INTERNAL, cause),
        }
    }

    pub(super) fn without_data(kind: &str, message: impl fmt::Display) -> Self {
        Self { kind: kind.into(), message: message.to_string(), data: Value::Null }
    }
}

impl fmt::Display for RpcError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.kind, self.message)
    }
}

impl std::error::Error for RpcError {}

impl From<Error> for RpcError {
    fn from(error: Error) -> Self {
        let is_down = matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::Crashed);
        Self::without_data(if is_down { Self::UNAVAILABLE } else { Self::INTERNAL }, error)
    }
}

/// The whole RPC error becomes the error's data, so that a caller can still read its type.
impl From<RpcError> for Error {
    fn from(error: RpcError) -> Self {
        let kind = match error.kind.as_str() {
            RpcError::UNAVAILABLE => ErrorKind::Unavailable,
            RpcError::METHOD_NOT_FOUND => ErrorKind::NotFound,
            RpcError::INVALID_INPUT => ErrorKind::Invalid,
            RpcError::INVALID_OUTPUT | RpcError::INTERNAL => ErrorKind::Errored,
            _ => ErrorKind::Rejected,
        };
        kind.because(&error.message).with_data(json!(error))
    }
}
