//! Fetching what script plugins need: Bun, the packages that the host supplies, and package plugins.
//!
//! Everything goes into one cache, as folders that are made once and never changed, so a process that is using the
//! cache is not disturbed by one that fills it. What is already there costs a few file lookups and no process.

mod bun;
mod bundle;
mod cache;
mod command;
mod error;
mod kept;
mod package;
mod progress;
mod restore;
mod spare;
mod supplied;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use cache::cache_dir;
pub use command::InstallOptions;
pub use error::InstallError;
pub use package::Package;
pub use progress::{Progress, Step};

use cache::Cache;
use restore::Reserve;

/// Bun and the packages that the host supplies to plugins, ready to use.
#[derive(Debug, Clone)]
pub struct Toolchain {
    /// The Bun to run.
    pub bun: PathBuf,
    /// The `node_modules` with the supplied packages as they are published, types included.
    pub modules: PathBuf,
    /// The folder for a worker's `NODE_PATH`: the same packages, compiled to start quickly.
    pub provided: PathBuf,
    installer: bun::Bun,
    cache: Cache,
    reserve: Arc<Reserve>,
}

impl Toolchain {
    /// Finds everything in `cache`, after fetching what is missing. Cancelling it leaves the cache usable.
    pub async fn ensure(cache: &Path, progress: &Progress) -> Result<Self, InstallError> {
        Self::ensure_with(cache, InstallOptions::default(), progress).await
    }

    /// As [`ensure`](Self::ensure), with another environment or time limit, which later installs also use.
    pub async fn ensure_with(cache: &Path, options: InstallOptions, progress: &Progress) -> Result<Self, InstallError> {
        let cache = Cache::open(cache, options.time_limit)?;
        let bun = bun::Bun::find(&cache, options, progress).await?;
        let modules = supplied::install(&cache, &bun, progress).await?;
        let provided = supplied::compile(&cache, &bun, &modules, progress).await?;
        let reserve = Arc::new(Reserve::new(&provided)?);
        // A Bun elsewhere is the user's, and is not ours to put back.
        if bun.path.starts_with(cache.root()) {
            reserve.keep(&bun.path)?;
        }
        Ok(Self { bun: bun.path.clone(), modules, provided, installer: bun, cache, reserve })
    }
}
