//! Finds the old versions of a lower layer's commits that upper layers still hold.
//!
//! Dropping a wrong commit loses work. So one is dropped only if something took its place, or if a
//! `git rebase` of the lower layer left it out. One that a reset gave away stays in the upper layer.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use git2::Oid;

use super::chronology::Identity;
use super::commit::Commit;
use super::error::Result;
use super::graph::{Graph, Marks};
use super::objects::Objects;
use super::restack::{Stack, TRUNK, layer_mark};
use super::{Layer, diff, merge};
use crate::{CommitId, ToOid, commit_id};

/// One move of a branch that left commits behind for good.
struct Move {
    from: Oid,
    to: Oid,
    lost: Vec<Rc<Commit>>,
}

pub(super) fn find(
    objects: &mut Objects<'_>,
    stack: &Stack<'_>,
    _head: &[crate::Move],
) -> Result<HashSet<Oid>> {
    let mut superseded = HashSet::new();
    let holds_layer_below = |(index, layer): (usize, &Layer)| {
        stack.graph.marks(layer.tip.oid()) & layer_mark(index + 1) != 0
    };
    // Dropping a layer's last commits leaves it at an ancestor of the layer above.
    let left_commits_above = |(index, layer): (usize, &Layer)| {
        let is_above = |tip: &CommitId| {
            stack.graph.has(tip.oid(), layer_mark(index + 1))
                && !stack.graph.has(tip.oid(), layer_mark(index))
        };
        rebased(layer).iter().any(is_above)
    };
    let lower_layers = || stack.layers.iter().enumerate().rev().skip(1);
    if lower_layers().all(holds_layer_below) && !lower_layers().any(left_commits_above) {
        return Ok(superseded);
    }
    let moves = reflog_moves(objects, stack)?;
    let holders: HashMap<Oid, usize> = (stack.commits.iter().enumerate())
        .flat_map(|(index, commits)| commits.iter().map(move |commit| (commit.id, index)))
        .collect();
    for (lower, moves) in moves.iter().enumerate() {
        let is_above = |id: &Oid| holders.get(id).is_some_and(|&holder| holder > lower);
        for step in moves.iter().filter(|step| step.lost.iter().any(|commit| is_above(&commit.id)))
        {
            superseded.extend(replaced(objects, stack, lower, step)?.into_iter().filter(is_above));
        }
    }
    add_twins(objects, stack, &moves, &mut superseded)?;
    Ok(superseded)
}

/// For each layer, the moves in its reflog that lost commits which trunk does not have.
fn reflog_moves(objects: &mut Objects<'_>, stack: &Stack<'_>) -> Result<Vec<Vec<Move>>> {
    const REFLOG: Marks = 2;
    let mut reflogs = Vec::new();
    for layer in stack.layers {
        let stored =
            layer.reflog.tips.iter().map(|tip| tip.oid()).filter(|&tip| objects.exists(tip));
        reflogs.push([layer.tip.oid()].into_iter().chain(stored).collect::<Vec<_>>());
    }
    let tips: Vec<_> =
        reflogs.iter().flatten().map(|&tip| (tip, REFLOG)).chain([(stack.trunk, TRUNK)]).collect();
    let graph = Graph::walk(objects, &tips)?;
    let moves_of = |reflog: &Vec<Oid>| {
        let mut seen = HashSet::new();
        graph.range_after(reflog[0], TRUNK, &mut seen);
        let moves = reflog.windows(2).map(|pair| Move {
            from: pair[1],
            to: pair[0],
            lost: graph.range_after(pair[1], TRUNK, &mut seen),
        });
        moves.filter(|step| !step.lost.is_empty()).collect()
    };
    Ok(reflogs.iter().map(moves_of).collect())
}

/// Those of the commits lost in `step` that layer `lower` replaced, rather than gave away.
fn replaced(
    objects: &mut Objects<'_>,
    stack: &Stack<'_>,
    lower: usize,
    step: &Move,
) -> Result<Vec<Oid>> {
    // An upper layer that is still at the old tip was split off, and these commits are all it has.
    let is_split = stack.layers[lower + 1..].iter().any(|upper| upper.tip.oid() == step.from);
    if rebased(&stack.layers[lower]).contains(&commit_id(step.from)) && !is_split {
        return Ok(step.lost.iter().map(|commit| commit.id).collect());
    }
    const FROM: Marks = 2;
    const TO: Marks = 4;
    let graph = Graph::walk(objects, &[(stack.trunk, TRUNK), (step.from, FROM), (step.to, TO)])?;
    let lost: Vec<_> =
        step.lost.iter().map(|commit| Identity::of(objects, commit.id)).collect::<Result<_>>()?;
    // Layers further down have a say of their own, so their commits prove nothing about this one.
    let below: HashSet<Oid> =
        stack.commits[..lower].iter().flatten().map(|commit| commit.id).collect();

    let (mut successors, mut touched, mut reworked) = (HashSet::new(), HashSet::new(), false);
    let mut replaced = Vec::new();
    for commit in graph.select(|marks| marks & (FROM | TO) == TO) {
        let identity = Identity::of(objects, commit.id)?;
        // Somebody else's commit, as a reset to the remote branch brings, replaces nothing.
        let by_same_person = lost.iter().any(|lost| lost.person() == identity.person());
        if by_same_person && graph.marks(commit.id) & TRUNK == 0 && !below.contains(&commit.id) {
            let namesake = lost.iter().position(|lost| *lost == identity);
            let origin =
                namesake.or_else(|| lost.iter().position(|lost| lost.author == identity.author));
            match origin.map(|position| &step.lost[position]) {
                // Only moved or reworded, so it took in no other commit's change.
                Some(origin) if same_change(objects, origin, commit)? => replaced.push(origin.id),
                Some(_) | None => {
                    touched.extend(diff::of_commit(objects, commit, None)?.into_keys());
                    reworked |= namesake.is_none();
                }
            }
        }
        successors.insert(identity);
    }
    // After `git reset`, a new commit with the old subject is the old one done again.
    let mut redone = HashMap::new();
    for commit in stack.commits[lower].iter().filter(|commit| !graph.has(commit.id, FROM)) {
        let identity = Identity::of(objects, commit.id)?;
        if !graph.has(commit.id, TO) && lost.iter().any(|lost| lost.person() == identity.person()) {
            reworked |= takes_over(objects, commit, step)?;
        }
        redone.insert(identity.subject, commit);
    }

    for (commit, identity) in step.lost.iter().zip(&lost) {
        let folded_in =
            diff::of_commit(objects, commit, None)?.keys().any(|path| touched.contains(path));
        let again =
            redone.get(&identity.subject).map(|again| share_a_file(objects, again.id, commit.id));
        let done_again = again.transpose()? == Some(true);
        if reworked || folded_in || done_again || successors.contains(identity) {
            replaced.push(commit.id);
        }
    }
    Ok(replaced)
}

