//! The faults, and when what they hold back goes on.

use stackwright_core::{Call, Host, Request};
use stackwright_model::internals::{Branch, DEADLINE_WAIT, JobNumber};
use stackwright_model::{Action, Commit, Conclusion, Fault, InjectedFault, Label, Reply, WorkerId};

use super::Workload;
use crate::run::mix::{Release, one_of, some_of};

impl Workload<'_, '_> {
    /// Perhaps fails the check of one batch, once that of a later one has passed.
    pub(super) fn flake_ahead(&mut self) -> bool {
        let (world, setting) = (self.world(), self.setting);
        let later = world.reports(setting, Conclusion::Deserved).skip(1).last();
        let steps = later.zip(world.reports(setting, Conclusion::Flake).next());
        let Some((passes, fails)) = steps.map(|(later, first)| (later.1, first.1)) else {
            return false;
        };
        setting.scenario.slots > 1
            && !self.world().entries().is_empty()
            && self.chance(if self.has(Fault::FlakyCheck) { 500 } else { 50 })
            && self.take(passes)
            && self.take(fails)
    }

    /// Faults that are attached to no request.
    pub(super) fn weather(&mut self) {
        let worker = self.rng.u8(1..=self.setting.scenario.workers);
        let step = match self.rng.choice(&self.mix.faults) {
            Some(Fault::ClockSkew) => {
                Some(Action::Skew { worker, seconds: self.rng.i16(-600..600) })
            }
            Some(Fault::GarbageCollection) => Some(Action::Collect {}),
            Some(Fault::RepeatedNotification) => {
                self.rng.choice(self.guide.world.repeats(self.setting).collect::<Vec<_>>())
            }
            Some(Fault::CancelledCheck) => Some(DEADLINE_WAIT),
            Some(Fault::Partition) => {
                self.partitioned = Some((worker, self.rng.u8(1..5)));
                None
            }
            // A poll of a job that may have nothing to do, or may not be due.
            _ if self.rng.bool() => self
                .world()
                .active_jobs()
                .map(|(_, job)| job.name())
                .last()
                .map(|(job, of)| Action::Read { worker, job, of }),
            _ => Some(Action::Wait { seconds: self.rng.u32(1..400) }),
        };
        step.map(|step| self.take(step));
    }

    fn is_released(&mut self, job: Option<JobNumber>, request: Option<Label>) -> bool {
        let echoes = matches!(self.guide.steps.last(), Some(Action::Serve { request: last, .. }) if Some(*last) == request);
        let job = job.map(|job| self.guide.world.job(job));
        let odds = match self.mix.release {
            Release::Soon => 150,
            Release::AfterDecision if job.is_none_or(|job| job.is_decided()) => 400,
            Release::AfterEnd if job.is_none_or(|job| job.record.row.has_ended()) => 700,
            Release::AfterDecision | Release::AfterEnd => 3,
            Release::AfterEcho if echoes => 450,
            Release::AfterEcho => 3,
        };
        self.chance(odds)
    }

    /// Perhaps lets a late request arrive or a frozen worker wake.
    pub(super) fn release(&mut self) -> bool {
        for index in 0..self.world().late.len() {
            let late = self.world().late[index].clone();
            if self.is_released(Some(late.job), Some(Label::of(&late.request))) {
                self.undo_for(late.job, &late.request);
                let hitch = self.hitch(late.job, &late.request, None);
                return self.take(self.world().late_step(index, hitch));
            }
        }
        for worker in 1..=self.setting.scenario.workers {
            let state = self.world().workers[usize::from(worker) - 1].clone();
            if state.paused
                && self.is_released(
                    state.activity.as_ref().map(|activity| activity.job),
                    state.pending(),
                )
            {
                return self.take(Action::Resume { worker });
            }
        }
        false
    }

