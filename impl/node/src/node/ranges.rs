//! Working out, at admission, which commits are each change's own and what it is built on.

use std::collections::BTreeSet;

use stackwright_core::batch::Standing;
use stackwright_core::merge::Merge;
use stackwright_core::{Defect, Job, Plan, Position, PullState, QueuedRange, Range, Sibling};

use super::{Node, Platform, Refusal};
use crate::{
    Catalogue, CommitId, Entry, EntryId, EntryState, Evidence, Forge, Git, Known, NewEntries,
    NewEntry, Placement, PortError, Side, StoredJob, branch_ref, branch_refs,
};

/// How many finished entries, and how many stack merges, count as evidence. Older ones are recognised by their content.
const REMEMBERED: usize = 1000;

/// A base's entries, followed by the changes that are being admitted.
struct Placed {
    entries: Vec<Entry>,
    /// The newcomers' branches.
    names: Vec<String>,
    placements: Vec<Option<Placement>>,
    /// The entries that were left out, because their branches are deleted or closed.
    gone: Vec<u64>,
}

impl Placed {
    fn newcomers(&self) -> impl Iterator<Item = &Placement> {
        self.placements[self.entries.len()..].iter().flatten()
    }

    fn left_parents<'a>(&'a self, of: &'a Placement) -> impl Iterator<Item = &'a Entry> {
        let parents = of.parents.iter().filter_map(|&index| self.entries.get(index));
        parents.filter(|parent| !parent.is_wanted())
    }

    /// Why a newcomer cannot land as it is.
    fn objection(&self, branch: &str, placement: &Placement) -> Option<Refusal> {
        let branch = branch.to_owned();
        match (self.left_parents(placement).next(), placement.defect) {
            (Some(parent), _) => {
                let mut left =
                    Vec::from_iter(self.newcomers().flat_map(|it| self.left_parents(it)));
                left.sort_by_key(|entry| entry.id);
                left.dedup_by_key(|entry| entry.id);
                let together =
                    left.iter().map(|entry| &entry.branch).chain(&self.names).cloned().collect();
                Some(Refusal::ParentLeft { branch, parent: parent.branch.clone(), together })
            }
            (None, Some(Defect::Outdated(commit))) => Some(Refusal::Outdated { branch, commit }),
            (None, Some(Defect::Reverted | Defect::Overtaken | Defect::Rewound) | None) => None,
        }
    }
}

/// The layers that a stack merge has landed.
fn landed_layers(job: &StoredJob) -> Vec<Known> {
    let Job::Merge(Merge { ranges, landed: Some(last), .. }) = &job.record.row else {
        return Vec::new();
    };
    let layers = Position::number(job.spec.plan.branches()).skip(1).zip(ranges.iter());
    let known = |((position, branch), (head, range)): ((_, &String), &(_, Range<_>))| Known {
        branch: branch.clone(),
        // Only the last can have moved since it was admitted.
        head: if position == last.position { last.head } else { *head },
        standing: Standing::Merged,
        starts: range.starts.clone(),
        parents: Vec::new(),
    };
    let layers = layers.take(last.position.index());
    // One that had nothing to land vouches for nothing.
    layers.map(known).filter(|it| it.starts != [it.head]).collect()
}

