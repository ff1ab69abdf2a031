//! Keeps a shallow clone of each Git reference in the cache.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context as _;
use hookyard_api::domains::reference::{GitSource, Origin, Reference};
use hookyard_kernel::Result;
use hookyard_sessions::Context;
use serde::Deserialize;
use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

use super::program::Program;

/// How long a clone counts as fresh.
const MAX_AGE: Duration = Duration::from_secs(24 * 3600);
/// How often its age is looked at, and a failure is tried again.
const CHECK_INTERVAL: Duration = Duration::from_secs(3600);
static CONCURRENT_FETCHES: Semaphore = Semaphore::const_new(4);

#[derive(Deserialize)]
struct Options {
    folder: PathBuf,
}

/// Clones Git references into the option `folder`, in the background, and updates them daily.
pub async fn clones(ctx: Context) -> Result<()> {
    let Options { folder } = ctx.options()?;
    let reference = ctx.reference();
    reference
        .transform(move |editor| {
            editor.clones.set(folder.clone());
            Ok(())
        })
        .await?;
    ctx.spawn(follow_references(ctx.clone()));
    Ok(())
}

async fn follow_references(ctx: Context) -> Result<()> {
    ctx.ready().await;
    let mut changes = ctx.reference().changes();
    // The task that updates each clone, by its path. Dropping a task stops it.
    let mut tasks = HashMap::new();
    loop {
        let mut before = std::mem::take(&mut tasks);
        for Reference { name, path, source, .. } in ctx.reference().published().iter().cloned() {
            let Origin::Git(source) = source else { continue };
            let start = || AbortOnDropHandle::new(tokio::spawn(keep_updated(ctx.clone(), name, source, path.clone())));
            tasks.entry(path.clone()).or_insert_with(|| before.remove(&path).unwrap_or_else(start));
        }
        drop(before);
        changes.changed().await?;
    }
}

async fn keep_updated(ctx: Context, name: String, source: GitSource, path: PathBuf) {
    loop {
        // A failed fetch also touches FETCH_HEAD, so the index is what tells of the last success.
        let age = path.join(".git/index").metadata().and_then(|metadata| metadata.modified());
        if !age.is_ok_and(|time| time.elapsed().unwrap_or_default() < MAX_AGE) {
            match fetch(&source, &path).await {
                Ok(()) => ctx.event().publish("reference.updated", || serde_json::json!({})),
                Err(cause) => ctx.warn(format!("cannot fetch the reference \"{name}\": {cause:#}")),
            }
        }
        tokio::time::sleep(CHECK_INTERVAL).await;
    }
}

async fn fetch(source: &GitSource, path: &Path) -> Result<()> {
    let _permit = CONCURRENT_FETCHES.acquire().await?;
    if path.join(".git").exists() {
        let branch = source.branch.as_deref().unwrap_or("HEAD");
        Program::git(path, &["fetch", "--quiet", "--depth=1", "--", "origin", branch]).text().await?;
        return Program::git(path, &["reset", "--quiet", "--hard", "FETCH_HEAD"]).text().await.map(drop);
    }
    // The clone appears whole or not at all, also when another host shares the cache.
    let (folder, url) = path.parent().zip(source.url()).context("it has no place or no URL")?;
    tokio::fs::create_dir_all(folder).await.with_context(|| folder.display().to_string())?;
    let draft = tempfile::tempdir_in(folder)?;
    let mut clone = Program::git(draft.path(), &["clone", "--quiet", "--depth=1"]);
    if let Some(branch) = &source.branch {
        clone = clone.args([format!("--branch={branch}")]);
    }
    clone.args(["--", &url, "."]).text().await?;
    let moved = tokio::fs::rename(draft.path(), path).await;
    if path.join(".git").exists() { Ok(()) } else { Ok(moved?) }
}
