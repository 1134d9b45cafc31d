//! Works out which commits are each queued change's own, and which changes it is built on.
//!
//! The evidence is a restack's: [`Lineage`] says what a branch sits on, and [`History::foreign`]
//! which of its commits are not its own. The queue adds what it knows of its entries.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use stackwright_core::{Defect, MAX_LAYERS, Sibling};

use stackwright_core::batch::Standing;
use stackwright_node::{CommitId, Known, LongLived, Placement, PortError, RESERVED, STAGING};

use crate::history::{Cause, Foreign, History, Layer, Trunk};
use crate::lineage::{Footing, Lineage};
use crate::refs::Refs;

type Commits = HashSet<CommitId>;

/// A branch that a change may be built on.
struct Candidate {
    name: String,
    tip: CommitId,
    /// Its newest entry's index among the known changes, unless that has merged.
    entry: Option<usize>,
}

/// A waiting change's place, without its siblings.
struct Placed<'a> {
    placement: Placement,
    own: Commits,
    /// What its head reaches and the base does not.
    held: &'a Commits,
    /// Whether it holds old versions of commits beneath it.
    holds_replaced: bool,
}

struct Survey<'a> {
    history: &'a History,
    trunk: &'a Trunk,
    known: &'a [Known],
    long_lived: &'a LongLived,
    candidates: Vec<Candidate>,
    /// The candidates whose tip each commit is.
    at: HashMap<CommitId, Vec<usize>>,
    lineage: Lineage<'a>,
    footings: Vec<Vec<Footing>>,
    /// The commits that merged entries have landed as copies.
    merged: Commits,
}

pub(crate) fn place(
    (history, refs): (&History, &dyn Refs),
    (base, trunk): (&str, &Trunk),
    known: &[Known],
    long_lived: &LongLived,
) -> Result<Vec<Option<Placement>>, PortError> {
    // A head may have been collected, or never fetched.
    let mut stored = Vec::new();
    for (index, change) in known.iter().enumerate() {
        stored.extend(history.contains(change.head, change.head)?.then_some((index, change)));
    }
    let candidates = candidates(refs, base, &stored, long_lived)?;
    let heads = stored.iter().map(|(_, change)| change.head);
    let tips = Vec::from_iter(candidates.iter().map(|it| it.tip).chain(heads));
    let named = candidates.iter().map(|it| (it.name.clone(), it.tip)).collect();
    let mut lineage = Lineage::new(
        (history, refs),
        trunk.tip,
        history.outline(&[trunk.tip], &tips)?,
        named,
        None,
    )?;
    lineage.remember(stored.iter().rev().map(|(_, change)| (change.branch.as_str(), change.head)));
    let mut at = HashMap::<_, Vec<_>>::new();
    for (index, candidate) in candidates.iter().enumerate() {
        at.entry(candidate.tip).or_default().push(index);
    }
    let (footings, merged) = (lineage.footings(), Commits::new());
    let mut survey =
        Survey { history, trunk, known, long_lived, candidates, at, lineage, footings, merged };
    survey.merged = survey.merged_commits()?;
    survey.placements()
}

/// The branch of each entry, and every local branch that is not shared.
fn candidates(
    refs: &dyn Refs,
    base: &str,
    known: &[(usize, &Known)],
    long_lived: &LongLived,
) -> Result<Vec<Candidate>, PortError> {
    let mut found = BTreeMap::new();
    for &(index, Known { branch, head, standing, .. }) in known {
        found.insert(branch.clone(), (*head, Some(index), *standing));
    }
    for (full, tip) in refs.list("refs/heads/")? {
        let name = &full["refs/heads/".len()..];
        let is_ours = full.starts_with(STAGING) || full.starts_with(RESERVED);
        match found.get_mut(name) {
            Some((_, _, Standing::Waiting)) => {}
            Some((head, ..)) => *head = tip,
            None if is_ours || name == base || long_lived.contains(name) => {}
            None => drop(found.insert(name.to_owned(), (tip, None, Standing::Merged))),
        }
    }
    let candidate = |(name, (tip, entry, standing)): (_, (_, Option<usize>, _))| Candidate {
        name,
        tip,
        entry: entry.filter(|_| standing != Standing::Merged),
    };
    Ok(found.into_iter().map(candidate).collect())
}

