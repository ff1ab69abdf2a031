//! The cache: folders that one process makes while others wait, and that appear whole or not at all.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use etcetera::BaseStrategy;
use sha1_smol::Sha1;
use tempfile::TempDir;

use super::Progress;
use super::error::{InstallError, at};

const LOCK_POLL: Duration = Duration::from_millis(25);
/// Whoever holds a lock runs at most this many programs, each within the time limit.
const RUNS_PER_LOCK: u32 = 3;

/// `HOOKYARD_CACHE_DIR`, or else `hookyard` in the user's cache folder.
pub fn cache_dir() -> Result<PathBuf, InstallError> {
    match std::env::var_os("HOOKYARD_CACHE_DIR").filter(|folder| !folder.is_empty()) {
        Some(folder) => Ok(folder.into()),
        None => Ok(etcetera::choose_base_strategy().map_err(|_| InstallError::NoCache)?.cache_dir().join("hookyard")),
    }
}

/// A folder name made of a readable label and a hash of everything that the folder's content depends on.
pub(super) fn key<'a>(label: &str, inputs: impl IntoIterator<Item = &'a str>) -> String {
    let mut hash = Sha1::new();
    for input in inputs {
        hash.update(&(input.len() as u64).to_le_bytes());
        hash.update(input.as_bytes());
    }
    let plain = |character: char| if character.is_ascii_alphanumeric() { character } else { '-' };
    let label: String = label.chars().map(plain).take(60).collect();
    format!("{}-{:.16}", label.trim_matches('-'), hash.digest().to_string())
}

/// Writes a file, and the folders above it.
pub(super) fn write(path: &Path, text: &str) -> Result<(), InstallError> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).map_err(at(path))?;
    }
    fs::write(path, text).map_err(at(path))
}

#[derive(Debug, Clone)]
pub(super) struct Cache {
    root: PathBuf,
    wait_limit: Duration,
}

/// A lock on one folder name in the cache. The system releases it when the process ends, even by a kill.
pub(super) struct Claim {
    root: PathBuf,
    prefix: String,
    _lock: File,
}

impl Cache {
    pub fn open(root: &Path, time_limit: Duration) -> Result<Self, InstallError> {
        let root = fs::create_dir_all(root).and_then(|()| root.canonicalize()).map_err(at(root))?;
        Ok(Self { root, wait_limit: time_limit.saturating_mul(RUNS_PER_LOCK) })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The name of the cache's folder that holds `path`, if one does.
    pub fn folder_of<'a>(&self, path: &'a Path) -> Option<&'a str> {
        path.strip_prefix(&self.root).ok()?.iter().next()?.to_str()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// The folder `name`. If it is not there, `make` fills a temporary folder, the draft, which is then renamed to it.
    /// That work is reported to `progress` as the step `text`.
    pub async fn folder<F>(
        &self,
        name: &str,
        (progress, text): (&Progress, &str),
        make: impl FnOnce(PathBuf) -> F,
    ) -> Result<PathBuf, InstallError>
    where
        F: Future<Output = Result<(), InstallError>>,
    {
        let folder = self.path(name);
        if folder.is_dir() {
            return Ok(folder);
        }
        let step = progress.start(text);
        let claim = self.claim(name).await?;
        if !folder.is_dir() {
            let draft = claim.draft()?;
            make(draft.path().to_owned()).await?;
            publish(draft, &folder)?;
        }
        step.finish();
        Ok(folder)
    }

    /// Waits until no other process or task is making `name`.
    pub async fn claim(&self, name: &str) -> Result<Claim, InstallError> {
        // The cache may have been deleted since it was opened.
        fs::create_dir_all(&self.root).map_err(at(&self.root))?;
        let path = self.path(&format!(".{name}.lock"));
        let lock = File::create(&path).map_err(at(&path))?;
        let start = Instant::now();
        loop {
            match lock.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(cause)) => return Err(at(&path)(cause)),
                Err(TryLockError::WouldBlock) if start.elapsed() > self.wait_limit => {
                    let task = format!("wait for the process that holds {}", path.display());
                    return Err(InstallError::Late { task, limit: self.wait_limit });
                }
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
            }
        }
        let claim = Claim { root: self.root.clone(), prefix: format!(".{name}.draft-"), _lock: lock };
        claim.delete_old_drafts();
        Ok(claim)
    }
}

impl Claim {
    /// An empty folder beside the final one, so that relative links in it stay right. Dropping it deletes it.
    pub fn draft(&self) -> Result<TempDir, InstallError> {
        tempfile::Builder::new().prefix(&self.prefix).tempdir_in(&self.root).map_err(at(&self.root))
    }

    /// Deletes the drafts of processes that were killed. A failure is ignored, since a draft only takes up room.
    fn delete_old_drafts(&self) {
        for entry in fs::read_dir(&self.root).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(&self.prefix) {
                fs::remove_dir_all(entry.path()).ok();
            }
        }
    }
}

/// Moves a finished draft to `folder` in one step.
pub(super) fn publish(mut draft: TempDir, folder: &Path) -> Result<(), InstallError> {
    fs::rename(draft.path(), folder).map_err(at(folder))?;
    draft.disable_cleanup(true);
    Ok(())
}
