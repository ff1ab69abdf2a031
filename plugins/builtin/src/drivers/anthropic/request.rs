//! Writing a Messages request.

use hookyard_api::hook::events::{Message, Part, Role, ToolResultValue};
use hookyard_api::llm::Request;
use hookyard_kernel::Object;
use serde_json::{Value, json};

use super::Messages;
use crate::drivers::body::EncodingOptions;
use crate::drivers::content::{self, ContentItem};
use crate::drivers::protocol::Protocol;

/// The API needs a limit. Asking for all that a model can write would leave less room for the history.
const DEFAULT_MAX_OUTPUT: u64 = 32_000;

pub fn complete(request: &Request, fields: &mut Object) {
    let mut budget = 0;
    if let Some(Value::Object(thinking)) = fields.get_mut("thinking") {
        if let Some(tokens) = thinking.shift_remove("budgetTokens") {
            thinking.insert("budget_tokens".into(), tokens);
        }
        budget = thinking.get("budget_tokens").and_then(Value::as_u64).unwrap_or(0);
    }
    let most = match request.route.model.limit.output {
        0 => budget.saturating_add(4096),
        limit => limit,
    };
    fields.entry("max_tokens").or_insert(most.min(budget.saturating_add(DEFAULT_MAX_OUTPUT)).into());

    let system = request.system.iter().filter_map(|part| block(&ContentItem::Text(part.text.as_str().into())));
    let mut system: Vec<_> = system.collect();
    mark_for_cache(&mut system);
    if !system.is_empty() {
        fields.insert("system".into(), system.into());
    }
}

/// The API joins neighbouring messages of one role, so results need not be gathered into one.
pub fn write(message: &Message, encoding: &EncodingOptions) -> Vec<Value> {
    let mut blocks: Vec<_> = message.content.iter().filter_map(|part| write_part(part, encoding)).collect();
    let role = if message.role == Role::Assistant { Role::Assistant } else { Role::User };
    if encoding.is_last && role == Role::User {
        mark_for_cache(&mut blocks);
    }
    if blocks.is_empty() {
        return Vec::new();
    }
    vec![json!({ "role": role, "content": blocks })]
}

/// Everything up to a marked block is cached, so the next step pays a fraction for it.
fn mark_for_cache(blocks: &mut [Value]) {
    if let Some(last) = blocks.last_mut() {
        last["cache_control"] = json!({ "type": "ephemeral" });
    }
}

fn write_part(part: &Part, encoding: &EncodingOptions) -> Option<Value> {
    // The id may come from another provider, and have characters that this API refuses.
    let plain = |id: &str| id.replace(|one: char| !one.is_ascii_alphanumeric() && one != '-', "_");
    Some(match part {
        Part::Reasoning { .. } => match content::reasoning(part, Messages::NAME)? {
            (_, native) if native["data"].is_string() => json!({ "type": "redacted_thinking", "data": native["data"] }),
            (text, native) => json!({ "type": "thinking", "thinking": text, "signature": native["signature"] }),
        },
        Part::ToolCall { id, name, input, .. } => {
            json!({ "type": "tool_use", "id": plain(id), "name": name, "input": content::arguments(input) })
        }
        Part::ToolResult { id, result, .. } => {
            let content: Vec<_> = ContentItem::of_result(result, encoding).iter().filter_map(block).collect();
            let is_error = matches!(result, ToolResultValue::Error(_));
            json!({ "type": "tool_result", "tool_use_id": plain(id), "content": content, "is_error": is_error })
        }
        _ => block(&ContentItem::of(part, encoding)?)?,
    })
}

/// The API refuses a text block that is only white space.
fn block(item: &ContentItem<'_>) -> Option<Value> {
    let (kind, url) = match item {
        ContentItem::Text(text) if text.trim().is_empty() => return None,
        ContentItem::Text(text) => return Some(json!({ "type": "text", "text": text })),
        ContentItem::Image { url } => ("image", url),
        ContentItem::Pdf { url, .. } => ("document", url),
    };
    let source = match url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
        Some((mime, data)) => json!({ "type": "base64", "media_type": mime, "data": data }),
        None => json!({ "type": "url", "url": url }),
    };
    Some(json!({ "type": kind, "source": source }))
}
