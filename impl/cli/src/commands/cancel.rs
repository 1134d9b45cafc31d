//! `stackwright cancel`: gives a job up, unless it has gone too far.

use clap::Args;
use stackwright_core::JobState;
use stackwright_node::{Catalogue, JobId, Store};

use super::resume::finish;
use crate::arguments::Globals;
use crate::error::{Error, Exit, Result};
use crate::output::Output;
use crate::repository::Repository;
use crate::restacking::{document, local_effects, without_job};

#[derive(Args)]
pub(crate) struct Cancel {
    /// The job's number, as `stackwright jobs` shows it
    job: u64,
}

impl Cancel {
    pub(crate) async fn run(self, globals: &Globals) -> Result<Output> {
        self.cancel(globals).await.map_err(without_job)
    }

    async fn cancel(self, globals: &Globals) -> Result<Output> {
        let (repository, id) = (Repository::open(globals)?, JobId(self.job));
        let node = repository.setup(None).node(repository.store_or_none()?)?;
        let load = async || node.ports.store.load(id).await?.ok_or_else(|| Error::unknown_job(id));

        let is_active = node.cancel(id).await?;
        let job = load().await?;
        let finished = match is_active || job.record.row.state() == JobState::Cancelled {
            true => Some(finish(&repository, &node, &job).await),
            false => None,
        };

        let job = load().await?;
        let state = job.record.row.state();
        match finished {
            Some(result) if !state.is_success() => result,
            Some(_) | None => {
                let message =
                    format!("it is too late to cancel job {id}, which has ended as {state}");
                let error = Error::new(Exit::Stopped, "job_ended", message).within(document(&job));
                let Some(rewrite) = job.published() else { return Err(error) };
                // What is said of its branches holds only until another job moves them.
                if node.ports.store.jobs(None, 1).await?.iter().any(|last| last.id != id) {
                    return Err(error);
                }
                let effects = local_effects(&repository, &job, rewrite)?;
                let error =
                    if effects.is_empty() { error } else { error.untouched(effects.trim_end()) };
                Err(error.hint(format!("`stackwright undo {id}` puts its branches back")))
            }
        }
    }
}
