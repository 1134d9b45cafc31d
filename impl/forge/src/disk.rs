//! Naming, listing and deleting files.

use std::fs::{self, Metadata, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use sha1::{Digest, Sha1};

use crate::error::{AtPath, Result};

/// A file name that stands for any text.
pub(crate) fn hashed(text: impl AsRef<[u8]>) -> String {
    Sha1::digest(text)[..10].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// What a folder holds. One that does not exist holds nothing.
pub(crate) fn children(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).if_present(folder)?.into_iter().flatten();
    entries.map(|entry| Ok(entry.at(folder)?.path())).collect()
}

/// Some build tools leave read-only folders.
pub(crate) fn make_writable(folder: &Path, found: &Metadata) -> Result<()> {
    if found.mode() & 0o700 == 0o700 {
        return Ok(());
    }
    fs::set_permissions(folder, Permissions::from_mode(found.mode() | 0o700)).at(folder)
}

/// Deletes whatever is at `path`, and follows no link.
pub(crate) fn remove(path: &Path) -> Result<()> {
    let Some(found) = fs::symlink_metadata(path).if_present(path)? else { return Ok(()) };
    if !found.is_dir() {
        return fs::remove_file(path).if_present(path).map(drop);
    } else if fs::remove_dir_all(path).is_ok() {
        return Ok(());
    }
    make_writable(path, &found)?;
    children(path)?.iter().try_for_each(|child| remove(child))?;
    fs::remove_dir(path).if_present(path).map(drop)
}
