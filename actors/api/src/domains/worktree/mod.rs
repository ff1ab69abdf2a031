//! Worktrees: further working copies of the project, made by a strategy and remembered in the store.

mod editor;
mod inventory;
mod strategy;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use dashmap::DashSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use editor::{Strategies, WorktreeEditor};
pub use inventory::Worktree;
pub use strategy::{Checkout, Found, Removal, Role, Strategy, WorkingCopies};

use crate::Context;
use crate::Operation;
use crate::domain::{self, Domain};
use hookyard_kernel::operation::{NoInput, Wrap};
use hookyard_kernel::{Error, ErrorKind};

/// What to make. Every field is optional.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct NewWorktree {
    /// The listed working copy to start from, if not the project's own.
    pub from: Option<PathBuf>,
    /// The ref to start at.
    pub branch: Option<String>,
    /// The folder to make it in. If relative, it starts from the project's root.
    pub directory: Option<PathBuf>,
    /// The name of its own folder. One that is taken gets `-2`, `-3` and so on.
    pub name: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "WorktreeInfo")]
struct Created {
    directory: PathBuf,
}

/// What the worktrees keep for one runtime.
#[derive(Default)]
pub(crate) struct State {
    /// The paths that are being made, so that calls at the same time get different ones.
    reserved: DashSet<PathBuf>,
    /// Keeps one change of the stored list from overwriting another. It is never held while plugin code runs.
    list_lock: tokio::sync::Mutex<()>,
}

impl Context {
    /// The project's worktrees.
    pub fn worktree(&self) -> Domain<'_, WorktreeEditor> {
        self.domain()
    }
}

/// After a cancelled call the stored list may not match the disk, which `refresh` corrects. A hook may call these.
impl Domain<'_, WorktreeEditor> {
    /// The working copies, newest first. The project's own is last.
    pub async fn list(&self) -> Result<Vec<Worktree>, Error> {
        inventory::read(self.ctx).await
    }

    /// Makes a worktree with the selected strategy, and gives its directory.
    pub async fn create(&self, new: NewWorktree) -> Result<PathBuf, Error> {
        let all = self.snapshot().await?;
        let root = &self.ctx.location().project.canonical;
        let selected = all.selected.as_ref().ok_or_else(|| ErrorKind::Unavailable.because("no plugin makes worktrees"));
        let strategy = domain::find(&all.strategies, selected?)?;
        let source_directory = self.listed(new.from.as_ref().unwrap_or(root)).await?.directory;
        let name = new.name.unwrap_or_else(|| std::iter::repeat_with(fastrand::lowercase).take(8).collect());
        if Path::new(&name).file_name().is_none_or(|last| *last != *name) {
            return Err(ErrorKind::Invalid.because(format!("name: \"{name}\" must be the name of one folder")));
        }
        let parent = new.directory.or_else(|| all.directory.clone());
        let parent = root.join(parent.ok_or_else(|| ErrorKind::Invalid.because("directory: there is no default"))?);
        tokio::fs::create_dir_all(&parent).await.map_err(|cause| unusable(&parent, cause))?;

        let reserved = &self.ctx.state.worktrees.reserved;
        let mut directory = parent.join(&name);
        for number in 2.. {
            if directory.symlink_metadata().is_err() && reserved.insert(directory.clone()) {
                break;
            }
            directory = parent.join(format!("{name}-{number}"));
        }
        let _reservation = scopeguard::guard(directory.clone(), |directory| drop(reserved.remove(&directory)));
        let made = strategy.create.call(Checkout { source_directory, directory, branch: new.branch }).await?.directory;
        let directory = made.canonicalize().map_err(|cause| unusable(&made, cause))?;
        inventory::change(self.ctx, |trees| {
            trees.retain(|tree| tree.directory != directory);
            trees.insert(0, Worktree { directory: directory.clone(), strategy: Some(strategy.id.clone()) });
        })
        .await?;
        Ok(directory)
    }

    /// Removes a listed worktree with the strategy that made it.
    pub async fn remove(&self, directory: &Path, force: bool) -> Result<(), Error> {
        let Worktree { directory, strategy } = self.listed(directory).await?;
        let is_main = || ErrorKind::Invalid.because(format!("{} is a main working copy", directory.display()));
        let strategy = domain::find(&self.snapshot().await?.strategies, &strategy.ok_or_else(is_main)?)?;
        if directory.exists() {
            strategy.remove.call(Removal { directory: directory.clone(), force }).await?;
        }
        inventory::change(self.ctx, |trees| trees.retain(|tree| tree.directory != directory)).await
    }

    /// Adds the working copies that the strategies find, and forgets those that are gone.
    pub async fn refresh(&self) -> Result<(), Error> {
        let mut found = Vec::new();
        for strategy in self.snapshot().await?.strategies.values().rev() {
            for Found { directory, role } in strategy.list.call(self.ctx.location().project.canonical.clone()).await? {
                let strategy = match role {
                    Role::Worktree => Some(strategy.id.clone()),
                    Role::Root => None,
                };
                if let Ok(directory) = directory.canonicalize() {
                    found.push(Worktree { directory, strategy });
                }
            }
        }
        inventory::change(self.ctx, |trees| {
            trees.retain(|tree| tree.directory.exists());
            let mut known: HashSet<_> = trees.iter().map(|tree| tree.directory.clone()).collect();
            trees.splice(0..0, found.into_iter().filter(|tree| known.insert(tree.directory.clone())));
        })
        .await
    }

    async fn listed(&self, directory: &Path) -> Result<Worktree, Error> {
        let directory = self.ctx.location().project.canonical.join(directory);
        let directory = directory.canonicalize().unwrap_or(directory);
        let listed = self.list().await?.into_iter().find(|tree| tree.directory == directory);
        listed.ok_or_else(|| ErrorKind::NotFound.because(format!("{} is not a listed worktree", directory.display())))
    }
}

