//! The commits that a restack leaves out, and why.

use serde::{Deserialize, Serialize};

use crate::CommitId;

/// A commit that a layer had before a restack, and has no copy of after it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dropped {
    /// The layer's position among the layers.
    pub index: usize,
    /// The commit.
    pub commit: CommitId,
    /// The first line of its message. Bytes that are not UTF-8 are replaced.
    pub subject: String,
    /// Why it was dropped.
    pub reason: Reason,
}

/// Why a commit was [`Dropped`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// It was not the layer's own pending work.
    Foreign(Cause),
    /// Its new parent already had its change.
    Empty,
    /// It was a merge with no edit of its own, in a layer that became linear.
    Merge,
}

/// Why a commit that a layer holds is not its own pending work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// A lower layer has replaced or dropped it.
    Replaced {
        /// Whether the stack keeps a commit with the same author and date.
        has_new_version: bool,
    },
    /// It is the trunk's own commit: purged, or only on the trunk's other copy.
    Trunks,
    /// The trunk has a copy of it, or a squash that holds it.
    Landed {
        /// The trunk has since undone it. As in `git rebase`, this is said only of a commit that
        /// landed by itself: the commits of a reverted squash are pending work again.
        reverted: bool,
    },
    /// It may be the trunk's, and a person must say.
    Unclear,
}
