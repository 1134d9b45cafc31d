//! A connection to a SQLite file in write-ahead mode.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{ErrorCode, OpenFlags, ToSql, params_from_iter};
use stackwright_node::inline;

use super::{Access, Cell, Connection, Param, Row};
use crate::StoreError;
use crate::error::Result;

/// How long to wait for another process's transaction.
const PATIENCE: Duration = Duration::from_secs(30);

/// The size in bytes above which the log is folded into the file on closing.
const LONG_LOG: u64 = 2 << 20;

pub(crate) struct Sqlite {
    database: rusqlite::Connection,
    path: PathBuf,
}

fn failure(path: &Path, cause: impl Display) -> StoreError {
    StoreError::Database(format!("the SQLite store `{}` failed: {cause}", inline(path.display())))
}

impl Sqlite {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        // SQLite gives some relative names a meaning, such as a database that is lost on exit.
        let path = std::path::absolute(path).map_err(|error| failure(path, error))?;
        if let Some(folder) = path.parent() {
            std::fs::create_dir_all(folder).map_err(|error| failure(&path, error))?;
        }
        let deadline = Instant::now() + PATIENCE;
        loop {
            match connect(&path) {
                Ok(Some(database)) => return Ok(Self { database, path }),
                Ok(None) => return Err(failure(&path, "it cannot have a write-ahead log")),
                // Two processes that change the journal mode at once would deadlock, so SQLite
                // fails one of them without waiting.
                Err(error)
                    if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                        && Instant::now() < deadline =>
                {
                    std::thread::sleep(Duration::from_millis(2));
                }
                Err(error) => return Err(failure(&path, error)),
            }
        }
    }

    pub(crate) fn in_memory() -> Result<Self> {
        let path = PathBuf::from(":memory:");
        let database =
            rusqlite::Connection::open_in_memory().map_err(|error| failure(&path, error))?;
        database.set_prepared_statement_cache_capacity(64);
        Ok(Self { database, path })
    }

    fn run<T>(
        &self,
        sql: &str,
        run: impl FnOnce(&mut rusqlite::Statement<'_>) -> rusqlite::Result<T>,
    ) -> Result<T> {
        // SQLite would take `$2` as a name, and number it by where it first appears.
        let statement = self.database.prepare_cached(&sql.replace('$', "?"));
        statement.and_then(|mut it| run(&mut it)).map_err(|error| failure(&self.path, error))
    }
}

impl Drop for Sqlite {
    /// SQLite starts the log afresh only at the write after a checkpoint, and forgets the checkpoint
    /// when the last connection closes. So processes that write once would grow the log for ever.
    fn drop(&mut self) {
        let log = self.database.path().map(|file| std::fs::metadata(format!("{file}-wal")));
        if matches!(log, Some(Ok(log)) if log.len() > LONG_LOG) {
            let _ = self.database.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false);
        }
    }
}

/// `None` if the file cannot be put in write-ahead mode.
fn connect(path: &Path) -> rusqlite::Result<Option<rusqlite::Connection>> {
    let flags = OpenFlags::default() - OpenFlags::SQLITE_OPEN_URI;
    let database = rusqlite::Connection::open_with_flags(path, flags)?;
    database.busy_timeout(PATIENCE)?;
    database.set_prepared_statement_cache_capacity(64);
    // A checkpoint at every exit would cost two syncs, and the log is as durable as the file.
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
    Ok((mode == "wal").then_some(database))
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
        // At NORMAL a commit is written to the log and not synced, which cannot corrupt the file.
        self.script(match access {
            Access::Read => "BEGIN",
            Access::Write | Access::Exclusive => "PRAGMA synchronous = FULL; BEGIN IMMEDIATE",
            Access::Append | Access::Migrate => "PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE",
        })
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
        self.database.execute_batch(sql).map_err(|error| failure(&self.path, error))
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
