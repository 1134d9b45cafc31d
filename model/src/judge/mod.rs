//! The safety properties, judged from what really happened.
//!
//! The judge keeps its own history of each job and never asks the core whether something worked.
//! It is generic over the commit id: the model feeds it abstract facts, and the simulator feeds a
//! second copy with refs, parents and trees read from the real repository.

mod causes;
mod content;
mod decision;
mod duties;
mod following;
mod landing;
mod publication;
mod reading;

use stackwright_core::{
    Answer, Commit, Host, Job, Mark, Position, Purpose, Request, batch, merge, restack,
};

use crate::content::Files;
use crate::property::{Findings, Property, Sometimes};
pub use content::{Duty, Piece, Work, restacked};
pub use decision::{Decision, Heard, Next, Preconditions};
use landing::Landings;
use publication::Publication;

/// Ground truth about one job's surroundings.
pub trait Evidence<C> {
    /// What holds the public refs.
    fn host(&self) -> Host;
    /// Where one of the job's branches is now.
    fn tip(&self, position: Position) -> C;
    /// How many branches the job has, its base included.
    fn branches(&self) -> usize;
    /// Where the local branch of one of its layers is, if there is one.
    fn local_tip(&self, position: Position) -> Option<C>;
    /// Whether someone has asked to cancel the job.
    fn is_cancelled(&self) -> bool;
    /// The queue entry of one of a batch's members.
    fn entry(&self, position: Position) -> Option<EntryFacts<C>>;
    /// How many pull request versions the job has recorded.
    fn versions(&self) -> usize;
    /// Whether the forge shows one of the job's pull requests as merged.
    fn is_merged(&self, position: Position) -> bool;
    /// Whether `tip` is `commit` or descends from it.
    fn contains(&self, tip: C, commit: C) -> bool;
    /// A commit's parents, the first first.
    fn parents(&self, commit: C) -> Vec<C>;
    /// A commit's tree.
    fn files(&self, commit: C) -> Files;
    /// The commits that are the own work of a member or layer with this head, and that `base` lacks.
    fn landing_work(&self, at: Position, head: C, base: C) -> Vec<Piece<C>>;
    /// The commits that are a layer's own work, when the stack is at `tips`.
    fn layer_work(&self, tips: &[C], at: Position) -> Vec<Piece<C>>;
    /// Whether each entry that a member is built on has landed, or is one of the `earlier` members.
    fn has_parents(&self, member: Position, earlier: &[Position]) -> bool;
    /// Whether these members can land without passing an older entry of their priority.
    fn are_in_turn(&self, members: &[Position]) -> bool;
    /// Whether a commit's tree deserves to pass.
    fn is_green(&self, commit: C) -> bool;
    /// Whether a run of checks passed on this commit, with the tree it has, under these rules or later ones.
    fn has_passed(&self, commit: C, rules: u64) -> bool;
    /// How many runs on this commit looked red though it is green.
    fn flakes(&self, commit: C) -> usize;
}

/// A branch that really moved.
#[derive(Clone, Copy, Debug)]
pub struct Moved<C> {
    /// The branch.
    pub position: Position,
    /// Where it was.
    pub from: C,
    /// Where it is.
    pub to: C,
}

/// How an entry left its queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Departure {
    /// As merged.
    Merged,
    /// As at fault.
    Ejected,
    /// As withdrawn or changed.
    Removed,
}

/// A queue entry, as the store has it and as it really fared.
#[derive(Clone, Copy, Debug)]
pub struct EntryFacts<C> {
    /// The tip that was queued.
    pub head: C,
    /// `None` while it is in the queue.
    pub departure: Option<Departure>,
    /// Whether someone withdrew it while it was in a batch.
    pub withdrawn: bool,
    /// Whether a landing of any batch has put it on the base.
    pub landed: bool,
}

/// The judge's history of one job.
#[derive(Clone, Debug, Hash)]
pub struct History<C>(Kind<C>);

#[derive(Clone, Debug, Hash)]
enum Kind<C> {
    Restack(Publication<C>),
    Lands(Landings<C>),
}

pub(crate) fn is_decided<C>(row: &Job<C>) -> bool {
    match row {
        Job::Restack(row) => row.end().is_some(),
        Job::Merge(row) => row.ending().is_some(),
        Job::Batch(row) => row.ending().is_some(),
    }
}

/// The `sometimes` property that a terminal state shows.
fn ending<C>(row: &Job<C>) -> Option<Sometimes> {
    Some(match row {
        Job::Restack(restack) => match restack.end()?.ending {
            restack::Ending::Completed if !row.has_ended() => return None,
            restack::Ending::Completed => Sometimes::EndsCompleted,
            restack::Ending::StaleRefs(_) => Sometimes::EndsStaleRefs,
            restack::Ending::Failed(_) => Sometimes::EndsFailed,
            restack::Ending::Cancelled => Sometimes::EndsCancelled,
            restack::Ending::Diverged(_) => Sometimes::EndsDiverged,
        },
        Job::Merge(row) => match row.ending()? {
            merge::Ending::Completed => Sometimes::EndsCompleted,
            merge::Ending::Stopped(_) => Sometimes::EndsStopped,
        },
        Job::Batch(row) => match row.ending()? {
            batch::Ending::Merged(_) => Sometimes::ReachesMerged,
            batch::Ending::Ejected(..) => Sometimes::ReachesEjected,
            batch::Ending::Superseded(_) => Sometimes::ReachesSuperseded,
        },
    })
}

