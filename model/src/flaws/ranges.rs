//! The switches that land something other than what was queued.

use stackwright_core::batch::{self, Batch};
use stackwright_core::{Answer, Commit, Conflict, Job, Member, Method, Range, Request, Step};

use super::{Decision, Next, Switch};

pub(super) fn alter<C: Commit>(
    switch: Switch,
    decision: &Decision<'_, C>,
    mut step: Next<C>,
) -> Next<C> {
    match (switch, &mut step, decision.row, decision.heard) {
        (Switch::WholeBranches, Step::Draft(_, Request::Stage { members, .. }), ..) => {
            for Member { range, .. } in members {
                range.starts.clear();
                range.brought.clear();
            }
        }
        (
            Switch::SquashOnOldBase,
            Step::Draft(_, Request::Stage { base, members, method: Method::Squash }),
            ..,
        ) => {
            *base = members[0].range.starts.first().copied().unwrap_or(*base);
        }
        (Switch::RevertedIsMerged, _, Job::Batch(row), Some((request, answer)))
            if row.phase == batch::Phase::Staging =>
        {
            let ranges = row.ranges.iter().map(|range| Range { defect: None, ..range.clone() });
            let blind = Job::Batch(Batch { ranges: ranges.collect(), ..row.clone() });
            return decision.pretend(&blind, request, answer.clone());
        }
        (
            Switch::EjectOnClash,
            _,
            Job::Batch(row),
            Some((request, Answer::BuiltWithout { clashing, .. })),
        ) => {
            let (position, files) = (clashing[0], Vec::new());
            let conflict = Conflict { position, commit: row.heads[position.index() - 1], files };
            return decision.pretend(decision.row, request, Answer::Conflict(conflict));
        }
        _ => {}
    }
    step
}
