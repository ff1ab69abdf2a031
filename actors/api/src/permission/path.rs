//! The permissions that are needed to use a path.

use std::path::{Component, Path, PathBuf};

use hookyard_kernel::{Error, ErrorKind};

use super::Action;
use crate::Location;

/// Linux's own limits on the length of a path, and on the links met in it.
const MAX_LENGTH: usize = 4096;
const MAX_LINKS: usize = 40;

/// A path that somebody wants to use, and what must be permitted first.
#[derive(Clone, Debug)]
pub struct Access {
    /// Where it really leads, with links and `..` resolved. Use this one, not the path as it was written.
    pub path: PathBuf,
    /// The entry in a folder that it names. This differs from `path` only if that entry is a link.
    pub(super) entry: PathBuf,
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
        if path.as_os_str().len() > MAX_LENGTH {
            return Err(ErrorKind::TooLarge.because(format!("the path is over {MAX_LENGTH} bytes")));
        }
        let written = match (path.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => location.directory.join(path),
        };
        let resolve = |path: &Path| {
            let invalid = |error| ErrorKind::Invalid.because(format!("{}: {error}", written.display()));
            Resolved::of(path).map(|resolved| resolved.target).map_err(invalid)
        };
        let path = resolve(&written)?;
        let entry = match (written.parent(), written.file_name()) {
            (Some(folder), Some(name)) => resolve(folder)?.join(name),
            _ => path.clone(),
        };
        let mut resources = vec![Self::resource(location, &path), Self::resource(location, &entry)];
        resources.dedup();
        let external = if path.starts_with(&location.project.canonical) {
            None
        } else {
            let folder = if path.is_dir() { &path } else { path.parent().unwrap_or(&path) };
            Some(Action::new("external_directory", [folder.join("*").to_string_lossy()]))
        };
        Ok(Self { path, entry, external, action: Action::new(action, resources) })
    }

    /// What rules know a resolved path by: relative inside the project, and absolute outside it.
    pub fn resource(location: &Location, path: &Path) -> String {
        if path.starts_with(&location.project.canonical)
            && let Some(relative) = pathdiff::diff_paths(path, &location.directory)
        {
            if relative.as_os_str().is_empty() {
                return ".".into();
            }
            return relative.to_string_lossy().into_owned();
        }
        path.to_string_lossy().into_owned()
    }

    /// Everything to permit, in order.
    pub fn actions(&self) -> impl Iterator<Item = Action> + use<> {
        [self.external.clone(), Some(self.action.clone())].into_iter().flatten()
    }
}

/// Where a path leads, and the links that it passes.
#[derive(Default)]
pub(super) struct Resolved {
    pub target: PathBuf,
    pub links: Vec<PathBuf>,
}

impl Resolved {
    /// Walks a path as the system would, also through links to nowhere and past folders that do not exist yet.
    pub fn of(path: &Path) -> Result<Self, &'static str> {
        let mut resolved = Self::default();
        resolved.follow(path)?;
        Ok(resolved)
    }

    fn follow(&mut self, path: &Path) -> Result<(), &'static str> {
        for step in path.components().filter(|step| *step != Component::CurDir) {
            let next = self.target.join(step);
            if step == Component::ParentDir {
                self.target.pop();
            } else if let Ok(destination) = next.read_link() {
                if self.links.len() == MAX_LINKS {
                    return Err("its links form a loop");
                }
                self.links.push(next);
                self.follow(&destination)?;
            } else {
                self.target = next;
            }
        }
        Ok(())
    }
}
