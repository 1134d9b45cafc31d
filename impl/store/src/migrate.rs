//! Brings a database's schema up to date.

use crate::StoreError;
use crate::error::Result;
use crate::sql::{Access, Connection, Transaction};

const SCHEMA: &str = include_str!("../schema.sql");

/// Migration N takes the schema from version N - 1 to version N. A released one is never edited.
const MIGRATIONS: &[&str] = &[
    include_str!("../migrations/2.sql"),
    include_str!("../migrations/3.sql"),
    include_str!("../migrations/4.sql"),
    include_str!("../migrations/5.sql"),
    include_str!("../migrations/6.sql"),
];

/// The version that this release writes.
pub(crate) const VERSION: u64 = 1 + MIGRATIONS.len() as u64;

pub(crate) const FIRST_WITH_IDENTITY: u64 = 2;

/// Creates the schema, or applies every missing migration, in one transaction.
pub(crate) fn migrate(connection: &mut dyn Connection) -> Result<()> {
    if version(&mut Transaction::begin(connection, Access::Read)?)? == VERSION {
        return Ok(());
    }
    let mut sql = Transaction::begin(connection, Access::Redone)?;
    // Another process may have got there first.
    let scripts = match version(&mut sql)? {
        0 => &[SCHEMA],
        found => &MIGRATIONS[found as usize - 1..],
    };
    for script in scripts {
        let script = sql.connection().translate(script);
        sql.connection().script(&script)?;
    }
    sql.execute("UPDATE schema_version SET version = $1", &[VERSION.into()])?;
    sql.commit()
}

/// The schema's version, or 0 if there is none. A newer one than this release knows is an error.
pub(crate) fn version(sql: &mut Transaction<'_>) -> Result<u64> {
    if !sql.connection().has_schema()? {
        return Ok(0);
    }
    match sql.number("SELECT version FROM schema_version", &[])? {
        found @ ..=VERSION => Ok(found),
        found => Err(StoreError::NewerSchema { found, supported: VERSION }),
    }
}
