//! The safety properties, judged from what really happened.
//!
//! The judge keeps its own history of each job and never asks the core whether something worked.
//! It is generic over the commit id: the model feeds it abstract facts, and the simulator feeds a
//! second copy with refs, parents and trees read from the real repository.

mod landing;
mod publication;

use stackwright_core::{
    Answer, Call, Commit, Host, Job, Lease, Mark, Move, Pass, Position, Purpose, Raced, Request,
};

use crate::property::{Findings, Property, Sometimes};
use landing::Landings;
use publication::Publication;

/// Ground truth about one job's surroundings.
pub trait Evidence<C> {
    /// What holds the public refs.
    fn host(&self) -> Host;
    /// Where one of the job's branches is now.
    fn tip(&self, position: Position) -> C;
    /// Whether the forge shows one of the job's pull requests as merged.
    fn is_merged(&self, position: Position) -> bool;
    /// Whether `tip` is `commit` or descends from it.
    fn contains(&self, tip: C, commit: C) -> bool;
    /// Whether `tip`'s tree has every change in `head`'s.
    fn includes(&self, tip: C, head: C) -> bool;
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

/// What a pass has been told about its right to publish or land.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Vetting {
    valid: bool,
    heads_current: bool,
}

/// The judge's history of one job.
#[derive(Clone, Debug, Hash)]
pub struct Ledger<C>(History<C>);

#[derive(Clone, Debug, Hash)]
enum History<C> {
    Restack(Publication<C>),
    Lands(Landings<C>),
}

fn is_decided<C>(row: &Job<C>) -> bool {
    match row {
        Job::Restack(row) => row.end().is_some(),
        Job::Merge(row) => row.ending().is_some(),
        Job::Batch(row) => row.ending().is_some(),
    }
}

/// The `sometimes` property that a terminal state shows.
fn ending<C>(row: &Job<C>) -> Option<Sometimes> {
    Some(match row.state() {
        "completed" => Sometimes::EndsCompleted,
        "stale_refs" => Sometimes::EndsStaleRefs,
        "failed" => Sometimes::EndsFailed,
        "cancelled" => Sometimes::EndsCancelled,
        "diverged" => Sometimes::EndsDiverged,
        "stopped" => Sometimes::EndsStopped,
        "merged" => Sometimes::ReachesMerged,
        "ejected" => Sometimes::ReachesEjected,
        "superseded" => Sometimes::ReachesSuperseded,
        _ => return None,
    })
}

impl<C: Commit> Ledger<C> {
    /// The empty history of a job that has just been admitted.
    pub fn new(row: &Job<C>) -> Self {
        Self(match row {
            Job::Restack(_) => History::Restack(Publication::default()),
            Job::Merge(row) => History::Lands(Landings::new(Some(row.through))),
            Job::Batch(_) => History::Lands(Landings::new(None)),
        })
    }

    /// A request left the job's pins at `tips`, which they were not at before.
    pub fn pins_changed(&mut self, request: &Request<C>, tips: &[C], findings: &mut Findings) {
        if let History::Restack(publication) = &mut self.0 {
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
            History::Restack(publication) => {
                publication.moved(moves, torn, evidence.host(), findings)
            }
            History::Lands(landings) => landings.moved(moves, evidence, findings),
        }
        self.review(row, evidence.host(), findings);
    }

    /// Something other than the job moved one of its branches.
    pub fn pushed(&mut self, position: Position, evidence: &impl Evidence<C>) {
        match &mut self.0 {
            History::Restack(publication) => publication.pushed(position, evidence),
            History::Lands(landings) => landings.look_at_base(evidence),
        }
    }

    /// A worker replaced the row.
    pub fn written(
        &mut self,
        before: &Job<C>,
        after: &Job<C>,
        evidence: &impl Evidence<C>,
        findings: &mut Findings,
    ) {
        let kept = before.state() == after.state() && (after.has_ended() || !before.has_ended());
        findings.require(Property::TerminalIsFinal, kept || ending(before).is_none());
        if let Some(ending) = ending(after) {
            findings.note(ending, after.has_ended());
        }
        findings.note(Sometimes::ReachesBlocked, after.state() == "blocked");
        match &mut self.0 {
            History::Restack(publication) => publication.look_at_branches(evidence),
            History::Lands(landings) => landings.written(before, after, evidence, findings),
        }
        self.review(after, evidence.host(), findings);
    }

    fn review(&self, row: &Job<C>, host: Host, findings: &mut Findings) {
        match (&self.0, row) {
            (History::Restack(publication), Job::Restack(row)) => publication.review(row, findings),
            (History::Lands(landings), row) => landings.review(row, host, findings),
            (History::Restack(_), Job::Merge(_) | Job::Batch(_)) => {
                unreachable!("a job never changes its kind")
            }
        }
    }

    /// Whether the job has ever moved a branch.
    pub(crate) fn has_moved_a_branch(&self) -> bool {
        match &self.0 {
            History::Restack(publication) => publication.has_moved_a_branch(),
            History::Lands(landings) => landings.has_moved_a_branch(),
        }
    }
}

/// A worker is about to be given `answer`. Returns whether a success would be an exact receipt, if
/// the answer is a stale one.
pub fn hearing<C: Commit>(
    pass: &Pass<Job<C>, C>,
    answer: &Answer<C>,
    vetting: &mut Vetting,
) -> Option<bool> {
    match (answer, &pass.call) {
        (Answer::Authorized(valid), _) => *vetting = Vetting { valid: *valid, heads_current: true },
        (Answer::Facts(facts), _) => *vetting = landing::vet(&pass.record.row, facts),
        (Answer::Stale(stale), Call::Send(Request::Transact(sent))) => {
            let changed = || sent.moves.iter().filter(|one| one.lease != Lease::At(one.to));
            let listed = |one: &Move<C>| {
                stale.branches.contains(&Raced { position: one.position, actual: Some(one.to) })
            };
            return Some(changed().count() == stale.branches.len() && changed().all(listed));
        }
        _ => {}
    }
    None
}

/// A worker has decided on its next call. `exact` is from [`hearing`].
pub fn decided<C: Commit>(
    pass: &Pass<Job<C>, C>,
    exact: Option<bool>,
    vetting: &mut Vetting,
    findings: &mut Findings,
) {
    match &pass.call {
        Call::Send(Request::Transact(transaction))
            if matches!(transaction.purpose, Purpose::Publish | Purpose::Land) =>
        {
            findings.require(Property::ValidAtDecision, vetting.valid);
            findings.require(
                Property::LandsCurrentHeads,
                vetting.heads_current || transaction.purpose != Purpose::Land,
            );
        }
        Call::Write => {
            let success =
                matches!(pass.record.row.state(), "waiting_for_checks" | "recording" | "merged");
            if let Some(exact) = exact.filter(|_| success) {
                findings.require(Property::ReceiptIsExact, exact);
                findings.note(Sometimes::ReceiptAccepted, true);
            }
            *vetting = Vetting::default();
        }
        Call::Send(_) | Call::Reserve => {}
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
