//! Running restack jobs for a person who is waiting.

mod conflict;
mod local_branches;
mod rehearsal;
mod report;
mod runner;

use stackwright_core::Job;
use stackwright_core::restack::{Ending, Restack, Rewrite};
use stackwright_node::{CommitId, JobId, Store, StoredJob};

pub(crate) use conflict::Resolution;
pub(crate) use local_branches::starting_tips;
pub(crate) use rehearsal::RestackGit;
pub(crate) use report::{
    UNTOUCHED, document, failure, left_out, local_effects, moves_table, report, without_job,
};
pub(crate) use runner::{Admission, Runner};

use crate::error::Result;

/// A job's row, if it is a restack.
pub(crate) fn restack_of(job: &StoredJob) -> Option<&Restack<CommitId>> {
    match &job.record.row {
        Job::Restack(row) => Some(row),
        Job::Merge(_) | Job::Batch(_) => None,
    }
}

/// The rewrite that a job has published in full.
pub(crate) fn published(job: &StoredJob) -> Option<&Rewrite<CommitId>> {
    restack_of(job)?.end().filter(|end| end.ending == Ending::Completed)?.rewrite.as_ref()
}

/// The earlier restack that this job puts back, if it is an undo.
pub(crate) async fn undone_by(store: &impl Store, job: &StoredJob) -> Result<Option<JobId>> {
    let layers = restack_of(job).and_then(|row| row.given.as_ref()).map(Rewrite::layers);
    let Some(layer) = layers.into_iter().flatten().find(|layer| layer.old != layer.new) else {
        return Ok(None);
    };
    let branch = job.spec.plan.branch(layer.position).unwrap_or_default();
    let mut versions = store.versions(branch).await?;
    versions.retain(|was| was.job < job.id && (was.old, was.new) == (layer.new, layer.old));
    Ok(versions.last().map(|version| version.job))
}
