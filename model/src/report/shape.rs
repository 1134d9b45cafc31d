//! A small repository on which a job's rebases, conflicts and checks come out as they really did.

use std::collections::{BTreeMap, BTreeSet};

use stackwright_core::batch::{Batch, Link, Tested};
use stackwright_core::{Answer, Job, Method, Position, Request, Verdict};

use super::ahead::{self, AHEAD};
use super::format::{Id, What};
use super::journal::Journal;
use crate::Branch;
use crate::action::{Action, JobKind};
use crate::content::Edit;
use crate::scenario::{BranchSpec, MAX_WORKERS, Scenario};

/// Two changes with this edit conflict.
pub(super) const CLASH: Edit = Edit::Line(0);

/// How many entries can join the queue behind a batch. After that, newcomers go unnoticed.
const MAX_NEWCOMERS: usize = 120;

/// The job's branches come first in the scenario, after that of any batch ahead and of any parent
/// that has left the queue.
pub(super) struct Shape {
    pub(super) scenario: Scenario,
    pub(super) kind: JobKind,
    pub(super) has_ahead: bool,
    /// The members whose parent has left the queue.
    orphans: Vec<Position>,
    /// Real commits that a branch's first tip stands for, though it may stand for another too.
    pub(super) aliases: Vec<(Id, Branch)>,
    /// A base that someone pushed, with which a change that had applied no longer does.
    pub(super) clashing: Option<Id>,
}

/// What became of a branch the first time that it was put on what lies beneath it.
#[derive(Clone, Copy)]
struct Rebased {
    old: Id,
    new: Id,
    onto: Id,
}

impl Shape {
    pub(super) fn of(journal: &Journal<'_>) -> Self {
        let kind = JobKind::of(journal.admitted);
        let (host, method) = match journal.admitted {
            Job::Restack(row) => (row.host, Method::Rebase),
            Job::Merge(row) => (row.settings.host, row.settings.method),
            Job::Batch(row) => (row.settings.host, row.settings.method),
        };
        let scenario = Scenario {
            host,
            workers: journal.workers,
            method,
            batch: journal.branches - 1,
            slots: 0,
            branches: vec![BranchSpec { later: Vec::new(), ..BranchSpec::base("main") }],
        };
        let mut shape = Self {
            scenario,
            kind,
            has_ahead: ahead::is_needed(journal.admitted),
            orphans: orphans(journal),
            aliases: Vec::new(),
            clashing: None,
        };
        (1..journal.branches).for_each(|_| shape.add_pull());
        shape.fit_rebases(journal);
        shape.fit_checks(journal);
        shape.fit_conflict(journal);
        shape.fit_facts(journal);
        shape.fit_orphans();
        shape.fit_chain(journal);
        shape
    }

    /// The branch at a position in the job's plan.
    pub(super) fn branch(&self, position: Position) -> Branch {
        let before = u8::from(self.has_ahead) + u8::from(!self.orphans.is_empty());
        Branch(position.0.saturating_add(if position == Position::BASE { 0 } else { before }))
    }

    /// The steps that queue a batch's members.
    pub(super) fn queueing(&self, journal: &Journal<'_>) -> Vec<Action<Branch>> {
        let parent = (!self.orphans.is_empty()).then(|| Branch(self.branch(Position(1)).0 - 1));
        let members = (1..journal.branches).map(|member| self.branch(Position(member)));
        let queued = parent.into_iter().chain(members).map(|branch| Action::Enqueue { branch });
        queued.chain(parent.map(|branch| Action::Withdraw { branch })).collect()
    }

    fn fit_orphans(&mut self) {
        let branches = &mut self.scenario.branches;
        for orphan in &self.orphans {
            branches[orphan.index()].on = Some("parent".into());
        }
        if !self.orphans.is_empty() {
            branches.insert(1, BranchSpec::pull("parent".into(), "main", Edit::Plain));
        }
    }

