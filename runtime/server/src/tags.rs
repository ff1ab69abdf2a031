//! Errors as OpenCode's clients know them: by a `_tag`, with a status that the client expects of the route.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use hookyard::domains::rpc::RpcError;
use hookyard::{Error, ErrorKind};
use serde::Deserialize;
use serde_json::{Value, json};

/// For each kind of thing that can be missing: its tag, and the field that names it.
const MISSING: [(&str, &str, &str); 10] = [
    ("agent", "AgentNotFoundError", "agentID"),
    ("attempt", "IntegrationAttemptNotFoundError", "attemptID"),
    ("command", "CommandNotFoundError", "command"),
    ("integration", "IntegrationNotFoundError", "integrationID"),
    ("integration method", "IntegrationMethodNotFoundError", "methodID"),
    ("permission request", "PermissionNotFoundError", "requestID"),
    ("project", "ProjectNotFoundError", "projectID"),
    ("provider", "ProviderNotFoundError", "providerID"),
    ("session", "SessionNotFoundError", "sessionID"),
    ("terminal", "PtyNotFoundError", "ptyID"),
];

/// hookyard's own `error`, and beside it what OpenCode would have answered.
#[derive(Clone)]
pub(crate) struct Tagged(StatusCode, Value);

impl Tagged {
    pub fn new(status: StatusCode, tag: &str, error: Error) -> Self {
        Self(status, json!({ "_tag": tag, "message": error.to_string(), "error": error }))
    }

    /// The fields of an operation's input that [`Tagged::of`] may repeat in an error.
    pub fn identifiers(input: &Value) -> Value {
        let fields = ["integrationID", "methodID", "model", "name"];
        fields.into_iter().map(|field| (field, input[field].clone())).collect()
    }

    /// How an operation failed. Of its input, only the [`Tagged::identifiers`] are needed.
    pub fn of(operation: &str, input: &Value, error: Error) -> Self {
        use ErrorKind::*;
        if let ("rpc.call", Some(Ok(rpc))) = (operation, error.data().map(RpcError::deserialize)) {
            return Self::of_rpc(rpc, error);
        }
        if let Some(missing) = error.missing().cloned()
            && let Some((_, tag, field)) = MISSING.iter().find(|(what, ..)| *what == missing.what)
        {
            let tagged = Self::new(StatusCode::NOT_FOUND, tag, error).with("integrationID", &input["integrationID"]);
            // The core knows a method by its type and its id together.
            let name = if *field == "methodID" { input[field].clone() } else { missing.name.into() };
            return tagged.with(field, &name);
        }
        match (operation, error.kind()) {
            ("experimental.generate.text", NotFound) if input["model"].is_object() => {
                let (tagged, model) = (Self::new(StatusCode::NOT_FOUND, "ModelNotFoundError", error), &input["model"]);
                tagged.with("providerID", &model["providerID"]).with("modelID", &model["id"])
            }
            ("session.command", Rejected | Errored | Late | Crashed) => {
                Self::new(StatusCode::INTERNAL_SERVER_ERROR, "CommandExecutionError", error)
                    .with("command", &input["name"])
            }
            ("session.prompt", Errored | Late | Crashed) => Self::new(StatusCode::BAD_GATEWAY, "UnknownError", error),
            (_, Invalid) if error.message().starts_with("cursor:") => {
                Self::new(StatusCode::BAD_REQUEST, "InvalidCursorError", error)
            }
            (_, Rejected | Errored | NotFound) if operation.starts_with("worktree.") => {
                let data = json!({ "message": error.to_string() });
                Self::new(StatusCode::BAD_REQUEST, "WorktreeError", error)
                    .with("name", &"WorktreeError".into())
                    .with("data", &data)
            }
            _ => error.into(),
        }
    }

    fn of_rpc(rpc: RpcError, error: Error) -> Self {
        let (status, tag) = match rpc.kind.as_str() {
            RpcError::INTERNAL | RpcError::INVALID_OUTPUT => (StatusCode::INTERNAL_SERVER_ERROR, "RpcInternalError"),
            _ => (StatusCode::BAD_REQUEST, "RpcError"),
        };
        Self::new(status, tag, error).with("type", &rpc.kind.into()).with("data", &rpc.data)
    }

    fn with(mut self, field: &str, value: &Value) -> Self {
        if !value.is_null() {
            self.1[field] = value.clone();
        }
        self
    }
}

/// A client drops the body of a status that it does not expect, and expects 400 of every route.
impl From<Error> for Tagged {
    fn from(error: Error) -> Self {
        use ErrorKind::*;
        let (status, tag) = match error.kind() {
            Invalid | NotFound | Rejected => (StatusCode::BAD_REQUEST, "InvalidRequestError"),
            TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, "InvalidRequestError"),
            Unavailable | Overloaded | Errored | Late | Crashed => {
                (StatusCode::SERVICE_UNAVAILABLE, "ServiceUnavailableError")
            }
        };
        Self::new(status, tag, error)
    }
}

impl IntoResponse for Tagged {
    fn into_response(self) -> Response {
        (self.0, Json(self.1)).into_response()
    }
}
