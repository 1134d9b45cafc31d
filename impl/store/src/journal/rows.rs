//! The journal's table.

use stackwright_core::{Job, Millis, Position, Record};
use stackwright_node::{CommitId, Entry, JobId, StoredJob};

use super::{Happening, JournalEvent, Thinning};
use crate::error::Result;
use crate::sql::{Param, Row, Transaction};

/// The writer of the events that belong to no pass. Each has a fixed serial, so it is stored once.
const NO_WORKER: u64 = 0;

/// An event under its key.
#[derive(Debug)]
pub(super) struct Keyed {
    pub(super) job: JobId,
    /// When the row that the event is about took its value.
    pub(super) since: Millis,
    /// Tells apart the events of one worker.
    pub(super) serial: u64,
    pub(super) event: JournalEvent,
}

impl Keyed {
    fn outside_passes(job: JobId, since: Millis, serial: u64, what: Happening) -> Self {
        Self { job, since, serial, event: JournalEvent::new(None, what) }
    }

    pub(super) fn thinned(job: JobId, since: Millis, thinning: Thinning) -> Self {
        let serial = match thinning {
            Thinning::Polls => 2,
            Thinning::Retries => 3,
        };
        Self::outside_passes(job, since, serial, Happening::Thinned(thinning))
    }

    fn key(&self) -> [Param<'static>; 4] {
        let writer = self.event.pass.map_or(NO_WORKER, |pass| pass.worker);
        [self.job.into(), self.since.into(), writer.into(), self.serial.into()]
    }

    /// Adds the event, unless it is there.
    pub(super) fn append(&self, sql: &mut Transaction<'_>) -> Result<()> {
        let insert = "INSERT INTO journal (job, since, writer, serial, event)
                      VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING";
        let ([job, since, writer, serial], json) =
            (self.key(), serde_json::to_string(&self.event)?);
        sql.execute(insert, &[job, since, writer, serial, (&json).into()]).map(drop)
    }

    pub(super) fn is_stored(&self, sql: &mut Transaction<'_>) -> Result<bool> {
        let count = "SELECT COUNT(*) FROM journal
                     WHERE job = $1 AND since = $2 AND writer = $3 AND serial = $4";
        Ok(sql.number(count, &self.key())? > 0)
    }
}

pub(crate) fn admitted(
    sql: &mut Transaction<'_>,
    job: JobId,
    record: Record<Job<CommitId>>,
) -> Result<()> {
    Keyed::outside_passes(job, 0, 0, Happening::Admitted(record)).append(sql)
}

pub(crate) fn cancelled(sql: &mut Transaction<'_>, job: JobId) -> Result<()> {
    Keyed::outside_passes(job, 0, 1, Happening::Cancelled).append(sql)
}

pub(crate) fn upgraded(sql: &mut Transaction<'_>, job: &StoredJob) -> Result<()> {
    if job.record.row.has_ended() {
        return Ok(());
    }
    Keyed::outside_passes(job.id, 0, 4, Happening::Upgraded(job.record.clone())).append(sql)
}

/// Notes the withdrawal of an entry in the journal of its batch.
pub(crate) fn withdrawn(sql: &mut Transaction<'_>, entry: &Entry) -> Result<()> {
    let batch = entry.batch.map(|batch| crate::jobs::load(sql, batch)).transpose()?;
    let Some(batch) = batch.flatten() else { return Ok(()) };
    let mut members = Position::number(batch.spec.plan.branches());
    let Some((member, _)) = members.find(|(_, it)| **it == entry.branch) else { return Ok(()) };
    let serial = 100 + u64::from(member.0);
    Keyed::outside_passes(batch.id, 0, serial, Happening::Withdrawn(member)).append(sql)
}

/// The count is the database's, so the limit holds however many processes come and go.
pub(super) fn thinning(
    sql: &mut Transaction<'_>,
    job: JobId,
    since: Millis,
) -> Result<Option<Thinning>> {
    let count = "SELECT COUNT(*) FROM journal WHERE job = $1 AND since = $2";
    sql.number(count, &[job.into(), since.into()]).map(Thinning::after)
}

/// A job's events in no order, each with its place among those of all jobs.
pub(super) fn numbered(sql: &mut Transaction<'_>, job: JobId) -> Result<Vec<(u64, JournalEvent)>> {
    // With ORDER BY, Postgres could choose to walk every job's events.
    let read = |row: &mut Row| Ok((row.number()?, row.json()?));
    sql.all("SELECT id, event FROM journal WHERE job = $1", &[job.into()], read)
}

pub(crate) fn read(sql: &mut Transaction<'_>, job: JobId) -> Result<Vec<JournalEvent>> {
    let mut events = numbered(sql, job)?;
    events.sort_by_key(|&(id, _)| id);
    Ok(events.into_iter().map(|(_, event)| event).collect())
}
