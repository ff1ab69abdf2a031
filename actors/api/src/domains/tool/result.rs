//! The result or the error of a tool call.

use std::fmt;

use hookyard_kernel::{Error, ErrorKind, Object};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Schema;

/// What a tool returns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolResult {
    /// Typed data. If there is no content, the model gets this as JSON text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    /// What the model gets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<Display>,
    /// Stored with the call, but not shown to the model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Object>,
    /// Fields that pass through.
    #[serde(flatten)]
    pub extra: Object,
}

/// The content of a result, in either of the forms that plugins write.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a string, or a list of text and file parts")]
pub enum Display {
    /// One text.
    Text(String),
    /// Texts and files.
    Parts(Vec<Content>),
}

/// A piece of a result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Content {
    /// Text.
    Text {
        /// The text.
        text: String,
    },
    /// A file, such as an image.
    File {
        /// Usually a `data:` URL.
        uri: String,
        /// Its media type.
        mime: String,
        /// What to call it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        name: Option<String>,
    },
}

impl ToolResult {
    /// A result that is one text.
    pub fn text(text: impl Into<String>) -> Self {
        Self { content: Some(Display::Text(text.into())), ..Self::default() }
    }

    /// Converts the content to a list of parts, and gives that list. Without content, the output becomes its one text.
    pub fn parts(&mut self) -> &mut Vec<Content> {
        let output_text = |output: &Value| output.as_str().map_or_else(|| output.to_string(), str::to_owned);
        let parts = match self.content.take() {
            Some(Display::Parts(parts)) => parts,
            Some(Display::Text(text)) => vec![Content::Text { text }],
            None => match &self.output {
                Some(output) => vec![Content::Text { text: output_text(output) }],
                None => Vec::new(),
            },
        };
        match self.content.insert(Display::Parts(parts)) {
            Display::Parts(parts) => parts,
            Display::Text(_) => unreachable!("parts were just put there"),
        }
    }
}

/// What a Rust tool may return: a `String`, a [`Json`] of any type, or a whole [`ToolResult`].
pub trait IntoToolResult: 'static {
    /// The schema of its `output`, if it has one.
    fn schema() -> Option<Schema> {
        None
    }

    /// Makes the result.
    fn into_result(self) -> Result<ToolResult, ToolError>;
}

/// Typed output.
#[derive(Clone, Debug)]
pub struct Json<T>(pub T);

impl IntoToolResult for ToolResult {
    fn into_result(self) -> Result<Self, ToolError> {
        Ok(self)
    }
}

impl IntoToolResult for String {
    fn into_result(self) -> Result<ToolResult, ToolError> {
        Ok(ToolResult::text(self))
    }
}

impl<T: Serialize + JsonSchema + 'static> IntoToolResult for Json<T> {
    fn schema() -> Option<Schema> {
        Some(Schema::of::<T>())
    }

    fn into_result(self) -> Result<ToolResult, ToolError> {
        Ok(ToolResult { output: Some(serde_json::to_value(self.0)?), ..ToolResult::default() })
    }
}

/// A failure that the model is told of: a tool's own, or a guard's refusal. `?` makes one from any error.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolError {
    /// What the model is told.
    pub message: String,
    /// Stored with the call, but not shown to the model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Box<Object>>,
}

impl ToolError {
    /// An error with this message.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), metadata: None }
    }

    /// The failure of a tool call, as `tool.execute.after` sees it.
    pub(super) fn of(error: &Error) -> Self {
        let metadata = error.data().and_then(|data| data["metadata"].as_object()).cloned().map(Box::new);
        Self { message: error.message().to_owned(), metadata }
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl<E: Into<anyhow::Error>> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self::of(&Error::from(error.into()))
    }
}

impl From<ToolError> for Error {
    fn from(error: ToolError) -> Self {
        let rejection = ErrorKind::Rejected.because(error.message);
        match error.metadata {
            Some(metadata) => rejection.with_data(json!({ "metadata": metadata })),
            None => rejection,
        }
    }
}
