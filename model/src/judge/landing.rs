//! What a stack merge or a batch really did to its base.

use stackwright_core::batch::{self, Bisection, Block, Link, Supersession};
use stackwright_core::{
    BranchFacts, Candidate, Commit, Ejection, Facts, Host, InputChange, Job, Position, PullState,
    Staged, merge,
};

use super::reading::targets_base;
use super::{Departure, Evidence, Moved, Preconditions, content};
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
    /// A bit for each position whose changes the real base has held at some time during the job.
    held: u128,
    /// A bit for each head that the job has moved ahead of a landing, and that is still there.
    ahead: u128,
    /// A stack merge's last layer, as admitted.
    through: Option<Position>,
}

/// The candidate that a row is about to land.
pub(super) fn landing<C>(row: &Job<C>) -> Option<&Candidate<C>> {
    match row {
        Job::Merge(merge::Merge {
            phase: merge::Phase::Leading(attempt) | merge::Phase::Landing(attempt),
            ..
        }) => Some(&attempt.candidate),
        Job::Batch(batch::Batch {
            phase: batch::Phase::Leading(trial) | batch::Phase::Landing(trial),
            ..
        }) => Some(&trial.candidate),
        _ => None,
    }
}

pub(super) fn is_leading<C>(row: &Job<C>) -> bool {
    matches!(
        row,
        Job::Merge(merge::Merge { phase: merge::Phase::Leading(_), .. })
            | Job::Batch(batch::Batch { phase: batch::Phase::Leading(_), .. })
    )
}

/// Whether a row is past its last attempt at a landing, however that went.
fn has_let_go<C>(row: &Job<C>) -> bool {
    super::is_decided(row)
        || matches!(
            row,
            Job::Merge(merge::Merge { phase: merge::Phase::Preparing, .. })
                | Job::Batch(batch::Batch { phase: batch::Phase::Blocked { .. }, .. })
        )
}

/// Whether a member's branch is where the job staged it from, or has put it.
fn is_current<C: Commit>(member: &Staged<C>, tip: C) -> bool {
    tip == member.head || member.leads && tip == member.commit
}

