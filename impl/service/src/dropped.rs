//! The commits that a restack drops, as the command line and the API give them.

use serde_json::{Value, json};
use stackwright_core::Plan;
use stackwright_git::Libgit2;
use stackwright_git::history::{Cause, Dropped, Reason};
use stackwright_git::refs::LocalRefs;
use stackwright_node::{PortError, StoredJob};

/// Those of a restack that has published and is no undo, whichever process began it.
pub fn dropped_by(
    git: &Libgit2<LocalRefs>,
    job: &StoredJob,
) -> Option<Result<Vec<Dropped>, PortError>> {
    let (Some(row), Some(rewrite), None) = (job.restack(), job.published(), job.spec.undoes) else {
        return None;
    };
    if let Some(reshaped) = &job.spec.reshaped {
        return Some(Ok(reshaped.dropped.clone()));
    }
    let starts = row.as_followed(rewrite).old;
    Some(git.dropped(&job.spec.plan, &starts, Some(&rewrite.new)))
}

/// The value of the key `dropped`.
pub fn dropped_json(plan: &Plan, dropped: &[Dropped]) -> Value {
    let document = |it: &Dropped| {
        let (branch, (reason, _)) = (&plan.heads()[it.index], why_dropped(it.reason));
        json!({
            "branch": branch, "commit": it.commit, "subject": it.subject, "reason": reason,
        })
    };
    dropped.iter().map(document).collect()
}

/// A reason for scripts, and for people.
pub fn why_dropped(reason: Reason) -> (&'static str, &'static str) {
    match reason {
        Reason::Foreign(Cause::Landed { reverted: false }) => ("landed", "landed"),
        Reason::Foreign(Cause::Landed { reverted: true }) => {
            ("reverted", "landed, and reverted on the trunk since")
        }
        Reason::Foreign(Cause::Replaced { has_new_version: true }) => {
            ("replaced", "a lower layer has a new version")
        }
        Reason::Foreign(Cause::Replaced { has_new_version: false }) => {
            ("replaced", "replaced or dropped by a lower layer")
        }
        Reason::Foreign(Cause::Trunks | Cause::Unclear) => {
            ("trunk", "the trunk's own: purged, or only on its other copy")
        }
        Reason::Empty => ("empty", "became empty"),
        Reason::Merge => ("merge", "a merge, made linear"),
    }
}
