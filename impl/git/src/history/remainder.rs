//! Finds a layer whose copy was deleted after only a part of its work had landed. Someone may have
//! taken the rest out of the copy first, and nothing here need show that.

use std::rc::Rc;

use stackwright_node::Deleted;

use super::chronology::{Identity, made_on};
use super::commit::Commit;
use super::error::Result;
use super::graph::reaches;
use super::likeness::Share;
use super::objects::Objects;
use super::restack::Examined;
use super::{Cause, Layer, outline};
use crate::{CommitId, ToOid};

/// Whether `trunk` has some of the work that the `layer` at `height` had published, and lacks some that a
/// rebase would keep without asking.
pub(super) fn is_left(
    objects: &mut Objects<'_>,
    trunk: CommitId,
    layer: &Layer,
    (ours, height): (&Examined<'_>, usize),
    deleted: Deleted,
) -> Result<bool> {
    let (files, mut shares) = (objects.commit(trunk.oid())?.tree, Vec::new());
    let held = ours.held(height);
    for commit in held.iter().filter(|it| !it.is_merge()) {
        let share = match ours.causes().get(&commit.id) {
            Some(Cause::Landed { reverted: false }) => Share { has_some: true, lacks_some: false },
            Some(_) => continue,
            None => {
                let before = commit.parent_tree(objects)?;
                Share::of(objects, files, (before, commit.tree))?
            }
        };
        shares.push((commit.id, share));
    }
    let last_landed = shares.iter().rposition(|(_, it)| it.has_some);
    let mut has_rest = false;
    match deleted {
        // Any later commit may have been made since.
        Deleted::Pruned => {
            has_rest = last_landed.is_some_and(|at| shares[..=at].iter().any(|it| it.1.lacks_some));
        }
        Deleted::At(_)
            if last_landed.is_none() && !is_merged_in_part(objects, trunk, layer, held)? => {}
        Deleted::At(copy) => {
            let others = outline::outline(objects, &[ours.tip(height)], &[copy])?;
            for &(id, _) in shares.iter().filter(|(_, it)| it.lacks_some) {
                let author = Identity::of(objects, id)?.author;
                has_rest |= others.values().any(|it| it.author == author)
                    || reaches(objects, copy.oid(), id)?;
            }
        }
    }
    Ok(has_rest && !ours.adds_nothing(objects, height, trunk.oid())?)
}

/// Whether `trunk` holds the commit beneath a layer's `held` ones, and that was written on the layer.
fn is_merged_in_part(
    objects: &mut Objects<'_>,
    trunk: CommitId,
    layer: &Layer,
    held: &[Rc<Commit>],
) -> Result<bool> {
    let Some(&fork) = held.first().and_then(|it| it.parents.first()) else { return Ok(false) };
    let identity = Identity::of(objects, fork)?;
    for id in made_on(objects, layer) {
        if Identity::of(objects, id)? == identity {
            return reaches(objects, trunk.oid(), fork);
        }
    }
    Ok(false)
}
