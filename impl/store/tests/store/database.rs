//! An empty database for one test, and raw SQL on it.

use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use stackwright_store::SqlStore;
use tempfile::TempDir;
use tokio_postgres::{NoTls, SimpleQueryMessage};

static SERVER: RwLock<()> = RwLock::new(());

/// Keeps [`with_restarts`] away while it is held.
pub(crate) fn steady_server() -> RwLockReadGuard<'static, ()> {
    SERVER.read().unwrap_or_else(PoisonError::into_inner)
}

/// Runs a test that has the server to itself, and a way to restart it.
pub(crate) fn with_restarts(test: impl FnOnce(&dyn Fn())) {
    let _alone = SERVER.write().unwrap_or_else(PoisonError::into_inner);
    let restart = variable("STACKWRIGHT_TEST_POSTGRES_RESTART");
    test(&|| assert!(Command::new("sh").args(["-c", &restart]).status().unwrap().success()));
}

pub(crate) fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: source .ci/postgres"))
}

pub(crate) struct Database {
    pub(crate) url: String,
    place: Place,
}

enum Place {
    Folder { _kept: TempDir },
    Server { name: String },
}

impl Database {
    pub(crate) fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let url = folder.path().join("store.db").to_str().unwrap().to_owned();
        Self { url, place: Place::Folder { _kept: folder } }
    }

    pub(crate) fn postgres() -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let name = format!("store_{}_{}", std::process::id(), MADE.fetch_add(1, Ordering::Relaxed));
        let server = variable("STACKWRIGHT_TEST_POSTGRES");
        on_postgres(&server, &format!("CREATE DATABASE {name}")).unwrap();
        // The last name in a URL wins.
        let separator = if server.contains('?') { '&' } else { '?' };
        Self { url: format!("{server}{separator}dbname={name}"), place: Place::Server { name } }
    }

    pub(crate) fn is_postgres(&self) -> bool {
        matches!(self.place, Place::Server { .. })
    }

    pub(crate) fn open(&self) -> SqlStore {
        SqlStore::open(&self.url).unwrap()
    }

    /// Runs statements behind the store's back.
    pub(crate) fn run(&self, sql: &str) -> Result<(), String> {
        if self.is_postgres() {
            return on_postgres(&self.url, sql).map(drop);
        }
        rusqlite::Connection::open(&self.url).unwrap().execute_batch(sql).map_err(|e| e.to_string())
    }

    /// The one text column of a query.
    pub(crate) fn column(&self, sql: &str) -> Vec<String> {
        if self.is_postgres() {
            return on_postgres(&self.url, sql).unwrap();
        }
        let connection = rusqlite::Connection::open(&self.url).unwrap();
        let mut statement = connection.prepare(sql).unwrap();
        statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if let Place::Server { name } = &self.place {
            let drop = format!("DROP DATABASE {name} WITH (FORCE)");
            let _ = on_postgres(&variable("STACKWRIGHT_TEST_POSTGRES"), &drop);
        }
    }
}

fn on_postgres(url: &str, sql: &str) -> Result<Vec<String>, String> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let messages = runtime.block_on(async {
        let (client, socket) = tokio_postgres::connect(url, NoTls).await?;
        tokio::spawn(socket);
        client.batch_execute("SET search_path = stackwright").await?;
        client.simple_query(sql).await
    });
    let first_column = |message| match message {
        SimpleQueryMessage::Row(row) => row.get(0).map(str::to_owned),
        _ => None,
    };
    let messages = messages.map_err(|error| format!("{error:?}"))?;
    Ok(messages.into_iter().filter_map(first_column).collect())
}
