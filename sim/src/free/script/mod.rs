//! The record of a free run: what there is, what people do, and which calls go wrong.

mod text;
mod validity;

use std::fmt;

use serde::{Deserialize, Serialize};
use stackwright_core::{Method, Millis};
use stackwright_model::{Flaw, Property, Selection};
use strum::{EnumCount, EnumIter, IntoStaticStr};

pub use text::InvalidFreeTrace;

use super::NodeFlaw;

pub(super) const FORMAT: u32 = 1;

pub(super) const TRUNK: &str = "main";

fn is_zero(count: &u8) -> bool {
    *count == 0
}

/// A free run that replays without its seed. It displays as the text of its file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct FreeTrace {
    #[serde(rename = "stackwright-free-run")]
    pub(super) format: u32,
    /// The safeguards that were taken out of the protocols.
    #[serde(default)]
    pub flaws: Vec<Flaw>,
    /// Those that were taken out of the node.
    #[serde(default)]
    pub node_flaws: Vec<NodeFlaw>,
    /// The property that it breaks, if any.
    #[serde(default)]
    pub violates: Option<Property>,
    /// The properties that count, if not the usual ones.
    #[serde(default)]
    pub judged: Selection,
    /// Seeds madsim's scheduler, and the time that each call takes.
    pub(super) schedule: u64,
    pub(super) setting: Setting,
    pub(super) acts: Vec<Act>,
    pub(super) faults: Vec<Injection>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct Setting {
    /// Whether the nodes serve a hosted forge. Otherwise they work in a clone of the remote.
    pub(super) hosted: bool,
    /// Whether that forge is the fake GitHub, behind the shipped adapter.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) github: bool,
    /// How far each node's clock is ahead, in seconds.
    pub(super) nodes: Vec<i32>,
    /// How many of them, from the first, come back after the faults have stopped.
    pub(super) survivors: u8,
    pub(super) method: Method,
    pub(super) batch: u8,
    /// How many slots a base has besides its first.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(super) spare_slots: u8,
    /// Whether passes are journalled, which is much of the store's work.
    pub(super) journal: bool,
    /// Whether the check is waived.
    pub(super) unchecked: bool,
    /// Whether the second node is told of no check, and so only watches.
    pub(super) watcher: bool,
    /// Whether a `pre-rebase` hook refuses every restack.
    pub(super) hook: bool,
    /// A stack on the trunk, bottom first.
    pub(super) layers: Vec<Branch>,
    /// Branches that each start from the trunk.
    pub(super) changes: Vec<Branch>,
    /// What the trunk has gained since they all forked.
    pub(super) trunk: Option<Edit>,
    /// Whether the layers are built on that too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) level: bool,
    /// Whether the clone has remote-tracking branches, and logs where each layer was started.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) tracks: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct Branch {
    pub(super) name: String,
    pub(super) edit: Edit,
    /// What it does in a commit before that one, if it has two.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) first: Option<Edit>,
    /// Whether people share it, whatever a node makes of its name.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) long_lived: bool,
    /// Whether the remote lacks it at first.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) unpushed: bool,
    /// Whether this layer is built on the lowest, and not on the one before it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) forks: bool,
}

/// What a commit does besides adding a file of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Edit {
    Plain,
    /// It fails the check.
    Broken,
    /// It mends every broken commit.
    Fix,
    /// It rewrites the shared file, so any two such commits conflict.
    Shared,
    /// It deletes the files that the commit beneath it added.
    Delete,
    /// It reverts the commit beneath it, and has no file of its own.
    Revert,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Place {
    Local,
    Remote,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Act {
    /// Names the process of a command, whichever other acts are left out.
    pub(super) id: u32,
    pub(super) at: Millis,
    #[serde(rename = "do")]
    pub(super) deed: Deed,
}

/// What a person does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) enum Deed {
    Run(Command),
    Push {
        branch: String,
        place: Place,
        edit: Edit,
    },
    Amend {
        branch: String,
        place: Place,
    },
    /// Its last two commits, if they were written on it.
    Squash {
        branch: String,
        place: Place,
    },
    /// Takes its last commit off it, and leaves that to the branches above.
    Split {
        branch: String,
        place: Place,
    },
    MergeTrunk {
        branch: String,
        place: Place,
    },
    /// Forces a new commit in place of the trunk's last.
    Purge {
        place: Place,
    },
    /// To the tip that it had so many moves ago.
    Reset {
        branch: String,
        place: Place,
        back: u8,
    },
    Delete {
        branch: String,
        place: Place,
    },
    /// Makes every local branch match the remote's.
    Pull,
    /// Moves only the remote-tracking branches.
    Fetch,
    /// The forge lands a branch as it is on the remote, and may then delete it there.
    Land {
        branch: String,
        method: Method,
        deletes: bool,
    },
    /// A teammate rebases every layer on the remote.
    RebaseRemote,
    /// A teammate rebases a branch on the remote without the `nth` of other branches' commits in it.
    LeaveOut {
        branch: String,
        nth: u8,
    },
    Label {
        branch: String,
        wanted: bool,
    },
    /// On GitHub, a reviewer asks for changes, or is content again.
    Review {
        branch: String,
        approves: bool,
    },
    /// Updates of the branch are refused for a while, by a hook or by a work tree.
    Protect {
        branch: String,
        place: Place,
        seconds: u16,
    },
    Restart {
        node: u8,
    },
    /// Asks a node to finish, and then starts it again.
    Stop {
        node: u8,
    },
    /// Ctrl-C, for every command that is running.
    Interrupt,
    /// The repository gets another check, and every node starts again.
    ChangeCheck,
    StepClock {
        node: u8,
        seconds: i32,
    },
}

