//! The stack merge's decisions.

use super::{Attempt, Ending, Merge, Phase, Stop};
use crate::leading::Lead;
use crate::{
    Answer, Candidate, Circumstances, Commit, Facts, Health, InputChange, Inputs, LayerFacts,
    Position, Protocol, PullState, Refs, Removal, Request, Step, Transaction, Verdict,
    stack_health,
};

/// The hardened stack merge.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct MergeProtocol;

type Next<C> = Step<Merge<C>, C>;

impl<C: Commit> Protocol<C> for MergeProtocol {
    type Row = Merge<C>;

    fn begin(&self, row: &Merge<C>, now: Circumstances) -> Next<C> {
        match &row.phase {
            Phase::Preparing
            | Phase::Building(_)
            | Phase::Checking { .. }
            | Phase::Leading(_)
            | Phase::Landing(_) => {
                if now.cancelled {
                    stop(row, Stop::Cancelled)
                } else {
                    Step::Send(Request::Inspect)
                }
            }
            Phase::Sealing(attempt, _) => {
                Step::Send(Request::Transact(Transaction::seal(row.round, attempt.armed)))
            }
            Phase::Restoring(candidate, _) => Step::Send(candidate.read_leaders(row.round)),
            Phase::Recording(candidate) => Step::Send(Request::Settle(candidate.merged())),
            Phase::CleaningUp(_) => Step::Send(Request::CleanUp { keep_pins: false }),
            Phase::Ended(_) => Step::Wait,
        }
    }

    fn resume(
        &self,
        row: &Merge<C>,
        request: &Request<C>,
        answer: Answer<C>,
        now: Circumstances,
    ) -> Next<C> {
        match (&row.phase, answer) {
            (_, Answer::NoReply) => Step::Wait,
            (_, Answer::Facts(facts)) if !facts.authorized => stop(row, Stop::AuthorizationChanged),
            (Phase::Preparing, Answer::Facts(facts)) => preparing(row, &facts),
            (Phase::Building(candidate), answer) => building(row, candidate, answer),
            (Phase::Checking { attempt, started }, answer) => {
                checking(row, attempt, *started, answer, now)
            }
            (Phase::Landing(attempt), answer) => landing(row, attempt, request, answer),
            (Phase::Leading(attempt), answer) => leading(row, attempt, answer),
            (Phase::Sealing(attempt, reason), Answer::Refs(refs)) => {
                sealing(row, attempt, reason.clone(), &refs)
            }
            (Phase::Restoring(candidate, reason), Answer::Refs(refs)) => candidate
                .restore(row.round, &refs)
                .map_or_else(|| abandon(row, reason.clone()), Step::Send),
            (Phase::Restoring(..), Answer::Refused(_)) => Step::Wait,
            (Phase::Restoring(candidate, _), _) => Step::Send(candidate.read_leaders(row.round)),
            (Phase::Sealing(attempt, _), _) => {
                Step::Send(attempt.candidate.read_landing(row.round))
            }
            (Phase::Recording(candidate), Answer::Done) => recorded(row, candidate),
            (Phase::CleaningUp(ending), Answer::Done) => {
                Step::Write(row.at(Phase::Ended(ending.clone())))
            }
            (
                Phase::Preparing | Phase::Recording(_) | Phase::CleaningUp(_) | Phase::Ended(_),
                _,
            ) => Step::Wait,
        }
    }

    fn is_paced(&self, row: &Merge<C>) -> bool {
        row.ending().is_none()
    }
}

/// Ends an attempt that cannot land any more: stops for the reason, or else prepares another.
fn abandon<C: Commit>(row: &Merge<C>, reason: Option<Stop<C>>) -> Next<C> {
    Step::Write(match reason {
        Some(reason) => row.at(Phase::CleaningUp(Ending::Stopped(reason))),
        None => Merge { round: row.round + 1, ..row.at(Phase::Preparing) },
    })
}

/// Once the row says `leading` or `landing`, a move may be on its way, so only a seal can end the attempt.
fn give_up<C: Commit>(row: &Merge<C>, reason: Option<Stop<C>>) -> Next<C> {
    match &row.phase {
        Phase::Leading(attempt) | Phase::Landing(attempt) => {
            Step::Write(row.at(Phase::Sealing(attempt.clone(), reason)))
        }
        _earlier => abandon(row, reason),
    }
}

