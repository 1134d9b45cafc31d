//! What a property of your own can see.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stackwright_core::{Job, PullState, Status};

use super::{Decision, Event, Move};
use crate::{Commit, Edit, Scenario};

/// The truth after one step, whatever the workers believe.
///
/// It shows no worker's number and no clock, because a search counts states that differ only in
/// those as one. A search keeps apart as much of the past as properties read, so it is quickest with
/// those that read only git, the pull requests and the entries.
///
/// To name a branch that does not exist is an error, which stops the property there.
pub trait View {
    /// The host, the landing method, and how each branch began.
    fn scenario(&self) -> &Scenario;

    /// Every branch, each after the one that it began on.
    fn branches(&self) -> Vec<&str> {
        self.scenario().branches.iter().map(|spec| spec.name.as_str()).collect()
    }

    /// Where a branch is.
    fn tip(&self, branch: &str) -> Commit;

    /// Where the local branch of that name is, if someone has one.
    fn local_tip(&self, branch: &str) -> Option<Commit>;

    /// Whether branch `upper` is at, or descends from, the tip of branch `lower`.
    fn contains(&self, upper: &str, lower: &str) -> bool {
        self.descends(self.tip(upper), self.tip(lower))
    }

    /// Whether `tip` is `commit` or descends from it.
    fn descends(&self, tip: Commit, commit: Commit) -> bool;

    /// A commit's parents, the first first.
    fn parents(&self, commit: Commit) -> Vec<Commit>;

    /// What `tip` reaches and none of `hidden` does, parents first.
    fn commits(&self, tip: Commit, hidden: &[Commit]) -> Vec<Commit>;

    /// What a commit contains.
    fn tree(&self, commit: Commit) -> Tree;

    /// Whether a commit's tree deserves to pass its checks.
    fn is_green(&self, commit: Commit) -> bool;

    /// A branch, as the forge has it.
    fn pull(&self, branch: &str) -> Pull<'_>;

    /// Whether those who ask for jobs have write access.
    fn is_authorized(&self) -> bool;

    /// How many checks are required.
    fn required_checks(&self) -> u16;

    /// Whether the queues are paused.
    fn is_paused(&self) -> bool;

    /// Every queue entry, oldest first.
    fn entries(&self) -> Vec<Entry<'_>>;

    /// Every run of checks, oldest first.
    fn checks(&self) -> Vec<Check>;

    /// Every job, ended ones too, oldest first. Elsewhere a job goes by its index here.
    fn jobs(&self) -> Vec<JobFacts<'_>>;

    /// The state of each job that has not ended, oldest first.
    fn states(&self) -> Vec<&'static str> {
        let active = self.jobs().into_iter().filter(|job| !job.row.has_ended());
        active.map(|job| job.row.state().name()).collect()
    }

    /// Whether the system has no step left to take by itself.
    fn has_stopped(&self) -> bool;

    /// What this step did.
    fn events(&self) -> &[Event];

    /// Every move of a branch so far, this step's last.
    fn moves(&self) -> Vec<&Move>;

    /// All that has happened so far, this step's events last.
    fn history(&self) -> &[Event];

    /// What a worker decided in this step, if one did, and all that it had heard in its pass. A
    /// search leaves out the passes that would only read as things stand.
    fn decision(&self) -> Option<Decision<'_>>;
}

/// A commit's files by path. Each commit adds a file that is named as stories name the commit, so
/// `layer-1.2` is from the second on `layer-1`. The edited parts of the shared file are `line 0` to
/// `line 7`, and `name`.
pub type Tree = BTreeMap<String, File>;

/// What is at a path. Two are equal if their contents are.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct File {
    /// The branch that it was written on.
    pub branch: String,
    /// By which of that branch's commits, from 1.
    pub commit: u16,
    /// 0 until it is amended.
    pub revision: u16,
    /// What that commit does.
    pub edit: Edit,
}

/// A branch, as the forge has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pull<'a> {
    /// The state of its pull request.
    pub state: PullState,
    /// The branch that it targets. A base has none.
    pub target: Option<&'a str>,
    /// Whether a rule refuses jobs' updates of it.
    pub is_protected: bool,
}

/// Where an entry is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum EntryState {
    /// Waiting for a batch.
    Queued,
    /// In a batch.
    Testing,
    /// Recorded as on the base.
    Merged,
    /// At fault.
    Ejected,
    /// Withdrawn or changed.
    Removed,
}

/// A change in a queue.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry<'a> {
    /// Its branch.
    pub branch: &'a str,
    /// The branch that it lands on.
    pub base: &'a str,
    /// The tip that was queued.
    pub head: Commit,
    /// Its own commits, parents first. It loses some when the branch beneath it is queued.
    pub commits: Vec<Commit>,
    /// The entries that it is built on, by their indexes.
    pub parents: Vec<usize>,
    /// Higher goes first.
    pub priority: i32,
    /// Where it is.
    pub state: EntryState,
    /// Whether someone withdrew it while it was in a batch.
    pub is_withdrawn: bool,
}

/// One attempt at the required checks of one commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Check {
    /// The commit.
    pub commit: Commit,
    /// Counts from 1.
    pub attempt: u32,
    /// What it said.
    pub status: Status,
    /// How many checks were required when it said so. It is 0 until then.
    pub concluded: u16,
    /// Whether it failed, was cancelled or ran out of time, though the tree is green.
    pub is_flake: bool,
}

/// A restack, a stack merge or a batch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JobFacts<'a> {
    /// Its base, and then its layers or members. A row's positions count these.
    pub branches: Vec<&'a str>,
    /// What the store holds.
    pub row: &'a Job<Commit>,
    /// A batch's members, by their indexes among the entries.
    pub entries: Vec<usize>,
    /// Whether someone has asked to cancel it.
    pub is_cancelled: bool,
    /// A restack's pins, one for each branch, while it has them.
    pub pins: Option<&'a [Commit]>,
    /// How many pull request versions it has recorded.
    pub versions: usize,
    /// Whether it has any private ref or staging branch.
    pub has_refs: bool,
}
