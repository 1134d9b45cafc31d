//! The abstract world: git, the store, the forge, the network and the workers, as plain data.
//!
//! Workers run the real core. Everything around them is modelled here, at any size, so that one
//! world serves the exhaustive search, the seeded runs and the replay.

mod chain;
mod checks;
mod fingerprint;
mod jobs;
mod local;
mod ownership;
mod requests;
mod rest;
mod rewriting;
mod transactions;
mod users;
mod workers;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use smallvec::SmallVec;
use stackwright_core::{
    Answer, Job, Millis, Outcome, Pass, Pins, PullState, QueuedRange, Record, Request,
};

use crate::action::{Action, JobKind, WorkerId};
use crate::content::Change;
use crate::design::Design;
use crate::graph::{Commit, Graph};
use crate::judge::{History, Preconditions};
use crate::property::Findings;
use crate::shared::Shared;
use crate::{Branch, Scenario};
pub use checks::CheckRun;
pub use jobs::{Entry, EntryState};
pub use rest::{BACKOFF_WAIT, DEADLINE_WAIT};

/// When every trace starts.
const EPOCH: Millis = 1_700_000_000_000;

/// Why a step cannot be taken.
pub type Refusal = &'static str;

/// What stays the same throughout a trace.
#[derive(Debug)]
pub struct Setting {
    /// What it starts with.
    pub scenario: Scenario,
    /// What the workers run.
    pub design: Design<Commit>,
    /// The commits.
    pub graph: Graph,
    /// Whether steps report their answers, which a search has no use for.
    pub(crate) narrated: bool,
    /// Whether a search may skip timings that cannot matter to the hardened design.
    pub(crate) shortcuts: bool,
}

impl Setting {
    /// The setting of a trace, whose scenario must be valid.
    pub fn new(scenario: Scenario, design: Design<Commit>) -> Self {
        Self { scenario, design, graph: Graph::new(), narrated: true, shortcuts: false }
    }
}

/// A job's place in the world's list of jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobNumber(pub u16);

/// A branch, as git has it.
#[derive(Clone, Debug, Hash)]
pub struct Head {
    /// Where it is.
    pub tip: Commit,
    /// Every tip it has had, each once, oldest first.
    pub history: SmallVec<[Commit; 4]>,
    /// The tips that people have amended, squashed or purged it from, since they last reset it.
    pub rewritten: SmallVec<[Commit; 2]>,
    /// The tip that it was last reset from. Only a flaw looks at that.
    given_up: Option<Commit>,
    /// How many commits people have written on it.
    pub written: u16,
    /// Where the local branch of the same name is, if there is one.
    pub local: Option<Commit>,
    /// A base's staging branches, by slot.
    pub staging: BTreeMap<u8, Commit>,
}

/// The repository, less the refs that belong to a job.
#[derive(Clone, Debug, Hash)]
pub struct Repository {
    /// Every branch.
    pub heads: Vec<Head>,
    /// Whether a killed transaction's locks are still there.
    pub locked: bool,
    collected: BTreeSet<Commit>,
}

/// A branch, as the forge has it.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Pull {
    /// The state of its pull request.
    pub state: PullState,
    /// The branch it targets. A base has none.
    pub target: Option<Branch>,
    /// Whether a rule refuses jobs' updates of it.
    pub protected: bool,
}

/// The forge.
#[derive(Clone, Debug, Hash)]
pub struct Forge {
    /// Every branch.
    pub pulls: Vec<Pull>,
    /// Whether requesters have write access.
    pub authorized: bool,
    /// How many checks are required.
    pub required: u16,
    /// Every run of checks.
    pub runs: Vec<CheckRun>,
}

/// The refs and records that belong to one job.
#[derive(Clone, Debug, Default)]
pub struct JobRefs {
    /// A restack's pins.
    pub pins: Option<Pins<Commit>>,
    /// Whether a rewrite without a lease has created pins that have no ticket.
    pub loose_pins: bool,
    /// Its outcome refs, by round.
    pub outcomes: SmallVec<[(u32, Outcome<Commit>); 1]>,
    /// A stack merge's staging branch.
    pub staging: Option<Commit>,
    /// Commits that its other private refs keep alive.
    pub kept: BTreeSet<Commit>,
    /// Commits that it has had kept for good, without a ref.
    pub diffs: BTreeSet<Commit>,
    /// How many pull request versions it has recorded.
    pub versions: usize,
    markers: u16,
    rewrites: u8,
}

/// A job.
#[derive(Clone, Debug)]
pub struct ModelJob {
    /// Its branches.
    pub plan: SmallVec<[Branch; 16]>,
    /// A batch's members, by their places among the entries.
    pub entries: SmallVec<[u32; 4]>,
    /// The range of each member or layer to land, when the job was admitted.
    pub ranges: Arc<[QueuedRange<Commit>]>,
    /// What the store holds.
    pub record: Record<Shared<Job<Commit>>>,
    /// Whether someone has asked to cancel it.
    pub cancelled: bool,
    /// Its refs.
    pub refs: Shared<JobRefs>,
    history: Shared<History<Commit>>,
}

