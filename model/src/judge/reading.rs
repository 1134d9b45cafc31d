//! What an answer shows. The judge reads answers for itself, and shares no code with the core.

use smallvec::SmallVec;
use stackwright_core::batch::{self, Bisection, Link};
use stackwright_core::merge::{self, Merge};
use stackwright_core::restack::{Restack, Rewrite};
use stackwright_core::{
    Answer, BranchFacts, Candidate, Checks, Commit, Facts, Health, Inputs, Job, Position,
    PullState, PullTarget, Raced, Refs, Removal, Staged, Status, Verdict,
};

use super::{Decision, landing};

/// The heads and inputs on which a row's work rests.
pub(super) struct Basis<C> {
    /// Each with the two tips that it may have, which differ only while heads move ahead.
    heads: SmallVec<[(Position, [C; 2]); 4]>,
    inputs: Option<Inputs<C>>,
}

pub(super) fn targets_base<C>(now: &BranchFacts<C>) -> bool {
    matches!(now.target, PullTarget::Untracked | PullTarget::Planned(Position::BASE))
}

impl<C: Commit> Basis<C> {
    pub(super) fn of(row: &Job<C>) -> Self {
        let tips =
            |one: &Staged<C>| match (one.leads, landing::is_leading(row), landing::landing(row)) {
                (true, true, _) => [one.head, one.commit],
                (true, false, Some(_)) => [one.commit; 2],
                _ => [one.head; 2],
            };
        let staged = |candidate: &Candidate<C>| Self {
            heads: candidate.members.iter().map(|one| (one.position, tips(one))).collect(),
            inputs: Some(candidate.inputs),
        };
        let queued = |heads: &[C], inputs| Self {
            heads: (1..).map(Position).zip(heads.iter().map(|&head| [head; 2])).collect(),
            inputs,
        };
        match row {
            Job::Merge(Merge {
                phase:
                    merge::Phase::Checking { attempt, .. }
                    | merge::Phase::Leading(attempt)
                    | merge::Phase::Landing(attempt),
                ..
            }) => staged(&attempt.candidate),
            Job::Batch(row) => match &row.phase {
                batch::Phase::Checking { trial, .. }
                | batch::Phase::Leading(trial)
                | batch::Phase::Landing(trial) => staged(&trial.candidate),
                batch::Phase::Blocked { inputs, .. } => queued(&row.heads, Some(*inputs)),
                _ => queued(&row.heads, None),
            },
            Job::Restack(_) | Job::Merge(_) => queued(&[], None),
        }
    }

    /// Whether a member changed in this way.
    pub(super) fn shows(&self, facts: &Facts<C>, position: Position, how: Removal) -> bool {
        let head = self.heads.iter().find(|(own, _)| *own == position);
        head.zip(facts.head(position)).is_some_and(|((_, tips), now)| match how {
            Removal::HeadChanged => now.tip.is_none_or(|tip| !tips.contains(&tip)),
            Removal::Closed => now.state != PullState::Open,
            Removal::Withdrawn => now.withdrawn,
            Removal::ParentLeft => now.orphaned,
            Removal::Retargeted => !targets_base(now) || facts.base.is_none(),
        })
    }

    pub(super) fn changed_members(&self, facts: &Facts<C>) -> impl Iterator<Item = Position> {
        let ways = [
            Removal::HeadChanged,
            Removal::Closed,
            Removal::Withdrawn,
            Removal::Retargeted,
            Removal::ParentLeft,
        ];
        let positions = self.heads.iter().map(|&(position, _)| position);
        positions.filter(move |&at| ways.into_iter().any(|how| self.shows(facts, at, how)))
    }

    pub(super) fn base_moved(&self, facts: &Facts<C>) -> bool {
        facts.link == Link::First
            && self.inputs.is_some_and(|inputs| facts.base != Some(inputs.base))
    }

    pub(super) fn rules_changed(&self, facts: &Facts<C>) -> bool {
        self.inputs.is_some_and(|inputs| facts.rules != inputs.rules)
    }
}

