//! Messages as they are stored, in OpenCode's shapes. [`History`](super::history::History) has what a model is sent.

use std::sync::Arc;

use hookyard_api::domains::tool::Content;
use hookyard_api::hook::events::{Failure, ModelRef};
use hookyard_api::llm::Finish;
use hookyard_kernel::{Object, id};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Attachment, Outcome, Spent};

/// One entry in a session's record.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SessionMessage {
    /// Starts with `msg_`.
    pub id: String,
    /// When it began and ended.
    pub time: Span,
    /// What it says.
    #[serde(flatten)]
    pub body: MessageBody,
}

impl SessionMessage {
    pub(super) fn new(body: MessageBody) -> Self {
        Self { id: id::ascending("msg"), time: Span::begin(), body }
    }
}

/// Times in milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Span {
    /// The beginning.
    pub created: u64,
    /// The end, for what takes time and has ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub completed: Option<u64>,
}

impl Span {
    pub(super) fn begin() -> Self {
        Self { created: id::now(), completed: None }
    }

    pub(super) fn end(&mut self) {
        if self.completed.is_none() {
            self.completed = Some(id::now());
        }
    }
}

/// The kinds of message. The last three are not sent to a model.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "kebab-case")]
#[expect(missing_docs, reason = "the fields are named for what they hold")]
pub enum MessageBody {
    /// A prompt.
    User(UserInput),
    /// What a plugin said as the user.
    Synthetic(UserInput),
    /// One step of the model, with the results of its tool calls.
    Assistant(Assistant),
    /// A summary that stands for all before it.
    Compaction(Compaction),
    /// The session's agent changed.
    AgentSwitched {
        agent: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        previous: Option<String>,
    },
    /// The session's model changed.
    ModelSwitched {
        model: ModelRef,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        previous: Option<ModelRef>,
    },
    /// An execution ended.
    Idle {
        outcome: Outcome,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error: Option<Failure>,
    },
}

impl MessageBody {
    /// Its `type` in JSON.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::User(_) => "user",
            Self::Synthetic(_) => "synthetic",
            Self::Assistant(_) => "assistant",
            Self::Compaction(_) => "compaction",
            Self::AgentSwitched { .. } => "agent-switched",
            Self::ModelSwitched { .. } => "model-switched",
            Self::Idle { .. } => "idle",
        }
    }
}

/// What a user said, or a plugin in a user's place.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Said")]
pub struct UserInput {
    /// The text.
    pub text: String,
    /// The attached files, as they were when the prompt was admitted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Attachment>,
    /// The agents that a prompt mentions. They are only kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agents: Option<Value>,
    /// The skills that a prompt mentions. They are only kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skills: Option<Value>,
    /// What to show people instead of a synthetic message's text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Kept with the message, and not sent to the model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Object>,
}

/// A model's answer.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Assistant {
    /// The agent.
    pub agent: String,
    /// The model.
    pub model: ModelRef,
    /// What it said and did.
    pub content: Vec<AssistantPart>,
    /// Why it stopped, if it got that far.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finish: Option<Finish>,
    /// What the call used.
    #[serde(flatten)]
    pub spent: Spent,
    /// Why the step did not end well.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
}

impl Assistant {
    /// Its text, without reasoning or tool calls.
    pub fn text(&self) -> String {
        let texts = self.content.iter().filter_map(|part| match part {
            AssistantPart::Text { text } => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    /// Its tool calls.
    pub fn calls(&self) -> impl Iterator<Item = &ToolPart> {
        self.content.iter().filter_map(|part| if let AssistantPart::Tool(call) = part { Some(call) } else { None })
    }

    pub(super) fn calls_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut ToolPart> {
        self.content.iter_mut().filter_map(|part| if let AssistantPart::Tool(call) = part { Some(call) } else { None })
    }

    /// Ends the step with an error. Providers refuse a history in which a call has no result, so each gets one.
    pub(super) fn abandon(&mut self, error: &Failure) {
        for call in self.calls_mut() {
            if call.time.completed.is_none() {
                call.fail(error.clone(), None);
            }
        }
        self.error = Some(error.clone());
    }
}

/// A piece of a model's answer.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
#[expect(missing_docs, reason = "the fields are named for what they hold")]
pub enum AssistantPart {
    /// Text.
    Text { text: String },
    /// Reasoning, with what its provider needs to have it back.
    Reasoning {
        text: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        native: Option<Value>,
    },
    /// A tool call.
    Tool(ToolPart),
}

/// A tool call and what came of it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ToolPart {
    /// The model's id for the call.
    pub id: String,
    /// The name that the model called.
    pub name: String,
    /// How far it has come.
    pub state: Arc<ToolState>,
    /// When it began and ended.
    pub time: Span,
}

impl ToolPart {
    pub(super) fn finish_with(&mut self, state: ToolState) {
        self.state = Arc::new(state);
        self.time.end();
    }

    pub(super) fn fail(&mut self, error: Failure, metadata: Option<Object>) {
        self.finish_with(ToolState::Error { input: self.state.input().clone(), error, metadata });
    }
}

/// How far a tool call has come. `input` is the model's own, whatever hooks made of it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "status", rename_all = "lowercase")]
#[expect(missing_docs, reason = "the fields are named for what they hold")]
pub enum ToolState {
    /// It may have begun.
    Running { input: Object, metadata: Object },
    /// It gave a result.
    Completed {
        input: Object,
        content: Vec<Content>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        metadata: Option<Object>,
    },
    /// It failed, was refused or was interrupted.
    Error {
        input: Object,
        error: Failure,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        metadata: Option<Object>,
    },
}

impl ToolState {
    /// The arguments.
    pub fn input(&self) -> &Object {
        let (Self::Running { input, .. } | Self::Completed { input, .. } | Self::Error { input, .. }) = self;
        input
    }
}

/// A compaction that has ended.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "status", rename_all = "lowercase")]
#[expect(missing_docs, reason = "the fields are named for what they hold")]
pub enum Compaction {
    /// The model is sent `summary` in place of all before it, and `recent`, which quotes the latest exchange.
    Completed {
        reason: CompactionReason,
        summary: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        recent: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        metadata: Option<Value>,
        #[serde(flatten)]
        spent: Spent,
    },
    /// The history is as it was.
    Failed { reason: CompactionReason, error: Failure },
}

/// Why a session was compacted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CompactionReason {
    /// It no longer fitted the model, or nearly so.
    Auto,
    /// Somebody asked.
    Manual,
}
