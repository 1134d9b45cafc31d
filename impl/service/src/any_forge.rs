//! The forge that the configuration chose.

use std::cell::RefCell;

use stackwright_core::Checks;
use stackwright_forge::LocalForge;
use stackwright_hosted::HostedForge;
use stackwright_node::{CommitId, Forge, JobSpec, Notice, PortError, Pull};

#[derive(Clone)]
pub(crate) enum AnyForge {
    Local(LocalForge),
    Hosted(HostedForge),
}

/// The forge of the job in hand. Local jobs differ in their checks.
pub(crate) struct JobForge(pub(crate) RefCell<AnyForge>);

macro_rules! forward {
    ($this:ident.$method:ident($($argument:ident),*)) => {{
        let forge = $this.0.borrow().clone();
        match forge {
            AnyForge::Local(forge) => forge.$method($($argument),*).await,
            AnyForge::Hosted(forge) => forge.$method($($argument),*).await,
        }
    }};
}

impl Forge for JobForge {
    async fn may_rewrite(&self, job: &JobSpec) -> Result<bool, PortError> {
        forward!(self.may_rewrite(job))
    }

    async fn may_merge(&self, job: &JobSpec) -> Result<bool, PortError> {
        forward!(self.may_merge(job))
    }

    async fn rules(&self, base: &str) -> Result<u64, PortError> {
        forward!(self.rules(base))
    }

    async fn pulls(&self, branches: &[String]) -> Result<Vec<Pull>, PortError> {
        forward!(self.pulls(branches))
    }

    async fn start_checks(
        &self,
        base: &str,
        branch: &str,
        commit: CommitId,
        attempt: u32,
    ) -> Result<(), PortError> {
        forward!(self.start_checks(base, branch, commit, attempt))
    }

    async fn checks(&self, base: &str, commit: CommitId) -> Result<Checks, PortError> {
        forward!(self.checks(base, commit))
    }

    async fn notify(&self, notice: Notice<'_>) -> Result<(), PortError> {
        forward!(self.notify(notice))
    }
}
