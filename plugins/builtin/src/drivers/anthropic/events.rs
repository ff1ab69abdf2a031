//! Reading a Messages stream. The API may add kinds of event and block, which are passed over.

use hookyard_api::llm::{CacheUsage, Finish, ModelFailure, Usage};
use serde::Deserialize;
use serde_json::json;

use super::Messages;
use crate::drivers::answer::{Answer, parse};

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Event {
    MessageStart {
        message: Start,
    },
    ContentBlockStart {
        index: u64,
        content_block: Block,
    },
    ContentBlockDelta {
        index: u64,
        delta: Delta,
    },
    ContentBlockStop {
        index: u64,
    },
    MessageDelta {
        delta: Ending,
        usage: Option<Counts>,
    },
    MessageStop,
    Error,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Start {
    usage: Option<Counts>,
}

#[derive(Deserialize)]
struct Ending {
    stop_reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block {
    Text {
        text: Option<String>,
    },
    Thinking {
        thinking: Option<String>,
        signature: Option<String>,
    },
    RedactedThinking {
        data: String,
    },
    ToolUse {
        id: String,
        name: String,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Delta {
    #[serde(rename = "text_delta")]
    Text { text: String },
    #[serde(rename = "thinking_delta")]
    Thinking { thinking: String },
    #[serde(rename = "signature_delta")]
    Signature { signature: String },
    #[serde(rename = "input_json_delta")]
    Input { partial_json: String },
    #[serde(other)]
    Other,
}

/// Totals so far. One that is left out has not changed.
#[derive(Deserialize)]
struct Counts {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    output_tokens_details: Option<OutputDetails>,
}

#[derive(Deserialize)]
struct OutputDetails {
    thinking_tokens: Option<u64>,
}

impl Messages {
    pub(super) fn read_event(&mut self, text: &str, answer: &mut Answer) -> Result<(), ModelFailure> {
        match parse(text)? {
            Event::MessageStart { message } => update_usage(message.usage, answer),
            Event::ContentBlockStart { index, content_block } => match content_block {
                Block::Text { text } => answer.text(text.unwrap_or_default()),
                Block::Thinking { thinking, signature } => {
                    self.signature = Some(signature.unwrap_or_default());
                    answer.reasoning(thinking.unwrap_or_default());
                }
                Block::RedactedThinking { data } => answer.end_reasoning::<Self>(json!({ "data": data })),
                Block::ToolUse { id, name } => answer.start_call(index, id, name),
                Block::Other => {}
            },
            Event::ContentBlockDelta { index, delta } => match delta {
                Delta::Text { text } => answer.text(text),
                Delta::Thinking { thinking } => answer.reasoning(thinking),
                Delta::Signature { signature } => self.signature = Some(signature),
                Delta::Input { partial_json } => answer.arguments(index, partial_json),
                Delta::Other => {}
            },
            Event::ContentBlockStop { index } => {
                if let Some(signature) = self.signature.take() {
                    answer.end_reasoning::<Self>(json!({ "signature": signature }));
                }
                answer.end_call(index);
            }
            Event::MessageDelta { delta, usage } => {
                update_usage(usage, answer);
                if let Some(reason) = &delta.stop_reason {
                    answer.reason = Some(finish(reason));
                }
            }
            Event::MessageStop => answer.finish(),
            Event::Error => return Err(ModelFailure::of_event(text)),
            Event::Other => {}
        }
        Ok(())
    }
}

fn finish(reason: &str) -> Finish {
    match reason {
        "end_turn" | "stop_sequence" | "pause_turn" => Finish::Stop,
        "max_tokens" | "model_context_window_exceeded" => Finish::Length,
        "tool_use" => Finish::ToolCalls,
        "refusal" => Finish::ContentFilter,
        _ => Finish::Unknown,
    }
}

fn update_usage(counts: Option<Counts>, answer: &mut Answer) {
    let Some(counts) = counts else { return };
    let before = answer.usage.unwrap_or_default();
    let reasoning =
        counts.output_tokens_details.and_then(|details| details.thinking_tokens).unwrap_or(before.reasoning);
    answer.usage = Some(Usage {
        input: counts.input_tokens.unwrap_or(before.input),
        output: counts.output_tokens.map_or(before.output, |total| total.saturating_sub(reasoning)),
        reasoning,
        cache: CacheUsage {
            read: counts.cache_read_input_tokens.unwrap_or(before.cache.read),
            write: counts.cache_creation_input_tokens.unwrap_or(before.cache.write),
        },
    });
}
