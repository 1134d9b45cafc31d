//! A connection to a Postgres server, which is made again after any failure.

use std::collections::HashMap;
use std::error::Error;
use std::time::Duration;

use tokio::runtime::Runtime;
use tokio_postgres::config::SslMode;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config, NoTls, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{Access, Cell, Connection, Param, Row};
use crate::StoreError;
use crate::error::Result;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// How long to wait for a server that is too stuck to enforce `statement_timeout`.
const REPLY_TIMEOUT: Duration = Duration::from_secs(30);

/// The idle timeout frees the locks of a worker that froze, before those who wait for them give up.
///
/// Every hot query has an index that serves it in order. The planner's other choices are off
/// because it keeps a plan that it made while a table was small, or its statistics were stale.
/// Compilation is off because those switches work by inflating costs, which would set it off.
const SETTINGS: &str = "-c search_path=stackwright -c statement_timeout=20s \
    -c idle_in_transaction_session_timeout=10s \
    -c enable_seqscan=off -c enable_bitmapscan=off -c enable_sort=off -c jit=off";

pub(crate) struct Postgres {
    config: Config,
    session: Option<Session>,
}

/// The runtime owns the socket, so dropping a session ends its transaction on the server.
struct Session {
    client: Client,
    statements: HashMap<String, Statement>,
    runtime: Runtime,
}

/// The driver keeps what the server said in an error's source.
fn with_causes(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

fn failure(cause: &str) -> StoreError {
    StoreError::Database(format!("the Postgres store failed: {cause}"))
}

/// The blocking `postgres` crate does the same, but without a time limit.
fn wait<T>(
    runtime: &Runtime,
    limit: Duration,
    call: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T> {
    match runtime.block_on(async { tokio::time::timeout(limit, call).await }) {
        Ok(answer) => answer.map_err(|error| failure(&with_causes(&error))),
        Err(_) => Err(failure(&format!("no answer within {} s", limit.as_secs()))),
    }
}

fn parse(url: &str) -> Result<Config> {
    // The driver ends a password at its first `@`, and could quote the rest in an error.
    let (authority, rest) = url.split_once('@').unwrap_or_default();
    if rest.contains('@') || authority.contains("password=") {
        return Err(StoreError::BadUrl("write `@` in a name or a password as `%40`".to_owned()));
    }
    let mut config: Config =
        url.parse().map_err(|error| StoreError::BadUrl(with_causes(&error)))?;
    if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
        config.password(password);
    }
    if config.get_application_name().is_none() {
        config.application_name("stackwright");
    }
    // Of two values for one setting the server takes the last, which is the URL's.
    let options = format!("{SETTINGS} {}", config.get_options().unwrap_or_default());
    config.options(options);
    Ok(config)
}

fn verified_tls() -> Result<MakeRustlsConnect> {
    let (tls, _unreadable) = MakeRustlsConnect::with_native_certs()
        .map_err(|_| failure("no trusted certificates were found: set SSL_CERT_FILE"))?;
    Ok(tls)
}

impl Session {
    fn connect(config: &Config) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| failure(&with_causes(&error)))?;
        let limit = config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
        let client = if config.get_ssl_mode() == SslMode::Require {
            let (client, socket) = wait(&runtime, limit, config.connect(verified_tls()?))?;
            runtime.spawn(socket);
            client
        } else {
            let (client, socket) = wait(&runtime, limit, config.connect(NoTls))?;
            runtime.spawn(socket);
            client
        };
        Ok(Self { client, statements: HashMap::new(), runtime })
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
        let statement = wait(&self.runtime, REPLY_TIMEOUT, self.client.prepare_typed(sql, &types))?;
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
        Ok(Self { config: parse(url)?, session: None })
    }

    /// Keeps the session only if the call succeeds. After a failure its state is unknown, and after
    /// a failover it may lead to a server that can no longer write.
    fn call<T>(&mut self, call: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
        let mut session = self.session.take().ok_or_else(|| failure("the connection was lost"))?;
        let answer = call(&mut session)?;
        self.session = Some(session);
        Ok(answer)
    }
}

impl Connection for Postgres {
    fn begin(&mut self, access: Access) -> Result<()> {
        // Only here, so that no transaction can carry on in another session.
        if self.session.is_none() {
            self.session = Some(Session::connect(&self.config)?);
        }
        self.script(match access {
            Access::Read => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            Access::Append | Access::Write => "BEGIN ISOLATION LEVEL READ COMMITTED",
            // At this level each statement sees all that the lock's last holder committed. The key
            // is "stackwri" in ASCII, and its scope is the database.
            Access::Exclusive | Access::Migrate => {
                "BEGIN ISOLATION LEVEL READ COMMITTED;
                 SELECT pg_advisory_xact_lock(x'737461636b777269'::bigint)"
            }
        })
    }

    fn query(&mut self, sql: &str, params: &[Param<'_>]) -> Result<Vec<Row>> {
        self.call(|session| {
            let statement = session.prepare(sql, params)?;
            wait(&session.runtime, REPLY_TIMEOUT, async {
                session.client.query(&statement, &values(params)).await?.iter().map(cells).collect()
            })
        })
    }

    fn execute(&mut self, sql: &str, params: &[Param<'_>]) -> Result<u64> {
        self.call(|session| {
            let (statement, values) = (session.prepare(sql, params)?, values(params));
            wait(&session.runtime, REPLY_TIMEOUT, session.client.execute(&statement, &values))
        })
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        self.call(|session| {
            wait(&session.runtime, REPLY_TIMEOUT, session.client.batch_execute(sql))
        })
    }

    fn has_schema(&mut self) -> Result<bool> {
        let sql = "SELECT 1::bigint FROM pg_catalog.pg_tables
                   WHERE schemaname = 'stackwright' AND tablename = 'schema_version'";
        Ok(!self.query(sql, &[])?.is_empty())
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
