//! The agent loop on OpenCode's plugin API: [`session`]s with their turns, [`terminal`]s, and hand-over between replicas.
//!
//! Sessions are one more user of the hook chains. This crate also has the [`Context`] that plugins are given, since it is
//! the last to add to it, and the [`Core`] that puts the three layers together.

pub mod session;
pub mod terminal;

mod context;
mod core;

pub use self::core::Core;
pub use context::{Context, built_in_operations};

/// An operation that is written for this layer's context.
pub type Operation = hookyard_kernel::operation::Operation<Context>;

/// Plugins and their supervision.
pub mod plugin {
    pub use hookyard_kernel::plugin::*;

    /// A plugin that takes the whole [`Context`](crate::Context), with its id and settings.
    pub type Spec = hookyard_kernel::plugin::Spec<crate::Context>;
}

/// What a plugin usually needs.
pub mod prelude {
    pub use hookyard_api::domains::tool::{Tool, ToolCall, ToolContext, ToolError, ToolResult};
    pub use hookyard_api::hook::{
        CreateBefore, Evaluate, ExecuteAfter, ExecuteBefore, ForProvider, SessionCompaction, SessionContext,
        SessionGenerate, SessionHttpRequest, SessionHttpResponse, SessionIdle, SessionModelRequest, SessionPrompt,
        SessionRetry, SessionText, SessionTitle, SessionWsHandshake, SessionWsReceive, SessionWsSend,
    };
    pub use hookyard_kernel::{ErrorKind, Result};

    pub use crate::Context;
}
