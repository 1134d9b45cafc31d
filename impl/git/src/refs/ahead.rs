//! Reading that is done ahead of its use, while the caller has something else to do.

use std::sync::{Mutex, PoisonError};

use super::direct::{self, Version};
use super::objects::Database;
use super::tree_diff::Difference;
use super::{Location, pristine};
use crate::CommitId;
use crate::beside::{self, Pending};

/// The commits that a checkout goes from and to.
type Way = (CommitId, CommitId);

/// What a plain checkout changes, and the files that it writes. Its two commits settle both.
type Reading = (Vec<Difference>, Vec<Version>);

#[derive(Default)]
pub(super) struct Ahead {
    scan: Mutex<Option<Pending<Option<CommitId>>>>,
    checkout: Mutex<Option<(Way, Pending<Option<Reading>>)>>,
}

fn replace<T>(place: &Mutex<Option<T>>, value: Option<T>) -> Option<T> {
    std::mem::replace(&mut place.lock().unwrap_or_else(PoisonError::into_inner), value)
}

impl Location {
    /// Starts reading the configuration. A failure shows when it is asked for.
    ///
    /// If it `scans`, it also looks for uncommitted changes. That answer may be out of date when it
    /// is used, which is safe, since a transaction looks again.
    pub fn read_ahead(&self, scans: bool) {
        self.start_reading_config();
        let own = self.clone();
        // It waits for git first, to have the second core to itself.
        let scan = move || own.config().ok().and_then(|_| pristine::commit_in(&own));
        replace(&self.ahead.scan, scans.then(|| beside::spawn(scan)));
    }

    /// The commit that the work tree holds exactly, if that can be proved without git.
    pub(super) fn pristine_commit(&self) -> Option<CommitId> {
        replace(&self.ahead.scan, None).map_or_else(|| pristine::commit_in(self), Pending::wait)
    }

    /// Starts reading what this work tree needs for a checkout.
    pub(super) fn expect_checkout(&self, way @ (old, new): Way) {
        if !direct::suits(&self.git_dir().join("index")) {
            return;
        }
        let common_dir = self.common_dir().to_owned();
        let read = move || {
            // Transactions are using the repository's own meanwhile.
            let database = Database::default();
            let objects = database.objects(&common_dir).ok()?;
            let differences = Difference::if_all_plain(&objects, old, new)?;
            Version::read_all(&objects, &differences).map(|versions| (differences, versions))
        };
        replace(&self.ahead.checkout, Some((way, beside::spawn(read))));
    }

    pub(super) fn expected_checkout(&self, way: Way) -> Option<Reading> {
        replace(&self.ahead.checkout, None).filter(|(expected, _)| *expected == way)?.1.wait()
    }
}
