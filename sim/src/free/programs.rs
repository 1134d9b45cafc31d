//! What each process runs: the calls on a node that the service and the command line make.

use std::convert::Infallible;
use std::ops::ControlFlow;
use std::pin::pin;
use std::time::Duration;

use futures_util::StreamExt;
use stackwright_core::merge::Merge;
use stackwright_core::{Job, Method, Millis, Plan, Position, Settings};
use stackwright_node::{
    Asker, Check, Checking, Clock, ConflictKind, Event, JobId, JobSpec, Node, Policy, Refusal,
    Retry, Scheduler, Share, Store, Timer,
};

use super::judge::{Reply, Role};
use super::process::{Link, Simulated, sleep};
use super::script::{Command, MergeCheck, ProcessId, Reshaping, TRUNK};
use super::story::Cue;
use super::world::World;

pub(super) const REMOTE: &str = "origin";
/// How long a person takes over a conflict.
const RESOLVING: Millis = 400;

struct Program<'a> {
    world: &'a World,
    id: ProcessId,
    node: Node<Simulated>,
}

impl World {
    /// What a process is told of the check. A hosted forge has its own.
    fn checking(&self, command: &str) -> Option<Checking> {
        let check = match self.trace.setting.unchecked {
            true => Checking::Waived,
            false => Checking::Command(Check::new(command, Duration::MAX)),
        };
        (!self.trace.setting.hosted).then_some(check)
    }
}

/// The service: its scheduler, and on a hosted forge its intake.
pub(super) async fn serve(id: ProcessId) {
    let world = World::current();
    let ProcessId::Node(number, _) = id else { unreachable!("only a node serves") };
    let only_watches = world.trace.setting.watcher && number == 1;
    let check = world.checking(world.check.get()).filter(|_| !only_watches);
    let program = Program { world: &world, id, node: Link::boot(id, Role::Service, check) };
    let go_on = |_: Event<'_>| ControlFlow::<Infallible>::Continue(());
    let work = pin!(program.schedule(Share::Part { index: 0, of: 1 }, go_on));
    futures_util::future::select(work, pin!(program.take_in())).await;
    world.running.borrow_mut().remove(&id);
    world.in_background(async move { World::current().start_node(number) });
}

pub(super) async fn run(id: ProcessId, command: Command) {
    let world = World::current();
    let (role, has_check) = match command {
        Command::RunQueue => (Role::QueueRun, true),
        Command::Merge { check: MergeCheck::Usual, .. } => (Role::Command, true),
        _ => (Role::Command, false),
    };
    let check = world.checking(world.check.get()).filter(|_| has_check);
    let program = Program { world: &world, id, node: Link::boot(id, role, check) };
    match program.carry_out(&command).await {
        Ok(()) => world.tell_as(Cue::Process(id), format_args!("{id} is done")),
        Err(refusal) => {
            world.tell_as(
                Cue::Process(id),
                format_args!("{id} stops: {}", stackwright_node::inline(&refusal)),
            );
            program.reply(Reply::Refused(&refusal));
        }
    }
    world.running.borrow_mut().remove(&id);
}

fn on_trunk(layers: &[String]) -> Vec<String> {
    [&[TRUNK.to_owned()], layers].concat()
}

