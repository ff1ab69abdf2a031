//! A plugin runtime for AI agent servers, with OpenCode's plugin API.
//!
//! It runs Rust plugins and unmodified OpenCode plugins, sends events through their hooks, and restarts those that
//! crash. It is not a sandbox: plugins are trusted code. It runs on Unix, and script plugins need Bun or npm.
//!
//! ```
//! use hookyard::prelude::*;
//!
//! async fn no_writes(ctx: Context) -> Result<()> {
//!     ctx.tool().hook(ExecuteBefore, |call| match call.tool.as_str() {
//!         "write" => Err(ToolError::new("writes are disabled")),
//!         _ => Ok(()),
//!     }).await?;
//!     Ok(())
//! }
//!
//! #[tokio::main]
//! async fn main() -> Result<()> {
//!     let runtime = Runtime::builder().plugin("no-writes", no_writes).start().await?;
//!
//!     let mut call = ToolCall::new("write", serde_json::json!({ "path": "a.txt" }));
//!     let refusal = runtime.hooks().run(ExecuteBefore, &mut call).await.unwrap_err();
//!     assert_eq!((refusal.kind(), refusal.plugin()), (ErrorKind::Rejected, Some("no-writes")));
//!
//!     runtime.shutdown().await;
//!     Ok(())
//! }
//! ```
//!
//! [`Builder::project`] adds the script plugins and the config of an OpenCode project.

pub mod config;
pub mod testing;
pub mod watch;

mod builder;
mod builtin;
mod loader;
mod reload;
mod runtime;

pub use builder::{Builder, StartError, data_folder};
pub use hookyard_api::{Location, Project, domain, domains, hook, llm, permission, replica, storage};
pub use hookyard_kernel::{
    Error, ErrorKind, Missing, Object, Registration, Registry, Result, bus, hooks, id, operation, wire,
};
#[cfg(feature = "postgres")]
pub use hookyard_postgres as postgres;
pub use hookyard_process::unix;
pub use hookyard_script::install;
pub use hookyard_sessions::{Context, Core, built_in_operations, plugin, session, terminal};
pub use runtime::Runtime;

/// What a plugin or an embedder usually needs.
pub mod prelude {
    pub use hookyard_sessions::prelude::*;

    pub use crate::Runtime;
}
