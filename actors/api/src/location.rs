//! The directory that a runtime serves.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where plugins run.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Location {
    /// The directory being served.
    pub directory: PathBuf,
    /// The project that holds it.
    pub project: Project,
}

/// The repository around a directory, or the directory itself if there is none.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Project {
    /// Stays the same for as long as the project's path does.
    pub id: String,
    /// The root of the working copy.
    pub directory: PathBuf,
    /// The root, with links resolved.
    pub canonical: PathBuf,
}

impl Location {
    /// Finds the project around a directory, which must exist.
    pub fn of(directory: &Path) -> std::io::Result<Self> {
        let directory = directory.canonicalize()?;
        let is_root = |folder: &&Path| [".git", ".hg"].iter().any(|mark| folder.join(mark).exists());
        let root = directory.ancestors().find(is_root).unwrap_or(&directory).to_owned();
        let project = Project { id: Self::fingerprint(&root), directory: root.clone(), canonical: root };
        Ok(Self { directory, project })
    }

    /// A short name for a path. Data folders are named by it, so it must never change.
    pub fn fingerprint(path: &Path) -> String {
        sha1_smol::Sha1::from(path.as_os_str().as_encoded_bytes()).digest().to_string()
    }
}
