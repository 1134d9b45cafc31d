//! Branches to rebuild in a new shape, and what came of that.

use serde::{Deserialize, Serialize};

use crate::{CommitId, Dropped};

/// A tree of branches on a trunk, as it is and as it is to be.
#[derive(Clone, Debug)]
pub struct Arrangement {
    /// The trunk's name here.
    pub trunk: String,
    /// The trunk's commit to build on.
    pub onto: CommitId,
    /// Each comes after the one that it goes on.
    pub layers: Vec<Arranging>,
    /// What a person has made of earlier conflicts.
    pub resolutions: Vec<Resolution>,
}

/// One branch of an [`Arrangement`].
#[derive(Clone, Debug)]
pub struct Arranging {
    /// Its name here.
    pub branch: String,
    /// Where it is.
    pub tip: CommitId,
    /// What it sits on, and what it is to sit on.
    pub place: Place,
    /// Its copy on a remote, if that has work to take in.
    pub theirs: Option<Theirs>,
    /// If it has been pushed, and the remote has deleted it.
    pub deleted: Option<Deleted>,
}

/// What is known of a copy that its remote has deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deleted {
    /// It was last seen at this tip.
    At(CommitId),
    /// Its remote-tracking branch is gone too.
    Pruned,
}

/// Where a branch is among the others, which are named by their indices. `None` is the trunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// What it was built on.
    pub was_on: Option<usize>,
    /// What it goes on.
    pub goes_on: Option<usize>,
    /// It is not rebuilt.
    pub stays: bool,
}

/// A branch's copy on a remote.
#[derive(Clone, Debug)]
pub struct Theirs {
    /// The full name of its remote-tracking branch, whose reflog tells where it has been.
    pub tracking: String,
    /// Where it is.
    pub tip: CommitId,
    /// The last sync that took its work in.
    pub taken: Option<Taken>,
    /// The tips that each undo has moved it from and to.
    pub undos: Vec<(CommitId, CommitId)>,
}

/// A sync that gave a branch the work of its copy. It copied the commits, so no reflog shows that.
#[derive(Clone, Copy, Debug)]
pub struct Taken {
    /// Where the copy was.
    pub tip: CommitId,
    /// Where the sync put the branch.
    pub result: CommitId,
}

/// What a commit is to give on certain files, where it conflicts with them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resolution {
    /// The commit.
    pub commit: CommitId,
    /// A commit with those files.
    pub on: CommitId,
    /// A commit with the resolved ones.
    pub result: CommitId,
}

/// An [`Arrangement`], rebuilt.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Arranged {
    /// Each layer's new tip.
    pub tips: Vec<CommitId>,
    /// Whether each layer has had work, and the trunk has all of it.
    pub landed: Vec<bool>,
    /// Whether each has had work, and has none left. That may be in a layer beneath, or given up.
    pub emptied: Vec<bool>,
    /// The commits that have no copy.
    pub dropped: Vec<Dropped>,
}

/// Why an [`Arrangement`] needs a person.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// A commit does not apply.
    Conflict(Clash),
    /// The layer with this index and its copy on the remote have been rewritten in different ways.
    Diverged(usize),
    /// This layer's copy has been deleted, and the trunk has only a part of the work that it had.
    LandedInPart(usize),
}

/// A commit that does not apply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clash {
    /// Its layer's index.
    pub index: usize,
    /// The commit.
    pub commit: CommitId,
    /// The contested paths, sorted.
    pub files: Vec<String>,
    /// The layer as far as it was rebuilt. It is stored, though no ref reaches it.
    pub on: CommitId,
    /// What went wrong.
    pub kind: ConflictKind,
}

/// Why a commit does not apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConflictKind {
    /// Both sides changed the files, in ways that do not merge.
    Content,
    /// A merge commit holds an edit or a conflict resolution that cannot be carried over.
    MergeCommit,
    /// The two share no history.
    Unrelated,
    /// The commit may be the trunk's or the layer's own. See [`Cause::Unclear`](crate::Cause::Unclear).
    Unclear,
}
