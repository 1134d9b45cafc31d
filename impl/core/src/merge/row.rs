//! The durable state of a stack merge.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    Candidate, Commit, Conflict, Health, JobState, Member, Position, Range, Removal, Request,
    Settings, Staged,
};

/// A stack merge's row.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Merge<C> {
    /// How it works.
    pub settings: Settings,
    /// The last layer to land. Frozen at admission.
    pub through: Position,
    /// The head and the range of each layer to land, at admission. A job that release 0.1.0 admitted
    /// has none.
    #[serde(default = "Arc::default", skip_serializing_if = "<[_]>::is_empty")]
    pub ranges: Arc<[(C, Range<C>)]>,
    /// The layer that was last recorded as merged.
    pub landed: Option<Staged<C>>,
    /// Counts attempts at layers. Each has an outcome ref of its own.
    pub round: u32,
    /// How often the required checks have changed under the next layer. The same commit is built
    /// again then, and only a new attempt makes a forge run the new checks on it.
    #[serde(default)]
    pub reruns: u32,
    /// How far it has come with the next layer.
    pub phase: Phase<C>,
}

/// One attempt at landing one layer.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Attempt<C> {
    /// The layer, staged on the trunk.
    pub candidate: Candidate<C>,
    /// The outcome ref's armed object.
    pub armed: C,
}

/// How far a stack merge has come with its next layer.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase<C> {
    /// Pinning the trunk and the layer.
    Preparing,
    /// Building the candidate and arming its outcome ref. Only ever a draft.
    Building(Candidate<C>),
    /// Running the checks.
    Checking {
        /// What is being checked.
        attempt: Attempt<C>,
        /// Whether the checks are known to have been started.
        started: bool,
    },
    /// Moving the layer ahead of the trunk.
    Leading(Attempt<C>),
    /// Moving the trunk.
    Landing(Attempt<C>),
    /// Giving up on an attempt, unless it landed: to stop for this reason, or else to try again.
    Sealing(Attempt<C>, Option<Stop<C>>),
    /// Putting back the layer that went ahead of a landing that did not happen.
    Restoring(Candidate<C>, Option<Stop<C>>),
    /// Marking the layer merged and retargeting the next.
    Recording(Candidate<C>),
    /// Deleting the job's refs.
    CleaningUp(Ending<C>),
    /// Over.
    Ended(Ending<C>),
}

/// How a stack merge ends.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending<C> {
    /// Every planned layer has merged.
    Completed,
    /// The next layer did not land. Those before it stay landed.
    Stopped(Stop<C>),
}

/// Why a stack merge stopped. A transport error is never a reason.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop<C> {
    /// Someone cancelled it.
    Cancelled,
    /// The requester may no longer merge.
    AuthorizationChanged,
    /// This branch does not exist.
    MissingBranch(Position),
    /// This layer is in no state to land.
    Unhealthy(Position, Health),
    /// This layer changed after it was staged.
    Changed(Position, Removal),
    /// The trunk no longer contains the layer that landed last.
    TrunkRewound,
    /// The layer does not apply to the trunk.
    Conflict(Conflict<C>),
    /// The checks did not pass.
    Red {
        /// The commit that was checked.
        commit: C,
        /// They passed their deadline without a result.
        timed_out: bool,
    },
    /// The host refused, for this reason.
    Refused(String),
}

impl<C> Merge<C> {
    /// The row of a stack merge that has just been admitted.
    pub fn new(settings: Settings, through: Position, ranges: Vec<(C, Range<C>)>) -> Self {
        let ranges = ranges.into();
        Self {
            settings,
            through,
            ranges,
            landed: None,
            round: 0,
            reruns: 0,
            phase: Phase::Preparing,
        }
    }

    /// How the job ends, from the moment that is decided.
    pub fn ending(&self) -> Option<&Ending<C>> {
        match &self.phase {
            Phase::Preparing
            | Phase::Building(_)
            | Phase::Checking { .. }
            | Phase::Leading(_)
            | Phase::Restoring(..)
            | Phase::Landing(_)
            | Phase::Sealing(..)
            | Phase::Recording(_) => None,
            Phase::CleaningUp(ending) | Phase::Ended(ending) => Some(ending),
        }
    }

    pub(crate) fn state(&self) -> JobState {
        match &self.phase {
            Phase::Preparing | Phase::Building(_) | Phase::Checking { .. } => JobState::Preparing,
            Phase::Leading(_) | Phase::Restoring(..) | Phase::Landing(_) | Phase::Sealing(..) => {
                JobState::Landing
            }
            Phase::Recording(_) => JobState::Recording,
            Phase::CleaningUp(ending) | Phase::Ended(ending) => match ending {
                Ending::Completed => JobState::Completed,
                Ending::Stopped(_) => JobState::Stopped,
            },
        }
    }
}

impl<C: Commit> Merge<C> {
    /// The same job in another phase.
    pub fn at(&self, phase: Phase<C>) -> Self {
        Self { phase, ranges: self.ranges.clone(), ..*self }
    }

    /// The request that builds a candidate of its next layer.
    pub fn stage(&self, candidate: &Candidate<C>) -> Request<C> {
        let member = |&Staged { position, head, .. }: &Staged<C>| {
            let (admitted, range) = self.ranges.get(position.index() - 1).cloned().unzip();
            Member {
                below: self.landed.map(|layer| layer.head),
                range: range.unwrap_or_default(),
                grown_from: admitted.filter(|&was| was != head && position < self.through),
                ..Member::whole(position, head)
            }
        };
        let members = candidate.members.iter().map(member).collect();
        Request::Stage { base: candidate.inputs.base, members, method: self.settings.method }
    }
}

impl<C> Phase<C> {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Preparing => "preparing",
            Self::Building(_) => "building",
            Self::Checking { .. } => "checking",
            Self::Leading(_) => "leading",
            Self::Landing(_) => "landing",
            Self::Restoring(..) => "restoring",
            Self::Sealing(..) => "sealing",
            Self::Recording(_) => "recording",
            Self::CleaningUp(_) => "cleaning_up",
            Self::Ended(_) => "ended",
        }
    }
}
