//! Finds the old versions of a lower layer's commits that upper layers still hold.
//!
//! Keeping such a commit costs a conflict at worst, and dropping a wrong one loses work. So a commit
//! is dropped only if something took its place.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use git2::Oid;

use super::commit::{Commit, Description};
use super::error::Result;
use super::graph::{Graph, Marks};
use super::objects::Objects;
use super::restack::{Stack, TRUNK, layer_mark};
use super::{Layer, diff, merge};

/// What amending and rebasing leave alone.
#[derive(PartialEq, Eq, Hash)]
struct Identity {
    /// Name, address and date.
    author: Vec<u8>,
    subject: Vec<u8>,
}

impl Identity {
    fn of(objects: &mut Objects<'_>, id: Oid) -> Result<Self> {
        let description = Description::read(objects, id)?;
        Ok(Self { subject: description.subject().to_vec(), author: description.author })
    }

    /// The author's name and address, without the date.
    fn person(&self) -> &[u8] {
        self.author.split(|&byte| byte == b'>').next().unwrap_or_default()
    }
}

/// One move of a branch that left commits behind for good.
struct Move {
    from: Oid,
    to: Oid,
    lost: Vec<Rc<Commit>>,
}

pub(super) fn find(objects: &mut Objects<'_>, stack: &Stack<'_>) -> Result<HashSet<Oid>> {
    let mut superseded = HashSet::new();
    let holds_layer_below = |(index, layer): (usize, &Layer)| {
        stack.graph.marks(layer.tip.0) & layer_mark(index + 1) != 0
    };
    if stack.layers.iter().enumerate().rev().skip(1).all(holds_layer_below) {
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
        let stored = layer.former_tips.iter().map(|tip| tip.0).filter(|&tip| objects.exists(tip));
        reflogs.push([layer.tip.0].into_iter().chain(stored).collect::<Vec<_>>());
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
        redone.insert(Identity::of(objects, commit.id)?.subject, commit);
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

/// Adds each commit that shares its identity with exactly one commit of a lower layer.
fn add_twins(
    objects: &mut Objects<'_>,
    stack: &Stack<'_>,
    moves: &[Vec<Move>],
    superseded: &mut HashSet<Oid>,
) -> Result<()> {
    let mut below: HashMap<Identity, Vec<(Oid, &Layer)>> = HashMap::new();
    for (index, (commits, layer)) in stack.commits.iter().zip(stack.layers).enumerate() {
        let mut here: HashMap<Identity, Vec<Oid>> = HashMap::new();
        for commit in commits.iter().filter(|commit| !superseded.contains(&commit.id)) {
            here.entry(Identity::of(objects, commit.id)?).or_default().push(commit.id);
        }
        for (identity, ids) in here {
            if let (&[id], Some(&[(twin, lower)])) = (ids.as_slice(), below.get(&identity).map(Vec::as_slice))
// A layer that holds both commits holds two different ones.
&& !stack.graph.has(twin, layer_mark(index))
// A reflog that does not know the commit casts doubt, so more than a name is needed.
&& (lower.former_tips.is_empty() || share_a_file(objects, twin, id)?)
&& !amended_here(objects, &moves[index], &identity, id)?
            {
                superseded.insert(id);
            } else {
                below.entry(identity).or_default().extend(ids.into_iter().map(|id| (id, layer)));
            }
        }
    }
    Ok(())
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
fn share_a_file(objects: &mut Objects<'_>, new: Oid, old: Oid) -> Result<bool> {
    let (new, old) = (objects.commit(new)?, objects.commit(old)?);
    let (new, old) = (diff::of_commit(objects, &new, None)?, diff::of_commit(objects, &old, None)?);
    Ok(old.is_empty() || old.keys().any(|path| new.contains_key(path)))
}
