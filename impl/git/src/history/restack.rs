//! Decides which commits are each layer's own, and replays them from the bottom up.

use std::collections::BTreeSet;
use std::rc::Rc;

use git2::Oid;

use super::commit::Commit;
use super::error::{Limit, Result};
use super::footprints::Footprints;
use super::foreign::{Causes, Findings};
use super::graph::{Graph, Marks};
use super::objects::Objects;
use super::replay::{self, Stop, replay};
use super::{Cause, Conflict, ConflictKind, Layer, Trunk, diff, foreign, merge};
use crate::{CommitId, ToOid, commit_id};

pub(super) const TRUNK: Marks = 1;

pub(super) fn layer_mark(index: usize) -> Marks {
    2 << index
}

/// Trunk and the layers under layer `index`.
fn marks_below(index: usize) -> Marks {
    layer_mark(index) - 1
}

pub(super) struct Stack<'a> {
    pub(super) trunk: Oid,
    pub(super) layers: &'a [Layer],
    pub(super) graph: Graph,
    /// For each layer, what it reaches and nothing below it does, parents first.
    pub(super) commits: Vec<Vec<Rc<Commit>>>,
}

impl<'a> Stack<'a> {
    /// Also gives the first layer that shares no history with those beneath it.
    pub(super) fn read(
        objects: &mut Objects<'_>,
        trunk: Oid,
        layers: &'a [Layer],
    ) -> Result<(Self, Option<usize>)> {
        Limit::Layers.check(layers.len())?;
        let starts =
            layers.iter().enumerate().map(|(index, layer)| (layer.tip.oid(), layer_mark(index)));
        let graph = Graph::walk(objects, &starts.chain([(trunk, TRUNK)]).collect::<Vec<_>>())?;
        let mut commits = Vec::new();
        for (index, layer) in layers.iter().enumerate() {
            let related = graph.related(objects, layer_mark(index), marks_below(index))?;
            commits.push(related.then(|| graph.range(layer.tip.oid(), marks_below(index))));
        }
        let first_unrelated = commits.iter().position(Option::is_none);
        let commits: Vec<_> = commits.into_iter().map(Option::unwrap_or_default).collect();
        Limit::Commits.check(commits.iter().map(Vec::len).sum())?;
        Ok((Self { trunk, layers, graph, commits }, first_unrelated))
    }
}

/// A stack, with what is known of whose each commit is.
pub(super) struct Examined<'a> {
    stack: Stack<'a>,
    findings: Findings,
    first_unrelated: Option<usize>,
}

impl<'a> Examined<'a> {
    pub(super) fn read(
        objects: &mut Objects<'_>,
        trunk: &Trunk,
        layers: &'a [Layer],
    ) -> Result<Self> {
        Self::read_with(objects, trunk, layers, None)
    }

    /// `footprints` save time for a caller that examines stack after stack.
    fn read_with(
        objects: &mut Objects<'_>,
        trunk: &Trunk,
        layers: &'a [Layer],
        footprints: Option<&Footprints>,
    ) -> Result<Self> {
        let (stack, first_unrelated) = Stack::read(objects, trunk.tip.oid(), layers)?;
        Ok(Self {
            findings: foreign::find(objects, trunk, &stack, footprints)?,
            stack,
            first_unrelated,
        })
    }

    pub(super) fn layers(&self) -> &[Layer] {
        self.stack.layers
    }

    pub(super) fn tip(&self, index: usize) -> CommitId {
        self.stack.layers[index].tip
    }

    pub(super) fn causes(&self) -> &Causes {
        &self.findings.causes
    }

    fn is_foreign(&self, id: Oid) -> bool {
        self.causes().get(&id).is_some_and(|&cause| cause != Cause::Unclear)
    }

    /// Whether a commit is known to be no work of a layer's: it is foreign, or a lower layer's.
    pub(super) fn disowns(&self, index: usize, id: Oid) -> bool {
        self.is_foreign(id) || self.stack.graph.has(id, marks_below(index))
    }

    /// A layer's commits that are its own, or may be.
    pub(super) fn own(&self, index: usize) -> Vec<Rc<Commit>> {
        self.stack.commits[index].iter().filter(|it| !self.is_foreign(it.id)).cloned().collect()
    }

    pub(super) fn foreign(&self, index: usize) -> Vec<Rc<Commit>> {
        self.stack.commits[index].iter().filter(|it| self.is_foreign(it.id)).cloned().collect()
    }

    /// What a layer reaches and nothing below it does, parents first.
    pub(super) fn held(&self, index: usize) -> &[Rc<Commit>] {
        &self.stack.commits[index]
    }

