//! Gathers what the reflogs say of the branches that are to be rebuilt, and of their copies.

use std::collections::HashSet;

use stackwright_node::{Arranging, CommitId, Obstacle, PortError, Theirs, branch_ref};

use crate::history::{Branch, Layer, Trunk};
use crate::{Action, Libgit2, OwnRefs, Reflog};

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
            let mut branch =
                Branch { ours, place: *place, theirs: None, agreed: None, is_gone: *is_gone };
            if let Some(theirs) = theirs {
                let reflog = self.refs.reflog(&theirs.tracking)?;
                let agreed = self.agreed(trunk, &branch.ours, theirs, &reflog)?;
                // Whoever has rolled a copy back by hand may or may not want the same here.
                let Some(agreed) = agreed.filter(|&it| !reflog.has_rolled_back(it)) else {
                    return Ok(Err(Obstacle::Diverged(index)));
                };
                let layer = |tip| Layer { tip, reflog: reflog.clone() };
                (branch.theirs, branch.agreed) =
                    ((agreed != theirs.tip).then(|| layer(theirs.tip)), Some(layer(agreed)));
                while let Some(parent) = branch.place.goes_on
                    && self.was_moved_off(trunk, &branch, &branches, parent)?
                {
                    branch.place.goes_on = branches[parent].place.was_on;
                }
            }
            branches.push(branch);
        }
        Ok(Ok(branches))
    }

    /// The last tip of a branch's copy whose work the branch has had. There is none if the two have
    /// only a name in common.
    fn agreed(
        &self,
        trunk @ &Trunk { tip: onto, .. }: &Trunk,
        ours: &Layer,
        theirs: &Theirs,
        reflog: &Reflog,
    ) -> Result<Option<CommitId>, PortError> {
        let contains = |tip, commit| matches!(self.history.contains(tip, commit), Ok(true));
        if theirs.taken == Some(theirs.tip) {
            return self.despite_resets(trunk, ours, (theirs, reflog), theirs.tip);
        }
        let held =
            Vec::from_iter([ours.tip].into_iter().chain(ours.reflog.held()).chain(theirs.taken));
        // An undo is no edit of the copy, to be taken in.
        let earlier = reflog.tips.iter().copied().filter(|&it| !is_withdrawn(it, theirs, reflog));
        let published = Vec::from_iter([theirs.tip].into_iter().chain(earlier));
        // The highest that the branch's latest tip holds, so that a copy which was rewound shows as that.
        let highest = held.iter().filter_map(|&tip| {
            // Any tip may hold one that the trunk has merged, so that counts only if it was this one.
            let was_there = |it| {
                it == tip && (ours.reflog.tips.last() != Some(&tip) || ours.reflog.has_returned())
            };
            let counts = |&it: &_| was_there(it) || contains(tip, it) && !contains(onto, it);
            let beneath = published.iter().copied().filter(counts);
            beneath.reduce(|best, it| if contains(it, best) { it } else { best })
        });
        // An amendment here takes a branch off the last that was published, and leaves it on an earlier one.
        let age = |tip| published.iter().position(|&it| it == tip);
        let former = highest
            .reduce(|best, it| if age(it) < age(best) && contains(it, best) { it } else { best });
        let former =
            published.iter().copied().find(|&it| [former, theirs.taken].contains(&Some(it)));
        let line = self.history.lines(&[onto], &[theirs.tip])?;
        let on_line =
            line.iter().copied().find(|&commit| held.iter().any(|&tip| contains(tip, commit)));
        let Some(agreed) =
            on_line.filter(|&it| former.is_none_or(|former| contains(it, former))).or(former)
        else {
            let is_related = line.is_empty()
                || contains(theirs.tip, ours.tip) && contains(onto, ours.tip)
                || theirs.tip == ours.tip
                || reflog.tips.contains(&ours.tip)
                || ours.reflog.has_returned();
            return Ok(is_related.then_some(onto));
        };
        self.despite_resets(trunk, ours, (theirs, reflog), agreed)
    }

    /// A reset gives up one's own commits. It is no reason to take someone else's off the remote, so
    /// the two then agree only as far as they did before the branch had those. They do not agree if
    /// that would bring one's own back too.
    fn despite_resets(
        &self,
        trunk: &Trunk,
        ours: &Layer,
        (theirs, reflog): (&Theirs, &Reflog),
        agreed: CommitId,
    ) -> Result<Option<CommitId>, PortError> {
        let was_rebased = ours.reflog.moves.first().is_some_and(|it| it.action == Action::Rebase);
        let contains = |tip, commit| matches!(self.history.contains(tip, commit), Ok(true));
        let is_cut = !was_rebased && contains(agreed, ours.tip);
        if contains(ours.tip, agreed) || !(is_cut || ours.reflog.has(Action::Reset)) {
            return Ok(Some(agreed));
        }
        let copy = Layer { tip: agreed, reflog: reflog.clone() };
        let given_up = |other_tips| self.history.given_up(trunk, ours.tip, &copy, &other_tips);
        // Reading every other branch's reflog is seldom needed.
        let (own, others) = match given_up(HashSet::new())? {
            (own, others) if others.is_empty() => (own, others),
            _ => given_up(self.other_copies(theirs, reflog)?)?,
        };
        let earlier = match is_cut {
            _ if others.is_empty() => return Ok(Some(agreed)),
            true => Some(ours.tip),
            false => {
                let Some(reset) = self.history.reset_past(trunk.tip, ours, others)? else {
                    return Ok(Some(agreed));
                };
                let Some(moves) = ours.reflog.without_detour(reset) else { return Ok(None) };
                let (ours, theirs) = (
                    Layer { tip: ours.tip, reflog: moves },
                    Theirs { taken: None, ..theirs.clone() },
                );
                self.agreed(trunk, &ours, &theirs, reflog)?
            }
        };
        Ok(earlier.filter(|&it| own.iter().all(|&commit| contains(it, commit))))
    }

    /// Every tip that other branches have had on remotes, and this copy has not.
    fn other_copies(&self, theirs: &Theirs, own: &Reflog) -> Result<HashSet<CommitId>, PortError> {
        let (mut names, tips): (Vec<_>, Vec<_>) =
            self.refs.list("refs/remotes/")?.into_iter().unzip();
        names.retain(|it| *it != theirs.tracking);
        let former = self.refs.reflogs(&names)?.into_iter().flat_map(|it| it.tips);
        let mut tips = HashSet::from_iter(former.chain(tips));
        own.tips.iter().chain([&theirs.tip]).for_each(|it| _ = tips.remove(it));
        Ok(tips)
    }

    /// Whether someone has taken a branch's copy off the layer that it sat on.
    fn was_moved_off(
        &self,
        trunk @ &Trunk { tip: onto, .. }: &Trunk,
        branch: &Branch,
        lower: &[Branch],
        parent: usize,
    ) -> Result<bool, PortError> {
        let (Some(theirs), Some(agreed)) = (&branch.theirs, &branch.agreed) else {
            return Ok(false);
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
        let beneath = lower[parent].place.was_on.map(|at| tips(&lower[at])).unwrap_or_default();
        let own = &work(&tips(&lower[parent]))? - &work(&beneath)?;
        let mut had = self.history.outline(&[onto], &[agreed.tip])?;
        // After a swap here, the parent's copy still holds this layer's own commits.
        let kept = &own & &work(&[lower[parent].ours.tip])?;
        had.retain(|_, it| kept.contains(&(it.author.clone(), it.subject.clone())));
        let line = self.history.lines(&[onto], &[agreed.tip])?;
        let Some(tip) = line.into_iter().find(|it| had.contains_key(it)) else { return Ok(false) };
        if !own.is_disjoint(&work(&[theirs.tip])?) {
            return Ok(false);
        }
        // A copy also loses that layer's commits when they have landed, and it is rebased. If they
        // conflict with the trunk, another version of them may have.
        let parent = [Layer { tip, reflog: Reflog::default() }];
        Ok(self.history.preview(trunk, &parent, 0)?.is_ok_and(|new| new != [onto]))
    }
}

/// Whether undos have taken a copy off this tip as often as it has come there.
fn is_withdrawn(tip: CommitId, Theirs { undos, .. }: &Theirs, reflog: &Reflog) -> bool {
    let seen = reflog.moves.iter().filter(|it| it.to == tip).count();
    let redone = undos.iter().filter(|(_, to)| *to == tip).count();
    undos.iter().filter(|(from, _)| *from == tip).count() >= seen.max(1 + redone)
}
