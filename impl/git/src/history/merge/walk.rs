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
    let data = walk.folder(&[], trees.map(Some), 0)?;
    let tree = tree::write(walk.objects, &data)?;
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
    fn folder(&mut self, path: &[u8], ids: [Option<Oid>; 3], depth: usize) -> Result<Vec<u8>> {
        Limit::TreeDepth.check(depth)?;
        let [base, ours, theirs] = ids.map(|id| Tree::read(self.objects, id));
        let (base, ours, theirs) = (base?, ours?, theirs?);
        let (base, ours, theirs) = (base.rows()?, ours.rows()?, theirs.rows()?);
        let mut data = Vec::with_capacity(ours.iter().map(|row| row.bytes.len()).sum());
        // A file and a folder of one name can only meet if a side lacks one of them.
        let mut one_sided = Vec::new();
        for (row, rows @ [base, ours, theirs]) in tree::align([&base, &ours, &theirs]) {
            let length = data.len();
            if base == ours || base == theirs {
                let changed = if base == ours { theirs } else { ours };
                data.extend_from_slice(changed.map_or(&[], |row| row.bytes));
            } else if let Some(entry) =
                self.contested(&tree::join(path, row.name), row.is_folder(), rows, depth)?
            {
                entry.append_to(&mut data, row.name);
            }
            if data.len() > length && (ours.is_none() || theirs.is_none()) {
                one_sided.push(row);
            }
        }
        one_sided.retain(|row| {
            [&ours, &theirs]
                .iter()
                .any(|side| tree::find(side, row.name, !row.is_folder()).is_some())
        });
        if !one_sided.is_empty() {
            let merged = tree::rows(Oid::ZERO_SHA1, &data)?;
            let clashes = one_sided
                .iter()
                .filter(|row| tree::find(&merged, row.name, !row.is_folder()).is_some());
            self.conflicts.extend(clashes.map(|row| tree::join(path, row.name)));
        }
        Ok(data)
    }

    /// Merges an entry that both sides changed, perhaps in the same way.
    fn contested(
        &mut self,
        path: &[u8],
        is_folder: bool,
        rows: [Option<Row<'_>>; 3],
        depth: usize,
    ) -> Result<Option<Entry>> {
        self.visited += 1;
        Limit::ChangedPaths.check(self.visited)?;
        let [base, ours, theirs] = rows.map(|row| row.map(|row| row.entry()).transpose());
        let entries @ [base, ours, theirs] = [base?, ours?, theirs?];
        self.renames_matter |= base.is_some() && (ours.is_none() || theirs.is_none());
        // A folder that both changed alike is entered, as each may have moved a file elsewhere.
        if ours == theirs && (!is_folder || base.is_none() || ours.is_none()) {
            return Ok(ours);
        }
        if is_folder {
            let data =
                self.folder(path, entries.map(|entry| entry.map(|entry| entry.id)), depth + 1)?;
            return (!data.is_empty())
                .then(|| Ok(Entry { mode: FOLDER, id: tree::write(self.objects, &data)? }))
                .transpose();
        }
        let merged = self.files.merge(self.objects, path, entries)?;
        if !merged.clean {
            self.conflicts.insert(path.to_vec());
        }
        Ok(merged.entry)
    }
}
