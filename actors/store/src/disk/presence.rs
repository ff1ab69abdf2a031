//! Noticing that the data folder is gone. Writes to deleted files succeed, and are lost when the process ends.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// A file that lasts as long as the database does, held open.
pub(super) struct Presence {
    path: PathBuf,
    file: File,
}

impl Presence {
    /// fjall writes its version into the folder of a new database, and never replaces that file.
    pub fn of(database: &Path) -> io::Result<Self> {
        let path = std::path::absolute(database.join("version"))?;
        Ok(Self { file: File::open(&path)?, path })
    }

    /// Fails if the database has been deleted. This looks up no path, so it is cheap enough for every write.
    pub fn check_exists(&self) -> Result<(), String> {
        match self.file.metadata() {
            Ok(open) if open.nlink() > 0 => Ok(()),
            _ => Err(self.gone()),
        }
    }

    /// Also fails if the database has been moved, or another has taken its place.
    pub fn check_in_place(&self) -> Result<(), String> {
        match (self.file.metadata(), self.path.metadata()) {
            (Ok(open), Ok(found)) if (open.dev(), open.ino()) == (found.dev(), found.ino()) => Ok(()),
            _ => Err(self.gone()),
        }
    }

    fn gone(&self) -> String {
        format!("its folder {} has been deleted or moved", self.path.parent().unwrap_or(&self.path).display())
    }
}