impl<P: Platform> Node<P> {
    async fn place(
        &self,
        base: (&str, CommitId),
        Evidence { mut entries, stack_merges }: Evidence,
        newcomers: &[(String, CommitId)],
    ) -> Result<Placed, PortError> {
        entries.retain(|entry| entry.base == base.0);
        // A newcomer replaces its branch's entry. Any other may yet land, though it was withdrawn.
        for entry in entries.iter_mut().filter(|entry| entry.state.is_active()) {
            if newcomers.iter().any(|(branch, _)| *branch == entry.branch) {
                entry.state = EntryState::Removed;
            }
        }
        // These come first, so that each branch's newest entry speaks for it.
        let layers = Vec::from_iter(stack_merges.iter().flat_map(landed_layers));
        let mut left_out = Vec::new();
        loop {
            let index_of = |&number: &u64| {
                entries.binary_search_by_key(&number, |it| it.id.0).ok().map(|at| layers.len() + at)
            };
            let old = entries.iter().map(|entry| Known {
                branch: entry.branch.clone(),
                head: entry.head,
                standing: entry.state.standing(),
                starts: entry.range.starts.clone(),
                parents: entry.range.parents.iter().filter_map(index_of).collect(),
            });
            let new = newcomers.iter().cloned().map(|(branch, head)| Known {
                branch,
                head,
                standing: Standing::Waiting,
                starts: Vec::new(),
                parents: Vec::new(),
            });
            let known: Vec<_> = layers.iter().cloned().chain(old).chain(new).collect();
            let mut placements = self.ports.git.place(base, &known, &self.ports.long_lived).await?;
            placements.drain(..layers.len());
            for Placement { parents, siblings, .. } in placements.iter_mut().flatten() {
                parents.iter_mut().for_each(|it| *it -= layers.len());
                siblings.iter_mut().for_each(|it| it.entry -= layers.len() as u64);
            }
            let names = newcomers.iter().map(|(branch, _)| branch.clone()).collect();
            let placed = Placed { entries, names, placements, gone: left_out };
            let left = placed.newcomers().flat_map(|newcomer| placed.left_parents(newcomer));
            let gone = self.gone(left.map(|parent| parent.branch.clone()).collect()).await?;
            if gone.is_empty() {
                return Ok(placed);
            }
            (entries, left_out) = (placed.entries, placed.gone);
            left_out
                .extend(entries.extract_if(.., |it| gone.contains(&it.branch)).map(|it| it.id.0));
        }
    }

    /// Those that were deleted or closed. Whoever builds on such a branch has taken its work over.
    async fn gone(&self, branches: Vec<String>) -> Result<Vec<String>, PortError> {
        if branches.is_empty() {
            return Ok(branches);
        }
        let names = branch_refs(&branches);
        let tips = self.ports.git.read(Side::Public, &names).await?;
        let pulls = self.ports.forge.pulls(&branches).await?;
        let is_gone = tips
            .iter()
            .zip(pulls)
            .map(|(tip, pull)| tip.is_none() || pull.state != PullState::Open);
        Ok(branches
            .into_iter()
            .zip(is_gone)
            .filter_map(|(branch, is_gone)| is_gone.then_some(branch))
            .collect())
    }

    /// The entries that queueing these branches makes, and the first reason why one of them cannot
    /// land. Each branch comes with its newest entry, which was read before this call.
    pub(super) async fn new_entries(
        &self,
        base: &str,
        branches: Vec<(String, Option<Entry>)>,
    ) -> Result<(NewEntries, Option<Refusal>), Refusal> {
        let evidence = self.ports.store.evidence(base, REMEMBERED).await?;
        let after = evidence.entries.last().map_or(EntryId(0), |entry| entry.id);
        // Reading a branch fetches its commits, which another process may have been the one to queue.
        let waiting = (evidence.entries)
            .iter()
            .filter(|it| it.state.is_active() && it.base == base)
            .map(|it| it.branch.as_str());
        let named: Vec<_> = [base.to_owned()]
            .into_iter()
            .chain(branches.iter().map(|(it, _)| it.clone()))
            .collect();
        let others = waiting.filter(|branch| !named.iter().any(|it| it == branch));
        let names: Vec<_> =
            named.iter().map(String::as_str).chain(others).map(branch_ref).collect();
        let tips = super::admission::require_all(
            &named,
            self.ports.git.read(Side::Public, &names).await?,
            None,
        )?;

        let mut new =
            NewEntries { base: base.to_owned(), after, entries: Vec::new(), revised: Vec::new() };
        for ((branch, seen), &head) in branches.into_iter().zip(&tips[1..]) {
            if !seen.as_ref().is_some_and(|entry| entry.stands_for(base, head)) {
                let priority =
                    seen.as_ref().filter(|it| it.is_wanted()).map_or(0, |it| it.priority);
                new.entries.push(NewEntry {
                    branch,
                    head,
                    range: QueuedRange::default(),
                    priority,
                    seen,
                });
            }
        }
        if new.entries.is_empty() {
            return Ok((new, None));
        }
        let newcomers: Vec<_> = new.entries.iter().map(|it| (it.branch.clone(), it.head)).collect();
        let placed = self.place((base, tips[0]), evidence, &newcomers).await?;
        let ids = placed
            .entries
            .iter()
            .map(|entry| entry.id)
            .chain((0..newcomers.len()).map(|index| new.id(index)));
        let ids: Vec<_> = ids.map(|id| id.0).collect();
        let range = |placement: &Placement| QueuedRange {
            starts: placement.starts.clone(),
            parents: placement.parents.iter().map(|&index| ids[index]).collect(),
            siblings: (placement.siblings.iter().cloned())
                .map(|it| Sibling { entry: ids[it.entry as usize], ..it })
                .collect(),
            defect: placement.defect,
            landed_in: None,
        };
        for (entry, placement) in placed.entries.iter().zip(&placed.placements) {
            // It leaves with the parent that it was queued on, and does not land without that one's work.
            if entry.range.parents.iter().any(|it| placed.gone.contains(it)) {
                continue;
            }
            // A defect is no news about one that is queued, which stays what it was queued as.
            let revised = placement
                .as_ref()
                .filter(|it| it.defect == entry.range.defect)
                .map(|it| QueuedRange { landed_in: entry.range.landed_in, ..range(it) });
            new.revised.extend(revised.filter(|it| *it != entry.range).map(|it| (entry.id, it)));
        }
        let mut objection = None;
        for (entry, placement) in new.entries.iter_mut().zip(placed.newcomers()) {
            let has_landed = placement.starts == [entry.head] && placement.parents.is_empty();
            entry.range =
                QueuedRange { landed_in: has_landed.then_some(tips[0]), ..range(placement) };
            objection = objection.or_else(|| placed.objection(&entry.branch, placement));
        }
        Ok((new, objection))
    }

