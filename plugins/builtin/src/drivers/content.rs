//! The texts and files of a message, in the few forms that every protocol has.

use std::borrow::Cow;

use hookyard_api::domains::tool::Content;
use hookyard_api::hook::events::{Part, ToolResultValue};
use serde_json::{Value, json};

use super::body::EncodingOptions;

/// Something for a model to read. A file's `url` is usually a `data:` URL.
pub enum ContentItem<'a> {
    Text(Cow<'a, str>),
    Image { url: Cow<'a, str> },
    Pdf { url: Cow<'a, str>, name: &'a str },
}

impl<'a> ContentItem<'a> {
    /// The item for a text or a file. Empty text gives none, since providers refuse it.
    pub fn of(part: &'a Part, encoding: &EncodingOptions) -> Option<Self> {
        match part {
            Part::Text { text, .. } if !text.is_empty() => Some(Self::Text(text.into())),
            Part::Media { media_type, media, filename, .. } => {
                // Base64 has no colon.
                let url =
                    if media.contains(':') { media.into() } else { format!("data:{media_type};base64,{media}").into() };
                Some(Self::file(media_type, url, filename.as_deref(), encoding))
            }
            _ => None,
        }
    }

    /// The contents of a tool's result.
    pub fn of_result(result: &'a ToolResultValue, encoding: &EncodingOptions) -> Vec<Self> {
        use ToolResultValue::{Error, Json, Text};
        match result {
            Text(text) | Json(Value::String(text)) | Error(Value::String(text)) => vec![Self::Text(text.into())],
            Json(value) | Error(value) => vec![Self::Text(value.to_string().into())],
            ToolResultValue::Content(parts) => Vec::from_iter(parts.iter().map(|part| match part {
                Content::Text { text } => Self::Text(text.into()),
                Content::File { uri, mime, name } => Self::file(mime, uri.into(), name.as_deref(), encoding),
            })),
        }
    }

    /// A file that the model cannot take becomes a note. Sent as it is, it would fail every later request too.
    fn file(mime: &str, url: Cow<'a, str>, name: Option<&'a str>, encoding: &EncodingOptions) -> Self {
        let name = name.unwrap_or("attachment");
        match mime {
            "image/png" | "image/jpeg" | "image/gif" | "image/webp" if encoding.images => Self::Image { url },
            "application/pdf" if encoding.pdfs => Self::Pdf { url, name },
            _ => Self::Text(format!("[{name} was left out: this model cannot read {mime}]").into()),
        }
    }

    /// Its text, unless it is a file.
    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

/// The texts among the contents, as one.
pub fn joined(contents: &[ContentItem<'_>]) -> String {
    contents.iter().filter_map(ContentItem::text).collect::<Vec<_>>().join("\n")
}

/// One string if there is only text, which every server takes, and otherwise a list of parts.
pub fn text_or_parts(contents: &[ContentItem<'_>], part: fn(&ContentItem<'_>) -> Value) -> Value {
    if contents.iter().all(|item| item.text().is_some()) {
        joined(contents).into()
    } else {
        contents.iter().map(part).collect()
    }
}

/// The arguments of a past call. Providers refuse a history in which they are not an object.
pub fn arguments(input: &Value) -> Cow<'_, Value> {
    if input.is_object() { Cow::Borrowed(input) } else { Cow::Owned(json!({})) }
}

/// The text of a reasoning part, and what the protocol of this name asked to have back with it.
pub fn reasoning<'a>(part: &'a Part, protocol: &str) -> Option<(&'a str, &'a Value)> {
    let Part::Reasoning { text, extra } = part else { return None };
    Some((text, extra.get("native")?.get(protocol)?))
}