fn unusable(folder: &Path, cause: std::io::Error) -> Error {
    ErrorKind::Invalid.because(format!("cannot use {} for a worktree: {cause}", folder.display()))
}

/// OpenCode serves many projects, so each of these calls names one.
#[derive(Deserialize, JsonSchema)]
struct InProject<T> {
    #[serde(rename = "projectID")]
    project: Option<String>,
    #[serde(flatten)]
    input: T,
}

impl<T> InProject<T> {
    /// The input, unless the call names another project than the one being served.
    fn checked(self, ctx: &Context) -> Result<T, Error> {
        let served = &ctx.location().project.id;
        if let Some(project) = &self.project
            && project != served
        {
            return Err(hookyard_kernel::error::unknown("project", project, [served.as_str()].into_iter()));
        }
        Ok(self.input)
    }
}

pub(super) fn operations() -> Vec<Operation> {
    use Wrap::Bare;
    vec![
        Operation::routed("worktree.list", "GET /api/worktree", Bare, async |ctx, call: InProject<NoInput>| {
            call.checked(&ctx)?;
            ctx.worktree().list().await
        }),
        Operation::routed("worktree.create", "POST /api/worktree", Bare, async |ctx, call: InProject<_>| {
            Ok(Created { directory: ctx.worktree().create(call.checked(&ctx)?).await? })
        }),
        Operation::routed("worktree.remove", "DELETE /api/worktree", Bare, async |ctx, call: InProject<_>| {
            let Removal { directory, force } = call.checked(&ctx)?;
            ctx.worktree().remove(&directory, force).await
        }),
        Operation::routed("worktree.refresh", "POST /api/worktree/refresh", Bare, async |ctx, call: InProject<_>| {
            let NoInput {} = call.checked(&ctx)?;
            ctx.worktree().refresh().await
        }),
    ]
}
