//! The batch's decisions.

use super::{
    Batch, Bisection, Block, Ending, Finding, Hold, Link, Phase, Retreat, Supersession, Tested,
    Trial,
};
use crate::leading::Lead;
use crate::{
    Answer, Candidate, Circumstances, Commit, Defect, Ejection, EntryResult, Facts, InputChange,
    Inputs, MAX_BATCH, Member, Position, Protocol, Range, Refs, Removal, Request, Staged, Status,
    Step, Transaction, Verdict,
};

/// The hardened merge queue.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct BatchProtocol;

type Next<C> = Step<Phase<C>, C>;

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
                Link::First if !facts.paused => None,
                Link::First | Link::Behind => Some(Hold::Waiting),
                Link::Broken => Some(Hold::Leaving),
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
            Step::Draft(phase, request) => {
                Step::Draft(Batch { hold, ..advance(row, phase) }, request)
            }
            next => next.map(|phase| advance(row, phase)),
        }
    }
}

/// Makes way, because the chain has broken. Its result may still count, so it reads that first.
fn leave<C: Commit>(row: &Batch<C>, answer: &Answer<C>) -> Step<Batch<C>, C> {
    let broken = supersede(row, Supersession::ChainBroken).map(|phase| row.at(phase));
    let Phase::Checking { trial: Trial { candidate, .. }, bisection, started } = &row.phase else {
        return broken;
    };
    let verdict = match (bisection, answer) {
        // What is built without a suspect cannot land unless that is ejected.
        _ if row.behind().is_none_or(|behind| behind.is_suspect) => return broken,
        (Bisection::Whole { .. }, Answer::Facts(_)) if *started => {
            let draft = Batch { hold: Some(Hold::Leaving), ..row.clone() };
            return Step::Draft(draft, Request::ReadChecks(vec![candidate.commit()]));
        }
        (Bisection::Whole { .. }, Answer::Checks(all)) => {
            all.first().map_or(Verdict::Pending, |it| it.verdict(1))
        }
        (Bisection::Whole { .. }, _) => Verdict::Pending,
        _ => Verdict::Red,
    };
    let tested = Some(Tested { candidate: candidate.clone(), verdict }.into());
    broken.map(|next| Batch { tested, ..next })
}

/// The row in its next phase, with what that shows noted.
fn advance<C: Commit>(row: &Batch<C>, phase: Phase<C>) -> Batch<C> {
    let mut next = row.at(phase);
    match (&row.phase, next.ending()) {
        (Phase::Checking { trial, bisection, .. }, Some(Ending::Superseded(why))) => {
            let is_suspect = !matches!(bisection, Bisection::Whole { .. });
            let is_red =
                *why == Supersession::Failed || *why == Supersession::Cancelled && is_suspect;
            let tested =
                || Tested { candidate: trial.candidate.clone(), verdict: Verdict::Red }.into();
            next.tested = (is_red && row.is_shared()).then(tested);
        }
        (Phase::Staging | Phase::Building(_), _) if !matches!(next.phase, Phase::Building(_)) => {
            next.tested = None
        }
        _ => {}
    }
    match (&mut next.slot, &row.phase, &next.phase) {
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
        _ => {}
    }
    next
}

fn end<C: Commit>(ending: Ending<C>) -> Next<C> {
    Step::Write(ending.phase())
}

fn block<C: Commit>(candidate: &Candidate<C>, block: Block<C>) -> Next<C> {
    Step::Write(Phase::Blocked { inputs: candidate.inputs, block, announced: false })
}

/// Once the row says `leading` or `landing`, a move may be on its way, so only a seal can end the batch.
fn supersede<C: Commit>(row: &Batch<C>, why: Supersession) -> Next<C> {
    match &row.phase {
        Phase::Leading(trial) | Phase::Landing(trial) => {
            Step::Write(Phase::Sealing(trial.clone(), Retreat::Supersede(why)))
        }
        _earlier => end(Ending::Superseded(why)),
    }
}

fn staging<C: Commit>(row: &Batch<C>, facts: &Facts<C>) -> Next<C> {
    if let Some(change) = facts.changed_members(row.members()) {
        return supersede(row, Supersession::Changed(change));
    }
    let Some(base) = facts.base else {
        // With the base deleted, no member targets it any more.
        let orphans = row.members().map(|(position, _)| (position, Removal::Retargeted)).collect();
        return supersede(row, Supersession::Changed(InputChange::Members(orphans)));
    };
    let is_behind = facts.link == Link::Behind;
    if facts.paused || is_behind && row.phase == Phase::Deferred {
        return Step::Wait;
    }
    let mut members = row.members().zip(&*row.ranges);
    match members.find_map(|((at, _), range)| Some((at, range.defect?))) {
        Some(_) if is_behind => defer(row),
        Some((position, defect)) => end(Ending::Ejected(position, Ejection::Defect(defect))),
        None => build(row, Inputs { base, rules: facts.rules }, row.members(), facts),
    }
}

