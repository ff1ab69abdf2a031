//! Turning plugins off and on again: `-id`, `-prefix.*`, `-source` and a bare id.

use std::path::PathBuf;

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

    pub fn apply(&self, plugins: &[PluginEntry], ids: &[Option<&str>]) -> Vec<bool> {
        let state = |(index, plugin): (usize, &PluginEntry)| {
            let id = ids.get(index).copied().flatten();
            let off = self.0.iter().fold(Off::default(), |off, switch| match switch {
                Switch::Listed(listed) if *listed == index => Off::default(),
                Switch::Off(pattern, path) => Off {
                    by_id: off.by_id || id.is_some_and(|id| covers(pattern, id)),
                    by_source: off.by_source || plugin.is_named(pattern, path.as_deref()),
                },
                Switch::On(word) if plugin.is_named(word, None) => Off::default(),
                Switch::On(word) if id == Some(word) => Off { by_id: false, ..off },
                Switch::Listed(_) | Switch::On(_) => off,
            });
            !off.by_id && !off.by_source
        };
        plugins.iter().enumerate().map(state).collect()
    }

    /// Only a switch that spells out `hookyard.` reaches a built-in plugin, so `-*` leaves the tools and drivers on.
    pub fn keep_built_in(&self, id: &str) -> bool {
        self.0.iter().fold(true, |is_on, switch| match switch {
            Switch::Off(pattern, _) if pattern.starts_with("hookyard.") && covers(pattern, id) => false,
            Switch::On(word) if word == id => true,
            _ => is_on,
        })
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
    pattern.strip_suffix('*').map_or(pattern == id, |prefix| id.starts_with(prefix))
}
