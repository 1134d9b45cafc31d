//! What each reason for giving up must mean.

use stackwright_core::batch::{self, Batch, Bisection, Block, Retreat, Supersession};
use stackwright_core::merge::{self, Merge, Stop};
use stackwright_core::restack::{self, Ending, Failure, Restack};
use stackwright_core::{
    Answer, Commit, Conflict, Defect, Ejection, InputChange, Job, Mark, Position, Removal, Request,
};

use super::reading::{self, Basis, Results};
use super::{Decision, Heard, Preconditions, landing};
use crate::property::{Findings, Property};

/// Why a row says that its job, or its attempt at a landing, does not succeed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reason<'a, C> {
    Restack(&'a Ending<C>),
    Stop(&'a Stop<C>),
    /// A stack merge starts on the same layer again.
    Retry,
    Superseded(&'a Supersession),
    Refused(&'a str),
    RedBase(C),
    Ejected(Position, &'a Ejection<C>),
}

impl<'a, C: Commit> Reason<'a, C> {
    pub(super) fn of(row: &'a Job<C>) -> Option<Self> {
        match row {
            Job::Restack(row) => match &row.phase {
                restack::Phase::Sealing(_, ending) => Some(ending),
                _ => row.end().map(|end| &end.ending).filter(|it| **it != Ending::Completed),
            }
            .map(Self::Restack),
            Job::Merge(row) => match (&row.phase, row.ending()) {
                (merge::Phase::Sealing(_, None) | merge::Phase::Restoring(_, None), _) => {
                    Some(Self::Retry)
                }
                (
                    merge::Phase::Sealing(_, Some(stop)) | merge::Phase::Restoring(_, Some(stop)),
                    _,
                )
                | (_, Some(merge::Ending::Stopped(stop))) => Some(Self::Stop(stop)),
                (_, Some(merge::Ending::Completed) | None) => None,
            },
            Job::Batch(row) => match (&row.phase, row.ending()) {
                (
                    batch::Phase::Sealing(_, Retreat::Supersede(why))
                    | batch::Phase::Restoring(_, Retreat::Supersede(why)),
                    _,
                )
                | (_, Some(batch::Ending::Superseded(why))) => Some(Self::Superseded(why)),
                (
                    batch::Phase::Sealing(_, Retreat::Block(text))
                    | batch::Phase::Restoring(_, Retreat::Block(text))
                    | batch::Phase::Blocked { block: Block::Refused(text), .. },
                    _,
                ) => Some(Self::Refused(text)),
                (batch::Phase::Blocked { block: Block::RedBase(base), .. }, _) => {
                    Some(Self::RedBase(*base))
                }
                (_, Some(batch::Ending::Ejected(at, why))) => Some(Self::Ejected(*at, why)),
                (_, Some(batch::Ending::Merged(_)) | None) => None,
            },
        }
    }
}

fn is_rescuing<C>(row: &Batch<C>) -> bool {
    row.slot.as_ref().is_some_and(|slot| slot.rescues > 0)
}

impl<'a, C: Commit> Decision<'a, C> {
    /// The reason that the worker is about to write, unless the row has it already.
    pub(super) fn reason(&self) -> Option<Reason<'a, C>> {
        use merge::Phase::{Checking, Landing, Preparing, Restoring, Sealing};
        let reason = match (self.row, self.written()?) {
            (
                Job::Merge(Merge {
                    phase: Checking { .. } | Landing(_) | Sealing(..) | Restoring(..),
                    ..
                }),
                Job::Merge(Merge { phase: Preparing, .. }),
            ) => Reason::Retry,
            (_, written) => Reason::of(written)?,
        };
        (Some(reason) != Reason::of(self.row)).then_some(reason)
    }

    pub(super) fn judge_cause(&self, known: Preconditions, findings: &mut Findings) {
        let Some(reason) = self.reason() else { return };
        findings.require(
            Property::EjectIsJustified,
            !(known.is_held && matches!(reason, Reason::Ejected(..))),
        );
        let has_cause = match (reason, self.row) {
            (Reason::Restack(ending), Job::Restack(row)) => self.ends_restack(row, ending),
            (Reason::Stop(stop), Job::Merge(row)) => self.stops_merge(row, stop),
            (Reason::Retry, _) => self.shows(&InputChange::Base) || self.shows(&InputChange::Rules),
            (Reason::Superseded(Supersession::ChainBroken), _) => known.is_broken,
            (Reason::Superseded(why), Job::Batch(row)) => self.supersedes(row, why),
            (Reason::Refused(text), _) => self.is_refused(text),
            (Reason::RedBase(_), Job::Batch(row)) if is_rescuing(row) => self.has_failed(row),
            (Reason::RedBase(base), _) => !known.is_held && self.is_red(base, None),
            (
                Reason::Ejected(_, &Ejection::Checks { timed_out, .. }),
                Job::Batch(Batch {
                    phase:
                        batch::Phase::Checking {
                            trial,
                            bisection: Bisection::Blaming { timed_out: was, .. },
                            ..
                        },
                    ..
                }),
            ) => {
                timed_out == *was
                    && self.results_on(trial.candidate.inputs.base) == Some(Results::Green)
            }
            // Whether the entry is to blame is judged by the trees, once the row is written.
            (Reason::Ejected(_, &Ejection::Checks { commit, timed_out }), _) => {
                self.is_red(commit, Some(timed_out))
            }
            (Reason::Ejected(position, Ejection::Conflict(named)), Job::Batch(row)) => {
                return findings
                    .require(Property::EjectIsJustified, self.conflicts(row, position, named));
            }
            (Reason::Ejected(position, Ejection::Defect(Defect::Rewound)), _) => {
                self.answer() == Some(&Answer::Rewritten(position))
            }
            (Reason::Ejected(position, &Ejection::Defect(defect)), Job::Batch(row)) => row
                .ranges
                .get(position.index() - 1)
                .is_some_and(|range| range.defect == Some(defect)),
            _ => unreachable!("a job never changes its kind"),
        };
        findings.require(Property::EndingHasCause, has_cause);
    }

    fn is_refused(&self, text: &str) -> bool {
        matches!(self.answer(), Some(Answer::Refused(said)) if said == text)
    }

    fn results_on(&self, commit: C) -> Option<Results> {
        let read =
            matches!(self.heard, Heard::Answer(Request::ReadChecks(read), _) if *read == [commit]);
        self.results().filter(|_| read)
    }

    fn is_red(&self, commit: C, timed_out: Option<bool>) -> bool {
        match self.results_on(commit) {
            Some(Results::Red) => timed_out != Some(true),
            Some(Results::Overdue) => timed_out != Some(false),
            Some(Results::Awaited | Results::Green) | None => false,
        }
    }

    /// Whether the answer shows that a batch's whole candidate is red.
    fn has_failed(&self, row: &Batch<C>) -> bool {
        matches!(&row.phase, batch::Phase::Checking { trial, .. } if self.is_red(trial.candidate.commit(), None))
    }

    /// Whether the answer shows this change. Changed members come first, and all are named.
    fn shows(&self, change: &InputChange) -> bool {
        let named = match change {
            InputChange::Members(members) => &members[..],
            InputChange::Base | InputChange::Rules => &[],
        };
        let positions = named.iter().map(|&(position, _)| position);
        match (self.answer(), change) {
            (Some(Answer::Facts(facts)), _) => {
                let basis = Basis::of(self.row);
                let shown = |&(position, how): &_| basis.shows(facts, position, how);
                basis.changed_members(facts).eq(positions)
                    && match change {
                        InputChange::Members(_) => !named.is_empty() && named.iter().all(shown),
                        InputChange::Base => basis.base_moved(facts),
                        InputChange::Rules => basis.rules_changed(facts),
                    }
            }
            // An outcome ref that is no longer armed is put down to the base.
            (Some(Answer::Refs(refs)), InputChange::Base) => {
                landing::is_leading(self.row)
                    && refs.outcome.is_none_or(|it| it.mark != Mark::Armed)
            }
            // A tear can leave only the outcome ref stale, and so is that.
            (Some(Answer::Stale(stale)), InputChange::Base | InputChange::Members(_)) => {
                let raced = stale.branches.iter().map(|raced| raced.position);
                raced.filter(|&position| position != Position::BASE).eq(positions)
                    && named.is_empty() == (*change == InputChange::Base)
                    && named.iter().all(|&(_, how)| how == Removal::HeadChanged)
            }
            _ => false,
        }
    }

    fn ends_restack(&self, row: &Restack<C>, ending: &Ending<C>) -> bool {
        match (ending, self.answer()) {
            (Ending::Cancelled, _) => self.is_cancelled(),
            (Ending::StaleRefs(named), Some(Answer::Stale(stale))) => *named == stale.branches,
            (Ending::StaleRefs(named), Some(answer)) => {
                !named.is_empty() && *named == reading::raced(row, answer)
            }
            (Ending::Diverged(seen), Some(Answer::Refs(refs))) => {
                let left = row.rewrite().map(|rewrite| reading::left_behind(rewrite, refs));
                *seen == refs.branches && left.is_some_and(|(old, foreign)| old || foreign)
            }
            (Ending::Failed(failure), Some(answer)) => match failure {
                Failure::AuthorizationChanged => *answer == Answer::Authorized(false),
                Failure::Conflict(named) => matches!(answer, Answer::Conflict(it) if it == named),
                Failure::MissingBranch(position) => *answer == Answer::Missing(*position),
                Failure::Refused(text) => self.is_refused(text),
                Failure::PinsCorrupt => match (answer, &row.phase) {
                    (Answer::ReadBack { pins: None, .. }, _) => true,
                    (
                        Answer::ReadBack { pins: Some(now), .. },
                        restack::Phase::Rewriting { pins, .. },
                    ) => {
                        let trunk = pins.tips.first();
                        now.tips.first() != trunk
                            || now.ticket != pins.ticket && Some(&now.ticket) != trunk
                    }
                    _ => false,
                },
            },
            _ => false,
        }
    }

    fn stops_merge(&self, row: &Merge<C>, stop: &Stop<C>) -> bool {
        match (stop, self.answer()) {
            (Stop::Cancelled, _) => self.is_cancelled(),
            (Stop::Refused(text), _) => self.is_refused(text),
            (&Stop::Red { commit, timed_out }, _) => self.is_red(commit, Some(timed_out)),
            (&Stop::Changed(position, Removal::HeadChanged), Some(&Answer::Rewritten(at))) => {
                at == position
            }
            (&Stop::Changed(position, how), _) => {
                self.shows(&InputChange::Members(vec![(position, how)]))
            }
            (Stop::AuthorizationChanged, Some(Answer::Facts(facts))) => !facts.authorized,
            (&Stop::MissingBranch(position), Some(Answer::Facts(facts))) => {
                facts.head(position).map_or(facts.base, |layer| layer.tip).is_none()
            }
            (&Stop::Unhealthy(position, health), Some(Answer::Facts(facts))) => {
                reading::ailments(row, facts).contains(&(position, health))
            }
            (Stop::TrunkRewound, Some(Answer::Refs(refs))) => {
                refs.branches.iter().all(|trunk| !trunk.carries)
            }
            (Stop::Conflict(named), Some(Answer::Conflict(conflict))) => named == conflict,
            _ => false,
        }
    }

    fn supersedes(&self, row: &Batch<C>, why: &Supersession) -> bool {
        match (why, &row.phase, self.answer()) {
            (Supersession::Cancelled, ..) => self.is_cancelled(),
            (Supersession::Changed(change), ..) => self.shows(change),
            (Supersession::NewEntry, batch::Phase::Blocked { .. }, Some(Answer::Facts(facts))) => {
                facts.newest_entry != row.newest_entry
            }
            (Supersession::BaseRecovered, batch::Phase::Checking { trial, .. }, _) => {
                self.results_on(trial.candidate.inputs.base) == Some(Results::Green)
            }
            (Supersession::Failed, ..) => row.heads.len() > 1 && self.has_failed(row),
            (Supersession::Clashed, _, Some(answer)) => {
                row.heads.len() > 1
                    && match answer {
                        Answer::Facts(_) => row.ranges.iter().any(|range| range.defect.is_some()),
                        Answer::Built(commits) => commits.first() == commits.last(),
                        Answer::BuiltWithout { .. }
                        | Answer::Conflict(_)
                        | Answer::Rewritten(_) => true,
                        _ => false,
                    }
            }
            (
                Supersession::NewEntry
                | Supersession::BaseRecovered
                | Supersession::ChainBroken
                | Supersession::Clashed,
                ..,
            ) => false,
        }
    }

    /// Whether this member failed to apply when the queued heads were staged in their order.
    fn conflicts(&self, row: &Batch<C>, position: Position, named: &Conflict<C>) -> bool {
        let Heard::Answer(Request::Stage { members, .. }, Answer::Conflict(conflict)) = self.heard
        else {
            return false;
        };
        let staged = members.iter().map(|member| &member.head);
        named == conflict
            && position == conflict.position
            && (is_rescuing(row) || staged.eq(&row.heads))
    }
}
