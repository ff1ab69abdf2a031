//! An archive of all that workers load of the supplied packages.
//!
//! It is made once, with the compiled packages, and each process keeps it open. If the cache is deleted, the packages
//! are unpacked from there, which needs no network.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::path::Path;

use walkdir::WalkDir;

use super::kept::KeptFile;

/// Its name in the folder of the compiled packages.
pub(super) const FILE: &str = ".spare.tar";

/// Types, source maps and manuals are three quarters of the published packages, and no worker loads them.
const LEFT_OUT: [&str; 5] = ["ts", "mts", "cts", "map", "md"];

/// Writes the archive into `draft`, which is to become the folder `name` of the cache.
///
/// The compiled packages link to `modules` by relative paths, so both get the place that they have in the cache.
pub(super) fn pack(draft: &Path, name: &str, modules: &Path) -> io::Result<()> {
    let cache = draft.parent().unwrap_or(draft);
    let modules_name = modules.strip_prefix(cache).map_err(io::Error::other)?;
    let mut archive = tar::Builder::new(BufWriter::new(File::create(draft.join(FILE))?));
    archive.follow_symlinks(false);
    for (folder, place) in [(draft, Path::new(name)), (modules, modules_name)] {
        for entry in WalkDir::new(folder) {
            let entry = entry?;
            let is_left_out = LEFT_OUT.iter().any(|extension| entry.path().extension() == Some(extension.as_ref()));
            if entry.file_type().is_dir() || is_left_out || entry.file_name() == FILE {
                continue;
            }
            let inside = entry.path().strip_prefix(folder).map_err(io::Error::other)?;
            archive.append_path_with_name(entry.path(), place.join(inside))?;
        }
    }
    archive.into_inner()?.flush()
}

pub(super) fn unpack(archive: &KeptFile, folder: &Path) -> io::Result<()> {
    archive.read(|file| tar::Archive::new(BufReader::new(file)).unpack(folder))
}
