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
    /// On an atomic host, a layer or a queue entry lands at most once, in one batch or in several.
    LandsAtMostOnce,
    /// An ended batch or layer is recorded as merged exactly when it landed, unless a reset erased
    /// the landing on an unfenced host.
    MergedIffLanded,
    /// An ejected entry does not apply to the base, or turns a green prefix red, or the checks flaked twice on
    /// the very commit that ends with it. What it is judged on has landed.
    EjectIsJustified,
    /// The layers that land are a prefix of the plan frozen at admission.
    MergesPlannedPrefix,
    /// No pull request has two active owners.
    OneOwnerPerPr,
    /// The pass that publishes or lands has itself read permission, open state and required
    /// checks, and they held. A batch has also read that it is neither paused nor behind another.
    ValidAtDecision,
    /// A stack merge completes only when every layer that was asked for has merged.
    CompletedMeansMerged,
    /// When a batch ends, each entry is merged, ejected or removed just as the batch says, and
    /// otherwise keeps its place unless it was withdrawn.
    EntriesEndRightly,
    /// A job gives up, stops, diverges, blocks, starts again or removes an entry only for a reason
    /// that is true, and names the branches that it is true of.
    EndingHasCause,
    /// A pass over a cancelled job gives it up, unless its outcome is being decided or is decided.
    CancelIsHeeded,
    /// A pass gives up its work when it reads that permission is lost, that the stack is unhealthy,
    /// or that a head, a pull request, the base or the required checks have changed.
    ChangeIsHeeded,
    /// A job waits for its checks until they end or pass their deadline, and no longer.
    ChecksAreHeeded,
    /// A restack keeps the commits of, and then records, one version for each branch that it moved.
    RecordsWhatMoved,
    /// A stack merge reserves a backoff before each pass, and lands one layer in a sweep.
    RetriesArePaced,
    /// Local branches follow only a completed publish: once, all or none, and never over someone's
    /// commit. They do follow unless one of them has moved or the job is cancelled.
    LocalBranchesFollow,
    /// A landing by rebase or squash moves each head that it may write to its landed commit, and no
    /// landing moves any other. Where the forge needs it, a head moves first, and is put back if the
    /// base does not follow.
    HeadsFollowLanding,
    /// A job writes no row that is unchanged, and starts no publish, landing or notice that is empty.
    NoIdleWork,
    /// A landing changes the base by exactly the own work of the entries that are recorded as merged,
    /// each with or after those that it is built on.
    LandsWhatWasQueued,
    /// Entries of one priority land in the order in which they were queued, unless one is ejected.
    /// Only a parent goes ahead with its child, and only a fix for a red base goes ahead by itself.
    LandsInOrder,
    /// Each layer's own work is still in that layer, or is already beneath it, and the layer gains
    /// nothing else.
    RestackKeepsChanges,
    /// Left alone, the system stops, with every job ended, no lock or private ref left, and each
    /// queue empty or blocked for good reason.
    ComesToRest,
    /// The property that was added to this design holds.
    Custom,
    // Only free runs judge the rest.
    /// A landing moves no long-lived branch but its base.
    SparesLongLived,
    /// A branch is never queued unasked, or at a head older than that of its previous entry.
    EntriesAreCurrent,
    /// At rest, no pull request that has left the queue shows as waiting in it.
    StatusIsTrue,
    /// At rest on GitHub, each pull request's state, status, label and comments say what became of it, once.
    PullsTellTheTruth,
    /// An undo is one that somebody asked for. It finds the commits that it needs, and puts local
    /// branches back where the restack found them.
    UndoRestores,
    /// A command does what was asked, or is refused for a reason that is true.
    RequestsAreHonoured,
    /// Hooks are told of every branch that a job has moved, and of nothing else.
    HooksAreTold,
    /// A process neither spins, nor sleeps on work that is due, nor tries again without cause.
    WorkIsPaced,
    /// A process runs only its own share of the jobs, and each under the check that belongs to it.
    KeepsToItsShare,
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
    /// Local branches follow a publish.
    LocalBranchesFollowed,
    /// An undo completes.
    UndoCompletes,
    /// A batch lands that was built on one which had not.
    ChainLands,
    /// A batch lands that was built without a suspect ahead of it.
    PassesASuspect,
    /// A batch makes way because of the one ahead.
    ChainBreaks,
    /// A fix lands from among the members of a batch that stays red.
    BaseRescued,
    /// A commit that passed in one batch lands in another, with the entries of a red one before it.
    GreenInherited,
}

const _: () = assert!((Property::Custom as u32) < u64::BITS, "each property needs a bit");

/// The properties that steps broke, and the `sometimes` properties that they showed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Findings {
    pub(crate) broken: u64,
    pub(crate) seen: u64,
}

impl Findings {
    /// Notes that `property` is broken unless it `holds`.
    pub fn require(&mut self, property: Property, holds: bool) {
        self.broken |= u64::from(!holds) << property as u32;
    }

    pub(crate) fn note(&mut self, sometimes: Sometimes, happened: bool) {
        self.seen |= u64::from(happened) << sometimes as u32;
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
