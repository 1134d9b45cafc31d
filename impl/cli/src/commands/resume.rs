//! `stackwright resume`: finishes every unfinished job, and clears up after ended ones.

use std::collections::BTreeSet;

use serde_json::json;
use stackwright_core::{Host, Job};
use stackwright_node::{Store, StoredJob};
use stackwright_service::Workshop;
use stackwright_store::SqlStore;

use super::landing::with_log;
use crate::arguments::Globals;
use crate::error::{Error, Exit, Result};
use crate::output::Output;
use crate::repository::Repository;
use crate::restacking::{Runner, document, report, undone_by};

pub(crate) async fn run(globals: &Globals) -> Result<Output> {
    let repository = Repository::open(globals)?;
    let (mut text, mut jobs, mut errors) = (String::new(), Vec::new(), Vec::new());
    if let Some(store) = repository.existing_store()? {
        let mut hosts = BTreeSet::from([None]);
        for id in store.active_jobs().await? {
            let Some(job) = store.load(id).await? else { continue };
            match finish(&repository, &store, &job).await {
                Ok(output) => {
                    text += &output.text;
                    jobs.push(output.json);
                    hosts.insert(job.spec.remote);
                }
                Err(error) => {
                    jobs.push(error.to_json());
                    errors.push((id, error));
                }
            }
        }
        for host in hosts {
            let git = repository.git(host.as_deref())?;
            let tidied = repository.unchecked_backend(&store, git).tidy().await;
            // Whatever stopped a job will stop this too, and has been said.
            if errors.is_empty() {
                tidied.map_err(|error| Error::from(error).with_key("jobs", jobs.clone()))?;
            }
        }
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
    store: &SqlStore,
    job: &StoredJob,
) -> Result<Output> {
    if is_hosted(job) {
        let text = format!("Job {} is left to the service that admitted it.\n", job.id);
        return Ok(Output { text, json: document(job) });
    }
    let result = match job.record.row {
        Job::Restack(_) => {
            let did = match undone_by(store, job).await? {
                Some(undone) => format!("Undid job {undone}"),
                None => format!("Restacked onto {}", job.spec.plan.base()),
            };
            report(repository, &Runner::resume(repository, store, job).await?, &did)
        }
        Job::Merge(_) | Job::Batch(_) => {
            let workshop = Workshop::local(repository.location(), store.clone(), None)?;
            let finished = workshop.finish(job.id).await;
            let job = finished.map_err(|error| Error::from(error).within(document(job)))?;
            match job.record.row {
                Job::Merge(_) => super::merge::report(&workshop, &job),
                Job::Restack(_) | Job::Batch(_) => batch_report(&workshop, &job),
            }
        }
    };
    result.or_else(|error| match error.code() {
        "cancelled" => Ok(error.into_output()),
        _ => Err(error),
    })
}

/// Whether the job's branches are on a hosted forge, which only its service knows how to reach.
pub(super) fn is_hosted(job: &StoredJob) -> bool {
    match &job.record.row {
        Job::Restack(row) => row.host != Host::Atomic && job.spec.remote.is_none(),
        Job::Merge(row) => row.settings.host != Host::Atomic,
        Job::Batch(row) => row.settings.host != Host::Atomic,
    }
}

fn batch_report(workshop: &Workshop, batch: &StoredJob) -> Result<Output> {
    let (id, row, why) = (batch.id, &batch.record.row, workshop.explain(batch));
    if row.has_ended() {
        let text = format!("Batch {id} has ended as {}.\n", row.state());
        return Ok(Output { text, json: document(batch) });
    }
    let message = format!("batch {id} is {}", why.reason.as_deref().unwrap_or(row.state()));
    Err(with_log(Error::new(Exit::Stopped, "blocked", message).within(document(batch)), &why))
}
