//! Messages as one text of bounded size.

use hookyard_api::domains::tool::Content;
use hookyard_api::hook::events::{Message, Part, ToolResultValue};
use hookyard_kernel::wire::Shared;

/// Who said what, without reasoning and files.
pub(super) fn of(messages: &[Shared<Message>]) -> String {
    let parts = messages.iter().flat_map(|message| message.content.iter().map(|part| (message.role, part)));
    parts.filter_map(|(role, part)| Some(format!("[{role:?}] {}", text(part)?))).collect::<Vec<_>>().join("\n\n")
}

fn text(part: &Part) -> Option<String> {
    Some(match part {
        Part::Text { text, .. } | Part::ToolResult { result: ToolResultValue::Text(text), .. } => text.clone(),
        Part::ToolCall { name, input, .. } => format!("{name}({input})"),
        Part::ToolResult { result: ToolResultValue::Json(data) | ToolResultValue::Error(data), .. } => data.to_string(),
        Part::ToolResult { result: ToolResultValue::Content(parts), .. } => {
            let texts = parts.iter().map(|part| if let Content::Text { text } = part { text } else { "(a file)" });
            texts.collect::<Vec<_>>().join("\n")
        }
        Part::Media { .. } => "(a file)".into(),
        Part::Reasoning { .. } | Part::Other(_) => return None,
    })
}

/// Leaves out the middle of a text that has more than `bytes`. The beginning has the task, and the end its state.
pub(super) fn shorten(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.into();
    }
    let head = text.floor_char_boundary(bytes / 3);
    let tail = text.ceil_char_boundary(text.len() - bytes * 2 / 3);
    format!("{}\n[{} bytes left out]\n{}", &text[..head], tail - head, &text[tail..])
}
