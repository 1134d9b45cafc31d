//! What a node asks of its store besides the rows that a pass needs.

use serde::Serialize;
use stackwright_core::Millis;

use crate::{Checking, Claimed, Entry, EntryId, JobId, JobSpec, PortError, Store, StoredJob};

/// An entry with its times, by the clocks of the processes that wrote it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct TimedEntry {
    /// The entry.
    #[serde(flatten)]
    pub entry: Entry,
    /// When it was queued.
    pub queued_at: Millis,
    /// When it last changed.
    pub changed_at: Millis,
}

/// What a store knows of changes to a base, and so of where others start.
#[derive(Clone, Debug)]
pub struct Evidence {
    /// Of any base.
    pub entries: Vec<Entry>,
    /// Their layers land with no entry.
    pub stack_merges: Vec<StoredJob>,
}

/// A change to the little of a [`JobSpec`] that is not frozen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Amendment {
    /// The job is judged by this check from now on.
    Check(Checking),
    /// The count that the base's next batch inherits.
    Retries(u8),
}

impl JobSpec {
    /// Makes the change.
    pub fn amend(&mut self, amendment: &Amendment) {
        match amendment {
            Amendment::Check(check) => self.check = Some(check.clone()),
            Amendment::Retries(retries) => self.retries = *retries,
        }
    }
}

/// The look-ups and changes that admission and scheduling need. Each method is one transaction.
pub trait Catalogue: Store {
    /// Up to `limit` jobs with numbers below `before`, newest first.
    async fn jobs(&self, before: Option<JobId>, limit: usize) -> Result<Vec<StoredJob>, PortError>;

    /// The job or entry that owns a branch.
    async fn owner(&self, branch: &str) -> Result<Option<Claimed>, PortError>;

    /// A branch's newest entry, finished or not.
    async fn latest_entry(&self, branch: &str) -> Result<Option<TimedEntry>, PortError>;

    /// Up to `limit` entries with numbers below `before`, newest first.
    async fn newest_entries(
        &self,
        before: Option<EntryId>,
        limit: usize,
    ) -> Result<Vec<TimedEntry>, PortError>;

    /// Every active entry and the `recent` newest ones, oldest first.
    async fn current_entries(&self, recent: usize) -> Result<Vec<Entry>, PortError>;

    /// The same entries, and the `recent` stack merges onto a base that have ended last, oldest first.
    async fn evidence(&self, base: &str, recent: usize) -> Result<Evidence, PortError>;

    /// Changes a job that has not ended, and leaves its version alone.
    async fn amend(&self, job: JobId, amendment: &Amendment) -> Result<(), PortError>;
}
