//! The rows that a restack keeps in line with each pull request's branch.

use stackwright_node::{CommitId, JobId, PullVersion};

use crate::error::Result;
use crate::sql::Transaction;

pub(crate) fn reconcile(sql: &mut Transaction<'_>, versions: &[PullVersion]) -> Result<()> {
    for PullVersion { job, branch, old, new, base } in versions {
        let [old, new, base] = &[old, new, base].map(CommitId::to_string);
        sql.execute(
            "INSERT INTO pull_versions (branch, job, old_tip, new_tip, base)
             VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
            &[branch.into(), (*job).into(), old.into(), new.into(), base.into()],
        )?;
    }
    Ok(())
}

pub(crate) fn versions(sql: &mut Transaction<'_>, branch: &str) -> Result<Vec<PullVersion>> {
    let query =
        "SELECT job, old_tip, new_tip, base FROM pull_versions WHERE branch = $1 ORDER BY job";
    sql.all(query, &[branch.into()], |row| {
        Ok(PullVersion {
            job: JobId(row.number()?),
            branch: branch.to_owned(),
            old: row.commit()?,
            new: row.commit()?,
            base: row.commit()?,
        })
    })
}
