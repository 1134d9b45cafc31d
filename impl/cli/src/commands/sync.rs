//! `stackwright sync`: brings the trunk and a stack up to date with their remotes, as one job.

use clap::Args;
use stackwright_core::MAX_LAYERS;
use stackwright_git::refs::{LocalRefs, Refs};
use stackwright_git::{long_lived, upstream};
use stackwright_node::{Place, Reshape, ReshapeLayer, Store, Verb, branch_ref};
use stackwright_service::RealNode;

use crate::arguments::Globals;
use crate::error::{Error, Exit, Result};
use crate::git_program;
use crate::output::Output;
use crate::reshaping::{self, Flags, Request, Tree};
use crate::restacking::without_job;
use crate::stack::{Forest, trunk_tip};

#[derive(Args)]
pub(crate) struct Sync {
    /// Also publish every layer, with one atomic push
    #[arg(long)]
    push: bool,
    /// The remote that has the layers [default: the one that `git push` would use]
    #[arg(long, value_name = "NAME")]
    remote: Option<String>,
    /// The trunk, such as main or upstream/main [default: the branch that the stack was built on]
    #[arg(long, value_name = "BRANCH")]
    trunk: Option<String>,
    #[command(flatten)]
    flags: Flags,
}

impl Sync {
    pub(crate) async fn run(self, globals: &Globals) -> Result<Output> {
        let request = async |node: &RealNode| self.request(node).await;
        reshaping::command(globals, (Verb::Sync, &self.flags), request).await.map_err(without_job)
    }

    async fn request(&self, node: &RealNode) -> Result<Reshape> {
        let (local @ (_, refs), bases) = (node.ports.git.local(), node.ports.store.bases().await?);
        let forest = Forest::survey(local, self.trunk.as_deref(), None)?.with_bases(&bases);
        let mut request = Request::new(refs, Verb::Sync, self.tree(refs, &forest)?);
        request = request.with_upstreams(self.remote.as_deref())?;
        let remotes = Vec::from_iter(
            request.ask.layers.iter().filter_map(|it| Some(it.upstream.clone()?.remote)),
        );
        let usual = match remotes.first() {
            Some(remote) => Some(remote.clone()),
            None => self.remote.clone().or(upstream::default_remote(refs)?),
        };
        let source = match request.tracked_trunk()? {
            Some(source) => Some(source),
            None => upstream::of_trunk(refs, &request.ask.trunk, usual.as_deref())?,
        };
        let mut ask = Reshape { source, ..request.ask };
        let named = upstream::remotes(refs)?;
        if let Some(unknown) = self.remote.as_ref().filter(|it| !named.contains(it)) {
            return Err(stackwright_git::refs::RefError::UnknownRemote(unknown.clone()).into());
        }
        if self.push {
            let bad = |message| {
                Error::new(Exit::BadInput, "unknown_remote", message)
                    .hint("name one with `--remote`")
            };
            if remotes.iter().any(|it| Some(it) != usual.as_ref()) {
                return Err(bad(
                    "the layers are pushed to different remotes, which cannot be atomic",
                ));
            }
            ask.remote = Some(usual.ok_or_else(|| bad("there is no remote to push to"))?);
        }
        add_merged(node, &mut ask, &bases)?;
        let held = git_program::checked_out_elsewhere(refs.location())?;
        ask.layers.iter_mut().for_each(|it| it.is_kept = held.contains(&it.branch));
        Ok(ask)
    }

    /// Every layer of the current stack, forks included. Off a stack, every live one.
    fn tree(&self, refs: &LocalRefs, forest: &Forest<'_>) -> Result<Tree> {
        let current = forest.current_stacks()?;
        if let Some(bottom) = current.stacks.first().map(|stack| &stack[1]) {
            let trunk = Tree::found(current, &forest.trunk())?.trunk;
            let mut stacks = [&current.stacks[..], &forest.holding(bottom)?.stacks].concat();
            // Once the trunk has merged a branch, those above it sit on the trunk.
            if merged(refs, &trunk)?.contains(bottom) {
                let reflog = refs.reflog(&branch_ref(bottom))?;
                for (name, _) in refs.list("refs/heads/")? {
                    if refs.reflog(&name)?.was_started_from(&reflog) {
                        stacks.extend(forest.holding(&name["refs/heads/".len()..])?.stacks);
                    }
                }
            }
            return Ok(Tree::of(&trunk, &stacks));
        }
        let (found, long_lived) = (forest.overview()?, long_lived(refs)?);
        let mut stacks = Vec::new();
        for stack in &found.stacks {
            let is_doubted = |layer: &String| forest.holding(layer).map(|it| !it.doubts.is_empty());
            if !found.doubts.is_empty() && is_doubted(&stack[1])? {
                continue;
            }
            // Nobody asked to publish these by name, so only those that are shared already go.
            let mut is_wanted = !self.push;
            for layer in &stack[1..] {
                let copy = upstream::of_layer(refs, &long_lived, layer, self.remote.as_deref())?;
                is_wanted |= refs
                    .read(&Vec::from_iter(copy.map(|it| it.tracking_ref())))?
                    .iter()
                    .any(Option::is_some);
            }
            stacks.extend(is_wanted.then_some(stack));
        }
        let tree = Tree::of(&forest.trunk(), stacks);
        Ok(if tree.layers.len() > MAX_LAYERS { Tree::of(&tree.trunk, []) } else { tree })
    }
}

/// The local branches whose tips the trunk holds, here or on a remote.
fn merged(refs: &LocalRefs, trunk: &str) -> Result<Vec<String>> {
    let mut tips = Vec::from_iter(trunk_tip(refs, trunk)?);
    for remote in upstream::remotes(refs)? {
        tips.extend(trunk_tip(refs, &format!("{remote}/{trunk}"))?);
    }
    git_program::merged_into(refs.location(), &tips)
}

/// Adds the branches that the trunk has merged, which are in no stack any more. They are deleted if
/// they have had work, and otherwise left alone.
fn add_merged(node: &RealNode, ask: &mut Reshape, bases: &[String]) -> Result<()> {
    let refs = &node.ports.git.refs;
    let (long_lived, location) = (long_lived(refs)?.with_names(bases), refs.location());
    let is_on_a_layer = git_program::current_branch(location)?
        .is_some_and(|it| ask.layers.iter().any(|layer| layer.branch == it));
    let reflogs = ask.layers.iter().map(|it| refs.reflog(&branch_ref(&it.branch)));
    let reflogs = reflogs.collect::<Result<Vec<_>, _>>()?;
    for branch in merged(refs, &ask.trunk)? {
        let is_known = branch == ask.trunk || ask.layers.iter().any(|it| it.branch == branch);
        if is_known || long_lived.contains(&branch) || ask.layers.len() >= MAX_LAYERS {
            continue;
        }
        let reflog = refs.reflog(&branch_ref(&branch))?;
        // On a stack, only a branch that one of its layers was started from.
        if reflog.has_work()
            && (!is_on_a_layer
                || reflog.has_returned()
                || reflogs.iter().any(|it| it.was_started_from(&reflog)))
        {
            let place = Place { was_on: None, goes_on: None, stays: true };
            ask.layers.push(ReshapeLayer { branch, place, upstream: None, is_kept: false });
        }
    }
    Ok(())
}
