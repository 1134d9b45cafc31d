//! `stackwright restack`: rebases a stack, and publishes all of it or none.

use clap::Args;
use serde_json::{Value, json};
use stackwright_core::Plan;
use stackwright_core::restack::{Ending, Failure, Rewrite};
use stackwright_git::Libgit2;
use stackwright_git::history::Dropped;
use stackwright_git::refs::{LocalRefs, Refs};
use stackwright_node::{
    Asker, Clock, CommitId, Git, Refusal, Reshape, Side, Store, StoredJob, Survey, Upstream, Verb,
    branch_ref, branch_refs,
};
use stackwright_service::{RealNode, SystemClock};

use crate::arguments::Globals;
use crate::error::{Error, Exit, Result};
use crate::git_program;
use crate::output::Output;
use crate::progress::show;
use crate::repository::Repository;
use crate::reshaping::{self, Flags, Request, Tree, check_pulls, tracked};
use crate::restacking::{
    self, Advice, Outcome, UNTOUCHED, finish, jobless, moves_table, name_dropped, without_job,
};
use crate::stack::{Forest, StackArguments, check_order, check_trunk, trunk_tip};
use crate::style::printable;

#[derive(Args)]
pub(crate) struct Restack {
    #[command(flatten)]
    stack: StackArguments,
    /// Publish on this remote with one atomic push, then move the local branches
    #[arg(long, value_name = "NAME")]
    remote: Option<String>,
    /// Also move every branch above the current one, forks included
    #[arg(long, conflicts_with = "branches")]
    tree: bool,
    #[command(flatten)]
    flags: Flags,
}

impl Restack {
    pub(crate) async fn run(self, globals: &Globals) -> Result<Output> {
        self.restack(globals).await.map_err(without_job)
    }

    async fn restack(&self, globals: &Globals) -> Result<Output> {
        if let Some(result) = self.flags.follow_up(globals).await {
            return result;
        }
        let listed =
            self.stack.listed(self.remote.as_deref()).map_err(|it| it.or_untouched(UNTOUCHED))?;
        let repository = Repository::open(globals)?;
        // After a wait for a remote, a look at the work tree would be too old.
        repository.location().read_ahead(self.remote.is_none() && !self.flags.options().is_dry);
        let by_own_names = async |node: &RealNode| match &listed {
            Some(plan) => Ok::<_, Error>(Some(Plan::stack(node.branches(plan.branches()).await?)?)),
            None => Ok(None),
        };
        restacking::run(
            &repository,
            self.flags.options().is_dry,
            async |node| {
                self.unfinished(&repository, node, by_own_names(node).await?.as_ref()).await
            },
            async |node| {
                let listed = by_own_names(node).await?;
                self.begin(globals, &repository, node, listed).await
            },
        )
        .await
    }

    /// The job that an earlier run of this command left, if there is one.
    async fn unfinished(
        &self,
        repository: &Repository,
        node: &RealNode,
        listed: Option<&Plan>,
    ) -> Result<Option<StoredJob>> {
        let current = match listed {
            Some(_) => None,
            None => git_program::current_branch(repository.location())?,
        };
        let is_ours = |plan: &Plan| {
            Some(plan) == listed || current.as_ref().is_some_and(|it| plan.heads().contains(it))
        };
        let plain = node.unfinished_restack(self.remote.as_deref(), is_ours).await?;
        let reshaped = node.unfinished_reshape(Verb::Restack).await?;
        Ok(plain.or(reshaped.filter(|job| self.tree || is_ours(&job.spec.plan))))
    }

