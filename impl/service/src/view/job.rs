//! Jobs as the API shows them.

use serde_json::{Value, json};
use stackwright_core::batch::{self, Bisection};
use stackwright_core::{Job, Record, merge};
use stackwright_node::{CommitId, PortError, StoredJob, Verb};
use stackwright_store::Happening;

use super::checks::{self, Check, Outcome};
use crate::moves::moves_json;
use crate::{RealNode, explain};

/// How many batches back the check of an inherited commit is looked for.
const ANCESTORS: usize = 4;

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

/// The branches that a job has landed, and the one that it ejected or stopped at.
fn results(job: &StoredJob) -> (Vec<&str>, Option<&str>) {
    let plan = &job.spec.plan;
    match &job.record.row {
        Job::Restack(_) => (Vec::new(), None),
        Job::Merge(row) => {
            let count = row.landed.map_or(0, |layer| layer.position.index());
            let mut layers = plan.heads().iter().map(String::as_str);
            let has_stopped = matches!(row.ending(), Some(merge::Ending::Stopped(_)));
            (layers.by_ref().take(count).collect(), layers.next().filter(|_| has_stopped))
        }
        Job::Batch(row) => match row.ending() {
            Some(batch::Ending::Merged(landed)) => {
                (landed.members.iter().filter_map(|it| plan.branch(it.position)).collect(), None)
            }
            Some(batch::Ending::Ejected(position, _)) => (Vec::new(), plan.branch(*position)),
            Some(batch::Ending::Superseded(_)) | None => (Vec::new(), None),
        },
    }
}

/// What a job puts its branches on. A `move` goes on any layer, and an undo on no one branch.
fn onto(job: &StoredJob) -> Option<&str> {
    match (job.spec.undoes, job.spec.reshaped.as_deref()) {
        (Some(_), _) => None,
        (None, Some(it)) if it.verb == Verb::Move => it.layers.first().map(|it| &*it.parent),
        (None, _) => Some(job.spec.plan.base()),
    }
}

pub(crate) fn brief(node: &RealNode, job: &StoredJob) -> Value {
    let (row, plan, why) = (&job.record.row, &job.spec.plan, explain(node, job));
    let ((landed, at_fault), batch) = (results(job), job.batch());
    let (culprit, stopped_at) = if batch.is_some() { (at_fault, None) } else { (None, at_fault) };
    let behind = batch.and_then(batch::Batch::behind);
    let through = if let Job::Merge(row) = row { plan.branch(row.through) } else { None };
    let verb = job.spec.reshaped.as_ref().map_or(Verb::Restack, |it| it.verb);
    let command = if job.spec.undoes.is_some() { json!("undo") } else { json!(verb) };
    json!({
        "id": job.id, "kind": row.kind(), "state": row.state(), "phase": row.phase(),
        "ended": row.has_ended(), "cancelled": job.cancelled, "unchecked": job.is_unchecked(),
        "base": plan.base(), "branches": plan.heads(), "requester": job.spec.requester,
        "admitted_at": job.spec.admitted, "changed_at": job.record.since,
        "bisection": bisection(row), "landed": landed.len(), "landed_branches": landed,
        "culprit": culprit, "through": through, "stopped_at": stopped_at,
        "slot": batch.map(|row| u16::from(row.slot_number()) + 1),
        "behind": behind.map(|ahead| ahead.job),
        "without_ahead": behind.is_some_and(|ahead| ahead.is_suspect),
        "command": job.restack().map(|_| command), "undoes": job.spec.undoes,
        "onto": onto(job), "remote": job.spec.remote,
        "reason": why.reason, "log": why.log,
    })
}

/// A job with what its journal tells.
pub(crate) struct Full {
    pub(crate) job: StoredJob,
    pub(crate) checks: Vec<Check>,
    timeline: Vec<Value>,
}

impl Full {
    pub(crate) fn read(node: &RealNode, job: StoredJob) -> Result<Self, PortError> {
        let journal = node.ports.store.journal(job.id)?;
        let mut steps = Vec::from_iter(journal.iter().filter_map(|event| match &event.what {
            Happening::Admitted(record) | Happening::Wrote { record, won: true, .. } => {
                Some(record)
            }
            _ => None,
        }));
        steps.dedup_by_key(|record| (record.row.phase(), bisection(&record.row)));
        let step = |Record { row, since, .. }: &Record<Job<CommitId>>| {
            json!({
                "at": since, "state": row.state(), "phase": row.phase(), "bisection": bisection(row),
            })
        };
        let timeline = steps.into_iter().map(step).collect();
        Ok(Self { checks: checks::of(&node.ports.forge, &job, &journal), timeline, job })
    }

    /// The check of another batch that this one has landed on, if it needed none of its own.
    fn inherited(&self, node: &RealNode) -> Result<Option<Check>, PortError> {
        let (job, store) = (&self.job, &node.ports.store);
        let ending = job.batch().and_then(batch::Batch::ending).filter(|_| self.checks.is_empty());
        let Some(batch::Ending::Merged(landed)) = ending else { return Ok(None) };
        let last = landed.members.last().and_then(|it| job.spec.plan.branch(it.position));
        let Some(entry) = store.member(job.id, last.unwrap_or_default())? else { return Ok(None) };
        for earlier in store.batches_of(&entry, ANCESTORS)? {
            let mut checks = Self::read(node, earlier)?.checks.into_iter();
            let found =
                checks.find(|it| (it.commit, it.result) == (landed.commit(), Outcome::Passed));
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    pub(crate) fn view(&self, node: &RealNode) -> Result<Value, PortError> {
        let (job, mut entries) = (&self.job, Vec::new());
        for branch in job.spec.plan.heads().iter().filter(|_| job.batch().is_some()) {
            entries.push(node.ports.store.member(job.id, branch)?.map(|entry| entry.id));
        }
        let mut view = brief(node, job);
        view["timeline"] = json!(self.timeline);
        view["checks"] = json!(self.checks);
        view["inherited"] = json!(self.inherited(node)?);
        view["entries"] = json!(entries);
        view["moves"] = json!(moves_json(job));
        Ok(view)
    }
}
