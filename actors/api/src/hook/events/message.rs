//! A conversation as it is sent to a model, whichever provider serves it.

use hookyard_kernel::Object;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A piece of the system prompt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SystemPart {
    /// The text.
    pub text: String,
    /// Fields that pass through, `type` among them.
    #[serde(flatten)]
    pub extra: Object,
}

impl SystemPart {
    /// A part with this text.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), extra: Object::from_iter([("type".into(), "text".into())]) }
    }
}

/// Who a message is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Instructions in the middle of the conversation.
    System,
    /// The user, or a plugin speaking as one.
    User,
    /// The model.
    Assistant,
    /// The results of the model's tool calls.
    Tool,
}

/// One message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Message {
    /// The stored message that it was made from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Who it is from.
    pub role: Role,
    /// What it says.
    pub content: Vec<Part>,
    /// Fields that pass through.
    #[serde(flatten)]
    pub extra: Object,
}

impl Message {
    /// A message with these parts.
    pub fn new(role: Role, content: Vec<Part>) -> Self {
        Self { id: None, role, content, extra: Object::new() }
    }

    /// A message with one text.
    pub fn text(role: Role, text: impl Into<String>) -> Self {
        Self::new(role, vec![Part::Text { text: text.into(), extra: Object::new() }])
    }
}

/// A piece of a message. Each has `extra`, the fields that pass through.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
#[expect(missing_docs, reason = "the fields are named for what they hold")]
pub enum Part {
    /// Plain text.
    Text {
        text: String,
        #[serde(flatten)]
        extra: Object,
    },
    /// The model's reasoning. What a provider needs to have it back, such as a signature, is in `extra.native`.
    Reasoning {
        text: String,
        #[serde(flatten)]
        extra: Object,
    },
    /// An image or another file. `media` is base64, or a URL.
    Media {
        media_type: String,
        media: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        filename: Option<String>,
        #[serde(flatten)]
        extra: Object,
    },
    /// A call that the model made.
    ToolCall {
        id: String,
        name: String,
        #[serde(default)]
        input: Value,
        #[serde(flatten)]
        extra: Object,
    },
    /// The answer to the call with this id.
    ToolResult {
        id: String,
        name: String,
        result: ToolResultValue,
        #[serde(flatten)]
        extra: Object,
    },
    /// A part of another kind, which passes through.
    #[serde(untagged)]
    Other(#[serde(deserialize_with = "another_kind")] Object),
}

/// Accepts only a part of an unknown kind. Otherwise a malformed part of a known kind would be read as [`Part::Other`],
/// and dropped without an error.
fn another_kind<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Object, D::Error> {
    let part = Object::deserialize(input)?;
    match part.get("type").and_then(Value::as_str) {
        None | Some("text" | "reasoning" | "tool-call" | "tool-result") => {
            Err(serde::de::Error::custom("malformed part"))
        }
        Some(_) => Ok(part),
    }
}

/// What a tool call came to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", content = "value", rename_all = "lowercase")]
pub enum ToolResultValue {
    /// Text.
    Text(String),
    /// Data.
    Json(Value),
    /// A failure.
    Error(Value),
    /// Texts and files.
    Content(Vec<crate::domains::tool::Content>),
}
