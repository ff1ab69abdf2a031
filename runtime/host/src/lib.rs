//! A plugin runtime for AI agent servers, with OpenCode's plugin API.

pub mod config;
pub mod watch;
