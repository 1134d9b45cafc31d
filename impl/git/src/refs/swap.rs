//! Moves many refs of git's files backend with a single rename.
//!
//! git renames one loose file after another, so a kill leaves some refs moved. Here the old values
//! first go into `packed-refs` and the loose files are deleted, which changes nothing that a reader
//! sees. One rename of `packed-refs` then moves every ref. The loose files are written again
//! before the locks go, because libgit2 reads `packed-refs` before it locks it, and may be about
//! to write the old values back.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::disk::{self, AtPath, Disk};
use super::intent::Change;
use super::objects::Objects;
use super::packed::{Entry, Packed};
use super::staging::Staging;
use super::{RefError, name};
use crate::CommitId;

const PACKED: &str = "packed-refs";
const OLD_VALUES: &str = "old-packed-refs";

/// The steps, in order. The caller holds the locks.
#[derive(Clone, Copy)]
pub(super) struct Swap<'a> {
    pub(super) common_dir: &'a Path,
    pub(super) staging: &'a Staging,
    pub(super) disk: Disk,
}

impl Swap<'_> {
    /// `packed-refs` with the loose files' values, unless it has them already.
    pub(super) fn with_old_values(
        loose: &BTreeMap<String, CommitId>,
        packed: &Packed,
        objects: &Objects,
    ) -> Result<Option<Vec<u8>>, RefError> {
        let mut edits = BTreeMap::new();
        for (name, &id) in loose {
            if packed.get(name)? != Some(id) {
                // git lets a branch hold nothing but a commit.
                let peeled = if name::is_branch(name) { None } else { objects.peel(id)? };
                edits.insert(name.as_str(), Some(Entry { id, peeled }));
            }
        }
        Ok((!edits.is_empty()).then(|| packed.edited(&edits)))
    }

    pub(super) fn stage_old_values(self, content: &[u8]) -> Result<File, RefError> {
        let path = self.staging.path(OLD_VALUES);
        let file = self.disk.write(&path, content)?;
        self.disk.start_syncing(&file).at(&path).map(|()| file)
    }

    pub(super) fn pack_old_values(self, staged: &File) -> Result<(), RefError> {
        let path = self.staging.path(OLD_VALUES);
        self.disk.sync(staged).at(&path)?;
        self.disk.replace(&path, &self.common_dir.join(PACKED))?;
        self.disk.sync_folder(self.common_dir)
    }

    pub(super) fn delete_loose(self, loose: &BTreeMap<String, CommitId>) -> Result<(), RefError> {
        let _outgoing = self.disk.outgoing(loose.keys().map(|name| self.common_dir.join(name)));
        loose.keys().try_for_each(|name| disk::remove_file(&self.common_dir.join(name)).map(drop))
    }

    pub(super) fn sync_folders_of(
        self,
        loose: &BTreeMap<String, CommitId>,
    ) -> Result<(), RefError> {
        let folders: BTreeSet<_> = loose.keys().filter_map(|n| Path::new(n).parent()).collect();
        folders.iter().try_for_each(|folder| self.disk.sync_folder(&self.common_dir.join(folder)))
    }

    /// `loose` are the refs that get their files back. One sync serves them and `packed-refs`.
    pub(super) fn stage_new_values(
        self,
        changes: &[Change],
        packed: &Packed,
        loose: &[(&str, CommitId)],
    ) -> Result<(), RefError> {
        let entry = |id| Entry { id, peeled: None };
        let edits = changes.iter().map(|change| (change.name.as_str(), change.new.map(entry)));
        let mut files = self.loose_files(loose);
        files.push((self.staging.path(PACKED), packed.edited(&edits.collect())));
        self.disk.write_all_synced(&files)
    }

    fn loose_files(self, refs: &[(&str, CommitId)]) -> Vec<(PathBuf, Vec<u8>)> {
        let file = |(slot, (_, id))| (self.slot(slot), format!("{id}\n").into_bytes());
        refs.iter().copied().enumerate().map(file).collect()
    }

    fn slot(self, number: usize) -> PathBuf {
        self.staging.path(&number.to_string())
    }

    pub(super) fn install_packed(self) -> Result<(), RefError> {
        self.disk.replace(&self.staging.path(PACKED), &self.common_dir.join(PACKED))
    }

    /// Gives refs loose files with the values that `packed-refs` holds for them.
    pub(super) fn write_loose(self, refs: &[(&str, CommitId)]) -> Result<(), RefError> {
        self.disk.write_all_synced(&self.loose_files(refs))?;
        self.install_loose(refs)
    }

    /// The renames need no sync, because a ref is the same with or without its file. The staged
    /// contents have had one: a file that a power cut left empty would hide the packed value.
    pub(super) fn install_loose(self, refs: &[(&str, CommitId)]) -> Result<(), RefError> {
        for (slot, (name, _)) in refs.iter().enumerate() {
            let staged = &self.slot(slot);
            let path = self.common_dir.join(name);
            match self.disk.with_folders(&path, || fs::rename(staged, &path)) {
                // git made the folder to lock a ref below this one, which it will refuse to create.
                Err(_) if path.is_dir() => fs::remove_file(staged).at(staged)?,
                renamed => renamed.at(&path)?,
            }
        }
        Ok(())
    }
}
