//! `stackwright restack`: rebases a stack, and publishes all of it or none.

use clap::Args;
use serde_json::{Value, json};
use stackwright_core::Plan;
use stackwright_core::restack::{Ending, Phase, Rewrite};
use stackwright_git::refs::Refs;
use stackwright_node::{Clock, CommitId, Store, StoredJob};
use stackwright_service::SystemClock;
use stackwright_store::SqlStore;

use super::resume::is_hosted;
use crate::arguments::Globals;
use crate::error::{Error, Exit, Result};
use crate::git_program;
use crate::output::Output;
use crate::repository::Repository;
use crate::restacking::{
    Admission, Resolution, RestackGit, Runner, UNTOUCHED, left_out, moves_table, published, report,
    restack_of, starting_tips, undone_by, without_job,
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
}

/// How a restack went, short of an error with no job to show for it.
enum Outcome {
    /// No job was needed, or none was wanted.
    Unchanged(Output),
    /// With the lines that name the commits that it left out.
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
        let store = if self.dry_run { None } else { repository.existing_store()? };
        let resumed = match &store {
            Some(store) => self.resume(&repository, store, listed.as_ref()).await?,
            None => None,
        };
        let is_diverged = |job: &&StoredJob| {
            let end = restack_of(job).and_then(|row| row.end());
            end.is_some_and(|end| matches!(end.ending, Ending::Diverged(_)))
        };
        if let Some(job) = resumed.as_ref().filter(is_diverged) {
            return describe(&repository, job);
        }

