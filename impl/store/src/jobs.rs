//! The rows of restacks, stack merges and batches.

use stackwright_core::batch::Batch;
use stackwright_core::{Job, Plan, Record};
use stackwright_node::{Claimed, CommitId, JobId, JobSpec, NewBatch, StoredJob};

use crate::error::Result;
use crate::sql::{Access, Param, Row, Transaction};
use crate::{StoreError, claims, entries, journal};

fn select(sql: &mut Transaction<'_>, rest: &str, params: &[Param<'_>]) -> Result<Vec<StoredJob>> {
    let query = format!("SELECT id, spec, record, version, cancelled FROM jobs {rest}");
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

pub(crate) fn latest(
    sql: &mut Transaction<'_>,
    kind: &str,
    branch: Option<&str>,
) -> Result<Option<StoredJob>> {
    let job = match branch {
        Some(branch) => sql.number(
            "SELECT MAX(job) FROM job_heads WHERE branch = $1 AND kind = $2",
            &[branch.into(), kind.into()],
        )?,
        None => sql.number(
            "SELECT id FROM jobs WHERE kind BETWEEN $1 AND $1 ORDER BY kind DESC, id DESC LIMIT 1",
            &[kind.into()],
        )?,
    };
    load(sql, JobId(job))
}

pub(crate) fn active(sql: &mut Transaction<'_>) -> Result<Vec<JobId>> {
    sql.all("SELECT id FROM jobs WHERE active = 1 ORDER BY id", &[], |row| row.number().map(JobId))
}

fn insert(sql: &mut Transaction<'_>, spec: &JobSpec, row: Job<CommitId>) -> Result<JobId> {
    let id = JobId(sql.number("SELECT MAX(id) FROM jobs", &[])? + 1);
    let kind = row.kind();
    let record = Record::new(row, spec.admitted);
    sql.execute(
        "INSERT INTO jobs (id, kind, base, active, cancelled, version, spec, record)
         VALUES ($1, $2, $3, $4, 0, 0, $5, $6)",
        &[
            id.into(),
            kind.into(),
            spec.plan.base().into(),
            (!record.row.has_ended()).into(),
            (&serde_json::to_string(spec)?).into(),
            (&serde_json::to_string(&record)?).into(),
        ],
    )?;
    for branch in spec.plan.heads() {
        let insert = "INSERT INTO job_heads (branch, kind, job) VALUES ($1, $2, $3)";
        sql.execute(insert, &[branch.into(), kind.into(), id.into()])?;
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

pub(crate) fn open_batch(sql: &mut Transaction<'_>, batch: NewBatch<'_>) -> Result<Option<JobId>> {
    let NewBatch { base, size, settings, nonce, check, now } = batch;
    let queue = "SELECT newest_entry, last_batch FROM queues WHERE base = $1";
    let read = |row: &mut Row| Ok((row.number()?, row.optional_number()?));
    let Some((newest_entry, last_batch)) = sql.one(queue, &[base.into()], read)? else {
        return Ok(None);
    };
    let previous = last_batch.map(|job| load(sql, JobId(job))).transpose()?.flatten();
    let widened = match previous.map(|job| job.record.row) {
        Some(row) if !row.has_ended() => return Ok(None),
        Some(Job::Batch(previous)) => previous.widens_next(),
        Some(Job::Restack(_) | Job::Merge(_)) | None => false,
    };
    let size = Batch::<CommitId>::size(size, widened);
    let members = entries::oldest_queued(sql, base, size)?;
    if members.is_empty() {
        return Ok(None);
    }

    let branches = [base].into_iter().chain(members.iter().map(|entry| entry.branch.as_str()));
    let plan = Plan::batch(branches.map(String::from).collect())
        .map_err(|error| StoreError::Unreadable(error.to_string()))?;
    let spec = JobSpec {
        plan,
        requester: String::new(),
        remote: None,
        nonce,
        admitted: now,
        check: check.cloned(),
    };
    let heads = members.iter().map(|entry| entry.head).collect();
    let numbers: Vec<_> = members.iter().map(|entry| entry.id.0).collect();
    let newest_entry = Batch::<CommitId>::accounts_for(size, &numbers, newest_entry);
    let job = insert(sql, &spec, Job::Batch(Batch::new(settings, heads, newest_entry)))?;
    for entry in &members {
        entries::join_batch(sql, entry.id, job)?;
    }
    sql.execute("UPDATE queues SET last_batch = $2 WHERE base = $1", &[base.into(), job.into()])?;
    Ok(Some(job))
}

/// What [`save`] needs. Only a job's end touches rows that other jobs share.
pub(crate) fn access_to_save(record: &Record<Job<CommitId>>) -> Access {
    if record.row.has_ended() { Access::Exclusive } else { Access::Write }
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
        sql.execute("UPDATE jobs SET active = 0 WHERE id = $1", &[job.into()])?;
        claims::release_job(sql, job)?;
        entries::leave_batch(sql, job)?;
    }
    Ok(won)
}

pub(crate) fn cancel(sql: &mut Transaction<'_>, job: JobId) -> Result<bool> {
    let update = "UPDATE jobs SET cancelled = 1 WHERE id = $1 AND active = 1";
    let cancelled = sql.execute(update, &[job.into()])? == 1;
    if cancelled {
        journal::rows::cancelled(sql, job)?;
    }
    Ok(cancelled)
}
