//! Admitting the jobs that work on a stack.

use stackwright_core::merge::Merge;
use stackwright_core::restack::Restack;
use stackwright_core::{Job, Method, Plan, Position};
use stackwright_node::{Claimed, Clock, CommitId, Git, JobId, JobSpec, PortError, Store};

use crate::{Refusal, SystemClock, Workshop};

impl Workshop {
    /// Admits a job that lands `plan`'s layers up to `through`, under this workshop's check. If the
    /// same job is unfinished, gives that one, which keeps its check unless this workshop has one.
    pub async fn admit_merge(
        &self,
        plan: Plan,
        through: &str,
        method: Method,
        requester: &str,
    ) -> Result<JobId, Refusal> {
        let last = Position::number(plan.branches()).skip(1).find(|(_, layer)| *layer == through);
        let (through, _) = last.ok_or_else(|| Refusal::NotALayer(through.to_owned()))?;
        let row = Job::Merge(Merge::new(self.settings(method), through));
        let is_same = |other: &Job<CommitId>| match other {
            Job::Merge(other) => other.through == through && other.settings.method == method,
            Job::Restack(_) | Job::Batch(_) => false,
        };
        self.admit(plan, row, requester, is_same).await
    }

    /// Admits a restack, or gives the unfinished one of the same stack.
    pub(crate) async fn admit_restack(
        &self,
        plan: Plan,
        requester: &str,
    ) -> Result<JobId, Refusal> {
        let settings = self.settings(Method::default());
        let row = Job::Restack(Restack::new(settings.host, settings.check_deadline));
        let is_same =
            |other: &Job<CommitId>| matches!(other, Job::Restack(it) if it.given.is_none());
        self.admit(plan, row, requester, is_same).await
    }

    async fn admit(
        &self,
        plan: Plan,
        row: Job<CommitId>,
        requester: &str,
        is_same: impl Fn(&Job<CommitId>) -> bool,
    ) -> Result<JobId, Refusal> {
        let check = self.checking().filter(|_| matches!(row, Job::Merge(_))).cloned();
        // Looked for first, because a stack that has partly landed need not look like a stack.
        for id in self.store().active_jobs().await? {
            if let Some(job) = self.store().load(id).await?
                && job.spec.plan == plan
                && self.can_run(&job)
                && is_same(&job.record.row)
            {
                return Ok(id);
            }
        }
        let tips = self.tips(plan.branches()).await?;
        self.check_order(&plan, &tips).await?;
        if let Job::Merge(merge) = &row {
            self.check_current(&plan, &tips[..=merge.through.index()])?;
        }
        let (nonce, admitted) = (SystemClock.nonce(), SystemClock.now());
        let spec =
            JobSpec { plan, requester: requester.to_owned(), remote: None, nonce, admitted, check };
        match self.store().admit(&spec, row).await? {
            Ok(id) => {
                self.bell().ring();
                Ok(id)
            }
            Err(Claimed::Queued(entry)) => Err(Refusal::Queued(entry.branch)),
            Err(Claimed::JobActive(job)) => {
                let owner = self.store().load(job).await?;
                let held = owner.as_ref().map_or(&[][..], |owner| owner.spec.plan.heads());
                let branch = spec.plan.heads().iter().find(|layer| held.contains(layer));
                Err(Refusal::JobActive { branch: branch.cloned().unwrap_or_default(), job })
            }
        }
    }

    /// Landing an old version of a lower layer's commit would bring back what was taken out of it.
    fn check_current(&self, plan: &Plan, tips: &[CommitId]) -> Result<(), Refusal> {
        let (trunk, layers) = self.git().layers(plan, tips)?;
        let outdated = self.git().history.outdated(trunk, &layers).map_err(PortError::from)?;
        outdated.first().map_or(Ok(()), |old| {
            Err(Refusal::Outdated { branch: plan.heads()[old.index].clone(), commit: old.commit })
        })
    }

    async fn check_order(&self, plan: &Plan, tips: &[CommitId]) -> Result<(), Refusal> {
        let Some((&trunk, tips)) = tips.split_first() else { return Ok(()) };
        let layers: Vec<_> = plan.heads().iter().zip(tips).collect();
        for (&(lower, &below), &(upper, &above)) in layers.iter().zip(layers.iter().skip(1)) {
            if below != above
                && self.git().contains(below, above).await?
                && !self.git().contains(trunk, above).await?
            {
                return Err(Refusal::OutOfOrder { lower: lower.clone(), upper: upper.clone() });
            }
        }
        Ok(())
    }
}
