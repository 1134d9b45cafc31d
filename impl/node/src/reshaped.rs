//! What a job that is more than a plain restack records of its branches.

use serde::{Deserialize, Serialize};

use crate::{CommitId, Dropped, JobSpec};

/// The command that admitted a restack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    /// `restack`.
    Restack,
    /// `sync`.
    Sync,
    /// `move`.
    Move,
}

/// A branch on a remote.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Upstream {
    /// The remote's name.
    pub remote: String,
    /// The branch's name there.
    pub branch: String,
}

impl Upstream {
    /// As in `origin/main`.
    pub fn short_name(&self) -> String {
        format!("{}/{}", self.remote, self.branch)
    }

    /// The full name of its remote-tracking branch.
    pub fn tracking_ref(&self) -> String {
        format!("refs/remotes/{}", self.short_name())
    }
}

/// What the plan and the row of such a job do not say.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reshaped {
    /// The command.
    pub verb: Verb,
    /// The trunk's name here. If a local job moves it, it is the last of the plan's heads.
    pub trunk: String,
    /// One for each of the plan's heads.
    pub layers: Vec<Placed>,
    /// The commits that have no copy.
    pub dropped: Vec<Dropped>,
}

/// Where a job puts a branch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placed {
    /// The branch that it goes on.
    pub parent: String,
    /// That one's new tip.
    pub base: CommitId,
    /// Its name on the job's remote.
    pub name_there: Option<String>,
    /// The tip of its copy on a remote, all of whose work it has taken in.
    pub taken: Option<CommitId>,
}

impl JobSpec {
    /// What the branch at an index of the plan is called on the job's host.
    pub fn name_on_host(&self, index: usize) -> &str {
        let placed = self.reshaped.as_ref().and_then(|it| it.layers.get(index.checked_sub(1)?));
        let there = placed.and_then(|it| it.name_there.as_ref()).filter(|_| self.remote.is_some());
        there.unwrap_or(&self.plan.branches()[index])
    }

    /// Whether a commit id in the job's row stands for a branch that does not exist.
    pub fn is_absent(&self, tip: CommitId) -> bool {
        self.reshaped.is_some() && tip == CommitId::ZERO
    }
}
