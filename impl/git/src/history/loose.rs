//! Stores a few objects durably, each in a file of its own, as git does.
//!
//! A queue stores a few objects several times for each batch. As packs they would slow down every
//! later look-up, ours and git's, and soon set off `git gc`.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use git2::Oid;

use super::objects::Object;
use crate::refs::write_out;

/// git's default `transfer.unpackLimit`.
pub(super) const LIMIT: usize = 100;

/// `objects` lists each object before those that it refers to.
pub(super) fn write(root: &Path, objects: &[(Oid, Object)]) -> io::Result<()> {
    // Whoever may use the object folder may use what is in it, which keeps a shared repository shared.
    let access = fs::metadata(root)?.permissions();
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    let mut staged = Vec::with_capacity(objects.len());
    for (id, (kind, data)) in objects.iter().rev() {
        let hex = id.to_string();
        let folder = root.join(&hex[..2]);
        match fs::create_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            made => made.and_then(|()| fs::set_permissions(&folder, access.clone()))?,
        }
        write!(encoder, "{} {}\0", kind.str(), data.len())?;
        encoder.write_all(data)?;
        // `git gc` removes stale files with this prefix, so a crash leaves no lasting litter.
        let mut file = tempfile::Builder::new().prefix("tmp_obj_").tempfile_in(root)?;
        file.write_all(&encoder.reset(Vec::new())?)?;
        file.as_file().set_permissions(Permissions::from_mode(access.mode() & 0o444))?;
        write_out(file.as_file(), false)?;
        staged.push((file, folder.join(&hex[2..])));
    }
    // Like git with `core.fsyncMethod=batch`, this counts on one sync to commit the file system's
    // journal: first for the contents, then for the names.
    staged.iter().try_for_each(|(file, _)| write_out(file.as_file(), true))?;
    staged.last().map_or(Ok(()), |(last, _)| last.as_file().sync_all())?;
    let mut last_folder = root.to_owned();
    for (file, path) in staged {
        last_folder = path.parent().unwrap_or(root).to_owned();
        if let Err(failed) = file.persist(&path) {
            // `git gc` may have removed the folder, which was still empty.
            fs::create_dir_all(&last_folder)?;
            failed.file.persist(&path)?;
        }
    }
    File::open(last_folder)?.sync_all()
}