    async fn begin(
        &self,
        globals: &Globals,
        repository: &Repository,
        node: &mut RealNode,
        listed: Option<Plan>,
    ) -> Result<Outcome> {
        let (remote, is_listed, options) =
            (self.remote.as_deref(), listed.is_some(), self.flags.options());
        show("Rebasing");
        let (tree, others) = match listed {
            Some(plan) => (Tree::of(plan.base(), [&plan.branches().to_vec()]), String::new()),
            None => self.infer(node).await?,
        };
        let is_line =
            (0..).zip(&tree.layers).all(|(at, (_, beneath))| beneath.map_or(0, |it| it + 1) == at);
        let names = [&tree.trunk].into_iter().chain(tree.layers.iter().map(|(name, _)| name));
        let plan = Plan::stack(names.cloned().collect())?;
        let ask = self.request(&node.ports.git.refs, tree)?;
        let keeps_names = ask
            .source
            .iter()
            .all(|it| Some(&*it.remote) == remote && it.branch == ask.trunk)
            && ask.layers.iter().all(|it| it.upstream.iter().all(|copy| copy.branch == it.branch));
        if is_line && keeps_names && !options.resolves {
            match node.survey(plan.clone(), remote).await {
                Err(Refusal::UnknownBranch { branch, remote: Some(_) }) if branch != ask.trunk => {}
                survey => {
                    return self
                        .plain(globals, repository, node, (survey?, is_listed), others)
                        .await;
                }
            }
        }
        if is_listed {
            check_list(node, &plan, &ask).await?;
        }
        Ok(match reshaping::run(repository, node, &ask, options).await? {
            Outcome::Unchanged(output) => {
                Outcome::Unchanged(Output { text: output.text + &others, ..output })
            }
            Outcome::Ended(job, note) => Outcome::Ended(job, note + &others),
        })
    }

    /// The current branch's stack or tree, and the lines that name the branches that it leaves out.
    async fn infer(&self, node: &RealNode) -> Result<(Tree, String)> {
        let (given, bases) = (self.stack.trunk.as_deref(), node.ports.store.bases().await?);
        let forest = Forest::survey(node.ports.git.local(), given, self.remote.as_deref())?
            .with_bases(&bases);
        let found = forest.current_stacks()?;
        let mut tree = match self.tree {
            true if found.stacks.is_empty() => {
                let mut all = forest.overview()?;
                let mut is_mine = all
                    .stacks
                    .iter()
                    .map(|it| forest.is_mine(it))
                    .collect::<Result<Vec<_>>>()?
                    .into_iter();
                all.stacks.retain(|_| is_mine.next() == Some(true));
                Tree::found(&all, &forest.trunk())?
            }
            true if found.doubts.is_empty() => Tree::found(found, &forest.trunk())?,
            _ => Tree::of("", []),
        };
        if tree.layers.is_empty() {
            let plan = forest.current_stack().map_err(|error| {
                match found.stacks.len() > 1 && found.doubts.is_empty() {
                    true => error.hint("or all of them with `--tree`"),
                    false => error,
                }
            })?;
            tree = Tree::of(plan.base(), [&plan.branches().to_vec()]);
        }
        // A trunk that is named on another remote stays there.
        if let Some(given) = given.filter(|it| it.ends_with(&format!("/{}", tree.trunk)))
            && self
                .remote
                .as_ref()
                .is_some_and(|remote| given != format!("{remote}/{}", tree.trunk))
        {
            tree.trunk = given.to_owned();
        }
        Ok((tree, printable(&found.note())))
    }

    fn request(&self, refs: &LocalRefs, tree: Tree) -> Result<Reshape> {
        let request = Request::new(refs, Verb::Restack, tree);
        let Some(remote) = &self.remote else { return Ok(request.ask) };
        let request = request.with_upstreams(Some(remote))?;
        let namesake = || Upstream { remote: remote.clone(), branch: request.ask.trunk.clone() };
        let source = Some(tracked(refs, &request.ask.trunk)?.unwrap_or_else(namesake));
        Ok(Reshape { source, remote: self.remote.clone(), ..request.ask })
    }

