//! The course of a local transaction: lock, verify, record, commit, finish, unlock.

mod announcement;
mod keeping;
mod on_files;
mod on_reftable;
mod recovery;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use stackwright_node::Successors;

use self::announcement::Announcement;
pub(super) use self::announcement::is_awaited;
use super::checkout::Checkout;
use super::followers::WorkTrees;
use super::intent::{Change, Follower, Intent, Successor};
use super::objects::Objects;
use super::owner::Owner;
use super::settings::Settings;
use super::staging::Staging;
use super::swap::Swap;
use super::{FaultPoint, Location, RefError, RefUpdate, Transacted, branch_settings, name, reflog};
use crate::CommitId;

/// What a transaction is to do.
#[derive(Clone, Copy)]
pub(crate) struct Order<'a> {
    pub(crate) updates: &'a [RefUpdate],
    /// Each of its branches is among the updates. With none, a checked-out branch cannot be deleted.
    pub(crate) successors: Option<&'a Successors>,
    pub(crate) reason: &'a str,
}

impl Order<'_> {
    /// The successors that will exist, in order. `values` are the refs' present ones.
    fn successors(&self, values: &[Option<CommitId>]) -> Vec<Successor> {
        let Some(Successors { branches, or_else }) = self.successors else { return Vec::new() };
        let left = branches.iter().filter_map(|name| {
            let (update, &old) =
                self.updates.iter().zip(values).find(|(it, _)| it.name == *name)?;
            Some(Successor { branch: Some(name.clone()), tip: update.target.applied_to(old)? })
        });
        left.chain([Successor { branch: None, tip: *or_else }]).collect()
    }
}

pub(super) struct Transaction<'a> {
    location: &'a Location,
    settings: &'a Settings,
    swap: Swap<'a>,
    work_trees: WorkTrees<'a>,
    owner: Owner<'a>,
    interrupt: Option<FaultPoint>,
    announcement: Option<Announcement>,
}

impl<'a> Transaction<'a> {
    /// Waits for our other writers, then finishes whatever a killed one left.
    pub(super) fn begin(
        location: &'a Location,
        settings: &'a Settings,
        staging: &'a Staging,
    ) -> Result<Self, RefError> {
        let common_dir = location.common_dir();
        let mut transaction = Self {
            location,
            settings,
            swap: Swap { common_dir, staging, disk: settings.disk },
            work_trees: WorkTrees { location, settings, staging },
            owner: Owner::acquire(common_dir, settings)?,
            interrupt: None,
            announcement: None,
        };
        if transaction.owner.was_abandoned() {
            transaction.owner.adopt_locks()?;
            transaction.recover()?;
        }
        Ok(transaction)
    }

    /// Also gives what the hook was asked about, whose end the caller must announce.
    pub(super) fn run(
        mut self,
        order: Order<'_>,
        interrupt: Option<FaultPoint>,
    ) -> (Result<Transacted, RefError>, Option<Announcement>) {
        self.interrupt = interrupt;
        (self.apply(order), self.announcement)
    }

    fn apply(&mut self, order: Order<'_>) -> Result<Transacted, RefError> {
        let outcome = if self.location.is_reftable() {
            self.apply_to_reftable(order)
        } else {
            self.apply_to_files(order)
        };
        match outcome {
            Ok(Transacted::Refused(_)) => self.recover()?,
            Ok(Transacted::Applied | Transacted::Stale(_)) => self.release()?,
            Err(RefError::Interrupted | RefError::WorkTreeBehind { .. }) => {}
            Err(_) => drop(self.recover()),
        }
        outcome
    }

    /// Why the `reference-transaction` hook forbids these changes, if it does.
    fn ask_hook(&mut self, changes: &[Change]) -> Result<Option<String>, RefError> {
        if self.settings.simulated {
            return Ok(None);
        }
        if let Some(lost_a_race) = self.announcement.take() {
            lost_a_race.end(false);
        }
        self.announcement = Announcement::of(self.location, changes)?;
        self.announcement.as_ref().map_or(Ok(None), |asked| asked.objection(self.swap.staging))
    }

    fn pass(&self, point: FaultPoint) -> Result<(), RefError> {
        point.pass(self.interrupt)
    }

    /// Writes the reflogs of these changes and followers. `again` is for recovery.
    fn log<'i>(
        &mut self,
        intent: &'i Intent,
        changes: impl Iterator<Item = &'i Change>,
        followers: impl Iterator<Item = &'i Follower>,
        again: bool,
    ) -> Result<(), RefError> {
        let common_dir = self.location.common_dir();
        for change in changes.filter(|change| !name::is_private(&change.name)) {
            let line = reflog::line(change, &intent.log_entry);
            let append =
                |name: &String| reflog::append(self.settings, common_dir, name, &line, again);
            change.aliases.iter().try_for_each(append)?;
            match change.new {
                Some(_) => append(&change.name)?,
                None => reflog::delete(common_dir, &change.name)?,
            }
        }
        for follower in followers {
            let (way, entry) = (follower.way(&intent.changes), &intent.log_entry);
            let line = match &follower.successor {
                Some(it) => reflog::line(&way, &reflog::with_reason(entry, &it.reason(&way))),
                None => reflog::line(&way, entry),
            };
            let git_dir = self.work_trees.head(follower).git_dir;
            reflog::append(self.settings, &git_dir, "HEAD", &line, again)?;
        }
        // A checkout that fails gives up the refs' locks, and others may then add to the reflogs.
        if intent.followers.is_empty() { Ok(()) } else { self.owner.mark_logged() }
    }

    /// Does what is left once the refs have moved and their reflogs say so.
    fn follow(
        &mut self,
        intent: &Intent,
        checkouts: Vec<Checkout>,
        objects: &Objects,
    ) -> Result<(), RefError> {
        intent.followers.iter().try_for_each(|it| self.work_trees.switch(intent, it))?;
        self.remove_settings(intent.changes.iter());
        if checkouts.is_empty() {
            return Ok(());
        }
        // git refuses if a file was edited since it was checked. Recovery works around the edit.
        checkouts.into_iter().try_for_each(|it| it.follow(objects)).or_else(|_| self.recover())?;
        // An intent that came back after a power cut would meet whatever was staged since.
        self.owner.clear_intent()?;
        self.owner.sync_intent()
    }

    fn remove_settings<'c>(&mut self, changes: impl Iterator<Item = &'c Change>) {
        if !self.settings.simulated {
            // As in git, the branch is gone even if the configuration cannot be written.
            let _left_over =
                branch_settings::remove(self.location, &mut self.owner, self.swap.staging, changes);
        }
    }

    fn release(&mut self) -> Result<(), RefError> {
        self.owner.clear_intent()?;
        self.unlock()
    }

    fn unlock(&mut self) -> Result<(), RefError> {
        self.unlock_all_but(|_| false)
    }

    fn unlock_all_but(&mut self, stays: impl Fn(&Path) -> bool) -> Result<(), RefError> {
        let (locks, common_dir) = (self.owner.unlock(stays)?, self.location.common_dir());
        self.prune_folders(locks.iter().filter_map(|l| l.strip_prefix(common_dir).ok()?.to_str()));
        Ok(())
    }

    fn prune_folders<'n>(&self, names: impl Iterator<Item = &'n str>) {
        // A folder sorts before those inside it.
        for folder in BTreeSet::from_iter(names.flat_map(name::prunable_folders)).iter().rev() {
            let folder = self.location.common_dir().join(folder);
            let _outgoing = self.settings.disk.outgoing([&folder]);
            let _not_empty = fs::remove_dir(&folder);
        }
    }
}
