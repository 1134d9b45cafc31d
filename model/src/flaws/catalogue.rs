//! The list of flaws, each with the property it breaks and the bounds that expose it.

use serde::{Deserialize, Serialize};
use stackwright_core::{Host, Method};
use strum::{Display, EnumIter, EnumMessage, EnumString, IntoEnumIterator, IntoStaticStr};

use super::Switch;
use crate::bounds::{Bounds, Model};
use crate::property::Property;

/// A design that lacks one safeguard. Each variant's doc is the summary that users see.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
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
pub enum Flaw {
    /// Moves the branches one at a time.
    PushLoop,
    /// Takes some of the branches at their new tips for a receipt.
    SubsetReceipt,
    /// Takes a stale branch at any tip for a receipt.
    AnyStaleReceipt,
    /// Force-pushes without a lease.
    NoLease,
    /// Rebases again on every retry.
    RebaseOnRetry,
    /// Checks the pins, then rebases without leasing them.
    UnguardedRewrite,
    /// Leases the pins' tips but not their ticket.
    ReusablePins,
    /// Publishes with branch leases alone.
    NoOutcomeRef,
    /// Gives up on a publish without sealing it.
    NoSeal,
    /// Gives up on a torn publish.
    NoRollForward,
    /// Writes the row whatever its version.
    BlindRowWrite,
    /// Lets the publish create the outcome ref, so clean-up reopens the way.
    UnarmedOutcome,
    /// Believes the outcome ref on a host that can tear.
    TrustOutcomeRef,
    /// Accepts a receipt that leaves out the outcome ref.
    BareReceipt,
    /// Repairs a tear without leasing the outcome ref.
    NoClose,
    /// Checks permission only at admission.
    AuthorizeOnce,
    /// Takes an unanswered landing for a failed one.
    FailOnTimeout,
    /// Follows the stack's current order instead of the frozen plan.
    LivePlan,
    /// Lands a batch with branch leases alone.
    NoBatchOutcome,
    /// Supersedes a landing without sealing it.
    SupersedeUnsealed,
    /// Lands on any base that it can fast-forward.
    FastForwardOnly,
    /// Lands without leasing the members' heads.
    UnverifiedHeads,
    /// Reads the checks of whatever is on the staging branch.
    ChecksByBranch,
    /// Confirms a red result by reading it again.
    ChecksIgnoreAttempt,
    /// Ejects after one red result.
    NoConfirm,
    /// Assumes that the base is green.
    NoBaseTest,
    /// Checks each half of a red batch on its own.
    BisectHalves,
    /// Lets a job and a queue entry hold the same pull request.
    NoExclusion,
    /// Completes a stack merge after its first layer.
    EarlyCompletion,
    /// Ends a batch without telling the queue.
    NoSettle,
    /// Blames the oldest entry for any conflict.
    EjectTheFirst,
    /// Removes every member when one changes.
    RemoveAll,
    /// Ends every repair as diverged.
    AlwaysDiverge,
    /// Overlooks a cancellation.
    IgnoreCancel,
    /// Overlooks which branch a pull request targets.
    IgnoreRetarget,
    /// Overlooks a merged layer above an open one.
    IgnoreMergeOrder,
    /// Completes a restack without waiting for its checks.
    NoWait,
    /// Records no version of the branches that moved.
    NoReconcile,
    /// Works on a stack merge without reserving a backoff.
    NoBackoff,
    /// Moves the local branches without leasing them.
    ForcedFollow,
    /// Moves the other local branches when one has moved.
    FollowTheRest,
    /// Lands by rebase and leaves the heads where they were.
    StrandedHeads,
    /// Publishes a stack that has not changed.
    EmptyPublish,
    /// Lands every commit that the base lacks, whoever's it is.
    WholeBranches,
    /// Builds a squash on the commit that the branch started from, and not on the base's tip.
    SquashOnOldBase,
    /// Lands an entry whose parent has left the queue.
    OrphansLand,
    /// Records a change as merged because the base reaches it, though it was reverted.
    RevertedIsMerged,
    /// Ejects an entry for a conflict with one that has not landed.
    EjectOnClash,
    /// Keeps the commits that a lower layer has squashed.
    IgnoresRewrites,
    /// Drops the commits that a lower layer has handed up.
    ResetIsRewrite,
    /// Copies a commit that was purged from the trunk into a layer.
    CopiesPurged,
    /// Moves the heads in one push with the base, on a forge that must see them move first.
    HeadsWithBase,
    /// Leaves a head at its staged commit after a landing that did not happen.
    NoRestore,
    /// Lands a batch that was built on one which then failed.
    LandsOnFailedParent,
    /// Ejects an entry for a failure on a base that has not come to be.
    EarlyVerdict,
    /// Ejects an entry for a conflict with a batch that has not landed.
    ConflictOnSpeculation,
    /// Keeps a batch's green result when it is built again on another base.
    GreenReused,
    /// Lands past a suspect before that is confirmed.
    OvertakesSuspect,
    /// Leaves the base red if another entry keeps the fix's batch red.
    NoRescue,
    /// Lands while the queue is paused.
    IgnorePause,
}

