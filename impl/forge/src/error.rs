//! Why the local forge has no answer.

use std::io;
use std::path::{Path, PathBuf};

/// Why the local forge has no answer. A check that fails is an answer, and never one of these.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ForgeError {
    /// A file could not be used, or a program could not be started.
    #[error("cannot use {}: {cause}", .path.display())]
    Io {
        /// The file or program.
        path: PathBuf,
        /// The system's error.
        cause: io::Error,
    },
    /// A job that was admitted with a check met a forge that has none.
    #[error("the job must pass the check `{0}`, and this process has no check")]
    CheckNeeded(String),
}

pub(crate) type Result<T> = std::result::Result<T, ForgeError>;

/// Names the path in an I/O error.
pub(crate) trait AtPath<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T>;

    /// Like `at`, but a path that does not exist gives `None`.
    fn if_present(self, path: impl AsRef<Path>) -> Result<Option<T>>;
}

impl<T> AtPath<T> for io::Result<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| ForgeError::Io { path: path.as_ref().to_owned(), cause })
    }

    fn if_present(self, path: impl AsRef<Path>) -> Result<Option<T>> {
        match self {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            other => other.map(Some).at(path),
        }
    }
}
