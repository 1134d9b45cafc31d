//! A process, its clock, and the faulty network that each of its port calls crosses.

use std::cell::{Cell, RefCell};
use std::hash::BuildHasher;
use std::rc::Rc;
use std::time::Duration;

use foldhash::quality::FixedState;
use madsim::runtime::Handle;
use stackwright_core::{Host, Millis};
use stackwright_hosted::HostedForge;
use stackwright_model::Design;
use stackwright_node::{
    Checking, Clock, CommitId, LongLived, Node, NodeConfig, Platform, PortError, Ports, RarePath,
    Submission, Timer,
};
use stackwright_store::SqlStore;
use strum::EnumCount;

use super::NodeFlaw;
use super::judge::{Judge, PassFacts, Role, Sender};
use super::script::{Call, Fault, ProcessId};
use super::story::Cue;
use super::world::{START, World};

/// How long a call takes at most, unless it is slow.
const LATENCY: u64 = 30;
const POLL: Millis = 3_000;
/// Longer than any clock is wrong by, so no check times out.
const CHECK_DEADLINE: Millis = 24 * 3_600_000;
const RESTART_AFTER: Millis = 2_000;

pub(super) async fn sleep(time: Millis) {
    madsim::time::sleep(Duration::from_millis(time)).await;
}

pub(super) struct Process {
    pub(super) id: ProcessId,
    pub(super) world: Rc<World>,
    /// Its own handle, and so its own journal.
    pub(super) store: RefCell<SqlStore>,
    pub(super) has_check: bool,
    /// The shipped adapter, if the run has the fake GitHub.
    pub(super) github: Option<HostedForge>,
    /// What the pass in hand has read.
    pub(super) pass: Cell<PassFacts>,
    /// The pull requests that it last listed, which only a flaw goes by.
    pub(super) listed: RefCell<Vec<Submission>>,
    /// Whether its next read of refs is the one that admits an entry.
    pub(super) is_taking_in: Cell<bool>,
    /// The world's time when it started.
    booted: Millis,
    /// How many moves of branches there had been then.
    since: usize,
    calls: [Cell<u32>; Call::COUNT],
    nonces: Cell<u64>,
    wakeups: Cell<u64>,
}

/// Every port of one process.
#[derive(Clone)]
pub(super) struct Link(pub(super) Rc<Process>);

pub(super) struct Simulated;

impl Platform for Simulated {
    type Git = Link;
    type Store = Link;
    type Forge = Link;
    type Clock = Link;
    type Protocol = Design<CommitId>;

    fn is_lasting(error: &PortError) -> bool {
        error.cause.is::<Broken>()
    }
}

#[derive(Debug, thiserror::Error)]
#[error("something is broken")]
struct Broken;

/// What a call knows when it takes effect.
pub(super) struct Arrival<'a> {
    pub(super) world: &'a World,
    pub(super) store: &'a SqlStore,
    pub(super) sender: Sender,
    pub(super) fault: Option<Fault>,
}

fn skew(world: &World, process: ProcessId) -> i64 {
    // Commands run on the first node's machine.
    let node = if let ProcessId::Node(node, _) = process { node } else { 0 };
    world.skews.borrow()[usize::from(node)]
}

impl Link {
    pub(super) fn boot(id: ProcessId, role: Role, check: Option<Checking>) -> Node<Simulated> {
        let world = World::current();
        world.judge.borrow_mut().booted(id, role, check.clone());
        let (setting, booted) = (&world.trace.setting, world.now());
        let host = if setting.hosted { Host::Unfenced } else { Host::Atomic };
        let long_lived = if world.has(NodeFlaw::RewritesLongLived) {
            LongLived::none()
        } else {
            let protected = LongLived::usual().with_patterns(["team/*"]).expect("it is a pattern");
            protected.with_names(["qa"])
        };
        let (design, since) =
            (Design::flawed(world.trace.flaws.iter().copied()), world.judge.borrow().moves());
        let (pass, listed, calls, nonces, wakeups) = Default::default();
        let link = Self(Rc::new(Process {
            id,
            store: world.store.for_another_worker().into(),
            has_check: check.is_some(),
            github: setting.github.then(|| super::ports::connect(id)),

            world,
            booted,
            since,
            pass,
            listed,
            is_taking_in: Cell::new(false),
            calls,
            nonces,
            wakeups,
        }));
        link.0.world.processes.borrow_mut().insert(id, Rc::downgrade(&link.0));
        let ports = Ports {
            git: link.clone(),
            store: link.clone(),
            forge: link.clone(),
            clock: link,
            long_lived,
        };
        let config = NodeConfig { host, check_deadline: CHECK_DEADLINE, poll: POLL, check };
        Node::with_protocol(ports, config, design)
    }

    pub(super) fn of(id: ProcessId) -> Self {
        Self(World::current().processes.borrow()[&id].upgrade().expect("only a live process calls"))
    }

    pub(super) fn has(&self, flaw: NodeFlaw) -> bool {
        self.0.world.has(flaw)
    }

    /// Shows the judge something that this process does by itself, with no call.
    pub(super) fn show(&self, event: impl FnOnce(&mut Judge, &World, ProcessId)) {
        event(&mut self.0.world.judge.borrow_mut(), &self.0.world, self.0.id);
    }

