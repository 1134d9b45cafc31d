//! Why the local forge has no answer.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use stackwright_git::refs::RefError;
use stackwright_node::{CommitId, inline};

/// Why the local forge has no answer. A check that fails is an answer, and never one of these.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ForgeError {
    /// A file could not be used, or a program could not be started.
    #[error("cannot use {}: {cause}", inline(.path.display()))]
    Io {
        /// The file or program.
        path: PathBuf,
        /// The system's error.
        cause: Arc<io::Error>,
    },
    /// The repository's refs or configuration could not be read.
    #[error(transparent)]
    Repository(Arc<RefError>),
    /// There is no folder that checks may run in.
    #[error("{0}; set XDG_CACHE_HOME to a folder of your own outside the repository")]
    NoCache(String),
    /// A job that lands commits has no check, and nobody waived it.
    #[error("the job has no check, so it can land nothing")]
    CheckNeeded,
    /// A live process runs the queue under another check. A command may hold a secret, so neither
    /// is quoted.
    #[error("another process is running this repository's queue with a different check")]
    CheckDiffers,
    /// The commit's files could not be written, so the check did not run.
    #[error("cannot check out {commit} for its check: {words}")]
    Checkout {
        /// The commit.
        commit: CommitId,
        /// What git or the system said.
        words: String,
    },
    /// The check's program is missing or cannot be run, whatever the change.
    #[error("the check could not be started on {commit}: {words}")]
    NotStarted {
        /// The commit.
        commit: CommitId,
        /// What the shell said.
        words: String,
    },
}

impl From<RefError> for ForgeError {
    fn from(error: RefError) -> Self {
        Self::Repository(Arc::new(error))
    }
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
        self.map_err(|cause| ForgeError::Io {
            path: path.as_ref().to_owned(),
            cause: Arc::new(cause),
        })
    }

    fn if_present(self, path: impl AsRef<Path>) -> Result<Option<T>> {
        match self {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            other => other.map(Some).at(path),
        }
    }
}
