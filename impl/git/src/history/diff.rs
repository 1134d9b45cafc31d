//! The files that differ between two trees, found without entering equal folders.

use std::collections::{BTreeMap, HashSet};

use git2::Oid;

use super::commit::Commit;
use super::error::{Limit, Result};
use super::objects::Objects;
use super::tree::{self, Entry, Tree};

/// A file before and after. `None` means that there is no file at its path.
#[derive(Clone, Copy)]
pub(super) struct Change {
    pub(super) old: Option<Entry>,
    pub(super) new: Option<Entry>,
}

/// Changes by path.
pub(super) type Changes = BTreeMap<Vec<u8>, Change>;

/// The files that a comparison is limited to, with the folders that lead to them.
pub(super) struct Paths<'a>(HashSet<&'a [u8]>);

impl<'a> Paths<'a> {
    pub(super) fn new(files: impl Iterator<Item = &'a [u8]>) -> Self {
        Self(files.flat_map(|file| tree::folders_above(file).chain([file])).collect())
    }
}

pub(super) fn changes(
    objects: &mut Objects<'_>,
    old: Oid,
    new: Oid,
    only: Option<&Paths<'_>>,
) -> Result<Changes> {
    let mut changes = Changes::new();
    let mut folders = vec![(Vec::new(), Some(old), Some(new), 0)];
    let mut visited = 0;
    while let Some((folder, old, new, depth)) = folders.pop() {
        Limit::TreeDepth.check(depth)?;
        let (old, new) = (Tree::read(objects, old)?, Tree::read(objects, new)?);
        for (row, [old, new]) in
            tree::align([&old.rows()?, &new.rows()?]).filter(|(_, [old, new])| old != new)
        {
            let path = tree::join(&folder, row.name);
            if only.is_some_and(|only| !only.0.contains(path.as_slice())) {
                continue;
            }
            visited += 1;
            Limit::ChangedPaths.check(visited)?;
            let (old, new) =
                (old.map(|row| row.entry()).transpose()?, new.map(|row| row.entry()).transpose()?);
            if row.is_folder() {
                folders.push((
                    path,
                    old.map(|entry| entry.id),
                    new.map(|entry| entry.id),
                    depth + 1,
                ));
            } else if old != new {
                changes.insert(path, Change { old, new });
            }
        }
    }
    Ok(changes)
}

/// What `commit` changes against its first parent.
pub(super) fn of_commit(
    objects: &mut Objects<'_>,
    commit: &Commit,
    only: Option<&Paths<'_>>,
) -> Result<Changes> {
    let before = commit.parent_tree(objects)?;
    changes(objects, before, commit.tree, only)
}
