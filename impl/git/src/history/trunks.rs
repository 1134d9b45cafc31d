//! Finds the trunk's own commits in a layer: those that were taken off it, or that only its other
//! copy has.

use std::collections::{HashMap, HashSet};

use git2::Oid;

use super::Trunk;
use super::chronology::{Identity, all_made_after, made_on};
use super::commit::Commit;
use super::error::Result;
use super::graph::{Graph, Marks};
use super::likeness::overlap;
use super::objects::Objects;
use super::restack::{Stack, TRUNK};
use crate::{Action, CommitId, Move, ToOid};

/// What the trunk has to do with a commit that its tip does not reach.
#[derive(Clone, Copy)]
pub(super) struct Claim {
    /// If not, the commit may be the layer's own.
    pub(super) is_certain: bool,
    /// It was taken off the trunk. Otherwise the trunk's other copy still has it.
    pub(super) is_removed: bool,
}

const LOCAL_NOW: Marks = 2;
const LOCAL_ONCE: Marks = 4;
const REMOTE_NOW: Marks = 8;
const REMOTE_ONCE: Marks = 16;

pub(super) fn find(
    objects: &mut Objects<'_>,
    trunk: &Trunk,
    stack: &Stack<'_>,
) -> Result<HashMap<Oid, Claim>> {
    let mut claims = HashMap::new();
    let strays = stray_tips(objects, trunk, stack)?;
    if strays.is_empty() {
        return Ok(claims);
    }
    let graph = Graph::walk(objects, &[&strays[..], &[(stack.trunk, TRUNK)]].concat())?;
    let held = built_on(objects, &graph, &strays, stack)?;
    if held.is_empty() {
        return Ok(claims);
    }
    let mut made_in_stack = HashSet::new();
    for layer in stack.layers {
        for id in made_on(objects, layer) {
            made_in_stack.insert(Identity::of(objects, id)?);
        }
    }
    // Where the stack still has the original, the trunk's is only a copy.
    for commit in stack.commits.iter().flatten().filter(|it| !held.contains(&it.id)) {
        made_in_stack.remove(&Identity::of(objects, commit.id)?);
    }
    let is_made_on_trunk = |id: Oid| {
        trunk.reflog.moves.iter().any(|step| step.to.oid() == id && step.action.makes_a_commit())
    };
    let losses = losses(&graph, trunk);
    let mut handovers = HashMap::new();
    for (index, commits) in stack.commits.iter().enumerate() {
        for commit in commits.iter().filter(|commit| held.contains(&commit.id)) {
            // A layer's work stays its own, though the trunk had it for a while.
            if !is_made_on_trunk(commit.id)
                && made_in_stack.contains(&Identity::of(objects, commit.id)?)
            {
                continue;
            }
            let has = |marks| graph.has(commit.id, marks);
            let loss = losses.get(&commit.id).map(|&at| (at, &trunk.reflog.moves[at]));
            let (mut is_handed_over, mut is_rebased_away) = (false, false);
            if let Some((at, step)) = loss {
                let stands = stands(trunk, &losses, at);
                if step.action == Action::Amend && stands
                    || has_version(objects, &graph, stack, commit)?
                {
                    claims.insert(commit.id, Claim { is_certain: true, is_removed: true });
                    continue;
                }
                let was_empty = match handovers.get(&(index, at)) {
                    Some(&known) => known,
                    None => had_nothing_else(objects, trunk, stack, index, &held, step)?,
                };
                handovers.insert((index, at), was_empty);
                is_handed_over = was_empty && !is_redone(objects, trunk, commit, at)?;
                is_rebased_away = step.action == Action::Rebase && stands;
            }
            let claim = match loss {
                _ if has(REMOTE_ONCE) => Claim {
                    is_certain: !(is_handed_over && is_made_on_trunk(commit.id)),
                    is_removed: is_rebased_away || !has(REMOTE_NOW),
                },
                None => Claim { is_certain: has(LOCAL_NOW), is_removed: !has(LOCAL_NOW) },
                // It was committed on the trunk by mistake, and moved to a branch.
                Some(_) if is_handed_over => continue,
                Some(_) => Claim { is_certain: is_rebased_away, is_removed: true },
            };
            claims.insert(commit.id, claim);
        }
    }
    Ok(claims)
}

