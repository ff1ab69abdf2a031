//! Which built-in plugins run, and where they stand among the user's.
//!
//! Whatever one takes from the config goes in its options, so that it reloads when that changes and not otherwise.

mod configured;
mod mcp;
pub(crate) mod protected;
mod sources;
mod variables;

use std::path::PathBuf;

use hookyard_builtin::watch::{FileWatch, Unwatched};
use hookyard_builtin::{declared, skill, vcs};
use hookyard_kernel::plugin::{Plugin, Source};
use hookyard_sessions::Context;
use hookyard_sessions::plugin::Spec;
use serde::Serialize;
use serde_json::json;

use crate::Builder;
use crate::config::{Config, ConfigError};
use crate::watch::Watcher;

/// What the ids of those that apply the config start with. They cannot be turned off.
pub(crate) const CONFIG: &str = "hookyard.config.";

impl FileWatch for Watcher {
    fn start(paths: Vec<PathBuf>) -> std::io::Result<Self> {
        let mut watcher = Self::new()?;
        watcher.watch(paths);
        Ok(watcher)
    }

    async fn next(&mut self) {
        self.changed().await;
    }
}

/// Those that come before the user's plugins, which can then edit what they add.
pub(crate) fn before(config: Option<&Config>, builder: &Builder) -> Result<Vec<Spec>, ConfigError> {
    let (documents, env) = (config.map_or(&[][..], |config| &config.documents), builder.variables());
    let data = protected::data_folder(&env);
    let projects = data.as_ref().map(|data| data.join("worktrees"));
    let store = config.and_then(|config| crate::data_folder(&config.directory).ok());
    let own_folders: Vec<_> = [cache(builder), data, store].into_iter().flatten().collect();
    let worktrees = json!({ "directory": sources::worktree_folder(documents, &env)?, "projects": projects });
    let servers = mcp::servers(documents)?;
    let specs = [
        Some(builtin("tools", hookyard_builtin::tools::tools, json!({ "protected": own_folders }))),
        #[cfg(feature = "net")]
        Some(builtin("driver.openai-chat", hookyard_builtin::drivers::openai_chat, json!({}))),
        #[cfg(feature = "net")]
        Some(builtin("driver.anthropic", hookyard_builtin::drivers::anthropic_messages, json!({}))),
        #[cfg(feature = "net")]
        Some(builtin("driver.openai-responses", hookyard_builtin::drivers::openai_responses, json!({}))),
        config.and_then(|config| configured::catalog(config, builder)),
        Some(match builder.watches {
            true => builtin("vcs", vcs::providers::<Watcher>, json!({})),
            false => builtin("vcs", vcs::providers::<Unwatched>, json!({})),
        }),
        Some(builtin("worktree", vcs::worktrees, worktrees)),
        cache(builder).map(|cache| builtin("reference", vcs::clones, json!({ "folder": cache.join("references") }))),
        Some(builtin("mcp", hookyard_builtin::mcp::plugin, json!({}))),
        (!servers.is_empty()).then(|| builtin("config.mcp", declared::mcp_servers, servers)),
    ];
    Ok(specs.into_iter().flatten().collect())
}

/// Those that come after the user's plugins, so that the config has the last word.
pub(crate) fn after(config: Option<&Config>, builder: &Builder) -> Result<Vec<Spec>, ConfigError> {
    let Some(config) = config else { return Ok(Vec::new()) };
    let env = &config.environment;
    let downloads = cache(builder).unwrap_or_else(|| config.directory.join(".opencode/cache")).join("skills");
    let (skills, references) = (sources::skills(config, env, downloads)?, sources::references(&config.documents, env)?);
    let search = sources::search(&config.documents)?;
    let specs = [
        Some(match builder.watches {
            true => builtin("config.skill", skill::plugin::<Watcher>, skills),
            false => builtin("config.skill", skill::plugin::<Unwatched>, skills),
        }),
        (!references.is_empty()).then(|| builtin("config.reference", declared::references, references)),
        search.map(|provider| builtin("config.websearch", declared::websearch, json!({ "provider": provider }))),
    ];
    Ok(specs.into_iter().flatten().chain(configured::plugins(config)?).collect())
}

fn builtin(name: &str, plugin: impl Plugin<Context>, options: impl Serialize) -> Spec {
    let options = serde_json::to_value(options).and_then(serde_json::from_value);
    let id = format!("hookyard.{name}");
    let spec = match options {
        Ok(options) => Spec::new(&id, plugin).options(options),
        Err(cause) => Spec::broken(&id, format!("its options cannot be written: {cause}")),
    };
    spec.source(Source::Builtin)
}

fn cache(builder: &Builder) -> Option<PathBuf> {
    std::path::absolute(builder.cache.clone().or_else(|| crate::install::cache_dir().ok())?).ok()
}
