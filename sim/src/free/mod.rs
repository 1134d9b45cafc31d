//! Free runs: whole nodes under madsim's own scheduling, with no model beside them.
//!
//! The shipped node runs on the shipped SQL store and on real repositories. Every port call crosses
//! a faulty network, and a judge that reads only ground truth watches what comes of it.

mod authoring;
mod flaws;
mod forge;
mod github;
mod judge;
mod people;
mod ports;
mod process;
mod programs;
mod reports;
mod repository;
mod reshaping;
mod script;
mod shrink;
mod sight;
mod story;
mod teammates;

mod workload;
mod world;

use std::hash::{DefaultHasher, Hasher};
use std::path::Path;
use std::rc::Rc;

use futures_util::StreamExt;
use madsim::runtime::{Handle, Runtime};
use stackwright_core::Millis;
use stackwright_model::{Flaw, Property, Selection};
use stackwright_node::{PortError, RarePath};
use stackwright_store::SqlStore;
use strum::IntoEnumIterator;

pub use flaws::NodeFlaw;
use judge::Unrest;
use process::sleep;
use script::{Command, Fault, Injection};
pub use script::{FreeTrace, InvalidFreeTrace};
use story::{Cue, Story};
use workload::FaultDice;
use world::{WORLD, World};

use crate::page::Run;
use crate::ports::Folder;
use crate::{Failure, ReplayError, Replayed, Runs, Simulation, Summary, Tier};

/// How long faults go on after the last act.
const LAST_FAULTS: Millis = 8_000;
/// How long the survivors then get to come to rest. A refused batch alone may take 15 minutes.
const PATIENCE: Millis = 1_500_000;
/// How often someone looks whether they have.
const LOOK_EVERY: Millis = 4_000;
/// The commands that are run after the faults have stopped are numbered from here.
const LAST_COMMANDS: u32 = 100_000;

/// What is noted of a run.
#[derive(Default)]
struct Recording {
    counts: Summary<FreeTrace>,
    digest: DefaultHasher,
    faults: Vec<Injection>,
    story: Option<Story>,
}

/// What a free run came to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FreeReplay {
    /// Whether every property held. A panic in the shipped code is a divergence.
    pub replayed: Replayed,
    /// What happened, for people. It ends with a newline.
    pub story: String,
    /// How many port calls were made.
    pub steps: u64,
    /// How many of the trace's faults happened. The calls of the others were never made.
    pub faults: usize,
    /// Those others, in words.
    pub unplaced: Vec<String>,
    /// The story for a page, with no verdict yet.
    #[doc(hidden)]
    pub run: Run,
}

impl FreeTrace {
    /// Runs it again. With `keep`, the repositories are left there as `repo.git` and `remote.git`.
    pub fn replay(&self, keep: Option<&Path>) -> Result<FreeReplay, ReplayError> {
        keep.map(Folder::kept).transpose()?;
        let (replayed, recording) = self.run(None, keep, true, &mut None);
        let told = recording.story.unwrap_or_default();
        let mut story = told.text();
        match &replayed {
            Replayed::Holds => {}
            Replayed::Violated(property) => {
                story += &format!("\nBroken: {property}\n  {}\n", property.wording())
            }
            Replayed::Diverged { difference, .. } => story += &format!("\n{difference}\n"),
        }
        Ok(FreeReplay {
            replayed,
            story,
            run: told.into_run(self.setting.nodes.len()),
            steps: recording.counts.steps,
            faults: recording.faults.len(),
            unplaced: (1..)
                .zip(&self.faults)
                .filter(|(_, fault)| !recording.faults.contains(fault))
                .map(|(number, it)| {
                    format!("fault {number}, a {} of {}", <&str>::from(it.fault), it.process)
                })
                .collect(),
        })
    }

