//! Which of a change's commits are its own.

use std::cmp::Ordering;
use std::collections::{BTreeSet, HashMap};

use stackwright_core::batch::Standing;
use stackwright_core::{Defect, MAX_LAYERS};
use stackwright_node::{CommitId, Known, Placement, PortError};

use super::{Commits, Namesake, Placed, Survey};
use crate::Reflog;
use crate::history::{Cause, Foreign, Layer, Likeness};

impl Survey<'_> {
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
        foreign.retain(|it| !it.is_on_other_copy);
        let stays_out = |it: &Foreign| match it.cause {
            // The branch that landed it has moved to a copy, which replaces nothing once it is undone.
            Cause::Replaced { .. } => {
                let is_beneath = |other: &Namesake| {
                    lower.iter().any(|&at| self.candidates[at].entry == Some(other.entry))
                };
                !self.merged.returned.contains(&it.commit)
                    || self.namesakes_of(it.commit).any(is_beneath)
            }
            Cause::Landed { reverted: true } => {
                !self.merged.returned.contains(&it.commit) && of_others.contains(&it.commit)
            }
            Cause::Landed { reverted: false } | Cause::Trunks | Cause::Unclear => true,
        };
        let mut foreign: HashMap<_, _> =
            foreign.into_iter().filter(stays_out).map(|it| (it.commit, it.cause)).collect();
        // Its last commit is its own, also beneath merges of its base.
        let line = &self.lineage.branches[upper].line;
        let last = line.iter().rfind(|id| self.lineage.commits[id].parents.len() < 2);
        for &id in held.iter().filter(|&id| *id != tip_of(upper) && Some(id) != last) {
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
        for id in self.landed_before_a_merge(upper)? {
            foreign.entry(id).or_insert(Cause::Landed { reverted: false });
        }
        let is_pending =
            |id: &CommitId| !foreign.contains_key(id) && !self.merged.done.contains(id);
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
        // Within one range, a commit that has landed would cancel its own removal out, or undo the base's.
        let (mut taken_back, [head, base]) = (Commits::new(), [tip_of(upper), self.trunk.tip]);
        for &id in own.iter().filter(|id| matches!(foreign.get(id), Some(Cause::Landed { .. }))) {
            if self.history.takes_back(head, id, base)?
                || self.history.takes_back(base, id, head)?
            {
                taken_back.insert(id);
            }
        }
        let is_outdated = |id: &&CommitId| match foreign.get(id) {
            _ if taken_back.contains(id) || self.merged.unclear.contains(&(upper, **id)) => true,
            Some(Cause::Replaced { .. }) => own.contains(id) || is_behind,
            Some(Cause::Trunks) => own.contains(id),
            Some(Cause::Unclear | Cause::Landed { reverted: true }) => {
                !(hidden.contains(id) || theirs.contains(id) || self.merged.done.contains(id))
            }
            Some(Cause::Landed { reverted: false }) => false,
            None => own.contains(id) && self.merged.done.contains(id),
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

    /// The commits that had landed as copies when a change merged its base in, if the base has undone a
    /// part of them. git's merge leaves the change that part, and landing it would bring that back.
    fn landed_before_a_merge(&self, upper: usize) -> Result<Vec<CommitId>, PortError> {
        let (base, head) = (self.trunk.tip, self.candidates[upper].tip);
        for &merge in self.lineage.branches[upper].line.iter().rev() {
            let [before, merged] = self.lineage.commits[&merge].parents[..] else { continue };
            if self.lineage.commits.contains_key(&merged)
                || !self.history.have_a_change_in_common(before, merged)?
            {
                continue;
            }
            let layer = Layer { tip: before, reflog: Reflog::default() };
            let mut landed = self.history.foreign(self.trunk, &[layer])?;
            landed.retain(|it| it.cause == Cause::Landed { reverted: false });
            for &Foreign { commit, .. } in &landed {
                if self.history.takes_back(merged, commit, merge)?
                    && self.history.takes_back(base, commit, head)?
                {
                    return Ok(landed.iter().map(|it| it.commit).collect());
                }
            }
        }
        Ok(Vec::new())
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
            if self.is_older(upper, id, other)
                && self.history.likeness(id, other.commit)? == Likeness::Version
            {
                return Ok(Some(&self.known[other.entry]));
            }
        }
        Ok(None)
    }

    /// Whether a branch's commit came before its namesake. It did not if the branch had the other first,
    /// and either made this one or has it from the same second.
    fn is_older(&self, upper: usize, id: CommitId, other: &Namesake) -> bool {
        let holds = |tip, commit| matches!(self.history.contains(tip, commit), Ok(true));
        let has_had_first = || {
            let tips = self.lineage.branches[upper].reflog.moves.iter().rev().map(|it| it.to);
            tips.take_while(|&tip| !holds(tip, id)).any(|tip| holds(tip, other.commit))
        };
        match self.lineage.commits[&id].seconds.cmp(&other.seconds) {
            Ordering::Less => !(self.has_made(upper, id) && has_had_first()),
            Ordering::Equal => !has_had_first(),
            Ordering::Greater => false,
        }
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
