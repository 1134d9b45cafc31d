//! Takes each step in the model, and then for real.

use std::hash::{DefaultHasher, Hash};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use stackwright_core::{Answer, Job, Position, Record, Request};
use stackwright_git::refs::FaultPoint;
use stackwright_model::internals::{self, Branch, Effect, Findings, JobNumber, Setting, World};
use stackwright_model::{Action, Commit, Design, InjectedFault, Reply, WorkerId};
use stackwright_node::{Backend, CommitId, JobId, Layout, PortError, StoredJob, branch_ref};

use super::cluster::{Call, Cluster, Response};
use super::commits::Commits;
use super::diverged;
use super::witness::{Witness, index};
use crate::Summary;
use crate::ports::{Interference, SimPorts};

/// What the replay knows of a real job.
pub(super) struct RealJob {
    pub(super) plan: Vec<Branch>,
    pub(super) layout: Rc<Layout>,
    /// Its pins, as last read.
    pub(super) pins: Vec<CommitId>,
    /// A batch's members, by their places among the entries.
    pub(super) entries: Vec<usize>,
}

impl RealJob {
    pub(super) fn entry(&self, position: Position) -> Option<usize> {
        self.entries.get(position.index().checked_sub(1)?).copied()
    }
}

/// The model and the real thing, side by side.
pub(super) struct Lockstep<'a> {
    pub(super) setting: &'a Setting,
    pub(super) world: World,
    pub(super) sim: SimPorts,
    pub(super) cluster: Cluster,
    pub(super) commits: Commits,
    pub(super) witness: Witness,
    pub(super) jobs: Vec<RealJob>,
    /// Each branch's real tip, as last read.
    pub(super) tips: Vec<CommitId>,
    /// The same for its local branch.
    pub(super) local_tips: Vec<Option<CommitId>>,
    pub(super) digest: DefaultHasher,
    /// Whether to compare everything after every step, even what the step did not touch.
    thorough: bool,
    /// Requests in the network whose senders have moved on, in the model's order.
    late: Vec<(Arc<StoredJob>, Request<CommitId>)>,
    held: HashMap<WorkerId, Response>,
}

pub(super) fn job_id(JobNumber(number): JobNumber) -> JobId {
    JobId(u64::from(number) + 1)
}

/// Whether two answers are of a kind that holds no new commit. A difference in them that matters
/// shows in the worker's next call.
fn shows_in_next_call(model: &Answer<Commit>, real: &Answer<CommitId>) -> bool {
    matches!(
        (model, real),
        (Answer::Done, Answer::Done)
            | (Answer::Facts(_), Answer::Facts(_))
            | (Answer::Checks(_), Answer::Checks(_))
    )
}

impl<'a> Lockstep<'a> {
    pub(super) async fn new(
        setting: &'a Setting,
        world: World,
        sim: SimPorts,
        design: &Design<CommitId>,
        thorough: bool,
    ) -> Result<Self, PortError> {
        let mut lockstep = Self {
            cluster: Cluster::start(setting.scenario.workers, design).await?,
            setting,
            world,
            sim,
            commits: Commits::default(),
            witness: Witness::default(),
            jobs: Vec::new(),
            tips: Vec::new(),
            local_tips: Vec::new(),
            digest: DefaultHasher::new(),
            thorough,
            late: Vec::new(),
            held: HashMap::default(),
        };
        lockstep.create_branches()?;
        lockstep.compare_refs()?;
        Ok(lockstep)
    }

    pub(super) fn unify(&mut self, model: Commit, real: CommitId) -> Result<(), PortError> {
        self.commits.unify(&self.setting.graph, self.sim.repository(), model, real)
    }

