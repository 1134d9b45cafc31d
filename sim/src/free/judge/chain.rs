//! What must be true of a base's batches together, and of the queue's controls.

use stackwright_core::batch::{Batch, Ending, Phase};
use stackwright_model::Property::{EjectIsJustified, LandsInOrder, ValidAtDecision};
use stackwright_model::Sometimes;
use stackwright_node::{CommitId, Entry, EntryState, JobId};

use super::{Judge, PassFacts, reach};
use crate::free::story::Cue;
use crate::free::world::World;

impl Judge {
    pub(in crate::free) fn paused(&mut self, world: &World, paused: bool) {
        if self.is_paused() != paused {
            world.tell_as(
                Cue::Store,
                format_args!("the queue {}", if paused { "is paused" } else { "goes on" }),
            );
            (self.pauses, self.changes, self.writes) =
                (self.pauses + 1, self.changes + 1, self.writes + 1);
        }
    }

    pub(super) fn is_paused(&self) -> bool {
        self.pauses % 2 == 1
    }

    pub(in crate::free) fn prioritized(&mut self, branch: &str) {
        self.prioritized.insert(branch.to_owned());
    }

    /// Judges a batch's turn to land these branches.
    pub(super) fn landed_in_turn(
        &mut self,
        world: &World,
        id: JobId,
        members: &[String],
        pass: PassFacts,
    ) {
        let Some(slot) = self.job(id).batch().and_then(|row| row.slot) else { return };
        let was_paused = self.is_paused() && pass.pauses == self.pauses;
        self.require(world, ValidAtDecision, !was_paused, format_args!("the queue is paused"));
        if let Some(behind) = slot.behind {
            reach(
                world,
                if behind.is_suspect { Sometimes::PassesASuspect } else { Sometimes::ChainLands },
            );
        }
        let entries = || self.entries.iter().map(|(entry, _)| entry);
        let is_plain = |entry: &&Entry| !self.prioritized.contains(&entry.branch);
        let place = |entry: &Entry| members.iter().position(|it| *it == entry.branch);
        let passes = |own: &Entry| {
            let is_passed = |older: &Entry| {
                older.id < own.id
                    && older.state.is_active()
                    && !older.withdrawn
                    && place(older).is_none_or(|older| Some(older) > place(own))
                    && (older.range.parents.is_empty() || !self.is_orphan(world, &older.branch))
            };
            // A parent goes ahead with its child.
            entries().all(|it| !it.range.parents.contains(&own.id.0))
                && entries().filter(is_plain).any(is_passed)
        };
        let is_landing = |it: &&Entry| it.state == EntryState::Testing && place(it).is_some();
        let holds =
            slot.rescues > 0 || !self.members(id).filter(is_plain).filter(is_landing).any(passes);
        self.require(
            world,
            LandsInOrder,
            holds,
            format_args!("job {id} has passed an older entry"),
        );
    }

    /// Judges a batch's turn to eject an entry.
    pub(super) fn ejected_in_turn(&mut self, world: &World, id: JobId) {
        let mut earlier = self.jobs.range(..id).map(|(_, it)| &it.job);
        let is_first = earlier.all(|job| job.batch().is_none() || job.record.row.has_ended());
        self.require(world, EjectIsJustified, is_first, format_args!("job {id} is behind another"));
    }

    /// Whether the batch ahead of this one has ever been on another course than was expected.
    pub(super) fn has_lost_its_base(&self, row: &Batch<CommitId>) -> bool {
        let Some(behind) = row.behind() else { return false };
        let ahead = self.job(JobId(behind.job)).batch().expect("only a batch is built on");
        let has_wavered = ahead.slot.is_some_and(|it| it.failed.is_some())
            || self.jobs[&JobId(behind.job)].was_sealed;
        match (ahead.ending(), behind.is_suspect) {
            (Some(Ending::Superseded(_)), _) => true,
            (Some(Ending::Ejected(..)), is_suspect) => !is_suspect,
            (Some(Ending::Merged(landed)), _) => has_wavered || landed.commit() != behind.onto,
            (None, true) => ahead.phase != Phase::Deferred,
            (None, false) => has_wavered || matches!(ahead.phase, Phase::Blocked { .. }),
        }
    }
}
