//! Finding Bun, or fetching it, and installing packages with it.

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::cache::{self, Cache};
use super::error::{InstallError, at};
use super::{InstallOptions, Progress};

const VERSION: &str = "1.5.0";
const OLDEST: [u32; 2] = [1, 3];

#[derive(Debug, Clone)]
pub(super) struct Bun {
    pub path: PathBuf,
    /// The size of its file. That tells one build of Bun from another without running it, and a copy has the same.
    pub build: String,
    options: InstallOptions,
}

impl Bun {
    /// `HOOKYARD_BUN`, else the Bun on `PATH`, else the one in the cache.
    pub async fn find(cache: &Cache, options: InstallOptions, progress: &Progress) -> Result<Self, InstallError> {
        let path = match options.variable("HOOKYARD_BUN") {
            Some(named) => options.which(named).ok_or_else(|| InstallError::UnusableBun {
                path: named.into(),
                why: "HOOKYARD_BUN names it, but there is no such program".to_owned(),
            })?,
            None => match options.which("bun") {
                Some(path) => path,
                None => fetch(cache, &options, progress).await?,
            },
        };
        let build = path.metadata().map_err(at(&path))?.len().to_string();
        Ok(Self { path, build, options })
    }

    /// Fails unless this is a Bun that hookyard works with.
    pub async fn check(&self, folder: &Path) -> Result<(), InstallError> {
        let printed = self.run(folder, &["--version"], "ask Bun for its version").await?;
        let version: Vec<u32> = printed.split('.').map_while(|part| part.parse().ok()).collect();
        if version.as_slice() >= OLDEST.as_slice() {
            return Ok(());
        }
        let ([major, minor], found) = (OLDEST, printed.lines().next().unwrap_or_default());
        let why = format!("its version is {found:?}, and {major}.{minor} is needed: upgrade it, or set HOOKYARD_BUN");
        Err(InstallError::UnusableBun { path: self.path.clone(), why })
    }

    /// Runs Bun in `folder` and gives what it printed.
    pub async fn run(&self, folder: &Path, arguments: &[&str], task: &str) -> Result<String, InstallError> {
        self.options.run(self.options.command(&self.path, folder).args(arguments), task).await
    }

    /// Makes `folder` a project with `manifest`, and runs `bun install` there with `arguments` and no install scripts.
    pub async fn install(
        &self,
        folder: &Path,
        manifest: &Value,
        arguments: &[&str],
        task: &str,
    ) -> Result<(), InstallError> {
        cache::write(&folder.join("package.json"), &manifest.to_string())?;
        // Each install has its own download cache, so an update never gets stale files and the home folder is left alone.
        let downloads = tempfile::tempdir_in(folder).map_err(at(folder))?;
        let mut command = self.options.command(&self.path, folder);
        command.env("BUN_INSTALL_CACHE_DIR", downloads.path());
        command.args(["install", "--ignore-scripts", "--no-progress", "--linker=hoisted"]).args(arguments);
        self.options.run(&mut command, task).await.map(drop)
    }
}

/// Gets the package that holds this platform's Bun, which needs no install script.
async fn fetch(cache: &Cache, options: &InstallOptions, progress: &Progress) -> Result<PathBuf, InstallError> {
    let os = if OS == "macos" { "darwin" } else { OS };
    let arch = if ARCH == "x86_64" { "x64" } else { ARCH };
    let name = format!("bun-{os}-{arch}{}", if cfg!(target_env = "musl") { "-musl" } else { "" });
    let spec = format!("@oven/{name}@{VERSION}");
    let make = |draft: PathBuf| async move {
        let npm = options.which("npm").ok_or(InstallError::NoBun)?;
        let downloads = tempfile::tempdir_in(&draft).map_err(at(&draft))?;
        let mut command = options.command(&npm, &draft);
        command.args(["install", "--ignore-scripts", "--no-audit", "--no-fund", "--no-global", "--prefix=."]);
        command.arg("--cache").arg(downloads.path()).arg(&spec);
        options.run(&mut command, "fetch Bun").await.map(drop)
    };
    let step = format!("Fetching Bun {VERSION}");
    let folder = cache.folder(&format!("{name}-{VERSION}"), (progress, &step), make).await?;
    Ok(folder.join(format!("node_modules/@oven/{name}/bin/bun{EXE_SUFFIX}")))
}