    pub(super) fn note(&self, read: impl FnOnce(&mut PassFacts)) {
        let mut pass = self.0.pass.get();
        read(&mut pass);
        self.0.pass.set(pass);
    }

    /// A number that depends on the schedule and on nothing that shrinking leaves out.
    fn draw(&self, what: impl std::hash::Hash) -> u64 {
        FixedState::with_seed(self.0.world.trace.schedule).hash_one((self.0.id, what))
    }

    /// Sends a call. `what` names it in the story.
    pub(super) async fn call<T: 'static>(
        &self,
        call: Call,
        what: &'static str,
        effect: impl FnOnce(Arrival<'_>) -> Result<T, PortError> + 'static,
    ) -> Result<T, PortError> {
        let reply = self.cross(call, what, effect).await;
        if let Err(error) = &reply {
            self.show(|judge, _, id| judge.had_no_reply(id, call, error.cause.is::<Broken>()));
        }
        reply
    }

    async fn cross<T: 'static>(
        &self,
        call: Call,
        what: &'static str,
        effect: impl FnOnce(Arrival<'_>) -> Result<T, PortError> + 'static,
    ) -> Result<T, PortError> {
        let Process { id, world, .. } = &*self.0;
        let nth = self.0.calls[call as usize].replace(self.0.calls[call as usize].get() + 1);
        let fault = world.fault(*id, call, nth);
        world.hash((id, what));
        world.recording.borrow_mut().counts.steps += 1;
        let (process, sender) = (
            Rc::clone(&self.0),
            Sender { process: *id, since: self.0.since, job: None, pass: self.0.pass.get() },
        );
        let store = process.store.borrow().clone();
        let arrive =
            move || effect(Arrival { world: &process.world, store: &store, sender, fault });

        sleep(1 + self.draw((call, nth)) % LATENCY).await;
        let Some(fault) = fault else {
            return arrive().inspect_err(|error| {
                self.show(|judge, world, id| judge.was_rejected(world, id, what, error))
            });
        };
        world.tell_as(Cue::Fault(*id, fault.into()), format_args!("{id} {}", fault.phrase(what)));
        self.show(|judge, _, id| judge.met_fault(id));
        let no_reply = || Err(PortError::new("no reply"));
        match fault {
            Fault::Refusal
            | Fault::Tear(_)
            | Fault::Flake
            | Fault::StaleRead
            | Fault::RepeatedWebhook(_) => arrive(),
            Fault::Slow(delay) => {
                sleep(delay.into()).await;
                arrive()
            }
            Fault::SlowReply(delay) => {
                let reply = arrive();
                sleep(delay.into()).await;
                reply
            }
            Fault::LostRequest => no_reply(),
            Fault::Breakdown => Err(Broken.into()),
            Fault::LostReply => arrive().and_then(|_| no_reply()),
            Fault::RateLimit => Err(PortError::new("rate limit exceeded").retry_after(20_000)),
            Fault::CrashBefore => self.crash().await,
            Fault::CrashAfter => {
                drop(arrive());
                self.crash().await
            }
            Fault::LateRequest(delay) | Fault::CrashThenLate(delay) => {
                let id = *id;
                world.in_background(async move {
                    sleep(delay.into()).await;
                    World::current().tell_as(
                        Cue::Fault(id, "late-request"),
                        format_args!("{id}'s old request to {what} arrives"),
                    );
                    drop(arrive());
                });
                if let Fault::LateRequest(_) = fault { no_reply() } else { self.crash().await }
            }
        }
    }

    async fn crash<T>(&self) -> T {
        let Process { id, world, .. } = &*self.0;
        world.kill(*id);
        if let ProcessId::Node(node, _) = *id {
            world.in_background(async move {
                sleep(RESTART_AFTER).await;
                World::current().start_node(node);
            });
        }
        std::future::pending().await
    }
}

impl World {
    /// Ends a process, with all that it remembers.
    pub(super) fn kill(&self, process: ProcessId) {
        let node = self.running.borrow_mut().remove(&process);
        if let Some(node) = node {
            Handle::current().kill(node);
        }
    }
}

impl Clock for Link {
    fn now(&self) -> Millis {
        (START + self.0.world.now()).saturating_add_signed(skew(&self.0.world, self.0.id))
    }

    fn nonce(&self) -> u64 {
        self.draw(self.0.nonces.replace(self.0.nonces.get() + 1))
    }

    fn mark(&self, path: RarePath) {
        *self.0.world.recording.borrow_mut().counts.marks.entry(path.into()).or_default() += 1;
    }
}

impl Timer for Link {
    fn uptime(&self) -> Millis {
        self.0.world.now() - self.0.booted
    }

    fn wakeups(&self) -> u64 {
        self.0.wakeups.get()
    }

    fn wake(&self) {
        self.0.wakeups.set(self.wakeups() + 1);
    }

    fn is_stopped(&self) -> bool {
        self.0.world.stopping.borrow().contains(&self.0.id)
    }

    /// A wake-up that comes during the wait is missed, which may cost time and nothing else.
    async fn wait(&self, heard: u64, limit: Millis) {
        let limit = if self.wakeups() == heard { limit } else { 0 };
        if limit > 0 {
            self.show(Judge::waits);
        }
        sleep(limit).await;
    }

    async fn sleep(&self, limit: Millis) {
        sleep(limit).await;
    }
}
