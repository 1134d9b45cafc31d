//! What has finished, by when it did. Each query follows an index, and stops at its limit.

use stackwright_core::Millis;
use stackwright_node::{EntryState, StoredJob, TimedEntry};

use crate::sql::{Access, Param};
use crate::{SqlStore, StoreError, entries, jobs};

/// How and when an entry finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Finish {
    /// The state that it ended in.
    pub state: EntryState,
    /// When it was queued.
    pub queued_at: Millis,
    /// When it finished.
    pub at: Millis,
    /// Whether it landed although a check of it had failed.
    pub flaky: bool,
}

/// The rest of a query for the entries that finished last. SQLite takes a partial index only for
/// the very words of its condition.
fn latest(base: Option<&str>, since: Millis, limit: usize) -> (String, Vec<Param<'_>>) {
    let (of_base, by_base) =
        if base.is_some() { ("AND base BETWEEN $3 AND $3", "base DESC,") } else { ("", "") };
    let rest = format!(
        "WHERE state IN ('merged', 'ejected', 'removed') AND changed_at >= $1 {of_base}
         ORDER BY {by_base} changed_at DESC, id DESC LIMIT $2"
    );
    (rest, [since.into(), limit.into()].into_iter().chain(base.map(Param::from)).collect())
}

impl SqlStore {
    /// The entries that finished last, of one base or of all, latest first.
    pub fn finished_entries(
        &self,
        base: Option<&str>,
        limit: usize,
    ) -> Result<Vec<TimedEntry>, StoreError> {
        let (rest, params) = latest(base, 0, limit);
        self.transact(Access::Read, |sql| entries::select(sql, &rest, &params))
    }

    /// How they finished, back to a time at most.
    pub fn finishes(
        &self,
        base: Option<&str>,
        since: Millis,
        limit: usize,
    ) -> Result<Vec<Finish>, StoreError> {
        let (rest, params) = latest(base, since, limit);
        let query = format!("SELECT state, queued_at, changed_at, flaky FROM entries {rest}");
        self.transact(Access::Read, |sql| {
            sql.all(&query, &params, |row| {
                let (state, queued_at) = (entries::read_state(row)?, row.number()?);
                Ok(Finish { state, queued_at, at: row.number()?, flaky: row.flag()? })
            })
        })
    }

    /// The jobs of a kind that ended last, latest first.
    pub fn ended_jobs(&self, kind: &str, limit: usize) -> Result<Vec<StoredJob>, StoreError> {
        let rest = "WHERE active = 0 AND kind BETWEEN $1 AND $1
                    ORDER BY kind DESC, ended_at DESC, id DESC LIMIT $2";
        self.transact(Access::Read, |sql| jobs::select(sql, rest, &[kind.into(), limit.into()]))
    }
}
