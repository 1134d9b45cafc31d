//! `merge.renormalize`: a file's content as it would be after a checkout and a check-in.
//!
//! git does both, so filters, encodings and line endings are its own.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use git2::{ObjectType, Odb, Oid};

use super::attributes::{self, FILE_NAME};
use crate::history::error::{HistoryError, Result};
use crate::history::objects::Objects;
use crate::history::settings::complaint;
use crate::history::{loose, tree};
use crate::refs::{CONVERSIONS, RefError, Sharing};

/// The blob `id` at `path`, under the attributes in the tree `rules`.
pub(super) fn content(
    objects: &mut Objects<'_>,
    rules: Oid,
    path: &[u8],
    id: Oid,
) -> Result<Arc<[u8]>> {
    let content = objects.read(id, ObjectType::Blob)?;
    let Some(location) = objects.location() else { return Ok(content) };
    if !content.contains(&b'\r') && !attributes::mention(objects, rules, path, &CONVERSIONS)? {
        return Ok(content);
    }
    // The objects may be in memory only, and those of a trial merge must not reach the repository.
    let scratch = tempfile::tempdir().map_err(HistoryError::io(&std::env::temp_dir()))?;
    let folder = scratch.path();
    let (source, mut needed) = attribute_files(objects, rules, path)?;
    needed.push((id, ObjectType::Blob));
    let needed = needed.into_iter().map(|(id, kind)| Ok((id, (kind, objects.read(id, kind)?))));
    let needed = needed.collect::<Result<Vec<_>>>()?;
    let stored = location.common_dir().join("objects");
    loose::write(folder, &needed, Sharing::Umask, loose::Flush::Now)
        .and_then(|()| fs::create_dir(folder.join("info")))
        .and_then(|()| fs::write(folder.join("info/alternates"), stored.as_os_str().as_bytes()))
        .map_err(HistoryError::io(folder))?;

    let git = |arguments: &[&str]| {
        let mut git = location.git(&[&["-c", "core.safecrlf=false"], arguments].concat());
        git.env("GIT_OBJECT_DIRECTORY", folder).env("GIT_ATTR_SOURCE", source.to_string());
        git.arg("--path").arg(OsStr::from_bytes(path));
        git
    };
    let checked_out = folder.join("checked-out");
    let file = File::create(&checked_out).map_err(HistoryError::io(&checked_out))?;
    run("cat-file", git(&["cat-file", "--filters"]).arg(id.to_string()).stdout(file))?;
    let file = File::open(&checked_out).map_err(HistoryError::io(&checked_out))?;
    let normal = run("hash-object", git(&["hash-object", "-w", "--stdin"]).stdin(file))?;
    read_blob(folder, normal.trim().parse()?)
}

/// A tree with only the attributes files that bear on `path`, and every object in it.
fn attribute_files(
    objects: &mut Objects<'_>,
    rules: Oid,
    path: &[u8],
) -> Result<(Oid, Vec<(Oid, ObjectType)>)> {
    let (mut source, mut parts) = (tree::write(objects, &[])?, Vec::new());
    for folder in tree::folders_above(path).chain([&[][..]]) {
        let name = tree::join(folder, FILE_NAME);
        if let Some(file) = tree::look_up(objects, rules, &name, false)?.filter(|f| f.is_regular())
        {
            source = tree::edit(objects, source, &[(&name, Some(file))])?;
            parts.push((file.id, ObjectType::Blob));
        }
    }
    for folder in tree::folders_above(path) {
        let found = tree::look_up(objects, source, folder, true)?;
        parts.extend(found.map(|folder| (folder.id, ObjectType::Tree)));
    }
    parts.push((source, ObjectType::Tree));
    Ok((source, parts))
}

fn run(name: &str, git: &mut Command) -> Result<String> {
    let output = git.output().map_err(RefError::GitUnavailable)?;
    if !output.status.success() {
        return Err(RefError::Git { command: name.to_owned(), message: complaint(&output) }.into());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn read_blob(folder: &Path, id: Oid) -> Result<Arc<[u8]>> {
    let odb = Odb::new()?;
    odb.add_disk_alternate(folder.to_str().ok_or(HistoryError::PathNotUtf8(folder.into()))?)?;
    Ok(odb.read(id)?.data().into())
}
