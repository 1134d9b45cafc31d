//! Whether a command did what was asked, or was refused for a reason that is true.
//!
//! What a command should have decided is known only if nothing has changed since it began to look.
//! Its view is then *current*, and the same as the judge's.

use std::collections::{BTreeMap, BTreeSet};

use stackwright_core::{Defect, Job};
use stackwright_model::Property::RequestsAreHonoured;
use stackwright_node::{CommitId, Entry, EntryId, JobId, Queued, Refusal, StoredJob};

use super::undo::Undo;
use super::{Judge, Move};
use crate::free::script::{Command, MergeCheck, Place, ProcessId, TRUNK};
use crate::free::world::World;

/// What a node told a command.
#[derive(Clone, Copy)]
pub(in crate::free) enum Reply<'a> {
    Job(JobId),
    NothingToDo,
    Refused(&'a Refusal),
    Finished(&'a StoredJob),
    GaveUp,
    /// With the list of entries that was read next.
    Queued(&'a [Queued], &'a [Entry]),
    Removed(&'a [Entry]),
    AtRest(&'a [StoredJob]),
}

/// A command, and how things stood when it began.
#[derive(Clone)]
pub(super) struct Request {
    pub(super) command: Command,
    /// How many changes there had been when it began to look.
    changes: u64,
    jobs: u64,
    entries: usize,
    /// The entries that were in the queue, and wanted there.
    standing: BTreeSet<EntryId>,
    has_queued: bool,
    /// It has finished an earlier run's job. A command takes up only one.
    has_resumed: bool,
    pauses: u32,
}

/// A stack as a restack finds it.
struct Stack {
    /// Each tip that it starts from, the trunk's first.
    starts: Vec<CommitId>,
    has_local_work: bool,
    is_behind: bool,
}

impl Judge {
    pub(in crate::free) fn asked(&mut self, process: ProcessId, command: &Command) {
        let entries = self.entries.iter().map(|(entry, _)| entry);
        let standing = entries.filter(|entry| entry.state.is_active() && !entry.withdrawn);
        let request = Request {
            command: command.clone(),
            changes: self.changes,
            pauses: self.pauses,
            jobs: self.jobs.len() as u64,
            entries: self.entries.len(),
            standing: standing.map(|entry| entry.id).collect(),
            has_queued: false,
            has_resumed: false,
        };
        self.requests.insert(process, request);
    }

    pub(in crate::free) fn looks_afresh(&mut self, process: ProcessId) {
        self.requests.entry(process).and_modify(|request| request.changes = self.changes);
    }

    pub(in crate::free) fn queues(&mut self, process: ProcessId) {
        self.requests.entry(process).and_modify(|request| request.has_queued = true);
    }

    /// Queueing a branch again replaces a waiting entry in one write, so a crash cannot lose it. A
    /// service withdraws only what has stopped asking.
    pub(in crate::free) fn withdraws(&mut self, world: &World, process: ProcessId, branch: &str) {
        let has_batch =
            |it: &super::History| it.job.spec.plan.heads().iter().any(|head| head == branch);
        let holds = match self.requests.get(&process).map(|it| &it.command) {
            Some(Command::Queue(_)) => self.jobs.values().any(has_batch),
            Some(_) => true,
            None => self.may_lack(world, branch),
        };
        self.require(
            world,
            RequestsAreHonoured,
            holds,
            format_args!("{process} withdraws {branch}"),
        );
    }

    fn is_current(&self, request: &Request) -> bool {
        request.changes == self.changes
    }

    pub(in crate::free) fn replied(&mut self, world: &World, process: ProcessId, reply: Reply<'_>) {
        if matches!(reply, Reply::NothingToDo) && self.is_current(&self.requests[&process]) {
            self.rebuilt(world, process, None);
        }
        let request = self.requests.get_mut(&process).expect("it has asked");
        request.has_resumed |=
            matches!((&reply, &request.command), (Reply::Finished(_), Command::Reshape { .. }));
        let request = &self.requests[&process];
        let (holds, otherwise) = match reply {
            Reply::Job(id) => {
                (self.is_asked_for(world, request, self.job(id)), "is given another job")
            }
            Reply::NothingToDo => {
                (!self.is_current(request) || self.is_done(world, request), "leaves work undone")
            }
            Reply::Refused(refusal) => {
                (self.has_cause(world, request, refusal), "is refused for a reason that is not so")
            }
            Reply::Finished(job) => {
                let may_block = request.command != Command::Cancel
                    && (job.block().is_some()
                        || job.batch().is_some()
                            && (self.is_paused() || self.pauses != request.pauses));
                (job.record.row.has_ended() || may_block, "leaves its job half done")
            }
            Reply::GaveUp => (self.may_give_up(world, process), "gives up too soon"),
            Reply::Queued(queued, listed) => {
                let is_queued = |one: &Queued| {
                    let was_wanted = one.entry.0 > request.entries as u64
                        || request.standing.contains(&one.entry);
                    was_wanted && listed.iter().any(|it| (it.id, it.head) == (one.entry, one.head))
                };
                (queued.iter().all(is_queued), "names an entry that does not stand for the branch")
            }
            Reply::Removed(entries) => (
                entries.iter().all(|entry| !entry.state.is_active()),
                "leaves the entry in the queue",
            ),
            Reply::AtRest(blocked) => {
                let mut earlier = self.entries[..request.entries].iter();
                let is_drained = !blocked.is_empty()
                    || self.was_slow(process)
                    || self.pauses > 0
                    || earlier.all(|(entry, _)| !entry.state.is_active());
                (is_drained && blocked.iter().all(|job| job.block().is_some()), "stops too soon")
            }
        };
        self.require(world, RequestsAreHonoured, holds, format_args!("{process} {otherwise}"));
    }

    /// Judges a job that a command has just admitted, before it counts as a change.
    pub(super) fn may_admit(&mut self, world: &World, process: ProcessId, job: &StoredJob) {
        self.rebuilt(world, process, Some(job));
        let Some(request) = self.requests.get(&process) else { return };
        let setting = &world.trace.setting;
        let holds = match (&request.command, &job.record.row) {
            (Command::Merge { check: MergeCheck::Released, .. }, _) => true,
            (Command::Merge { .. }, _) if !setting.hosted && job.spec.check.is_none() => false,
            _ if !self.is_current(request) => true,
            (Command::Merge { layers, .. }, _) => !self.is_out_of_order(world, layers),
            (Command::Restack { layers, .. }, _) if setting.hosted => {
                !self.is_out_of_order(world, layers)
            }
            (Command::Restack { layers, remote, verify }, Job::Restack(row)) => {
                self.stack(world, layers, *remote).is_some_and(|stack| {
                    // A stack that conflicts has no rewrite to ask the hook about.
                    // Or a layer may hold commits of the trunk that must go, or that stop the restack.
                    let is_purged = self.was_rewound(world, Some(TRUNK))
                        || self.moves.iter().any(|it| it.branch == TRUNK && it.by.is_some())
                        || setting.tracks
                            && world.commits().tip(TRUNK)
                                != world.repository(Place::Remote).tip(TRUNK);
                    let is_vetoed =
                        setting.hook && *verify && !is_purged && !may_clash(world, &stack.starts);
                    !(stack.is_behind || is_vetoed || is_up_to_date(world, &stack) && !is_purged)
                        && row.given.is_some() == stack.has_local_work
                        && (*remote || row.local.is_empty())
                })
            }
            (Command::Undo, Job::Restack(row)) => {
                let mut local = Vec::from_iter(row.local.iter().map(|local| local.position));
                local.sort();
                job.spec
                    .undoes
                    .is_some_and(|target| self.undo(world) == Undo::Admits(target, local))
            }
            _ => true,
        };
        let id = job.id;
        self.require(
            world,
            RequestsAreHonoured,
            holds,
            format_args!("job {id} is not what was due"),
        );
    }

    fn is_asked_for(&self, world: &World, request: &Request, job: &StoredJob) -> bool {
        let (plan, is_undo) = (&job.spec.plan, self.jobs[&job.id].is_undo);
        match (&request.command, &job.record.row) {
            (Command::Restack { layers, remote, .. }, Job::Restack(_)) => {
                plan.heads() == layers
                    && job.spec.remote.is_some() == *remote
                    && !is_undo
                    && job.spec.reshaped.is_none()
            }
            (Command::Reshape { how, .. }, _) => {
                job.spec.reshaped.as_ref().is_some_and(|it| it.verb == how.verb()) && !is_undo
            }
            (Command::Merge { layers, through, method, .. }, Job::Merge(row)) => {
                plan.heads() == layers
                    && plan.branch(row.through) == Some(through)
                    && row.settings.method == *method
            }
            (Command::Undo, _) => {
                is_undo && (!self.is_current(request) || self.undo(world) == Undo::Resumes(job.id))
            }
            (command, _) => *command == Command::Cancel,
        }
    }

    fn is_done(&self, world: &World, request: &Request) -> bool {
        match &request.command {
            Command::Restack { layers, remote, .. } => {
                self.stack(world, layers, *remote).is_some_and(|it| is_up_to_date(world, &it))
            }
            Command::Undo => self.undo(world) == Undo::IsDone,
            _ => true,
        }
    }

    fn has_cause(&self, world: &World, request: &Request, refusal: &Refusal) -> bool {
        let (setting, is_old) = (&world.trace.setting, !self.is_current(request));
        let undo_is = |expected| is_old || self.undo(world) == expected;
        match (refusal, &request.command) {
            (Refusal::NoAnswer(_), _) => true,
            (Refusal::Paused, _) => self.pauses > 0,
            (Refusal::UnknownBranch { branch, .. }, _) => {
                [Place::Local, Place::Remote].into_iter().any(|at| self.was_deleted(at, branch))
            }
            (Refusal::WorkTree(_), _) => {
                world.protected.borrow().keys().any(|(place, _)| *place == Place::Local)
            }
            (Refusal::JobActive { .. }, Command::Undo) => {
                is_old || matches!(self.undo(world), Undo::Admits(..))
            }
            // A job that it could not have missed is either the one asked for, or stops it at once.
            (Refusal::JobActive { job, .. }, _) => {
                job.0 > request.jobs
                    || request.has_resumed
                    || !request.has_queued && !self.is_asked_for(world, request, self.job(*job))
            }
            (Refusal::IsBase(_), Command::Queue(branches)) => branches.iter().any(|it| it == TRUNK),
            (Refusal::Queued { .. }, Command::Queue(_)) => false,
            (Refusal::Queued { branch, .. }, _) => {
                self.entries.iter().any(|(entry, _)| entry.branch == *branch)
            }
            (Refusal::NotQueued(branch), _) => is_old || !self.is_queued(branch),
            (
                Refusal::OutOfOrder { lower, upper },
                Command::Restack { layers, .. } | Command::Merge { layers, .. },
            ) => {
                // A reflog can show what the tips no longer do.
                let was_built_on =
                    !layers.is_sorted() && (lower > upper || self.was_rewound(world, None));
                // So can a reset onto another layer's commit, which either may then have grown from.
                let host = world.repository(setting.host());
                let took_over =
                    self.was_rewound(world, Some(upper)) && host.tip(lower) != host.tip(upper);
                // A layer that has landed may lie between the two.
                let tips = host.tip(lower).zip(host.tip(upper));
                let holds = tips.is_some_and(|(lower, upper)| {
                    lower != upper && world.commits().contains(lower, upper)
                });
                is_old || was_built_on || took_over || holds || self.is_out_of_order(world, layers)
            }
            (&Refusal::Outdated { commit, .. }, _) => {
                self.may_have(world, Defect::Outdated(commit))
            }
            (Refusal::Reverted(_), _) => self.may_have(world, Defect::Reverted),
            (Refusal::ParentLeft { branch, .. }, _) => self.is_orphan(world, branch),
            (Refusal::NotALayer(_), Command::Merge { layers, through, .. }) => {
                !layers.contains(through)
            }
            (Refusal::CheckNeeded, _) if setting.hosted => false,
            (Refusal::CheckNeeded, Command::Merge { check: MergeCheck::Missing, layers, .. }) => {
                is_old || self.lacks_check(request) || !layers.iter().any(|it| self.is_owned(it))
            }
            (Refusal::CheckNeeded, Command::Resume) => self.lacks_check(request),
            (Refusal::Behind { .. }, _) if setting.tracks => {
                self.stops_reshape(world, refusal, is_old)
            }
            (Refusal::Behind { .. }, Command::Restack { layers, remote, .. }) => {
                is_old || self.stack(world, layers, *remote).is_some_and(|stack| stack.is_behind)
            }
            (Refusal::Conflict(conflict), Command::Restack { layers, remote, .. }) => {
                let has_local_work =
                    self.stack(world, layers, *remote).is_some_and(|it| it.has_local_work);
                is_old || has_local_work && self.may_conflict(world, conflict)
            }
            (Refusal::Diverged { branch, .. }, Command::Restack { .. }) => {
                self.stops_reshape(world, refusal, is_old) || self.was_reset(world, branch)
            }
            (Refusal::Hook(_), Command::Restack { verify, .. }) => *verify && setting.hook,
            (Refusal::NoRestack, _) => undo_is(Undo::FindsNone),
            (Refusal::Unfinished(job), _) => undo_is(Undo::Unfinished(*job)),
            (Refusal::NotUndoable { job, .. }, _) => undo_is(Undo::Diverged(*job)),
            (Refusal::MovedSince(_), _) => undo_is(Undo::MovedSince),
            // Only a trace that someone has edited names a branch twice.
            (Refusal::Plan(_), Command::Queue(branches)) => !branches.iter().any(|it| it == TRUNK),
            (Refusal::Plan(_), _) => true,
            (_, Command::Reshape { .. }) => self.stops_reshape(world, refusal, is_old),
            _ => false,
        }
    }

    /// Whether a person has moved a local branch other than forwards.
    fn was_reset(&self, world: &World, branch: &str) -> bool {
        self.moves_of(Place::Local, branch, 0).any(|it| {
            it.by.is_none()
                && it.from.zip(it.to).is_some_and(|(from, to)| !world.commits().contains(to, from))
        })
    }

    /// Whether a stack merge has no check, and may yet land.
    fn lacks_check(&self, request: &Request) -> bool {
        self.jobs.values().any(|it| {
            let is_live = !it.job.cancelled && super::ending(&it.job.record.row).is_none();
            matches!(it.job.record.row, Job::Merge(_))
                && !it.had_check
                && (is_live || !self.is_current(request))
        })
    }

    fn is_queued(&self, branch: &str) -> bool {
        self.entries.iter().any(|(entry, _)| entry.branch == branch && entry.state.is_active())
    }

    fn is_owned(&self, branch: &String) -> bool {
        let claims = |row: &Job<_>| !row.has_ended() && !matches!(row, Job::Batch(_));
        let mut unfinished = self.jobs.values().filter(|it| claims(&it.job.record.row));
        self.is_queued(branch) || unfinished.any(|it| it.job.spec.plan.heads().contains(branch))
    }

    /// Whether a layer is listed right before one that it is built on, and that has not landed.
    fn is_out_of_order(&self, world: &World, layers: &[String]) -> bool {
        let (host, commits) = (world.repository(world.trace.setting.host()), world.commits());
        layers.windows(2).any(|pair| match (host.tip(&pair[0]), host.tip(&pair[1])) {
            (Some(first), Some(second)) => {
                let has_landed = host.tip(TRUNK).is_some_and(|it| commits.contains(it, second));
                first != second && commits.contains(first, second) && !has_landed
            }
            _ => false,
        })
    }

    /// `None` if a branch is missing.
    fn stack(&self, world: &World, layers: &[String], remote: bool) -> Option<Stack> {
        let (local, place) = (world.commits(), if remote { Place::Remote } else { Place::Local });
        let starts = vec![world.repository(place).tip(TRUNK)?];
        let mut stack = Stack { starts, has_local_work: false, is_behind: false };
        for layer in layers {
            let theirs = world.repository(place).tip(layer)?;
            let ours = local.tip(layer).unwrap_or(theirs);
            // A branch that is deleted loses its reflog.
            let deletes =
                |it: &Move| it.place == Place::Local && it.branch == *layer && it.to.is_none();
            let made = self.moves.iter().rposition(deletes).map_or(0, |at| at + 1);
            let held = self.tips_since(Place::Local, layer, made);
            // A sync copies what it takes in.
            let has_held = held.into_iter().any(|tip| local.contains(tip, theirs))
                || world.trace.setting.tracks && self.lost(world, layer, [theirs, ours]).is_none();
            stack.has_local_work |= ours != theirs;
            stack.is_behind |= ours != theirs && (local.contains(theirs, ours) || !has_held);
            stack.starts.push(ours);
        }
        Some(stack)
    }
}

fn is_up_to_date(world: &World, stack: &Stack) -> bool {
    let is_on = |pair: &[CommitId]| world.commits().contains(pair[1], pair[0]);
    !stack.has_local_work && stack.starts.windows(2).all(is_on)
}

/// Whether these commits and their ancestors do more to any file than add one version of it.
fn may_clash(world: &World, tips: &[CommitId]) -> bool {
    let (commits, mut versions) = (world.commits(), BTreeMap::new());
    tips.iter().flat_map(|&tip| commits.range(tip, &[])).any(|commit| {
        let tree = commits.tree(commit);
        commits.tree_before(commit).keys().any(|file| !tree.contains_key(file))
            || tree.into_iter().any(|(file, blob)| *versions.entry(file).or_insert(blob) != blob)
    })
}
