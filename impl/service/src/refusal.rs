//! Why a request to queue, merge or restack was not taken up.

use stackwright_core::PlanError;
use stackwright_node::{CommitId, JobId, PortError, inline};
use stackwright_store::StoreError;

/// Why a request to queue, merge or restack was not taken up.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The list of branches is empty, too long, or names one twice.
    #[error(transparent)]
    Plan(#[from] PlanError),
    /// No branch has this name.
    #[error("there is no branch `{}`", inline(.0))]
    UnknownBranch(String),
    /// The branch is the base that it was to land on.
    #[error("`{}` is the base, and cannot land on itself", inline(.0))]
    IsBase(String),
    /// The branch is one of the queue's own.
    #[error("`{}` is a staging branch, which belongs to the queue", inline(.0))]
    Staging(String),
    /// A layer is listed beneath one that it is built on.
    #[error("`{lower}` is built on `{upper}`, and layers are listed bottom first")]
    OutOfOrder {
        /// The one listed first.
        lower: String,
        /// The one listed after it.
        upper: String,
    },
    /// A layer to land holds a commit that a lower one has replaced or dropped.
    #[error("`{branch}` still holds {commit:.10}, which a lower layer has replaced or dropped")]
    Outdated {
        /// The layer.
        branch: String,
        /// The first such commit.
        commit: CommitId,
    },
    /// The last layer to land is not in the stack.
    #[error("`{}` is not one of the layers", inline(.0))]
    NotALayer(String),
    /// The branch is in no queue.
    #[error("`{}` is not queued", inline(.0))]
    NotQueued(String),
    /// The branch is in a queue.
    #[error("`{0}` is in the merge queue")]
    Queued(String),
    /// A restack or a stack merge holds the branch.
    #[error("`{branch}` belongs to job {job}, which has not ended")]
    JobActive {
        /// The branch.
        branch: String,
        /// The job.
        job: JobId,
    },
    /// Something did not answer.
    #[error("{0}")]
    NoAnswer(PortError),
}

impl Refusal {
    /// A name for scripts.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Plan(PlanError::Repeated(_)) | Self::IsBase(_) => "repeated_branch",
            Self::Plan(PlanError::TooMany { .. }) => "too_many_layers",
            Self::Plan(_) | Self::NotALayer(_) => "usage",
            Self::UnknownBranch(_) => "unknown_branch",
            Self::Staging(_) => "invalid_branch",
            Self::OutOfOrder { .. } => "out_of_order",
            Self::Outdated { .. } => "unhealthy",
            Self::NotQueued(_) => "not_queued",
            Self::Queued(_) => "queued",
            Self::JobActive { .. } => "job_active",
            Self::NoAnswer(_) => "no_answer",
        }
    }
}

impl From<PortError> for Refusal {
    fn from(error: PortError) -> Self {
        Self::NoAnswer(error)
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        Self::NoAnswer(error.into())
    }
}
