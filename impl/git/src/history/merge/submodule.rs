//! Merges two moves of a submodule, if one of them contains the other.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use git2::{ObjectType, Oid};

use crate::history::error::{HistoryError, Result};
use crate::history::objects::Objects;
use crate::history::tree;
use crate::refs::{Config, Location, RefError};

/// The later of ours and theirs. Like git, this needs the submodule's repository with all three
/// commits, and refuses if either side went back from the base. `modules` is the tree to name it.
pub(super) fn fast_forward(
    objects: &mut Objects<'_>,
    modules: Oid,
    path: &[u8],
    [base, ours, theirs]: [Oid; 3],
) -> Result<Option<Oid>> {
    let Some(location) = objects.location() else { return Ok(None) };
    let Some(git_dir) = repository(objects, location, modules, path)? else { return Ok(None) };
    let precedes = |older: Oid, newer: Oid| -> Result<bool> {
        let question = ["merge-base", "--is-ancestor", &older.to_string(), &newer.to_string()];
        let mut git = location.git(&question);
        let output = git.env("GIT_DIR", &git_dir).env_remove("GIT_WORK_TREE").output();
        Ok(output.map_err(RefError::GitUnavailable)?.status.success())
    };
    for (older, newer) in [(ours, theirs), (theirs, ours)] {
        if precedes(older, newer)? {
            return Ok(precedes(base, older)?.then_some(newer));
        }
    }
    Ok(None)
}

/// The submodule's `.git` in the work tree, or else where git keeps one that is not checked out.
fn repository(
    objects: &mut Objects<'_>,
    location: &Location,
    modules: Oid,
    path: &[u8],
) -> Result<Option<PathBuf>> {
    let checked_out = location.work_tree().and_then(|top| inside(top, path));
    if let Some(git_dir) = checked_out.map(|folder| folder.join(".git")).filter(|it| it.exists()) {
        return Ok(Some(git_dir));
    }
    let list = tree::look_up(objects, modules, b".gitmodules", false)?;
    let Some(list) = list.filter(|list| list.is_regular()) else { return Ok(None) };
    let file = tempfile::NamedTempFile::new().map_err(HistoryError::io(&std::env::temp_dir()))?;
    fs::write(&file, objects.read(list.id, ObjectType::Blob)?)
        .map_err(HistoryError::io(file.path()))?;
    // A list that cannot be read names no submodule, which leaves the conflict.
    let list = Config::of_file(file.path()).unwrap_or_default();
    let mut named = list.keys().filter(|key| list.text(key).map(str::as_bytes) == Some(path));
    let name = named.find_map(|key| key.strip_prefix("submodule.")?.strip_suffix(".path"));
    let kept = name.and_then(|name| inside(&location.git_dir().join("modules"), name.as_bytes()));
    Ok(kept.filter(|git_dir| git_dir.exists()))
}

/// A commit chooses `path`, so it must not lead out of `folder`.
fn inside(folder: &Path, path: &[u8]) -> Option<PathBuf> {
    let path = Path::new(OsStr::from_bytes(path));
    path.components().all(|part| matches!(part, Component::Normal(_))).then(|| folder.join(path))
}
