//! Runs OpenCode script plugins in Bun workers, as ordinary hookyard plugins.
//!
//! [`Scripts::import`] starts a worker and imports a file there. The [`ScriptPlugin`] that it gives is a
//! [`Plugin`](hookyard_kernel::plugin::Plugin) like any other: its setup runs the script's, and registers what the
//! script registers. The protocol is described in [`frame`].

pub mod frame;
pub mod install;

mod link;
mod messages;
mod plugin;
mod pool;
mod process;
#[cfg(test)]
mod worker_types;

pub use plugin::{ImportError, Script, ScriptPlugin};
pub use pool::Scripts;
