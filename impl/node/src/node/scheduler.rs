//! The loop that opens batches and gives every job its turn. What a job does is up to the core.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use stackwright_core::batch::Block;
use stackwright_core::{Backoff, Host, Job, Method, Millis};

use super::{Node, Platform, Retry};
use crate::{
    Clock, Forge, JobId, NewBatch, PortError, Progress, RarePath, Store, StoredJob, Timer,
};

const TIDY_EVERY: Millis = 60_000;

/// How often in a row a local batch that was refused is tried again, which takes some 15 minutes.
/// The usual cause, a work tree with uncommitted changes, goes away without the queue being told.
const REFUSAL_RETRIES: u8 = 8;

/// A service has nobody at hand, so on a hosted forge it never gives up. Each try costs a run of
/// CI, so the waits go on doubling up to this.
const LONGEST_HOSTED_WAIT: Millis = 3_600_000;

/// How batches are made.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// The most entries in one.
    pub batch: usize,
    /// The most that one base has at once.
    pub slots: usize,
    /// How they land.
    pub method: Method,
}

/// Something that happened in [`Scheduler::run`].
#[derive(Debug)]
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
    /// There is nothing to do until a person acts. These batches are blocked. Any others are paused.
    AtRest(&'a [StoredJob]),
}

/// Which jobs a scheduler runs. A restack on a named remote is left to whoever began it.
#[derive(Clone, Copy, Debug)]
pub enum Share {
    /// Only batches.
    Batches,
    /// Jobs of every kind, divided among a process's workers so that they do not race each other.
    Part {
        /// Which worker this is, from 0.
        index: u64,
        /// How many there are.
        of: u64,
    },
}

/// Runs every base's queue. A node that has not been told how to judge a change lands nothing.
pub struct Scheduler<'a, P: Platform> {
    node: &'a Node<P>,
    policy: Policy,
    share: Share,
    /// The uptime of the next sweep for litter.
    tidy_at: Millis,
    /// The jobs that were unfinished when it started, as they were then. `None` until it has looked.
    found: Option<Vec<StoredJob>>,
    /// For what belongs to no job. A rate limit is also recorded here, since it binds them all.
    retry: Retry,
    job_retries: BTreeMap<JobId, Retry>,
    /// The uptime at which it first saw each block, by the job and its row's time. That time itself
    /// is another machine's, and two clocks that disagree would use up the retries at once.
    blocks: BTreeMap<(JobId, Millis), Millis>,
}

/// What one turn for every job came to.
#[derive(Default)]
struct Round {
    is_paused: bool,
    progressed: bool,
    waiting: bool,
    /// The shortest time for which a job was put off.
    soonest: Option<Millis>,
    blocked: Vec<StoredJob>,
    advanced: Vec<StoredJob>,
    failed: Vec<(Option<JobId>, PortError, u32)>,
}

impl Round {
    fn put_off(&mut self, delay: Millis) {
        self.waiting = true;
        self.soonest = Some(self.soonest.map_or(delay, |soonest| soonest.min(delay)));
    }
}

impl<'a, P: Platform> Scheduler<'a, P> {
    /// A scheduler for this share of the jobs.
    pub fn new(node: &'a Node<P>, policy: Policy, share: Share) -> Self {
        let (retry, job_retries, blocks) = Default::default();
        Self { node, policy, share, tidy_at: 0, found: None, retry, job_retries, blocks }
    }

