//! Finds the trunk, and the stacks that the local branches form on it.

use stackwright_core::Plan;
use stackwright_git::history::History;
use stackwright_git::refs::{LocalRefs, Refs};
use stackwright_node::{RESERVED, USUAL_TRUNKS};

use super::lineage::{Footing, Lineage};
use super::{as_on_remote, trunk_tip, unknown_branch};
use crate::error::{Error, Exit, Result};
use crate::git_program;
use crate::shell::command_line;

const STAGING: &str = "refs/heads/mq/staging/";
const LIST_THEM: &str =
    "check out a layer, or list the branches: `stackwright restack TRUNK LAYER...`";

/// The local branches that have work of their own, each with the branch that it sits on.
pub(crate) struct Forest {
    trunk: String,
    current: Option<String>,
    /// A branch with no parent sits on the trunk.
    nodes: Vec<Node>,
}

struct Node {
    name: String,
    parent: Option<usize>,
    is_layer: bool,
}

impl Forest {
    /// `remote` is where the stack is to be restacked, if not here.
    pub(crate) fn survey(
        (history, refs): (&History, &LocalRefs),
        trunk: Option<&str>,
        remote: Option<&str>,
    ) -> Result<Self> {
        let origin = remote.unwrap_or("origin");
        let trunk = match trunk {
            Some(given) => given.to_owned(),
            None => find_trunk(refs, origin)?,
        };
        let short = as_on_remote(&trunk, Some(origin)).to_owned();
        // A local trunk may lag behind the one that the layers were rebased on.
        let hidden = [trunk_tip(refs, &trunk)?, trunk_tip(refs, &format!("{origin}/{short}"))?];
        let hidden: Vec<_> = hidden.into_iter().flatten().collect();
        let &trunk_at = hidden.first().ok_or_else(|| unknown_branch(&trunk, None))?;

        let mut tips = Vec::new();
        for (name, tip) in refs.list("refs/heads/")? {
            let is_ours = name.starts_with(STAGING) || name.starts_with(RESERVED);
            let name = name.strip_prefix("refs/heads/").unwrap_or(&name);
            if !is_ours && name != short && !USUAL_TRUNKS.contains(&name) {
                tips.push((name.to_owned(), tip));
            }
        }
        let current = git_program::current_branch(refs.location())?;
        let commits =
            history.outline(&hidden, &Vec::from_iter(tips.iter().map(|(_, tip)| *tip)))?;
        let lineage = Lineage::new((history, refs), trunk_at, commits, tips, current.as_deref())?;
        let nodes = nodes(&lineage, current.as_deref());
        Ok(Self { trunk: if remote.is_some() { short } else { trunk }, current, nodes })
    }

    pub(crate) fn trunk(&self) -> &str {
        &self.trunk
    }

    /// The one stack that holds the current branch.
    pub(crate) fn current_stack(&self) -> Result<Plan> {
        let no_stack = |message| Error::new(Exit::BadInput, "no_stack", message).hint(LIST_THEM);
        let Some(current) = &self.current else {
            return Err(no_stack("no branch is checked out".to_owned()));
        };
        let mut stacks = self.stacks();
        stacks.retain(|stack| stack[1..].contains(current));
        match <[_; 1]>::try_from(stacks) {
            Ok([stack]) => Ok(Plan::stack(stack)?),
            Err(none) if none.is_empty() => {
                Err(no_stack(format!("the current branch, `{current}`, is no layer of a stack")))
            }
            Err(several) => {
                let message = format!("{} stacks hold `{current}`", several.len());
                let choose = |error: Error, stack: &Vec<String>| {
                    let line = command_line(&["stackwright", "restack"], stack);
                    error.hint(format!("restack one with `{line}`"))
                };
                let error = Error::new(Exit::BadInput, "ambiguous_stack", message);
                Err(several.iter().fold(error, choose).detail("stacks", several))
            }
        }
    }

    /// The branches from the trunk up to each topmost layer.
    pub(crate) fn stacks(&self) -> Vec<Vec<String>> {
        let mut is_top: Vec<_> = self.nodes.iter().map(|node| node.is_layer).collect();
        for parent in self.nodes.iter().filter(|node| node.is_layer).filter_map(|node| node.parent)
        {
            is_top[parent] = false;
        }
        let stack = |top: usize| {
            let layers = std::iter::successors(Some(top), |&at| self.nodes[at].parent);
            let mut stack: Vec<_> = layers.map(|at| self.nodes[at].name.clone()).collect();
            stack.push(self.trunk.clone());
            stack.reverse();
            stack
        };
        (0..self.nodes.len()).filter(|&at| is_top[at]).map(stack).collect()
    }
}

fn nodes(lineage: &Lineage<'_>, current: Option<&str>) -> Vec<Node> {
    let mut nodes: Vec<_> = (lineage.branches.iter())
        .map(|branch| Node { name: branch.name.clone(), parent: None, is_layer: false })
        .collect();
    for (index, mut footings) in lineage.footings().into_iter().enumerate() {
        footings
            .sort_by_key(|footing| (footing.height, footing.claim, lineage.seniority(footing.on)));
        let closes_no_loop = |footing: &&Footing| {
            std::iter::successors(Some(footing.on), |&at| nodes[at].parent).all(|at| at != index)
        };
        let footing = footings.iter().rev().find(closes_no_loop);
        // A branch with no commit of its own is a backup or a bookmark, unless it is being used.
        let branch = &lineage.branches[index];
        nodes[index].is_layer = footing.map_or(0, |footing| footing.height) < branch.line.len()
            || current == Some(&branch.name);
        nodes[index].parent = footing.map(|footing| footing.on);
    }
    for index in 0..nodes.len() {
        let mut beneath = nodes[index].parent.filter(|_| nodes[index].is_layer);
        while let Some(at) = beneath.filter(|&at| !nodes[at].is_layer) {
            nodes[at].is_layer = true;
            beneath = nodes[at].parent;
        }
    }
    nodes
}

/// The branch that the remote's `HEAD` names, or else a usual one. A local branch is preferred.
pub(super) fn find_trunk(refs: &LocalRefs, origin: &str) -> Result<String> {
    let prefix = format!("refs/remotes/{origin}/");
    let default = git_program::pointee(refs.location(), &format!("{prefix}HEAD"), &prefix)?;
    let names = default.as_deref().into_iter().chain(USUAL_TRUNKS);
    for name in names.flat_map(|name| [name.to_owned(), format!("{origin}/{name}")]) {
        // A remote may be given as a URL, which is no part of any ref's name.
        if trunk_tip(refs, &name).is_ok_and(|tip| tip.is_some()) {
            return Ok(name);
        }
    }
    Err(Error::new(Exit::BadInput, "no_trunk", "cannot tell which branch is the trunk")
        .hint("name it with `--trunk BRANCH`"))
}
