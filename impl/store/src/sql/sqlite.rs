//! A connection to a SQLite file in write-ahead mode.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{ErrorCode, OpenFlags, ToSql, ffi, params_from_iter};
use stackwright_node::inline;

use super::sqlite_files::{Change, Snapshot, describe};
use super::{Access, Cell, Connection, Param, Row};
use crate::error::Result;
use crate::{Loss, Obstacle, StoreError};

/// How long to wait for another process's transaction.
const PATIENCE: Duration = Duration::from_secs(30);

/// How long a closing connection waits for readers. One that stays longer folds the log itself.
const CLOSING_PATIENCE: Duration = Duration::from_secs(2);

/// Values of `cache_size`, which is in KiB if it is negative.
const FEW_PAGES: i64 = 24;
const DEFAULT_CACHE: i64 = -2000;

pub(crate) struct Sqlite {
    database: rusqlite::Connection,
    path: PathBuf,
    /// The files as they last were. A database in memory has none.
    seen: Option<Snapshot>,
    /// The pragma that last said whether commits are synced.
    level: &'static str,
}

fn lost(path: &Path, loss: Loss) -> StoreError {
    StoreError::Lost { store: describe(path), loss }
}

fn failure(path: &Path, cause: &rusqlite::Error) -> StoreError {
    let message = format!("{} failed: {cause}", describe(path));
    let Some(error) = cause.sqlite_error() else {
        return StoreError::Refused(Obstacle::Other, message);
    };
    let obstacle = match (error.code, error.extended_code.get()) {
        (ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase, _)
        | (_, ffi::SQLITE_IOERR_SHORT_READ) => return lost(path, Loss::Damaged(cause.to_string())),
        (
            ErrorCode::DatabaseBusy
            | ErrorCode::DatabaseLocked
            | ErrorCode::FileLockingProtocolFailed
            | ErrorCode::OperationInterrupted
            | ErrorCode::OutOfMemory,
            _,
        ) => return StoreError::Database(message),
        (ErrorCode::ReadOnly, _) => Obstacle::ReadOnly,
        (ErrorCode::PermissionDenied | ErrorCode::CannotOpen, _) => Obstacle::Permission,
        // Only `ENOSPC` on a page is reported as full. A quota or a limit on size is a failed write.
        (ErrorCode::DiskFull, _) | (_, ffi::SQLITE_IOERR_SHMSIZE | ffi::SQLITE_IOERR_WRITE) => {
            Obstacle::DiskFull
        }
        _ => Obstacle::Other,
    };
    StoreError::Refused(obstacle, message)
}

fn is_writable(path: &Path) -> bool {
    let answer = rustix::fs::access(path, rustix::fs::Access::WRITE_OK);
    answer.is_ok() || answer == Err(rustix::io::Errno::NOENT)
}

