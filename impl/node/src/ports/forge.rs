//! The port to pull requests, permissions and checks.

use stackwright_core::restack::Rewrite;
use stackwright_core::{Checks, EntryResult, Plan, PullState};

use crate::{CommitId, Entry, JobSpec, PortError};

/// A branch's pull request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pull {
    /// Its state.
    pub state: PullState,
    /// The branch it targets. `None` on a forge that has only branches.
    pub target: Option<String>,
    /// Whether a landing may move its branch.
    pub writable: bool,
    /// Whether the forge lets it stay in the queue: it has its label, and an approval of its head.
    pub queueable: bool,
}

/// An open pull request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Submission {
    /// Its branch. One from a fork is called `pull:NUMBER`, which git allows no branch to be.
    pub branch: String,
    /// The branch it targets.
    pub base: String,
    /// Its latest commit.
    pub head: CommitId,
    /// Its number.
    pub number: u64,
    /// Its title, which is users' text.
    pub title: String,
    /// Its web page.
    pub url: String,
}

/// What to tell a pull request.
#[derive(Clone, Copy, Debug)]
pub struct Notice<'a> {
    /// Names this notice. However often it is given, the pull request gets at most one comment.
    pub key: &'a str,
    /// The branch it was to land on.
    pub base: &'a str,
    /// Its own branch.
    pub branch: &'a str,
    /// Whether that branch outlives its pull requests, as a release branch does.
    pub long_lived: bool,
    /// What became of it.
    pub result: &'a EntryResult<CommitId>,
    /// The branch that it is built on, if that has left the queue.
    pub parent: Option<&'a str>,
}

/// Pull requests, permissions and checks. A pull request is named by its branch.
///
/// A forge only translates. It reports what is, and the protocol decides what follows.
pub trait Forge {
    /// Whether the job's requester may force-push every layer.
    async fn may_rewrite(&self, job: &JobSpec) -> Result<bool, PortError>;

    /// Whether the job's requester may land on its base.
    async fn may_merge(&self, job: &JobSpec) -> Result<bool, PortError>;

    /// A number that changes whenever the job's required checks do.
    async fn rules(&self, job: &JobSpec) -> Result<u64, PortError>;

    /// Each branch's latest pull request, in order.
    async fn pulls(&self, branches: &[String]) -> Result<Vec<Pull>, PortError>;

    /// Starts an attempt at the job's required checks on a commit, which `branch` points at. Does
    /// nothing if that attempt has been started.
    async fn start_checks(
        &self,
        job: &JobSpec,
        branch: &str,
        commit: CommitId,
        attempt: u32,
    ) -> Result<(), PortError>;

    /// Everything that the job's required checks have reported on exactly this commit. A list that
    /// could not be read to its end is an error.
    async fn checks(&self, job: &JobSpec, commit: CommitId) -> Result<Checks, PortError>;

    /// Makes the pull request show its result, and changes nothing when repeated. When it has merged,
    /// pull requests that target its branch are first retargeted to the base.
    async fn notify(&self, notice: Notice<'_>) -> Result<(), PortError>;

    /// The pull requests that ask for a place in the queue, oldest first, whether or not they have
    /// one. A forge that has only branches has none.
    async fn submissions(&self) -> Result<Vec<Submission>, PortError> {
        Ok(Vec::new())
    }

    /// Shows that a head is in the queue, unless it shows that already.
    async fn show_queued(&self, _head: CommitId) -> Result<(), PortError> {
        Ok(())
    }

    /// Shows what became of a finished entry, if its head still shows that it is in the queue.
    async fn show_finished(&self, _entry: &Entry) -> Result<(), PortError> {
        Ok(())
    }

    /// Asks whether a rewrite may be published. `Some` is a refusal, in words.
    async fn before_rewrite(
        &self,
        _plan: &Plan,
        _rewrite: &Rewrite<CommitId>,
    ) -> Result<Option<String>, PortError> {
        Ok(None)
    }

    /// Tells of a rewrite that has been published. It acts once for each key, unless it is killed.
    async fn after_rewrite(&self, _key: &str, _rewrite: &Rewrite<CommitId>) {}

    /// Tells of branches that have moved, each with its old and its new tip. It acts once for each
    /// key, unless it is killed.
    async fn after_moves(&self, _key: &str, _moves: &[(String, CommitId, CommitId)]) {}

    /// Stops work that no job wants any more. Cheap enough for every turn of the scheduler.
    async fn sweep(&self) -> Result<(), PortError> {
        Ok(())
    }

    /// Deletes what has grown stale. A job that has not ended may need results of any age.
    async fn tidy(&self, _no_job_is_active: bool) -> Result<(), PortError> {
        Ok(())
    }
}
