//! How people rewrite a branch.

use super::{Refusal, Turn, require};
use crate::Branch;
use crate::content::{Change, Edit, merge};
use crate::graph::{Commit, Definition, Origin, Stamp};

impl Turn<'_> {
    /// The parent and the change of a branch's last commit, which must have been written on it.
    fn last_change(&self, branch: Branch) -> Result<(Commit, Change), Refusal> {
        let last = &self.setting.graph.node(self.world.tip(branch)).definition;
        match last.origin {
            Origin::Change(change) if change.branch == branch => Ok((last.parent, change)),
            _ => Err("its last commit was not written on this branch"),
        }
    }

    fn note_rewritten(&mut self, branch: Branch, tip: Commit) {
        self.world.repository.edit().heads[branch.index()].rewritten.push(tip);
    }

    pub(super) fn amend(&mut self, branch: Branch) -> Result<(), Refusal> {
        let (old, (parent, change)) = (self.world.tip(branch), self.last_change(branch)?);
        require(change.edit != Edit::Revert, "a revert has nothing of its own to amend")?;
        self.write(branch, parent, |revision| Change { revision, ..change })?;
        self.note_rewritten(branch, old);
        Ok(())
    }

    pub(super) fn purge(&mut self, branch: Branch) -> Result<(), Refusal> {
        require(self.setting.scenario.is_base(branch), "only a base is purged")?;
        let (old, (parent, _)) = (self.world.tip(branch), self.last_change(branch)?);
        self.write(branch, parent, |number| Change {
            branch,
            number,
            revision: 0,
            edit: Edit::Plain,
        })?;
        self.note_rewritten(branch, old);
        Ok(())
    }

    pub(super) fn squash(&mut self, branch: Branch) -> Result<(), Refusal> {
        let (graph, old) = (&self.setting.graph, self.world.tip(branch));
        require(!self.setting.scenario.is_base(branch), "a base is not squashed")?;
        let is_own = |commit: &Commit| matches!(graph.node(*commit).definition.origin, Origin::Change(it) if it.branch == branch);
        let line = std::iter::successors(Some(old), |&it| Some(graph.node(it).definition.parent));
        let mut own = Vec::from_iter(line.take_while(is_own));
        own.reverse();
        require(own.len() > 1, "it does not end with two commits of its own")?;
        let (parent, files) = (graph.node(own[0]).definition.parent, graph.files(old));
        require(files != graph.files(parent), "its commits cancel out")?;
        let (origin, parts) = (Origin::Squash(branch, 0), graph.parts(&own));
        self.force(
            branch,
            graph.commit(Definition { parent, origin, parts, files, stamp: Stamp::User }),
        )?;
        self.note_rewritten(branch, old);
        Ok(())
    }

    pub(super) fn split(&mut self, branch: Branch) -> Result<(), Refusal> {
        require(!self.setting.scenario.is_base(branch), "a base is not split")?;
        self.reset_to(branch, self.last_change(branch)?.0)
    }

    pub(super) fn reset(&mut self, branch: Branch, tip: u16) -> Result<(), Refusal> {
        let history = &self.world.repository.heads[branch.index()].history;
        self.reset_to(
            branch,
            *history.get(usize::from(tip)).ok_or("the branch has not had that many tips")?,
        )
    }

    /// A reset hands commits to whoever holds them, and takes back the rewrites before it.
    fn reset_to(&mut self, branch: Branch, tip: Commit) -> Result<(), Refusal> {
        let old = self.world.tip(branch);
        self.force(branch, tip)?;
        let head = &mut self.world.repository.edit().heads[branch.index()];
        head.rewritten.clear();
        head.given_up = self.setting.design.takes_resets_for_rewrites().then_some(old);
        Ok(())
    }

    pub(super) fn merge_trunk(&mut self, branch: Branch) -> Result<(), Refusal> {
        let (graph, base) = (&self.setting.graph, self.setting.scenario.base_of(branch));
        let (parent, trunk) = (self.world.tip(branch), self.world.tip(base));
        require(
            !graph.contains(parent, trunk) && !graph.contains(trunk, parent),
            "there is nothing to merge",
        )?;
        let ours = graph.files(parent);
        let (mut files, _) = merge(&graph.merge_base(&[parent], trunk), &ours, &graph.files(trunk));
        files.retain(|path, value| {
            *value != Change::CONFLICT || ours.get(path).map(|ours| *value = *ours).is_some()
        });
        let (origin, parts) = (Origin::Merge(base, trunk), Vec::new());
        self.force(
            branch,
            graph.commit(Definition { parent, origin, parts, files, stamp: Stamp::User }),
        )
    }
}
