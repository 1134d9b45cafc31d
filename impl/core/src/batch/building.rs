//! From admission to a candidate: building one, or inheriting one that has passed.

use super::landing::land;
use super::protocol::{Next, block, end, supersede};
use super::{Batch, Bisection, Block, Ending, Link, Phase, Supersession, Trial};
use crate::{
    Answer, Candidate, Commit, Defect, Ejection, Facts, InputChange, Inputs, Member, Position,
    Range, Removal, Request, Staged, Step,
};

pub(super) fn staging<C: Commit>(row: &Batch<C>, facts: &Facts<C>) -> Next<C> {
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

pub(super) fn build<C: Commit>(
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
pub(super) fn inherited<C: Commit>(row: &Batch<C>, inputs: Inputs<C>) -> Option<&Candidate<C>> {
    row.tested.as_deref().map(|it| &it.candidate).filter(|it| it.inputs == inputs)
}

pub(super) fn inheriting<C: Commit>(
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

/// Puts off a verdict that would rest on a base which may never be.
fn defer<C: Commit>(row: &Batch<C>) -> Next<C> {
    match row.heads.len() {
        1 => Step::Write(Phase::Deferred),
        _ => end(Ending::Superseded(Supersession::Clashed)),
    }
}

pub(super) fn building<C: Commit>(
    row: &Batch<C>,
    candidate: &Candidate<C>,
    answer: Answer<C>,
) -> Next<C> {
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
