//! The rows that a restack keeps in line with each pull request's branch.

use stackwright_node::{CommitId, JobId, PullVersion, Viewed};

use crate::error::Result;
use crate::sql::Transaction;

pub(crate) fn reconcile(
    sql: &mut Transaction<'_>,
    versions: &[PullVersion],
    viewed: &[Viewed],
) -> Result<()> {
    for PullVersion { job, branch, old, new, base } in versions {
        let [old, new, base] = &[old, new, base].map(CommitId::to_string);
        sql.execute(
            "INSERT INTO pull_versions (branch, job, old_tip, new_tip, base)
             VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
            &[branch.into(), (*job).into(), old.into(), new.into(), base.into()],
        )?;
    }
    for Viewed { branch, commit, reviewer, path } in viewed {
        sql.execute(
            "INSERT INTO viewed (branch, tip, reviewer, path)
             VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
            &[branch.into(), (&commit.to_string()).into(), reviewer.into(), path.into()],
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

pub(crate) fn viewed(
    sql: &mut Transaction<'_>,
    branch: &str,
    commit: CommitId,
) -> Result<Vec<Viewed>> {
    let query =
        "SELECT reviewer, path FROM viewed WHERE branch = $1 AND tip = $2 ORDER BY reviewer, path";
    sql.all(query, &[branch.into(), (&commit.to_string()).into()], |row| {
        Ok(Viewed { branch: branch.to_owned(), commit, reviewer: row.text()?, path: row.text()? })
    })
}
