//! The [`Store`] port: each method is one transaction, with the access that it needs.

use stackwright_core::{Answer, Job, Record, Request};
use stackwright_node::{
    Amendment, Catalogue, Claimed, CommitId, Enqueued, Entry, EntryId, EntryState, Evidence, JobId,
    JobSpec, Membership, NewBatch, NewEntries, PortError, PullVersion, Store, StoredJob,
    TimedEntry,
};

use crate::sql::Access::{Exclusive, Read, Redone};
use crate::{SqlStore, claims, entries, jobs, pulls, queues};

impl Store for SqlStore {
    async fn admit(
        &self,
        spec: &JobSpec,
        row: Job<CommitId>,
    ) -> Result<Result<JobId, Claimed>, PortError> {
        Ok(self.transact(Exclusive, |sql| jobs::admit(sql, spec, row))?)
    }

    async fn open_batch(&self, batch: NewBatch<'_>) -> Result<Option<JobId>, PortError> {
        Ok(self.transact(Exclusive, |sql| queues::open_batch(sql, batch))?)
    }

    async fn load(&self, job: JobId) -> Result<Option<StoredJob>, PortError> {
        Ok(self.transact(Read, |sql| jobs::load(sql, job))?)
    }

    async fn save(
        &self,
        job: JobId,
        version: u64,
        record: &Record<Job<CommitId>>,
    ) -> Result<bool, PortError> {
        let access = jobs::access_to_save(record);
        Ok(self.transact(access, |sql| jobs::save(sql, job, version, record))?)
    }

    async fn cancel(&self, job: JobId) -> Result<bool, PortError> {
        Ok(self.transact(Exclusive, |sql| jobs::cancel(sql, job))?)
    }

    async fn active_jobs(&self) -> Result<Vec<JobId>, PortError> {
        Ok(self.list(jobs::active)?)
    }

    async fn enqueue(&self, new: &NewEntries) -> Result<Option<Enqueued>, PortError> {
        Ok(self.transact(Exclusive, |sql| entries::enqueue(sql, new))?)
    }

    async fn withdraw(&self, branch: &str) -> Result<bool, PortError> {
        Ok(self.transact(Exclusive, |sql| entries::withdraw(sql, branch))?)
    }

    async fn prioritize(&self, branch: &str, priority: i32) -> Result<bool, PortError> {
        Ok(self.transact(Exclusive, |sql| entries::prioritize(sql, branch, priority))?)
    }

    async fn set_paused(&self, paused: bool) -> Result<(), PortError> {
        Ok(self.transact(Exclusive, |sql| queues::set_paused(sql, paused))?)
    }

    async fn is_paused(&self) -> Result<bool, PortError> {
        Ok(self.transact(Read, queues::is_paused)?)
    }

    async fn entries(&self, after: EntryId, limit: usize) -> Result<Vec<Entry>, PortError> {
        Ok(self.transact(Read, |sql| entries::after(sql, after, limit))?)
    }

    async fn waiting_bases(&self) -> Result<Vec<String>, PortError> {
        Ok(self.transact(Read, entries::waiting_bases)?)
    }

    async fn membership(&self, batch: JobId) -> Result<Membership, PortError> {
        Ok(self.transact(Read, |sql| queues::membership(sql, batch))?)
    }

    async fn settle(
        &self,
        batch: JobId,
        results: &[(String, EntryState, String)],
    ) -> Result<(), PortError> {
        Ok(self.transact(Exclusive, |sql| entries::settle(sql, batch, results))?)
    }

    async fn reconcile(&self, versions: &[PullVersion]) -> Result<(), PortError> {
        // Two of these that insert the same keys in different orders would deadlock. The row that
        // says this is done comes later, and so is lost with it.
        Ok(self.transact(Redone, |sql| pulls::reconcile(sql, versions))?)
    }

    async fn versions(&self, branch: &str) -> Result<Vec<PullVersion>, PortError> {
        Ok(self.transact(Read, |sql| pulls::versions(sql, branch))?)
    }

    async fn bases(&self) -> Result<Vec<String>, PortError> {
        Ok(self.list(jobs::bases)?)
    }

    async fn begin_pass(&self, job: JobId) -> Result<Option<StoredJob>, PortError> {
        Ok(self.recorder().begin_pass(self, job)?)
    }

    async fn sending(&self, job: JobId, request: &Request<CommitId>) -> Result<(), PortError> {
        Ok(self.recorder().sending(self, job, request)?)
    }

    async fn heard(&self, answer: &Answer<CommitId>) {
        self.recorder().heard(self, answer);
    }

    async fn save_in_pass(
        &self,
        job: JobId,
        version: u64,
        record: &Record<Job<CommitId>>,
    ) -> Result<bool, PortError> {
        Ok(self.recorder().save(self, job, version, record)?)
    }
}

impl Catalogue for SqlStore {
    async fn jobs(&self, before: Option<JobId>, limit: usize) -> Result<Vec<StoredJob>, PortError> {
        let before = before.unwrap_or(JobId(u64::MAX));
        Ok(self.transact(Read, |sql| jobs::before(sql, before, limit))?)
    }

    async fn owner(&self, branch: &str) -> Result<Option<Claimed>, PortError> {
        Ok(self.transact(Read, |sql| claims::owner(sql, branch))?)
    }

    async fn latest_entry(&self, branch: &str) -> Result<Option<TimedEntry>, PortError> {
        Ok(self.transact(Read, |sql| entries::latest(sql, branch))?)
    }

    async fn newest_entries(
        &self,
        before: Option<EntryId>,
        limit: usize,
    ) -> Result<Vec<TimedEntry>, PortError> {
        let before = before.unwrap_or(EntryId(u64::MAX));
        Ok(self.transact(Read, |sql| entries::before(sql, before, limit))?)
    }

    async fn current_entries(&self, recent: usize) -> Result<Vec<Entry>, PortError> {
        Ok(self.transact(Read, |sql| entries::current(sql, recent))?)
    }

    async fn evidence(&self, base: &str, recent: usize) -> Result<Evidence, PortError> {
        Ok(self.transact(Read, |sql| {
            let stack_merges = jobs::ended_merges(sql, base, recent)?;
            Ok(Evidence { entries: entries::current(sql, recent)?, stack_merges })
        })?)
    }

    async fn amend(&self, job: JobId, amendment: &Amendment) -> Result<(), PortError> {
        Ok(self.transact(Exclusive, |sql| jobs::amend(sql, job, amendment))?)
    }
}
