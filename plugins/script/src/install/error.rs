//! Why something could not be installed.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A failed install. The cache is as it was before.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InstallError {
    /// There is no Bun, and no npm to fetch it with.
    #[error(
        "script plugins run on Bun, and neither bun nor npm is on PATH: install Bun (https://bun.sh) or Node.js with \
         npm, or set HOOKYARD_BUN to the path of a Bun"
    )]
    NoBun,
    /// The Bun that was found cannot be used.
    #[error("cannot use {} as Bun: {why}", path.display())]
    UnusableBun {
        /// Where it is, or what `HOOKYARD_BUN` says.
        path: PathBuf,
        /// The reason, and the fix.
        why: String,
    },
    /// There is no home folder to keep the cache in.
    #[error("there is no home folder for the cache: set HOOKYARD_CACHE_DIR")]
    NoCache,
    /// The text names no package.
    #[error("{0:?} is not a package: write name, name@version, @scope/name, or the address of a repository or tarball")]
    InvalidSpec(String),
    /// A program reported a failure.
    #[error("cannot {task}: {output}")]
    Failed {
        /// What it was asked to do.
        task: String,
        /// The end of what it printed.
        output: String,
    },
    /// The time limit passed.
    #[error("cannot {task}: not done after {limit:?}; check the network and the registry, then try again")]
    Late {
        /// What was under way.
        task: String,
        /// The limit.
        limit: Duration,
    },
    /// A file could not be read, written or run.
    #[error("cannot use {}: {cause}", path.display())]
    File {
        /// The file or folder.
        path: PathBuf,
        /// The system's error.
        cause: io::Error,
    },
}

/// Names the file in an I/O error.
pub(super) fn at(path: &Path) -> impl FnOnce(io::Error) -> InstallError {
    let path = path.to_owned();
    |cause| InstallError::File { path, cause }
}
