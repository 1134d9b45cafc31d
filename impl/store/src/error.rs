//! Why a store could not be opened or read.

/// A store's failure. No variant holds a URL or a password.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The URL names no store.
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
    /// The database refused a call or did not answer. A write may have taken effect.
    #[error("{0}")]
    Database(String),
    /// A row is not one that Stackwright would write.
    #[error("the store holds a row that cannot be read: {0}")]
    Unreadable(String),
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

pub(crate) type Result<T, E = StoreError> = std::result::Result<T, E>;
