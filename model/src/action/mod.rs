//! The steps of a trace.

mod fault;
mod label;
mod renaming;

use serde::{Deserialize, Serialize};
use stackwright_core::Job;
use strum::{Display, EnumDiscriminants, EnumIter, IntoStaticStr};

pub use fault::Fault;
pub use label::Label;

use crate::content::Edit;

/// A worker's number, from 1.
pub type WorkerId = u8;

/// A kind of job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum JobKind {
    /// A restack.
    Restack,
    /// A stack merge.
    Merge,
    /// A batch.
    Batch,
}

impl JobKind {
    /// The kind of a row.
    pub fn of<C>(row: &Job<C>) -> Self {
        match row {
            Job::Restack(_) => Self::Restack,
            Job::Merge(_) => Self::Merge,
            Job::Batch(_) => Self::Batch,
        }
    }
}

/// What becomes of a reply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reply {
    /// The worker gets it, and sends its next request.
    #[default]
    Delivered,
    /// It stays in the network until a `deliver` step.
    Held,
    /// It is dropped, and the worker times out.
    Lost,
}

/// Something out of the ordinary while a request takes effect.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum InjectedFault<B> {
    /// As `git push` does, an unfenced host skips the lease of a branch that would not change.
    Lenient,
    /// An unfenced host crashes after moving only these refs.
    Tear {
        /// The branches that move.
        moved: Vec<B>,
        /// Whether the outcome ref moves.
        outcome: bool,
    },
    /// The worker is killed inside a transaction on an atomic host, and leaves its locks.
    Killed {
        /// Whether that is after the commit point.
        committed: bool,
        /// Chooses among the fault points on that side of it.
        point: u8,
    },
    /// Another program's lock is in the way.
    Locked,
    /// The store is down.
    StoreDown,
    /// The forge is limiting the rate.
    RateLimit,
    /// The request is refused this once: by a work tree with uncommitted changes if it moves local
    /// branches, and otherwise by the host, which does not take the job's own refs.
    Refused,
}

/// How a run of checks concludes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Conclusion {
    /// As the tree deserves.
    #[default]
    Deserved,
    /// It fails, though the tree is green.
    Flake,
    /// It is cancelled, though the tree is green.
    Cancelled,
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// One step. `B` names a branch: by its name in a trace, by its number in the model.
///
/// A job is named by its kind and one of its branches, which picks out one that has not ended.
/// Where several fit a step, `nth` counts from 0: late requests from the oldest, and runs of checks
/// from the newest.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, EnumDiscriminants)]
#[serde(tag = "do", rename_all = "kebab-case", deny_unknown_fields)]
#[strum_discriminants(name(ActionKind), derive(EnumIter, IntoStaticStr, PartialOrd, Ord))]
#[strum_discriminants(
    strum(serialize_all = "kebab-case"),
    allow(missing_docs),
    doc = "An [`Action`] without its fields."
)]
#[allow(missing_docs, reason = "the variants' docs cover their fields")]
#[non_exhaustive]
pub enum Action<B = String> {
    /// Someone asks for a restack of these branches, the trunk first.
    Restack { branches: Vec<B> },
    /// Someone asks to undo the last restack of these branches that completed and moved one.
    Undo { branches: Vec<B> },
    /// Someone asks for a stack merge.
    Merge { branches: Vec<B>, through: B },
    /// Someone queues a branch. Its pull request is opened again if it has merged, and pointed at
    /// the base if it targets the branch beneath.
    Enqueue { branch: B },
    /// Someone takes a pull request out of the queue.
    Withdraw { branch: B },
    /// Someone cancels a job.
    Cancel { job: JobKind, of: B },
    /// Someone pushes a commit.
    Push {
        branch: B,
        #[serde(default, skip_serializing_if = "is_default")]
        edit: Edit,
    },
    /// Someone amends a branch's last commit.
    Amend { branch: B },
    /// Someone squashes the commits that a branch ends with, and that were written on it.
    Squash { branch: B },
    /// Someone takes a branch's last commit off it, and leaves it to the branches above.
    Split { branch: B },
    /// Someone merges its base into a branch, and settles any conflict the branch's way.
    MergeTrunk { branch: B },
    /// Someone forces a new commit in place of a base's last, to be rid of that.
    Purge { branch: B },
    /// Someone forces a branch back to one of the tips it has had, counted from its first, at 0.
    Reset { branch: B, tip: u16 },
    /// Someone puts a local branch where the remote's is, or at one of the tips that it has had.
    CheckOut {
        branch: B,
        #[serde(default, skip_serializing_if = "is_default")]
        tip: Option<u16>,
    },
    /// Someone commits on a local branch, and does not push.
    CommitLocally { branch: B },
    /// Someone deletes a local branch.
    DeleteLocal { branch: B },
    /// Someone points a pull request at another branch.
    Retarget { branch: B, onto: B },
    /// The forge comes to show a pull request as merged, though no job landed it.
    MarkMerged { branch: B },
    /// Someone closes a pull request.
    Close { branch: B },
    /// Someone swaps a layer with the one beneath it, by retargeting both.
    Reorder { branch: B },
    /// A new rule refuses every job's update of a branch.
    Protect { branch: B },
    /// The requesters lose their write access.
    Revoke {},
    /// One more check becomes required.
    RequireCheck {},
    /// Someone pauses the queues, or lets them go on.
    PauseQueues { paused: bool },

