//! End-to-end tests: real workers, real sockets, and the real command.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod project;

mod bench;
mod catalog;
mod conformance;
mod domains;
mod drivers;
mod observability;
mod sessions;
mod terminal;
mod tools;
