//! What a rebase, a merge and a squash do to abstract commits.

use stackwright_core::{Conflict, Member, Method, Position};

use crate::Branch;
use crate::content::Change;
use crate::graph::{Commit, Definition, Graph, Origin, Stamp};

pub(crate) type Built = Result<Vec<Commit>, Conflict<Commit>>;

impl Graph {
    /// Commits `changes` on `onto`, leaving out those it has. `None` is a conflict.
    fn apply(
        &self,
        onto: Commit,
        origin: Origin,
        changes: &[Change],
        stamp: Stamp,
    ) -> Option<Commit> {
        let content = &self.node(onto).content;
        let adds: Vec<_> = changes
            .iter()
            .filter(|change| content.binary_search(change).is_err())
            .copied()
            .collect();
        if adds.iter().any(|added| content.iter().any(|had| added.conflicts_with(had))) {
            None
        } else if adds.is_empty() {
            Some(onto)
        } else {
            Some(self.commit(Definition { parent: onto, origin, adds, stamp }))
        }
    }

    /// Replays commits, oldest first. An error is the commit that conflicts.
    fn replay(&self, mut onto: Commit, commits: &[Commit], stamp: Stamp) -> Result<Commit, Commit> {
        for &commit in commits {
            let own = &self.node(commit).definition;
            onto = if own.parent == onto {
                commit
            } else {
                self.apply(onto, own.origin, &own.adds, stamp).ok_or(commit)?
            };
        }
        Ok(onto)
    }

    /// The first-parent history of `tip` down to the first commit that is `known`, oldest first.
    fn since(&self, tip: Commit, known: impl Fn(Commit) -> bool) -> Vec<Commit> {
        let history =
            std::iter::successors(Some(tip), |&commit| Some(self.node(commit).definition.parent));
        let mut own: Vec<_> = history.take_while(|&commit| !known(commit)).collect();
        own.reverse();
        own
    }

    fn change(&self, commit: Commit) -> Option<Change> {
        match self.node(commit).definition.origin {
            Origin::Change(change) => Some(change),
            Origin::Root | Origin::Squash(_) | Origin::Merge(..) => None,
        }
    }

    pub(crate) fn restack(&self, tips: &[Commit], stamp: Stamp) -> Built {
        let mut known = self.reachable([tips[0]]);
        let mut lower: Vec<Change> = Vec::new();
        let mut new = vec![tips[0]];
        for (position, &tip) in Position::number(tips).skip(1) {
            let mut own = self.since(tip, |commit| known.contains(&commit));
            known.extend(&own);
            let outdated = |change: Change| lower.iter().any(|kept| kept.is_revision_of(&change));
            own.retain(|&commit| !self.change(commit).is_some_and(outdated));
            lower.extend(own.iter().filter_map(|&commit| self.change(commit)));
            let rebased = self.replay(new[new.len() - 1], &own, stamp);
            new.push(rebased.map_err(|commit| Conflict { position, commit, files: Vec::new() })?);
        }
        Ok(new)
    }

    /// A member's `below` makes no difference here: those changes are on the base, so they drop out.
    pub(crate) fn stage(
        &self,
        plan: &[Branch],
        base: Commit,
        members: &[Member<Commit>],
        method: Method,
        stamp: Stamp,
    ) -> Built {
        let mut prefixes = vec![base];
        for &Member { position, head, .. } in members {
            let onto = prefixes[prefixes.len() - 1];
            let branch = plan[position.index()];
            let whole =
                |origin| self.apply(onto, origin, &self.node(head).content, stamp).ok_or(head);
            let staged = match method {
                Method::Rebase => self.replay(
                    onto,
                    &self.since(head, |commit| self.contains(onto, commit)),
                    stamp,
                ),
                Method::Merge => whole(Origin::Merge(branch, head)),
                Method::Squash => whole(Origin::Squash(branch)),
            };
            prefixes.push(staged.map_err(|commit| Conflict {
                position,
                commit,
                files: Vec::new(),
            })?);
        }
        Ok(prefixes)
    }
}