    /// The run that a campaign with these flaws makes from a seed.
    #[doc(hidden)]
    pub fn of_seed(seed: u64, runs: &Runs) -> Self {
        let (mut trace, dice) = FreeRuns::new(runs).generate(seed);
        trace.faults = trace.run(Some(dice), None, false, &mut None).1.faults;
        trace
    }

    /// A run that fails in the same way, and from which no single act, fault or node can be cut.
    #[must_use]
    pub fn shrunk(&self) -> Self {
        let mut store = None;
        let mut kind = |trace: &Self| match trace.run(None, None, false, &mut store).0 {
            Replayed::Diverged { difference, .. } => Replayed::Diverged { step: 0, difference },
            other => other,
        };
        let failure = kind(self);
        shrink::shrink(self.clone(), |smaller| kind(smaller) == failure)
    }

    /// How many acts and faults it has.
    pub fn size(&self) -> (usize, usize) {
        (self.acts.len(), self.faults.len())
    }

    /// `store` is kept from run to run, because parsing its SQL would take a third of each.
    fn run(
        &self,
        dice: Option<FaultDice>,
        folder: Option<&Path>,
        tells: bool,
        store: &mut Option<SqlStore>,
    ) -> (Replayed, Recording) {
        let recording = Recording { story: tells.then(Story::default), ..Recording::default() };
        let simulate = || {
            let runtime = Runtime::with_seed_and_config(self.schedule, madsim::Config::default());
            let direct = || runtime.block_on(direct(self.clone(), dice, recording, folder, store));
            let ended = std::panic::catch_unwind(std::panic::AssertUnwindSafe(direct));
            let world = WORLD.take();
            let recording = world.as_ref().map(|world| world.recording.take()).unwrap_or_default();
            let difference = match ended {
                Ok(Ok(())) => {
                    let broken = world.and_then(|world| world.judge.borrow().broken);
                    return (broken.map_or(Replayed::Holds, Replayed::Violated), recording);
                }
                Ok(Err(error)) => format!("the run could not go on: {error}"),
                Err(panic) => {
                    let words = panic
                        .downcast_ref::<String>()
                        .map(String::as_str)
                        .or(panic.downcast_ref().copied());
                    format!("the node panicked: {}", words.unwrap_or_default())
                }
            };
            (Replayed::Diverged { step: recording.counts.steps as usize, difference }, recording)
        };
        // madsim keeps its state in thread-locals, so a run repeats exactly only on a fresh thread.
        std::thread::scope(|scope| scope.spawn(simulate).join().expect("its panics are caught"))
    }
}

/// Boots the nodes, has people act, and then waits for rest.
async fn direct(
    trace: FreeTrace,
    dice: Option<FaultDice>,
    recording: Recording,
    folder: Option<&Path>,
    store: &mut Option<SqlStore>,
) -> Result<(), PortError> {
    let empty = store.take().map_or_else(SqlStore::in_memory, SqlStore::emptied)?;
    let store = store.insert(empty).clone();
    let (sender, tasks) = futures_channel::mpsc::unbounded();
    let world = Rc::new(World::new(trace, dice, recording, store, folder, sender)?);
    WORLD.set(Some(Rc::clone(&world)));
    let background = madsim::task::spawn_local(tasks.for_each_concurrent(None, |task| task));

    let result = async {
        (0..).zip(&world.trace.setting.nodes).for_each(|(node, _)| world.start_node(node));
        for act in &world.trace.acts {
            sleep(act.at.saturating_sub(world.now())).await;
            if world.judge.borrow().broken.is_some() {
                return Ok(());
            }
            world.act(act.id, &act.deed)?;
        }
        sleep(LAST_FAULTS).await;
        settle(&world).await;
        Ok(())
    }
    .await;

    // A task that is left waiting holds the runtime that holds it, and both leak.
    background.abort();
    world.running.take().into_values().for_each(|node| Handle::current().kill(node));
    sleep(1).await;
    result
}