impl Sqlite {
    /// Opens a file, and creates it and its folder if they are missing.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        // SQLite gives some relative names a meaning, such as a database that is lost on exit.
        let path = std::path::absolute(path).map_err(|error| StoreError::of_file(path, &error))?;
        // It keeps the log beside the file that a link leads to.
        let path = path.canonicalize().unwrap_or(path);
        let folder = path.parent().unwrap_or(&path);
        std::fs::create_dir_all(folder).map_err(|error| StoreError::of_file(folder, &error))?;
        if path.is_dir() {
            return Err(StoreError::BadUrl(format!("`{}` is a folder", inline(path.display()))));
        }
        let before = Snapshot::take(&path)?;
        if before.absence().is_none()
            && !before.has_log()
            && !(is_writable(&path) && is_writable(folder))
        {
            let database = connect_at_rest(&path).map_err(|error| failure(&path, &error))?;
            return Ok(Self { database, path, seen: Some(before), level: "" });
        }
        let deadline = Instant::now() + PATIENCE;
        loop {
            match connect(&path) {
                Ok(Some(database)) => {
                    return Ok(Self {
                        database,
                        seen: Some(Snapshot::take(&path)?),
                        path,
                        level: "",
                    });
                }
                Ok(None) => {
                    let message = format!("{} cannot have a write-ahead log", describe(&path));
                    return Err(StoreError::Refused(Obstacle::Other, message));
                }
                // Two processes that change the journal mode at once would deadlock, so SQLite
                // fails one of them without waiting.
                Err(error)
                    if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                        && Instant::now() < deadline =>
                {
                    std::thread::sleep(Duration::from_millis(2));
                }
                Err(error) => return Err(failure(&path, &error)),
            }
        }
    }

    pub(crate) fn in_memory() -> Result<Self> {
        let path = PathBuf::from(":memory:");
        let database =
            rusqlite::Connection::open_in_memory().map_err(|error| failure(&path, &error))?;
        database.set_prepared_statement_cache_capacity(128);
        Ok(Self { database, path, seen: None, level: "" })
    }

    /// Reads every page, and fails unless they fit together.
    pub(crate) fn verify(&self) -> Result<()> {
        let cache = |size: i64| {
            let set = self.database.pragma_update(None, "cache_size", size);
            set.map_err(|error| self.failed(failure(&self.path, &error)))
        };
        // Fresh memory for each page would cost more than the reading.
        cache(FEW_PAGES)?;
        let verdict: String =
            self.run("PRAGMA quick_check(1)", |check| check.query_row([], |row| row.get(0)))?;
        cache(DEFAULT_CACHE)?;
        if verdict == "ok" {
            return Ok(());
        }
        Err(self.lose(Loss::Damaged(verdict.lines().last().unwrap_or_default().to_owned())))
    }

    /// SQLite carries on with files that were deleted, and trusts its cache of ones overwritten.
    fn check_files(&mut self) -> Result<()> {
        let Some(seen) = &self.seen else { return Ok(()) };
        let now = Snapshot::take(&self.path)?;
        match now.since(seen) {
            // A connection that was made without a log does not take up one that appears.
            Change::None if !seen.has_log() => return Ok(()),
            Change::None => {}
            Change::Lost(loss) => return Err(self.lose(loss)),
            Change::Written | Change::Shrunk if !seen.has_log() => {
                let store = describe(&self.path);
                return Err(StoreError::Database(format!("{store} changed while it was read")));
            }
            Change::Written => self.script("PRAGMA shrink_memory")?,
            Change::Shrunk => {
                self.script("PRAGMA shrink_memory")?;
                self.verify()?;
            }
        }
        self.seen = Some(now);
        Ok(())
    }

    fn lose(&self, loss: Loss) -> StoreError {
        self.failed(lost(&self.path, loss))
    }

    /// What is left of a lost store stays as it is, for whoever restores it.
    fn failed(&self, error: StoreError) -> StoreError {
        if matches!(error, StoreError::Lost { .. }) {
            let _ = self.database.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
        }
        error
    }

    fn run<T>(
        &self,
        sql: &str,
        run: impl FnOnce(&mut rusqlite::Statement<'_>) -> rusqlite::Result<T>,
    ) -> Result<T> {
        // SQLite would take `$2` as a name, and number it by where it first appears.
        let statement = self.database.prepare_cached(&sql.replace('$', "?"));
        let answer = statement.and_then(|mut it| run(&mut it));
        answer.map_err(|error| self.failed(failure(&self.path, &error)))
    }

    /// Copies the log into the file. `false` if a reader or another checkpoint was in the way.
    fn checkpoint(&self) -> rusqlite::Result<bool> {
        self.database.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |row| {
            Ok(!row.get::<_, bool>(0)? && row.get::<_, i64>(1)? == row.get::<_, i64>(2)?)
        })
    }
}