    /// Whether merging layer `index` into `onto` would change no file, with the foreign commits
    /// among its own or without. An own commit that undoes a foreign one shows only in the second.
    pub(super) fn adds_nothing(
        &self,
        objects: &mut Objects<'_>,
        index: usize,
        onto: Oid,
    ) -> Result<bool> {
        let Self { stack, findings, .. } = self;
        let lower = stack.layers[..index].iter().map(|layer| layer.tip.oid());
        let (beneath, tip) =
            (Vec::from_iter(lower.chain([stack.trunk])), stack.layers[index].tip.oid());
        let held = stack.commits[index].iter().map(|commit| commit.id);
        let is_foreign = |id: &Oid| findings.causes.contains_key(id);
        let first = Vec::from_iter(held.clone().take_while(is_foreign));
        let all = Vec::from_iter(held.filter(is_foreign));
        let (ours, theirs) = (objects.commit(onto)?.tree, objects.commit(tip)?.tree);
        for foreign in [first, all] {
            let base = merge::base_tree(objects, &[&beneath[..], &foreign].concat(), tip)?;
            if merge::trees(objects, base, ours, theirs)?.outcome() != Ok(ours) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Why a layer cannot be replayed, whatever its files.
    pub(super) fn objection(
        &self,
        objects: &mut Objects<'_>,
        index: usize,
        onto: Oid,
    ) -> Result<Option<Conflict>> {
        let own = self.own(index);
        let unclear = Vec::from_iter(own.iter().filter(|it| self.causes().contains_key(&it.id)));
        let stop = match unclear.last() {
            _ if self.first_unrelated == Some(index) => Stop::unrelated(self.tip(index).oid()),
            Some(last) => Stop {
                commit: last.id,
                files: files_of(objects, &unclear)?,
                kind: ConflictKind::Unclear,
            },
            None => return Ok(None),
        };
        Ok(Some(self.conflict(stop, index, onto)))
    }

    fn conflict(&self, stop: Stop, index: usize, onto: Oid) -> Conflict {
        let own = self.own(index);
        let (mut conflict, has_merges) =
            (stop.into_conflict(index, onto, &own), own.iter().any(|it| it.is_merge()));
        // A rebase from the first own commit would take along what a merge brought in.
        let is_merged_in =
            |it: &&Rc<Commit>| has_merges && self.causes().get(&it.id) == Some(&Cause::Trunks);
        let merged = self.stack.commits[index].iter().rfind(is_merged_in);
        conflict.upstream = merged.map(|it| commit_id(it.id)).or(conflict.upstream);
        conflict
    }

    /// A layer's tip on `onto`. `has_moved` tells which lower layers are no longer beneath it as they were.
    pub(super) fn put_on(
        &self,
        objects: &mut Objects<'_>,
        index: usize,
        onto: Oid,
        has_moved: impl Fn(usize) -> bool,
        seconds: i64,
    ) -> Result<Result<Oid, Conflict>> {
        let (Self { stack, findings, first_unrelated }, own) = (self, self.own(index));
        let left_behind = Vec::from_iter(
            (0..index)
                .filter(|&lower| has_moved(lower))
                .flat_map(|lower| &stack.commits[lower])
                .filter(|commit| stack.graph.has(commit.id, layer_mark(index))),
        );
        if *first_unrelated != Some(index)
            && is_in_place(objects, findings, &stack.commits[index], &left_behind, &own, onto)?
        {
            return Ok(Ok(self.tip(index).oid()));
        }
        if let Some(conflict) = self.objection(objects, index, onto)? {
            return Ok(Err(conflict));
        }
        Ok(match replay(objects, onto, &own, seconds)? {
            // Where merges or foreign commits break a layer's line, its squash matches no run of its
            // commits, but holds their sum.
            Err(_)
                if (own.iter().any(|it| it.is_merge()) || !replay::is_line(&own))
                    && self.adds_nothing(objects, index, onto)? =>
            {
                Ok(onto)
            }
            outcome => outcome.map_err(|stop| self.conflict(stop, index, onto)),
        })
    }
}

pub(super) fn restack(
    objects: &mut Objects<'_>,
    trunk: &Trunk,
    layers: &[Layer],
    seconds: i64,
    footprints: Option<&Footprints>,
) -> Result<(Result<Vec<CommitId>, Conflict>, Causes)> {
    let (examined, mut tips) =
        (Examined::read_with(objects, trunk, layers, footprints)?, Vec::new());
    for index in 0..layers.len() {
        let onto = tips.last().unwrap_or(&trunk.tip).oid();
        match examined.put_on(
            objects,
            index,
            onto,
            |lower| tips[lower] != layers[lower].tip,
            seconds,
        )? {
            Ok(tip) => tips.push(commit_id(tip)),
            Err(conflict) => return Ok((Err(conflict), examined.findings.causes)),
        }
    }
    Ok((Ok(tips), examined.findings.causes))
}

/// Whether a layer of these `commits` is up to date on `onto`, and so keeps any merges that it holds.
/// `left_behind` is what it holds of the lower layers that have moved.
fn is_in_place(
    objects: &mut Objects<'_>,
    findings: &Findings,
    commits: &[Rc<Commit>],
    left_behind: &[&Rc<Commit>],
    own: &[Rc<Commit>],
    onto: Oid,
) -> Result<bool> {
    let objection = |commit: &Rc<Commit>| {
        findings.causes.get(&commit.id).filter(|_| !findings.harmless.contains(&commit.id))
    };
    let mut joints = commits.iter().filter(|commit| commit.parents.contains(&onto));
    if left_behind.is_empty() && commits.iter().all(|commit| objection(commit).is_none()) {
        return Ok(joints.next().is_some());
    }
    let mut held = commits.iter().chain(left_behind.iter().copied());
    let is_purged = |commit| matches!(objection(commit), Some(Cause::Trunks | Cause::Unclear));
    let Some(tip) = commits.last().filter(|_| !held.any(is_purged)) else {
        return Ok(false);
    };
    if !joints.any(|commit| commit.is_merge() && objection(commit).is_none()) {
        return Ok(false);
    }
    // Merging `onto` in settles what becomes of the old commits that the layer holds, unless it
    // provably kept something of them that their new versions have lost.
    let start = objects.commit(onto)?.tree;
    Ok(replay::tree_after(objects, start, own)?.is_none_or(|tree| tree == tip.tree))
}

/// The paths that `commits` change, sorted.
fn files_of(objects: &mut Objects<'_>, commits: &[&Rc<Commit>]) -> Result<Vec<String>> {
    let mut paths = BTreeSet::new();
    for commit in commits {
        paths.extend(diff::of_commit(objects, commit, None)?.into_keys());
    }
    Ok(paths.iter().map(|path| String::from_utf8_lossy(path).into_owned()).collect())
}
