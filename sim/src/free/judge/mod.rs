//! The judge of free runs. It keeps its own history of what really happened to the refs, the rows
//! and the forge, and never asks a node whether something worked.

mod chain;
mod conduct;
mod content;
mod duty;
mod hooks;
mod landing;
mod pulls;
mod queue;
mod rebuilding;
mod removals;
mod requests;
mod reshape;
mod rest;
mod restack;
mod undo;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Arguments;

use stackwright_core::{Job, Millis, batch, merge, restack as core};
use stackwright_model::{Property, Selection, Sometimes};
use stackwright_node::{CommitId, Entry, JobId, Layout, RESERVED, STAGING, Store, StoredJob};

use conduct::Conduct;
pub(super) use conduct::Role;
pub(super) use requests::Reply;
use requests::Request;
pub(super) use rest::Unrest;

use super::script::{Command, Place, ProcessId};
use super::story::Cue;
use super::world::{World, at_once};

/// The endings that a campaign is expected to reach.
pub(super) const ENDINGS: [Sometimes; 14] = [
    Sometimes::EndsCompleted,
    Sometimes::EndsStaleRefs,
    Sometimes::EndsFailed,
    Sometimes::EndsCancelled,
    Sometimes::EndsDiverged,
    Sometimes::EndsStopped,
    Sometimes::ReachesMerged,
    Sometimes::ReachesEjected,
    Sometimes::ReachesSuperseded,
    Sometimes::ReachesBlocked,
    Sometimes::TearRecovered,
    Sometimes::ChainLands,
    Sometimes::PassesASuspect,
    Sometimes::ChainBreaks,
];

/// What was true when a pass read its job, and what it has done since.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PassFacts {
    was_cancelled: bool,
    had_withdrawal: bool,
    /// How often the queue had been paused or unpaused.
    pauses: u32,
    /// How many labels had been added.
    labels: u32,
    was_publishing: bool,
    /// The required checks of the job that it read.
    rules: Option<usize>,
    pub(super) read_permission: bool,
    pub(super) read_rules: bool,
    pub(super) has_written: bool,
    /// It was given a stale answer that is no receipt.
    pub(super) was_inexact: bool,
}

impl PassFacts {
    pub(super) fn at_start(world: &World, id: JobId) -> Self {
        let (judge, forge) = (world.judge.borrow(), world.forge.borrow());
        let is_unlabelled =
            |entry: &Entry| world.trace.setting.hosted && !forge.pulls[&entry.branch].labelled;
        let Some(history) = judge.jobs.get(&id) else { return Self::default() };
        let job = &history.job;
        Self {
            was_cancelled: job.cancelled,
            had_withdrawal: judge.members(id).any(|entry| entry.withdrawn || is_unlabelled(entry)),
            labels: judge.labels,
            pauses: judge.pauses,
            was_publishing: job
                .restack()
                .is_some_and(|row| matches!(row.phase, core::Phase::Publishing(_))),
            rules: Some(history.rules.len() - 1),
            ..Self::default()
        }
    }
}

/// Who sent a call, and for which job.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sender {
    pub(super) process: ProcessId,
    /// How many moves there had been when it started.
    pub(super) since: usize,
    pub(super) job: Option<JobId>,
    pub(super) pass: PassFacts,
}

/// A move of one of people's branches.
#[derive(Clone, Debug)]
struct Move {
    place: Place,
    branch: String,
    from: Option<CommitId>,
    to: Option<CommitId>,
    by: Option<JobId>,
}

/// What is known of one job.
struct History {
    job: StoredJob,
    /// The first move that can bear on it.
    since: usize,
    is_undo: bool,
    /// Whether it was admitted with a check, or with one waived.
    had_check: bool,
    /// Each set of required checks that it has had.
    rules: Vec<u64>,
    /// Where each pin was first made, by its ref.
    pins: BTreeMap<String, CommitId>,
    rewrites: u32,
    was_torn: bool,
    was_refused: bool,
    /// Whether it has ever set out to give a landing up.
    was_sealed: bool,
    /// When it was first blocked, by the true time.
    blocked_at: Option<Millis>,
    /// Each commit that it has put on its base, with the branches in it.
    landings: Vec<(CommitId, Vec<String>)>,
    told_of_moves: Vec<(String, CommitId, CommitId)>,
    told_of_rewrite: bool,
}

