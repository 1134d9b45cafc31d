//! What a worker can ask of git, the store and the forge.

use serde::{Deserialize, Serialize};

use crate::{Conflict, Defect, Move, Position, Range, Removal, Transaction};

/// One request. It takes effect at most once, perhaps long after its sender died, and any request
/// may be answered with [`NoReply`](crate::Answer::NoReply).
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request<C> {
    /// May the requester still rewrite the layers? Answered by `Authorized`.
    Authorize,
    /// Reads everything that a landing depends on. Answered by `Facts`.
    Inspect,
    /// Pins every branch under the job's private refs, unless they exist. Answered by `Pinned`,
    /// `PinsExist` or `Missing`.
    Pin,
    /// Reads the pins, and the branches beside them. Answered by `ReadBack`.
    ReadPins,
    /// Creates an outcome ref with a fresh object, or reads it back. Answered by `Armed` or
    /// `Refused`.
    Arm {
        /// Which of the job's outcome refs.
        round: u32,
    },
    /// Rebases the layers and swaps the pins to the result. Answered by `Built`, `Conflict` or
    /// `PinsMoved`.
    Rewrite {
        /// The trunk's tip, then each layer's.
        tips: Vec<C>,
        /// What the pins must still be.
        lease: Option<Pins<C>>,
    },
    /// Builds one commit for each prefix of the members, and keeps them under private refs. The
    /// same request builds the same commits. Answered by `Built`, `BuiltWithout`, `Rewritten`, or
    /// `Conflict` for a member that does not apply to the base itself.
    Stage {
        /// The commit to build on.
        base: C,
        /// What to add, in order.
        members: Vec<Member<C>>,
        /// How to add it.
        method: Method,
    },
    /// Moves public refs. Answered by `Done`, `Stale` or `Refused`.
    Transact(Transaction<C>),
    /// Reads an outcome ref, then branches. Answered by `Refs`.
    ReadRefs {
        /// Which of the job's outcome refs.
        round: u32,
        /// Each branch to read, with the commit to look for in its history.
        branches: Vec<(Position, C)>,
    },
    /// Moves local branches and deletes the pins' ticket, in one atomic transaction in the worker's
    /// own repository. Answered by `Done`, `Refused`, `PinsMoved` if the ticket is gone, or else
    /// `Stale` with at least one branch.
    Follow {
        /// The local branches.
        moves: Vec<Move<C>>,
        /// What the ticket must still be. It fences a late or repeated copy.
        ticket: C,
    },
    /// Keeps each version's commits from garbage collection. Answered by `Done`.
    PinDiffs(Vec<Version<C>>),
    /// Records each version and queues its checks, once however
    /// often it is asked. Answered by `Done`.
    Reconcile(Vec<Version<C>>),
    /// Points the staging branch at a commit and starts this attempt at its checks, unless that
    /// has been started. Answered by `Done` or `Refused`.
    StartChecks {
        /// The last member in the commit, or the base if it has none.
        subject: Position,
        /// The commit to check.
        commit: C,
        /// Counts from 1.
        attempt: u32,
    },
    /// Reads the required checks of each commit. Answered by `Checks`.
    ReadChecks(Vec<C>),
    /// Tells the forge and the queue what became of pull requests, once however often it is asked.
    /// Answered by `Done`.
    Settle(Vec<(Position, EntryResult<C>)>),
    /// Deletes the job's outcome refs, its private refs and its staging branch. Answered by `Done`.
    CleanUp {
        /// Leaves the pins, because they hold commits that a person may need.
        keep_pins: bool,
    },
}

/// A restack's private refs.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pins<C> {
    /// A fresh object created with the pins. Leasing it stops a late rewrite from taking hold of
    /// pins that a late request created again after clean-up.
    pub ticket: C,
    /// The trunk's tip, then each layer's.
    pub tips: Vec<C>,
}

/// How a change is put on its base.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// Its commits are replayed.
    #[default]
    Rebase,
    /// A merge commit joins it.
    Merge,
    /// It becomes one commit.
    Squash,
}

/// A change to stage.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Member<C> {
    /// Its branch.
    pub position: Position,
    /// Its tip.
    pub head: C,
    /// The tip of the layer beneath it, whose commits have landed already.
    pub below: Option<C>,
    /// Which commits are its own.
    #[serde(default = "Range::default", skip_serializing_if = "Range::is_whole")]
    pub range: Range<C>,
    /// The head that the ranges above it were worked out from, if it has moved since. Had it given
    /// commits up, nothing would say whether they were withdrawn or handed to the layer above.
    #[serde(default = "Option::default", skip_serializing_if = "Option::is_none")]
    pub grown_from: Option<C>,
}

impl<C> Member<C> {
    /// A change that brings all that the base lacks.
    pub fn whole(position: Position, head: C) -> Self {
        Self { position, head, below: None, range: Range::default(), grown_from: None }
    }
}

/// A pull request's new version after a restack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Version<C> {
    /// Its branch.
    pub position: Position,
    /// The tip that was replaced.
    pub old: C,
    /// The new tip.
    pub new: C,
    /// The commit that the new diff starts from.
    pub base: C,
}

/// What became of a pull request.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryResult<C> {
    /// It landed as this commit. Pull requests that target it move to the base.
    Merged(C),
    /// It leaves the queue through its own fault.
    Ejected(Ejection<C>),
    /// It leaves the queue because it is no longer what was queued.
    Removed(Removal),
    /// It stays queued, and cannot land for this reason.
    Blocked(crate::batch::Block<C>),
}

/// Why an entry is ejected.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ejection<C> {
    /// It does not apply to the base.
    Conflict(Conflict<C>),
    /// It was queued with this defect.
    Defect(Defect<C>),
    /// The checks pass without it, and failed twice with it.
    Checks {
        /// The staged commit that ends with it.
        commit: C,
        /// The last attempt passed its deadline without a result.
        timed_out: bool,
    },
}
