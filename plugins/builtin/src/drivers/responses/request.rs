//! Writing a Responses request.

use hookyard_api::hook::events::{Message, Part, Role};
use hookyard_api::llm::Request;
use hookyard_kernel::Object;
use serde_json::{Value, json};

use super::Responses;
use crate::drivers::body::Dialect;
use crate::drivers::piece::{self, Piece};
use crate::drivers::protocol::{Protocol, system_text};

pub fn complete(request: &Request, fields: &mut Object) {
    fields.entry("store").or_insert(false.into());
    fields.extend(system_text(request).map(|text| ("instructions".into(), text.into())));
}

pub fn write(message: &Message, dialect: &Dialect) -> Vec<Value> {
    if let Role::System | Role::User = message.role {
        let content: Vec<_> = message.content.iter().filter_map(|each| Piece::of(each, dialect)).collect();
        let item = || json!({ "role": message.role, "content": Vec::from_iter(content.iter().map(part)) });
        return Vec::from_iter((!content.is_empty()).then(item));
    }
    let mut items: Vec<_> = message.content.iter().filter_map(|each| item(each, dialect)).collect();
    // The API refuses reasoning that nothing follows, as an interrupted answer may have.
    while items.pop_if(|last| last["type"] == "reasoning").is_some() {}
    items
}

fn item(each: &Part, dialect: &Dialect) -> Option<Value> {
    Some(match each {
        Part::Text { text, .. } if !text.is_empty() => {
            json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": text }] })
        }
        Part::ToolCall { id, name, input, .. } => {
            let arguments = piece::arguments(input).to_string();
            json!({ "type": "function_call", "call_id": id, "name": name, "arguments": arguments })
        }
        Part::ToolResult { id, result, .. } => {
            let output = piece::content(&Piece::of_result(result, dialect), part);
            json!({ "type": "function_call_output", "call_id": id, "output": output })
        }
        _ => {
            // An id alone names an item that was never stored.
            let (text, native) = piece::reasoning(each, Responses::NAME)?;
            let sealed = native["encrypted_content"].as_str().filter(|sealed| !sealed.is_empty())?;
            let summary = Vec::from_iter((!text.is_empty()).then(|| json!({ "type": "summary_text", "text": text })));
            json!({ "type": "reasoning", "id": native["id"], "summary": summary, "encrypted_content": sealed })
        }
    })
}

fn part(piece: &Piece<'_>) -> Value {
    match piece {
        Piece::Text(text) => json!({ "type": "input_text", "text": text }),
        Piece::Image { url } => json!({ "type": "input_image", "image_url": url, "detail": "auto" }),
        Piece::Pdf { url, name } if url.starts_with("data:") => {
            json!({ "type": "input_file", "filename": name, "file_data": url })
        }
        Piece::Pdf { url, .. } => json!({ "type": "input_file", "file_url": url }),
    }
}
