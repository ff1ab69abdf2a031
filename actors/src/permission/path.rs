//! What it takes to touch a path.

use std::path::{Path, PathBuf};

use super::Action;
use crate::{Error, ErrorKind, Location};

/// A path that somebody wants to use, and what must be permitted first.
#[derive(Clone, Debug)]
pub struct Access {
    /// Where it really leads, with links and `..` resolved. Use this one, not the path as it was written.
    pub path: PathBuf,
    /// `external_directory`, if it leads out of the project.
    pub external: Option<Action>,
    /// The action itself. A link counts under its own name and under its target's.
    pub action: Action,
}

impl Access {
    /// Works out what `action`, such as `read` or `edit`, on `path` takes. The path need not exist.
    ///
    /// A relative path starts at the directory being served, and `~` is the home directory.
    pub fn of(location: &Location, path: &Path, action: &str) -> Result<Self, Error> {
        let written = match (path.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => location.directory.join(path),
        };
        let resolve = |path: &Path| {
            let invalid = |error| ErrorKind::Invalid.because(format!("{}: {error}", written.display()));
            soft_canonicalize::soft_canonicalize(path).map_err(invalid)
        };
        let path = resolve(&written)?;
        let mut resources = vec![Self::resource(location, &path)];
        if let (Some(folder), Some(name)) = (written.parent(), written.file_name()) {
            resources.push(Self::resource(location, &resolve(folder)?.join(name)));
            resources.dedup();
        }
        let external = (!path.starts_with(&location.project.canonical)).then(|| {
            let folder = path.parent().filter(|_| !path.is_dir()).unwrap_or(&path);
            Action::new("external_directory", [folder.join("*").to_string_lossy()])
        });
        Ok(Self { path, external, action: Action::new(action, resources) })
    }

    /// What rules know a resolved path by: relative inside the project, and absolute outside it.
    pub fn resource(location: &Location, path: &Path) -> String {
        let inside = path.starts_with(&location.project.canonical);
        match pathdiff::diff_paths(path, &location.directory).filter(|_| inside) {
            Some(relative) if relative.as_os_str().is_empty() => ".".into(),
            relative => relative.as_deref().unwrap_or(path).to_string_lossy().into_owned(),
        }
    }

    /// Everything to permit, in order.
    pub fn actions(&self) -> impl Iterator<Item = Action> + use<> {
        self.external.clone().into_iter().chain([self.action.clone()])
    }
}
