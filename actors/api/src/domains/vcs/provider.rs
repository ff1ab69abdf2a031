//! A version control provider, as a table's entry and as a trait.

use std::sync::Arc;

use hookyard_kernel::Result;
use hookyard_kernel::wire::{Callback, Function};
use serde::{Deserialize, Serialize};

use super::{Base, BranchQuery, DiffQuery, FileDiff, FileStatus, Scope, Scoped, VcsInfo};
use crate::domain::Entry;

/// A version control system, written in Rust.
pub trait VersionControl: Send + Sync + 'static {
    /// The current and the default branch.
    fn info(&self, scope: Scope) -> impl Future<Output = Result<VcsInfo>> + Send;

    /// What the current branch is reviewed against.
    fn base(&self, _scope: Scope) -> impl Future<Output = Result<Option<Base>>> + Send {
        async { Ok(None) }
    }

    /// The names of branches.
    fn branches(&self, scope: Scope, query: BranchQuery) -> impl Future<Output = Result<Vec<String>>> + Send;

    /// The changes that are not committed, with files that are not tracked.
    fn status(&self, scope: Scope) -> impl Future<Output = Result<Vec<FileStatus>>> + Send;

    /// Changes with their patches.
    fn diff(&self, scope: Scope, query: DiffQuery) -> impl Future<Output = Result<Vec<FileDiff>>> + Send;
}

/// A provider. Its callbacks are the methods of [`VersionControl`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VcsProvider {
    /// `git` and `hg` are selected where such a repository is found.
    pub id: String,
    /// What people call it.
    pub name: String,
    pub(super) info: Callback<Scope, VcsInfo>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) base: Option<Callback<Scope, Option<Base>>>,
    pub(super) branches: Callback<Scoped<BranchQuery>, Vec<String>>,
    pub(super) status: Callback<Scope, Vec<FileStatus>>,
    pub(super) diff: Callback<Scoped<DiffQuery>, Vec<FileDiff>>,
}

impl VcsProvider {
    /// A provider that is written in Rust.
    pub fn new(id: &str, name: &str, system: impl VersionControl) -> Self {
        let system = Arc::new(system);
        Self {
            id: id.into(),
            name: name.into(),
            info: Callback::on(&system, async |system, scope| system.info(scope).await),
            base: Some(Callback::on(&system, async |system, scope| system.base(scope).await)),
            branches: Callback::on(&system, async |system, Scoped { scope, query }| {
                system.branches(scope, query).await
            }),
            status: Callback::on(&system, async |system, scope| system.status(scope).await),
            diff: Callback::on(&system, async |system, Scoped { scope, query }| system.diff(scope, query).await),
        }
    }
}

impl Entry for VcsProvider {
    const KIND: &'static str = "vcs provider";

    fn key(&self) -> String {
        self.id.clone()
    }

    fn keep_identity(&mut self, before: &Self) {
        self.id.clone_from(&before.id);
    }

    fn functions(&mut self) -> Vec<&mut Function> {
        let Self { info, base, branches, status, diff, .. } = self;
        let mut functions =
            vec![info.function_mut(), branches.function_mut(), status.function_mut(), diff.function_mut()];
        if let Some(base) = base {
            functions.push(base.function_mut());
        }
        functions
    }
}
