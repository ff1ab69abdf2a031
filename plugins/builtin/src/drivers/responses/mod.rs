//! OpenAI's Responses API. Each request carries the whole history, so the provider need store nothing.

mod events;
mod request;

use hookyard_api::hook::events::Message;
use hookyard_api::llm::{ModelFailure, Request};
use hookyard_kernel::Object;
use serde_json::{Value, json};

use super::answer::Answer;
use super::body::{EncodingOptions, Written};
use super::protocol::Protocol;

/// The state of reading one answer.
#[derive(Default)]
pub struct Responses {
    /// Whether the item under way has come in deltas. If not, its text is taken from the finished item.
    has_streamed: bool,
    /// The place of the latest tool call, for servers that leave out `output_index`.
    latest_call: u64,
}

impl Protocol for Responses {
    const NAME: &'static str = "openai-responses";
    const PACKAGES: &'static [(&'static [&'static str], Option<&'static str>)] = &[
        (
            &["@opencode/ai/providers/openai", "@opencode/ai/providers/openai/responses", "@ai-sdk/openai"],
            Some("https://api.openai.com/v1"),
        ),
        (
            &[
                "@opencode/ai/providers/openai-compatible/responses",
                "@opencode/ai/providers/openai-compatible-responses",
            ],
            None,
        ),
    ];
    const PATH: &'static str = "responses";
    const HISTORY: &'static str = "input";
    const OPTIONS: &'static [(&'static str, &'static [&'static str])] = &[
        ("maxOutputTokens", &["max_output_tokens"]),
        ("maxTokens", &["max_output_tokens"]),
        ("temperature", &["temperature"]),
        ("topP", &["top_p"]),
        ("reasoningEffort", &["reasoning", "effort"]),
        ("reasoningSummary", &["reasoning", "summary"]),
        ("textVerbosity", &["text", "verbosity"]),
        ("serviceTier", &["service_tier"]),
        ("promptCacheKey", &["prompt_cache_key"]),
        ("parallelToolCalls", &["parallel_tool_calls"]),
        ("store", &["store"]),
        ("include", &["include"]),
    ];
    const HAS_SOCKET: bool = true;

    fn complete(request: &Request, fields: &mut Object) -> Option<Value> {
        request::complete(request, fields);
        None
    }

    /// Strict mode, which is the default here, would make every optional argument required.
    fn tool(name: &str, description: &str, input: &Value) -> Value {
        json!({ "type": "function", "name": name, "description": description, "parameters": input, "strict": false })
    }

    fn write(message: &Message, encoding: &EncodingOptions) -> Written<Value> {
        request::write(message, encoding).into()
    }

    fn read(&mut self, event: &str, answer: &mut Answer) -> Result<(), ModelFailure> {
        self.read_event(event, answer)
    }
}
