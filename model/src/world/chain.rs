//! Each base's chain of batches.

use std::convert::Infallible;

use stackwright_core::batch::{
    Batch, Chained, Lessons, Link, Opened, Opening, Phase, QueueEntry, Standing,
};
use stackwright_core::{Job, Position};

use super::jobs::MAX_JOBS;
use super::{Entry, EntryState, JobNumber, ModelJob, Refusal, Setting, Turn, World, require};
use crate::Branch;
use crate::graph::Commit;

impl ModelJob {
    /// Its row, if it is a batch.
    pub fn batch(&self) -> Option<&Batch<Commit>> {
        match &*self.record.row {
            Job::Batch(row) => Some(row),
            Job::Restack(_) | Job::Merge(_) => None,
        }
    }

    /// The batch that it opened behind. A row counts jobs from 1, as a store does.
    pub(super) fn ahead(&self) -> Option<JobNumber> {
        Some(JobNumber(self.batch()?.behind()?.job as u16 - 1))
    }

    fn entry_numbers(&self) -> Vec<u64> {
        self.entries.iter().map(|&index| u64::from(index) + 1).collect()
    }
}

impl World {
    /// The batch that one opened behind.
    pub fn ahead(&self, job: &ModelJob) -> Option<&ModelJob> {
        job.ahead().map(|number| self.job(number))
    }

    /// Whether the queues are paused.
    pub fn is_paused(&self) -> bool {
        self.queue.is_paused
    }

    /// Whether a batch that has yet to open, or to be built, will rely on the run of one that has ended.
    pub(super) fn holds_a_result(&self) -> bool {
        let inherits = |row: &Batch<_>| row.tested.is_some() && row.phase == Phase::Staging;
        self.queue.lessons.values().any(Lessons::holds_a_result)
            || self.queue.batches.iter().any(|&job| self.job(job).batch().is_some_and(inherits))
    }

    pub(crate) fn link(&self, job: &ModelJob) -> Link {
        let rows =
            job.batch().and_then(Batch::behind).zip(self.ahead(job).and_then(ModelJob::batch));
        rows.map_or(Link::First, |(behind, ahead)| behind.link(ahead))
    }

    fn chain(&self, base: Branch) -> impl Iterator<Item = (JobNumber, &ModelJob)> {
        let all = self.queue.batches.iter().map(|&number| (number, self.job(number)));
        all.filter(move |(_, job)| job.plan[0] == base)
    }

    fn chained(&self, base: Branch) -> Vec<Chained<'_, Commit>> {
        let chained = |(number, job): (JobNumber, _)| {
            let (link, mut entries) = (self.link(job), ModelJob::entry_numbers(job));
            entries.retain(|&entry| self.entry(entry).state == EntryState::Testing(number));
            Some(Chained { job: u64::from(number.0) + 1, row: job.batch()?, link, entries })
        };
        self.chain(base).filter_map(chained).collect()
    }

    fn queued(&self, base: Branch) -> impl Iterator<Item = (u64, &Entry)> {
        let all = (1..).zip(self.entries());
        all.filter(move |(_, entry)| entry.base == base && entry.state == EntryState::Queued)
    }

    /// The batch that would open now.
    pub(crate) fn next_batch(&self, setting: &Setting, base: Branch) -> Option<Opened<Commit>> {
        let scenario = &setting.scenario;
        self.queued(base).next().filter(|_| !self.is_paused())?;
        let (chain, nothing) = (self.chained(base), Lessons::default());
        let opening = Opening {
            size: scenario.batch.into(),
            slots: scenario.slots.into(),
            settings: scenario.settings(),
            lessons: self.queue.lessons.get(&base).unwrap_or(&nothing),
            chain: &chain,
            newest_entry: self.newest_entry(base),
        };
        let reach = opening.reach()?;
        let mut queued =
            Vec::from_iter(self.queued(base).map(|(number, it)| (number, priority(setting, it))));
        queued.sort_by_key(|&(_, priority)| std::cmp::Reverse(priority));
        queued.truncate(reach);
        let Ok(opened) = opening.open(&queued, |number| {
            let entry = self.entry(number);
            let (standing, range) = (entry.standing(), (*entry.range).clone());
            let landing = entry.merged_in.filter(|_| standing == Standing::Merged);
            Ok::<_, Infallible>(QueueEntry { standing, head: entry.head, range, landing })
        });
        opened
    }

    /// Whether these members of a batch can land without passing an older entry of their priority.
    pub fn are_in_turn(&self, setting: &Setting, job: JobNumber, members: &[Position]) -> bool {
        let job = self.job(job);
        // The fix for a red base lands from wherever it is.
        if job.batch().and_then(|row| row.slot).is_none_or(|slot| slot.rescues > 0) {
            return true;
        }
        let places = Vec::from_iter(members.iter().filter_map(|&member| job.entry(member)));
        places.iter().enumerate().all(|(count, &place)| {
            let (own, number) = (&self.entries()[place], place as u64 + 1);
            let is_passed = |(at, older): (usize, &Entry)| {
                (older.base, priority(setting, older)) == (own.base, priority(setting, own))
                    && !places[..count].contains(&at)
                    && older.is_waiting()
                    && !self.is_doomed(older)
                    && !self.lost_its_turn(older, number)
            };
            // A parent goes ahead with its child.
            self.entries().iter().any(|child| child.range.parents.contains(&number))
                || !self.entries()[..place].iter().enumerate().any(is_passed)
        })
    }

    /// Whether an entry's parent has left the queue, and come back only after the entry `number`.
    fn lost_its_turn(&self, entry: &Entry, number: u64) -> bool {
        entry.range.parents.iter().any(|&at| {
            let parent = self.entry(at);
            let has_left =
                |it: &Entry| it.branch == parent.branch && it.standing() == Standing::Left;
            at > number && self.entries().iter().any(has_left)
                || parent.is_active() && self.lost_its_turn(parent, number)
        })
    }

    /// Whether an entry is built on one that has left, however far down.
    fn is_doomed(&self, entry: &Entry) -> bool {
        entry.range.parents.iter().map(|&number| self.entry(number)).any(|parent| {
            parent.standing() == Standing::Left || parent.is_active() && self.is_doomed(parent)
        })
    }
}

