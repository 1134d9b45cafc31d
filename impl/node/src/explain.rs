//! A pull request's result in words, for the queue's entries and the forge's comments.

use stackwright_core::batch::Block;
use stackwright_core::{Defect, Ejection, EntryResult, Host, Removal};

use crate::{CommitId, inline};

/// How the reason for a block begins.
pub const BLOCKED: &str = "blocked: ";

/// Why a pull request has this result, as a clause on one line. `parent` is the branch beneath it,
/// if that has left the queue.
pub fn explain_result(result: &EntryResult<CommitId>, base: &str, parent: Option<&str>) -> String {
    inline(match result {
        EntryResult::Merged(commit) => format!("landed on {base} as {commit}"),
        EntryResult::Ejected(Ejection::Conflict(conflict)) if conflict.files.is_empty() => {
            format!("it shares no history with {base}")
        }
        EntryResult::Ejected(Ejection::Conflict(conflict)) => format!(
            "commit {:.10} conflicts in {} with {base}",
            conflict.commit,
            conflict.files.join(", ")
        ),
        EntryResult::Ejected(Ejection::Checks { commit, timed_out: false }) => {
            format!("the checks failed twice on {commit}, and pass without this change")
        }
        EntryResult::Ejected(Ejection::Checks { commit, timed_out: true }) => {
            format!("the checks timed out on {commit}, and pass without this change")
        }
        EntryResult::Ejected(Ejection::Defect(Defect::Outdated(commit))) => format!(
            "it still holds {commit:.10}, which has landed, or been replaced or dropped beneath it: restack it"
        ),
        EntryResult::Ejected(Ejection::Defect(Defect::Reverted)) => {
            format!(
                "it has landed before, and {base} has reverted it: revert that to land it again, \
                 or restack it if {base} has redone it"
            )
        }
        EntryResult::Ejected(Ejection::Defect(Defect::Overtaken)) => format!(
            "an earlier version of it has landed inside a branch that was built on it: rebase it on {base}"
        ),
        EntryResult::Ejected(Ejection::Defect(Defect::Rewound)) => {
            format!("it had landed, and {base} has been rewound since: queue it again")
        }
        EntryResult::Removed(Removal::ParentLeft) => {
            format!("it is built on {}, which has left the queue", parent.unwrap_or("an entry"))
        }
        EntryResult::Removed(Removal::Withdrawn) => "it was withdrawn".into(),
        EntryResult::Removed(Removal::Closed) => "its pull request is no longer open".into(),
        EntryResult::Removed(Removal::HeadChanged) => {
            "its branch moved or was deleted after it was queued".into()
        }
        EntryResult::Removed(Removal::Retargeted) => {
            format!("it no longer targets {base}, or {base} was deleted")
        }
        EntryResult::Blocked(Block::RedBase(commit)) => {
            format!("{BLOCKED}{base} itself fails the checks at {commit}")
        }
        EntryResult::Blocked(Block::Refused(reason)) => {
            format!("{BLOCKED}{base} cannot be updated: {reason}")
        }
    })
}

/// The same for a result that a job came to. On a hosted forge, the job cannot tell a pull request
/// that was withdrawn from one that has lost an approval.
pub fn explain_result_on(
    host: Host,
    result: &EntryResult<CommitId>,
    base: &str,
    parent: Option<&str>,
) -> String {
    let reason = explain_result(result, base, parent);
    match (host, result) {
        (Host::Unfenced, EntryResult::Removed(Removal::Withdrawn)) => {
            reason + ", or no longer meets the forge's rules"
        }
        _ => reason,
    }
}
