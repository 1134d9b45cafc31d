//! A transaction on git's files backend that has a single commit point.
//!
//! git renames one loose file after another, so a kill leaves some refs moved. Here the old values
//! first go into `packed-refs` and the loose files are deleted, which changes nothing that a reader
//! sees. One rename of `packed-refs` then moves every ref. The loose files are written again
//! before the locks go, because libgit2 reads `packed-refs` before it locks it, and may be about
//! to write the old values back.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::disk::{self, AtPath};
use super::intent::{Change, Intent};
use super::loose::{self, Resolved};
use super::objects::Objects;
use super::owner::Owner;
use super::packed::{Entry, Packed};
use super::settings::Settings;
use super::{FaultPoint, Location, RefError, RefUpdate, Target, Transacted, name, reflog};
use crate::CommitId;

/// Where files are written before they are renamed into place.
const STAGING: &str = "stackwright/staging";

pub(super) struct Transaction<'a> {
    common_dir: &'a Path,
    settings: &'a Settings,
    owner: Owner<'a>,
    interrupt: Option<FaultPoint>,
}

impl<'a> Transaction<'a> {
    /// Waits for our other writers, then finishes whatever a killed one left.
    pub(super) fn begin(location: &'a Location, settings: &'a Settings) -> Result<Self, RefError> {
        let common_dir = location.common_dir();
        let owner = Owner::acquire(common_dir, settings)?;
        let mut transaction = Self { common_dir, settings, owner, interrupt: None };
        if transaction.owner.was_abandoned() {
            transaction.owner.adopt_locks()?;
            transaction.recover()?;
        }
        Ok(transaction)
    }

    pub(super) fn run(
        mut self,
        updates: &[RefUpdate],
        reason: &str,
        interrupt: Option<FaultPoint>,
    ) -> Result<Transacted, RefError> {
        self.interrupt = interrupt;
        match self.apply(updates, reason) {
            Ok(outcome) => self.release().map(|()| outcome),
            Err(RefError::Interrupted) => Err(RefError::Interrupted),
            Err(error) => {
                self.interrupt = None;
                let _left_to_the_next_owner = self.recover();
                Err(error)
            }
        }
    }

    fn pass(&self, point: FaultPoint) -> Result<(), RefError> {
        if self.interrupt == Some(point) { Err(RefError::Interrupted) } else { Ok(()) }
    }

    fn apply(&mut self, updates: &[RefUpdate], reason: &str) -> Result<Transacted, RefError> {
        let common_dir = self.common_dir;
        let mut unlockable = BTreeSet::new();
        let mut refs = Vec::with_capacity(updates.len());
        for update in updates {
            refs.push(loose::resolve(common_dir, &update.name, |name| {
                if !self.lock_ref(name)? {
                    unlockable.insert(name.to_owned());
                }
                Ok(())
            })?);
        }
        name::check_distinct(refs.iter().map(|found| found.name.as_str()))?;
        // git also takes this lock after those of the refs, so neither waits for the other in vain.
        if updates.iter().any(|update| update.target != Target::Keep) {
            self.owner.lock(&common_dir.join("packed-refs"))?;
        }
        let packed = Packed::read(common_dir)?;
        let values = refs.iter().map(|found| found.value(&packed));
        let values = values.collect::<Result<Vec<_>, _>>()?;
        if let Some(stale) = Transacted::if_stale(updates, &values) {
            return Ok(stale);
        }

        let mut changes = Vec::new();
        let mut loose = BTreeMap::new();
        for ((update, found), old) in updates.iter().zip(refs).zip(values) {
            let new = update.target.applied_to(old);
            if new != old {
                let Resolved { name, aliases, loose: in_file } = found;
                loose.extend(in_file.map(|id| (name.clone(), id)));
                changes.push(Change { name, old, new, aliases });
            }
        }
        if changes.is_empty() {
            return Ok(Transacted::Applied);
        }
        let objects = Objects::open(common_dir)?;
        for Change { name, new, .. } in &changes {
            new.map_or(Ok(()), |new| objects.require_commit(name, new))?;
        }
        if let Some(clash) = self.find_clash(&changes, &packed, &unlockable)? {
            return Ok(Transacted::Refused(clash));
        }
        self.pass(FaultPoint::Locked)?;

        let intent = Intent::new(reflog::entry(self.settings, reason)?, changes);
        self.owner.write_intent(&intent)?;
        self.pass(FaultPoint::IntentWritten)?;
        self.fold_into_packed(&loose, &packed, &objects)?;
        self.commit(&intent.changes, &packed)?;

        let set = intent.changes.iter().filter_map(|c| Some((c.name.as_str(), c.new?)));
        self.write_loose(set.collect())?;
        self.pass(FaultPoint::LooseRewritten)?;
        intent.changes.iter().try_for_each(|change| self.log(change, &intent, false))?;
        self.pass(FaultPoint::Finished)?;
        Ok(Transacted::Applied)
    }