/// Whether `later` commits again some of the work that `step` lost, as after `git reset --soft`.
fn takes_over(objects: &mut Objects<'_>, later: &Commit, step: &Move) -> Result<bool> {
    let (Some(first), Some(last)) = (step.lost.first(), step.lost.last()) else { return Ok(false) };
    let before = first.parent_tree(objects)?;
    let lost = diff::changes(objects, before, last.tree, None)?;
    let is_lost_work = |(path, change): (&Vec<u8>, &diff::Change)| {
        lost.get(path)
            .is_some_and(|lost| lost.new == change.new || (lost.old, change.old) == (None, None))
    };
    Ok(diff::of_commit(objects, later, None)?.iter().any(is_lost_work))
}

/// Adds each commit that is an older version of exactly one commit of a lower layer.
fn add_twins(
    objects: &mut Objects<'_>,
    stack: &Stack<'_>,
    moves: &[Vec<Move>],
    superseded: &mut HashSet<Oid>,
) -> Result<()> {
    let mut below: HashMap<Identity, Vec<(Oid, usize)>> = HashMap::new();
    for (index, commits) in stack.commits.iter().enumerate() {
        let mut here: HashMap<Identity, Vec<Oid>> = HashMap::new();
        for commit in commits.iter().filter(|commit| !superseded.contains(&commit.id)) {
            here.entry(Identity::of(objects, commit.id)?).or_default().push(commit.id);
        }
        for (identity, ids) in here {
            let twins = below.get(&identity).map(Vec::as_slice);
            if let (&[id], Some(&[(twin, lower)])) = (ids.as_slice(), twins)
                // A layer that holds both commits holds two different ones.
                && !stack.graph.has(twin, layer_mark(index))
                // A reflog that does not know the commit casts doubt, so more than a name is needed.
                && (stack.layers[lower].reflog.tips.is_empty() || share_a_file(objects, twin, id)?)
                && !amended_here(objects, &moves[index], &identity, id)?
                && is_no_newer(objects, [&moves[lower], &moves[index]], id, twin)?
            {
                superseded.insert(id);
            } else {
                below.entry(identity).or_default().extend(ids.into_iter().map(|id| (id, index)));
            }
        }
    }
    Ok(())
}

/// Whether the change in `id` had been made by the time of `twin`. A later commit may hold a fix that
/// was folded into it, unless it only repeats an earlier one.
fn is_no_newer(objects: &mut Objects<'_>, moves: [&[Move]; 2], id: Oid, twin: Oid) -> Result<bool> {
    let (commit, twin) = (objects.commit(id)?, objects.commit(twin)?);
    if commit.seconds <= twin.seconds || !objects.settings().has_real_dates {
        return Ok(true);
    }
    let identity = Identity::of(objects, id)?;
    let lost = moves.into_iter().flatten().flat_map(|step| &step.lost);
    for earlier in [&twin].into_iter().chain(lost).filter(|it| it.seconds <= twin.seconds) {
        if Identity::of(objects, earlier.id)? == identity && same_change(objects, earlier, &commit)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether the upper layer's reflog shows a version of `id` that made another change.
fn amended_here(
    objects: &mut Objects<'_>,
    moves: &[Move],
    identity: &Identity,
    id: Oid,
) -> Result<bool> {
    let commit = objects.commit(id)?;
    for earlier in moves.iter().flat_map(|step| &step.lost) {
        if Identity::of(objects, earlier.id)? == *identity
            && !same_change(objects, earlier, &commit)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether replaying `earlier` on the parent of `later` gives the files of `later`.
fn same_change(objects: &mut Objects<'_>, earlier: &Commit, later: &Commit) -> Result<bool> {
    let (base, onto) = (earlier.parent_tree(objects)?, later.parent_tree(objects)?);
    Ok(merge::trees(objects, base, onto, earlier.tree)?.outcome() == Ok(later.tree))
}

/// Whether the commits change a file in common, or `old` changes none.
pub(super) fn share_a_file(objects: &mut Objects<'_>, new: Oid, old: Oid) -> Result<bool> {
    let (new, old) = (objects.commit(new)?, objects.commit(old)?);
    let (new, old) = (diff::of_commit(objects, &new, None)?, diff::of_commit(objects, &old, None)?);
    Ok(old.is_empty() || old.keys().any(|path| new.contains_key(path)))
}

fn rebased(layer: &Layer) -> Vec<CommitId> {
    let moves = layer.reflog.leading_to(layer.tip).into_iter();
    moves.filter(|step| step.action == crate::Action::Rebase).filter_map(|step| step.from).collect()
}
