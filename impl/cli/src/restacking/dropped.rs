//! Names every commit that a restack drops, with why.

use serde_json::Value;
use stackwright_core::Plan;
use stackwright_git::Libgit2;
use stackwright_git::history::Dropped;
use stackwright_git::refs::LocalRefs;
use stackwright_node::StoredJob;
use stackwright_service::{dropped_by, dropped_json, why_dropped};

use crate::output::Output;
use crate::style::inline;

/// Adds the commits to a restack's text, under `heading`, and to its document.
pub(crate) fn name_dropped(output: &mut Output, heading: &str, plan: &Plan, dropped: &[Dropped]) {
    let layer = |commit: &Dropped| plan.heads()[commit.index].as_str();
    for group in dropped.chunk_by(|one, next| (one.index, one.reason) == (next.index, next.reason))
    {
        let (_, why) = why_dropped(group[0].reason);
        output.text += &format!("{heading} from {} ({why}):\n", inline(layer(&group[0])));
        for Dropped { commit, subject, .. } in group {
            output.text += &format!("  {commit:.10} {}\n", inline(subject));
        }
    }
    output.json["dropped"] = dropped_json(plan, dropped);
}

/// The same for a job that has published, whichever run of the command began it.
pub(crate) fn name_dropped_by(output: &mut Output, git: &Libgit2<LocalRefs>, job: &StoredJob) {
    match dropped_by(git, job) {
        None => {}
        Some(Ok(dropped)) => name_dropped(output, "Dropped", &job.spec.plan, &dropped),
        // The branches have moved, so this is no failure of the restack.
        Some(Err(cause)) => {
            output.text += &format!("Any dropped commits cannot be named: {}\n", inline(cause));
            output.json["dropped"] = Value::Null;
        }
    }
}
