//! Judges the properties a second time, from the real repository, store and forge alone.

use foldhash::{HashMap, HashSet};
use git2::Oid;
use stackwright_core::{Answer, Host, Job, Position, PullState, Record, Request};
use stackwright_git::ToOid;
use stackwright_model::internals::{
    self, Branch, Decision, Departure, EntryFacts, Evidence, Files, Findings, Fitness, Heard,
    History, JobNumber, Moved, Next, Piece, Preconditions,
};
use stackwright_model::{Commit, Label, WorkerId};
use stackwright_node::{CommitId, EntryState, JobId, StoredJob};

use super::cluster::{Call, Response};
use super::lockstep::Lockstep;

/// What the second judge remembers.
#[derive(Default)]
pub(super) struct Witness {
    pub(super) findings: Findings,
    pub(super) histories: Vec<Option<History<CommitId>>>,
    passes: HashMap<WorkerId, PassNotes>,
    /// The entries that were withdrawn, and those that have landed, by their places.
    pub(super) withdrawn: HashSet<usize>,
    landed: HashSet<usize>,
    /// The tree that was checked out for each run that passed, and how many checks were required.
    pub(super) passed: HashMap<CommitId, (Oid, u16)>,
    /// The runs that looked red on a green tree, by commit and attempt.
    pub(super) flakes: HashSet<(CommitId, u32)>,
}

/// What is remembered of a worker's pass.
#[derive(Clone, Copy, Default)]
struct PassNotes {
    known: Preconditions,
    cancelled: bool,
    is_reserving: bool,
}

pub(super) fn index(job: JobId) -> usize {
    job.0 as usize - 1
}

pub(super) struct RealTruth<'a, 'b> {
    lockstep: &'a Lockstep<'b>,
    job: JobId,
    plan: &'a [Branch],
}

/// No repository says whose work a commit is, so that much comes from the model.
impl RealTruth<'_, '_> {
    fn number(&self) -> JobNumber {
        JobNumber(index(self.job) as u16)
    }

    fn model(&self, commit: CommitId) -> Commit {
        self.lockstep.commits.model(commit).expect("every ref and row has been compared")
    }

    fn real(&self, pieces: Vec<Piece<Commit>>) -> Vec<Piece<CommitId>> {
        let real = |commit| self.lockstep.commits.real(commit).expect("ancestors are compared too");
        pieces
            .into_iter()
            .map(|Piece { commit, duty }| Piece { commit: real(commit), duty })
            .collect()
    }
}

impl Evidence<CommitId> for RealTruth<'_, '_> {
    fn host(&self) -> Host {
        self.lockstep.setting.scenario.host
    }

    fn tip(&self, position: Position) -> CommitId {
        self.lockstep.tips[self.plan[position.index()].index()]
    }

    fn branches(&self) -> usize {
        self.plan.len()
    }

    fn local_tip(&self, position: Position) -> Option<CommitId> {
        self.lockstep.local_tips[self.plan[position.index()].index()]
    }

    fn is_cancelled(&self) -> bool {
        self.lockstep.stored(self.job, |stored| stored.cancelled)
    }

    fn entry(&self, position: Position) -> Option<EntryFacts<CommitId>> {
        let (place, witness) =
            (self.lockstep.jobs[index(self.job)].entry(position)?, &self.lockstep.witness);
        let entry = &self.lockstep.sim.ports.store.tables.borrow().entries[place];
        let departure = match entry.state {
            EntryState::Queued | EntryState::Testing => None,
            EntryState::Merged => Some(Departure::Merged),
            EntryState::Ejected => Some(Departure::Ejected),
            EntryState::Removed => Some(Departure::Removed),
        };
        let (withdrawn, landed) =
            (witness.withdrawn.contains(&place), witness.landed.contains(&place));
        Some(EntryFacts { head: entry.head, departure, withdrawn, landed })
    }

    fn versions(&self) -> usize {
        let tables = self.lockstep.sim.ports.store.tables.borrow();
        tables.versions.iter().filter(|version| version.job == self.job).count()
    }

