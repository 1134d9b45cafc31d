//! What the switches do to a stack merge and to a batch.

use stackwright_core::batch::{self, Batch, Bisection, Supersession};
use stackwright_core::merge::{self, Merge, Stop};
use stackwright_core::{
    Answer, Candidate, Checks, Commit, Inputs, Job, Lease, Member, Method, Position, PullState,
    PullTarget, Purpose, Refs, Report, Request, Status, Step, Transaction,
};

use super::{Decision, Next, Switch, edit_transaction};

pub(super) fn alter_merge<C: Commit>(
    switch: Switch,
    decision: &Decision<'_, C>,
    row: &Merge<C>,
    step: Next<C>,
) -> Next<C> {
    match (switch, &row.phase, decision.heard) {
        (
            Switch::FailOnTimeout,
            merge::Phase::Landing(_),
            Some((Request::Transact(_), Answer::NoReply)),
        ) => {
            let failed = merge::Ending::Stopped(Stop::Refused("the landing timed out".into()));
            Step::Write(Job::Merge(row.at(merge::Phase::CleaningUp(failed))))
        }
        (Switch::LivePlan, merge::Phase::Preparing, Some((_, Answer::Facts(facts))))
            if matches!(step, Step::Write(_)) && facts.authorized =>
        {
            let mut layers = (1..=u8::MAX).map(Position).zip(&facts.heads);
            let bottom = layers.find(|(_, now)| {
                now.state == PullState::Open && now.target == PullTarget::Planned(Position::BASE)
            });
            let (Some((position, Some(head))), Some(base)) =
                (bottom.map(|(at, now)| (at, now.tip)), facts.base)
            else {
                return step;
            };
            let candidate = Candidate::unbuilt(
                Inputs { base, rules: facts.rules },
                [(position, head)],
                facts,
                row.settings.method,
            );
            let stage = row.stage(&candidate);
            Step::Draft(Job::Merge(row.at(merge::Phase::Building(candidate))), stage)
        }
        _ => step,
    }
}

pub(super) fn pass_off_as_fresh<C>(row: &Batch<C>, checks: &mut [Checks]) {
    if let batch::Phase::Checking { bisection, .. } = row.phase {
        checks
            .iter_mut()
            .flat_map(|one| &mut one.reports)
            .for_each(|report| report.attempt = bisection.probe().1);
    }
}

pub(super) fn alter_batch<C: Commit>(
    switch: Switch,
    decision: &Decision<'_, C>,
    row: &Batch<C>,
    mut step: Next<C>,
) -> Next<C> {
    match (switch, &mut step) {
        (Switch::FastForwardOnly, _) => return fast_forward(decision, row).unwrap_or(step),
        // Any other batch lands its green half, and so has no second half to check.
        (Switch::BisectHalves, _) if row.slot.is_none() => return halves(decision, row, step),
        (Switch::UnverifiedHeads, _) => {
            return edit_transaction(step, Purpose::Land, |land| land.moves.truncate(1));
        }
        (Switch::LandWithoutOutcome, _) => {
            return edit_transaction(step, Purpose::Land, |land| land.outcome = None);
        }
        (
            Switch::BatchWithoutSeal,
            Step::Send(seal @ Request::Transact(Transaction { purpose: Purpose::Seal, .. })),
        ) => {
            return decision.pretend(decision.row, seal, Answer::Done);
        }
        (Switch::ChecksByBranch, Step::Send(Request::StartChecks { .. })) => {
            if let (batch::Phase::Checking { started: true, .. }, Some((_, Answer::Facts(facts)))) =
                (&row.phase, decision.heard)
                && let Some(on_branch) = facts.staging
            {
                return Step::Send(Request::ReadChecks(vec![on_branch]));
            }
        }
        (Switch::ChecksIgnoreAttempt, Step::Send(Request::StartChecks { attempt, .. })) => {
            *attempt = 1
        }
        (
            Switch::NoBaseTest,
            Step::Write(Job::Batch(Batch {
                phase: batch::Phase::Checking { bisection, .. }, ..
            })),
        ) => {
            if let Bisection::Narrowing { green: None, red: 1, red_attempt } = *bisection {
                *bisection = Bisection::Confirming { red: 1, red_attempt };
            }
        }
        (Switch::HeadsWithBase, Step::Write(Job::Batch(next))) => {
            if let batch::Phase::Leading(trial) = &mut next.phase {
                trial.candidate.members.iter_mut().for_each(|member| member.leads = false);
                next.phase = batch::Phase::Landing(trial.clone());
            }
        }
        (Switch::NoRestore, Step::Send(Request::Transact(restore)))
            if restore.purpose == Purpose::Restore =>
        {
            let closed = Refs { outcome: None, branches: Vec::new() };
            return decision.pretend(decision.row, &Request::Inspect, Answer::Refs(closed));
        }
        (Switch::NoConfirm, Step::Write(next)) => {
            if let Job::Batch(Batch {
                phase:
                    batch::Phase::Checking {
                        bisection: bisection @ Bisection::Confirming { .. }, ..
                    },
                ..
            }) = &*next
            {
                let reports =
                    vec![Report { check: 0, attempt: bisection.probe().1, status: Status::Failed }];
                return decision.pretend(
                    next,
                    &Request::ReadChecks(Vec::new()),
                    Answer::Checks(vec![Checks { required: 1, reports }]),
                );
            }
        }
        _ => {}
    }
    step
}

