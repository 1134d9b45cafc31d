//! Entries and jobs as the API shows them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::{Value, json};
use stackwright_core::batch::{self, Bisection};
use stackwright_core::{Job, Record};
use stackwright_git::ToOid;
use stackwright_node::{Catalogue, CommitId, EntryState, PortError, Store, StoredJob, TimedEntry};
use stackwright_store::Happening;

use crate::serve::{NO_CHECK, Shared};
use crate::{RealNode, explain, view_entry};

const MAX_SUBJECT: usize = 256;
const QUEUE_SHOWN: usize = 200;
const HISTORY_SHOWN: usize = 50;
const ENDED_JOBS_SHOWN: usize = 20;

/// The start of a commit's subject, if the commit is here.
fn subject(node: &RealNode, commit: CommitId) -> Option<String> {
    let commit = node.ports.git.history.repository().find_commit(commit.oid()).ok()?;
    Some(String::from_utf8_lossy(commit.summary_bytes()?).chars().take(MAX_SUBJECT).collect())
}

pub(crate) async fn entries(
    node: &RealNode,
    shared: &Shared,
    entries: Vec<TimedEntry>,
) -> Result<Value, PortError> {
    let mut views = Vec::with_capacity(entries.len());
    for TimedEntry { entry, queued_at, changed_at, .. } in entries {
        let pull = shared.seen.get(&entry.branch).filter(|pull| pull.head == entry.head);
        let title = pull.as_ref().map(|pull| pull.title.clone());
        let title = title.or_else(|| subject(node, entry.head));
        let mut view = json!(view_entry(node, entry).await?);
        view["title"] = json!(title);
        view["pull"] = json!(pull.map(|pull| json!({ "number": pull.number, "url": pull.url })));
        view["queued_at"] = json!(queued_at);
        view["changed_at"] = json!(changed_at);
        views.push(view);
    }
    Ok(views.into())
}

/// What is known of a batch's prefixes, each named by its number of members.
fn bisection(row: &Job<CommitId>) -> Value {
    let Job::Batch(batch::Batch { phase: batch::Phase::Checking { bisection, .. }, .. }) = row
    else {
        return Value::Null;
    };
    let (green, red) = match *bisection {
        Bisection::Whole { .. } => (None, None),
        Bisection::Narrowing { green, red, .. } => (green, Some(red)),
        Bisection::Confirming { red, .. } => (red.checked_sub(1), Some(red)),
        Bisection::Blaming { .. } => (None, Some(1)),
    };
    let (probe, attempt) = bisection.probe();
    json!({ "green": green, "red": red, "probe": probe, "attempt": attempt })
}

pub(crate) fn job(node: &RealNode, job: &StoredJob) -> Value {
    let (row, plan, why) = (&job.record.row, &job.spec.plan, explain(node, job));
    let (landed, culprit) = match row {
        Job::Restack(_) => (0, None),
        Job::Merge(merge) => (merge.landed.map_or(0, |layer| layer.position.index()), None),
        Job::Batch(batch) => match batch.ending() {
            Some(batch::Ending::Merged(candidate)) => (candidate.members.len(), None),
            Some(batch::Ending::Ejected(position, _)) => (0, plan.branch(*position)),
            Some(batch::Ending::Superseded(_)) | None => (0, None),
        },
    };
    json!({
        "id": job.id, "kind": row.kind(), "state": row.state(), "phase": row.phase(),
        "ended": row.has_ended(), "cancelled": job.cancelled, "unchecked": job.is_unchecked(),
        "base": plan.base(), "branches": plan.heads(), "requester": job.spec.requester,
        "admitted_at": job.spec.admitted, "changed_at": job.record.since,
        "bisection": bisection(row), "landed": landed, "culprit": culprit,
        "behind": job.batch().and_then(batch::Batch::behind).map(|ahead| ahead.job),
        "reason": why.reason, "log": why.log,
    })
}

/// The job, with each phase that it has been through.
pub(crate) fn job_in_full(node: &RealNode, stored: &StoredJob) -> Result<Value, PortError> {
    let mut steps: Vec<Record<Job<CommitId>>> = Vec::new();
    for event in node.ports.store.journal(stored.id)? {
        if let Happening::Admitted(record) | Happening::Wrote { record, won: true, .. } = event.what
        {
            steps.push(record);
        }
    }
    let place = |row: &Job<CommitId>| (row.phase(), bisection(row));
    steps.dedup_by_key(|record| place(&record.row));
    let step = |Record { row, since, .. }: &Record<Job<CommitId>>| {
        json!({
            "at": since, "state": row.state(), "phase": row.phase(), "bisection": bisection(row),
        })
    };
    let mut view = job(node, stored);
    view["timeline"] = steps.iter().map(step).collect();
    Ok(view)
}

/// All that the dashboard shows.
pub(crate) async fn overview(node: &RealNode, shared: &Shared) -> Result<Value, PortError> {
    let store = &node.ports.store;
    let queue = store.active_entries(QUEUE_SHOWN)?;

    // Entries finish nearly in order, so in a long queue the latest to finish are just before it.
    let waiting = queue.iter().filter(|one| one.entry.state == EntryState::Queued);
    let front = waiting.map(|one| one.entry.id).min();
    let mut finished = BTreeMap::new();
    for before in std::iter::once(None).chain(front.map(Some)) {
        let page = store.newest_entries(before, QUEUE_SHOWN).await?.into_iter();
        finished.extend(page.filter(|it| !it.entry.state.is_active()).map(|it| (it.entry.id, it)));
    }
    let mut history: Vec<_> = finished.into_values().collect();
    history.sort_by_key(|one| Reverse((one.changed_at, one.entry.id)));
    history.truncate(HISTORY_SHOWN);

    let mut active = Vec::new();
    for id in store.active_jobs().await?.into_iter().take(QUEUE_SHOWN) {
        if let Some(stored) = store.load(id).await? {
            active.push(job_in_full(node, &stored)?);
        }
    }
    let recent = store.jobs(None, ENDED_JOBS_SHOWN + active.len()).await?;
    let ended = recent.iter().filter(|stored| stored.record.row.has_ended());
    let mut problems = shared.problems.list();
    problems.extend((!node.may_land()).then(|| NO_CHECK.to_owned()));
    let paused = store.is_paused().await?;
    problems.extend(paused.then(|| "Landings are paused.".to_owned()));
    Ok(json!({
        "repository": shared.name,
        "paused": paused,
        "problems": problems,
        "counts": store.entry_counts()?,
        "queue": entries(node, shared, queue).await?,
        "history": entries(node, shared, history).await?,
        "active_jobs": active,
        "ended_jobs": ended.map(|stored| job(node, stored)).collect::<Value>(),
    }))
}
