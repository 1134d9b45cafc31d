//! Opening a batch, following its chain and learning from it, on the rows of any store.

use std::collections::BTreeMap;

use stackwright_core::batch::{Batch, Chained, Lessons, Link, Opening, QueueEntry, Standing};
use stackwright_core::{Job, Millis, Plan, PlanError, Settings};

use crate::{
    Checking, CommitId, Entry, EntryId, EntryState, JobId, JobSpec, Membership, StoredJob,
};

/// How to open a batch.
#[derive(Clone, Copy, Debug)]
pub struct NewBatch<'a> {
    /// The base whose queue it takes from.
    pub base: &'a str,
    /// As in [`Opening`].
    pub size: usize,
    /// As in [`Opening`].
    pub slots: usize,
    /// How it works.
    pub settings: Settings,
    /// As in [`JobSpec`].
    pub nonce: u64,
    /// As in [`JobSpec`].
    pub check: Option<&'a Checking>,
    /// The time.
    pub now: Millis,
}

/// A store's rows, within one transaction.
pub trait QueueRows {
    /// Why a row could not be read.
    type Error: From<PlanError>;

    /// A job that exists.
    fn job(&mut self, id: JobId) -> Result<StoredJob, Self::Error>;
    /// An entry that exists.
    fn entry(&mut self, id: EntryId) -> Result<Entry, Self::Error>;
    /// A base's batches that have not ended, oldest first.
    fn chain(&mut self, base: &str) -> Result<Vec<StoredJob>, Self::Error>;
    /// A batch's `Testing` entries.
    fn members(&mut self, batch: JobId) -> Result<Vec<Entry>, Self::Error>;
    /// The number of a branch's newest entry that a batch has taken.
    fn member(&mut self, batch: JobId, branch: &str) -> Result<Option<u64>, Self::Error>;
    /// A base's first `Queued` entries, by priority and then by age.
    fn queued(&mut self, base: &str, limit: usize) -> Result<Vec<Entry>, Self::Error>;
    /// What a base's queue has learnt, and the number of its newest entry.
    fn queue(&mut self, base: &str) -> Result<(Lessons<CommitId>, u64), Self::Error>;
    /// Replaces what it has learnt.
    fn set_lessons(&mut self, base: &str, lessons: Lessons<CommitId>) -> Result<(), Self::Error>;

    /// The entries that one was queued on.
    fn parents(&mut self, entry: &Entry) -> Result<Vec<Entry>, Self::Error> {
        entry.range.parents.iter().map(|&parent| self.entry(EntryId(parent))).collect()
    }

    /// The branch of an entry's first parent that has left the queue.
    fn left_parent(&mut self, entry: &Entry) -> Result<Option<String>, Self::Error> {
        Ok(first_to_leave(self.parents(entry)?))
    }

    /// How a job stands to the batch ahead of it.
    fn link(&mut self, job: &StoredJob) -> Result<Link, Self::Error> {
        let Some(behind) = job.batch().and_then(Batch::behind) else { return Ok(Link::First) };
        Ok(self.job(JobId(behind.job))?.batch().map_or(Link::Broken, |ahead| behind.link(ahead)))
    }

    /// What a batch must know of its entries and its queue.
    fn membership(&mut self, batch: JobId, paused: bool) -> Result<Membership, Self::Error> {
        let (members, mut orphans, mut is_early) = (self.members(batch)?, Vec::new(), false);
        for member in &members {
            let parents = self.parents(member)?;
            // A parent that was queued after the batch opened has cancelled it, perhaps during this pass.
            is_early |= parents.iter().any(|it| {
                it.state == EntryState::Queued || it.state.is_active() && it.batch > Some(batch)
            });
            orphans.extend(first_to_leave(parents).map(|parent| (member.branch.clone(), parent)));
        }
        let wanted = members.into_iter().filter(|entry| !entry.withdrawn);
        let job = self.job(batch)?;
        Ok(Membership {
            wanted: wanted.map(|entry| entry.branch).collect(),
            orphans,
            newest_entry: self.queue(job.spec.plan.base())?.1,
            link: if is_early { Link::Broken } else { self.link(&job)? },
            paused,
        })
    }

