//! Which decision each phase of a batch calls for.

use super::building::{build, building, inherited, inheriting, staging};
use super::checking::checking;
use super::landing::{give_way, landing, leading, sealing};
use super::{Batch, Bisection, Block, Ending, Hold, Link, Phase, Retreat, Supersession};
use crate::{
    Answer, Candidate, Circumstances, Commit, EntryResult, Facts, Inputs, MAX_BATCH, Protocol,
    Request, Step, Transaction, Verdict,
};

/// The hardened merge queue.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct BatchProtocol;

pub(super) type Next<C> = Step<Phase<C>, C>;

impl<C: Commit> Protocol<C> for BatchProtocol {
    type Row = Batch<C>;

    fn begin(&self, row: &Batch<C>, now: Circumstances) -> Step<Batch<C>, C> {
        let next = match &row.phase {
            Phase::Blocked { block, announced: false, .. } => {
                let blocked = |(position, _)| (position, EntryResult::Blocked(block.clone()));
                Step::Send(Request::Settle(row.members().map(blocked).collect()))
            }
            Phase::Staging
            | Phase::Building(_)
            | Phase::Deferred
            | Phase::Checking { .. }
            | Phase::Leading(_)
            | Phase::Landing(_)
            | Phase::Blocked { .. } => {
                if now.cancelled {
                    supersede(row, Supersession::Cancelled)
                } else {
                    Step::Send(Request::Inspect)
                }
            }
            Phase::Sealing(trial, _) => {
                Step::Send(Request::Transact(Transaction::seal(0, trial.armed)))
            }
            Phase::Restoring(candidate, _) => Step::Send(candidate.read_leaders(0)),
            Phase::Settling(ending) => Step::Send(Request::Settle(ending.results())),
            Phase::CleaningUp(_) => Step::Send(Request::CleanUp { keep_pins: false }),
            Phase::Ended(_) => Step::Wait,
        };
        next.map(|phase| advance(row, phase))
    }

    fn resume(
        &self,
        row: &Batch<C>,
        request: &Request<C>,
        mut answer: Answer<C>,
        now: Circumstances,
    ) -> Step<Batch<C>, C> {
        let mut hold = row.hold;
        if let Answer::Facts(facts) = &mut answer {
            hold = match facts.link {
                Link::Broken => Some(Hold::Leaving),
                Link::First | Link::Behind if facts.paused => Some(Hold::Paused),
                Link::Behind => Some(Hold::Waiting),
                Link::First => None,
            };
            // Until its turn, its base is the one that it expects, wherever the branch is.
            if let Some(behind) = row.behind().filter(|_| facts.link != Link::First) {
                facts.base = Some(behind.onto);
            }
        }
        if hold == Some(Hold::Leaving) {
            return leave(row, &answer);
        }
        let next = match (&row.phase, answer) {
            (Phase::Building(candidate), answer) if inherited(row, candidate.inputs).is_some() => {
                inheriting(candidate, request, answer)
            }
            (_, Answer::NoReply) => Step::Wait,
            (Phase::Staging | Phase::Deferred, Answer::Facts(facts)) => staging(row, &facts),
            (Phase::Building(candidate), answer) => building(row, candidate, answer),
            (Phase::Checking { trial, bisection, started }, answer) => {
                checking(row, trial, *bisection, *started, answer, now)
            }
            (Phase::Landing(trial), answer) => landing(row, trial, request, answer),
            (Phase::Leading(trial), answer) => leading(row, trial, answer),
            (Phase::Sealing(trial, retreat), Answer::Refs(refs)) => {
                sealing(row, trial, retreat, &refs)
            }
            (Phase::Restoring(candidate, retreat), Answer::Refs(refs)) => {
                candidate.restore(0, &refs).map_or_else(|| give_way(candidate, retreat), Step::Send)
            }
            (Phase::Restoring(..), Answer::Refused(_)) => Step::Wait,
            (Phase::Restoring(candidate, _), _) => Step::Send(candidate.read_leaders(0)),
            (Phase::Sealing(trial, _), _) => Step::Send(trial.candidate.read_landing(0)),
            (Phase::Blocked { inputs, block, .. }, Answer::Done) => Step::Write(Phase::Blocked {
                inputs: *inputs,
                block: block.clone(),
                announced: true,
            }),
            (Phase::Blocked { inputs, .. }, Answer::Facts(facts)) => blocked(row, *inputs, &facts),
            (Phase::Settling(ending), Answer::Done) => {
                Step::Write(Phase::CleaningUp(ending.clone()))
            }
            (Phase::CleaningUp(ending), Answer::Done) => Step::Write(Phase::Ended(ending.clone())),
            (
                Phase::Staging
                | Phase::Deferred
                | Phase::Blocked { .. }
                | Phase::Settling(_)
                | Phase::CleaningUp(_)
                | Phase::Ended(_),
                _,
            ) => Step::Wait,
        };
        match next {
            Step::Send(request) if hold != row.hold => {
                Step::Draft(Batch { hold, ..row.clone() }, request)
            }
            // The queue can then land it without waiting for slower checks ahead.
            Step::Write(ref phase @ Phase::Checking { ref trial, .. }) if *phase == row.phase => {
                Step::Write(Batch {
                    tested: Some(trial.tested(Verdict::Green)),
                    ..row.at(phase.clone())
                })
            }
            Step::Draft(phase, request) => {
                Step::Draft(Batch { hold, ..advance(row, phase) }, request)
            }
            next => next.map(|phase| advance(row, phase)),
        }
    }
}