    fn is_merged(&self, position: Position) -> bool {
        let name = self.lockstep.setting.scenario.name(self.plan[position.index()]);
        self.lockstep
            .sim
            .ports
            .forge
            .state
            .borrow()
            .pulls
            .get(name)
            .is_some_and(|pull| pull.state == PullState::Merged)
    }

    fn contains(&self, tip: CommitId, commit: CommitId) -> bool {
        self.lockstep.commits.contains(tip, commit)
    }

    fn parents(&self, commit: CommitId) -> Vec<CommitId> {
        self.lockstep.commits.get(commit).map(|real| real.parents.clone()).unwrap_or_default()
    }

    fn files(&self, commit: CommitId) -> Files {
        self.lockstep.commits.get(commit).map(|real| real.files.clone()).unwrap_or_default()
    }

    fn landing_work(&self, at: Position, head: CommitId, base: CommitId) -> Vec<Piece<CommitId>> {
        let Lockstep { world, setting, .. } = self.lockstep;
        self.real(world.landing_work(
            setting,
            self.number(),
            at,
            self.model(head),
            self.model(base),
        ))
    }

    fn layer_work(&self, tips: &[CommitId], at: Position) -> Vec<Piece<CommitId>> {
        let Lockstep { world, setting, .. } = self.lockstep;
        let tips = Vec::from_iter(tips.iter().map(|&tip| self.model(tip)));
        self.real(world.layer_work(setting, self.number(), &tips, at))
    }

    fn has_parents(&self, member: Position, earlier: &[Position]) -> bool {
        self.lockstep.world.has_parents(self.number(), member, earlier)
    }

    fn are_in_turn(&self, members: &[Position]) -> bool {
        self.lockstep.world.are_in_turn(self.lockstep.setting, self.number(), members)
    }

    fn is_green(&self, commit: CommitId) -> bool {
        self.lockstep.commits.get(commit).is_some_and(|real| real.fitness() == Fitness::Green)
    }

    fn has_passed(&self, commit: CommitId, rules: u64) -> bool {
        let landed =
            self.lockstep.sim.repository().find_commit(commit.oid()).map(|commit| commit.tree_id());
        self.lockstep
            .witness
            .passed
            .get(&commit)
            .is_some_and(|&(tested, required)| landed == Ok(tested) && u64::from(required) >= rules)
    }

    fn flakes(&self, commit: CommitId) -> usize {
        self.lockstep.witness.flakes.iter().filter(|(flaky, _)| *flaky == commit).count()
    }
}

