//! Builds a message from a model's stream, and tells listeners of each piece.

use std::sync::Arc;

use futures::TryStreamExt;
use hookyard_api::hook::events::{Conversation, Failure};
use hookyard_api::llm::{Chunk, FailureKind, ModelFailure};
use hookyard_kernel::Object;
use serde_json::{Value, json};

use super::Cast;
use super::retry::Retries;
use crate::Context;
use crate::session::ledger::check_nesting;
use crate::session::{Assistant, AssistantPart, Generated, Span, ToolPart, ToolState};

/// The most tool calls in one answer. They all run at once.
const MAX_CALLS: usize = 512;

/// Publishes an event. The second argument makes its data.
type Announce<'a> = &'a (dyn Fn(&str, &dyn Fn() -> Value) + Sync);

/// Writes into a message that it borrows, so what has come is kept if the stream fails or is dropped.
pub(super) struct Reader<'a> {
    answer: &'a mut Assistant,
    announce: Announce<'a>,
    /// The kind of the last part, while more of it may come.
    open: Option<Prose>,
    /// How many parts of each kind have ended.
    ended: [usize; 2],
    /// The calls whose arguments are still coming, with their places in the message.
    incomplete: Vec<(String, usize)>,
    calls: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Prose {
    Text,
    Reasoning,
}

impl Prose {
    /// The events for its beginning, its pieces and its end.
    fn events(self) -> [&'static str; 3] {
        match self {
            Self::Text => ["session.text.started", "session.text.delta", "session.text.ended"],
            Self::Reasoning => ["session.reasoning.started", "session.reasoning.delta", "session.reasoning.ended"],
        }
    }
}

impl<'a> Reader<'a> {
    pub fn new(answer: &'a mut Assistant, announce: Announce<'a>) -> Self {
        Self { answer, announce, open: None, ended: [0; 2], incomplete: Vec::new(), calls: 0 }
    }

    /// Calls the model and reads its answer to the end.
    pub async fn read<R>(
        mut self,
        ctx: &Context,
        cast: &Cast,
        mut request: Conversation<R>,
    ) -> Result<(), ModelFailure> {
        // A hook may edit the identifying fields too, but those edits count for nothing.
        request.call = cast.call(request.call.kind);
        let mut chunks = ctx.llm().stream(request);
        while let Some(chunk) = chunks.try_next().await? {
            match chunk {
                Chunk::Text { text } | Chunk::Reasoning { text } if text.is_empty() => {}
                Chunk::Text { text } => self.write(Prose::Text, &text),
                Chunk::Reasoning { text } => self.write(Prose::Reasoning, &text),
                Chunk::ReasoningEnd { native } => self.seal_reasoning(native),
                Chunk::ToolStart { id, name } => self.begin_call(id, name)?,
                Chunk::ToolArguments { id, text } => {
                    (self.announce)("session.tool.input.delta", &|| json!({ "id": id, "delta": text }));
                }
                Chunk::ToolEnd { id, name, arguments } => self.end_call(id, name, &arguments)?,
                Chunk::Usage(tokens) => self.answer.spent = cast.price(tokens),
                Chunk::Finish { reason } => self.answer.finish = Some(reason),
            }
        }
        self.close();
        match self.incomplete.first() {
            Some((id, _)) => Err(FailureKind::InvalidOutput.because(format!("the answer ended within the call {id}"))),
            None => Ok(()),
        }
    }

    fn write(&mut self, kind: Prose, more: &str) {
        let ([started, delta, _], ordinal) = (kind.events(), self.ended[kind as usize]);
        if self.open != Some(kind) {
            self.close();
            self.open = Some(kind);
            self.answer.content.push(match kind {
                Prose::Text => AssistantPart::Text { text: String::new() },
                Prose::Reasoning => AssistantPart::Reasoning { text: String::new(), native: None },
            });
            (self.announce)(started, &|| json!({ "ordinal": ordinal }));
        }
        if let Some(text) = self.last_text().filter(|_| !more.is_empty()) {
            text.push_str(more);
            (self.announce)(delta, &|| json!({ "ordinal": ordinal, "delta": more }));
        }
    }

    fn seal_reasoning(&mut self, seal: Value) {
        self.write(Prose::Reasoning, "");
        if let Some(AssistantPart::Reasoning { native, .. }) = self.answer.content.last_mut() {
            *native = check_nesting([&seal]).is_ok().then_some(seal);
        }
        self.close();
    }

    fn close(&mut self) {
        let Some(kind) = self.open.take() else { return };
        let (announce, ordinal) = (self.announce, self.ended[kind as usize]);
        self.ended[kind as usize] += 1;
        let text = self.last_text();
        announce(kind.events()[2], &|| json!({ "ordinal": ordinal, "text": text }));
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
        (self.announce)("session.tool.input.started", &|| json!({ "id": id, "name": name }));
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
        (self.announce)("session.tool.input.ended", &|| json!({ "id": id, "text": arguments }));
        match parse(arguments) {
            Ok(input) => {
                (self.announce)("session.tool.called", &|| json!({ "id": id, "input": input, "executed": false }));
                call.state = running(input);
            }
            Err(problem) => {
                let error = Failure::new("tool.input-json", format!("the arguments cannot be used: {problem}"));
                (self.announce)("session.tool.failed", &|| json!({ "id": id, "error": error, "executed": false }));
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

/// One call for text, of which nobody is told.
pub(super) async fn ask_once<R>(
    ctx: &Context,
    cast: &Cast,
    request: Conversation<R>,
) -> Result<Generated, ModelFailure> {
    let mut answer = cast.blank_answer();
    Reader::new(&mut answer, &|_, _| {}).read(ctx, cast, request).await?;
    Ok(Generated { text: answer.text(), spent: answer.spent })
}

/// Like [`ask_once`], with two more tries. Its caller is waiting, so it has no more, and the `retry` hook has no say.
pub async fn complete<R: Clone>(
    ctx: &Context,
    cast: &Cast,
    request: Conversation<R>,
) -> Result<Generated, ModelFailure> {
    let mut retries = Retries::default();
    loop {
        let failure = match ask_once(ctx, cast, request.clone()).await {
            Ok(generated) => return Ok(generated),
            Err(failure) => failure,
        };
        let proposal = retries.propose(&failure).filter(|proposal| proposal.is_worthwhile && proposal.attempt <= 3);
        tokio::time::sleep(proposal.ok_or(failure)?.delay).await;
    }
}
