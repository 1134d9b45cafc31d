//! Merges three trees path by path, knowing nothing of renames.

use std::collections::BTreeSet;

use git2::Oid;

use super::Merged;
use super::file::FileMerger;
use crate::history::error::{Limit, Result};
use crate::history::objects::Objects;
use crate::history::tree::{self, Entry, FOLDER, Row, Tree};

pub(super) struct Walked {
    pub(super) merged: Merged,
    /// One side removed a file or folder that the other side touched, so it may have been renamed.
    pub(super) renames_matter: bool,
}

/// The trees are the base, ours and theirs, in that order.
pub(super) fn merge(
    objects: &mut Objects<'_>,
    files: FileMerger,
    trees: [Oid; 3],
) -> Result<Walked> {
    let mut walk =
        Walk { objects, files, conflicts: BTreeSet::new(), renames_matter: false, visited: 0 };
    let tree = match walk.folder(&[], trees.map(Some), 0)? {
        Some(tree) => tree,
        None => tree::write(walk.objects, &[])?,
    };
    Ok(Walked {
        merged: Merged { tree, conflicts: walk.conflicts },
        renames_matter: walk.renames_matter,
    })
}

struct Walk<'a, 'b> {
    objects: &'a mut Objects<'b>,
    files: FileMerger,
    conflicts: BTreeSet<Vec<u8>>,
    renames_matter: bool,
    visited: usize,
}

impl Walk<'_, '_> {
    /// The merged folder, unless it is empty.
    ///
    /// A rebase keeps a folder of ours in which no file changes, and writes every other afresh from
    /// its index. So modes that git no longer writes survive in the first kind only.
    fn folder(&mut self, path: &[u8], ids: [Option<Oid>; 3], depth: usize) -> Result<Option<Oid>> {
        Limit::TreeDepth.check(depth)?;
        let trees = self.read(ids)?;
        let [base, ours, theirs] = rows(&trees)?;
        let mut data = Vec::with_capacity(ours.iter().map(|row| row.bytes.len()).sum());
        let mut is_ours = true;
        // A file and a folder of one name can only meet if a side lacks one of them.
        let mut one_sided = Vec::new();
        for (row, rows @ [base, ours, theirs]) in tree::align([&base, &ours, &theirs]) {
            let length = data.len();
            if base == theirs {
                ours.inspect(|row| row.append_to(&mut data));
            } else {
                let entries @ [_, ours, _] = entries(rows)?;
                let merged = self.changed(path, row, entries, depth)?;
                merged.inspect(|entry| entry.append_to(&mut data, row.name));
                is_ours &= merged == ours;
            }
            if data.len() > length && (ours.is_none() || theirs.is_none()) {
                one_sided.push(row);
            }
        }
        self.find_clashes(path, one_sided, [&ours, &theirs], &data)?;
        if data.is_empty() {
            return Ok(None);
        }
        match if is_ours { ids[1] } else { trees[2].id_if_stored_as(&data) } {
            Some(stored) => Ok(Some(stored)),
            None => tree::write(self.objects, &data).map(Some),
        }
    }

    fn read(&mut self, ids: [Option<Oid>; 3]) -> Result<[Tree; 3]> {
        let [base, ours, theirs] = ids.map(|id| Tree::read(self.objects, id));
        Ok([base?, ours?, theirs?])
    }

    /// Reports each of `kept` that shares its name with a row of the other kind in the merged tree.
    fn find_clashes(
        &mut self,
        folder: &[u8],
        mut kept: Vec<Row<'_>>,
        sides: [&[Row<'_>]; 2],
        merged: &[u8],
    ) -> Result<()> {
        kept.retain(|row| {
            sides.iter().any(|side| tree::find(side, row.name, !row.is_folder()).is_some())
        });
        if !kept.is_empty() {
            let merged = tree::rows(Oid::ZERO_SHA1, merged)?;
            kept.retain(|row| tree::find(&merged, row.name, !row.is_folder()).is_some());
            self.conflicts.extend(kept.iter().map(|row| tree::join(folder, row.name)));
        }
        Ok(())
    }

    /// Merges an entry of `folder` that theirs changed.
    fn changed(
        &mut self,
        folder: &[u8],
        row: Row<'_>,
        entries: [Option<Entry>; 3],
        depth: usize,
    ) -> Result<Option<Entry>> {
        let [base, ours, theirs] = entries;
        if base == ours && (!row.is_folder() || theirs.is_none()) {
            return Ok(theirs);
        }
        self.visited += 1;
        Limit::ChangedPaths.check(self.visited)?;
        self.renames_matter |= base.is_some() && (ours.is_none() || theirs.is_none());
        // A folder that both changed alike is entered, as each may have moved a file elsewhere.
        if ours == theirs && (!row.is_folder() || base.is_none() || ours.is_none()) {
            return Ok(ours);
        }
        let path = tree::join(folder, row.name);
        if row.is_folder() {
            let ids = entries.map(|entry| entry.map(|entry| entry.id));
            return Ok(self.folder(&path, ids, depth + 1)?.map(|id| Entry { mode: FOLDER, id }));
        }
        let merged = self.files.merge(self.objects, &path, entries)?;
        if !merged.clean {
            self.conflicts.insert(path);
        }
        Ok(merged.entry)
    }
}

fn rows(trees: &[Tree; 3]) -> Result<[Vec<Row<'_>>; 3]> {
    Ok([trees[0].rows()?, trees[1].rows()?, trees[2].rows()?])
}

fn entries(rows: [Option<Row<'_>>; 3]) -> Result<[Option<Entry>; 3]> {
    let [base, ours, theirs] = rows.map(|row| row.map(|row| row.entry()).transpose());
    Ok([base?, ours?, theirs?])
}
