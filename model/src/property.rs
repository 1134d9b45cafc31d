//! The properties' names and wording.

use std::ops::BitOrAssign;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumMessage, EnumString, IntoEnumIterator, IntoStaticStr};

/// Something that must always hold. Each variant's doc is the wording that users see.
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
pub enum Property {
    /// A job has moved all of its changed branches or none, unless the host itself tore the
    /// publish. A tear outlives the job only if someone pushed after it.
    NoHalfPublish,
    /// A stale answer counts as success only if it lists exactly the changed branches, each at its
    /// new tip.
    ReceiptIsExact,
    /// A job overwrites only the tips that it pinned.
    NoLostPush,
    /// A job applies at most one rewrite.
    RebaseOnce,
    /// On an atomic host, a job moves each branch at most once.
    PublishAtMostOnce,
    /// A job that is reconciling or completed has moved every changed branch.
    SuccessMeansPublished,
    /// A stale, failed or cancelled job has left no branch on a tip of its making.
    FailureMeansUntouched,
    /// Once a job's ending is decided, it moves no branch.
    QuietAfterEnd,
    /// No worker changes a terminal state.
    TerminalIsFinal,
    /// A commit lands only after that very commit passed its checks.
    LandsOnlyGreen,
    /// A landing replaces exactly the base that was pinned.
    LandsOnPinnedBase,
    /// The heads that land are current: at that instant on an atomic host, otherwise when last read.
    LandsCurrentHeads,
    /// On an atomic host, a batch or layer lands at most once.
    LandsAtMostOnce,
    /// An ended batch or layer is recorded as merged exactly when it landed, unless a reset erased
    /// the landing on an unfenced host.
    MergedIffLanded,
    /// With at most one flake, an entry ejected for its checks turns a green prefix red.
    EjectIsJustified,
    /// The layers that land are a prefix of the plan frozen at admission.
    MergesPlannedPrefix,
    /// No pull request has two active owners.
    OneOwnerPerPr,
    /// The pass that publishes or lands has itself read permission, open state and required
    /// checks, and they held.
    ValidAtDecision,
    /// Left alone, the system stops, with every job ended, no lock or private ref left, and each
    /// queue empty or blocked for good reason.
    ComesToRest,
    /// The property that was added to this design holds.
    Custom,
}

impl Property {
    /// What it promises, in plain words.
    pub fn wording(self) -> String {
        self.get_documentation().unwrap_or_default().trim().replace('\n', " ")
    }
}

/// Something that must be able to happen, or else a search that passes proves little.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    EnumIter,
    EnumString,
    IntoStaticStr,
)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Sometimes {
    /// A restack or a stack merge completes.
    EndsCompleted,
    /// A restack ends as `stale_refs`.
    EndsStaleRefs,
    /// A restack fails.
    EndsFailed,
    /// A restack is cancelled.
    EndsCancelled,
    /// A restack diverges.
    EndsDiverged,
    /// A stack merge stops.
    EndsStopped,
    /// A batch merges.
    ReachesMerged,
    /// A batch ejects an entry.
    ReachesEjected,
    /// A batch is superseded.
    ReachesSuperseded,
    /// A batch blocks.
    ReachesBlocked,
    /// A retry finds a receipt.
    ReceiptAccepted,
    /// Only the seal stops a late publish or landing.
    SealBlocksPublish,
    /// A seal finds `published`.
    SealLoses,
    /// A tear is rolled forward.
    TearRecovered,
    /// An outdated row write fails.
    ZombieRefused,
    /// A confirmation turns green.
    FlakeForgiven,
}

/// The properties that steps broke, and the `sometimes` properties that they showed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Findings {
    pub(crate) broken: u32,
    pub(crate) seen: u32,
}

impl Findings {
    /// Notes that `property` is broken unless it `holds`.
    pub fn require(&mut self, property: Property, holds: bool) {
        self.broken |= u32::from(!holds) << property as u32;
    }

    pub(crate) fn note(&mut self, sometimes: Sometimes, happened: bool) {
        self.seen |= u32::from(happened) << sometimes as u32;
    }

    /// Whether this property was broken.
    pub fn breaks(self, property: Property) -> bool {
        self.broken >> property as u32 & 1 == 1
    }

    /// The properties that were broken.
    pub fn broken(self) -> impl Iterator<Item = Property> {
        Property::iter().filter(move |&property| self.breaks(property))
    }

    /// The `sometimes` properties that were shown.
    pub fn seen(self) -> impl Iterator<Item = Sometimes> {
        Sometimes::iter().filter(move |&sometimes| self.seen >> sometimes as u32 & 1 == 1)
    }
}

impl BitOrAssign for Findings {
    fn bitor_assign(&mut self, other: Self) {
        self.broken |= other.broken;
        self.seen |= other.seen;
    }
}
