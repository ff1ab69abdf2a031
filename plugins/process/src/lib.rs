//! Runs a plugin in a child process, whatever its language.
//!
//! A [`Process`] starts in a group of its own, without the server's secrets. It is killed if it and its children
//! use too much memory, and neither it nor its group outlives the host. What it prints goes to the
//! log through its [`Output`].
//!
//! This crate has no protocol. How the host talks to the process is up to each kind of plugin.

pub mod unix;

mod listing;
mod output;
mod process;
mod usage;

pub use output::Output;
pub use process::{Ending, Pipes, Process};
