//! Turns each request into calls on the ports. Nothing here decides what a job does next.

mod clean_up;
mod hooks;
mod local_branches;
mod outcomes;
mod private_refs;
mod public_refs;
mod pulls;

pub use clean_up::staging_in_use;
pub(crate) use private_refs::tops;

use stackwright_core::restack::Rewrite;
use stackwright_core::{self as core, Answer, Host, Job, Move, Plan, Position, Record, Request};

use crate::{
    Backend, Clock, CommitId, Forge, Git, JobId, JobSpec, Layout, Lease, LongLived, PortError,
    RefUpdate, Side, Store, StoredJob, Target, Verb, branch_ref, branch_refs,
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
    /// The branches that no landing rewrites, besides those that have been bases.
    pub long_lived: LongLived,
}

/// The ports, at work for one job.
struct Task<'a, G, S, F, C> {
    git: &'a G,
    store: &'a S,
    forge: &'a F,
    clock: &'a C,
    long_lived: &'a LongLived,
    job: &'a StoredJob,
    layout: Layout,
}

impl<G: Git, S: Store, F: Forge, C: Clock> Backend<Job<CommitId>> for Ports<G, S, F, C> {
    async fn load(&self, job: JobId) -> Result<Option<StoredJob>, PortError> {
        self.store.begin_pass(job).await
    }

    async fn save(
        &self,
        job: JobId,
        version: u64,
        record: &Record<Job<CommitId>>,
    ) -> Result<bool, PortError> {
        self.store.save_in_pass(job, version, record).await
    }

    async fn perform(&self, job: &StoredJob, request: &Request<CommitId>) -> Performed {
        // A request that cannot be journalled is not sent, and so has no reply.
        let answer = match self.store.sending(job.id, request).await {
            Ok(()) => self.answer(job, request).await,
            Err(error) => Err(error),
        };
        self.store.heard(answer.as_ref().unwrap_or(&Answer::NoReply)).await;
        answer
    }
}

impl<G: Git, S: Store, F: Forge, C: Clock> Ports<G, S, F, C> {
    async fn answer(&self, job: &StoredJob, request: &Request<CommitId>) -> Performed {
        let Self { git, store, forge, clock, long_lived } = self;
        let task = Task { git, store, forge, clock, long_lived, job, layout: Layout::of(job) };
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
            Request::Settle(results) => task.settle(results).await,
            Request::CleanUp { keep_pins } => task.clean_up(*keep_pins).await,
        }
    }
}

/// Where a job's public refs are.
fn host(remote: Option<&str>) -> Side<'_> {
    remote.map_or(Side::Public, Side::Remote)
}

/// A stack's tips on its host, the trunk's first. A restack never moves its trunk, so in a
/// repository of one's own a remote-tracking branch can stand in for it.
pub(crate) async fn read_stack(
    git: &impl Git,
    plan: &Plan,
    remote: Option<&str>,
    kind: Host,
) -> Result<Vec<Option<CommitId>>, PortError> {
    let names = branch_refs(plan.branches());
    let mut tips = git.read(host(remote), &names).await?;
    if tips[0].is_none() && remote.is_none() && kind == Host::Atomic {
        tips[0] = git.read(Side::Private, &[format!("refs/remotes/{}", plan.base())]).await?[0];
    }
    Ok(tips)
}

/// The same for a job's branches. Where `rewrite` creates or deletes one, its absence is a tip.
pub(crate) async fn read_job(
    git: &impl Git,
    spec: &JobSpec,
    rewrite: &Rewrite<CommitId>,
    kind: Host,
) -> Result<Vec<Option<CommitId>>, PortError> {
    if spec.reshaped.is_none() {
        return read_stack(git, &spec.plan, spec.remote.as_deref(), kind).await;
    }
    let names = Vec::from_iter((1..rewrite.old.len()).map(|at| branch_ref(spec.name_on_host(at))));
    let tips = (1..).zip(git.read(host(spec.remote.as_deref()), &names).await?);
    // Its trunk may be on another remote, and nothing is built on it any more.
    Ok([Some(rewrite.old[0])]
        .into_iter()
        .chain(tips.map(|(at, tip)| tip.or(absence(spec, rewrite, at))))
        .collect())
}

fn absence(spec: &JobSpec, rewrite: &Rewrite<CommitId>, index: usize) -> Option<CommitId> {
    [rewrite.old[index], rewrite.new[index]].into_iter().find(|&tip| spec.is_absent(tip))
}

impl<G, S, F, C> Task<'_, G, S, F, C> {
    fn host(&self) -> Side<'_> {
        host(self.job.spec.remote.as_deref())
    }

    fn branch(&self, position: Position) -> Result<&str, PortError> {
        let missing =
            || PortError::new(format!("job {} has no branch number {}", self.job.id, position.0));
        self.job.spec.plan.branch(position).ok_or_else(missing)
    }

    /// The full name of a branch on the job's host.
    fn host_ref(&self, position: Position) -> Result<String, PortError> {
        self.branch(position).map(|_| branch_ref(self.job.spec.name_on_host(position.index())))
    }

    /// A branch's tip on the job's host, as its row would have it.
    fn tip_or_absence(&self, position: Position, tip: Option<CommitId>) -> Option<CommitId> {
        tip.or_else(|| {
            absence(&self.job.spec, self.job.restack()?.given.as_ref()?, position.index())
        })
    }

    /// The update that makes a move, or only verifies a branch that does not change.
    fn ref_update(&self, name: String, one: &Move<CommitId>) -> RefUpdate {
        let is_absent = |tip| self.job.spec.is_absent(tip);
        let lease = match one.lease {
            core::Lease::At(tip) if is_absent(tip) => Lease::Absent,
            other => public_refs::lease(other),
        };
        let target = match one.to {
            _ if !one.changes() => Target::Keep,
            tip if is_absent(tip) => Target::Delete,
            tip => Target::Set(tip),
        };
        RefUpdate { name, lease, target }
    }

    fn branch_refs(&self) -> Vec<String> {
        branch_refs(self.job.spec.plan.branches())
    }

    /// What the reflogs say.
    fn reason(&self) -> String {
        let kind = match (self.job.spec.reshaped.as_ref().map(|it| it.verb), self.job.spec.undoes) {
            (Some(_), Some(_)) => "undo",
            (Some(Verb::Sync), None) => "sync",
            (Some(Verb::Move), None) => "move",
            (Some(Verb::Restack) | None, _) => self.job.record.row.kind(),
        };
        format!("stackwright: {kind} {}", self.job.id)
    }
}
