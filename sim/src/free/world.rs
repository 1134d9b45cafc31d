//! All that outlives a process: the repositories, the store, the forge, and the judge that watches them.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};
use std::path::Path;
use std::rc::{Rc, Weak};

use futures_channel::mpsc::UnboundedSender;
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use madsim::task::NodeId;
use madsim::time::Instant;
use stackwright_core::Millis;
use stackwright_git::refs::Refs;
use stackwright_model::Design;
use stackwright_node::{CommitId, Lease, PortError, RefUpdate, Target, Transacted, branch_ref};
use stackwright_store::SqlStore;

use super::forge::ForgeState;
use super::github::GitHub;
use super::judge::{Judge, Sender};
use super::process::Process;
use super::repository::{COMMIT, CREATED, PUSHED, Repository};
use super::script::{Call, Edit, Fault, FreeTrace, Injection, Place, ProcessId, TRUNK};
use super::story::Cue;
use super::workload::FaultDice;
use super::{NodeFlaw, Recording};

/// When a run begins.
pub(super) const START: Millis = 1_700_000_000_000;

/// What a hook says. Its last words would steer a terminal.
pub(super) const REFUSAL: &str = "a rule forbids it, señor\u{1b}\u{202e}";

thread_local! {
    /// madsim wants what boots a node to be `Send`, though a run never leaves its own thread.
    pub(super) static WORLD: RefCell<Option<Rc<World>>> = const { RefCell::new(None) };
}

pub(super) struct World {
    pub(super) trace: FreeTrace,
    local: Repository,
    remote: Repository,
    pub(super) store: SqlStore,
    pub(super) forge: RefCell<ForgeState>,
    /// With this, `forge` only follows what happens here.
    pub(super) github: Option<RefCell<GitHub>>,
    pub(super) processes: RefCell<BTreeMap<ProcessId, Weak<Process>>>,
    pub(super) judge: RefCell<Judge>,
    pub(super) recording: RefCell<Recording>,
    /// Without dice, the faults are the trace's.
    dice: RefCell<Option<FaultDice>>,
    /// From here on nothing goes wrong.
    pub(super) is_calm: Cell<bool>,
    /// Until when each branch refuses updates.
    pub(super) protected: RefCell<BTreeMap<(Place, String), Millis>>,
    /// How far each node's clock is ahead.
    pub(super) skews: RefCell<Vec<i64>>,
    pub(super) running: RefCell<BTreeMap<ProcessId, NodeId>>,
    /// The processes that have been asked to finish.
    pub(super) stopping: RefCell<BTreeSet<ProcessId>>,
    /// The command of the repository's check.
    pub(super) check: Cell<&'static str>,
    /// How often each node has been started.
    pub(super) starts: RefCell<Vec<u32>>,
    /// Runs what belongs to no process, and counts it.
    background: UnboundedSender<LocalBoxFuture<'static, ()>>,
    pub(super) in_flight: Cell<u32>,
    /// How many commits people have written.
    pub(super) written: Cell<u32>,
    began: Instant,
}

/// The result of a call on a port that never waits.
pub(super) fn at_once<T>(call: impl Future<Output = T>) -> T {
    call.now_or_never().expect("the shipped adapters block, and never yield")
}

impl World {
    pub(super) fn current() -> Rc<Self> {
        WORLD.with_borrow(Option::clone).expect("a run is in progress")
    }

    pub(super) fn new(
        trace: FreeTrace,
        dice: Option<FaultDice>,
        recording: Recording,
        store: SqlStore,
        folder: Option<&Path>,
        background: UnboundedSender<LocalBoxFuture<'static, ()>>,
    ) -> Result<Self, PortError> {
        let design = Design::flawed(trace.flaws.iter().copied());
        let open = |name| {
            Repository::new(folder.map(|folder| folder.join(name)).as_deref(), design.clone())
        };
        let setting = &trace.setting;
        let world = Self {
            local: open("repo.git")?,
            remote: open("remote.git")?,
            store,
            forge: RefCell::new(ForgeState::new(setting)),
            github: setting.github.then(RefCell::default),
            processes: RefCell::default(),
            judge: RefCell::new(Judge::new(trace.watched())),
            recording: RefCell::new(recording),
            dice: RefCell::new(dice),
            is_calm: Cell::new(false),
            protected: RefCell::default(),
            skews: RefCell::new(setting.nodes.iter().map(|&it| i64::from(it) * 1000).collect()),
            running: RefCell::default(),
            stopping: RefCell::default(),
            check: Cell::new("test"),
            starts: RefCell::new(vec![0; setting.nodes.len()]),
            background,
            in_flight: Cell::new(0),
            written: Cell::new(0),
            began: Instant::now(),
            trace,
        };
        world.make_branches()?;
        world.begin_story();
        world.open_pull_requests();
        Ok(world)
    }

