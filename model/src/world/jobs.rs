//! The store: admission, claims, queue entries and row writes.

use std::collections::BTreeMap;

use stackwright_core::batch::{Lessons, Standing};
use stackwright_core::merge::Merge;
use stackwright_core::restack::{Ending, Phase, Restack};
use stackwright_core::{Host, Job, MAX_LAYERS, Position, PullState, QueuedRange, Range, Record};

use super::{JobNumber, ModelJob, Refusal, Setting, Slot, Turn, World, require};
use crate::Branch;
use crate::action::JobKind;
use crate::content::{Files, Fitness};
use crate::graph::Commit;
use crate::judge::{self, Departure, EntryFacts, Evidence, History, Piece};
use crate::property::Findings;
use crate::scenario::CHECK_DEADLINE;
use crate::shared::Shared;

pub(super) const MAX_JOBS: usize = 10_000;

/// Where an entry is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EntryState {
    /// Waiting for a batch.
    Queued,
    /// In this batch.
    Testing(JobNumber),
    /// On the base.
    Merged,
    /// At fault.
    Ejected,
    /// Withdrawn or changed.
    Removed,
}

/// A change in a queue.
#[derive(Clone, Debug, Hash)]
pub struct Entry {
    /// The branch it lands on.
    pub base: Branch,
    /// Its own branch.
    pub branch: Branch,
    /// The tip that was queued.
    pub head: Commit,
    /// Which commits are its own, and the entries that it depends on.
    pub range: Shared<QueuedRange<Commit>>,
    /// Where it is.
    pub state: EntryState,
    /// Whether it was withdrawn while in a batch.
    pub withdrawn: bool,
    /// Whether a landing has really put it on the base.
    landed: bool,
    /// The commit that its batch left on the base, once it is recorded as merged.
    pub(super) merged_in: Option<Commit>,
}

impl Entry {
    pub(super) fn is_active(&self) -> bool {
        matches!(self.state, EntryState::Queued | EntryState::Testing(_))
    }

    /// Whether it is wanted, and has yet to land.
    pub(super) fn is_waiting(&self) -> bool {
        self.is_active() && !self.withdrawn && !self.landed
    }

    pub(super) fn standing(&self) -> Standing {
        match self.state {
            EntryState::Queued | EntryState::Testing(_) => Standing::Waiting,
            EntryState::Merged => Standing::Merged,
            EntryState::Ejected | EntryState::Removed => Standing::Left,
        }
    }
}

#[derive(Clone, Debug, Default, Hash)]
pub(super) struct Queue {
    pub(super) entries: Vec<Entry>,
    /// The batches that have not ended, oldest first.
    pub(super) batches: Vec<JobNumber>,
    pub(super) lessons: BTreeMap<Branch, Lessons<Commit>>,
    pub(super) is_paused: bool,
}

impl ModelJob {
    /// The place among the entries of one of a batch's members.
    pub fn entry(&self, position: Position) -> Option<usize> {
        self.entries.get(position.index().checked_sub(1)?).map(|&index| index as usize)
    }
}

impl World {
    /// The last restack of these branches that completed and moved one, and is no undo itself.
    pub fn undoable(&self, plan: &[Branch]) -> Option<(JobNumber, &Restack<Commit>)> {
        let restacks = self.jobs().filter_map(|(number, job)| match &*job.record.row {
            Job::Restack(row) if job.plan[..] == *plan && row.given.is_none() => {
                Some((number, row))
            }
            Job::Restack(_) | Job::Merge(_) | Job::Batch(_) => None,
        });
        let has_moved = |row: &Restack<Commit>| {
            matches!(&row.phase, Phase::Ended(end) if end.ending == Ending::Completed)
                && row.rewrite().is_some_and(|rewrite| rewrite.old != rewrite.new)
        };
        restacks.filter(|(_, row)| has_moved(row)).last()
    }

    /// Every queue entry, oldest first.
    pub fn entries(&self) -> &[Entry] {
        &self.queue.entries
    }

    pub(super) fn entry(&self, number: u64) -> &Entry {
        &self.entries()[number as usize - 1]
    }