    fn fit_chain(&mut self, journal: &Journal<'_>) {
        let Job::Batch(Batch { slot: Some(slot), .. }) = journal.admitted else { return };
        self.scenario.slots = 1 + u8::from(slot.is_shared);
        if !self.has_ahead {
            return;
        }
        let (branches, lands) = (&mut self.scenario.branches, slot.passed.is_some());
        // The batch ahead needs a green base, so a red one is put down to flakes.
        branches[0].commits.clear();
        if lands && rebases(journal).get(&1).is_some_and(|first| first.old == first.new) {
            branches[1].on = Some("ahead".into());
        }
        let edit = if lands { Edit::Plain } else { Edit::Broken };
        branches.insert(AHEAD.index(), BranchSpec::pull("ahead".into(), "main", edit));
        self.scenario.workers = (self.scenario.workers + 1).min(MAX_WORKERS);
        self.aliases.retain(|&(_, branch)| !lands || branch != Branch(0));
        self.aliases =
            self.aliases.iter().map(|&(real, it)| (real, self.branch(Position(it.0)))).collect();
    }

    /// The steps that admit the job.
    pub(super) fn admission(&self, journal: &Journal<'_>) -> Vec<Action<Branch>> {
        let branches: Vec<_> = (0..journal.branches).map(Branch).collect();
        match journal.admitted {
            Job::Restack(row) => {
                let local = row.local.iter().map(|tip| Branch(tip.position.0));
                let local = local.filter(|branch| branch.0 < journal.branches);
                let local = local.map(|branch| Action::CheckOut { branch, tip: None });
                local.chain([Action::Restack { branches }]).collect()
            }
            Job::Merge(row) => vec![Action::Merge { branches, through: Branch(row.through.0) }],
            Job::Batch(_) => {
                [self.queueing(journal), vec![Action::OpenBatch { base: Branch(0) }]].concat()
            }
        }
    }

    fn add_pull(&mut self) {
        let number = self.scenario.branches.len();
        let stem = if self.kind == JobKind::Batch { "pr" } else { "layer" };
        let on = &self.scenario.branches[self.beneath(number)].name;
        let pull = BranchSpec::pull(format!("{stem}-{number}"), on, Edit::Plain);
        self.scenario.branches.push(pull);
    }

    fn beneath(&self, index: usize) -> usize {
        if self.kind == JobKind::Batch { 0 } else { index.saturating_sub(1) }
    }

    fn fit_rebases(&mut self, journal: &Journal<'_>) {
        let rebases = rebases(journal);
        let planned = || rebases.range(1..usize::from(journal.branches));
        // Whatever is above the first branch that changes is bound to change with it.
        let first = planned().find(|(_, one)| one.old != one.new).map(|(&index, _)| index);
        let first = first.or(rebases.is_empty().then_some(1));
        let is_lowest = |index| planned().all(|(&at, one)| at >= index || one.new == one.onto);
        if let Some(index) = first.filter(|&index| self.kind != JobKind::Batch || is_lowest(index))
        {
            let beneath = self.beneath(index);
            self.scenario.branches[beneath].later = vec![Edit::Plain];
        }
        // A branch whose changes had landed adds nothing, just as one without commits.
        for (&index, one) in planned().filter(|(_, one)| one.new == one.onto) {
            self.scenario.branches[index].commits.clear();
            self.aliases.push((one.old, Branch(index as u8)));
        }
        if !self.aliases.is_empty() || journal.given().is_some() {
            self.aliases.extend(planned().next().map(|(_, lowest)| (lowest.onto, Branch(0))));
        }
    }

    /// The culprit is the lowest branch that was red with nothing green at or above it. Any other
    /// red result is a flake.
    fn fit_checks(&mut self, journal: &Journal<'_>) {
        let mut subjects = BTreeMap::new();
        let (mut red, mut green) = (BTreeSet::new(), None);
        for (request, _, moment) in journal.exchanges() {
            match request {
                Request::StartChecks { subject, commit, .. } => {
                    subjects.entry(*commit).or_insert(*subject);
                }
                Request::Reconcile(versions) => {
                    subjects.extend(versions.iter().rev().map(|one| (one.new, one.position)));
                }
                Request::ReadChecks(commits) => {
                    for (commit, verdict) in commits.iter().zip(&moment.verdicts) {
                        let subject = subjects.get(commit).copied();
                        match verdict {
                            Verdict::Pending => {}
                            Verdict::Green => green = green.max(subject),
                            Verdict::Red => red.extend(subject),
                        }
                    }
                }
                _ => {}
            }
        }
        let culprit = red.into_iter().find(|&subject| Some(subject) > green);
        if let Some(spec) = culprit.and_then(|at| self.scenario.branches.get_mut(at.index())) {
            spec.commits = vec![Edit::Broken];
        }
    }

