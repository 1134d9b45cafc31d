//! Edits both sides of a merge so that merging them path by path follows their renames.

use std::collections::{BTreeMap, BTreeSet};

use git2::Oid;

use super::file::FileMerger;
use super::folder_renames::{Destinations, Vacated, added_paths};
use super::similarity::{self, Renames};
use crate::history::diff::{self, Changes};
use crate::history::error::Result;
use crate::history::objects::Objects;
use crate::history::settings::FolderRenames;
use crate::history::tree::{self, Entry};

pub(super) struct Settled {
    /// Ours and theirs.
    pub(super) sides: [Oid; 2],
    pub(super) conflicts: BTreeSet<Vec<u8>>,
}

/// What one side did to the base.
struct Side<'a> {
    tree: Oid,
    changes: &'a Changes,
    renames: Renames<'a>,
    folders: Destinations<'a>,
}

impl<'a> Side<'a> {
    fn study(
        objects: &mut Objects<'_>,
        base: Oid,
        tree: Oid,
        changes: &'a Changes,
        other: &Changes,
    ) -> Result<Self> {
        let vacated = match objects.settings().folder_renames {
            FolderRenames::Ignore => Vacated::default(),
            FolderRenames::Conflict | FolderRenames::Follow => {
                Vacated::find(objects, base, tree, other)?
            }
        };
        let relevant = |path: &[u8]| other.contains_key(path) || vacated.holds(path);
        let busy: BTreeSet<_> = other.keys().flat_map(|path| tree::folders_above(path)).collect();
        // git comes last to the folders that the other side left alone.
        let is_late = |path: &[u8]| {
            !vacated.holds(path)
                && tree::folders_above(path).next().is_some_and(|folder| !busy.contains(folder))
        };
        let renames = similarity::find(objects, changes, relevant, is_late)?;
        Ok(Self { tree, changes, folders: vacated.destinations(&renames), renames })
    }

    fn new_version(&self, path: &[u8]) -> Option<Entry> {
        self.changes.get(path)?.new
    }
}

#[derive(Default)]
struct Plan {
    edits: [BTreeMap<Vec<u8>, Option<Entry>>; 2],
    /// Where each side's new files go because the other side renamed their folder.
    moves: [BTreeMap<Vec<u8>, Vec<u8>>; 2],
    conflicts: BTreeSet<Vec<u8>>,
}

pub(super) fn settle(
    objects: &mut Objects<'_>,
    files: FileMerger,
    base: Oid,
    trees: [Oid; 2],
) -> Result<Settled> {
    let changes = [
        diff::changes(objects, base, trees[0], None)?,
        diff::changes(objects, base, trees[1], None)?,
    ];
    let sides = [
        Side::study(objects, base, trees[0], &changes[0], &changes[1])?,
        Side::study(objects, base, trees[1], &changes[1], &changes[0])?,
    ];
    let mut plan = Plan::default();
    for side in 0..2 {
        plan.follow_folders(objects, &sides, side)?;
    }
    for side in 0..2 {
        plan.follow_files(objects, files, &sides, side)?;
    }
    let [ours, theirs] = [0, 1].map(|side| {
        let edits: Vec<_> =
            plan.edits[side].iter().map(|(path, &entry)| (path.as_slice(), entry)).collect();
        tree::edit(objects, trees[side], &edits)
    });
    Ok(Settled { sides: [ours?, theirs?], conflicts: plan.conflicts })
}

impl Plan {
    /// Moves the files that `side` added to folders which the other side renamed.
    fn follow_folders(
        &mut self,
        objects: &mut Objects<'_>,
        sides: &[Side<'_>; 2],
        side: usize,
    ) -> Result<()> {
        let (this, other) = (&sides[side], &sides[1 - side]);
        for path in added_paths(this.changes) {
            let Some((folder, destination)) =
                tree::folders_above(path).find_map(|folder| other.folders.get_key_value(folder))
            else {
                continue;
            };
            let Some(destination) = destination else {
                self.conflicts.insert(path.to_vec());
                continue;
            };
            // git does not move a file into a folder that its own side renamed away.
            if this.folders.get(destination).is_some_and(Option::is_some) {
                continue;
            }
            let moved = tree::join(destination, &path[folder.len() + 1..]);
            if objects.settings().folder_renames != FolderRenames::Follow
                || self.is_taken(objects, this, side, &moved)?
            {
                self.conflicts.insert(path.to_vec());
                continue;
            }
            self.edits[side].insert(path.to_vec(), None);
            self.edits[side].insert(moved.clone(), this.new_version(path));
            self.moves[side].insert(path.to_vec(), moved);
        }
        Ok(())
    }

    fn is_taken(
        &self,
        objects: &mut Objects<'_>,
        this: &Side<'_>,
        side: usize,
        path: &[u8],
    ) -> Result<bool> {
        Ok(self.edits[side].contains_key(path)
            || tree::look_up(objects, this.tree, path, false)?.is_some()
            || tree::look_up(objects, this.tree, path, true)?.is_some())
    }

    fn final_path(&self, side: usize, path: &[u8]) -> Vec<u8> {
        self.moves[side].get(path).map_or(path, Vec::as_slice).to_vec()
    }

    /// Carries the other side's edits into the files that `side` renamed.
    fn follow_files(
        &mut self,
        objects: &mut Objects<'_>,
        files: FileMerger,
        sides: &[Side<'_>; 2],
        side: usize,
    ) -> Result<()> {
        let (this, other) = (&sides[side], &sides[1 - side]);
        for (&old, &new) in &this.renames {
            let Some(change) = other.changes.get(old) else { continue };
            let target = self.final_path(side, new);
            let other_version = match (change.new, other.renames.get(old)) {
                (Some(edited), _)
                    if change.old.is_some_and(|old| old.is_regular() == edited.is_regular()) =>
                {
                    // With its edit carried over, the old path merges as a plain deletion.
                    self.edits[1 - side].insert(old.to_vec(), change.old);
                    Some(edited)
                }
                (None, Some(&also)) if self.final_path(1 - side, also) == target => {
                    other.new_version(also)
                }
                // Deleted there, renamed to something else, or replaced by another kind of file.
                _ => {
                    self.conflicts.insert(target);
                    continue;
                }
            };
            let mut versions = [change.old, this.new_version(new), other_version];
            versions.swap(1, 1 + side);
            let merged = files.merge(objects, &target, versions)?;
            if !merged.clean {
                self.conflicts.insert(target.clone());
            }
            self.edits[side].insert(target, merged.entry);
        }
        Ok(())
    }
}