/// Lands on any base that the tested commit contains, as a push without a lease does. A merge of
/// that base into the pinned one adds nothing exactly when it is such a base.
fn fast_forward<C: Commit>(decision: &Decision<'_, C>, row: &Batch<C>) -> Option<Next<C>> {
    let batch::Phase::Landing(trial) = &row.phase else { return None };
    let base = trial.candidate.inputs.base;
    match decision.heard? {
        (Request::Transact(land), Answer::Stale(stale))
            if land.moves.first()?.lease == Lease::At(base) =>
        {
            let [raced] = stale.branches[..] else { return None };
            let head = raced.actual.filter(|&actual| {
                raced.position == Position::BASE && actual != trial.candidate.commit()
            })?;
            let members = vec![Member::whole(Position::BASE, head)];
            Some(Step::Send(Request::Stage { base, members, method: Method::Merge }))
        }
        (Request::Stage { members, .. }, Answer::Built(built)) if built.last() == Some(&base) => {
            let actual = members.first()?.head;
            let land = Step::Send(trial.candidate.land(0, trial.armed));
            Some(edit_transaction(land, Purpose::Land, |land| {
                land.moves[0].lease = Lease::At(actual)
            }))
        }
        _ => None,
    }
}

/// After a green first half, checks the second half alone on the base. If that is green too, there
/// is no culprit, and everything goes back in the queue.
fn halves<C: Commit>(decision: &Decision<'_, C>, row: &Batch<C>, step: Next<C>) -> Next<C> {
    let (batch::Phase::Checking { trial, bisection, .. }, Step::Write(Job::Batch(next))) =
        (&row.phase, &step)
    else {
        return step;
    };
    let (probed, attempt) = bisection.probe();
    let is_green =
        |one: &stackwright_core::Checks| one.verdict(attempt) == stackwright_core::Verdict::Green;
    let passed =
        matches!(decision.heard, Some((_, Answer::Checks(all))) if all.iter().all(is_green));
    match next.phase {
        batch::Phase::Checking { .. } if passed && probed > 0 => {
            let members = trial.candidate.members[probed.into()..].to_vec();
            let second_half = Candidate { inputs: trial.candidate.inputs, members };
            let stage = row.stage(&second_half);
            Step::Draft(Job::Batch(row.at(batch::Phase::Building(second_half))), stage)
        }
        batch::Phase::Landing(_) if trial.candidate.prefix(1).0 != Position(1) => Step::Write(
            Job::Batch(row.at(batch::Ending::Superseded(Supersession::Cancelled).phase())),
        ),
        _ => step,
    }
}
