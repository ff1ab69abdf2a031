//! Anthropic's Messages API.

mod events;
mod request;

use hookyard_api::hook::events::Message;
use hookyard_api::llm::{ModelFailure, Request, Route};
use hookyard_kernel::Object;
use serde_json::{Value, json};

use super::answer::Answer;
use super::body::{EncodingOptions, Written};
use super::protocol::Protocol;

/// The state of reading one answer.
#[derive(Default)]
pub struct Messages {
    /// The signature of the thinking block that is open.
    signature: Option<String>,
}

impl Protocol for Messages {
    const NAME: &'static str = "anthropic-messages";
    const PACKAGES: &'static [(&'static [&'static str], Option<&'static str>)] = &[
        (&["@opencode/ai/providers/anthropic", "@ai-sdk/anthropic"], Some("https://api.anthropic.com/v1")),
        (&["@opencode/ai/providers/anthropic-compatible"], None),
    ];
    const PATH: &'static str = "messages";
    const HISTORY: &'static str = "messages";
    const OPTIONS: &'static [(&'static str, &'static [&'static str])] = &[
        ("maxOutputTokens", &["max_tokens"]),
        ("maxTokens", &["max_tokens"]),
        ("temperature", &["temperature"]),
        ("topP", &["top_p"]),
        ("topK", &["top_k"]),
        ("stop", &["stop_sequences"]),
        ("serviceTier", &["service_tier"]),
        ("thinking", &["thinking"]),
        ("effort", &["output_config", "effort"]),
    ];
    const MARKS_LAST: bool = true;

    fn headers(route: &Route) -> Vec<(&'static str, String)> {
        let mut headers = Vec::new();
        if let Some(key) = &route.key {
            if route.is_token {
                headers.push(("authorization", format!("Bearer {}", key.expose())));
            } else {
                headers.push(("x-api-key", key.expose().into()));
            }
        }
        headers.push(("anthropic-version", "2023-06-01".into()));
        headers
    }

    fn complete(request: &Request, fields: &mut Object) -> Option<Value> {
        request::complete(request, fields);
        None
    }

    fn tool(name: &str, description: &str, input: &Value) -> Value {
        json!({ "name": name, "description": description, "input_schema": input })
    }

    fn write(message: &Message, encoding: &EncodingOptions) -> Written<Value> {
        request::write(message, encoding).into()
    }

    fn read(&mut self, event: &str, answer: &mut Answer) -> Result<(), ModelFailure> {
        self.read_event(event, answer)
    }
}
