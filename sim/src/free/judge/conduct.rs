//! How a process goes about its work: which jobs it takes, and when it waits or gives up.

use std::collections::{BTreeMap, BTreeSet};

use stackwright_core::batch::Block;
use stackwright_core::{Backoff, Job, Millis};
use stackwright_model::Property::{KeepsToItsShare, NoIdleWork, RetriesArePaced, WorkIsPaced};
use stackwright_node::{Checking, CommitId, JobId, PortError, RefUpdate, Refused, StoredJob};

use super::{History, Judge};
use crate::free::script::{Call, Command, MergeCheck, ProcessId};
use crate::free::world::World;

/// The most looks in a row that a process may take, with no wait, at a store that does not change.
const IDLE_ROUNDS: u32 = 5;
/// How many failures a person who is waiting sits through.
const FAILURES: u32 = 4;
const TIDY_EVERY: Millis = 60_000;
/// The bounds of the wait after a job's turn has failed, which doubles.
const FIRST_RETRY: Millis = 125;
const LAST_RETRY: Millis = 60_000;

#[derive(Clone, Copy, Default, PartialEq)]
pub(in crate::free) enum Role {
    Service,
    QueueRun,
    /// It runs a job for a person who is waiting, and has no scheduler.
    #[default]
    Command,
}

#[derive(Default)]
pub(super) struct Conduct {
    role: Role,
    check: Option<Checking>,
    /// How many jobs there were when it started.
    jobs: u64,
    was_slow: bool,
    /// How many calls have gone unanswered or been refused, and the last of them.
    failures: u32,
    last_failure: Option<Call>,
    met_breakdown: bool,
    was_refused_locally: bool,
    /// How many of its passes have ended with such a refusal.
    refusals_heard: u32,
    /// Before when it must not look at any job, and at each one that has failed.
    limited_until: Millis,
    retries: BTreeMap<JobId, Millis>,
    round: Round,
    idle_rounds: u32,
    pass: Pass,
    failed_passes: u32,
    passes_since_stop: u32,
    job_since_stop: Option<JobId>,
    /// The job and version that its last pass had to work on, whatever their backoff.
    was_due: Option<(JobId, u64)>,
    tidied: Option<Millis>,
    found_blocked: BTreeSet<JobId>,
    reported: BTreeMap<JobId, Job<CommitId>>,
}

#[derive(Default)]
struct Round {
    began: Millis,
    /// How many writes the store had taken when it began.
    writes: u64,
    /// How far each clock was off then.
    skews: Vec<i64>,
    has_failed: bool,
    has_ended_a_job: bool,
    unreported: Option<JobId>,
}

#[derive(Default)]
struct Pass {
    /// Its job, with the version that the row had.
    job: Option<(JobId, Option<u64>)>,
    has_failed: bool,
    has_written: bool,
    /// Its last failure was a refusal in its own repository.
    was_refused: bool,
    /// Its last call met a breakdown.
    is_hopeless: bool,
    must_wait: bool,
}

impl Judge {
    fn conduct(&mut self, process: ProcessId) -> &mut Conduct {
        self.conduct.entry(process).or_default()
    }

    pub(in crate::free) fn booted(
        &mut self,
        process: ProcessId,
        role: Role,
        check: Option<Checking>,
    ) {
        self.conduct.insert(
            process,
            Conduct { role, check, jobs: self.jobs.len() as u64, ..Conduct::default() },
        );
    }

    pub(in crate::free) fn met_fault(&mut self, process: ProcessId) {
        self.conduct(process).was_slow = true;
    }

    pub(super) fn was_slow(&self, process: ProcessId) -> bool {
        self.conduct[&process].was_slow
    }

    pub(in crate::free) fn had_no_reply(
        &mut self,
        process: ProcessId,
        call: Call,
        is_lasting: bool,
    ) {
        let it = self.conduct(process);
        (it.failures, it.last_failure, it.was_due) = (it.failures + 1, Some(call), None);
        (it.round.has_failed, it.pass.has_failed) = (true, true);
        // A pass reports its last failure alone.
        it.refusals_heard -= u32::from(std::mem::take(&mut it.pass.was_refused));
        (it.met_breakdown, it.pass.is_hopeless) = (is_lasting, is_lasting);
    }

    /// A call has failed with no fault, so it should not have been made.
    pub(in crate::free) fn was_rejected(
        &mut self,
        world: &World,
        process: ProcessId,
        what: &str,
        error: &PortError,
    ) {
        self.require(world, NoIdleWork, false, format_args!("{process} cannot {what}: {error}"));
    }

    /// A scheduler has reported a failure. A rate limit binds every job, and a refusal only its own.
    pub(in crate::free) fn reported_failure(
        &mut self,
        world: &World,
        process: ProcessId,
        job: Option<JobId>,
        error: &PortError,
        failures: u32,
    ) {
        let it = self.conduct(process);
        if let Some(delay) = error.retry_after {
            it.limited_until = world.now() + delay;
        }
        if let Some(job) = job {
            let delay = (FIRST_RETRY << (failures - 1).min(16)).min(LAST_RETRY);
            it.retries.insert(job, it.round.began + delay);
        }
        let holds = job.is_some() || !error.cause.is::<Refused>();
        self.require(world, WorkIsPaced, holds, format_args!("one job holds up all of {process}"));
    }

