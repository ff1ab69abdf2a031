//! The `git` worktree strategy.

use std::path::PathBuf;

use hookyard_api::domains::worktree::{Checkout, Found, Removal, Role, Strategy, WorkingCopies};
use hookyard_kernel::{ErrorKind, Result};
use hookyard_sessions::Context;
use serde::Deserialize;

use super::program::Program;

#[derive(Deserialize)]
struct Options {
    /// From the config. If relative, it starts from the project's root.
    directory: Option<PathBuf>,
    /// Otherwise worktrees go in a folder for the project under this one.
    projects: Option<PathBuf>,
}

/// Makes worktrees with `git worktree`, each with a detached head. Its options are `directory` and `projects`.
pub async fn worktrees(ctx: Context) -> Result<()> {
    let Options { directory, projects } = ctx.options()?;
    let directory = directory.or(projects.map(|projects| projects.join(&ctx.location().project.id)));
    let worktree = ctx.worktree();
    worktree
        .transform(move |editor| {
            editor.add(Strategy::new("git", GitWorktrees));
            editor.directory.set(directory.clone());
            Ok(())
        })
        .await?;
    Ok(())
}

struct GitWorktrees;

impl WorkingCopies for GitWorktrees {
    async fn create(&self, checkout: Checkout) -> Result<PathBuf> {
        let source = &checkout.source_directory;
        let start = checkout.branch.as_deref().unwrap_or("HEAD");
        let unknown = || ErrorKind::Invalid.because(format!("branch: \"{start}\" names no commit"));
        let commit = super::git::commit(source, start).await?.ok_or_else(unknown)?;
        let add = Program::git(source, &["worktree", "add", "--quiet", "--detach", "--"]);
        add.args([checkout.directory.as_os_str(), commit.as_ref()]).text().await?;
        Ok(checkout.directory)
    }

    async fn remove(&self, Removal { directory, force }: Removal) -> Result<()> {
        let mut remove = Program::git(&directory, &["worktree", "remove"]);
        if force {
            remove = remove.args(["--force"]);
        }
        let outcome = remove.args(["--"]).args([&directory]).run().await?;
        Ok(outcome.map(drop).map_err(|failure| ErrorKind::Rejected.because(failure))?)
    }

    async fn list(&self, source: PathBuf) -> Result<Vec<Found>> {
        if !source.join(".git").exists() {
            return Ok(Vec::new());
        }
        let text = Program::git(&source, &["worktree", "list", "--porcelain", "-z"]).text().await?;
        let directories = text.split('\0').filter_map(|field| field.strip_prefix("worktree "));
        let roles = [Role::Root].into_iter().chain(std::iter::repeat(Role::Worktree));
        Ok(directories.zip(roles).map(|(directory, role)| Found { directory: directory.into(), role }).collect())
    }
}
