//! The loop that opens batches and gives every job its turn. What a job does is up to the core.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use stackwright_core::batch::{Block, Phase};
use stackwright_core::{Backoff, Job, Method, Millis};
use stackwright_node::{Clock, CommitId, JobId, PortError, Progress, Store, StoredJob};

use crate::retry::Retry;
use crate::{SystemClock, Workshop};

const TIDY_EVERY: Duration = Duration::from_secs(60);

/// How often in a row a local batch that was refused is tried again, which takes some 15 minutes.
/// The usual cause, a work tree with uncommitted changes, goes away without the queue being told.
const REFUSAL_RETRIES: u8 = 8;

/// How batches are made.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub(crate) batch: usize,
    pub(crate) method: Method,
}

impl Policy {
    /// Batches of up to `batch` entries, which land by `method`.
    pub fn new(batch: usize, method: Method) -> Self {
        Self { batch, method }
    }
}

/// Something that happened in [`Scheduler::run`].
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A job's row has changed.
    Advanced(&'a StoredJob),
    /// Something did not answer. It will be asked again.
    Failed {
        /// The job that asked, if any did.
        job: Option<JobId>,
        /// What went wrong.
        error: PortError,
        /// How often in a row.
        failures: u32,
    },
    /// There is nothing to do until a person acts. These batches are blocked.
    AtRest(&'a [StoredJob]),
}

/// Which jobs a scheduler runs.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Share {
    Batches,
    /// Jobs of every kind, divided among a process's workers so that they do not race each other.
    Part {
        index: u64,
        of: u64,
    },
}

/// Runs every base's queue.
pub struct Scheduler {
    workshop: Workshop,
    policy: Policy,
    share: Share,
    started: Millis,
    tidied: Option<Instant>,
    /// For what belongs to no job. A rate limit is also recorded here, since it binds them all.
    retry: Retry,
    job_retries: BTreeMap<JobId, Retry>,
    /// How many of each base's batches in a row were refused.
    refusals: BTreeMap<String, u8>,
}

/// What one turn for every job came to.
#[derive(Default)]
struct Sweep {
    progressed: bool,
    waiting: bool,
    /// The shortest time for which a job was put off.
    soonest: Option<Duration>,
    blocked: Vec<StoredJob>,
    advanced: Vec<StoredJob>,
    failed: Vec<(Option<JobId>, PortError, u32)>,
}

impl Sweep {
    fn put_off(&mut self, delay: Duration) {
        self.waiting = true;
        self.soonest = Some(self.soonest.map_or(delay, |soonest| soonest.min(delay)));
    }
}

/// Why a batch cannot land, once its members have been told.
pub(crate) fn block_of(job: &StoredJob) -> Option<&Block<CommitId>> {
    let Job::Batch(batch) = &job.record.row else { return None };
    let Phase::Blocked { block, announced: true, .. } = &batch.phase else { return None };
    Some(block)
}

impl Scheduler {
    /// A scheduler for batches, which leaves restacks and stack merges to whoever began them.
    pub fn new(workshop: Workshop, policy: Policy) -> Self {
        Self::sharing(workshop, policy, Share::Batches)
    }

    pub(crate) fn sharing(workshop: Workshop, policy: Policy, share: Share) -> Self {
        Self {
            workshop,
            policy,
            share,
            started: SystemClock.now(),
            tidied: None,
            retry: Retry::default(),
            job_retries: BTreeMap::new(),
            refusals: BTreeMap::new(),
        }
    }

    /// The workshop that it runs on.
    pub fn workshop(&self) -> &Workshop {
        &self.workshop
    }

