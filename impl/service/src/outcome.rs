//! What became of an entry or a job, in words, with the log of the check that decided it.

use serde::Serialize;
use stackwright_core::batch::{self, Batch, Block, Supersession};
use stackwright_core::merge::{self, Stop};
use stackwright_core::{Ejection, EntryResult, Health, InputChange, Job, Plan, Position, restack};
use stackwright_node::{
    CommitId, Entry, EntryState, PortError, Store, StoredJob, explain_result, explain_result_on,
    inline,
};

use crate::RealNode;
use crate::cancellation::cancellation;
use crate::view::checks::awaited;

const UNCHECKED: &str = ", unchecked";

/// Why something is as it is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Why {
    /// A clause. It holds users' text, such as branch names and paths.
    pub reason: Option<String>,
    /// The output of the local check that failed, or that is running.
    pub log: Option<String>,
}

/// A queue entry as users see it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct EntryView {
    /// Its number, which gives entries of one priority their order.
    pub id: u64,
    /// Its own branch.
    pub branch: String,
    /// The branch it lands on.
    pub base: String,
    /// The tip that was queued.
    pub head: CommitId,
    /// Where it is.
    pub state: EntryState,
    /// The last batch that took it.
    pub batch: Option<u64>,
    /// It landed, or is on its way, with no check to judge it.
    pub unchecked: bool,
    /// Higher goes first.
    pub priority: i32,
    /// It landed after a failure that proved to be a flake.
    pub flaky: bool,
    /// Why it is there.
    #[serde(flatten)]
    pub why: Why,
}

fn name(plan: &Plan, position: Position) -> &str {
    plan.branch(position).unwrap_or_default()
}

/// An entry as users see it.
pub async fn view_entry(node: &RealNode, entry: Entry) -> Result<EntryView, PortError> {
    let Entry { id, base, branch, head, state, reason, batch, priority, flaky, .. } = entry;
    let (mut why, mut unchecked) = (Why { reason, log: None }, false);
    if let Some(batch) =
        batch.filter(|_| !matches!(state, EntryState::Queued | EntryState::Removed))
        && let Some(job) = node.ports.store.load(batch).await?
        && let Job::Batch(row) = &job.record.row
    {
        unchecked = job.is_unchecked() && state != EntryState::Ejected;
        match (row.ending(), job.block()) {
            (Some(batch::Ending::Ejected(_, ejection)), _) if state == EntryState::Ejected => {
                why = of_result(node, EntryResult::Ejected(ejection.clone()), &base);
            }
            (_, Some(block)) => why = of_result(node, EntryResult::Blocked(block.clone()), &base),
            (None, None) => why.log = current_run(node, &job),
            _ => {}
        }
    }
    if unchecked && state == EntryState::Merged {
        why.reason = why.reason.map(|reason| reason + UNCHECKED);
    }
    if flaky {
        why.reason = why.reason.map(|reason| reason + ", though a check of it had failed");
    }
    Ok(EntryView {
        id: id.0,
        branch,
        base,
        head,
        state,
        batch: batch.map(|job| job.0),
        unchecked,
        priority,
        flaky,
        why,
    })
}

/// Why a job ended as it did, or is blocked.
pub fn explain(node: &RealNode, job: &StoredJob) -> Why {
    let plan = &job.spec.plan;
    let plain = |reason| Why { reason, log: None };
    match &job.record.row {
        Job::Restack(row) => plain(row.end().and_then(|end| restacked(plan, &end.ending))),
        Job::Merge(row) => match row.ending() {
            Some(merge::Ending::Stopped(stop)) => {
                let landed = row.landed.map_or(0, |layer| layer.position.0);
                stopped(node, plan, Position(landed + 1), stop)
            }
            Some(merge::Ending::Completed) | None => {
                Why { reason: None, log: current_run(node, job) }
            }
        },
        Job::Batch(row) => match (row.ending(), job.block()) {
            (Some(batch::Ending::Merged(landed)), _) => {
                let reason =
                    explain_result(&EntryResult::Merged(landed.commit()), plan.base(), None);
                plain(Some(reason + if job.is_unchecked() { UNCHECKED } else { "" }))
            }
            (Some(batch::Ending::Ejected(position, ejection)), _) => {
                let why = of_result(node, EntryResult::Ejected(ejection.clone()), plan.base());
                let blame = |reason| format!("`{}`: {reason}", name(plan, *position));
                Why { reason: why.reason.map(blame), ..why }
            }
            (Some(batch::Ending::Superseded(cause)), _) => {
                plain(Some(superseded(node, job, row, cause)))
            }
            (None, Some(block)) => {
                of_result(node, EntryResult::Blocked(block.clone()), plan.base())
            }
            (None, None) => Why { reason: None, log: current_run(node, job) },
        },
    }
}

/// The log of the local check that a job is waiting for.
fn current_run(node: &RealNode, job: &StoredJob) -> Option<String> {
    let commit = awaited(job, &job.record.row)?.commit;
    let log = node.ports.forge.local()?.log(job.spec.check.as_ref()?.check()?, commit)?;
    Some(log.to_string_lossy().into_owned())
}

