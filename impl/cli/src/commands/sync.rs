//! `stackwright sync`: brings the trunk and a stack up to date with their remotes, as one job.

use clap::Args;
use stackwright_core::{MAX_LAYERS, Plan};
use stackwright_git::refs::{LocalRefs, RefError, Refs};
use stackwright_git::{long_lived, upstream};
use stackwright_node::{Clock, CommitId, Reshape, Store, Upstream, Verb, branch_ref};
use stackwright_service::{RealNode, SystemClock};

use crate::arguments::Globals;
use crate::error::{Error, Exit, Result};
use crate::git_program;
use crate::output::{Output, warn};
use crate::reshaping::{self, Flags, Request, Tree, tracked};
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
        let named = upstream::remotes(refs)?;
        if let Some(unknown) = self.remote.as_ref().filter(|it| !named.contains(it)) {
            return Err(RefError::UnknownRemote(unknown.clone()).into());
        }
        let survey = || {
            Ok::<_, Error>(Forest::survey(local, self.trunk.as_deref(), None)?.with_bases(&bases))
        };
        let default = self.remote.clone().or(upstream::default_remote(refs)?);
        // What is a layer and what is the trunk's own work depends on how far the trunk has come.
        let main_line = source(node, &survey()?.trunk(), default.as_deref())?;
        let newest = match &main_line {
            Some(it) => node.fetch_one(it, !self.flags.options().is_dry).await?,
            None => None,
        };
        let forest = survey()?;
        let mut tree = self.tree(refs, &forest)?;
        if let Some(newest) = newest.filter(|_| tree.trunk != forest.trunk())
            && has_landed(node, (&forest.trunk(), newest), &tree.trunk)?
        {
            tree.trunk = forest.trunk();
        }
        let held = git_program::checked_out_elsewhere(refs.location())?;
        let long_lived = long_lived(refs)?.with_names(&bases);
        let mut merged = merged(refs, &tree.trunk)?;
        merged.retain(|it| !held.contains(it) && !long_lived.contains(it));
        add_merged(refs, &mut tree, &merged)?;

        let mut ask =
            Request::new(refs, Verb::Sync, tree).with_upstreams(self.remote.as_deref())?.ask;
        let remotes =
            Vec::from_iter(ask.layers.iter().filter_map(|it| Some(it.upstream.clone()?.remote)));
        let usual = remotes.first().cloned().or(default);
        ask.source = source(node, &ask.trunk, usual.as_deref())?;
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
            if !found.doubts.is_empty() && is_doubted(&stack[1])? || !forest.is_mine(stack)? {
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
        if tree.layers.len() <= MAX_LAYERS {
            return Ok(tree);
        }
        let count = tree.layers.len();
        warn(&format!(
            "your stacks have {count} layers and a job takes {MAX_LAYERS}, so only the trunk is synced: run `sync` on each stack"
        ));
        Ok(Tree::of(&tree.trunk, []))
    }
}

/// Where a trunk comes from, if there is a remote.
fn source(node: &RealNode, trunk: &str, usual: Option<&str>) -> Result<Option<Upstream>> {
    match tracked(&node.ports.git.refs, trunk)? {
        Some(named) => Ok(Some(named)),
        None => Ok(upstream::of_trunk(node.ports.git.local(), trunk, usual)?),
    }
}

/// Whether the main line has all the work of a topic that a stack was built on.
fn has_landed(node: &RealNode, (main, newest): (&str, CommitId), topic: &str) -> Result<bool> {
    let git = &node.ports.git;
    let name = tracked(&git.refs, topic)?.map_or_else(|| topic.to_owned(), |it| it.branch);
    let is_topic = !long_lived(&git.refs)?.contains(&name);
    let Some(tip) = trunk_tip(&git.refs, topic)?.filter(|_| is_topic) else { return Ok(false) };
    let plan = Plan::stack(vec![main.to_owned(), topic.to_owned()])?;
    Ok(git.preview(&plan, &[newest, tip], SystemClock.now())?.is_ok_and(|new| new[1] == newest))
}

/// The local branches whose tips the trunk holds on a remote, or here if it is on none.
fn merged(refs: &LocalRefs, trunk: &str) -> Result<Vec<String>> {
    let mut tips = Vec::new();
    for remote in upstream::remotes(refs)? {
        tips.extend(trunk_tip(refs, &format!("{remote}/{trunk}"))?);
    }
    tips.extend(trunk_tip(refs, trunk)?.filter(|_| tips.is_empty()));
    git_program::merged_into(refs.location(), &tips)
}

/// Adds those of the `merged` branches that have had work. They are in no stack any more, so on a
/// stack only their reflogs tell which were beneath it.
fn add_merged(refs: &LocalRefs, tree: &mut Tree, merged: &[String]) -> Result<()> {
    let reflog = |branch: &String| refs.reflog(&branch_ref(branch));
    let is_on_a_layer =
        git_program::current_branch(refs.location())?.is_some_and(|it| tree.find(&it).is_some());
    let mut layers =
        tree.layers.iter().map(|(name, _)| reflog(name)).collect::<Result<Vec<_>, _>>()?;
    let mut others = Vec::new();
    for branch in merged.iter().filter(|&it| *it != tree.trunk && tree.find(it).is_none()) {
        others.extend(Some((branch, reflog(branch)?)).filter(|(_, it)| it.has_work()));
    }
    while let Some(next) = others.iter().position(|(_, own)| {
        !is_on_a_layer || own.has_returned() || layers.iter().any(|it| it.was_started_from(own))
    }) && tree.layers.len() < MAX_LAYERS
    {
        let (branch, own) = others.remove(next);
        tree.add(branch, None);
        layers.push(own);
    }
    Ok(())
}
