//! Turning a provider's events into chunks.

use futures::{Stream, TryStreamExt, stream};
use hookyard_api::llm::{CacheUsage, Chunk, FailureKind, Finish, ModelFailure, Usage, excerpt};
use indexmap::IndexMap;
use serde::Deserialize;

use super::protocol::Protocol;

/// Where events come from: a response's body, or a socket.
pub trait Events: Send + 'static {
    /// The text of the next event, or nothing if the stream has ended.
    fn next(&mut self) -> impl Future<Output = Result<Option<String>, ModelFailure>> + Send;

    /// Called when the answer is complete, so that the connection can serve another.
    fn release(self);
}

/// The chunks of the answer that these events hold.
pub fn read<P: Protocol>(events: impl Events) -> impl Stream<Item = Result<Chunk, ModelFailure>> {
    let batches = stream::try_unfold(Some((events, P::default(), Answer::default())), |open| async {
        let Some((mut events, mut protocol, mut answer)) = open else { return Ok(None) };
        let event = events.next().await?;
        match &event {
            Some(event) => protocol.read(event, &mut answer)?,
            None => protocol.end(&mut answer),
        }
        let chunks = std::mem::take(&mut answer.chunks);
        let open = if let Some(Chunk::Finish { .. }) = chunks.last() {
            events.release();
            None
        } else if event.is_some() {
            Some((events, protocol, answer))
        } else {
            None
        };
        Ok::<_, ModelFailure>(Some((stream::iter(chunks.into_iter().map(Ok)), open)))
    });
    batches.try_flatten()
}

/// Parses an event.
pub fn parse<'a, T: Deserialize<'a>>(event: &'a str) -> Result<T, ModelFailure> {
    serde_json::from_str(event).map_err(|error| malformed(&format!("{error}, in {}", excerpt(event))))
}

/// The failure for an event that makes no sense.
pub fn malformed(why: &str) -> ModelFailure {
    FailureKind::InvalidOutput.because(format!("the provider sent a malformed event: {why}"))
}

/// An answer that is being read.
#[derive(Default)]
pub struct Answer {
    /// What it has used so far.
    pub usage: Option<Usage>,
    /// Why it stopped, once the provider has said.
    pub reason: Option<Finish>,
    chunks: Vec<Chunk>,
    /// The calls that have not ended, by their index in the answer.
    calls: IndexMap<u64, Call>,
    has_called: bool,
}

struct Call {
    id: String,
    name: String,
    arguments: String,
}

impl Answer {
    /// Adds text.
    pub fn text(&mut self, text: String) {
        if !text.is_empty() {
            self.chunks.push(Chunk::Text { text });
        }
    }

    /// Adds reasoning.
    pub fn reasoning(&mut self, text: String) {
        if !text.is_empty() {
            self.chunks.push(Chunk::Reasoning { text });
        }
    }

    /// Closes a block of reasoning. Data that the provider wants back is stored under the protocol's name, so that
    /// it is never sent to another API.
    pub fn end_reasoning<P: Protocol>(&mut self, native: serde_json::Value) {
        self.chunks.push(Chunk::ReasoningEnd { native: serde_json::json!({ P::NAME: native }) });
    }

    /// The id of the call that is open at this index.
    pub fn open_call(&self, index: u64) -> Option<&str> {
        self.calls.get(&index).map(|call| call.id.as_str())
    }

    /// The index of the open call that has this id.
    pub fn index_of(&self, id: &str) -> Option<u64> {
        self.calls.iter().find(|(_, call)| call.id == id).map(|(index, _)| *index)
    }

    /// Begins a call, ending any other at this index.
    pub fn start_call(&mut self, index: u64, id: String, name: String) {
        self.end_call(index);
        self.has_called = true;
        self.chunks.push(Chunk::ToolStart { id: id.clone(), name: name.clone() });
        self.calls.insert(index, Call { id, name, arguments: String::new() });
    }

    /// Adds to a call's arguments. With no call at this index, they are for a tool that the provider runs itself.
    pub fn arguments(&mut self, index: u64, text: String) {
        if !text.is_empty()
            && let Some(call) = self.calls.get_mut(&index)
        {
            call.arguments.push_str(&text);
            self.chunks.push(Chunk::ToolArguments { id: call.id.clone(), text });
        }
    }

    /// Ends the call at this index, if there is one.
    pub fn end_call(&mut self, index: u64) {
        if let Some(call) = self.calls.shift_remove(&index) {
            self.chunks.push(call.end());
        }
    }

    /// Ends the call at this index, with arguments that replace those that were streamed.
    pub fn end_call_with(&mut self, index: u64, arguments: String) {
        if !arguments.is_empty()
            && let Some(call) = self.calls.get_mut(&index)
        {
            call.arguments = arguments;
        }
        self.end_call(index);
    }

    /// Ends the answer. Many servers say "stop" after tool calls too.
    pub fn finish(&mut self) {
        let reason = match self.reason {
            None | Some(Finish::Stop) if self.has_called => Finish::ToolCalls,
            reason => reason.unwrap_or(Finish::Unknown),
        };
        self.chunks.extend(self.calls.drain(..).map(|(_, call)| call.end()));
        if let Some(usage) = self.usage {
            self.chunks.push(Chunk::Usage(usage));
        }
        self.chunks.push(Chunk::Finish { reason });
    }
}

impl Call {
    fn end(self) -> Chunk {
        let arguments = if self.arguments.trim().is_empty() { "{}".into() } else { self.arguments };
        Chunk::ToolEnd { id: self.id, name: self.name, arguments }
    }
}

/// Usage as both of OpenAI's APIs count it, with the details included in the totals.
#[derive(Deserialize)]
pub struct OpenAiUsage {
    prompt_tokens: Option<u64>,
    prompt_tokens_details: Option<Details>,
    completion_tokens: Option<u64>,
    completion_tokens_details: Option<Details>,
    input_tokens: Option<u64>,
    input_tokens_details: Option<Details>,
    output_tokens: Option<u64>,
    output_tokens_details: Option<Details>,
}

#[derive(Default, Deserialize)]
struct Details {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    reasoning_tokens: Option<u64>,
}

impl From<OpenAiUsage> for Usage {
    fn from(usage: OpenAiUsage) -> Self {
        let input = usage.prompt_tokens_details.or(usage.input_tokens_details).unwrap_or_default();
        let output = usage.completion_tokens_details.or(usage.output_tokens_details).unwrap_or_default();
        let read = input.cached_tokens.unwrap_or(0);
        let write = input.cache_write_tokens.unwrap_or(0);
        let reasoning = output.reasoning_tokens.unwrap_or(0);
        Self {
            input: usage.prompt_tokens.or(usage.input_tokens).unwrap_or(0).saturating_sub(read).saturating_sub(write),
            output: usage.completion_tokens.or(usage.output_tokens).unwrap_or(0).saturating_sub(reasoning),
            reasoning,
            cache: CacheUsage { read, write },
        }
    }
}
