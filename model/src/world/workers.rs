//! Workers' passes, and what the network does to their requests and replies.

use stackwright_core::{Answer, Call, Job, Millis, Pass, Record};

use super::{Activity, JobNumber, Late, Refusal, Setting, Turn, Worker, World, require};
use crate::Branch;
use crate::action::{Action, InjectedFault, JobKind, Label, Reply, WorkerId};
use crate::graph::Commit;
use crate::judge::{Decision, Heard, Next, Preconditions};
use crate::property::Sometimes;
use crate::shared::Shared;

fn borrowed<R>(record: &Record<R>) -> Record<&R> {
    Record { row: &record.row, since: record.since, backoff: record.backoff }
}

impl World {
    /// The worker with this number.
    pub fn worker(&self, id: WorkerId) -> Result<&Worker, Refusal> {
        self.workers.get(usize::from(id).wrapping_sub(1)).ok_or("there is no such worker")
    }

    fn worker_mut(&mut self, id: WorkerId) -> &mut Worker {
        &mut self.workers[usize::from(id) - 1]
    }

    /// What a worker's clock says.
    pub fn clock(&self, worker: &Worker) -> Millis {
        self.now.saturating_add_signed(i64::from(worker.skew) * 1000)
    }

    /// The index of the late request that a step names.
    pub fn find_late(&self, worker: WorkerId, label: Label, nth: u8) -> Option<usize> {
        let mut named = self
            .late
            .iter()
            .enumerate()
            .filter(|(_, late)| late.worker == worker && Label::of(&late.request) == label);
        named.nth(nth.into()).map(|(index, _)| index)
    }

    /// The step that serves the late request with this index.
    pub fn late_step(&self, index: usize, hitch: Option<InjectedFault<Branch>>) -> Action<Branch> {
        let (worker, request) = (self.late[index].worker, Label::of(&self.late[index].request));
        let twins = self.late[..index]
            .iter()
            .filter(|other| other.worker == worker && Label::of(&other.request) == request);
        Action::ServeLate { worker, request, nth: twins.count() as u8, hitch }
    }

    /// How many passes and late requests a job has.
    pub(crate) fn senders(&self, job: JobNumber) -> usize {
        let passes = self
            .workers
            .iter()
            .filter(|worker| worker.activity.as_ref().is_some_and(|own| own.job == job));
        passes.count() + self.late.iter().filter(|late| late.job == job).count()
    }

    pub(super) fn begin(
        &self,
        setting: &Setting,
        job: JobNumber,
        now: Millis,
    ) -> Option<Pass<Job<Commit>, Commit>> {
        let job = self.job(job);
        let record = Record {
            row: (*job.record.row).clone(),
            since: job.record.since,
            backoff: job.record.backoff,
        };
        Pass::begin(&setting.design, record, job.cancelled, now)
    }
}

impl Worker {
    /// The call that it has sent and that has not been served.
    pub fn pending(&self) -> Option<Label> {
        self.activity
            .as_ref()
            .filter(|activity| activity.reply.is_none())
            .map(|activity| Label::of_call(&activity.pass.call))
    }
}

