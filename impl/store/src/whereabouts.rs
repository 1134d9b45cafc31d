//! Where an entry is in its queue, and the batches that it has been in.

use stackwright_node::{Entry, EntryId, JobId, StoredJob, TimedEntry};

use crate::sql::Access;
use crate::{SqlStore, StoreError, entries, jobs};

impl SqlStore {
    /// An entry, finished or not.
    pub fn entry(&self, id: EntryId) -> Result<Option<TimedEntry>, StoreError> {
        self.transact(Access::Read, |sql| {
            Ok(entries::select(sql, "WHERE id = $1", &[id.into()])?.pop())
        })
    }

    /// Up to `limit` of a base's `Queued` entries, in their order, after the first `skipped`.
    pub fn waiting(
        &self,
        base: &str,
        skipped: usize,
        limit: usize,
    ) -> Result<Vec<TimedEntry>, StoreError> {
        self.transact(Access::Read, |sql| entries::waiting(sql, base, skipped, limit))
    }

    /// How many `Queued` entries go before one of this base, priority and number.
    pub fn waiting_ahead(&self, base: &str, priority: i32, id: EntryId) -> Result<u64, StoreError> {
        let count = "SELECT COUNT(*) FROM entries WHERE state = 'queued' AND base = $1
                     AND priority >= $2 AND (priority > $2 OR id < $3)";
        let params = [base.into(), priority.into(), id.into()];
        self.transact(Access::Read, |sql| sql.number(count, &params))
    }

    /// The last `limit` batches that an entry has been in, newest first.
    pub fn batches_of(&self, entry: &Entry, limit: usize) -> Result<Vec<StoredJob>, StoreError> {
        let Some(last) = entry.batch else { return Ok(Vec::new()) };
        // A branch has one active entry at a time, so its batches since the last of any earlier
        // entry are this one's.
        let earlier = "SELECT batch FROM entries
                       WHERE branch BETWEEN $1 AND $1 AND id < $2 AND batch IS NOT NULL
                       ORDER BY branch DESC, id DESC LIMIT 1";
        // Joined to these, Postgres may walk every job.
        let batches = "SELECT job FROM job_heads
                       WHERE branch = $1 AND kind = 'batch' AND job > $2 AND job <= $3
                       ORDER BY job DESC LIMIT $4";
        let branch = (&entry.branch).into();
        self.transact(Access::Read, |sql| {
            let after = sql.number(earlier, &[branch, entry.id.into()])?;
            let bounds = [branch, after.into(), last.into(), limit.into()];
            let numbers = sql.all(batches, &bounds, |row| row.number().map(JobId))?;
            numbers.into_iter().filter_map(|job| jobs::load(sql, job).transpose()).collect()
        })
    }

    /// The entries that a batch still holds.
    pub fn members(&self, batch: JobId) -> Result<Vec<TimedEntry>, StoreError> {
        let rest = "WHERE state = 'testing' AND batch BETWEEN $1 AND $1 ORDER BY batch, id";
        self.transact(Access::Read, |sql| entries::select(sql, rest, &[batch.into()]))
    }

    /// The entry that a branch of a batch stood for.
    pub fn member(&self, batch: JobId, branch: &str) -> Result<Option<Entry>, StoreError> {
        let rest = "WHERE branch BETWEEN $1 AND $1 AND batch >= $2 ORDER BY branch, id LIMIT 1";
        self.transact(Access::Read, |sql| {
            let found = entries::select(sql, rest, &[branch.into(), batch.into()])?.pop();
            Ok(found.map(|timed| timed.entry))
        })
    }

    /// The numbers of a branch's last `limit` entries, newest first.
    pub fn entries_of(&self, branch: &str, limit: usize) -> Result<Vec<EntryId>, StoreError> {
        let query = "SELECT id FROM entries WHERE branch BETWEEN $1 AND $1
                     ORDER BY branch DESC, id DESC LIMIT $2";
        self.transact(Access::Read, |sql| {
            sql.all(query, &[branch.into(), limit.into()], |row| row.number().map(EntryId))
        })
    }
}
