//! Finds the branch of someone else's that a layer was built on.

use std::collections::{BTreeSet, HashMap};

use stackwright_git::ToOid;
use stackwright_git::history::Summary;
use stackwright_node::CommitId;

use super::authors::Me;
use super::branches::Branch;
use super::discovery::{Forest, Ground};
use super::holders::{Holder, first_parents, holders, meeting, one_of_each};
use super::layers::Layers;
use crate::error::Result;
use crate::git_program;

impl Forest<'_> {
    /// Who is asking, when `layer` is the branch that they are on.
    pub(super) fn me<'a>(&'a self, layers: &'a Layers<'_>, layer: usize) -> Me<'a> {
        let start = self.boundaries(layers, layer).last().copied().unwrap_or(0);
        Me::new(self.history.committer(), &layers.summaries(&layers.line(layer)[start..]))
    }

    /// The heights in a layer's line at which one branch's commits end and another's begin. Those
    /// above the last are the layer's own.
    fn boundaries(&self, layers: &Layers<'_>, layer: usize) -> BTreeSet<usize> {
        let (line, chain) = (layers.line(layer), layers.up_to(layer));
        let heights: HashMap<_, _> = line.iter().zip(1..).collect();
        let is_apart = |branch: &&Branch| {
            branch.remote.is_some() && chain.iter().all(|&at| layers.name(at) != branch.name)
        };
        let tips = self.branches.iter().filter(is_apart);
        let tips = tips.filter_map(|branch| heights.get(&branch.tip).copied());
        // Another name for the layer's tip is a copy, unless the layer has only just begun there.
        let is_new = layers.lineage.branches[layer].is_new();
        let tips = tips.filter(|&height| height < line.len() || is_new);
        chain.iter().map(|&at| layers.height(at).min(line.len())).chain(tips).collect()
    }

    /// The highest branch beneath a layer that is someone else's.
    pub(super) fn stranger_beneath(&self, layers: &Layers<'_>, layer: usize) -> Result<Ground> {
        let (line, me) = (layers.line(layer), self.me(layers, layer));
        let (commits, boundaries) = (layers.summaries(line), self.boundaries(layers, layer));
        let end_after = |start: usize| boundaries.range(start + 1..).next().copied();
        let is_strange = |start: usize| {
            me.is_stranger_to(&commits[start..end_after(start).unwrap_or(line.len())])
        };
        let Some(mut start) = boundaries.iter().copied().find(|&start| is_strange(start)) else {
            return Ok(Ground::default());
        };
        let mut found = self.topics_beneath(layers, layer, (&me, &commits))?;
        found.retain(|holder| holder.height < line.len() || boundaries.contains(&line.len()));

        let mut ground = Ground::default();
        while start < line.len() {
            let heights = found.iter().map(|holder| holder.height).filter(|&height| height > start);
            let end = end_after(start);
            let owned = heights.min().filter(|&height| end.is_none_or(|end| height <= end));
            if let Some(height) = owned.filter(|_| is_strange(start)) {
                let mut owners = found.clone();
                owners.retain(|holder| holder.height == height);
                let rank = |holder: &Holder<'_>| {
                    let is_published = |branch: &Branch| {
                        branch.remote.is_some() && branch.name == holder.branch.name
                    };
                    let is_there = holder.branch.tip == line[height - 1];
                    (self.branches.iter().any(is_published), is_there, holder.stopped_there)
                };
                let best = owners.iter().map(rank).max();
                owners.retain(|holder| Some(rank(holder)) == best);
                ground = Ground::of(self.history, &owners, line[height - 1])?;
                start = height;
            } else {
                start = end.unwrap_or(line.len());
            }
        }
        Ok(ground)
    }

    /// The branches that share commits with a layer, less those that were built on these commits
    /// and did not bring them.
    fn topics_beneath(
        &self,
        layers: &Layers<'_>,
        layer: usize,
        (me, commits): (&Me<'_>, &[&Summary]),
    ) -> Result<Vec<Holder<'_>>> {
        let (line, name, chain) = (layers.line(layer), layers.name(layer), layers.up_to(layer));
        let is_above = |name| layers.find(name).is_some_and(|at| layers.up_to(at).contains(&layer));
        let topics = self.branches.iter().filter(|branch| !self.long_lived.contains(&branch.name));
        let topics = Vec::from_iter(topics);
        let names = Vec::from_iter(topics.iter().map(|branch| branch.full_name()));
        let mut former = HashMap::<_, Vec<_>>::new();
        for entry in git_program::reflogs(self.refs.location(), &names)? {
            former.entry(entry.name).or_default().push(entry.tip);
        }
        let reflog =
            |branch: &Branch| Ok(former.get(&branch.full_name()).cloned().unwrap_or_default());
        let mut found = holders((self.history, self.refs), line, &topics, reflog)?;
        // A lower layer that was amended with no reflog holds nothing, but its lineage is known.
        for pair in chain.windows(2) {
            let is_lower =
                |branch: &&&Branch| branch.remote.is_none() && branch.name == layers.name(pair[0]);
            let height = layers.height(pair[1]).min(line.len()).max(1);
            let lower = topics.iter().find(is_lower);
            found.extend(lower.map(|&branch| Holder { branch, height, stopped_there: true }));
        }

        // Commits that were published under the layer's own name, before any of mine, are its own.
        let published =
            topics.iter().filter(|branch| branch.remote.is_some() && branch.name == name);
        let published: Vec<CommitId> = published
            .flat_map(|branch| {
                former.get(&branch.full_name()).into_iter().flatten().chain([&branch.tip])
            })
            .copied()
            .collect();
        let theirs = line.iter().zip(commits).take_while(|(_, commit)| !me.wrote(commit));
        let inherited = (theirs.zip(1..)).filter(|((id, _), _)| published.contains(id));
        let inherited = inherited.map(|(_, height)| height).last().unwrap_or(0);

        let goes_on_with_mine = |holder: &Holder<'_>| {
            let (fork, tip) = (line[holder.height - 1], holder.branch.tip);
            if meeting(self.history, fork, tip) != Some(fork) {
                return false;
            }
            let next = first_parents(self.history, tip).take_while(|&(id, _)| id != fork).last();
            let next =
                next.and_then(|(id, _)| self.history.repository().find_commit(id.oid()).ok());
            next.is_some_and(|commit| me.is(commit.author().to_string().as_bytes()))
        };
        let mut found = one_of_each(found, self.remote);
        found.retain(|holder| {
            let is_lower = chain.iter().any(|&at| layers.name(at) == holder.branch.name);
            let is_beside =
                goes_on_with_mine(holder) || !holder.stopped_there && holder.height <= inherited;
            !is_above(&holder.branch.name) && (is_lower || !is_beside)
        });
        Ok(found)
    }
}
