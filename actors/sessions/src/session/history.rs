//! The stored messages as a model is sent them.

use hookyard_api::domains::tool::Content;
use hookyard_api::hook::events::{Message, ModelRef, Part, Role, ToolResultValue};
use hookyard_kernel::wire::SharedList;
use hookyard_kernel::{Error, Object};
use serde_json::json;

use super::storage::{Head, Keys, StoredSessions};
use super::{Assistant, AssistantPart, Compaction, MessageBody, SessionMessage, ToolPart, ToolState, UserInput};
use crate::Context;

/// A session's context. Between compactions it only grows, so each worker is sent each message once.
pub(super) struct History {
    pub messages: SharedList<Message>,
    /// How many tokens the last answer left in the model's window.
    pub tokens: u64,
    /// The model that it is for. Reasoning from other models is left out, because its signature is valid only for the
    /// model that wrote it.
    model: ModelRef,
}

/// The stored messages from the last compaction on.
pub(super) async fn context(ctx: &Context, id: &str) -> Result<Vec<SessionMessage>, Error> {
    ctx.session().get(id).await?;
    let stored = StoredSessions(ctx.store());
    let head: Head = stored.get(&Keys(id).head()).await?.ok_or_else(|| super::unknown(id))?;
    stored.messages(id, head.context..head.length).await
}

impl History {
    pub async fn load(ctx: &Context, id: &str, model: &ModelRef) -> Result<Self, Error> {
        let mut history = Self { messages: SharedList::default(), tokens: 0, model: model.clone() };
        for message in context(ctx, id).await? {
            history.push(&message);
        }
        Ok(history)
    }

    pub fn is_for(&self, model: &ModelRef) -> bool {
        self.model.provider_id == model.provider_id && self.model.id == model.id
    }

    pub fn push(&mut self, message: &SessionMessage) {
        let id = Some(message.id.clone());
        match &message.body {
            MessageBody::User(input) | MessageBody::Synthetic(input) => {
                self.messages.push(Message { id, ..user(input) }.into())
            }
            MessageBody::Assistant(answer) => self.push_answer(id, answer),
            MessageBody::Compaction(Compaction::Completed { summary, recent, .. }) => {
                let mut text = format!("The conversation so far was replaced with this summary.\n\n{summary}");
                if let Some(recent) = recent {
                    text.push_str(&format!("\n\nIt ended like this:\n\n{recent}"));
                }
                self.messages = SharedList::from_iter([Message { id, ..Message::text(Role::User, text) }]);
                self.tokens = 0;
            }
            _ => {}
        }
    }

    fn push_answer(&mut self, id: Option<String>, answer: &Assistant) {
        let part = |part: &AssistantPart| match part {
            AssistantPart::Text { text } => Some(text_part(text.clone())),
            AssistantPart::Reasoning { .. } if !self.is_for(&answer.model) => None,
            AssistantPart::Reasoning { text, native } => {
                let mut extra = Object::new();
                if let Some(native) = native {
                    extra.insert("native".into(), native.clone());
                }
                Some(Part::Reasoning { text: text.clone(), extra })
            }
            AssistantPart::Tool(ToolPart { id, name, state, .. }) => {
                let input = state.input().clone().into();
                Some(Part::ToolCall { id: id.clone(), name: name.clone(), input, extra: Object::new() })
            }
        };
        let content: Vec<_> = answer.content.iter().filter_map(part).collect();
        // Providers refuse an answer that says nothing.
        if content.iter().any(|part| !matches!(part, Part::Reasoning { .. })) {
            self.messages.push(Message { id, ..Message::new(Role::Assistant, content) }.into());
            self.messages.extend(answer.calls().map(|call| Message::new(Role::Tool, vec![result(call)]).into()));
        }
        if answer.error.is_none() {
            self.tokens = answer.spent.tokens.total();
        }
    }
}

pub(super) fn text_part(text: String) -> Part {
    Part::Text { text, extra: Object::new() }
}

fn user(input: &UserInput) -> Message {
    let mut content = Vec::new();
    if input.files.is_empty() || !input.text.is_empty() {
        content.push(text_part(input.text.clone()));
    }
    content.extend(input.files.iter().map(|file| file.part()));
    let mut message = Message::new(Role::User, content);
    if let Some(metadata) = &input.metadata {
        message.extra.insert("metadata".into(), metadata.clone().into());
    }
    message
}

fn result(call: &ToolPart) -> Part {
    let result = match &*call.state {
        ToolState::Completed { content, .. } => match content.as_slice() {
            [Content::Text { text }] => ToolResultValue::Text(text.clone()),
            parts => ToolResultValue::Content(parts.to_vec()),
        },
        ToolState::Error { error, .. } => ToolResultValue::Error(json!({ "error": error, "content": [] })),
        // Only a generation that is asked for in the middle of a step sees this.
        ToolState::Running { .. } => ToolResultValue::Text("The call is still running.".into()),
    };
    Part::ToolResult { id: call.id.clone(), name: call.name.clone(), result, extra: Object::new() }
}
