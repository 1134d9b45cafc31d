//! The forge that the configuration chose.

use stackwright_core::restack::Rewrite;
use stackwright_core::{Checks, Plan};
use stackwright_forge::LocalForge;
use stackwright_hosted::HostedForge;
use stackwright_node::{
    CommitId, Entry, Forge, JobSpec, Notice, PortError, Pull, Staging, Submission,
};

/// The forge that the configuration chose.
#[derive(Clone)]
pub enum AnyForge {
    /// The repository's own branches.
    Local(LocalForge),
    /// Gitea or GitHub.
    Hosted(HostedForge),
}

impl AnyForge {
    pub(crate) fn local(&self) -> Option<&LocalForge> {
        match self {
            Self::Local(forge) => Some(forge),
            Self::Hosted(_) => None,
        }
    }

    pub(crate) fn hosted(&self) -> Option<&HostedForge> {
        match self {
            Self::Local(_) => None,
            Self::Hosted(forge) => Some(forge),
        }
    }

    /// What is known of a commit's checks without starting one or asking a server.
    pub(crate) fn last_reading(&self, job: &JobSpec, commit: CommitId) -> Option<Checks> {
        match self {
            Self::Local(forge) => forge.last_reading(job.check.as_ref()?.check()?, commit),
            Self::Hosted(forge) => forge.last_reading(commit),
        }
    }
}

macro_rules! forward {
    ($this:ident.$method:ident($($argument:ident),*)) => {{
        match $this {
            AnyForge::Local(forge) => forge.$method($($argument),*).await,
            AnyForge::Hosted(forge) => forge.$method($($argument),*).await,
        }
    }};
}

impl Forge for AnyForge {
    async fn may_rewrite(&self, job: &JobSpec) -> Result<bool, PortError> {
        forward!(self.may_rewrite(job))
    }

    async fn may_merge(&self, job: &JobSpec) -> Result<bool, PortError> {
        forward!(self.may_merge(job))
    }

    async fn may_write(&self, job: &JobSpec) -> Result<bool, PortError> {
        forward!(self.may_write(job))
    }

    async fn rules(&self, job: &JobSpec) -> Result<u64, PortError> {
        forward!(self.rules(job))
    }

    async fn pulls(&self, branches: &[String]) -> Result<Vec<Pull>, PortError> {
        forward!(self.pulls(branches))
    }

    async fn start_checks(
        &self,
        job: &JobSpec,
        branch: &str,
        commit: CommitId,
        attempt: u32,
    ) -> Result<(), PortError> {
        forward!(self.start_checks(job, branch, commit, attempt))
    }

    async fn checks(&self, job: &JobSpec, commit: CommitId) -> Result<Checks, PortError> {
        forward!(self.checks(job, commit))
    }

    async fn notify(&self, notice: Notice<'_>) -> Result<(), PortError> {
        forward!(self.notify(notice))
    }

    async fn before_rewrite(
        &self,
        plan: &Plan,
        rewrite: &Rewrite<CommitId>,
    ) -> Result<Option<String>, PortError> {
        forward!(self.before_rewrite(plan, rewrite))
    }

    async fn after_rewrite(&self, key: &str, rewrite: &Rewrite<CommitId>) {
        forward!(self.after_rewrite(key, rewrite))
    }

    async fn after_moves(&self, key: &str, moves: &[(String, CommitId, CommitId)]) {
        forward!(self.after_moves(key, moves))
    }

    async fn submissions(&self) -> Result<Vec<Submission>, PortError> {
        forward!(self.submissions())
    }

    async fn show_queued(&self, head: CommitId) -> Result<(), PortError> {
        forward!(self.show_queued(head))
    }

    async fn show_testing(&self, head: CommitId) -> Result<(), PortError> {
        forward!(self.show_testing(head))
    }

    async fn show_waiting(&self, submission: &Submission, why: &str) -> Result<(), PortError> {
        forward!(self.show_waiting(submission, why))
    }

    async fn before_checks(&self, job: &JobSpec, staging: Staging<'_>) -> Result<(), PortError> {
        forward!(self.before_checks(job, staging))
    }

    async fn staged(&self, job: &JobSpec, staging: Staging<'_>) -> Result<(), PortError> {
        forward!(self.staged(job, staging))
    }

    async fn await_heads(&self, heads: &[(String, CommitId)]) -> Result<(), PortError> {
        forward!(self.await_heads(heads))
    }

    async fn show_finished(&self, entry: &Entry) -> Result<(), PortError> {
        forward!(self.show_finished(entry))
    }

    async fn sweep(&self) -> Result<(), PortError> {
        forward!(self.sweep())
    }

    async fn tidy(&self, no_job_is_active: bool) -> Result<(), PortError> {
        forward!(self.tidy(no_job_is_active))
    }
}
