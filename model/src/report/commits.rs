//! Stand-ins for a report's commits: their names, and a graph that agrees with every answer.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use stackwright_core::{Answer, Job, Method, Position, Request};

use super::course::{Cause, Course, Deed};
use super::format::{Id, MAX_COMMITS, What};
use super::journal::Journal;
use super::refs::admitted_tips;
use super::sightings::{Ref, Seen};

/// What every stand-in descends from. Markers come after it.
pub(super) const ROOT: Id = Id(MAX_COMMITS + 1);

/// A commit that takes the place of a real one.
#[derive(Clone, Debug)]
pub struct StandIn {
    /// What stories call it.
    pub name: String,
    /// Its parents.
    pub parents: Vec<Id>,
    /// The change that it makes: a branch's number, and the name of the commit that wrote it first.
    change: Option<(usize, String)>,
}

impl StandIn {
    /// Whether it is what an outcome ref points at, and so no part of any branch.
    pub fn is_marker(&self) -> bool {
        self.parents.is_empty() && self.name != "root"
    }

    /// The path and the text of the file that it writes. Each branch has one.
    pub fn file(&self) -> Option<(String, &str)> {
        self.change.as_ref().map(|(branch, first)| (format!("branch-{branch}.txt"), first.as_str()))
    }
}

pub(super) struct Commits {
    pub(super) all: BTreeMap<Id, StandIn>,
    /// For each commit, a bit for each of its ancestors.
    ancestors: HashMap<Id, Vec<u64>>,
    /// Commits, each with one that an answer says it does not contain.
    apart: BTreeSet<(Id, Id)>,
}

struct Builder<'a> {
    journal: &'a Journal<'a>,
    branches: &'a [String],
    all: BTreeMap<Id, StandIn>,
    /// How often each stem has been used.
    counts: HashMap<String, usize>,
    /// Children and their parents, as on record and as guessed.
    known: Vec<(Id, Id)>,
    guessed: Vec<(Id, Id)>,
}

