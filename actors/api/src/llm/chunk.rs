//! A model's answer as it streams in, whichever provider gives it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A piece of an answer. The pieces of several tool calls may be interleaved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
#[expect(missing_docs, reason = "each variant's doc covers its fields")]
pub enum Chunk {
    /// More text.
    Text { text: String },
    /// More reasoning.
    Reasoning { text: String },
    /// Closes a block of reasoning, which may have had no text. Keep `native` in the `extra.native` of its
    /// [`Part::Reasoning`](crate::hook::events::Part), because the provider must get it back.
    ///
    /// Reasoning for which there is nothing to send back may just be followed by something else.
    ReasoningEnd { native: Value },
    /// The model begins a tool call.
    ToolStart { id: String, name: String },
    /// More of a call's arguments.
    ToolArguments { id: String, text: String },
    /// A call is complete. `arguments` is all that the model wrote, which may not be JSON; `{}` if it wrote nothing.
    ToolEnd { id: String, name: String, arguments: String },
    /// What the whole call has used. It comes at most once, just before the finish.
    Usage(Usage),
    /// The answer is complete. Nothing follows.
    Finish { reason: Finish },
}

/// Why a model stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Finish {
    /// It had said everything.
    Stop,
    /// It reached its output limit.
    Length,
    /// It wants the results of its calls.
    ToolCalls,
    /// The provider withheld the rest.
    ContentFilter,
    /// For a reason that hookyard does not know.
    Unknown,
}

/// Counts of tokens, in OpenCode's shape. No token is counted twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    /// Input that did not touch the cache.
    pub input: u64,
    /// Output other than reasoning.
    pub output: u64,
    /// Reasoning, if the provider counts it apart.
    pub reasoning: u64,
    /// Input that touched the cache.
    pub cache: CacheUsage,
}

/// Counts of input tokens that touched the provider's cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CacheUsage {
    /// Those read from it.
    pub read: u64,
    /// Those written to it.
    pub write: u64,
}

impl Usage {
    /// How much of the context window the call filled.
    pub fn total(&self) -> u64 {
        [self.output, self.reasoning, self.cache.read, self.cache.write]
            .into_iter()
            .fold(self.input, u64::saturating_add)
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input = self.input.saturating_add(more.input);
        self.output = self.output.saturating_add(more.output);
        self.reasoning = self.reasoning.saturating_add(more.reasoning);
        self.cache.read = self.cache.read.saturating_add(more.cache.read);
        self.cache.write = self.cache.write.saturating_add(more.cache.write);
    }
}
