//! What a running tool is given besides its input.

use hookyard_kernel::wire::Callback;
use hookyard_kernel::{Error, Object};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::ToolResult;
use crate::permission::Action;

/// The call that a tool is serving. To cancel the call, the host drops the tool's future.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ToolContext {
    /// The session.
    #[serde(rename = "sessionID")]
    pub session_id: String,
    /// The agent.
    pub agent: String,
    /// The message that made the call.
    #[serde(rename = "messageID")]
    pub message_id: String,
    /// The call's id.
    pub id: String,
    pub(super) host: Callback<HostRequest, Option<ToolResult>>,
    #[serde(skip)]
    pub(super) ended: CancellationToken,
}

/// What a tool can ask of the host.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum HostRequest {
    Progress(Object),
    Permit(Action),
    Call(String, Value),
}

impl ToolContext {
    /// Publishes how far the tool has come, as a `session.tool.progress` event.
    pub async fn progress(&self, update: impl Serialize) -> Result<(), Error> {
        let update = hookyard_kernel::wire::Payload::plain(&update)?.decode()?;
        self.host.call(HostRequest::Progress(update)).await.map(drop)
    }

    /// Checks that the call may do this, asking if the rules say so. An error means that it must not.
    pub async fn permit(&self, action: Action) -> Result<(), Error> {
        self.host.call(HostRequest::Permit(action)).await.map(drop)
    }

    /// Calls another tool, with the same hooks and checks as any call.
    pub async fn call(&self, tool: &str, input: Value) -> Result<ToolResult, Error> {
        self.host.call(HostRequest::Call(tool.into(), input)).await.map(Option::unwrap_or_default)
    }

    /// Waits until the call has been cancelled or has ended. Work that outlives the tool's future can watch this.
    pub async fn cancelled(&self) {
        self.ended.cancelled().await;
    }
}
