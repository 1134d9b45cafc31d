//! Leased, all-or-nothing ref transactions.

mod ahead;
mod attributes;
mod branch_settings;
mod checkout;
mod clash;
mod config;
mod direct;
mod discovery;
mod disk;
mod drafts;
mod fault;
mod followers;
mod head;
mod hook;
mod intent;
mod listing;
mod local;
mod location;
mod loose;
mod name;
mod objects;
mod owner;
mod packed;
mod pristine;
mod program;
mod push_report;
mod reflog;
mod reftable;
mod remote;
mod settings;
mod sharing;
mod staging;
mod swap;
mod transaction;
mod tree_diff;

use std::path::PathBuf;

pub use config::Config;
pub(crate) use config::{CONVERSIONS, expand_home};
pub(crate) use disk::write_out;
pub use fault::FaultPoint;
pub use hook::{Hook, HookOutcome};
pub use local::LocalRefs;
pub use location::Location;
pub use name::check as check_name;
pub use remote::RemoteRefs;
pub use sharing::Sharing;
pub(crate) use transaction::Order;

use stackwright_node::{Lease, RefUpdate, Target, Transacted, inline};

use crate::{CommitId, Reflog};

/// Why a call has no result. After a transaction, this means that its outcome is unknown.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RefError {
    /// A lock that cannot be proved ours is in the way. It is never removed.
    #[error("{} is locked by another program, or was left behind by one", inline(.0.display()))]
    Locked(PathBuf),
    /// A fault point stopped the transaction as a kill would.
    #[error("the transaction was interrupted")]
    Interrupted,
    /// Another Stackwright process has been moving this repository's refs for too long.
    #[error("another stackwright process is still moving refs and holds {}", inline(.0.display()))]
    Busy(PathBuf),
    /// A hook asked for refs to move while the transaction that runs it holds the locks.
    #[error("refs cannot move while the reference-transaction hook is in its `prepared` state")]
    InsideTransaction,
    /// There is no repository at this path or above it.
    #[error("{} is not in a git repository", inline(.0.display()))]
    NotARepository(PathBuf),
    /// git refuses the repository, under `safe.directory` or `safe.bareRepository`.
    #[error("git does not trust the repository at {}:\n{words}", inline(.path.display()))]
    Unsafe {
        /// Where it was found.
        path: PathBuf,
        /// What git said, with its remedy.
        words: String,
    },
    /// git's configuration cannot be read or followed.
    #[error("cannot use the git configuration: {0}")]
    Config(String),
    /// The repository, or its file system, is of a kind that cannot be handled safely.
    #[error("{0}")]
    Unsupported(String),
    /// The name is not a full ref name that git accepts.
    #[error("`{}` is not a valid ref name", .0.escape_debug())]
    InvalidName(String),
    /// One transaction names a ref twice, perhaps through a symbolic ref.
    #[error("{0} appears twice in one transaction")]
    Repeated(String),
    /// A ref was to be set to something that is not a commit of this repository.
    #[error("cannot point {name} at {target}: the repository has no such commit")]
    MissingCommit {
        /// The ref.
        name: String,
        /// What it was to be set to.
        target: CommitId,
    },
    /// A file does not hold what its name promises.
    #[error("{} is damaged: {why}", inline(.path.display()))]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        why: String,
    },
    /// The file system failed.
    #[error("cannot use {}: {cause}", inline(.path.display()))]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// The system's error.
        cause: std::io::Error,
    },
    /// A branch has moved, but its work tree could not follow. Its index stays locked, because a
    /// commit made from it would revert the move. Recovery tries again.
    #[error(
        "the branch has moved, but its work tree {} has not followed: {cause}\n\
         Its index stays locked, so that no commit reverts the move. Leave the lock, remove the \
         cause, and run `stackwright resume`.",
        inline(.path.display())
    )]
    WorkTreeBehind {
        /// The top of the work tree.
        path: PathBuf,
        /// What stopped the checkout.
        cause: Box<RefError>,
    },
    /// The `git` program could not be started.
    #[error("cannot run git: {0}")]
    GitUnavailable(std::io::Error),
    /// The `git` program failed.
    #[error("git {command} failed: {message}")]
    Git {
        /// The subcommand, such as `push`.
        command: String,
        /// What it said.
        message: String,
    },
    /// The text is neither a configured remote, a URL nor a path.
    #[error("there is no remote named `{}`", .0.escape_debug())]
    UnknownRemote(String),
    /// A remote took too long. It may still act on the request.
    #[error("the remote did not answer within {0:?}")]
    TimedOut(std::time::Duration),
    /// A push ended with neither all nor provably none of its refs moved.
    #[error("the outcome of the push is not known: {0}")]
    Unconfirmed(String),
    /// git printed something else where a commit id belongs.
    #[error(transparent)]
    InvalidId(#[from] stackwright_node::InvalidCommitId),
    /// libgit2 could not read an object or the configuration.
    #[error("{}", .0.message())]
    Libgit2(#[from] git2::Error),
}

/// A place that holds refs.
pub trait Refs {
    /// The commits that these refs are at, in the same order.
    fn read(&self, names: &[String]) -> Result<Vec<Option<CommitId>>, RefError>;

    /// Every ref whose name starts with `prefix`, which ends in a slash, sorted by name.
    fn list(&self, prefix: &str) -> Result<Vec<(String, CommitId)>, RefError>;

    /// Applies every update or none. `reason` goes to the reflogs.
    fn transact(&self, updates: &[RefUpdate], reason: &str) -> Result<Transacted, RefError>;

    /// Finishes what a killed transaction of ours left behind, and releases its locks.
    fn recover(&self) -> Result<(), RefError>;

    /// Keeps these commits from `git gc` for as long as a reflog entry for an unreachable commit
    /// lives. It is durable on return, and makes no ref that a push could publish.
    fn keep(&self, _commits: &[CommitId], _reason: &str) -> Result<(), RefError> {
        Ok(())
    }

    /// This ref's reflog, which is empty where there are none.
    fn reflog(&self, _name: &str) -> Result<Reflog, RefError> {
        Ok(Reflog::default())
    }

    /// The reflog of each of these refs.
    fn reflogs(&self, names: &[String]) -> Result<Vec<Reflog>, RefError> {
        names.iter().map(|name| self.reflog(name)).collect()
    }
}