    /// Takes a step on both sides, and returns what both judges found. An error is a divergence.
    pub(super) async fn step(
        &mut self,
        action: &Action<Branch>,
        counts: &mut Summary,
    ) -> Result<Findings, PortError> {
        let before = self.world.clone();
        let effect = self.world.apply(self.setting, action).map_err(diverged)?;
        action.hash(&mut self.digest);
        self.witness.findings = Findings::default();
        if let Some(worker) = action.worker() {
            self.cluster
                .set_clock(worker, self.world.clock(self.world.worker(worker).map_err(diverged)?));
        }

        match *action {
            Action::Read { worker, .. } => self.read(worker, &effect).await?,
            Action::Serve { worker, reply, ref hitch, .. } => {
                self.serve(worker, reply, hitch.as_ref(), &before, &effect).await?
            }
            Action::Deliver { worker } => {
                let response =
                    self.held.remove(&worker).ok_or_else(|| diverged("no reply is held"))?;
                self.respond(worker, response).await?;
            }
            Action::LoseRequest { worker, .. } | Action::TimeOut { worker, .. } => {
                self.leave_in_network(worker);
                let call = self.cluster.call(worker).clone();
                self.cluster.time_out(worker).await?;
                self.judge_decision(worker, &call, None);
            }
            Action::Crash { worker, .. } => {
                self.leave_in_network(worker);
                self.crash(worker).await?;
            }
            Action::ServeLate { worker, request, nth, ref hitch } => {
                let (job, request) = self.late.remove(
                    before
                        .find_late(worker, request, nth)
                        .ok_or_else(|| diverged("no request is late"))?,
                );
                self.perform(&job, &request, hitch.as_ref(), &before, &effect).await?;
            }
            Action::Pause { worker } => self.cluster.set_paused(worker, true),
            Action::Resume { worker } => self.cluster.set_paused(worker, false),
            Action::Skew { .. } => {}
            Action::Tidy {} => {
                self.sim.ports.tidy(None).await?;
                self.compare_refs()?;
                self.compare_locks()?;
            }
            Action::Wait { seconds } => {
                madsim::time::advance(Duration::from_secs(seconds.into()));
                self.note_slow_checks(seconds);
            }
            _ => self.act_as_others(action, &before, &effect).await?,
        }

        self.compare_workers()?;
        if self.thorough {
            self.compare_everything()?;
        }
        let (model, real) = (effect.findings, self.witness.findings);
        if !model.broken().eq(real.broken()) {
            let names = |findings: Findings| {
                findings.broken().map(|property| property.to_string()).collect::<Vec<_>>()
            };
            return Err(diverged(format!(
                "the model finds {:?} broken, and the real repository shows {:?}",
                names(model),
                names(real)
            )));
        }
        counts.count_step(&before, &self.world, action, &effect);
        Ok(model)
    }

    pub(super) fn compare_everything(&mut self) -> Result<(), PortError> {
        self.compare_refs()?;
        self.compare_locks()?;
        self.compare_queue()?;
        // An ended job is compared whenever it is written to.
        self.world
            .active_jobs()
            .map(|(number, _)| number)
            .collect::<Vec<_>>()
            .into_iter()
            .try_for_each(|job| self.compare_job(job))
    }

    async fn read(&mut self, worker: WorkerId, effect: &Effect) -> Result<(), PortError> {
        self.cluster
            .respond(worker, Response::Work(job_id(effect.job.ok_or_else(|| diverged("no job"))?)))
            .await?;
        let &Call::Load(job) = self.cluster.call(worker) else {
            return Err(diverged("the worker did not read the row"));
        };
        let loaded = self.sim.ports.load(job).await?;
        self.respond(worker, Response::Loaded(loaded.map(Arc::new))).await
    }

    async fn respond(&mut self, worker: WorkerId, response: Response) -> Result<(), PortError> {
        let call = self.cluster.call(worker).clone();
        self.cluster.respond(worker, response.clone()).await?;
        self.judge_decision(worker, &call, Some(&response));
        Ok(())
    }

    async fn crash(&mut self, worker: WorkerId) -> Result<(), PortError> {
        self.held.remove(&worker);
        self.cluster.crash(worker).await
    }

    fn leave_in_network(&mut self, worker: WorkerId) {
        if let Call::Perform(job, request) = self.cluster.call(worker)
            && self.world.late.len() > self.late.len()
        {
            self.late.push((job.clone(), request.clone()));
        }
    }

    async fn serve(
        &mut self,
        worker: WorkerId,
        reply: Reply,
        hitch: Option<&InjectedFault<Branch>>,
        before: &World,
        effect: &Effect,
    ) -> Result<(), PortError> {
        let response = match self.cluster.call(worker).clone() {
            Call::Save(job, version, record) => {
                self.save(job, version, &record, hitch.is_some(), effect).await?
            }
            Call::Perform(job, request) => {
                self.perform(&job, &request, hitch, before, effect).await?
            }
            Call::Idle | Call::Load(_) => return Err(diverged("the worker has sent nothing")),
        };
        match reply {
            _ if matches!(hitch, Some(InjectedFault::Killed { .. })) => self.crash(worker).await?,
            Reply::Delivered => self.respond(worker, response).await?,
            Reply::Held => drop(self.held.insert(worker, response)),
            Reply::Lost => {
                let call = self.cluster.call(worker).clone();
                self.cluster.lose(worker, response).await?;
                self.judge_decision(worker, &call, None);
            }
        }
        Ok(())
    }

