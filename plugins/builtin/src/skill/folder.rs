//! Finding and reading skills on disk.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use hookyard_api::domains::skill::Skill;
use hookyard_kernel::{Object, Result};
use serde::Deserialize;
use serde_json::Value;

const MAX_DEPTH: usize = 6;
const NOT_SEARCHED: [&str; 3] = ["node_modules", "venv", "__pycache__"];

/// The id and file of each skill: a folder with a `SKILL.md`, or a Markdown file at the top. Links are followed.
pub(super) fn search(root: &Path) -> Vec<(String, PathBuf)> {
    let name = |name: Option<&std::ffi::OsStr>| name.unwrap_or_default().to_string_lossy().into_owned();
    let (mut found, mut pending, mut seen) = (Vec::new(), vec![(root.to_owned(), 0)], HashSet::new());
    while let Some((folder, depth)) = pending.pop() {
        if folder.join("SKILL.md").is_file() {
            found.push((name(folder.file_name()), folder.join("SKILL.md")));
            continue;
        }
        let entries =
            folder.canonicalize().ok().filter(|real| seen.insert(real.clone())).and_then(|_| folder.read_dir().ok());
        for path in entries.into_iter().flatten().flatten().map(|entry| entry.path()) {
            match name(path.file_name()) {
                file if file.starts_with('.') || NOT_SEARCHED.contains(&&*file) => {}
                _ if depth < MAX_DEPTH && path.is_dir() => pending.push((path, depth + 1)),
                file if depth == 0 && file.ends_with(".md") && path.is_file() => {
                    found.push((name(path.file_stem()), path))
                }
                _ => {}
            }
        }
    }
    found.sort_by(|a, b| a.1.cmp(&b.1));
    found
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct FrontMatter {
    name: Option<String>,
    description: Option<String>,
    metadata: Value,
    disable_model_invocation: Value,
}

pub(super) fn read(id: &str, path: &Path) -> Result<Skill> {
    let (front, content): (FrontMatter, _) = crate::markdown::read(path)?;
    let disabled = truth(&front.disable_model_invocation).filter(|disabled| *disabled);
    Ok(Skill {
        id: id.into(),
        name: front.name.unwrap_or_else(|| id.into()),
        description: front.description,
        autoinvoke: truth(&front.metadata["opencode/autoinvoke"]).or(disabled.map(|_| false)),
        path: path.into(),
        content,
        extra: Object::new(),
    })
}

/// The values of `metadata` are strings by convention, and people write them as in any YAML.
fn truth(value: &Value) -> Option<bool> {
    match value.to_string().trim_matches('"').to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}
