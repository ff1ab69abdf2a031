//! The files and folders that govern a project's agents, so that an agent needs permission to change them.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::config::{Config, Environment, Origin};

/// What counts in each folder from the project up, and in the home folder, besides the files that the config reads.
const IN_EACH_FOLDER: [&str; 8] = [
    ".hookyard",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/hooks",
    ".codex/hooks.json",
    ".codex/config.toml",
    ".gemini/settings.json",
    ".gemini/hooks",
];

/// Variables that move another agent's settings, each with the files in the folder that it names.
const MOVED_SETTINGS: [(&str, &[&str]); 3] = [
    ("CLAUDE_CONFIG_DIR", &["settings.json", "settings.local.json", "hooks"]),
    ("CODEX_HOME", &["hooks.json", "config.toml"]),
    ("GEMINI_CLI_HOME", &[".gemini/settings.json"]),
];

/// What decides, in a config folder, which packages its plugins import.
const PACKAGES: [&str; 2] = ["package.json", "node_modules"];

/// The configs, the plugins and other agents' hook settings, whether or not they exist.
pub(crate) fn of_config(config: &Config) -> Vec<PathBuf> {
    let mut paths = config.watched();
    let links: Vec<_> = paths.iter().flat_map(|path| links_in(path)).collect();
    paths.extend(links);
    for plugin in &config.plugins {
        if let Origin::Local { path, entry } = &plugin.origin {
            paths.extend([path.clone(), entry.clone()]);
        }
    }
    for folder in &config.folders {
        paths.extend(PACKAGES.map(|name| folder.join(name)));
    }
    for folder in config.directory.ancestors().chain(config.environment.home()) {
        paths.extend(IN_EACH_FOLDER.map(|name| folder.join(name)));
    }
    for (variable, names) in MOVED_SETTINGS {
        if let Some(folder) = config.environment.get(variable) {
            paths.extend(names.iter().map(|name| Path::new(folder).join(name)));
        }
    }
    paths
}

/// hookyard's folder in the user's data folder.
pub(super) fn data_folder(env: &Environment) -> Option<PathBuf> {
    let data = match env.get("XDG_DATA_HOME") {
        Some(folder) => PathBuf::from(folder),
        None => env.home()?.join(".local/share"),
    };
    Some(data.join("hookyard"))
}

/// A link in a folder of plugins or agents leads to a file elsewhere, which governs just as much.
fn links_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = WalkDir::new(folder).min_depth(1).max_depth(1).into_iter().flatten();
    entries.filter(walkdir::DirEntry::path_is_symlink).map(walkdir::DirEntry::into_path)
}
