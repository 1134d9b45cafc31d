//! What has become of the commits that merged entries have landed as copies.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use stackwright_core::batch::Standing;
use stackwright_node::{CommitId, Known, PortError};

use super::{Commits, Survey};
use crate::Action;
use crate::history::Summary;
use crate::lineage::Branch;

/// Those that waiting changes still hold.
#[derive(Default)]
pub(super) struct Merged {
    /// They are done with.
    pub(super) done: Commits,
    /// The base lacks them after all, and the branch that wrote them is queued. They land again.
    pub(super) returned: Commits,
    /// The base has undone that entry, and nothing shows whether this candidate wrote the commit.
    pub(super) unclear: HashSet<(usize, CommitId)>,
    /// For each that is done with, where its entry started.
    starts: HashMap<CommitId, Vec<CommitId>>,
}

impl Survey<'_> {
    pub(super) fn merged_commits(&self) -> Result<Merged, PortError> {
        let new = Vec::from_iter(self.known.iter().filter(|it| it.standing == Standing::Waiting));
        let (held, mut merged) = (self.reach(new.iter().map(|it| it.head)), Merged::default());
        let (mut on_line, mut made) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        for at in (0..self.candidates.len()).filter(|&at| self.waiting(at).is_some()) {
            for (height, &id) in self.lineage.branches[at].line.iter().enumerate() {
                on_line.entry(id).or_default().push((at, height));
            }
        }
        for Known { branch, head, starts, .. } in
            self.known.iter().filter(|it| it.standing == Standing::Merged)
        {
            // One that was found to have landed already vouches for all that it holds.
            let vouches = starts[..] == [*head];
            let starts = if vouches { &[] } else { &starts[..] };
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
            // With no range, it cannot say which are its own. An entry that has one overrules it.
            if vouches && (is_back || !again.is_disjoint(&merged.returned)) {
                continue;
            } else if is_back {
                merged.returned.extend(again);
                continue;
            }
            let mut holders = Vec::from_iter(own.iter().filter_map(|id| on_line.get(id)).flatten());
            holders.sort_unstable_by(|one, other| other.cmp(one));
            holders.dedup_by_key(|(at, _)| *at);
            for &&(at, _) in &holders {
                if let Entry::Vacant(entry) = made.entry(at) {
                    entry.insert(self.made_on(at)?);
                }
            }
            let holders = holders.iter().map(|&&(at, height)| (at, height, &made[&at]));
            let back = self.taken_along(*head, (starts, &own), holders, &mut merged.unclear)?;
            for &id in own.difference(&back) {
                merged.done.insert(id);
                merged.starts.insert(id, starts.to_vec());
            }
            merged.returned.extend(back);
        }
        // Whoever wrote it is queued too, and brings it.
        merged.unclear.retain(|(_, id)| !merged.returned.contains(id));
        Ok(merged)
    }

    /// Those of a merged entry's `own` commits that a branch which is only now queued has written, and
    /// that the base has undone. `holders` are such branches, each with the height at which they end
    /// and the commits that were made on it.
    fn taken_along<'m>(
        &self,
        head: CommitId,
        (starts, own): (&[CommitId], &Commits),
        holders: impl Iterator<Item = (usize, usize, &'m Commits)>,
        unclear: &mut HashSet<(usize, CommitId)>,
    ) -> Result<Commits, PortError> {
        let lacks = |tip, last| self.history.lacks(tip, starts, last);
        let (mut back, mut lacks_all) = (Commits::new(), None);
        for (at, height, made) in holders {
            let last = self.lineage.branches[at].line[height];
            // Any child holds its head, and may have been where that was first committed. So only a
            // branch that has landed at that head brings it back, under whatever name.
            let Branch { name, reflog, .. } = &self.lineage.branches[at];
            let has_landed = |it: &Known| {
                (it.standing, it.head) == (Standing::Merged, head)
                    && (it.branch == *name || reflog.former_names.contains(&it.branch))
            };
            let has_written = match last == head {
                true => Some(made.contains(&last) && self.known.iter().any(has_landed)),
                false => self.has_written((at, made), height, own),
            };
            if has_written == Some(false) {
                continue;
            }
            if lacks_all.is_none() {
                lacks_all = Some(lacks(self.trunk.tip, head)?);
            }
            let is_undone =
                lacks_all == Some(true) || has_written.is_some() && lacks(self.trunk.tip, last)?;
            if is_undone && !lacks(head, last)? {
                match has_written {
                    Some(_) if !self.is_taken_out(last, own)? => {
                        back.extend(&self.reach([last]) & own)
                    }
                    Some(_) | None => drop(unclear.insert((at, last))),
                }
            }
        }
        Ok(back)
    }

    /// Whether a change that was queued while the base had these `commits` undoes one that `last` holds.
    /// It would land as if they were there, and they would then come back.
    fn is_taken_out(&self, last: CommitId, commits: &Commits) -> Result<bool, PortError> {
        let held = &self.reach([last]) & commits;
        for Known { head, starts, .. } in
            self.known.iter().filter(|it| it.standing == Standing::Waiting)
        {
            for &id in self.reach(starts.iter().copied()).intersection(&held) {
                if self.history.takes_back(*head, id, last)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// The commits that were made while a branch was checked out, and the copies of those on its line.
    fn made_on(&self, at: usize) -> Result<Commits, PortError> {
        let Branch { line, reflog, .. } = &self.lineage.branches[at];
        let steps = reflog.moves.iter().filter(|it| it.action.makes_a_commit());
        let mut made = Commits::from_iter(steps.clone().map(|it| it.to));
        // An amendment has the author and date of its original, which may be another branch's.
        let firsts = steps.filter(|it| it.action == Action::Commit).map(|it| it.to);
        let is_stored = |&id: &_| matches!(self.history.contains(id, id), Ok(true));
        let rebased = Vec::from_iter(firsts.filter(|id| !line.contains(id)).filter(is_stored));
        let old = self.history.outline(&[self.trunk.tip], &rebased)?;
        let name = |it: &Summary| (it.author.clone(), it.subject.clone());
        let names = HashSet::<_>::from_iter(rebased.iter().filter_map(|id| old.get(id)).map(name));
        // One that another branch has picked is that one's now.
        let is_picked = |id: &CommitId| {
            self.lineage
                .visitors
                .get(id)
                .into_iter()
                .flatten()
                .any(|&other| self.has_made(other, *id))
        };
        made.extend(
            line.iter()
                .filter(|id| names.contains(&name(&self.lineage.commits[id])) && !is_picked(id)),
        );
        Ok(made)
    }

    /// Whether a branch wrote an entry's commits, which end at this height of its line. `None` if no
    /// reflog shows that, and it has work above.
    fn has_written(
        &self,
        (at, made): (usize, &Commits),
        height: usize,
        commits: &Commits,
    ) -> Option<bool> {
        let above = &self.lineage.branches[at].line[height + 1..];
        let is_merge = |id| self.lineage.commits[id].parents.len() > 1;
        // It may have amended the last of them since.
        if !made.is_disjoint(commits) || above.iter().all(is_merge) {
            return Some(true);
        }
        above.iter().any(|id| made.contains(id)).then_some(false)
    }

    /// What lies beneath the merged entries that a change is built on. It was no work of theirs, so
    /// it is none of this one's, even if it has since been purged from a base that has no reflog.
    pub(super) fn beneath_merged(&self, held: &Commits) -> Commits {
        let starts = held.iter().filter_map(|id| self.merged.starts.get(id)).flatten();
        &self.reach(starts.copied()) - &self.merged.returned
    }
}
