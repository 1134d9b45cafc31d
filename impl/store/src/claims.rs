//! Which job or entry owns each branch.

use stackwright_node::{Claimed, EntryId, JobId};

use crate::entries;
use crate::error::Result;
use crate::sql::{Row, Transaction};

pub(crate) fn owner(sql: &mut Transaction<'_>, branch: &str) -> Result<Option<Claimed>> {
    // Postgres takes no text with a NUL in it, and no branch has one.
    if branch.contains('\0') {
        return Ok(None);
    }
    let claim = "SELECT job FROM claims WHERE branch = $1";
    Ok(match sql.one(claim, &[branch.into()], Row::optional_number)? {
        None => None,
        Some(Some(job)) => Some(Claimed::JobActive(JobId(job))),
        Some(None) => entries::active(sql, branch)?.map(|entry| Claimed::Queued(Box::new(entry))),
    })
}

pub(crate) fn take_for_job(sql: &mut Transaction<'_>, branch: &str, job: JobId) -> Result<()> {
    let insert = "INSERT INTO claims (branch, job) VALUES ($1, $2)";
    sql.execute(insert, &[branch.into(), job.into()]).map(drop)
}

pub(crate) fn take_for_entry(
    sql: &mut Transaction<'_>,
    branch: &str,
    entry: EntryId,
) -> Result<()> {
    let insert = "INSERT INTO claims (branch, entry) VALUES ($1, $2)";
    sql.execute(insert, &[branch.into(), entry.into()]).map(drop)
}

pub(crate) fn release_job(sql: &mut Transaction<'_>, job: JobId) -> Result<()> {
    sql.execute("DELETE FROM claims WHERE job = $1", &[job.into()]).map(drop)
}

pub(crate) fn release_branch(sql: &mut Transaction<'_>, branch: &str) -> Result<()> {
    sql.execute("DELETE FROM claims WHERE branch = $1", &[branch.into()]).map(drop)
}
