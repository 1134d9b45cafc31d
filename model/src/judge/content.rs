//! What a commit must contain, judged path by path from trees. Nothing here merges.

use std::collections::BTreeMap;

use stackwright_core::{Candidate, Commit, Position};

use super::Evidence;
use crate::property::{Findings, Property};

/// One of the commits that are a change's own work.
#[derive(Clone, Copy, Debug)]
pub struct Piece<C> {
    /// The commit.
    pub commit: C,
    /// What must become of it.
    pub duty: Duty,
}

/// What must become of a commit's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duty {
    /// It must be done.
    Required,
    /// It may be done or not, as when it has landed and was reverted.
    Optional,
    /// It has been done, and must not be done again.
    Done,
}

/// What a change does to one path. `None` stands for no file.
#[derive(Clone, Debug)]
struct Touch<V> {
    /// Each value that the change knew of.
    known: Vec<Option<V>>,
    /// How many of those it may have started from.
    starts: Option<usize>,
    last: Option<V>,
    duty: Duty,
}

impl<V: Eq + Copy> Touch<V> {
    /// Whether the change ends where it began.
    fn cancels_out(&self) -> bool {
        self.known[..self.starts.unwrap_or(self.known.len())].contains(&self.last)
    }

    fn allows(&self, old: Option<V>, new: Option<V>) -> bool {
        match self.duty {
            Duty::Required if old == new => new == self.last || self.cancels_out(),
            Duty::Required => new == self.last && self.known.contains(&old),
            Duty::Optional => old == new || self.known.contains(&old),
            Duty::Done => old == new,
        }
    }
}

/// What a change does to each path.
#[derive(Clone, Debug)]
pub struct Work<P, V>(BTreeMap<P, Touch<V>>);

impl<P, V> Default for Work<P, V> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

fn differing<'a, P: Ord, V: Eq>(
    one: &'a BTreeMap<P, V>,
    other: &'a BTreeMap<P, V>,
) -> impl Iterator<Item = &'a P> {
    let changed = one.iter().filter(|&(path, value)| other.get(path) != Some(value));
    changed.map(|(path, _)| path).chain(other.keys().filter(|path| !one.contains_key(path)))
}

impl<P: Ord + Clone, V: Eq + Copy> Work<P, V> {
    /// Adds a commit, given its parents' trees and its own. Commits come parents first.
    pub fn add(&mut self, parents: &[BTreeMap<P, V>], tree: &BTreeMap<P, V>, duty: Duty) {
        match parents {
            [parent] => {
                for path in differing(parent, tree) {
                    let (old, last) = (parent.get(path).copied(), tree.get(path).copied());
                    let new = || Touch { known: Vec::new(), starts: None, last, duty };
                    let touch = self.0.entry(path.clone()).or_insert_with(new);
                    touch.known.push(old);
                    let is_due = touch.starts.is_some() && duty == Duty::Done;
                    touch.starts =
                        touch.starts.or((duty == Duty::Required).then_some(touch.known.len()));
                    (touch.last, touch.duty) = (last, if is_due { Duty::Optional } else { duty });
                }
            }
            // Merging the base in settles what the change makes of the base's version.
            [_, base] => {
                for (path, touch) in &mut self.0 {
                    let (theirs, last) = (base.get(path).copied(), tree.get(path).copied());
                    if last == theirs || touch.cancels_out() || touch.duty == Duty::Done {
                        touch.duty = Duty::Optional;
                    }
                    touch.known.push(theirs);
                    touch.last = last;
                }
            }
            _ => {}
        }
    }

    /// A path at which `new` is not `old` with this work done, if there is one. The work may replace
    /// only what it knew of.
    pub fn misfit<'a>(&'a self, old: &'a BTreeMap<P, V>, new: &'a BTreeMap<P, V>) -> Option<&'a P> {
        let undone = self
            .0
            .iter()
            .find(|&(path, touch)| !touch.allows(old.get(path).copied(), new.get(path).copied()));
        let stray = || differing(old, new).find(|path| !self.0.contains_key(path));
        undone.map(|(path, _)| path).or_else(stray)
    }
}

fn work<C: Commit, E: Evidence<C>>(
    pieces: Vec<Piece<C>>,
    evidence: &E,
) -> Work<crate::content::Path, crate::content::Change> {
    let mut work = Work::default();
    for Piece { commit, duty } in pieces {
        let parents = evidence.parents(commit).into_iter().map(|parent| evidence.files(parent));
        work.add(&Vec::from_iter(parents), &evidence.files(commit), duty);
    }
    work
}

/// Whether `base` has the own work of the member or layer with this head.
pub(super) fn has_work<C: Commit>(
    base: C,
    at: Position,
    head: C,
    evidence: &impl Evidence<C>,
) -> bool {
    let files = evidence.files(base);
    work(evidence.landing_work(at, head, base), evidence).misfit(&files, &files).is_none()
}

/// A candidate has landed, or is recorded as merged with nothing to land.
pub(super) fn landed<C: Commit>(
    candidate: &Candidate<C>,
    evidence: &impl Evidence<C>,
    findings: &mut Findings,
) {
    let mut onto = candidate.inputs.base;
    for (count, member) in candidate.members.iter().enumerate() {
        let work = work(evidence.landing_work(member.position, member.head, onto), evidence);
        let is_exact = work.misfit(&evidence.files(onto), &evidence.files(member.commit)).is_none();
        let earlier = Vec::from_iter(candidate.members[..count].iter().map(|it| it.position));
        let has_parents = evidence.has_parents(member.position, &earlier);
        findings.require(Property::LandsWhatWasQueued, is_exact && has_parents);
        onto = member.commit;
    }
}

/// A stack at the `old` tips has been rebased to the `new` ones.
pub fn restacked<C: Commit>(
    old: &[C],
    new: &[C],
    evidence: &impl Evidence<C>,
    findings: &mut Findings,
) {
    for (position, pair) in (1..).map(Position).zip(new.windows(2)) {
        let work = work(evidence.layer_work(old, position), evidence);
        let is_exact = work.misfit(&evidence.files(pair[0]), &evidence.files(pair[1])).is_none();
        findings.require(Property::RestackKeepsChanges, is_exact);
    }
}
