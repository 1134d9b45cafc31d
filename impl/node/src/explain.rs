//! A pull request's result in words, for the queue's entries and the forge's comments.

use stackwright_core::batch::Block;
use stackwright_core::{Ejection, EntryResult, Removal};

use crate::{CommitId, inline};

/// Why a pull request has this result, as a clause on one line.
pub fn explain_result(result: &EntryResult<CommitId>, base: &str) -> String {
    inline(match result {
        EntryResult::Merged(commit) => format!("landed on {base} as {commit}"),
        EntryResult::Ejected(Ejection::Conflict(conflict)) if conflict.files.is_empty() => {
            format!("it shares no history with {base}")
        }
        EntryResult::Ejected(Ejection::Conflict(conflict)) => format!(
            "commit {:.10} conflicts in {} with {base} or an earlier entry",
            conflict.commit,
            conflict.files.join(", ")
        ),
        EntryResult::Ejected(Ejection::Checks { commit, timed_out: false }) => {
            format!("the checks failed twice on {commit}, and pass without this change")
        }
        EntryResult::Ejected(Ejection::Checks { commit, timed_out: true }) => {
            format!("the checks timed out on {commit}, and pass without this change")
        }
        EntryResult::Removed(Removal::Withdrawn) => "it was withdrawn, or lost its approval".into(),
        EntryResult::Removed(Removal::Closed) => "its pull request is no longer open".into(),
        EntryResult::Removed(Removal::HeadChanged) => {
            "its branch moved or was deleted after it was queued".into()
        }
        EntryResult::Removed(Removal::Retargeted) => {
            format!("it no longer targets {base}, or {base} was deleted")
        }
        EntryResult::Blocked(Block::RedBase(commit)) => {
            format!("blocked: {base} itself fails the checks at {commit}")
        }
        EntryResult::Blocked(Block::Refused(reason)) => {
            format!("blocked: {base} cannot be updated: {reason}")
        }
    })
}
