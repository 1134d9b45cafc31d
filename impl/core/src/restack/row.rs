//! The durable state of a restack.

use serde::{Deserialize, Serialize};

use crate::{
    Commit, Conflict, Host, JobState, Millis, Move, Pins, Position, Raced, Sighting, Version,
};

/// A restack's row.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Restack<C> {
    /// What holds the public refs.
    pub host: Host,
    /// How long to wait for the checks of the published tips.
    pub check_deadline: Millis,
    /// A rewrite to publish instead of rebasing. This is how a restack is undone.
    pub given: Option<Rewrite<C>>,
    /// The local branches that follow a publish on a remote, as they were at admission.
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    pub local: Vec<LocalTip<C>>,
    /// How far it has come.
    pub phase: Phase<C>,
}

/// A local branch that follows its layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LocalTip<C> {
    /// The layer.
    pub position: Position,
    /// Where the local branch must still be.
    pub from: C,
    /// Where it goes. `None` stands for the layer's new tip.
    pub to: Option<C>,
}

/// Every branch's tip before and after, the trunk's first.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Rewrite<C> {
    /// The pinned tips.
    pub old: Vec<C>,
    /// The rewritten tips. The trunk's is its pinned one.
    pub new: Vec<C>,
}

/// A rewrite whose outcome is undecided.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Publication<C> {
    /// What is to be published.
    pub rewrite: Rewrite<C>,
    /// The outcome ref's armed object.
    pub armed: C,
}

/// How far a restack has come.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase<C> {
    /// Pinning the branches.
    Validating,
    /// Arming the outcome ref. Only ever a draft.
    Arming(Pins<C>),
    /// Rebasing the pins.
    Rewriting {
        /// The pins as created.
        pins: Pins<C>,
        /// The outcome ref's armed object.
        armed: C,
    },
    /// Moving the branches.
    Publishing(Publication<C>),
    /// Giving up with this ending, unless the publish got there first.
    Sealing(Publication<C>, Ending<C>),
    /// Rolling a torn publish forward.
    Repairing(Rewrite<C>),
    /// Fencing off repairs, so that the branches can be read for the last time.
    Closing(Rewrite<C>),
    /// Published, and moving the local branches.
    Following {
        /// What the job came to.
        end: End<C>,
        /// The pins' ticket, once it has been read.
        ticket: Option<C>,
    },
    /// Bringing the pull requests' records in line with the branches that moved.
    Reconciling(End<C>),
    /// Reconciled, and waiting for the checks of the new tips.
    WaitingForChecks(End<C>),
    /// Deleting the job's refs.
    CleaningUp(End<C>),
    /// Over.
    Ended(End<C>),
}

/// What a restack came to.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct End<C> {
    /// How it ends.
    pub ending: Ending<C>,
    /// The rewrite, if it got that far.
    pub rewrite: Option<Rewrite<C>>,
}

/// How a restack ends.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending<C> {
    /// Every changed branch moved. Failing checks do not make that untrue, so they do not fail
    /// the job.
    Completed,
    /// These branches raced. Nothing moved.
    StaleRefs(Vec<Raced<C>>),
    /// Nothing moved.
    Failed(Failure<C>),
    /// Nothing moved.
    Cancelled,
    /// The host tore the publish, and someone pushed before it was repaired. Lists every layer.
    Diverged(Vec<Sighting<C>>),
}

/// Why a restack failed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Failure<C> {
    /// A layer does not apply.
    Conflict(Conflict<C>),
    /// The requester may no longer rewrite the layers.
    AuthorizationChanged,
    /// This branch does not exist.
    MissingBranch(Position),
    /// Something other than the job changed its private refs.
    PinsCorrupt,
    /// The host refused, for this reason.
    Refused(String),
}

impl<C> Restack<C> {
    /// The row of a restack that has just been admitted.
    pub fn new(host: Host, check_deadline: Millis) -> Self {
        Self { host, check_deadline, given: None, local: Vec::new(), phase: Phase::Validating }
    }

    /// What the job came to, from the moment that is decided.
    pub fn end(&self) -> Option<&End<C>> {
        match &self.phase {
            Phase::Validating
            | Phase::Arming(_)
            | Phase::Rewriting { .. }
            | Phase::Publishing(_)
            | Phase::Sealing(..)
            | Phase::Repairing(_)
            | Phase::Closing(_) => None,
            Phase::Following { end, .. }
            | Phase::Reconciling(end)
            | Phase::WaitingForChecks(end)
            | Phase::CleaningUp(end)
            | Phase::Ended(end) => Some(end),
        }
    }

    /// The rewrite, once there is one.
    pub fn rewrite(&self) -> Option<&Rewrite<C>> {
        match &self.phase {
            Phase::Validating | Phase::Arming(_) | Phase::Rewriting { .. } => None,
            Phase::Publishing(publication) | Phase::Sealing(publication, _) => {
                Some(&publication.rewrite)
            }
            Phase::Repairing(rewrite) | Phase::Closing(rewrite) => Some(rewrite),
            Phase::Following { end, .. }
            | Phase::Reconciling(end)
            | Phase::WaitingForChecks(end)
            | Phase::CleaningUp(end)
            | Phase::Ended(end) => end.rewrite.as_ref(),
        }
    }

