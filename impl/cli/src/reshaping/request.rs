//! Turns the stacks that were found or listed into a request for the node.

use stackwright_git::refs::{LocalRefs, Refs};
use stackwright_git::{long_lived, upstream};
use stackwright_node::{Place, Reshape, ReshapeLayer, Upstream, Verb, branch_ref};

use crate::error::{Error, Exit, Result};
use crate::stack::Found;

/// Layers on one trunk, each with the index of the one that it sits on, which comes before it.
pub(crate) struct Tree {
    pub(crate) trunk: String,
    pub(crate) layers: Vec<(String, Option<usize>)>,
}

impl Tree {
    /// Each stack is the trunk, then its layers from the bottom up. Those on another trunk are left out.
    pub(crate) fn of<'a>(trunk: &str, stacks: impl IntoIterator<Item = &'a Vec<String>>) -> Self {
        let mut tree = Self { trunk: trunk.to_owned(), layers: Vec::new() };
        for stack in stacks.into_iter().filter(|stack| stack[0] == trunk) {
            stack[1..].iter().fold(None, |beneath, name| Some(tree.add(name, beneath)));
        }
        tree
    }

    /// The stacks that were found, unless their trunk is only a guess.
    pub(crate) fn found(found: &Found, usual_trunk: &str) -> Result<Self> {
        if let Some(doubt) = found.doubts.first() {
            return Err(Error::new(Exit::BadInput, "ambiguous_stack", &doubt.why)
                .detail("stacks", found.stacks.clone())
                .hint("`stackwright restack` lists the choices"));
        }
        Ok(Self::of(found.stacks.first().map_or(usual_trunk, |stack| &stack[0]), &found.stacks))
    }

    pub(crate) fn find(&self, name: &str) -> Option<usize> {
        self.layers.iter().position(|(layer, _)| layer == name)
    }

    pub(crate) fn add(&mut self, name: &str, beneath: Option<usize>) -> usize {
        self.find(name).unwrap_or_else(|| {
            self.layers.push((name.to_owned(), beneath));
            self.layers.len() - 1
        })
    }
}

/// A [`Reshape`] in the making.
pub(crate) struct Request<'a> {
    refs: &'a LocalRefs,
    pub(crate) ask: Reshape,
}

impl<'a> Request<'a> {
    /// Every layer is rebuilt on the one that it sits on, and no remote is asked.
    pub(crate) fn new(refs: &'a LocalRefs, verb: Verb, Tree { trunk, layers }: Tree) -> Self {
        let layer = |(branch, on)| {
            let place = Place { was_on: on, goes_on: on, stays: false };
            ReshapeLayer { branch, place, upstream: None, follows: false, is_kept: false }
        };
        let layers = layers.into_iter().map(layer).collect();
        Self { refs, ask: Reshape { verb, trunk, source: None, layers, remote: None } }
    }

    /// Gives each layer its copy on `remote`, or else on the remote that it is pushed to.
    pub(crate) fn with_upstreams(mut self, remote: Option<&str>) -> Result<Self> {
        // A layer that was started from its trunk follows that, and is never pushed to it.
        let there = tracked(self.refs, &self.ask.trunk)?.map(|it| it.branch);
        let long_lived = long_lived(self.refs)?.with_names(there.iter().chain([&self.ask.trunk]));
        let mut taken = Vec::<(Upstream, String)>::new();
        for layer in self.ask.layers.iter_mut().filter(|it| !it.place.stays) {
            layer.upstream = upstream::of_layer(self.refs, &long_lived, &layer.branch, remote)?;
            let Some(copy) = &layer.upstream else { continue };
            layer.follows = upstream::followed_by(self.refs, &layer.branch)?.as_ref() == Some(copy);
            if let Some((_, other)) = taken.iter().find(|(it, _)| it == copy) {
                let message =
                    format!("`{other}` and `{}` both follow `{}`", layer.branch, copy.short_name());
                return Err(Error::new(Exit::BadInput, "repeated_branch", message)
                    .hint("`git branch --unset-upstream BRANCH` gives one of them a branch of its own there"));
            }
            taken.push((copy.clone(), layer.branch.clone()));
        }
        Ok(self)
    }
}

/// The remote's branch that a name stands for, if it is one such as `upstream/main`.
pub(crate) fn tracked(refs: &LocalRefs, name: &str) -> Result<Option<Upstream>> {
    let split = |remote: String| {
        let branch = name.strip_prefix(&remote)?.strip_prefix('/')?.to_owned();
        Some(Upstream { remote, branch })
    };
    let found = upstream::remotes(refs)?.into_iter().rev().find_map(split);
    Ok(if found.is_some() && refs.read(&[branch_ref(name)])? == [None] { found } else { None })
}
