//! What a command prints of its own restack, and of one that an earlier run of it left unfinished.

use serde_json::{Value, json};
use stackwright_node::{Git, JobSpec, StoredJob, Verb};
use stackwright_service::RealNode;

use super::{UNTOUCHED, finish, name_dropped_by, report};
use crate::autostash::with_autostash;
use crate::error::{Error, Result};
use crate::output::Output;
use crate::repository::Repository;

/// How a restack went, short of an error with no job to show for it.
pub(crate) enum Outcome {
    /// No job was needed, or none was wanted.
    Unchanged(Output),
    /// With further lines to print.
    Ended(Box<StoredJob>, String),
}

/// What a job has done, as in "Restacked onto main". `restacked` is the verb for a restack.
pub(crate) fn heading(spec: &JobSpec, restacked: &str) -> String {
    match (spec.undoes, spec.reshaped.as_deref()) {
        (Some(undone), _) => format!("Undid job {undone}"),
        (None, Some(it)) if it.verb == Verb::Move => {
            format!("{restacked} onto {}", it.layers[0].parent)
        }
        (None, Some(it)) => format!("{restacked} onto {}", it.trunk),
        (None, None) => format!("{restacked} onto {}", spec.plan.base()),
    }
}

/// The result of a restack that has ended.
pub(crate) fn describe(
    repository: &Repository,
    node: &RealNode,
    job: &StoredJob,
) -> Result<Output> {
    let mut output = report(repository, job, &heading(&job.spec, "Restacked"))?;
    name_dropped_by(&mut output, &node.ports.git, job);
    Ok(output)
}

/// Finishes the job that an earlier run of a command `left`, and then lets it `begin` its own.
pub(crate) async fn run(
    repository: &Repository,
    is_dry: bool,
    left: impl AsyncFn(&RealNode) -> Result<Option<StoredJob>>,
    begin: impl AsyncFn(&mut RealNode) -> Result<Outcome>,
) -> Result<Output> {
    let attempt = async || {
        let (mut node, mut resumed) = (repository.restacking_node()?, None);
        if !is_dry {
            match left(&node).await? {
                Some(job) => resumed = Some(finish(&node, job.id).await?),
                // A half-updated work tree would look changed.
                None => node.ports.git.recover().await?,
            }
        }
        if let Some(job) = resumed.as_ref().filter(|job| job.has_diverged()) {
            return describe(repository, &node, job);
        }
        // The branches may have moved since a resumed job pinned them, so look again.
        let outcome = begin(&mut node).await;
        let output = conclude(repository, &node, outcome, resumed);
        // The exit unmaps every pack at once, which is much faster.
        std::mem::forget((node.ports.git.history, repository.location().clone()));
        output
    };
    if is_dry { attempt().await } else { with_autostash(repository, attempt).await }
}

/// `resumed` is the job that was taken up first.
pub(crate) fn conclude(
    repository: &Repository,
    node: &RealNode,
    outcome: Result<Outcome>,
    resumed: Option<StoredJob>,
) -> Result<Output> {
    let untouched = |error: Error| error.or_untouched(UNTOUCHED);
    let dropped_by = |job| {
        let mut first = Output { text: String::new(), json: json!({}) };
        name_dropped_by(&mut first, &node.ports.git, job);
        first
    };
    match (outcome, resumed.as_ref().filter(|job| job.published().is_some())) {
        (Ok(Outcome::Ended(job, others)), earlier) => {
            let mut output = describe(repository, node, &job)?;
            if let Some(mut first) = earlier.map(dropped_by) {
                output.text += &first.text;
                if let (Value::Array(all), Value::Array(first)) =
                    (&mut output.json["dropped"], first.json["dropped"].take())
                {
                    all.splice(..0, first);
                }
            }
            Ok(Output { text: output.text + &others, ..output })
        }
        (Ok(Outcome::Unchanged(_)), Some(job)) => describe(repository, node, job),
        (Ok(Outcome::Unchanged(output)), None) => Ok(output),
        (Err(error), Some(job)) => {
            let mut first = dropped_by(job);
            let moved = format!("Job {}, from an earlier run, first moved the branches.", job.id);
            let gap = if first.text.is_empty() { " " } else { "\n" };
            let error = untouched(error).with_key("dropped", first.json["dropped"].take());
            Err(error.before_that(format!("{moved}{gap}{}Since then:", first.text)))
        }
        (Err(error), None) => Err(untouched(error)),
    }
}
