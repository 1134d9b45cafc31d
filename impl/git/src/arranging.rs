//! Gathers what the reflogs say of the branches that are to be rebuilt, and of their copies.

use std::collections::HashSet;

use stackwright_node::{Arranging, CommitId, Obstacle, PortError, branch_ref};

use crate::history::{Branch, Layer, Trunk};
use crate::{Libgit2, OwnRefs, Reflog};

impl<R: OwnRefs> Libgit2<R> {
    pub(crate) fn branches(
        &self,
        trunk: &Trunk,
        layers: &[Arranging],
    ) -> Result<Result<Vec<Branch>, Obstacle>, PortError> {
        let mut branches = Vec::new();
        for (index, Arranging { branch, tip, place, theirs, is_gone }) in layers.iter().enumerate()
        {
            let ours = Layer { tip: *tip, reflog: self.refs.reflog(&branch_ref(branch))? };
            let mut branch = Branch {
                ours,
                place: *place,
                theirs: None,
                agreed: None,
                is_gone: *is_gone,
                is_redone: false,
            };
            if let Some(theirs) = theirs {
                let reflog = self.refs.reflog(&theirs.tracking)?;
                let agreed = self.agreed(trunk, &branch.ours, theirs, &reflog)?;
                // Whoever has rolled a copy back by hand may or may not want the same here.
                let Some(agreed) = agreed.filter(|&it| !reflog.has_rolled_back(it)) else {
                    return Ok(Err(Obstacle::Diverged(index)));
                };
                // After a swap here, what the copy has lost would pass for the lower layer's.
                let mut beneath =
                    std::iter::successors(place.was_on, |&at| layers[at].place.was_on);
                let has_it = |at: usize| {
                    // With no commit of its own, a copy is at a tip of the lower one's.
                    let lower: &Branch = &branches[at];
                    layers[at]
                        .theirs
                        .as_ref()
                        .is_some_and(|it| it.tip != agreed && self.holds(it.tip, agreed))
                        && lower.agreed.iter().all(|it| !it.reflog.tips.contains(&agreed))
                };
                if !self.holds(theirs.tip, agreed)
                    && beneath.any(has_it)
                    && self.history.lacks_an_edit(trunk, [*tip, theirs.tip, agreed])?
                {
                    return Ok(Err(Obstacle::Diverged(index)));
                }
                branch.is_redone = theirs.undos.iter().any(|it| self.holds(theirs.tip, it.0));
                let layer = |tip| Layer { tip, reflog: reflog.clone() };
                (branch.theirs, branch.agreed) =
                    ((agreed != theirs.tip).then(|| layer(theirs.tip)), Some(layer(agreed)));
                while let Some(parent) = branch.place.goes_on {
                    match self.was_moved_off(trunk, &branch, &branches, parent)? {
                        Some(true) => branch.place.goes_on = branches[parent].place.was_on,
                        Some(false) => break,
                        None => return Ok(Err(Obstacle::Diverged(index))),
                    }
                }
            }
            branches.push(branch);
        }
        Ok(Ok(branches))
    }

    /// Whether someone has taken a branch's copy off the layer that it sat on. `None` if it has that
    /// layer's work under another name: it may sit on a squash of that, or have been made to stand alone.
    fn was_moved_off(
        &self,
        trunk @ &Trunk { tip: onto, .. }: &Trunk,
        branch: &Branch,
        lower: &[Branch],
        parent: usize,
    ) -> Result<Option<bool>, PortError> {
        let (Some(theirs), Some(agreed)) = (&branch.theirs, &branch.agreed) else {
            return Ok(Some(false));
        };
        let tips = |it: &Branch| {
            Vec::from_iter(
                [Some(&it.ours), it.theirs.as_ref(), it.agreed.as_ref()]
                    .into_iter()
                    .flatten()
                    .map(|it| it.tip),
            )
        };
        let work = |tips: &[CommitId]| {
            let commits = self.history.outline(&[onto], tips)?.into_values();
            Ok::<_, PortError>(HashSet::<_>::from_iter(commits.map(|it| (it.author, it.subject))))
        };
        // The parent may itself have been moved off a layer, whose work it still holds here.
        let below = lower[parent].place.was_on.map(|at| &lower[at]);
        let mut beneath = below.map(tips).unwrap_or_default();
        // With no copy, only its reflog shows what that layer was when the others were published.
        if let Some(below) = below.filter(|it| it.agreed.is_none()) {
            beneath.extend(below.ours.reflog.tips.iter().filter(|&&it| self.holds(it, it)));
        }
        let own = &work(&tips(&lower[parent]))? - &work(&beneath)?;
        let mut had = self.history.outline(&[onto], &[agreed.tip])?;
        // After a swap here, the parent's copy still holds this layer's own commits.
        let kept = &own & &work(&[lower[parent].ours.tip])?;
        had.retain(|_, it| kept.contains(&(it.author.clone(), it.subject.clone())));
        let line = self.history.lines(&[onto], &[agreed.tip])?;
        let line = Vec::from_iter(line.into_iter().skip_while(|it| !had.contains_key(it)));
        let (run, rest) = line.split_at(line.iter().take_while(|it| had.contains_key(it)).count());
        let (&[tip, .., first] | &[tip @ first]) = run else { return Ok(Some(false)) };
        // The parent's copy may have been rewritten beneath it, and then put back.
        let former = lower[parent].agreed.iter().flat_map(|it| &it.reflog.tips).copied();
        let is_its_own = |&tip: &_| beneath.iter().chain([&onto]).all(|&it| !self.holds(it, tip));
        let has_left = own.is_disjoint(&work(&[theirs.tip])?)
            && !former.filter(|&it| self.holds(theirs.tip, it)).any(|it| is_its_own(&it));
        if !has_left && lower[parent].agreed.is_some() {
            return Ok(Some(false));
        }
        // A copy also loses that layer's commits when they have landed, and it is rebased. If they
        // conflict with the trunk, another version of them may have.
        let start = rest.first().copied().unwrap_or(onto);
        let stack = [start, tip].map(|tip| Layer { tip, reflog: Reflog::default() });
        match (self.history.preview(trunk, &stack, 0)?, lower[parent].place.goes_on) {
            (Ok(new), _) if new[0] != new[1] => {
                let is_unclear = has_left && self.history.has_all_of(theirs.tip, first, tip)?;
                Ok((!is_unclear).then_some(has_left))
            }
            // The two may have left a lower layer together.
            (Ok(_), Some(below)) => self.was_moved_off(trunk, branch, lower, below),
            (Ok(_), None) | (Err(_), _) => Ok(Some(false)),
        }
    }
}