    /// The head and the range of each layer that a stack merge is to land.
    pub(super) async fn layer_ranges(
        &self,
        plan: &Plan,
        tips: &[CommitId],
        through: Position,
    ) -> Result<Vec<(CommitId, Range<CommitId>)>, Refusal> {
        let mut evidence = self.ports.store.evidence(plan.base(), REMEMBERED).await?;
        let entries = &mut evidence.entries;
        entries.retain(|entry| !entry.state.is_active());
        let all: Vec<_> = plan.heads().iter().cloned().zip(tips[1..].iter().copied()).collect();
        // A layer lands nothing if it is where a lower one is, or if its pull request is done with.
        let mut merged = plan.heads().to_vec();
        merged.retain(|layer| {
            entries.iter().any(|it| it.branch == *layer && it.state == EntryState::Merged)
        });
        let mut idle = self.gone(merged).await?;
        let mut seen = BTreeSet::new();
        for (branch, head) in &all {
            if !idle.contains(branch) && !seen.insert(*head) {
                idle.push(branch.clone());
            }
        }
        entries.retain(|it| it.state == EntryState::Merged || !idle.contains(&it.branch));
        let layers = Vec::from_iter(all.iter().filter(|it| !idle.contains(&it.0)).cloned());
        let placed = self.place((plan.base(), tips[0]), evidence, &layers).await?;
        let (first, mut ranges) = (placed.entries.len(), Vec::new());
        for (branch, head) in all.iter().take(through.index()) {
            let mut placements = (first..).zip(&layers).zip(placed.newcomers());
            let Some(((own, _), placement)) = placements.find(|((_, it), _)| it.0 == *branch)
            else {
                ranges.push((*head, Range { starts: vec![*head], ..Range::default() }));
                continue;
            };

            if let Some(&later) = placement.parents.iter().find(|&&parent| parent > own) {
                let upper = layers[later - first].0.clone();
                return Err(Refusal::OutOfOrder { lower: branch.clone(), upper });
            } else if let Some(objection) = placed.objection(branch, placement) {
                return Err(objection);
            } else if placement.defect.is_some() {
                return Err(Refusal::Reverted(branch.clone()));
            }
            let earlier = placement.siblings.iter().filter(|it| it.entry < own as u64);
            let starts = placement.starts.iter().chain(earlier.flat_map(|it| &it.shared));
            ranges.push((*head, Range { starts: starts.copied().collect(), ..Range::default() }));
        }
        Ok(ranges)
    }
}