    /// A base's next entries are admitted as a batch.
    OpenBatch { base: B },
    /// A worker reads a job's row and sends the first request of a pass.
    Read { worker: WorkerId, job: JobKind, of: B },
    /// A worker's request, or row write, takes effect.
    Serve {
        worker: WorkerId,
        request: Label,
        #[serde(default, skip_serializing_if = "is_default")]
        reply: Reply,
        #[serde(default = "Option::default", skip_serializing_if = "Option::is_none")]
        hitch: Option<InjectedFault<B>>,
    },
    /// A held reply arrives.
    Deliver { worker: WorkerId },
    /// A request is dropped, and its worker times out.
    LoseRequest {
        worker: WorkerId,
        request: Label,
        #[serde(default, skip_serializing_if = "is_default")]
        partition: bool,
    },
    /// A worker times out, and its request stays in the network.
    TimeOut { worker: WorkerId, request: Label },
    /// A worker is killed and restarted. Its request stays in the network.
    Crash { worker: WorkerId, request: Label },
    /// A request takes effect after its sender gave up or died.
    ServeLate {
        worker: WorkerId,
        request: Label,
        #[serde(default, skip_serializing_if = "is_default")]
        nth: u8,
        #[serde(default = "Option::default", skip_serializing_if = "Option::is_none")]
        hitch: Option<InjectedFault<B>>,
    },
    /// A worker freezes.
    Pause { worker: WorkerId },
    /// A frozen worker wakes.
    Resume { worker: WorkerId },
    /// A worker's clock is set this far from the true time.
    Skew { worker: WorkerId, seconds: i16 },
    /// Abandoned locks are released, and ended jobs' refs are swept.
    Tidy {},

    /// The checks conclude on the commit that ends with this branch.
    Report {
        branch: B,
        attempt: u32,
        #[serde(default, skip_serializing_if = "is_default")]
        nth: u8,
        #[serde(default, skip_serializing_if = "is_default")]
        result: Conclusion,
    },
    /// A result is reported a second time.
    Repeat { branch: B, attempt: u32 },
    /// Time passes.
    Wait { seconds: u32 },
    /// Garbage collection deletes every commit that no ref reaches.
    Collect {},
}

impl<B> Action<B> {
    /// An ordinary `serve` step.
    pub fn serve(worker: WorkerId, request: Label) -> Self {
        Self::Serve { worker, request, reply: Reply::Delivered, hitch: None }
    }

    pub(crate) fn worker_mut(&mut self) -> Option<&mut WorkerId> {
        match self {
            Self::Read { worker, .. }
            | Self::Serve { worker, .. }
            | Self::Deliver { worker }
            | Self::LoseRequest { worker, .. }
            | Self::TimeOut { worker, .. }
            | Self::Crash { worker, .. }
            | Self::ServeLate { worker, .. }
            | Self::Pause { worker }
            | Self::Resume { worker }
            | Self::Skew { worker, .. } => Some(worker),
            _ => None,
        }
    }

    /// The worker that takes this step or sent its request, if any does.
    pub fn worker(&self) -> Option<WorkerId>
    where
        B: Clone,
    {
        self.clone().worker_mut().copied()
    }

    /// The worker and the call that this step is attached to.
    pub(crate) fn call(&self) -> Option<(WorkerId, Label)> {
        match *self {
            Self::Serve { worker, request, .. }
            | Self::LoseRequest { worker, request, .. }
            | Self::TimeOut { worker, request }
            | Self::Crash { worker, request } => Some((worker, request)),
            _ => None,
        }
    }

    /// Whether the system takes this step by itself, with no user and no fault.
    pub(crate) fn is_system(&self) -> bool {
        match self {
            Self::Serve { reply, hitch, .. } => {
                *reply == Reply::Delivered && matches!(hitch, None | Some(InjectedFault::Lenient))
            }
            Self::Report { result, .. } => *result == Conclusion::Deserved,
            Self::OpenBatch { .. }
            | Self::Read { .. }
            | Self::Deliver { .. }
            | Self::Resume { .. }
            | Self::Tidy {}
            | Self::Wait { .. } => true,
            _ => false,
        }
    }
}
