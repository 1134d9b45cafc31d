//! Asking for a stack merge.

use stackwright_core::merge::Merge;
use stackwright_core::{Job, Method, Plan, Position};

use super::{Node, Platform, Refusal};
use crate::{
    Amendment, Catalogue, Checking, Clock, Git, JobId, JobSpec, PortError, RarePath, Store,
    StoredJob,
};

impl<P: Platform> Node<P> {
    /// Admits a job that lands the layers up to `through`, or gives the same job if it is
    /// unfinished. A `check` replaces the node's own, and the one that such a job has.
    pub async fn merge(
        &self,
        branches: &[String],
        through: &str,
        method: Method,
        check: Option<&Checking>,
        requester: &str,
    ) -> Result<JobId, Refusal> {
        let plan = Plan::stack(self.branches(branches).await?)?;
        let last = Position::number(branches).skip(1).find(|(_, layer)| *layer == through);
        let (through, _) = last.ok_or_else(|| Refusal::NotALayer(through.to_owned()))?;

        // Looked for first, because a stack that has partly landed need not look like a stack.
        let is_same = |job: &StoredJob| {
            job.spec.plan == plan
                && matches!(&job.record.row, Job::Merge(row)
                    if row.through == through && row.settings.method == method)
        };
        if let Some(job) = self.admitted_before(is_same).await? {
            match check {
                Some(check) => self.replace_check(&job, check).await?,
                None => self.ensure_check(&job).await?,
            }
            return Ok(job.id);
        }

        if self.ports.store.is_paused().await? {
            return Err(Refusal::Paused);
        }
        let tips = self.tips(plan.branches()).await?;
        self.check_order(&plan, &tips).await?;
        // Landing an old version of a lower layer's commit would bring back what was taken out.
        let outdated = self.ports.git.outdated(&plan, &tips[..=through.index()]).await?;
        if let Some((position, commit)) = outdated {
            let branch = plan.branches()[position.index()].clone();
            return Err(Refusal::Outdated { branch, commit });
        }
        let ranges = self.layer_ranges(&plan, &tips, through).await?;
        if check.is_none() && !self.may_land() {
            // A job that holds a layer is the likelier surprise.
            self.require_unowned(plan.heads(), true).await?;
            return Err(Refusal::CheckNeeded);
        }
        let check = check.or(self.config.check.as_ref()).cloned();
        let spec = JobSpec { check, ..self.spec(plan, requester) };
        self.admit(spec, Job::Merge(Merge::new(self.settings(method), through, ranges))).await
    }

    /// Gives the node's check to a job that may yet land and has none, as only one from the first
    /// release can.
    pub async fn ensure_check(&self, job: &StoredJob) -> Result<(), Refusal> {
        match &self.config.check {
            _ if job.spec.check.is_some() || !job.may_yet_land() => Ok(()),
            Some(check) => Ok(self.replace_check(job, check).await?),
            None if self.may_land() => Ok(()),
            None => Err(Refusal::CheckNeeded),
        }
    }

    /// The protocol notices that the required checks have changed, and builds again.
    pub(super) async fn replace_check(
        &self,
        job: &StoredJob,
        check: &Checking,
    ) -> Result<(), PortError> {
        if job.spec.check.as_ref() != Some(check) {
            self.ports.clock.mark(RarePath::CheckReplaced);
            self.ports.store.amend(job.id, &Amendment::Check(check.clone())).await?;
        }
        Ok(())
    }
}

impl StoredJob {
    /// Whether another pass could send a landing.
    pub(super) fn may_yet_land(&self) -> bool {
        let is_undecided = match &self.record.row {
            Job::Restack(_) => false,
            Job::Merge(row) => row.ending().is_none(),
            Job::Batch(row) => row.ending().is_none(),
        };
        is_undecided && !self.cancelled
    }
}
