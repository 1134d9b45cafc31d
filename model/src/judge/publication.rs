//! What a restack really did to its branches.

use stackwright_core::restack::{Ending, Phase, Restack};
use stackwright_core::{Commit, Host, Position};

use super::following::Following;
use super::{Evidence, Moved};
use crate::property::{Findings, Property, Sometimes};

/// A set of positions.
pub(super) type Layers = u64;

pub(super) fn layer(position: Position) -> Layers {
    1 << position.0
}

#[derive(Clone, Debug, Hash)]
pub(super) struct Publication<C> {
    pinned: Vec<C>,
    pub(super) rewritten: Vec<C>,
    rewritten_twice: bool,
    moved: Layers,
    /// Moved by the job, and at or above the new tip ever since.
    carrying: Layers,
    /// Put at or above the new tip by someone else, on an unfenced host. Such a host reports a push
    /// of that branch as applied, and it cannot be told from one that was.
    anticipated: Layers,
    /// Moved by someone else since the job was admitted, or since the tips that it was given.
    pushed: Layers,
    torn: bool,
    pushed_since_tear: bool,
    pub(super) following: Following<C>,
}

impl<C: Commit> Publication<C> {
    pub(super) fn new(row: &Restack<C>) -> Self {
        let given = row.given.clone().map(|given| (given.old, given.new));
        let (pinned, rewritten) = given.unwrap_or_default();
        Self {
            pinned,
            rewritten,
            rewritten_twice: false,
            moved: 0,
            carrying: 0,
            anticipated: 0,
            pushed: 0,
            torn: false,
            pushed_since_tear: false,
            following: Following::new(row),
        }
    }

    pub(super) fn admitted(&mut self, evidence: &impl Evidence<C>) {
        for (position, &given) in Position::number(&self.pinned).skip(1) {
            if evidence.tip(position) != given {
                self.pushed |= layer(position);
            }
        }
    }

    fn changed(&self) -> Layers {
        let tips = Position::number(self.pinned.iter().zip(&self.rewritten));
        tips.filter(|(_, (old, new))| old != new)
            .fold(0, |all, (position, _)| all | layer(position))
    }

    pub(super) fn has_moved_a_branch(&self) -> bool {
        self.moved != 0
    }

    pub(super) fn pins_changed(&mut self, by_rewrite: bool, tips: &[C], findings: &mut Findings) {
        if by_rewrite {
            self.rewritten_twice = !self.rewritten.is_empty();
            findings.require(Property::RebaseOnce, !self.rewritten_twice);
        }
        let first = if by_rewrite { &mut self.rewritten } else { &mut self.pinned };
        if first.is_empty() {
            first.extend(tips);
        }
    }

    pub(super) fn moved(
        &mut self,
        moves: &[Moved<C>],
        torn: bool,
        host: Host,
        findings: &mut Findings,
    ) {
        self.torn |= torn;
        for one in moves {
            findings.require(
                Property::NoLostPush,
                self.pinned.get(one.position.index()) == Some(&one.from),
            );
            findings.require(
                Property::PublishAtMostOnce,
                host == Host::Unfenced || self.moved & layer(one.position) == 0,
            );
            // A design that rewrites twice may publish either result.
            if let Some(new) = self.rewritten.get_mut(one.position.index()) {
                findings.require(
                    Property::SuccessMeansPublished,
                    *new == one.to || self.rewritten_twice,
                );
                *new = one.to;
            }
            self.moved |= layer(one.position);
            self.carrying |= layer(one.position);
        }
    }

    pub(super) fn pushed(&mut self, position: Position, evidence: &impl Evidence<C>) {
        if position == Position::BASE {
            return;
        }
        self.pushed |= layer(position);
        self.pushed_since_tear |= self.torn;
        self.look_at_branches(evidence);
        let new = self.rewritten.get(position.index());
        if !new.is_some_and(|&new| evidence.contains(evidence.tip(position), new)) {
            self.carrying &= !layer(position);
        }
    }

    pub(super) fn written(
        &mut self,
        row: &Restack<C>,
        evidence: &impl Evidence<C>,
        findings: &mut Findings,
    ) {
        self.look_at_branches(evidence);
        // A rebase that changes nothing leaves the pins as they were.
        if self.rewritten.is_empty() && row.end().is_some_and(|it| it.ending == Ending::Completed) {
            self.rewritten.clone_from(&self.pinned);
        }
        self.following.written(row, &self.rewritten, evidence, findings);
        let Some(end) = row.end() else { return };
        let (has_cause, out) = match &end.ending {
            Ending::Completed => (true, self.changed()),
            Ending::StaleRefs(raced) => {
                let was_pushed = raced.iter().all(|one| self.pushed & layer(one.position) != 0);
                (was_pushed && !raced.is_empty(), 0)
            }
            Ending::Diverged(seen) => {
                let carrying = seen.iter().filter(|one| one.carries);
                let carrying = carrying.fold(0, |all, one| all | layer(one.position));
                (self.pushed & self.changed() != 0, carrying & self.changed())
            }
            Ending::Failed(_) | Ending::Cancelled => (true, 0),
        };
        findings.require(Property::EndingHasCause, has_cause);
        if !matches!(row.phase, Phase::Following { .. } | Phase::Reconciling(_)) {
            let recorded = evidence.versions() == out.count_ones() as usize;
            findings.require(Property::RecordsWhatMoved, recorded);
        }
        let undid = row.given.is_some() && end.ending == Ending::Completed;
        findings.note(Sometimes::UndoCompletes, undid && matches!(row.phase, Phase::Ended(_)));
    }

    fn look_at_branches(&mut self, evidence: &impl Evidence<C>) {
        if evidence.host() == Host::Atomic {
            return;
        }
        let unmoved = self.changed() & !self.moved;
        for (position, (&old, &new)) in Position::number(self.pinned.iter().zip(&self.rewritten)) {
            let tip = evidence.tip(position);
            if unmoved & layer(position) != 0 && tip != old && evidence.contains(tip, new) {
                self.anticipated |= layer(position);
            }
        }
    }

    pub(super) fn review(&self, row: &Restack<C>, findings: &mut Findings) {
        let whole = self.moved | self.anticipated == self.changed();
        let ending = row.end().map(|end| &end.ending);
        if self.moved != 0 && !whole {
            let excused = match ending {
                None => true,
                Some(Ending::Diverged(_)) => self.pushed_since_tear,
                Some(_) => self.pushed_since_tear && self.carrying == 0,
            };
            findings.require(Property::NoHalfPublish, self.torn && excused);
        }
        match ending {
            Some(Ending::Completed) => {
                findings.require(Property::SuccessMeansPublished, whole);
                findings.note(Sometimes::TearRecovered, self.torn);
            }
            Some(Ending::StaleRefs(_) | Ending::Failed(_) | Ending::Cancelled) => {
                let touched = if row.host == Host::Atomic { self.moved } else { self.carrying };
                findings.require(Property::FailureMeansUntouched, touched == 0);
            }
            Some(Ending::Diverged(_)) | None => {}
        }
    }
}
