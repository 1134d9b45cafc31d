//! What a restack really did to the local branches.

use stackwright_core::Commit;
use stackwright_core::restack::{Ending, LocalTip, Phase, Restack};

use super::publication::{Layers, layer};
use super::{Evidence, Moved};
use crate::property::{Findings, Property, Sometimes};

#[derive(Clone, Debug, Hash)]
pub(super) struct Following<C> {
    /// The local branches, as admitted.
    tips: Vec<LocalTip<C>>,
    /// Those that have been seen at their targets, or deleted.
    arrived: Layers,
    /// Someone has put one elsewhere, which is a reason for none to follow.
    disturbed: bool,
    followed: bool,
}

fn target<C: Commit>(tip: &LocalTip<C>, rewritten: &[C]) -> Option<C> {
    tip.to.or(rewritten.get(tip.position.index()).copied())
}

fn is_completed<C: Commit>(row: &Restack<C>) -> bool {
    row.end().is_some_and(|end| end.ending == Ending::Completed)
}

impl<C: Commit> Following<C> {
    pub(super) fn new(row: &Restack<C>) -> Self {
        Self { tips: row.local.clone(), arrived: 0, disturbed: false, followed: false }
    }

    pub(super) fn look(&mut self, rewritten: &[C], evidence: &impl Evidence<C>) {
        for tip in &self.tips {
            let now = evidence.local_tip(tip.position);
            if now.is_none() || now == target(tip, rewritten) {
                self.arrived |= layer(tip.position);
            } else if now != Some(tip.from) {
                self.disturbed = true;
            }
        }
    }

    fn have_all_arrived(&self, rewritten: &[C]) -> bool {
        self.tips.iter().all(|tip| {
            self.arrived & layer(tip.position) != 0 || target(tip, rewritten) == Some(tip.from)
        })
    }

    pub(super) fn moved(
        &mut self,
        row: &Restack<C>,
        moves: &[Moved<C>],
        rewritten: &[C],
        evidence: &impl Evidence<C>,
        findings: &mut Findings,
    ) {
        let is_planned = |one: &Moved<C>| {
            self.tips.iter().any(|tip| {
                (tip.position, tip.from, target(tip, rewritten))
                    == (one.position, one.from, Some(one.to))
            })
        };
        let is_due = is_completed(row) && !matches!(row.phase, Phase::Ended(_)) && !self.followed;
        findings.require(Property::LocalBranchesFollow, is_due && moves.iter().all(is_planned));
        self.followed = true;
        self.look(rewritten, evidence);
        findings.require(Property::LocalBranchesFollow, self.have_all_arrived(rewritten));
        findings.note(Sometimes::LocalBranchesFollowed, true);
    }

    pub(super) fn written(
        &mut self,
        row: &Restack<C>,
        rewritten: &[C],
        evidence: &impl Evidence<C>,
        findings: &mut Findings,
    ) {
        self.look(rewritten, evidence);
        if is_completed(row) && !matches!(row.phase, Phase::Following { .. }) {
            let is_excused = self.disturbed || evidence.is_cancelled();
            findings.require(
                Property::LocalBranchesFollow,
                is_excused || self.have_all_arrived(rewritten),
            );
        }
    }
}
