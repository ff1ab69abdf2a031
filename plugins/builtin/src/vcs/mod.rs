//! Git and Mercurial, through the user's own `git` and `hg`: providers, worktrees, and the clones behind references.

mod clones;
mod git;
mod hg;
mod patch;
mod program;
mod worktrees;

use hookyard_api::domains::vcs::VcsProvider;
use hookyard_kernel::Result;
use hookyard_sessions::Context;

pub use clones::clones;
pub use worktrees::worktrees;

use crate::watch::{self, FileWatch};

/// Adds the `git` and `hg` providers, and has `vcs.branch.updated` published when the user changes branches.
pub async fn providers<W: FileWatch>(ctx: Context) -> Result<()> {
    let add = ctx.vcs();
    add.transform(|providers| {
        providers.add(VcsProvider::new("git", "Git", git::Git));
        providers.add(VcsProvider::new("hg", "Mercurial", hg::Mercurial));
        Ok(())
    })
    .await?;
    ctx.spawn(follow_branch::<W>(ctx.clone()));
    Ok(())
}

async fn follow_branch<W: FileWatch>(ctx: Context) -> Result<()> {
    ctx.ready().await;
    let root = &ctx.location().project.directory;
    // In a linked worktree or a submodule, `.git` is a file that names the real folder.
    let link = std::fs::read_to_string(root.join(".git")).unwrap_or_default();
    let git = root.join(link.strip_prefix("gitdir: ").map_or(".git", str::trim_end));
    let marks = vec![git.join("HEAD"), root.join(".hg/branch")];
    let Some(mut files) = watch::start::<W>("the current branch", marks) else { return Ok(()) };
    let mut providers = ctx.vcs().changes();
    loop {
        tokio::select! {
            () = files.next() => {}
            changed = providers.changed() => changed?,
        }
        if let Err(error) = ctx.vcs().get().await {
            tracing::debug!("cannot read the current branch: {error}");
        }
    }
}
