//! Who may read a file.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

/// Opens a file for appending, and lets only the user read it.
pub fn private_log(path: &Path) -> io::Result<File> {
    let file = File::options().append(true).create(true).mode(0o600).open(path)?;
    // The mode above counts only for a new file. A device, such as /dev/null, is not ours to change.
    if file.metadata()?.is_file() {
        file.set_permissions(Permissions::from_mode(0o600))?;
    }
    Ok(file)
}

/// What an ordinary new file is created with, before the umask.
pub fn usual_permissions() -> Permissions {
    Permissions::from_mode(0o666)
}
