//! The events of the hooks, in OpenCode's shapes.
//!
//! Fields that only identify the operation may be left out of JSON. Fields that hookyard does not know are kept in
//! `extra`, and pass through every stage.

mod http;
mod message;
mod session;
mod tool;

pub use http::{Body, HttpRequest, HttpRequestEvent, HttpResponse, HttpResponseEvent};
pub use message::{Message, Part, Role, SystemPart, ToolResultValue};
pub use session::{
    AnswerText, Conversation, Delivery, Failure, Idle, ModelCall, ModelRef, ModelRequest, OfferedTool, Prompt,
    PromptEvent, PromptFile, RequestKind, Retry, RetryDecision, Summary, WsFrame, WsHandshake,
};
pub use tool::{Evaluation, ShellCommand, ToolOutcome, ToolStatus};

/// The values that are used for identifying fields which a sender left out.
#[expect(missing_docs, reason = "each is named after its field")]
pub mod placeholder {
    pub fn session() -> String {
        "ses_external".into()
    }

    pub fn agent() -> String {
        "build".into()
    }

    pub fn message() -> String {
        "msg_external".into()
    }

    pub fn call() -> String {
        "call_external".into()
    }
}
