//! The refs of a repository on this machine.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::owner::{Flock, Owner};
use super::settings::Settings;
use super::transaction::Transaction;
use super::{FaultPoint, Location, RefError, RefUpdate, Refs, Transacted, loose, name};
use crate::CommitId;

/// The refs of a local repository. Killed at any instant, a transaction leaves them all old or all
/// new, as plain git sees them.
///
/// Symbolic refs are followed, as `git update-ref` does.
pub struct LocalRefs {
    location: Location,
    settings: Settings,
    interrupt: Mutex<Option<FaultPoint>>,
}

impl LocalRefs {
    /// Opens the repository that holds `path`: a git directory, or anywhere in a work tree.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, RefError> {
        Self::new(Location::discover(path)?, false)
    }

    /// The same transactions with no syncing, no waiting for locks, no clock, and no configuration
    /// but the repository's own.
    pub fn for_simulation(git_dir: impl AsRef<Path>) -> Result<Self, RefError> {
        Self::new(Location::discover(git_dir)?, true)
    }

    fn new(location: Location, simulated: bool) -> Result<Self, RefError> {
        if location.is_reftable() {
            return Err(RefError::Unsupported("reftable repositories are not supported".into()));
        }
        let settings = Settings::read(&location, simulated)?;
        Ok(Self { location, settings, interrupt: Mutex::new(None) })
    }

    /// Where the repository is.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// Makes the next transaction stop at `point` as a kill would, with its locks left behind, and
    /// return [`RefError::Interrupted`]. One that is stale, refused or changes nothing ends as
    /// usual, and uses the request up.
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
        let _no_writer = Flock::for_reading(self.location.common_dir(), &self.settings)?;
        loose::read(self.location.common_dir(), names)
    }

    fn list(&self, prefix: &str) -> Result<Vec<(String, CommitId)>, RefError> {
        name::check_prefix(prefix)?;
        let _no_writer = Flock::for_reading(self.location.common_dir(), &self.settings)?;
        loose::list(self.location.common_dir(), prefix)
    }

    fn transact(&self, updates: &[RefUpdate], reason: &str) -> Result<Transacted, RefError> {
        let interrupt = self.interrupt.lock().unwrap_or_else(PoisonError::into_inner).take();
        name::check_updates(updates)?;
        Transaction::begin(&self.location, &self.settings)?.run(updates, reason, interrupt)
    }

    fn recover(&self) -> Result<(), RefError> {
        Transaction::begin(&self.location, &self.settings).map(drop)
    }
}
