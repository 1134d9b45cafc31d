//! Names every commit that a restack drops, with why.

use serde_json::{Value, json};
use stackwright_core::Plan;
use stackwright_git::Libgit2;
use stackwright_git::history::{Cause, Dropped, Reason};
use stackwright_git::refs::LocalRefs;
use stackwright_node::StoredJob;

use crate::output::Output;
use crate::style::inline;

/// Adds the commits to a restack's text, under `heading`, and to its document.
pub(crate) fn name_dropped(output: &mut Output, heading: &str, plan: &Plan, dropped: &[Dropped]) {
    let layer = |commit: &Dropped| plan.heads()[commit.index].as_str();
    for group in dropped.chunk_by(|one, next| (one.index, one.reason) == (next.index, next.reason))
    {
        let (_, why) = words(group[0].reason);
        output.text += &format!("{heading} from {} ({why}):\n", inline(layer(&group[0])));
        for Dropped { commit, subject, .. } in group {
            output.text += &format!("  {commit:.10} {}\n", inline(subject));
        }
    }
    let document = |it: &Dropped| {
        let (reason, _) = words(it.reason);
        json!({ "branch": layer(it), "commit": it.commit, "subject": it.subject, "reason": reason })
    };
    output.json["dropped"] = dropped.iter().map(document).collect();
}

/// The same for a job that has published, whichever run of the command began it.
pub(crate) fn name_dropped_by(output: &mut Output, git: &Libgit2<LocalRefs>, job: &StoredJob) {
    let plan = &job.spec.plan;
    let (Some(row), Some(rewrite), None) = (job.restack(), job.published(), job.spec.undoes) else {
        return;
    };
    // On a remote, a layer was rewritten from its local branch.
    let mut starts = rewrite.old.clone();
    for local in &row.local {
        starts[local.position.index()] = local.from;
    }
    match git.dropped(plan, &starts, Some(&rewrite.new)) {
        Ok(dropped) => name_dropped(output, "Dropped", plan, &dropped),
        // The branches have moved, so this is no failure of the restack.
        Err(cause) => {
            output.text += &format!("Any dropped commits cannot be named: {}\n", inline(cause));
            output.json["dropped"] = Value::Null;
        }
    }
}

/// A reason for scripts, and for people.
fn words(reason: Reason) -> (&'static str, &'static str) {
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
