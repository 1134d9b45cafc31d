//! What a stack merge or a batch really did to its base.

use stackwright_core::batch::{self, Bisection};
use stackwright_core::{
    BranchFacts, Candidate, Commit, Ejection, Facts, Host, Job, Position, PullState, Staged, merge,
};

use super::{Evidence, Moved, Vetting};
use crate::property::{Findings, Property, Sometimes};

/// A candidate that a row has said was about to land.
#[derive(Clone, Debug, Hash)]
struct Intent<C> {
    candidate: Candidate<C>,
    landed: bool,
    /// The base has held its commit, whoever put it there.
    seen_on_base: bool,
    /// It landed, and then the base stopped containing it.
    erased: bool,
    recorded: bool,
}

#[derive(Clone, Debug, Hash)]
pub(super) struct Landings<C> {
    intents: Vec<Intent<C>>,
    moved_a_branch: bool,
    /// A stack merge's last layer, as admitted.
    through: Option<Position>,
}

/// The candidate that a row is about to land.
fn landing<C>(row: &Job<C>) -> Option<&Candidate<C>> {
    match row {
        Job::Merge(merge::Merge { phase: merge::Phase::Landing(attempt), .. }) => {
            Some(&attempt.candidate)
        }
        Job::Batch(batch::Batch { phase: batch::Phase::Landing(trial), .. }) => {
            Some(&trial.candidate)
        }
        _ => None,
    }
}

/// The candidate that a row says has merged.
fn recorded<C>(row: &Job<C>) -> Option<&Candidate<C>> {
    match row {
        Job::Merge(merge::Merge { phase: merge::Phase::Recording(candidate), .. }) => {
            Some(candidate)
        }
        Job::Batch(row) => match row.ending() {
            Some(batch::Ending::Merged(candidate)) => Some(candidate),
            _ => None,
        },
        _ => None,
    }
}

pub(super) fn vet<C: Commit>(row: &Job<C>, facts: &Facts<C>) -> Vetting {
    let Some(candidate) = landing(row) else { return Vetting::default() };
    let all = |holds: fn(&BranchFacts<C>, &Staged<C>) -> bool| {
        candidate
            .members
            .iter()
            .all(|member| facts.head(member.position).is_some_and(|now| holds(now, member)))
    };
    let open = all(|now, _| now.state == PullState::Open && !now.withdrawn);
    Vetting {
        valid: facts.authorized && facts.rules == candidate.inputs.rules && open,
        heads_current: all(|now, member| now.tip == Some(member.head)),
    }
}

impl<C: Commit> Landings<C> {
    pub(super) fn new(through: Option<Position>) -> Self {
        Self { intents: Vec::new(), moved_a_branch: false, through }
    }

    pub(super) fn has_moved_a_branch(&self) -> bool {
        self.moved_a_branch
    }

    pub(super) fn look_at_base(&mut self, evidence: &impl Evidence<C>) {
        for intent in &mut self.intents {
            let on_base =
                evidence.contains(evidence.tip(Position::BASE), intent.candidate.commit());
            intent.seen_on_base |= on_base;
            intent.erased |= intent.landed && !on_base;
        }
    }

