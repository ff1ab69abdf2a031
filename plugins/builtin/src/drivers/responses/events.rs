//! Reading a Responses stream, which is the same over HTTP and over a WebSocket.

use hookyard_api::llm::{Finish, ModelFailure};
use serde::Deserialize;
use serde_json::json;

use super::Responses;
use crate::drivers::answer::{Answer, OpenAiUsage, parse};

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Event {
    #[serde(rename = "response.output_item.added")]
    Added { output_index: Option<u64>, item: Item },
    #[serde(rename = "response.output_item.done")]
    Done { output_index: Option<u64>, item: Item },
    #[serde(rename = "response.output_text.delta", alias = "response.refusal.delta")]
    Text { delta: String },
    #[serde(rename = "response.reasoning_summary_text.delta", alias = "response.reasoning_text.delta")]
    Reasoning { delta: String },
    #[serde(rename = "response.reasoning_summary_part.added")]
    Paragraph,
    #[serde(rename = "response.function_call_arguments.delta")]
    Arguments { output_index: Option<u64>, delta: String },
    #[serde(rename = "response.completed", alias = "response.incomplete")]
    Ended { response: Response },
    #[serde(rename = "error", alias = "response.failed")]
    Failed,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item {
    Message {
        content: Option<Vec<Text>>,
    },
    Reasoning {
        id: Option<String>,
        encrypted_content: Option<String>,
        summary: Option<Vec<Text>>,
    },
    FunctionCall {
        call_id: String,
        name: String,
        arguments: Option<String>,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Text {
    #[serde(alias = "refusal")]
    text: Option<String>,
}

#[derive(Deserialize)]
struct Response {
    usage: Option<OpenAiUsage>,
    incomplete_details: Option<Incomplete>,
}

#[derive(Deserialize)]
struct Incomplete {
    reason: Option<String>,
}

impl Responses {
    pub(super) fn read_event(&mut self, text: &str, answer: &mut Answer) -> Result<(), ModelFailure> {
        match parse(text)? {
            Event::Added { output_index, item: Item::FunctionCall { call_id, name, .. } } => {
                self.latest_call = output_index.unwrap_or(self.latest_call.wrapping_add(1));
                answer.start_call(self.latest_call, call_id, name);
            }
            Event::Added { .. } => self.has_streamed = false,
            Event::Done { output_index, item } => self.close(output_index, item, answer),
            Event::Text { delta } => {
                self.has_streamed = true;
                answer.text(delta);
            }
            Event::Reasoning { delta } => {
                self.has_streamed = true;
                answer.reasoning(delta);
            }
            Event::Paragraph if self.has_streamed => answer.reasoning("\n\n".into()),
            Event::Arguments { output_index, delta } => {
                answer.arguments(output_index.unwrap_or(self.latest_call), delta)
            }
            Event::Ended { response } => {
                answer.usage = response.usage.map(Into::into);
                answer.reason = Some(match response.incomplete_details.and_then(|details| details.reason).as_deref() {
                    None => Finish::Stop,
                    Some("max_output_tokens") => Finish::Length,
                    Some("content_filter") => Finish::ContentFilter,
                    Some(_) => Finish::Unknown,
                });
                answer.finish();
            }
            Event::Failed => return Err(ModelFailure::of_event(text)),
            Event::Paragraph | Event::Other => {}
        }
        Ok(())
    }

    fn close(&mut self, index: Option<u64>, item: Item, answer: &mut Answer) {
        // Text that came in deltas has been passed on already.
        let unstreamed = |parts: Option<Vec<Text>>| match parts {
            Some(parts) if !self.has_streamed => parts.into_iter().filter_map(|part| part.text).collect(),
            _ => String::new(),
        };
        match item {
            Item::Message { content } => answer.text(unstreamed(content)),
            Item::Reasoning { id, encrypted_content, summary } => {
                answer.reasoning(unstreamed(summary));
                answer.end_reasoning::<Self>(json!({ "id": id, "encrypted_content": encrypted_content }));
            }
            Item::FunctionCall { call_id, name, arguments } => {
                let index = match answer.index_of(&call_id) {
                    Some(index) => index,
                    None => {
                        let index = index.unwrap_or(u64::MAX);
                        answer.start_call(index, call_id, name);
                        index
                    }
                };
                answer.end_call_with(index, arguments.unwrap_or_default());
            }
            Item::Other => {}
        }
    }
}
