//! Moves many refs of git's files backend with a single rename.
//!
//! git renames one loose file after another, so a kill leaves some refs moved. Here the old values
//! first go into `packed-refs` and the loose files are deleted, which changes nothing that a reader
//! sees. One rename of `packed-refs` then moves every ref. The loose files are written again
//! before the locks go, because libgit2 reads `packed-refs` before it locks it, and may be about
//! to write the old values back.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use stackwright_node::OUTCOMES;

use super::disk::{self, AtPath, Disk};
use super::drafts::Drafts;
use super::intent::Change;
use super::packed::{Entry, Packed};
use super::staging::Staging;
use super::{Lease, RefError, RefUpdate, Target, name};
use crate::CommitId;

const PACKED: &str = "packed-refs";
const OLD_VALUES: &str = "old-packed-refs";

/// Whether a transaction writes only `packed-refs`, as one on private refs does unless it decides
/// an outcome.
///
/// It then costs the same few files and syncs for any number of refs. It needs no lock per ref,
/// because our writers exclude each other and whoever packs refs needs `packed-refs.lock`. The
/// price is that libgit2, packing at the same instant, can undo it whole, which the next lease on
/// one of its refs reveals. So can a power cut, until something else is synced. A branch's move and
/// a seal are exposed to neither.
pub(super) fn is_packed_only(updates: &[RefUpdate]) -> bool {
    updates.iter().all(|RefUpdate { name, lease, target }| match target {
        Target::Keep => true,
        Target::Set(_) if name.starts_with(OUTCOMES) => *lease == Lease::Absent,
        Target::Set(_) | Target::Delete => name::is_private(name),
    })
}

/// `packed-refs` with the loose files' values, unless it has them already.
pub(super) fn with_old_values(
    loose: &BTreeMap<String, CommitId>,
    packed: &Packed,
    peel: impl Fn(CommitId) -> Result<Option<CommitId>, RefError>,
) -> Result<Option<Vec<u8>>, RefError> {
    let mut edits = BTreeMap::new();
    for (name, &id) in loose {
        if packed.get(name)? != Some(id) {
            // git lets a branch hold nothing but a commit.
            let peeled = if name::is_branch(name) { None } else { peel(id)? };
            edits.insert(name.as_str(), Some(Entry { id, peeled }));
        }
    }
    Ok((!edits.is_empty()).then(|| packed.edited(&edits)))
}

/// `packed-refs` with these refs set or removed.
pub(super) fn with_new_values<'a>(
    values: impl Iterator<Item = (&'a str, Option<CommitId>)>,
    packed: &Packed,
) -> Vec<u8> {
    let entry = |id| Entry { id, peeled: None };
    packed.edited(&values.map(|(name, id)| (name, id.map(entry))).collect())
}

pub(super) fn loose_file(id: CommitId) -> Vec<u8> {
    format!("{id}\n").into_bytes()
}

/// The synced files with the new values.
pub(super) struct Staged {
    pub(super) packed: PathBuf,
    pub(super) loose: Vec<PathBuf>,
}

/// The steps, in order. The caller holds the locks.
#[derive(Clone, Copy)]
pub(super) struct Swap<'a> {
    pub(super) common_dir: &'a Path,
    pub(super) staging: &'a Staging,
    pub(super) disk: Disk,
}

impl Swap<'_> {
    /// Gives a synced file with this content.
    pub(super) fn stage_old_values(self, content: &[u8]) -> Result<PathBuf, RefError> {
        let path = self.staging.path(OLD_VALUES);
        self.disk.write_synced(&path, content).map(|()| path)
    }

    pub(super) fn pack_old_values(self, staged: &Path) -> Result<(), RefError> {
        self.install_packed(staged)?;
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
        drafts: &mut Drafts,
    ) -> Result<Staged, RefError> {
        let content = with_new_values(changes.iter().map(|it| (it.name.as_str(), it.new)), packed);
        let mut missing = Vec::new();
        let mut place = |(path, content): (PathBuf, Vec<u8>)| {
            drafts.take(&content).unwrap_or_else(|| {
                missing.push((path.clone(), content));
                path
            })
        };
        let loose = self.loose_files(loose).into_iter().map(&mut place).collect();
        let staged = Staged { loose, packed: place((self.staging.path(PACKED), content)) };
        if !missing.is_empty() {
            self.staging.drafter.stop();
        }
        self.disk.write_all_synced(&missing).map(|()| staged)
    }

    fn loose_files(self, refs: &[(&str, CommitId)]) -> Vec<(PathBuf, Vec<u8>)> {
        let file =
            |(slot, &(_, id)): (usize, _)| (self.staging.path(&slot.to_string()), loose_file(id));
        refs.iter().enumerate().map(file).collect()
    }

    pub(super) fn install_packed(self, staged: &Path) -> Result<(), RefError> {
        self.disk.replace(staged, &Packed::path(self.common_dir))
    }

    /// Gives refs loose files with the values that `packed-refs` holds for them.
    pub(super) fn write_loose(self, refs: &[(&str, CommitId)]) -> Result<(), RefError> {
        let files = self.loose_files(refs);
        self.disk.write_all_synced(&files)?;
        self.install_loose(refs, &Vec::from_iter(files.into_iter().map(|(path, _)| path)))
    }

    /// The renames need no sync, because a ref is the same with or without its file. The staged
    /// contents have had one: a file that a power cut left empty would hide the packed value.
    pub(super) fn install_loose(
        self,
        refs: &[(&str, CommitId)],
        staged: &[PathBuf],
    ) -> Result<(), RefError> {
        for ((name, _), staged) in refs.iter().zip(staged) {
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
