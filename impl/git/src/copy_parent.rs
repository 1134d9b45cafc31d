//! Finds which layer a branch's copy on a remote sits on, after a teammate has rebased it.

use std::collections::HashSet;
use std::iter::successors;

use stackwright_node::{CommitId, PortError};

use crate::history::{Branch, Conflict, ConflictKind, Layer, Summary, Trunk};
use crate::{Libgit2, OwnRefs, Reflog};

/// How a copy stands to a layer that it sat on.
enum Relation {
    On,
    Off,
    /// It has that layer's work under another name: it may sit on a squash of that, or have been made
    /// to stand alone.
    Unclear,
}

/// A commit's author, date and subject, which its copies keep.
type Name = (Vec<u8>, Vec<u8>);

fn name(commit: &Summary) -> Name {
    (commit.author.clone(), commit.subject.clone())
}

fn copy_of(branch: &Branch) -> Option<CommitId> {
    branch.theirs.as_ref().or(branch.agreed.as_ref()).map(|it| it.tip)
}

fn without_reflog(tip: CommitId) -> Layer {
    Layer { tip, reflog: Reflog::default() }
}

impl<R: OwnRefs> Libgit2<R> {
    /// Takes a branch off those of the `lower` layers that its copy has been moved off. False if only
    /// a person can say where it belongs.
    pub(crate) fn follow_copy(
        &self,
        trunk: &Trunk,
        branch: &mut Branch,
        lower: &[Branch],
    ) -> Result<bool, PortError> {
        let (Some(theirs), Some(agreed)) = (&branch.theirs, &branch.agreed) else {
            return Ok(true);
        };
        let tips = [theirs.tip, agreed.tip];
        while let Some(parent) = branch.place.goes_on {
            match self.relation(trunk, tips, lower, parent)? {
                Relation::On => return Ok(!self.has_left_out(trunk, tips, &lower[parent])?),
                Relation::Off => branch.place.goes_on = lower[parent].place.was_on,
                Relation::Unclear => return Ok(false),
            }
        }
        Ok(true)
    }

    /// The names of the commits that these tips have and the trunk lacks.
    fn work(&self, trunk: &Trunk, tips: &[CommitId]) -> Result<HashSet<Name>, PortError> {
        Ok(self.history.outline(&[trunk.tip], tips)?.values().map(name).collect())
    }

