//! Values and short steps for tests of a store. Each step panics if the store fails.

use stackwright_core::batch::{self, Supersession};
use stackwright_core::merge::{self, Merge};
use stackwright_core::restack::{self, Restack};
use stackwright_core::{Host, Job, Method, Plan, Position, QueuedRange, Record, Settings};
use stackwright_node::{
    Claimed, CommitId, Entry, EntryId, EntryState, JobId, JobSpec, NewBatch, NewEntries, NewEntry,
    PortError, Store, StoredJob,
};

/// The settings of every sample stack merge and batch.
pub const SETTINGS: Settings =
    Settings { host: Host::Atomic, method: Method::Squash, check_deadline: 60_000 };

/// A commit id that differs for each number.
pub fn commit(number: u64) -> CommitId {
    format!("{number:040x}").parse().unwrap()
}

/// A job on a trunk and its layers.
pub fn spec(branches: &[&str]) -> JobSpec {
    JobSpec {
        undoes: None,
        retries: 0,
        reshaped: None,
        plan: Plan::stack(branches.iter().map(|&branch| branch.to_owned()).collect()).unwrap(),
        requester: "zoë's \"bot\"".to_owned(),
        remote: Some("origin".to_owned()),
        nonce: u64::MAX,
        admitted: 1_000,
        check: None,
    }
}

/// The first row of a restack.
pub fn restack() -> Job<CommitId> {
    Job::Restack(Restack::new(Host::Atomic, 60_000))
}

/// The first row of a stack merge.
pub fn merge() -> Job<CommitId> {
    Job::Merge(Merge::new(SETTINGS, Position(1), Vec::new()))
}

/// How to open a batch of a base.
pub fn new_batch(base: &str, size: usize) -> NewBatch<'_> {
    NewBatch {
        base,
        size,
        slots: 1,
        settings: SETTINGS,
        nonce: u64::MAX - 1,
        check: None,
        now: 2_000,
    }
}

/// The record of a job that has been given up. A batch ends for the given reason.
pub fn ended(row: &Job<CommitId>, why: Supersession) -> Record<Job<CommitId>> {
    let row = match row {
        Job::Restack(row) => {
            let end = restack::End { ending: restack::Ending::Cancelled, rewrite: None };
            Job::Restack(row.at(restack::Phase::Ended(end)))
        }
        Job::Merge(row) => {
            Job::Merge(row.at(merge::Phase::Ended(merge::Ending::Stopped(merge::Stop::Cancelled))))
        }
        Job::Batch(row) => Job::Batch(row.at(batch::Phase::Ended(batch::Ending::Superseded(why)))),
    };
    Record::new(row, 3_000)
}

/// Admits a restack of branches that have no owner.
pub async fn admit(store: &impl Store, branches: &[&str]) -> JobId {
    store.admit(&spec(branches), restack()).await.unwrap().unwrap()
}

/// How to queue one branch, going by the entries that there are now.
pub async fn new_entry(store: &impl Store, base: &str, branch: &str, head: CommitId) -> NewEntries {
    let mut entries = store.entries(EntryId(0), usize::MAX).await.unwrap();
    let after = entries.last().map_or(EntryId(0), |entry| entry.id);
    entries.retain(|entry| entry.branch == branch);
    let entry = NewEntry {
        priority: 0,
        branch: branch.into(),
        head,
        range: QueuedRange::default(),
        seen: entries.pop(),
    };
    NewEntries { base: base.into(), after, entries: vec![entry], revised: Vec::new() }
}

/// Queues a branch, unless it has an owner. An entry that is waiting is not replaced.
pub async fn try_enqueue(
    store: &impl Store,
    base: &str,
    branch: &str,
    head: CommitId,
) -> Result<Result<EntryId, Claimed>, PortError> {
    loop {
        let new = new_entry(store, base, branch, head).await;
        if let Some(entry) = new.entries[0].seen.clone().filter(|it| it.state == EntryState::Queued)
        {
            return Ok(Err(Claimed::Queued(Box::new(entry))));
        } else if let Some(added) = store.enqueue(&new).await? {
            return Ok(added.map(|()| new.id(0)).map_err(|(_, owner)| owner));
        }
    }
}

/// Queues branches that have no owner, each at `commit(1)`.
pub async fn enqueue(store: &impl Store, base: &str, branches: &[&str]) {
    for branch in branches {
        try_enqueue(store, base, branch, commit(1)).await.unwrap().unwrap();
    }
}

/// Opens a batch on a base that is waiting for one.
pub async fn open(store: &impl Store, base: &str, size: usize) -> JobId {
    store.open_batch(new_batch(base, size)).await.unwrap().unwrap()
}

/// Reads a job that exists.
pub async fn load(store: &impl Store, job: JobId) -> StoredJob {
    store.load(job).await.unwrap().unwrap()
}

/// Reads an entry that exists.
pub async fn entry(store: &impl Store, number: u64) -> Entry {
    store.entries(EntryId(number - 1), 1).await.unwrap().remove(0)
}

/// Ends a job. A batch ends for the given reason.
pub async fn end_because(store: &impl Store, job: JobId, why: Supersession) {
    let StoredJob { version, record, .. } = load(store, job).await;
    assert!(store.save(job, version, &ended(&record.row, why)).await.unwrap());
}

/// Ends a job as cancelled.
pub async fn end(store: &impl Store, job: JobId) {
    end_because(store, job, Supersession::Cancelled).await;
}
