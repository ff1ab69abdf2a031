//! Writing a Responses request.

use hookyard_api::hook::events::{Message, Part, Role};
use hookyard_api::llm::Request;
use hookyard_kernel::Object;
use serde_json::{Value, json};

use super::Responses;
use crate::drivers::body::EncodingOptions;
use crate::drivers::content::{self, ContentItem};
use crate::drivers::protocol::{Protocol, system_text};

pub fn complete(request: &Request, fields: &mut Object) {
    fields.entry("store").or_insert(false.into());
    if let Some(text) = system_text(request) {
        fields.insert("instructions".into(), text.into());
    }
}

pub fn write(message: &Message, encoding: &EncodingOptions) -> Vec<Value> {
    if let Role::System | Role::User = message.role {
        let content: Vec<_> = message.content.iter().filter_map(|each| ContentItem::of(each, encoding)).collect();
        if content.is_empty() {
            return Vec::new();
        }
        let content: Vec<_> = content.iter().map(part).collect();
        return vec![json!({ "role": message.role, "content": content })];
    }
    let mut items: Vec<_> = message.content.iter().filter_map(|each| item(each, encoding)).collect();
    // The API refuses reasoning that nothing follows, as an interrupted answer may have.
    while items.pop_if(|last| last["type"] == "reasoning").is_some() {}
    items
}

fn item(each: &Part, encoding: &EncodingOptions) -> Option<Value> {
    Some(match each {
        Part::Text { text, .. } if !text.is_empty() => {
            json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": text }] })
        }
        Part::ToolCall { id, name, input, .. } => {
            let arguments = content::arguments(input).to_string();
            json!({ "type": "function_call", "call_id": id, "name": name, "arguments": arguments })
        }
        Part::ToolResult { id, result, .. } => {
            let output = content::text_or_parts(&ContentItem::of_result(result, encoding), part);
            json!({ "type": "function_call_output", "call_id": id, "output": output })
        }
        _ => {
            // The provider stores nothing, so reasoning can be sent back only with its encrypted content.
            let (text, native) = content::reasoning(each, Responses::NAME)?;
            let encrypted = native["encrypted_content"].as_str().filter(|encrypted| !encrypted.is_empty())?;
            let summary = if text.is_empty() { json!([]) } else { json!([{ "type": "summary_text", "text": text }]) };
            json!({ "type": "reasoning", "id": native["id"], "summary": summary, "encrypted_content": encrypted })
        }
    })
}

fn part(item: &ContentItem<'_>) -> Value {
    match item {
        ContentItem::Text(text) => json!({ "type": "input_text", "text": text }),
        ContentItem::Image { url } => json!({ "type": "input_image", "image_url": url, "detail": "auto" }),
        ContentItem::Pdf { url, name } if url.starts_with("data:") => {
            json!({ "type": "input_file", "filename": name, "file_data": url })
        }
        ContentItem::Pdf { url, .. } => json!({ "type": "input_file", "file_url": url }),
    }
}
