//! The names of a job's refs. `v1` is the version of this layout.

use stackwright_core::{Job, Position};

use crate::{CommitId, JobId, StoredJob};

/// The prefix of every job's private refs.
pub const PRIVATE: &str = "refs/stackwright/v1/jobs/";
/// The prefix of every outcome ref.
pub const OUTCOMES: &str = "refs/stackwright/v1/outcomes/";
/// The prefix of every staging branch.
pub const STAGING: &str = "refs/heads/mq/staging/";

/// The same without `refs/heads/`.
pub const STAGING_BRANCHES: &str = STAGING.split_at("refs/heads/".len()).1;
/// The branches under this prefix are outcome refs that a remote would not take elsewhere.
pub const RESERVED: &str = "refs/heads/_stackwright/";
const STACK_SUFFIX: &str = "--stack-";
const SLOT_SUFFIX: &str = "--slot-";

/// The full name of a branch's ref.
pub fn branch_ref(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

/// The full name of each.
pub fn branch_refs(branches: &[String]) -> Vec<String> {
    branches.iter().map(|branch| branch_ref(branch)).collect()
}

/// The branch on which the batch in one of a base's slots is checked.
pub fn staging_branch(base: &str, slot: u8) -> String {
    match slot {
        0 => format!("{STAGING_BRANCHES}{base}"),
        _ => format!("{STAGING_BRANCHES}{base}{SLOT_SUFFIX}{}", u16::from(slot) + 1),
    }
}

/// Whether a ref is the staging branch of one of a base's slots.
pub(crate) fn is_slot_of(base: &str, name: &str) -> bool {
    let rest = name.strip_prefix(STAGING).and_then(|rest| rest.strip_prefix(base));
    let is_numbered =
        |rest: &str| rest.strip_prefix(SLOT_SUFFIX).is_some_and(|it| it.parse::<u8>().is_ok());
    rest.is_some_and(|rest| rest.is_empty() || is_numbered(rest))
}

/// The other name of an outcome ref, or of a folder of them.
pub(crate) fn among_branches(name: &str) -> Option<String> {
    name.strip_prefix(OUTCOMES).map(|rest| format!("{RESERVED}v1/outcomes/{rest}"))
}

fn key(id: JobId, nonce: u64) -> String {
    format!("{id}-{nonce:016x}")
}

/// The names of one job's refs.
#[derive(Clone, Debug)]
pub struct Layout {
    key: String,
    staging: Option<String>,
}

impl Layout {
    /// The names that this job uses.
    pub fn of(job: &StoredJob) -> Self {
        let key = key(job.id, job.spec.nonce);
        let base = job.spec.plan.base();
        let staging = match &job.record.row {
            Job::Restack(_) => None,
            Job::Merge(_) => Some(format!("{STAGING_BRANCHES}{base}{STACK_SUFFIX}{key}")),
            Job::Batch(row) => Some(staging_branch(base, row.slot_number())),
        };
        Self { key, staging }
    }

    pub(crate) fn of_restack(id: JobId, nonce: u64) -> Self {
        Self { key: key(id, nonce), staging: None }
    }

    /// The number and the key of the job that a private, outcome or staging ref belongs to.
    pub fn owner(name: &str) -> Option<(JobId, &str)> {
        let other = || name.strip_prefix(RESERVED)?.strip_prefix("v1/outcomes/");
        let key =
            match name.strip_prefix(PRIVATE).or_else(|| name.strip_prefix(OUTCOMES)).or_else(other)
            {
                Some(rest) => rest.split_once('/')?.0,
                None => name.rsplit_once(STACK_SUFFIX)?.1,
            };
        Some((JobId(key.split_once('-')?.0.parse().ok()?), key))
    }

    /// What tells this job apart from every other, in any store.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The prefix of its private refs.
    pub fn private(&self) -> String {
        format!("{PRIVATE}{}/", self.key)
    }

    /// The private ref that holds the pins' ticket.
    pub fn ticket(&self) -> String {
        format!("{}ticket", self.private())
    }

    /// The private ref that pins a branch.
    pub fn pin(&self, position: Position) -> String {
        format!("{}pin-{}", self.private(), position.0)
    }

    /// The private ref that keeps a commit from garbage collection while the job runs.
    pub fn kept(&self, commit: CommitId) -> String {
        format!("{}kept-{commit}", self.private())
    }

    /// The prefix of its outcome refs, which live beside the branches.
    pub fn outcomes(&self) -> String {
        format!("{OUTCOMES}{}/", self.key)
    }

    /// One of its outcome refs.
    pub fn outcome(&self, round: u32) -> String {
        format!("{}{round}", self.outcomes())
    }

    /// The branch on which its checks run. A restack has none.
    pub fn staging(&self) -> Option<&str> {
        self.staging.as_deref()
    }
}
