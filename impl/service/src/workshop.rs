//! One thread's ports, and running a job on them.

use std::collections::BTreeSet;
use std::time::Duration;

use stackwright_core::{Answer, Hardened, Job, Method, PlanError, Record, Request, Settings};
use stackwright_forge::LocalForge;
use stackwright_git::history::History;
use stackwright_git::refs::{LocalRefs, Location, RefError};
use stackwright_git::{Libgit2, ToOid};
use stackwright_hosted::HostedForge;
use stackwright_node::{
    Backend, Check, Checking, Clock, CommitId, Forge, Git, JobId, NewBatch, PortError, Ports,
    Progress, Side, Store, StoredJob, Worker, branch_ref,
};
use stackwright_store::{Journalled, SqlStore};

use crate::any_forge::AnyForge;
use crate::retry::Retry;
use crate::scheduler::block_of;
use crate::site::Site;
use crate::{Bell, Policy, Refusal, SystemClock};

const MAX_SUBJECT: usize = 256;

/// The failure in a row at which a person who is waiting is told.
const LAST_FAILURE: u32 = 3;

type RealBackend = Journalled<Ports<Libgit2<LocalRefs>, SqlStore, AnyForge, SystemClock>>;

/// One thread's ports. Every call blocks, the async ones too.
pub struct Workshop {
    backend: RealBackend,
    site: Site,
}

/// A worker owns its backend, and this one outlives its workers.
struct Lent<'a>(&'a RealBackend);

impl Backend<Job<CommitId>> for Lent<'_> {
    async fn load(&self, job: JobId) -> Result<Option<StoredJob>, PortError> {
        self.0.load(job).await
    }

    async fn save(
        &self,
        job: JobId,
        version: u64,
        record: &Record<Job<CommitId>>,
    ) -> Result<bool, PortError> {
        self.0.save(job, version, record).await
    }

    async fn perform(
        &self,
        job: &StoredJob,
        request: &Request<CommitId>,
    ) -> Result<Answer<CommitId>, PortError> {
        self.0.perform(job, request).await
    }
}

impl Workshop {
    /// The ports for a repository's own branches.
    pub fn local(
        location: &Location,
        store: SqlStore,
        check: Option<Check>,
    ) -> Result<Self, PortError> {
        Self::open(Site::local(location.clone(), check), store)
    }

    pub(crate) fn open(site: Site, store: SqlStore) -> Result<Self, PortError> {
        let git = Libgit2 {
            history: History::at(&site.location)?,
            refs: LocalRefs::at(&site.location)?,
            remote: match &site.forge {
                AnyForge::Local(_) => None,
                AnyForge::Hosted(forge) => Some(Box::new(forge.refs(&site.location))),
            },
        };
        let forge = site.forge.clone();
        let ports = Ports { git, store: store.clone(), forge, clock: SystemClock };
        Ok(Self { backend: Journalled::new(ports, store), site })
    }

    /// The store.
    pub fn store(&self) -> &SqlStore {
        &self.backend.inner().store
    }

    /// The bell that its waits listen to.
    pub fn bell(&self) -> &Bell {
        &self.site.bell
    }

    pub(crate) fn git(&self) -> &Libgit2<LocalRefs> {
        &self.backend.inner().git
    }

    pub(crate) fn local_forge(&self) -> Option<&LocalForge> {
        match &self.site.forge {
            AnyForge::Local(forge) => Some(forge),
            AnyForge::Hosted(_) => None,
        }
    }

    pub(crate) fn hosted_forge(&self) -> Option<&HostedForge> {
        match &self.site.forge {
            AnyForge::Local(_) => None,
            AnyForge::Hosted(forge) => Some(forge),
        }
    }

    pub(crate) fn poll_interval(&self) -> Duration {
        self.site.poll
    }

    pub(crate) fn settings(&self, method: Method) -> Settings {
        Settings { host: self.site.host, method, check_deadline: self.site.check_deadline }
    }

    /// The start of a commit's subject, if the commit is here.
    pub(crate) fn subject(&self, commit: CommitId) -> Option<String> {
        let commit =
            self.backend.inner().git.history.repository().find_commit(commit.oid()).ok()?;
        Some(String::from_utf8_lossy(commit.summary_bytes()?).chars().take(MAX_SUBJECT).collect())
    }

