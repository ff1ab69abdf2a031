//! The built-in plugins for the model catalog and for the config's agents, commands and providers.

use hookyard_actors::Object;
use hookyard_actors::permission::{Effect, Rule};
use hookyard_actors::plugin::{Plugin, Spec};
use hookyard_builtin::catalog;
use hookyard_builtin::config::permissions::mentions_deny;
use hookyard_builtin::config::{agents, commands, providers};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{builtin, cache};
use crate::Builder;
use crate::config::{Config, ConfigError, Document};

/// The plugin for the models.dev catalog, if there is a file to read or it may fetch one.
pub(super) fn catalog(config: &Config, builder: &Builder) -> Option<Spec> {
    let env = &config.environment;
    let options = match env.get("OPENCODE_MODELS_PATH") {
        Some(path) => catalog::Options { path: path.into(), url: None },
        None => {
            let site = env.get("OPENCODE_MODELS_URL").unwrap_or(catalog::SITE).trim_end_matches('/');
            let is_off = env.get("OPENCODE_DISABLE_MODELS_FETCH").is_some_and(|flag| !["0", "false"].contains(&flag));
            let cache = cache(builder)?;
            let path = cache.join("models").join(format!("{}.json", sha1_smol::Sha1::from(site).digest()));
            let url = (cfg!(feature = "net") && !builder.is_offline && !is_off).then(|| format!("{site}/api.json"));
            (url.is_some() || path.is_file()).then_some(catalog::Options { path, url })?
        }
    };
    Some(builtin("catalog", catalog::plugin, json!(options)))
}

/// The plugins for what the config says. One that would have nothing to do is left out.
pub(super) fn plugins(config: &Config) -> Result<Vec<Spec>, ConfigError> {
    let mut warnings = Vec::new();
    config.documents.iter().try_for_each(|document| check_denials(document, &mut warnings))?;
    let wanted = [
        layered::<agents::Layer>(config, "agent", agents::plugin, agents::Layer::KEYS, &warnings)?,
        layered::<commands::Layer>(config, "command", commands::plugin, commands::Layer::KEYS, &[])?,
        layered::<providers::Layer>(config, "provider", providers::plugin, providers::Layer::KEYS, &[])?,
    ];
    Ok(wanted.into_iter().flatten().collect())
}

/// A plugin whose options are these keys of each file, checked here so that a mistake gets its file and line.
fn layered<Layer: DeserializeOwned>(
    config: &Config,
    name: &str,
    plugin: impl Plugin,
    keys: &[&str],
    warnings: &[String],
) -> Result<Option<Spec>, ConfigError> {
    let pick = |fields: &Object| -> Object {
        let given = fields.iter().filter(|(key, value)| keys.contains(&key.as_str()) && !value.is_null());
        given.map(|(key, value)| (key.clone(), value.clone())).collect()
    };
    config.documents.iter().try_for_each(|document| document.check::<Layer>(pick(&document.value)))?;
    let layers: Vec<_> = config.layers().map(pick).filter(|layer| !layer.is_empty()).collect();
    let is_needed = !layers.is_empty() || !warnings.is_empty();
    let options = json!({ "layers": layers, "warnings": warnings, "home": config.environment.home() });
    Ok(is_needed.then(|| builtin(&format!("config.{name}"), plugin, options)))
}

/// A denial that would not be in force is an error, or a warning where OpenCode would not enforce it here either.
fn check_denials(document: &Document, warnings: &mut Vec<String>) -> Result<(), ConfigError> {
    for policy in document.get::<Vec<Rule>>("policies")?.unwrap_or_default() {
        if policy.effect != Effect::Allow && policy.action != providers::USE {
            let cause = format!(
                "only \"{}\" can be enforced, not \"{}\"; for tools, use \"permissions\"",
                providers::USE,
                policy.action
            );
            return Err(document.error(&["policies"], cause));
        }
    }
    let is_read = |key: &str| {
        [agents::Layer::KEYS, commands::Layer::KEYS, providers::Layer::KEYS, &["plugin", "plugins", "mcp"]]
            .concat()
            .contains(&key)
    };
    for (key, _) in document.value.iter().filter(|(key, value)| !is_read(key) && mentions_deny(value)) {
        warnings.push(document.error(&[key], "this has no effect, so what it denies is allowed").to_string());
    }
    Ok(())
}
