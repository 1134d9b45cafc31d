//! The switches that make a job overlook something, or report what is not so.

use stackwright_core::batch::{self, Batch, Supersession};
use stackwright_core::merge::{self, Merge};
use stackwright_core::restack::{self, End, Restack};
use stackwright_core::{
    Answer, Commit, Facts, Hardened, InputChange, Job, Lease, Position, Protocol, PullState,
    Purpose, Removal, Request, Step,
};

use super::{Decision, Next, Switch};

/// Shows every layer above an open one as open too.
pub(super) fn hide_merges_out_of_order<C>(facts: &mut Facts<C>) {
    let live = facts.heads.iter_mut().skip_while(|layer| layer.state == PullState::Merged);
    live.filter(|layer| layer.state == PullState::Merged)
        .for_each(|layer| layer.state = PullState::Open);
}

pub(super) fn alter<C: Commit>(
    switch: Switch,
    decision: &Decision<'_, C>,
    mut step: Next<C>,
) -> Next<C> {
    let pretend = |request, answer| decision.pretend(decision.row, request, answer);
    match (switch, &mut step) {
        (Switch::IgnoreCancel, _) if decision.now.cancelled => {
            let mut now = decision.now;
            now.cancelled = false;
            return Hardened.begin(decision.row, now);
        }
        (Switch::EarlyCompletion, Step::WriteAndYield(Job::Merge(Merge { phase, .. }))) => {
            *phase = merge::Phase::CleaningUp(merge::Ending::Completed);
        }
        (Switch::AlwaysDiverge, Step::Write(Job::Restack(next))) => {
            if let (Some((_, Answer::Refs(refs))), Job::Restack(row)) =
                (decision.heard, decision.row)
                && let restack::Phase::Closing(rewrite) = &row.phase
            {
                let ending = restack::Ending::Diverged(refs.branches.clone());
                next.phase =
                    restack::Phase::Reconciling(End { ending, rewrite: Some(rewrite.clone()) });
            }
        }
        (Switch::NoWait, Step::Write(Job::Restack(Restack { phase, .. }))) => {
            if let restack::Phase::WaitingForChecks(end) = phase {
                *phase = restack::Phase::CleaningUp(end.clone());
            }
        }
        (Switch::NoReconcile, Step::Send(request @ Request::Reconcile(_))) => {
            return pretend(request, Answer::Done);
        }
        (Switch::NoSettle, Step::Send(request @ Request::Settle(_))) => {
            if let Job::Batch(Batch { phase: batch::Phase::Settling(_), .. }) = decision.row {
                return pretend(request, Answer::Done);
            }
        }
        (
            Switch::EjectTheFirst | Switch::RemoveAll,
            Step::Write(Job::Batch(Batch { phase: batch::Phase::Settling(ending), heads, .. })),
        ) if decision.heard.is_some() => blame_others(switch, ending, heads.len()),
        (Switch::StrandedHeads, Step::Send(Request::Transact(land)))
            if land.purpose == Purpose::Land =>
        {
            for head in &mut land.moves[1..] {
                if let Lease::At(tip) = head.lease {
                    head.to = tip;
                }
            }
        }
        (Switch::EmptyPublish, Step::Write(Job::Restack(next))) => {
            if let Job::Restack(Restack { phase: restack::Phase::Rewriting { armed, .. }, .. }) =
                *decision.row
                && let Some(rewrite) = next.rewrite().cloned()
            {
                next.phase = restack::Phase::Publishing(restack::Publication { rewrite, armed });
            }
        }
        (Switch::ForcedFollow, Step::Send(Request::Follow { moves, .. })) => {
            moves.iter_mut().for_each(|one| one.lease = Lease::Any);
        }
        (Switch::FollowTheRest, Step::Send(Request::Follow { moves: rest, .. })) => {
            if let Some((Request::Follow { moves, .. }, Answer::Stale(stale))) = decision.heard {
                rest.clone_from(moves);
                rest.retain(|one| stale.branches.iter().all(|it| it.position != one.position));
            }
        }
        _ => {}
    }
    step
}

fn blame_others<C>(switch: Switch, ending: &mut batch::Ending<C>, members: usize) {
    match (switch, ending) {
        (
            Switch::EjectTheFirst,
            batch::Ending::Ejected(position, stackwright_core::Ejection::Conflict(_)),
        ) => *position = Position(1),
        (
            Switch::RemoveAll,
            batch::Ending::Superseded(Supersession::Changed(InputChange::Members(changed))),
        ) => {
            *changed = (1..).take(members).map(|at| (Position(at), Removal::HeadChanged)).collect()
        }
        _ => {}
    }
}
