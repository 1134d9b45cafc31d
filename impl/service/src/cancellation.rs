//! Why a batch was cancelled. The queue cancels batches too, and their rows do not say who did.

use pollster::block_on;
use stackwright_core::batch::{Batch, Phase};
use stackwright_core::{Job, Millis, Verdict};
use stackwright_node::{CommitId, JobId, PortError, Store, StoredJob};
use stackwright_store::Happening;

use crate::RealNode;

/// Among how many later jobs the batch that overtook one is looked for.
const LATER_JOBS: u64 = 256;

fn has_verdict(row: &Batch<CommitId>, verdict: Verdict) -> bool {
    row.tested.as_ref().is_some_and(|it| it.verdict == verdict)
}

/// A clause for a batch that has ended as cancelled.
pub(crate) fn cancellation(node: &RealNode, job: &StoredJob, row: &Batch<CommitId>) -> String {
    let has_failed = has_verdict(row, Verdict::Red);
    // The plain words are true as well, so a store that does not answer costs only the cause.
    match cause(node, job, has_failed) {
        Ok(Some(cause)) => cause,
        _ if has_failed => "it was cancelled after a check of it had failed".into(),
        _ => "it was cancelled".into(),
    }
}

fn cause(node: &RealNode, job: &StoredJob, has_failed: bool) -> Result<Option<String>, PortError> {
    let (mut withdrawn, mut was_blocked, mut cancelled_at) = (Vec::new(), false, None);
    for event in node.ports.store.journal(job.id)? {
        match event.what {
            Happening::Withdrawn(member) if cancelled_at.is_none() => {
                withdrawn.extend(job.spec.plan.branch(member).map(|name| format!("`{name}`")));
            }
            Happening::Wrote { record, won: true, .. } | Happening::Upgraded(record) => {
                if let Job::Batch(row) = &record.row
                    && row.ending().is_none()
                {
                    was_blocked = matches!(row.phase, Phase::Blocked { .. });
                }
            }
            Happening::Cancelled => cancelled_at = Some(event.at),
            _ => {}
        }
    }
    Ok(match (withdrawn.as_slice(), cancelled_at) {
        ([one], _) => Some(format!("{one} was withdrawn")),
        ([_, ..], _) => Some(format!("{} were withdrawn", withdrawn.join(", "))),
        ([], _) if was_blocked => Some("it was blocked, and made way for a new try".into()),
        ([], Some(at)) => overtaker(node, job.id, at)?.map(|batch| {
            let opening =
                if has_failed { "a check of it failed, but" } else { "it was overtaken:" };
            format!("{opening} batch {batch} passed with its changes too")
        }),
        ([], None) => None,
    })
}

/// The last batch that was built on this one by then, and has passed.
fn overtaker(node: &RealNode, batch: JobId, by: Millis) -> Result<Option<JobId>, PortError> {
    let (mut holders, mut found) = (vec![batch.0], None);
    for id in (1..=LATER_JOBS).map(|count| JobId(batch.0 + count)) {
        let Some(later) = block_on(node.ports.store.load(id))? else { break };
        if later.spec.admitted > by {
            break;
        } else if let Some(row) = later.batch()
            && row.behind().is_some_and(|ahead| !ahead.is_suspect && holders.contains(&ahead.job))
        {
            holders.push(id.0);
            found = has_verdict(row, Verdict::Green).then_some(id).or(found);
        }
    }
    Ok(found)
}
