//! The journal's table.

use stackwright_core::{Job, Millis, Record};
use stackwright_node::{CommitId, JobId};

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

/// The count is the database's, so the limit holds however many processes come and go.
pub(super) fn thinning(
    sql: &mut Transaction<'_>,
    job: JobId,
    since: Millis,
) -> Result<Option<Thinning>> {
    let count = "SELECT COUNT(*) FROM journal WHERE job = $1 AND since = $2";
    sql.number(count, &[job.into(), since.into()]).map(Thinning::after)
}

pub(crate) fn read(sql: &mut Transaction<'_>, job: JobId) -> Result<Vec<JournalEvent>> {
    // With ORDER BY, Postgres could choose to walk every job's events.
    let read = |row: &mut Row| Ok((row.number()?, row.json()?));
    let mut events =
        sql.all("SELECT id, event FROM journal WHERE job = $1", &[job.into()], read)?;
    events.sort_by_key(|&(id, _)| id);
    Ok(events.into_iter().map(|(_, event)| event).collect())
}
