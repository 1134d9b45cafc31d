//! The properties' names and wording.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::BitOrAssign;

use parking_lot::Mutex;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use strum::{
    Display, EnumDiscriminants, EnumIter, EnumMessage, EnumString, IntoEnumIterator, IntoStaticStr,
};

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
    EnumDiscriminants,
    EnumIter,
    EnumMessage,
    EnumString,
)]
#[strum(serialize_all = "kebab-case")]
#[strum_discriminants(name(Kind), vis(pub(crate)), derive(IntoStaticStr))]
#[strum_discriminants(strum(serialize_all = "kebab-case"))]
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
    // Only free runs judge these, as far as `KeepsToItsShare`.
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
    /// A trace ends as its `expect` says.
    AsExpected,
    /// Each property that was added to this design without a name holds.
    Custom,
    /// The property that was added to a design under this name.
    #[strum(disabled)]
    Own(&'static str),
}

impl Property {
    /// The built-in properties that searches, replays and runs in step with the model judge.
    pub fn of_the_model() -> impl Iterator<Item = Self> {
        Self::iter().take_while(|&property| property != Self::SparesLongLived)
    }

    /// The built-in properties that free runs judge, which is all of them.
    pub fn of_free_runs() -> impl Iterator<Item = Self> {
        Self::iter().take_while(|&property| property != Self::AsExpected)
    }

    /// Whether it was added to a design.
    pub fn is_own(self) -> bool {
        matches!(self, Self::Custom | Self::Own(_))
    }

    /// What it promises, in plain words.
    pub fn wording(self) -> String {
        let own = "The property that was added to this design under this name holds.";
        self.get_documentation().unwrap_or(own).trim().replace('\n', " ")
    }

    /// Its bit in [`Findings`].
    pub(crate) fn bit(self) -> u64 {
        1 << Kind::from(self) as u32
    }
}

/// A copy of a property's name that lasts, so that a [`Property`] can be `Copy`.
pub(crate) fn intern(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock();
    let lasting = names.get(name).copied().unwrap_or_else(|| String::from(name).leak());
    names.insert(lasting);
    lasting
}

/// Whether a name is fit for a file, a terminal and a page.
pub(crate) fn is_plain_name(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
}

impl From<Property> for &'static str {
    fn from(property: Property) -> Self {
        if let Property::Own(name) = property { name } else { Kind::from(property).into() }
    }
}

impl fmt::Display for Property {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad((*self).into())
    }
}

impl Serialize for Property {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str((*self).into())
    }
}

impl<'de> Deserialize<'de> for Property {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        match name.parse() {
            Ok(built_in) => Ok(built_in),
            Err(_) if is_plain_name(&name) => Ok(Self::Own(intern(&name))),
            Err(_) => Err(serde::de::Error::custom(format!("no property is called {name:?}"))),
        }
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

const _: () = assert!((Kind::Own as u32) < u64::BITS, "each property needs a bit");

/// The built-in properties that steps broke, and the `sometimes` properties that they showed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Findings {
    pub(crate) broken: u64,
    pub(crate) seen: u64,
}

impl Findings {
    /// Notes that `property` is broken unless it `holds`.
    pub fn require(&mut self, property: Property, holds: bool) {
        self.broken |= if holds { 0 } else { property.bit() };
    }

    pub(crate) fn note(&mut self, sometimes: Sometimes, happened: bool) {
        self.seen |= u64::from(happened) << sometimes as u32;
    }

    /// Whether this property was broken.
    pub fn breaks(self, property: Property) -> bool {
        self.broken & property.bit() != 0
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
