//! Finds where a branch and its copy on a remote last agreed, through rollbacks, resets and undos.

use std::collections::HashSet;

use stackwright_node::{CommitId, PortError, Taken, Theirs};

use crate::history::{Layer, Loss, Trunk};
use crate::{Action, Libgit2, OwnRefs, Reflog};

impl<R: OwnRefs> Libgit2<R> {
    /// See [`Git::reverses`](stackwright_node::Git::reverses).
    pub(crate) fn would_reverse(
        &self,
        trunk: &Trunk,
        ours: &Layer,
        theirs: &Theirs,
    ) -> Result<bool, PortError> {
        let reflog = &self.refs.reflog(&theirs.tracking)?;
        if self.despite_resets(trunk, ours, (theirs, reflog), theirs.tip)? != Some(theirs.tip) {
            return Ok(true);
        }
        match self.agreed(trunk, ours, theirs, reflog)? {
            Some(agreed) if agreed != theirs.tip && !self.holds(trunk.tip, agreed) => {
                Ok(self.history.lacks_an_edit(trunk, [ours.tip, theirs.tip, agreed])?)
            }
            Some(_) | None => Ok(false),
        }
    }

    /// A former tip may have been collected.
    pub(crate) fn holds(&self, tip: CommitId, commit: CommitId) -> bool {
        matches!(self.history.contains(tip, commit), Ok(true))
    }

    /// The tip of its copy that a branch last took in, unless either has since gone back: the copy
    /// to that tip, from one that the branch has had, or the branch to commits that the sync replaced.
    fn still_taken(&self, ours: &Layer, theirs: &Theirs, reflog: &Reflog) -> Option<CommitId> {
        let Taken { tip, result } = theirs.taken?;
        let moves = &ours.reflog.moves;
        let arrival = moves.iter().position(|it| it.to == result).unwrap_or(moves.len());
        let (since, before) = moves.split_at(arrival);
        let is_reset = since.iter().any(|step| {
            step.action == Action::Reset
                && before.iter().any(|it| it.to == step.to)
                && !self.holds(result, step.to)
        });
        let held = || since.iter().map(|it| it.to).chain([result, ours.tip]);
        let is_rolled_back = rolled_back_to(tip, theirs, reflog)
            .into_iter()
            .any(|left| !self.holds(tip, left) && held().any(|it| self.holds(it, left)));
        (!is_reset && !is_rolled_back).then_some(tip)
    }

    /// The last tip of a branch's copy whose work the branch has had. There is none if the two have
    /// only a name in common.
    pub(crate) fn agreed(
        &self,
        trunk @ &Trunk { tip: onto, .. }: &Trunk,
        ours: &Layer,
        theirs: &Theirs,
        reflog: &Reflog,
    ) -> Result<Option<CommitId>, PortError> {
        let contains = |tip, commit| self.holds(tip, commit);
        let taken = self.still_taken(ours, theirs, reflog);
        if taken == Some(theirs.tip) {
            return self.despite_resets(trunk, ours, (theirs, reflog), theirs.tip);
        }
        let held = Vec::from_iter([ours.tip].into_iter().chain(ours.reflog.held()).chain(taken));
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
        let former = former.map(|it| self.before_rollback(trunk, ours, &published, it));
        let former = former.transpose()?;
        let former = published.iter().copied().find(|&it| [former, taken].contains(&Some(it)));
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

    /// The tip that a copy was rolled back from, to `tip`, if the branch has not gone back with it and
    /// has only amended that work. Otherwise `tip`. `published` has the copy's tips, newest first.
    fn before_rollback(
        &self,
        trunk: &Trunk,
        ours: &Layer,
        published: &[CommitId],
        tip: CommitId,
    ) -> Result<CommitId, PortError> {
        let since = || [ours.tip].into_iter().chain(ours.reflog.held()).take_while(|&it| it != tip);
        for &left in published.iter().skip_while(|&&it| it != tip).filter(|&&it| it != tip) {
            if self.holds(left, tip)
                && since().any(|it| self.holds(it, left))
                && self.history.lacks_an_edit(trunk, [ours.tip, tip, left])?
            {
                return Ok(left);
            }
        }
        Ok(tip)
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
        let contains = |tip, commit| self.holds(tip, commit);
        let is_cut = contains(agreed, ours.tip);
        if contains(ours.tip, agreed) || !(is_cut || ours.reflog.has(Action::Reset)) {
            return Ok(Some(agreed));
        }
        let copy = Layer { tip: agreed, reflog: reflog.clone() };
        let given_up = |other_tips| self.history.given_up(trunk, ours.tip, &copy, &other_tips);
        // Reading every other branch's reflog is seldom needed.
        let (own, others) = match given_up(HashSet::new())? {
            (own, others) if others.is_empty() => (own, others),
            _ => given_up(self.footings(trunk, &copy, theirs)?)?,
        };
        if others.is_empty() {
            return Ok(Some(agreed));
        }
        let earlier = match (self.history.loss(trunk.tip, ours, others)?, is_cut) {
            (Loss::Rebased, _) | (Loss::Other, false) => return Ok(Some(agreed)),
            (Loss::Reset(_) | Loss::Other, true) => Some(ours.tip),
            (Loss::Reset(reset), false) => {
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

    /// The commits that a copy was built on, and that other branches on remotes have had as their tips.
    /// One that was merged into it is part of its work.
    fn footings(
        &self,
        trunk: &Trunk,
        copy: &Layer,
        theirs: &Theirs,
    ) -> Result<HashSet<CommitId>, PortError> {
        let (mut names, tips): (Vec<_>, Vec<_>) =
            self.refs.list("refs/remotes/")?.into_iter().unzip();
        names.retain(|it| *it != theirs.tracking);
        let former = self.refs.reflogs(&names)?.into_iter().flat_map(|it| it.tips);
        let tips = HashSet::<_>::from_iter(former.chain(tips));
        let line = self.history.lines(&[trunk.tip], &[copy.tip])?.into_iter().rev();
        let beneath = line.take_while(|it| *it != theirs.tip && !copy.reflog.tips.contains(it));
        Ok(beneath.filter(|it| tips.contains(it)).collect())
    }
}

/// The tips that a copy has had between two times at `tip`, and that no undo took it off.
fn rolled_back_to(tip: CommitId, theirs: &Theirs, reflog: &Reflog) -> Vec<CommitId> {
    let stops = [theirs.tip].into_iter().chain(reflog.moves.iter().map(|it| it.to));
    let mut between = Vec::from_iter(stops.skip_while(|&it| it != tip));
    between.truncate(between.iter().rposition(|&it| it == tip).unwrap_or(0));
    between.retain(|&it| it != tip && !is_withdrawn(it, theirs, reflog));
    between
}

/// Whether undos have taken back each push that brought a copy to this tip.
fn is_withdrawn(tip: CommitId, Theirs { undos, .. }: &Theirs, reflog: &Reflog) -> bool {
    let count = |way| undos.iter().filter(|&&it| it == way).count();
    let seen = reflog.moves.iter().filter(|it| it.to == tip).count();
    let pushes = seen.saturating_sub(undos.iter().filter(|(_, to)| *to == tip).count()).max(1);
    // An undo that came back from a later tip redoes nothing.
    let earlier = HashSet::<_>::from_iter(undos.iter().filter(|it| it.0 == tip).map(|it| it.1));
    let undone = earlier.into_iter().map(|it| count((tip, it)).saturating_sub(count((it, tip))));
    undone.sum::<usize>() >= pushes
}
