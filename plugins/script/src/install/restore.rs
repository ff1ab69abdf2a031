//! Bringing back what a worker needs, after the cache has been deleted under a running host.
//!
//! Bun, the bundles and the supplied packages come from files that this process keeps open. A package plugin is
//! installed again from its lockfile, so it has the same versions, and needs its registry.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::error::at;
use super::kept::KeptFile;
use super::package::Recipe;
use super::{InstallError, Progress, Toolchain, spare};

/// What a process holds on to, so that it can rebuild its part of the cache.
#[derive(Debug)]
pub(super) struct Reserve {
    spare_archive: KeptFile,
    files: Mutex<Vec<Arc<KeptFile>>>,
    /// How each package plugin was installed, by the name of its folder in the cache.
    pub recipes: Mutex<HashMap<String, Arc<Recipe>>>,
}

impl Reserve {
    pub fn new(provided: &Path) -> Result<Self, InstallError> {
        let spare_archive = KeptFile::open(&provided.join(spare::FILE))?;
        Ok(Self { spare_archive, files: Mutex::default(), recipes: Mutex::default() })
    }

    /// Has [`Toolchain::restore`] put back this file of the cache.
    pub fn keep(&self, path: &Path) -> Result<(), InstallError> {
        let file = Arc::new(KeptFile::open(path)?);
        let mut files = self.files.lock();
        files.retain(|kept| kept.path != path);
        files.push(file);
        Ok(())
    }
}

impl Toolchain {
    /// Makes sure that the cache has what a worker needs to import `entry`, and gives the folder for its `NODE_PATH`.
    ///
    /// While nothing is missing this costs a few file lookups. Cancelling it leaves the cache usable.
    pub async fn restore(&self, entry: &Path) -> Result<PathBuf, InstallError> {
        let files = self.reserve.files.lock().clone();
        for file in files.into_iter().filter(|file| !file.path.exists()) {
            tracing::warn!("{} has been deleted, and is being restored", file.path.display());
            let cache = self.cache.root().to_owned();
            off_thread(move || file.put_back(&cache)).await?;
        }
        self.restore_package(entry).await?;
        self.restore_supplied().await
    }

    async fn restore_package(&self, entry: &Path) -> Result<(), InstallError> {
        let Some(name) = self.cache.folder_of(entry) else { return Ok(()) };
        let Some(recipe) = self.reserve.recipes.lock().get(name).cloned() else { return Ok(()) };
        let make = |draft: PathBuf| async move { recipe.install(&self.installer, &draft).await };
        self.cache.folder(name, (&Progress::default(), name), make).await.map(drop)
    }

    /// The archive has no types, so it is unpacked in a folder of its own, and the next start installs the whole packages.
    async fn restore_supplied(&self) -> Result<PathBuf, InstallError> {
        if self.provided.is_dir() && self.modules.is_dir() {
            return Ok(self.provided.clone());
        }
        let provided = self.cache.folder_of(&self.provided).unwrap_or_default();
        let name = format!("restored-{provided}");
        let reserve = self.reserve.clone();
        let make = |draft: PathBuf| {
            tracing::warn!("the supplied packages have been deleted from the cache, and are being restored");
            off_thread(move || spare::unpack(&reserve.spare_archive, &draft).map_err(at(&draft)))
        };
        Ok(self.cache.folder(&name, (&Progress::default(), &name), make).await?.join(provided))
    }
}

/// Runs work that blocks on a thread meant for that.
pub(super) async fn off_thread(
    work: impl FnOnce() -> Result<(), InstallError> + Send + 'static,
) -> Result<(), InstallError> {
    match tokio::task::spawn_blocking(work).await {
        Ok(outcome) => outcome,
        Err(lost) => Err(InstallError::Failed { task: "write to the cache".to_owned(), output: lost.to_string() }),
    }
}
