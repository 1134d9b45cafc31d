//! What people do: start nodes, run commands, and move branches.

use std::convert::Infallible;
use std::ops::ControlFlow;
use std::time::Duration;

use madsim::runtime::Handle;
use stackwright_core::Plan;
use stackwright_node::{
    Asker, Check, Checking, Node, Policy, PortError, Refusal, Retry, Scheduler, Share, Store,
    Timer, branch_ref,
};

use super::process::{Link, Simulated};
use super::script::{Command, Deed, Place, ProcessId, TRUNK};
use super::world::World;

const REMOTE: &str = "origin";

impl World {
    /// What a process is told of the check. A hosted forge has its own.
    fn check(&self, command: &str) -> Option<Checking> {
        (!self.trace.setting.hosted).then(|| Checking::Command(Check::new(command, Duration::MAX)))
    }

    fn spawn<F: Future<Output = ()> + 'static>(
        &self,
        id: ProcessId,
        run: impl Fn() -> F + Send + Sync + 'static,
    ) {
        let node = Handle::current().create_node().init(run).build();
        self.running.borrow_mut().insert(id, node.id());
    }

    pub(super) fn running_node(&self, node: u8) -> Option<ProcessId> {
        self.running
            .borrow()
            .keys()
            .copied()
            .find(|id| matches!(id, ProcessId::Node(it, _) if *it == node))
    }

    /// Starts a node, unless it is running, or is one of those that stay dead once the faults stop.
    pub(super) fn start_node(&self, node: u8) {
        if self.running_node(node).is_some()
            || self.is_calm.get() && node >= self.trace.setting.survivors
        {
            return;
        }
        let starts = &mut self.starts.borrow_mut()[usize::from(node)];
        let id = ProcessId::Node(node, std::mem::replace(starts, *starts + 1));
        if *starts > 1 {
            self.tell(format_args!("{id} starts again"));
        }
        self.spawn(id, move || serve(id));
    }

    pub(super) fn restart_node(&self, node: u8) {
        if let Some(id) = self.running_node(node) {
            self.kill(id);
        }
        self.start_node(node);
    }

    pub(super) fn start_command(&self, number: u32, command: &Command) {
        let (id, command) = (ProcessId::Command(number), command.clone());
        self.tell(format_args!("someone runs {id}: {command}"));
        self.judge.borrow_mut().asked(id, &command);
        self.spawn(id, move || run(id, command.clone()));
    }

    /// An act that has no meaning by now, such as a push to a deleted branch, does nothing.
    pub(super) fn act(&self, id: u32, deed: &Deed) -> Result<(), PortError> {
        let tip = |place, branch| self.repository(place).tip(branch);
        let moved = match deed {
            Deed::Run(command) => {
                self.start_command(id, command);
                None
            }
            Deed::Push { branch, place, edit } => {
                let push = |tip| self.commit(Some(tip), branch, *edit);
                tip(*place, branch).map(push).transpose()?.map(|new| (*place, branch, Some(new)))
            }
            Deed::Amend { branch, place } => {
                let new = tip(*place, branch).map(|tip| self.amend(tip)).transpose()?.flatten();
                new.map(|new| (*place, branch, Some(new)))
            }
            Deed::Reset { branch, place, back } => self
                .repository(*place)
                .earlier_tip(branch, *back)
                .map(|old| (*place, branch, Some(old))),
            Deed::Delete { branch, place } => Some((*place, branch, None)),
            Deed::Pull => {
                for layer in self.trace.setting.layers.iter().filter(|_| self.uses(Place::Local)) {
                    self.force(Place::Local, &layer.name, tip(Place::Remote, &layer.name))?;
                }
                None
            }
            Deed::Label { branch, wanted } => {
                self.tell(format_args!(
                    "someone {} the label of {branch}",
                    if *wanted { "adds" } else { "takes off" }
                ));
                if let Some(pull) = self.forge.borrow_mut().pulls.get_mut(branch) {
                    pull.labelled = *wanted;
                }
                if !wanted {
                    self.judge.borrow_mut().unwanted(branch);
                }
                None
            }
            Deed::Protect { branch, place, seconds } => {
                self.tell(format_args!("{place} {branch} refuses updates for {seconds} s"));
                let until = self.now() + u64::from(*seconds) * 1000;
                self.protected.borrow_mut().insert((*place, branch_ref(branch)), until);
                None
            }
            Deed::Restart { node } => {
                self.restart_node(*node);
                None
            }
            Deed::StepClock { node, seconds } => {
                self.tell(format_args!("the clock of node {} steps by {seconds} s", node + 1));
                self.skews.borrow_mut()[usize::from(*node)] += i64::from(*seconds) * 1000;
                *self.recording.borrow_mut().counts.faults.entry("clock-step").or_default() += 1;
                None
            }
        };
        moved.map_or(Ok(()), |(place, branch, tip)| self.force(place, branch, tip))
    }
}

