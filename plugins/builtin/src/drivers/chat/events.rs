//! Reading a chat stream. Compatible servers leave out or null almost any field.

use hookyard_api::llm::{FailureKind, Finish, ModelFailure};
use hookyard_kernel::id;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::Chat;
use crate::drivers::answer::{Answer, OpenAiUsage, malformed, parse};

#[derive(Deserialize)]
struct Event {
    choices: Option<Vec<Choice>>,
    usage: Option<OpenAiUsage>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Delta>,
    finish_reason: Option<String>,
}

#[derive(Default, Deserialize)]
struct Delta {
    content: Option<String>,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    tool_calls: Option<Vec<CallDelta>>,
}

#[derive(Deserialize)]
struct CallDelta {
    index: Option<u64>,
    id: Option<String>,
    function: Option<Function>,
}

#[derive(Default, Deserialize)]
struct Function {
    name: Option<String>,
    arguments: Option<String>,
}

fn non_empty(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

impl Chat {
    pub(super) fn read_event(&mut self, text: &str, answer: &mut Answer) -> Result<(), ModelFailure> {
        if text.trim() == "[DONE]" {
            self.finish(answer);
            return Ok(());
        }
        let event: Event = parse(text)?;
        if event.error.is_some() {
            return Err(ModelFailure::of_event(text));
        }
        if let Some(usage) = event.usage {
            answer.usage = Some(usage.into());
        }
        let Some(choice) = event.choices.into_iter().flatten().next() else { return Ok(()) };
        self.read_delta(choice.delta.unwrap_or_default(), answer)?;
        answer.reason = Some(match choice.finish_reason.as_deref() {
            None | Some("") => return Ok(()),
            Some("stop") => Finish::Stop,
            Some("length") => Finish::Length,
            Some("tool_calls" | "function_call") => Finish::ToolCalls,
            Some("content_filter") => Finish::ContentFilter,
            Some("error") => return Err(FailureKind::Internal.because("the provider ended its answer with an error")),
            Some(_) => Finish::Unknown,
        });
        Ok(())
    }

    pub(super) fn finish(&mut self, answer: &mut Answer) {
        self.end_reasoning(answer);
        answer.finish();
    }

    fn read_delta(&mut self, delta: Delta, answer: &mut Answer) -> Result<(), ModelFailure> {
        if let Some(text) = non_empty(delta.reasoning_content) {
            self.reasoning_in = Some("reasoning_content");
            answer.reasoning(text);
        } else if let Some(text) = non_empty(delta.reasoning) {
            self.reasoning_in = Some("reasoning");
            answer.reasoning(text);
        }
        if let Some(text) = non_empty(delta.content).or(non_empty(delta.refusal)) {
            self.end_reasoning(answer);
            answer.text(text);
        }
        for call in delta.tool_calls.into_iter().flatten() {
            self.end_reasoning(answer);
            // Some servers put every call at one index, or at none, and tell them apart by id alone.
            let index = call.index.unwrap_or(0);
            let id = non_empty(call.id);
            let function = call.function.unwrap_or_default();
            let is_new_call = match answer.open_call(index) {
                Some(open) => id.as_ref().is_some_and(|id| id != open),
                None => true,
            };
            if is_new_call {
                match non_empty(function.name) {
                    Some(name) => answer.start_call(index, id.unwrap_or_else(|| id::ascending("call")), name),
                    None if answer.open_call(index).is_some() => {}
                    None => return Err(malformed("a tool call has no name")),
                }
            }
            answer.arguments(index, function.arguments.unwrap_or_default());
        }
        Ok(())
    }

    fn end_reasoning(&mut self, answer: &mut Answer) {
        if let Some(field) = self.reasoning_in.take() {
            answer.end_reasoning::<Self>(json!({ "field": field }));
        }
    }
}