fn stop<C: Commit>(row: &Merge<C>, reason: Stop<C>) -> Next<C> {
    give_up(row, Some(reason))
}

/// A changed layer needs a person. A trunk that moved, or new rules, only need another attempt.
fn outdated<C: Commit>(row: &Merge<C>, change: InputChange) -> Next<C> {
    let reason = match change {
        InputChange::Members(changed) => {
            changed.first().map(|&(position, how)| Stop::Changed(position, how))
        }
        InputChange::Rules => {
            return give_up(&Merge { reruns: row.reruns + 1, ..row.clone() }, None);
        }
        InputChange::Base => None,
    };
    give_up(row, reason)
}

fn preparing<C: Commit>(row: &Merge<C>, facts: &Facts<C>) -> Next<C> {
    let recorded = row.landed.map_or(Position::BASE, |layer| layer.position);
    // A forge may show a rebased layer as closed, or not have caught up, so the row knows best.
    let layers = Position::number(&facts.heads).map(|(beneath, layer)| LayerFacts {
        state: if beneath < recorded { PullState::Merged } else { layer.state },
        target: layer.target,
        on_parent: true,
    });
    let health = stack_health(&layers.collect::<Vec<_>>());
    let planned =
        Position::number(health).map(|(beneath, health)| (Position(beneath.0 + 1), health));
    let mut live =
        planned.take(row.through.index()).skip_while(|(_, health)| *health == Health::Merged);
    let position = match live.next() {
        None => return Step::Write(row.at(Phase::CleaningUp(Ending::Completed))),
        Some((position, Health::Ready)) => position,
        Some((position, health)) => return stop(row, Stop::Unhealthy(position, health)),
    };
    if let Some((above, health)) = live.find(|(_, health)| *health == Health::MergedOutOfOrder) {
        return stop(row, Stop::Unhealthy(above, health));
    }
    let Some(base) = facts.base else { return stop(row, Stop::MissingBranch(Position::BASE)) };
    let Some(head) = facts.head(position).and_then(|layer| layer.tip) else {
        return stop(row, Stop::MissingBranch(position));
    };
    let inputs = Inputs { base, rules: facts.rules };
    let candidate = Candidate::unbuilt(inputs, [(position, head)], facts, row.settings.method);
    let request = match row.landed {
        Some(last) if last.commit != base => {
            Request::ReadRefs { round: row.round, branches: vec![(Position::BASE, last.commit)] }
        }
        Some(_) | None => row.stage(&candidate),
    };
    Step::Draft(row.at(Phase::Building(candidate)), request)
}

fn building<C: Commit>(row: &Merge<C>, candidate: &Candidate<C>, answer: Answer<C>) -> Next<C> {
    match answer {
        // Staging leaves out the commits of the layer beneath, so the trunk must still have them.
        Answer::Refs(refs) => match refs.branches.first() {
            Some(trunk) if trunk.tip != Some(candidate.inputs.base) => Step::Wait,
            Some(trunk) if trunk.carries => Step::Send(row.stage(candidate)),
            Some(_) | None => stop(row, Stop::TrunkRewound),
        },
        Answer::Built(commits) => match candidate.built(&commits) {
            built if built.is_on_base_already() => Step::Write(row.at(Phase::Recording(built))),
            built => Step::Draft(row.at(Phase::Building(built)), Request::Arm { round: row.round }),
        },
        Answer::Armed(armed) => {
            let attempt = Attempt { candidate: candidate.clone(), armed };
            Step::Write(row.at(Phase::Checking { attempt, started: false }))
        }
        Answer::Rewritten(position) => stop(row, Stop::Changed(position, Removal::HeadChanged)),
        Answer::Conflict(conflict) => stop(row, Stop::Conflict(conflict)),
        Answer::Refused(reason) => stop(row, Stop::Refused(reason)),
        _ => Step::Wait,
    }
}