    fn make_branches(&self) -> Result<(), PortError> {
        let setting = &self.trace.setting;
        let root = self.commit(None, "root", Edit::Plain)?;
        let trunk = setting.trunk.map_or(Ok(root), |edit| self.commit(Some(root), TRUNK, edit))?;
        let (mut tips, mut beneath) =
            (vec![(TRUNK, root), (TRUNK, trunk)], if setting.level { trunk } else { root });
        let mut lowest = None;
        for layer in &setting.layers {
            beneath = lowest.filter(|_| layer.forks).unwrap_or(beneath);
            let log = |tip, reason| match setting.tracks {
                true => self.force(Place::Local, &layer.name, Some(tip), reason),
                false => Ok(()),
            };
            log(beneath, CREATED)?;
            for edit in layer.first.into_iter().chain([layer.edit]) {
                beneath = self.commit(Some(beneath), &layer.name, edit)?;
                log(beneath, COMMIT)?;
            }
            lowest.get_or_insert(beneath);
            tips.push((&layer.name, beneath));
        }
        for change in &setting.changes {
            tips.push((&change.name, self.commit(Some(root), &change.name, change.edit)?));
        }
        for (branch, tip) in tips {
            let is_unpushed = setting.branches().any(|it| it.name == branch && it.unpushed);
            if self.uses(Place::Remote) && !is_unpushed {
                self.force(Place::Remote, branch, Some(tip), COMMIT)?;
                self.track(branch, PUSHED)?;
            }
            if self.uses(Place::Local) {
                self.force(Place::Local, branch, Some(tip), COMMIT)?;
            }
        }
        Ok(())
    }

    /// Whether people have branches there. A hosted forge's mirror has none.
    pub(super) fn uses(&self, place: Place) -> bool {
        let setting = &self.trace.setting;
        place == setting.host() || place == Place::Remote && !setting.layers.is_empty()
    }

    pub(super) fn now(&self) -> Millis {
        self.began.elapsed().as_millis() as Millis
    }

    /// Whether every clock is right.
    pub(super) fn clocks_agree(&self) -> bool {
        self.skews.borrow().iter().all(|&skew| skew == 0)
    }

    pub(super) fn has(&self, flaw: NodeFlaw) -> bool {
        self.trace.node_flaws.contains(&flaw)
    }

    pub(super) fn repository(&self, place: Place) -> &Repository {
        match place {
            Place::Local => &self.local,
            Place::Remote => &self.remote,
        }
    }

    /// The repository that has every commit, since people commit there and then push.
    pub(super) fn commits(&self) -> &Repository {
        &self.local
    }

    /// A person puts a branch somewhere, or deletes it.
    pub(super) fn force(
        &self,
        place: Place,
        branch: &str,
        tip: Option<CommitId>,
        reason: &str,
    ) -> Result<(), PortError> {
        let target = tip.map_or(Target::Delete, Target::Set);
        let update = RefUpdate { name: branch_ref(branch), lease: Lease::Any, target };
        self.transact(place, &[update], reason, None, None).map(drop)
    }

