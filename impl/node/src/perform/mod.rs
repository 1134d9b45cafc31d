//! Turns each request into calls on the ports. Nothing here decides what a job does next.

mod clean_up;
mod local_branches;
mod private_refs;
mod public_refs;
mod pulls;

use stackwright_core::{Answer, Job, Position, Record, Request};

use crate::{
    Backend, Clock, CommitId, Forge, Git, JobId, Layout, PortError, Store, StoredJob, branch_ref,
};

type Performed = Result<Answer<CommitId>, PortError>;

/// The shipped [`Backend`].
#[derive(Debug)]
pub struct Ports<G, S, F, C> {
    /// Commits and refs.
    pub git: G,
    /// Durable rows.
    pub store: S,
    /// Pull requests, permissions and checks.
    pub forge: F,
    /// Time and randomness.
    pub clock: C,
}

/// The ports, at work for one job.
struct Task<'a, G, S, F, C> {
    git: &'a G,
    store: &'a S,
    forge: &'a F,
    clock: &'a C,
    job: &'a StoredJob,
    layout: Layout,
}

impl<G: Git, S: Store, F: Forge, C: Clock> Backend<Job<CommitId>> for Ports<G, S, F, C> {
    async fn load(&self, job: JobId) -> Result<Option<StoredJob>, PortError> {
        self.store.load(job).await
    }

    async fn save(
        &self,
        job: JobId,
        version: u64,
        record: &Record<Job<CommitId>>,
    ) -> Result<bool, PortError> {
        self.store.save(job, version, record).await
    }

    async fn perform(&self, job: &StoredJob, request: &Request<CommitId>) -> Performed {
        let Self { git, store, forge, clock } = self;
        let task = Task { git, store, forge, clock, job, layout: Layout::of(job) };
        match request {
            Request::Authorize => Ok(Answer::Authorized(forge.may_rewrite(&job.spec).await?)),
            Request::Inspect => task.inspect().await,
            Request::Pin => task.pin().await,
            Request::ReadPins => task.read_back().await,
            Request::Arm { round } => task.arm(*round).await,
            Request::Rewrite { tips, lease } => task.rewrite(tips, lease.as_ref()).await,
            Request::Stage { base, members, method } => task.stage(*base, members, *method).await,
            Request::Transact(transaction) => task.transact(transaction).await,
            Request::ReadRefs { round, branches } => task.read_refs(*round, branches).await,
            Request::Follow { moves, ticket } => task.follow(moves, *ticket).await,
            Request::PinDiffs(versions) => task.pin_diffs(versions).await,
            Request::Reconcile(versions) => task.reconcile(versions).await,
            Request::StartChecks { commit, attempt, .. } => {
                task.start_checks(*commit, *attempt).await
            }
            Request::ReadChecks(commits) => task.read_checks(commits).await,
            Request::Settle(fates) => task.settle(fates).await,
            Request::CleanUp { keep_pins } => task.clean_up(*keep_pins).await,
        }
    }
}

impl<G, S, F, C> Task<'_, G, S, F, C> {
    fn branch(&self, position: Position) -> Result<&str, PortError> {
        let missing =
            || PortError::new(format!("job {} has no branch number {}", self.job.id, position.0));
        self.job.spec.plan.branch(position).ok_or_else(missing)
    }

    fn branch_refs(&self) -> Vec<String> {
        self.job.spec.plan.branches().iter().map(|branch| branch_ref(branch)).collect()
    }

    /// What the reflogs say.
    fn reason(&self) -> String {
        format!("stackwright: {} {}", self.job.record.row.kind(), self.job.id)
    }
}
