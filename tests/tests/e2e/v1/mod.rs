//! The v1 API, published plugins, and the commands and pages for plugin authors.

mod authors;
mod check;
mod compatibility;
mod loading;
mod published;

#[path = "../../../../runtime/cli/starter/rust/main.rs"]
#[expect(dead_code, reason = "it is here for the test in it")]
mod starter;