#[derive(Default)]
pub(super) struct Judge {
    /// The first property that broke.
    pub(super) broken: Option<Property>,
    /// Those that count.
    watched: Selection,
    moves: Vec<Move>,
    rewritings: Vec<duty::Rewriting>,
    offers: BTreeMap<(String, CommitId), content::Offer>,
    jobs: BTreeMap<JobId, History>,
    /// Each entry, with the number of moves that there had been when it was made.
    entries: Vec<(Entry, usize)>,
    /// The branches that anyone has withdrawn, or taken the label from.
    unwanted: BTreeSet<String>,
    /// Those whose label has been on at some time since their last entry finished.
    asking: BTreeSet<String>,
    labels: u32,
    /// On GitHub, each branch once for each time that someone has added its label.
    pub(super) labels_added: Vec<String>,
    /// The branches whose pull requests were sent to the trunk when they got the label.
    pub(super) retargeted: BTreeSet<String>,
    /// How often the queue has been paused or unpaused, so odd while it is paused.
    pauses: u32,
    /// The branches that anyone has given a priority.
    prioritized: BTreeSet<String>,
    requests: BTreeMap<ProcessId, Request>,
    wishes: reshape::Wishes,
    conduct: BTreeMap<ProcessId, Conduct>,
    /// Counts what could alter a command's answer: moves, admissions, endings and entries.
    changes: u64,
    /// Counts writes of jobs and entries.
    writes: u64,
}

impl Judge {
    pub(super) fn new(watched: Selection) -> Self {
        Self { watched, ..Self::default() }
    }

    fn require(
        &mut self,
        world: &World,
        property: Property,
        holds: bool,
        otherwise: Arguments<'_>,
    ) {
        if !holds && self.broken.is_none() && self.watched.has(property) {
            self.broken = Some(property);
            world.tell(format_args!("this is wrong: {otherwise}"));
            if let Some(story) = &mut world.recording.borrow_mut().story {
                story.has_ended = true;
            }
        }
    }

    pub(super) fn moves(&self) -> usize {
        self.moves.len()
    }

    pub(super) fn job(&self, id: JobId) -> &StoredJob {
        &self.jobs[&id].job
    }

    fn history(&mut self, id: JobId) -> &mut History {
        self.jobs.get_mut(&id).expect("a job is read when it is admitted")
    }

    pub(super) fn labelled(&mut self, branch: &str, wanted: bool) {
        self.labels += u32::from(wanted);
        if wanted { &mut self.asking } else { &mut self.unwanted }.insert(branch.to_owned());
    }

    pub(super) fn unwanted(&mut self, branch: &str) {
        self.unwanted.insert(branch.to_owned());
    }

    pub(super) fn refused(&mut self, sender: &Sender) {
        if let Some(job) = sender.job {
            self.history(job).was_refused = true;
        }
    }

    /// Where a job's branches are.
    fn host(&self, world: &World, id: JobId) -> Place {
        if self.job(id).spec.remote.is_some() { Place::Remote } else { world.trace.setting.host() }
    }

