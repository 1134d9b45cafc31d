//! Why commits could not be read or written.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use git2::Oid;
use stackwright_node::inline;

use crate::refs::RefError;

pub(super) type Result<T, E = HistoryError> = std::result::Result<T, E>;

/// A failure of [`History`](super::History). A conflict is an answer, and is not among these.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum HistoryError {
    /// The repository cannot be found or used.
    #[error(transparent)]
    Repository(#[from] RefError),
    /// libgit2's bindings take the object database's path as UTF-8.
    #[error("the repository's path, {}, is not UTF-8", inline(.0.display()))]
    PathNotUtf8(PathBuf),
    /// The answer depends on commits that a shallow clone lacks.
    #[error("this shallow clone lacks the history before {0}; `git fetch --unshallow` gets it")]
    Shallow(Oid),
    /// An object is not in the database.
    #[error("object {0} is not in the repository")]
    Missing(Oid),
    /// A partial clone lacks an object, and git could not fetch it.
    #[error("this partial clone lacks object {id}, and git could not fetch it: {reason}")]
    NotFetched {
        /// The object.
        id: Oid,
        /// What git said.
        reason: String,
    },
    /// An object is damaged, or of another kind than its use demands.
    #[error("object {id} is not a valid {expected}")]
    Malformed {
        /// The object.
        id: Oid,
        /// What it should have been.
        expected: &'static str,
    },
    /// The arguments cannot be written as a valid commit.
    #[error("a commit cannot hold {0}")]
    Unwritable(&'static str),
    /// The job is larger than a stated limit.
    #[error("there are more than {max} {0}", max = .0.max())]
    TooLarge(Limit),
    /// The user's git configuration cannot be read or followed.
    #[error("cannot use the git configuration: {0}")]
    Config(String),
    /// The configuration asks for signed commits, and signing failed.
    #[error("cannot sign the commit: {0}")]
    Signing(String),
    /// A file could not be read or written, or a program could not be started.
    #[error("{}: {source}", inline(path.display()))]
    Io {
        /// The file or program.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// libgit2 failed.
    #[error("{}", .0.message())]
    Git(#[from] git2::Error),
}

impl HistoryError {
    pub(super) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Io { path: path.to_owned(), source }
    }
}

/// Something of which one call accepts only so much.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// Layers in a stack.
    Layers,
    /// Commits to rewrite.
    Commits,
    /// Folders inside one another, along a changed path.
    TreeDepth,
    /// Paths that differ between two commits.
    ChangedPaths,
    /// Merges nested in the search for one merge base.
    MergeBaseDepth,
}

impl Limit {
    /// The most that is accepted.
    pub const fn max(self) -> usize {
        match self {
            // Trunk and each layer take one bit of a `u64` while history is walked.
            Self::Layers => 63,
            Self::Commits => 10_000,
            Self::TreeDepth => 256,
            Self::ChangedPaths => 1_000_000,
            Self::MergeBaseDepth => 200,
        }
    }

    pub(super) fn check(self, count: usize) -> Result<()> {
        if count > self.max() { Err(HistoryError::TooLarge(self)) } else { Ok(()) }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Layers => "layers in the stack",
            Self::Commits => "commits to rewrite",
            Self::TreeDepth => "levels of nested folders",
            Self::ChangedPaths => "changed paths between two commits",
            Self::MergeBaseDepth => "levels of criss-cross merges",
        })
    }
}
