//! OpenCode's plugin API on hookyard's kernel: its [`hook`]s, its [`domains`], [`permission`]s and [`storage`].
//!
//! It uses the kernel only through the public API that any embedder has. It knows nothing of Bun, config files or HTTP,
//! and of sessions only their ids. Most programs want the `hookyard` crate, which adds all that.

pub mod config;
pub mod domain;
pub mod domains;
pub mod hook;
pub mod llm;
pub mod permission;
pub mod replica;
pub mod storage;
pub mod unix;

mod context;
mod events;
mod location;
mod plugins;

pub use context::{Api, Context, operations};
pub use location::{Location, Project};

/// An operation that is written for this layer's context.
pub type Operation = hookyard_kernel::operation::Operation<Context>;
