//! Why a request was not taken up.

use stackwright_core::{Conflict, PlanError};

use crate::{Claimed, Clash, CommitId, JobId, PortError, Upstream, inline};

/// Why a request to queue, merge, restack or undo was not taken up. No branch was moved.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// The list of branches is empty, too long, or names one twice.
    #[error("{}", inline(.0))]
    Plan(#[from] PlanError),
    /// No branch has this name.
    #[error(
        "there is no branch `{}`{}",
        inline(branch),
        remote.iter().map(|name| format!(" on {}", inline(name))).collect::<String>()
    )]
    UnknownBranch {
        /// The name.
        branch: String,
        /// Where it was looked for, if not here.
        remote: Option<String>,
    },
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
    /// A layer to land holds a commit that a lower one, or the base, has replaced or dropped.
    #[error(
        "`{branch}` still holds {commit:.10}, which has landed, or been replaced or dropped beneath it"
    )]
    Outdated {
        /// The layer.
        branch: String,
        /// The first such commit.
        commit: CommitId,
    },
    /// Landing the branch would bring back the work of one that was ejected or removed.
    #[error("`{branch}` is built on `{parent}`, which has left the queue")]
    ParentLeft {
        /// The branch.
        branch: String,
        /// The one that it is built on.
        parent: String,
        /// The branches that can be queued together.
        together: Vec<String>,
    },
    /// The base has had a layer's work, and has undone it.
    #[error("`{0}` has landed before, and was reverted: revert that to land it again")]
    Reverted(String),
    /// The last layer to land is not in the stack.
    #[error("`{}` is not one of the layers", inline(.0))]
    NotALayer(String),
    /// Someone has stopped landings.
    #[error("landings are paused")]
    Paused,
    /// The branch is in no queue.
    #[error("`{}` is not queued", inline(.0))]
    NotQueued(String),
    /// The branch is in a queue.
    #[error("`{branch}` is in the merge queue of `{base}`")]
    Queued {
        /// The branch.
        branch: String,
        /// Its entry's base.
        base: String,
    },
    /// A restack or a stack merge holds the branch.
    #[error("`{branch}` belongs to job {job}, which has not ended")]
    JobActive {
        /// The branch.
        branch: String,
        /// The job.
        job: JobId,
    },
    /// Nobody has said how changes are to be judged.
    #[error("there is no check, so nothing may land")]
    CheckNeeded,
    /// The remote has work that these local branches lack.
    #[error("{remote} has commits on `{}` that the local branch lacks", branches.join("`, `"))]
    Behind {
        /// The remote.
        remote: String,
        /// The branches.
        branches: Vec<String>,
    },
    /// These local branches are not where the restack to undo left them.
    #[error("`{}` has moved since the restack", .0.join("`, `"))]
    MovedSince(Vec<String>),
    /// These layers were rewritten or deleted while their new tips were being worked out.
    #[error("something else has moved `{}` since this command began", .0.join("`, `"))]
    MovedMeanwhile(Vec<String>),
    /// A layer with local work does not apply.
    #[error("commit {:.10} conflicts", .0.commit)]
    Conflict(Conflict<CommitId>),
    /// A layer of a tree, a move or a sync does not apply.
    #[error("commit {:.10} conflicts", .0.commit)]
    Clash(Clash),
    /// A branch and its copy on a remote cannot be joined without guessing.
    #[error(
        "`{branch}` and `{}` cannot be joined without guessing whose commits count",
        copy.short_name()
    )]
    Diverged {
        /// The branch.
        branch: String,
        /// Its copy.
        copy: Upstream,
    },
    /// Someone may have taken work out of a branch's copy before that landed and was deleted.
    #[error("`{branch}` has been deleted on its remote, and `{trunk}` has only a part of its work")]
    LandedInPart {
        /// The branch.
        branch: String,
        /// Where its copy was.
        copy: Upstream,
        /// The trunk, by its name on the remote if it comes from one.
        trunk: String,
    },
    /// A work tree could not follow its branch.
    #[error("{0}")]
    WorkTree(String),
    /// A hook said no, in these words.
    #[error("{0}")]
    Hook(String),
    /// No job has this number.
    #[error("there is no job {0}")]
    UnknownJob(JobId),
    /// No restack has moved a branch.
    #[error("there is no restack to undo")]
    NoRestack,
    /// The job to undo has not ended.
    #[error("job {0} has not ended")]
    Unfinished(JobId),
    /// The job to undo is no restack that moved all of its branches.
    #[error(
        "only a restack that moved all its branches can be undone, and job {job} is a {kind} in \
         state {state}"
    )]
    NotUndoable {
        /// The job.
        job: JobId,
        /// Its kind.
        kind: &'static str,
        /// Its state.
        state: stackwright_core::JobState,
    },
    /// The commits that an undo would bring back have been collected.
    #[error("the commits that job {0} replaced have expired from the reflog, and were collected")]
    Expired(JobId),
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
            Self::UnknownBranch { .. } => "unknown_branch",
            Self::Staging(_) => "invalid_branch",
            Self::OutOfOrder { .. } => "out_of_order",
            Self::Outdated { .. } | Self::Reverted(_) => "unhealthy",
            Self::ParentLeft { .. } => "parent_left",
            Self::NotQueued(_) => "not_queued",
            Self::Paused => "paused",
            Self::Queued { .. } => "queued",
            Self::JobActive { .. } | Self::Unfinished(_) => "job_active",
            Self::CheckNeeded => "check_needed",
            Self::Behind { .. }
            | Self::Diverged { .. }
            | Self::LandedInPart { .. }
            | Self::MovedSince(_)
            | Self::MovedMeanwhile(_) => "stale_refs",
            Self::Conflict(_) | Self::Clash(_) => "conflict",
            Self::WorkTree(_) => "work_tree",
            Self::Hook(_) => "refused",
            Self::UnknownJob(_) => "unknown_job",
            Self::NoRestack | Self::NotUndoable { .. } | Self::Expired(_) => "nothing_to_undo",
            Self::NoAnswer(_) => "no_answer",
        }
    }

    pub(super) fn claimed(branch: &str, owner: Claimed) -> Self {
        match owner {
            Claimed::JobActive(job) => Self::JobActive { branch: branch.to_owned(), job },
            Claimed::Queued(entry) => Self::Queued { branch: entry.branch, base: entry.base },
        }
    }
}

impl From<PortError> for Refusal {
    fn from(error: PortError) -> Self {
        Self::NoAnswer(error)
    }
}
