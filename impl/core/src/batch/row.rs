//! The durable state of a batch.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Bisection, Hold, Slot, Tested};
use crate::{
    Candidate, Commit, Ejection, EntryResult, InputChange, Inputs, JobState, Member, Position,
    Range, Request, Settings, Staged,
};

/// A batch's row.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Batch<C> {
    /// How it works.
    pub settings: Settings,
    /// The head that each member was queued at.
    pub heads: Vec<C>,
    /// Each member's range. A batch that release 0.1.0 opened has none.
    #[serde(default = "Arc::default", skip_serializing_if = "<[_]>::is_empty")]
    pub ranges: Arc<[Range<C>]>,
    /// The number of the newest entry that the batch accounts for. A later one unblocks it.
    pub newest_entry: u64,
    /// Its place in the queue. A batch that release 0.1.0 opened has none, and bisects to the end.
    #[serde(default = "Option::default", skip_serializing_if = "Option::is_none")]
    pub slot: Option<Slot<C>>,
    /// Before it is built, a green candidate of its members that it inherits. While it waits for
    /// its turn, its own once that has passed. As it makes way, the one that it leaves to its queue.
    #[serde(default = "Option::default", skip_serializing_if = "Option::is_none")]
    pub tested: Option<Arc<Tested<C>>>,
    /// What this pass has read. Only ever set in a draft.
    #[serde(skip)]
    pub hold: Option<Hold>,
    /// How far it has come.
    pub phase: Phase<C>,
}

/// A candidate whose outcome is undecided.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Trial<C> {
    /// The members, staged on the base.
    pub candidate: Candidate<C>,
    /// The outcome ref's armed object.
    pub armed: C,
}

/// How far a batch has come.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase<C> {
    /// Pinning the base.
    Staging,
    /// Building every prefix and arming the outcome ref. Only ever a draft.
    Building(Candidate<C>),
    /// Its only member adds nothing to what is ahead, or does not apply to it. That is no verdict
    /// until what is ahead has landed.
    Deferred,
    /// Checking the whole batch, or a prefix of it.
    Checking {
        /// Every prefix.
        trial: Trial<C>,
        /// Which one to check.
        bisection: Bisection,
        /// Whether its checks are known to have been started.
        started: bool,
    },
    /// Moving the heads that go ahead of the base. The trial holds only the members that land.
    Leading(Trial<C>),
    /// Moving the base. The trial holds only the members that land.
    Landing(Trial<C>),
    /// Giving up on a landing, unless it happened.
    Sealing(Trial<C>, Retreat),
    /// Putting back the heads that went ahead of a landing that did not happen.
    Restoring(Candidate<C>, Retreat),
    /// Waiting for the inputs to change or for a new entry, which may be the fix.
    Blocked {
        /// The inputs that cannot land.
        inputs: Inputs<C>,
        /// Why not.
        block: Block<C>,
        /// Whether the members are known to have been told.
        announced: bool,
    },
    /// Telling the forge and the queue.
    Settling(Ending<C>),
    /// Deleting the batch's refs.
    CleaningUp(Ending<C>),
    /// Over. Members that have no result keep their places in the queue.
    Ended(Ending<C>),
}

/// Where a batch goes from a landing that did not happen.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Retreat {
    /// It makes way for a fresh batch.
    Supersede(Supersession),
    /// It blocks, because the host refused for this reason.
    Block(String),
}

/// Why a batch cannot land, through no fault of its members.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Block<C> {
    /// The base fails its checks at this commit.
    RedBase(C),
    /// The host refused, for this reason.
    Refused(String),
}

/// Why a batch makes way for a fresh one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Supersession {
    /// Its inputs changed.
    Changed(InputChange),
    /// It was blocked, and the queue has an entry that it did not try.
    NewEntry,
    /// The base was red once, and then green.
    BaseRecovered,
    /// Someone cancelled it.
    Cancelled,
    /// The batch ahead is not going to leave the base that this one was built on.
    ChainBroken,
    /// Its members failed together, and go on in smaller batches.
    Failed,
    /// They did not all apply, and go on in smaller batches.
    Clashed,
}

/// How a batch ends.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending<C> {
    /// These members are on the base.
    Merged(Candidate<C>),
    /// This member is at fault.
    Ejected(Position, Ejection<C>),
    /// Nothing landed.
    Superseded(Supersession),
}

impl<C> Batch<C> {
    /// The row of a batch that has just been admitted.
    pub fn new(settings: Settings, members: Vec<(C, Range<C>)>, newest_entry: u64) -> Self {
        let (heads, ranges): (_, Vec<_>) = members.into_iter().unzip();
        let (ranges, phase) = (ranges.into(), Phase::Staging);
        Self { settings, heads, ranges, newest_entry, slot: None, tested: None, hold: None, phase }
    }

