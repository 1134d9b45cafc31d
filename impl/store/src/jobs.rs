//! The rows of restacks, stack merges and batches.

use stackwright_core::restack::{Phase, Restack};
use stackwright_core::{Host, Job, Record};
use stackwright_node::{Amendment, Claimed, CommitId, JobId, JobSpec, StoredJob};

use crate::error::Result;
use crate::sql::{Access, Param, Row, Transaction};
use crate::{claims, journal, queues};

pub(crate) fn select(
    sql: &mut Transaction<'_>,
    rest: &str,
    params: &[Param<'_>],
) -> Result<Vec<StoredJob>> {
    let query = format!("SELECT id, admission, record, version, cancelled FROM jobs {rest}");
    sql.all(&query, params, |row| {
        Ok(StoredJob {
            id: JobId(row.number()?),
            spec: row.json()?,
            record: row.json()?,
            version: row.number()?,
            cancelled: row.flag()?,
        })
    })
}

pub(crate) fn load(sql: &mut Transaction<'_>, job: JobId) -> Result<Option<StoredJob>> {
    Ok(select(sql, "WHERE id = $1", &[job.into()])?.pop())
}

pub(crate) fn before(
    sql: &mut Transaction<'_>,
    before: JobId,
    limit: usize,
) -> Result<Vec<StoredJob>> {
    select(sql, "WHERE id < $1 ORDER BY id DESC LIMIT $2", &[before.into(), limit.into()])
}

pub(crate) fn ended_merges(
    sql: &mut Transaction<'_>,
    base: &str,
    limit: usize,
) -> Result<Vec<StoredJob>> {
    let rest = "WHERE active = 0 AND kind = 'merge' AND base = $1 ORDER BY ended_at DESC, id DESC LIMIT $2";
    let mut jobs = select(sql, rest, &[base.into(), limit.into()])?;
    jobs.sort_by_key(|job| job.id);
    Ok(jobs)
}

pub(crate) fn active(sql: &mut Transaction<'_>) -> Result<Vec<JobId>> {
    sql.all("SELECT id FROM jobs WHERE active = 1 ORDER BY id", &[], |row| row.number().map(JobId))
}

pub(crate) fn insert(
    sql: &mut Transaction<'_>,
    spec: &JobSpec,
    row: Job<CommitId>,
) -> Result<JobId> {
    let id = JobId(sql.number("SELECT MAX(id) FROM jobs", &[])? + 1);
    let kind = row.kind();
    let record = Record::new(row, spec.admitted);
    sql.execute(
        "INSERT INTO jobs (id, kind, base, active, cancelled, version, admission, record, ended_at)
         VALUES ($1, $2, $3, $4, 0, 0, $5, $6, $7)",
        &[
            id.into(),
            kind.into(),
            spec.plan.base().into(),
            (!record.row.has_ended()).into(),
            (&serde_json::to_string(spec)?).into(),
            (&serde_json::to_string(&record)?).into(),
            record.since.into(),
        ],
    )?;
    for branch in spec.plan.heads() {
        let insert = "INSERT INTO job_heads VALUES ($1, $2, $3)";
        sql.execute(insert, &[branch.into(), kind.into(), id.into()])?;
    }
    if let Job::Merge(_) = record.row {
        let insert =
            "INSERT INTO queues (base, newest_entry) VALUES ($1, 0) ON CONFLICT DO NOTHING";
        sql.execute(insert, &[spec.plan.base().into()])?;
    }
    journal::rows::admitted(sql, id, record)?;
    Ok(id)
}

pub(crate) fn admit(
    sql: &mut Transaction<'_>,
    spec: &JobSpec,
    row: Job<CommitId>,
) -> Result<Result<JobId, Claimed>> {
    for layer in spec.plan.heads() {
        if let Some(owner) = claims::owner(sql, layer)? {
            return Ok(Err(owner));
        }
    }
    let claimed = if row.has_ended() { &[] } else { spec.plan.heads() };
    let job = insert(sql, spec, row)?;
    for layer in claimed {
        claims::take_for_job(sql, layer, job)?;
    }
    Ok(Ok(job))
}

/// What [`save`] needs. Only a job's end touches rows that other jobs share.
pub(crate) fn access_to_save(record: &Record<Job<CommitId>>) -> Access {
    match &record.row {
        row if row.has_ended() => Access::Exclusive,
        // It may cancel another.
        Job::Batch(row) if row.has_passed() => Access::Exclusive,
        // Until clean-up, the outcome ref says as much, and the job would come here again.
        Job::Restack(Restack {
            host: Host::Atomic,
            phase: Phase::Reconciling(_) | Phase::WaitingForChecks(_),
            ..
        }) => Access::Append,
        _ => Access::Write,
    }
}

pub(crate) fn save(
    sql: &mut Transaction<'_>,
    job: JobId,
    version: u64,
    record: &Record<Job<CommitId>>,
) -> Result<bool> {
    // A Postgres update that waited for the row tests its condition again, so only one swap wins.
    let swap = "UPDATE jobs SET record = $3, version = version + 1 WHERE id = $1 AND version = $2";
    let json = serde_json::to_string(record)?;
    let won = sql.execute(swap, &[job.into(), version.into(), (&json).into()])? == 1;
    if won && record.row.has_ended() {
        let end = "UPDATE jobs SET active = 0, ended_at = $2 WHERE id = $1";
        sql.execute(end, &[job.into(), record.since.into()])?;
        claims::release_job(sql, job)?;
        if let Job::Batch(_) = record.row {
            queues::close_batch(sql, job)?;
        }
    }
    if won && matches!(&record.row, Job::Batch(row) if record.row.has_ended() || row.has_passed()) {
        queues::cancel_outrun(sql, job)?;
    }
    Ok(won)
}

pub(crate) fn cancel(sql: &mut Transaction<'_>, job: JobId) -> Result<bool> {
    let update = "UPDATE jobs SET cancelled = 1 WHERE id = $1 AND active = 1";
    let cancelled = sql.execute(update, &[job.into()])? == 1;
    if cancelled {
        journal::rows::cancelled(sql, job)?;
        crate::identity::count_withdrawal(sql)?;
    }
    Ok(cancelled)
}

pub(crate) fn amend(sql: &mut Transaction<'_>, job: JobId, amendment: &Amendment) -> Result<()> {
    let Some(mut job) = load(sql, job)?.filter(|job| !job.record.row.has_ended()) else {
        return Ok(());
    };
    job.spec.amend(amendment);
    let update = "UPDATE jobs SET admission = $2 WHERE id = $1";
    sql.execute(update, &[job.id.into(), (&serde_json::to_string(&job.spec)?).into()]).map(drop)
}

pub(crate) fn bases(sql: &mut Transaction<'_>) -> Result<Vec<String>> {
    sql.all("SELECT base FROM queues ORDER BY base", &[], Row::text)
}

pub(crate) fn unimported(sql: &mut Transaction<'_>) -> Result<Vec<StoredJob>> {
    select(sql, "WHERE id IN (SELECT job FROM unimported) ORDER BY id", &[])
}

/// Another process may have imported the jobs, and gone on to run them.
pub(crate) fn import(sql: &mut Transaction<'_>, jobs: &[StoredJob]) -> Result<()> {
    for job in jobs {
        if sql.execute("DELETE FROM unimported WHERE job = $1", &[job.id.into()])? == 1 {
            let (spec, record) =
                (serde_json::to_string(&job.spec)?, serde_json::to_string(&job.record)?);
            sql.execute(
                "UPDATE jobs SET admission = $2, record = $3, cancelled = $4 WHERE id = $1",
                &[job.id.into(), (&spec).into(), (&record).into(), job.cancelled.into()],
            )?;
            journal::rows::upgraded(sql, job)?;
        }
    }
    Ok(())
}
