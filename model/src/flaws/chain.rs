//! What the switches do to a batch that is behind another, paused, or on a red base.

use stackwright_core::batch::{Batch, Ending, Link, Phase, Supersession};
use stackwright_core::{
    Answer, Candidate, Commit, Ejection, Facts, Inputs, Job, Lease, Position, Purpose, Request,
    Step, Verdict,
};

use super::{Decision, Next, Switch, edit_transaction};

pub(super) fn distort<C: Commit>(switch: Switch, row: &Batch<C>, facts: &mut Facts<C>) {
    facts.paused &= switch != Switch::IgnorePause;
    let Some(behind) = row.behind() else { return };
    let is_overlooked = match (switch, facts.link) {
        (Switch::LandsOnFailedParent, Link::Broken) => !behind.is_suspect,
        (Switch::EarlyVerdict, Link::Behind) => !behind.is_suspect,
        (Switch::OvertakesSuspect, Link::Behind) => behind.is_suspect,
        _ => false,
    };
    if is_overlooked {
        (facts.link, facts.base) = (Link::First, Some(behind.onto));
    }
}

pub(super) fn alter<C: Commit>(
    switch: Switch,
    decision: &Decision<'_, C>,
    row: &Batch<C>,
    step: Next<C>,
) -> Next<C> {
    match (switch, decision.heard, &step) {
        (Switch::LandsOnFailedParent, ..) if row.behind().is_some() => {
            edit_transaction(step, Purpose::Land, |land| land.moves[0].lease = Lease::Any)
        }
        (Switch::ConflictOnSpeculation, Some((_, Answer::Conflict(conflict))), _) => {
            let ending = Ending::Ejected(conflict.position, Ejection::Conflict(conflict.clone()));
            Step::Write(Job::Batch(row.at(ending.phase())))
        }
        (Switch::GreenReused, ..) => rebuild(decision, row, &step).unwrap_or(step),
        (Switch::NoRescue, _, Step::Draft(..)) if row.rescue().is_some() => Step::Wait,
        _ => step,
    }
}

/// When the chain breaks, a batch that had passed is built again on the real base, and lands as it is.
fn rebuild<C: Commit>(
    decision: &Decision<'_, C>,
    row: &Batch<C>,
    step: &Next<C>,
) -> Option<Next<C>> {
    // A sound row that is being built says that the base has failed only during a rescue.
    let is_rebuilt = matches!(row.phase, Phase::Building(_))
        && row.slot.is_some_and(|it| it.failed == Some(Position::BASE) && it.rescues == 0);
    match (&row.phase, decision.heard?.1, step) {
        (Phase::Checking { trial, started: true, .. }, Answer::Facts(facts), _)
            if facts.link == Link::Broken =>
        {
            let inputs = Inputs { base: facts.base?, rules: facts.rules };
            let heads = (1..).map(Position).zip(row.heads.iter().copied());
            let mut draft = row.at(Phase::Building(Candidate::unbuilt(
                inputs,
                heads,
                facts,
                row.settings.method,
            )));
            let slot = draft.slot.as_mut()?;
            (slot.behind, slot.failed) = (None, Some(Position::BASE));
            Some(Step::Draft(
                Job::Batch(draft),
                Request::ReadChecks(vec![trial.candidate.commit()]),
            ))
        }
        (Phase::Building(candidate), Answer::Checks(checks), _) => {
            Some(match checks.first()?.verdict(1) {
                Verdict::Green => Step::Send(row.stage(candidate)),
                Verdict::Pending => Step::Wait,
                Verdict::Red => Step::Write(Job::Batch(
                    row.at(Ending::Superseded(Supersession::ChainBroken).phase()),
                )),
            })
        }
        (_, _, Step::Write(Job::Batch(Batch { phase: Phase::Checking { trial, .. }, .. })))
            if is_rebuilt =>
        {
            Some(Step::Write(Job::Batch(row.at(Phase::Landing(trial.clone())))))
        }
        _ => None,
    }
}