    /// Whether the job's branches are those that these ports reach.
    pub(crate) fn can_run(&self, job: &StoredJob) -> bool {
        let host = match &job.record.row {
            Job::Restack(row) => row.host,
            Job::Merge(row) => row.settings.host,
            Job::Batch(row) => row.settings.host,
        };
        job.spec.remote.is_none() && host == self.site.host
    }

    /// The tips of branches that users named. Each must exist, and be named once.
    pub(crate) async fn tips(&self, branches: &[String]) -> Result<Vec<CommitId>, Refusal> {
        let mut seen = BTreeSet::new();
        if let Some(repeated) = branches.iter().find(|branch| !seen.insert(*branch)) {
            return Err(PlanError::Repeated(repeated.clone()).into());
        }
        if let Some(staging) = branches.iter().find(|branch| branch.starts_with("mq/staging/")) {
            return Err(Refusal::Staging(staging.clone()));
        }
        let names: Vec<_> = branches.iter().map(|branch| branch_ref(branch)).collect();
        let tips = self.git().read(Side::Public, &names).await.map_err(|error| {
            let Some(RefError::InvalidName(name)) = error.cause.downcast_ref() else {
                return Refusal::NoAnswer(error);
            };
            Refusal::UnknownBranch(name.strip_prefix("refs/heads/").unwrap_or(name).to_owned())
        })?;
        let known = |(tip, branch): (Option<_>, &String)| {
            tip.ok_or_else(|| Refusal::UnknownBranch(branch.clone()))
        };
        tips.into_iter().zip(branches).map(known).collect()
    }

    pub(crate) fn checking(&self) -> Option<&Checking> {
        self.site.check.as_ref()
    }

    pub(crate) async fn open_batch(&self, base: &str, policy: Policy) -> Result<(), PortError> {
        let (nonce, now) = (SystemClock.nonce(), SystemClock.now());
        let settings = self.settings(policy.method);
        self.store()
            .open_batch(NewBatch {
                base,
                size: policy.batch,
                settings,
                nonce,
                check: self.checking(),
                now,
            })
            .await?;
        self.bell().ring();
        Ok(())
    }

    /// Releases abandoned locks and deletes litter.
    pub(crate) async fn tidy(&self, no_job_is_active: bool) -> Result<(), PortError> {
        self.site.forge.tidy(no_job_is_active).await?;
        self.backend.inner().tidy().await
    }

    pub(crate) async fn stop_outdated_checks(&self) -> Result<(), PortError> {
        self.site.forge.sweep().await
    }

    /// Runs a job for the scheduler, until it has to wait.
    pub(crate) async fn run(&self, job: &StoredJob) -> Result<Progress, PortError> {
        let worker = Worker::new(Hardened, Lent(&self.backend), SystemClock);
        // Whoever cancelled it should not have to wait out its backoff.
        if job.cancelled { worker.hurried() } else { worker }.run(job.id).await
    }

    /// Runs a job for a person who is waiting, under the check that it was admitted with, until it
    /// has ended or is blocked.
    pub async fn finish(&self, id: JobId) -> Result<StoredJob, PortError> {
        let (mut retry, mut is_current) = (Retry::default(), false);
        loop {
            let heard = self.bell().rings();
            let job = self.store().load(id).await?;
            let job = job.ok_or_else(|| PortError::new(format!("there is no job {id}")))?;
            if job.record.row.has_ended() || is_current && block_of(&job).is_some() {
                return Ok(job);
            } else if self.bell().is_stopped() {
                return Err(PortError::new(format!("job {id} was interrupted")));
            }
            self.stop_outdated_checks().await?;
            let worker = Worker::new(Hardened, Lent(&self.backend), SystemClock).hurried();
            match worker.pass(id).await {
                Ok(progress) => {
                    (retry, is_current) = (Retry::default(), progress == Progress::Idle);
                    if is_current && block_of(&job).is_none() || progress == Progress::Outrun {
                        self.bell().wait(heard, self.poll_interval());
                    }
                }
                Err(error) if retry.failures + 1 >= LAST_FAILURE => return Err(error),
                Err(error) => {
                    retry.fail(&error);
                    self.bell().sleep(retry.wait());
                }
            }
        }
    }
}
