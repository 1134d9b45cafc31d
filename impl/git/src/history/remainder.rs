//! Finds a layer whose copy was deleted after only a part of its work had landed. Someone may have
//! taken the rest out of the copy first, and nothing here need show that.

use std::collections::HashSet;

use git2::Oid;
use stackwright_node::Deleted;

use super::Cause;
use super::chronology::{Identity, made_on};
use super::error::Result;
use super::graph::reaches;
use super::likeness::Share;
use super::objects::Objects;
use super::outline::outline;
use super::restack::Examined;
use crate::{CommitId, ToOid, commit_id};

/// How many commits others may have added to a layer above the last that was written here.
const MOST_OF_OTHERS: usize = 20;

/// Whether `trunk` has some of the work that the layer at `height` had published, and lacks some that a
/// rebase would keep without asking.
pub(super) fn is_left(
    objects: &mut Objects<'_>,
    trunk: CommitId,
    (ours, height): (&Examined<'_>, usize),
    deleted: Deleted,
) -> Result<bool> {
    let shares = shares(objects, trunk, ours, height)?;
    let last_landed = shares.iter().rposition(|(_, it)| it.has_some);
    let has_rest = match deleted {
        // Any later commit may have been made since.
        Deleted::Pruned => {
            last_landed.is_some_and(|at| shares[..=at].iter().any(|(_, it)| it.lacks_some))
        }
        Deleted::At(copy) => {
            let rest = shares.iter().filter(|(_, it)| it.lacks_some).map(|&(id, _)| id);
            (last_landed.is_some() || is_merged_in_part(objects, trunk, ours, height)?)
                && has_any(objects, copy, ours.tip(height), rest)?
        }
    };
    Ok(has_rest && !ours.adds_nothing(objects, height, trunk.oid())?)
}

/// A layer's own commits, parents first, each with how much of it the trunk has.
fn shares(
    objects: &mut Objects<'_>,
    trunk: CommitId,
    ours: &Examined<'_>,
    height: usize,
) -> Result<Vec<(Oid, Share)>> {
    // An old version of a lower layer's commit may have landed too.
    let former = ours.layers()[..height].iter().flat_map(|it| &it.reflog.tips);
    let former = Vec::from_iter(former.copied().filter(|it| objects.exists(it.oid())));
    let lower = outline(objects, &[trunk], &former)?;
    let (files, mut shares) = (objects.commit(trunk.oid())?.tree, Vec::new());
    for commit in ours.held(height).iter().filter(|it| !it.is_merge()) {
        let share = match ours.causes().get(&commit.id) {
            Some(Cause::Landed { reverted: false })
                if !lower.contains_key(&commit_id(commit.id)) =>
            {
                Share { has_some: true, lacks_some: false }
            }
            Some(_) => continue,
            None => {
                let before = commit.parent_tree(objects)?;
                Share::of(objects, files, (before, commit.tree))?
            }
        };
        shares.push((commit.id, share));
    }
    Ok(shares)
}

/// Whether a `copy` has a version of one of these commits of the branch at `tip`.
fn has_any(
    objects: &mut Objects<'_>,
    copy: CommitId,
    tip: CommitId,
    commits: impl Iterator<Item = Oid>,
) -> Result<bool> {
    let published = outline(objects, &[tip], &[copy])?.into_values();
    let authors = HashSet::<_>::from_iter(published.map(|it| it.author));
    for id in commits {
        if authors.contains(&Identity::of(objects, id)?.author) || reaches(objects, copy.oid(), id)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether the trunk holds a commit that was written on a layer, just beneath those that it lacks.
fn is_merged_in_part(
    objects: &mut Objects<'_>,
    trunk: CommitId,
    ours: &Examined<'_>,
    height: usize,
) -> Result<bool> {
    let layer = &ours.layers()[height];
    let made = made_on(objects, layer).into_iter().map(|id| Ok(Identity::of(objects, id)?.author));
    let made = made.collect::<Result<HashSet<_>>>()?;
    let mut commit = ours.held(height).first().cloned();
    for _ in 0..=MOST_OF_OTHERS {
        let beneath = commit.filter(|it| !objects.is_shallow(it.id));
        let Some(id) = beneath.and_then(|it| it.parents.first().copied()) else { break };
        if made.contains(&Identity::of(objects, id)?.author) {
            return reaches(objects, trunk.oid(), id);
        }
        commit = Some(objects.commit(id)?);
    }
    Ok(false)
}
