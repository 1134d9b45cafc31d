//! Pairs the commits of a stack with the copies that a restack made of them.

use git2::Oid;

use super::Layer;
use super::commit::Description;
use super::error::Result;
use super::objects::Objects;
use super::restack::Stack;
use crate::{CommitId, Reflog, commit_id};

pub(super) fn pairs(
    objects: &mut Objects<'_>,
    trunk: Oid,
    old_tips: &[CommitId],
    new_tips: &[CommitId],
) -> Result<Vec<(CommitId, CommitId)>> {
    let mut commits_by_layer = |tips: &[CommitId]| {
        let layers = tips.iter().map(|&tip| Layer { tip, reflog: Reflog::default() });
        Stack::read(objects, trunk, &Vec::from_iter(layers)).map(|(stack, _)| stack.commits)
    };
    let (old, new) = (commits_by_layer(old_tips)?, commits_by_layer(new_tips)?);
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