    pub(crate) fn state(&self) -> JobState {
        match &self.phase {
            Phase::Validating | Phase::Arming(_) => JobState::Validating,
            Phase::Rewriting { .. } => JobState::Rewriting,
            Phase::Publishing(_) | Phase::Sealing(..) | Phase::Repairing(_) | Phase::Closing(_) => {
                JobState::Publishing
            }
            Phase::Following { end, .. }
            | Phase::Reconciling(end)
            | Phase::WaitingForChecks(end)
            | Phase::CleaningUp(end) => match end.ending {
                Ending::Completed => JobState::WaitingForChecks,
                ref ending => ending.state(),
            },
            Phase::Ended(end) => end.ending.state(),
        }
    }
}

impl<C: Commit> Restack<C> {
    /// The same job in another phase.
    pub fn at(&self, phase: Phase<C>) -> Self {
        Self { phase, given: self.given.clone(), local: self.local.clone(), ..*self }
    }

    /// The phase that this job enters once it has published `rewrite`.
    pub fn published(&self, rewrite: Rewrite<C>) -> Phase<C> {
        if self.local.is_empty() { Phase::published(rewrite) } else { Phase::following(rewrite) }
    }

    /// What `rewrite` does to the local branches. A layer that has none is given as it is on the remote.
    pub fn as_followed(&self, rewrite: &Rewrite<C>) -> Rewrite<C> {
        let mut here = rewrite.clone();
        for LocalTip { position, from, to } in &self.local {
            here.old[position.index()] = *from;
            here.new[position.index()] = to.unwrap_or(rewrite.new[position.index()]);
        }
        here
    }

    /// The move of each local branch that has somewhere to go. Empty until there is a rewrite.
    pub fn local_moves(&self) -> Vec<Move<C>> {
        let Some(rewrite) = self.rewrite() else { return Vec::new() };
        let leased = |tip: &LocalTip<C>| {
            let to = tip.to.or_else(|| rewrite.new.get(tip.position.index()).copied())?;
            Some(Move::leased(tip.position, tip.from, to))
        };
        self.local.iter().filter_map(leased).filter(Move::changes).collect()
    }
}

impl<C> Phase<C> {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Validating => "validating",
            Self::Arming(_) => "arming",
            Self::Rewriting { .. } => "rewriting",
            Self::Publishing(_) => "publishing",
            Self::Sealing(..) => "sealing",
            Self::Repairing(_) => "repairing",
            Self::Closing(_) => "closing",
            Self::Following { .. } => "following",
            Self::Reconciling(_) => "reconciling",
            Self::WaitingForChecks(_) => "waiting_for_checks",
            Self::CleaningUp(_) => "cleaning_up",
            Self::Ended(_) => "ended",
        }
    }

    /// The phase of a job that has published `rewrite`, and whose local branches have yet to follow.
    pub fn following(rewrite: Rewrite<C>) -> Self {
        let end = End { ending: Ending::Completed, rewrite: Some(rewrite) };
        Self::Following { end, ticket: None }
    }

    /// The phase of a job that has published `rewrite`, and has no local branch left to move.
    pub fn published(rewrite: Rewrite<C>) -> Self {
        Self::Reconciling(End { ending: Ending::Completed, rewrite: Some(rewrite) })
    }

    /// The phase of a job that ends without having moved anything.
    pub fn abandoned(ending: Ending<C>, rewrite: Option<Rewrite<C>>) -> Self {
        Self::CleaningUp(End { ending, rewrite })
    }
}

impl<C> Ending<C> {
    fn state(&self) -> JobState {
        match self {
            Self::Completed => JobState::Completed,
            Self::StaleRefs(_) => JobState::StaleRefs,
            Self::Failed(_) => JobState::Failed,
            Self::Cancelled => JobState::Cancelled,
            Self::Diverged(_) => JobState::Diverged,
        }
    }
}

impl<C> End<C> {
    /// After a divergence the pins are the only refs to the rewritten tips that did not get out.
    pub(crate) fn keeps_pins(&self) -> bool {
        matches!(self.ending, Ending::Diverged(_))
    }
}

impl<C: Commit> End<C> {
    /// The new version of each branch that the job left at, or beneath, its new tip.
    pub fn versions(&self) -> Vec<Version<C>> {
        let carries = |position| match &self.ending {
            Ending::Completed => true,
            Ending::Diverged(seen) => {
                seen.iter().any(|one| one.position == position && one.carries)
            }
            Ending::StaleRefs(_) | Ending::Failed(_) | Ending::Cancelled => false,
        };
        let layers = self.rewrite.iter().flat_map(Rewrite::layers);
        layers.filter(|layer| layer.old != layer.new && carries(layer.position)).collect()
    }
}

impl<C: Commit> Rewrite<C> {
    /// Every layer, changed or not.
    pub fn layers(&self) -> impl Iterator<Item = Version<C>> {
        let branches = Position::number(self.old.iter().zip(&self.new)).skip(1);
        let version = |((position, (&old, &new)), &base)| Version { position, old, new, base };
        branches.zip(&self.new).map(version)
    }

    /// The rewrite that puts the layers back.
    pub fn reversed(&self) -> Self {
        Self { old: self.new.clone(), new: self.old.clone() }
    }

    /// A lease on every layer. The trunk is pinned and never leased, so it is free to move on.
    pub(crate) fn moves(&self) -> impl Iterator<Item = Move<C>> {
        self.layers().map(|layer| Move::leased(layer.position, layer.old, layer.new))
    }
}