    /// Whether each entry that a batch's member is built on has landed, or is one of the `earlier`.
    pub fn has_parents(&self, job: JobNumber, member: Position, earlier: &[Position]) -> bool {
        let job = self.job(job);
        let mut parents = job.ranges.get(member.index() - 1).into_iter().flat_map(|it| &it.parents);
        parents.all(|&number| {
            self.entry(number).state == EntryState::Merged
                || earlier.iter().any(|&at| job.entry(at) == Some(number as usize - 1))
        })
    }

    pub(super) fn newest_entry(&self, base: Branch) -> u64 {
        self.entries()
            .iter()
            .rposition(|entry| entry.base == base)
            .map_or(0, |index| index as u64 + 1)
    }

    /// Each claim on a pull request, with the job that holds it unless an entry does.
    fn claims(&self) -> impl Iterator<Item = (Branch, Option<JobNumber>)> {
        let stacks = self.active_jobs().filter(|(_, job)| job.name().0 != JobKind::Batch);
        let by_jobs = stacks.flat_map(|(number, job)| {
            job.plan[1..].iter().map(move |&layer| (layer, Some(number)))
        });
        by_jobs.chain(
            self.entries()
                .iter()
                .filter(|entry| entry.is_active())
                .map(|entry| (entry.branch, None)),
        )
    }
}