    /// Runs until `observe` breaks, or gives `None` once the workshop's bell is stopped.
    pub async fn run<T>(
        &mut self,
        mut observe: impl FnMut(&Workshop, Event<'_>) -> ControlFlow<T>,
    ) -> Option<T> {
        let bell = self.workshop.bell().clone();
        let mut was_quiet = false;
        while !bell.is_stopped() {
            let (heard, mut sweep) = (bell.rings(), Sweep::default());
            match self.sweep(&mut sweep).await {
                Ok(()) => self.retry = Retry::default(),
                Err(error) => {
                    self.retry.fail(&error);
                    sweep.failed.push((None, error, self.retry.failures));
                }
            }
            let quiet = !sweep.progressed && !sweep.waiting && sweep.failed.is_empty();
            // Jobs and entries are read one after the other, so a single look can miss a batch
            // that another process was ending.
            let at_rest = (quiet && was_quiet).then_some(Event::AtRest(&sweep.blocked));
            let failed = sweep.failed.into_iter();
            let mut events = (sweep.advanced.iter().map(Event::Advanced))
                .chain(failed.map(|(job, error, failures)| Event::Failed { job, error, failures }))
                .chain(at_rest);
            if let ControlFlow::Break(result) =
                events.try_for_each(|event| observe(&self.workshop, event))
            {
                return Some(result);
            }
            bell.sleep(self.retry.wait());
            if !sweep.progressed && (was_quiet || !quiet) {
                let poll = self.workshop.poll_interval();
                bell.wait(heard, sweep.soonest.map_or(poll, |soonest| soonest.min(poll)));
            }
            was_quiet = quiet;
        }
        None
    }

    async fn sweep(&mut self, sweep: &mut Sweep) -> Result<(), PortError> {
        self.workshop.stop_outdated_checks().await?;
        let active = self.workshop.store().active_jobs().await?;
        self.job_retries.retain(|job, _| active.contains(job));
        if self.tidied.is_none_or(|time| time.elapsed() >= TIDY_EVERY) {
            self.tidied = Some(Instant::now());
            self.workshop.tidy(active.is_empty()).await?;
        }
        let mut taken = BTreeSet::new();
        for id in active {
            let Some(job) = self.workshop.store().load(id).await? else { continue };
            let is_batch = matches!(job.record.row, Job::Batch(_));
            if is_batch {
                taken.insert(job.spec.plan.base().to_owned());
            }
            let is_mine = match self.share {
                Share::Batches => is_batch,
                Share::Part { index, of } => id.0 % of == index,
            };
            if is_mine && self.workshop.can_run(&job) && !self.workshop.bell().is_stopped() {
                self.give_turn(job, sweep).await?;
            }
        }
        for base in self.workshop.store().waiting_bases().await? {
            if !taken.contains(&base) {
                self.workshop.open_batch(&base, self.policy).await?;
                sweep.progressed = true;
            }
        }
        Ok(())
    }

    /// One job's error holds up no other job, unless it is a rate limit.
    async fn give_turn(&mut self, before: StoredJob, sweep: &mut Sweep) -> Result<(), PortError> {
        let id = before.id;
        let mut retry = self.job_retries.get(&id).copied().unwrap_or_default();
        if !retry.wait().is_zero() {
            sweep.put_off(retry.wait());
            return Ok(());
        }
        let result = self.workshop.run(&before).await;
        let after = self.workshop.store().load(id).await?.unwrap_or_else(|| before.clone());
        if after.record.row != before.record.row {
            retry = Retry::default();
            sweep.advanced.push(after.clone());
        }
        match result {
            Err(error) if error.retry_after.is_some() => return Err(error),
            Err(error) => {
                retry.fail(&error);
                sweep.put_off(retry.wait());
                sweep.failed.push((Some(id), error, retry.failures));
            }
            Ok(progress) => {
                retry = Retry::default();
                self.judge(after, progress, sweep).await?;
            }
        }
        self.job_retries.insert(id, retry);
        Ok(())
    }

    async fn judge(
        &mut self,
        job: StoredJob,
        progress: Progress,
        sweep: &mut Sweep,
    ) -> Result<(), PortError> {
        if job.record.row.has_ended() {
            if job.record.row.state() == "merged" {
                self.refusals.remove(job.spec.plan.base());
            }
            sweep.progressed = true;
        } else if matches!(progress, Progress::Advanced | Progress::Outrun) {
            sweep.progressed = true;
        } else if let Progress::Deferred(time) = progress {
            sweep.put_off(Duration::from_millis(time.saturating_sub(SystemClock.now())));
        } else if block_of(&job).is_none() {
            sweep.waiting = true;
        } else if self.deserves_another_try(&job) {
            // A cancelled batch gives its entries back, and the next one starts afresh.
            self.workshop.store().cancel(job.id).await?;
            sweep.progressed = true;
        } else {
            sweep.blocked.push(job);
        }
        Ok(())
    }

    /// The core unblocks a batch when its inputs change. It cannot see a person mend the machine or
    /// a work tree, but starting the queue again suggests that someone has.
    fn deserves_another_try(&mut self, job: &StoredJob) -> bool {
        if job.record.since < self.started {
            return true;
        }
        if !matches!(block_of(job), Some(Block::Refused(_)))
            || self.workshop.local_forge().is_none()
        {
            return false;
        }
        let refusals = self.refusals.entry(job.spec.plan.base().to_owned()).or_default();
        let waited = SystemClock.now().saturating_sub(job.record.since);
        let is_due = *refusals < REFUSAL_RETRIES && waited >= Backoff::delay(*refusals);
        *refusals += u8::from(is_due);
        is_due
    }
}