impl Builder<'_> {
    fn count(&mut self, stem: &str) -> usize {
        *self.counts.entry(stem.into()).and_modify(|count| *count += 1).or_insert(1)
    }

    fn add(&mut self, id: Id, name: String, change: Option<(usize, String)>) {
        let real = self
            .journal
            .file
            .real
            .as_ref()
            .and_then(|it| it.commits.get((id.0 as usize).checked_sub(1)?));
        let name = real.map_or(name, |real| real[..10].into());
        self.all.insert(id, StandIn { name, parents: Vec::new(), change });
    }

    /// A commit that is first seen as the tip of a branch.
    fn tip(&mut self, branch: usize, id: Id) {
        if id != Id::ABSENT && !self.all.contains_key(&id) {
            let stem = &self.branches[branch];
            let name = format!("{stem}.{}", self.count(stem));
            self.add(id, name, None);
            self.all.entry(id).and_modify(|it| it.change = Some((branch, it.name.clone())));
        }
    }

    /// `new` is what became of a branch's tip `old` when it was put on `onto`.
    fn built(&mut self, branch: usize, [old, new, onto]: [Id; 3], method: Method) {
        self.tip(branch, old);
        if [old, new, onto].contains(&Id::ABSENT) {
            return;
        }
        if !self.all.contains_key(&new) {
            let StandIn { name, change, .. } = self.all[&old].clone();
            let stem = match method {
                Method::Rebase => change.as_ref().map_or(name, |(_, first)| first.clone()),
                Method::Merge => format!("{}.merge", self.branches[branch]),
                Method::Squash => format!("{}.squash", self.branches[branch]),
            };
            let name = match self.count(&format!("{stem}'")) {
                copies @ ..=3 => stem + &"'".repeat(copies),
                copies => format!("{stem}'{copies}"),
            };
            self.add(new, name, change);
        }
        self.known.push((new, onto));
        if method == Method::Merge && new != onto {
            self.known.push((new, old));
        }
    }

    fn staged(&mut self, job: usize, heads: &[(Position, Id)], commits: &[Id], method: Method) {
        commits
            .first()
            .iter()
            .for_each(|&&base| self.tip(self.journal.branch(job, Position::BASE), base));
        for (&(position, head), pair) in heads.iter().zip(commits.windows(2)) {
            self.built(self.journal.branch(job, position), [head, pair[1], pair[0]], method);
        }
    }

    fn stacked(&mut self, job: usize, tips: &[Id], rebased: Option<&[Id]>) {
        Position::number(tips).for_each(|(at, &tip)| self.tip(self.journal.branch(job, at), tip));
        for (above, pair) in (2..).zip(tips.windows(2).skip(1)) {
            // A layer that had to move onto an unchanged one was not on it.
            if rebased.is_none_or(|new| new[above - 1] != pair[0] || new[above] == pair[1]) {
                self.guessed.push((pair[1], pair[0]));
            }
        }
    }

    fn rewritten(&mut self, job: usize, old: &[Id], new: &[Id]) {
        if old.len() == new.len() {
            self.stacked(job, old, Some(new));
            let heads = Vec::from_iter(Position::number(old.iter().copied()).skip(1));
            self.staged(job, &heads, new, Method::Rebase);
        }
    }

    fn row(&mut self, job: usize, row: &Job<Id>) {
        match row {
            Job::Restack(row) => {
                match (&row.given, row.rewrite()) {
                    // An undo goes back to commits that were not built on this trunk.
                    (Some(given), _) => {
                        [&given.old, &given.new].iter().for_each(|it| self.stacked(job, it, None))
                    }
                    (None, Some(rewrite)) => self.rewritten(job, &rewrite.old, &rewrite.new),
                    (None, None) => {}
                }
                for (position, to) in row.local.iter().filter_map(|it| Some((it.position, it.to?)))
                {
                    self.tip(self.journal.branch(job, position), to);
                }
            }
            Job::Merge(row) => {
                self.guessed.extend(row.ranges.windows(2).map(|pair| (pair[1].0, pair[0].0)));
            }
            Job::Batch(row) => {
                for (&head, range) in row.heads.iter().zip(&*row.ranges) {
                    let needs = range
                        .needs
                        .iter()
                        .filter_map(|it| row.heads.get(it.index().checked_sub(1)?));
                    self.guessed.extend(needs.map(|&parent| (head, parent)));
                }
                if let Some(behind) = row.behind().filter(|it| !self.all.contains_key(&it.onto)) {
                    self.tip(self.journal.branch(job, Position::BASE), behind.onto);
                }
                if let Some(tested) = &row.tested {
                    let members = &tested.candidate.members;
                    let heads = Vec::from_iter(members.iter().map(|it| (it.position, it.head)));
                    let commits =
                        Vec::from_iter((0..=members.len()).map(|it| tested.candidate.prefix(it).1));
                    self.staged(job, &heads, &commits, row.settings.method);
                }
            }
        }
    }

    fn exchange(&mut self, event: usize) {
        let Some(exchange) = self.journal.exchange(event) else { return };
        let job = exchange.job;
        match (exchange.request, exchange.answer) {
            (Request::Rewrite { tips, .. }, Some(Answer::Built(new))) => {
                self.rewritten(job, tips, new)
            }
            (Request::Stage { members, method, .. }, Some(answer)) => {
                let (commits, left_out) = match answer {
                    Answer::Built(commits) => (&commits[..], &[][..]),
                    Answer::BuiltWithout { commits, clashing } => (&commits[..], &clashing[..]),
                    _ => return,
                };
                let heads = members.iter().filter(|it| !left_out.contains(&it.position));
                self.staged(
                    job,
                    &Vec::from_iter(heads.map(|it| (it.position, it.head))),
                    commits,
                    *method,
                );
            }
            _ => {}
        }
        for sighting in self.journal.sightings(exchange) {
            if let (Ref::Branch(branch) | Ref::Local(branch), Seen::Either(Some(tip), _)) =
                (sighting.name, sighting.seen)
            {
                self.tip(branch, tip);
            }
        }
    }
}