/// What a person asks of Stackwright. Each is a process of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) enum Command {
    Restack {
        layers: Vec<String>,
        remote: bool,
        verify: bool,
    },
    Merge {
        layers: Vec<String>,
        through: String,
        method: Method,
        check: MergeCheck,
    },
    /// Works on the layers as they are then. With `resolves`, someone resolves each conflict.
    Reshape {
        how: Reshaping,
        resolves: bool,
    },
    Resume,
    Undo,
    /// The newest job that has not ended.
    Cancel,
    Queue(Vec<String>),
    Withdraw(String),
    /// Until the queue is empty, blocked or paused.
    RunQueue,
    Prioritize(String, i32),
    /// Pauses the queue, or lets it go on.
    Pause(bool),
    Retry,
}

/// A command that is more than a plain restack.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) enum Reshaping {
    Sync { push: bool },
    Move { branch: String, onto: String },
    Tree { remote: bool },
}

/// Where a stack merge's check comes from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum MergeCheck {
    /// The repository's.
    Usual,
    /// One of its own, in a repository that has none.
    Stricter,
    /// There is none to be had.
    Missing,
    /// The job is one that release 0.1.0 admitted with none.
    Released,
}

/// Names a process in a way that outlasts shrinking.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum ProcessId {
    /// A node, and how often it has been started before.
    Node(u8, u32),
    /// The command of the act with this id.
    Command(u32),
}

/// A kind of call on a port.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, EnumCount,
)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Call {
    ReadRefs,
    /// A transaction on the job's private refs, or on the local branches of a job on a remote.
    UpdateLocal,
    /// A transaction on the job's host.
    UpdateHost,
    /// Anything else that git is asked.
    Commits,
    ReadStore,
    WriteStore,
    ReadForge,
    WriteForge,
    StartChecks,
}

/// What goes wrong with a call. The numbers are milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, EnumIter, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Fault {
    Slow(u32),
    SlowReply(u32),
    LostRequest,
    LostReply,
    /// It fails in a way that only a person can mend, as when a disk is full.
    Breakdown,
    /// The caller gives up, and the call takes effect afterwards.
    LateRequest(u32),
    CrashBefore,
    CrashAfter,
    /// The caller dies, and the call takes effect afterwards.
    CrashThenLate(u32),
    Refusal,
    RateLimit,
    /// The remote dies with only the updates of these bits applied.
    Tear(u8),
    Flake,
    /// GitHub lists pull requests or comments as they were a moment ago.
    StaleRead,
    /// GitHub sends the webhook of a write twice, so far apart.
    RepeatedWebhook(u32),
}

/// A fault in a process's `nth` call of a kind, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Injection {
    pub(super) process: ProcessId,
    pub(super) call: Call,
    pub(super) nth: u32,
    pub(super) fault: Fault,
}

impl Setting {
    pub(super) fn branches(&self) -> impl Iterator<Item = &Branch> {
        self.layers.iter().chain(&self.changes)
    }

    /// Where the nodes' queue is.
    pub(super) fn host(&self) -> Place {
        if self.hosted { Place::Remote } else { Place::Local }
    }
}

impl FreeTrace {
    /// The properties that count.
    pub(super) fn watched(&self) -> Selection {
        let flaws = self.flaws.iter().map(|flaw| flaw.property());
        self.judged
            .or_that_of_a_sole_flaw(flaws.chain(self.node_flaws.iter().map(|it| it.property())))
    }
}

impl fmt::Display for ProcessId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Node(node, _) => write!(f, "node {}", node + 1),
            Self::Command(id) => write!(f, "command {id}"),
        }
    }
}
