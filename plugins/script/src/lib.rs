//! Runs OpenCode script plugins in Bun workers, as ordinary hookyard plugins.

pub mod install;
