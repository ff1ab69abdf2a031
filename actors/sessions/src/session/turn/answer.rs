//! Builds a message from a model's stream, and tells listeners of each piece.

use std::sync::Arc;

use futures::TryStreamExt;
use hookyard_api::hook::events::{Conversation, Failure};
use hookyard_api::llm::{Chunk, FailureKind, ModelFailure};
use hookyard_kernel::Object;
use serde_json::{Value, json};

use super::RequestTarget;
use super::retry::Retries;
use crate::Context;
use crate::session::storage::check_nesting;
use crate::session::{Assistant, AssistantPart, Generated, Span, ToolPart, ToolState};

/// The most tool calls in one answer. They all run at once.
const MAX_CALLS: usize = 512;

/// Publishes an event. The second argument makes its data.
type Publish<'a> = &'a (dyn Fn(&str, &dyn Fn() -> Value) + Sync);

/// Writes into a message that it borrows, so what has come is kept if the stream fails or is dropped.
pub(super) struct Reader<'a> {
    answer: &'a mut Assistant,
    publish: Publish<'a>,
    /// The kind of the last part, while more of it may come.
    open: Option<TextKind>,
    /// How many parts of each kind have ended.
    ended: [usize; 2],
    /// The calls whose arguments are still coming, with their places in the message.
    incomplete: Vec<(String, usize)>,
    calls: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum TextKind {
    Text,
    Reasoning,
}

impl TextKind {
    /// The events for its beginning, its pieces and its end.
    fn events(self) -> [&'static str; 3] {
        match self {
            Self::Text => ["session.text.started", "session.text.delta", "session.text.ended"],
            Self::Reasoning => ["session.reasoning.started", "session.reasoning.delta", "session.reasoning.ended"],
        }
    }
}

impl<'a> Reader<'a> {
    pub fn new(answer: &'a mut Assistant, publish: Publish<'a>) -> Self {
        Self { answer, publish, open: None, ended: [0; 2], incomplete: Vec::new(), calls: 0 }
    }

    /// Calls the model and reads its answer to the end.
    pub async fn read<R>(
        mut self,
        ctx: &Context,
        target: &RequestTarget,
        mut request: Conversation<R>,
    ) -> Result<(), ModelFailure> {
        // A hook can edit the fields that identify the call, so they are restored here.
        request.call = target.call(request.call.kind);
        let mut chunks = ctx.llm().stream(request);
        while let Some(chunk) = chunks.try_next().await? {
            match chunk {
                Chunk::Text { text } | Chunk::Reasoning { text } if text.is_empty() => {}
                Chunk::Text { text } => self.write(TextKind::Text, &text),
                Chunk::Reasoning { text } => self.write(TextKind::Reasoning, &text),
                Chunk::ReasoningEnd { native } => self.end_reasoning(native),
                Chunk::ToolStart { id, name } => self.begin_call(id, name)?,
                Chunk::ToolArguments { id, text } => {
                    (self.publish)("session.tool.input.delta", &|| json!({ "id": id, "delta": text }));
                }
                Chunk::ToolEnd { id, name, arguments } => self.end_call(id, name, &arguments)?,
                Chunk::Usage(tokens) => self.answer.spent = target.price(tokens),
                Chunk::Finish { reason } => self.answer.finish = Some(reason),
            }
        }
        self.close();
        match self.incomplete.first() {
            Some((id, _)) => Err(FailureKind::InvalidOutput.because(format!("the answer ended within the call {id}"))),
            None => Ok(()),
        }
    }

    fn write(&mut self, kind: TextKind, more: &str) {
        let [started, delta, _] = kind.events();
        let ordinal = self.ended[kind as usize];
        if self.open != Some(kind) {
            self.close();
            self.open = Some(kind);
            self.answer.content.push(match kind {
                TextKind::Text => AssistantPart::Text { text: String::new() },
                TextKind::Reasoning => AssistantPart::Reasoning { text: String::new(), native: None },
            });
            (self.publish)(started, &|| json!({ "ordinal": ordinal }));
        }
        if !more.is_empty()
            && let Some(text) = self.last_text()
        {
            text.push_str(more);
            (self.publish)(delta, &|| json!({ "ordinal": ordinal, "delta": more }));
        }
    }

