//! Pairs the commits of a stack with the copies that a restack made of them.

use std::rc::Rc;

use git2::Oid;

use super::Layer;
use super::commit::{Commit, Description};
use super::error::Result;
use super::objects::Objects;
use super::restack::{Stack, TRUNK, layer_mark};
use crate::{CommitId, Reflog, ToOid, commit_id};

pub(super) fn pairs(
    objects: &mut Objects<'_>,
    trunk: Oid,
    old_tips: &[CommitId],
    new_tips: &[CommitId],
) -> Result<Vec<(CommitId, CommitId)>> {
    let (old, new) = (by_layer(objects, trunk, old_tips)?, by_layer(objects, trunk, new_tips)?);
    let mut kept = |id| Description::read(objects, id).map(|found| (found.author, found.message));
    let mut pairs = Vec::new();
    // A restack keeps each commit's author line, message and place in the order. The search runs
    // from the top, because a layer may begin with old versions of a lower layer's commits.
    for (old, new) in old.iter().zip(&new).rev() {
        let mut unpaired = old.as_slice();
        for copy in new.iter().rev() {
            let wanted = kept(copy.id)?;
            for (position, original) in unpaired.iter().enumerate().rev() {
                if kept(original.id)? == wanted {
                    if original.id != copy.id {
                        pairs.push((commit_id(original.id), commit_id(copy.id)));
                    }
                    unpaired = &unpaired[..position];
                    break;
                }
            }
        }
    }
    pairs.reverse();
    Ok(pairs)
}

/// Each tip's own commits. Before a move, a layer may have been built on one that is listed after it.
fn by_layer(
    objects: &mut Objects<'_>,
    trunk: Oid,
    tips: &[CommitId],
) -> Result<Vec<Vec<Rc<Commit>>>> {
    let layers = Vec::from_iter(tips.iter().map(|&tip| Layer { tip, reflog: Reflog::default() }));
    let (Stack { graph, mut commits, .. }, _) = Stack::read(objects, trunk, &layers)?;
    for (index, tip) in tips.iter().enumerate() {
        let is_beneath =
            |&at: &usize| tips[at] != *tip && graph.has(tips[at].oid(), layer_mark(index));
        let later = (index + 1..tips.len()).filter(is_beneath);
        let lower =
            (0..index).filter(|&at| !graph.has(tip.oid(), layer_mark(at)) || tips[at] == *tip);
        commits[index] =
            graph.range(tip.oid(), lower.chain(later).fold(TRUNK, |all, at| all | layer_mark(at)));
    }
    Ok(commits)
}
