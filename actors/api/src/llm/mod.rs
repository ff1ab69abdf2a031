//! One call of a model: from a [`Conversation`] to a stream of [`Chunk`]s, through the model's driver.
//!
//! The caller runs the hook that edits the conversation, and decides whether to try a failed call again.

mod chunk;
mod classify;
mod exchange;
mod failure;
mod route;
mod timeouts;

use futures::stream::BoxStream;
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub use chunk::{CacheUsage, Chunk, Finish, Usage};
pub use classify::excerpt;
pub use exchange::Reply;
pub(crate) use exchange::operations;
pub use failure::{FailureKind, ModelFailure};
pub use route::Route;
pub use timeouts::Timeouts;

use crate::Context;
use crate::domains::driver::NextChunk;
use crate::hook::events::{Conversation, Message, ModelCall, OfferedTool, SystemPart};
use hookyard_kernel::Object;
use hookyard_kernel::wire::{Shared, SharedList};

/// The most bytes of text, reasoning and arguments in one answer, and in one event of a provider's stream.
pub const MAX_ANSWER: usize = 16 << 20;

/// An answer. It ends after [`Chunk::Finish`] or after a failure, and never without one. Dropping it ends the call.
pub type Chunks = BoxStream<'static, Result<Chunk, ModelFailure>>;

/// What a driver is asked to send.
#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    /// The call, for the events of the hooks that the driver runs.
    pub call: ModelCall,
    /// Where it goes.
    pub route: Route,
    /// The system prompt.
    pub system: Vec<SystemPart>,
    /// The history.
    pub messages: SharedList<Message>,
    /// The tools on offer.
    pub tools: Shared<IndexMap<String, OfferedTool>>,
    /// Generation settings and options for the provider. They override the route's settings.
    pub options: Object,
}

/// Model calls, from [`Context::llm`].
#[derive(Clone, Copy)]
pub struct Llm<'a>(&'a Context);

impl Context {
    /// Calls models.
    pub fn llm(&self) -> Llm<'_> {
        Llm(self)
    }
}

impl Llm<'_> {
    /// Finds the [route](Llm::route) and calls the model. Nothing happens until the stream is polled.
    ///
    /// The conversation's `result` is not looked at. A hook may call this.
    pub fn stream<R>(self, conversation: Conversation<R>) -> Chunks {
        let Conversation { system, messages, tools, options, call, .. } = conversation;
        let ctx = self.0.clone();
        let answer = async move {
            let route = ctx.llm().route(&call).await?;
            let key = route.key.clone();
            let deadline = route.timeouts.start();
            let request = Request { call, route, system, messages, tools, options };
            let reader = deadline.whole(ctx.llm().begin(request)).await;
            // A failure to begin goes through the stream as well, so that it is redacted like any other.
            let chunks = futures::future::ready(reader.map(|reader| reader.into_stream(deadline))).try_flatten_stream();
            Ok::<_, ModelFailure>(chunks.map_err(move |failure| failure.redact(key.as_ref())))
        };
        answer.try_flatten_stream().boxed()
    }

    async fn begin(self, request: Request) -> Result<AnswerReader, ModelFailure> {
        let drivers = self.0.driver().snapshot().await?;
        let package = &request.route.package;
        for driver in drivers.values().rev().filter(|driver| driver.fits(package, &request.call.model.provider_id)) {
            if let Some(next_chunk) = driver.call.call(request.clone()).await? {
                let timeouts = if driver.keeps_timeouts { None } else { Some(request.route.timeouts) };
                return Ok(AnswerReader { next_chunk, timeouts, bytes: None });
            }
        }
        let model = &request.call.model;
        Err(FailureKind::NoRoute.because(format!(
            "no driver serves the package \"{package}\" of the model {}/{}; if the provider has an OpenAI-compatible \
             API, set its package to \"@opencode/ai/providers/openai-compatible\"",
            model.provider_id, model.id
        )))
    }
}

/// An answer that is being read from a driver.
struct AnswerReader {
    next_chunk: NextChunk,
    /// The timeouts to enforce on chunks. There are none if the driver enforces them itself.
    timeouts: Option<Timeouts>,
    /// The size so far, once there has been a chunk.
    bytes: Option<usize>,
}

impl AnswerReader {
    /// The answer as a stream that keeps the promises of [`Chunks`], whatever the driver does.
    fn into_stream(self, deadline: timeouts::Deadline) -> impl futures::Stream<Item = Result<Chunk, ModelFailure>> {
        futures::stream::try_unfold(Some(self), move |reader| async move {
            let Some(mut reader) = reader else { return Ok(None) };
            let chunk = deadline.whole(reader.next()).await?;
            let rest = if matches!(chunk, Chunk::Finish { .. }) { None } else { Some(reader) };
            Ok(Some((chunk, rest)))
        })
    }

    async fn next(&mut self) -> Result<Chunk, ModelFailure> {
        let next = self.next_chunk.call(()).err_into();
        let next = match (self.timeouts, self.bytes) {
            (None, _) => next.await,
            (Some(timeouts), None) => timeouts.header(next).await,
            (Some(timeouts), Some(_)) => timeouts.chunk(next).await,
        };
        let incomplete =
            || FailureKind::Transport.because("the provider's stream ended before the answer was complete");
        let chunk = next?.ok_or_else(incomplete)??;
        let bytes = self.bytes.get_or_insert(0);
        *bytes += match &chunk {
            Chunk::Text { text } | Chunk::Reasoning { text } | Chunk::ToolArguments { text, .. } => text.len(),
            Chunk::ToolStart { id, name } => id.len() + name.len(),
            Chunk::ReasoningEnd { native } => native.to_string().len(),
            Chunk::ToolEnd { .. } | Chunk::Usage(_) | Chunk::Finish { .. } => 0,
        };
        if *bytes > MAX_ANSWER { Err(ModelFailure::oversized("the answer")) } else { Ok(chunk) }
    }
}
