//! One seed's way of misbehaving.
//!
//! This is swarm testing. Each seed switches on its own few kinds of fault and of user, and picks
//! the few requests that its faults fall on, so rare coincidences are common in some runs. Nothing
//! here knows which design is running.

use fastrand::Rng;
use stackwright_model::internals::ActionKind;
use stackwright_model::{Fault, Label};
use strum::IntoEnumIterator;

/// When late requests arrive and frozen workers wake.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Release {
    Soon,
    /// Just after a newer request of the same kind, whose effect they may then overwrite.
    AfterEcho,
    /// Once their job has decided its ending.
    AfterDecision,
    AfterEnd,
}

/// Odds are out of 1,000.
pub(super) struct Mix {
    pub(super) faults: Vec<Fault>,
    /// The requests that most faults fall on, each with the kinds that do.
    hot: Vec<(Label, Vec<Fault>)>,
    hot_odds: u32,
    pub(super) background_odds: u32,
    pub(super) users: Vec<ActionKind>,
    pub(super) user_odds: u32,
    /// That users put back the tips which a request expects, as a stale force-push does.
    pub(super) undo_odds: u32,
    /// That an unfenced host skips a lease when it may.
    pub(super) lenient_odds: u32,
    pub(super) release: Release,
    pub(super) merges: bool,
    /// Whether people pause the queues.
    pub(super) pauses: bool,
    /// Whether restacks are undone.
    pub(super) undoes: bool,
    /// That someone works on a local branch as it is about to follow. `None` if there are none.
    pub(super) local_odds: Option<u32>,
}

pub(super) fn some_of<T>(rng: &mut Rng, items: impl IntoIterator<Item = T>, percent: u8) -> Vec<T> {
    items.into_iter().filter(|_| rng.u8(..100) < percent).collect()
}

pub(super) fn one_of<T: Copy, const N: usize>(rng: &mut Rng, items: [T; N]) -> T {
    items[rng.usize(..N)]
}

impl Mix {
    pub(super) fn new(rng: &mut Rng) -> Self {
        let mix = Self::swarm(rng);
        if rng.u8(..4) == 0 { mix.with_stragglers(rng) } else { mix }
    }

    /// Every request leaves a copy behind, which arrives at the worst time and finds the branches
    /// put back. Chance alone seldom brings so many stragglers together.
    fn with_stragglers(self, rng: &mut Rng) -> Self {
        let heat = |label: Label| {
            let linger = one_of(rng, [Fault::Timeout, Fault::PausedWorker]);
            let tear = label.moves_branches().then_some(Fault::Tear);
            (label, tear.into_iter().chain([linger]).collect())
        };
        Self {
            hot: Label::iter().filter(|label| label.can_be_late()).map(heat).collect(),
            hot_odds: 900,
            background_odds: 0,
            user_odds: 0,
            undo_odds: 900,
            release: one_of(rng, [Release::AfterEcho, Release::AfterDecision, Release::AfterEnd]),
            ..self
        }
    }

    fn swarm(rng: &mut Rng) -> Self {
        use ActionKind::*;
        let lingering = [Fault::Timeout, Fault::Crash, Fault::PausedWorker, Fault::PausedWorker];
        let mut faults = some_of(rng, Fault::iter(), 35);
        faults.extend(some_of(rng, [Fault::Tear, Fault::FlakyCheck, Fault::LostReply], 50));
        faults.push(one_of(rng, lingering));

        // In a storm, requests pile up in the network and hosts crash, and little else goes wrong.
        let storm = rng.bool();
        let heat = |label: Label| {
            let moves_branches = label.moves_branches();
            let kinds = match (storm, moves_branches) {
                (true, true) => vec![
                    one_of(rng, lingering),
                    one_of(rng, [Fault::Tear, Fault::Tear, Fault::LostReply]),
                ],
                (true, false) => vec![one_of(rng, lingering)],
                (false, _) => faults.clone(),
            };
            (rng.u8(..100) < if moves_branches { 85 } else { 55 }).then_some((label, kinds))
        };
        let mut hot: Vec<_> =
            Label::iter().filter(|label| label.can_be_late()).filter_map(heat).collect();
        for (_, kinds) in hot
            .iter_mut()
            .filter(|(label, _)| matches!(label, Label::Follow | Label::Seal | Label::Close))
        {
            kinds.push(Fault::Refusal);
        }
        let users = [
            Push,
            Push,
            Amend,
            Reset,
            Reset,
            Close,
            Cancel,
            Cancel,
            Withdraw,
            Reorder,
            Protect,
            Revoke,
            RequireCheck,
            Retarget,
            MarkMerged,
        ];
        // Drawn from a copy, so that seeds with no queue keep their meaning.
        let pauses = rng.clone().u8(..4) == 0;
        Self {
            faults,
            hot,
            hot_odds: if storm { rng.u32(600..950) } else { rng.u32(200..600) },
            background_odds: if storm { 0 } else { one_of(rng, [10, 40, 80]) },
            users: some_of(rng, users, 35),
            pauses,
            user_odds: if storm { one_of(rng, [0, 3, 10]) } else { one_of(rng, [10, 30, 50]) },
            undo_odds: if storm { one_of(rng, [0, 900, 900]) } else { one_of(rng, [0, 300, 900]) },
            lenient_odds: one_of(rng, [0, 0, 500, 1000]),
            release: one_of(
                rng,
                [
                    Release::Soon,
                    Release::AfterEcho,
                    Release::AfterEcho,
                    Release::AfterDecision,
                    Release::AfterDecision,
                    Release::AfterEnd,
                    Release::AfterEnd,
                ],
            ),
            merges: rng.u8(..3) == 0,
            undoes: rng.u8(..4) == 0,
            local_odds: one_of(rng, [None, None, None, Some(100), Some(500)]),
        }
    }

    /// The odds that a fault falls on this request, and the kinds that it may be.
    pub(super) fn faults_on(&self, request: Label) -> (u32, &[Fault]) {
        let hot = self.hot.iter().find(|(label, _)| *label == request);
        hot.map_or((self.background_odds, &self.faults), |(_, kinds)| (self.hot_odds, kinds))
    }
}
