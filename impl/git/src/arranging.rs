//! Gathers what the reflogs say of the branches that are to be rebuilt, and of their copies.

use stackwright_node::{Arranging, Obstacle, PortError, branch_ref};

use crate::history::{Branch, Layer, Trunk};
use crate::{Libgit2, OwnRefs};

impl<R: OwnRefs> Libgit2<R> {
    pub(crate) fn branches(
        &self,
        trunk: &Trunk,
        layers: &[Arranging],
    ) -> Result<Result<Vec<Branch>, Obstacle>, PortError> {
        let mut branches = Vec::new();
        for (index, Arranging { branch, tip, place, theirs, deleted }) in layers.iter().enumerate()
        {
            let ours = Layer { tip: *tip, reflog: self.refs.reflog(&branch_ref(branch))? };
            let mut branch = Branch {
                ours,
                place: *place,
                theirs: None,
                agreed: None,
                deleted: *deleted,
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
                if !self.follow_copy(trunk, &mut branch, &branches)? {
                    return Ok(Err(Obstacle::Diverged(index)));
                }
            }
            branches.push(branch);
        }
        Ok(Ok(branches))
    }
}
