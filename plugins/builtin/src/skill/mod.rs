//! Skills from folders and from URLs.

mod folder;
#[cfg(feature = "net")]
mod remote;

use std::path::PathBuf;
use std::sync::Arc;

use hookyard_api::domains::skill::Skill;
use hookyard_kernel::Result;
use hookyard_sessions::Context;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::watch::{self, FileWatch};

/// The options of [`plugin`].
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SkillSources {
    /// Searched for skills. Of two with one id, the later wins.
    pub folders: Vec<PathBuf>,
    /// Each serves an `index.json` of skills. These give way to those in folders.
    pub urls: Vec<String>,
    /// Where those are downloaded to.
    pub cache: PathBuf,
}

impl SkillSources {
    fn copy_of(&self, url: &str) -> PathBuf {
        self.cache.join(hookyard_api::Location::fingerprint(url.as_ref()))
    }

    fn all_folders(&self) -> Vec<PathBuf> {
        self.urls.iter().map(|url| self.copy_of(url)).chain(self.folders.iter().cloned()).collect()
    }
}

/// Adds the skills that it finds, and follows changes to them. Downloads never delay start-up.
pub async fn plugin<W: FileWatch>(ctx: Context) -> Result<()> {
    let sources: SkillSources = ctx.options()?;
    let scanner = Scanner { ctx: ctx.clone(), folders: sources.all_folders().into(), skills: Arc::default() };
    scanner.scan().await?;
    let found = scanner.skills.clone();
    ctx.skill()
        .transform(move |skills| {
            for skill in found.lock().iter() {
                skills.add(skill.clone());
            }
            Ok(())
        })
        .await?;
    for url in sources.urls.clone() {
        let (scanner, copy) = (scanner.clone(), sources.copy_of(&url));
        ctx.spawn(async move {
            scanner.ctx.ready().await;
            if let Err(cause) = download(&url, &copy).await {
                let site = url.split('/').nth(2).and_then(|authority| authority.rsplit('@').next()).unwrap_or_default();
                scanner.ctx.warn(format!("cannot fetch the skills at {site}: {cause:#}"));
            }
            scanner.refresh().await
        });
    }
    ctx.spawn(scanner.follow::<W>());
    Ok(())
}

#[cfg(feature = "net")]
use remote::download;

#[cfg(not(feature = "net"))]
async fn download(_: &str, _: &std::path::Path) -> Result<()> {
    anyhow::bail!("hookyard was built without its `net` feature")
}

#[derive(Clone)]
struct Scanner {
    ctx: Context,
    folders: Arc<[PathBuf]>,
    skills: Arc<Mutex<Vec<Skill>>>,
}

impl Scanner {
    /// Says whether anything has changed.
    async fn scan(&self) -> Result<bool> {
        let Self { ctx, folders, skills } = self.clone();
        let scan = move || {
            let read = |(id, path): (String, PathBuf)| {
                let skipped = |cause: &_| ctx.warn(format!("the skill {} was left out: {cause:#}", path.display()));
                folder::read(&id, &path).inspect_err(skipped).ok()
            };
            let found: Vec<_> = folders.iter().flat_map(|root| folder::search(root)).filter_map(read).collect();
            std::mem::replace(&mut *skills.lock(), found.clone()) != found
        };
        Ok(tokio::task::spawn_blocking(scan).await?)
    }

    async fn refresh(&self) -> Result<()> {
        if self.scan().await?
            && let Err(error) = self.ctx.skill().reload().await
        {
            tracing::warn!("the skills are not up to date: {error}");
        }
        Ok(())
    }

    async fn follow<W: FileWatch>(self) -> Result<()> {
        self.ctx.ready().await;
        let known = self.skills.lock().iter().map(|skill| skill.path.clone()).collect();
        let Some(mut files) = watch::start::<W>("skills", [self.folders.to_vec(), known].concat()) else {
            return Ok(());
        };
        loop {
            // The first pass finds what changed before the watch began.
            self.refresh().await?;
            files.next().await;
        }
    }
}