impl Turn<'_> {
    /// Whether the store turns down a claim on these branches.
    fn is_taken(&mut self, branches: &[Branch], by_job: bool) -> bool {
        let excludes = |owner: Option<_>| {
            self.setting.design.excludes_across_kinds() || owner.is_some() == by_job
        };
        let owner =
            |branch| self.world.claims().find(|&(held, owner)| held == branch && excludes(owner));
        let Some((_, owner)) = branches.iter().copied().find_map(owner) else { return false };
        (self.effect.refused, self.effect.job) = (true, owner);
        true
    }

    fn judge_claims(&mut self) {
        judge::claimed(
            self.world.claims().map(|(branch, _)| branch).collect(),
            &mut self.effect.findings,
        );
    }

    pub(super) fn insert(
        &mut self,
        plan: &[Branch],
        entries: &[u64],
        ranges: Vec<QueuedRange<Commit>>,
        row: Job<Commit>,
    ) -> JobNumber {
        // Commits are dated by their job's admission, so no two jobs may share a second.
        self.world.now += 1000;
        let job = ModelJob {
            plan: plan.into(),
            entries: entries.iter().map(|&number| number as u32 - 1).collect(),
            ranges: ranges.into(),
            history: Shared::new(History::new(&row)),
            record: Record::new(Shared::new(row), self.world.now),
            cancelled: false,
            refs: Shared::new(super::JobRefs::default()),
        };
        let slots = &mut self.world.jobs;
        let index = slots.iter().position(|slot| matches!(slot, Slot::Free)).unwrap_or_else(|| {
            slots.push(Slot::Free);
            slots.len() - 1
        });
        slots[index] = Slot::Live(Shared::new(job));
        let number = *self.effect.job.insert(JobNumber(index as u16));
        self.judge(number, |history, evidence, _| history.admitted(evidence));
        number
    }

    pub(super) fn restack(&mut self, plan: &[Branch]) -> Result<(), Refusal> {
        let local = self.world.followers(plan, None);
        let row = Restack { local, ..Restack::new(self.setting.scenario.host, CHECK_DEADLINE) };
        self.admit(plan, Vec::new(), Job::Restack(row))
    }

    pub(super) fn undo(&mut self, plan: &[Branch]) -> Result<(), Refusal> {
        let (_, undone) = self.world.undoable(plan).ok_or("no restack has moved these branches")?;
        let row = Restack {
            given: undone.rewrite().map(|rewrite| rewrite.reversed()),
            local: self.world.followers(plan, Some(undone)),
            ..Restack::new(self.setting.scenario.host, CHECK_DEADLINE)
        };
        self.admit(plan, Vec::new(), Job::Restack(row))
    }

    pub(super) fn merge(&mut self, plan: &[Branch], through: Branch) -> Result<(), Refusal> {
        let mut layers = Position::number(plan).skip(1);
        let (through, _) =
            layers.find(|(_, layer)| **layer == through).ok_or("`through` is not a layer")?;
        let tip = |at: usize| self.world.tip(plan[at]);
        // One whose pull request is done with lands nothing, even on a base that has been rewound.
        let lands = |it: &Branch| self.world.forge.pulls[it.index()].state != PullState::Merged;
        let range = |at| {
            let lower = Vec::from_iter(plan[1..at].iter().copied().filter(lands));
            self.world.range_of(self.setting, (plan[at], tip(at)), plan[0], &lower)
        };
        // The real admission refuses a layer with a defect. Here it lands its own work.
        let ranges = Vec::from_iter((1..=through.index()).map(|at| QueuedRange {
            defect: None,
            parents: Vec::new(),
            ..range(at)
        }));
        let layer = |(at, range): (_, &QueuedRange<_>)| {
            (tip(at), Range { starts: range.starts.clone(), ..Range::default() })
        };
        let row = Merge::new(
            self.setting.scenario.settings(),
            through,
            (1..).zip(&ranges).map(layer).collect(),
        );
        self.admit(plan, ranges, Job::Merge(row))
    }

    fn admit(
        &mut self,
        plan: &[Branch],
        ranges: Vec<QueuedRange<Commit>>,
        row: Job<Commit>,
    ) -> Result<(), Refusal> {
        let scenario = &self.setting.scenario;
        require(
            (2..=MAX_LAYERS + 1).contains(&plan.len()),
            "a stack is a trunk and 1 to 50 layers",
        )?;
        require(
            plan.iter().enumerate().all(|(at, branch)| !plan[..at].contains(branch)),
            "a branch is listed twice",
        )?;
        require(
            plan.iter().enumerate().all(|(at, &branch)| scenario.is_base(branch) == (at == 0)),
            "a stack starts with its only base",
        )?;
        require(self.world.jobs.len() < MAX_JOBS, "the limit is 10,000 jobs")?;
        if !self.is_taken(&plan[1..], true) {
            self.insert(plan, &[], ranges, row);
            self.judge_claims();
        }
        Ok(())
    }

    pub(super) fn enqueue(&mut self, branch: Branch) -> Result<(), Refusal> {
        let pull = self.world.forge.pulls[branch.index()];
        let base = self.setting.scenario.base_of(pull.target.ok_or("a base is not queued")?);
        require(pull.state != PullState::Closed, "it is closed")?;
        let is_settling = || self.world.active_jobs().any(|(_, job)| job.plan.contains(&branch));
        require(pull.state == PullState::Open || !is_settling(), "it is being recorded as merged")?;
        if !self.is_taken(&[branch], false) {
            let pull = &mut self.world.forge.edit().pulls[branch.index()];
            (pull.state, pull.target) = (PullState::Open, Some(base));
            let head = self.world.tip(branch);
            let range = Shared::new(self.world.range_of(self.setting, (branch, head), base, &[]));
            let (state, withdrawn, landed) = (EntryState::Queued, false, false);
            let entry =
                Entry { base, branch, head, range, state, withdrawn, landed, merged_in: None };
            self.world.queue.edit().entries.push(entry);
            self.world.adopt_children(self.setting);
            self.judge_claims();
        }
        Ok(())
    }

    pub(super) fn withdraw(&mut self, branch: Branch) -> Result<(), Refusal> {
        let wanted =
            |entry: &Entry| entry.branch == branch && entry.is_active() && !entry.withdrawn;
        let index = self.world.entries().iter().position(wanted).ok_or("it is not queued")?;
        let entry = &mut self.world.queue.edit().entries[index];
        match entry.state {
            EntryState::Queued => entry.state = EntryState::Removed,
            _ => entry.withdrawn = true,
        }
        Ok(())
    }

    pub(super) fn cancel(&mut self, kind: JobKind, of: Branch) -> Result<(), Refusal> {
        let job = self.world.find_job(kind, of)?;
        require(!self.world.job(job).cancelled, "it is cancelled already")?;
        self.world.job_mut(job).cancelled = true;
        self.effect.job = Some(job);
        Ok(())
    }

    /// A compare-and-swap that has won.
    pub(super) fn save(&mut self, number: JobNumber, record: &Record<Job<Commit>>) {
        let before = self.world.job(number).record.row.clone();
        let job = self.world.job_mut(number);
        job.record = Record {
            row: Shared::new(record.row.clone()),
            since: record.since,
            backoff: record.backoff,
        };

        for worker in &mut self.world.workers {
            worker.outdated |=
                worker.activity.as_ref().is_some_and(|activity| activity.job == number);
        }
        if let Job::Batch(batch) = &record.row
            && (record.row.has_ended() || batch.has_passed())
        {
            if record.row.has_ended() {
                self.close_batch(number, batch);
            }
            self.cancel_outrun(number);
        }
        self.judge(number, |history, evidence, findings| {
            history.written(&before, &record.row, evidence, findings)
        });
    }

    pub(super) fn note_landed_entries(&mut self, number: JobNumber) {
        for position in self.world.job(number).history.landed() {
            if let Some(index) = self.world.job(number).entry(position) {
                self.world.queue.edit().entries[index].landed = true;
            }
        }
    }

    /// Shows a job's history something that happened.
    pub(super) fn judge(
        &mut self,
        number: JobNumber,
        show: impl FnOnce(&mut History<Commit>, &Truth<'_>, &mut Findings),
    ) {
        let job = self.world.job(number);
        let mut history = job.history.clone();
        show(
            history.edit(),
            &Truth { world: self.world, setting: self.setting, number, job },
            &mut self.effect.findings,
        );
        self.world.job_mut(number).history = history;
    }
}