    /// How the batch ends, from the moment that is decided.
    pub fn ending(&self) -> Option<&Ending<C>> {
        match &self.phase {
            Phase::Staging
            | Phase::Building(_)
            | Phase::Deferred
            | Phase::Checking { .. }
            | Phase::Leading(_)
            | Phase::Landing(_)
            | Phase::Sealing(..)
            | Phase::Restoring(..)
            | Phase::Blocked { .. } => None,
            Phase::Settling(ending) | Phase::CleaningUp(ending) | Phase::Ended(ending) => {
                Some(ending)
            }
        }
    }

    pub(crate) fn state(&self) -> JobState {
        match &self.phase {
            Phase::Staging | Phase::Building(_) | Phase::Deferred => JobState::Staging,
            Phase::Checking { bisection: Bisection::Whole { .. }, .. } => JobState::Testing,
            Phase::Checking { .. } => JobState::Bisecting,
            Phase::Leading(_) | Phase::Landing(_) | Phase::Sealing(..) | Phase::Restoring(..) => {
                JobState::Merging
            }
            Phase::Blocked { .. } => JobState::Blocked,
            Phase::Settling(ending) | Phase::CleaningUp(ending) | Phase::Ended(ending) => {
                match ending {
                    Ending::Merged(_) => JobState::Merged,
                    Ending::Ejected(..) => JobState::Ejected,
                    Ending::Superseded(_) => JobState::Superseded,
                }
            }
        }
    }
}

impl<C: Commit> Batch<C> {
    /// The commit that it has left on its base, if it has merged.
    pub fn merged_in(&self) -> Option<C> {
        match self.ending()? {
            Ending::Merged(candidate) => Some(candidate.commit()),
            Ending::Ejected(..) | Ending::Superseded(_) => None,
        }
    }

    /// The same batch in another phase.
    pub fn at(&self, phase: Phase<C>) -> Self {
        let (heads, ranges, tested) =
            (self.heads.clone(), self.ranges.clone(), self.tested.clone());
        Self { phase, heads, ranges, tested, hold: None, ..*self }
    }

    /// The request that builds a candidate of its members.
    pub fn stage(&self, candidate: &Candidate<C>) -> Request<C> {
        let member = |one: &Staged<C>| Member {
            range: self.ranges.get(one.position.index() - 1).cloned().unwrap_or_default(),
            ..Member::whole(one.position, one.head)
        };
        let members = candidate.members.iter().map(member).collect();
        Request::Stage { base: candidate.inputs.base, members, method: self.settings.method }
    }

    pub(crate) fn members(&self) -> impl Iterator<Item = (Position, C)> {
        (1..=u8::MAX).map(Position).zip(self.heads.iter().copied())
    }
}

impl<C> Phase<C> {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Staging => "staging",
            Self::Building(_) => "building",
            Self::Deferred => "deferred",
            Self::Checking { bisection: Bisection::Whole { .. }, .. } => "testing",
            Self::Checking {
                bisection: Bisection::Narrowing { .. } | Bisection::Blaming { .. },
                ..
            } => "bisecting",
            Self::Checking { bisection: Bisection::Confirming { .. }, .. } => "confirming",
            Self::Leading(_) => "leading",
            Self::Landing(_) => "landing",
            Self::Restoring(..) => "restoring",
            Self::Sealing(..) => "sealing",
            Self::Blocked { .. } => "blocked",
            Self::Settling(_) => "settling",
            Self::CleaningUp(_) => "cleaning_up",
            Self::Ended(_) => "ended",
        }
    }
}

impl<C: Commit> Ending<C> {
    /// What becomes of the members that leave the queue.
    pub fn results(&self) -> Vec<(Position, EntryResult<C>)> {
        match self {
            Self::Merged(candidate) => candidate.merged(),
            Self::Ejected(position, ejection) => {
                vec![(*position, EntryResult::Ejected(ejection.clone()))]
            }
            Self::Superseded(Supersession::Changed(InputChange::Members(changed))) => changed
                .iter()
                .map(|&(position, how)| (position, EntryResult::Removed(how)))
                .collect(),
            Self::Superseded(_) => Vec::new(),
        }
    }

    /// The phase that carries this ending out.
    pub fn phase(self) -> Phase<C> {
        if self.results().is_empty() { Phase::CleaningUp(self) } else { Phase::Settling(self) }
    }
}
