//! Copies trees of files.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use crate::Error;

/// What to do with one entry of a tree.
pub(crate) enum Treatment {
    Skip,
    /// A symbolic link stays a link.
    Copy,
    /// A symbolic link is replaced by what it leads to, so that no write can go through it.
    Detach,
    /// A file is hard-linked. Only for files that nobody edits, between the probe's own copies.
    Share,
}

/// Copies a file or a directory, if it exists. `treat` is given each path below `from` in full.
pub(crate) fn copy(
    from: &Path,
    to: &Path,
    treat: &dyn Fn(&Path) -> Treatment,
) -> Result<(), Error> {
    let treatment = treat(from);
    let metadata = match treatment {
        Treatment::Skip => return Ok(()),
        Treatment::Detach => from.metadata(),
        Treatment::Copy | Treatment::Share => from.symlink_metadata(),
    };
    let kind = match metadata {
        Ok(metadata) => metadata.file_type(),
        Err(cause) if is_absent(&cause) => return Ok(()),
        Err(cause) => return Err(Error::at(from)(cause)),
    };
    if kind.is_dir() {
        make_directory(to)?;
        for entry in fs::read_dir(from).map_err(Error::at(from))? {
            let entry = entry.map_err(Error::at(from))?;
            copy(&entry.path(), &to.join(entry.file_name()), treat)?;
        }
        Ok(())
    } else if kind.is_symlink() {
        fs::read_link(from).and_then(|target| symlink(target, to)).map_err(Error::at(from))
    } else if !kind.is_file() {
        // A socket or a pipe would lead to a process that serves the original.
        Ok(())
    } else if matches!(treatment, Treatment::Share) {
        fs::hard_link(from, to).map_err(Error::at(to))
    } else {
        fs::copy(from, to).map(drop).map_err(Error::at(from))
    }
}

pub(crate) fn make_directory(path: &Path) -> Result<(), Error> {
    fs::create_dir_all(path).map_err(Error::at(path))
}

fn is_absent(cause: &std::io::Error) -> bool {
    matches!(cause.kind(), std::io::ErrorKind::NotFound | std::io::ErrorKind::NotADirectory)
}

pub(crate) fn write_program(path: &Path, text: &str) -> Result<(), Error> {
    fs::write(path, text)
        .and_then(|()| fs::set_permissions(path, fs::Permissions::from_mode(0o700)))
        .map_err(Error::at(path))
}