#[derive(Clone, Debug)]
enum Slot {
    Live(Shared<ModelJob>),
    /// Forgotten by a search. Commits stamped with its number are still about.
    Spent,
    /// Forgotten by a search without a trace, so the next job can have its number.
    Free,
}

/// A worker's pass in progress.
#[derive(Clone, Debug)]
pub struct Activity {
    /// The job.
    pub job: JobNumber,
    /// The core's own state.
    pub pass: Pass<Job<Commit>, Commit>,
    /// A reply that the network is holding.
    pub reply: Option<Answer<Commit>>,
    known: Preconditions,
}

/// A worker.
#[derive(Clone, Debug, Default)]
pub struct Worker {
    /// What it is doing.
    pub activity: Option<Shared<Activity>>,
    /// Whether the row has been written since it was read. This stands for the row's version, which
    /// only ever grows and so would hide every cycle.
    pub outdated: bool,
    /// Whether it is frozen.
    pub paused: bool,
    skew: i16,
}

/// A request whose sender has given up or died.
#[derive(Clone, Debug)]
pub struct Late {
    /// Who sent it.
    pub worker: WorkerId,
    /// For which job.
    pub job: JobNumber,
    /// The request.
    pub request: Shared<Request<Commit>>,
}

/// The state of everything.
#[derive(Clone, Debug)]
pub struct World {
    /// The true time. It moves only in steps that say so.
    pub now: Millis,
    /// Git.
    pub repository: Shared<Repository>,
    /// The forge.
    pub forge: Shared<Forge>,
    queue: Shared<jobs::Queue>,
    jobs: SmallVec<[Slot; 2]>,
    /// The workers.
    pub workers: SmallVec<[Worker; 2]>,
    /// Late requests, oldest first.
    pub late: Vec<Late>,
}

/// What a step came to.
#[derive(Clone, Debug, Default)]
pub struct Effect {
    /// What the judge found.
    pub findings: Findings,
    /// The job that the step was about, or that refused an admission.
    pub job: Option<JobNumber>,
    /// The answer, if a request was served.
    pub answer: Option<Answer<Commit>>,
    /// Whether an admission or a row write was turned down.
    pub refused: bool,
}

/// A step being taken.
struct Turn<'a> {
    world: &'a mut World,
    setting: &'a Setting,
    effect: Effect,
}

impl World {
    /// The world before the first step.
    pub fn new(setting: &Setting) -> Result<Self, String> {
        let Setting { scenario, graph, .. } = setting;
        scenario.validate()?;
        let (mut heads, mut pulls, mut forks) = (Vec::new(), Vec::new(), Vec::<Commit>::new());
        for (branch, spec) in scenario.all().zip(&scenario.branches) {
            let target = spec.on.as_deref().and_then(|name| scenario.find(name));
            let mut tips = vec![target.map_or(Commit::ROOT, |on| forks[on.index()])];
            for (number, &edit) in (0..).zip(spec.commits.iter().chain(&spec.later)) {
                let (tip, change) =
                    (tips[tips.len() - 1], Change { branch, number, revision: 0, edit });
                tips.push(graph.author(tip, change));
            }
            let (written, history) = (tips.len() as u16 - 1, &tips[spec.commits.len()..]);
            forks.push(history[0]);
            heads.push(Head {
                tip: tips[tips.len() - 1],
                history: history.into(),
                rewritten: SmallVec::new(),
                given_up: None,
                written,
                local: None,
                staging: BTreeMap::new(),
            });
            pulls.push(Pull { state: PullState::Open, target, protected: false });
        }
        Ok(Self {
            now: EPOCH,
            repository: Shared::new(Repository {
                heads,
                locked: false,
                collected: BTreeSet::new(),
            }),
            forge: Shared::new(Forge { pulls, authorized: true, required: 1, runs: Vec::new() }),
            queue: Shared::new(jobs::Queue::default()),
            jobs: SmallVec::new(),
            workers: (0..scenario.workers).map(|_| Worker::default()).collect(),
            late: Vec::new(),
        })
    }

