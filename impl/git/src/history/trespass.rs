//! Finds commits in a layer's copy on a remote that may be no work of that layer's.

use std::collections::HashSet;
use std::rc::Rc;

use super::Cause;
use super::arrange::{Branch, line};
use super::commit::Commit;
use super::error::Result;
use super::graph::reaches;
use super::likeness::overlap;
use super::objects::Objects;
use super::restack::Examined;
use super::taking_in::{has_version, lacking};
use crate::ToOid;

/// Whether layer `index` would take in a commit that may be the trunk's or another layer's. `wanted`
/// has the commits that each layer is to have.
pub(super) fn is_in_copy(
    objects: &mut Objects<'_>,
    (branches, wanted): (&[Branch], &[Vec<Rc<Commit>>]),
    index: usize,
    ([ours, theirs, agreed], height): (&[Examined<'_>; 3], usize),
) -> Result<bool> {
    let own = ours.own(height);
    let held = HashSet::<_>::from_iter(own.iter().map(|it| it.id));
    let new = Vec::from_iter(wanted[index].iter().filter(|it| !held.contains(&it.id)));
    // A copy with nothing but the trunk's commits may have been reset to save them.
    let is_unclear = |it: &&Rc<Commit>| theirs.causes().get(&it.id) == Some(&Cause::Unclear);
    if !own.is_empty() && new.iter().any(is_unclear)
        || is_in_another_copy(objects, branches, index, &new)?
    {
        return Ok(true);
    }
    let new = HashSet::<_>::from_iter(new.iter().map(|it| it.id));
    let mut copy = theirs.own(height);
    copy.retain(|it| held.contains(&it.id) || new.contains(&it.id));
    // A commit of another stack's was picked on purpose, unless that one's copy has changed too.
    let beneath = line(index, |at| branches[at].place.was_on);
    let counts = |&at: &usize| {
        !is_at_or_above(branches, at, index)
            && !branches[at].is_gone()
            && (beneath.contains(&at) || branches[at].theirs.is_some() || branches[index].is_redone)
    };
    let mut others = Vec::new();
    for at in (0..branches.len()).filter(counts) {
        // What follows a lower layer's present copy was put there on purpose.
        let lower = branches[at].theirs.as_ref().or(branches[at].agreed.as_ref());
        let lower = lower.filter(|_| beneath.contains(&at)).map(|it| it.tip.oid());
        if !lower.map_or(Ok(false), |tip| reaches(objects, theirs.tip(height).oid(), tip))? {
            others.extend(wanted[at].iter().cloned());
        }
    }
    let known = [own, agreed.own(height)].concat();
    Ok(sits_on_an_upper_layer(objects, (branches, wanted), index, &copy, &known)?
        || sits_on(objects, &copy, &known, &others)?)
}

/// Whether a `copy` has, beneath the layer's `known` work, that of a layer which a swap here has put above.
fn sits_on_an_upper_layer(
    objects: &mut Objects<'_>,
    (branches, wanted): (&[Branch], &[Vec<Rc<Commit>>]),
    index: usize,
    copy: &[Rc<Commit>],
    known: &[Rc<Commit>],
) -> Result<bool> {
    let Some(lowest) = copy.first().filter(|_| !known.is_empty()) else { return Ok(false) };
    let mut first_known = None;
    for commit in copy {
        if is_known(objects, known, commit)? {
            first_known = Some(commit.id);
            break;
        }
    }
    if first_known == Some(lowest.id) {
        return Ok(false);
    }
    for at in (0..branches.len()).filter(|&at| at != index && is_at_or_above(branches, at, index)) {
        // What that layer's copy has gained is not yet among the commits that it is to have.
        let is_beneath = match (&branches[at].theirs, first_known) {
            (Some(upper), Some(own)) => {
                reaches(objects, upper.tip.oid(), lowest.id)?
                    && !reaches(objects, upper.tip.oid(), own)?
            }
            _ => false,
        };
        if is_beneath || has_version(objects, &wanted[at], lowest)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Once the trunk has renamed a commit's files, only its change shows a copy.
fn is_known(objects: &mut Objects<'_>, known: &[Rc<Commit>], commit: &Rc<Commit>) -> Result<bool> {
    Ok(has_version(objects, known, commit)?
        || lacking(objects, known, std::slice::from_ref(commit))?.is_empty())
}

fn is_at_or_above(branches: &[Branch], upper: usize, lower: usize) -> bool {
    line(upper, |at| branches[at].place.was_on).contains(&lower)
}

/// Whether another layer's copy has one of the `new` commits, as when this one sits on it on the remote
/// and not here. A layer above may have been merged down.
fn is_in_another_copy(
    objects: &mut Objects<'_>,
    branches: &[Branch],
    index: usize,
    new: &[&Rc<Commit>],
) -> Result<bool> {
    let ids = HashSet::<_>::from_iter(new.iter().map(|it| it.id));
    // Whatever reaches a new commit reaches one of these.
    let lowest =
        Vec::from_iter(new.iter().filter(|it| !it.parents.iter().any(|it| ids.contains(it))));
    let is_beside = |&at: &usize| !is_at_or_above(branches, at, index);
    let others = (0..branches.len()).filter(is_beside).map(|at| &branches[at]);
    let agreed = |it: &Branch| it.agreed.as_ref().map(|it| it.tip.oid());
    for other in others {
        let Some(copy) = other.theirs.as_ref().or(other.agreed.as_ref()) else { continue };
        // A copy that sat on this one is bound to reach what this one has gained.
        if let (Some(upper), Some(lower)) = (agreed(other), agreed(&branches[index]))
            && upper != lower
            && !ids.contains(&copy.tip.oid())
            && reaches(objects, upper, lower)?
        {
            continue;
        }
        for commit in &lowest {
            if reaches(objects, copy.tip.oid(), commit.id)? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Whether a `copy` has, beneath the layer's `known` work, a version of one of `others`. It was then
/// rebased on a tip that the other layer's copy has left since, perhaps between two fetches.
fn sits_on(
    objects: &mut Objects<'_>,
    copy: &[Rc<Commit>],
    known: &[Rc<Commit>],
    others: &[Rc<Commit>],
) -> Result<bool> {
    if known.is_empty() || others.is_empty() {
        return Ok(false);
    }
    let mut beneath = Vec::new();
    for commit in copy {
        if is_known(objects, known, commit)? {
            // A squash under a new name and date shows only in its lines.
            for new in beneath {
                for other in others {
                    if other.parent_tree(objects)? != other.tree && overlap(objects, new, other)? {
                        return Ok(true);
                    }
                }
            }
            return Ok(false);
        } else if beneath.is_empty() && has_version(objects, others, commit)? {
            return Ok(true);
        }
        beneath.push(commit);
    }
    Ok(false)
}
