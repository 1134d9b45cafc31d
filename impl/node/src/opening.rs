//! Opening a batch: which entries it takes, and what it inherits from the one before.

use stackwright_core::batch::{Batch, Ending, Supersession, line_up};
use stackwright_core::{Job, Millis, Plan, PlanError, Range, Settings};

use crate::{Checking, CommitId, Entry, EntryId, JobSpec, StoredJob};

/// How to open a batch.
#[derive(Clone, Copy, Debug)]
pub struct NewBatch<'a> {
    /// The base whose queue it takes from.
    pub base: &'a str,
    /// The configured size. See [`Batch::size`](stackwright_core::batch::Batch::size).
    pub size: usize,
    /// How it works.
    pub settings: Settings,
    /// As in [`JobSpec`].
    pub nonce: u64,
    /// As in [`JobSpec`].
    pub check: Option<&'a Checking>,
    /// The time.
    pub now: Millis,
}

fn row(job: &StoredJob) -> &Batch<CommitId> {
    let Job::Batch(row) = &job.record.row else { panic!("job {} is no batch", job.id) };
    row
}

fn numbers(entries: &[Entry]) -> Vec<u64> {
    entries.iter().map(|entry| entry.id.0).collect()
}

impl NewBatch<'_> {
    /// How many entries it takes after the base's previous batch, unless that has not ended.
    pub fn size_after(&self, previous: Option<&StoredJob>) -> Option<usize> {
        previous.is_none_or(|job| job.record.row.has_ended()).then(|| self.room(previous))
    }

    fn room(&self, previous: Option<&StoredJob>) -> usize {
        Batch::<CommitId>::size(self.size, previous.map(row).is_some_and(Batch::widens_next))
    }

    /// The entries that it takes, given the base's `oldest` queued ones. `look_up` reads any other.
    pub fn members<E>(
        &self,
        previous: Option<&StoredJob>,
        oldest: &[Entry],
        mut look_up: impl FnMut(EntryId) -> Result<Entry, E>,
    ) -> Result<Vec<(Entry, Range<CommitId>)>, E> {
        let mut read = |number| match oldest.iter().find(|entry| entry.id.0 == number) {
            Some(entry) => Ok(entry.clone()),
            None => look_up(EntryId(number)),
        };
        let members = line_up(&numbers(oldest), self.room(previous), |number| {
            read(number).map(|entry| (entry.state.standing(), entry.range))
        })?;
        members.into_iter().map(|(number, range)| Ok((read(number)?, range))).collect()
    }

    /// The job for these [members](Self::members), if there are any.
    pub fn open(
        &self,
        previous: Option<&StoredJob>,
        oldest: &[Entry],
        members: &[(Entry, Range<CommitId>)],
        newest_entry: u64,
    ) -> Result<Option<(JobSpec, Job<CommitId>)>, PlanError> {
        if members.is_empty() {
            return Ok(None);
        }
        let branches = members.iter().map(|(entry, _)| entry.branch.clone());
        let plan = Plan::batch([self.base.to_owned()].into_iter().chain(branches).collect())?;
        let is_retried = |job: &&StoredJob| {
            row(job).ending() == Some(&Ending::Superseded(Supersession::Cancelled))
        };
        let spec = JobSpec {
            check: self.check.cloned(),
            retries: previous.filter(is_retried).map_or(0, |job| job.spec.retries),
            ..JobSpec::new(plan, self.nonce, self.now)
        };
        let heads = members.iter().map(|(entry, range)| (entry.head, range.clone())).collect();
        let newest_entry =
            Batch::<CommitId>::accounts_for(self.room(previous), &numbers(oldest), newest_entry);
        Ok(Some((spec, Job::Batch(Batch::new(self.settings, heads, newest_entry)))))
    }
}
