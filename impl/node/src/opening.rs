//! Opening a batch: which entries it takes, and what it inherits from the one before.

use stackwright_core::batch::{Batch, Ending, Supersession};
use stackwright_core::{Job, Millis, Plan, PlanError, Settings};

use crate::{Checking, CommitId, Entry, JobSpec, StoredJob};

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

impl NewBatch<'_> {
    /// How many entries it takes after the base's previous batch, unless that has not ended.
    pub fn size_after(&self, previous: Option<&StoredJob>) -> Option<usize> {
        previous.is_none_or(|job| job.record.row.has_ended()).then(|| self.room(previous))
    }

    fn room(&self, previous: Option<&StoredJob>) -> usize {
        Batch::<CommitId>::size(self.size, previous.map(row).is_some_and(Batch::widens_next))
    }

    /// The job for the base's oldest queued entries, if there are any.
    pub fn open(
        &self,
        previous: Option<&StoredJob>,
        members: &[Entry],
        newest_entry: u64,
    ) -> Result<Option<(JobSpec, Job<CommitId>)>, PlanError> {
        if members.is_empty() {
            return Ok(None);
        }
        let branches = members.iter().map(|entry| entry.branch.clone());
        let plan = Plan::batch([self.base.to_owned()].into_iter().chain(branches).collect())?;
        let is_retried = |job: &&StoredJob| {
            row(job).ending() == Some(&Ending::Superseded(Supersession::Cancelled))
        };
        let spec = JobSpec {
            check: self.check.cloned(),
            retries: previous.filter(is_retried).map_or(0, |job| job.spec.retries),
            ..JobSpec::new(plan, self.nonce, self.now)
        };
        let (numbers, heads): (Vec<_>, _) =
            members.iter().map(|entry| (entry.id.0, entry.head)).unzip();
        let newest_entry =
            Batch::<CommitId>::accounts_for(self.room(previous), &numbers, newest_entry);
        Ok(Some((spec, Job::Batch(Batch::new(self.settings, heads, newest_entry)))))
    }
}
