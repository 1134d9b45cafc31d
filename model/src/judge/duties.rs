//! What a worker owes once it has learnt something.

use stackwright_core::batch::{self, Batch, Bisection, Supersession, Trial};
use stackwright_core::merge::{self, Attempt, Merge, Stop};
use stackwright_core::restack::{self, Ending, Publication, Restack};
use stackwright_core::{
    Answer, Backoff, Commit, Facts, InputChange, Job, Mark, Method, Move, Position, Purpose, Refs,
    Request, Sighting, Version,
};

use super::causes::Reason;
use super::reading::{self, Basis, Results};
use super::{Decision, Heard, Next, Preconditions, landing};
use crate::property::{Findings, Property};

/// Whether the job can still be given up. A blocked batch first tells its members why.
fn can_be_cancelled<C: Commit>(row: &Job<C>) -> bool {
    match row {
        Job::Restack(row) => {
            use restack::Phase::{Publishing, Rewriting, Validating};
            matches!(row.phase, Validating | Rewriting { .. } | Publishing(_))
        }
        Job::Merge(row) => {
            use merge::Phase::{Checking, Landing, Leading, Preparing};
            matches!(row.phase, Preparing | Checking { .. } | Leading(_) | Landing(_))
        }
        Job::Batch(row) => {
            use batch::Phase::{Blocked, Checking, Deferred, Landing, Leading, Staging};
            matches!(
                row.phase,
                Staging
                    | Deferred
                    | Checking { .. }
                    | Leading(_)
                    | Landing(_)
                    | Blocked { announced: true, .. }
            )
        }
    }
}

/// Whether a row calls for requests that can change nothing.
fn has_nothing_to_do<C: Commit>(row: &Job<C>) -> bool {
    match row {
        Job::Restack(row) => match &row.phase {
            restack::Phase::Publishing(Publication { rewrite, .. }) => rewrite.old == rewrite.new,
            restack::Phase::Following { .. } => row.local.is_empty(),
            _ => false,
        },
        Job::Batch(Batch {
            phase: batch::Phase::Settling(batch::Ending::Superseded(why)), ..
        }) => !matches!(why, Supersession::Changed(InputChange::Members(_))),
        Job::Merge(_) | Job::Batch(_) => {
            landing::landing(row).is_some_and(|it| it.commit() == it.inputs.base)
        }
    }
}

