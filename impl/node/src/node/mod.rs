//! The node: everything that decides, on ports alone. The command line, the service and the
//! simulator all run it.

mod admission;
mod controls;
mod driver;
mod fetching;
mod intake;
mod merging;
mod queue;
mod ranges;
mod refusal;
mod reshaping;
mod restacking;
mod retry;
mod scheduler;
mod undo;

use stackwright_core::restack::{Ending, Restack, Rewrite};
use stackwright_core::{Hardened, Host, Job, Method, Millis, Protocol, Settings, batch};

pub use intake::Intake;
pub use queue::Queued;
pub use refusal::Refusal;
pub use reshaping::{Reshape, ReshapeLayer, Reshaping};
pub use restacking::{Asker, Prepared, Survey};
pub use retry::Retry;
pub use scheduler::{Event, Policy, Scheduler, Share};
pub use undo::Undoing;

use crate::{
    Catalogue, Checking, CommitId, Forge, Git, JobId, PortError, Ports, Store, StoredJob, Timer,
};

/// The kinds of ports that a node runs on, and its protocol.
pub trait Platform {
    /// Commits and refs.
    type Git: Git;
    /// Durable rows.
    type Store: Catalogue;
    /// Pull requests, permissions and checks.
    type Forge: Forge;
    /// Time, randomness and waiting.
    type Clock: Timer;
    /// [`Hardened`], unless the simulator has put a flaw in.
    type Protocol: Protocol<CommitId, Row = Job<CommitId>> + Clone;

    /// Whether only a person can mend this, so that one who is waiting should be told at once.
    fn is_lasting(error: &PortError) -> bool;
}

type PortsOf<P> = Ports<
    <P as Platform>::Git,
    <P as Platform>::Store,
    <P as Platform>::Forge,
    <P as Platform>::Clock,
>;

/// What a node has been told.
#[derive(Clone, Debug)]
pub struct NodeConfig {
    /// What holds the branches: the repository itself, or a hosted forge.
    pub host: Host,
    /// How long a check may take before it counts as red.
    pub check_deadline: Millis,
    /// How soon another process's work is noticed.
    pub poll: Millis,
    /// The check of new batches and stack merges. A hosted forge has its own.
    pub check: Option<Checking>,
}

/// One thread's ports, and all that can be asked of them. It keeps nothing between calls.
pub struct Node<P: Platform> {
    /// Its ports.
    pub ports: PortsOf<P>,
    /// What it has been told.
    pub config: NodeConfig,
    protocol: P::Protocol,
}

impl<P: Platform<Protocol = Hardened>> Node<P> {
    /// A node of the shipped design.
    pub fn new(ports: PortsOf<P>, config: NodeConfig) -> Self {
        Self::with_protocol(ports, config, Hardened)
    }
}

impl<P: Platform> Node<P> {
    /// A node that runs another protocol.
    pub fn with_protocol(ports: PortsOf<P>, config: NodeConfig, protocol: P::Protocol) -> Self {
        Self { ports, config, protocol }
    }

    /// Reads a job that has been admitted.
    pub async fn load(&self, id: JobId) -> Result<StoredJob, PortError> {
        let job = self.ports.store.load(id).await?;
        job.ok_or_else(|| PortError::new(format!("there is no job {id}")))
    }

    /// The jobs that have not ended, oldest first.
    pub async fn unfinished(&self) -> Result<Vec<StoredJob>, PortError> {
        let mut jobs = Vec::new();
        for id in self.ports.store.active_jobs().await? {
            jobs.push(self.load(id).await?);
        }
        Ok(jobs)
    }

    /// Whether these ports reach the job's branches. A named remote is reached from a repository
    /// of one's own, and a hosted forge only by its service.
    pub fn can_run(&self, job: &StoredJob) -> bool {
        let host = match (&job.record.row, &job.spec.remote) {
            (_, Some(_)) => Host::Atomic,
            (Job::Restack(row), None) => row.host,
            (Job::Merge(row), None) => row.settings.host,
            (Job::Batch(row), None) => row.settings.host,
        };
        host == self.config.host
    }

    /// Whether it has been told how to judge a change.
    pub fn may_land(&self) -> bool {
        self.config.host != Host::Atomic || self.config.check.is_some()
    }

    fn settings(&self, method: Method) -> Settings {
        Settings { host: self.config.host, method, check_deadline: self.config.check_deadline }
    }
}

impl StoredJob {
    /// Its row, if it is a restack.
    pub fn restack(&self) -> Option<&Restack<CommitId>> {
        match &self.record.row {
            Job::Restack(row) => Some(row),
            Job::Merge(_) | Job::Batch(_) => None,
        }
    }

    /// Its row, if it is a batch.
    pub fn batch(&self) -> Option<&batch::Batch<CommitId>> {
        match &self.record.row {
            Job::Batch(row) => Some(row),
            Job::Restack(_) | Job::Merge(_) => None,
        }
    }

    /// The rewrite that it has published in full.
    pub fn published(&self) -> Option<&Rewrite<CommitId>> {
        self.restack()?.end().filter(|end| end.ending == Ending::Completed)?.rewrite.as_ref()
    }

    /// Whether it is a restack whose publish was torn for good.
    pub fn has_diverged(&self) -> bool {
        let end = self.restack().and_then(Restack::end);
        end.is_some_and(|end| matches!(end.ending, Ending::Diverged(_)))
    }

    /// Why a batch cannot land, once its members have been told and it has nothing left to try.
    pub fn block(&self) -> Option<&batch::Block<CommitId>> {
        let row = self.batch().filter(|row| row.rescue().is_none())?;
        let batch::Phase::Blocked { block, announced: true, .. } = &row.phase else { return None };
        Some(block)
    }

    /// Whether it lands, or has landed, changes that no check has judged.
    pub fn is_unchecked(&self) -> bool {
        if let Job::Batch(row) = &self.record.row
            && let Some(ending) = row.ending()
        {
            // What counts is the rules that it landed under, whatever it was told afterwards.
            return matches!(ending, batch::Ending::Merged(landed) if landed.inputs.rules == 0);
        }
        self.spec.check == Some(Checking::Waived)
    }
}
