//! Version control: the providers, and the questions that the selected one answers.

mod provider;
mod types;

use std::sync::Arc;

use derive_more::{Deref, DerefMut};
use parking_lot::Mutex;
use serde::Serialize;

pub use provider::{VcsProvider, VersionControl};
pub use types::*;

use crate::Context;
use crate::Operation;
use crate::domain::{self, Choice, Domain, Draft, Editor, Entries, Replay, Table};
use hookyard_kernel::Error;
use hookyard_kernel::operation::{NoInput, Wrap};

/// The providers, and which of them is asked.
#[derive(Deref, DerefMut)]
pub struct VcsEditor {
    #[deref]
    #[deref_mut]
    providers: Table<VcsProvider>,
    /// The id of the provider to ask, if not the one for the repository that was found.
    pub default: Choice<String>,
}

/// The providers and the default at one moment.
#[derive(Default)]
pub struct VcsProviders {
    /// By id.
    pub providers: Entries<VcsProvider>,
    /// What the transforms selected.
    pub selection: Option<String>,
}

impl Editor for VcsEditor {
    const NAME: &'static str = "vcs";

    type Snapshot = VcsProviders;
    type Needs = ();

    async fn fresh(replay: &Replay, _: &()) -> Result<Self, Error> {
        Ok(Self { providers: Table::new(replay), default: Choice::new(replay) })
    }

    fn commit(self) -> VcsProviders {
        VcsProviders { providers: self.providers.into_entries(), selection: self.default.into_inner() }
    }

    fn draft(&mut self, path: &[String]) -> Option<&mut dyn Draft> {
        if path.is_empty() { Some(&mut self.providers) } else { Some(&mut self.default) }
    }
}

impl Context {
    /// Version control.
    pub fn vcs(&self) -> Domain<'_, VcsEditor> {
        self.domain()
    }
}

/// The current branch as it was last read.
#[derive(Default)]
pub(crate) struct LastBranch(Mutex<BranchUpdate>);

/// The data of `vcs.branch.updated`.
#[derive(Default, PartialEq, Serialize)]
struct BranchUpdate {
    #[serde(skip_serializing_if = "Option::is_none")]
    branch: Option<String>,
}

/// Each read asks the provider afresh, and cancelling it cancels that. Outside a repository the answers are empty.
impl Domain<'_, VcsEditor> {
    /// The current and the default branch. Finding that the current one has changed publishes `vcs.branch.updated`.
    pub async fn get(&self) -> Result<VcsInfo, Error> {
        let info = match self.selected().await? {
            Some((vcs, scope)) => VcsInfo { provider: Some(vcs.id.clone()), ..vcs.info.call(scope).await? },
            None => VcsInfo::default(),
        };
        let now = BranchUpdate { branch: info.branch.current.clone() };
        let mut last = self.ctx.state.last_branch.0.lock();
        if *last != now {
            self.ctx.event().publish("vcs.branch.updated", || serde_json::json!(now));
            *last = now;
        }
        Ok(info)
    }

    /// What the current branch is reviewed against.
    pub async fn base(&self) -> Result<Option<Base>, Error> {
        let Some((vcs, scope)) = self.selected().await? else { return Ok(None) };
        let Some(base) = &vcs.base else { return Ok(None) };
        base.call(scope).await
    }

    /// The names of branches.
    pub async fn branches(&self, query: BranchQuery) -> Result<Vec<String>, Error> {
        let Some((vcs, scope)) = self.selected().await? else { return Ok(Vec::new()) };
        vcs.branches.call(Scoped { scope, query }).await
    }

    /// The changes that are not committed.
    pub async fn status(&self) -> Result<Vec<FileStatus>, Error> {
        let Some((vcs, scope)) = self.selected().await? else { return Ok(Vec::new()) };
        vcs.status.call(scope).await
    }

    /// Changes with their patches.
    pub async fn diff(&self, query: impl Into<DiffQuery>) -> Result<Vec<FileDiff>, Error> {
        let mut query = query.into();
        query.max_output_bytes = query.max_output_bytes.min(MAX_PATCH_BYTES);
        query.context = query.context.min(DiffQuery::from(query.mode).context);
        let mut left = query.max_output_bytes;
        let Some((vcs, scope)) = self.selected().await? else { return Ok(Vec::new()) };
        let mut files = vcs.diff.call(Scoped { scope, query }).await?;
        for file in &mut files {
            match left.checked_sub(file.patch.len()) {
                Some(rest) => left = rest,
                None => file.patch = String::new(),
            }
        }
        Ok(files)
    }

    /// The provider to ask and the working copy to ask it about, if there is a provider.
    async fn selected(&self) -> Result<Option<(Arc<VcsProvider>, Scope)>, Error> {
        let all = self.snapshot().await?;
        let location = self.ctx.location();
        let stores = ["git", "hg"].map(|id| (id, location.project.directory.join(format!(".{id}"))));
        let (found, store) = stores.into_iter().find(|(_, store)| store.exists()).unzip();
        let provider = match &all.selection {
            Some(id) => Some(domain::find(&all.providers, id)?),
            None => found.and_then(|id| all.providers.get(id).cloned()),
        };
        let Some(provider) = provider else { return Ok(None) };
        let scope = Scope {
            directory: location.directory.clone(),
            worktree: location.project.directory.clone(),
            canonical: location.project.canonical.clone(),
            store,
        };
        Ok(Some((provider, scope)))
    }
}

pub(super) fn operations() -> Vec<Operation> {
    use Wrap::Located;
    vec![
        Operation::routed("vcs.get", "GET /api/vcs", Located, async |ctx, _: NoInput| ctx.vcs().get().await),
        Operation::routed("vcs.base", "GET /api/vcs/base", Located, async |ctx, _: NoInput| ctx.vcs().base().await),
        Operation::routed("vcs.branch.list", "GET /api/vcs/branch", Located, async |ctx, query| {
            ctx.vcs().branches(query).await
        }),
        Operation::routed("vcs.status", "GET /api/vcs/status", Located, async |ctx, _: NoInput| {
            ctx.vcs().status().await
        }),
        Operation::routed("vcs.diff", "GET /api/vcs/diff", Located, async |ctx, query: DiffQuery| {
            ctx.vcs().diff(query).await
        }),
    ]
}
