//! A pull request's fate in words, for the queue's entries and the forge's comments.

use stackwright_core::batch::Block;
use stackwright_core::{Ejection, Fate, Removal};

use crate::{CommitId, inline};

/// Why a pull request met this fate, as a clause on one line.
pub fn explain_fate(fate: &Fate<CommitId>, base: &str) -> String {
    inline(match fate {
        Fate::Merged(commit) => format!("landed on {base} as {commit}"),
        Fate::Ejected(Ejection::Conflict(conflict)) if conflict.files.is_empty() => {
            format!("it shares no history with {base}")
        }
        Fate::Ejected(Ejection::Conflict(conflict)) => format!(
            "commit {:.10} conflicts in {} with {base} or an earlier entry",
            conflict.commit,
            conflict.files.join(", ")
        ),
        Fate::Ejected(Ejection::Checks { commit, timed_out: false }) => {
            format!("the checks failed twice on {commit}, and pass without this change")
        }
        Fate::Ejected(Ejection::Checks { commit, timed_out: true }) => {
            format!("the checks timed out on {commit}, and pass without this change")
        }
        Fate::Removed(Removal::Withdrawn) => "it was withdrawn, or lost its approval".into(),
        Fate::Removed(Removal::Closed) => "its pull request is no longer open".into(),
        Fate::Removed(Removal::HeadChanged) => {
            "its branch moved or was deleted after it was queued".into()
        }
        Fate::Removed(Removal::Retargeted) => {
            format!("it no longer targets {base}, or {base} was deleted")
        }
        Fate::Blocked(Block::RedBase(commit)) => {
            format!("blocked: {base} itself fails the checks at {commit}")
        }
        Fate::Blocked(Block::Refused(reason)) => {
            format!("blocked: {base} cannot be updated: {reason}")
        }
    })
}