fn priority(setting: &Setting, entry: &Entry) -> i32 {
    setting.scenario.branches[entry.branch.index()].priority
}

impl Turn<'_> {
    pub(super) fn pause_queues(&mut self, paused: bool) -> Result<(), Refusal> {
        require(self.world.is_paused() != paused, "the queues are so already")?;
        self.world.queue.edit().is_paused = paused;
        Ok(())
    }

    pub(super) fn open_batch(&mut self, base: Branch) -> Result<(), Refusal> {
        let opened = self.world.next_batch(self.setting, base);
        let (row, numbers) =
            opened.ok_or("the base has no slot to spare, or no entry is waiting")?;
        require(self.world.jobs.len() < MAX_JOBS, "the limit is 10,000 jobs")?;
        let entries = numbers.iter().map(|&number| self.world.entry(number));
        let plan = Vec::from_iter([base].into_iter().chain(entries.clone().map(|it| it.branch)));
        let ranges = entries.map(|entry| (*entry.range).clone()).collect();
        let left = self.world.queue.lessons.get(&base).and_then(|it| it.after_opening(&row));
        let job = self.insert(&plan, &numbers, ranges, Job::Batch(row));
        let queue = self.world.queue.edit();
        queue.lessons.extend(left.map(|it| (base, it)));
        queue.batches.push(job);
        for number in numbers {
            queue.entries[number as usize - 1].state = EntryState::Testing(job);
        }
        Ok(())
    }

    /// Lets a batch that has ended go of its entries, and has its queue learn from it.
    pub(super) fn close_batch(&mut self, number: JobNumber, row: &Batch<Commit>) {
        let (base, entries) =
            (self.world.job(number).plan[0], self.world.job(number).entry_numbers());
        let queue = self.world.queue.edit();
        queue.batches.retain(|&other| other != number);
        for entry in queue.entries.iter_mut().filter(|it| it.state == EntryState::Testing(number)) {
            entry.state = if entry.withdrawn { EntryState::Removed } else { EntryState::Queued };
        }
        let mut lessons = queue.lessons.remove(&base).unwrap_or_default();
        let is_waiting = |entry| Ok::<_, Infallible>(self.world.entry(entry).is_active());
        let Ok(_flaky) = lessons.learn((row, &entries), 0, is_waiting);
        let is_busy =
            self.world.chain(base).next().is_some() || self.world.queued(base).next().is_some();
        if is_busy && lessons != Lessons::default() {
            self.world.queue.edit().lessons.insert(base, lessons);
        }
    }

    /// Cancels the batches that no longer matter, now that this one has ended or passed.
    pub(super) fn cancel_outrun(&mut self, number: JobNumber) {
        let (base, nothing) = (self.world.job(number).plan[0], Lessons::default());
        let lessons = self.world.queue.lessons.get(&base).unwrap_or(&nothing);
        for other in lessons.outrun(&self.world.chained(base)) {
            self.world.job_mut(JobNumber(other as u16 - 1)).cancelled = true;
        }
    }
}
