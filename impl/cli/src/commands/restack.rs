//! `stackwright restack`: rebases a stack, and publishes all of it or none.

use clap::Args;
use serde_json::{Value, json};
use stackwright_core::Plan;
use stackwright_core::restack::{Ending, Failure, Rewrite};
use stackwright_git::Libgit2;
use stackwright_git::history::Dropped;
use stackwright_git::refs::LocalRefs;
use stackwright_node::{Asker, Clock, CommitId, Git, Refusal, Store, StoredJob, Survey};
use stackwright_service::{RealNode, SystemClock};
use stackwright_store::SqlStore;

use crate::arguments::Globals;
use crate::error::{Error, Exit, Result};
use crate::git_program;
use crate::output::Output;
use crate::repository::Repository;
use crate::restacking::{
    Resolution, UNTOUCHED, finish, moves_table, name_dropped, name_dropped_by, report, without_job,
};
use crate::stack::{Forest, StackArguments, check_order, check_trunk};
use crate::style::printable;

#[derive(Args)]
pub(crate) struct Restack {
    #[command(flatten)]
    stack: StackArguments,
    /// Publish on this remote with one atomic push, then move the local branches
    #[arg(long, value_name = "NAME")]
    remote: Option<String>,
    /// Show what would move, and change nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
    /// Do not ask the pre-rebase hook
    #[arg(long)]
    no_verify: bool,
}

/// How a restack went, short of an error with no job to show for it.
enum Outcome {
    /// No job was needed, or none was wanted.
    Unchanged(Output),
    /// With the lines that name the branches that it left out.
    Ended(Box<StoredJob>, String),
}

impl Restack {
    pub(crate) async fn run(self, globals: &Globals) -> Result<Output> {
        self.restack(globals).await.map_err(without_job)
    }

    async fn restack(&self, globals: &Globals) -> Result<Output> {
        let untouched = |error: Error| error.or_untouched(UNTOUCHED);
        let listed = self.stack.listed(self.remote.as_deref()).map_err(untouched)?;
        let repository = Repository::open(globals)?;
        repository.location().start_reading_config();
        let mut node = match self.dry_run {
            true => repository.setup(None).restacking_node(SqlStore::in_memory()?)?,
            false => repository.restacking_node()?,
        };
        let listed = match listed {
            Some(plan) => Some(Plan::stack(node.branches(plan.branches()).await?)?),
            None => None,
        };
        let resumed = match self.dry_run {
            true => None,
            false => self.resume(&repository, &node, listed.as_ref()).await?,
        };
        if let Some(job) = resumed.as_ref().filter(|job| job.has_diverged()) {
            return describe(&repository, &node, job);
        }

        // The branches may have moved since a resumed job pinned them, so look again.
        let finished = resumed.filter(|job| job.published().is_some());
        let outcome = self.begin(globals, &repository, &mut node, listed).await;
        match (outcome, finished) {
            (Ok(Outcome::Ended(job, others)), earlier) => {
                let mut output = describe(&repository, &node, &job)?;
                if let Some(earlier) = earlier {
                    let mut first = Output { text: String::new(), json: json!({}) };
                    name_dropped_by(&mut first, &node.ports.git, &earlier);
                    output.text += &first.text;
                    if let (Value::Array(all), Value::Array(first)) =
                        (&mut output.json["dropped"], first.json["dropped"].take())
                    {
                        all.splice(..0, first);
                    }
                }
                Ok(Output { text: output.text + &others, ..output })
            }
            (Ok(Outcome::Unchanged(_)), Some(job)) => describe(&repository, &node, &job),
            (Ok(Outcome::Unchanged(output)), None) => Ok(output),
            (Err(error), Some(job)) => {
                let mut first = Output { text: String::new(), json: json!({}) };
                name_dropped_by(&mut first, &node.ports.git, &job);
                let moved =
                    format!("Job {}, from an earlier run, first moved the branches.", job.id);
                let gap = if first.text.is_empty() { " " } else { "\n" };
                let error = untouched(error).with_key("dropped", first.json["dropped"].take());
                Err(error.before_that(format!("{moved}{gap}{}Since then:", first.text)))
            }
            (Err(error), None) => Err(untouched(error)),
        }
    }

    /// Finishes the job that an earlier run of this command left, if there is one.
    async fn resume(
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
        match node.unfinished_restack(self.remote.as_deref(), is_ours).await? {
            Some(job) => finish(node, job.id).await.map(Some),
            // A half-updated work tree would look changed.
            None => Ok(node.ports.git.recover().await.map(|()| None)?),
        }
    }

    async fn begin(
        &self,
        globals: &Globals,
        repository: &Repository,
        node: &mut RealNode,
        listed: Option<Plan>,
    ) -> Result<Outcome> {
        let (remote, git, is_listed) = (self.remote.as_deref(), &node.ports.git, listed.is_some());
        let (plan, others) = match listed {
            Some(plan) => (plan, String::new()),
            None => {
                let bases = node.ports.store.bases().await?;
                let forest = Forest::survey(git.local(), self.stack.trunk.as_deref(), remote)?
                    .with_bases(&bases);
                (forest.current_stack()?, printable(&forest.current_stacks()?.note()))
            }
        };
        let survey = node.survey(plan, remote).await?;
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
            let resolution = Resolution { git, plan, tips: starts, remote, directory, when };
            resolution.explain().map(|found| found.map(stopped))
        };

        if self.dry_run {
            return match git.preview(plan, starts, SystemClock.now())? {
                Ok(new) => unchanged(new, &git.dropped(plan, starts, None)?),
                Err(_) => Err(conflict(git)?.expect("the same tips conflict again")),
            };
        }
        let asker = Asker::Person { verify: !self.no_verify };
        let prepared = match node.prepare_restack(&survey, asker).await {
            Ok(Some(prepared)) => prepared,
            Ok(None) => return unchanged(old.clone(), &[]),
            Err(refusal @ Refusal::Conflict(_)) => {
                return Err(conflict(git)?.unwrap_or_else(|| stopped(refusal.into())));
            }
            Err(refusal) => return Err(stopped(refusal.into())),
        };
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
        json!({
            "job": null,
            "kind": "restack",
            "state": state,
            "trunk": plan.base(),
            "remote": self.remote,
            "unchecked": false,
            "branches": Vec::from_iter(plan.branches().iter().enumerate().skip(1).map(branch)),
            "failure": null,
        })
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
        let state = if self.dry_run { "planned" } else { "completed" };
        let json = self.document(plan, state, &rewrite.old, Some(&rewrite.new));
        let mut output = Output { text, json };
        name_dropped(&mut output, "Would drop", plan, dropped);
        if would_move {
            output.text += &format!("{UNTOUCHED}\n");
        }
        output
    }
}

fn describe(repository: &Repository, node: &RealNode, job: &StoredJob) -> Result<Output> {
    let mut output = report(repository, job, &format!("Restacked onto {}", job.spec.plan.base()))?;
    name_dropped_by(&mut output, &node.ports.git, job);
    Ok(output)
}