/// The abstract world as evidence about one job.
pub(super) struct Truth<'a> {
    world: &'a World,
    setting: &'a Setting,
    number: JobNumber,
    job: &'a ModelJob,
}

impl Evidence<Commit> for Truth<'_> {
    fn host(&self) -> Host {
        self.setting.scenario.host
    }

    fn tip(&self, position: Position) -> Commit {
        self.world.tip(self.job.plan[position.index()])
    }

    fn branches(&self) -> usize {
        self.job.plan.len()
    }

    fn local_tip(&self, position: Position) -> Option<Commit> {
        self.world.local_tip(self.job.plan[position.index()])
    }

    fn is_cancelled(&self) -> bool {
        self.job.cancelled
    }

    fn entry(&self, position: Position) -> Option<EntryFacts<Commit>> {
        let Entry { head, state, withdrawn, landed, .. } =
            self.world.entries()[self.job.entry(position)?];
        let departure = match state {
            EntryState::Queued | EntryState::Testing(_) => None,
            EntryState::Merged => Some(Departure::Merged),
            EntryState::Ejected => Some(Departure::Ejected),
            EntryState::Removed => Some(Departure::Removed),
        };
        Some(EntryFacts { head, departure, withdrawn, landed })
    }

    fn versions(&self) -> usize {
        self.job.refs.versions
    }

    fn is_merged(&self, position: Position) -> bool {
        self.world.forge.pulls[self.job.plan[position.index()].index()].state == PullState::Merged
    }

    fn contains(&self, tip: Commit, commit: Commit) -> bool {
        self.setting.graph.contains(tip, commit)
    }

    fn parents(&self, commit: Commit) -> Vec<Commit> {
        self.setting.graph.node(commit).parents().collect()
    }

    fn files(&self, commit: Commit) -> Files {
        self.setting.graph.files(commit)
    }

    fn landing_work(&self, at: Position, head: Commit, base: Commit) -> Vec<Piece<Commit>> {
        self.world.landing_work(self.setting, self.number, at, head, base)
    }

    fn layer_work(&self, tips: &[Commit], at: Position) -> Vec<Piece<Commit>> {
        self.world.layer_work(self.setting, self.number, tips, at)
    }

    fn has_parents(&self, member: Position, earlier: &[Position]) -> bool {
        self.world.has_parents(self.number, member, earlier)
    }

    fn are_in_turn(&self, members: &[Position]) -> bool {
        self.world.are_in_turn(self.setting, self.number, members)
    }

    fn is_green(&self, commit: Commit) -> bool {
        self.setting.graph.node(commit).fitness == Fitness::Green
    }

    fn has_passed(&self, commit: Commit, rules: u64) -> bool {
        self.world
            .forge
            .runs
            .iter()
            .any(|run| run.commit == commit && u64::from(run.passed) >= rules)
    }

    fn flakes(&self, commit: Commit) -> usize {
        self.world.flakes(commit)
    }
}
