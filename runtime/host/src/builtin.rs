//! Which built-in plugins run, and where they stand among the user's.
//!
//! Whatever one takes from the config goes in its options, so that it reloads when that changes and not otherwise.

use hookyard_actors::plugin::Spec;

use crate::config::{Config, ConfigError};

/// Those that come before the user's plugins, which can then edit what they add.
pub(crate) fn before(_config: Option<&Config>) -> Result<Vec<Spec>, ConfigError> {
    Ok(vec![])
}

/// Those that come after the user's plugins, so that the config has the last word.
pub(crate) fn after(_config: Option<&Config>) -> Result<Vec<Spec>, ConfigError> {
    Ok(vec![])
}
