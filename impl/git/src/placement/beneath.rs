//! Which branches a change is built on.

use std::collections::{BTreeMap, HashMap, HashSet};

use stackwright_node::{CommitId, PortError};

use super::{Candidate, Commits, Survey};
use crate::Action;
use crate::history::Likeness;
use crate::lineage::{Claim, Footing};

impl Survey<'_> {
    /// Where no reflog links two entries, one is still built on the other if it holds an old version
    /// of one of its commits, or a copy of its last.
    pub(super) fn add_footings_on_versions(&mut self) -> Result<(), PortError> {
        let entries =
            self.candidates.iter().enumerate().filter_map(|(at, it)| Some((it.entry?, at)));
        let candidates: HashMap<_, _> = entries.collect();
        let mut found = Vec::new();
        for (&entry, &upper) in &candidates {
            let line = &self.lineage.branches[upper].line;
            // It needs a commit of its own above that one, which a merge is not.
            let last = line.iter().rposition(|id| self.lineage.commits[id].parents.len() < 2);
            for (height, &id) in (1..=last.unwrap_or(0)).zip(line) {
                for other in self.namesakes_of(id).filter(|it| !line.contains(&it.commit)) {
                    let Some(&on) = candidates.get(&other.entry) else { continue };
                    let is_on = match self.history.likeness(id, other.commit)? {
                        Likeness::None => false,
                        Likeness::Copy => other.commit == self.candidates[on].tip,
                        // Within one second, the order of queueing is all that there is to go by.
                        Likeness::Version => {
                            (self.lineage.commits[&id].seconds, other.entry)
                                < (other.seconds, entry)
                        }
                    };
                    found.extend(is_on.then_some((upper, on, height)));
                }
            }
        }
        found.sort_unstable();
        for (upper, on, height) in found.into_iter().rev() {
            let sits = self.footings[upper].iter().any(|it| it.on == on);
            if !sits && !self.rests_on(on, upper, &candidates) {
                self.footings[upper].push(Footing {
                    on,
                    height,
                    claim: Claim::Rewrote,
                    own_claim: None,
                });
            }
        }
        Ok(())
    }

    /// Whether a branch is the other or comes after it, by any footings or by what it was queued on.
    /// `candidates` has each entry's.
    fn rests_on(&self, upper: usize, lower: usize, candidates: &HashMap<usize, usize>) -> bool {
        let (mut seen, mut pending) = (HashSet::new(), vec![upper]);
        while let Some(at) = pending.pop() {
            if seen.insert(at) {
                let queued_on = self.waiting(at).into_iter().flat_map(|it| &it.parents);
                pending.extend(queued_on.filter_map(|entry| candidates.get(entry)));
                pending.extend(self.footings[at].iter().map(|it| it.on));
            }
        }
        seen.contains(&lower)
    }

    /// The branches beneath a change that holds these commits, bottom first. One that `is_copy` of
    /// another's former tip, as a backup is, is not built on that one.
    pub(super) fn beneath(
        &self,
        upper: usize,
        held: &Commits,
        is_copy: bool,
    ) -> Result<Vec<usize>, PortError> {
        let Candidate { name, tip, .. } = &self.candidates[upper];
        let contained = held.iter().filter(|id| *id != tip).filter_map(|id| self.at.get(id));
        let mut heights: BTreeMap<_, _> = contained.flatten().map(|&at| (at, 0)).collect();
        for footing in &self.footings[upper] {
            let is_at_top = footing.height == self.lineage.branches[upper].line.len();
            let is_its_own = self.candidates[footing.on].tip == *tip && self.has_made(upper, *tip);
            if !(is_at_top && is_copy
                || is_its_own
                || self.is_scratch(upper, footing)
                || self.succeeds(upper, footing.on, held)?)
            {
                heights.insert(footing.on, footing.height);
            }
        }
        // A shared branch has taken in whatever was merged into it, whatever became of the original.
        let is_shared = self.long_lived.contains(name);
        let mut lower = Vec::from_iter(
            heights.keys().copied().filter(|&at| !is_shared || self.waiting(at).is_some()),
        );
        lower.sort_by_key(|&at| (heights[&at], held.contains(&self.candidates[at].tip)));
        Ok(lower)
    }

    /// Whether a commit was made while this branch was checked out.
    pub(super) fn has_made(&self, candidate: usize, id: CommitId) -> bool {
        let mut moves = self.lineage.branches[candidate].reflog.moves.iter();
        moves.any(|step| step.to == id && matches!(step.action, Action::Commit | Action::Amend))
    }

    /// Whether a branch that was never queued only tried something out on this one's own commit.
    fn is_scratch(&self, upper: usize, footing: &Footing) -> bool {
        footing.claim == Claim::StartedAtAndRewrote
            && self.has_made(upper, self.lineage.branches[upper].line[footing.height - 1])
            && self.known.iter().all(|it| it.branch != self.candidates[footing.on].name)
    }

    /// Whether a change once had all of another branch, and has rewritten its last commit.
    fn succeeds(&self, upper: usize, other: usize, held: &Commits) -> Result<bool, PortError> {
        let tip = self.candidates[other].tip;
        let was_there =
            self.lineage.branches[upper].reflog.tips.contains(&tip) && !held.contains(&tip);
        let Some(last) = self.lineage.commits.get(&tip).filter(|_| was_there) else {
            return Ok(false);
        };
        for &id in held.iter().filter(|id| self.lineage.commits[id].author == last.author) {
            if self.history.likeness(tip, id)? == Likeness::Copy {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