/// Stops the faults. People then do only what the manual asks of them, and the rest must happen.
async fn settle(world: &World) {
    world.is_calm.set(true);
    for node in world.trace.setting.survivors..world.trace.setting.nodes.len() as u8 {
        if let Some(id) = world.running_node(node) {
            world.tell_as(Cue::Fault(id, "crash"), format_args!("{id} dies for good"));
            world.kill(id);
        }
    }
    let (deadline, mut commands) = (world.now() + PATIENCE, LAST_COMMANDS..);
    while world.judge.borrow().broken.is_none() {
        let Some(unrest) = world.judge.borrow().unrest(world) else {
            return world.tell(format_args!("everything is at rest"));
        };
        match unrest {
            _ if world.now() > deadline => {
                return world.judge.borrow_mut().restless(world, &unrest);
            }
            Unrest::OnRemote(_) if commands.start < LAST_COMMANDS + 3 => {
                world.start_command(commands.next().unwrap_or_default(), &Command::Resume);
            }
            Unrest::OnRemote(_) | Unrest::Busy(_) | Unrest::Pending(_) | Unrest::Untrue(_) => {}
        }
        sleep(LOOK_EVERY).await;
    }
}

/// Free runs, as a campaign makes them.
pub struct FreeRuns {
    flaws: Vec<Flaw>,
    node_flaws: Vec<NodeFlaw>,
    judged: Selection,
    tier: Tier,
    store: Option<SqlStore>,
}

impl FreeRuns {
    fn generate(&self, seed: u64) -> (FreeTrace, FaultDice) {
        let (mut trace, dice) = workload::generate(seed);
        (trace.flaws, trace.node_flaws) = (self.flaws.clone(), self.node_flaws.clone());
        trace.judged = self.judged.clone();
        (trace, dice)
    }
}

impl Simulation for FreeRuns {
    type Trace = FreeTrace;

    fn new(runs: &Runs) -> Self {
        Self {
            flaws: runs.flaws.clone(),
            node_flaws: runs.node_flaws.clone(),
            judged: runs.selection.clone(),
            tier: runs.tier,
            store: None,
        }
    }

    fn accepts(runs: &Runs) -> Result<(), String> {
        if runs.protocol.is_some() || runs.added.has_own_properties() {
            return Err("free runs have no model, which a design of your own needs".into());
        }
        runs.selection.among(&Vec::from_iter(Property::of_free_runs())).map(drop)
    }

    fn keys() -> Summary<FreeTrace> {
        let faults = Fault::iter().map(<&str>::from).chain(["clock-step"]);
        Summary {
            faults: faults.map(|name| (name, 0)).collect(),
            marks: RarePath::iter().map(|path| (path.into(), 0)).collect(),
            sometimes: judge::ENDINGS.iter().map(|ending| (ending.into(), 0)).collect(),
            ..Summary::default()
        }
    }

    fn run(&mut self, seed: u64) -> Result<Summary<FreeTrace>, ReplayError> {
        let (mut trace, dice) = self.generate(seed);
        let folder = (self.tier == Tier::Disk).then(tempfile::tempdir).transpose();
        let folder =
            folder.map_err(|cause| ReplayError::Folder { folder: std::env::temp_dir(), cause })?;
        let (replayed, recording) =
            trace.run(Some(dice), folder.as_ref().map(|it| it.path()), false, &mut self.store);

        let mut summary = Summary { digest: recording.digest.finish(), ..recording.counts };
        if replayed != Replayed::Holds {
            trace.faults = recording.faults;
            if let Replayed::Violated(property) = replayed {
                trace.violates = Some(property);
            }
            summary.failures.push(Failure::new(seed, replayed, trace));
        }
        Ok(summary)
    }

    fn shrink(&mut self, failure: &Failure<FreeTrace>) -> Result<FreeTrace, ReplayError> {
        Ok(failure.trace.shrunk())
    }

    fn story(failure: &Failure<FreeTrace>) -> Result<String, ReplayError> {
        Ok(failure.trace.replay(None)?.story)
    }
}