/// Makes way, because the chain has broken. Its result may still count, so it reads that first.
fn leave<C: Commit>(row: &Batch<C>, answer: &Answer<C>) -> Step<Batch<C>, C> {
    let broken = supersede(row, Supersession::ChainBroken).map(|phase| advance(row, phase));
    let Phase::Checking { trial, bisection, started } = &row.phase else { return broken };
    let verdict = match (bisection, answer) {
        // What is built without a suspect cannot land unless that is ejected.
        _ if row.behind().is_none_or(|behind| behind.is_suspect) => return broken,
        (Bisection::Whole { .. }, Answer::Facts(_)) if *started => {
            let draft = Batch { hold: Some(Hold::Leaving), ..row.clone() };
            return Step::Draft(draft, Request::ReadChecks(vec![trial.candidate.commit()]));
        }
        (Bisection::Whole { .. }, Answer::Checks(all)) => {
            all.first().map_or(Verdict::Pending, |it| it.verdict(1))
        }
        (Bisection::Whole { .. }, _) => Verdict::Pending,
        _ => Verdict::Red,
    };
    broken.map(|next| Batch { tested: Some(trial.tested(verdict)), ..next })
}

/// The row in its next phase, with what that shows noted.
fn advance<C: Commit>(row: &Batch<C>, phase: Phase<C>) -> Batch<C> {
    let mut next = row.at(phase);
    match (&row.phase, next.ending()) {
        (Phase::Checking { trial, bisection, .. }, Some(Ending::Superseded(why))) => {
            let verdict = match (why, bisection) {
                (Supersession::Cancelled, Bisection::Whole { .. }) => Some(Verdict::Pending),
                (Supersession::Cancelled | Supersession::Failed, _) => Some(Verdict::Red),
                _ => None,
            };
            next.tested = verdict.filter(|_| row.is_shared()).map(|it| trial.tested(it));
        }
        _ if matches!(next.phase, Phase::Building(_)) => {}
        (Phase::Staging | Phase::Building(_) | Phase::Checking { .. }, _) => next.tested = None,
        _ => {}
    }
    match (&mut next.slot, &row.phase, &next.phase) {
        (
            Some(slot),
            Phase::Checking { trial, bisection: Bisection::Blaming { .. }, .. },
            Phase::Checking { bisection: Bisection::Confirming { red: 1, .. }, .. },
        ) => slot.passed = Some(trial.candidate.inputs),
        (Some(slot), Phase::Blocked { .. }, Phase::Building(_)) => slot.rescues += 1,
        (
            Some(slot),
            _,
            &Phase::Checking {
                ref trial,
                bisection: Bisection::Narrowing { red, .. } | Bisection::Confirming { red, .. },
                ..
            },
        ) => slot.failed = Some(trial.candidate.prefix(red.into()).0),
        // Only an entry on a green base is blamed.
        (Some(slot), Phase::Checking { trial, .. }, Phase::Settling(Ending::Ejected(..))) => {
            slot.passed = Some(trial.candidate.inputs)
        }
        _ => {}
    }
    next
}

pub(super) fn end<C: Commit>(ending: Ending<C>) -> Next<C> {
    Step::Write(ending.phase())
}

pub(super) fn block<C: Commit>(candidate: &Candidate<C>, block: Block<C>) -> Next<C> {
    Step::Write(Phase::Blocked { inputs: candidate.inputs, block, announced: false })
}

/// Once the row says `leading` or `landing`, a move may be on its way, so only a seal can end the batch.
pub(super) fn supersede<C: Commit>(row: &Batch<C>, why: Supersession) -> Next<C> {
    match &row.phase {
        Phase::Leading(trial) | Phase::Landing(trial) => {
            Step::Write(Phase::Sealing(trial.clone(), Retreat::Supersede(why)))
        }
        _earlier => end(Ending::Superseded(why)),
    }
}

fn blocked<C: Commit>(row: &Batch<C>, inputs: Inputs<C>, facts: &Facts<C>) -> Next<C> {
    if let Some(change) =
        facts.changed_members(row.members()).or_else(|| facts.changed_inputs(inputs))
    {
        return supersede(row, Supersession::Changed(change));
    }
    let rescue = row.rescue();
    // A full batch would do no better by starting again, unless it leaves the next to try others.
    let is_full = row.slot.is_some() && row.heads.len() == MAX_BATCH;
    // Were a new entry to cut a rescue short, a steady flow of them would keep the base red.
    let may_widen = rescue.is_none() && (!is_full || row.rescues() > 0);
    match rescue {
        _ if may_widen && facts.newest_entry != row.newest_entry => {
            supersede(row, Supersession::NewEntry)
        }
        Some(chosen) if !facts.paused => {
            build(row, inputs, row.members().filter(|(at, _)| chosen.contains(at)), facts)
        }
        Some(_) | None => Step::Wait,
    }
}
