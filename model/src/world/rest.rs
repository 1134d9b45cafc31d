//! The steps that the system takes by itself, and what it means for it to be at rest.

use stackwright_core::batch::{Batch, Block, Phase};
use stackwright_core::{
    Answer, Backoff, Call, Job, MAX_BATCH, Member, Millis, Position, Request, merge, restack,
};

use super::{EntryState, JobNumber, ModelJob, Refusal, Setting, Turn, Worker, World, require};
use crate::Branch;
use crate::action::{Action, Conclusion, JobKind, WorkerId};
use crate::content::Fitness;
use crate::graph::{Commit, Stamp};
use crate::scenario::CHECK_DEADLINE;

/// Long enough for any backoff to expire.
pub const BACKOFF_WAIT: Action<Branch> = Action::Wait { seconds: (Backoff::LONGEST / 1000) as u32 };

/// Long enough for any check to pass its deadline, by any worker's clock.
pub const DEADLINE_WAIT: Action<Branch> =
    Action::Wait { seconds: (CHECK_DEADLINE / 1000) as u32 + 2 * i16::MAX as u32 };

/// No pass of a sound design reads more often than this without acting.
const MAX_READS: usize = 16;

impl ModelJob {
    /// Whether it has ended and refs of its are left that a sweep would delete.
    pub(crate) fn has_litter(&self) -> bool {
        let own = &self.refs;
        let has_refs = !own.outcomes.is_empty()
            || own.staging.is_some()
            || own.pins.is_some()
            || !own.kept.is_empty();
        has_refs && self.record.row.has_ended()
    }

    /// Whether it has checks to start or to wait for.
    pub(crate) fn is_checking(&self) -> bool {
        match &*self.record.row {
            Job::Restack(row) => matches!(row.phase, restack::Phase::WaitingForChecks(_)),
            Job::Merge(row) => matches!(row.phase, merge::Phase::Checking { .. }),
            Job::Batch(row) => matches!(row.phase, Phase::Checking { .. }),
        }
    }

    /// Whether its publish or landing may be on its way, or is being looked into.
    pub(crate) fn is_deciding(&self) -> bool {
        match &*self.record.row {
            Job::Restack(row) => row.rewrite().is_some() && row.end().is_none(),
            Job::Merge(row) => {
                use merge::Phase::{Landing, Leading, Restoring, Sealing};
                matches!(row.phase, Leading(_) | Landing(_) | Sealing(..) | Restoring(..))
            }
            Job::Batch(row) => matches!(
                row.phase,
                Phase::Leading(_) | Phase::Landing(_) | Phase::Sealing(..) | Phase::Restoring(..)
            ),
        }
    }

    /// Whether its ending is decided.
    pub fn is_decided(&self) -> bool {
        crate::judge::is_decided(&self.record.row)
    }

    pub(super) fn is_over(&self) -> bool {
        self.record.row.has_ended() && !self.has_litter()
    }
}

impl Worker {
    /// The step that takes the worker with this number further in its pass.
    pub(crate) fn next_step(&self, id: WorkerId) -> Option<Action<Branch>> {
        match self.pending() {
            _ if self.paused => Some(Action::Resume { worker: id }),
            Some(label) => Some(Action::serve(id, label)),
            None => self.activity.as_ref().map(|_| Action::Deliver { worker: id }),
        }
    }
}

impl World {
    /// Whether a pass that began at `now` and met no interference would do more than read. A pass
    /// that would not is a wait, which is modelled as a step that cannot be taken.
    pub(crate) fn would_act(&self, setting: &Setting, job: JobNumber, now: Millis) -> bool {
        let mut next = self.begin(setting, job, now);
        for _ in 0..MAX_READS {
            let Some(pass) = next else { return false };
            next = match &pass.call {
                Call::Reserve => pass.reserved(&setting.design, now),
                Call::Send(request) => match self.look(setting, job, request) {
                    Some(answer) => pass.answered(&setting.design, answer, now),
                    None => return true,
                },
                Call::Write => return true,
            };
        }
        true
    }

