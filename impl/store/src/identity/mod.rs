//! Ties a store to one repository, and notices when it is no longer the store that it was.
//!
//! The store records its repository. The repository keeps a marker of each store that it uses.

mod adoption;
mod guard;
mod marker;
mod opening;
mod repository;

use std::fmt::Write;

pub use adoption::Adoption;
pub use repository::Repository;
use ring::rand::{SecureRandom, SystemRandom};
use stackwright_node::inline;

use crate::error::Result;
use crate::migrate::VERSION;
use crate::sql::{Connection, Row, Transaction};
use crate::{Loss, Obstacle, StoreError};

fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _never_fails = write!(text, "{byte:02x}");
        text
    })
}

/// The length of a store's or a repository's id.
const ID_LENGTH: usize = 32;

fn random_id() -> Result<String> {
    let mut bytes = [0; ID_LENGTH / 2];
    let none = |_| StoreError::Refused(Obstacle::Other, "the system gives no randomness".into());
    SystemRandom::new().fill(&mut bytes).map_err(none)?;
    Ok(hex(&bytes))
}

/// The highest job and entry numbers, and the count of withdrawals. These only grow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Numbers {
    job: u64,
    entry: u64,
    withdrawals: u64,
}

impl Numbers {
    fn highest(self, other: Self) -> Self {
        Self {
            job: self.job.max(other.job),
            entry: self.entry.max(other.entry),
            withdrawals: self.withdrawals.max(other.withdrawals),
        }
    }
}

/// Counts an entry's withdrawal or a job's cancellation. It adds no row, and a copy from before it
/// would land what was taken back.
pub(crate) fn count_withdrawal(sql: &mut Transaction<'_>) -> Result<()> {
    sql.execute("UPDATE identity SET withdrawals = withdrawals + 1", &[]).map(drop)
}

/// Which store this is, and how far it has got.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Mark {
    store: String,
    numbers: Numbers,
}

impl Mark {
    /// What must have happened for a store that was at this mark to be found at another.
    fn loss(&self, found: &Self) -> Option<Loss> {
        let behind = |what, had, has| {
            (has < had).then(|| Loss::Older(format!("it had {what} {had}, and now ends at {has}")))
        };
        if found.store != self.store {
            return Some(Loss::Replaced);
        }
        behind("job", self.numbers.job, found.numbers.job)
            .or_else(|| behind("entry", self.numbers.entry, found.numbers.entry))
            .or_else(|| {
                let lacks = found.numbers.withdrawals < self.numbers.withdrawals;
                lacks.then(|| Loss::Older("it lacks a withdrawal or a cancellation".into()))
            })
    }
}

/// The repository that a store belongs to.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Owner {
    id: String,
    path: String,
    /// Empty unless the repository is a mirror.
    forge: String,
}

impl Owner {
    fn describe(&self) -> String {
        match self.forge.as_str() {
            "" => format!("`{}`", inline(&self.path)),
            forge => format!("{} (mirrored at `{}`)", inline(forge), inline(&self.path)),
        }
    }
}

/// All that a store says about itself.
struct Identity {
    mark: Mark,
    owner: Owner,
}

impl Identity {
    /// `None` until a repository has opened the store. Runs in the caller's transaction.
    fn read(connection: &mut dyn Connection) -> Result<Option<Self>> {
        let query = "SELECT (SELECT MAX(version) FROM schema_version), store,
                         (SELECT MAX(id) FROM jobs), (SELECT MAX(id) FROM entries),
                         withdrawals, repository, path, forge
                     FROM identity";
        let read = |mut row: Row| {
            let found = row.number()?;
            if found > VERSION {
                return Err(StoreError::NewerSchema { found, supported: VERSION });
            }
            let store = row.text()?;
            let job = row.optional_number()?.unwrap_or(0);
            let entry = row.optional_number()?.unwrap_or(0);
            let numbers = Numbers { job, entry, withdrawals: row.number()? };
            let owner = Owner { id: row.text()?, path: row.text()?, forge: row.text()? };
            Ok(Self { mark: Mark { store, numbers }, owner })
        };
        connection.query(query, &[])?.pop().map(read).transpose()
    }

    /// Always changes a page, so that the commit syncs all that the store holds.
    fn write(connection: &mut dyn Connection, store: &str, owner: &Owner) -> Result<Self> {
        let Owner { id, path, forge } = owner;
        connection.execute("DELETE FROM identity", &[])?;
        connection.execute(
            "INSERT INTO identity (store, repository, path, forge) VALUES ($1, $2, $3, $4)",
            &[store.into(), id.into(), path.into(), forge.into()],
        )?;
        Self::read(connection)?.ok_or_else(|| StoreError::Unreadable("its id is gone".into()))
    }
}
