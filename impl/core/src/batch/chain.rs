//! A batch's place in its base's chain. Each batch is built on what the one ahead would leave.
//!
//! No transaction spans two rows. A batch gives no verdict until the one ahead has ended as it
//! expected, and its landing leases the very commit that it was built on.

use serde::{Deserialize, Serialize};

use super::{Batch, Bisection, Ending, Phase};
use crate::{Commit, Inputs, Position, Verdict};

/// The most batches that a base can have at once.
pub const MAX_SLOTS: usize = 64;

/// What a batch knows of its queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Slot<C> {
    /// Which of the base's staging branches it has.
    pub number: u8,
    /// Whether others may be built on it. If so it splits where it would otherwise bisect.
    pub is_shared: bool,
    /// The batch that was ahead of it when it opened.
    #[serde(default = "Option::default", skip_serializing_if = "Option::is_none")]
    pub behind: Option<Behind<C>>,
    /// A base that has passed, or will have by this batch's turn, and so needs no check.
    #[serde(default = "Option::default", skip_serializing_if = "Option::is_none")]
    pub passed: Option<Inputs<C>>,
    /// The last member of its shortest prefix that has failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed: Option<Position>,
    /// How many [selections](Batch::rescue) it has tried as the fix for a red base.
    pub rescues: u8,
}

/// What a batch expects of the one ahead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Behind<C> {
    /// That one's number.
    pub job: u64,
    /// The base that it is to leave.
    pub onto: C,
    /// Whether its only member is expected to be ejected.
    pub is_suspect: bool,
}

/// How a batch stands to the one ahead.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Link {
    /// There is none, or it has ended as expected.
    #[default]
    First,
    /// It may yet end as expected.
    Behind,
    /// It is going another way.
    Broken,
}

impl Link {
    pub(crate) fn is_first(&self) -> bool {
        *self == Self::First
    }
}

/// A batch that has not ended.
#[derive(Clone, Debug)]
pub struct Chained<'a, C> {
    /// Its number.
    pub job: u64,
    /// Its row.
    pub row: &'a Batch<C>,
    /// How it stands to the one ahead.
    pub link: Link,
    /// The numbers of its members that have no result.
    pub entries: Vec<u64>,
}

/// Why a pass can give no verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Hold {
    /// The batch is behind another.
    Waiting,
    /// Its queue is paused.
    Paused,
    /// Its chain has broken, and it only looks at its checks for a last time.
    Leaving,
}

/// What a batch is likely to do to its base.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outlook<C> {
    /// It lands every member. The commit has then passed under these rules.
    Lands(Inputs<C>),
    /// It ejects its only member, and leaves the base at this commit.
    Leaves(C),
}

impl<C: Commit> Batch<C> {
    /// What it expects of the batch ahead.
    pub fn behind(&self) -> Option<Behind<C>> {
        self.slot?.behind
    }

    /// Which of the base's staging branches it has.
    pub fn slot_number(&self) -> u8 {
        self.slot.map_or(0, |slot| slot.number)
    }

    /// Whether it has passed, and waits for its turn.
    pub fn has_passed(&self) -> bool {
        self.is_checking_all() && self.verdict() == Some(Verdict::Green)
    }

    /// Whether it waits for its turn with a commit that holds the work of the batch ahead.
    pub(super) fn may_overtake(&self) -> bool {
        self.hold == Some(Hold::Waiting)
            && self.is_checking_all()
            && self.behind().is_some_and(|it| !it.is_suspect)
    }

    pub(super) fn is_checking_all(&self) -> bool {
        matches!(self.phase, Phase::Checking { bisection: Bisection::Whole { .. }, .. })
    }

    pub(super) fn is_shared(&self) -> bool {
        self.slot.is_some_and(|slot| slot.is_shared)
    }

    pub(super) fn outlook(&self) -> Option<Outlook<C>> {
        let candidate = match &self.phase {
            _ if !self.is_shared() => return None,
            Phase::Deferred => return self.behind().map(|it| Outlook::Leaves(it.onto)),
            // Until then its commit is on no branch from which another process could fetch it.
            Phase::Checking { bisection: Bisection::Whole { .. }, started: false, .. } => {
                return None;
            }
            Phase::Checking { trial, bisection: Bisection::Whole { .. }, .. }
            | Phase::Leading(trial)
            | Phase::Landing(trial) => &trial.candidate,
            Phase::Checking { trial, .. } => {
                return Some(Outlook::Leaves(trial.candidate.inputs.base));
            }
            _ => match self.ending()? {
                Ending::Merged(candidate) => candidate,
                Ending::Ejected(..) | Ending::Superseded(_) => return None,
            },
        };
        Some(if candidate.is_on_base_already() {
            Outlook::Leaves(candidate.inputs.base)
        } else {
            Outlook::Lands(Inputs { base: candidate.commit(), ..candidate.inputs })
        })
    }
}

impl<C: Commit> Behind<C> {
    /// How the batch stands, given the row of the one ahead.
    pub fn link(self, ahead: &Batch<C>) -> Link {
        let is_as_expected = match (ahead.outlook(), ahead.ending()) {
            (Some(Outlook::Lands(next)), _) => !self.is_suspect && next.base == self.onto,
            (Some(Outlook::Leaves(base)), _) => self.is_suspect && base == self.onto,
            (None, ending) => self.is_suspect && matches!(ending, Some(Ending::Ejected(..))),
        };
        match (is_as_expected, &ahead.phase) {
            (false, _) => Link::Broken,
            (true, Phase::Ended(_)) => Link::First,
            (true, _) => Link::Behind,
        }
    }
}
