//! Files of the cache that this process keeps open, so that it still has them if the cache is deleted.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use tempfile::NamedTempFile;

use super::error::{InstallError, at};

/// An open file. Its content stays on the disk for as long as this exists, and takes no memory.
#[derive(Debug)]
pub(super) struct KeptFile {
    pub path: PathBuf,
    file: Mutex<File>,
}

impl KeptFile {
    pub fn open(path: &Path) -> Result<Self, InstallError> {
        Ok(Self { path: path.to_owned(), file: Mutex::new(File::open(path).map_err(at(path))?) })
    }

    /// Gives `read` the file from its start. Readers take turns.
    pub fn read(&self, read: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
        let mut file = self.file.lock();
        file.rewind()?;
        read(&mut file)
    }

    /// Writes the file again if it is gone. The copy is made in `cache`, and then moved to its place in one step.
    pub fn put_back(&self, cache: &Path) -> Result<(), InstallError> {
        let copy_if_gone = |file: &mut File| {
            if self.path.exists() {
                return Ok(());
            }
            fs::create_dir_all(cache)?;
            let mut draft = NamedTempFile::new_in(cache)?;
            io::copy(file, draft.as_file_mut())?;
            draft.as_file().set_permissions(file.metadata()?.permissions())?;
            // A program cannot be run while it is open for writing.
            let draft = draft.into_temp_path();
            fs::create_dir_all(self.path.parent().unwrap_or(cache))?;
            Ok(draft.persist(&self.path)?)
        };
        self.read(copy_if_gone).map_err(at(&self.path))
    }
}
