//! What the switches do to a restack.

use stackwright_core::restack::{Ending, Phase, Restack};
use stackwright_core::{
    Answer, Commit, Host, Job, Lease, Purpose, Raced, Request, Stale, Step, Transaction,
};

use super::{Decision, Next, Switch, edit_transaction};

fn is_at_target<C: Commit>(transaction: &Transaction<C>, raced: &Raced<C>) -> bool {
    transaction
        .moves
        .iter()
        .any(|one| one.position == raced.position && Some(one.to) == raced.actual)
}

pub(super) fn passes_for_receipt<C: Commit>(
    switch: Switch,
    publish: &Transaction<C>,
    stale: &Stale<C>,
) -> bool {
    let lenient = if switch == Switch::SubsetReceipt {
        stale.branches.iter().all(|raced| is_at_target(publish, raced))
    } else {
        stale.branches.len() == publish.moves.iter().filter(|one| one.changes()).count()
    };
    lenient && publish.purpose == Purpose::Publish && !stale.branches.is_empty()
}

pub(super) fn alter<C: Commit>(
    switch: Switch,
    decision: &Decision<'_, C>,
    row: &Restack<C>,
    step: Next<C>,
) -> Next<C> {
    let write = |phase| Step::Write(Job::Restack(row.at(phase)));
    match (switch, step) {
        (Switch::AuthorizeOnce, Step::Send(Request::Authorize)) => {
            decision.pretend(decision.row, &Request::Authorize, Answer::Authorized(true))
        }
        (Switch::RebaseOnRetry, Step::Send(Request::Rewrite { tips, .. })) => {
            Step::Send(Request::Rewrite { tips, lease: None })
        }
        (Switch::UnguardedRewrite, Step::Send(Request::Rewrite { lease: Some(_), .. })) => {
            Step::Send(Request::ReadPins)
        }
        (Switch::UnguardedRewrite | Switch::ReusablePins, step) => {
            match (&row.phase, decision.heard) {
                (
                    Phase::Rewriting { pins, .. },
                    Some((_, Answer::ReadBack { pins: Some(now), .. })),
                ) if now.tips == pins.tips => {
                    let lease = (switch == Switch::ReusablePins).then(|| now.clone());
                    Step::Send(Request::Rewrite { tips: pins.tips.clone(), lease })
                }
                _ => step,
            }
        }
        (Switch::PushLoop, step) => push_loop(decision, row, step),
        (Switch::NoLease, step) => edit_transaction(step, Purpose::Publish, |publish| {
            publish.moves.retain(|one| one.changes());
            publish.moves.iter_mut().for_each(|one| one.lease = Lease::Any);
        }),
        (Switch::UnarmedOutcome, Step::Draft(draft, arm @ Request::Arm { .. })) => match &draft {
            // The row needs an armed object, and nothing will lease it.
            Job::Restack(Restack { phase: Phase::Arming(pins), .. }) => {
                decision.pretend(&draft, &arm, Answer::Armed(pins.ticket))
            }
            _ => Step::Draft(draft, arm),
        },
        (Switch::UnarmedOutcome, step) => {
            [Purpose::Publish, Purpose::Seal].into_iter().fold(step, |step, purpose| {
                edit_transaction(step, purpose, |one| {
                    one.outcome.iter_mut().for_each(|outcome| outcome.lease = Lease::Absent)
                })
            })
        }
        (Switch::TrustOutcomeRef, step) => match (&row.phase, decision.heard) {
            (Phase::Sealing(..), Some((request, answer @ Answer::Refs(_)))) => {
                let trusting = Job::Restack(Restack { host: Host::Atomic, ..row.clone() });
                match decision.pretend(&trusting, request, answer.clone()) {
                    Step::Write(Job::Restack(next)) => write(next.phase),
                    other => other,
                }
            }
            _ => step,
        },
        (
            Switch::NoRollForward,
            Step::Send(Request::Transact(Transaction { purpose: Purpose::Repair, .. })),
        ) => write(Phase::abandoned(Ending::StaleRefs(Vec::new()), row.rewrite().cloned())),
        (Switch::NoClose, step) => {
            edit_transaction(step, Purpose::Repair, |repair| repair.outcome = None)
        }
        (Switch::PublishWithoutOutcome, step) => {
            edit_transaction(step, Purpose::Publish, |publish| publish.outcome = None)
        }
        (
            Switch::RestackWithoutSeal,
            Step::Write(Job::Restack(Restack {
                phase: Phase::Sealing(publication, ending), ..
            })),
        ) => write(Phase::abandoned(ending, Some(publication.rewrite))),
        (_, step) => step,
    }
}

/// Sends the publish one branch at a time. The last branch takes the outcome ref with it.
fn push_loop<C: Commit>(decision: &Decision<'_, C>, row: &Restack<C>, step: Next<C>) -> Next<C> {
    let (Phase::Publishing(_), Step::Send(Request::Transact(mut whole))) =
        (&row.phase, decision.pretend(decision.row, &Request::Authorize, Answer::Authorized(true)))
    else {
        return step;
    };
    let done = match (decision.heard, &step) {
        (_, Step::Send(Request::Transact(_))) => None,
        (Some((Request::Transact(part), Answer::Done)), _) => part.moves.first(),
        (Some((Request::Transact(part), Answer::Stale(stale))), _)
            if stale.branches.iter().any(|raced| is_at_target(part, raced)) =>
        {
            part.moves.first()
        }
        _ => return step,
    };
    whole.moves.retain(|one| one.changes() && done.is_none_or(|done| one.position > done.position));
    match whole.moves.len() {
        0 => return step,
        1 => {}
        _ => whole.outcome = None,
    }
    whole.moves.truncate(1);
    Step::Send(Request::Transact(whole))
}
