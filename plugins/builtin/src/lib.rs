//! The plugins that come with hookyard. They are ordinary plugins, written against the public API alone.

pub mod catalog;
pub mod config;
pub mod declared;
#[cfg(feature = "net")]
pub mod drivers;
pub mod markdown;
pub mod mcp;
pub mod skill;
pub mod tools;
pub mod vcs;
pub mod watch;