    pub(in crate::free) fn was_refused(&mut self, process: ProcessId, call: Call) {
        self.had_no_reply(process, call, false);
        let it = self.conduct(process);
        it.pass.was_refused = call == Call::UpdateLocal;
        it.was_refused_locally |= it.pass.was_refused;
        it.refusals_heard += u32::from(it.pass.was_refused);
    }

    /// It need not wait for a store that is down, or for a work tree that only a person can mend.
    pub(super) fn may_give_up(&self, world: &World, process: ProcessId) -> bool {
        let it = &self.conduct[&process];
        it.failures >= FAILURES
            || it.met_breakdown
            || it.was_refused_locally
            || it.last_failure == Some(Call::ReadStore)
            || world.stopping.borrow().contains(&process)
    }

    pub(in crate::free) fn round_begins(&mut self, world: &World, process: ProcessId) {
        let (writes, it) = (self.writes, self.conduct(process));
        let (began, skews) = (world.now(), world.skews.borrow().clone());
        let round = Round { began, writes, skews, ..Round::default() };
        let last = std::mem::replace(&mut it.round, round);
        let is_limited = began < it.limited_until;
        it.idle_rounds =
            if last.writes == writes && !last.has_failed { it.idle_rounds + 1 } else { 0 };
        let spins = it.idle_rounds > IDLE_ROUNDS;
        let is_silent = it.role != Role::Command && last.unreported.is_some() && !last.has_failed;
        self.require(
            world,
            RetriesArePaced,
            !is_limited,
            format_args!("{process} ignores a rate limit"),
        );
        self.require(world, WorkIsPaced, !spins, format_args!("{process} spins"));
        self.require(
            world,
            WorkIsPaced,
            !is_silent,
            format_args!("{process} ends a job unreported"),
        );
    }

    pub(in crate::free) fn waits(&mut self, world: &World, process: ProcessId) {
        let is_idle = self.jobs.values().all(|it| it.job.record.row.has_ended())
            && self.entries.iter().all(|(entry, _)| !entry.state.is_active());
        let (writes, it) = (self.writes, self.conduct(process));
        it.idle_rounds = 0;
        let lingers = it.role == Role::QueueRun
            && is_idle
            && it.round.writes == writes
            && !it.round.has_failed;
        let holds = !it.round.has_ended_a_job || it.round.has_failed;
        self.require(
            world,
            WorkIsPaced,
            holds,
            format_args!("{process} ends a job, and then sleeps"),
        );
        self.require(
            world,
            WorkIsPaced,
            !lingers,
            format_args!("{process} waits on an empty queue"),
        );
    }

    pub(in crate::free) fn reported(&mut self, world: &World, process: ProcessId, job: &StoredJob) {
        let it = self.conduct(process);
        it.round.unreported.take_if(|id| *id == job.id);
        let is_news =
            it.reported.insert(job.id, job.record.row.clone()).as_ref() != Some(&job.record.row);
        self.require(world, WorkIsPaced, is_news, format_args!("{process} reports a step twice"));
    }

    pub(in crate::free) fn tidies(&mut self, world: &World, process: ProcessId) {
        let blocked = self.jobs.values().filter(|it| it.job.block().is_some()).map(|it| it.job.id);
        let (blocked, it) = (blocked.collect(), self.conduct(process));
        let Some(last) = it.tidied.replace(world.now()) else {
            it.found_blocked = blocked;
            return;
        };
        let holds = world.now() - last >= TIDY_EVERY;
        self.require(world, WorkIsPaced, holds, format_args!("{process} sweeps again at once"));
    }

    pub(in crate::free) fn pass_begins(&mut self, world: &World, process: ProcessId, job: JobId) {
        // Another process may have taken the job further.
        let job = Some((job, self.jobs.get(&job).map(|it| it.job.version)));
        let it = self.conduct(process);
        let last = std::mem::replace(&mut it.pass, Pass { job, ..Pass::default() });
        let is_stuck = last.job == job && last.has_failed && !last.has_written;
        it.failed_passes = if is_stuck { it.failed_passes + 1 } else { 0 };
        it.passes_since_stop += u32::from(world.stopping.borrow().contains(&process));
        // Its first refusal may have been of a job that had only just got that far.
        let persists = it.failed_passes >= FAILURES
            || last.is_hopeless
            || it.refusals_heard > 1
            || it.passes_since_stop > 1;
        let holds = it.role != Role::Command || !persists;
        self.require(world, WorkIsPaced, holds, format_args!("{process} keeps a person waiting"));
    }