impl Program<'_> {
    fn reply(&self, reply: Reply<'_>) {
        self.world.judge.borrow_mut().replied(self.world, self.id, reply);
    }

    async fn schedule<T>(
        &self,
        share: Share,
        mut observe: impl FnMut(Event<'_>) -> ControlFlow<T>,
    ) -> Option<T> {
        let setting = &self.world.trace.setting;
        let slots = usize::from(setting.spare_slots) + 1;
        let policy = Policy { batch: setting.batch.into(), slots, method: setting.method };
        let observe = |event: Event<'_>| {
            self.node.ports.clock.show(|judge, world, id| match &event {
                Event::Advanced(job) => judge.reported(world, id, job),
                Event::Failed { job, error, failures } => {
                    judge.reported_failure(world, id, *job, error, *failures)
                }
                Event::AtRest(_) => {}
            });
            observe(event)
        };
        Scheduler::new(&self.node, policy, share).run(observe).await
    }

    async fn take_in(&self) -> Infallible {
        let (clock, mut retry) = (&self.node.ports.clock, Retry::default());
        if !self.world.trace.setting.hosted {
            return std::future::pending().await;
        }
        let (listener, mut webhooks) = futures_channel::mpsc::unbounded();
        self.world.on_github(|github| github.listeners.push(listener.clone()));
        loop {
            match self.node.take_in().await {
                Ok(_) => retry = Retry::default(),
                Err(error) => retry.fail(&error, clock),
            }
            let (least, poll) = (retry.wait(clock), self.node.config.poll);
            if self.world.github.is_none() {
                clock.sleep(least.max(poll)).await;
                continue;
            }
            clock.sleep(least).await;
            // With webhooks, it need not look so often.
            futures_util::future::select(pin!(clock.sleep(3 * poll)), webhooks.next()).await;
        }
    }

    async fn finish(&self, job: JobId) -> Result<(), Refusal> {
        let finished = self.node.finish(job).await;
        self.reply(finished.as_ref().map_or(Reply::GaveUp, Reply::Finished));
        Ok(finished.map(drop)?)
    }

    /// What the command line does, or on a hosted forge the API, which leaves the job to the workers.
    async fn carry_out(&self, command: &Command) -> Result<(), Refusal> {
        let (node, hosted) = (&self.node, self.world.trace.setting.hosted);
        let job = match command {
            Command::Restack { layers, .. } if hosted => {
                Some(node.restack_for(&on_trunk(layers), "writer").await?)
            }
            Command::Restack { layers, remote, verify } => {
                self.restack(Plan::stack(on_trunk(layers))?, remote.then_some(REMOTE), *verify)
                    .await?
            }
            Command::Merge { layers, through, method, check } => {
                self.merge(&on_trunk(layers), through, *method, *check).await?
            }
            Command::Reshape { how, resolves } => self.reshape(how, *resolves).await?,
            Command::Undo => node.undo(None).await?.job,
            Command::Cancel => match node.ports.store.active_jobs().await?.pop() {
                Some(job) => node.cancel(job).await?.then_some(job),
                None => None,
            },
            Command::Resume => {
                for job in node.unfinished().await? {
                    node.ensure_check(&job).await?;
                    self.finish(job.id).await?;
                }
                return Ok(node.tidy().await?);
            }
            Command::Queue(branches) => {
                let queued = node.enqueue(TRUNK, branches, None).await?;
                self.reply(Reply::Queued(&queued, &node.entries().await?));
                return Ok(());
            }
            Command::Withdraw(branch) => {
                self.reply(Reply::Removed(&node.dequeue(std::slice::from_ref(branch)).await?));
                return Ok(());
            }
            Command::Prioritize(branch, priority) => {
                return node.prioritize(std::slice::from_ref(branch), *priority).await;
            }
            &Command::Pause(paused) => return Ok(node.set_paused(paused).await?),
            Command::Retry => return Ok(node.retry().await.map(drop)?),
            Command::RunQueue => {
                let until_empty = |event: Event<'_>| match event {
                    Event::AtRest(blocked) => {
                        self.reply(Reply::AtRest(blocked));
                        ControlFlow::Break(())
                    }
                    Event::Advanced(_) | Event::Failed { .. } => ControlFlow::Continue(()),
                };
                self.schedule(Share::Batches, until_empty).await;
                return Ok(());
            }
        };
        self.reply(job.map_or(Reply::NothingToDo, Reply::Job));
        match job.filter(|_| !hosted) {
            Some(job) => self.finish(job).await,
            None => Ok(()),
        }
    }

    async fn restack(
        &self,
        plan: Plan,
        remote: Option<&str>,
        verify: bool,
    ) -> Result<Option<JobId>, Refusal> {
        let node = &self.node;
        if let Some(job) = node.unfinished_restack(remote, |other| *other == plan).await? {
            self.reply(Reply::Job(job.id));
            self.finish(job.id).await?;
        }
        self.world.judge.borrow_mut().looks_afresh(self.id);
        let survey = node.survey(plan, remote).await?;
        match node.prepare_restack(&survey, Asker::Person { verify }).await? {
            Some(prepared) => node.admit_restack(prepared).await.map(Some),
            None => Ok(None),
        }
    }

    async fn reshape(&self, how: &Reshaping, resolves: bool) -> Result<Option<JobId>, Refusal> {
        let (node, world, mut resolutions) = (&self.node, self.world, Vec::new());
        if let Some(job) = node.unfinished_reshape(how.verb()).await? {
            self.reply(Reply::Job(job.id));
            self.finish(job.id).await?;
        }
        let Some(ask) = world.request(how) else { return Ok(None) };
        let prepared = loop {
            world.judge.borrow_mut().reshapes(world, self.id, &ask);
            let outcome = node.reshape(&ask, &resolutions, true).await;
            let clash = match &outcome {
                Err(refusal @ Refusal::Clash(clash))
                    if resolves && clash.kind == ConflictKind::Content =>
                {
                    self.reply(Reply::Refused(refusal));
                    clash
                }
                _ => break outcome?.job,
            };
            let (resolution, commit) = (world.resolve(clash)?, world.name(clash.commit));
            world.tell_as(Cue::Person, format_args!("someone resolves the conflict of {commit}"));
            world.judge.borrow_mut().resolved(world, clash, resolution.result, &resolutions);
            resolutions.push(resolution);
            sleep(RESOLVING).await;
        };
        let Some(prepared) = prepared else { return Ok(None) };
        node.approve(&prepared, true).await?;
        node.admit_restack(prepared).await.map(Some)
    }

    async fn merge(
        &self,
        branches: &[String],
        through: &str,
        method: Method,
        check: MergeCheck,
    ) -> Result<Option<JobId>, Refusal> {
        let (node, clock) = (&self.node, &self.node.ports.clock);
        if check != MergeCheck::Released {
            let own = self.world.checking("test more").filter(|_| check == MergeCheck::Stricter);
            return node.merge(branches, through, method, own.as_ref(), "writer").await.map(Some);
        }
        let last = Position::number(branches).skip(1).find(|(_, layer)| *layer == through);
        let (through, _) = last.ok_or_else(|| Refusal::NotALayer(through.to_owned()))?;
        let spec = JobSpec::new(Plan::stack(branches.to_vec())?, clock.nonce(), clock.now());
        let (host, check_deadline) = (node.config.host, node.config.check_deadline);
        let row = Merge::new(Settings { host, method, check_deadline }, through, Vec::new());
        // It was killed at once, so the job is left to whoever comes next.
        let _claimed = node.ports.store.admit(&spec, Job::Merge(row)).await?;
        Ok(None)
    }
}
