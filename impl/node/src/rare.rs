//! The paths that only a fault or a race leads to. A campaign that never takes one proves less.

use strum::{EnumIter, IntoStaticStr};

/// A rare path in the node, reported through [`Clock::mark`](crate::Clock::mark).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum RarePath {
    /// Another worker wrote a job's row first.
    RowWriteLost,
    /// An earlier request had armed the outcome ref.
    ArmedAlready,
    /// A remote refused an outcome ref, so it became a branch.
    OutcomeAmongBranches,
    /// A late request left an outcome ref in both of its places.
    OutcomeInBothPlaces,
    /// A sweep deleted refs of a job that had ended.
    SweptJobRefs,
    /// A sweep deleted a staging branch that no batch owned.
    SweptStagingBranch,
    /// A request for a job that is unfinished gave that job.
    JobAskedForAgain,
    /// A job was given another check.
    CheckReplaced,
    /// A blocked batch was given a fresh try by a node that had just started.
    RetriedAtStart,
    /// A batch that was refused was tried again.
    RetriedAfterRefusal,
    /// A backoff lay further ahead than any can, so a clock has stepped.
    BackoffIgnored,
    /// A rate limit held up every job.
    RateLimited,
    /// An entry was replaced by one at another head.
    EntryReplaced,
    /// A branch's entry changed while it was being queued.
    EnqueueRaced,
    /// A batch was cancelled to let go of a withdrawn entry.
    BatchReleased,
    /// An undo found its branches back already.
    UndoneAlready,
}