/// The trunk's other tips, past and present, that may reach a commit of a layer.
fn stray_tips(
    objects: &mut Objects<'_>,
    trunk: &Trunk,
    stack: &Stack<'_>,
) -> Result<Vec<(Oid, Marks)>> {
    /// How much older than its ancestor a commit may claim to be.
    const SKEW_SECONDS: i64 = 24 * 60 * 60;
    /// A reflog is read until this many of its tips predate the stack, so its length costs little.
    const OLD_TIPS: usize = 16;

    let commits = || stack.commits.iter().flatten();
    let Some(oldest) = commits().map(|commit| commit.seconds).min() else { return Ok(Vec::new()) };
    let in_layers: HashSet<Oid> = commits().map(|commit| commit.id).collect();
    let transfers = trunk.reflog.moves.iter().filter(|step| step.action == Action::Transfer);
    let transferred: Vec<CommitId> = transfers.map(|step| step.to).collect();
    let mut strays = Vec::new();
    for (tips, now, once) in [
        (&trunk.reflog.tips, LOCAL_NOW, LOCAL_ONCE),
        (&trunk.published, REMOTE_NOW, REMOTE_ONCE),
        (&transferred, 0, REMOTE_ONCE),
    ] {
        let mut old = 0;
        for (position, id) in tips.iter().map(|tip| tip.oid()).enumerate() {
            if !in_layers.contains(&id) {
                if old == OLD_TIPS || stack.graph.has(id, TRUNK) || !objects.exists(id) {
                    continue;
                }
                let seconds = objects.commit(id)?.seconds;
                old += usize::from(seconds <= oldest);
                if seconds < oldest.saturating_sub(SKEW_SECONDS) {
                    continue;
                }
            }
            strays.push((id, if position == 0 { now | once } else { once }));
        }
    }
    Ok(strays)
}

/// What the layers hold of the first-parent lines of `strays`, with all that it reaches. A layer
/// that was only merged into one of those lines got nothing from it.
fn built_on(
    objects: &mut Objects<'_>,
    graph: &Graph,
    strays: &[(Oid, Marks)],
    stack: &Stack<'_>,
) -> Result<HashSet<Oid>> {
    let in_layers: HashSet<Oid> = stack.commits.iter().flatten().map(|commit| commit.id).collect();
    let (mut walked, mut held) = (HashSet::new(), HashSet::new());
    for &(tip, _) in strays {
        let mut next = Some(tip);
        while let Some(id) = next.filter(|&id| graph.marks(id) & TRUNK == 0 && walked.insert(id)) {
            if in_layers.contains(&id) {
                graph.range_after(id, TRUNK, &mut held);
                break;
            }
            next = objects.commit(id)?.parents.first().copied().filter(|_| !objects.is_shallow(id));
        }
    }
    Ok(held)
}

/// For each commit that the local trunk has lost, the position of the last move that lost it.
fn losses(graph: &Graph, trunk: &Trunk) -> HashMap<Oid, usize> {
    let (mut seen, mut losses) = (HashSet::new(), HashMap::new());
    if let Some(now) = trunk.reflog.tips.first() {
        graph.range_after(now.oid(), TRUNK, &mut seen);
    }
    for (position, step) in trunk.reflog.moves.iter().enumerate() {
        graph.range_after(step.to.oid(), TRUNK, &mut seen);
        let lost = step.from.map(|from| graph.range_after(from.oid(), TRUNK, &mut seen));
        losses.extend(lost.into_iter().flatten().map(|commit| (commit.id, position)));
    }
    losses
}

/// Whether the trunk still has what the move at this position made, or a rewrite of that.
fn stands(trunk: &Trunk, losses: &HashMap<Oid, usize>, mut position: usize) -> bool {
    let moves = &trunk.reflog.moves;
    while let Some(&later) = losses.get(&moves[position].to.oid()).filter(|&&it| it < position) {
        if !matches!(moves[later].action, Action::Amend | Action::Rebase) {
            return false;
        }
        position = later;
    }
    true
}

/// Whether some of `commit` was committed again right after the move at this position lost it, as
/// after `git reset --soft`.
fn is_redone(
    objects: &mut Objects<'_>,
    trunk: &Trunk,
    commit: &Commit,
    position: usize,
) -> Result<bool> {
    let is_made = |step: &&Move| step.action.makes_a_commit() && objects.exists(step.to.oid());
    let Some(next) = trunk.reflog.moves[..position].last().filter(is_made) else {
        return Ok(false);
    };
    let next = objects.commit(next.to.oid())?;
    overlap(objects, &next, commit)
}

/// Whether either copy of the trunk has a new version of `commit`.
fn has_version(
    objects: &mut Objects<'_>,
    graph: &Graph,
    stack: &Stack<'_>,
    commit: &Commit,
) -> Result<bool> {
    let identity = Identity::of(objects, commit.id)?;
    let on_trunk = stack.graph.select(|marks| marks == TRUNK);
    for other in on_trunk.chain(graph.select(|marks| marks & (TRUNK | LOCAL_NOW) == LOCAL_NOW)) {
        if other.seconds >= commit.seconds
            && Identity::of(objects, other.id)? == identity
            && overlap(objects, other, commit)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether layer `index` had nothing but the trunk's commits, `held`, when `step` took some of
/// those off the trunk. They are then what the branch was made for.
fn had_nothing_else(
    objects: &mut Objects<'_>,
    trunk: &Trunk,
    stack: &Stack<'_>,
    index: usize,
    held: &HashSet<Oid>,
    step: &Move,
) -> Result<bool> {
    let mut own: HashSet<Oid> = stack.commits[index].iter().map(|commit| commit.id).collect();
    // An amended commit is as old as its first version.
    own.extend(made_on(objects, &stack.layers[index]));
    own.retain(|id| !held.contains(id));
    all_made_after(objects, &own, step, &trunk.reflog.head)
}
