//! The batches that stand in for all those before a reported one, of which a report says nothing.

use stackwright_core::batch::{Batch, Link};
use stackwright_core::{Facts, Job};

use super::format::Id;
use super::search::{Guess, Search};
use crate::Branch;
use crate::action::{Action, Conclusion, JobKind};
use crate::world::{JobNumber, World};

/// Its only member, which comes before the reported batch's in the scenario.
pub(super) const AHEAD: Branch = Branch(1);
const JOB: JobNumber = JobNumber(0);

/// More steps than a batch of one takes.
const MAX_STEPS: usize = 100;

fn has_ended(world: &World) -> bool {
    world.job(JOB).record.row.has_ended()
}

impl Search<'_> {
    /// Opens the batch ahead, and then the reported one in the state that its row shows.
    pub(super) fn admit_behind(&self, guess: &mut Guess, row: &Batch<Id>) -> Option<()> {
        let (base, slot) = (Branch(0), row.slot?);
        self.take(guess, Action::Enqueue { branch: AHEAD })?;
        self.take(guess, Action::OpenBatch { base })?;
        for step in self.shape.queueing(self.journal) {
            self.take(guess, step)?;
        }
        self.run_job(guess, JOB, |world| {
            let next = world.next_batch(self.setting, base);
            next.and_then(|(row, _)| row.slot)
                .is_some_and(|it| it.passed.is_some() == slot.passed.is_some())
        });
        self.take(guess, Action::OpenBatch { base })?;
        if slot.behind.is_none() {
            self.run_job(guess, JOB, has_ended);
        }
        Some(())
    }

    /// Has the first member fail by a flake, and the others pass behind it, so that the reported
    /// batch opens with their commit.
    pub(super) fn admit_inheriting(&self, guess: &mut Guess) -> Option<()> {
        let (open, second) = (Action::OpenBatch { base: Branch(0) }, JobNumber(JOB.0 + 1));
        for (job, members) in [(JOB, 1..2), (second, 2..self.journal.branches)] {
            for branch in members.map(Branch) {
                self.take(guess, Action::Enqueue { branch })?;
            }
            self.take(guess, open.clone())?;
            self.run_job(guess, job, |world| !world.would_act(self.setting, job, world.now));
        }
        for (branch, result) in
            [(1, Conclusion::Flake), (self.journal.branches - 1, Conclusion::Deserved)]
        {
            self.take(
                guess,
                Action::Report { branch: Branch(branch), attempt: 1, nth: 0, result },
            )?;
        }
        self.run_job(guess, JOB, |world| world.link(world.job(second)) == Link::Broken);
        for job in [second, JOB] {
            self.run_job(guess, job, |world| world.job(job).record.row.has_ended());
        }
        self.take(guess, open).map(drop)
    }

    /// Has the batch ahead end as these facts say that it has, and pauses the queue as they say.
    pub(super) fn follow_chain(&self, guess: &mut Guess, facts: &Facts<Id>) {
        if self.shape.has_ahead && facts.link != Link::Behind && !has_ended(&guess.world) {
            self.take(guess, Action::PauseQueues { paused: false });
            if facts.link == Link::Broken {
                self.take(guess, Action::Cancel { job: JobKind::Batch, of: AHEAD });
            }
            self.run_job(guess, JOB, has_ended);
        }
        self.take(guess, Action::PauseQueues { paused: facts.paused });
    }

    /// Runs a batch other than the reported one. Those have a worker of their own, the last.
    fn run_job(&self, guess: &mut Guess, job: JobNumber, is_far_enough: impl Fn(&World) -> bool) {
        let worker = self.setting.scenario.workers;
        for _ in 0..MAX_STEPS {
            let world = &guess.world;
            let step = match world.worker(worker).ok().and_then(|it| it.next_step(worker)) {
                None if is_far_enough(world) => None,
                None if world.would_act(self.setting, job, world.now) => {
                    Some(Action::Read { worker, job: JobKind::Batch, of: world.job(job).plan[1] })
                }
                None => {
                    let mut reports = world.reports(self.setting, Conclusion::Deserved);
                    reports.find(|(run, _)| run.subject <= AHEAD).map(|(_, report)| report)
                }
                step => step,
            };
            if step.and_then(|step| self.take(guess, step)).is_none() {
                return;
            }
        }
    }
}

/// Whether the model needs a batch ahead to open this one. With none, two free slots would divide
/// its members between them.
pub(super) fn is_needed(admitted: &Job<Id>) -> bool {
    matches!(admitted, Job::Batch(Batch { slot: Some(slot), heads, tested: None, .. })
        if slot.behind.is_some() || slot.passed.is_some() || slot.is_shared && heads.len() > 1)
}