impl Lockstep<'_> {
    pub(super) fn judge(
        &mut self,
        job: JobId,
        show: impl FnOnce(&mut History<CommitId>, &RealTruth<'_, '_>, &mut Findings),
    ) {
        let Some(mut history) = self.witness.histories[index(job)].take() else { return };
        let mut findings = self.witness.findings;
        show(
            &mut history,
            &RealTruth { lockstep: self, job, plan: &self.jobs[index(job)].plan },
            &mut findings,
        );
        (self.witness.histories[index(job)], self.witness.findings) = (Some(history), findings);
    }

    fn stored<T>(&self, job: JobId, look: impl FnOnce(&StoredJob) -> T) -> T {
        look(&self.sim.ports.store.tables.borrow().jobs[index(job)])
    }

    /// Shows the judge how the branches differ from `before`, and which request did it, if any.
    pub(super) fn judge_moves(&mut self, before: &[CommitId], mover: Option<JobId>, torn: bool) {
        if before == self.tips && !torn {
            return;
        }
        for job in (1..=self.jobs.len() as u64).map(JobId) {
            let plan = Position::number(&self.jobs[index(job)].plan);
            let moves = plan.map(|(position, branch)| Moved {
                position,
                from: before[branch.index()],
                to: self.tips[branch.index()],
            });
            let moves: Vec<_> = moves.filter(|one| one.from != one.to).collect();
            if mover == Some(job) {
                let row = self.stored(job, |stored| stored.record.row.clone());
                self.judge(job, |history, evidence, findings| {
                    history.moved(&row, &moves, torn, evidence, findings)
                });
                let landed = self.witness.histories[index(job)].iter().flat_map(History::landed);
                let entries = landed.filter_map(|position| self.jobs[index(job)].entry(position));
                self.witness.landed.extend(entries);
            } else if !self.stored(job, |stored| stored.record.row.has_ended()) {
                self.judge(job, |history, evidence, _| {
                    moves.iter().for_each(|one| history.pushed(one.position, evidence))
                });
            }
        }
    }

    /// The same for the local branches.
    pub(super) fn judge_local_moves(&mut self, before: &[Option<CommitId>], mover: Option<JobId>) {
        if before == self.local_tips {
            return;
        }
        for job in (1..=self.jobs.len() as u64).map(JobId) {
            let moved = |(position, branch): (Position, &Branch)| {
                let (from, to) = (before[branch.index()]?, self.local_tips[branch.index()]?);
                (from != to).then_some(Moved { position, from, to })
            };
            let moves: Vec<_> =
                Position::number(&self.jobs[index(job)].plan).filter_map(moved).collect();
            let row = self.stored(job, |stored| stored.record.row.clone());
            self.judge(job, |history, evidence, findings| {
                if mover == Some(job) && !moves.is_empty() {
                    history.followed(&row, &moves, evidence, findings);
                } else if !row.has_ended() {
                    history.moved_locally(evidence);
                }
            });
        }
    }

    pub(super) fn judge_pins(
        &mut self,
        job: JobId,
        request: &Request<CommitId>,
        before: &[CommitId],
    ) {
        let pins = self.jobs[index(job)].pins.clone();
        if !pins.is_empty() && pins != before {
            self.judge(job, |history, _, findings| history.pins_changed(request, &pins, findings));
        }
    }

    pub(super) fn judge_claims(&mut self) {
        let tables = self.sim.ports.store.tables.borrow();
        let stacks = tables
            .jobs
            .iter()
            .filter(|job| !job.record.row.has_ended() && !matches!(job.record.row, Job::Batch(_)));
        let entries = tables
            .entries
            .iter()
            .filter(|entry| entry.state.is_active())
            .map(|entry| &entry.branch);
        internals::claimed(
            stacks.flat_map(|job| job.spec.plan.heads()).chain(entries).collect(),
            &mut self.witness.findings,
        );
    }

    /// Shows the judge what a worker did next, having made `call` and got `response`, or none.
    pub(super) fn judge_decision(
        &mut self,
        worker: WorkerId,
        call: &Call,
        response: Option<&Response>,
    ) {
        let Ok(state) = self.world.worker(worker) else { return };
        let notes = self.witness.passes.entry(worker).or_default();
        let (&Record { ref row, since, backoff }, heard) = match (call, response) {
            (Call::Load(_), Some(Response::Loaded(Some(job)))) => {
                notes.cancelled = job.cancelled;
                (&job.record, Heard::Row { cancelled: job.cancelled })
            }
            (Call::Save(_, _, record), Some(Response::Saved(true))) if notes.is_reserving => {
                (&**record, Heard::Reserved { cancelled: notes.cancelled })
            }
            (Call::Perform(job, request), Some(Response::Answered(answer))) => {
                (&job.record, Heard::Answer(request, answer))
            }
            (Call::Perform(job, request), _) => {
                (&job.record, Heard::Answer(request, &Answer::NoReply))
            }
            (Call::Idle | Call::Load(_) | Call::Save(..), _) => return,
        };
        // The store cannot tell a reservation from any other write.
        notes.is_reserving = state.pending() == Some(Label::Reserve);
        let next = match self.cluster.call(worker) {
            Call::Idle | Call::Load(_) => Next::Wait,
            Call::Save(_, _, record) if notes.is_reserving => Next::Reserve(record.backoff),
            Call::Save(_, _, record) => Next::Write(&record.row, record.backoff),
            Call::Perform(_, request) => Next::Send(request),
        };
        Decision { row, since, backoff, now: self.world.clock(state), heard, next }
            .judge(&mut notes.known, &mut self.witness.findings);
    }
}
