//! The core of hookyard, and the API that plugins are written against.
//!
//! A plugin is an async function of a [`Context`]. Through it the plugin adds stages to [`hook`] chains and transforms
//! to [`domains`], and reaches [`storage`] and the event [`bus`]. A [`Yard`] supervises the plugins.
//!
//! This crate knows nothing of Bun, config files or HTTP. Most programs want the `hookyard` crate, which adds them.

pub mod bus;
pub mod config;
pub mod domain;
pub mod domains;
pub mod hook;
pub mod id;
pub mod llm;
pub mod operation;
pub mod permission;
pub mod plugin;
pub mod replica;
pub mod session;
pub mod storage;
pub mod terminal;
pub mod unix;
pub mod wire;

mod context;
mod error;
mod hub;
mod location;
mod planner;
mod yard;

pub use context::{Context, Registration};
pub use error::{Error, ErrorKind, Missing, Result};
pub use location::{Location, Project};
pub use yard::Yard;

/// A JSON object, for what really is free-form and for fields that pass through unread.
pub type Object = serde_json::Map<String, serde_json::Value>;

/// What a plugin usually needs.
pub mod prelude {
    pub use crate::domains::tool::{Tool, ToolCall, ToolContext, ToolError, ToolResult};
    pub use crate::hook::{
        CreateBefore, Evaluate, ExecuteAfter, ExecuteBefore, SessionCompaction, SessionContext, SessionGenerate,
        SessionHttpRequest, SessionHttpResponse, SessionIdle, SessionModelRequest, SessionPrompt, SessionRetry,
        SessionText, SessionTitle, SessionWsHandshake, SessionWsReceive, SessionWsSend,
    };
    pub use crate::{Context, ErrorKind, Result};
}