    /// Whether a worker is in the middle of a pass that it has reserved, and can still finish.
    fn is_reserved(&self, job: JobNumber) -> bool {
        self.workers.iter().any(|worker| {
            !worker.outdated && worker.activity.as_ref().is_some_and(|activity| activity.job == job)
        })
    }

    /// Whether a job would be worked on but for its backoff.
    fn is_backing_off(&self, setting: &Setting, now: Millis) -> bool {
        let mut due =
            self.active_jobs().map(|(number, job)| (number, job.record.backoff.not_before));
        due.any(|(job, not_before)| now < not_before && self.would_act(setting, job, not_before))
    }

    /// Whether a job is waiting for checks, and would stop waiting at their deadline.
    fn awaits_checks(&self, setting: &Setting) -> bool {
        self.active_jobs().any(|(number, job)| {
            let due = self.now.max(job.record.backoff.not_before);
            job.is_checking()
                && !self.would_act(setting, number, due)
                && self.would_act(setting, number, due + 2 * CHECK_DEADLINE)
        })
    }

    /// Offers every step that the system can take by itself. Idle workers are alike, so only the
    /// first of them is offered work.
    pub fn system_steps(&self, setting: &Setting, mut offer: impl FnMut(Action<Branch>)) {
        let mut any = false;
        let mut step = |action| {
            any = true;
            offer(action);
        };
        (1..)
            .zip(&self.workers)
            .filter_map(|(id, worker)| worker.next_step(id))
            .for_each(&mut step);
        let idle = (1..)
            .zip(&self.workers)
            .find(|(_, worker)| worker.activity.is_none() && !worker.paused);
        if let Some((worker, state)) = idle {
            let now = self.clock(state);
            for (number, state) in
                self.active_jobs().filter(|(number, _)| self.would_act(setting, *number, now))
            {
                // Under a flaw two batches can be behind none, and their base names only the older.
                let (job, of) = state.name();
                let is_shared = of == state.plan[0] && self.find_job(job, of) != Ok(number);
                step(Action::Read { worker, job, of: if is_shared { state.plan[1] } else { of } });
            }
            // A backoff is far longer than a pass, so only a fault lets it expire during one.
            if !self.any_reserved(now) && self.is_backing_off(setting, now) {
                step(BACKOFF_WAIT);
            }
        }
        if !self.entries().is_empty() {
            let bases = setting.scenario.all().filter(|&branch| setting.scenario.is_base(branch));
            bases
                .filter(|&base| self.next_batch(setting, base).is_some())
                .for_each(|base| step(Action::OpenBatch { base }));
        }
        self.awaited_reports(setting, Conclusion::Deserved).for_each(&mut step);
        if self.needs_tidying() {
            step(Action::Tidy {});
        }
        if !any && self.awaits_checks(setting) {
            offer(DEADLINE_WAIT);
        }
    }

    /// The first step that the system can take by itself.
    pub(crate) fn next_system_step(&self, setting: &Setting) -> Option<Action<Branch>> {
        let mut first = None;
        self.system_steps(setting, |step| {
            first.get_or_insert(step);
        });
        first
    }

    /// Whether the system takes this step by itself, and is not just waiting.
    pub(crate) fn is_progress(&self, setting: &Setting, step: &Action<Branch>) -> bool {
        let mut offered = false;
        self.system_steps(setting, |offer| offered |= offer == *step);
        match *step {
            Action::Read { job, of, .. } => {
                self.find_job(job, of).is_ok_and(|job| self.would_act(setting, job, self.now))
            }
            Action::Wait { .. } => offered,
            _ => step.is_system(),
        }
    }

    /// Whether the system has stopped without being at rest.
    pub(crate) fn is_stuck(&self, setting: &Setting) -> bool {
        self.next_system_step(setting).is_none() && !self.is_at_rest(setting)
    }

    /// Whether letting every backoff expire would cut into a pass.
    pub(crate) fn any_reserved(&self, now: Millis) -> bool {
        self.active_jobs()
            .any(|(number, job)| now < job.record.backoff.not_before && self.is_reserved(number))
    }