    /// Every ref moves through here, so the judge misses none.
    pub(super) fn transact(
        &self,
        place: Place,
        updates: &[RefUpdate],
        reason: &str,
        sender: Option<&Sender>,
        fault: Option<Fault>,
    ) -> Result<Transacted, PortError> {
        let refs = &self.repository(place).git.refs;
        let before =
            refs.read(&Vec::from_iter(updates.iter().map(|update| update.name.clone())))?;
        if let Some(stale) = Transacted::if_stale(updates, &before) {
            return Ok(stale);
        }
        let changes =
            updates.iter().zip(before).filter(|(it, old)| it.target.applied_to(*old) != *old);
        let mut changes: Vec<_> = changes.collect();

        let is_refused = |name: &String| {
            let is_guarded = place == Place::Remote || name.starts_with("refs/heads/");
            let until = self.protected.borrow().get(&(place, name.clone())).copied();
            is_guarded && fault == Some(Fault::Refusal)
                || until.is_some_and(|until| self.now() < until)
        };
        if let Some(sender) = sender.filter(|_| changes.iter().any(|(it, _)| is_refused(&it.name)))
        {
            self.judge.borrow_mut().refused(sender);
            self.tell_as(
                Cue::Moves(sender.process),
                format_args!("{} is refused an update of {}", sender.process, changes[0].0.name),
            );
            return Ok(Transacted::Refused(REFUSAL.into()));
        }
        // A local transaction has one commit point.
        let tear = match fault {
            Some(Fault::Tear(bits)) if place == Place::Remote => Some(bits),
            Some(_) | None => None,
        };
        let mut bits = tear.unwrap_or(u8::MAX);
        changes.retain(|_| {
            bits = bits.rotate_left(1);
            bits & 1 == 1
        });

        let applied: Vec<_> = changes.iter().map(|&(update, _)| update.clone()).collect();
        for update in applied.iter().filter(|_| place == Place::Remote) {
            if let Target::Set(commit) = update.target {
                self.local.send(commit, &self.remote)?;
            }
        }
        let outcome = refs.transact(&applied, reason)?;
        if place == Place::Remote && !self.trace.setting.hosted && !self.trace.setting.tracks {
            let trunk = applied.iter().filter(|update| update.name == branch_ref(TRUNK));
            self.local
                .git
                .refs
                .published
                .borrow_mut()
                .extend(trunk.filter_map(|it| it.target.applied_to(None)));
        }
        // git notes a push once it has heard that it went through.
        let is_heard = matches!(fault, None | Some(Fault::Slow(_) | Fault::SlowReply(_)));
        if place == Place::Remote && sender.is_some() && is_heard {
            let is_layer = |name: &&String| applied.iter().any(|it| it.name == branch_ref(name));
            let mut pushed = self.trace.setting.layers.iter().map(|it| &it.name).filter(is_layer);
            pushed.try_for_each(|branch| self.track(branch, PUSHED))?;
        }
        let changes: Vec<_> = changes
            .iter()
            .map(|&(it, old)| (it.name.as_str(), old, it.target.applied_to(old)))
            .collect();
        self.hash((place, &changes));
        self.judge.borrow_mut().moved(self, place, &changes, sender, tear.is_some());
        if place == Place::Remote {
            let job = sender.and_then(|it| it.job);
            let is_landing = job.is_some_and(|id| self.judge.borrow().job(id).restack().is_none());
            self.pushed_to_github(&applied, is_landing);
        }
        if tear.is_some() { Err(PortError::new("the remote has died")) } else { Ok(outcome) }
    }

    /// What goes wrong with a call, if anything does.
    pub(super) fn fault(&self, process: ProcessId, call: Call, nth: u32) -> Option<Fault> {
        let is_this = |it: &&Injection| (it.process, it.call, it.nth) == (process, call, nth);
        let fault = match &mut *self.dice.borrow_mut() {
            _ if self.is_calm.get() => None,
            Some(dice) => dice.roll(call),
            None => self.trace.faults.iter().find(is_this).map(|it| it.fault),
        }?;
        let mut recording = self.recording.borrow_mut();
        recording.faults.push(Injection { process, call, nth, fault });
        *recording.counts.faults.entry(fault.into()).or_default() += 1;
        Some(fault)
    }

    /// Runs a task that no process's death stops.
    pub(super) fn in_background(&self, task: impl Future<Output = ()> + 'static) {
        self.in_flight.set(self.in_flight.get() + 1);
        let counted = async move {
            task.await;
            let world = Self::current();
            world.in_flight.set(world.in_flight.get() - 1);
        };
        self.background.unbounded_send(Box::pin(counted)).expect("the run is in progress");
    }

    pub(super) fn hash(&self, event: impl Hash) {
        let mut recording = self.recording.borrow_mut();
        recording.digest.write_u64(self.now());
        event.hash(&mut recording.digest);
    }
}
