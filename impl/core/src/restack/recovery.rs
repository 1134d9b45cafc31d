//! Finding out what became of a publish that gave no receipt.

use super::{End, Ending, Phase, Publication, Restack, Rewrite};
use crate::{Commit, Host, Mark, Move, Purpose, Refs, Request, Sighting, Step, Transaction};

pub(super) fn read_refs<C: Commit>(rewrite: &Rewrite<C>) -> Request<C> {
    Request::ReadRefs {
        round: 0,
        branches: rewrite.layers().map(|one| (one.position, one.new)).collect(),
    }
}

/// The changed branches, sorted by where they are.
struct Survey<C> {
    old: Vec<Move<C>>,
    carrying: usize,
    foreign: usize,
}

fn survey<C: Commit>(rewrite: &Rewrite<C>, seen: &[Sighting<C>]) -> Survey<C> {
    let mut survey = Survey { old: Vec::new(), carrying: 0, foreign: 0 };
    for (layer, seen) in rewrite.layers().zip(seen).filter(|(layer, _)| layer.old != layer.new) {
        // Tested first, because an old tip can descend from a new one that only dropped commits.
        if seen.tip == Some(layer.old) {
            survey.old.push(Move::leased(layer.position, layer.old, layer.new));
        } else if seen.carries {
            survey.carrying += 1;
        } else {
            survey.foreign += 1;
        }
    }
    survey
}

pub(super) fn after_seal<C: Commit>(
    row: &Restack<C>,
    Publication { rewrite, armed }: &Publication<C>,
    ending: &Ending<C>,
    refs: &Refs<C>,
) -> Step<Phase<C>, C> {
    let published = refs.outcome.is_some_and(|outcome| outcome.mark == Mark::Published);
    let untouched = match (row.host, refs.outcome) {
        (_, Some(outcome)) if outcome.object == *armed => return Step::Wait,
        (Host::Atomic, Some(_)) if published => {
            return Step::Write(row.published(rewrite.clone()));
        }
        (Host::Atomic, Some(_)) => true,
        // Here the outcome ref only fences. The branches decide, as they must if it was deleted.
        (Host::Unfenced, _) | (Host::Atomic, None) => {
            !published && survey(rewrite, &refs.branches).carrying == 0
        }
    };
    Step::Write(if untouched {
        Phase::abandoned(ending.clone(), Some(rewrite.clone()))
    } else {
        Phase::Repairing(rewrite.clone())
    })
}

pub(super) fn repair<C: Commit>(rewrite: &Rewrite<C>, refs: &Refs<C>) -> Step<Phase<C>, C> {
    let Survey { old, foreign, .. } = survey(rewrite, &refs.branches);
    // An armed outcome ref here was created by a late request after clean-up, and fences nothing.
    let open =
        refs.outcome.filter(|outcome| matches!(outcome.mark, Mark::Published | Mark::Sealed));
    match open {
        Some(outcome) if !old.is_empty() && foreign == 0 => Step::Send(Request::Transact(
            Transaction::deciding(Purpose::Repair, old, 0, outcome.object),
        )),
        Some(_) | None => Step::Write(Phase::Closing(rewrite.clone())),
    }
}

pub(super) fn after_close<C: Commit>(
    row: &Restack<C>,
    rewrite: &Rewrite<C>,
    refs: Refs<C>,
) -> Step<Phase<C>, C> {
    if refs.outcome.is_some_and(|outcome| outcome.mark != Mark::Closed) {
        return Step::Wait;
    }
    let Survey { old, foreign, .. } = survey(rewrite, &refs.branches);
    Step::Write(if old.is_empty() && foreign == 0 {
        row.published(rewrite.clone())
    } else {
        let ending = Ending::Diverged(refs.branches);
        Phase::Reconciling(End { ending, rewrite: Some(rewrite.clone()) })
    })
}