    fn moves_of<'a>(
        &'a self,
        place: Place,
        branch: &'a str,
        since: usize,
    ) -> impl DoubleEndedIterator<Item = &'a Move> {
        self.moves[since..].iter().filter(move |it| it.place == place && it.branch == branch)
    }

    /// A branch's tip before the move with this number.
    fn tip_at(&self, place: Place, branch: &str, number: usize) -> Option<CommitId> {
        self.moves[..number].iter().rfind(|it| it.place == place && it.branch == branch)?.to
    }

    /// Every tip that a branch has had from then on.
    fn tips_since(&self, place: Place, branch: &str, since: usize) -> Vec<CommitId> {
        let later = self.moves_of(place, branch, since).map(|it| it.to);
        [self.tip_at(place, branch, since)].into_iter().chain(later).flatten().collect()
    }

    /// Whether a branch has been at a tip from then on, or with `None` has been missing.
    fn has_been(&self, place: Place, branch: &str, since: usize, tip: Option<CommitId>) -> bool {
        self.tip_at(place, branch, since) == tip
            || self.moves_of(place, branch, since).any(|it| it.to == tip)
    }

    /// Whether anyone but the job has moved one of these branches since it was asked for.
    fn was_disturbed(&self, id: JobId, place: Place, branches: &[String]) -> bool {
        let since = self.jobs[&id].since;
        branches
            .iter()
            .any(|branch| self.moves_of(place, branch, since).any(|it| it.by != Some(id)))
    }

    /// Takes in a transaction's changes, as name, old value and new value.
    pub(super) fn moved(
        &mut self,
        world: &World,
        place: Place,
        changes: &[(&str, Option<CommitId>, Option<CommitId>)],
        sender: Option<&Sender>,
        torn: bool,
    ) {
        let (by, first) = (sender.and_then(|sender| sender.job), self.moves.len());
        for &(name, from, to) in changes {
            let is_ours = name.starts_with(STAGING) || name.starts_with(RESERVED);
            let Some(branch) = name.strip_prefix("refs/heads/").filter(|_| !is_ours) else {
                continue;
            };
            if sender.is_some() || world.now() > 0 {
                let who = sender.map_or("someone".into(), |sender| sender.process.to_string());
                let cue = sender.map_or(Cue::Person, |sender| Cue::Moves(sender.process));
                match to {
                    Some(to) => world.tell_as(
                        cue,
                        format_args!("{who} moves {place} {branch} to {}", world.name(to)),
                    ),
                    None => world.tell_as(cue, format_args!("{who} deletes {place} {branch}")),
                }
            }
            self.changes += 1;
            self.moves.push(Move { place, branch: branch.to_owned(), from, to, by });
        }
        let (Some(id), Some(sender)) = (by, sender) else { return };
        self.history(id).was_torn |= torn;
        self.pinned(world, id, changes);

        let moves = self.moves[first..].to_vec();
        self.reshaped(world, id, &moves);
        match self.job(id).record.row {
            _ if moves.is_empty() => {}
            Job::Restack(_) if place == self.host(world, id) => {
                self.published(world, id, &moves, sender, torn)
            }
            Job::Restack(_) => self.followed(world, id, &moves),
            Job::Merge(_) | Job::Batch(_) => self.landed(world, id, &moves, sender),
        }
    }

    fn pinned(
        &mut self,
        world: &World,
        id: JobId,
        changes: &[(&str, Option<CommitId>, Option<CommitId>)],
    ) {
        let prefix = format!("{}pin-", Layout::of(self.job(id)).private());
        let (history, mut is_rewrite) = (self.history(id), false);
        for &(name, from, to) in changes.iter().filter(|(name, ..)| name.starts_with(&prefix)) {
            is_rewrite |= from.is_some() && to.is_some();
            if let Some(to) = to {
                history.pins.entry(name.to_owned()).or_insert(to);
            }
        }
        history.rewrites += u32::from(is_rewrite);
        let once = history.rewrites <= 1;
        self.require(
            world,
            Property::RebaseOnce,
            once,
            format_args!("job {id} has rewritten its pins twice"),
        );
    }

    /// Reads a job's row again, after a write to it.
    pub(super) fn read_job(&mut self, world: &World, id: JobId, sender: &Sender) {
        let job =
            at_once(world.store.load(id)).expect("the store answers").expect("the job exists");
        let (row, rules) = (job.record.row.clone(), super::ports::rules(world, &job.spec));
        self.writes += 1;
        self.works_on(world, sender.process, &job);
        let Some(history) = self.jobs.get_mut(&id) else {
            return self.admitted(world, job, sender);
        };
        if history.rules.last() != Some(&rules) {
            history.rules.push(rules);
        }
        history.was_sealed |=
            job.batch().is_some_and(|it| matches!(it.phase, batch::Phase::Sealing(..)));
        if job.block().is_some() {
            history.blocked_at.get_or_insert(world.now());
        }
        let old = std::mem::replace(&mut history.job, job);
        let stage = |job: &StoredJob| {
            (
                job.cancelled,
                job.spec.check.clone(),
                ending(&job.record.row),
                job.record.row.has_ended(),
            )
        };
        self.changes += u64::from(stage(&old) != stage(self.job(id)));
        if old.cancelled != self.job(id).cancelled {
            world.tell_as(
                Cue::Decides(sender.process),
                format_args!("{} cancels job {id}", sender.process),
            );
        }
        let old = old.record.row;
        if old == row {
            return;
        }

        world.hash((id, row.phase()));
        *world
            .recording
            .borrow_mut()
            .counts
            .phases
            .entry((row.kind(), row.phase()))
            .or_default() += 1;
        if old.phase() != row.phase() {
            let state = if row.state().name() == row.phase() {
                String::new()
            } else {
                format!("{}, ", row.state())
            };
            world.tell_as(
                Cue::Decides(sender.process),
                format_args!("{} writes job {id}: {state}{}", sender.process, row.phase()),
            );
        }
        match (ending(&old), ending(&row)) {
            (Some(was), now) => {
                let is_kept = now == Some(was) && !old.has_ended();
                self.require(
                    world,
                    Property::TerminalIsFinal,
                    is_kept,
                    format_args!("job {id} had ended"),
                );
            }
            (None, Some(ending)) => {
                reach(world, ending);
                match (&old, &row) {
                    (_, Job::Restack(row)) => self.restack_decided(world, id, row, sender),
                    (_, Job::Merge(row)) => self.merge_decided(world, id, row),
                    (Job::Batch(old), Job::Batch(row)) => self.batch_decided(world, id, old, row),
                    (Job::Restack(_) | Job::Merge(_), Job::Batch(_)) => {
                        unreachable!("a job keeps its kind")
                    }
                }
            }
            (None, None) => self.blocked(world, id),
        }
        if row.has_ended() {
            self.read_entries(world);
            self.restack_ended(world, id);
            self.batch_ended(world, id);
            self.hooks_were_told(world, id);
        }
    }

    fn admitted(&mut self, world: &World, job: StoredJob, sender: &Sender) {
        let asked = self.requests.get(&sender.process).map(|request| &request.command);
        let (id, is_undo) = (job.id, asked == Some(&Command::Undo));
        let (kind, branches) = (job.record.row.kind(), job.spec.plan.branches().join(" "));
        world.tell_as(
            Cue::Decides(sender.process),
            format_args!("{} admits job {id}, a {kind} of {branches}", sender.process),
        );
        let says_so = job.spec.undoes.is_some() == is_undo;
        self.require(
            world,
            Property::UndoRestores,
            says_so,
            format_args!(
                "nobody asked for job {id} to be an undo, so the next undo will pass it over"
            ),
        );

        let since =
            if let Job::Batch(_) = job.record.row { self.moves.len() } else { sender.since };
        let rules = vec![super::ports::rules(world, &job.spec)];
        self.may_admit(world, sender.process, &job);
        self.changes += 1;
        let (pins, rewrites, was_torn, was_refused, landings, told_of_moves, told_of_rewrite) =
            Default::default();
        let had_check = job.spec.check.is_some();
        let history = History {
            job,
            since,
            is_undo,
            had_check,
            rules,
            pins,
            rewrites,
            was_torn,
            was_refused,
            was_sealed: false,
            blocked_at: None,
            landings,
            told_of_moves,
            told_of_rewrite,
        };
        self.jobs.insert(id, history);
        self.read_entries(world);
    }
}

/// Notes that the run has shown what a campaign must show.
fn reach(world: &World, sometimes: Sometimes) {
    world.recording.borrow_mut().counts.sometimes.insert(sometimes.into(), 1);
}

/// How a job ends, from the moment that is decided.
fn ending(row: &Job<CommitId>) -> Option<Sometimes> {
    Some(match row {
        Job::Restack(row) => match row.end()?.ending {
            core::Ending::Completed => Sometimes::EndsCompleted,
            core::Ending::StaleRefs(_) => Sometimes::EndsStaleRefs,
            core::Ending::Failed(_) => Sometimes::EndsFailed,
            core::Ending::Cancelled => Sometimes::EndsCancelled,
            core::Ending::Diverged(_) => Sometimes::EndsDiverged,
        },
        Job::Merge(row) => match row.ending()? {
            merge::Ending::Completed => Sometimes::EndsCompleted,
            merge::Ending::Stopped(_) => Sometimes::EndsStopped,
        },
        Job::Batch(row) => match row.ending()? {
            batch::Ending::Merged(_) => Sometimes::ReachesMerged,
            batch::Ending::Ejected(..) => Sometimes::ReachesEjected,
            batch::Ending::Superseded(_) => Sometimes::ReachesSuperseded,
        },
    })
}
