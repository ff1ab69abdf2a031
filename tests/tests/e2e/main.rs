//! End-to-end tests: real workers, real sockets, and the real command.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]
#![allow(clippy::unit_arg, reason = "`Ok(act())` keeps a small stage on one line")]

mod postgres;
mod project;

mod bench;
mod blame;
mod calls;
mod catalog;
mod children;
mod commands;
mod conformance;
mod disk;
mod domains;
mod drivers;
mod events;
mod examples;
mod faults;
mod guard;
mod hooks;
mod http;
mod in_force;
mod last_events;
mod link;
mod observability;
mod own_hooks;
mod reload;
mod replicas;
mod rights;
mod secrets;
mod sessions;
mod stages;
mod stores;
mod terminal;
mod tools;
mod untouched;
mod v1;
mod wanted;
mod worker_memory;
