//! The files that govern agents, which an agent needs permission to change.

use std::path::{Path, PathBuf};

use super::path::Resolved;
use super::{Access, Action, Permissions};
use crate::Location;

/// The action of changing a plugin, a config or anything else that governs agents.
///
/// Only a rule that names this action can allow it, so that `"*": "allow"` does not do so by accident.
pub const RECONFIGURE: &str = "reconfigure";

/// The files and folders that govern agents, from [`Permissions::protected`]. They need not exist.
pub struct Protected {
    location: Location,
    /// Where each of them really is.
    targets: Vec<PathBuf>,
    /// The links on the way to them. Replacing one of these changes what is read.
    links: Vec<PathBuf>,
}

impl Permissions<'_> {
    /// What governs agents. This reads links from the disk, so use it for one check and do not keep it.
    pub fn protected(self) -> Protected {
        let location = self.ctx.location().clone();
        let mut targets = Vec::new();
        let mut links = Vec::new();
        for path in self.ctx.config().protected_paths() {
            let path = location.directory.join(path);
            let resolved = Resolved::of(&path).unwrap_or(Resolved { target: path, links: Vec::new() });
            // The project may lie inside a protected folder, for example when it is itself a plugin. That folder is
            // skipped, or else every edit in the project would need permission.
            if !location.directory.starts_with(&resolved.target) {
                targets.push(resolved.target);
                links.extend(resolved.links);
            }
        }
        Protected { location, targets, links }
    }
}

impl Protected {
    /// Where they are, with links resolved.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.targets.iter().map(PathBuf::as_path)
    }

    /// The permission that it takes to change or remove a path, if that is protected or holds something protected.
    pub fn action_for(&self, access: &Access) -> Option<Action> {
        let affected = [&access.path, &access.entry].into_iter().find(|path| self.is_affected_by(path))?;
        Some(Action::new(RECONFIGURE, [Access::resource(&self.location, affected)]))
    }

    fn is_affected_by(&self, path: &Path) -> bool {
        let is_inside = self.targets.iter().any(|target| path.starts_with(target));
        let holds_one = self.targets.iter().chain(&self.links).any(|protected| protected.starts_with(path));
        is_inside || holds_one
    }
}
