//! Why a store could not be opened or read.

use std::io::{self, ErrorKind};
use std::path::Path;

use stackwright_node::inline;

/// A store's failure. No variant holds a password.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// The URL, or a setting that completes it, names no store.
    #[error("the store URL is not valid: {0}")]
    BadUrl(String),
    /// A later release has migrated the database. Nothing was changed.
    #[error(
        "the store has schema version {found}, and this release reads only up to version \
         {supported}: upgrade Stackwright"
    )]
    NewerSchema {
        /// The database's version.
        found: u64,
        /// The newest version that this release knows.
        supported: u64,
    },
    /// The database was busy or did not answer. A write may have taken effect.
    #[error("{0}")]
    Database(String),
    /// The call failed, and will fail again until a person acts.
    #[error("{1}")]
    Refused(Obstacle, String),
    /// The store no longer holds what was written to it.
    #[error("{store} {loss}; stop the service, then restore it or run `stackwright store adopt`")]
    Lost {
        /// The store, in words.
        store: String,
        /// What became of it.
        loss: Loss,
    },
    /// The store holds another repository's jobs. Nothing was changed.
    #[error("{store} belongs to the repository {theirs}, and this is another: {ours}")]
    OtherRepository {
        /// The store, in words.
        store: String,
        /// The repository that it belongs to.
        theirs: String,
        /// The one that asked for it.
        ours: String,
    },
    /// A row is not one that Stackwright would write.
    #[error("the store holds a row that cannot be read: {0}")]
    Unreadable(String),
}

/// What a person must clear away before a store can be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// The file, its file system or the server takes no writes.
    ReadOnly,
    /// The user or the role lacks a right.
    Permission,
    /// The disk is full, or a quota is used up.
    DiskFull,
    /// The server did not let the role in.
    Login,
    /// The connection could not be secured as its settings demand.
    Tls,
    /// The server has no such database.
    NoDatabase,
    /// The message says what.
    Other,
}

/// What became of a store.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Loss {
    /// Its file is gone.
    #[error("is missing")]
    Missing,
    /// Its tables are gone.
    #[error("is empty: its tables are gone")]
    Empty,
    /// Something else is in its place.
    #[error("has been replaced by another")]
    Replaced,
    /// It lacks rows that it once had.
    #[error("is an older copy: {0}")]
    Older(String),
    /// The database cannot make sense of it.
    #[error("is damaged: {0}")]
    Damaged(String),
}

impl Loss {
    /// A name for scripts.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::Empty => "empty",
            Self::Replaced => "replaced",
            Self::Older(_) => "older",
            Self::Damaged(_) => "damaged",
        }
    }
}

impl StoreError {
    /// Whether the same call may succeed later with nobody's help.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Database(_) => true,
            Self::BadUrl(_)
            | Self::NewerSchema { .. }
            | Self::Refused(..)
            | Self::Lost { .. }
            | Self::OtherRepository { .. }
            | Self::Unreadable(_) => false,
        }
    }

    /// The file system's failure at one of the store's files or folders.
    pub(crate) fn of_file(path: &Path, cause: &io::Error) -> Self {
        let obstacle = match cause.kind() {
            ErrorKind::ReadOnlyFilesystem => Obstacle::ReadOnly,
            ErrorKind::PermissionDenied => Obstacle::Permission,
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
                Obstacle::DiskFull
            }
            _ => Obstacle::Other,
        };
        Self::Refused(
            obstacle,
            format!("the store cannot use `{}`: {cause}", inline(path.display())),
        )
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

pub(crate) type Result<T, E = StoreError> = std::result::Result<T, E>;
