//! Refuses layers that are listed out of order.
//!
//! Restacking them would put an upper layer's commits into a lower one, and a forge would then show
//! the upper layer as merged.

use std::collections::{HashMap, HashSet};

use stackwright_core::Plan;
use stackwright_git::history::{History, Summary};
use stackwright_git::refs::{LocalRefs, Refs};
use stackwright_git::{Action, canonical_branch, find_trunk, long_lived};
use stackwright_node::{CommitId, USUAL_TRUNKS, branch_ref};

use super::splits::Travels;
use super::trunk_tip;
use crate::error::{Error, Exit, Result};
use stackwright_git::lineage::{Claim, Footing, Lineage};

/// Fails if what is listed as the trunk is itself a layer, built on one of the others.
pub(crate) fn check_trunk(
    (history, refs): (&History, &LocalRefs),
    plan: &Plan,
    tips: &[CommitId],
) -> Result<()> {
    let listed = &canonical_branch(refs, plan.base())?;
    if USUAL_TRUNKS.contains(&listed.as_str()) || refs.read(&[branch_ref(listed)])? == [None] {
        return Ok(());
    }
    let usual = find_trunk(refs, None)?.filter(|usual| usual.branch != *listed);
    let Some(usual) = usual else { return Ok(()) };
    let Some(usual_tip) = trunk_tip(refs, &usual.local_name())? else { return Ok(()) };
    // Ancestry alone cannot tell this from a layer that was merged into a second trunk.
    let is_topic = !long_lived(refs)?.contains(listed);
    // A branch that was made at a layer's tip and then cut down is the lower part of that layer.
    let is_cut = Travels::read((history, refs), std::slice::from_ref(listed))?.began_with_a_cut(0);
    let created_at = refs.reflog(&branch_ref(listed))?.tips.pop().filter(|_| is_topic && !is_cut);
    for (layer, &tip) in plan.heads().iter().zip(tips.iter().skip(1)) {
        if *layer == usual.branch || created_at == Some(tip) && !history.contains(usual_tip, tip)? {
            return Err(out_of_order(listed, layer));
        }
    }
    Ok(())
}

/// Fails if a layer was built on one that is listed after it. `tips` starts with the trunk's.
pub(crate) fn check_order(
    (history, refs): (&History, &LocalRefs),
    plan: &Plan,
    tips: &[CommitId],
) -> Result<()> {
    let Some((trunk, layers)) = tips.split_first() else { return Ok(()) };
    let commits = history.outline(&[*trunk], layers)?;
    let names = plan.heads();
    let mut seen = HashSet::new();
    let mut is_chain = true;
    for (lower, &tip) in layers.iter().enumerate() {
        let beneath = reach(&commits, tip, &mut seen);
        for upper in (lower + 1..layers.len()).filter(|&at| beneath.contains(&layers[at])) {
            // A branch that was reset to the trunk has given its commits away, and begins anew.
            let last_move = refs.reflog(&branch_ref(&names[upper]))?.moves.first().copied();
            let was_reset = last_move.is_some_and(|step| step.action == Action::Reset);
            if commits.contains_key(&layers[upper]) || !was_reset {
                return Err(out_of_order(&names[lower], &names[upper]));
            }
        }
        is_chain &= lower == 0 || beneath.contains(&layers[lower - 1]);
    }
    if is_chain {
        return Ok(());
    }

    let tips = names.iter().cloned().zip(layers.iter().copied()).collect();
    let lineage = Lineage::new((history, refs), *trunk, commits, tips, None)?;
    let travels = Travels::read((history, refs), names)?;
    for (lower, footings) in lineage.footings().iter().enumerate() {
        let certain = |footing: &&Footing| {
            footing.on > lower
                && is_certain(&lineage, lower, footing)
                && !comes_of_a_split(&lineage, &travels, lower, footing)
        };
        if let Some(upper) = footings.iter().filter(certain).map(|footing| footing.on).min() {
            return Err(out_of_order(&names[lower], &names[upper]));
        }
    }
    Ok(())
}

/// The ancestors of `tip`, as far down as the trunk or an earlier call's, both included.
fn reach(
    commits: &HashMap<CommitId, Summary>,
    tip: CommitId,
    seen: &mut HashSet<CommitId>,
) -> HashSet<CommitId> {
    let (mut reached, mut waiting) = (HashSet::new(), vec![tip]);
    while let Some(id) = waiting.pop() {
        if let Some(commit) = commits.get(&id).filter(|_| seen.insert(id)) {
            reached.extend(&commit.parents);
            waiting.extend(&commit.parents);
        }
    }
    reached
}

/// Whether a footing is firm enough to overrule the order that a person gave.
fn is_certain(lineage: &Lineage<'_>, upper: usize, footing: &Footing) -> bool {
    let next_commit_time = |branch: usize| {
        let next = lineage.branches[branch].line.get(footing.height)?;
        Some(lineage.commits[next].seconds)
    };
    match (footing.claim, footing.own_claim) {
        (Claim::Rewrote | Claim::StartedAtAndRewrote, None | Some(Claim::StartedAt)) => true,
        // A lower layer that was split off an upper one, and then grew, leaves the same reflogs as
        // one that was there first. In both, the upper layer's next commit is the older.
        (Claim::GrewFrom, None | Some(Claim::StartedAt)) => {
            next_commit_time(upper).zip(next_commit_time(footing.on)).is_some_and(|(a, b)| a < b)
        }
        _ => false,
    }
}

/// Whether a split explains why the branch listed at `first` holds a former tip of a later one.
fn comes_of_a_split(
    lineage: &Lineage<'_>,
    travels: &Travels<'_>,
    first: usize,
    footing: &Footing,
) -> bool {
    let commit = lineage.branches[first].line[footing.height - 1];
    // Both have the commit from a layer further down, whose upper part went to the first.
    let is_inherited = (0..first).any(|beneath| travels.has_been_at(beneath, commit))
        || footing.claim == Claim::StartedAtAndRewrote && travels.has_been_at(first, commit);
    is_inherited && travels.only_built_on(footing.on, commit)
        || (0..footing.on).any(|part| travels.is_split_off(part, footing.on, commit))
}

fn out_of_order(first: &str, later: &str) -> Error {
    let message = format!("`{first}` is listed before `{later}`, but was built on top of it");
    Error::new(Exit::BadInput, "out_of_order", message)
        .detail("branch", first)
        .hint(format!("list the layers from the bottom up, with `{later}` before `{first}`"))
}
