//! What a version control provider is asked, and what it answers.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The working copy that a call is about.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scope {
    /// The directory being served.
    pub directory: PathBuf,
    /// The root of the working copy.
    pub worktree: PathBuf,
    /// The root, with links resolved.
    pub canonical: PathBuf,
    /// Its `.git` or `.hg`, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub store: Option<PathBuf>,
}

/// A query together with its working copy.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scoped<Q> {
    /// The working copy.
    #[serde(flatten)]
    pub scope: Scope,
    /// The rest of the call.
    #[serde(flatten)]
    pub query: Q,
}

/// The state of a repository.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct VcsInfo {
    /// The id of the provider that answered. The host sets it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// Its branches of note.
    pub branch: Branches,
}

/// The branches of note.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Branches {
    /// The one checked out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub current: Option<String>,
    /// The one that others are merged into.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<String>,
}

/// What the current branch is reviewed against.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Base {
    /// The branch's name.
    pub name: String,
    /// What to give as a diff's `base`.
    #[serde(rename = "ref")]
    pub reference: String,
    /// How it was found.
    pub source: BaseSource,
}

/// How a [`Base`] was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BaseSource {
    /// The current branch was made from it.
    Reflog,
    /// It is the default branch.
    Default,
}

/// Which branches to list.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct BranchQuery {
    /// Text that their names have, in any case.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub search: Option<String>,
    /// How many at most.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<usize>,
}

impl BranchQuery {
    /// The names that it asks for.
    pub fn select<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
        let search = self.search.as_deref().unwrap_or_default().trim().to_lowercase();
        let matching = names.into_iter().filter(|name| name.to_lowercase().contains(&search));
        matching.take(self.limit.unwrap_or(usize::MAX)).map(Into::into).collect()
    }
}

/// What to compare.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DiffQuery {
    /// Which two states.
    pub mode: DiffMode,
    /// What the branch is compared with, if not the default branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// The unchanged lines around each change. Unless given, the whole file.
    #[serde(default = "whole_file")]
    pub context: u32,
    /// `folders` lets a provider give a new folder as one entry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub untracked: Option<String>,
    /// The bytes that all patches together may have. The host lowers it to [`MAX_PATCH_BYTES`].
    #[serde(default = "max_patch_bytes")]
    pub max_output_bytes: usize,
}

/// The bytes that the patches of one diff may have. A file past that is listed with an empty patch.
pub const MAX_PATCH_BYTES: usize = 10_000_000;

fn whole_file() -> u32 {
    // Git adds line numbers to this value in 32-bit arithmetic, so it must leave room for them.
    1 << 29
}

fn max_patch_bytes() -> usize {
    MAX_PATCH_BYTES
}

impl From<DiffMode> for DiffQuery {
    fn from(mode: DiffMode) -> Self {
        Self { mode, base: None, context: whole_file(), untracked: None, max_output_bytes: MAX_PATCH_BYTES }
    }
}

/// The two states that a diff compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DiffMode {
    /// The last commit, and the working copy.
    Working,
    /// Where the branch left its base, and the working copy.
    Branch,
    /// Where the branch left its base, and the last commit.
    Committed,
}

/// A changed file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileStatus {
    /// Its path from the root of the working copy.
    pub file: String,
    /// Lines added. A binary file has none.
    pub additions: u64,
    /// Lines removed.
    pub deletions: u64,
    /// What happened to it. A rename is a deletion and an addition.
    pub status: FileChange,
}

/// What happened to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FileChange {
    /// It is new, whether tracked yet or not.
    Added,
    /// It is gone.
    Deleted,
    /// It has changed.
    Modified,
}

/// A changed file with its patch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileDiff {
    /// The file.
    #[serde(flatten)]
    pub change: FileStatus,
    /// A unified diff.
    pub patch: String,
}