    /// The slots that have a staging branch and no batch, as a late request can leave them.
    fn littered_slots(&self) -> impl Iterator<Item = (Branch, u8)> {
        let heads = (0..=u8::MAX).map(Branch).zip(&self.repository.heads);
        let staged =
            heads.flat_map(|(base, head)| head.staging.keys().map(move |&slot| (base, slot)));
        staged.filter(|&(base, slot)| {
            let has_it = |job: &ModelJob| {
                job.plan[0] == base && job.batch().is_some_and(|it| it.slot_number() == slot)
            };
            !self.active_jobs().any(|(_, job)| has_it(job))
        })
    }

    /// Whether one of a batch's members would mend its red base by itself, and has met no flake.
    fn holds_a_fix(&self, setting: &Setting, number: JobNumber, base: Commit) -> bool {
        let job = self.job(number);
        let Some(row) = job.batch().filter(|row| row.slot.is_some()) else { return false };
        let members = (1..).map(Position).zip(row.heads.iter().zip(&*row.ranges));
        members.filter(|(_, (_, range))| range.needs.is_empty()).any(|(at, (&head, range))| {
            let alone = [Member { range: range.clone(), ..Member::whole(at, head) }];
            let built = setting.graph.stage(
                &job.plan,
                base,
                &alone,
                row.settings.method,
                Stamp::Stage(number),
            );
            let is_sound = |&it: &Commit| {
                setting.graph.node(it).fitness == Fitness::Green && self.flakes(it) == 0
            };
            matches!(built, Answer::Built(commits) if commits.last().is_some_and(is_sound))
        })
    }

    fn needs_tidying(&self) -> bool {
        self.repository.locked
            || self.littered_slots().next().is_some()
            || self.jobs().any(|(_, job)| job.has_litter())
    }

    /// Whether nothing is left to do: every job has ended but for batches that are paused or rightly blocked,
    /// no entry waits but behind one of those, and nothing is left to tidy.
    pub fn is_at_rest(&self, setting: &Setting) -> bool {
        let rightly_blocked = |number, job: &ModelJob| match &*job.record.row {
            Job::Batch(Batch {
                phase: Phase::Blocked { block, inputs, announced: true }, ..
            }) if inputs.base == self.tip(job.plan[0]) => match *block {
                Block::RedBase(base) => {
                    let is_red = setting.graph.node(base).fitness != Fitness::Green;
                    is_red && !self.holds_a_fix(setting, number, base) || self.flakes(base) > 1
                }
                Block::Refused(_) => {
                    job.plan.iter().any(|branch| self.forge.pulls[branch.index()].protected)
                }
            },
            _ => false,
        };
        let mut waiting = self.entries().iter().filter(|entry| entry.is_active());
        // An entry that a blocked batch had room for, and did not try, might be the fix.
        let tried_all = |job: &ModelJob| {
            job.plan.len() > MAX_BATCH
                || !self
                    .entries()
                    .iter()
                    .any(|entry| entry.base == job.plan[0] && entry.state == EntryState::Queued)
        };
        let rests = |(number, job): (_, &ModelJob)| {
            self.is_paused() && job.batch().is_some()
                || rightly_blocked(number, job) && tried_all(job)
        };
        self.active_jobs().all(rests)
            && waiting
                .all(|entry| self.is_paused() || self.find_job(JobKind::Batch, entry.base).is_ok())
            && !self.needs_tidying()
    }
}

impl Turn<'_> {
    pub(super) fn tidy(&mut self) -> Result<(), Refusal> {
        require(self.world.needs_tidying(), "there is nothing to tidy")?;
        self.recover();
        for (base, slot) in self.world.littered_slots().collect::<Vec<_>>() {
            self.world.repository.edit().heads[base.index()].staging.remove(&slot);
        }
        let littered = self.world.jobs().filter(|(_, job)| job.has_litter());
        for (job, request) in littered
            .map(|(number, job)| (number, job.record.row.clean_up_again()))
            .collect::<Vec<_>>()
        {
            if let Some(Request::CleanUp { keep_pins }) = request {
                self.clean_up(job, keep_pins);
            }
        }
        Ok(())
    }
}