impl Turn<'_> {
    fn awake(&self, id: WorkerId) -> Result<&Worker, Refusal> {
        Some(self.world.worker(id)?).filter(|worker| !worker.paused).ok_or("the worker is paused")
    }

    /// The pass of a worker that is waiting on this call.
    fn waiting(&mut self, id: WorkerId, label: Label) -> Result<Shared<Activity>, Refusal> {
        let activity =
            self.world.worker(id)?.activity.clone().ok_or("the worker has no request in flight")?;
        require(
            Label::of_call(&activity.pass.call) == label,
            "the worker is waiting for another request",
        )?;
        self.effect.job = Some(activity.job);
        Ok(activity)
    }

    fn unserved(&mut self, id: WorkerId, label: Label) -> Result<Shared<Activity>, Refusal> {
        Some(self.waiting(id, label)?)
            .filter(|activity| activity.reply.is_none())
            .ok_or("the request has been served")
    }

    /// Has a worker's decision judged, and leaves it waiting on its next call.
    fn carry_on(
        &mut self,
        id: WorkerId,
        (job, mut known): (JobNumber, Preconditions),
        &Record { row, since, backoff }: &Record<&Job<Commit>>,
        heard: Heard<'_, Commit>,
        pass: Option<Pass<Job<Commit>, Commit>>,
    ) {
        let (now, next) = (self.clock(id), Next::of(pass.as_ref()));
        Decision { row, since, backoff, now, heard, next }
            .judge(&mut known, &mut self.effect.findings);
        let worker = self.world.worker_mut(id);
        worker.outdated &= pass.is_some();
        worker.activity = pass.map(|pass| Shared::new(Activity { job, pass, reply: None, known }));
    }

    fn clock(&self, id: WorkerId) -> Millis {
        self.world.clock(&self.world.workers[usize::from(id) - 1])
    }

    fn end_pass(&mut self, id: WorkerId) {
        let worker = self.world.worker_mut(id);
        (worker.activity, worker.outdated) = (None, false);
    }

    fn hear(&mut self, id: WorkerId, activity: Shared<Activity>, answer: Answer<Commit>) {
        let Activity { job, pass, known, .. } = &*activity;
        let Call::Send(request) = &pass.call else { return self.end_pass(id) };
        let next = pass.clone().answered(&self.setting.design, answer.clone(), self.clock(id));
        let heard = Heard::Answer(request, &answer);
        self.carry_on(id, (*job, *known), &borrowed(&pass.record), heard, next);
    }

    pub(super) fn read(&mut self, id: WorkerId, kind: JobKind, of: Branch) -> Result<(), Refusal> {
        let worker = self.awake(id)?;
        require(worker.activity.is_none(), "the worker is in the middle of a pass")?;
        let job = self.world.find_job(kind, of)?;
        let pass = self.world.begin(self.setting, job, self.world.clock(worker));
        self.effect.job = Some(job);
        let state = self.world.job(job);
        let (Record { row, since, backoff }, cancelled) = (state.record.clone(), state.cancelled);
        let (record, known) = (Record { row: &*row, since, backoff }, Preconditions::default());
        self.carry_on(id, (job, known), &record, Heard::Row { cancelled }, pass);
        Ok(())
    }

    pub(super) fn serve(
        &mut self,
        id: WorkerId,
        label: Label,
        reply: Reply,
        hitch: Option<&InjectedFault<Branch>>,
    ) -> Result<(), Refusal> {
        let mut activity = self.unserved(id, label)?;
        require(
            reply == Reply::Held || !self.world.worker(id)?.paused,
            "the worker is paused, so the reply must be held",
        )?;
        let Call::Send(request) = &activity.pass.call else {
            return self.write_row(id, activity, reply, hitch);
        };
        let killed = matches!(hitch, Some(InjectedFault::Killed { .. }));
        require(!killed || reply == Reply::Delivered, "a killed worker gets no reply")?;
        let answer = self.perform(activity.job, request, hitch)?;
        match reply {
            Reply::Delivered if killed => self.end_pass(id),
            Reply::Delivered => self.hear(id, activity, answer),
            Reply::Lost => self.hear(id, activity, Answer::NoReply),
            Reply::Held => {
                activity.edit().reply = Some(answer);
                self.world.worker_mut(id).activity = Some(activity);
            }
        }
        Ok(())
    }

    fn write_row(
        &mut self,
        id: WorkerId,
        activity: Shared<Activity>,
        reply: Reply,
        hitch: Option<&InjectedFault<Branch>>,
    ) -> Result<(), Refusal> {
        require(reply != Reply::Held, "the reply to a row write cannot be held")?;
        require(
            matches!(hitch, None | Some(InjectedFault::StoreDown)),
            "that cannot happen to a row write",
        )?;
        let outrun =
            hitch.is_none() && self.world.worker(id)?.outdated && self.setting.design.guards_rows();
        self.effect.findings.note(Sometimes::ZombieRefused, outrun);
        self.effect.refused = outrun || hitch.is_some();
        self.end_pass(id);
        if self.effect.refused {
            return Ok(());
        }
        self.save(activity.job, &activity.pass.record);
        if activity.pass.call == Call::Reserve && reply == Reply::Delivered {
            let Activity { job, pass, known, .. } = &*activity;
            let next = pass.clone().reserved(&self.setting.design, self.clock(id));
            let heard = Heard::Reserved { cancelled: pass.cancelled };
            self.carry_on(id, (*job, *known), &borrowed(&pass.record), heard, next);
        }
        Ok(())
    }

    pub(super) fn deliver(&mut self, id: WorkerId) -> Result<(), Refusal> {
        let activity = self.awake(id)?.activity.clone().ok_or("the worker is idle")?;
        let answer = activity.reply.clone().ok_or("no reply is held for the worker")?;
        self.effect.job = Some(activity.job);
        self.hear(id, activity, answer);
        Ok(())
    }

    pub(super) fn lose_request(&mut self, id: WorkerId, label: Label) -> Result<(), Refusal> {
        self.awake(id)?;
        let activity = self.unserved(id, label)?;
        self.hear(id, activity, Answer::NoReply);
        Ok(())
    }

    fn leave_in_network(&mut self, worker: WorkerId, activity: &Activity) {
        if let (Call::Send(request), None) = (&activity.pass.call, &activity.reply)
            && Label::of(request).can_be_late()
        {
            self.world.late.push(Late {
                worker,
                job: activity.job,
                request: Shared::new(request.clone()),
            });
        }
    }

    pub(super) fn time_out(&mut self, id: WorkerId, label: Label) -> Result<(), Refusal> {
        self.awake(id)?;
        require(label.can_be_late(), "such a request cannot be late")?;
        let activity = self.unserved(id, label)?;
        self.leave_in_network(id, &activity);
        self.hear(id, activity, Answer::NoReply);
        Ok(())
    }

    pub(super) fn crash(&mut self, id: WorkerId, label: Label) -> Result<(), Refusal> {
        let activity = self.waiting(id, label)?;
        self.leave_in_network(id, &activity);
        self.end_pass(id);
        self.world.worker_mut(id).paused = false;
        Ok(())
    }

    pub(super) fn serve_late(
        &mut self,
        id: WorkerId,
        label: Label,
        nth: u8,
        hitch: Option<&InjectedFault<Branch>>,
    ) -> Result<(), Refusal> {
        let index =
            self.world.find_late(id, label, nth).ok_or("no such request is in the network")?;
        require(
            matches!(hitch, None | Some(InjectedFault::Lenient | InjectedFault::Tear { .. })),
            "that cannot happen to a late request",
        )?;
        let Late { job, request, .. } = self.world.late[index].clone();
        self.perform(job, &request, hitch)?;
        self.effect.job = Some(job);
        self.world.late.remove(index);
        Ok(())
    }

    pub(super) fn set_paused(&mut self, id: WorkerId, paused: bool) -> Result<(), Refusal> {
        require(self.world.worker(id)?.paused != paused, "the worker is in that state already")?;
        self.world.worker_mut(id).paused = paused;
        Ok(())
    }

    pub(super) fn skew(&mut self, id: WorkerId, seconds: i16) -> Result<(), Refusal> {
        self.world.worker(id)?;
        self.world.worker_mut(id).skew = seconds;
        Ok(())
    }
}
