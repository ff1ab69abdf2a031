//! Plugins that come as packages.
//!
//! Each install is a folder of its own, and a small pin file says which one a spec stands for. An update makes a new
//! folder and moves the pin, so a server that runs the old one keeps its files.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::bun::Bun;
use super::cache::{self, Claim};
use super::error::{InstallError, at};
use super::{Progress, Toolchain, supplied};

const LOCKFILE: &str = "bun.lock";

/// An installed package.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Package {
    /// The folder with its `package.json`. Its dependencies are found from there.
    pub folder: PathBuf,
    /// Its name.
    pub name: String,
    /// The version that the spec resolved to.
    pub version: String,
}

#[derive(Deserialize)]
struct Project {
    dependencies: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Manifest {
    version: Option<String>,
}

/// What it takes to install a package again with the same versions.
#[derive(Debug)]
pub(super) struct Recipe {
    spec: String,
    manifest: Value,
    lockfile: String,
}

impl Recipe {
    pub async fn install(&self, bun: &Bun, folder: &Path) -> Result<(), InstallError> {
        tracing::warn!("{} has been deleted from the cache, and is being installed again", self.spec);
        cache::write(&folder.join(LOCKFILE), &self.lockfile)?;
        bun.install(folder, &self.manifest, &["--frozen-lockfile"], &format!("install {} again", self.spec)).await
    }
}

impl Toolchain {
    /// The package that `spec` stands for: `name`, `name@version`, `@scope/name`, a git address, or a tarball's address
    /// or absolute path. It is installed on first use, without install scripts, and resolved again only for `update`.
    ///
    /// Failing or being cancelled leaves the earlier version in place.
    pub async fn package(&self, spec: &str, update: bool, progress: &Progress) -> Result<Package, InstallError> {
        let package = self.find_or_install(spec, update, progress).await?;
        self.keep_recipe(spec, &package)?;
        Ok(package)
    }

    fn keep_recipe(&self, spec: &str, package: &Package) -> Result<(), InstallError> {
        let Some(name) = self.cache.folder_of(&package.folder) else { return Ok(()) };
        let folder = self.cache.path(name);
        let lockfile = folder.join(LOCKFILE);
        let recipe = Recipe {
            spec: spec.to_owned(),
            manifest: read(&folder.join("package.json"))?,
            lockfile: fs::read_to_string(&lockfile).map_err(at(&lockfile))?,
        };
        self.reserve.recipes.lock().insert(name.to_owned(), Arc::new(recipe));
        Ok(())
    }

    async fn find_or_install(&self, spec: &str, update: bool, progress: &Progress) -> Result<Package, InstallError> {
        if spec.trim().is_empty() || spec.trim_start().starts_with(['-', '.']) {
            return Err(InstallError::InvalidSpec(spec.to_owned()));
        }
        let name = cache::key(&format!("package-{spec}"), [spec]);
        let pin = self.cache.path(&format!("{name}.json"));
        let pinned = || if update { None } else { self.pinned(&pin) };
        if let Some(package) = pinned() {
            return Ok(package);
        }

        let text = format!("{} {spec}", if update { "Updating" } else { "Installing" });
        let step = progress.start(&text);
        let claim = self.cache.claim(&name).await?;
        let package = match pinned() {
            Some(package) => package,
            None => self.pin(self.fetch(spec, &claim).await?, &name, &pin)?,
        };
        step.finish();
        Ok(package)
    }

    /// What `pin` says, unless it or the package has been deleted.
    fn pinned(&self, pin: &Path) -> Option<Package> {
        read(pin).ok().map(|package| self.absolute(package)).filter(|package| package.folder.is_dir())
    }

    /// A pin holds a relative folder, so that the cache can be moved.
    fn absolute(&self, package: Package) -> Package {
        Package { folder: self.cache.path(&package.folder.to_string_lossy()), ..package }
    }

    async fn fetch(&self, spec: &str, claim: &Claim) -> Result<TempDir, InstallError> {
        let install = |manifest| async move {
            let (draft, task) = (claim.draft()?, format!("install {spec}"));
            self.installer.install(draft.path(), &manifest, &["--", spec], &task).await?;
            Ok(draft)
        };
        match install(json!({ "private": true })).await {
            // Some published plugins pin a version of the v1 API that the registry no longer has.
            Err(InstallError::Failed { output, .. }) if output.contains("@opencode-ai") => {
                install(json!({ "private": true, "overrides": supplied::v1_packages() })).await
            }
            result => result,
        }
    }

    /// Publishes an install and points `pin` at it. One that resolved to the same files as an earlier one is dropped.
    fn pin(&self, draft: TempDir, label: &str, pin: &Path) -> Result<Package, InstallError> {
        let project: Project = read(&draft.path().join("package.json"))?;
        let name = project.dependencies.into_keys().next().unwrap_or_default();
        let inside = Path::new("node_modules").join(&name);
        let manifest: Manifest = read(&draft.path().join(&inside).join("package.json"))?;
        let version = manifest.version.unwrap_or_else(|| "0.0.0".to_owned());

        let lockfile = draft.path().join(LOCKFILE);
        let resolved = fs::read_to_string(&lockfile).map_err(at(&lockfile))?;
        let generation = cache::key(&format!("package-{name}-{version}"), [label, &resolved]);
        let folder = self.cache.path(&generation);
        if !folder.is_dir() {
            cache::publish(draft, &folder)?;
        }

        let package = Package { folder: Path::new(&generation).join(inside), name, version };
        let next = pin.with_extension("next");
        cache::write(&next, &json!(package).to_string())?;
        fs::rename(next, pin).map_err(at(pin))?;
        Ok(self.absolute(package))
    }
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<T, InstallError> {
    fs::read(path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)).map_err(at(path))
}