/// The candidate that a row says has merged.
pub(super) fn recorded<C>(row: &Job<C>) -> Option<&Candidate<C>> {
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

pub(super) fn preconditions<C: Commit>(row: &Job<C>, facts: &Facts<C>) -> Preconditions {
    let (is_held, is_broken) =
        (facts.paused || facts.link != Link::First, facts.link == Link::Broken);
    let Some(candidate) = landing(row) else {
        return Preconditions { is_held, is_broken, ..Preconditions::default() };
    };
    let all = |holds: fn(&BranchFacts<C>, &Staged<C>) -> bool| {
        candidate
            .members
            .iter()
            .all(|member| facts.head(member.position).is_some_and(|now| holds(now, member)))
    };
    let open = all(|now, _| {
        now.state == PullState::Open && !now.withdrawn && !now.orphaned && targets_base(now)
    });
    Preconditions {
        follows_cancelled: false,
        is_held,
        is_broken,
        valid: !is_held && facts.authorized && facts.rules == candidate.inputs.rules && open,
        heads_current: all(|now, member| now.tip.is_some_and(|tip| is_current(member, tip))),
    }
}

impl<C: Commit> Landings<C> {
    pub(super) fn new(through: Option<Position>) -> Self {
        Self { intents: Vec::new(), moved_a_branch: false, held: 0, ahead: 0, through }
    }

    pub(super) fn has_moved_a_branch(&self) -> bool {
        self.moved_a_branch
    }

    pub(super) fn landed(&self) -> impl Iterator<Item = Position> {
        let landed = self.intents.iter().filter(|intent| intent.landed);
        landed.flat_map(|intent| &intent.candidate.members).map(|member| member.position)
    }

    fn look_at_contents(&mut self, evidence: &impl Evidence<C>) {
        let base = evidence.tip(Position::BASE);
        for position in (1..).take(evidence.branches() - 1).map(Position) {
            let head = evidence.entry(position).map_or(evidence.tip(position), |entry| entry.head);
            if self.held >> position.0 & 1 == 0 {
                self.held |=
                    u128::from(content::has_work(base, position, head, evidence)) << position.0;
            }
        }
    }

    pub(super) fn pushed(&mut self, position: Position, evidence: &impl Evidence<C>) {
        self.ahead &= !(1 << position.0);
        self.look_at_base(evidence);
    }

    pub(super) fn look_at_base(&mut self, evidence: &impl Evidence<C>) {
        self.look_at_contents(evidence);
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
        self.look_at_contents(evidence);
        let members = || self.intents.iter().flat_map(|intent| &intent.candidate.members);
        for head in moves.iter().filter(|one| one.position != Position::BASE) {
            findings.require(
                Property::NoLostPush,
                members().any(|one| one.position == head.position && is_current(one, head.from)),
            );
            let leads = members()
                .any(|one| one.leads && (one.position, one.commit) == (head.position, head.to));
            self.ahead =
                self.ahead & !(1 << head.position.0) | u128::from(leads) << head.position.0;
        }
        let Some(base) = moves.iter().find(|one| one.position == Position::BASE) else { return };
        let Some(index) =
            self.intents.iter().rposition(|intent| intent.candidate.commit() == base.to)
        else {
            findings.require(Property::LandsOnlyGreen, evidence.has_passed(base.to, 0));
            return findings.require(Property::LandsOnPinnedBase, false);
        };
        let candidate = &self.intents[index].candidate;
        findings.require(Property::LandsOnPinnedBase, base.from == candidate.inputs.base);
        findings.require(
            Property::LandsOnlyGreen,
            evidence.has_passed(base.to, candidate.inputs.rules),
        );
        content::landed(candidate, evidence, findings);
        let members = Vec::from_iter(candidate.members.iter().map(|member| member.position));
        findings.require(Property::LandsInOrder, evidence.are_in_turn(&members));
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
                candidate.members.iter().all(|one| is_current(one, before(one.position))),
            );
            let again = self
                .intents
                .iter()
                .any(|other| other.landed && other.candidate.prefix(1).0 == first);
            let mut entries =
                candidate.members.iter().filter_map(|one| evidence.entry(one.position));
            findings.require(Property::LandsAtMostOnce, !again && entries.all(|it| !it.landed));
        }
        if let Some(through) = self.through {
            let beneath_merged = (1..first.0).all(|beneath| evidence.is_merged(Position(beneath)));
            let last =
                self.intents.iter().rfind(|it| it.recorded && it.candidate.prefix(1).0 < first);
            let last = last.filter(|it| it.candidate.prefix(1).0.0 + 1 == first.0);
            let beneath_kept =
                last.is_none_or(|it| evidence.contains(base.from, it.candidate.commit()));
            findings.require(
                Property::MergesPlannedPrefix,
                first <= through && beneath_merged && beneath_kept,
            );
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
            if candidate.commit() == base {
                content::landed(candidate, evidence, findings);
            }
            let mut true_to_life = candidate.members.iter().all(|one| {
                self.held >> one.position.0 & 1 == 1
                    && content::has_work(base, one.position, one.head, evidence)
            });
            for intent in self.intents.iter_mut().filter(|intent| intent.candidate == *candidate) {
                intent.recorded = true;
                true_to_life |=
                    intent.landed || (evidence.host() == Host::Unfenced && intent.seen_on_base);
            }
            findings.require(Property::MergedIffLanded, true_to_life);
            self.ahead = 0;
        }
        findings.require(Property::HeadsFollowLanding, self.ahead == 0 || !has_let_go(after));
        if let (Job::Batch(before), Job::Batch(after)) = (before, after) {
            judge_verdict(before, after, evidence, findings);
            note_chain(before, after, findings);
            judge_entries(after, evidence, findings);
        }
        if let (Job::Merge(row), Some(through)) = (after, self.through) {
            match row.ending() {
                Some(merge::Ending::Completed) => findings.require(
                    Property::CompletedMeansMerged,
                    (1..=through.0).all(|layer| evidence.is_merged(Position(layer))),
                ),
                Some(&merge::Ending::Stopped(merge::Stop::Red { commit, .. })) => findings.require(
                    Property::EndingHasCause,
                    !evidence.is_green(commit) || evidence.flakes(commit) > 0,
                ),
                Some(merge::Ending::Stopped(_)) | None => {}
            }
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
    let turned_green = matches!(after.phase, batch::Phase::Leading(_) | batch::Phase::Landing(_))
        || after.ending() == Some(&batch::Ending::Superseded(Supersession::BaseRecovered));
    findings.note(
        Sometimes::FlakeForgiven,
        turned_green && matches!(bisection, Bisection::Confirming { .. }),
    );

    // A verdict takes two red results on one commit, so only two flakes on that commit excuse it.
    let is_red = |commit| !evidence.is_green(commit) || evidence.flakes(commit) > 1;
    if let batch::Phase::Blocked { block: Block::RedBase(base), .. } = after.phase {
        findings.require(Property::EndingHasCause, base == candidate.inputs.base && is_red(base));
    }
    if let Some(batch::Ending::Ejected(position, Ejection::Checks { .. })) = after.ending() {
        let without = candidate.members.iter().position(|member| member.position == *position);
        let guilty = without.is_some_and(|count| {
            evidence.is_green(candidate.prefix(count).1) && is_red(candidate.prefix(count + 1).1)
        });
        findings.require(Property::EjectIsJustified, guilty);
    }
}

fn note_chain<C: Commit>(before: &batch::Batch<C>, row: &batch::Batch<C>, findings: &mut Findings) {
    let has_merged = matches!(row.ending(), Some(batch::Ending::Merged(_)));
    let is_broken = row.ending() == Some(&batch::Ending::Superseded(Supersession::ChainBroken));
    findings.note(Sometimes::ChainBreaks, is_broken);
    let is_inherited = before.phase == batch::Phase::Staging
        && matches!(row.phase, batch::Phase::Leading(_) | batch::Phase::Landing(_));
    findings.note(Sometimes::GreenInherited, is_inherited);
    if let Some(behind) = row.behind().filter(|_| has_merged) {
        findings.note(
            if behind.is_suspect { Sometimes::PassesASuspect } else { Sometimes::ChainLands },
            true,
        );
    }
    findings.note(Sometimes::BaseRescued, has_merged && row.slot.is_some_and(|it| it.rescues > 0));
}

fn judge_entries<C: Commit>(
    row: &batch::Batch<C>,
    evidence: &impl Evidence<C>,
    findings: &mut Findings,
) {
    let batch::Phase::Ended(ending) = &row.phase else { return };
    for position in (1..).take(row.heads.len()).map(Position) {
        let owed = match ending {
            batch::Ending::Merged(candidate) => {
                let landed = candidate.members.iter().any(|one| one.position == position);
                landed.then_some(Departure::Merged)
            }
            batch::Ending::Ejected(culprit, _) => {
                (*culprit == position).then_some(Departure::Ejected)
            }
            batch::Ending::Superseded(Supersession::Changed(InputChange::Members(changed))) => {
                changed.iter().any(|&(at, _)| at == position).then_some(Departure::Removed)
            }
            batch::Ending::Superseded(_) => None,
        };
        let is_right = evidence.entry(position).is_some_and(|entry| {
            entry.departure == owed.or(entry.withdrawn.then_some(Departure::Removed))
        });
        let is_shown = owed != Some(Departure::Merged) || evidence.is_merged(position);
        findings.require(Property::EntriesEndRightly, is_right && is_shown);
    }
}
