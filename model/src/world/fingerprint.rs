//! When two worlds count as the same state.
//!
//! They may differ in the workers' numbers, in the order of late requests, in the time, and in how
//! often a backoff has doubled. None of those changes what can happen next. Times only ever grow,
//! so all that is kept of one is whether it has passed.

use std::hash::{Hash, Hasher};

use stackwright_core::{Backoff, Millis};

use super::{Activity, CheckRun, JobNumber, JobRefs, ModelJob, Setting, Slot, Worker, World};
use crate::graph::{Commit, Stamp};
use crate::scenario::CHECK_DEADLINE;
use crate::shared::digest;

impl Hash for ModelJob {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.plan, &self.record.row, self.cancelled, &self.refs, &self.history).hash(state);
    }
}

/// What is kept alive matters only to garbage collection, which a search leaves to the seeded runs.
impl Hash for JobRefs {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let refs =
            (&self.pins, self.loose_pins, &self.outcomes[..], self.staging, self.kept.is_empty());
        (refs, self.versions, self.markers, self.rewrites).hash(state);
    }
}

impl Hash for Activity {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let pass = &self.pass;
        (self.job, &pass.record.row, &pass.call, pass.cancelled, &self.reply, self.known)
            .hash(state);
    }
}

impl World {
    fn timing(&self, since: Millis, backoff: Backoff) -> u8 {
        u8::from(self.now.saturating_sub(since) >= CHECK_DEADLINE)
            | u8::from(self.now < backoff.not_before) << 1
    }

    pub(crate) fn worker_fingerprint(&self, worker: &Worker) -> u64 {
        let timing = worker
            .activity
            .as_ref()
            .map(|own| self.timing(own.pass.record.since, own.pass.record.backoff));
        digest((&worker.activity, timing, worker.outdated, worker.paused, worker.skew))
    }

    /// The same for any two worlds that count as the same state.
    pub(crate) fn fingerprint(&self) -> u64 {
        // A sum does not depend on order.
        let workers = self.workers.iter().map(|worker| self.worker_fingerprint(worker));
        let late = self.late.iter().map(|late| digest((late.job, &late.request)));
        let unordered = workers.chain(late).fold(0, u64::wrapping_add);
        let jobs = self.jobs.iter().fold(0, |earlier, slot| match slot {
            Slot::Live(job) => {
                digest((earlier, job, self.timing(job.record.since, job.record.backoff)))
            }
            Slot::Spent => digest((earlier, 1_u8)),
            Slot::Free => digest((earlier, 2_u8)),
        });
        digest((&self.repository, &self.forge, &self.queue, jobs, unordered))
    }

    /// Forgets the jobs that can never matter again. A job that left nothing behind frees its
    /// number, so that a queue that opens the same batch for ever shows as a cycle.
    pub(crate) fn forget_finished_jobs(&mut self, setting: &Setting) {
        if self.holds_a_result() {
            return;
        }
        let mut pending = Vec::from_iter((0..self.jobs.len()).rev());
        while let Some(index) = pending.pop() {
            let number = JobNumber(index as u16);
            let Slot::Live(job) = &self.jobs[index] else { continue };
            let is_own = |commit: Commit| {
                let stamp = &setting.graph.node(commit).definition.stamp;
                matches!(*stamp, Stamp::Stage(own) | Stamp::Rewrite(own, _) if own == number)
            };
            let is_followed = || self.jobs().any(|(_, other)| other.ahead() == Some(number));
            if !job.is_over() || self.senders(number) > 0 || is_followed() {
                continue;
            }
            pending.extend(job.ahead().map(|ahead| usize::from(ahead.0)));
            let spent = job.history.has_moved_a_branch() || self.staging(job).is_some_and(is_own);
            self.jobs[index] = if spent { Slot::Spent } else { Slot::Free };
            // Another job can come to check a commit of this one's only through a branch.
            let in_reach = |commit| {
                self.repository
                    .heads
                    .iter()
                    .any(|head| head.tip == commit || head.history.contains(&commit))
                    || self.jobs().any(|(_, other)| other.refs.kept.contains(&commit))
            };
            let forgotten = |run: &&CheckRun| is_own(run.commit) && !in_reach(run.commit);
            // Another batch has inherited its commit.
            let is_inherited =
                self.forge.runs.iter().any(|run| is_own(run.commit) && !forgotten(&run));
            if self.forge.runs.iter().any(|run| forgotten(&run)) {
                let runs = self.forge.runs.iter().filter(|run| !forgotten(run)).copied().collect();
                self.forge.edit().runs = runs;
            }
            if is_inherited {
                self.jobs[index] = Slot::Spent;
            }
        }
        while matches!(self.jobs.last(), Some(Slot::Free)) {
            self.jobs.pop();
        }
    }

    /// Forgets the tips that branches have had, once nobody will reset one.
    pub(crate) fn forget_history(&mut self) {
        if self.repository.heads.iter().any(|head| !head.history.is_empty()) {
            self.repository.edit().heads.iter_mut().for_each(|head| head.history.clear());
        }
    }
}