/// What keeps a stack merge from taking up its next layer.
pub(super) fn ailments<C: Commit>(row: &Merge<C>, facts: &Facts<C>) -> Vec<(Position, Health)> {
    let recorded = row.landed.map_or(Position::BASE, |layer| layer.position);
    let planned = (1..=row.through.0).map(Position).zip(&facts.heads);
    let mut live =
        planned.skip_while(|(at, now)| *at <= recorded || now.state == PullState::Merged);
    let next = live.next().and_then(|(at, now)| match now.state {
        PullState::Closed => Some((at, Health::Closed)),
        PullState::Open | PullState::Merged => {
            (!targets_base(now)).then_some((at, Health::Retargeted))
        }
    });
    let merged = live.filter(|(_, now)| now.state == PullState::Merged);
    next.into_iter().chain(merged.map(|(at, _)| (at, Health::MergedOutOfOrder))).collect()
}

/// The layers that a restack finds elsewhere than where it is to take them from.
pub(super) fn raced<C: Commit>(row: &Restack<C>, answer: &Answer<C>) -> Vec<Raced<C>> {
    let (pins, tips) = match answer {
        Answer::Pinned(pins) => (pins, None),
        Answer::ReadBack { pins: Some(pins), tips } => (pins, Some(tips)),
        _ => return Vec::new(),
    };
    let raced = |(position, &expected): (Position, &C)| {
        let index = position.index();
        let local = row.local.iter().find(|it| it.position == position && row.given.is_none());
        let expected = local.map_or(expected, |it| it.from);
        let actual = tips.map_or(Some(pins.tips[index]), |tips| tips[index]);
        (actual != Some(expected)).then_some(Raced { position, actual })
    };
    let expected = row.given.as_ref().map_or(&pins.tips, |given| &given.old);
    Position::number(expected).skip(1).filter_map(raced).collect()
}

/// Whether a changed branch is still at its old tip, and whether one holds someone else's work.
pub(super) fn left_behind<C: Commit>(rewrite: &Rewrite<C>, refs: &Refs<C>) -> (bool, bool) {
    let (mut old, mut foreign) = (false, false);
    for seen in &refs.branches {
        let index = seen.position.index();
        if rewrite.old[index] != rewrite.new[index] {
            let is_old = seen.tip == Some(rewrite.old[index]);
            old |= is_old;
            foreign |= !is_old && !seen.carries;
        }
    }
    (old, foreign)
}

/// What the latest reports of the required checks add up to, leaving out earlier attempts.
fn verdict(checks: &Checks, earliest: u32) -> Verdict {
    let (mut failed, mut pending) = (false, false);
    for check in 0..checks.required {
        let own = checks.reports.iter().filter(|one| one.check == check);
        let latest = own.clone().map(|one| one.attempt).fold(earliest, u32::max);
        let said = |status| own.clone().any(|one| (one.attempt, one.status) == (latest, status));
        failed |= said(Status::Failed) || said(Status::Cancelled);
        pending |= said(Status::Running) || !said(Status::Passed);
    }
    match (failed, pending) {
        (true, _) => Verdict::Red,
        (false, true) => Verdict::Pending,
        (false, false) => Verdict::Green,
    }
}

/// What the checks that a worker has read come to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Results {
    Awaited,
    Overdue,
    Green,
    Red,
}

impl<C: Commit> Decision<'_, C> {
    pub(super) fn results(&self) -> Option<Results> {
        let Some(Answer::Checks(all)) = self.answer() else { return None };
        let (deadline, earliest) = match self.row {
            Job::Restack(row) => (row.check_deadline, 1),
            Job::Merge(row) => (row.settings.check_deadline, row.reruns + 1),
            Job::Batch(row) => match row.phase {
                batch::Phase::Checking {
                    bisection: Bisection::Confirming { red_attempt, .. },
                    ..
                } => (row.settings.check_deadline, red_attempt + 1),
                _ => (row.settings.check_deadline, 1),
            },
        };
        let any = |wanted| all.iter().any(|checks| verdict(checks, earliest) == wanted);
        Some(match (any(Verdict::Pending), any(Verdict::Red)) {
            (true, _) if self.now.saturating_sub(self.since) < deadline => Results::Awaited,
            (true, _) => Results::Overdue,
            (false, true) => Results::Red,
            (false, false) => Results::Green,
        })
    }
}
