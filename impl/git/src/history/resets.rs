//! What a layer has given up of its copy's work, and whether a reset did that.

use std::collections::HashSet;

use super::chronology::Identity;
use super::error::Result;
use super::likeness::has_change;
use super::objects::Objects;
use super::outline::outline;
use super::restack::Examined;
use super::{History, Layer, Trunk};
use crate::{Action, CommitId, ToOid, commit_id};

/// How a layer came to lack some commits.
pub(crate) enum Loss {
    /// The move at this place in its reflog took one off.
    Reset(usize),
    /// Rebases dropped them all, which was meant.
    Rebased,
    /// They were amended or squashed away, or the reflog does not say.
    Other,
}

impl History {
    /// The commits of `copy` of which `tip` has neither a version nor the change: those of the person
    /// who works here, and those of others. What has landed does not count, nor what lies beneath
    /// a tip of another branch.
    pub(crate) fn given_up(
        &self,
        trunk: &Trunk,
        tip: CommitId,
        copy: &Layer,
        other_tips: &HashSet<CommitId>,
    ) -> Result<(Vec<CommitId>, Vec<CommitId>)> {
        let objects = &mut Objects::new(self)?;
        let held = outline(objects, &[trunk.tip], &[copy.tip])?.into_keys();
        let hidden =
            Vec::from_iter(held.filter(|it| other_tips.contains(it)).chain([trunk.tip, tip]));
        let lacking = outline(objects, &hidden, &[copy.tip])?;
        let (kept, files) = (work(objects, trunk.tip, tip)?, objects.commit(tip.oid())?.tree);
        let mut gone = Vec::new();
        for commit in Examined::read(objects, trunk, std::slice::from_ref(copy))?.own(0) {
            let (id, before) = (commit_id(commit.id), commit.parent_tree(objects)?);
            if lacking.contains_key(&id)
                && !kept.contains(&Identity::of(objects, commit.id)?)
                && (before == commit.tree || !has_change(objects, files, before, commit.tree)?)
            {
                gone.push(id);
            }
        }
        let is_mine =
            |id: &_| self.committer().is_some_and(|me| lacking[id].author.starts_with(me));
        Ok(gone.into_iter().partition(is_mine))
    }

    /// What last took a version of each of these commits off a layer. An undo only went back to how
    /// things were.
    pub(crate) fn loss(
        &self,
        trunk: CommitId,
        layer: &Layer,
        commits: Vec<CommitId>,
    ) -> Result<Loss> {
        let (objects, moves) = (&mut Objects::new(self)?, &layer.reflog.moves);
        let lacking = commits.into_iter().map(|id| Identity::of(objects, id.oid()));
        let mut lacking = lacking.collect::<Result<Vec<_>>>()?;
        let mut are_rebases = true;
        for (place, step) in moves.iter().enumerate().filter(|(_, it)| it.action != Action::Undo) {
            let is_stored = |id: CommitId| objects.exists(id.oid());
            let from =
                step.from.filter(|&it| !lacking.is_empty() && is_stored(it) && is_stored(step.to));
            let Some(from) = from else { continue };
            let (lost, count) =
                (&work(objects, trunk, from)? - &work(objects, trunk, step.to)?, lacking.len());
            lacking.retain(|it| !lost.contains(it));
            if lacking.len() == count {
                continue;
            }
            if step.action == Action::Reset && !is_squash(objects, trunk, layer, (place, from))? {
                return Ok(Loss::Reset(place));
            }
            are_rebases &= matches!(step.action, Action::Rebase | Action::UpdateRefs);
        }
        Ok(if are_rebases && lacking.is_empty() { Loss::Rebased } else { Loss::Other })
    }
}

/// Whether the reset at `place` in a layer's reflog was followed by a commit with the files of `from`,
/// as after `git reset --soft`, and no later reset has lost that commit.
fn is_squash(
    objects: &mut Objects<'_>,
    trunk: CommitId,
    layer: &Layer,
    (place, from): (usize, CommitId),
) -> Result<bool> {
    let later = &layer.reflog.moves[..place];
    let mut tree = |id: CommitId| objects.commit(id.oid()).ok().map(|it| it.tree);
    let old = tree(from);
    let squash = later.iter().position(|it| it.action.makes_a_commit() && tree(it.to) == old);
    let Some(squash) = squash else { return Ok(false) };
    Ok(later[..squash].iter().all(|it| it.action != Action::Reset)
        || work(objects, trunk, layer.tip)?
            .contains(&Identity::of(objects, later[squash].to.oid())?))
}

/// The commits that `tip` has and `trunk` lacks.
fn work(objects: &mut Objects<'_>, trunk: CommitId, tip: CommitId) -> Result<HashSet<Identity>> {
    let commits = outline(objects, &[trunk], &[tip])?.into_values();
    Ok(commits.map(|it| Identity { author: it.author, subject: it.subject }).collect())
}
