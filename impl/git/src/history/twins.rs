//! Recognises an old version of a lower layer's commit that no reflog speaks of, by its author, date
//! and subject.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use git2::Oid;

use super::chronology::Identity;
use super::commit::Commit;
use super::error::Result;
use super::likeness::{overlap, same_change, share_a_file};
use super::objects::Objects;
use super::restack::{Stack, TRUNK, layer_mark};
use super::superseded::Loss;

/// Adds each commit that is an older version of exactly one commit of a lower layer.
pub(super) fn add(
    objects: &mut Objects<'_>,
    stack: &Stack<'_>,
    losses: &[Vec<Loss>],
    superseded: &mut HashSet<Oid>,
) -> Result<()> {
    let mut below: HashMap<Identity, Vec<(&Commit, usize)>> = HashMap::new();
    let landed = landed_beneath(objects, stack)?;
    for (commit, lower) in &landed {
        below.entry(Identity::of(objects, commit.id)?).or_default().push((commit, *lower));
    }
    for (index, commits) in stack.commits.iter().enumerate() {
        let (mut here, mut has_own) = (HashMap::<Identity, Vec<&Commit>>::new(), false);
        for commit in commits.iter().filter(|commit| !superseded.contains(&commit.id)) {
            let identity = Identity::of(objects, commit.id)?;
            has_own |= !below.contains_key(&identity);
            here.entry(identity).or_default().push(commit);
        }
        for (identity, namesakes) in here {
            let twins = below.get(&identity).map(Vec::as_slice);
            if let (&[commit], Some(&[(twin, lower)])) = (namesakes.as_slice(), twins)
                && lower < index
                // A layer that holds both commits holds two different ones.
                && !stack.graph.has(twin.id, layer_mark(index))
                && (same_change(objects, commit, twin)?
                    || is_version(objects, twin, commit, has_own)?
                        && !amended_here(objects, &losses[index], &identity, commit)?)
                && is_no_newer(objects, [&losses[lower], &losses[index]], commit, twin)?
            {
                superseded.insert(commit.id);
            } else {
                below
                    .entry(identity)
                    .or_default()
                    .extend(namesakes.into_iter().map(|it| (it, index)));
            }
        }
    }
    Ok(())
}

/// The trunk's commits that a layer with no past in its reflog works on, each with that layer, and that a layer
/// above it holds in another version. They may be the lower one's, which it amended before they landed.
fn landed_beneath(
    objects: &mut Objects<'_>,
    stack: &Stack<'_>,
) -> Result<Vec<(Rc<Commit>, usize)>> {
    // The lowest layer comes last, and so has the commit.
    let mut found = BTreeMap::new();
    for (lower, layer) in stack.layers.iter().enumerate().rev().skip(1) {
        if layer.reflog.tips.len() > 1 || stack.commits[lower].is_empty() {
            continue;
        }
        let mut above = HashMap::new();
        for commit in stack.commits[lower + 1..].iter().flatten() {
            above.insert(Identity::of(objects, commit.id)?, commit);
        }
        let both = TRUNK | layer_mark(lower);
        let uppers = (lower + 1..stack.layers.len()).fold(0, |all, at| all | layer_mark(at));
        for landed in stack.graph.select(|marks| marks & both == both && marks & uppers != uppers) {
            let Some(other) = above.get(&Identity::of(objects, landed.id)?) else { continue };
            let mut is_worked_on = false;
            for own in &stack.commits[lower] {
                is_worked_on = is_worked_on || share_a_file(objects, own, landed)?;
            }
            if is_worked_on && !same_change(objects, other, landed)? {
                found.insert(landed.id, (landed.clone(), lower));
            }
        }
    }
    Ok(found.into_values().collect())
}

/// A script gives different commits one author, second and subject, so the changes must show it too.
/// `has_own` is whether the layer of `commit` has a commit with no namesake beneath it.
fn is_version(
    objects: &mut Objects<'_>,
    twin: &Commit,
    commit: &Commit,
    has_own: bool,
) -> Result<bool> {
    if !objects.settings().has_real_dates {
        return share_a_file(objects, twin, commit);
    }
    // A layer of nothing but namesakes is as likely to be the script's next branch.
    Ok(has_own && overlap(objects, twin, commit)?)
}

/// Whether the change in `commit` had been made by the time of `twin`. A later commit may hold a fix
/// that was folded into it, unless it only repeats an earlier one.
fn is_no_newer(
    objects: &mut Objects<'_>,
    losses: [&[Loss]; 2],
    commit: &Commit,
    twin: &Commit,
) -> Result<bool> {
    if commit.seconds <= twin.seconds || !objects.settings().has_real_dates {
        return Ok(true);
    }
    let identity = Identity::of(objects, commit.id)?;
    let lost = losses.into_iter().flatten().flat_map(|loss| &loss.lost).map(|it| &**it);
    for earlier in [twin].into_iter().chain(lost).filter(|it| it.seconds <= twin.seconds) {
        if Identity::of(objects, earlier.id)? == identity && same_change(objects, earlier, commit)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether the upper layer's reflog shows a version of `commit` that made another change.
fn amended_here(
    objects: &mut Objects<'_>,
    losses: &[Loss],
    identity: &Identity,
    commit: &Commit,
) -> Result<bool> {
    for earlier in losses.iter().flat_map(|loss| &loss.lost) {
        if Identity::of(objects, earlier.id)? == *identity
            && !same_change(objects, earlier, commit)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}