impl Commits {
    pub(super) fn of(journal: &Journal<'_>, course: &Course, branches: &[String]) -> Self {
        let root = StandIn { name: "root".into(), parents: Vec::new(), change: None };
        let (counts, known, guessed) = Default::default();
        let mut builder =
            Builder { journal, branches, all: [(ROOT, root)].into(), counts, known, guessed };
        for (index, event) in journal.events() {
            match &event.what {
                What::Admitted(record) | What::Upgraded(record) | What::Wrote { record, .. } => {
                    for (name, tip) in admitted_tips(journal, event.of, &record.row) {
                        name.branch().into_iter().for_each(|branch| builder.tip(branch, tip));
                    }
                    builder.row(event.of, &record.row);
                }
                What::Answered(_) => builder.exchange(index),
                _ => {}
            }
        }
        for change in &course.changes {
            for (name, from, to) in change.moves() {
                let (Some(branch), Some(to)) = (name.branch(), to) else { continue };
                builder.tip(branch, to);
                builder
                    .guessed
                    .extend(from.filter(|_| change.cause == Cause::Someone).map(|from| (to, from)));
            }
        }
        let mut apart = BTreeSet::new();
        for (.., deed) in &course.checks {
            match *deed {
                Deed::Carries(tip, commit, true) => builder.known.push((tip, commit)),
                Deed::Carries(tip, commit, false) => drop(apart.insert((tip, commit))),
                _ => {}
            }
        }
        // Only a report that contradicts itself uses a commit that nothing introduces.
        let used = course
            .changes
            .iter()
            .flat_map(|it| &it.updates)
            .filter(|it| !matches!(it.name, Ref::Outcome(..)));
        let used = used.filter_map(|it| it.to).chain(apart.iter().map(|it| it.1));
        for id in Vec::from_iter(used.chain(builder.known.iter().map(|it| it.1))) {
            if !builder.all.contains_key(&id) {
                builder.add(id, id.into(), None);
            }
        }

        let Builder { all, known, guessed, .. } = builder;
        let words = all.range(..ROOT).next_back().map_or(0, |(id, _)| id.0 as usize / 64 + 1);
        let ancestors = all.keys().map(|&id| (id, vec![0; words])).collect();
        let mut this = Self { all, ancestors, apart };
        known.into_iter().for_each(|(child, parent)| this.link(child, parent));
        for (child, parent) in guessed {
            if this.all.get(&child).is_some_and(|it| it.parents.is_empty()) {
                this.link(child, parent);
            }
        }
        for (_, orphan) in
            this.all.iter_mut().filter(|(id, it)| **id != ROOT && it.parents.is_empty())
        {
            orphan.parents.push(ROOT);
        }
        for (&id, mark) in &course.markers {
            let name = mark.map_or("outcome".into(), |mark| format!("{mark:?}").to_lowercase());
            this.all.insert(id, StandIn { name, parents: Vec::new(), change: None });
        }
        this
    }

    pub(super) fn contains(&self, tip: Id, commit: Id) -> bool {
        let word = self.ancestors.get(&tip).and_then(|bits| bits.get(commit.0 as usize / 64));
        tip == commit || word.is_some_and(|word| word >> (commit.0 % 64) & 1 == 1)
    }

    /// Gives a commit a parent, unless that says nothing new or goes against what is known.
    fn link(&mut self, child: Id, parent: Id) {
        let joins =
            |&(tip, commit): &(Id, Id)| self.contains(tip, child) && self.contains(parent, commit);
        if self.contains(child, parent)
            || self.contains(parent, child)
            || self.apart.iter().any(joins)
        {
            return;
        }
        let (Some(gained), Some(stand_in)) =
            (self.ancestors.get(&parent), self.all.get_mut(&child))
        else {
            return;
        };
        stand_in.parents.push(parent);
        let mut gained = gained.clone();
        gained[parent.0 as usize / 64] |= 1 << (parent.0 % 64);
        for id in Vec::from_iter(self.all.keys().copied().filter(|&id| self.contains(id, child))) {
            let bits = self.ancestors.entry(id).or_default();
            bits.iter_mut().zip(&gained).for_each(|(word, gained)| *word |= gained);
        }
    }

    pub(super) fn name(&self, id: Id) -> String {
        match self.all.get(&id) {
            _ if id == Id::ABSENT => "nothing".into(),
            Some(stand_in) => stand_in.name.clone(),
            None => id.into(),
        }
    }
}