    async fn save(
        &mut self,
        job: JobId,
        version: u64,
        record: &Record<Job<CommitId>>,
        down: bool,
        effect: &Effect,
    ) -> Result<Response, PortError> {
        let stored = self.sim.ports.load(job).await?.ok_or_else(|| diverged("no such job"))?;
        let version = if self.setting.design.guards_rows() { version } else { stored.version };
        self.sim.ports.store.down.set(down);
        let saved = self.sim.ports.save(job, version, record).await;
        self.sim.ports.store.down.set(false);

        let won = matches!(saved, Ok(true));
        if won == effect.refused {
            return Err(diverged(format!(
                "the row write gave {saved:?}, which the model did not expect"
            )));
        }
        if let Some(number) = effect.job.filter(|_| won) {
            self.compare_job(number)?;
            self.judge(job, |history, evidence, findings| {
                history.written(&stored.record.row, &record.row, evidence, findings)
            });
            if record.row.has_ended() {
                self.compare_queue()?;
            }
        }
        Ok(saved.map_or_else(|error| Response::Failed(error.to_string()), Response::Saved))
    }

    fn interfere(&self, hitch: Option<&InjectedFault<Branch>>, before: &World) {
        let (ports, scenario) = (&self.sim.ports, &self.setting.scenario);
        let name = |branch| branch_ref(scenario.name(branch));
        ports.store.down.set(hitch == Some(&InjectedFault::StoreDown));
        ports.forge.limited.set(hitch == Some(&InjectedFault::RateLimit));
        let protected =
            scenario.all().filter(|branch| before.forge.pulls[branch.index()].protected);
        ports.git.refs.protected.replace(protected.map(name).collect());
        ports.git.refs.next.set(hitch.and_then(|hitch| match hitch {
            InjectedFault::Lenient => Some(Interference::Lenient),
            InjectedFault::Tear { moved, outcome } => {
                Some(Interference::Tear(moved.iter().copied().map(name).collect(), *outcome))
            }
            InjectedFault::Killed { committed, point } => {
                let side =
                    FaultPoint::ALL.into_iter().filter(|point| point.is_committed() == *committed);
                side.cycle().nth((*point).into()).map(Interference::Kill)
            }
            InjectedFault::Locked => Some(Interference::Lock),
            InjectedFault::Refused => Some(Interference::Refuse),
            InjectedFault::StoreDown | InjectedFault::RateLimit => None,
        }));
    }

    async fn perform(
        &mut self,
        job: &StoredJob,
        request: &Request<CommitId>,
        hitch: Option<&InjectedFault<Branch>>,
        before: &World,
        effect: &Effect,
    ) -> Result<Response, PortError> {
        self.interfere(hitch, before);
        self.note_missing_commits(request);
        if let Request::Rewrite { tips, .. } = request {
            self.write_reflogs(job.id, tips)?;
        }
        let follows = matches!(request, Request::Follow { .. });
        self.sim.refs().locally.set(follows);
        let performed = self.sim.ports.perform(job, request).await;
        self.sim.refs().locally.set(false);
        self.sim.ports.store.down.set(false);
        self.sim.ports.forge.limited.set(false);

        let real = performed.as_ref().unwrap_or(&Answer::NoReply);
        let model = effect.answer.as_ref().unwrap_or(&Answer::NoReply);
        real.hash(&mut self.digest);
        if self.thorough || !shows_in_next_call(model, real) {
            let compared =
                self.commits.unify_values(&self.setting.graph, self.sim.repository(), model, real);
            compared.map_err(|difference| {
                diverged(format!("the answer was {performed:?}: {difference}"))
            })?;
        }
        internals::served(request, real, &mut self.witness.findings);

        if let (Request::Rewrite { tips, .. }, Answer::Built(new)) = (request, real) {
            self.judge(job.id, |_, evidence, findings| {
                internals::restacked(tips, new, evidence, findings)
            });
        }

        // Other requests' refs are compared in any case by the next step that compares at all.
        if matches!(request, Request::Pin | Request::Rewrite { .. } | Request::Transact(_)) {
            let (tips, pins) = (self.tips.clone(), self.jobs[index(job.id)].pins.clone());
            self.compare_refs()?;
            self.judge_pins(job.id, request, &pins);
            self.judge_moves(
                &tips,
                Some(job.id),
                matches!(hitch, Some(InjectedFault::Tear { .. })),
            );
        }
        if let (Request::PinDiffs(_) | Request::CleanUp { keep_pins: true }, Some(job)) =
            (request, effect.job)
        {
            self.compare_kept(job)?;
        }
        if follows {
            let local_tips = self.local_tips.clone();
            self.compare_refs()?;
            self.judge_local_moves(&local_tips, Some(job.id));
        }
        if before.repository.locked {
            self.compare_locks()?;
        }
        Ok(performed.map_or_else(|error| Response::Failed(error.to_string()), Response::Answered))
    }
}
