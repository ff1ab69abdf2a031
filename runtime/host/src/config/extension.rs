//! The config with the layers that plugins have laid over it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hookyard_api::config::Configuration;
use hookyard_api::domains::model::merge;
use hookyard_builtin::config::permissions::Permission;
use hookyard_kernel::plugin::Spec;
use hookyard_kernel::{Error, ErrorKind, Object};
use hookyard_sessions::Context;
use serde_json::{Value, json};

use super::{Config, ConfigError, Document};
use crate::{Builder, builtin};

/// The lists to which each file adds. Any other list replaces the one before.
const CUMULATIVE: [&str; 5] = ["plugin", "plugins", "permissions", "policies", "instructions"];

const PERMISSION: &str = "OPENCODE_PERMISSION";

impl Config {
    /// v1's `OPENCODE_PERMISSION`, as the config that would say the same. It takes precedence over the files.
    pub(crate) fn permission_variable(&self) -> Result<Option<Object>, ConfigError> {
        let Some(text) = self.environment.get(PERMISSION) else { return Ok(None) };
        let malformed = |cause: serde_json::Error| ConfigError::new(PERMISSION, cause.to_string());
        serde_json::from_str::<Permission>(text).map_err(malformed)?;
        let rules: Value = serde_json::from_str(text).map_err(malformed)?;
        Ok(Some(Object::from_iter([("permission".to_owned(), rules)])))
    }

    /// Nothing is substituted in a layer, so a plugin's `{file:…}` stays text.
    fn with(&self, layers: &[Object]) -> Result<Self, ConfigError> {
        let mut config = self.clone();
        for layer in layers {
            let (path, text) = (Path::new("the config that a plugin adds"), format!("{:#}", json!(layer)));
            config.documents.push(Document::parse(path, &self.directory, &text, &mut |text| Ok(text.into()))?);
        }
        Ok(config)
    }
}

/// A config as the plugins of one runtime see it.
pub(crate) struct Provided {
    pub config: Arc<Config>,
    pub host: Context,
}

impl Configuration for Provided {
    fn merged(&self, layers: &[Object]) -> Result<Object, Error> {
        let mut merged = Object::new();
        let of_variables = self.config.permission_variable().map_err(|error| ErrorKind::Invalid.because(error))?;
        for layer in self.config.layers().chain(layers).chain(&of_variables) {
            let mut layer = layer.clone();
            for key in CUMULATIVE {
                if let (Some(Value::Array(before)), Some(Value::Array(added))) = (merged.get(key), layer.get_mut(key)) {
                    added.splice(0..0, before.iter().cloned());
                }
            }
            merge(&mut merged, &layer);
        }
        Ok(merged)
    }

    fn fingerprint(&self) -> String {
        json!(self.config.layers().collect::<Vec<_>>()).to_string()
    }

    fn plugins(&self, layers: &[Object]) -> Result<Vec<Spec>, Error> {
        let plugins = self.config.with(layers).and_then(|mut config| {
            let builder = Builder::default().environment(config.environment.clone());
            let last = builtin::after(Some(&config), &builder)?;
            // Plugins may edit the files' MCP servers, which adding those again would undo.
            config.documents.drain(..self.config.documents.len());
            Ok([builtin::before(Some(&config), &builder)?, last].concat())
        });
        let plugins = plugins.map_err(|error| ErrorKind::Invalid.because(error))?;
        Ok(plugins.into_iter().map(|spec| self.host.bind(spec)).collect())
    }

    fn protected_paths(&self) -> Vec<PathBuf> {
        builtin::protected::of_config(&self.config)
    }
}
