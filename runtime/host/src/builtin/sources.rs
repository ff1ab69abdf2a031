//! What the config says of skills, references, worktrees and web search.

use std::path::{Path, PathBuf};

use hookyard_api::domains::reference::ReferenceSource;
use hookyard_builtin::skill::SkillSources;
use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use serde_json::Value;

use super::variables;
use crate::config::{Config, ConfigError, Document, Environment};

pub(super) fn skills(config: &Config, env: &Environment, cache: PathBuf) -> Result<SkillSources, ConfigError> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a list of folders and URLs")]
    enum Listed {
        V2(Vec<String>),
        V1 {
            #[serde(default)]
            paths: Vec<String>,
            #[serde(default)]
            urls: Vec<String>,
        },
    }
    let mut from_the_root = Vec::new();
    if env.reads_project_config() {
        from_the_root.extend(config.directory.ancestors());
        from_the_root.reverse();
    }
    let mut folders = IndexSet::new();
    for shared in variables::shared_skill_folders(env) {
        folders.extend(env.home().iter().chain(&from_the_root).map(|folder| folder.join(shared).join("skills")));
    }
    // The project's own folder is listed even if it does not exist yet, so that skills added to it are noticed.
    let of_project = from_the_root.last().map(|project| project.join(".opencode"));
    for folder in config.folders.iter().chain(&of_project) {
        folders.extend(["skill", "skills"].map(|name| folder.join(name)));
    }
    let mut urls = Vec::new();
    for document in &config.documents {
        let listed = match document.get("skills")? {
            Some(Listed::V2(listed)) => listed,
            Some(Listed::V1 { paths, urls }) => [paths, urls].concat(),
            None => continue,
        };
        for source in listed {
            if source.starts_with("http://") || source.starts_with("https://") {
                urls.push(source);
            } else {
                folders
                    .insert(env.resolve(&source, &config.directory).map_err(|why| document.error(&["skills"], why))?);
            }
        }
    }
    Ok(SkillSources { folders: folders.into_iter().collect(), urls, cache })
}

pub(super) fn references(
    documents: &[Document],
    env: &Environment,
) -> Result<IndexMap<String, ReferenceSource>, ConfigError> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a path, a repository, or an object with one of those")]
    enum Written {
        Short(String),
        Local { path: String, description: Option<String>, hidden: Option<bool> },
        Git { repository: String, branch: Option<String>, description: Option<String>, hidden: Option<bool> },
    }
    let mut sources = IndexMap::new();
    for (document, key) in documents.iter().flat_map(|document| ["reference", "references"].map(|key| (document, key)))
    {
        for (name, written) in document.get::<IndexMap<String, Written>>(key)?.unwrap_or_default() {
            let invalid = |why| document.error(&[key, &name], why);
            let local = |path: &str| env.resolve(path, &document.folder).map(ReferenceSource::local).map_err(invalid);
            let source = match written {
                Written::Short(path) if path.starts_with(['.', '~', '/']) => local(&path)?,
                Written::Short(repository) => ReferenceSource::git(&repository, None),
                Written::Local { path, description, hidden } => {
                    ReferenceSource { description, hidden, ..local(&path)? }
                }
                Written::Git { repository, branch, description, hidden } => {
                    ReferenceSource { description, hidden, ..ReferenceSource::git(&repository, branch.as_deref()) }
                }
            };
            sources.insert(name, source);
        }
    }
    Ok(sources)
}

pub(super) fn worktree_folder(documents: &[Document], env: &Environment) -> Result<Option<PathBuf>, ConfigError> {
    #[derive(Deserialize)]
    struct Worktree {
        directory: String,
    }
    let mut folder = None;
    for document in documents {
        if let Some(Worktree { directory }) = document.get("worktree")? {
            let resolved = env.resolve(&directory, Path::new(""));
            folder = Some(resolved.map_err(|why| document.error(&["worktree", "directory"], why))?);
        }
    }
    Ok(folder)
}

/// The provider's id, or `false`.
pub(super) fn search(documents: &[Document]) -> Result<Option<Value>, ConfigError> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected false, or an object with a provider")]
    enum Search {
        Enabled(bool),
        With { provider: String },
    }
    documents.iter().try_fold(None, |before, document| {
        Ok(match document.get("websearch")? {
            Some(Search::Enabled(enabled)) => Some(enabled.into()),
            Some(Search::With { provider }) => Some(provider.into()),
            None => before,
        })
    })
}
