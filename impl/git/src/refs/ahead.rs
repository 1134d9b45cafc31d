//! Reading that is done ahead of its use, while the caller has something else to do.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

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

/// The commit that a work tree held exactly, and when.
type Look = (CommitId, Instant);

/// For so long, a look stands for the files that a checkout leaves alone. An edit of one of those
/// that comes later is kept, as it is if it comes during the checkout.
const FRESH: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(super) struct Ahead {
    scan: Mutex<Option<Pending<Option<Look>>>>,
    last_look: Mutex<Option<Look>>,
    checkout: Mutex<Option<(Way, Pending<Option<Reading>>)>>,
}

fn replace<T>(place: &Mutex<Option<T>>, value: Option<T>) -> Option<T> {
    std::mem::replace(&mut place.lock().unwrap_or_else(PoisonError::into_inner), value)
}

impl Location {
    /// Starts reading the configuration. A failure shows when it is asked for.
    ///
    /// If it `scans`, it also looks for uncommitted changes. That answer may be out of date when it
    /// is used, which is safe, since a transaction looks again at the files that it replaces.
    pub fn read_ahead(&self, scans: bool) {
        self.start_reading_config();
        let own = self.clone();
        // It waits for git first, to have the second core to itself.
        let scan = move || own.config().ok().and_then(|_| own.look());
        replace(&self.ahead.scan, scans.then(|| beside::spawn(scan)));
    }

    fn look(&self) -> Option<Look> {
        let began = Instant::now();
        pristine::commit_in(self).map(|commit| (commit, began))
    }

    /// The commit that the work tree holds exactly, if that can be proved without git.
    pub(super) fn pristine_commit(&self) -> Option<CommitId> {
        let look = replace(&self.ahead.scan, None).map_or_else(|| self.look(), Pending::wait);
        replace(&self.ahead.last_look, look);
        look.map(|(commit, _)| commit)
    }

    /// Uses up the last look, and gives what it found if that was just now.
    pub(super) fn take_fresh_look(&self) -> Option<CommitId> {
        let (commit, began) = replace(&self.ahead.last_look, None)?;
        (began.elapsed() < FRESH).then_some(commit)
    }

    pub(super) fn forget_looks(&self) {
        replace(&self.ahead.scan, None);
        replace(&self.ahead.last_look, None);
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