    /// Ends a block of reasoning, and keeps with it the data that the provider wants back.
    fn end_reasoning(&mut self, data: Value) {
        self.write(TextKind::Reasoning, "");
        if let Some(AssistantPart::Reasoning { native, .. }) = self.answer.content.last_mut() {
            *native = if check_nesting([&data]).is_ok() { Some(data) } else { None };
        }
        self.close();
    }

    fn close(&mut self) {
        let Some(kind) = self.open.take() else { return };
        let publish = self.publish;
        let ordinal = self.ended[kind as usize];
        self.ended[kind as usize] += 1;
        let text = self.last_text();
        publish(kind.events()[2], &|| json!({ "ordinal": ordinal, "text": text }));
    }

    fn last_text(&mut self) -> Option<&mut String> {
        match self.answer.content.last_mut()? {
            AssistantPart::Text { text } | AssistantPart::Reasoning { text, .. } => Some(text),
            AssistantPart::Tool(_) => None,
        }
    }

    fn begin_call(&mut self, id: String, name: String) -> Result<(), ModelFailure> {
        self.close();
        self.calls += 1;
        if self.calls > MAX_CALLS {
            return Err(FailureKind::InvalidOutput
                .because(format!("the answer has over {MAX_CALLS} calls"))
                .not_retryable());
        }
        (self.publish)("session.tool.input.started", &|| json!({ "id": id, "name": name }));
        self.incomplete.push((id.clone(), self.answer.content.len()));
        let state = running(Object::new());
        self.answer.content.push(AssistantPart::Tool(ToolPart { id, name, state, time: Span::begin() }));
        Ok(())
    }

    fn end_call(&mut self, id: String, name: String, arguments: &str) -> Result<(), ModelFailure> {
        let begun = self.incomplete.iter().position(|(begun, _)| *begun == id);
        if begun.is_none() {
            self.begin_call(id.clone(), name.clone())?;
        }
        let (_, place) = self.incomplete.remove(begun.unwrap_or(self.incomplete.len() - 1));
        let AssistantPart::Tool(call) = &mut self.answer.content[place] else { unreachable!("a call was put there") };
        call.name = name;
        (self.publish)("session.tool.input.ended", &|| json!({ "id": id, "text": arguments }));
        match parse(arguments) {
            Ok(input) => {
                (self.publish)("session.tool.called", &|| json!({ "id": id, "input": input, "executed": false }));
                call.state = running(input);
            }
            Err(problem) => {
                let error = Failure::new("tool.input-json", format!("the arguments cannot be used: {problem}"));
                (self.publish)("session.tool.failed", &|| json!({ "id": id, "error": error, "executed": false }));
                call.fail(error, None);
            }
        }
        Ok(())
    }
}

fn parse(arguments: &str) -> hookyard_kernel::Result<Object> {
    let input: Object = serde_json::from_str(arguments)?;
    check_nesting(input.values())?;
    Ok(input)
}

fn running(input: Object) -> Arc<ToolState> {
    Arc::new(ToolState::Running { input, metadata: Object::new() })
}

/// Makes one model call for text, without publishing any event.
pub(super) async fn ask_once<R>(
    ctx: &Context,
    target: &RequestTarget,
    request: Conversation<R>,
) -> Result<Generated, ModelFailure> {
    let mut answer = target.blank_answer();
    Reader::new(&mut answer, &|_, _| {}).read(ctx, target, request).await?;
    Ok(Generated { text: answer.text(), spent: answer.spent })
}

/// Like [`ask_once`], with up to two retries. There are no more because a caller is waiting, and the `retry` hook is
/// not run.
pub async fn complete<R: Clone>(
    ctx: &Context,
    target: &RequestTarget,
    request: Conversation<R>,
) -> Result<Generated, ModelFailure> {
    let mut retries = Retries::default();
    loop {
        let failure = match ask_once(ctx, target, request.clone()).await {
            Ok(generated) => return Ok(generated),
            Err(failure) => failure,
        };
        match retries.propose(&failure) {
            Some(proposal) if proposal.is_worthwhile && proposal.attempt <= 3 => {
                tokio::time::sleep(proposal.delay).await
            }
            _ => return Err(failure),
        }
    }
}
