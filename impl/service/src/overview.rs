//! Entries and jobs as the API shows them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::{Value, json};
use stackwright_core::batch::{self, Bisection};
use stackwright_core::{Job, Record};
use stackwright_node::{CommitId, EntryState, PortError, Store, StoredJob};
use stackwright_store::{Happening, TimedEntry};

use crate::Workshop;
use crate::serve::Shared;

const QUEUE_SHOWN: usize = 200;
const HISTORY_SHOWN: usize = 50;
const ENDED_JOBS_SHOWN: usize = 20;

pub(crate) async fn entries(
    workshop: &Workshop,
    shared: &Shared,
    entries: Vec<TimedEntry>,
) -> Result<Value, PortError> {
    let mut views = Vec::with_capacity(entries.len());
    for TimedEntry { entry, queued_at, changed_at, .. } in entries {
        let pull = shared.seen.get(&entry.branch).filter(|pull| pull.head == entry.head);
        let title = pull.as_ref().map(|pull| pull.title.clone());
        let title = title.or_else(|| workshop.subject(entry.head));
        let mut view = json!(workshop.view_entry(entry).await?);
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
    };
    let (probe, attempt) = bisection.probe();
    json!({ "green": green, "red": red, "probe": probe, "attempt": attempt })
}

pub(crate) fn job(workshop: &Workshop, job: &StoredJob) -> Value {
    let (row, plan, why) = (&job.record.row, &job.spec.plan, workshop.explain(job));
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
        "ended": row.has_ended(), "cancelled": job.cancelled,
        "base": plan.base(), "branches": plan.heads(), "requester": job.spec.requester,
        "admitted_at": job.spec.admitted, "changed_at": job.record.since,
        "bisection": bisection(row), "landed": landed, "culprit": culprit,
        "reason": why.reason, "log": why.log,
    })
}

/// The job, with each phase that it has been through.
pub(crate) fn job_in_full(workshop: &Workshop, stored: &StoredJob) -> Result<Value, PortError> {
    let mut steps: Vec<Record<Job<CommitId>>> = Vec::new();
    for event in workshop.store().journal(stored.id)? {
        if let Happening::Admitted(record) | Happening::Wrote { record, won: true, .. } = event.what
        {
            steps.push(record);
        }
    }
    let place = |row: &Job<CommitId>| (row.phase(), bisection(row));
    steps.dedup_by_key(|record| place(&record.row));
    let step = |Record { row, since, .. }: &Record<Job<CommitId>>| json!({ "at": since, "state": row.state(), "phase": row.phase(), "bisection": bisection(row) });
    let mut view = job(workshop, stored);
    view["timeline"] = steps.iter().map(step).collect();
    Ok(view)
}

/// All that the dashboard shows.
pub(crate) async fn overview(workshop: &Workshop, shared: &Shared) -> Result<Value, PortError> {
    let store = workshop.store();
    let queue = store.active_entries(QUEUE_SHOWN)?;

    // Entries finish nearly in order, so in a long queue the latest to finish are just before it.
    let waiting = queue.iter().filter(|one| one.entry.state == EntryState::Queued);
    let front = waiting.map(|one| one.entry.id).min();
    let mut finished = BTreeMap::new();
    for before in std::iter::once(None).chain(front.map(Some)) {
        let page = store.newest_entries(before, QUEUE_SHOWN)?.into_iter();
        finished.extend(page.filter(|it| !it.entry.state.is_active()).map(|it| (it.entry.id, it)));
    }
    let mut history: Vec<_> = finished.into_values().collect();
    history.sort_by_key(|one| Reverse((one.changed_at, one.entry.id)));
    history.truncate(HISTORY_SHOWN);

    let mut active = Vec::new();
    for id in store.active_jobs().await?.into_iter().take(QUEUE_SHOWN) {
        if let Some(stored) = store.load(id).await? {
            active.push(job_in_full(workshop, &stored)?);
        }
    }
    let recent = store.jobs(None, ENDED_JOBS_SHOWN + active.len())?;
    let ended = recent.iter().filter(|stored| stored.record.row.has_ended());
    Ok(json!({
        "repository": shared.name,
        "problems": shared.problems.list(),
        "counts": store.entry_counts()?,
        "queue": entries(workshop, shared, queue).await?,
        "history": entries(workshop, shared, history).await?,
        "active_jobs": active,
        "ended_jobs": ended.map(|stored| job(workshop, stored)).collect::<Value>(),
    }))
}