impl Flaw {
    /// Every flaw.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::iter()
    }

    /// The flaws that together make the published designs.
    pub fn published() -> impl Iterator<Item = Self> {
        use Flaw::*;
        let restack = [UnguardedRewrite, NoOutcomeRef, NoSeal, NoRollForward, BareReceipt];
        let queue = [
            NoBatchOutcome,
            SupersedeUnsealed,
            FastForwardOnly,
            UnverifiedHeads,
            NoConfirm,
            NoBaseTest,
        ];
        restack.into_iter().chain(queue)
    }

    /// What it does, in a sentence.
    pub fn summary(self) -> &'static str {
        self.get_documentation().unwrap_or_default()
    }

    /// The property that it must be seen to break.
    pub fn property(self) -> Property {
        match self {
            Self::PushLoop | Self::NoRollForward | Self::TrustOutcomeRef => Property::NoHalfPublish,
            Self::SubsetReceipt | Self::AnyStaleReceipt => Property::ReceiptIsExact,
            Self::NoLease => Property::NoLostPush,
            Self::RebaseOnRetry | Self::UnguardedRewrite | Self::ReusablePins => {
                Property::RebaseOnce
            }
            Self::NoOutcomeRef => Property::PublishAtMostOnce,
            Self::NoSeal | Self::UnarmedOutcome | Self::BareReceipt | Self::NoClose => {
                Property::QuietAfterEnd
            }
            Self::BlindRowWrite => Property::TerminalIsFinal,
            Self::AuthorizeOnce | Self::IgnorePause => Property::ValidAtDecision,
            Self::FailOnTimeout | Self::SupersedeUnsealed => Property::MergedIffLanded,
            Self::LivePlan => Property::MergesPlannedPrefix,
            Self::NoBatchOutcome => Property::LandsAtMostOnce,
            Self::FastForwardOnly | Self::LandsOnFailedParent => Property::LandsOnPinnedBase,
            Self::OvertakesSuspect => Property::LandsInOrder,
            Self::UnverifiedHeads => Property::LandsCurrentHeads,
            Self::ChecksByBranch | Self::GreenReused => Property::LandsOnlyGreen,
            Self::ChecksIgnoreAttempt
            | Self::NoConfirm
            | Self::NoBaseTest
            | Self::EjectOnClash
            | Self::EarlyVerdict
            | Self::ConflictOnSpeculation
            | Self::EjectTheFirst => Property::EjectIsJustified,
            Self::BisectHalves | Self::NoRescue => Property::ComesToRest,
            Self::NoExclusion => Property::OneOwnerPerPr,
            Self::EarlyCompletion => Property::CompletedMeansMerged,
            Self::NoSettle => Property::EntriesEndRightly,
            Self::RemoveAll | Self::AlwaysDiverge => Property::EndingHasCause,
            Self::IgnoreCancel => Property::CancelIsHeeded,
            Self::IgnoreRetarget | Self::IgnoreMergeOrder => Property::ChangeIsHeeded,
            Self::NoWait => Property::ChecksAreHeeded,
            Self::NoReconcile => Property::RecordsWhatMoved,
            Self::NoBackoff => Property::RetriesArePaced,
            Self::StrandedHeads | Self::HeadsWithBase | Self::NoRestore => {
                Property::HeadsFollowLanding
            }
            Self::EmptyPublish => Property::NoIdleWork,
            Self::WholeBranches
            | Self::SquashOnOldBase
            | Self::OrphansLand
            | Self::RevertedIsMerged => Property::LandsWhatWasQueued,
            Self::IgnoresRewrites | Self::ResetIsRewrite | Self::CopiesPurged => {
                Property::RestackKeepsChanges
            }
            Self::ForcedFollow | Self::FollowTheRest => Property::LocalBranchesFollow,
        }
    }

    /// Small bounds within which it breaks its property.
    pub fn bounds(self) -> Bounds {
        use Host::{Atomic, Unfenced};
        use Model::{Chain, Combined, Content, Merge, Queue, Restack, Undo};
        // The counts are of branches, workers, faults, pushes and events.
        let (model, host, [branches, workers, faults, pushes, events]) = match self {
            Self::PushLoop => (Restack, Atomic, [2, 1, 0, 0, 0]),
            Self::SubsetReceipt => (Restack, Atomic, [2, 1, 1, 1, 0]),
            Self::AnyStaleReceipt | Self::NoLease | Self::EmptyPublish => {
                (Restack, Atomic, [1, 1, 0, 1, 0])
            }
            Self::RebaseOnRetry | Self::UnguardedRewrite => (Restack, Atomic, [2, 1, 1, 0, 0]),
            Self::ReusablePins => (Restack, Atomic, [1, 2, 1, 0, 1]),
            Self::NoOutcomeRef => (Restack, Atomic, [1, 1, 1, 1, 0]),
            Self::NoSeal | Self::UnarmedOutcome => (Restack, Atomic, [2, 1, 1, 0, 1]),
            Self::NoRollForward | Self::TrustOutcomeRef => (Restack, Unfenced, [2, 1, 1, 0, 0]),
            Self::BlindRowWrite => (Restack, Atomic, [2, 2, 0, 0, 1]),
            Self::BareReceipt | Self::NoClose => (Restack, Unfenced, [1, 1, 2, 1, 0]),
            Self::AuthorizeOnce => (Restack, Atomic, [2, 1, 0, 0, 1]),
            Self::FailOnTimeout => (Merge, Atomic, [1, 1, 1, 0, 0]),
            Self::LivePlan => (Merge, Atomic, [2, 1, 0, 0, 1]),
            Self::NoBatchOutcome => (Queue, Atomic, [1, 1, 1, 1, 0]),
            Self::SupersedeUnsealed => (Queue, Atomic, [1, 1, 1, 0, 1]),
            Self::FastForwardOnly | Self::UnverifiedHeads => (Queue, Atomic, [1, 1, 0, 1, 0]),
            Self::ChecksByBranch => (Queue, Atomic, [2, 1, 1, 0, 0]),
            Self::ChecksIgnoreAttempt | Self::NoConfirm => (Queue, Atomic, [1, 1, 0, 0, 1]),
            Self::NoBaseTest => (Queue, Atomic, [1, 1, 0, 0, 0]),
            Self::BisectHalves | Self::NoRescue => (Queue, Atomic, [2, 1, 0, 0, 0]),
            Self::LandsOnFailedParent
            | Self::EarlyVerdict
            | Self::ConflictOnSpeculation
            | Self::GreenReused
            | Self::OvertakesSuspect => (Chain, Atomic, [2, 1, 0, 0, 0]),
            Self::IgnorePause => (Chain, Atomic, [1, 1, 0, 0, 1]),
            Self::NoExclusion => (Combined, Atomic, [2, 1, 0, 0, 0]),
            Self::EarlyCompletion => (Merge, Atomic, [2, 1, 0, 0, 0]),
            Self::NoSettle | Self::StrandedHeads => (Queue, Atomic, [1, 1, 0, 0, 0]),
            Self::EjectTheFirst => (Queue, Atomic, [2, 1, 0, 0, 0]),
            Self::RemoveAll => (Queue, Atomic, [2, 1, 0, 1, 0]),
            Self::AlwaysDiverge => (Restack, Unfenced, [2, 1, 1, 0, 0]),
            Self::IgnoreCancel => (Restack, Atomic, [1, 1, 0, 0, 1]),
            Self::IgnoreRetarget | Self::IgnoreMergeOrder => (Merge, Atomic, [2, 1, 0, 0, 1]),
            Self::NoWait | Self::NoReconcile => (Restack, Atomic, [1, 1, 0, 0, 0]),
            Self::NoBackoff => (Merge, Atomic, [1, 1, 0, 0, 0]),
            Self::WholeBranches
            | Self::SquashOnOldBase
            | Self::OrphansLand
            | Self::EjectOnClash => (Content, Atomic, [2, 1, 0, 0, 0]),
            Self::RevertedIsMerged | Self::ResetIsRewrite | Self::CopiesPurged => {
                (Content, Atomic, [2, 1, 0, 1, 0])
            }
            Self::IgnoresRewrites => (Content, Atomic, [2, 1, 0, 2, 0]),
            Self::HeadsWithBase => (Queue, Unfenced, [1, 1, 0, 0, 0]),
            Self::NoRestore => (Queue, Unfenced, [1, 1, 0, 1, 0]),
            Self::ForcedFollow => (Undo, Unfenced, [1, 1, 0, 1, 0]),
            Self::FollowTheRest => (Undo, Unfenced, [2, 1, 0, 1, 0]),
        };
        // Landing by merge leaves the heads where they are, so one reset undoes a whole landing.
        let method = if self == Self::NoBatchOutcome { Method::Merge } else { Method::Rebase };
        Bounds {
            model,
            host: Some(host),
            method,
            layers: branches,
            prs: branches,
            // Only a batch of the older kind goes on past a green half.
            slots: if self == Self::BisectHalves { 0 } else { Bounds::of(model).slots },
            workers,
            faults,
            pushes,
            events,
            heads_first: matches!(self, Self::HeadsWithBase | Self::NoRestore),
        }
    }

    /// Its own switch, and those that turn off the safeguards which would hide it.
    pub(super) fn switches(self) -> &'static [Switch] {
        use Switch::*;
        match self {
            Self::PushLoop => &[PushLoop],
            Self::SubsetReceipt => &[SubsetReceipt, PublishWithoutOutcome, RestackWithoutSeal],
            Self::AnyStaleReceipt => &[AnyStaleReceipt, PublishWithoutOutcome, RestackWithoutSeal],
            Self::NoLease => &[NoLease],
            Self::RebaseOnRetry => &[RebaseOnRetry],
            Self::UnguardedRewrite => &[UnguardedRewrite],
            Self::ReusablePins => &[ReusablePins],
            Self::NoOutcomeRef => &[PublishWithoutOutcome, BareReceipt, RestackWithoutSeal],
            Self::NoSeal => &[RestackWithoutSeal],
            Self::NoRollForward => &[NoRollForward],
            Self::UnarmedOutcome => &[UnarmedOutcome],
            Self::TrustOutcomeRef => &[TrustOutcomeRef],
            Self::BareReceipt => &[BareReceipt],
            Self::NoClose => &[NoClose],
            Self::AuthorizeOnce => &[AuthorizeOnce],
            Self::FailOnTimeout => &[FailOnTimeout],
            Self::LivePlan => &[LivePlan],
            Self::NoBatchOutcome => &[LandWithoutOutcome, BatchWithoutSeal],
            Self::SupersedeUnsealed => &[BatchWithoutSeal],
            Self::FastForwardOnly => &[FastForwardOnly],
            Self::UnverifiedHeads => &[UnverifiedHeads],
            Self::HeadsWithBase => &[HeadsWithBase],
            Self::NoRestore => &[NoRestore],
            Self::ChecksByBranch => &[ChecksByBranch],
            Self::ChecksIgnoreAttempt => &[ChecksIgnoreAttempt],
            Self::NoConfirm => &[NoConfirm],
            Self::NoBaseTest => &[NoBaseTest],
            Self::BisectHalves => &[BisectHalves],
            Self::EarlyCompletion => &[EarlyCompletion],
            Self::NoSettle => &[NoSettle],
            Self::EjectTheFirst => &[EjectTheFirst],
            Self::RemoveAll => &[RemoveAll],
            Self::AlwaysDiverge => &[AlwaysDiverge],
            Self::IgnoreCancel => &[IgnoreCancel],
            Self::IgnoreRetarget => &[IgnoreRetarget],
            Self::IgnoreMergeOrder => &[IgnoreMergeOrder],
            Self::NoWait => &[NoWait],
            Self::NoReconcile => &[NoReconcile],
            Self::NoBackoff => &[NoBackoff],
            Self::ForcedFollow => &[ForcedFollow],
            Self::FollowTheRest => &[FollowTheRest],
            Self::StrandedHeads => &[StrandedHeads],
            Self::EmptyPublish => &[EmptyPublish],
            Self::WholeBranches => &[WholeBranches],
            Self::SquashOnOldBase => &[SquashOnOldBase],
            Self::OrphansLand => &[OrphansLand],
            Self::RevertedIsMerged => &[RevertedIsMerged],
            Self::EjectOnClash => &[EjectOnClash],
            Self::LandsOnFailedParent => &[LandsOnFailedParent],
            Self::EarlyVerdict => &[EarlyVerdict],
            Self::ConflictOnSpeculation => &[ConflictOnSpeculation],
            Self::GreenReused => &[GreenReused],
            Self::OvertakesSuspect => &[OvertakesSuspect],
            Self::NoRescue => &[NoRescue],
            Self::IgnorePause => &[IgnorePause],
            // These change the store, or the reflogs that a restack reads, and not the protocol.
            Self::BlindRowWrite
            | Self::NoExclusion
            | Self::IgnoresRewrites
            | Self::ResetIsRewrite
            | Self::CopiesPurged => &[],
        }
    }
}
