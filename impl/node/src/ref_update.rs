//! Leased updates of refs, and what can come of them.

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

impl Lease {
    /// Whether a ref with this value may be updated.
    pub fn holds(self, actual: Option<CommitId>) -> bool {
        match self {
            Self::Any => true,
            Self::Absent => actual.is_none(),
            Self::At(expected) => actual == Some(expected),
        }
    }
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

impl Target {
    /// The value of a ref afterwards.
    pub fn applied_to(self, old: Option<CommitId>) -> Option<CommitId> {
        match self {
            Self::Keep => old,
            Self::Set(new) => Some(new),
            Self::Delete => None,
        }
    }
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

/// Where a work tree goes if a transaction deletes the branch that it has checked out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Successors {
    /// Full names. It takes the first that is left, and that no other work tree uses.
    pub branches: Vec<String>,
    /// With no such branch, its `HEAD` is detached here.
    pub or_else: CommitId,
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

impl Transacted {
    /// `Stale`, if any lease does not hold for the value at the same index.
    pub fn if_stale(updates: &[RefUpdate], actual: &[Option<CommitId>]) -> Option<Self> {
        let values = updates.iter().zip(actual.iter().copied()).enumerate();
        let broken = values.filter(|(_, (update, value))| !update.lease.holds(*value));
        let stale: Vec<_> = broken.map(|(index, (_, value))| (index, value)).collect();
        (!stale.is_empty()).then_some(Self::Stale(stale))
    }
}