    /// Takes a step. A step that is refused changes nothing.
    pub fn apply(&mut self, setting: &Setting, action: &Action<Branch>) -> Result<Effect, Refusal> {
        let mut turn = Turn { world: self, setting, effect: Effect::default() };
        match *action {
            Action::Restack { ref branches } => turn.restack(branches),
            Action::Undo { ref branches } => turn.undo(branches),
            Action::Merge { ref branches, through } => turn.merge(branches, through),
            Action::Enqueue { branch } => turn.enqueue(branch),
            Action::Withdraw { branch } => turn.withdraw(branch),
            Action::Cancel { job, of } => turn.cancel(job, of),
            Action::OpenBatch { base } => turn.open_batch(base),
            Action::Push { branch, edit } => turn.push(branch, edit),
            Action::Amend { branch } => turn.amend(branch),
            Action::Squash { branch } => turn.squash(branch),
            Action::Split { branch } => turn.split(branch),
            Action::MergeTrunk { branch } => turn.merge_trunk(branch),
            Action::Purge { branch } => turn.purge(branch),
            Action::Reset { branch, tip } => turn.reset(branch, tip),
            Action::CheckOut { branch, tip } => turn.check_out(branch, tip),
            Action::CommitLocally { branch } => turn.commit_locally(branch),
            Action::DeleteLocal { branch } => turn.delete_local(branch),
            Action::Retarget { branch, onto } => turn.retarget(branch, onto),
            Action::MarkMerged { branch } => turn.close(branch, PullState::Merged),
            Action::Close { branch } => turn.close(branch, PullState::Closed),
            Action::Reorder { branch } => turn.reorder(branch),
            Action::Protect { branch } => turn.protect(branch),
            Action::Revoke {} => turn.revoke(),
            Action::RequireCheck {} => turn.require_check(),
            Action::PauseQueues { paused } => turn.pause_queues(paused),
            Action::Read { worker, job, of } => turn.read(worker, job, of),
            Action::Serve { worker, request, reply, ref hitch } => {
                turn.serve(worker, request, reply, hitch.as_ref())
            }
            Action::Deliver { worker } => turn.deliver(worker),
            Action::LoseRequest { worker, request, .. } => turn.lose_request(worker, request),
            Action::TimeOut { worker, request } => turn.time_out(worker, request),
            Action::Crash { worker, request } => turn.crash(worker, request),
            Action::ServeLate { worker, request, nth, ref hitch } => {
                turn.serve_late(worker, request, nth, hitch.as_ref())
            }
            Action::Pause { worker } => turn.set_paused(worker, true),
            Action::Resume { worker } => turn.set_paused(worker, false),
            Action::Skew { worker, seconds } => turn.skew(worker, seconds),
            Action::Tidy {} => turn.tidy(),
            Action::Report { branch, attempt, nth, result } => {
                turn.report(branch, attempt, nth, result)
            }
            Action::Repeat { branch, attempt } => turn.repeat(branch, attempt),
            Action::Wait { seconds } => turn.wait(seconds),
            Action::Collect {} => turn.collect(),
        }?;
        Ok(turn.effect)
    }

    /// Where a branch is.
    pub fn tip(&self, branch: Branch) -> Commit {
        self.repository.heads[branch.index()].tip
    }

    /// Every job that is remembered.
    pub fn jobs(&self) -> impl Iterator<Item = (JobNumber, &ModelJob)> {
        (0..).zip(&self.jobs).filter_map(|(number, slot)| match slot {
            Slot::Live(job) => Some((JobNumber(number), &**job)),
            Slot::Spent | Slot::Free => None,
        })
    }

    /// Every job that has not ended.
    pub fn active_jobs(&self) -> impl Iterator<Item = (JobNumber, &ModelJob)> {
        self.jobs().filter(|(_, job)| !job.record.row.has_ended())
    }

    /// The job that a step names.
    pub(crate) fn find_job(&self, kind: JobKind, of: Branch) -> Result<JobNumber, Refusal> {
        let fits = |(_, job): &(_, &ModelJob)| job.name().0 == kind && job.plan.contains(&of);
        let found = self.active_jobs().filter(fits).min_by_key(|(_, job)| job.name().1 != of);
        found.map(|(number, _)| number).ok_or("no such job is active")
    }

    /// A job that something still refers to.
    pub fn job(&self, number: JobNumber) -> &ModelJob {
        match &self.jobs[usize::from(number.0)] {
            Slot::Live(job) => job,
            Slot::Spent | Slot::Free => {
                unreachable!("a job is forgotten only when nothing refers to it")
            }
        }
    }

    fn job_mut(&mut self, number: JobNumber) -> &mut ModelJob {
        match &mut self.jobs[usize::from(number.0)] {
            Slot::Live(job) => job.edit(),
            Slot::Spent | Slot::Free => {
                unreachable!("a job is forgotten only when nothing refers to it")
            }
        }
    }

    fn refs_mut(&mut self, number: JobNumber) -> &mut JobRefs {
        self.job_mut(number).refs.edit()
    }
}

impl ModelJob {
    /// How steps name it: by its base if it is a batch that opened behind none, and otherwise by its
    /// first member or layer.
    pub fn name(&self) -> (JobKind, Branch) {
        let is_first = self.batch().is_some_and(|row| row.behind().is_none());
        (JobKind::of(&self.record.row), self.plan[usize::from(!is_first)])
    }
}

fn require(holds: bool, otherwise: Refusal) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(otherwise) }
}
