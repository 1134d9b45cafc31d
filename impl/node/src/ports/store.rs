//! The port to durable rows.

use std::fmt;

use serde::{Deserialize, Serialize};
use stackwright_core::batch::{Link, Standing};
use stackwright_core::{Answer, Job, Millis, Plan, QueuedRange, Record, Request};

use crate::{Checking, CommitId, NewBatch, PortError, Reshaped};

/// A job's number. Restacks, stack merges and batches share one sequence, which starts at 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobId(pub u64);

/// A queue entry's number. Numbers start at 1, and give entries of one priority their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EntryId(pub u64);

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What a job was admitted with. Only an [`Amendment`](crate::Amendment) changes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobSpec {
    /// Its branches.
    pub plan: Plan,
    /// Who asked for it. Empty for a batch.
    pub requester: String,
    /// The remote that holds its branches, if they are not the repository's own.
    pub remote: Option<String>,
    /// Keeps its refs apart from those of a job with the same number in another store.
    pub nonce: u64,
    /// When it was admitted.
    pub admitted: Millis,
    /// What its commits must pass. A restack has none, and a hosted forge has checks of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<Checking>,
    /// The restack that it puts back, if it is an undo.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undoes: Option<JobId>,
    /// How many of its base's batches in a row were tried again after a refusal.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub retries: u8,
    /// Set if it is more than a plain restack, or undoes one that is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reshaped: Option<Box<Reshaped>>,
}

fn is_zero(count: &u8) -> bool {
    *count == 0
}

impl JobSpec {
    /// A job on the node's own host that nobody in particular asked for, and that has no check.
    pub fn new(plan: Plan, nonce: u64, admitted: Millis) -> Self {
        let (requester, remote, check, undoes, retries, reshaped) = Default::default();
        Self { plan, requester, remote, nonce, admitted, check, undoes, retries, reshaped }
    }
}

/// A job as the store holds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredJob<R = Job<CommitId>> {
    /// Its number.
    pub id: JobId,
    /// What it froze.
    pub spec: JobSpec,
    /// Its state.
    pub record: Record<R>,
    /// Starts at 0, and goes up by one with every save.
    pub version: u64,
    /// Whether someone has asked to cancel it.
    pub cancelled: bool,
}

/// Who holds a pull request that was asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Claimed {
    /// A restack or a stack merge that has not ended. Users know this as `job_active`.
    JobActive(JobId),
    /// A queue entry.
    Queued(Box<Entry>),
}

/// Where an entry is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryState {
    /// Waiting for a batch.
    Queued,
    /// In a batch that has not ended.
    Testing,
    /// On the base.
    Merged,
    /// At fault.
    Ejected,
    /// Withdrawn, or no longer what was queued.
    Removed,
}

impl EntryState {
    /// Whether an entry in this state claims its pull request.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Queued | Self::Testing)
    }

    /// What it means to the entries that depend on this one.
    pub fn standing(self) -> Standing {
        match self {
            Self::Queued | Self::Testing => Standing::Waiting,
            Self::Merged => Standing::Merged,
            Self::Ejected | Self::Removed => Standing::Left,
        }
    }
}

/// A change in a queue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// Its number.
    pub id: EntryId,
    /// The branch it lands on.
    pub base: String,
    /// Its own branch.
    pub branch: String,
    /// The tip that was queued. No other is ever staged for this entry.
    pub head: CommitId,
    /// Which commits are its own, and the entries that it depends on.
    pub range: QueuedRange<CommitId>,
    /// Where it is.
    pub state: EntryState,
    /// Why it is there, in words.
    pub reason: Option<String>,
    /// The last batch that took it.
    pub batch: Option<JobId>,
    /// It was withdrawn while in a batch. It keeps its claim until the batch ends, since it may
    /// yet land.
    pub withdrawn: bool,
    /// Higher goes first.
    pub priority: i32,
    /// It landed after a failure that proved to be a flake.
    pub flaky: bool,
}

impl Entry {
    /// Its batch, if that would land it without a parent that this range gives it.
    pub fn batch_outdated_by(&self, range: &QueuedRange<CommitId>) -> Option<JobId> {
        let gains_parent = range.parents.iter().any(|it| !self.range.parents.contains(it));
        self.batch.filter(|_| self.state == EntryState::Testing && gains_parent)
    }
}

/// A branch to queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewEntry {
    /// The branch.
    pub branch: String,
    /// Its tip.
    pub head: CommitId,
    /// Its range.
    pub range: QueuedRange<CommitId>,
    /// As in [`Entry`].
    pub priority: i32,
    /// Its newest entry, read before its tip. If that is `Queued`, it is withdrawn.
    pub seen: Option<Entry>,
}

/// Branches to queue together, and what that changes for the entries that are waiting.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewEntries {
    /// The branch that they land on.
    pub base: String,
    /// The number of the newest entry of any base, or 0. Theirs follow it.
    pub after: EntryId,
    /// The branches, in order.
    pub entries: Vec<NewEntry>,
    /// New ranges for active entries. The batch of one that gains a parent is cancelled.
    pub revised: Vec<(EntryId, QueuedRange<CommitId>)>,
}

impl NewEntries {
    /// The number of the new entry with this index.
    pub fn id(&self, index: usize) -> EntryId {
        EntryId(self.after.0 + 1 + index as u64)
    }
}

/// Nothing, or a branch that could not be queued with its owner.
pub type Enqueued = Result<(), (String, Claimed)>;