    pub(in crate::free) fn pass_has_read(
        &mut self,
        world: &World,
        process: ProcessId,
        job: &StoredJob,
        now: Millis,
    ) {
        let is_paced = matches!(&job.record.row, Job::Merge(row) if row.ending().is_none());
        let (not_before, writes) = (job.record.backoff.not_before, self.writes);
        let it = self.conduct(process);
        let is_due = job.cancelled || not_before > now + Backoff::LONGEST;
        it.pass.must_wait = is_paced
            && !is_due
            && now < not_before
            && it.role != Role::Command
            && world.clocks_agree();
        // A scheduler hurries a job by the row and the clock that its round began with.
        let is_as_it_began = it.round.writes == writes && it.round.skews == *world.skews.borrow();
        let due = (is_paced && is_due && is_as_it_began).then_some((job.id, job.version));
        let holds = std::mem::replace(&mut it.was_due, due) != due || due.is_none();
        let is_early = it.retries.remove(&job.id).is_some_and(|due| world.now() < due);
        let goes_on =
            it.passes_since_stop > 0 && *it.job_since_stop.get_or_insert(job.id) != job.id;
        self.require(world, WorkIsPaced, holds, format_args!("{process} waits out a void backoff"));
        self.require(world, RetriesArePaced, !is_early, format_args!("{process} retries at once"));
        self.require(world, WorkIsPaced, !goes_on, format_args!("{process} will not finish"));
    }

    pub(in crate::free) fn writes(&mut self, world: &World, process: ProcessId) {
        let pass = &mut self.conduct(process).pass;
        pass.is_hopeless = false;
        let holds = !pass.must_wait;
        self.require(world, RetriesArePaced, holds, format_args!("{process} ignores a backoff"));
    }

    pub(in crate::free) fn wrote(&mut self, process: ProcessId, ended: Option<JobId>) {
        let it = self.conduct(process);
        it.pass.has_written = true;
        it.round.has_ended_a_job |= ended.is_some();
        it.round.unreported = ended.or(it.round.unreported);
    }

    pub(in crate::free) fn sends(&mut self, world: &World, updates: &[RefUpdate]) {
        self.require(
            world,
            NoIdleWork,
            !updates.is_empty(),
            format_args!("a transaction is empty"),
        );
    }

    /// A scheduler cancels a blocked batch to give it another try.
    pub(in crate::free) fn cancels(&mut self, world: &World, process: ProcessId, id: JobId) {
        let (it, History { job, blocked_at, .. }) = (&self.conduct[&process], &self.jobs[&id]);
        let has_waited = blocked_at.is_some_and(|at| world.now() >= at + Backoff::SHORTEST);
        let has_cause = match job.block() {
            _ if it.role == Role::Command || it.found_blocked.contains(&id) || job.cancelled => {
                true
            }
            Some(Block::Refused(_)) => has_waited,
            Some(Block::RedBase(_)) => false,
            // It has been superseded meanwhile.
            None => super::ending(&job.record.row).is_some(),
        };
        self.require(
            world,
            WorkIsPaced,
            has_cause,
            format_args!("{process} retries job {id} too soon"),
        );
    }

    pub(in crate::free) fn replaces_check(
        &mut self,
        world: &World,
        process: ProcessId,
        id: JobId,
        check: &Checking,
    ) {
        let (history, asked) = (&self.jobs[&id], self.requests.get(&process).map(|it| &it.command));
        let may = match history.job.record.row {
            Job::Restack(_) => false,
            Job::Merge(_) => {
                !history.had_check
                    || matches!(asked, Some(Command::Merge { check: MergeCheck::Stricter, .. }))
            }
            Job::Batch(_) => self.conduct[&process].role != Role::Command,
        };
        let is_idle = history.had_check
            && history.rules.len() == 1
            && history.job.spec.check.as_ref() == Some(check);
        self.require(
            world,
            KeepsToItsShare,
            may,
            format_args!("{process} gives job {id} its own check"),
        );
        self.require(world, NoIdleWork, !is_idle, format_args!("job {id} has that check already"));
    }

    /// Judges a process that has admitted a job, or written its row.
    pub(super) fn works_on(&mut self, world: &World, process: ProcessId, job: &StoredJob) {
        let (it, is_batch) = (&self.conduct[&process], matches!(job.record.row, Job::Batch(_)));
        let is_its_own = match it.role {
            Role::Service => job.spec.remote.is_none(),
            Role::QueueRun => is_batch,
            Role::Command => true,
        };
        let has_check = !is_batch || job.spec.check.is_some() || world.trace.setting.hosted;
        let id = job.id;
        self.require(
            world,
            KeepsToItsShare,
            is_its_own && has_check,
            format_args!("job {id} is not for {process}"),
        );
    }

    /// A scheduler lands nothing unless it has a check, and gives that to the batch that it found.
    pub(super) fn lands(&mut self, world: &World, process: ProcessId, id: JobId) {
        let (it, history) = (&self.conduct[&process], &self.jobs[&id]);
        let holds = match (&it.check, &history.job.record.row) {
            _ if it.role == Role::Command || world.trace.setting.hosted => true,
            (None, _) => false,
            (Some(Checking::Command(check)), Job::Batch(_)) if id.0 <= it.jobs => {
                history.rules.contains(&(check.command.len() as u64))
            }
            (Some(_), _) => true,
        };
        self.require(
            world,
            KeepsToItsShare,
            holds,
            format_args!("{process} lands under another's check"),
        );
    }
}