/// The local forge times its own runs, so only it knows that one timed out.
fn failed_run(node: &RealNode, commit: CommitId, timed_out: &mut bool) -> Option<String> {
    let failure = node.ports.forge.local()?.failure(commit)?;
    *timed_out |= failure.timed_out;
    Some(failure.log.to_string_lossy().into_owned())
}

fn of_result(node: &RealNode, mut result: EntryResult<CommitId>, base: &str) -> Why {
    let log = match &mut result {
        EntryResult::Ejected(Ejection::Checks { commit, timed_out }) => {
            failed_run(node, *commit, timed_out)
        }
        EntryResult::Blocked(Block::RedBase(commit)) => failed_run(node, *commit, &mut false),
        EntryResult::Merged(_)
        | EntryResult::Removed(_)
        | EntryResult::Ejected(Ejection::Conflict(_) | Ejection::Defect(_))
        | EntryResult::Blocked(Block::Refused(_)) => None,
    };
    Why { reason: Some(explain_result(&result, base, None)), log }
}

fn stopped(node: &RealNode, plan: &Plan, next: Position, stop: &Stop<CommitId>) -> Why {
    let (trunk, mut log) = (plan.base(), None);
    let reason = match stop {
        Stop::Cancelled => "the job was cancelled".into(),
        Stop::AuthorizationChanged => format!(
            "`{}` does not meet the forge's rules for merging, or the requester may not land on `{trunk}`",
            name(plan, next)
        ),
        Stop::MissingBranch(at) => format!("there is no branch `{}`", name(plan, *at)),
        Stop::Unhealthy(at, health) => {
            let state = match health {
                Health::Closed => "has no open pull request",
                Health::Retargeted => {
                    "has a pull request for another branch than the one beneath it"
                }
                Health::MergedOutOfOrder => "was merged before the layers beneath it",
                Health::NeedsRestack => "needs a restack",
                Health::Merged | Health::Ready => "is not ready to land",
            };
            format!("`{}` {state}", name(plan, *at))
        }
        Stop::Changed(at, how) => {
            format!(
                "`{}`: {}",
                name(plan, *at),
                explain_result(&EntryResult::Removed(*how), trunk, None)
            )
        }
        Stop::TrunkRewound => format!("`{trunk}` no longer holds the layer that landed last"),
        Stop::Conflict(conflict) => conflicts(plan, conflict),
        &Stop::Red { commit, mut timed_out } => {
            log = failed_run(node, commit, &mut timed_out);
            format!("the checks {} on {commit}", if timed_out { "timed out" } else { "failed" })
        }
        Stop::Refused(reason) => reason.clone(),
    };
    Why { reason: Some(reason), log }
}

fn conflicts(plan: &Plan, conflict: &stackwright_core::Conflict<CommitId>) -> String {
    let (layer, files) = (name(plan, conflict.position), inline(conflict.files.join(", ")));
    format!("commit {:.10} of `{layer}` conflicts in {files}", conflict.commit)
}

fn superseded(
    node: &RealNode,
    job: &StoredJob,
    row: &Batch<CommitId>,
    cause: &Supersession,
) -> String {
    let plan = &job.spec.plan;
    match cause {
        Supersession::Changed(InputChange::Members(changed)) => {
            let one = |&(at, how)| {
                let (host, result) = (row.settings.host, EntryResult::Removed(how));
                format!(
                    "`{}`: {}",
                    name(plan, at),
                    explain_result_on(host, &result, plan.base(), None)
                )
            };
            changed.iter().map(one).collect::<Vec<_>>().join("; ")
        }
        Supersession::Changed(InputChange::Rules) => "the required checks changed".into(),
        Supersession::Changed(InputChange::Base) => format!("{} moved", plan.base()),
        Supersession::NewEntry => "a new entry may be the fix for what blocked it".into(),
        Supersession::BaseRecovered => format!("{} failed once, and then passed", plan.base()),
        Supersession::Cancelled => cancellation(node, job, row),
        Supersession::ChainBroken => "the batch ahead of it has gone another way".into(),
        Supersession::Failed => "its checks failed, so its entries go on in smaller batches".into(),
        Supersession::Clashed => {
            "its entries do not all apply, so they go on in smaller batches".into()
        }
    }
}

fn restacked(plan: &Plan, ending: &restack::Ending<CommitId>) -> Option<String> {
    use restack::{Ending, Failure};
    Some(match ending {
        Ending::Completed => return None,
        Ending::Cancelled => "the job was cancelled".into(),
        Ending::StaleRefs(raced) => {
            let names: Vec<_> = raced.iter().map(|one| name(plan, one.position)).collect();
            format!("someone pushed to {} meanwhile, so nothing moved", names.join(", "))
        }
        Ending::Diverged(_) => "the publish was torn, and someone pushed before its repair".into(),
        Ending::Failed(Failure::Conflict(conflict)) => conflicts(plan, conflict),
        Ending::Failed(Failure::AuthorizationChanged) => {
            "the requester may not rewrite the layers".into()
        }
        Ending::Failed(Failure::MissingBranch(at)) => {
            format!("there is no branch `{}`", name(plan, *at))
        }
        Ending::Failed(Failure::PinsCorrupt) => "something changed the job's private refs".into(),
        Ending::Failed(Failure::Refused(reason)) => reason.clone(),
    })
}