impl<C: Commit> Decision<'_, C> {
    pub(super) fn judge_duties(&self, known: Preconditions, findings: &mut Findings) {
        findings.require(Property::CancelIsHeeded, self.heeds_cancellation(known));
        // A batch whose chain has broken may take one last look at its checks.
        let looks_last = known.is_broken
            && matches!(
                (self.answer(), self.next),
                (Some(Answer::Facts(_)), Next::Send(Request::ReadChecks(_)))
            );
        let must_give_up = known.is_broken || self.must_give_up();
        findings.require(
            Property::ChangeIsHeeded,
            !must_give_up || looks_last || self.reason().is_some(),
        );
        findings.require(Property::ChecksAreHeeded, known.is_broken || self.heeds_checks(known));
        findings.require(Property::RetriesArePaced, self.is_paced());
        findings.require(Property::EndingHasCause, !self.is_unfenced() || self.written().is_none());
        findings.require(Property::HeadsFollowLanding, self.moves_the_right_heads());
        // A cancelled job follows under a draft that has gone on, and then writes that draft.
        let is_idle = |row| (row == self.row && !known.follows_cancelled) || has_nothing_to_do(row);
        findings.require(Property::NoIdleWork, !self.written().is_some_and(is_idle));
        if let Job::Restack(row) = self.row {
            findings.require(Property::NoHalfPublish, self.repairs_if_it_can(row));
            findings.require(Property::QuietAfterEnd, self.respects_the_seal(row));
            findings.require(Property::RecordsWhatMoved, self.keeps_commits(row));
        }
    }

    fn heeds_cancellation(&self, known: Preconditions) -> bool {
        match (self.heard, self.row) {
            (Heard::Answer(Request::Follow { moves, .. }, Answer::Refused(_)), _) => {
                let gives_up = match self.next {
                    Next::Send(Request::Follow { moves: left, .. }) => {
                        left.is_empty() && !moves.is_empty()
                    }
                    _ => self.written().is_some(),
                };
                !known.follows_cancelled || gives_up
            }
            // It waits for its backoff, or reserves the next, like any other.
            (Heard::Row { .. }, Job::Merge(_)) if !matches!(self.next, Next::Send(_)) => true,
            _ => !(self.is_cancelled() && can_be_cancelled(self.row)) || self.reason().is_some(),
        }
    }

    /// Whether the outcome ref shows that a seal or a close has not taken effect, so that the
    /// branches may yet move.
    fn is_unfenced(&self) -> bool {
        let Some(Answer::Refs(Refs { outcome: Some(outcome), .. })) = self.answer() else {
            return false;
        };
        match self.row {
            Job::Restack(Restack { phase: restack::Phase::Closing(_), .. }) => {
                outcome.mark != Mark::Closed
            }
            Job::Restack(Restack {
                phase: restack::Phase::Sealing(Publication { armed, .. }, _),
                ..
            })
            | Job::Merge(Merge {
                phase: merge::Phase::Sealing(Attempt { armed, .. }, _), ..
            })
            | Job::Batch(Batch { phase: batch::Phase::Sealing(Trial { armed, .. }, _), .. }) => {
                outcome.object == *armed
            }
            Job::Restack(_) | Job::Merge(_) | Job::Batch(_) => false,
        }
    }

    fn moves_the_right_heads(&self) -> bool {
        let (Some(Answer::Facts(facts)), Next::Send(Request::Transact(land)), Some(candidate)) =
            (self.answer(), self.next, landing::landing(self.row))
        else {
            return true;
        };
        let rewrites = match self.row {
            Job::Merge(Merge { settings, .. }) | Job::Batch(Batch { settings, .. }) => {
                settings.method != Method::Merge
            }
            Job::Restack(_) => false,
        };
        candidate.members.iter().all(|member| {
            let follows = rewrites && facts.head(member.position).is_some_and(|now| now.writable);
            let mut own = land.moves.iter().filter(|one| one.position == member.position);
            let leads = follows && facts.head(member.position).is_some_and(|now| now.leads);
            let is_late = |one: &Move<C>| leads && land.purpose == Purpose::Land && one.changes();
            own.all(|one| {
                one.to == if follows { member.commit } else { member.head } && !is_late(one)
            })
        })
    }

    fn must_give_up(&self) -> bool {
        match (self.heard, self.row) {
            (Heard::Answer(_, Answer::Authorized(allowed)), _) => !allowed,
            (Heard::Answer(_, Answer::Facts(facts)), _) => self.is_outdated_by(facts),
            (Heard::Answer(_, answer), Job::Restack(row)) => {
                row.phase == restack::Phase::Validating && !reading::raced(row, answer).is_empty()
            }
            _ => false,
        }
    }

    fn is_outdated_by(&self, facts: &Facts<C>) -> bool {
        let basis = Basis::of(self.row);
        let is_ailing = match self.row {
            Job::Merge(row) => {
                row.phase == merge::Phase::Preparing && !reading::ailments(row, facts).is_empty()
            }
            Job::Restack(_) | Job::Batch(_) => false,
        };
        is_ailing
            || !facts.authorized
            || basis.changed_members(facts).next().is_some()
            || basis.base_moved(facts)
            || basis.rules_changed(facts)
    }

    fn heeds_checks(&self, known: Preconditions) -> bool {
        if let Some(results) = self.results() {
            let stops = matches!(self.reason(), Some(Reason::Stop(Stop::Red { .. })));
            let is_red = matches!(results, Results::Red | Results::Overdue);
            // A batch that is held keeps its verdict for its turn, but makes way at a first failure.
            let is_confirming = matches!(
                self.row,
                Job::Batch(Batch {
                    phase: batch::Phase::Checking { bisection: Bisection::Confirming { .. }, .. },
                    ..
                })
            );
            let may_wait = known.is_held && (is_confirming || results == Results::Green);
            return (self.written().is_some() == (results != Results::Awaited)
                || may_wait && self.written().is_none())
                && (stops == is_red || !matches!(self.row, Job::Merge(_)));
        }
        match (self.answer(), self.next, self.row) {
            // CI may drop a run whose commit has left the staging branch.
            (Some(Answer::Facts(facts)), Next::Send(Request::ReadChecks(commits)), _) => {
                commits.first() == facts.staging.as_ref()
            }
            (_, Next::Write(Job::Restack(next), _), _) => match &next.phase {
                restack::Phase::WaitingForChecks(end) => end.ending == Ending::Completed,
                restack::Phase::CleaningUp(end) => end.ending != Ending::Completed,
                _ => true,
            },
            _ => true,
        }
    }

    fn is_paced(&self) -> bool {
        let is_delayed = |backoff: Backoff| {
            (self.now + Backoff::SHORTEST..=self.now + Backoff::LONGEST)
                .contains(&backoff.not_before)
        };
        let Job::Merge(row) = self.row else { return !matches!(self.next, Next::Reserve(_)) };
        match (self.heard, self.next) {
            (Heard::Row { .. }, next) if row.ending().is_none() => match next {
                Next::Wait => self.now < self.backoff.not_before,
                Next::Reserve(backoff) => {
                    self.now >= self.backoff.not_before && is_delayed(backoff)
                }
                Next::Send(_) | Next::Write(..) => false,
            },
            // A sweep lands one layer, and a job that has landed its last has nothing to wait for.
            (_, Next::Write(Job::Merge(next), backoff)) if next.landed != row.landed => {
                is_delayed(backoff) == next.landed.is_some_and(|last| last.position < row.through)
            }
            _ => true,
        }
    }

    /// A seal that won before anything moved has decided the ending, so there is nothing to repair.
    fn respects_the_seal(&self, row: &Restack<C>) -> bool {
        let (
            restack::Phase::Sealing(publication, _),
            Some(Answer::Refs(refs)),
            Some(Job::Restack(Restack { phase: restack::Phase::Repairing(_), .. })),
        ) = (&row.phase, self.answer(), self.written())
        else {
            return true;
        };
        let restack::Rewrite { old, new } = &publication.rewrite;
        let has_moved = |seen: &Sighting<C>| {
            let at = seen.position.index();
            old[at] != new[at] && seen.tip != Some(old[at]) && seen.carries
        };
        refs.outcome.is_some_and(|it| it.mark == Mark::Published)
            || refs.branches.iter().any(has_moved)
    }

    /// A tear is rolled forward exactly when that overwrites nothing and mends the whole stack.
    fn repairs_if_it_can(&self, row: &Restack<C>) -> bool {
        let (restack::Phase::Repairing(rewrite), Some(Answer::Refs(refs))) =
            (&row.phase, self.answer())
        else {
            return true;
        };
        let (old, foreign) = reading::left_behind(rewrite, refs);
        let is_open =
            refs.outcome.is_some_and(|it| matches!(it.mark, Mark::Published | Mark::Sealed));
        match self.next {
            Next::Send(Request::Transact(sent)) if sent.purpose == Purpose::Repair => {
                old && !foreign && is_open
            }
            Next::Write(Job::Restack(Restack { phase: restack::Phase::Closing(_), .. }), _) => {
                !old || foreign || !is_open
            }
            Next::Wait | Next::Reserve(_) | Next::Send(_) | Next::Write(..) => true,
        }
    }

    /// A version is recorded only once its commits are kept, and only a divergence keeps the pins'.
    fn keeps_commits(&self, row: &Restack<C>) -> bool {
        match self.next {
            Next::Send(Request::Reconcile(versions)) => {
                let is_true = |one: &Version<C>| {
                    let (at, beneath) = (one.position.index(), one.position.index() - 1);
                    row.rewrite().is_some_and(|it| {
                        (one.old, one.new, one.base) == (it.old[at], it.new[at], it.new[beneath])
                    })
                };
                matches!(self.heard, Heard::Answer(Request::PinDiffs(kept), Answer::Done) if kept == versions)
                    && versions.iter().all(|one| one.position != Position::BASE && is_true(one))
            }
            Next::Send(&Request::CleanUp { keep_pins }) => {
                keep_pins == row.end().is_some_and(|end| matches!(end.ending, Ending::Diverged(_)))
            }
            Next::Wait | Next::Reserve(_) | Next::Send(_) | Next::Write(..) => true,
        }
    }
}
