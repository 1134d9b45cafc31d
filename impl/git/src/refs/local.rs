//! The refs of a repository on this machine.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::owner::{Flock, Owner};
use super::settings::Settings;
use super::staging::Staging;
use super::transaction::{Order, Transaction, is_awaited};
use super::{FaultPoint, Lease, Location, RefError, RefUpdate, Refs, Target, Transacted};
use super::{followers, loose, name, reflog, reftable};
use crate::{CommitId, Reflog};

/// The refs of a local repository. Killed at any instant, a transaction leaves them all old or all
/// new, as plain git sees them.
///
/// A clean work tree follows the branch that it has checked out, and any other makes the
/// transaction [`Transacted::Refused`]. Like `git rebase`, this leaves the inside of submodules
/// alone. Symbolic refs are followed, as `git update-ref` does. Refs under `refs/stackwright/` get
/// no reflog, and the `reference-transaction` hook hears of all others.
pub struct LocalRefs {
    location: Location,
    settings: Settings,
    staging: Staging,
    interrupt: Mutex<Option<FaultPoint>>,
}

impl LocalRefs {
    /// Opens the repository that holds `path`: a git directory, or anywhere in a work tree.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, RefError> {
        Self::new(Location::discover(path)?, false)
    }

    /// Opens a repository that has been found, under its work tree's configuration.
    pub fn at(location: &Location) -> Result<Self, RefError> {
        Self::new(location.clone(), false)
    }

    /// The same transactions with no syncing, no waiting for locks, no clock, no hooks, and no
    /// configuration but the repository's own.
    pub fn for_simulation(git_dir: impl AsRef<Path>) -> Result<Self, RefError> {
        Self::new(Location::search(git_dir.as_ref())?.0, true)
    }

    fn new(location: Location, simulated: bool) -> Result<Self, RefError> {
        if simulated && location.is_reftable() {
            return Err(RefError::Unsupported("a simulation cannot use reftables".into()));
        }
        let settings = Settings::read(&location, simulated)?;
        let staging = Staging::new(location.common_dir(), settings.disk);
        if !simulated {
            // For the whole process. A cached commit would seem to be there after `git gc`.
            git2::opts::enable_caching(false);
        }
        Ok(Self { location, settings, staging, interrupt: Mutex::new(None) })
    }

    fn begin(&self) -> Result<Transaction<'_>, RefError> {
        if self.is_awaited() {
            return Err(RefError::InsideTransaction);
        }
        Transaction::begin(&self.location, &self.settings, &self.staging)
    }

    pub(crate) fn run(&self, order: Order<'_>) -> Result<Transacted, RefError> {
        let interrupt = self.interrupt.lock().unwrap_or_else(PoisonError::into_inner).take();
        name::check_updates(order.updates)?;
        let (outcome, announcement) = self.begin()?.run(order, interrupt);
        // The `flock` is free by now, so the hook may run Stackwright.
        if let Some(announcement) = announcement {
            let (name, new) = announcement.witness.clone();
            let committed = match &outcome {
                Ok(outcome) => Some(*outcome == Transacted::Applied),
                Err(RefError::Interrupted) => None,
                Err(_) => self.read(&[name]).ok().map(|now| now == [new]),
            };
            if let Some(committed) = committed {
                announcement.end(committed);
            }
        }
        outcome
    }

    fn is_awaited(&self) -> bool {
        !self.settings.simulated && is_awaited(self.location.common_dir())
    }

    fn between_writers<T>(&self, read: impl Fn() -> Result<T, RefError>) -> Result<T, RefError> {
        if self.is_awaited() {
            return read();
        }
        let common_dir = self.location.common_dir();
        loop {
            let flock = Flock::for_reading(common_dir, &self.settings)?;
            let result = read();
            // There was nothing to lock, but the first writer of all may have begun meanwhile.
            if flock.is_some() || !Owner::has_existed(common_dir) {
                return result;
            }
        }
    }

    /// Where the repository is.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// The full name of the ref that `name` leads to, which is `name` unless that is symbolic.
    pub fn resolve(&self, name: &str) -> Result<String, RefError> {
        name::check(name)?;
        if self.location.is_reftable() {
            return reftable::follow(&self.location, name);
        }
        Ok(loose::resolve(self.location.common_dir(), name, |_| Ok(()))?.name)
    }

    /// The reflog of this work tree's `HEAD`.
    pub fn head_reflog(&self) -> Result<Reflog, RefError> {
        if self.location.is_reftable() {
            return reftable::reflog(&self.location, "HEAD");
        }
        reflog::read(self.location.git_dir(), "HEAD")
    }

    /// Why moving these branches, given by their full names, would be refused: a work tree that has
    /// one checked out has uncommitted changes, or is in the middle of a rebase or the like.
    /// Changes nothing. A transaction also looks for untracked files in the way.
    ///
    /// Call [`Refs::recover`] first, because a half-updated work tree looks changed.
    pub fn check_work_trees(&self, branches: &[String]) -> Result<Option<String>, RefError> {
        let branches = Vec::from_iter(branches.iter().map(String::as_str));
        followers::check(&self.location, &branches)
    }

    /// Gets ready for a transaction that this work tree may have to follow.
    pub(crate) fn expect_checkout(&self, updates: &[RefUpdate]) -> Result<(), RefError> {
        if self.settings.simulated || self.location.is_reftable() {
            return Ok(());
        }
        let branch = self.location.current_branch()?;
        if let Some(RefUpdate { lease: Lease::At(old), target: Target::Set(new), .. }) =
            updates.iter().find(|update| Some(&update.name) == branch.as_ref())
        {
            self.location.expect_checkout((*old, *new));
        }
        Ok(())
    }

    /// Starts writing the files of the transactions that are likely to come next.
    pub(crate) fn start_drafting(&self, transactions: Vec<Vec<RefUpdate>>) {
        if !self.settings.simulated && !self.location.is_reftable() {
            self.staging.drafter.start(self.location.common_dir(), transactions);
        }
    }

    /// Makes the next transaction stop at `point` as a kill would, with its locks left behind, and
    /// return [`RefError::Interrupted`]. One that is stale, refused or changes nothing ends as
    /// usual, and uses the request up. Reftables have only the points `IntentWritten` and `Committed`.
    pub fn interrupt_at(&self, point: FaultPoint) {
        *self.interrupt.lock().unwrap_or_else(PoisonError::into_inner) = Some(point);
    }

    /// The locks that a killed transaction of ours left behind, sorted.
    pub fn abandoned_locks(&self) -> Result<Vec<PathBuf>, RefError> {
        let owner = Owner::acquire(self.location.common_dir(), &self.settings)?;
        if owner.was_abandoned() { owner.find_locks() } else { Ok(Vec::new()) }
    }
}

