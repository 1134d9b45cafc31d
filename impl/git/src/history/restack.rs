//! Decides which commits are each layer's own, and replays them from the bottom up.

use std::collections::BTreeSet;
use std::rc::Rc;

use git2::Oid;

use super::commit::Commit;
use super::error::{Limit, Result};
use super::foreign::Findings;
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

    /// Whether merging layer `index` into `onto` would change no file, with its foreign commits or
    /// without. An own commit that undoes a foreign one shows only in the second.
    fn adds_nothing(
        &self,
        objects: &mut Objects<'_>,
        findings: &Findings,
        index: usize,
        onto: Oid,
    ) -> Result<bool> {
        let lower = self.layers[..index].iter().map(|layer| layer.tip.oid());
        let (beneath, tip) =
            (Vec::from_iter(lower.chain([self.trunk])), self.layers[index].tip.oid());
        let held = self.commits[index].iter().map(|commit| commit.id);
        let foreign = Vec::from_iter(held.filter(|id| findings.causes.contains_key(id)));
        let (ours, theirs) = (objects.commit(onto)?.tree, objects.commit(tip)?.tree);
        for others in [&beneath, &[&beneath[..], &foreign].concat()] {
            let base = merge::base_tree(objects, others, tip)?;
            if merge::trees(objects, base, ours, theirs)?.outcome() != Ok(ours) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

pub(super) fn restack(
    objects: &mut Objects<'_>,
    trunk: &Trunk,
    layers: &[Layer],
    seconds: i64,
) -> Result<Result<Vec<CommitId>, Conflict>> {
    let (stack, first_unrelated) = Stack::read(objects, trunk.tip.oid(), layers)?;
    let findings = foreign::find(objects, trunk, &stack, None)?;

    let mut tips = Vec::new();
    let mut onto = stack.trunk;
    for (index, (layer, commits)) in layers.iter().zip(&stack.commits).enumerate() {
        let cause = |commit: &Commit| findings.causes.get(&commit.id).copied();
        let own = commits.iter().filter(|it| matches!(cause(it), None | Some(Cause::Unclear)));
        let own: Vec<_> = own.cloned().collect();
        let unclear: Vec<_> = own.iter().filter(|commit| cause(commit).is_some()).collect();
        let left_behind = Vec::from_iter(
            (0..index)
                .filter(|&lower| tips[lower] != layers[lower].tip)
                .flat_map(|lower| &stack.commits[lower])
                .filter(|commit| stack.graph.has(commit.id, layer_mark(index))),
        );
        let outcome = if first_unrelated == Some(index) {
            Err(Stop::unrelated(layer.tip.oid()))
        } else if is_in_place(objects, &findings, commits, &left_behind, &own, onto)? {
            Ok(layer.tip.oid())
        } else if let Some(last) = unclear.last() {
            let files = files_of(objects, &unclear)?;
            Err(Stop { commit: last.id, files, kind: ConflictKind::Unclear })
        } else {
            replay(objects, onto, &own, seconds)?
        };
        let has_merges = own.iter().any(|commit| commit.is_merge());
        match outcome {
            Ok(tip) => onto = tip,
            // A squash of a layer with merges matches no run of its commits, but holds their sum.
            Err(Stop { kind: ConflictKind::Content | ConflictKind::MergeCommit, .. })
                if has_merges && stack.adds_nothing(objects, &findings, index, onto)? => {}
            Err(stop) => {
                let mut conflict = stop.into_conflict(index, onto, &own);
                // A rebase from the first own commit would take along what a merge brought in.
                let merged =
                    commits.iter().rfind(|it| has_merges && cause(it) == Some(Cause::Trunks));
                conflict.upstream = merged.map(|it| commit_id(it.id)).or(conflict.upstream);
                return Ok(Err(conflict));
            }
        }
        tips.push(commit_id(onto));
    }
    Ok(Ok(tips))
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
