//! Reads from reflogs that a layer was split off another one, and not built on it.
//!
//! Both leave a branch that holds a former tip of the other. Only the order of their moves differs.

use stackwright_git::history::History;
use stackwright_git::refs::{LocalRefs, Refs};
use stackwright_git::{Action, Move};
use stackwright_node::{CommitId, branch_ref};

use crate::error::Result;

/// A branch's time at one commit.
#[derive(Clone, Copy)]
struct Stay {
    arrival: Move,
    /// There is none while it is still there.
    departure: Option<Move>,
}

/// Where some branches have been.
pub(super) struct Travels<'a> {
    history: &'a History,
    /// For each branch, oldest first.
    stays: Vec<Vec<Stay>>,
    /// The moves of `HEAD`, newest first.
    head: Vec<Move>,
}

impl<'a> Travels<'a> {
    pub(super) fn read(
        (history, refs): (&'a History, &LocalRefs),
        branches: &[String],
    ) -> Result<Self> {
        let mut stays = Vec::new();
        for branch in branches {
            let moves = refs.reflog(&branch_ref(branch))?.moves;
            let arrivals = moves.iter().rev().copied();
            let departures = arrivals.clone().skip(1).map(Some).chain([None]);
            let stay = |(arrival, departure)| Stay { arrival, departure };
            stays.push(arrivals.zip(departures).map(stay).collect());
        }
        Ok(Self { history, stays, head: refs.head_reflog()?.moves })
    }

    /// Whether `lower` has `commit` from being split off the bottom of `upper`: it was put beneath
    /// that one's tip, or began there and was cut down.
    pub(super) fn is_split_off(&self, lower: usize, upper: usize, commit: CommitId) -> bool {
        let stays = &self.stays[lower];
        stays.iter().enumerate().any(|(at, &low)| {
            let place = low.arrival.to;
            let is_above = |high: &Stay| {
                // If the other was reset too, this one was made to keep its top.
                let was_reset = high.departure.is_some_and(|next| next.action == Action::Reset);
                (high.arrival.to != place || at == 0 && self.is_cut(low) && !was_reset)
                    && !self.has_ended_before(low, *high)
                    && !self.has_ended_before(*high, low)
                    && self.holds(high.arrival.to, place)
            };
            // A branch that goes back to where it has been only takes back its own commits.
            stays[..at].iter().all(|earlier| earlier.arrival.to != place)
                && self.holds(place, commit)
                && self.stays[upper].iter().any(is_above)
        })
    }

    /// Whether a branch was cut down or rewritten before it had any commit of its own.
    pub(super) fn began_with_a_cut(&self, branch: usize) -> bool {
        self.stays[branch].first().is_some_and(|&stay| self.is_cut(stay))
    }

    /// Whether a branch only ever built on `commit`, which it neither made nor rewrote as its tip.
    pub(super) fn only_built_on(&self, branch: usize, commit: CommitId) -> bool {
        let stays = || self.stays[branch].iter().filter(|stay| stay.arrival.to == commit);
        let is_own = |stay: &Stay| {
            matches!(stay.arrival.action, Action::Commit | Action::Amend) || self.is_cut(*stay)
        };
        stays().next().is_some() && !stays().any(is_own)
    }

    pub(super) fn has_been_at(&self, branch: usize, commit: CommitId) -> bool {
        self.stays[branch].iter().any(|stay| stay.arrival.to == commit)
    }

    /// Whether the branch left for a commit that lacks the one it was at.
    fn is_cut(&self, stay: Stay) -> bool {
        stay.departure.is_some_and(|next| !self.holds(next.to, stay.arrival.to))
    }

    /// Whether one stay is known to have been over when the other began.
    fn has_ended_before(&self, one: Stay, other: Stay) -> bool {
        let (Some(end), start) = (one.departure, other.arrival) else { return false };
        // Within a second, only `HEAD` tells the order, and only of the moves that it made too.
        let position = |step: Move| self.head.iter().position(|&it| it == step);
        end.seconds.zip(start.seconds).is_some_and(|(ended, started)| {
            ended < started
                || ended == started
                    && position(end).zip(position(start)).is_some_and(|(end, start)| end > start)
        })
    }

    /// A former tip may have been collected.
    fn holds(&self, tip: CommitId, commit: CommitId) -> bool {
        matches!(self.history.contains(tip, commit), Ok(true))
    }
}
