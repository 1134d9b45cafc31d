//! The local branches that have work which one trunk lacks, each with the branch that it sits on.

use stackwright_git::history::Summary;
use stackwright_node::CommitId;

use stackwright_git::lineage::{Footing, Lineage};

pub(super) struct Layers<'a> {
    pub(super) lineage: Lineage<'a>,
    /// One for each of the lineage's branches.
    nodes: Vec<Node>,
}

#[derive(Clone, Default)]
struct Node {
    /// A branch with no parent sits on the trunk.
    parent: Option<usize>,
    /// How many commits of its line are its parent's.
    height: usize,
    is_layer: bool,
}

impl<'a> Layers<'a> {
    pub(super) fn new(lineage: Lineage<'a>, current: Option<&str>) -> Self {
        let mut nodes = vec![Node::default(); lineage.branches.len()];
        for (index, mut footings) in lineage.footings().into_iter().enumerate() {
            footings.sort_by_key(|met| (met.height, met.claim, lineage.seniority(met.on)));
            let closes_no_loop = |footing: &&Footing| {
                std::iter::successors(Some(footing.on), |&at| nodes[at].parent)
                    .all(|at| at != index)
            };
            let footing = footings.iter().rev().find(closes_no_loop);
            let (branch, height) = (&lineage.branches[index], footing.map_or(0, |met| met.height));
            // A branch with no commit of its own is a backup or a bookmark, unless it is being used.
            let is_layer = height < branch.line.len() || current == Some(&branch.name);
            nodes[index] = Node { parent: footing.map(|footing| footing.on), height, is_layer };
        }
        for index in 0..nodes.len() {
            let mut beneath = nodes[index].parent.filter(|_| nodes[index].is_layer);
            while let Some(at) = beneath.filter(|&at| !nodes[at].is_layer) {
                nodes[at].is_layer = true;
                beneath = nodes[at].parent;
            }
        }
        Self { lineage, nodes }
    }

    pub(super) fn find(&self, name: &str) -> Option<usize> {
        self.lineage.branches.iter().position(|branch| branch.name == name)
    }

    pub(super) fn name(&self, layer: usize) -> &str {
        &self.lineage.branches[layer].name
    }

    /// A branch's first-parent line above the trunk, oldest first.
    pub(super) fn line(&self, layer: usize) -> &[CommitId] {
        &self.lineage.branches[layer].line
    }

    /// How many commits of a branch's line belong to those beneath it.
    pub(super) fn height(&self, layer: usize) -> usize {
        self.nodes[layer].height
    }

    pub(super) fn summaries(&self, line: &[CommitId]) -> Vec<&Summary> {
        line.iter().map(|id| &self.lineage.commits[id]).collect()
    }

    /// The branches from the lowest up to this one.
    pub(super) fn up_to(&self, top: usize) -> Vec<usize> {
        let mut chain =
            Vec::from_iter(std::iter::successors(Some(top), |&at| self.nodes[at].parent));
        chain.reverse();
        chain
    }

    /// The branches from the lowest up to each topmost layer.
    pub(super) fn chains(&self) -> Vec<Vec<usize>> {
        let mut is_top: Vec<_> = self.nodes.iter().map(|node| node.is_layer).collect();
        for parent in self.nodes.iter().filter(|node| node.is_layer).filter_map(|node| node.parent)
        {
            is_top[parent] = false;
        }
        (0..self.nodes.len()).filter(|&at| is_top[at]).map(|top| self.up_to(top)).collect()
    }
}