    fn fit_conflict(&mut self, journal: &Journal<'_>) {
        let mut applied = BTreeSet::new();
        for (request, answer, _) in journal.exchanges() {
            match (request, answer) {
                (Request::Stage { members, .. }, Answer::Built(_)) => {
                    applied.extend(members.iter().map(|member| member.position));
                }
                (_, Answer::BuiltWithout { clashing, .. }) => {
                    let members =
                        clashing.iter().filter(|it| (1..journal.branches).contains(&it.0));
                    for index in members.map(|it| it.index()).chain([1]) {
                        self.scenario.branches[index].commits = vec![CLASH];
                    }
                    return;
                }
                (_, Answer::Conflict(conflict))
                    if (1..journal.branches).contains(&conflict.position.0) =>
                {
                    let (index, beneath) =
                        (conflict.position.index(), self.beneath(conflict.position.index()));
                    self.scenario.branches[index].commits = vec![CLASH];
                    match request {
                        Request::Stage { base, .. } if applied.contains(&conflict.position) => {
                            self.clashing = Some(*base);
                        }
                        _ => self.scenario.branches[beneath].later = vec![CLASH],
                    }
                    return;
                }
                _ => {}
            }
        }
    }

    fn fit_facts(&mut self, journal: &Journal<'_>) {
        let mut newest = BTreeSet::new();
        for (_, answer, _) in journal.exchanges() {
            let Answer::Facts(facts) = answer else { continue };
            for (spec, head) in self.scenario.branches[1..].iter_mut().zip(&facts.heads) {
                spec.read_only |= !head.writable && newest.is_empty();
                spec.leads |= head.leads;
            }
            newest.insert(facts.newest_entry);
        }
        if let Job::Batch(row) = journal.admitted {
            newest.remove(&row.newest_entry);
            (0..newest.len().min(MAX_NEWCOMERS)).for_each(|_| self.add_pull());
        }
    }
}

/// A parent that leaves later does so from a batch ahead, which breaks the chain.
fn orphans(journal: &Journal<'_>) -> Vec<Position> {
    let facts = journal.exchanges().find_map(|(_, answer, _)| match answer {
        Answer::Facts(facts) if facts.link != Link::Broken => Some(facts),
        _ => None,
    });
    let heads = (1..journal.branches).map(Position).zip(facts.iter().flat_map(|it| &it.heads));
    heads.filter(|(_, head)| head.orphaned).map(|(position, _)| position).collect()
}

/// By each branch's position.
fn rebases(journal: &Journal<'_>) -> BTreeMap<usize, Rebased> {
    let mut rebases = BTreeMap::new();
    let mut note = |old: &mut dyn Iterator<Item = (Position, Id)>, built: &[Id]| {
        for ((position, old), pair) in old.zip(built.windows(2)) {
            rebases.entry(position.index()).or_insert(Rebased { old, onto: pair[0], new: pair[1] });
        }
    };
    let mut rewritten = |old: &[Id], new| note(&mut Position::number(old.to_vec()).skip(1), new);
    if let Some(given) = journal.given() {
        rewritten(&given.old, &given.new);
    }
    for moment in &journal.moments {
        match (moment.request, &moment.event.what) {
            (Some(Request::Rewrite { tips, .. }), What::Answered(Answer::Built(new))) => {
                rewritten(tips, new);
            }
            // This is the only sign of a rewrite whose reply was lost.
            (_, What::Wrote { record, .. }) => {
                if let Job::Restack(row) = &record.row
                    && let Some(rewrite) = row.rewrite()
                {
                    rewritten(&rewrite.old, &rewrite.new);
                }
            }
            _ => {}
        }
    }
    if let Job::Batch(Batch { tested: Some(tested), .. }) = journal.admitted {
        let Tested { candidate, .. } = &**tested;
        let built =
            Vec::from_iter((0..=candidate.members.len()).map(|count| candidate.prefix(count).1));
        note(&mut candidate.members.iter().map(|member| (member.position, member.head)), &built);
    }
    for (request, answer, _) in journal.exchanges() {
        if let (Request::Stage { members, .. }, Answer::Built(built)) = (request, answer) {
            note(&mut members.iter().map(|member| (member.position, member.head)), built);
        }
    }
    rebases
}
