//! The handle to a store.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use stackwright_core::Millis;
use stackwright_node::{Claimed, Entry, EntryId, JobId, StoredJob};

use crate::error::Result;
use crate::migrate::migrate;
use crate::sql::{Access, Connection, Postgres, Sqlite, Transaction};
use crate::{EntryCounts, JournalEvent, StoreError, TimedEntry, claims, entries, jobs, journal};

/// A [`Store`](stackwright_node::Store) in SQLite or Postgres.
///
/// Every call blocks its thread, the async ones too, so none may be made from a tokio task. Clones
/// share one connection and take turns with it. Open the store again for each worker thread.
#[derive(Clone)]
pub struct SqlStore {
    connection: Arc<Mutex<dyn Connection>>,
}

impl fmt::Debug for SqlStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqlStore").finish_non_exhaustive()
    }
}

pub(crate) fn now() -> Millis {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    elapsed.as_millis().try_into().unwrap_or(Millis::MAX)
}

impl SqlStore {
    /// Where a repository keeps its SQLite file, unless it is given another store.
    pub fn default_path(common_dir: &Path) -> PathBuf {
        common_dir.join("stackwright/jobs.sqlite")
    }

    /// Opens a SQLite file, and creates it, its folder and its schema if they are missing.
    pub fn sqlite(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        Self::migrated(Sqlite::open(path.as_ref())?)
    }

    /// Opens `postgres://…` or `postgresql://…`, or else the SQLite file at `sqlite:PATH` or `PATH`.
    pub fn open(url: &str) -> Result<Self, StoreError> {
        if url.starts_with("postgres://") || url.starts_with("postgresql://") {
            Self::migrated(Postgres::new(url)?)
        } else if let Some(path) = url.strip_prefix("sqlite://").or(url.strip_prefix("sqlite:")) {
            Self::sqlite(path)
        } else if url.contains(":/") && !Path::new(url).is_absolute() || url.contains("password=") {
            // As a path, a mistyped URL would put its password in a file name.
            let expected = "expected `postgres://…`, `sqlite:PATH` or a path";
            Err(StoreError::BadUrl(expected.to_owned()))
        } else {
            Self::sqlite(url)
        }
    }

    fn migrated(mut connection: impl Connection + 'static) -> Result<Self> {
        migrate(&mut connection)?;
        Ok(Self { connection: Arc::new(Mutex::new(connection)) })
    }

    pub(crate) fn transact<T>(
        &self,
        access: Access,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T>,
    ) -> Result<T> {
        // A panic rolls its transaction back, which leaves the connection fit for use.
        let mut connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        let mut transaction = Transaction::begin(&mut *connection, access)?;
        let result = work(&mut transaction)?;
        transaction.commit()?;
        Ok(result)
    }

    /// Up to `limit` jobs with numbers below `before`, newest first.
    pub fn jobs(&self, before: Option<JobId>, limit: usize) -> Result<Vec<StoredJob>, StoreError> {
        let before = before.unwrap_or(JobId(u64::MAX));
        self.transact(Access::Read, |sql| jobs::before(sql, before, limit))
    }

    /// The newest job of a [kind](stackwright_core::Job::kind), ended or not. With a branch, only
    /// jobs that have it as a layer or a member count.
    pub fn latest_job(
        &self,
        kind: &str,
        branch: Option<&str>,
    ) -> Result<Option<StoredJob>, StoreError> {
        self.transact(Access::Read, |sql| jobs::latest(sql, kind, branch))
    }

    /// A job's history, oldest first. It starts with [`Admitted`](crate::Happening::Admitted), and
    /// is empty only if there is no such job.
    pub fn journal(&self, job: JobId) -> Result<Vec<JournalEvent>, StoreError> {
        self.transact(Access::Read, |sql| journal::rows::read(sql, job))
    }

    /// The job or entry that owns a branch.
    pub fn owner(&self, branch: &str) -> Result<Option<Claimed>, StoreError> {
        self.transact(Access::Read, |sql| claims::owner(sql, branch))
    }

    /// A branch's `Queued` or `Testing` entry.
    pub fn active_entry(&self, branch: &str) -> Result<Option<Entry>, StoreError> {
        self.transact(Access::Read, |sql| entries::active(sql, branch))
    }

    /// Up to `limit` active entries: the `Testing` ones by batch, then the `Queued` ones by base,
    /// each in queue order.
    pub fn active_entries(&self, limit: usize) -> Result<Vec<TimedEntry>, StoreError> {
        self.transact(Access::Read, |sql| entries::all_active(sql, limit))
    }

    /// Up to `limit` of a branch's entries, newest first.
    pub fn branch_entries(
        &self,
        branch: &str,
        limit: usize,
    ) -> Result<Vec<TimedEntry>, StoreError> {
        self.transact(Access::Read, |sql| entries::of_branch(sql, branch, limit))
    }

    /// Up to `limit` entries with numbers below `before`, newest first.
    pub fn newest_entries(
        &self,
        before: Option<EntryId>,
        limit: usize,
    ) -> Result<Vec<TimedEntry>, StoreError> {
        let before = before.unwrap_or(EntryId(u64::MAX));
        self.transact(Access::Read, |sql| entries::before(sql, before, limit))
    }

    /// How many entries are in each state. This reads every entry.
    pub fn entry_counts(&self) -> Result<EntryCounts, StoreError> {
        self.transact(Access::Read, entries::counts)
    }
}
