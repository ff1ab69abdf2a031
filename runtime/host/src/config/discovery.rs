//! The plugins in a config folder's `plugin/` and `plugins/`.

use std::path::{Path, PathBuf};

use serde_json::Map;

use super::entry_point::EXTENSIONS;
use super::reader::{Reader, is_absent};
use super::{ConfigError, EntryPointError, Origin, PluginEntry, entry_point};

/// Something in a plugin folder that looks like a plugin, but is not discovered.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ignored {
    /// The file or folder.
    pub path: PathBuf,
    /// The reason, and the fix.
    pub why: String,
}

#[derive(Default)]
pub(super) struct Found {
    pub plugins: Vec<PluginEntry>,
    pub ignored: Vec<Ignored>,
}

/// Lists the plugins of the config folder `folder`, sorted by path.
pub(super) fn scan(folder: &Path, project: &Path, reader: &mut Reader) -> Result<Found, ConfigError> {
    let mut found = Found::default();
    for plugins in ["plugin", "plugins"].map(|name| folder.join(name)) {
        reader.consult(&plugins);
        for path in children(&plugins)? {
            match extension(&path) {
                _ if path.is_dir() => found.folder(path, project)?,
                Some("ts" | "js") if path.is_file() => found.plugin(path.clone(), path, project),
                Some("ts" | "js") => found.ignore(path, "it links to a file that does not exist".to_owned()),
                Some(other) => {
                    let fix = "rename it, or list it under \"plugins\" in opencode.json";
                    let why = format!("only .ts and .js files are discovered, not .{other}: {fix}");
                    found.ignore(path, why);
                }
                None => {}
            }
        }
    }
    Ok(found)
}

impl Found {
    fn folder(&mut self, path: PathBuf, project: &Path) -> Result<(), ConfigError> {
        match entry_point(&path) {
            Ok(entry) => self.plugin(path, entry, project),
            Err(cause @ EntryPointError::None(_)) => {
                let mut deeper = children(&path)?;
                deeper.retain(|child| child.is_dir() && entry_point(child).is_ok());
                if deeper.is_empty() {
                    self.ignore(path, cause.to_string());
                }
                for child in deeper {
                    let fix = "move it up, or list it under \"plugins\" in opencode.json";
                    self.ignore(child, format!("only direct subfolders of a plugin folder are discovered: {fix}"));
                }
            }
            // A guard that is not built yet must not be left out as if it were no plugin.
            Err(cause) => return Err(ConfigError::new(path, cause.to_string())),
        }
        Ok(())
    }

    fn plugin(&mut self, path: PathBuf, entry: PathBuf, project: &Path) {
        let written = path.strip_prefix(project).unwrap_or(&path).display().to_string();
        let origin = Origin::Local { path, entry };
        self.plugins.push(PluginEntry { origin, written, discovered: true, options: Map::new() });
    }

    fn ignore(&mut self, path: PathBuf, why: String) {
        self.ignored.push(Ignored { path, why });
    }
}

/// The extension of a file of code.
fn extension(path: &Path) -> Option<&'static str> {
    EXTENSIONS.into_iter().find(|known| path.extension().is_some_and(|extension| extension == *known))
}

/// What is in `folder`, less dependencies, type declarations and hidden files such as editors' locks.
fn children(folder: &Path) -> Result<Vec<PathBuf>, ConfigError> {
    let names = std::fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
    let mut names: Vec<_> = match names {
        Ok(names) => names,
        Err(cause) if is_absent(&cause) => Vec::new(),
        Err(cause) => return Err(ConfigError::new(folder, format!("cannot list the plugins: {cause}"))),
    };
    names.retain(|name| {
        let name = name.to_string_lossy();
        !name.starts_with('.') && !name.ends_with(".d.ts") && name != "node_modules"
    });
    names.sort();
    Ok(names.into_iter().map(|name| folder.join(name)).collect())
}
