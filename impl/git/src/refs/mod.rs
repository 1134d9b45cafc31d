//! Leased, all-or-nothing ref transactions.

use crate::CommitId;

/// What a ref must hold for a transaction to go ahead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lease {
    /// Anything, or nothing.
    Any,
    /// The ref must not exist.
    Absent,
    /// The ref must be at exactly this commit.
    At(CommitId),
}

/// What a transaction leaves in a ref.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// The ref is only verified. A remote cannot enforce this.
    Keep,
    /// The ref is created or moved.
    Set(CommitId),
    /// The ref is deleted.
    Delete,
}

/// One ref's part in a transaction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RefUpdate {
    /// The full name, such as `refs/heads/main`.
    pub name: String,
    /// What it must hold now.
    pub lease: Lease,
    /// What it holds afterwards.
    pub target: Target,
}

/// How a transaction ended, when that is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Transacted {
    /// Every ref is at its target.
    Applied,
    /// Nothing moved. Lists every update whose lease does not hold, by its index, with the ref's
    /// actual value.
    Stale(Vec<(usize, Option<CommitId>)>),
    /// Nothing moved, and a retry will not help until a person acts: a hook said no, a work tree
    /// has uncommitted changes. The text names the cause.
    Refused(String),
}

/// Why a call has no result. After a transaction, this means that its outcome is unknown.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RefError {
    /// A lock that cannot be proved ours is in the way. It is never removed.
    #[error("{} is locked by another program, or was left behind by one", .0.display())]
    Locked(std::path::PathBuf),
    /// A fault point stopped the transaction as a kill would.
    #[error("the transaction was interrupted")]
    Interrupted,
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
}
