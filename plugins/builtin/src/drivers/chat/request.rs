//! Writing a chat request.

use hookyard_api::hook::events::{Message, Part, Role};
use hookyard_api::llm::Request;
use hookyard_kernel::Object;
use serde_json::{Value, json};

use super::{Chat, OPENAI};
use crate::drivers::body::{Dialect, Written};
use crate::drivers::piece::{self, Piece};
use crate::drivers::protocol::{Protocol, compatibility, system_text};

pub fn complete(request: &Request, fields: &mut Object) -> Option<Value> {
    let limit_field = compatibility(&request.route, "maxTokensField").and_then(Value::as_str);
    if let Some(name) = limit_field.or((request.route.package == OPENAI).then_some("max_completion_tokens"))
        && let Some(limit) = fields.shift_remove("max_tokens")
    {
        fields.insert(name.into(), limit);
    }
    if compatibility(&request.route, "streamUsage").is_none_or(|wanted| wanted != false) {
        fields.insert("stream_options".into(), json!({ "include_usage": true }));
    }
    system_text(request).map(|text| json!({ "role": "system", "content": text }))
}

pub fn write(message: &Message, dialect: &Dialect) -> Written<Value> {
    let pieces: Vec<_> = message.content.iter().filter_map(|part| Piece::of(part, dialect)).collect();
    match message.role {
        Role::Tool => results(message, dialect),
        Role::Assistant => Vec::from_iter(assistant(message, piece::joined(&pieces), dialect)).into(),
        _ if pieces.is_empty() => Vec::new().into(),
        role => vec![json!({ "role": role, "content": piece::content(&pieces, part) })].into(),
    }
}

fn assistant(message: &Message, text: String, dialect: &Dialect) -> Option<Value> {
    let calls = Vec::from_iter(message.content.iter().filter_map(|part| {
        let Part::ToolCall { id, name, input, .. } = part else { return None };
        let function = json!({ "name": name, "arguments": piece::arguments(input).to_string() });
        Some(json!({ "id": id, "type": "function", "function": function }))
    }));
    if text.is_empty() && calls.is_empty() {
        return None;
    }
    let mut written = json!({ "role": "assistant", "content": (!text.is_empty()).then_some(text) });
    let thoughts: Vec<_> = message.content.iter().filter_map(|part| piece::reasoning(part, Chat::NAME)).collect();
    if let Some(field) = dialect.reasoning_field.as_deref().or_else(|| thoughts.first()?.1["field"].as_str()) {
        written[field] = thoughts.iter().map(|(text, _)| *text).collect::<String>().into();
    }
    if !calls.is_empty() {
        written["tool_calls"] = calls.into();
    }
    Some(written)
}

/// A tool's message can hold only text, so its files follow in one from the user.
fn results(message: &Message, dialect: &Dialect) -> Written<Value> {
    let (mut items, mut files) = (Vec::new(), Vec::new());
    for each in &message.content {
        let Part::ToolResult { id, result, .. } = each else { continue };
        let pieces = Piece::of_result(result, dialect);
        items.push(json!({ "role": "tool", "tool_call_id": id, "content": piece::joined(&pieces) }));
        files.extend(pieces.iter().filter(|piece| piece.text().is_none()).map(part));
    }
    Written { items, after_results: (!files.is_empty()).then(|| json!({ "role": "user", "content": files })) }
}

fn part(piece: &Piece<'_>) -> Value {
    match piece {
        Piece::Text(text) => json!({ "type": "text", "text": text }),
        Piece::Image { url } => json!({ "type": "image_url", "image_url": { "url": url } }),
        Piece::Pdf { url, name } => json!({ "type": "file", "file": { "filename": name, "file_data": url } }),
    }
}