/// What a batch needs to know of its queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Membership {
    /// The branches of the batch's `Testing` entries that have not been withdrawn.
    pub wanted: Vec<String>,
    /// The branch of each `Testing` entry that is built on one that has left, with that one's.
    pub orphans: Vec<(String, String)>,
    /// The number of the last entry ever queued for the batch's base.
    pub newest_entry: u64,
    /// How it stands to the batch ahead.
    pub link: Link,
    /// Whether the queues are paused.
    pub paused: bool,
}

/// A version of a pull request, made by a restack.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullVersion {
    /// The restack. With the branch, this is the key of the version, its diff pin and its CI run.
    pub job: JobId,
    /// The pull request's branch.
    pub branch: String,
    /// The tip that was replaced.
    pub old: CommitId,
    /// The new tip, which the CI run checks.
    pub new: CommitId,
    /// The commit that the pinned diff starts from.
    pub base: CommitId,
}

/// Durable rows. Each method is one transaction.
///
/// A branch has at most one owner: a restack or stack merge that has not ended and has it above its
/// trunk, or an active entry.
pub trait Store {
    /// Admits a restack or a stack merge at `spec.admitted`, unless one of its layers has an owner.
    /// Names the owner of the lowest such layer.
    async fn admit(
        &self,
        spec: &JobSpec,
        row: Job<CommitId>,
    ) -> Result<Result<JobId, Claimed>, PortError>;

    /// Admits the [base's next batch](NewBatch::plan), whose entries become `Testing`. Returns `None`
    /// if none can open now, or the queues are paused.
    async fn open_batch(&self, batch: NewBatch<'_>) -> Result<Option<JobId>, PortError>;

    /// Reads a job.
    async fn load(&self, job: JobId) -> Result<Option<StoredJob>, PortError>;

    /// Replaces a job's record if its version is still `version`, and says whether it did.
    ///
    /// A job that [has ended](Job::has_ended) gives up its claims in the same transaction. A batch's
    /// entries that are still `Testing` become `Queued`, or `Removed` if they were withdrawn, and
    /// its queue [learns from it](stackwright_core::batch::Lessons::learn). An empty queue forgets all,
    /// and a batch that this one has outrun is cancelled.
    async fn save(
        &self,
        job: JobId,
        version: u64,
        record: &Record<Job<CommitId>>,
    ) -> Result<bool, PortError>;

    /// Asks a job to stop, without changing its version. Returns false if it is unknown or has ended.
    async fn cancel(&self, job: JobId) -> Result<bool, PortError>;

    /// The jobs that have not ended, oldest first.
    async fn active_jobs(&self) -> Result<Vec<JobId>, PortError>;

    /// Queues branches, all of them or none, by compare-and-swap on the entries that were seen. Gives
    /// `None` if those have changed, so that an old head never replaces a newer one and no entry
    /// misses one that it depends on. Otherwise names the first branch that has an owner, if any has.
    async fn enqueue(&self, new: &NewEntries) -> Result<Option<Enqueued>, PortError>;

    /// Removes a branch's `Queued` entry, or marks its `Testing` entry as withdrawn. Returns false
    /// if it has neither.
    async fn withdraw(&self, branch: &str) -> Result<bool, PortError>;

    /// Gives a branch's active entry another priority. Returns false if it has none.
    async fn prioritize(&self, branch: &str, priority: i32) -> Result<bool, PortError>;

    /// Pauses every queue, or lets them go on.
    async fn set_paused(&self, paused: bool) -> Result<(), PortError>;

    /// Whether the queues are paused.
    async fn is_paused(&self) -> Result<bool, PortError>;

    /// Up to `limit` entries with numbers above `after`, in order, finished ones included.
    async fn entries(&self, after: EntryId, limit: usize) -> Result<Vec<Entry>, PortError>;

    /// The bases that have `Queued` entries, sorted.
    async fn waiting_bases(&self) -> Result<Vec<String>, PortError>;

    /// What a batch needs to know of its queue.
    async fn membership(&self, batch: JobId) -> Result<Membership, PortError>;

    /// Gives each named branch's entry a state and a reason, if it is still `Testing` in this batch.
    async fn settle(
        &self,
        batch: JobId,
        results: &[(String, EntryState, String)],
    ) -> Result<(), PortError>;

    /// Adds these versions, skipping any that it has.
    async fn reconcile(&self, versions: &[PullVersion]) -> Result<(), PortError>;

    /// A branch's versions, oldest first.
    async fn versions(&self, branch: &str) -> Result<Vec<PullVersion>, PortError>;

    /// Every branch that has been the base of a queue or of a stack merge, sorted.
    async fn bases(&self) -> Result<Vec<String>, PortError>;

    /// Reads a job for a pass. A store that keeps a journal records the pass from here on.
    async fn begin_pass(&self, job: JobId) -> Result<Option<StoredJob>, PortError> {
        self.load(job).await
    }

    /// Records a request. One that cannot be recorded is not sent.
    async fn sending(&self, _job: JobId, _request: &Request<CommitId>) -> Result<(), PortError> {
        Ok(())
    }

    /// Records the answer to the last request. The answer is worth more than its record.
    async fn heard(&self, _answer: &Answer<CommitId>) {}

    /// Like [`save`](Self::save), and recorded in the same transaction.
    async fn save_in_pass(
        &self,
        job: JobId,
        version: u64,
        record: &Record<Job<CommitId>>,
    ) -> Result<bool, PortError> {
        self.save(job, version, record).await
    }
}