fn build<C: Commit>(
    row: &Batch<C>,
    inputs: Inputs<C>,
    members: impl Iterator<Item = (Position, C)>,
    facts: &Facts<C>,
) -> Next<C> {
    let candidate = Candidate::unbuilt(inputs, members, facts, row.settings.method);
    let Some(green) = inherited(row, inputs) else {
        let stage = row.stage(&candidate);
        return Step::Draft(Phase::Building(candidate), stage);
    };
    // Staging nothing on that commit keeps it and the heads from garbage collection.
    let idle = |it: &Staged<C>| Member {
        range: Range { starts: vec![it.head], ..Range::default() },
        ..Member::whole(it.position, it.head)
    };
    let (members, method) = (green.members.iter().map(idle).collect(), row.settings.method);
    let commits = Vec::from_iter((0..=green.members.len()).map(|count| green.prefix(count).1));
    Step::Draft(
        Phase::Building(candidate.built(&commits)),
        Request::Stage { base: green.commit(), members, method },
    )
}

/// The green candidate that a batch has inherited, if that was built from these inputs.
fn inherited<C: Commit>(row: &Batch<C>, inputs: Inputs<C>) -> Option<&Candidate<C>> {
    row.tested.as_deref().map(|it| &it.candidate).filter(|it| it.inputs == inputs)
}

fn inheriting<C: Commit>(
    candidate: &Candidate<C>,
    request: &Request<C>,
    answer: Answer<C>,
) -> Next<C> {
    match (request, answer) {
        (_, Answer::Built(_)) => Step::Send(Request::Arm { round: 0 }),
        (_, Answer::Armed(armed)) => land(Trial { candidate: candidate.clone(), armed }),
        (Request::Arm { .. }, Answer::NoReply) => Step::Wait,
        // The commit may be gone, or in another process's mirror. The batch then builds its own.
        _ => Step::Write(Phase::Staging),
    }
}

fn land<C: Commit>(trial: Trial<C>) -> Next<C> {
    Step::Write(if trial.candidate.has_leaders() {
        Phase::Leading(trial)
    } else {
        Phase::Landing(trial)
    })
}

/// Puts off a verdict that would rest on a base which may never be.
fn defer<C: Commit>(row: &Batch<C>) -> Next<C> {
    match row.heads.len() {
        1 => Step::Write(Phase::Deferred),
        _ => end(Ending::Superseded(Supersession::Clashed)),
    }
}

fn building<C: Commit>(row: &Batch<C>, candidate: &Candidate<C>, answer: Answer<C>) -> Next<C> {
    match answer {
        Answer::Built(commits) => match candidate.built(&commits) {
            built if !built.is_on_base_already() => {
                Step::Draft(Phase::Building(built), Request::Arm { round: 0 })
            }
            _ if row.hold.is_some() => defer(row),
            built => end(Ending::Merged(built)),
        },
        Answer::BuiltWithout { .. } if row.is_shared() => defer(row),
        // What they clash with may never land, so they keep their places for the next batch.
        Answer::BuiltWithout { commits, clashing } => {
            let first = clashing.iter().copied().min().filter(|_| row.slot.is_some());
            let mut rest = candidate.clone();
            rest.members.retain(|member| {
                !clashing.contains(&member.position) && first.is_none_or(|it| member.position < it)
            });
            building(row, &rest, Answer::Built(commits))
        }
        Answer::Armed(armed) => {
            let members = candidate.members.len().try_into().unwrap_or(u8::MAX);
            let trial = Trial { candidate: candidate.clone(), armed };
            Step::Write(Phase::Checking {
                trial,
                bisection: Bisection::Whole { members },
                started: false,
            })
        }
        Answer::Conflict(_) | Answer::Rewritten(_) if row.hold.is_some() => defer(row),
        Answer::Conflict(conflict) => {
            end(Ending::Ejected(conflict.position, Ejection::Conflict(conflict)))
        }
        Answer::Rewritten(position) => {
            end(Ending::Ejected(position, Ejection::Defect(Defect::Rewound)))
        }
        Answer::Refused(reason) if row.hold.is_none() => block(candidate, Block::Refused(reason)),
        _ => Step::Wait,
    }
}

