//! OpenCode's hooks. The kernel's types for running them are here too.
//!
//! To add a hook, give its event a type in [`events`], and the hook a line in the table below.

pub mod events;

use std::time::Duration;

pub use hookyard_kernel::hook::*;
use hookyard_kernel::{Error, ErrorKind, hooks};

use crate::Context;
use crate::domains::tool::{ToolCall, ToolError};

hooks! {
    fn registry;

    /// may edit a tool call, send it to another tool, or reject it.
    ExecuteBefore(ToolCall) = "tool.execute.before", fails: ToolError;
    /// may replace a tool's result or error.
    ExecuteAfter(events::ToolOutcome) = "tool.execute.after";
    /// may edit a shell command, its directory and its environment.
    CreateBefore(events::ShellCommand) = "shell.create.before";
    /// may change what the rules decided, unless they denied.
    Evaluate(events::Evaluation) = "permission.evaluate";
    /// may edit a prompt before it is admitted.
    SessionPrompt(events::PromptEvent) = "session.prompt";
    /// may edit what an agent step sends to the model.
    SessionContext(events::Conversation) = "session.context";
    /// may edit a compaction request, or supply the summary.
    SessionCompaction(events::Conversation<events::Summary>) = "session.compaction", within: Duration::from_secs(600);
    /// may edit a transient generation request.
    SessionGenerate(events::Conversation) = "session.generate";
    /// may edit a title request, or supply the title.
    SessionTitle(events::Conversation<String>) = "session.title";
    /// may edit the base URL and headers of a model call.
    SessionModelRequest(events::ModelRequest) = "session.model.request";
    /// may edit or replace the HTTP request to a provider.
    SessionHttpRequest(events::HttpRequestEvent) = "session.http.request";
    /// may edit or replace a provider's HTTP response.
    SessionHttpResponse(events::HttpResponseEvent) = "session.http.response";
    /// may edit the URL and headers of a provider's WebSocket.
    SessionWsHandshake(events::WsHandshake) = "session.experimental.ws.handshake";
    /// may replace an outbound frame.
    SessionWsSend(events::WsFrame) = "session.experimental.ws.send";
    /// may replace an inbound frame.
    SessionWsReceive(events::WsFrame) = "session.experimental.ws.receive";
    /// may overrule whether and when a failed model call is tried again.
    SessionRetry(events::Retry) = "session.retry";
    /// may edit a text of the model's answer, after it has streamed and before it is stored.
    SessionText(events::AnswerText) = "session.experimental.text";
    /// runs just before a session goes idle.
    SessionIdle(events::Idle) = "session.experimental.idle";
}

impl StageError for ToolError {
    const OUTCOME: ErrorKind = ErrorKind::Rejected;

    fn into_error(self) -> Error {
        self.into()
    }
}

/// The hooks of this module, by name.
pub fn built_in() -> HookTable {
    registry().hooks().clone()
}

impl Context {
    /// Where [`CreateBefore`] is registered.
    pub fn shell(&self) -> Hooks<'_> {
        self.hooks()
    }
}

/// Limits the stages of the hooks around a model call to one provider.
pub trait ForProvider<'a> {
    /// Makes the stages added next run only for events about this provider's models.
    fn for_provider(&self, provider: &'a str) -> Hooks<'a>;
}

impl<'a> ForProvider<'a> for Hooks<'a> {
    fn for_provider(&self, provider: &'a str) -> Hooks<'a> {
        self.scoped_to(provider)
    }
}
