//! Turns a seed into steps: users at work, and faults, and then peace until the system is at rest.

use fastrand::Rng;
use foldhash::HashMap;
use stackwright_core::{Call, Host, Job, Lease, Method, PullState, Request};
use stackwright_model::internals::{
    ActionKind, Branch, DEADLINE_WAIT, Guide, JobNumber, Setting, World,
};
use stackwright_model::{
    Action, Commit, Conclusion, Edit, Fault, InjectedFault, JobKind, Label, Reply, WorkerId,
};

use super::mix::{Mix, Release, one_of, some_of};
use super::scenarios::Content;

pub(super) struct Workload<'a, 'b> {
    rng: Rng,
    mix: Mix,
    content: Content,
    setting: &'a Setting,
    guide: &'b mut Guide<'a>,
    /// The trunk and its layers, if there are any.
    stack: Vec<Branch>,
    /// The worker that is cut off, and for how many more of its calls.
    partitioned: Option<(WorkerId, u8)>,
    /// How many faults each job's requests have met.
    strikes: HashMap<(JobNumber, Label), u32>,
}

impl<'a, 'b> Workload<'a, 'b> {
    pub(super) fn new(
        mut rng: Rng,
        content: Content,
        setting: &'a Setting,
        guide: &'b mut Guide<'a>,
    ) -> Self {
        let scenario = &setting.scenario;
        let stack = scenario
            .all()
            .filter(|&branch| branch.0 == 0 || scenario.name(branch).starts_with("layer-"))
            .collect();
        Self {
            mix: Mix::new(&mut rng),
            rng,
            content,
            setting,
            guide,
            stack,
            partitioned: None,
            strikes: HashMap::default(),
        }
    }

    pub(super) fn run(mut self) {
        let length =
            self.rng.usize(30..110) + 10 * self.setting.scenario.branches.len().saturating_sub(6);
        // Peace comes between two jobs, because the faults that matter most fall late in one. Some
        // turns take no step, and a repository with nothing left to land takes none at all.
        for _ in 0..4 * length + 200 {
            let between_jobs =
                self.world().active_jobs().next().is_none() && !self.holds_something_back();
            if self.guide.violates.is_some()
                || (self.guide.steps.len() >= length && between_jobs)
                || self.guide.steps.len() >= 2 * length + 80
            {
                break;
            }
            self.turn();
        }
        self.guide.come_to_rest();
        while !self.world().late.is_empty() && self.take(self.world().late_step(0, None)) {
            self.guide.come_to_rest();
        }
    }

    fn world(&self) -> &World {
        &self.guide.world
    }

    fn chance(&mut self, odds: u32) -> bool {
        self.rng.u32(..1000) < odds
    }

    fn has(&self, fault: Fault) -> bool {
        self.mix.faults.contains(&fault)
    }

    fn take(&mut self, step: Action<Branch>) -> bool {
        self.guide.take(step).is_ok()
    }

    fn turn(&mut self) {
        // Races matter most just before branches move.
        let critical = self
            .world()
            .workers
            .iter()
            .any(|worker| worker.pending().is_some_and(Label::moves_branches));
        if self.chance(self.mix.user_odds * if critical { 12 } else { 1 }) {
            return self.user();
        }
        if self.local_user() {
            return;
        }
        if self.chance(20) {
            return self.weather();
        }
        if self.release() || self.flake_ahead() {
            return;
        }
        let mut steps = Vec::new();
        self.world().system_steps(self.setting, |step| steps.push(step));
        // A frozen worker wakes when it is released, or when nothing else can move its job on.
        let wakes = |step: &Action<Branch>| matches!(step, Action::Resume { .. });
        if !steps.iter().all(wakes) || self.world().active_jobs().next().is_none() {
            steps.retain(|step| !wakes(step));
        } else if let Some(worker) = self.last_frozen() {
            // The others sleep on, so that one of them may outlast the job.
            steps = vec![Action::Resume { worker }];
        }
        // Sweeps are rare beside passes, so what a late request leaves is there for others to find.
        if !self.world().repository.locked && self.chance(900) {
            steps.retain(|step| *step != Action::Tidy {});
        }
        // Checks are slow beside passes, which is what lets a chain grow.
        let is_report = |step: &Action<Branch>| matches!(step, Action::Report { .. });
        if self.setting.scenario.slots > 1
            && !self.world().entries().is_empty()
            && !steps.iter().all(is_report)
            && self.chance(950)
        {
            steps.retain(|step| !is_report(step));
        }
        match self.rng.choice(steps) {
            Some(step) if !self.chance(10) => self.system(step),
            // What is still held back is given its chance before more work starts.
            None if self.holds_something_back()
                && self.mix.release != Release::AfterEcho
                && self.chance(800) => {}
            _ => self.submit(),
        }
    }

