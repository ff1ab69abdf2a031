//! OpenAI's chat completions API, as compatible servers have it.

mod events;
mod request;

use hookyard_api::hook::events::Message;
use hookyard_api::llm::{ModelFailure, Request};
use hookyard_kernel::Object;
use serde_json::{Value, json};

use super::answer::Answer;
use super::body::{EncodingOptions, Written};
use super::protocol::Protocol;

const OPENAI: &str = "@opencode/ai/providers/openai/chat";

/// The state of reading one answer.
#[derive(Default)]
pub struct Chat {
    /// The field in which reasoning is arriving. A server takes it back in the same one.
    reasoning_in: Option<&'static str>,
}

impl Protocol for Chat {
    const NAME: &'static str = "openai-chat";
    const PACKAGES: &'static [(&'static [&'static str], Option<&'static str>)] = &[
        (&["@opencode/ai/providers/openai-compatible", "@ai-sdk/openai-compatible"], None),
        (&[OPENAI], Some("https://api.openai.com/v1")),
        (&["@opencode/ai/providers/cerebras", "@ai-sdk/cerebras"], Some("https://api.cerebras.ai/v1")),
        (&["@opencode/ai/providers/deepinfra", "@ai-sdk/deepinfra"], Some("https://api.deepinfra.com/v1/openai")),
        (&["@opencode/ai/providers/deepseek", "@ai-sdk/deepseek"], Some("https://api.deepseek.com/v1")),
        (&["@opencode/ai/providers/fireworks", "@ai-sdk/fireworks"], Some("https://api.fireworks.ai/inference/v1")),
        (&["@opencode/ai/providers/groq", "@ai-sdk/groq"], Some("https://api.groq.com/openai/v1")),
        (&["@opencode/ai/providers/openrouter", "@openrouter/ai-sdk-provider"], Some("https://openrouter.ai/api/v1")),
        (&["@opencode/ai/providers/togetherai", "@ai-sdk/togetherai"], Some("https://api.together.xyz/v1")),
        (&["@opencode/ai/providers/xai", "@ai-sdk/xai"], Some("https://api.x.ai/v1")),
    ];
    const PATH: &'static str = "chat/completions";
    const HISTORY: &'static str = "messages";
    const OPTIONS: &'static [(&'static str, &'static [&'static str])] = &[
        ("maxOutputTokens", &["max_tokens"]),
        ("maxTokens", &["max_tokens"]),
        ("temperature", &["temperature"]),
        ("topP", &["top_p"]),
        ("frequencyPenalty", &["frequency_penalty"]),
        ("presencePenalty", &["presence_penalty"]),
        ("seed", &["seed"]),
        ("stop", &["stop"]),
        ("reasoningEffort", &["reasoning_effort"]),
        ("textVerbosity", &["verbosity"]),
        ("serviceTier", &["service_tier"]),
        ("promptCacheKey", &["prompt_cache_key"]),
        ("parallelToolCalls", &["parallel_tool_calls"]),
        ("thinking", &["thinking"]),
    ];

    fn complete(request: &Request, fields: &mut Object) -> Option<Value> {
        request::complete(request, fields)
    }

    fn tool(name: &str, description: &str, input: &Value) -> Value {
        json!({ "type": "function", "function": { "name": name, "description": description, "parameters": input } })
    }

    fn write(message: &Message, encoding: &EncodingOptions) -> Written<Value> {
        request::write(message, encoding)
    }

    fn read(&mut self, event: &str, answer: &mut Answer) -> Result<(), ModelFailure> {
        self.read_event(event, answer)
    }

    /// Not every server sends `[DONE]`, but one that has given no finish reason either was cut off.
    fn end(&mut self, answer: &mut Answer) {
        if answer.reason.is_some() {
            self.finish(answer);
        }
    }
}