fn checking<C: Commit>(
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
    // A run that ends without a result casts doubt on the machine, so the base is checked after all.
    let has_result = !timed_out && checks.reports.iter().all(|it| it.status != Status::Cancelled);
    let base_has_passed =
        has_result && row.slot.is_some_and(|it| it.passed == Some(candidate.inputs));
    let finding = match bisection.observe(is_green, checks.latest_attempt().max(attempt)) {
        _ if is_green && commit != base && row.slot.is_some() => Finding::Green(count),
        Finding::Unknown(Bisection::Narrowing { green: None, red: 1, red_attempt })
            if base_has_passed || row.is_shared() =>
        {
            Finding::Unknown(Bisection::Confirming { red: 1, red_attempt })
        }
        // Those behind a flake would wait for a check of the base too, so that comes last.
        Finding::Red(1) if row.is_shared() && !base_has_passed && count == 1 => {
            Finding::Unknown(Bisection::Blaming { timed_out })
        }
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
            let timed_out = timed_out || bisection == Bisection::Blaming { timed_out: true };
            end(Ending::Ejected(culprit, Ejection::Checks { commit, timed_out }))
        }
    }
}

fn leading<C: Commit>(row: &Batch<C>, trial: &Trial<C>, answer: Answer<C>) -> Next<C> {
    let candidate = &trial.candidate;
    let rearmed = |armed| Trial { armed, ..trial.clone() };
    match answer {
        Answer::Facts(facts) => match candidate.change_while_leading(&facts) {
            Some(change) => supersede(row, Supersession::Changed(change)),
            None if facts.paused => Step::Wait,
            None => Step::Send(candidate.lead(0, trial.armed, &facts)),
        },
        Answer::Done | Answer::Stale(_) => Step::Send(candidate.read_leaders(0)),
        Answer::Refs(refs) => match candidate.judge_lead(&refs, trial.armed) {
            Lead::Whole(armed) => Step::Write(Phase::Landing(rearmed(armed))),
            Lead::Torn(armed) => Step::Write(Phase::Leading(rearmed(armed))),
            // The next look at the facts names what raced.
            Lead::Pending => Step::Wait,
            Lead::Lost => supersede(row, Supersession::Changed(InputChange::Base)),
        },
        Answer::Refused(reason) => {
            Step::Write(Phase::Sealing(trial.clone(), Retreat::Block(reason)))
        }
        _ => Step::Wait,
    }
}

fn sealing<C: Commit>(
    row: &Batch<C>,
    trial: &Trial<C>,
    retreat: &Retreat,
    refs: &Refs<C>,
) -> Next<C> {
    let candidate = &trial.candidate;
    if let Some(armed) = candidate.rearmed(refs, trial.armed) {
        return Step::Write(Phase::Sealing(Trial { armed, ..trial.clone() }, retreat.clone()));
    }
    match refs.landed(row.settings.host, trial.armed) {
        None => Step::Wait,
        Some(true) => end(Ending::Merged(candidate.clone())),
        Some(false) if candidate.has_leaders() => {
            Step::Write(Phase::Restoring(candidate.clone(), retreat.clone()))
        }
        Some(false) => give_way(candidate, retreat),
    }
}

fn give_way<C: Commit>(candidate: &Candidate<C>, retreat: &Retreat) -> Next<C> {
    match retreat {
        Retreat::Supersede(why) => end(Ending::Superseded(why.clone())),
        Retreat::Block(reason) => block(candidate, Block::Refused(reason.clone())),
    }
}

fn landing<C: Commit>(
    row: &Batch<C>,
    trial: &Trial<C>,
    request: &Request<C>,
    answer: Answer<C>,
) -> Next<C> {
    let landed = || end(Ending::Merged(trial.candidate.clone()));
    match (request, answer) {
        (_, Answer::Facts(facts)) => match trial.candidate.change_before_landing(&facts) {
            Some(change) => supersede(row, Supersession::Changed(change)),
            None if facts.paused => Step::Wait,
            None => Step::Send(trial.candidate.land(0, trial.armed)),
        },
        (_, Answer::Done) => landed(),
        (Request::Transact(land), Answer::Stale(stale)) if land.is_receipt(&stale) => landed(),
        (_, Answer::Stale(stale)) => {
            let heads = stale.branches.iter().filter(|raced| raced.position != Position::BASE);
            let heads: Vec<_> = heads.map(|raced| (raced.position, Removal::HeadChanged)).collect();
            let change =
                if heads.is_empty() { InputChange::Base } else { InputChange::Members(heads) };
            supersede(row, Supersession::Changed(change))
        }
        (_, Answer::Refused(reason)) => {
            Step::Write(Phase::Sealing(trial.clone(), Retreat::Block(reason)))
        }
        _ => Step::Wait,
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
