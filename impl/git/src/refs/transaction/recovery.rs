//! Finishes a transaction from wherever it stopped, on either side of its commit point.
//!
//! No ref changes its value here. Each is judged by itself, against its recorded new value, because
//! a person may have deleted our locks and moved some.

use std::path::PathBuf;

use super::Transaction;
use crate::CommitId;
use crate::refs::intent::Intent;
use crate::refs::packed::Packed;
use crate::refs::{RefError, loose, reftable};

const INDEX_LOCK: &str = "index.lock";

impl Transaction<'_> {
    pub(super) fn recover(&mut self) -> Result<(), RefError> {
        let staging = self.swap.staging;
        staging.clear(self.settings)?;
        let finished = self.owner.read_intent()?.map_or(Ok(Vec::new()), |i| self.finish(&i));
        staging.clear(self.settings)?;
        // Whoever repairs a work tree or a lock needs git to work, so the refs are released. An
        // index that may be stale is not: a commit made from it would revert its branch's move.
        match finished {
            Ok(behind) => {
                let (locks, errors): (Vec<_>, Vec<_>) = behind.into_iter().unzip();
                let Some(error) = errors.into_iter().next() else { return self.release() };
                self.unlock_all_but(|lock| locks.iter().any(|stale| stale == lock))?;
                Err(error)
            }
            Err(error @ RefError::Locked(_)) => {
                self.unlock_all_but(|lock| lock.ends_with(INDEX_LOCK))?;
                Err(error)
            }
            Err(error) => Err(error),
        }
    }

    /// Gives the index lock of each work tree that could not follow, with the reason.
    fn finish(&mut self, intent: &Intent) -> Result<Vec<(PathBuf, RefError)>, RefError> {
        let values = if self.location.is_reftable() {
            let names = intent.changes.iter().map(|change| change.name.clone());
            reftable::read(self.location, &Vec::from_iter(names))?
        } else {
            self.restore_loose(intent)?
        };
        let moved = |index: usize| values[index] == intent.changes[index].new;
        let mut followers = Vec::new();
        for follower in intent.followers.iter().filter(|follower| moved(follower.change)) {
            if self.work_trees.relock(&mut self.owner, intent, follower)? {
                followers.push(follower);
            }
        }
        let changes = (0..values.len()).filter(|index| moved(*index));
        let changes = changes.map(|index| &intent.changes[index]);
        if !intent.logged && !self.location.is_reftable() {
            self.log(intent, changes.clone(), followers.iter().copied(), true)?;
        }
        self.remove_settings(changes);
        let behind = followers.iter().filter_map(|follower| {
            let error = self.work_trees.resume(intent, follower).err()?;
            Some((self.work_trees.head(follower).git_dir.join(INDEX_LOCK), error))
        });
        Ok(behind.collect())
    }

    /// Locks the refs, gives each its loose file back, and returns their values.
    fn restore_loose(&mut self, intent: &Intent) -> Result<Vec<Option<CommitId>>, RefError> {
        let common_dir = self.location.common_dir();
        let mut refs = Vec::new();
        for change in &intent.changes {
            let lock = |name: &str| self.owner.lock(&common_dir.join(name)).map(drop);
            refs.push(loose::resolve(common_dir, &change.name, lock)?);
        }
        let packed = Packed::read(common_dir)?;
        let values = refs.iter().map(|found| found.value(&packed));
        let values = values.collect::<Result<Vec<_>, _>>()?;
        let without_file = refs.iter().zip(&values).filter(|(found, _)| found.loose.is_none());
        let missing = without_file.filter_map(|(found, id)| Some((found.name.as_str(), (*id)?)));
        // The killed owner may not have synced its commit point.
        self.settings.disk.sync_folder(common_dir)?;
        self.swap.write_loose(&Vec::from_iter(missing))?;
        Ok(values)
    }
}
