//! Names the commits of which a restack made no copy, from its old and new tips.

use std::rc::Rc;

use git2::Oid;

use super::commit::{Commit, Description};
use super::error::Result;
use super::foreign::Causes;
use super::likeness::{same_change, share_a_file};
use super::objects::Objects;
use super::restack::Stack;
use super::{Cause, Dropped, Layer, Reason, Trunk, foreign};
use crate::{CommitId, Reflog, ToOid, commit_id};

pub(super) fn list(
    objects: &mut Objects<'_>,
    trunk: &Trunk,
    layers: &[Layer],
    new_tips: &[CommitId],
    causes: Option<Causes>,
) -> Result<Vec<Dropped>> {
    let new_layers = new_tips.iter().map(|&tip| Layer { tip, reflog: Reflog::default() });
    let new_layers = Vec::from_iter(new_layers);
    let (old, _) = Stack::read(objects, trunk.tip.oid(), layers)?;
    let (new, _) = Stack::read(objects, trunk.tip.oid(), &new_layers)?;
    // A restack makes at most one copy of a commit, and no other commit.
    let is_shorter = |index: usize| {
        layers[index].tip != new_tips[index] && new.commits[index].len() < old.commits[index].len()
    };
    let shorter =
        Vec::from_iter((0..layers.len().min(new_tips.len())).filter(|&it| is_shorter(it)));
    if shorter.is_empty() {
        return Ok(Vec::new());
    }
    let causes = match causes {
        Some(known) => known,
        None => foreign::find(objects, trunk, &old, None)?.causes,
    };
    let mut dropped = Vec::new();
    for index in shorter {
        dropped.extend(of_layer(
            objects,
            index,
            (&old.commits[index], &new.commits[index]),
            &causes,
        )?);
    }
    Ok(dropped)
}

/// Those of a layer's commits `before` that have no copy among its commits `after`.
pub(super) fn of_layer(
    objects: &mut Objects<'_>,
    index: usize,
    (before, after): (&[Rc<Commit>], &[Rc<Commit>]),
    causes: &Causes,
) -> Result<Vec<Dropped>> {
    let mut dropped = Vec::new();
    let own = before.iter().filter(|commit| !causes.contains_key(&commit.id));
    let kept = match originals(objects, &Vec::from_iter(own.cloned()), after)? {
        kept if kept.len() == after.len() => kept,
        // The evidence has changed since the restack, as after a fetch.
        _ => originals(objects, before, after)?,
    };
    for commit in before.iter().filter(|commit| !kept.contains(&commit.id)) {
        let reason = match causes.get(&commit.id) {
            Some(&cause) if cause != Cause::Unclear => Reason::Foreign(cause),
            Some(_) | None if commit.is_merge() => Reason::Merge,
            Some(_) | None => Reason::Empty,
        };
        let subject = foreign::subject(objects, commit.id)?;
        dropped.push(Dropped { index, commit: commit_id(commit.id), subject, reason });
    }
    Ok(dropped)
}

/// The commits of `old` that `copies` were made from. A copy keeps its original's author line,
/// message and place in the order.
fn originals(
    objects: &mut Objects<'_>,
    old: &[Rc<Commit>],
    copies: &[Rc<Commit>],
) -> Result<Vec<Oid>> {
    let mut described = |commits: &[Rc<Commit>]| -> Result<Vec<_>> {
        let read =
            |it: &Rc<Commit>| Description::read(objects, it.id).map(|it| (it.author, it.message));
        commits.iter().map(read).collect()
    };
    let (old_texts, new_texts) = (described(old)?, described(copies)?);
    let (mut originals, mut start) = (Vec::new(), 0);
    for (position, (copy, text)) in copies.iter().zip(&new_texts).enumerate() {
        // The later copies need originals too.
        let end = (old.len() + position + 1).saturating_sub(copies.len());
        let alike = Vec::from_iter((start..end).filter(|&at| old_texts[at] == *text));
        let mut best = alike.first().map(|&at| (at, 0));
        // A script gives different commits one author, second and message.
        for &at in alike.iter().filter(|_| alike.len() > 1) {
            let likeness = u8::from(share_a_file(objects, copy, &old[at])?)
                + 2 * u8::from(same_change(objects, &old[at], copy)?);
            if best.is_some_and(|(_, best)| likeness > best) {
                best = Some((at, likeness));
            }
            if likeness > 1 {
                break;
            }
        }
        if let Some((at, _)) = best {
            originals.push(old[at].id);
            start = at + 1;
        }
    }
    Ok(originals)
}
