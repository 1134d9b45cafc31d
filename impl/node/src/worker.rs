//! The worker loop. It keeps nothing between passes, so a restart is the same as carrying on.

use stackwright_core::{Answer, Call, Millis, Pass, Protocol, Record, Request};

use crate::{Clock, CommitId, JobId, PortError, RarePath, StoredJob};

/// The most calls in one pass. Only a repair that keeps being undone makes more than a few.
const MAX_CALLS: usize = 32;

/// Where a worker reads rows, writes rows and sends requests.
pub trait Backend<R> {
    /// Reads a job.
    async fn load(&self, job: JobId) -> Result<Option<StoredJob<R>>, PortError>;

    /// Replaces a job's record if its version is still `version`, and says whether it did.
    async fn save(&self, job: JobId, version: u64, record: &Record<R>) -> Result<bool, PortError>;

    /// Performs a request for a job as it was read.
    async fn perform(
        &self,
        job: &StoredJob<R>,
        request: &Request<CommitId>,
    ) -> Result<Answer<CommitId>, PortError>;
}

impl<R, B: Backend<R>> Backend<R> for &B {
    async fn load(&self, job: JobId) -> Result<Option<StoredJob<R>>, PortError> {
        B::load(self, job).await
    }

    async fn save(&self, job: JobId, version: u64, record: &Record<R>) -> Result<bool, PortError> {
        B::save(self, job, version, record).await
    }

    async fn perform(
        &self,
        job: &StoredJob<R>,
        request: &Request<CommitId>,
    ) -> Result<Answer<CommitId>, PortError> {
        B::perform(self, job, request).await
    }
}

/// A refusal after which the job waits, and so has nowhere to store the reason.
#[derive(Debug, thiserror::Error)]
#[error("the host refused: {0}")]
pub struct Refused(pub String);

/// What a pass, or a run of passes, came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// The row moved on, and another pass may move it further.
    Advanced,
    /// Another worker wrote the row first.
    LostRace,
    /// The job has ended, or is waiting for something outside.
    Idle,
    /// The job is to be left alone until this time.
    Deferred(Millis),
}

/// Runs jobs.
#[derive(Debug)]
pub struct Worker<P, B, C> {
    protocol: P,
    backend: B,
    clock: C,
    hurried: bool,
}

impl<P, B, C> Worker<P, B, C>
where
    P: Protocol<CommitId, Row: Clone>,
    B: Backend<P::Row>,
    C: Clock,
{
    /// The most passes in one [`run`](Self::run). A restack with a repair needs 10, and a batch of
    /// the largest size with a full bisection needs 24.
    pub const MAX_PASSES: usize = 32;

    /// A worker that respects every job's backoff.
    pub fn new(protocol: P, backend: B, clock: C) -> Self {
        Self { protocol, backend, clock, hurried: false }
    }

    /// The same worker for a person who is waiting: it works on a job whatever its backoff says.
    pub fn hurried(self) -> Self {
        Self { hurried: true, ..self }
    }

    /// The backend.
    pub fn backend(&self) -> &B {
        &self.backend
    }

    /// Makes passes over a job until it stops advancing, or [`MAX_PASSES`](Self::MAX_PASSES) is
    /// reached, so that no job can hold a worker for ever.
    pub async fn run(&self, job: JobId) -> Result<Progress, PortError> {
        for _ in 0..Self::MAX_PASSES {
            match self.pass(job).await? {
                Progress::Advanced => {}
                stopped => return Ok(stopped),
            }
        }
        Ok(Progress::Advanced)
    }

    /// Reads a job's row, sends the requests that it calls for, and writes the next row.
    ///
    /// An error means that something did not answer. Nothing is lost, and a later pass retries.
    pub async fn pass(&self, id: JobId) -> Result<Progress, PortError> {
        let job = self.backend.load(id).await?;
        let job = job.ok_or_else(|| PortError::new(format!("there is no job {id}")))?;
        let mut record = job.record.clone();
        if self.hurried {
            record.backoff.not_before = 0;
        }
        let (not_before, now) = (record.backoff.not_before, self.clock.now());
        let Some(first) = Pass::begin(&self.protocol, record, job.cancelled, now) else {
            return Ok(if now < not_before {
                Progress::Deferred(not_before)
            } else {
                Progress::Idle
            });
        };

        let mut next = Some(first);
        let mut version = job.version;
        let mut silence = None;
        for calls in 0.. {
            let Some(pass) = next else { break };
            if calls == MAX_CALLS {
                return Err(PortError::new("the branches keep moving while the job reads them"));
            }
            next = match &pass.call {
                Call::Send(request) => {
                    let answer =
                        self.backend.perform(&job, request).await.unwrap_or_else(|error| {
                            silence = Some(error);
                            Answer::NoReply
                        });

                    if let Answer::Refused(reason) = &answer {
                        silence = Some(Refused(reason.clone()).into());
                    }
                    pass.answered(&self.protocol, answer, self.clock.now())
                }
                Call::Reserve | Call::Write
                    if !self.backend.save(id, version, &pass.record).await? =>
                {
                    self.clock.mark(RarePath::RowWriteLost);
                    return Ok(Progress::LostRace);
                }
                Call::Reserve => {
                    version += 1;
                    pass.reserved(&self.protocol, self.clock.now())
                }
                Call::Write => {
                    return Ok(match pass.record.backoff.not_before {
                        0 => Progress::Advanced,
                        not_before => Progress::Deferred(not_before),
                    });
                }
            };
        }
        silence.map_or(Ok(Progress::Idle), Err)
    }
}
