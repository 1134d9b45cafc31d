//! The handle to a store.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use stackwright_core::Millis;
use stackwright_node::{JobId, StoredJob, TimedEntry};

use crate::address::Address;
use crate::error::Result;
use crate::journal::Recorder;
use crate::migrate::migrate;
use crate::sql::{Access, Connection, Sqlite, Transaction};
use crate::{JournalEvent, StoreError, entries, jobs, journal};

/// A [`Store`](stackwright_node::Store) in SQLite or Postgres.
///
/// Every call blocks its thread, the async ones too, so none may be made from a tokio task. Clones
/// share one connection and take turns with it. Open the store again for each worker thread.
#[derive(Clone)]
pub struct SqlStore {
    connection: Arc<Mutex<dyn Connection>>,
    recorder: Arc<Mutex<Recorder>>,
    is_in_memory: bool,
    /// A store in memory gets its schema on first use, which a command may never come to.
    is_blank: Arc<AtomicBool>,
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
    /// It is tied to no repository, as it is by [`open_for`](Self::open_for).
    pub fn open(url: &str) -> Result<Self, StoreError> {
        match Address::parse(url)? {
            Address::File(path) => Self::sqlite(path),
            Address::Server(server) => Self::migrated(*server),
        }
    }

    /// An empty store that lasts as long as its handles do.
    pub fn in_memory() -> Result<Self, StoreError> {
        Ok(Self {
            is_in_memory: true,
            is_blank: Arc::new(true.into()),
            ..Self::over(Sqlite::in_memory()?)
        })
    }

    /// Empties such a store. Unlike a new one, it has its schema and its statements ready.
    pub fn emptied(self) -> Result<Self, StoreError> {
        assert!(self.is_in_memory, "only a store in memory is ever emptied");

        // Claims refer to entries, and most tables to jobs.
        let tables = "SELECT name FROM sqlite_schema
                      WHERE type = 'table' AND name != 'schema_version'
                      ORDER BY name = 'jobs', name = 'entries'";
        self.transact(Access::Exclusive, |sql| {
            let mut tables = sql.all(tables, &[], crate::sql::Row::text)?.into_iter();
            tables.try_for_each(|name| sql.execute(&format!("DELETE FROM {name}"), &[]).map(drop))
        })?;
        Ok(self.for_another_worker())
    }

    /// Whether it is such a store.
    pub fn is_in_memory(&self) -> bool {
        self.is_in_memory
    }

    /// A handle on the same connection that journals as a worker of its own.
    pub fn for_another_worker(&self) -> Self {
        Self { recorder: Arc::new(Mutex::new(Recorder::new())), ..self.clone() }
    }

    fn migrated(mut connection: impl Connection + 'static) -> Result<Self> {
        migrate(&mut connection)?;
        Ok(Self::over(connection))
    }

    pub(crate) fn over(connection: impl Connection + 'static) -> Self {
        Self {
            connection: Arc::new(Mutex::new(connection)),
            is_in_memory: false,
            is_blank: Arc::default(),
            recorder: Arc::new(Mutex::new(Recorder::new())),
        }
    }

    pub(crate) fn transact<T>(
        &self,
        access: Access,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T>,
    ) -> Result<T> {
        // A panic rolls its transaction back, which leaves the connection fit for use.
        let mut connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        if self.is_blank.load(Relaxed) {
            migrate(&mut *connection)?;
            self.is_blank.store(false, Relaxed);
        }
        let mut transaction = Transaction::begin(&mut *connection, access)?;
        let result = work(&mut transaction)?;
        transaction.commit()?;
        Ok(result)
    }

    /// Reads a list, which is empty in a store that has never been used.
    pub(crate) fn list<T>(
        &self,
        read: impl FnOnce(&mut Transaction<'_>) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        if self.is_blank.load(Relaxed) { Ok(Vec::new()) } else { self.transact(Access::Read, read) }
    }

    pub(crate) fn recorder(&self) -> MutexGuard<'_, Recorder> {
        self.recorder.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The jobs from the first release that still have part of their state in the repository.
    pub fn unimported(&self) -> Result<Vec<StoredJob>, StoreError> {
        self.list(jobs::unimported)
    }

    /// Replaces those jobs by ones that have all of their state.
    pub fn import(&self, jobs: &[StoredJob]) -> Result<(), StoreError> {
        self.transact(Access::Exclusive, |sql| jobs::import(sql, jobs))
    }

    /// A job's history, oldest first. It starts with [`Admitted`](crate::Happening::Admitted), and
    /// is empty only if there is no such job.
    pub fn journal(&self, job: JobId) -> Result<Vec<JournalEvent>, StoreError> {
        self.transact(Access::Read, |sql| journal::rows::read(sql, job))
    }

    /// Up to `limit` active entries: the `Testing` ones by batch, then the `Queued` ones by base,
    /// each in queue order.
    pub fn active_entries(&self, limit: usize) -> Result<Vec<TimedEntry>, StoreError> {
        self.transact(Access::Read, |sql| entries::all_active(sql, limit))
    }

    /// How many entries have landed after a failure that proved to be a flake.
    pub fn flakes(&self) -> Result<u64, StoreError> {
        self.transact(Access::Read, entries::flakes)
    }
}
