//! Writing a chat request.

use hookyard_api::hook::events::{Message, Part, Role};
use hookyard_api::llm::Request;
use hookyard_kernel::Object;
use serde_json::{Value, json};

use super::{Chat, OPENAI};
use crate::drivers::body::{EncodingOptions, Written};
use crate::drivers::content::{self, ContentItem};
use crate::drivers::protocol::{Protocol, compatibility, system_text};

pub fn complete(request: &Request, fields: &mut Object) -> Option<Value> {
    let mut limit_field = compatibility(&request.route, "maxTokensField").and_then(Value::as_str);
    if limit_field.is_none() && request.route.package == OPENAI {
        limit_field = Some("max_completion_tokens");
    }
    if let Some(name) = limit_field
        && let Some(limit) = fields.shift_remove("max_tokens")
    {
        fields.insert(name.into(), limit);
    }
    if compatibility(&request.route, "streamUsage").is_none_or(|wanted| wanted != false) {
        fields.insert("stream_options".into(), json!({ "include_usage": true }));
    }
    system_text(request).map(|text| json!({ "role": "system", "content": text }))
}

pub fn write(message: &Message, encoding: &EncodingOptions) -> Written<Value> {
    let contents: Vec<_> = message.content.iter().filter_map(|part| ContentItem::of(part, encoding)).collect();
    match message.role {
        Role::Tool => results(message, encoding),
        Role::Assistant => match assistant(message, content::joined(&contents), encoding) {
            Some(item) => vec![item].into(),
            None => Vec::new().into(),
        },
        _ if contents.is_empty() => Vec::new().into(),
        role => vec![json!({ "role": role, "content": content::text_or_parts(&contents, part) })].into(),
    }
}

fn assistant(message: &Message, text: String, encoding: &EncodingOptions) -> Option<Value> {
    let calls = Vec::from_iter(message.content.iter().filter_map(|part| {
        let Part::ToolCall { id, name, input, .. } = part else { return None };
        let function = json!({ "name": name, "arguments": content::arguments(input).to_string() });
        Some(json!({ "id": id, "type": "function", "function": function }))
    }));
    if text.is_empty() && calls.is_empty() {
        return None;
    }
    let content = if text.is_empty() { Value::Null } else { text.into() };
    let mut written = json!({ "role": "assistant", "content": content });
    let thoughts: Vec<_> = message.content.iter().filter_map(|part| content::reasoning(part, Chat::NAME)).collect();
    if let Some(field) = encoding.reasoning_field.as_deref().or_else(|| thoughts.first()?.1["field"].as_str()) {
        written[field] = thoughts.iter().map(|(text, _)| *text).collect::<String>().into();
    }
    if !calls.is_empty() {
        written["tool_calls"] = calls.into();
    }
    Some(written)
}

/// A tool's message can hold only text, so its files follow in one from the user.
fn results(message: &Message, encoding: &EncodingOptions) -> Written<Value> {
    let mut items = Vec::new();
    let mut files = Vec::new();
    for each in &message.content {
        let Part::ToolResult { id, result, .. } = each else { continue };
        let contents = ContentItem::of_result(result, encoding);
        items.push(json!({ "role": "tool", "tool_call_id": id, "content": content::joined(&contents) }));
        files.extend(contents.iter().filter(|item| item.text().is_none()).map(part));
    }
    let after_results = if files.is_empty() { None } else { Some(json!({ "role": "user", "content": files })) };
    Written { items, after_results }
}

fn part(item: &ContentItem<'_>) -> Value {
    match item {
        ContentItem::Text(text) => json!({ "type": "text", "text": text }),
        ContentItem::Image { url } => json!({ "type": "image_url", "image_url": { "url": url } }),
        ContentItem::Pdf { url, name } => json!({ "type": "file", "file": { "filename": name, "file_data": url } }),
    }
}
