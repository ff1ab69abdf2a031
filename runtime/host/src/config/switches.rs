//! Turning plugins off and on again: `-id`, `-prefix.*`, `-source` and a bare id.

use std::path::{Path, PathBuf};

use super::PluginEntry;

/// One item of the plugin lists, as far as it decides what is on.
#[derive(Debug, Clone)]
pub(super) enum Switch {
    /// The plugin with this index is named. Earlier switches no longer affect it.
    Listed(usize),
    /// What follows a `-`, and the file that it means if it is a path.
    Off(String, Option<PathBuf>),
    On(String),
}

#[derive(Debug, Clone, Default)]
pub(super) struct Switches(Vec<Switch>);

/// A plugin is off by its id or by its source. Only its source undoes the latter, so it need not be imported.
#[derive(Clone, Copy, Default)]
struct Off {
    by_id: bool,
    by_source: bool,
}

impl Switches {
    pub fn push(&mut self, switch: Switch) {
        self.0.push(switch);
    }

    /// Whether a `-` so far covers `word`.
    pub fn cover(&self, word: &str) -> bool {
        self.0.iter().any(|switch| matches!(switch, Switch::Off(pattern, _) if covers(pattern, word)))
    }

    /// Whether the lists leave the plugin with this id, or from the file `path`, turned off.
    pub fn turn_off(&self, id: &str, path: &Path) -> bool {
        let mut is_off = false;
        for switch in &self.0 {
            match switch {
                Switch::Off(pattern, file) if covers(pattern, id) || file.as_deref() == Some(path) => is_off = true,
                Switch::On(word) if word == id => is_off = false,
                _ => {}
            }
        }
        is_off
    }

    /// Which of `plugins` are on, given the ids that are known.
    pub fn apply(&self, plugins: &[PluginEntry], ids: &[Option<&str>]) -> Vec<bool> {
        let mut enabled = Vec::new();
        for (index, plugin) in plugins.iter().enumerate() {
            enabled.push(self.is_on(index, plugin, ids.get(index).copied().flatten()));
        }
        enabled
    }

    fn is_on(&self, index: usize, plugin: &PluginEntry, id: Option<&str>) -> bool {
        let mut off = Off::default();
        for switch in &self.0 {
            match switch {
                Switch::Listed(listed) if *listed == index => off = Off::default(),
                Switch::Off(pattern, path) => {
                    off.by_id |= id.is_some_and(|id| covers(pattern, id));
                    off.by_source |= plugin.is_named(pattern, path.as_deref());
                }
                Switch::On(word) if plugin.is_named(word, None) => off = Off::default(),
                Switch::On(word) if id == Some(word) => off.by_id = false,
                Switch::Listed(_) | Switch::On(_) => {}
            }
        }
        !off.by_id && !off.by_source
    }

    /// Only a switch that spells out `hookyard.` reaches a built-in plugin, so `-*` leaves the tools and drivers on.
    pub fn keep_built_in(&self, id: &str) -> bool {
        let mut is_on = true;
        for switch in &self.0 {
            match switch {
                Switch::Off(pattern, _) if pattern.starts_with("hookyard.") && covers(pattern, id) => is_on = false,
                Switch::On(word) if word == id => is_on = true,
                _ => {}
            }
        }
        is_on
    }

    /// The bare words that were read as turning a plugin back on, but name none. Each may be meant as a package.
    pub fn unmatched(&self, plugins: &[PluginEntry], ids: &[&str]) -> Vec<&str> {
        let known = |word: &str| ids.contains(&word) || plugins.iter().any(|plugin| plugin.is_named(word, None));
        let words = self.0.iter().filter_map(|switch| match switch {
            Switch::On(word) if !known(word) => Some(word.as_str()),
            _ => None,
        });
        words.collect()
    }
}

fn covers(pattern: &str, id: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(prefix) => id.starts_with(prefix),
        None => pattern == id,
    }
}
