//! The events of a session and of its model calls.

use hookyard_kernel::Object;
use hookyard_kernel::wire::{Shared, SharedList};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use super::{Message, SystemPart, placeholder};
use crate::hook::Event;

/// Names a model.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ModelRef {
    /// Its provider.
    #[serde(rename = "providerID")]
    pub provider_id: String,
    /// Its id there.
    pub id: String,
    /// One of its variants.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
}

/// Which flow a model call belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RequestKind {
    /// The agent loop.
    #[default]
    Primary,
    /// Summarising the history.
    Compaction,
    /// Naming the session.
    Title,
    /// A transient generation.
    Generate,
}

/// Identifies the model call that an event is part of.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ModelCall {
    /// The session.
    #[serde(rename = "sessionID", default = "placeholder::session")]
    pub session_id: String,
    /// The agent.
    #[serde(default = "placeholder::agent")]
    pub agent: String,
    /// The model.
    #[serde(default)]
    pub model: ModelRef,
    /// The flow.
    #[serde(default)]
    pub kind: RequestKind,
    /// Fields of the event that pass through.
    #[serde(flatten)]
    pub extra: Object,
}

/// Implements [`Event`] for events that have a [`ModelCall`] named `call`.
macro_rules! scoped_by_provider {
    ($($event:ty),*) => {$(
        impl crate::hook::Event for $event {
            fn scope(&self) -> Option<&str> {
                Some(&self.call.model.provider_id)
            }
        }
    )*};
}

scoped_by_provider!(ModelRequest, WsHandshake, WsFrame, Retry);

/// When admitted input reaches the model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Delivery {
    /// With the next request.
    #[default]
    Steer,
    /// In a turn of its own, after the one under way.
    Queue,
}

/// What a user says.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Prompt {
    /// The text.
    pub text: String,
    /// Attached files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<PromptFile>,
    /// Fields that pass through, such as `agents` and `skills`.
    #[serde(flatten)]
    pub extra: Object,
}

/// A file attached to a prompt.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PromptFile {
    /// A `file:` or `data:` URL.
    pub uri: String,
    /// What to call it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Fields that pass through.
    #[serde(flatten)]
    pub extra: Object,
}

/// A prompt that is about to be admitted.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PromptEvent {
    /// The session.
    #[serde(rename = "sessionID", default = "placeholder::session")]
    pub session_id: String,
    /// The id that the message will have.
    #[serde(rename = "messageID", default = "placeholder::message")]
    pub message_id: String,
    /// What is said.
    pub prompt: Prompt,
    /// Stored with the message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Object>,
    /// When it reaches the model.
    #[serde(default)]
    pub delivery: Delivery,
    /// Fields that pass through.
    #[serde(flatten)]
    pub extra: Object,
}

impl Event for PromptEvent {}

/// What is about to be sent to a model. Edits count for this request only.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Conversation<R = Value> {
    /// The system prompt.
    #[serde(default)]
    pub system: Vec<SystemPart>,
    /// The history.
    pub messages: SharedList<Message>,
    /// The tools on offer, by the name that the model sees.
    #[serde(default)]
    pub tools: Shared<IndexMap<String, OfferedTool>>,
    /// Generation settings, such as `temperature`, and options for the provider.
    #[serde(default)]
    pub options: Object,
    /// For a title or a compaction: set it to skip the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<R>,
    /// The call.
    #[serde(flatten)]
    pub call: ModelCall,
}

impl<R: Clone + Serialize + DeserializeOwned + Send + Sync + 'static> Event for Conversation<R> {
    fn scope(&self) -> Option<&str> {
        Some(&self.call.model.provider_id)
    }
}

/// A tool as a model is told of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OfferedTool {
    /// What it does.
    pub description: String,
    /// The JSON Schema of its input.
    pub input: Value,
    /// Fields that pass through.
    #[serde(flatten)]
    pub extra: Object,
}

/// What a compaction replaces the history with.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Summary {
    /// The text.
    pub summary: String,
    /// Fields that pass through.
    #[serde(flatten)]
    pub extra: Object,
}

/// Where a model call will go.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ModelRequest {
    /// The provider's base URL.
    #[serde(rename = "baseURL", default, skip_serializing_if = "Option::is_none")]
    pub base_url: Option<String>,
    /// Headers to send.
    #[serde(default)]
    pub headers: IndexMap<String, String>,
    /// The call.
    #[serde(flatten)]
    pub call: ModelCall,
}

/// The WebSocket that a model call will use. A change to either field opens a new one.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct WsHandshake {
    /// Where to connect.
    pub url: String,
    /// The headers of the handshake.
    #[serde(default)]
    pub headers: IndexMap<String, String>,
    /// The call.
    #[serde(flatten)]
    pub call: ModelCall,
}

/// One WebSocket frame.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct WsFrame {
    /// Its text.
    pub frame: String,
    /// The call.
    #[serde(flatten)]
    pub call: ModelCall,
}

/// Why a model call, a tool call or a turn failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    /// Such as `provider.rate-limit`.
    #[serde(rename = "type")]
    pub kind: String,
    /// The cause.
    pub message: String,
    /// The HTTP status, if there was one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// Fields that pass through.
    #[serde(flatten)]
    pub extra: Object,
}

impl Failure {
    /// A failure of this type.
    pub fn new(kind: &str, message: impl Into<String>) -> Self {
        Self { kind: kind.into(), message: message.into(), status: None, extra: Object::new() }
    }
}

/// A failed model call, and what is to be done about it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Retry {
    /// The failure.
    pub error: Failure,
    /// The attempt being proposed; the first retry is 2.
    pub attempt: u32,
    /// Whether to make it.
    pub decision: RetryDecision,
    /// The call.
    #[serde(flatten)]
    pub call: ModelCall,
}

/// Whether to try a model call again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RetryDecision {
    /// Whether to.
    pub retry: bool,
    /// After how many milliseconds. One that is missing or negative stands for the delay first proposed.
    #[serde(default, skip_serializing_if = "Option::is_none", serialize_with = "serialize_option_like_javascript")]
    pub delay: Option<f64>,
}

/// One whole text in a model's answer.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct AnswerText {
    /// The session.
    #[serde(rename = "sessionID", default = "placeholder::session")]
    pub session_id: String,
    /// The answer.
    #[serde(rename = "messageID", default = "placeholder::message")]
    pub message_id: String,
    /// How many texts come before it there.
    #[serde(default)]
    pub ordinal: usize,
    /// The text.
    pub text: String,
    /// Fields that pass through.
    #[serde(flatten)]
    pub extra: Object,
}

impl Event for AnswerText {}

/// A session that has no more to do.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Idle {
    /// The session.
    #[serde(rename = "sessionID", default = "placeholder::session")]
    pub session_id: String,
    /// Work that is still running for it.
    #[serde(default)]
    pub background: Vec<Object>,
    /// Fields that pass through.
    #[serde(flatten)]
    pub extra: Object,
}

impl Event for Idle {}

/// Writes `1000` as JavaScript does, not as `1000.0`, which a reader that wants an integer refuses.
pub(super) fn serialize_like_javascript<S: Serializer>(number: &f64, out: S) -> Result<S::Ok, S::Error> {
    if *number == *number as i64 as f64 { out.serialize_i64(*number as i64) } else { out.serialize_f64(*number) }
}

fn serialize_option_like_javascript<S: Serializer>(number: &Option<f64>, out: S) -> Result<S::Ok, S::Error> {
    serialize_like_javascript(&number.unwrap_or(f64::NAN), out)
}
