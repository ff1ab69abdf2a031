//! The built-in plugins for the model catalog and for the config's agents, commands and providers.

use hookyard_api::permission::Effect;
use hookyard_builtin::catalog;
use hookyard_builtin::config::permissions::mentions_deny;
use hookyard_builtin::config::{agents, commands, policies, providers};
use hookyard_kernel::Object;
use hookyard_kernel::plugin::Plugin;
use hookyard_sessions::Context;
use hookyard_sessions::plugin::Spec;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{builtin, cache, variables};
use crate::Builder;
use crate::config::{Config, ConfigError, Document};

/// The plugin for the models.dev catalog, if there is a file to read or it may fetch one.
pub(super) fn catalog(config: &Config, builder: &Builder) -> Option<Spec> {
    let env = &config.environment;
    if let Some(path) = env.get("OPENCODE_MODELS_PATH") {
        return Some(builtin("catalog", catalog::plugin, catalog::Options { path: path.into(), url: None }));
    }
    let site = env.get("OPENCODE_MODELS_URL").unwrap_or(catalog::SITE).trim_end_matches('/');
    let path = cache(builder)?.join("models").join(format!("{}.json", sha1_smol::Sha1::from(site).digest()));
    let is_offline = builder.is_offline || variables::is_on(env, "OPENCODE_DISABLE_MODELS_FETCH");
    let url = (cfg!(feature = "net") && !is_offline).then(|| format!("{site}/api.json"));
    if url.is_none() && !path.is_file() {
        return None;
    }
    Some(builtin("catalog", catalog::plugin, catalog::Options { path, url }))
}

/// The plugins for what the config says. One that would have nothing to do is left out.
pub(super) fn plugins(config: &Config) -> Result<Vec<Spec>, ConfigError> {
    let mut warnings = Vec::new();
    for document in &config.documents {
        check_policies(document)?;
        warnings.extend(unread_denials(document));
    }
    let mut for_agents = layers::<agents::Layer>(config, agents::Layer::KEYS)?;
    for_agents.extend(config.permission_variable()?);
    let for_commands = layers::<commands::Layer>(config, commands::Layer::KEYS)?;
    let mut for_providers = layers::<providers::Layer>(config, providers::Layer::KEYS)?;
    for_providers.extend(variables::free_models(&config.environment));
    let for_policies = layers::<policies::Layer>(config, &["policies", "experimental"])?;

    let wanted = [
        layered(config, "agent", agents::plugin, &for_agents, &warnings),
        layered(config, "command", commands::plugin, &for_commands, &[]),
        layered(config, "provider", providers::plugin, &for_providers, &[]),
        layered(config, "policy", policies::plugin, &for_policies, &[]),
    ];
    Ok(wanted.into_iter().flatten().collect())
}

/// These keys of each file. They are checked here, so that a mistake gets its file and line.
fn layers<Layer: DeserializeOwned>(config: &Config, keys: &[&str]) -> Result<Vec<Object>, ConfigError> {
    for document in &config.documents {
        document.check::<Layer>(pick(&document.value, keys))?;
    }
    Ok(config.layers().map(|fields| pick(fields, keys)).filter(|layer| !layer.is_empty()).collect())
}

fn pick(fields: &Object, keys: &[&str]) -> Object {
    let given = fields.iter().filter(|(key, value)| keys.contains(&key.as_str()) && !value.is_null());
    given.map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn layered(
    config: &Config,
    name: &str,
    plugin: impl Plugin<Context>,
    layers: &[Object],
    warnings: &[String],
) -> Option<Spec> {
    if layers.is_empty() && warnings.is_empty() {
        return None;
    }
    let options = json!({ "layers": layers, "warnings": warnings, "home": config.environment.home() });
    Some(builtin(&format!("config.{name}"), plugin, options))
}

/// A policy that denies and would not be in force is an error.
fn check_policies(document: &Document) -> Result<(), ConfigError> {
    let fields = pick(&document.value, policies::Layer::KEYS);
    document.check::<policies::Layer>(fields.clone())?;
    for key in ["policies", "experimental"] {
        let layer: policies::Layer = serde_json::from_value(pick(&fields, &[key]).into()).unwrap_or_default();
        for policy in layer.rules() {
            if policy.effect != Effect::Allow && !policies::ENFORCED.contains(&policy.action.as_str()) {
                let (action, enforced) = (policy.action, policies::ENFORCED.join(", "));
                let cause = format!("a policy on \"{action}\" cannot be enforced; those that can are {enforced}");
                return Err(document.error(&[key], cause));
            }
        }
    }
    Ok(())
}

/// Warnings about denials under keys that nothing reads, in OpenCode either.
fn unread_denials(document: &Document) -> Vec<String> {
    let read =
        [agents::Layer::KEYS, commands::Layer::KEYS, providers::Layer::KEYS, &["plugin", "plugins", "mcp"]].concat();
    let mut places = Vec::new();
    for (key, value) in &document.value {
        if !read.contains(&key.as_str()) {
            places.push((vec![key.as_str()], value));
        } else if let ("experimental", Some(fields)) = (key.as_str(), value.as_object()) {
            let unread = fields.iter().filter(|(field, _)| *field != "policies");
            places.extend(unread.map(|(field, value)| (vec![key.as_str(), field.as_str()], value)));
        }
    }
    places.retain(|(_, value)| mentions_deny(value));
    let warning = "this has no effect, so what it denies is allowed";
    places.iter().map(|(place, _)| document.error(place, warning).to_string()).collect()
}
