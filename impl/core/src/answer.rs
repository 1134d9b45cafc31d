//! What can come back from a request.

use serde::{Deserialize, Serialize};

use crate::batch::Link;
use crate::{Checks, Outcome, Pins, Position, Stale};

/// The answer to a [`Request`](crate::Request).
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer<C> {
    /// No answer came. The request may have taken effect, or may yet.
    #[serde(rename = "silence")]
    NoReply,
    /// The request took effect.
    Done,
    /// The request took no effect, and asking again will not help. The text names the cause.
    Refused(String),
    /// Whether the requester may rewrite the layers.
    Authorized(bool),
    /// Everything that a landing depends on.
    Facts(Facts<C>),
    /// The pins were created.
    Pinned(Pins<C>),
    /// An earlier request created the pins.
    PinsExist,
    /// The pins are not what the request leased, so it changed nothing.
    PinsMoved,
    /// This branch does not exist.
    Missing(Position),
    /// The pins as they are now.
    ReadBack {
        /// `None` unless every pin exists.
        pins: Option<Pins<C>>,
        /// The branches' tips, the trunk's first.
        tips: Vec<Option<C>>,
    },
    /// The object that the outcome ref points at.
    Armed(C),
    /// The commit built on, then one for each layer or prefix.
    Built(Vec<C>),
    /// The same, but for these members, which clash with earlier ones or need one that does.
    BuiltWithout {
        /// The commit built on, then one for each of the other members.
        commits: Vec<C>,
        /// The members that were left out.
        clashing: Vec<Position>,
    },
    /// This layer no longer holds the head that it [must have grown from](crate::Member::grown_from), or
    /// the base no longer holds the commit that this member had [landed in](crate::Range::landed_in).
    Rewritten(Position),
    /// A layer or member does not apply.
    Conflict(Conflict<C>),
    /// A lease failed.
    Stale(Stale<C>),
    /// An outcome ref and branches.
    Refs(Refs<C>),
    /// The checks of each commit, in the request's order.
    Checks(Vec<Checks>),
}

/// A change that does not apply.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Conflict<C> {
    /// The layer or member.
    pub position: Position,
    /// Its commit that does not apply.
    pub commit: C,
    /// The paths in conflict.
    pub files: Vec<String>,
}

/// An outcome ref, and branches read after it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Refs<C> {
    /// `None` if the outcome ref does not exist.
    pub outcome: Option<Outcome<C>>,
    /// The branches, in the request's order.
    pub branches: Vec<Sighting<C>>,
}

/// Where a branch was seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Sighting<C> {
    /// The branch.
    pub position: Position,
    /// `None` if it was deleted.
    pub tip: Option<C>,
    /// Whether the tip is at, or descends from, the commit that was looked for. Where a restack
    /// takes a branch back to that commit, one that still holds the old tip does not count.
    pub carries: bool,
}

/// Everything that a landing depends on.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Facts<C> {
    /// Whether a stack merge's requester may still merge. Always true of a batch.
    pub authorized: bool,
    /// Changes whenever the set of required checks does.
    pub rules: u64,
    /// The base's tip, unless it was deleted.
    pub base: Option<C>,
    /// Each layer or member, in the plan's order.
    pub heads: Vec<BranchFacts<C>>,
    /// The staging branch's tip.
    pub staging: Option<C>,
    /// The number of the last entry ever queued for the base.
    pub newest_entry: u64,
    /// How a batch stands to the one ahead. It is read before the base's tip.
    #[serde(default, skip_serializing_if = "Link::is_first")]
    pub link: Link,
    /// Whether a batch's queue is paused.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
}

impl<C> Facts<C> {
    /// The layer or member at a position.
    pub fn head(&self, position: Position) -> Option<&BranchFacts<C>> {
        self.heads.get(position.index().checked_sub(1)?)
    }
}

/// A layer's or member's branch and pull request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BranchFacts<C> {
    /// `None` if the branch was deleted.
    pub tip: Option<C>,
    /// The state of its pull request.
    pub state: PullState,
    /// The branch that its pull request targets.
    pub target: PullTarget,
    /// Whether a landing may move the branch.
    pub writable: bool,
    /// Whether it was taken out of the queue, or lost its approval.
    pub withdrawn: bool,
    /// Whether an entry that it is built on has left the queue without landing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub orphaned: bool,
    /// Whether the forge must see the branch at its landed commit before the base gets there.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub leads: bool,
}

/// The state of a pull request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PullState {
    /// Open.
    Open,
    /// Closed without merging.
    Closed,
    /// Merged.
    Merged,
}

/// The branch that a pull request targets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PullTarget {
    /// A plain branch has no pull request, so it targets whatever the job says.
    Untracked,
    /// A branch in the plan.
    Planned(Position),
    /// A branch outside the plan.
    Elsewhere,
}

impl PullTarget {
    pub(crate) fn allows(self, expected: Position) -> bool {
        self == Self::Untracked || self == Self::Planned(expected)
    }
}
