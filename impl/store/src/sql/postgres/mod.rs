//! A connection to a Postgres server, which is made again after any failure.

mod certificate;
mod chain;
mod connect;
mod failure;
mod parameters;
mod password_file;
mod settings;
mod tls;
mod verifier;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use stackwright_node::inline;
use tokio::runtime::Runtime;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Statement};

use self::failure::{refused, sort, transient};
use self::settings::Settings;
use super::{Access, Cell, Connection, Param, Row};
use crate::Obstacle;
use crate::error::Result;

/// How long to wait for a server that is too stuck to enforce `statement_timeout`.
const REPLY_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct Postgres {
    settings: Arc<Settings>,
    session: Option<Session>,
}

/// The runtime owns the socket, so dropping a session ends its transaction on the server.
struct Session {
    client: Client,
    statements: HashMap<String, Statement>,
    store: String,
    runtime: Runtime,
}

impl Session {
    fn connect(settings: &Settings, store: String) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| transient(&error.to_string()))?;
        let client = runtime.block_on(connect::connect(settings, &store))?;
        Ok(Self { client, statements: HashMap::new(), store, runtime })
    }

    /// The blocking `postgres` crate does the same, but without a time limit.
    fn wait<T>(&self, call: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        match self.runtime.block_on(async { tokio::time::timeout(REPLY_TIMEOUT, call).await }) {
            Ok(answer) => answer.map_err(|error| sort(&self.store, &error)),
            Err(_) => Err(transient(&format!("no answer within {} s", REPLY_TIMEOUT.as_secs()))),
        }
    }

    fn prepare(&mut self, sql: &str, params: &[Param<'_>]) -> Result<Statement> {
        if let Some(statement) = self.statements.get(sql) {
            return Ok(statement.clone());
        }
        let of_param = |param: &Param<'_>| match param {
            Param::Integer(_) => Type::INT8,
            Param::Text(_) => Type::TEXT,
        };
        let types: Vec<_> = params.iter().map(of_param).collect();
        let statement = self.wait(self.client.prepare_typed(sql, &types))?;
        self.statements.insert(sql.to_owned(), statement.clone());
        Ok(statement)
    }
}

fn values<'a>(params: &'a [Param<'_>]) -> Vec<&'a (dyn ToSql + Sync)> {
    let value = |param: &'a Param<'_>| -> &'a (dyn ToSql + Sync) {
        match param {
            Param::Integer(number) => number,
            Param::Text(text) => text,
        }
    };
    params.iter().map(value).collect()
}

fn cells(row: &tokio_postgres::Row) -> Result<Row, tokio_postgres::Error> {
    let cell = |(at, column): (usize, &tokio_postgres::Column)| {
        Ok(if *column.type_() == Type::INT8 {
            row.try_get::<_, Option<_>>(at)?.map_or(Cell::Null, Cell::Integer)
        } else {
            row.try_get::<_, Option<_>>(at)?.map_or(Cell::Null, Cell::Text)
        })
    };
    row.columns().iter().enumerate().map(cell).collect()
}

impl Postgres {
    /// The first transaction connects.
    pub(crate) fn new(url: &str) -> Result<Self> {
        Ok(Self { settings: Arc::new(Settings::of(url)?), session: None })
    }

    /// Another connection to the same store.
    pub(crate) fn another(&self) -> Self {
        Self { settings: Arc::clone(&self.settings), session: None }
    }

    /// The servers and the database, without the login.
    pub(crate) fn place(&self) -> String {
        self.settings.place()
    }

    pub(crate) fn describe(&self) -> String {
        format!("the Postgres store `{}`", inline(self.place()))
    }

    /// Keeps the session only if the call succeeds. After a failure its state is unknown, and after
    /// a failover it may lead to a server that can no longer write.
    fn call<T>(&mut self, call: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
        let mut session =
            self.session.take().ok_or_else(|| transient("the connection was lost"))?;
        let answer = call(&mut session)?;
        self.session = Some(session);
        Ok(answer)
    }
}

impl Connection for Postgres {
    fn begin(&mut self, access: Access) -> Result<()> {
        // Only here, so that no transaction can carry on in another session.
        if self.session.is_none() {
            self.session = Some(Session::connect(&self.settings, self.describe())?);
        }
        self.script(match access {
            Access::Read => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            Access::Append | Access::Write => "BEGIN ISOLATION LEVEL READ COMMITTED",
            // At this level each statement sees all that the lock's last holder committed. The key
            // is "stackwri" in ASCII, and its scope is the database.
            Access::Exclusive | Access::Redone => {
                "BEGIN ISOLATION LEVEL READ COMMITTED;
                 SELECT pg_advisory_xact_lock(x'737461636b777269'::bigint)"
            }
        })
    }

    fn query(&mut self, sql: &str, params: &[Param<'_>]) -> Result<Vec<Row>> {
        self.call(|session| {
            let statement = session.prepare(sql, params)?;
            session.wait(async {
                session.client.query(&statement, &values(params)).await?.iter().map(cells).collect()
            })
        })
    }

    fn execute(&mut self, sql: &str, params: &[Param<'_>]) -> Result<u64> {
        self.call(|session| {
            let (statement, values) = (session.prepare(sql, params)?, values(params));
            session.wait(session.client.execute(&statement, &values))
        })
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        self.call(|session| session.wait(session.client.batch_execute(sql)))
    }

    fn has_schema(&mut self) -> Result<bool> {
        let sql = "SELECT has_schema_privilege(schemaname, 'USAGE')::int::bigint
                   FROM pg_catalog.pg_tables
                   WHERE schemaname = 'stackwright' AND tablename = 'schema_version'";
        let Some(mut row) = self.query(sql, &[])?.pop() else { return Ok(false) };
        // The search path skips a schema that the role may not use, as if its tables were gone.
        let denied = || refused(Obstacle::Permission, "permission denied for schema stackwright");
        row.flag()?.then_some(true).ok_or_else(denied)
    }

    fn translate(&self, migration: &str) -> String {
        migration
            .replace("{namespace}", "CREATE SCHEMA IF NOT EXISTS stackwright;")
            .replace("{number}", "BIGINT")
            .replace("{serial}", "BIGSERIAL")
            // Names sort by their bytes, as they do in SQLite and in Rust.
            .replace("{name}", "TEXT COLLATE \"C\"")
            .replace("{clustered}", "")
    }
}
