//! Landing a green candidate, or making sure that it will never land.

use super::protocol::{Next, block, end, supersede};
use super::{Batch, Block, Ending, Phase, Retreat, Supersession, Trial};
use crate::leading::Lead;
use crate::{Answer, Candidate, Commit, InputChange, Position, Refs, Removal, Request, Step};

pub(super) fn land<C: Commit>(trial: Trial<C>) -> Next<C> {
    Step::Write(if trial.candidate.has_leaders() {
        Phase::Leading(trial)
    } else {
        Phase::Landing(trial)
    })
}

pub(super) fn leading<C: Commit>(row: &Batch<C>, trial: &Trial<C>, answer: Answer<C>) -> Next<C> {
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

pub(super) fn landing<C: Commit>(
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

pub(super) fn sealing<C: Commit>(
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

pub(super) fn give_way<C: Commit>(candidate: &Candidate<C>, retreat: &Retreat) -> Next<C> {
    match retreat {
        Retreat::Supersede(why) => end(Ending::Superseded(why.clone())),
        Retreat::Block(reason) => block(candidate, Block::Refused(reason.clone())),
    }
}
