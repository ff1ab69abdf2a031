//! Keeping out what another user has put above the project, in a folder such as `/tmp`.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const WRITABLE_BY_ALL: u32 = 0o002;
const ROOT: u32 = 0;

/// Whether a path may be read as config or as a plugin.
pub(super) enum Access {
    Allowed,
    /// Nothing is there. It must not be opened all the same, since anybody could create it after this check.
    Absent,
    /// This file or folder, which is the path or is on the way to it, belongs to another user.
    Foreign(PathBuf),
}

/// Checks a path that was found by looking in the folders above `project`.
pub(super) fn check(path: &Path, project: &Path) -> Access {
    if path.starts_with(project) {
        return Access::Allowed;
    }
    let mut steps: Vec<&Path> = path.ancestors().take_while(|step| !project.starts_with(step)).collect();
    steps.reverse();

    let user = rustix::process::geteuid().as_raw();
    let mut is_exposed = false;
    for step in steps {
        is_exposed |= step.parent().is_some_and(is_writable_by_all);
        if !is_exposed {
            continue;
        }
        // The owner of a link chose where it leads, so it is the link's owner that counts.
        match step.symlink_metadata() {
            Ok(metadata) if metadata.uid() == user || metadata.uid() == ROOT => {}
            Ok(_) => return Access::Foreign(step.to_owned()),
            Err(cause) if super::reader::is_absent(&cause) => return Access::Absent,
            // Reading it will fail for the same cause, and report that.
            Err(_) => {}
        }
    }
    Access::Allowed
}

fn is_writable_by_all(folder: &Path) -> bool {
    folder.metadata().is_ok_and(|metadata| metadata.mode() & WRITABLE_BY_ALL != 0)
}
