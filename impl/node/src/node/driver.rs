//! Running a job: for a turn in the scheduler, or to its end for a person who is waiting.

use std::collections::BTreeSet;

use stackwright_core::Backoff;

use super::{Node, Platform, PortsOf, Retry};
use crate::{
    Catalogue, Clock, Forge, JobId, PortError, Progress, RarePath, Refused, Store, StoredJob,
    Timer, Worker,
};

/// The failure in a row at which a person who is waiting is told. A lost reply needs one more pass,
/// and a torn push two.
const LAST_FAILURE: u32 = 4;
const RECENT_JOBS: usize = 100;

impl<P: Platform> Node<P> {
    fn worker(&self) -> Worker<P::Protocol, &PortsOf<P>, &P::Clock> {
        Worker::new(self.protocol.clone(), &self.ports, &self.ports.clock)
    }

    /// Runs a job until it has to wait.
    pub(super) async fn turn(&self, job: &StoredJob) -> Result<Progress, PortError> {
        let (clock, mut worker) = (&self.ports.clock, self.worker());
        if job.cancelled {
            // Whoever cancelled it should not have to wait out its backoff.
            worker = worker.hurried();
        } else if job.record.backoff.not_before > clock.now() + Backoff::LONGEST {
            clock.mark(RarePath::BackoffIgnored);
            worker = worker.hurried();
        }
        worker.run(job.id).await
    }

    /// Runs a job, whatever its backoff says, until it has ended, is blocked, or waits for a pause to end.
    pub async fn finish(&self, id: JobId) -> Result<StoredJob, PortError> {
        let (clock, worker) = (&self.ports.clock, self.worker().hurried());
        let mut retry = Retry::default();
        loop {
            let (heard, job) = (clock.wakeups(), self.load(id).await?);
            if job.record.row.has_ended() {
                return Ok(job);
            } else if clock.is_stopped() {
                return Err(PortError::new(format!("job {id} was interrupted")));
            }
            self.ports.forge.sweep().await?;
            match worker.pass(id).await {
                Ok(Progress::Advanced | Progress::Deferred(_)) => retry = Retry::default(),
                Ok(Progress::LostRace) => {
                    // Two who hurry one job would keep voiding each other's reservations.
                    clock.wait(heard, clock.nonce() % self.config.poll.max(1)).await;
                }
                Ok(Progress::Idle) if job.block().is_some() => {
                    // Another process may have taken it further meanwhile.
                    let job = self.load(id).await?;
                    if job.block().is_some() {
                        return Ok(job);
                    }
                }
                Ok(Progress::Idle) => {
                    if job.batch().is_some()
                        && !job.cancelled
                        && self.ports.store.is_paused().await?
                    {
                        return self.load(id).await;
                    }
                    retry = Retry::default();
                    clock.wait(heard, self.config.poll).await;
                }
                Err(error) => {
                    retry.fail(&error, clock);
                    let in_work_tree = error.cause.is::<Refused>() && job.is_following();
                    if retry.failures == LAST_FAILURE || P::is_lasting(&error) || in_work_tree {
                        return Err(error);
                    }
                    clock.sleep(retry.wait(clock)).await;
                }
            }
        }
    }

    /// Deletes what ended jobs have left, here and on the remotes that recent ones used. A remote
    /// that cannot be reached keeps its litter, which does no harm.
    pub async fn tidy(&self) -> Result<(), PortError> {
        let recent = self.ports.store.jobs(None, RECENT_JOBS).await?;
        for remote in BTreeSet::from_iter(recent.iter().flat_map(|job| &job.spec.remote)) {
            let _unreachable = self.ports.tidy(Some(remote)).await;
        }
        self.ports.tidy(None).await
    }

    /// Asks a job to stop, and says whether it had not ended yet.
    pub async fn cancel(&self, id: JobId) -> Result<bool, PortError> {
        let was_active = self.ports.store.cancel(id).await?;
        self.ports.clock.wake();
        Ok(was_active)
    }
}

impl StoredJob {
    /// Whether it has published on a remote, and its local branches are yet to follow.
    pub fn is_following(&self) -> bool {
        use stackwright_core::restack::Phase;
        self.restack().is_some_and(|row| matches!(row.phase, Phase::Following { .. }))
    }
}
