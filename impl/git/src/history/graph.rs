//! Which commits each of several tips reaches, found in one walk that ends where they all meet.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};
use std::rc::Rc;

use foldhash::HashMap;
use git2::Oid;

use super::commit::Commit;
use super::error::{HistoryError, Result};
use super::objects::Objects;

/// A set of the walk's starting groups, one bit each.
pub(super) type Marks = u64;

struct Node {
    commit: Rc<Commit>,
    marks: Marks,
    /// Whether its parents have been marked too.
    expanded: bool,
}

/// The commits above the tips' common history, each marked with the groups that reach it.
pub(super) struct Graph {
    nodes: Vec<Node>,
    positions: HashMap<Oid, usize>,
    /// Unexpanded nodes: newest first, then first come.
    queue: BinaryHeap<(i64, Reverse<usize>)>,
    everyone: Marks,
    /// How many queued nodes some group has not reached.
    unsettled: usize,
    /// Whether a line of history has ended, in a root or at the edge of a shallow clone.
    has_ended: bool,
}

impl Graph {
    pub(super) fn walk(objects: &mut Objects<'_>, tips: &[(Oid, Marks)]) -> Result<Self> {
        let mut graph = Self::start(objects, tips)?;
        while graph.unsettled > 0 {
            graph.expand_newest(objects)?;
        }
        // The marks are now exact along straight lines, whatever the dates. A merge opens a second
        // way down, round the queued commits, so go on until those are too old to lead there.
        let partly_marked = || graph.nodes.iter().filter(|node| node.marks != graph.everyone);
        if partly_marked().any(|node| node.commit.is_merge()) {
            let oldest = partly_marked().map(|node| node.commit.seconds).min().unwrap_or(i64::MAX);
            let mut spare = SKEW_ALLOWANCE;
            while let Some(&(seconds, _)) =
                graph.queue.peek().filter(|_| spare > 0 && !graph.has_narrowed())
            {
                spare -= usize::from(seconds < oldest);
                graph.expand_newest(objects)?;
            }
        }
        Ok(graph)
    }

    /// Whether every line has led to one queued commit. All that was walked descends from it, so it
    /// can lead back to none of that, whatever the dates.
    fn has_narrowed(&self) -> bool {
        self.queue.len() == 1 && !self.has_ended
    }

    /// A walk from one tip that stops after `count` commits.
    pub(super) fn newest(objects: &mut Objects<'_>, tip: Oid, count: usize) -> Result<Self> {
        let mut graph = Self::start(objects, &[(tip, 1)])?;
        (0..count).try_for_each(|_| graph.expand_newest(objects))?;
        Ok(graph)
    }

    fn start(objects: &mut Objects<'_>, tips: &[(Oid, Marks)]) -> Result<Self> {
        let everyone = tips.iter().fold(0, |all, (_, marks)| all | marks);
        let mut graph = Self {
            nodes: Vec::new(),
            positions: HashMap::default(),
            queue: BinaryHeap::new(),
            everyone,
            unsettled: 0,
            has_ended: false,
        };
        for &(tip, marks) in tips {
            graph.mark(objects, vec![tip], marks)?;
        }
        Ok(graph)
    }

    fn expand_newest(&mut self, objects: &mut Objects<'_>) -> Result<()> {
        let Some((_, Reverse(position))) = self.queue.pop() else { return Ok(()) };
        let node = &mut self.nodes[position];
        self.unsettled -= usize::from(node.marks != self.everyone);
        node.expanded = true;
        if node.commit.parents.is_empty() || objects.is_shallow(node.commit.id) {
            self.has_ended = true;
            return Ok(());
        }
        let (parents, marks) = (node.commit.parents.clone(), node.marks);
        self.mark(objects, parents, marks)
    }

    /// Marks `commits`, and at once all that was already found beneath them.
    fn mark(
        &mut self,
        objects: &mut Objects<'_>,
        mut commits: Vec<Oid>,
        marks: Marks,
    ) -> Result<()> {
        while let Some(id) = commits.pop() {
            let Some(&position) = self.positions.get(&id) else {
                let commit = objects.commit(id)?;
                self.positions.insert(id, self.nodes.len());
                self.queue.push((commit.seconds, Reverse(self.nodes.len())));
                self.unsettled += usize::from(marks != self.everyone);
                self.nodes.push(Node { commit, marks, expanded: false });
                continue;
            };
            let node = &mut self.nodes[position];
            if node.marks & marks == marks {
                continue;
            }
            node.marks |= marks;
            if !node.expanded {
                self.unsettled -= usize::from(node.marks == self.everyone);
            } else if !objects.is_shallow(id) {
                commits.extend(&node.commit.parents);
            }
        }
        Ok(())
    }

