//! Agents and commands that are written as markdown files in a config folder.

use std::path::Path;

use hookyard_actors::Result;
use hookyard_builtin::config::agents::AgentConfig;
use hookyard_builtin::config::commands::CommandConfig;
use hookyard_builtin::markdown;
use serde_json::{Map, Value, json};
use walkdir::WalkDir;

use super::ConfigError;
use super::reader::Reader;

/// What the files in `folder` define, each as the config that would say the same.
pub(super) fn scan(folder: &Path, reader: &mut Reader) -> Result<Vec<Map<String, Value>>, ConfigError> {
    let mut found = Vec::new();
    for key in ["mode", "agent", "command"] {
        for root in [folder.join(key), folder.join(format!("{key}s"))] {
            reader.consult(&root);
            for entry in
                root.is_dir().then(|| WalkDir::new(&root).follow_links(true).sort_by_file_name()).into_iter().flatten()
            {
                let path = entry.map_err(|cause| ConfigError::new(&root, cause.to_string()))?.into_path();
                // An editor's lock and backup files are hidden.
                let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
                if path.is_dir() {
                    reader.consult(&path);
                } else if path.extension().is_some_and(|extension| extension == "md") && !is_hidden {
                    let name = path.strip_prefix(&root).unwrap_or(&path).with_extension("").display().to_string();
                    let defined =
                        define(key, &name, &path).map_err(|cause| ConfigError::new(&path, format!("{cause:#}")))?;
                    found.push(Map::from_iter([(key.into(), defined)]));
                }
            }
        }
    }
    Ok(found)
}

fn define(key: &str, name: &str, path: &Path) -> Result<Value> {
    let (mut fields, body) = markdown::read::<Map<String, Value>>(path)?;
    fields.retain(|_, value| !value.is_null());
    // Each is read as its type too, so that a mistake gets its field and line.
    if key == "command" {
        markdown::read::<CommandConfig<Option<String>>>(path)?;
        fields.insert("template".into(), body.trim().into());
        return Ok(json!({ name: fields }));
    }
    markdown::read::<AgentConfig>(path)?;
    if !body.trim().is_empty() {
        fields.shift_remove("prompt");
        fields.insert("system".into(), body.trim().into());
    }
    Ok(json!({ fields.get("name").and_then(Value::as_str).unwrap_or(name): fields }))
}