    pub(super) fn moved(
        &mut self,
        moves: &[Moved<C>],
        evidence: &impl Evidence<C>,
        findings: &mut Findings,
    ) {
        self.moved_a_branch |= !moves.is_empty();
        let members = || self.intents.iter().flat_map(|intent| &intent.candidate.members);
        for head in moves.iter().filter(|one| one.position != Position::BASE) {
            findings.require(
                Property::NoLostPush,
                members().any(|one| (one.position, one.head) == (head.position, head.from)),
            );
        }
        let Some(base) = moves.iter().find(|one| one.position == Position::BASE) else { return };
        let Some(index) =
            self.intents.iter().rposition(|intent| intent.candidate.commit() == base.to)
        else {
            return findings.require(Property::LandsOnPinnedBase, false);
        };
        let candidate = &self.intents[index].candidate;
        findings.require(Property::LandsOnPinnedBase, base.from == candidate.inputs.base);
        findings.require(
            Property::LandsOnlyGreen,
            evidence.has_passed(base.to, candidate.inputs.rules),
        );
        let first = candidate.prefix(1).0;
        if evidence.host() == Host::Atomic {
            let before = |position| {
                moves
                    .iter()
                    .find(|one| one.position == position)
                    .map_or(evidence.tip(position), |one| one.from)
            };
            findings.require(
                Property::LandsCurrentHeads,
                candidate.members.iter().all(|one| before(one.position) == one.head),
            );
            let again = self
                .intents
                .iter()
                .any(|other| other.landed && other.candidate.prefix(1).0 == first);
            findings.require(Property::LandsAtMostOnce, !again);
        }
        if let Some(through) = self.through {
            let beneath_merged = (1..first.0).all(|beneath| evidence.is_merged(Position(beneath)));
            findings.require(Property::MergesPlannedPrefix, first <= through && beneath_merged);
        }
        let intent = &mut self.intents[index];
        (intent.landed, intent.seen_on_base) = (true, true);
    }

    pub(super) fn written(
        &mut self,
        before: &Job<C>,
        after: &Job<C>,
        evidence: &impl Evidence<C>,
        findings: &mut Findings,
    ) {
        if let Some(candidate) = landing(after) {
            if self.intents.last().is_none_or(|intent| intent.candidate != *candidate) {
                let candidate = candidate.clone();
                self.intents.push(Intent {
                    candidate,
                    landed: false,
                    seen_on_base: false,
                    erased: false,
                    recorded: false,
                });
            }
            self.look_at_base(evidence);
        }
        if let Some(candidate) = recorded(after).filter(|_| recorded(before).is_none()) {
            let base = candidate.inputs.base;
            let mut true_to_life =
                candidate.members.iter().all(|one| evidence.includes(base, one.head));
            for intent in self.intents.iter_mut().filter(|intent| intent.candidate == *candidate) {
                intent.recorded = true;
                true_to_life |=
                    intent.landed || (evidence.host() == Host::Unfenced && intent.seen_on_base);
            }
            findings.require(Property::MergedIffLanded, true_to_life);
        }
        if let (Job::Batch(before), Job::Batch(after)) = (before, after) {
            judge_verdict(before, after, evidence, findings);
        }
    }

    pub(super) fn review(&self, row: &Job<C>, host: Host, findings: &mut Findings) {
        let forgotten = |intent: &Intent<C>| {
            intent.landed && !intent.recorded && !(host == Host::Unfenced && intent.erased)
        };
        findings.require(
            Property::MergedIffLanded,
            !super::is_decided(row) || !self.intents.iter().any(forgotten),
        );
    }
}

fn judge_verdict<C: Commit>(
    before: &batch::Batch<C>,
    after: &batch::Batch<C>,
    evidence: &impl Evidence<C>,
    findings: &mut Findings,
) {
    let batch::Phase::Checking { trial, bisection, .. } = &before.phase else { return };
    let candidate = &trial.candidate;
    let turned_green = matches!(after.phase, batch::Phase::Landing(_))
        || after.ending() == Some(&batch::Ending::Superseded(batch::Supersession::BaseRecovered));
    findings.note(
        Sometimes::FlakeForgiven,
        turned_green && matches!(bisection, Bisection::Confirming { .. }),
    );

    let Some(batch::Ending::Ejected(position, Ejection::Checks { .. })) = after.ending() else {
        return;
    };
    let mut prefixes: Vec<_> =
        (0..=candidate.members.len()).map(|count| candidate.prefix(count).1).collect();
    let without = candidate.members.iter().position(|member| member.position == *position);
    let guilty = without.is_some_and(|count| {
        evidence.is_green(prefixes[count]) && !evidence.is_green(prefixes[count + 1])
    });
    prefixes.dedup();
    let flakes: usize = prefixes.iter().map(|&commit| evidence.flakes(commit)).sum();
    findings.require(Property::EjectIsJustified, guilty || flakes > 1);
}