        // The branches may have moved since a resumed job pinned them, so look again.
        let finished = resumed.filter(|job| published(job).is_some());
        match (self.begin(globals, &repository, store, listed).await, finished) {
            (Ok(Outcome::Ended(job, left_out)), _) => describe(&repository, &job)
                .map(|output| Output { text: output.text + &left_out, ..output }),
            (Ok(Outcome::Unchanged(_)), Some(job)) => describe(&repository, &job),
            (Ok(Outcome::Unchanged(output)), None) => Ok(output),
            (Err(error), Some(job)) => Err(untouched(error).before_that(format!(
                "Job {}, from an earlier run, first moved the branches. Since then:",
                job.id
            ))),
            (Err(error), None) => Err(untouched(error)),
        }
    }

    /// Finishes the job that an earlier run of this command left, if there is one.
    async fn resume(
        &self,
        repository: &Repository,
        store: &SqlStore,
        listed: Option<&Plan>,
    ) -> Result<Option<StoredJob>> {
        for id in store.active_jobs().await? {
            let Some(job) = store.load(id).await? else { continue };
            let Some(row) = restack_of(&job).filter(|_| job.spec.remote == self.remote) else {
                continue;
            };
            let is_ours = match listed {
                Some(plan) => *plan == job.spec.plan,
                None => git_program::current_branch(repository.location())?
                    .is_some_and(|current| job.spec.plan.heads().contains(&current)),
            };
            if !is_ours || is_hosted(&job) || undone_by(store, &job).await?.is_some() {
                continue;
            }
            // It may have been killed before it noted which local tips it started from.
            if row.given.is_some() && row.phase == Phase::Validating {
                store.cancel(id).await?;
            }
            return Runner::resume(repository, store, &job).await.map(Some);
        }
        repository.refs()?.recover()?;
        Ok(None)
    }

    async fn begin(
        &self,
        globals: &Globals,
        repository: &Repository,
        store: Option<SqlStore>,
        listed: Option<Plan>,
    ) -> Result<Outcome> {
        let remote = self.remote.as_deref();
        let git = repository.git(remote)?;
        let is_listed = listed.is_some();
        let plan = match listed {
            Some(plan) => plan,
            None => Forest::survey((&git.history, &git.refs), self.stack.trunk.as_deref(), remote)?
                .current_stack()?,
        };
        let git = RestackGit::new(git, plan.base());
        let old = git.tips(&plan, remote).await?;
        let stopped =
            |state: &str, error: Error| error.within(self.document(&plan, state, &old, None));
        let starts = match remote {
            Some(remote) => starting_tips(git.local(), &plan, remote, &old)
                .map_err(|error| stopped("stale_refs", error))?,
            None => old.clone(),
        };
        if is_listed {
            check_trunk(git.local(), &plan, &starts)?;
            check_order(git.local(), &plan, &starts)?;
        }

        let left_out = left_out(&plan, &git.outdated(&plan, &starts)?);
        let when = SystemClock.now();
        let new = match self.dry_run {
            true => git.preview(&plan, &starts, when)?.ok(),
            false => git.rehearse(&plan, &starts, when).await?.ok(),
        };
        let directory = globals.directory.as_deref();
        let (admission, conflict) = match new {
            None => {
                let resolution =
                    Resolution { git: &git, plan: &plan, tips: &starts, remote, directory, when };
                match resolution.explain()?.map(|conflict| stopped("failed", conflict)) {
                    Some(conflict) if self.dry_run || starts != old => return Err(conflict),
                    conflict => (Admission::Rebase, conflict),
                }
            }
            Some(new) if self.dry_run || (new == old && new == starts) => {
                let output = self.unchanged(&plan, &Rewrite { old, new });
                return Ok(Outcome::Unchanged(Output { text: output.text + &left_out, ..output }));
            }
            Some(new) => {
                let local = Rewrite { old: starts.clone(), new: new.clone() };
                Runner::check_work_trees(git.local().1, &plan, &local)
                    .map_err(|error| stopped("failed", error))?;
                let rewrite = Rewrite { old: old.clone(), new };
                (
                    if starts == old {
                        Admission::Rebase
                    } else {
                        Admission::PublishLocal(rewrite, &starts)
                    },
                    None,
                )
            }
        };
        let store = match store {
            Some(store) => store,
            None => repository.store()?,
        };
        let job = Runner::new(repository, &store, git)?.start(&plan, remote, admission).await;
        let job = job.map_err(|error| match error.exit() {
            Exit::Stopped => stopped("failed", error),
            Exit::BadInput | Exit::Unknown => error,
        })?;
        match conflict.filter(|_| job.record.row.state() == "failed") {
            Some(conflict) => Err(conflict.with_key("job", job.id.0)),
            None => Ok(Outcome::Ended(Box::new(job), left_out)),
        }
    }

    /// The keys of a job's document, for a restack that has no job.
    fn document(
        &self,
        plan: &Plan,
        state: &str,
        old: &[CommitId],
        new: Option<&[CommitId]>,
    ) -> Value {
        let branch = |(at, name): (usize, &String)| json!({ "name": name, "old": old.get(at), "new": new.and_then(|new| new.get(at)) });
        json!({
            "job": null,
            "kind": "restack",
            "state": state,
            "trunk": plan.base(),
            "remote": self.remote,
            "branches": Vec::from_iter(plan.branches().iter().enumerate().skip(1).map(branch)),
            "failure": null,
        })
    }

    fn unchanged(&self, plan: &Plan, rewrite: &Rewrite<CommitId>) -> Output {
        let place = self.remote.as_ref().map(|remote| format!(" on {remote}")).unwrap_or_default();
        let trunk = plan.base();
        let text = if rewrite.old == rewrite.new {
            printable(&format!("The stack is up to date with {trunk}{place}.\n"))
        } else {
            let heading = printable(&format!("Would restack onto {trunk}{place}.\n"));
            format!("{heading}{}{UNTOUCHED}\n", moves_table(plan, rewrite))
        };
        let state = if self.dry_run { "planned" } else { "completed" };
        Output { text, json: self.document(plan, state, &rewrite.old, Some(&rewrite.new)) }
    }
}

fn describe(repository: &Repository, job: &StoredJob) -> Result<Output> {
    report(repository, job, &format!("Restacked onto {}", job.spec.plan.base()))
}