    /// Runs until `observe` breaks, or gives `None` once the process is asked to finish.
    pub async fn run<T>(
        &mut self,
        mut observe: impl FnMut(Event<'_>) -> ControlFlow<T>,
    ) -> Option<T> {
        let (clock, poll) = (&self.node.ports.clock, self.node.config.poll);
        let mut was_quiet = false;
        while !clock.is_stopped() {
            let (heard, mut round) = (clock.wakeups(), Round::default());
            match self.round(&mut round).await {
                Ok(()) => self.retry = Retry::default(),
                Err(error) => {
                    self.retry.fail(&error, clock);
                    round.failed.push((None, error, self.retry.failures));
                }
            }
            let quiet = !round.progressed && !round.waiting && round.failed.is_empty();
            // Jobs and entries are read one after the other, so a single look can miss a batch
            // that another process was ending.
            let at_rest = (quiet && was_quiet).then_some(Event::AtRest(&round.blocked));
            let failed = round.failed.into_iter();
            let mut events = (round.advanced.iter().map(Event::Advanced))
                .chain(failed.map(|(job, error, failures)| Event::Failed { job, error, failures }))
                .chain(at_rest);
            if let ControlFlow::Break(result) = events.try_for_each(&mut observe) {
                return Some(result);
            }

            clock.sleep(self.retry.wait(clock)).await;
            if !round.progressed && (was_quiet || !quiet) {
                clock.wait(heard, round.soonest.map_or(poll, |soonest| soonest.min(poll))).await;
            }
            was_quiet = quiet;
        }
        None
    }

    async fn round(&mut self, round: &mut Round) -> Result<(), PortError> {
        let (node, ports) = (self.node, &self.node.ports);
        ports.forge.sweep().await?;
        let active = node.unfinished().await?;
        self.job_retries.retain(|id, _| active.iter().any(|job| job.id == *id));
        self.blocks.retain(|(id, _), _| active.iter().any(|job| job.id == *id));
        self.found.get_or_insert_with(|| active.clone());
        if ports.clock.uptime() >= self.tidy_at {
            self.tidy_at = ports.clock.uptime() + TIDY_EVERY;
            ports.forge.tidy(active.is_empty()).await?;
            ports.tidy(None).await?;
        }

        round.is_paused = ports.store.is_paused().await?;
        let mut taken = BTreeMap::<_, usize>::new();
        for job in active {
            let taken = taken.entry(job.spec.plan.base().to_owned()).or_default();
            *taken += usize::from(job.batch().is_some());
            // A process with more slots may have opened it, and a turn would start its check.
            let has_slot = *taken <= self.policy.slots || job.batch().is_none() || job.cancelled;
            if has_slot && self.is_mine(&job) && !ports.clock.is_stopped() {
                self.give_turn(job, round).await?;
            }
        }
        if node.may_land() && !round.is_paused {
            for base in ports.store.waiting_bases().await? {
                self.fill_slots(&base, taken.get(&base).copied().unwrap_or(0), round).await?;
            }
        }
        Ok(())
    }

    /// A batch can be built on once its checks have started, so each has its first turn at once.
    async fn fill_slots(
        &mut self,
        base: &str,
        taken: usize,
        round: &mut Round,
    ) -> Result<(), PortError> {
        let (node, clock) = (self.node, &self.node.ports.clock);
        // If none can open, another process has opened one, or has just ended one.
        round.progressed |= taken == 0;
        for _ in taken..self.policy.slots {
            let batch = NewBatch {
                base,
                size: self.policy.batch,
                slots: self.policy.slots,
                settings: node.settings(self.policy.method),
                check: node.config.check.as_ref(),
                nonce: clock.nonce(),
                now: clock.now(),
            };
            let Some(id) = node.ports.store.open_batch(batch).await? else { break };
            clock.wake();
            round.progressed = true;
            let job = node.load(id).await?;
            if !self.is_mine(&job) || clock.is_stopped() {
                break;
            }
            self.give_turn(job, round).await?;
        }
        Ok(())
    }

    fn is_mine(&self, job: &StoredJob) -> bool {
        let is_in_share = match self.share {
            Share::Batches => matches!(job.record.row, Job::Batch(_)),
            Share::Part { index, of } => job.id.0 % of == index,
        };
        is_in_share
            && job.spec.remote.is_none()
            && self.node.can_run(job)
            && (self.node.may_land() || !job.may_yet_land())
    }

    /// One job's error holds up no other job, unless it is a rate limit.
    async fn give_turn(&mut self, before: StoredJob, round: &mut Round) -> Result<(), PortError> {
        let (node, clock, id) = (self.node, &self.node.ports.clock, before.id);
        let mut retry = match self.job_retries.get(&id) {
            Some(&retry) => retry,
            None => self.take_up(&before).await.map(|()| Retry::default())?,
        };
        if retry.wait(clock) > 0 {
            round.put_off(retry.wait(clock));
            return Ok(());
        }

        let result = node.turn(&before).await;
        let after = node.load(id).await?;
        if after.record.row != before.record.row {
            retry = Retry::default();
            round.advanced.push(after.clone());
            // The batch behind it may be another worker's, and may have its turn now.
            if after.batch().is_some() && matches!(self.share, Share::Part { of: 2.., .. }) {
                clock.wake();
            }
        }
        match result {
            Err(error) if error.retry_after.is_some() => {
                clock.mark(RarePath::RateLimited);
                return Err(error);
            }
            Err(error) => {
                retry.fail(&error, clock);
                round.put_off(retry.wait(clock));
                round.failed.push((Some(id), error, retry.failures));
            }
            Ok(progress) => {
                retry = Retry::default();
                self.judge(after, progress, round).await?;
            }
        }
        self.job_retries.insert(id, retry);
        Ok(())
    }

    /// A job as it was when this scheduler started, if it was there.
    fn found(&self, id: JobId) -> Option<&StoredJob> {
        self.found.iter().flatten().find(|job| job.id == id)
    }

    /// A batch that it finds follows its check, and a stack merge keeps the one that it has. A
    /// later batch keeps its own too, or two processes would go on undoing each other.
    async fn take_up(&self, job: &StoredJob) -> Result<(), PortError> {
        let follows = matches!(job.record.row, Job::Batch(_)) && self.found(job.id).is_some();
        match &self.node.config.check {
            Some(check) if job.may_yet_land() && (follows || job.spec.check.is_none()) => {
                self.node.replace_check(job, check).await
            }
            Some(_) | None => Ok(()),
        }
    }

    async fn judge(
        &mut self,
        job: StoredJob,
        progress: Progress,
        round: &mut Round,
    ) -> Result<(), PortError> {
        let ports = &self.node.ports;
        match progress {
            _ if job.record.row.has_ended() => round.progressed = true,
            Progress::Advanced => round.progressed = true,
            Progress::LostRace => round.put_off(ports.clock.nonce() % self.node.config.poll.max(1)),
            Progress::Deferred(time) => round.put_off(time.saturating_sub(ports.clock.now())),
            Progress::Idle if round.is_paused && job.batch().is_some() => {}
            Progress::Idle if job.block().is_none() => round.waiting = true,
            Progress::Idle => match self.next_try(&job) {
                Some((retries, path)) => {
                    ports.clock.mark(path);
                    self.node.try_again(job.id, retries).await?;
                    round.progressed = true;
                }
                None => round.blocked.push(job),
            },
        }
        Ok(())
    }

    /// The core unblocks a batch when its inputs change. It cannot see a person mend the machine or
    /// a work tree, but starting the queue again suggests that someone has. Gives the next batch's
    /// count of retries, if there is to be one now.
    fn next_try(&mut self, job: &StoredJob) -> Option<(u8, RarePath)> {
        if self.found(job.id).is_some_and(|found| found.block().is_some()) {
            return Some((0, RarePath::RetriedAtStart));
        }
        let (retries, uptime) = (job.spec.retries, self.node.ports.clock.uptime());
        let waited = uptime - *self.blocks.entry((job.id, job.record.since)).or_insert(uptime);
        let wait = match self.node.config.host {
            Host::Atomic => (retries < REFUSAL_RETRIES).then(|| Backoff::delay(retries)),
            Host::Unfenced => Some((Backoff::SHORTEST << retries.min(16)).min(LONGEST_HOSTED_WAIT)),
        };
        let is_due = matches!(job.block(), Some(Block::Refused(_)))
            && wait.is_some_and(|wait| waited >= wait);
        is_due.then(|| (retries.saturating_add(1), RarePath::RetriedAfterRefusal))
    }
}
