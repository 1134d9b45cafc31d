//! Works out which commits are each queued change's own, and which changes it is built on.
//!
//! The evidence is a restack's: [`Lineage`] says what a branch sits on, and [`History::foreign`]
//! which of its commits are not its own. The queue adds what it knows of its entries.

mod beneath;
mod merged;
mod own;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use stackwright_core::Sibling;
use stackwright_core::batch::Standing;
use stackwright_node::{CommitId, Known, LongLived, Placement, PortError, RESERVED, STAGING};

use self::merged::Merged;
use crate::history::{History, Summary, Trunk};
use crate::lineage::{Footing, Lineage};
use crate::refs::Refs;

type Commits = HashSet<CommitId>;
type Namesakes = HashMap<(Vec<u8>, Vec<u8>), Vec<Namesake>>;

const MOST_VERSIONS: usize = 16;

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
    /// Those of them that the base has as copies or in a squash.
    landed: Commits,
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
    merged: Merged,
    /// The commits of merged entries and of the entries' branches, by author, date and subject.
    namesakes: Namesakes,
}

/// A commit of a known change.
struct Namesake {
    entry: usize,
    commit: CommitId,
    seconds: i64,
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
    let (footings, (merged, namesakes)) = (lineage.footings(), Default::default());
    let mut survey = Survey {
        history,
        trunk,
        known,
        long_lived,
        candidates,
        at,
        lineage,
        footings,
        merged,
        namesakes,
    };
    survey.merged = survey.merged_commits()?;
    survey.namesakes = survey.index_namesakes(&stored)?;
    survey.add_footings_on_versions()?;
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

    fn placements(&self) -> Result<Vec<Option<Placement>>, PortError> {
        let waiting = (0..self.candidates.len()).filter_map(|at| Some((at, self.waiting(at)?)));
        let waiting = Vec::from_iter(waiting.map(|(at, it)| (at, it, self.reach([it.head]))));
        let mut holders = HashMap::<CommitId, usize>::new();
        for id in waiting.iter().flat_map(|(_, _, held)| held) {
            *holders.entry(*id).or_default() += 1;
        }
        let is_new = |at| self.waiting(at).is_some_and(|it| it.starts.is_empty());
        let mut placed = BTreeMap::new();
        for (at, change, held) in &waiting {
            let is_shared = held.iter().any(|id| holders[id] > 1);
            if is_new(*at) || is_shared || self.footings[*at].iter().any(|it| is_new(it.on)) {
                let mut hidden = self.reach(self.settled_starts(change).iter().copied());
                hidden.extend(self.beneath_merged(held));
                let entry = self.candidates[*at].entry.expect("it is waiting");
                let mut place = self.placement(*at, held, &hidden)?;
                // It has just landed, and its range is the record of what it brought.
                if !is_new(*at) && place.own.is_empty() && !place.landed.is_empty() {
                    place.placement.starts.clone_from(&change.starts);
                }
                // A parent's reset may hand a commit up or withdraw it. Such a child keeps the parent
                // that it was queued on, and so leaves with that.
                if place.own.is_disjoint(&self.reach(change.starts.iter().copied())) {
                    placed.insert(entry, place);
                }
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

    /// Where a change was found to start before, if that still holds. A commit that has left the base
    /// since, or that a parent has landed, is not its own, whatever has become of the evidence.
    fn settled_starts<'k>(&'k self, change: &'k Known) -> &'k [CommitId] {
        let standings = |of: &'k Known| of.parents.iter().map(|&it| self.known[it].standing);
        let settled = if change.starts.is_empty() {
            let earlier = self.known.iter().rfind(|it| {
                it.branch == change.branch
                    && it.starts.first().is_some_and(|&start| start != it.head)
            });
            earlier.filter(|it| {
                !it.parents.is_empty() && standings(it).all(|it| it == Standing::Merged)
            })
        } else {
            Some(change).filter(|it| standings(it).all(|it| it != Standing::Left))
        };
        settled.map_or(&[], |it| &it.starts)
    }

    fn index_namesakes(&self, stored: &[(usize, &Known)]) -> Result<Namesakes, PortError> {
        let mut index = HashMap::<_, Vec<_>>::new();
        let mut add = |entry, commit, Summary { author, subject, seconds, .. }| {
            index.entry((author, subject)).or_default().push(Namesake { entry, commit, seconds })
        };
        for &(entry, Known { head, starts, standing, .. }) in stored {
            if *standing == Standing::Merged && !starts.is_empty() {
                self.history
                    .outline(starts, &[*head])?
                    .into_iter()
                    .for_each(|(id, it)| add(entry, id, it));
            }
        }
        for Candidate { tip, entry, .. } in &self.candidates {
            for (entry, id) in entry
                .iter()
                .flat_map(|&entry| self.reach([*tip]).into_iter().map(move |id| (entry, id)))
            {
                add(entry, id, self.lineage.commits[&id].clone());
            }
        }
        // So many different commits are a script's work, and say nothing of one another.
        index.retain(|_, all| {
            HashSet::<_>::from_iter(all.iter().map(|it| it.commit)).len() <= MOST_VERSIONS
        });
        Ok(index)
    }

    /// The other commits that may be versions of one that the base lacks.
    fn namesakes_of(&self, id: CommitId) -> impl Iterator<Item = &Namesake> {
        let Summary { author, subject, .. } = &self.lineage.commits[&id];
        self.namesakes
            .get(&(author.clone(), subject.clone()))
            .into_iter()
            .flatten()
            .filter(move |it| it.commit != id)
    }

    /// Each entry with each other one that holds some of its own commits.
    fn siblings(&self, placed: &BTreeMap<usize, Placed<'_>>) -> Vec<(usize, Sibling<CommitId>)> {
        let mut links = BTreeMap::<_, (Commits, bool)>::new();
        let mut owners = HashMap::<CommitId, Vec<usize>>::new();
        for (&entry, Placed { placement, own, held, holds_replaced, .. }) in placed {
            for &id in own {
                let owners = owners.entry(id).or_default();
                for pair in owners.iter().flat_map(|&other| [(entry, other), (other, entry)]) {
                    links.entry(pair).or_default().0.insert(id);
                }
                owners.push(entry);
            }
            // A child that was landing when its parent was queued takes the parent's commits along,
            // but for those that had landed before.
            for (&parent, theirs) in
                placement.parents.iter().filter_map(|it| placed.get_key_value(it))
            {
                let taken = &(&theirs.own & held) - &self.merged.returned;
                links.insert((parent, entry), (taken, *holds_replaced));
            }
        }
        // Only a whole change can be recognised in a squash, as when it has just landed.
        for (&entry, Placed { landed, .. }) in placed {
            for id in landed {
                for &owner in owners.get(id).into_iter().flatten().filter(|&&it| it != entry) {
                    links.entry((owner, entry)).or_default().0.insert(*id);
                }
            }
        }
        let sibling = |((entry, other), (shared, is_older)): ((_, usize), _)| {
            (entry, Sibling { entry: other as u64, shared: self.last_of(&shared), is_older })
        };
        links.into_iter().map(sibling).collect()
    }
}
