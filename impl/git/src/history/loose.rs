//! Stores a few objects durably, each in a file of its own, as git does.
//!
//! A queue stores a few objects several times for each batch. As packs they would slow down every
//! later look-up, ours and git's, and soon set off `git gc`.

use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::SystemTime;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use git2::Oid;
use tempfile::NamedTempFile;

use super::objects::Object;
use crate::refs::{Sharing, write_out};

/// git's default `transfer.unpackLimit`.
pub(super) const LIMIT: usize = 100;

/// So many objects, as of one commit, take little longer to store loose than as a pack.
pub(super) const FEW: usize = 8;

/// Who flushes the disk's cache once the objects have been handed to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flush {
    Now,
    /// Like `Now`, and as sure as a pack on a file system that has no one journal.
    EachFolder,
    /// The sync that comes before any ref transaction's commit point. It serves for an object
    /// that nothing needs until a ref points at it.
    WithItsRef,
}

/// `objects` lists each object before those that it refers to.
pub(super) fn write(
    root: &Path,
    objects: &[(Oid, Object)],
    sharing: Sharing,
    flush: Flush,
) -> io::Result<()> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    let mut staged = Vec::with_capacity(objects.len());
    let mut present = Vec::new();
    for (id, (kind, data)) in objects.iter().rev() {
        let hex = id.to_string();
        let folder = root.join(&hex[..2]);
        sharing.create_dir_all(&folder)?;
        write!(encoder, "{} {}\0", kind.str(), data.len())?;
        encoder.write_all(data)?;
        let (path, content) = (folder.join(&hex[2..]), encoder.reset(Vec::new())?);
        if let Some(file) = freshened(&path, &content) {
            write_out(&file, false)?;
            present.push(file);
            continue;
        }
        let mut file = temporary_file(root, "tmp_obj_", sharing)?;
        file.write_all(&content)?;
        write_out(file.as_file(), false)?;
        staged.push((file, path));
    }
    // Like git with `core.fsyncMethod=batch`, this counts on one sync to commit the file system's
    // journal: first for the contents, then for the names.
    let files = || present.iter().chain(staged.iter().map(|(file, _)| file.as_file()));
    files().try_for_each(|file| write_out(file, true))?;
    files().last().filter(|_| flush != Flush::WithItsRef).map_or(Ok(()), File::sync_all)?;
    let mut folders = vec![root.to_owned()];
    for (file, path) in staged {
        let folder = path.parent().unwrap_or(root).to_owned();
        if let Err(failed) = file.persist(&path) {
            // `git gc` may have removed the folder, which was still empty.
            sharing.create_dir_all(&folder)?;
            failed.file.persist(&path)?;
        }
        folders.push(folder);
    }
    let Some((last, others)) = folders.split_last().filter(|_| flush != Flush::WithItsRef) else {
        return Ok(());
    };
    if flush == Flush::EachFolder {
        // On macOS this leaves the slow flush of the disk's cache to the last.
        others.iter().try_for_each(|it| Ok::<_, io::Error>(rustix::fs::fsync(File::open(it)?)?))?;
    }
    File::open(last)?.sync_all()
}

/// The file at `path`, if it holds `content` and now counts as new to `git prune`. Every marker
/// has the empty tree, and replacing a file costs more than this.
fn freshened(path: &Path, content: &[u8]) -> Option<File> {
    let (mut file, mut found) = (File::open(path).ok()?, Vec::new());
    file.read_to_end(&mut found).ok()?;
    (found == content && file.set_modified(SystemTime::now()).is_ok()).then_some(file)
}

/// A new file with the permissions that git gives to objects. `git gc` removes stale files whose
/// names start with `tmp_`, so a crash leaves no lasting litter.
pub(super) fn temporary_file(
    folder: &Path,
    prefix: &str,
    sharing: Sharing,
) -> io::Result<NamedTempFile> {
    let read_only = Permissions::from_mode(0o444);
    let file =
        tempfile::Builder::new().prefix(prefix).permissions(read_only).tempfile_in(folder)?;
    sharing.apply(file.path())?;
    Ok(file)
}