impl Refs for LocalRefs {
    fn read(&self, names: &[String]) -> Result<Vec<Option<CommitId>>, RefError> {
        names.iter().try_for_each(|name| name::check(name))?;
        if self.location.is_reftable() {
            return reftable::read(&self.location, names);
        }
        self.between_writers(|| loose::read(self.location.common_dir(), names))
    }

    fn list(&self, prefix: &str) -> Result<Vec<(String, CommitId)>, RefError> {
        name::check_prefix(prefix)?;
        if self.location.is_reftable() {
            return reftable::list(&self.location, prefix);
        }
        self.between_writers(|| loose::list(self.location.common_dir(), prefix))
    }

    fn transact(&self, updates: &[RefUpdate], reason: &str) -> Result<Transacted, RefError> {
        self.run(Order { updates, successors: None, reason })
    }

    fn recover(&self) -> Result<(), RefError> {
        // The transaction that waits for us began by recovering.
        if self.is_awaited() || !Owner::has_existed(self.location.common_dir()) {
            return Ok(());
        }
        let _owner = self.begin()?;
        self.staging.sweep()
    }

    fn keep(&self, commits: &[CommitId], reason: &str) -> Result<(), RefError> {
        if commits.is_empty() { Ok(()) } else { self.begin()?.keep(commits, reason) }
    }

    fn reflog(&self, name: &str) -> Result<Reflog, RefError> {
        // A fork's branch goes by a name that no ref can have.
        if !name::is_valid(name) {
            return Ok(Reflog::default());
        }
        if self.location.is_reftable() {
            return reftable::reflog(&self.location, name);
        }
        reflog::read(self.location.common_dir(), name)
    }

    fn reflogs(&self, names: &[String]) -> Result<Vec<Reflog>, RefError> {
        if self.location.is_reftable() {
            return reftable::reflogs(&self.location, names);
        }
        names.iter().map(|name| self.reflog(name)).collect()
    }
}
