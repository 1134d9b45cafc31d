//! What a node asks of its store besides the rows that a pass needs.

use serde::Serialize;
use stackwright_core::Millis;

use crate::{Checking, Claimed, CommitId, Entry, EntryId, JobId, PortError, Store, StoredJob};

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

/// A change to the little of a [`JobSpec`](crate::JobSpec) that is not frozen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Amendment {
    /// The job is judged by this check from now on.
    Check(Checking),
    /// The count that the base's next batch inherits.
    Retries(u8),
}

/// A branch to queue, and what was known of it before its head was read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Requeue {
    /// The branch it lands on.
    pub base: String,
    /// Its own branch.
    pub branch: String,
    /// Its tip.
    pub head: CommitId,
    /// Its newest entry. If that is `Queued`, it is withdrawn.
    pub seen: Option<Entry>,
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

    /// Queues a branch as [`Store::enqueue`] does, by compare-and-swap on its newest entry. Gives
    /// `None` if that is not the one seen, so that an old head never replaces a newer one.
    async fn requeue(&self, new: &Requeue) -> Result<Option<Result<EntryId, Claimed>>, PortError>;

    /// Changes a job that has not ended, and leaves its version alone.
    async fn amend(&self, job: JobId, amendment: &Amendment) -> Result<(), PortError>;
}