impl<C: Commit> History<C> {
    /// The empty history of a job. It is to be shown its admission next.
    pub fn new(row: &Job<C>) -> Self {
        Self(match row {
            Job::Restack(row) => Kind::Restack(Publication::new(row)),
            Job::Merge(row) => Kind::Lands(Landings::new(Some(row.through))),
            Job::Batch(_) => Kind::Lands(Landings::new(None)),
        })
    }

    /// The job has been admitted.
    pub fn admitted(&mut self, evidence: &impl Evidence<C>) {
        match &mut self.0 {
            Kind::Restack(publication) => publication.admitted(evidence),
            Kind::Lands(landings) => landings.look_at_base(evidence),
        }
    }

    /// The job moved these local branches, while the store held `row`.
    pub fn followed(
        &mut self,
        row: &Job<C>,
        moves: &[Moved<C>],
        evidence: &impl Evidence<C>,
        findings: &mut Findings,
    ) {
        match (&mut self.0, row) {
            (Kind::Restack(Publication { following, rewritten, .. }), Job::Restack(row)) => {
                following.moved(row, moves, rewritten, evidence, findings)
            }
            _ => findings.require(Property::LocalBranchesFollow, false),
        }
    }

    /// Something other than the job moved a local branch.
    pub fn moved_locally(&mut self, evidence: &impl Evidence<C>) {
        if let Kind::Restack(Publication { following, rewritten, .. }) = &mut self.0 {
            following.look(rewritten, evidence);
        }
    }

    /// The members or layers that the job has put on its base.
    pub fn landed(&self) -> Vec<Position> {
        match &self.0 {
            Kind::Restack(_) => Vec::new(),
            Kind::Lands(landings) => landings.landed().collect(),
        }
    }

    /// A request left the job's pins at `tips`, which they were not at before.
    pub fn pins_changed(&mut self, request: &Request<C>, tips: &[C], findings: &mut Findings) {
        if let Kind::Restack(publication) = &mut self.0 {
            publication.pins_changed(matches!(request, Request::Rewrite { .. }), tips, findings);
        }
    }

    /// One of the job's transactions moved these branches, while the store held `row`.
    pub fn moved(
        &mut self,
        row: &Job<C>,
        moves: &[Moved<C>],
        torn: bool,
        evidence: &impl Evidence<C>,
        findings: &mut Findings,
    ) {
        findings.require(Property::QuietAfterEnd, moves.is_empty() || !is_decided(row));
        match &mut self.0 {
            Kind::Restack(publication) => publication.moved(moves, torn, evidence.host(), findings),
            Kind::Lands(landings) => landings.moved(moves, evidence, findings),
        }
        self.review(row, evidence.host(), findings);
    }

    /// Something other than the job moved one of its branches.
    pub fn pushed(&mut self, position: Position, evidence: &impl Evidence<C>) {
        match &mut self.0 {
            Kind::Restack(publication) => publication.pushed(position, evidence),
            Kind::Lands(landings) => landings.pushed(position, evidence),
        }
    }

    /// A worker replaced the row, and if that ended a batch, the store has released its entries.
    pub fn written(
        &mut self,
        before: &Job<C>,
        after: &Job<C>,
        evidence: &impl Evidence<C>,
        findings: &mut Findings,
    ) {
        let kept = ending(before) == ending(after) && (after.has_ended() || !before.has_ended());
        findings.require(Property::TerminalIsFinal, kept || ending(before).is_none());
        if let Some(ending) = ending(after) {
            findings.note(ending, after.has_ended());
        }
        findings.note(
            Sometimes::ReachesBlocked,
            matches!(after, Job::Batch(batch::Batch { phase: batch::Phase::Blocked { .. }, .. })),
        );
        match (&mut self.0, after) {
            (Kind::Restack(publication), Job::Restack(row)) => {
                publication.written(row, evidence, findings)
            }
            (Kind::Lands(landings), _) => landings.written(before, after, evidence, findings),
            (Kind::Restack(_), Job::Merge(_) | Job::Batch(_)) => {
                unreachable!("a job never changes its kind")
            }
        }
        self.review(after, evidence.host(), findings);
    }

    fn review(&self, row: &Job<C>, host: Host, findings: &mut Findings) {
        match (&self.0, row) {
            (Kind::Restack(publication), Job::Restack(row)) => publication.review(row, findings),
            (Kind::Lands(landings), row) => landings.review(row, host, findings),
            (Kind::Restack(_), Job::Merge(_) | Job::Batch(_)) => {
                unreachable!("a job never changes its kind")
            }
        }
    }

    /// Whether the job has ever moved a branch.
    pub(crate) fn has_moved_a_branch(&self) -> bool {
        match &self.0 {
            Kind::Restack(publication) => publication.has_moved_a_branch(),
            Kind::Lands(landings) => landings.has_moved_a_branch(),
        }
    }
}

/// A request has been served.
pub fn served<C>(request: &Request<C>, answer: &Answer<C>, findings: &mut Findings) {
    if let (Request::Transact(transaction), Answer::Stale(stale)) = (request, answer) {
        let publishes = matches!(transaction.purpose, Purpose::Publish | Purpose::Land);
        let only_the_seal = stale.branches.is_empty() && stale.outcome == Some(Mark::Sealed);
        findings.note(Sometimes::SealBlocksPublish, publishes && only_the_seal);
        findings.note(
            Sometimes::SealLoses,
            transaction.purpose == Purpose::Seal && stale.outcome == Some(Mark::Published),
        );
    }
}

/// `claims` has each pull request once for each active job or entry that holds it.
pub fn claimed<B: Ord>(mut claims: Vec<B>, findings: &mut Findings) {
    claims.sort_unstable();
    findings.require(Property::OneOwnerPerPr, claims.windows(2).all(|pair| pair[0] != pair[1]));
}