impl Survey<'_> {
    /// What these commits reach and the base does not.
    fn reach(&self, tips: impl IntoIterator<Item = CommitId>) -> Commits {
        let (mut reached, mut pending) = (Commits::new(), Vec::from_iter(tips));
        while let Some(id) = pending.pop() {
            if let Some(commit) = self.lineage.commits.get(&id).filter(|_| reached.insert(id)) {
                pending.extend(&commit.parents);
            }
        }

        reached
    }

    fn parents_of<'a>(&'a self, commits: &'a Commits) -> impl Iterator<Item = CommitId> {
        commits.iter().flat_map(|id| self.lineage.commits[id].parents.iter().copied())
    }

    /// Those of `commits` that none of the others is built on.
    fn last_of(&self, commits: &Commits) -> Vec<CommitId> {
        let parents: Commits = self.parents_of(commits).collect();
        Vec::from_iter(BTreeSet::from_iter(commits.difference(&parents).copied()))
    }

    fn waiting(&self, candidate: usize) -> Option<&Known> {
        let entry = &self.known[self.candidates[candidate].entry?];
        (entry.standing == Standing::Waiting).then_some(entry)
    }

    /// A change that was reverted, or reset away, lands again if its own branch is queued again.
    fn merged_commits(&self) -> Result<Commits, PortError> {
        let new = Vec::from_iter(self.known.iter().filter(|it| it.standing == Standing::Waiting));
        let held = self.reach(new.iter().map(|it| it.head));
        let mut merged = Commits::new();
        for Known { branch, head, starts, .. } in
            self.known.iter().filter(|it| it.standing == Standing::Merged)
        {
            let own = &self.reach([*head]) - &self.reach(starts.iter().copied());
            let is_back = || new.iter().any(|it| it.branch == *branch || it.head == *head);
            if !(own.is_disjoint(&held)
                || is_back() && self.history.lacks(self.trunk.tip, starts, *head)?)
            {
                merged.extend(own);
            }
        }
        Ok(merged)
    }

    fn placements(&self) -> Result<Vec<Option<Placement>>, PortError> {
        let waiting = (0..self.candidates.len()).filter_map(|at| Some((at, self.waiting(at)?)));
        let waiting = Vec::from_iter(waiting.map(|(at, it)| (at, it, self.reach([it.head]))));
        let mut holders = HashMap::<CommitId, usize>::new();
        for id in waiting.iter().flat_map(|(_, _, held)| held) {
            *holders.entry(*id).or_default() += 1;
        }
        let is_new = |at| self.waiting(at).is_some_and(|it| it.starts.is_empty());
        let new = Vec::from_iter(
            waiting.iter().filter(|(at, ..)| is_new(*at)).map(|(_, it, _)| &it.branch),
        );
        let replaced = self
            .known
            .iter()
            .filter(|it| it.standing == Standing::Left && new.contains(&&it.branch));
        let replaced = self.reach(replaced.map(|it| it.head));

        let mut placed = BTreeMap::new();
        for (at, change, held) in &waiting {
            let is_shared = held.iter().any(|id| holders[id] > 1);
            if is_new(*at) || is_shared || self.footings[*at].iter().any(|it| is_new(it.on)) {
                // A commit that has left the base since admission is still not its own. One that a
                // parent had may have been handed to it.
                let kept = change.starts.iter().copied().filter(|start| !replaced.contains(start));
                let entry = self.candidates[*at].entry.expect("it is waiting");
                placed.insert(entry, self.placement(*at, held, &self.reach(kept))?);
            }
        }

        let mut placements = vec![None; self.known.len()];
        for (&entry, placed) in &placed {
            placements[entry] = Some(placed.placement.clone());
        }
        for (entry, sibling) in self.siblings(&placed) {
            placements[entry].iter_mut().for_each(|it| it.siblings.push(sibling.clone()));
        }
        Ok(placements)
    }

    /// Each entry with each other one that holds some of its own commits.
    fn siblings(&self, placed: &BTreeMap<usize, Placed<'_>>) -> Vec<(usize, Sibling<CommitId>)> {
        let mut links = BTreeMap::<_, (Commits, bool)>::new();
        let mut owners = HashMap::<CommitId, Vec<usize>>::new();
        for (&entry, Placed { placement, own, held, holds_replaced }) in placed {
            for &id in own {
                let owners = owners.entry(id).or_default();
                for pair in owners.iter().flat_map(|&other| [(entry, other), (other, entry)]) {
                    links.entry(pair).or_default().0.insert(id);
                }
                owners.push(entry);
            }
            // A child that was landing when its parent was queued takes the parent's commits along.
            for (&parent, theirs) in
                placement.parents.iter().filter_map(|it| placed.get_key_value(it))
            {
                links.insert((parent, entry), (&theirs.own & held, *holds_replaced));
            }
        }
        let sibling = |((entry, other), (shared, is_older)): ((_, usize), _)| {
            (entry, Sibling { entry: other as u64, shared: self.last_of(&shared), is_older })
        };
        links.into_iter().map(sibling).collect()
    }

    /// The branches beneath a change that holds these commits, bottom first. One that `is_copy` of
    /// another's former tip, as a backup is, is not built on that one.
    fn beneath(&self, upper: usize, held: &Commits, is_copy: bool) -> Vec<usize> {
        let Candidate { name, tip, .. } = &self.candidates[upper];
        let contained = held.iter().filter(|id| *id != tip).filter_map(|id| self.at.get(id));
        let mut heights: BTreeMap<_, _> = contained.flatten().map(|&at| (at, 0)).collect();
        let length = self.lineage.branches[upper].line.len();
        let footings = self.footings[upper].iter().filter(|it| it.height < length || !is_copy);
        heights.extend(footings.map(|it| (it.on, it.height)));
        // A shared branch has taken in whatever was merged into it, whatever became of the original.
        let is_shared = self.long_lived.contains(name);
        let mut lower = Vec::from_iter(
            heights.keys().copied().filter(|&at| !is_shared || self.waiting(at).is_some()),
        );
        lower.sort_by_key(|&at| (heights[&at], held.contains(&self.candidates[at].tip)));
        lower
    }

    fn foreign(&self, lower: &[usize], upper: usize) -> Result<Vec<Foreign>, PortError> {
        let nearest = lower[lower.len().saturating_sub(MAX_LAYERS)..].iter().chain([&upper]);
        let layer = |&at: &usize| Layer {
            tip: self.candidates[at].tip,
            reflog: self.lineage.branches[at].reflog.clone(),
        };
        Ok(self.history.foreign(self.trunk, &Vec::from_iter(nearest.map(layer)))?)
    }

    fn placement<'h>(
        &self,
        upper: usize,
        held: &'h Commits,
        hidden: &Commits,
    ) -> Result<Placed<'h>, PortError> {
        let tip_of = |at: usize| self.candidates[at].tip;
        let mut lower = self.beneath(upper, held, false);
        let mut foreign = self.foreign(&lower, upper)?;
        if foreign
            .iter()
            .any(|it| it.commit == tip_of(upper) && matches!(it.cause, Cause::Replaced { .. }))
        {
            lower = self.beneath(upper, held, true);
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
        let foreign: HashMap<_, _> = (foreign.into_iter())
            .filter(|it| {
                it.cause != Cause::Landed { reverted: true } || of_others.contains(&it.commit)
            })
            .map(|it| (it.commit, it.cause))
            .collect();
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
        let is_outdated = |id: &&CommitId| match foreign.get(id) {
            Some(Cause::Replaced { .. }) => own.contains(id) || is_behind,
            Some(Cause::Trunks) => own.contains(id),
            Some(Cause::Unclear | Cause::Landed { reverted: true }) => {
                !(hidden.contains(id) || theirs.contains(id) || self.merged.contains(id))
            }
            Some(Cause::Landed { reverted: false }) | None => false,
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
        Ok(Placed { placement, own, held, holds_replaced })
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

    /// git takes commits that the base reaches to be merged, even once they have been reverted.
    fn is_reverted(&self, candidate: usize, own: &Commits) -> Result<bool, PortError> {
        let (base, tip) = (self.trunk.tip, self.candidates[candidate].tip);
        let first = self.lineage.branches[candidate].line.first();
        let fork = first.map_or(Some(&tip), |first| self.lineage.commits[first].parents.first());
        Ok(own.is_empty() && self.history.has_reverted_tip(base, tip)?
            || fork.map_or(Ok(false), |&fork| self.history.has_reverted_merge(base, fork))?)
    }
}
