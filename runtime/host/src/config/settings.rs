//! `hookyard.jsonc`: what only hookyard knows about a project.

use std::path::{Path, PathBuf};
use std::time::Duration;

pub use hookyard_api::storage::Durability;
use indexmap::IndexMap;
use serde::de::{Deserializer, Error};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use super::{ConfigError, Document, PluginEntry};

pub(crate) const FILE: &str = "hookyard.jsonc";
const DEFAULT_MEMORY_MB: u64 = 1024;

/// The content of `hookyard.jsonc`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    #[serde(rename = "$schema")]
    _schema: IgnoredAny,
    defaults: Overrides,
    plugins: IndexMap<String, Overrides>,
    /// Where and how plugins' data is kept.
    pub storage: StorageSettings,
    #[serde(skip)]
    project: PathBuf,
}

/// How one plugin is run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PluginSettings {
    /// The time for setup and for each hook, if it is set. Otherwise each hook's own deadline holds.
    pub deadline: Option<Duration>,
    /// The memory that its worker may use.
    pub memory_mb: u64,
    /// Whether calls go on without it while it is down.
    pub optional: bool,
    /// The worker that it shares with the plugins that name the same one.
    pub worker: Option<String>,
}

/// Where and how plugins' data is kept.
#[derive(Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object")]
pub struct StorageSettings {
    /// What an acknowledged write survives.
    pub durability: Durability,
    /// The database to use in place of the local store.
    pub url: Option<String>,
}

/// The URL may hold a password.
impl std::fmt::Debug for StorageSettings {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("StorageSettings").field("durability", &self.durability).finish_non_exhaustive()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "an object")]
struct Overrides {
    #[serde(deserialize_with = "positive")]
    deadline_ms: Option<u64>,
    #[serde(deserialize_with = "positive")]
    memory_mb: Option<u64>,
    optional: Option<bool>,
    worker: Option<String>,
}

impl Settings {
    pub(super) fn read(document: &Document, project: &Path) -> Result<Self, ConfigError> {
        let settings = document.decode(Vec::new(), &Value::Object(document.value.clone()))?;
        Ok(Self { project: project.to_owned(), ..settings })
    }

    /// The settings of a plugin. Those under its id come first, then those under its source, then the defaults.
    pub fn plugin(&self, id: Option<&str>, entry: Option<&PluginEntry>) -> PluginSettings {
        let by_id = id.and_then(|id| self.plugins.get(id));
        let by_source = self.plugins.iter().filter(|(key, _)| self.is_source(key, entry)).map(|(_, layer)| layer);
        let layers: Vec<&Overrides> = by_id.into_iter().chain(by_source).chain([&self.defaults]).collect();
        PluginSettings {
            deadline: layers.iter().find_map(|layer| layer.deadline_ms).map(Duration::from_millis),
            memory_mb: layers.iter().find_map(|layer| layer.memory_mb).unwrap_or(DEFAULT_MEMORY_MB),
            optional: layers.iter().find_map(|layer| layer.optional).unwrap_or(false),
            worker: layers.iter().find_map(|layer| layer.worker.clone()),
        }
    }

    /// The keys under `plugins` that are neither one of `ids` nor the source of one of `entries`.
    pub fn unmatched(&self, ids: &[&str], entries: &[PluginEntry]) -> Vec<&str> {
        let matches = |key: &str| ids.contains(&key) || entries.iter().any(|entry| self.is_source(key, Some(entry)));
        self.plugins.keys().map(String::as_str).filter(|key| !matches(key)).collect()
    }

    fn is_source(&self, key: &str, entry: Option<&PluginEntry>) -> bool {
        entry.is_some_and(|entry| entry.is_named(key, Some(&path_clean::clean(self.project.join(key)))))
    }
}

/// Takes `1500`, `1500.0` and `1.5e3` alike, as JavaScript does. The upper bound keeps later arithmetic in range.
fn positive<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    let value = Value::deserialize(deserializer)?;
    match value.as_f64() {
        Some(number) if number.fract() == 0.0 && (1.0..=f64::from(u32::MAX)).contains(&number) => {
            Ok(Some(number as u64))
        }
        _ => Err(D::Error::custom(format!("expected a whole number from 1 to {}, not {value}", u32::MAX))),
    }
}
