//! The plugins in a config folder's `plugin/` and `plugins/`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Map;

use super::entry_point::EXTENSIONS;
use super::reader::{DANGLING, Reader, is_absent, is_dangling};
use super::{ConfigError, EntryPointError, Origin, PluginEntry, entry_point};

/// A link with one of these extensions cannot have led to a plugin. Any other may have led to a plugin's folder.
const DATA_EXTENSIONS: [&str; 4] = ["md", "txt", "json", "jsonc"];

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

/// What one path in a plugin folder is.
enum Kind {
    /// A plugin, with the file to import.
    Plugin(PathBuf),
    /// A plugin that cannot be imported, with the cause. It may be a guard, so it must not be left out.
    Broken(String),
    /// No plugin. The list has what the user may have meant as one.
    Other(Vec<Ignored>),
}

/// Lists the plugins of the config folder `folder`, sorted by path.
pub(super) fn scan(folder: &Path, reader: &mut Reader) -> Found {
    let mut found = Found::default();
    for plugins in ["plugin", "plugins"].map(|name| folder.join(name)) {
        reader.consult(&plugins);
        let mut paths = BTreeSet::from_iter(reader.memory.discovered.paths_in(&plugins));
        if reader.may_open(&plugins) {
            paths.extend(children(&plugins, reader));
        }
        for path in paths {
            found.add(path, reader);
        }
        // A link to a whole plugin folder is broken once the plugins behind it no longer count.
        if is_dangling(&plugins) && reader.memory.discovered.paths_in(&plugins).is_empty() {
            found.add(plugins, reader);
        }
    }
    found
}

impl Found {
    fn add(&mut self, path: PathBuf, reader: &mut Reader) {
        let kind = classify(&path, reader);
        let on_disk = match &kind {
            Kind::Plugin(entry) => Some(Origin::Local { path: path.clone(), entry: entry.clone() }),
            Kind::Broken(_) | Kind::Other(_) => None,
        };
        let written = path.strip_prefix(reader.project).unwrap_or(&path).display().to_string();
        let (origin, fault) = match (reader.memory.discovered.update_plugin(&path, on_disk), kind) {
            (Some(origin), _) => (origin, None),
            (None, Kind::Plugin(entry)) => (Origin::Local { path, entry }, None),
            (None, Kind::Broken(cause)) => {
                let fault = ConfigError::new(&path, cause);
                (Origin::Local { entry: path.clone(), path }, Some(fault))
            }
            (None, Kind::Other(ignored)) => return self.ignored.extend(ignored),
        };
        self.plugins.push(PluginEntry { origin, written, discovered: true, options: Map::new(), fault });
    }
}

fn classify(path: &Path, reader: &mut Reader) -> Kind {
    if !reader.may_open(path) {
        return Kind::Other(Vec::new());
    }
    if path.is_dir() {
        return classify_folder(path, reader);
    }
    if is_dangling(path) && extension_among(path, &DATA_EXTENSIONS).is_none() {
        return Kind::Broken(DANGLING.to_owned());
    }
    match extension_among(path, &EXTENSIONS) {
        Some(_) if !path.is_file() => Kind::Other(Vec::new()),
        Some("ts" | "js") => Kind::Plugin(path.to_owned()),
        Some(other) => {
            let fix = "rename it, or list it under \"plugins\" in opencode.json";
            let why = format!("only .ts and .js files are discovered, not .{other}: {fix}");
            Kind::Other(vec![Ignored { path: path.to_owned(), why }])
        }
        None => Kind::Other(Vec::new()),
    }
}

fn classify_folder(folder: &Path, reader: &mut Reader) -> Kind {
    let cause = match entry_point(folder) {
        Ok(entry) if reader.may_open(&entry) => return Kind::Plugin(entry),
        Ok(_) => return Kind::Other(Vec::new()),
        Err(cause @ EntryPointError::None(_)) => cause,
        Err(cause) => return Kind::Broken(cause.to_string()),
    };
    let mut ignored = Vec::new();
    for child in children(folder, reader) {
        let may_be_entry =
            child.file_stem().is_some_and(|stem| stem == "index" || stem == "server" || stem == "package");
        if may_be_entry && is_dangling(&child) {
            return Kind::Broken(format!("{}: {DANGLING}", child.display()));
        }
        if child.is_dir() && entry_point(&child).is_ok() {
            let fix = "move it up, or list it under \"plugins\" in opencode.json";
            let why = format!("only direct subfolders of a plugin folder are discovered: {fix}");
            ignored.push(Ignored { path: child, why });
        }
    }
    if ignored.is_empty() {
        ignored.push(Ignored { path: folder.to_owned(), why: cause.to_string() });
    }
    Kind::Other(ignored)
}

fn extension_among(path: &Path, known: &[&'static str]) -> Option<&'static str> {
    let extension = path.extension()?;
    known.iter().copied().find(|known| extension == *known)
}

/// What is in `folder`, less dependencies, type declarations and hidden files such as editors' locks.
fn children(folder: &Path, reader: &mut Reader) -> Vec<PathBuf> {
    let names = std::fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
    let mut names: Vec<_> = match names {
        Ok(names) => names,
        Err(cause) if is_absent(&cause) => Vec::new(),
        Err(cause) => {
            reader.cannot_read(ConfigError::new(folder, format!("cannot list the plugins: {cause}")));
            Vec::new()
        }
    };
    names.retain(|name| {
        let name = name.to_string_lossy();
        !name.starts_with('.') && !name.ends_with(".d.ts") && name != "node_modules"
    });
    names.sort();
    names.into_iter().map(|name| folder.join(name)).collect()
}
