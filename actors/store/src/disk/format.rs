//! A folder's format version. It is in a file of its own, so that it can be read without opening, and so changing, the data.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::Context;
use bytes::Bytes;
use fjall::PersistMode;
use hookyard_kernel::Result;

use super::Data;
use crate::{Entry, FORMAT, UPGRADED, check_format, upgrade};

/// The version, which a new folder is given. A later one is refused.
pub(super) fn read(folder: &Path) -> Result<u32> {
    let path = folder.join("format");
    if !path.exists() {
        write(folder)?;
    }
    let found = fs::read_to_string(&path)?.trim().parse().context("its format file does not hold a version")?;
    check_format(found).map(|()| found)
}

fn write(folder: &Path) -> Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(draft, "{FORMAT}")?;
    draft.as_file().sync_all()?;
    draft.persist(folder.join("format"))?;
    Ok(File::open(folder)?.sync_all()?)
}

impl Data {
    /// The version changes last, so an upgrade that is cut off is made again.
    pub(super) fn upgrade(&self, found: u32, folder: &Path) -> Result<()> {
        if found == FORMAT {
            return Ok(());
        }
        let (space, prefix) = UPGRADED;
        for row in self.spaces[space as usize].prefix(prefix) {
            let (key, value) = row.into_inner()?;
            for new in upgrade(&Entry { space, key: key.to_vec(), value: Bytes::from_owner(value) }) {
                self.spaces[new.space as usize].insert(new.key, &*new.value)?;
            }
        }
        self.database.persist(PersistMode::SyncData)?;
        write(folder)
    }
}
