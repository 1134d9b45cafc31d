//! Running a candidate's checks, and what follows from their results.

use super::landing::land;
use super::protocol::{Next, block, end, supersede};
use super::{Batch, Bisection, Block, Ending, Finding, Hold, Link, Phase, Supersession, Trial};
use crate::{Answer, Circumstances, Commit, Ejection, Request, Step, Verdict};

pub(super) fn checking<C: Commit>(
    row: &Batch<C>,
    trial: &Trial<C>,
    bisection: Bisection,
    started: bool,
    answer: Answer<C>,
    now: Circumstances,
) -> Next<C> {
    let candidate = &trial.candidate;
    let (count, attempt) = bisection.probe();
    let (_, commit) = candidate.prefix(count.into());
    let check = |bisection, started| {
        Step::Write(Phase::Checking { trial: trial.clone(), bisection, started })
    };
    let checks = match answer {
        Answer::Facts(facts) => {
            return match candidate.change(&facts) {
                Some(change) => supersede(row, Supersession::Changed(change)),
                // The batch ahead may be checking that very commit.
                None if count == 0 && facts.link == Link::Behind => Step::Wait,
                None => Step::Send(candidate.check(count.into(), attempt, started, &facts)),
            };
        }
        Answer::Done if started => return Step::Send(Request::ReadChecks(vec![commit])),
        Answer::Done => return check(bisection, true),
        Answer::Refused(reason) if row.hold.is_none() => {
            return block(candidate, Block::Refused(reason));
        }
        Answer::Checks(checks) => checks,
        _ => return Step::Wait,
    };
    let Some(checks) = checks.first() else { return Step::Wait };
    let (verdict, timed_out) = row.settings.judge(checks, attempt, now);
    if verdict == Verdict::Pending {
        return Step::Wait;
    }
    let (is_green, base) = (verdict == Verdict::Green, candidate.inputs.base);
    let base_has_passed = row.slot.is_some_and(|it| it.passed == Some(candidate.inputs));
    let attempt = checks.latest_attempt().max(attempt);
    let finding = match bisection.observe(is_green, attempt) {
        _ if is_green && commit != base && row.slot.is_some() => Finding::Green(count),
        Finding::Unknown(Bisection::Narrowing { green: None, red: 1, red_attempt })
            if base_has_passed || row.is_shared() =>
        {
            Finding::Unknown(Bisection::Confirming { red: 1, red_attempt })
        }
        // Those behind a flake would wait for a check of the base too, so that comes last.
        Finding::Red(1) if row.is_shared() && !base_has_passed && count == 1 => {
            Finding::Unknown(Bisection::Blaming { timed_out, red_attempt: attempt })
        }
        // Its failures may date from long before its turn, when the machine was broken.
        Finding::Red(1) if row.behind().is_some() => match bisection {
            Bisection::Blaming { red_attempt, .. } => {
                Finding::Unknown(Bisection::Confirming { red: 1, red_attempt })
            }
            _ => Finding::Red(1),
        },
        finding => finding,
    };
    match finding {
        Finding::Unknown(_) if row.rescues() > 0 => {
            let (inputs, block) = (candidate.inputs, Block::RedBase(base));
            Step::Write(Phase::Blocked { inputs, block, announced: true })
        }
        Finding::Unknown(_) if row.is_shared() && row.heads.len() > 1 => {
            end(Ending::Superseded(Supersession::Failed))
        }
        Finding::Unknown(bisection) => check(bisection, false),
        Finding::Green(_) if row.may_overtake() && !row.has_passed() => {
            Step::Write(row.phase.clone())
        }
        // It is no suspect any more, so what was built without it makes way at once.
        Finding::Green(1) if row.hold == Some(Hold::Waiting) && !row.is_checking_all() => {
            check(Bisection::Whole { members: 1 }, true)
        }
        _ if row.hold.is_some() => Step::Wait,
        Finding::Green(_) if commit == base => supersede(row, Supersession::BaseRecovered),
        Finding::Green(count) => {
            let mut trial = trial.clone();
            trial.candidate.members.truncate(count.into());
            land(trial)
        }
        Finding::Red(red) if candidate.prefix(red.into()).1 == base => {
            block(candidate, Block::RedBase(commit))
        }
        Finding::Red(red) => {
            let (culprit, commit) = candidate.prefix(red.into());
            let timed_out =
                timed_out || matches!(bisection, Bisection::Blaming { timed_out: true, .. });
            end(Ending::Ejected(culprit, Ejection::Checks { commit, timed_out }))
        }
    }
}
