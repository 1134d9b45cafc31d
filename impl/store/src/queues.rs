//! Each base's queue: its chain of batches, and what it has learnt from them.

use stackwright_core::PlanError;
use stackwright_core::batch::Lessons;
use stackwright_node::{
    CommitId, Entry, EntryId, JobId, Membership, NewBatch, QueueRows, StoredJob,
};

use crate::error::Result;
use crate::sql::{Row, Transaction};
use crate::{StoreError, entries, jobs};

impl From<PlanError> for StoreError {
    fn from(error: PlanError) -> Self {
        Self::Unreadable(error.to_string())
    }
}

pub(crate) struct Rows<'a, 'b>(pub(crate) &'a mut Transaction<'b>);

impl QueueRows for Rows<'_, '_> {
    type Error = StoreError;

    fn job(&mut self, id: JobId) -> Result<StoredJob> {
        jobs::load(self.0, id)?
            .ok_or_else(|| StoreError::Unreadable(format!("there is no job {id}")))
    }

    fn entry(&mut self, id: EntryId) -> Result<Entry> {
        entries::by_id(self.0, id)
    }

    fn chain(&mut self, base: &str) -> Result<Vec<StoredJob>> {
        let rest =
            "WHERE active = 1 AND kind = 'batch' AND base BETWEEN $1 AND $1 ORDER BY base, id";
        jobs::select(self.0, rest, &[base.into()])
    }

    fn members(&mut self, batch: JobId) -> Result<Vec<Entry>> {
        entries::testing(self.0, batch)
    }

    fn member(&mut self, batch: JobId, branch: &str) -> Result<Option<u64>> {
        let query = "SELECT id FROM entries WHERE branch BETWEEN $1 AND $1 AND batch = $2
                     ORDER BY branch DESC, id DESC LIMIT 1";
        self.0.one(query, &[branch.into(), batch.into()], Row::number)
    }

    fn queued(&mut self, base: &str, limit: usize) -> Result<Vec<Entry>> {
        entries::first_queued(self.0, base, limit)
    }

    fn set_lessons(&mut self, base: &str, lessons: Lessons<CommitId>) -> Result<()> {
        let update = "UPDATE queues SET lessons = $2 WHERE base = $1";
        self.0.execute(update, &[base.into(), (&serde_json::to_string(&lessons)?).into()]).map(drop)
    }

    fn queue(&mut self, base: &str) -> Result<(Lessons<CommitId>, u64)> {
        let query = "SELECT lessons, newest_entry FROM queues WHERE base = $1";
        let found = self.0.one(query, &[base.into()], |row| Ok((row.json()?, row.number()?)))?;
        Ok(found.unwrap_or_default())
    }
}

pub(crate) fn is_paused(sql: &mut Transaction<'_>) -> Result<bool> {
    Ok(sql.number("SELECT COUNT(*) FROM pause", &[])? != 0)
}

pub(crate) fn set_paused(sql: &mut Transaction<'_>, paused: bool) -> Result<()> {
    let change = if paused {
        "INSERT INTO pause VALUES (1) ON CONFLICT DO NOTHING"
    } else {
        "DELETE FROM pause"
    };
    sql.execute(change, &[]).map(drop)
}

pub(crate) fn open_batch(sql: &mut Transaction<'_>, batch: NewBatch<'_>) -> Result<Option<JobId>> {
    let planned = if is_paused(sql)? { None } else { batch.plan(&mut Rows(sql))? };
    let Some((spec, row, members)) = planned else { return Ok(None) };
    let job = jobs::insert(sql, &spec, row)?;
    members.into_iter().try_for_each(|entry| entries::join_batch(sql, entry, job))?;
    Ok(Some(job))
}

pub(crate) fn membership(sql: &mut Transaction<'_>, batch: JobId) -> Result<Membership> {
    let paused = is_paused(sql)?;
    Rows(sql).membership(batch, paused)
}

/// Lets a batch that has ended go of its entries, and has its queue learn from it.
pub(crate) fn close_batch(sql: &mut Transaction<'_>, id: JobId) -> Result<()> {
    entries::leave_batch(sql, id)?;
    let job = Rows(sql).job(id)?;
    let Some(row) = job.batch() else { return Ok(()) };
    for entry in Rows(sql).learn(&job, row)? {
        sql.execute("UPDATE entries SET flaky = 1 WHERE id = $1", &[entry.into()])?;
    }
    Ok(())
}

/// Cancels the batches that no longer matter, now that this one has ended or passed.
pub(crate) fn cancel_outrun(sql: &mut Transaction<'_>, batch: JobId) -> Result<()> {
    let job = Rows(sql).job(batch)?;
    let outrun = Rows(sql).outrun(job.spec.plan.base())?;
    outrun.into_iter().try_for_each(|other| jobs::cancel(sql, other).map(drop))
}
