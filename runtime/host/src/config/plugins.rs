//! The list of a project's plugins, in which each source has one place.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::ConfigError;
use super::switches::{Switch, Switches};

/// A plugin that is configured or discovered, and not imported yet.
#[derive(Debug, Clone, PartialEq)]
pub struct PluginEntry {
    /// Where its code is.
    pub origin: Origin,
    /// Its source as in the config, or its path from the project's root if it was discovered.
    pub written: String,
    /// Whether it is only in a plugin folder, and in no config.
    pub discovered: bool,
    /// What the plugin gets as `ctx.options`.
    pub options: Map<String, Value>,
    /// Why there is nothing to import: its path does not exist, its link leads nowhere, or it has not been built.
    pub fault: Option<ConfigError>,
}

/// Where a plugin's code is.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Origin {
    /// On this machine.
    Local {
        /// The file or folder that is listed.
        path: PathBuf,
        /// The file to import.
        entry: PathBuf,
    },
    /// In a package that has to be installed.
    Package {
        /// A name with or without a version, a git address, or a tarball's address or absolute path.
        spec: String,
    },
}

impl PluginEntry {
    /// Whether `source` names this plugin: as it is written, as a package less its version, or as the file `path`.
    pub(super) fn is_named(&self, source: &str, path: Option<&Path>) -> bool {
        if self.written == source {
            return true;
        }
        match &self.origin {
            Origin::Local { path: listed, entry } => path.is_some_and(|path| path == listed || path == entry),
            Origin::Package { spec } => without_version(spec) == source,
        }
    }

    /// Whether its file, less the extension, or its folder has this name.
    pub(super) fn has_file_name(&self, name: &str) -> bool {
        matches!(&self.origin, Origin::Local { path, .. } if path.file_stem().is_some_and(|stem| stem == name))
    }
}

impl Origin {
    /// Whether the plugin is `other`, or is inside it.
    pub(super) fn overlaps(&self, other: &Path) -> bool {
        matches!(self, Self::Local { entry, .. } if entry.starts_with(other))
    }
}

/// What makes two entries the same plugin.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    File(PathBuf),
    Package(String),
}

#[derive(Default)]
pub(super) struct PluginList {
    entries: IndexMap<Identity, PluginEntry>,
    pub switches: Switches,
    /// One message for each listing whose options a later one has replaced.
    pub problems: Vec<String>,
}

impl PluginList {
    /// Adds a plugin. A repeated one keeps its first place and takes everything else from `plugin`.
    pub fn add(&mut self, plugin: PluginEntry) {
        let identity = match &plugin.origin {
            Origin::Local { entry, .. } => Identity::File(entry.canonicalize().unwrap_or_else(|_| entry.clone())),
            Origin::Package { spec } => Identity::Package(without_version(spec).to_owned()),
        };
        if let Some(earlier) = self.entries.get(&identity)
            && !earlier.discovered
            && earlier.options != plugin.options
        {
            let effect = "it runs once, and the options of the earlier entry are dropped";
            self.problems.push(format!("{} is listed twice with different options: {effect}", plugin.written));
        }
        let (index, _) = self.entries.insert_full(identity, plugin);
        self.switches.push(Switch::Listed(index));
    }

    pub fn finish(self) -> (Vec<PluginEntry>, Switches) {
        (self.entries.into_values().collect(), self.switches)
    }
}

/// `name` for `name@version`. In an address, an `@` means something else.
fn without_version(spec: &str) -> &str {
    match spec.rsplit_once('@') {
        Some((name, _)) if !name.is_empty() && !spec.contains(':') && !spec.starts_with('/') => name,
        _ => spec,
    }
}
