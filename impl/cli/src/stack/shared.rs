//! Finds the long-lived branch that a layer was built on.

use std::collections::HashSet;

use stackwright_git::ToOid;
use stackwright_git::refs::Refs;
use stackwright_node::{CommitId, branch_ref};

use super::branches::Branch;
use super::discovery::{Forest, Ground};
use super::holders::{first_parents, holders, meeting, one_of_each};
use super::layers::Layers;
use crate::error::Result;
use crate::git_program;

impl Forest<'_> {
    /// The long-lived branches that share more of a layer's line than the trunk does.
    pub(super) fn long_lived_beneath(&self, layers: &Layers<'_>, layer: usize) -> Result<Ground> {
        let is_other = |branch: &&Branch| {
            branch.name != self.trunk.name && self.long_lived.contains(&branch.name)
        };
        let others = Vec::from_iter(self.branches.iter().filter(is_other));
        if others.is_empty() {
            return Ok(Ground::default());
        }
        let line = [self.merged_part(layers, layer)?, layers.line(layer).to_vec()].concat();
        let reflog = |branch: &Branch| Ok(self.refs.reflog(&branch.full_name())?.tips);
        let found = holders((self.history, self.refs), &line, &others, reflog)?;
        let mut found = one_of_each(found, self.remote);
        if found.is_empty() {
            return Ok(Ground::default());
        }

        // A layer that was merged as a fast-forward, or pushed to `staging` for a trial, is on that
        // branch's line too. Only the reflogs show that it was there first.
        let chain = Vec::from_iter(layers.up_to(layer).into_iter().map(|at| layers.name(at)));
        let holding = found.iter().map(|holder| holder.branch.name.as_str());
        let births = Births::read(self, chain.iter().copied().chain(holding))?;
        let mut doubtful = Vec::new();
        for holder in &mut found {
            let born_on = |id, names: &[&str]| {
                births.has(self, id, names) && !births.has(self, id, &[&holder.branch.name])
            };
            let top = line[holder.height - 1];
            if born_on(top, &chain)
                && !born_on(top, &[layers.name(layer)])
                && self.history.contains(holder.branch.tip, top)?
            {
                // This layer may have been started from that branch, after the merge.
                doubtful.push(holder.branch.clone());
            }
            let shared = line[..holder.height].iter().rev();
            holder.height -= shared.take_while(|&&id| born_on(id, &chain)).count();
        }
        let height = found.iter().map(|holder| holder.height).max().unwrap_or(0);
        found.retain(|holder| holder.height == height);
        let mut ground = match height {
            0 if doubtful.is_empty() => return Ok(Ground::default()),
            0 => Ground { choices: vec![self.trunk.clone()], lost: None },
            _ => Ground::of(self.history, &found, line[height - 1])?,
        };
        doubtful.retain(|branch| !ground.choices.contains(branch));
        ground.choices.extend(doubtful);
        Ok(ground)
    }

    /// The commits of a layer's line that the trunk has only through a merge, oldest first. Merging
    /// `develop` into `main` does not move the branches that sit on `develop`.
    fn merged_part(&self, layers: &Layers<'_>, layer: usize) -> Result<Vec<CommitId>> {
        let fork = match layers.line(layer).first() {
            Some(first) => layers.lineage.commits[first].parents.first().copied(),
            None => Some(layers.lineage.branches[layer].tip),
        };
        // A trunk that was named need only have the commits, by whichever way.
        let Some(fork) = fork.filter(|_| !self.is_trunk_given) else { return Ok(Vec::new()) };
        let mut on_trunk = HashSet::new();
        for branch in self.versions(&self.trunk) {
            on_trunk.extend(self.refs.reflog(&branch.full_name())?.tips);
            if !on_trunk.contains(&fork) {
                on_trunk.extend(meeting(self.history, fork, branch.tip));
            }
        }
        let line = first_parents(self.history, fork).map(|(id, _)| id);
        let mut line = Vec::from_iter(line.take_while(|id| !on_trunk.contains(id)));
        line.reverse();
        Ok(line)
    }
}

/// The commits that `git commit` made on some local branches, by what a rebase leaves alone: each
/// is a full ref name, the author's time and a subject.
struct Births(HashSet<(String, i64, String)>);

impl Births {
    fn read<'a>(forest: &Forest<'_>, names: impl Iterator<Item = &'a str>) -> Result<Self> {
        let names = Vec::from_iter(names.map(branch_ref));
        let mut entries = git_program::reflogs(forest.refs.location(), &names)?;
        entries.retain(|entry| entry.message.starts_with("commit"));
        Ok(Self(entries.into_iter().map(|new| (new.name, new.authored, new.subject)).collect()))
    }

    fn has(&self, forest: &Forest<'_>, id: CommitId, branches: &[&str]) -> bool {
        let Ok(commit) = forest.history.repository().find_commit(id.oid()) else { return false };
        let subject = String::from_utf8_lossy(commit.summary_bytes().unwrap_or_default());
        let authored = commit.author().when().seconds();
        branches.iter().any(|on| self.0.contains(&(branch_ref(on), authored, subject.to_string())))
    }
}