    /// One line of layers that exist under the same names everywhere. Its job does the rebase, and
    /// so can go on from newer tips than those read here.
    async fn plain(
        &self,
        globals: &Globals,
        repository: &Repository,
        node: &mut RealNode,
        (survey, is_listed): (Survey, bool),
        others: String,
    ) -> Result<Outcome> {
        let (remote, git, options) =
            (self.remote.as_deref(), &node.ports.git, self.flags.options());

        let Survey { plan, old, starts, .. } = &survey;
        let stopped = |error: Error| match (error.exit(), error.code()) {
            (Exit::Stopped, "stale_refs") => {
                error.within(self.document(plan, "stale_refs", old, None))
            }
            (Exit::Stopped, _) => error.within(self.document(plan, "failed", old, None)),
            (Exit::BadInput | Exit::Unknown, _) => error,
        };
        node.check_local_branches(&survey).await.map_err(|refusal| stopped(refusal.into()))?;
        if is_listed {
            check_trunk(git.local(), plan, starts)?;
            check_order(git.local(), plan, starts)?;
        }
        let unchanged = |new, dropped: &[Dropped]| {
            let output = self.unchanged(plan, &Rewrite { old: old.clone(), new }, dropped);
            Ok(Outcome::Unchanged(Output { text: output.text + &others, ..output }))
        };
        let conflict = |git: &Libgit2<LocalRefs>| {
            let (directory, when) = (globals.directory.as_deref(), SystemClock.now());
            let advice = Advice { git, plan, tips: starts, remote, directory, when };
            advice.explain().map(|found| found.map(stopped))
        };

        if options.is_dry {
            return match git.preview(plan, starts, SystemClock.now())? {
                Ok(new) => unchanged(new, &git.dropped(plan, starts, None)?),
                Err(_) => Err(conflict(git)?.expect("the same tips conflict again")),
            };
        }
        let asker = Asker::Person { verify: options.verifies };
        let prepared = match node.prepare_restack(&survey, asker).await {
            Ok(Some(prepared)) => prepared,
            Ok(None) => return unchanged(old.clone(), &[]),
            Err(refusal @ Refusal::Conflict(_)) => {
                return Err(conflict(git)?.unwrap_or_else(|| stopped(refusal.into())));
            }
            Err(refusal) => return Err(stopped(refusal.into())),
        };
        if !options.is_retargeted {
            check_pulls(node, &prepared).await.map_err(stopped)?;
        }
        // Only now is there anything to store.
        if node.ports.store.is_in_memory() {
            node.ports.store = repository.store()?;
        }
        let id = node.admit_restack(prepared).await.map_err(|refusal| stopped(refusal.into()))?;
        let job = finish(node, id).await?;
        let end = job.restack().and_then(|row| row.end());
        if end.is_some_and(|end| matches!(end.ending, Ending::Failed(Failure::Conflict(_))))
            && let Some(error) = conflict(&node.ports.git)?
        {
            return Err(error.with_key("job", id.0));
        }
        Ok(Outcome::Ended(Box::new(job), others))
    }

    /// The keys of a job's document, for a restack that has no job.
    fn document(
        &self,
        plan: &Plan,
        state: &str,
        old: &[CommitId],
        new: Option<&[CommitId]>,
    ) -> Value {
        let branch = |(at, name): (usize, &String)| {
            let new = new.and_then(|new| new.get(at));
            json!({ "name": name, "old": old.get(at), "new": new })
        };
        let branches = plan.branches().iter().enumerate().skip(1).map(branch).collect();
        jobless(state, plan.base(), self.remote.as_deref(), branches)
    }

    fn unchanged(&self, plan: &Plan, rewrite: &Rewrite<CommitId>, dropped: &[Dropped]) -> Output {
        let place = self.remote.as_ref().map(|remote| format!(" on {remote}")).unwrap_or_default();
        let (trunk, would_move) = (plan.base(), rewrite.old != rewrite.new);
        let text = match would_move {
            true => {
                printable(&format!("Would restack onto {trunk}{place}.\n"))
                    + &moves_table(plan, rewrite)
            }
            false => printable(&format!("The stack is up to date with {trunk}{place}.\n")),
        };
        let state = if self.flags.options().is_dry { "planned" } else { "completed" };
        let json = self.document(plan, state, &rewrite.old, Some(&rewrite.new));
        let mut output = Output { text, json };
        name_dropped(&mut output, "Would drop", plan, dropped);
        if would_move {
            output.text += &format!("{UNTOUCHED}\n");
        }
        output
    }
}

/// Refuses a list that is out of order, as far as its branches are here.
async fn check_list(node: &RealNode, plan: &Plan, ask: &Reshape) -> Result<()> {
    let local @ (_, refs) = node.ports.git.local();
    let trunk = match &ask.source {
        Some(it) => {
            node.ports.git.read(Side::Remote(&it.remote), &[branch_ref(&it.branch)]).await?[0]
        }
        None => trunk_tip(refs, plan.base())?,
    };
    let layers = plan.heads().iter().cloned().zip(refs.read(&branch_refs(plan.heads()))?);
    let here = [(plan.base().to_owned(), trunk)].into_iter().chain(layers);
    let (names, tips): (Vec<_>, Vec<_>) = here.filter_map(|(name, tip)| Some((name, tip?))).unzip();
    let Some(plan) = Plan::stack(names).ok().filter(|_| trunk.is_some()) else { return Ok(()) };
    check_trunk(local, &plan, &tips)?;
    check_order(local, &plan, &tips)
}
