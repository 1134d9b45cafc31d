//! Which of a change's commits are its own.

use std::collections::{BTreeSet, HashMap};

use stackwright_core::batch::Standing;
use stackwright_core::{Defect, MAX_LAYERS};
use stackwright_node::{CommitId, Known, Placement, PortError};

use super::{Commits, Placed, Survey};
use crate::history::{Cause, Foreign, Layer, Likeness};

impl Survey<'_> {
    /// The commits of merged entries: those that are done with, and those that land again. Work that
    /// the base lacks after all does that if its own branch is queued again with it.
    pub(super) fn merged_commits(&self) -> Result<(Commits, Commits), PortError> {
        let new = Vec::from_iter(self.known.iter().filter(|it| it.standing == Standing::Waiting));
        let held = self.reach(new.iter().map(|it| it.head));
        let (mut merged, mut returned) = (Commits::new(), Commits::new());
        for Known { branch, head, starts, .. } in
            self.known.iter().filter(|it| it.standing == Standing::Merged)
        {
            // One that was found to have landed already vouches for all that it holds.
            let starts = if starts[..] == [*head] { &[] } else { &starts[..] };
            let own = &self.reach([*head]) - &self.reach(starts.iter().copied());
            if own.is_disjoint(&held) {
                continue;
            }
            let back = new.iter().filter(|it| it.branch == *branch || it.head == *head);
            let (again, mut is_back) = (&own & &self.reach(back.map(|it| it.head)), false);
            for last in self.last_of(&again) {
                is_back |= self.history.lacks(self.trunk.tip, starts, last)?
                    || self.history.lacks(*head, starts, last)?;
            }
            if is_back {
                returned.extend(again);
            } else {
                let back = self.back_beneath(*head, starts, &own)?;
                merged.extend(&own - &back);
                returned.extend(back);
            }
        }
        Ok((merged, returned))
    }

    /// Those of a merged entry's `own` commits that it took along from a branch which is now queued,
    /// and that the base has undone since.
    fn back_beneath(
        &self,
        head: CommitId,
        starts: &[CommitId],
        own: &Commits,
    ) -> Result<Commits, PortError> {
        let mut back = Commits::new();
        for at in (0..self.candidates.len()).filter(|&at| self.waiting(at).is_some()) {
            let line = &self.lineage.branches[at].line;
            let Some(height) = line.iter().rposition(|id| own.contains(id)) else { continue };
            let (last, is_merge) = (line[height], |id| self.lineage.commits[id].parents.len() > 1);
            // With no reflog, a branch that adds nothing to that work is taken to have written it.
            if last != head
                && (self.has_made(at, last) || line[height + 1..].iter().all(is_merge))
                && self.history.lacks(self.trunk.tip, starts, last)?
                && !self.history.lacks(head, starts, last)?
            {
                back.extend(&self.reach([last]) & own);
            }
        }
        Ok(back)
    }

    fn foreign(&self, lower: &[usize], upper: usize) -> Result<Vec<Foreign>, PortError> {
        let nearest = lower[lower.len().saturating_sub(MAX_LAYERS)..].iter().chain([&upper]);
        let layer = |&at: &usize| Layer {
            tip: self.candidates[at].tip,
            reflog: self.lineage.branches[at].reflog.clone(),
        };
        Ok(self.history.foreign(self.trunk, &Vec::from_iter(nearest.map(layer)))?)
    }

    pub(super) fn placement<'h>(
        &self,
        upper: usize,
        held: &'h Commits,
        hidden: &Commits,
    ) -> Result<Placed<'h>, PortError> {
        let tip_of = |at: usize| self.candidates[at].tip;
        let mut lower = self.beneath(upper, held, false)?;
        let mut foreign = self.foreign(&lower, upper)?;
        if foreign
            .iter()
            .any(|it| it.commit == tip_of(upper) && matches!(it.cause, Cause::Replaced { .. }))
        {
            lower = self.beneath(upper, held, true)?;
            foreign = self.foreign(&lower, upper)?;
        }
        // A change may bring back its own work that was reverted, but not another branch's.
        let has_visited = |id: &&CommitId| {
            **id != tip_of(upper)
                && self
                    .lineage
                    .visitors
                    .get(id)
                    .is_some_and(|all| all.iter().any(|&at| at != upper))
        };
        let of_others = self.reach(held.iter().filter(has_visited).copied());
        // What the base's other copy has is on its way to this one, and a change may need it.
        let mut foreign: HashMap<_, _> = (foreign.into_iter())
            .filter(|it| !it.is_on_other_copy)
            // The branch that landed it has moved to a copy, which replaces nothing once it is undone.
            .filter(|it| {
                !matches!(it.cause, Cause::Replaced { .. } | Cause::Landed { reverted: true })
                    || !self.returned.contains(&it.commit)
            })
            .filter(|it| {
                it.cause != Cause::Landed { reverted: true } || of_others.contains(&it.commit)
            })
            .map(|it| (it.commit, it.cause))
            .collect();
        for &id in held.iter().filter(|&&id| id != tip_of(upper)) {
            if !foreign.contains_key(&id)
                && let Some(Known { starts, head, .. }) = self.landed_version(upper, id)?
            {
                let cause = match self.history.lacks(self.trunk.tip, starts, *head)? {
                    true => Cause::Landed { reverted: true },
                    false => Cause::Replaced { has_new_version: true },
                };
                foreign.insert(id, cause);
            }
        }
        let is_pending = |id: &CommitId| !foreign.contains_key(id) && !self.merged.contains(id);
        let has_work = |at: usize| self.reach([tip_of(at)]).iter().any(is_pending);

        let is_parent = |&at: &usize| {
            self.waiting(at).is_some() || self.candidates[at].entry.is_some() && has_work(at)
        };
        let parents = Vec::from_iter(lower.iter().copied().filter(is_parent));
        let theirs = self.reach(parents.iter().map(|&at| tip_of(at)));
        let is_own = |id: &CommitId| is_pending(id) && !theirs.contains(id) && !hidden.contains(id);
        let own = self.with_descendants(held, is_own);

        // A range cannot leave out a commit in its middle. Nor is it right to land a change without
        // the new version of work that it is built on.
        let mut unqueued = lower.iter().rev().take_while(|at| !parents.contains(at));
        let is_behind = unqueued.any(|&at| !held.contains(&tip_of(at)) && has_work(at));
        // Within one range, a commit that has landed and its removal would cancel out.
        let mut taken_back = Commits::new();
        for &id in own.iter().filter(|id| matches!(foreign.get(id), Some(Cause::Landed { .. }))) {
            taken_back
                .extend(self.history.takes_back(tip_of(upper), id, self.trunk.tip)?.then_some(id));
        }
        let is_outdated = |id: &&CommitId| match foreign.get(id) {
            Some(Cause::Replaced { .. }) => own.contains(id) || is_behind,
            Some(Cause::Trunks) => own.contains(id),
            Some(Cause::Unclear | Cause::Landed { reverted: true }) => {
                !(hidden.contains(id) || theirs.contains(id) || self.merged.contains(id))
            }
            Some(Cause::Landed { reverted: false }) => taken_back.contains(id),
            None => own.contains(id) && self.merged.contains(id),
        };
        let defect = match held.iter().filter(is_outdated).min() {
            Some(&commit) => Some(Defect::Outdated(commit)),
            None => {
                (parents.is_empty() && self.is_reverted(upper, &own)?).then_some(Defect::Reverted)
            }
        };

        let starts = match own.is_empty() {
            true => BTreeSet::from([tip_of(upper)]),
            false => self.parents_of(&own).filter(|id| !own.contains(id)).collect(),
        };
        let tips: Commits =
            parents.iter().map(|&at| tip_of(at)).filter(|tip| theirs.contains(tip)).collect();
        let further_down = self.reach(self.parents_of(&tips));
        let direct = parents
            .iter()
            .filter(|&&at| !further_down.contains(&tip_of(at)) || self.waiting(at).is_none());
        let parents = direct.filter_map(|&at| self.candidates[at].entry).collect();
        let placement =
            Placement { starts: Vec::from_iter(starts), parents, siblings: Vec::new(), defect };
        let holds_replaced =
            held.iter().any(|id| matches!(foreign.get(id), Some(Cause::Replaced { .. })));
        foreign.retain(|id, cause| {
            *cause == Cause::Landed { reverted: false } && !hidden.contains(id)
        });
        Ok(Placed { placement, own, held, landed: foreign.into_keys().collect(), holds_replaced })
    }

    /// The commits in `held` that are `wanted`, or built on one that is.
    fn with_descendants(&self, held: &Commits, wanted: impl Fn(&CommitId) -> bool) -> Commits {
        let mut children = HashMap::<_, Vec<_>>::new();
        for &id in held {
            for parent in &self.lineage.commits[&id].parents {
                children.entry(*parent).or_default().push(id);
            }
        }
        let (mut found, mut pending) =
            (Commits::new(), Vec::from_iter(held.iter().copied().filter(wanted)));
        while let Some(id) = pending.pop() {
            pending
                .extend(children.get(&id).into_iter().flatten().filter(|_| !found.contains(&id)));
            found.insert(id);
        }
        found
    }

    /// The merged entry that has landed a later version of a commit. Its branch may be gone.
    fn landed_version(&self, upper: usize, id: CommitId) -> Result<Option<&Known>, PortError> {
        let is_others = |it: &Known| {
            it.standing == Standing::Merged && it.branch != self.candidates[upper].name
        };
        for other in self.namesakes_of(id).filter(|it| is_others(&self.known[it.entry])) {
            if self.lineage.commits[&id].seconds <= other.seconds
                && self.history.likeness(id, other.commit)? == Likeness::Version
            {
                return Ok(Some(&self.known[other.entry]));
            }
        }
        Ok(None)
    }

    /// git takes commits that the base reaches to be merged, even once they have been reverted.
    fn is_reverted(&self, candidate: usize, own: &Commits) -> Result<bool, PortError> {
        let (history, base, branch) =
            (self.history, self.trunk.tip, &self.lineage.branches[candidate]);
        if own.is_empty() {
            return Ok(history.has_reverted_tip(base, branch.tip)?
                || history.has_reverted_merge(base, branch.tip)?);
        }
        // It has grown since it landed, and would now land without its first part.
        let Some(&fork) =
            branch.line.first().and_then(|it| self.lineage.commits[it].parents.first())
        else {
            return Ok(false);
        };
        let landed = self
            .known
            .iter()
            .rfind(|it| it.standing == Standing::Merged && it.branch == branch.name);
        if let Some(Known { head, starts, .. }) =
            landed.filter(|_| branch.reflog.tips.contains(&fork))
            && history.contains(*head, *head)?
        {
            return Ok(history.lacks(base, starts, *head)? && !history.lacks(fork, starts, *head)?);
        }
        Ok(self.has_made(candidate, fork) && history.has_reverted_merge(base, fork)?)
    }
}
