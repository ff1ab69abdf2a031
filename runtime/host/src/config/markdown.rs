//! Agents and commands that are written as markdown files in a config folder.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use hookyard_builtin::config::agents::AgentConfig;
use hookyard_builtin::config::commands::CommandConfig;
use hookyard_builtin::markdown;
use hookyard_kernel::{Object, Result};
use serde_json::{Value, json};
use walkdir::WalkDir;

use super::ConfigError;
use super::reader::{DANGLING, Reader, is_absent, is_dangling};

/// What one markdown file defines.
#[derive(Debug, Clone)]
pub(super) struct Definition {
    pub path: PathBuf,
    /// The config that would say the same.
    pub fields: Object,
    /// The number of documents that it takes precedence over.
    pub outranks: usize,
}

/// What the files in the config folder `folder` define.
pub(super) fn scan(folder: &Path, outranks: usize, reader: &mut Reader) -> Vec<Definition> {
    let mut found = Vec::new();
    for key in ["mode", "agent", "command"] {
        for root in [folder.join(key), folder.join(format!("{key}s"))] {
            reader.consult(&root);
            let (mut paths, dangling) = list(&root, reader);
            paths.extend(reader.memory.markdown.paths_in(&root));
            for path in paths {
                if let Some(fields) = read(key, &root, &path, reader) {
                    found.push(Definition { path, fields, outranks });
                }
            }
            for link in dangling {
                // A link is no mistake yet while the files behind it still count.
                if reader.memory.markdown.paths_in(&link).is_empty() {
                    reader.cannot_read(ConfigError::new(link, DANGLING));
                }
            }
        }
    }
    found
}

/// The markdown files under `root`, and the links there that lead nowhere.
fn list(root: &Path, reader: &mut Reader) -> (BTreeSet<PathBuf>, Vec<PathBuf>) {
    let (mut files, mut dangling) = (BTreeSet::new(), Vec::new());
    if !reader.may_open(root) {
        return (files, dangling);
    }
    for entry in WalkDir::new(root).follow_links(true) {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => reader.consult(entry.path()),
            Ok(entry) => {
                let path = entry.into_path();
                if path.extension().is_some_and(|extension| extension == "md") && !is_hidden(&path) {
                    files.insert(path);
                }
            }
            Err(cause) => {
                let path = cause.path().unwrap_or(root);
                if is_hidden(path) || !reader.may_open(path) {
                    continue;
                }
                if is_dangling(path) {
                    dangling.push(path.to_owned());
                } else if !cause.io_error().is_some_and(is_absent) {
                    reader.cannot_read(ConfigError::new(path, cause.to_string()));
                }
            }
        }
    }
    (files, dangling)
}

/// An editor's lock and backup files are hidden.
fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// What the file defines, or what it last defined if it has only just been deleted or emptied.
fn read(key: &str, root: &Path, path: &Path, reader: &mut Reader) -> Option<Object> {
    let name = path.strip_prefix(root).unwrap_or(path).with_extension("").display().to_string();
    let defined = if reader.may_open(path) { define(key, &name, path) } else { Ok(None) };
    let on_disk = match defined {
        Ok(defined) => defined.map(|defined| Object::from_iter([(key.to_owned(), defined)])),
        Err(cause) if cause.downcast_ref().is_some_and(is_absent) => None,
        Err(cause) => {
            reader.cannot_read(ConfigError::new(path, format!("{cause:#}")));
            return None;
        }
    };
    reader.memory.markdown.update(path, on_disk)
}

/// Gives `None` for an empty file.
fn define(key: &str, name: &str, path: &Path) -> Result<Option<Value>> {
    let (mut fields, body) = markdown::read::<Object>(path)?;
    let body = body.trim();
    fields.retain(|_, value| !value.is_null());
    if fields.is_empty() && body.is_empty() {
        return Ok(None);
    }
    // Each is read as its type too, so that a mistake gets its field and line.
    if key == "command" {
        markdown::read::<CommandConfig<Option<String>>>(path)?;
        fields.insert("template".into(), body.into());
        return Ok(Some(json!({ name: fields })));
    }
    markdown::read::<AgentConfig>(path)?;
    if !body.is_empty() {
        fields.shift_remove("prompt");
        fields.insert("system".into(), body.into());
    }
    let name = fields.get("name").and_then(Value::as_str).unwrap_or(name);
    Ok(Some(json!({ name: fields })))
}
