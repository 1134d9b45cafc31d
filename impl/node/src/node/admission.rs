//! The one way in for a restack, an undo or a stack merge.

use std::collections::BTreeSet;

use stackwright_core::{Job, Plan, PlanError};

use super::{Node, Platform, Refusal};
use crate::layout::STAGING;
use crate::{
    Claimed, Clock, CommitId, Git, JobId, JobSpec, RarePath, Side, Store, StoredJob, Timer,
    branch_ref, branch_refs,
};

impl<P: Platform> Node<P> {
    /// The branches that users named, each by its own name and not an alias. None may be named
    /// twice, or be the queue's own.
    pub async fn branches(&self, names: &[String]) -> Result<Vec<String>, Refusal> {
        let branches = self.ports.git.own_names(names).await?;
        let mut seen = BTreeSet::new();
        if let Some(repeated) = branches.iter().find(|branch| !seen.insert(*branch)) {
            return Err(PlanError::Repeated(repeated.clone()).into());
        }
        match branches.iter().find(|branch| branch_ref(branch).starts_with(STAGING)) {
            Some(staging) => Err(Refusal::Staging(staging.clone())),
            None => Ok(branches),
        }
    }

    /// The tips of branches that must exist, the first of which is a base.
    pub(super) async fn tips(&self, branches: &[String]) -> Result<Vec<CommitId>, Refusal> {
        let names = branch_refs(branches);
        require_all(branches, self.ports.git.read(Side::Public, &names).await?, None)
    }

    /// The unfinished job that an earlier request like this one admitted.
    pub(super) async fn admitted_before(
        &self,
        is_same: impl Fn(&StoredJob) -> bool,
    ) -> Result<Option<StoredJob>, Refusal> {
        let mut jobs = self.unfinished().await?.into_iter();
        let found = jobs.find(|job| self.can_run(job) && is_same(job));
        Ok(found.inspect(|_| self.ports.clock.mark(RarePath::JobAskedForAgain)))
    }

    /// The spec of a job that is admitted now.
    pub(super) fn spec(&self, plan: Plan, requester: &str) -> JobSpec {
        let clock = &self.ports.clock;
        JobSpec {
            requester: requester.to_owned(),
            ..JobSpec::new(plan, clock.nonce(), clock.now())
        }
    }

    /// All that a job needs later is in `spec` and `row`, which are stored together or not at all.
    pub(super) async fn admit(&self, spec: JobSpec, row: Job<CommitId>) -> Result<JobId, Refusal> {
        match self.ports.store.admit(&spec, row).await? {
            Ok(id) => {
                self.ports.clock.wake();
                Ok(id)
            }
            Err(owner) => {
                let held = match &owner {
                    Claimed::JobActive(job) => self.load(*job).await?.spec.plan.heads().to_vec(),
                    Claimed::Queued(_) => Vec::new(),
                };
                let branch = spec.plan.heads().iter().find(|layer| held.contains(layer));
                Err(Refusal::claimed(branch.map_or("", String::as_str), owner))
            }
        }
    }

    /// Refuses a layer that is listed right before one that it is built on.
    pub(super) async fn check_order(&self, plan: &Plan, tips: &[CommitId]) -> Result<(), Refusal> {
        let git = &self.ports.git;
        for (names, pair) in plan.heads().windows(2).zip(tips[1..].windows(2)) {
            let (below, above) = (pair[0], pair[1]);
            if below != above
                && git.contains(below, above).await?
                && !git.contains(tips[0], above).await?
            {
                let (lower, upper) = (names[0].clone(), names[1].clone());
                return Err(Refusal::OutOfOrder { lower, upper });
            }
        }
        Ok(())
    }
}

/// Each branch's tip, or a refusal for the first that has none.
pub(super) fn require_all(
    branches: &[String],
    tips: Vec<Option<CommitId>>,
    remote: Option<&str>,
) -> Result<Vec<CommitId>, Refusal> {
    let require = |(branch, tip): (&String, Option<CommitId>)| {
        let remote = remote.map(str::to_owned);
        tip.ok_or_else(|| Refusal::UnknownBranch { branch: branch.clone(), remote })
    };
    branches.iter().zip(tips).map(require).collect()
}
