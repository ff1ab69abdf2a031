//! Writing a Messages request.

use hookyard_api::hook::events::{Message, Part, Role, ToolResultValue};
use hookyard_api::llm::Request;
use hookyard_kernel::Object;
use serde_json::{Value, json};

use super::Messages;
use crate::drivers::body::Dialect;
use crate::drivers::piece::{self, Piece};
use crate::drivers::protocol::Protocol;

/// The API needs a limit. Asking for all that a model can write would leave less room for the history.
const USUAL_OUTPUT: u64 = 32_000;

pub fn complete(request: &Request, fields: &mut Object) {
    let mut budget = 0;
    if let Some(Value::Object(thinking)) = fields.get_mut("thinking") {
        if let Some(tokens) = thinking.shift_remove("budgetTokens") {
            thinking.insert("budget_tokens".into(), tokens);
        }
        budget = thinking.get("budget_tokens").and_then(Value::as_u64).unwrap_or(0);
    }
    let most = Some(request.route.model.limit.output).filter(|limit| *limit > 0).unwrap_or(budget.saturating_add(4096));
    fields.entry("max_tokens").or_insert(most.min(budget.saturating_add(USUAL_OUTPUT)).into());

    let system = request.system.iter().filter_map(|part| block(&Piece::Text(part.text.as_str().into())));
    let mut system: Vec<_> = system.collect();
    mark_for_cache(&mut system);
    fields.extend((!system.is_empty()).then(|| ("system".into(), system.into())));
}

/// The API joins neighbouring messages of one role, so results need not be gathered into one.
pub fn write(message: &Message, dialect: &Dialect) -> Option<Value> {
    let mut blocks: Vec<_> = message.content.iter().filter_map(|part| write_part(part, dialect)).collect();
    let role = if message.role == Role::Assistant { Role::Assistant } else { Role::User };
    if dialect.is_last && role == Role::User {
        mark_for_cache(&mut blocks);
    }
    (!blocks.is_empty()).then(|| json!({ "role": role, "content": blocks }))
}

/// Everything up to a marked block is cached, so the next step pays a fraction for it.
fn mark_for_cache(blocks: &mut [Value]) {
    if let Some(last) = blocks.last_mut() {
        last["cache_control"] = json!({ "type": "ephemeral" });
    }
}

fn write_part(part: &Part, dialect: &Dialect) -> Option<Value> {
    // Another provider may have made the id.
    let plain = |id: &str| id.replace(|one: char| !one.is_ascii_alphanumeric() && one != '-', "_");
    Some(match part {
        Part::Reasoning { .. } => match piece::reasoning(part, Messages::NAME)? {
            (_, native) if native["data"].is_string() => json!({ "type": "redacted_thinking", "data": native["data"] }),
            (text, native) => json!({ "type": "thinking", "thinking": text, "signature": native["signature"] }),
        },
        Part::ToolCall { id, name, input, .. } => {
            json!({ "type": "tool_use", "id": plain(id), "name": name, "input": piece::arguments(input) })
        }
        Part::ToolResult { id, result, .. } => {
            let content: Vec<_> = Piece::of_result(result, dialect).iter().filter_map(block).collect();
            let is_error = matches!(result, ToolResultValue::Error(_));
            json!({ "type": "tool_result", "tool_use_id": plain(id), "content": content, "is_error": is_error })
        }
        _ => block(&Piece::of(part, dialect)?)?,
    })
}

/// The API refuses a text block that is only white space.
fn block(piece: &Piece<'_>) -> Option<Value> {
    let (kind, url) = match piece {
        Piece::Text(text) => return (!text.trim().is_empty()).then(|| json!({ "type": "text", "text": text })),
        Piece::Image { url } => ("image", url),
        Piece::Pdf { url, .. } => ("document", url),
    };
    let source = match url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
        Some((mime, data)) => json!({ "type": "base64", "media_type": mime, "data": data }),
        None => json!({ "type": "url", "url": url }),
    };
    Some(json!({ "type": kind, "source": source }))
}