    /// Perhaps fails the check of one batch, once that of a later one has passed.
    fn flake_ahead(&mut self) -> bool {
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

    fn last_frozen(&self) -> Option<WorkerId> {
        let is_frozen = |&worker: &WorkerId| self.world().workers[usize::from(worker) - 1].paused;
        let pauses = self.guide.steps.iter().filter(|step| matches!(step, Action::Pause { .. }));
        pauses.rev().filter_map(Action::worker).find(is_frozen)
    }

    fn holds_something_back(&self) -> bool {
        !self.world().late.is_empty() || self.world().workers.iter().any(|worker| worker.paused)
    }

    /// Asks for more work. Asking while the same work is under way tests the claims.
    fn submit(&mut self) {
        if self.content.rewrites && self.stack.len() > 1 {
            return self.rewrite();
        }
        let scenario = &self.setting.scenario;
        let open = |branch: &Branch| {
            !scenario.is_base(*branch)
                && self.world().forge.pulls[branch.index()].state == PullState::Open
        };
        let queueable: Vec<_> = scenario
            .all()
            .filter(open)
            .filter(|branch| !self.stack[2.min(self.stack.len())..].contains(branch))
            .collect();
        let only_stack = scenario.branches.len() == self.stack.len();
        if self.stack.len() > 1 && self.chance(if only_stack { 900 } else { 500 }) {
            let branches = self.stack.clone();
            if self.mix.merges && self.chance(600) {
                let through = branches[self.rng.usize(1..branches.len())];
                if self.chance(150) {
                    self.upset_stack();
                }
                self.take(Action::Merge { branches, through });
            } else if self.mix.undoes
                && self.world().undoable(&branches).is_some()
                && self.rng.bool()
            {
                self.check_out();
                self.take(Action::Undo { branches });
            } else {
                self.check_out();
                if !self.guide.steps.is_empty() && self.chance(800) {
                    let edit = self.content.base_edit(&mut self.rng);
                    self.take(Action::Push { branch: branches[0], edit });
                }
                self.take(Action::Restack { branches });
            }
        } else {
            for branch in some_of(&mut self.rng, queueable, 85) {
                self.take(Action::Enqueue { branch });
            }
        }
    }

    /// Rewrites the stack in a few ways, and then asks for it to be restacked, merged or queued.
    fn rewrite(&mut self) {
        for _ in 0..self.rng.u8(..4) {
            let (trunk, branch) = (self.stack[0], self.stack[self.rng.usize(1..self.stack.len())]);
            let step = match self.rng.u8(..9) {
                0 => Action::Amend { branch },
                1 | 2 => Action::Squash { branch },
                3 => Action::Split { branch },
                4 => Action::MergeTrunk { branch },
                5 => Action::Purge { branch: trunk },
                6 if self.content.lands => Action::Push { branch: trunk, edit: Edit::Revert },
                7 => Action::Push { branch, edit: Edit::Revert },
                _ => Action::Push { branch, edit: self.content.edit(&mut self.rng) },
            };
            self.take(step);
        }
        let branches = self.stack.clone();
        if !self.content.lands {
            self.take(Action::Restack { branches });
        } else if self.mix.merges && self.rng.bool() {
            let through = branches[self.rng.usize(1..branches.len())];
            self.take(Action::Merge { branches, through });
        } else {
            let pulls = (1..self.setting.scenario.branches.len() as u8).map(Branch);
            let mut queued = some_of(&mut self.rng, pulls, 70);
            self.rng.shuffle(&mut queued);
            for branch in queued {
                self.take(Action::Enqueue { branch });
            }
        }
    }

    /// Breaks one rule of stack health, as a stack may have done before its merge is asked for.
    fn upset_stack(&mut self) {
        let branch = self.stack[self.rng.usize(1..self.stack.len())];
        let step = match self.rng.u8(..4) {
            0 => Action::Close { branch },
            1 => Action::Reorder { branch },
            _ => Action::MarkMerged { branch },
        };
        self.take(step);
    }

    /// Perhaps brings the local branches level with the remote's, so that they follow the next job.
    fn check_out(&mut self) {
        if self.mix.local_odds.is_some() {
            for branch in some_of(&mut self.rng, self.stack[1..].to_vec(), 85) {
                self.take(Action::CheckOut { branch, tip: None });
            }
        }
    }

    /// Perhaps works on a local branch, above all when it is about to follow.
    fn local_user(&mut self) -> bool {
        let Some(odds) = self.mix.local_odds else { return false };
        let world = self.world();
        let is_due = world.workers.iter().any(|worker| worker.pending() == Some(Label::Follow))
            || world.late.iter().any(|late| Label::of(&late.request) == Label::Follow);
        if !self.chance(if is_due { odds } else { odds / 50 }) {
            return false;
        }
        let Some(&branch) = self.rng.choice(&self.stack[1..]) else { return false };
        let tips = self.world().repository.heads[branch.index()].history.len() as u16;
        let step = match self.rng.u8(..6) {
            0 | 1 => Action::CommitLocally { branch },
            2 => Action::CheckOut { branch, tip: None },
            3 => Action::CheckOut { branch, tip: Some(self.rng.u16(..tips)) },
            4 => Action::DeleteLocal { branch },
            _ => Action::Cancel { job: JobKind::Restack, of: branch },
        };
        self.take(step)
    }

    fn user(&mut self) {
        if self.mix.pauses && !self.world().entries().is_empty() && self.chance(300) {
            self.take(Action::PauseQueues { paused: !self.world().is_paused() });
            return;
        }
        let Some(&kind) = self.rng.choice(&self.mix.users) else { return };
        let scenario = &self.setting.scenario;
        let jobs: Vec<_> =
            self.world().active_jobs().map(|(_, job)| (job.name(), job.plan.to_vec())).collect();
        let Some(((job, of), plan)) = self.rng.choice(jobs) else { return };
        let branch = if self.chance(300) { plan[0] } else { plan[self.rng.usize(1..plan.len())] };
        let step = match kind {
            ActionKind::Push if scenario.is_base(branch) => {
                Action::Push { branch, edit: self.content.base_edit(&mut self.rng) }
            }
            ActionKind::Push => Action::Push { branch, edit: self.content.edit(&mut self.rng) },
            ActionKind::Amend => Action::Amend { branch },
            ActionKind::Reset => {
                let head = &self.guide.world.repository.heads[branch.index()];
                let others: Vec<_> =
                    (0..head.history.len()).filter(|&tip| head.history[tip] != head.tip).collect();
                let Some(tip) = self.rng.choice(others) else { return };
                return self.reset(branch, tip);
            }
            ActionKind::Cancel => Action::Cancel { job, of },
            ActionKind::Withdraw => Action::Withdraw { branch },
            ActionKind::Reorder => Action::Reorder { branch },
            ActionKind::RequireCheck => Action::RequireCheck {},

            ActionKind::Retarget => {
                // Another base's history could hold a merge, which the model's rebase does not cover.
                let others = scenario.all().filter(|&it| it == plan[0] || !scenario.is_base(it));
                let Some(onto) = self.rng.choice(others.collect::<Vec<_>>()) else { return };
                Action::Retarget { branch, onto }
            }
            ActionKind::MarkMerged => Action::MarkMerged { branch },
            // These last for the rest of the run and leave little to do, so they are rarer.
            _ if self.chance(700) => return,
            ActionKind::Close => Action::Close { branch },
            ActionKind::Protect => Action::Protect { branch },
            _ => Action::Revoke {},
        };
        self.take(step);
    }

    fn reset(&mut self, branch: Branch, tip: usize) {
        // Rewinding a trunk past a merge would leave that merge inside a layer, which the model's
        // rebase does not cover.
        let scenario = &self.setting.scenario;
        if !(scenario.method == Method::Merge && self.stack.len() > 1 && scenario.is_base(branch)) {
            self.take(Action::Reset { branch, tip: tip as u16 });
        }
    }

    /// Faults that are attached to no request.
    fn weather(&mut self) {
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
    fn release(&mut self) -> bool {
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

    /// Perhaps puts back the tips that a request was made for.
    fn undo_for(&mut self, job: JobNumber, request: &Request<Commit>) {
        let state = self.world().job(job);
        let expected: Vec<_> = match (request, &*state.record.row) {
            (Request::Transact(transaction), _) => {
                transaction.moves.iter().map(|one| (one.position, one.lease)).collect()
            }
            (Request::Pin, Job::Restack(row)) => row
                .rewrite()
                .iter()
                .flat_map(|rewrite| rewrite.layers())
                .map(|layer| (layer.position, Lease::At(layer.old)))
                .collect(),
            _ => return,
        };
        if !self.chance(self.mix.undo_odds) {
            return;
        }
        let percent = if self.chance(750) { 100 } else { 50 };
        for (position, lease) in some_of(&mut self.rng, expected, percent) {
            let branch = self.world().job(job).plan[position.index()];
            if let Some(tip) = self.world().repository.heads[branch.index()]
                .history
                .iter()
                .position(|&tip| Lease::At(tip) == lease)
            {
                self.reset(branch, tip);
            }
        }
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
    fn system(&mut self, mut step: Action<Branch>) {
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
