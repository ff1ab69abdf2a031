//! The session API in Rust, against a scripted driver.

#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod compaction;
mod delivery;
mod failures;
mod fixture;
mod records;
mod tools;
