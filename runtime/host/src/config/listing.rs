//! The `plugin` and `plugins` lists of a config.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

use super::error::Step;
use super::plugins::PluginList;
use super::reader::Reader;
use super::switches::Switch;
use super::{ConfigError, Document, Environment, Origin, PluginEntry, entry_point};

const FORMS: &str = "expected a path or package as a string, or { \"package\": …, \"options\": { … } }";

type Options = Option<Map<String, Value>>;

#[derive(Deserialize)]
struct Item {
    package: String,
    options: Options,
}

/// Adds what `document` lists to `list`.
pub(super) fn read(document: &Document, reader: &mut Reader, list: &mut PluginList) -> Result<(), ConfigError> {
    for key in ["plugin", "plugins"] {
        for (index, value) in document.get::<Vec<Value>>(key)?.unwrap_or_default().iter().enumerate() {
            let steps = vec![Step::Key(key.to_owned()), Step::Index(index)];
            let refuse = |message: String| document.error_at(&steps, message);
            let (written, options): (String, Options) = match value {
                Value::String(text) => {
                    if let Some(switch) = switch(text, &document.folder, reader.env, list) {
                        list.switches.push(switch);
                        continue;
                    }
                    (text.clone(), None)
                }
                Value::Object(_) => {
                    document.decode(steps.clone(), value).map(|item: Item| (item.package, item.options))?
                }
                Value::Array(_) => document.decode(steps.clone(), value)?,
                _ => return Err(refuse(FORMS.to_owned())),
            };
            let (origin, fault) = match path(&written, &document.folder, reader.env).map_err(refuse)? {
                Some(path) => local(path, reader),
                None => (package(&written, &document.folder).map_err(refuse)?, None),
            };
            let fault = fault.map(refuse);
            list.add(PluginEntry { origin, written, discovered: false, options: options.unwrap_or_default(), fault });
        }
    }
    Ok(())
}

fn switch(text: &str, folder: &Path, env: &Environment, list: &PluginList) -> Option<Switch> {
    if let Some(pattern) = text.strip_prefix('-') {
        return Some(Switch::Off(pattern.to_owned(), path(pattern, folder, env).ok().flatten()));
    }
    // What can only be a source is listed again instead, which also turns it back on.
    let is_word = !text.contains(['/', '@', ':']) && !text.starts_with('.');
    (is_word && list.switches.cover(text)).then(|| Switch::On(text.to_owned()))
}

/// The file that `written` means, if it is written as a path.
fn path(written: &str, folder: &Path, env: &Environment) -> Result<Option<PathBuf>, String> {
    if written.starts_with("file://") {
        let path = Url::parse(written).ok().and_then(|url| url.to_file_path().ok());
        return path.map(Some).ok_or_else(|| format!("{written} is no file address; one starts with file:///"));
    }
    match written.strip_prefix("file:") {
        Some(rest) => env.resolve(rest, folder).map(Some),
        None if written.starts_with(['.', '~']) || Path::new(written).is_absolute() => {
            env.resolve(written, folder).map(Some)
        }
        None => Ok(None),
    }
}

/// The plugin at `path`, and why there is nothing to import if that is so.
fn local(path: PathBuf, reader: &mut Reader) -> (Origin, Option<String>) {
    let on_disk = find(&path, reader);
    match reader.memory.listed.update_plugin(&path, on_disk.clone().ok()) {
        Some(origin) => (origin, None),
        None => (Origin::Local { entry: path.clone(), path }, on_disk.err()),
    }
}

fn find(path: &Path, reader: &mut Reader) -> Result<Origin, String> {
    if path.is_dir() {
        reader.consult(&path.join("package.json"));
        return match entry_point(path) {
            Ok(entry) => {
                reader.consult(&entry);
                Ok(Origin::Local { path: path.to_owned(), entry })
            }
            Err(cause) => {
                reader.consult(path);
                Err(cause.to_string())
            }
        };
    }
    reader.consult(path);
    let name = path.display().to_string();
    match path.metadata() {
        Err(cause) => Err(format!("no plugin at {name}: {cause}")),
        Ok(_) if name.ends_with(".tgz") || name.ends_with(".tar.gz") => Ok(Origin::Package { spec: name }),
        Ok(_) => Ok(Origin::Local { path: path.to_owned(), entry: path.to_owned() }),
    }
}

/// Refuses what is more likely a path that lacks its `./`: a registry would hand out a stranger's code for it.
fn package(written: &str, folder: &Path) -> Result<Origin, String> {
    if written.trim().is_empty() || written.starts_with('-') || written.trim() != written {
        return Err(format!("{written:?} is neither a path nor a package"));
    }
    let is_name = !written.contains(':') && !written.starts_with('@');
    let is_file = [".ts", ".tsx", ".mjs", ".tgz"].iter().any(|extension| written.ends_with(extension))
        || (written.ends_with(".js") && folder.join(written).is_file());
    if written.contains('\\') || (is_name && (is_file || written.contains('/'))) {
        let path = written.replace('\\', "/");
        return Err(format!("write a path as \"./{path}\", and a repository as \"github:owner/name\""));
    }
    Ok(Origin::Package { spec: written.to_owned() })
}