/// The service: its scheduler, and on a hosted forge its intake.
async fn serve(id: ProcessId) {
    let world = World::current();
    let (setting, node) = (&world.trace.setting, Link::boot(id, world.check("test")));
    let policy = Policy { batch: setting.batch.into(), method: setting.method };
    let mut scheduler = Scheduler::new(&node, policy, Share::Part { index: 0, of: 1 });
    let intake = async {
        let (clock, mut retry) = (&node.ports.clock, Retry::default());
        if !setting.hosted {
            return;
        }
        loop {
            match node.take_in().await {
                Ok(_) => retry = Retry::default(),
                Err(error) => retry.fail(&error, clock),
            }
            clock.sleep(retry.wait(clock).max(node.config.poll)).await;
        }
    };
    let work = scheduler.run(|_| ControlFlow::<Infallible>::Continue(()));
    futures_util::future::join(work, intake).await;
}

async fn run(id: ProcessId, command: Command) {
    let world = World::current();
    let check = matches!(command, Command::Merge { .. }).then(|| world.check("test")).flatten();
    match carry_out(&world, &Link::boot(id, check), &command).await {
        Ok(()) => world.tell(format_args!("{id} is done")),
        Err(refusal) => world.tell(format_args!("{id} stops: {refusal}")),
    }
    world.running.borrow_mut().remove(&id);
}

/// What the command line does, or on a hosted forge the API, which leaves the job to the workers.
async fn carry_out(
    world: &World,
    node: &Node<Simulated>,
    command: &Command,
) -> Result<(), Refusal> {
    let setting = &world.trace.setting;
    let on_trunk = |layers: &[String]| [&[TRUNK.to_owned()], layers].concat();
    let job = match command {
        Command::Restack { layers, .. } if setting.hosted => {
            Some(node.restack_for(&on_trunk(layers), "writer").await?)
        }
        Command::Restack { layers, remote } => {
            let (plan, remote) = (Plan::stack(on_trunk(layers))?, remote.then_some(REMOTE));
            if let Some(job) = node.unfinished_restack(remote, |other| *other == plan).await? {
                node.finish(job.id).await?;
            }
            let survey = node.survey(plan, remote).await?;
            match node.prepare_restack(&survey, Asker::Person { verify: true }).await? {
                Some(prepared) => Some(node.admit_restack(prepared).await?),
                None => None,
            }
        }
        Command::Merge { layers, through, stricter } => {
            let check = world.check("test more").filter(|_| *stricter);
            Some(
                node.merge(&on_trunk(layers), through, setting.method, check.as_ref(), "writer")
                    .await?,
            )
        }
        Command::Resume => {
            for job in node.unfinished().await? {
                node.ensure_check(&job).await?;
                node.finish(job.id).await?;
            }
            return Ok(node.tidy().await?);
        }
        Command::Undo => node.undo(None).await?.job,
        Command::Cancel => match node.ports.store.active_jobs().await?.pop() {
            Some(job) => node.cancel(job).await?.then_some(job),
            None => None,
        },
        Command::Queue(branches) => return node.enqueue(TRUNK, branches).await.map(drop),
        Command::Withdraw(branch) => {
            return node.dequeue(std::slice::from_ref(branch)).await.map(drop);
        }
    };
    if let Some(job) = job.filter(|_| !setting.hosted) {
        node.finish(job).await?;
    }
    Ok(())
}
