//! The node's flaws. Each distorts the calls on a port, so the shipped crates have no switch for it.

use serde::{Deserialize, Serialize};
use stackwright_model::Property;
use strum::{Display, EnumIter, EnumMessage, EnumString, IntoStaticStr};

/// A safeguard to take out of the node. Each variant's doc is the summary that users see.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumIter,
    EnumMessage,
    EnumString,
    IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum NodeFlaw {
    /// Deletes the outcome ref when a remote refuses the seal.
    SealBecomesDelete,
    /// Records the local branches that have unpushed work in a second write, after admission.
    LocalTipsLate,
    /// Moves the local branches one at a time.
    FollowOneByOne,
    /// Takes a restack that reverses an earlier one for an undo.
    InferredUndo,
    /// Keeps nothing from garbage collection for an undo.
    KeepsNothing,
    /// Publishes a local branch over commits that it never held.
    NoReflogCheck,
    /// Moves a long-lived branch to its landed commit.
    RewritesLongLived,
    /// Runs a job with no check in a process that has none of its own.
    CheckOfTheProcess,
    /// Queues the head in a list of pull requests, however old the list is.
    StaleIntake,
    /// Replaces a branch's entry without comparing it to the one that was seen.
    BlindRequeue,
    /// Leaves a "pending" status that overwrote an entry's last word.
    StatusUncorrected,
    /// Never sweeps a batch's staging branch.
    StagingUnswept,
    /// Never sweeps the private refs of jobs that have ended.
    PinsUnswept,
    /// Never deletes an outcome ref that is among the branches.
    OutcomeUnlisted,
    /// Never tries a landing again that a forge has refused.
    NoRetry,
    /// Reads a job without its cancellation.
    CancelUnread,
    /// Leaves the copy of a comment that a race or a late request has made.
    CopiesKept,
    /// Gives no status to a labelled pull request that lacks something.
    WaitUnshown,
    /// Takes a layer that the remote has deleted for one that has landed.
    GoneMeansLanded,
    /// Syncs a layer without taking in the commits of its copy on the remote.
    NothingTakenIn,
    /// Logs the undo of a sync as any other move, so the commits that it took back look given up.
    UndoUnmarked,
    /// Moves a layer together with the commits of the one that it was on.
    ParentComesAlong,
    /// Keeps no record of the commit of a remote's trunk that it puts a stack on.
    TrunkUnnoted,
}

impl NodeFlaw {
    /// The property that it breaks.
    pub fn property(self) -> Property {
        match self {
            Self::SealBecomesDelete => Property::NoHalfPublish,
            Self::LocalTipsLate | Self::FollowOneByOne => Property::LocalBranchesFollow,
            Self::InferredUndo | Self::KeepsNothing => Property::UndoRestores,
            Self::NoReflogCheck | Self::NothingTakenIn | Self::UndoUnmarked => Property::NoLostPush,
            Self::GoneMeansLanded | Self::ParentComesAlong | Self::TrunkUnnoted => {
                Property::RestackKeepsChanges
            }
            Self::RewritesLongLived => Property::SparesLongLived,
            Self::CheckOfTheProcess => Property::LandsOnlyGreen,
            Self::StaleIntake | Self::BlindRequeue => Property::EntriesAreCurrent,
            Self::StatusUncorrected => Property::StatusIsTrue,
            Self::CopiesKept | Self::WaitUnshown => Property::PullsTellTheTruth,
            Self::StagingUnswept | Self::PinsUnswept | Self::OutcomeUnlisted | Self::NoRetry => {
                Property::ComesToRest
            }
            Self::CancelUnread => Property::CancelIsHeeded,
        }
    }

    /// What it does, in a sentence.
    pub fn summary(self) -> &'static str {
        self.get_documentation().unwrap_or_default().trim()
    }
}