impl Drop for Sqlite {
    /// Leaves the file whole without its log. SQLite sees to that only when a connection finds
    /// itself the last, which none does when several close at once.
    fn drop(&mut self) {
        if self.seen.is_none()
            || self.check_files().is_err()
            || self.database.db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE).unwrap_or(true)
        {
            return;
        }
        let deadline = Instant::now() + CLOSING_PATIENCE;
        while self.checkpoint().is_ok_and(|whole| !whole)
            && self.database.total_changes() > 0
            && Instant::now() < deadline
        {
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

/// `None` if the file cannot be put in write-ahead mode.
fn connect(path: &Path) -> rusqlite::Result<Option<rusqlite::Connection>> {
    let flags = OpenFlags::default() - OpenFlags::SQLITE_OPEN_URI;
    let database = rusqlite::Connection::open_with_flags(path, flags)?;
    database.busy_timeout(PATIENCE)?;
    database.set_prepared_statement_cache_capacity(64);
    // Until the file has proved to be a database.
    database.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    database.execute_batch(
        "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON",
    )?;
    if database.pragma_query_value(None, "page_count", |row| row.get::<_, i64>(0))? == 0 {
        // The switch below writes one page to an empty file. A rollback journal for that would
        // protect nothing, and cost three syncs.
        database.pragma_update(None, "journal_mode", "MEMORY")?;
    }
    let mode: String =
        database.pragma_update_and_check(None, "journal_mode", "WAL", |row| row.get(0))?;
    // The first read opens the log.
    database.pragma_query_value(None, "schema_version", |_| Ok(()))?;
    database.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    Ok((mode == "wal").then_some(database))
}

/// For a user who may only read. An ordinary connection would have to create the log, and one
/// that such a user created would lock the writers out.
fn connect_at_rest(path: &Path) -> rusqlite::Result<rusqlite::Connection> {
    let path = percent_encode(path.as_os_str().as_bytes(), NON_ALPHANUMERIC);
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    rusqlite::Connection::open_with_flags(format!("file:{path}?immutable=1"), flags)
}

impl ToSql for Param<'_> {
    fn to_sql(&self, assign: Assign<'_>) -> rusqlite::Result<()> {
        match self {
            Self::Integer(number) => number.to_sql(assign),
            Self::Text(text) => text.to_sql(assign),
        }
    }
}

fn cell(row: &rusqlite::Row<'_>, column: usize) -> rusqlite::Result<Cell> {
    Ok(match row.get_ref(column)? {
        ValueRef::Null => Cell::Null,
        ValueRef::Integer(number) => Cell::Integer(number),
        _ => Cell::Text(row.get(column)?),
    })
}

impl Connection for Sqlite {
    fn begin(&mut self, access: Access) -> Result<()> {
        self.check_files()?;
        // At NORMAL a commit is written to the log and not synced, which cannot corrupt the file.
        let level = match access {
            Access::Read => return self.execute("BEGIN", &[]).map(drop),
            Access::Write | Access::Exclusive => "PRAGMA synchronous = FULL",
            Access::Append | Access::Redone => "PRAGMA synchronous = NORMAL",
        };
        // A pragma takes effect as it is prepared, so it cannot be cached.
        if self.seen.is_some() && self.level != level {
            self.script(level)?;
            self.level = level;
        }
        self.execute("BEGIN IMMEDIATE", &[]).map(drop)
    }

    fn commit(&mut self) -> Result<()> {
        self.execute("COMMIT", &[]).map(drop)
    }

    fn query(&mut self, sql: &str, params: &[Param<'_>]) -> Result<Vec<Row>> {
        self.run(sql, |statement| {
            let columns = statement.column_count();
            let read = |row: &rusqlite::Row<'_>| (0..columns).map(|at| cell(row, at)).collect();
            statement.query_map(params_from_iter(params), read)?.collect()
        })
    }

    fn execute(&mut self, sql: &str, params: &[Param<'_>]) -> Result<u64> {
        self.run(sql, |statement| Ok(statement.execute(params_from_iter(params))? as u64))
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        self.database.execute_batch(sql).map_err(|error| self.failed(failure(&self.path, &error)))
    }

    fn has_schema(&mut self) -> Result<bool> {
        let sql = "SELECT 1 FROM sqlite_schema WHERE name = 'schema_version'";
        Ok(!self.query(sql, &[])?.is_empty())
    }

    fn translate(&self, migration: &str) -> String {
        migration
            .replace("{namespace}", "")
            .replace("{number}", "INTEGER")
            .replace("{serial}", "INTEGER")
            .replace("{name}", "TEXT")
            .replace("{clustered}", "WITHOUT ROWID")
    }
}
