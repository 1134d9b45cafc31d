//! The thin layer that hides which database is in use.

mod postgres;
mod sqlite;
pub(crate) mod sqlite_files;
mod value;

pub(crate) use postgres::Postgres;
pub(crate) use sqlite::Sqlite;
pub(crate) use value::{Cell, Param, Row};

use crate::error::Result;

/// What a transaction needs from the database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// Reads from one snapshot.
    Read,
    /// Writes that are each safe beside any other writer. On disk when the commit returns.
    Write,
    /// Like `Write`, but one at a time, so what was read still holds at the commit, and numbers
    /// become visible in order.
    Exclusive,
    /// Like `Write`, but a power cut may undo it until a later write is on disk.
    Append,
    /// Like `Exclusive`, and as durable as `Append`, for work that is done again if it is lost.
    Redone,
}

/// One connection. Statements number their parameters `$1`, `$2` and so on.
pub(crate) trait Connection: Send {
    fn begin(&mut self, access: Access) -> Result<()>;

    fn commit(&mut self) -> Result<()> {
        self.script("COMMIT")
    }

    /// Runs a statement that returns rows.
    fn query(&mut self, sql: &str, params: &[Param<'_>]) -> Result<Vec<Row>>;

    /// Runs a statement, and returns how many rows it changed.
    fn execute(&mut self, sql: &str, params: &[Param<'_>]) -> Result<u64>;

    /// Runs statements that have no parameters.
    fn script(&mut self, sql: &str) -> Result<()>;

    /// Whether the first migration has been committed.
    fn has_schema(&mut self) -> Result<bool>;

    /// A migration in this database's dialect.
    fn translate(&self, migration: &str) -> String;
}

/// A transaction, which is rolled back unless it is committed.
pub(crate) struct Transaction<'a> {
    connection: &'a mut dyn Connection,
    committed: bool,
}

impl<'a> Transaction<'a> {
    pub(crate) fn begin(connection: &'a mut dyn Connection, access: Access) -> Result<Self> {
        let transaction = Self { connection, committed: false };
        transaction.connection.begin(access)?;
        Ok(transaction)
    }

    pub(crate) fn commit(mut self) -> Result<()> {
        self.connection.commit()?;
        self.committed = true;
        Ok(())
    }

    pub(crate) fn connection(&mut self) -> &mut dyn Connection {
        self.connection
    }

    pub(crate) fn execute(&mut self, sql: &str, params: &[Param<'_>]) -> Result<u64> {
        self.connection.execute(sql, params)
    }

    /// Every row of a query.
    pub(crate) fn all<T>(
        &mut self,
        sql: &str,
        params: &[Param<'_>],
        read: impl Fn(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.connection.query(sql, params)?.iter_mut().map(read).collect()
    }

    /// The row of a query that has at most one.
    pub(crate) fn one<T>(
        &mut self,
        sql: &str,
        params: &[Param<'_>],
        read: impl Fn(&mut Row) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, params, read)?.pop())
    }

    /// The number that a query selects, or 0 if it selects none.
    pub(crate) fn number(&mut self, sql: &str, params: &[Param<'_>]) -> Result<u64> {
        Ok(self.one(sql, params, Row::optional_number)?.flatten().unwrap_or(0))
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        if !self.committed {
            // This fails when the error that led here has ended the transaction already.
            let _ = self.connection.script("ROLLBACK");
        }
    }
}
