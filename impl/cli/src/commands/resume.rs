//! `stackwright resume`: finishes every unfinished job, and clears up after ended ones.

use serde_json::json;
use stackwright_core::Job;
use stackwright_node::{Refusal, StoredJob};
use stackwright_service::{RealNode, explain};

use super::landing::{default_checking, with_log};
use crate::arguments::Globals;
use crate::autostash::with_autostash;
use crate::error::{Error, Exit, Result};
use crate::output::Output;
use crate::repository::Repository;
use crate::restacking::{self, describe, document};

pub(crate) async fn run(globals: &Globals) -> Result<Output> {
    let repository = Repository::open(globals)?;
    with_autostash(&repository, async || finish_all(&repository).await).await
}

async fn finish_all(repository: &Repository) -> Result<Output> {
    let node = repository.setup(default_checking(repository)?).node(repository.store_or_none()?)?;
    let (mut text, mut jobs, mut errors) = (String::new(), Vec::new(), Vec::new());
    for job in node.unfinished().await? {
        match finish(repository, &node, &job).await {
            Ok(output) => {
                text += &output.text;
                jobs.push(output.json);
            }
            Err(error) => {
                jobs.push(error.to_json());
                errors.push((job.id, error));
            }
        }
    }
    let tidied = node.tidy().await;
    // Whatever stopped a job will stop this too, and has been said.
    if errors.is_empty() {
        tidied.map_err(|error| Error::from(error).with_key("jobs", jobs.clone()))?;
    }

    let count = jobs.len();
    // A person is needed sooner than another run.
    errors.sort_by_key(|(_, error)| error.exit() == Exit::Unknown);
    let mut errors = errors.into_iter();
    let Some((id, first)) = errors.next() else {
        let text = if count == 0 { "No job is unfinished.\n".into() } else { text };
        return Ok(Output { text, json: json!({ "jobs": jobs, "failure": null }) });
    };
    let first = match count {
        1 => first,
        _ => first
            .hint(format!("that is job {id}, one of {count}; `stackwright jobs` shows the others")),
    };
    Err(first.with_key("jobs", jobs))
}

/// Works on a job of any kind until it ends or cannot go on. Ending as it was asked to, by
/// cancellation, is no error.
pub(super) async fn finish(
    repository: &Repository,
    node: &RealNode,
    job: &StoredJob,
) -> Result<Output> {
    if !node.can_run(job) {
        let text = format!("Job {} is left to the service that admitted it.\n", job.id);
        return Ok(Output { text, json: document(job) });
    }
    let result = match job.record.row {
        Job::Restack(_) => describe(repository, node, &restacking::finish(node, job.id).await?),
        Job::Merge(_) | Job::Batch(_) => {
            node.ensure_check(job).await.map_err(|it| Error::from(it).within(document(job)))?;
            let finished = node.finish(job.id).await;
            let job = finished.map_err(|error| Error::from(error).within(document(job)))?;
            match job.record.row {
                Job::Merge(_) => super::merge::report(node, &job),
                Job::Restack(_) | Job::Batch(_) => batch_report(node, &job),
            }
        }
    };
    result.or_else(|error| match error.code() {
        "cancelled" => Ok(error.into_output()),
        _ => Err(error),
    })
}

fn batch_report(node: &RealNode, batch: &StoredJob) -> Result<Output> {
    let (id, row, why) = (batch.id, &batch.record.row, explain(node, batch));
    if row.has_ended() {
        let text = format!("Batch {id} has ended as {}.\n", row.state());
        return Ok(Output { text, json: document(batch) });
    }
    if batch.block().is_none() {
        return Err(Error::from(Refusal::Paused).within(document(batch)));
    }
    let message = format!("batch {id} is {}", why.reason.as_deref().unwrap_or(row.state().name()));
    Err(with_log(Error::new(Exit::Stopped, "blocked", message).within(document(batch)), &why))
}
