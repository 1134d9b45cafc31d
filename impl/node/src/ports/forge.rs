//! The port to pull requests, permissions and checks.

use stackwright_core::restack::Rewrite;
use stackwright_core::{Checks, EntryResult, Method, Plan, PullState};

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
    /// Whether that branch must move ahead of the base, for the forge to show it as merged.
    pub leads: bool,
    /// Whether it asks for a place in the queue, as by a label, and nobody objects.
    pub is_asking: bool,
    /// Whether it asks, and the forge's rules would let it merge.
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
    /// What keeps it out of the queue, as a clause.
    pub lacks: Option<String>,
}

/// A commit for a staging branch.
#[derive(Clone, Copy, Debug)]
pub struct Staging<'a> {
    /// The staging branch.
    pub branch: &'a str,
    /// The commit.
    pub commit: CommitId,
    /// The attempt at its checks that will be started.
    pub attempt: u32,
    /// The tip of the base that it was built on.
    pub base: CommitId,
    /// How it was built.
    pub method: Method,
    /// The branch and the head of each change in it.
    pub members: &'a [(String, CommitId)],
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
    /// The head that was staged, if it has landed.
    pub head: Option<CommitId>,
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

    /// Whether the job's requester may land its next layer.
    async fn may_merge(&self, job: &JobSpec) -> Result<bool, PortError>;

    /// The same, whatever that layer lacks.
    async fn may_write(&self, job: &JobSpec) -> Result<bool, PortError> {
        self.may_merge(job).await
    }

    /// A number that changes whenever the job's required checks do.
    async fn rules(&self, job: &JobSpec) -> Result<u64, PortError>;

    /// Each branch's latest pull request, in order.
    async fn pulls(&self, branches: &[String]) -> Result<Vec<Pull>, PortError>;

    /// Does what must be done before CI hears of a commit. It may be asked again.
    async fn before_checks(&self, _job: &JobSpec, _staging: Staging<'_>) -> Result<(), PortError> {
        Ok(())
    }

    /// Does what needs the commit to be on its staging branch, before its checks are read.
    async fn staged(&self, _job: &JobSpec, _staging: Staging<'_>) -> Result<(), PortError> {
        Ok(())
    }

    /// Gives the forge time to show these branches' pull requests at these heads.
    async fn await_heads(&self, _heads: &[(String, CommitId)]) -> Result<(), PortError> {
        Ok(())
    }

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
    /// one or may. A forge that has only branches has none.
    async fn submissions(&self) -> Result<Vec<Submission>, PortError> {
        Ok(Vec::new())
    }

    /// Shows that a head is in the queue, unless it shows that already.
    async fn show_queued(&self, _head: CommitId) -> Result<(), PortError> {
        Ok(())
    }

    /// Shows that a head is in the queue, if it shows that it waits to get in.
    async fn show_testing(&self, _head: CommitId) -> Result<(), PortError> {
        Ok(())
    }

    /// Shows why a pull request is not in the queue, if it still asks for a place at that head.
    async fn show_waiting(&self, _submission: &Submission, _why: &str) -> Result<(), PortError> {
        Ok(())
    }

    /// Mends what late writes have left on the pull request of a finished entry.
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
