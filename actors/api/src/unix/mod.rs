//! What commands and terminals need that exists only on Unix. The rest is in `hookyard_process::unix`.
//!
//! A port to another system replaces these two modules, and the `pty-process` crate.

mod foreground;
mod group;
mod secrets;

pub use foreground::foreground;
pub use group::{ProcessGroup, session_sweeper};
pub use secrets::inheritable_environment;
