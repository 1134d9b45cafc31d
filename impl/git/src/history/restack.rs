//! Decides which commits are each layer's own, and replays them from the bottom up.

use std::collections::BTreeSet;
use std::rc::Rc;

use git2::Oid;

use super::commit::Commit;
use super::error::{Limit, Result};
use super::graph::{Graph, Marks};
use super::objects::Objects;
use super::replay::{Stop, replay};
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

    /// Whether merging layer `index` into `onto` would change no file.
    fn adds_nothing(&self, objects: &mut Objects<'_>, index: usize, onto: Oid) -> Result<bool> {
        let lower = self.layers[..index].iter().map(|layer| layer.tip.oid());
        let (beneath, tip) =
            (Vec::from_iter(lower.chain([self.trunk])), self.layers[index].tip.oid());
        let base = merge::base_tree(objects, &beneath, tip)?;
        let (ours, theirs) = (objects.commit(onto)?.tree, objects.commit(tip)?.tree);
        Ok(merge::trees(objects, base, ours, theirs)?.outcome() == Ok(ours))
    }
}

pub(super) fn restack(
    objects: &mut Objects<'_>,
    trunk: &Trunk,
    layers: &[Layer],
    seconds: i64,
) -> Result<Result<Vec<CommitId>, Conflict>> {
    let (stack, first_unrelated) = Stack::read(objects, trunk.tip.oid(), layers)?;
    let foreign::Findings { causes, harmless } = foreign::find(objects, trunk, &stack)?;

    let mut tips = Vec::new();
    let mut onto = stack.trunk;
    for (index, (layer, commits)) in layers.iter().zip(&stack.commits).enumerate() {
        let cause = |commit: &Commit| causes.get(&commit.id).copied();
        let is_unclear = |commit: &&Rc<Commit>| cause(commit) == Some(Cause::Unclear);
        let own = commits.iter().filter(|commit| cause(commit).is_none() || is_unclear(commit));
        let own: Vec<_> = own.cloned().collect();
        let may_stay = |commit: &Commit| cause(commit).is_none() || harmless.contains(&commit.id);
        let is_purged = |commit: &Commit| {
            matches!(cause(commit), Some(Cause::Trunks | Cause::Unclear)) && !may_stay(commit)
        };
        // Such a layer is up to date, and keeps any merges that it holds.
        // Merging `onto` in settles what becomes of the old commits that the layer holds.
        let is_whole = commits.iter().all(|commit| may_stay(commit));
        let in_place = !commits.iter().any(|commit| is_purged(commit))
            && commits.iter().any(|commit| {
                may_stay(commit)
                    && commit.parents.contains(&onto)
                    && (is_whole || commit.is_merge())
            });
        let unclear: Vec<_> = own.iter().filter(is_unclear).collect();
        let conflict = move |stop: Stop, own: &[Rc<Commit>]| {
            let conflict = stop.into_conflict(index, onto, own);
            // A rebase from the first own commit would take along what a merge brought from the trunk.
            let merged = commits.iter().rfind(|commit| cause(commit) == Some(Cause::Trunks));
            let merged = merged.filter(|_| own.iter().any(|commit| commit.is_merge()));
            Conflict {
                upstream: merged.map(|it| commit_id(it.id)).or(conflict.upstream),
                ..conflict
            }
        };
        let outcome = if first_unrelated == Some(index) {
            Err(Stop::unrelated(layer.tip.oid()))
        } else if in_place {
            Ok(layer.tip.oid())
        } else if let Some(last) = unclear.last() {
            let files = files_of(objects, &unclear)?;
            let stop = Stop { commit: last.id, files, kind: ConflictKind::Unclear };
            return Ok(Err(conflict(stop, &own)));
        } else {
            replay(objects, onto, &own, seconds)?
        };
        match outcome {
            Ok(tip) => onto = tip,
            // A squash of a layer with merges matches no run of its commits, but holds their sum.
            Err(_)
                if first_unrelated != Some(index)
                    && own.iter().any(|commit| commit.is_merge())
                    && stack.adds_nothing(objects, index, onto)? => {}
            Err(stop) => return Ok(Err(conflict(stop, &own))),
        }
        tips.push(commit_id(onto));
    }
    Ok(Ok(tips))
}

/// The paths that `commits` change, sorted.
fn files_of(objects: &mut Objects<'_>, commits: &[&Rc<Commit>]) -> Result<Vec<String>> {
    let mut paths = BTreeSet::new();
    for commit in commits {
        paths.extend(diff::of_commit(objects, commit, None)?.into_keys());
    }
    Ok(paths.iter().map(|path| String::from_utf8_lossy(path).into_owned()).collect())
}
