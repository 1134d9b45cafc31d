//! Moving the local branches after a publish on a remote: all of them, or none.

use super::{End, Phase, Restack};
use crate::{Answer, Commit, Move, Raced, Request, Step};

type Next<C> = Step<Phase<C>, C>;

pub(super) fn begin<C: Commit>(
    row: &Restack<C>,
    end: &End<C>,
    ticket: Option<C>,
    cancelled: bool,
) -> Next<C> {
    let Some(ticket) = ticket else { return Step::Send(Request::ReadPins) };
    let follow = Request::Follow { moves: row.local_moves(), ticket };
    if cancelled {
        // The draft has gone on already, so a refusal does not hold the job up.
        Step::Draft(Phase::Reconciling(end.clone()), follow)
    } else {
        Step::Send(follow)
    }
}

/// The ticket is stored before it is leased. Otherwise an outdated worker could read, and lease,
/// one that a late request created after clean-up.
pub(super) fn after_read<C: Commit>(end: &End<C>, answer: Answer<C>) -> Next<C> {
    match answer {
        Answer::ReadBack { pins: Some(pins), .. } => {
            Step::Write(Phase::Following { end: end.clone(), ticket: Some(pins.ticket) })
        }
        Answer::ReadBack { pins: None, .. } => Step::Write(Phase::Reconciling(end.clone())),
        _ => Step::Wait,
    }
}

pub(super) fn after_follow<C: Commit>(
    end: &End<C>,
    moves: &[Move<C>],
    ticket: C,
    answer: Answer<C>,
) -> Next<C> {
    let go_on = Step::Write(Phase::Reconciling(end.clone()));
    match answer {
        Answer::Stale(stale) if stale.branches.iter().all(|raced| needs_no_move(moves, raced)) => {
            let held = |one: &Move<C>| stale.branches.iter().all(|it| it.position != one.position);
            let moves = moves.iter().copied().filter(held).collect();
            Step::Send(Request::Follow { moves, ticket })
        }
        // Giving up deletes the ticket too, or a late copy could still move the branches.
        Answer::Stale(_) | Answer::Refused(_) if !moves.is_empty() => {
            Step::Send(Request::Follow { moves: Vec::new(), ticket })
        }
        Answer::Done | Answer::PinsMoved | Answer::Stale(_) | Answer::Refused(_) => go_on,
        _ => Step::Wait,
    }
}

/// Whether the branch was deleted, or is at its target already.
fn needs_no_move<C: Commit>(moves: &[Move<C>], raced: &Raced<C>) -> bool {
    let is_target = |tip| moves.iter().any(|one| (one.position, one.to) == (raced.position, tip));
    raced.actual.is_none_or(is_target)
}
