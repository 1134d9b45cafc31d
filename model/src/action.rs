//! The steps of a trace.

use serde::{Deserialize, Serialize};
use stackwright_core::{Call, Job, Purpose, Request};
use strum::{Display, EnumDiscriminants, EnumIter, IntoStaticStr};

use crate::content::Edit;

/// A worker's number, from 1.
pub type WorkerId = u8;

/// The name of a request or of a row write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Display, EnumIter)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[allow(missing_docs, reason = "each is named after its `Request`, `Purpose` or `Call`")]
pub enum Label {
    Authorize,
    Inspect,
    Pin,
    ReadPins,
    Arm,
    Rewrite,
    Stage,
    Publish,
    Land,
    Seal,
    Repair,
    Close,
    Lead,
    Restore,
    ReadRefs,
    Follow,
    PinDiffs,
    Reconcile,
    StartChecks,
    ReadChecks,
    Settle,
    CleanUp,
    Reserve,
    Write,
}

impl Label {
    /// The name of what a pass is waiting for.
    pub fn of_call<C>(call: &Call<C>) -> Self {
        match call {
            Call::Reserve => Self::Reserve,
            Call::Send(request) => Self::of(request),
            Call::Write => Self::Write,
        }
    }

    /// A request's name.
    pub fn of<C>(request: &Request<C>) -> Self {
        match request {
            Request::Authorize => Self::Authorize,
            Request::Inspect => Self::Inspect,
            Request::Pin => Self::Pin,
            Request::ReadPins => Self::ReadPins,
            Request::Arm { .. } => Self::Arm,
            Request::Rewrite { .. } => Self::Rewrite,
            Request::Stage { .. } => Self::Stage,
            Request::Transact(transaction) => match transaction.purpose {
                Purpose::Publish => Self::Publish,
                Purpose::Land => Self::Land,
                Purpose::Seal => Self::Seal,
                Purpose::Repair => Self::Repair,
                Purpose::Close => Self::Close,
                Purpose::Lead => Self::Lead,
                Purpose::Restore => Self::Restore,
            },
            Request::ReadRefs { .. } => Self::ReadRefs,
            Request::Follow { .. } => Self::Follow,
            Request::PinDiffs(_) => Self::PinDiffs,
            Request::Reconcile(_) => Self::Reconcile,
            Request::StartChecks { .. } => Self::StartChecks,
            Request::ReadChecks(_) => Self::ReadChecks,
            Request::Settle(_) => Self::Settle,
            Request::CleanUp { .. } => Self::CleanUp,
        }
    }

    /// Whether it changes nothing.
    pub(crate) fn only_reads(self) -> bool {
        matches!(
            self,
            Self::Authorize | Self::Inspect | Self::ReadPins | Self::ReadRefs | Self::ReadChecks
        )
    }

    /// Whether it can move a branch.
    pub fn moves_branches(self) -> bool {
        matches!(self, Self::Publish | Self::Land | Self::Repair | Self::Lead | Self::Restore)
    }

    /// Whether it can be refused without a rule on a branch.
    pub fn can_be_refused(self) -> bool {
        matches!(self, Self::Arm | Self::Seal | Self::Close | Self::StartChecks | Self::Follow)
    }

    /// Whether it is a compare-and-swap on the row.
    pub fn writes_row(self) -> bool {
        matches!(self, Self::Reserve | Self::Write)
    }

    /// Whether it can matter after its sender has given up. A late row write is no different from
    /// a slow worker's, so it is not kept.
    pub fn can_be_late(self) -> bool {
        !self.only_reads() && !self.writes_row()
    }
}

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

impl<B> InjectedFault<B> {
    fn rename<T, E>(&self, name: &impl Fn(&B) -> Result<T, E>) -> Result<InjectedFault<T>, E> {
        Ok(match *self {
            Self::Lenient => InjectedFault::Lenient,
            Self::Tear { ref moved, outcome } => InjectedFault::Tear {
                moved: moved.iter().map(name).collect::<Result<_, _>>()?,
                outcome,
            },
            Self::Killed { committed, point } => InjectedFault::Killed { committed, point },
            Self::Locked => InjectedFault::Locked,
            Self::StoreDown => InjectedFault::StoreDown,
            Self::RateLimit => InjectedFault::RateLimit,
            Self::Refused => InjectedFault::Refused,
        })
    }
}

impl<B> Action<B> {
    /// An ordinary `serve` step.
    pub fn serve(worker: WorkerId, request: Label) -> Self {
        Self::Serve { worker, request, reply: Reply::Delivered, hitch: None }
    }