    /// Whether a copy has lost some of the work beneath it, which its `parent` still has on both sides.
    /// To put the branch on that parent would bring the work back.
    fn has_left_out(
        &self,
        trunk: &Trunk,
        [theirs, agreed]: [CommitId; 2],
        parent: &Branch,
    ) -> Result<bool, PortError> {
        let (ours, copy) = (parent.ours.tip, copy_of(parent).unwrap_or(parent.ours.tip));
        if self.holds(theirs, agreed) || self.holds(theirs, copy) {
            return Ok(false);
        }
        let kept = self.history.outline(&[trunk.tip], &[theirs])?;
        let names = HashSet::<_>::from_iter(kept.values().map(name));
        let mut lost = self.history.outline(&[trunk.tip], &[agreed])?;
        lost.retain(|_, it| it.parents.len() == 1 && !names.contains(&name(it)));
        if !lost.is_empty() {
            for landed in self.history.foreign(trunk, &[without_reflog(agreed)])? {
                lost.remove(&landed.commit);
            }
        }
        let sides = [(ours, self.work(trunk, &[ours])?), (copy, self.work(trunk, &[copy])?)];
        'lost: for (&commit, summary) in &lost {
            // A squash has it under another name.
            let has_change = |tip| self.history.has_all_of(tip, commit, commit);
            for (tip, work) in &sides {
                if !work.contains(&name(summary)) && !has_change(*tip)? {
                    continue 'lost;
                }
            }
            for &id in kept.keys() {
                if has_change(id)? {
                    continue 'lost;
                }
            }
            let is_pending = match self.adds_to_trunk(trunk, summary.parents[0], commit)? {
                Some(adds) => adds,
                // If it conflicts with the copy too, it was skipped in a rebase, and a person will meet it here.
                None => self.history.has_none_of(theirs, commit, commit)?,
            };
            if is_pending {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether work in `lower[parent]` that conflicts with the trunk may have landed in another version:
    /// the copy of that layer, or of one beneath it, has been deleted or has landed.
    fn may_have_landed(
        &self,
        trunk: &Trunk,
        lower: &[Branch],
        parent: usize,
    ) -> Result<bool, PortError> {
        for layer in successors(Some(&lower[parent]), |it| Some(&lower[it.place.was_on?])) {
            let adds = |tip| self.adds_to_trunk(trunk, trunk.tip, tip);
            if layer.deleted.is_some() || copy_of(layer).map(adds).transpose()? == Some(Some(false))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether anything is left of the commits after `start` up to `tip`, on the trunk. `None` if they
    /// conflict there.
    fn adds_to_trunk(
        &self,
        trunk: &Trunk,
        start: CommitId,
        tip: CommitId,
    ) -> Result<Option<bool>, PortError> {
        let stack = [start, tip].map(without_reflog);
        Ok(match self.history.preview(trunk, &stack, 0)? {
            Ok(new) => Some(new[0] != new[1]),
            // Beneath them is only what the trunk has lost, which is no layer by itself.
            Err(Conflict { index: 0, kind: ConflictKind::Unclear, .. }) => {
                self.adds_to_trunk(trunk, trunk.tip, tip)?
            }
            Err(Conflict { kind: ConflictKind::Unclear, .. }) => Some(false),
            Err(_) => None,
        })
    }

    /// How a copy that has gone from `agreed` to `theirs` stands to `lower[parent]`.
    fn relation(
        &self,
        trunk @ &Trunk { tip: onto, .. }: &Trunk,
        [theirs, agreed]: [CommitId; 2],
        lower: &[Branch],
        parent: usize,
    ) -> Result<Relation, PortError> {
        let tips = |it: &Branch| {
            Vec::from_iter(
                [Some(&it.ours), it.theirs.as_ref(), it.agreed.as_ref()]
                    .into_iter()
                    .flatten()
                    .map(|it| it.tip),
            )
        };
        let work = |tips: &[CommitId]| self.work(trunk, tips);
        // The parent may itself have been moved off a layer, whose work it still holds here.
        let below = lower[parent].place.was_on.map(|at| &lower[at]);
        let mut beneath = below.map(tips).unwrap_or_default();
        // With no copy, only its reflog shows what that layer was when the others were published.
        if let Some(below) = below.filter(|it| it.agreed.is_none()) {
            beneath.extend(below.ours.reflog.tips.iter().filter(|&&it| self.holds(it, it)));
        }
        let own = &work(&tips(&lower[parent]))? - &work(&beneath)?;
        let mut had = self.history.outline(&[onto], &[agreed])?;
        // After a swap here, the parent's copy still holds this layer's own commits.
        let kept = &own & &work(&[lower[parent].ours.tip])?;
        had.retain(|_, it| kept.contains(&name(it)));
        let line = self.history.lines(&[onto], &[agreed])?;
        let line = Vec::from_iter(line.into_iter().skip_while(|it| !had.contains_key(it)));
        let (run, rest) = line.split_at(line.iter().take_while(|it| had.contains_key(it)).count());
        let (&[tip, .., first] | &[tip @ first]) = run else { return Ok(Relation::On) };
        // The parent's copy may have been rewritten beneath it, and then put back.
        let former = lower[parent].agreed.iter().flat_map(|it| &it.reflog.tips).copied();
        let is_its_own = |&tip: &_| beneath.iter().chain([&onto]).all(|&it| !self.holds(it, tip));
        let has_left = own.is_disjoint(&work(&[theirs])?)
            && !former.filter(|&it| self.holds(theirs, it)).any(|it| is_its_own(&it));
        if !has_left && lower[parent].agreed.is_some() {
            return Ok(Relation::On);
        }
        // A copy also loses that layer's commits when they have landed, and it is rebased.
        let start = rest.first().copied().unwrap_or(onto);
        let has_a_version = || {
            let news = self.history.outline(&[agreed], &[onto])?;
            Ok::<_, PortError>(news.values().any(|it| kept.contains(&name(it))))
        };
        Ok(match (self.adds_to_trunk(trunk, start, tip)?, lower[parent].place.goes_on) {
            // The two may have left a lower layer together.
            (Some(false), Some(below)) => self.relation(trunk, [theirs, agreed], lower, below)?,
            (Some(false), None) => Relation::On,
            _ if !has_left => Relation::On,
            (None, _)
                if self.history.has_some_of(onto, first, tip)?
                    || has_a_version()?
                    || self.may_have_landed(trunk, lower, parent)? =>
            {
                Relation::On
            }
            _ if self.history.has_all_of(theirs, first, tip)? => Relation::Unclear,
            _ => Relation::Off,
        })
    }
}