    /// The groups that reach `id`, which must be in the history of some tip.
    pub(super) fn marks(&self, id: Oid) -> Marks {
        self.positions.get(&id).map_or(self.everyone, |&position| self.nodes[position].marks)
    }

    /// Whether the walk met `id` on its way down from `group`.
    pub(super) fn has(&self, id: Oid, group: Marks) -> bool {
        self.positions.get(&id).is_some_and(|&position| self.nodes[position].marks & group != 0)
    }

    /// The commits whose marks satisfy `wanted`, in no useful order.
    pub(super) fn select(
        &self,
        wanted: impl Fn(Marks) -> bool,
    ) -> impl Iterator<Item = &Rc<Commit>> {
        self.nodes.iter().filter(move |node| wanted(node.marks)).map(|node| &node.commit)
    }

    /// What `tip` reaches and no group in `hidden` does: parents first, first parents foremost.
    pub(super) fn range(&self, tip: Oid, hidden: Marks) -> Vec<Rc<Commit>> {
        self.range_after(tip, hidden, &mut HashSet::new())
    }

    /// The part of a [range](Self::range) that earlier ones have not `seen`.
    pub(super) fn range_after(
        &self,
        tip: Oid,
        hidden: Marks,
        seen: &mut HashSet<Oid>,
    ) -> Vec<Rc<Commit>> {
        let mut ordered = Vec::new();
        let mut stack = vec![(tip, false)];
        while let Some((id, parents_done)) = stack.pop() {
            let Some(node) = self.positions.get(&id).map(|&position| &self.nodes[position]) else {
                continue;
            };
            if parents_done {
                ordered.push(node.commit.clone());
            } else if node.marks & hidden == 0 && seen.insert(id) {
                stack.push((id, true));
                stack.extend(node.commit.parents.iter().rev().map(|&parent| (parent, false)));
            }
        }
        ordered
    }

    /// Whether group `tip` shares history with any of `others`. Fails if a shallow clone hides the
    /// answer, or hides where the commits that only `tip` reaches begin.
    pub(super) fn related(&self, objects: &Objects<'_>, tip: Marks, others: Marks) -> Result<bool> {
        let related = self.select(|marks| marks & tip != 0 && marks & others != 0).next().is_some();
        let mut doubtful =
            self.select(|marks| !related || (marks & tip != 0 && marks & others == 0));
        match doubtful.find(|commit| objects.is_shallow(commit.id) && !commit.parents.is_empty()) {
            Some(cut) => Err(HistoryError::Shallow(cut.id)),
            None => Ok(related),
        }
    }
}

/// How many commits are walked past the point where dates say to stop. git allows five.
const SKEW_ALLOWANCE: usize = 100;

/// Whether `tip` is `commit` or descends from it. The answer does not rely on dates.
pub(super) fn reaches(objects: &mut Objects<'_>, tip: Oid, commit: Oid) -> Result<bool> {
    let mut graph = Graph::start(objects, &[(tip, 1), (commit, 2)])?;
    while graph.unsettled > 0 && graph.marks(commit) & 1 == 0 {
        graph.expand_newest(objects)?;
    }
    Ok(graph.marks(commit) & 1 != 0)
}

/// The best common ancestors of `tip` and the union of `others`, oldest first.
pub(super) fn merge_bases(objects: &mut Objects<'_>, others: &[Oid], tip: Oid) -> Result<Vec<Oid>> {
    let tips: Vec<_> = others.iter().map(|&other| (other, 1)).chain([(tip, 2)]).collect();
    let graph = Graph::walk(objects, &tips)?;
    graph.related(objects, 2, 1)?;
    let own = graph.range(tip, 1);
    let edge = own.iter().flat_map(|commit| commit.parents.iter().copied()).chain([tip]);
    let mut bases: Vec<Oid> = Vec::new();
    'candidates: for candidate in edge.filter(|&id| graph.marks(id) & 1 != 0) {
        let mut kept = Vec::new();
        for &base in &bases {
            if reaches(objects, base, candidate)? {
                continue 'candidates;
            }
            if !reaches(objects, candidate, base)? {
                kept.push(base);
            }
        }
        kept.push(candidate);
        bases = kept;
    }
    let mut dated = bases
        .into_iter()
        .map(|id| Ok((objects.commit(id)?.seconds, id)))
        .collect::<Result<Vec<_>>>()?;
    dated.sort_unstable();
    Ok(dated.into_iter().map(|(_, id)| id).collect())
}