    pub(crate) fn rename<T, E>(&self, name: impl Fn(&B) -> Result<T, E>) -> Result<Action<T>, E> {
        let all = |branches: &[B]| branches.iter().map(&name).collect::<Result<Vec<_>, _>>();
        let hitched = |hitch: &Option<InjectedFault<B>>| {
            hitch.as_ref().map(|hitch| hitch.rename(&name)).transpose()
        };
        Ok(match *self {
            Self::Restack { ref branches } => Action::Restack { branches: all(branches)? },
            Self::Merge { ref branches, ref through } => {
                Action::Merge { branches: all(branches)?, through: name(through)? }
            }
            Self::Enqueue { ref branch } => Action::Enqueue { branch: name(branch)? },
            Self::Withdraw { ref branch } => Action::Withdraw { branch: name(branch)? },
            Self::Cancel { job, ref of } => Action::Cancel { job, of: name(of)? },
            Self::Push { ref branch, edit } => Action::Push { branch: name(branch)?, edit },
            Self::Amend { ref branch } => Action::Amend { branch: name(branch)? },
            Self::Squash { ref branch } => Action::Squash { branch: name(branch)? },
            Self::Split { ref branch } => Action::Split { branch: name(branch)? },
            Self::MergeTrunk { ref branch } => Action::MergeTrunk { branch: name(branch)? },
            Self::Purge { ref branch } => Action::Purge { branch: name(branch)? },
            Self::Reset { ref branch, tip } => Action::Reset { branch: name(branch)?, tip },
            Self::Undo { ref branches } => Action::Undo { branches: all(branches)? },
            Self::CheckOut { ref branch, tip } => Action::CheckOut { branch: name(branch)?, tip },
            Self::CommitLocally { ref branch } => Action::CommitLocally { branch: name(branch)? },
            Self::DeleteLocal { ref branch } => Action::DeleteLocal { branch: name(branch)? },
            Self::Retarget { ref branch, ref onto } => {
                Action::Retarget { branch: name(branch)?, onto: name(onto)? }
            }
            Self::MarkMerged { ref branch } => Action::MarkMerged { branch: name(branch)? },
            Self::Close { ref branch } => Action::Close { branch: name(branch)? },
            Self::Reorder { ref branch } => Action::Reorder { branch: name(branch)? },
            Self::Protect { ref branch } => Action::Protect { branch: name(branch)? },
            Self::Revoke {} => Action::Revoke {},
            Self::RequireCheck {} => Action::RequireCheck {},
            Self::PauseQueues { paused } => Action::PauseQueues { paused },
            Self::OpenBatch { ref base } => Action::OpenBatch { base: name(base)? },
            Self::Read { worker, job, ref of } => Action::Read { worker, job, of: name(of)? },
            Self::Serve { worker, request, reply, ref hitch } => {
                Action::Serve { worker, request, reply, hitch: hitched(hitch)? }
            }
            Self::Deliver { worker } => Action::Deliver { worker },
            Self::LoseRequest { worker, request, partition } => {
                Action::LoseRequest { worker, request, partition }
            }
            Self::TimeOut { worker, request } => Action::TimeOut { worker, request },
            Self::Crash { worker, request } => Action::Crash { worker, request },
            Self::ServeLate { worker, request, nth, ref hitch } => {
                Action::ServeLate { worker, request, nth, hitch: hitched(hitch)? }
            }
            Self::Pause { worker } => Action::Pause { worker },
            Self::Resume { worker } => Action::Resume { worker },
            Self::Skew { worker, seconds } => Action::Skew { worker, seconds },
            Self::Tidy {} => Action::Tidy {},
            Self::Report { ref branch, attempt, nth, result } => {
                Action::Report { branch: name(branch)?, attempt, nth, result }
            }
            Self::Repeat { ref branch, attempt } => {
                Action::Repeat { branch: name(branch)?, attempt }
            }
            Self::Wait { seconds } => Action::Wait { seconds },
            Self::Collect {} => Action::Collect {},
        })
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

    /// The kind of fault that this step is, if it is one.
    pub fn fault(&self) -> Option<Fault> {
        Some(match self {
            Self::Serve { hitch: Some(InjectedFault::Tear { .. }), .. }
            | Self::ServeLate { hitch: Some(InjectedFault::Tear { .. }), .. } => Fault::Tear,
            Self::Serve { hitch: Some(InjectedFault::Killed { .. }), .. } => {
                Fault::CrashInTransaction
            }
            Self::Serve { hitch: Some(InjectedFault::Locked), .. } => Fault::LeftOverLock,
            Self::Serve { hitch: Some(InjectedFault::StoreDown), .. } => Fault::StoreDown,
            Self::Serve { hitch: Some(InjectedFault::RateLimit), .. } => Fault::RateLimit,
            Self::Serve { hitch: Some(InjectedFault::Refused), .. } => Fault::Refusal,
            Self::Serve { reply: Reply::Lost, request, .. } if request.writes_row() => {
                Fault::LostCommitReply
            }
            Self::Serve { reply: Reply::Lost, .. } => Fault::LostReply,
            Self::Serve { reply: Reply::Held, .. } => Fault::LateReply,
            Self::LoseRequest { partition: true, .. } => Fault::Partition,
            Self::LoseRequest { .. } => Fault::LostRequest,
            Self::TimeOut { .. } => Fault::Timeout,
            Self::ServeLate { .. } => Fault::LateRequest,
            Self::Crash { .. } => Fault::Crash,
            Self::Pause { .. } => Fault::PausedWorker,
            Self::Skew { .. } => Fault::ClockSkew,
            Self::Report { result: Conclusion::Flake, .. } => Fault::FlakyCheck,
            Self::Report { result: Conclusion::Cancelled, .. } => Fault::CancelledCheck,
            Self::Repeat { .. } => Fault::RepeatedNotification,
            Self::Collect {} => Fault::GarbageCollection,
            _ => return None,
        })
    }
}

/// A kind of fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
#[allow(missing_docs, reason = "`Action::fault` defines each")]
#[non_exhaustive]
pub enum Fault {
    Crash,
    CrashInTransaction,
    PausedWorker,
    LostRequest,
    Timeout,
    LateRequest,
    LostReply,
    LateReply,
    Partition,
    StoreDown,
    LostCommitReply,
    Tear,
    LeftOverLock,
    ClockSkew,
    RateLimit,
    FlakyCheck,
    CancelledCheck,
    RepeatedNotification,
    GarbageCollection,
    Refusal,
}
