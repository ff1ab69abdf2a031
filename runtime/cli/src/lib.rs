//! The hookyard command.