    fn lock_ref(&mut self, name: &str) -> Result<bool, RefError> {
        self.owner.lock(&self.common_dir.join(name))
    }

    /// Why a ref cannot be created, if another one's name is a folder of its own, or the reverse.
    fn find_clash(
        &self,
        changes: &[Change],
        packed: &Packed,
        unlockable: &BTreeSet<String>,
    ) -> Result<Option<String>, RefError> {
        let created = changes.iter().filter(|change| change.old.is_none());
        let created: BTreeSet<&str> = created.map(|change| change.name.as_str()).collect();
        let clash = |name: &str, other: &str| {
            Ok(Some(format!("{name} cannot be created while {other} exists")))
        };
        let mut free_folders = BTreeSet::new();
        for name in &created {
            for folder in name::folders(name).filter(|folder| free_folders.insert(*folder)) {
                let is_loose = self.common_dir.join(folder).is_file();
                if is_loose || created.contains(folder) || packed.get(folder)?.is_some() {
                    return clash(name, folder);
                }
            }
            if unlockable.contains(*name) {
                return clash(name, "a ref named like one of its folders");
            }
            if let Some((below, _)) = packed.list(&format!("{name}/"))?.first() {
                return clash(name, below);
            }
            let path = self.common_dir.join(name);
            if path.is_dir() {
                disk::remove_empty_tree(&path);
                let mut files = BTreeSet::new();
                disk::walk(&path, &mut |file| {
                    files.insert(file);
                    Ok(())
                })?;
                if let Some(file) = files.first() {
                    let below = file.strip_prefix(self.common_dir).unwrap_or(file);
                    return clash(name, &below.to_string_lossy());
                }
            }
        }
        Ok(None)
    }

    /// Moves these values from their loose files into `packed-refs`.
    fn fold_into_packed(
        &self,
        loose: &BTreeMap<String, CommitId>,
        packed: &Packed,
        objects: &Objects,
    ) -> Result<(), RefError> {
        let mut edits = BTreeMap::new();
        for (name, &id) in loose {
            if packed.get(name)? != Some(id) {
                // git lets a branch hold nothing but a commit.
                let peeled = if name::is_branch(name) { None } else { objects.peel(id)? };
                edits.insert(name.as_str(), Some(Entry { id, peeled }));
            }
        }
        if !edits.is_empty() {
            self.install_packed(&self.stage_packed(&packed.edited(&edits))?)?;
        }
        self.pass(FaultPoint::OldValuesPacked)?;

        for name in loose.keys() {
            disk::remove_file(&self.common_dir.join(name))?;
        }
        // A loose file that came back after a power cut would hide its ref's new value.
        let folders: BTreeSet<_> = loose.keys().filter_map(|n| Path::new(n).parent()).collect();
        for folder in folders {
            self.settings.disk.sync_folder(&self.common_dir.join(folder))?;
        }
        self.pass(FaultPoint::LooseDeleted)
    }

    fn commit(&self, changes: &[Change], packed: &Packed) -> Result<(), RefError> {
        let entry = |id| Entry { id, peeled: None };
        let edits = changes.iter().map(|change| (change.name.as_str(), change.new.map(entry)));
        let staged = self.stage_packed(&packed.edited(&edits.collect()))?;
        self.pass(FaultPoint::NewValuesStaged)?;
        self.install_packed(&staged)?;
        self.pass(FaultPoint::Committed)
    }