    /// The hitch for this fault, or with none, the one that a host may show of its own accord.
    fn hitch(
        &mut self,
        job: JobNumber,
        request: &Request<Commit>,
        fault: Option<Fault>,
    ) -> Option<InjectedFault<Branch>> {
        let Request::Transact(transaction) = request else { return None };
        match fault {
            Some(Fault::Tear | Fault::CrashInTransaction)
                if self.setting.scenario.host == Host::Unfenced =>
            {
                let moving = self.world().interruptible(self.setting, job, transaction)?;
                let percent = one_of(&mut self.rng, [0, 50, 50, 100, 100]);
                let moved = some_of(&mut self.rng, moving.iter().copied(), percent);
                let outcome = moved.is_empty() || (moved.len() < moving.len() && self.rng.bool());
                Some(InjectedFault::Tear {
                    moved,
                    outcome: outcome && transaction.outcome.is_some(),
                })
            }
            Some(Fault::Tear | Fault::CrashInTransaction) => {
                Some(InjectedFault::Killed { committed: self.rng.bool(), point: self.rng.u8(..15) })
            }
            Some(_) => Some(InjectedFault::Locked),
            None => (self.world().needs_leniency(self.setting, job, transaction)
                && self.chance(self.mix.lenient_odds))
            .then_some(InjectedFault::Lenient),
        }
    }

    /// Takes one of the system's steps, or a fault in its place.
    pub(super) fn system(&mut self, mut step: Action<Branch>) {
        match &mut step {
            &mut Action::Serve { worker, request, .. } => return self.serve(worker, request),
            Action::Report { result, .. } if self.chance(150) => {
                let flakes = [
                    (Fault::FlakyCheck, Conclusion::Flake),
                    (Fault::CancelledCheck, Conclusion::Cancelled),
                ];
                *result = self
                    .rng
                    .choice(flakes)
                    .filter(|&(fault, _)| self.has(fault))
                    .map_or(*result, |(_, flake)| flake);
            }
            _ => {}
        }
        self.take(step);
    }

    fn serve(&mut self, worker: WorkerId, request: Label) {
        if let Some((cut_off, calls)) = self.partitioned.filter(|&(cut_off, _)| cut_off == worker) {
            self.partitioned = (calls > 1).then_some((cut_off, calls - 1));
            self.take(Action::LoseRequest { worker, request, partition: true });
            return;
        }
        let Some(activity) = self.world().workers[usize::from(worker) - 1].activity.clone() else {
            return;
        };
        let sent = match &activity.pass.call {
            Call::Send(sent) => Some(sent),
            Call::Reserve | Call::Write => None,
        };
        let serve = |reply, hitch| Action::Serve { worker, request, reply, hitch };
        // A request that has met many faults is let through, so that its job gets further.
        let strikes = self.strikes.get(&(activity.job, request)).copied().unwrap_or(0);
        let odds = if strikes < if request.moves_branches() { 3 } else { 1 } {
            self.mix.faults_on(request).0
        } else {
            self.mix.background_odds
        };
        // Not every kind of fault fits every request, so a few are tried.
        for _ in 0..if self.chance(odds) { 4 } else { 0 } {
            let fault = self.rng.choice(self.mix.faults_on(request).1).copied();
            let step = match fault {
                Some(Fault::Crash) => Action::Crash { worker, request },
                Some(Fault::PausedWorker) => Action::Pause { worker },
                Some(Fault::LostRequest) => {
                    Action::LoseRequest { worker, request, partition: false }
                }
                Some(Fault::Timeout | Fault::LateRequest) => Action::TimeOut { worker, request },
                Some(Fault::LostReply | Fault::LostCommitReply) => serve(Reply::Lost, None),
                Some(Fault::LateReply) => serve(Reply::Held, None),
                Some(Fault::StoreDown) => serve(Reply::Delivered, Some(InjectedFault::StoreDown)),
                Some(Fault::Refusal) => serve(Reply::Delivered, Some(InjectedFault::Refused)),
                Some(Fault::RateLimit) => serve(Reply::Delivered, Some(InjectedFault::RateLimit)),
                Some(Fault::Tear | Fault::CrashInTransaction | Fault::LeftOverLock) => {
                    match sent.and_then(|sent| self.hitch(activity.job, sent, fault)) {
                        None => continue,
                        hitch => serve(Reply::Delivered, hitch),
                    }
                }
                _ => continue,
            };
            if self.take(step) {
                self.strikes.insert((activity.job, request), strikes + 1);
                return;
            }
        }
        if request == Label::Land && self.chance(self.mix.undo_odds / 30) {
            // Someone drops commits from the base, after the last look at it.
            self.reset(self.world().job(activity.job).plan[0], 0);
        }
        let hitch = sent.and_then(|sent| {
            self.undo_for(activity.job, sent);
            self.hitch(activity.job, sent, None)
        });
        self.take(serve(Reply::Delivered, hitch));
    }
}