    /// Has a queue learn from a batch that has ended and let go of its entries. Gives the entries
    /// that have landed in spite of a flake. An idle queue keeps nothing.
    fn learn(&mut self, job: &StoredJob, row: &Batch<CommitId>) -> Result<Vec<u64>, Self::Error> {
        let (base, mut members) = (job.spec.plan.base(), Vec::new());
        for branch in job.spec.plan.heads() {
            members.extend(self.member(job.id, branch)?);
        }
        let (mut lessons, _) = self.queue(base)?;
        let is_waiting = |entry| self.entry(EntryId(entry)).map(|it| it.state.is_active());
        let flaky = lessons.learn((row, &members), job.spec.retries, is_waiting)?;
        let is_idle = self.chain(base)?.is_empty() && self.queued(base, 1)?.is_empty();
        self.set_lessons(base, if is_idle { Lessons::default() } else { lessons })?;
        Ok(flaky)
    }

    /// The batches to cancel, now that one of a base's has ended or passed.
    fn outrun(&mut self, base: &str) -> Result<Vec<JobId>, Self::Error> {
        let (jobs, (lessons, _)) = (self.chain(base)?, self.queue(base)?);
        Ok(lessons.outrun(&chained(self, &jobs)?).into_iter().map(JobId).collect())
    }
}

fn first_to_leave(entries: Vec<Entry>) -> Option<String> {
    entries.into_iter().find(|it| it.state.standing() == Standing::Left).map(|it| it.branch)
}

fn chained<'a, R: QueueRows + ?Sized>(
    rows: &mut R,
    jobs: &'a [StoredJob],
) -> Result<Vec<Chained<'a, CommitId>>, R::Error> {
    let batches = jobs.iter().filter_map(|job| Some((job, job.batch()?)));
    batches
        .map(|(job, row)| {
            let (link, entries) = (rows.link(job)?, numbers(&rows.members(job.id)?));
            Ok(Chained { job: job.id.0, row, link, entries })
        })
        .collect()
}

/// A batch to admit, with its members.
pub type Admitted = (JobSpec, Job<CommitId>, Vec<EntryId>);

fn numbers(entries: &[Entry]) -> Vec<u64> {
    entries.iter().map(|entry| entry.id.0).collect()
}

impl NewBatch<'_> {
    /// The base's next batch, if one can open now. The caller admits it in the same transaction.
    pub fn plan<R: QueueRows>(&self, rows: &mut R) -> Result<Option<Admitted>, R::Error> {
        let jobs = rows.chain(self.base)?;
        let (Self { size, slots, settings, .. }, chain) = (*self, &chained(rows, &jobs)?);
        let (lessons, newest_entry) = rows.queue(self.base)?;
        let opening = Opening { size, slots, settings, lessons: &lessons, chain, newest_entry };
        let Some(reach) = opening.reach() else { return Ok(None) };

        let queued = rows.queued(self.base, reach)?;
        let order = Vec::from_iter(queued.iter().map(|entry| (entry.id.0, entry.priority)));
        let mut known = BTreeMap::from_iter(queued.into_iter().map(|it| (it.id.0, (it, None))));
        let opened = opening.open(&order, |number| {
            let (entry, landing) = match known.get(&number) {
                Some(found) => found,
                None => {
                    let entry = rows.entry(EntryId(number))?;
                    let landing = match entry.batch.filter(|_| entry.state == EntryState::Merged) {
                        Some(batch) => rows.job(batch)?.batch().and_then(Batch::merged_in),
                        None => None,
                    };
                    &*known.entry(number).or_insert((entry, landing))
                }
            };
            let (standing, range) = (entry.state.standing(), entry.range.clone());
            Ok::<_, R::Error>(QueueEntry { standing, head: entry.head, range, landing: *landing })
        })?;
        let Some((row, members)) = opened else { return Ok(None) };
        if let Some(left) = lessons.after_opening(&row) {
            rows.set_lessons(self.base, left)?;
        }
        let branches = members.iter().map(|number| known[number].0.branch.clone());
        let plan = Plan::batch([self.base.to_owned()].into_iter().chain(branches).collect())?;
        let spec = JobSpec {
            check: self.check.cloned(),
            retries: lessons.retries,
            ..JobSpec::new(plan, self.nonce, self.now)
        };
        Ok(Some((spec, Job::Batch(row), members.into_iter().map(EntryId).collect())))
    }
}