    fn stage_packed(&self, text: &[u8]) -> Result<PathBuf, RefError> {
        let staged = self.common_dir.join(STAGING).join("packed-refs");
        self.settings.disk.write_synced(&staged, text)?;
        Ok(staged)
    }

    fn install_packed(&self, staged: &Path) -> Result<(), RefError> {
        let path = self.common_dir.join("packed-refs");
        fs::rename(staged, &path).at(&path)?;
        self.settings.disk.sync_folder(self.common_dir)
    }

    /// Gives refs loose files with the values that `packed-refs` holds for them.
    ///
    /// The renames need no sync, because a ref is the same with or without its file. The contents
    /// do: a file that a power cut left empty would hide the packed value.
    fn write_loose(&self, refs: Vec<(&str, CommitId)>) -> Result<(), RefError> {
        let (disk, staging) = (self.settings.disk, self.common_dir.join(STAGING));
        let stage = |(index, (_, id))| (staging.join(format!("{index}")), format!("{id}\n"));
        let staged: Vec<_> = refs.iter().copied().enumerate().map(stage).collect();
        disk.write_all_synced(&staged)?;
        for ((name, _), (staged, _)) in refs.iter().zip(&staged) {
            let path = self.common_dir.join(name);
            match disk.with_folders(&path, || fs::rename(staged, &path)) {
                // git made the folder to lock a ref below this one, which it will refuse to create.
                Err(_) if path.is_dir() => fs::remove_file(staged).at(staged)?,
                renamed => renamed.at(&path)?,
            }
        }
        Ok(())
    }

    fn log(&self, change: &Change, intent: &Intent, again: bool) -> Result<(), RefError> {
        let line = reflog::line(change, &intent.log_entry);
        let append =
            |name: &String| reflog::append(self.settings, self.common_dir, name, &line, again);
        change.aliases.iter().try_for_each(append)?;
        match change.new {
            Some(_) => append(&change.name),
            None => reflog::delete(self.common_dir, &change.name),
        }
    }

    /// Finishes the recorded transaction from wherever it stopped, on either side of the commit
    /// point. No ref changes its value here. Each is judged by itself, because a person may have
    /// deleted our locks and moved some.
    fn recover(&mut self) -> Result<(), RefError> {
        if let Some(intent) = self.owner.read_intent()? {
            let mut refs = Vec::new();
            for change in &intent.changes {
                refs.push(loose::resolve(self.common_dir, &change.name, |name| {
                    self.lock_ref(name).map(drop)
                })?);
            }
            let packed = Packed::read(self.common_dir)?;
            let (mut unpacked, mut moved) = (Vec::new(), Vec::new());
            for (change, found) in intent.changes.iter().zip(&refs) {
                let value = found.value(&packed)?;
                if let (Some(id), None) = (value, found.loose) {
                    unpacked.push((found.name.as_str(), id));
                }
                moved.extend((value == change.new).then_some(change));
            }
            // The killed owner may not have synced its commit point.
            self.settings.disk.sync_folder(self.common_dir)?;
            self.write_loose(unpacked)?;
            moved.iter().try_for_each(|change| self.log(change, &intent, true))?;
        }
        let staging = self.common_dir.join(STAGING);
        disk::walk(&staging, &mut |file| disk::remove_file(&file).map(drop))?;
        self.release()
    }

    fn release(&mut self) -> Result<(), RefError> {
        self.owner.clear_intent()?;
        let locks = self.owner.unlock()?;
        let names =
            locks.iter().filter_map(|lock| lock.strip_prefix(self.common_dir).ok()?.to_str());
        // Like git, leave `refs/heads` and its siblings. A folder sorts before those inside it.
        let nested = |folder: &&str| folder.starts_with("refs/") && folder.matches('/').count() > 1;
        let folders: BTreeSet<_> = names.flat_map(name::folders).filter(nested).collect();
        for folder in folders.iter().rev() {
            let _not_empty = fs::remove_dir(self.common_dir.join(folder));
        }
        Ok(())
    }
}