fn checking<C: Commit>(
    row: &Merge<C>,
    attempt: &Attempt<C>,
    started: bool,
    answer: Answer<C>,
    now: Circumstances,
) -> Next<C> {
    let candidate = &attempt.candidate;
    match answer {
        Answer::Facts(facts) => match candidate.change(&facts) {
            Some(change) => outdated(row, change),
            None => Step::Send(candidate.check(1, row.reruns + 1, started, &facts)),
        },
        Answer::Done if started => Step::Send(Request::ReadChecks(vec![candidate.commit()])),
        Answer::Done => {
            Step::Write(row.at(Phase::Checking { attempt: attempt.clone(), started: true }))
        }
        Answer::Checks(checks) => {
            match checks.first().map(|one| row.settings.judge(one, row.reruns + 1, now)) {
                Some((Verdict::Green, _)) if candidate.has_leaders() => {
                    Step::Write(row.at(Phase::Leading(attempt.clone())))
                }
                Some((Verdict::Green, _)) => Step::Write(row.at(Phase::Landing(attempt.clone()))),
                Some((Verdict::Red, timed_out)) => {
                    stop(row, Stop::Red { commit: candidate.commit(), timed_out })
                }
                Some((Verdict::Pending, _)) | None => Step::Wait,
            }
        }
        Answer::Refused(reason) => stop(row, Stop::Refused(reason)),
        _ => Step::Wait,
    }
}

fn leading<C: Commit>(row: &Merge<C>, attempt: &Attempt<C>, answer: Answer<C>) -> Next<C> {
    let candidate = &attempt.candidate;
    let rearmed = |armed| Attempt { armed, ..attempt.clone() };
    match answer {
        Answer::Facts(facts) => match candidate.change_while_leading(&facts) {
            Some(change) => outdated(row, change),
            None => Step::Send(candidate.lead(row.round, attempt.armed, &facts)),
        },
        Answer::Done | Answer::Stale(_) => Step::Send(candidate.read_leaders(row.round)),
        Answer::Refs(refs) => match candidate.judge_lead(&refs, attempt.armed) {
            Lead::Whole(armed) => Step::Write(row.at(Phase::Landing(rearmed(armed)))),
            Lead::Torn(armed) => Step::Write(row.at(Phase::Leading(rearmed(armed)))),
            Lead::Pending => Step::Wait,
            Lead::Lost => give_up(row, None),
        },
        Answer::Refused(reason) => stop(row, Stop::Refused(reason)),
        _ => Step::Wait,
    }
}

fn sealing<C: Commit>(
    row: &Merge<C>,
    attempt: &Attempt<C>,
    reason: Option<Stop<C>>,
    refs: &Refs<C>,
) -> Next<C> {
    let candidate = &attempt.candidate;
    if let Some(armed) = candidate.rearmed(refs, attempt.armed) {
        return Step::Write(row.at(Phase::Sealing(Attempt { armed, ..attempt.clone() }, reason)));
    }
    match refs.landed(row.settings.host, attempt.armed) {
        None => Step::Wait,
        Some(true) => Step::Write(row.at(Phase::Recording(candidate.clone()))),
        Some(false) if candidate.has_leaders() => {
            Step::Write(row.at(Phase::Restoring(candidate.clone(), reason)))
        }
        Some(false) => abandon(row, reason),
    }
}

fn landing<C: Commit>(
    row: &Merge<C>,
    attempt: &Attempt<C>,
    request: &Request<C>,
    answer: Answer<C>,
) -> Next<C> {
    let landed = || Step::Write(row.at(Phase::Recording(attempt.candidate.clone())));
    match (request, answer) {
        (_, Answer::Facts(facts)) => match attempt.candidate.change_before_landing(&facts) {
            Some(change) => outdated(row, change),
            None => Step::Send(attempt.candidate.land(row.round, attempt.armed)),
        },
        (_, Answer::Done) => landed(),
        (Request::Transact(land), Answer::Stale(stale)) if land.is_receipt(&stale) => landed(),
        (_, Answer::Stale(stale)) => {
            let head = stale.branches.iter().find(|raced| raced.position != Position::BASE);
            give_up(row, head.map(|raced| Stop::Changed(raced.position, Removal::HeadChanged)))
        }
        (_, Answer::Refused(reason)) => stop(row, Stop::Refused(reason)),
        _ => Step::Wait,
    }
}

fn recorded<C: Commit>(row: &Merge<C>, candidate: &Candidate<C>) -> Next<C> {
    let landed = candidate.members.last().copied();
    let next = |phase| Merge { landed, round: row.round + 1, reruns: 0, ..row.at(phase) };
    if landed.is_some_and(|layer| layer.position < row.through) {
        Step::WriteAndYield(next(Phase::Preparing))
    } else {
        Step::Write(next(Phase::CleaningUp(Ending::Completed)))
    }
}
