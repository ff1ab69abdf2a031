//! Which built-in plugins run, and where they stand among the user's.
//!
//! Whatever one takes from the config goes in its options, so that it reloads when that changes and not otherwise.

use hookyard_actors::plugin::{Source, Spec};

use crate::config::{Config, ConfigError};

/// Those that come before the user's plugins, which can then edit what they add.
pub(crate) fn before(_config: Option<&Config>) -> Result<Vec<Spec>, ConfigError> {
    Ok(vec![
        Spec::new("hookyard.tools", hookyard_builtin::tools::tools).source(Source::Builtin),
        #[cfg(feature = "net")]
        Spec::new("hookyard.driver.openai-chat", hookyard_builtin::drivers::openai_chat).source(Source::Builtin),
        #[cfg(feature = "net")]
        Spec::new("hookyard.driver.anthropic", hookyard_builtin::drivers::anthropic_messages).source(Source::Builtin),
        #[cfg(feature = "net")]
        Spec::new("hookyard.driver.openai-responses", hookyard_builtin::drivers::openai_responses)
            .source(Source::Builtin),
    ])
}

/// Those that come after the user's plugins, so that the config has the last word.
pub(crate) fn after(_config: Option<&Config>) -> Result<Vec<Spec>, ConfigError> {
    Ok(vec![])
}
