//! What a restack job came to, for people and for scripts.

use serde_json::{Value, json};
use stackwright_core::restack::{Ending, Failure, Restack, Rewrite};
use stackwright_core::{Plan, Position, Sighting, Version};
use stackwright_git::refs::Refs;
use stackwright_node::{CommitId, JobSpec, StoredJob, branch_refs};
use stackwright_service::versions;

use crate::error::{Error, Exit, Result};
use crate::output::Output;
use crate::repository::Repository;
use crate::shell::command_line;
use crate::style::{NAME, inline, paint, printable};

pub(crate) const UNTOUCHED: &str = "No branch was moved.";

/// The keys that scripts rely on. `new` is where the job has moved a branch, or is to move it.
pub(crate) fn document(job: &StoredJob) -> Value {
    let row = job.restack();
    let gave_up = row.and_then(|row| row.end()).is_some_and(|end| match end.ending {
        Ending::Completed | Ending::Diverged(_) => false,
        Ending::StaleRefs(_) | Ending::Failed(_) | Ending::Cancelled => true,
    });
    let rewrite = row.and_then(|row| Some((row, row.rewrite()?)));
    json!({
        "job": job.id,
        "kind": job.record.row.kind(),
        "state": job.record.row.state(),
        "trunk": job.spec.reshaped.as_ref().map_or(job.spec.plan.base(), |it| &it.trunk),
        "remote": job.spec.remote,
        "unchecked": job.is_unchecked(),
        "branches": branches(&job.spec, rewrite, !gave_up),
        "failure": null,
    })
}

/// The same keys for a restack that has no job.
pub(crate) fn jobless(state: &str, trunk: &str, remote: Option<&str>, branches: Value) -> Value {
    json!({
        "job": null,
        "kind": "restack",
        "state": state,
        "trunk": trunk,
        "remote": remote,
        "unchecked": false,
        "branches": branches,
        "failure": null,
    })
}

/// The value of the key `branches`.
pub(crate) fn branches(
    spec: &JobSpec,
    rewrite: Option<(&Restack<CommitId>, &Rewrite<CommitId>)>,
    has_new: bool,
) -> Value {
    let Some((row, rewrite)) = rewrite else {
        return spec
            .plan
            .heads()
            .iter()
            .map(|name| json!({ "name": name, "old": null, "new": null }))
            .collect();
    };
    let tip = |tip: CommitId| Some(tip).filter(|&it| !spec.is_absent(it));
    let branch = |(name, Version { old, new, .. })| json!({ "name": name, "old": tip(old), "new": tip(new).filter(|_| has_new) });
    versions(spec, row, rewrite).into_iter().map(branch).collect()
}

/// Gives an error the keys that scripts rely on, where it has no job to take them from.
pub(crate) fn without_job(error: Error) -> Error {
    error.within(json!({ "job": null, "state": null, "branches": [] }))
}

/// A line for each layer, with its old and new tip.
pub(crate) fn moves_table(plan: &Plan, rewrite: &Rewrite<CommitId>) -> String {
    table(&Vec::from_iter(plan.heads().iter().zip(rewrite.layers())))
}

/// The same for each branch of a job.
pub(crate) fn job_table(
    spec: &JobSpec,
    row: &Restack<CommitId>,
    rewrite: &Rewrite<CommitId>,
) -> String {
    table(&versions(spec, row, rewrite))
}

fn table(layers: &[(&String, Version<CommitId>)]) -> String {
    let width = layers.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
    let mut table = String::new();
    for &(name, Version { old, new, base, .. }) in layers {
        let change = match (old, new) {
            (CommitId::ZERO, CommitId::ZERO) => "has landed".to_owned(),
            (CommitId::ZERO, _) => format!("{new:.10} created"),
            (_, CommitId::ZERO) => format!("{old:.10} deleted"),
            _ if old == new => format!("{old:.10} unchanged"),
            _ if new == base => format!("{old:.10} -> {new:.10} (no commits of its own)"),
            _ => format!("{old:.10} -> {new:.10}"),
        };
        table += &format!("  {}  {change}\n", paint(NAME, format!("{name:width$}")));
    }
    table
}

/// The result of a restack that has ended. `did` is what it did if it completed, as in "Restacked".
pub(crate) fn report(repository: &Repository, job: &StoredJob, did: &str) -> Result<Output> {
    if let Some(error) = failure(job) {
        return Err(error);
    }
    let place = job.spec.remote.as_ref().map(|remote| format!(" on {remote}")).unwrap_or_default();
    let mut text = printable(&format!("{did}{place} (job {}).\n", job.id));
    if let Some((row, rewrite)) = job.restack().zip(job.published()) {
        text += &job_table(&job.spec, row, rewrite);
        text += &printable(&local_effects(repository, job, rewrite)?);
    }
    Ok(Output { text, json: document(job) })
}

/// Why a restack did not complete, if that has been decided.
pub(crate) fn failure(job: &StoredJob) -> Option<Error> {
    let end = job.restack()?.end()?;
    let error = match (&end.ending, &end.rewrite) {
        (Ending::Completed, _) => return None,
        (Ending::StaleRefs(raced), _) => {
            let names: Vec<_> = raced.iter().map(|one| name(job, one.position)).collect();
            let message = if names.is_empty() {
                "the job's outcome ref was changed by someone else".to_owned()
            } else {
                format!("someone else moved `{}`", names.join("`, `"))
            };
            Error::new(Exit::Stopped, "stale_refs", message)
                .detail("branches", names)
                .untouched(UNTOUCHED)
                .hint("look at the new commits, then restack again")
        }
        (Ending::Failed(failure), _) => failed(job, failure).untouched(UNTOUCHED),
        (Ending::Cancelled, _) => {
            Error::new(Exit::Stopped, "cancelled", format!("job {} was cancelled", job.id))
                .untouched(UNTOUCHED)
        }
        (Ending::Diverged(seen), rewrite) => diverged(job, seen, rewrite.as_ref()),
    };
    Some(error.within(document(job)))
}

fn name(job: &StoredJob, position: Position) -> &str {
    job.spec.plan.branch(position).unwrap_or_default()
}

/// What a restack on a remote did to this repository's own refs.
pub(crate) fn local_effects(
    repository: &Repository,
    job: &StoredJob,
    rewrite: &Rewrite<CommitId>,
) -> Result<String> {
    let Some(remote) = &job.spec.remote else { return Ok(String::new()) };
    let (refs, layers) = (repository.refs()?, job.spec.plan.heads());
    let tracking = refs.list("refs/remotes/")?;
    let (mut same, mut different, mut tracked) = (Vec::new(), Vec::new(), Vec::new());
    for ((name, local), layer) in
        layers.iter().zip(refs.read(&branch_refs(layers))?).zip(rewrite.layers())
    {
        match local {
            Some(local) if local == layer.new => same.push(name.as_str()),
            Some(_) if job.spec.is_absent(layer.new) => {}
            Some(_) => different.push(name.as_str()),
            None => {}
        }
        if tracking.contains(&(format!("refs/remotes/{remote}/{name}"), layer.new)) {
            tracked.push(name.as_str());
        }
    }
    let mut text = String::new();
    if !same.is_empty() {
        text += &format!("Local branches that match {remote}: {}.\n", same.join(", "));
    }
    if !different.is_empty() {
        text += &format!("Local branches that differ from {remote}: {}.\n", different.join(", "));
    }
    if job.spec.reshaped.is_some() {
        return Ok(text);
    }
    let trunk = job.spec.plan.base();
    let updated = match tracked.len() {
        0 => "No layer's remote-tracking ref was updated".to_owned(),
        all if all == layers.len() => "The layers' remote-tracking refs were updated".to_owned(),
        _ => format!(
            "Of the layers' remote-tracking refs, only those of {} were updated",
            tracked.join(", ")
        ),
    };
    Ok(format!("{text}{updated}. The local {trunk} stays where it is.\n"))
}

/// The start of a conflict's error: which layer, commit and files.
pub(crate) fn conflict(layer: &str, commit: CommitId, files: &[String], problem: &str) -> Error {
    Error::new(
        Exit::Stopped,
        "conflict",
        with_files(format!("cannot restack `{layer}`: {problem}"), files),
    )
    .detail("branch", layer)
    .detail("commit", commit.to_string())
    .detail("files", files)
    .untouched(UNTOUCHED)
}

/// A message, with a line for each of the first files. `--json` lists them all.
pub(crate) fn with_files(mut message: String, files: &[String]) -> String {
    const MAX_FILES_SHOWN: usize = 20;
    for file in files.iter().take(MAX_FILES_SHOWN) {
        message += &format!("\n  {}", inline(file));
    }
    if let Some(more @ 1..) = files.len().checked_sub(MAX_FILES_SHOWN) {
        message += &format!("\n  and {more} more");
    }
    message
}

fn failed(job: &StoredJob, failure: &Failure<CommitId>) -> Error {
    let stopped = |code, message: &str| Error::new(Exit::Stopped, code, message);
    match failure {
        Failure::Conflict(found) => {
            let problem = format!("commit {:.10} conflicts in:", found.commit);
            let mut words = job.spec.plan.branches().to_vec();
            words.extend(job.spec.remote.iter().flat_map(|name| ["--remote".into(), name.clone()]));
            let again = command_line(&["stackwright", "restack"], &words);
            conflict(name(job, found.position), found.commit, &found.files, &problem)
                .hint(format!("`{again}` gives the commands that resolve it"))
        }
        Failure::AuthorizationChanged => {
            stopped("authorization_changed", "the requester may no longer rewrite these branches")
        }
        Failure::MissingBranch(position) => {
            let branch = name(job, *position);
            stopped("unknown_branch", &format!("`{branch}` has been deleted"))
                .detail("branch", branch)
        }
        Failure::PinsCorrupt => {
            stopped("pins_corrupt", "another program changed the job's private refs")
                .hint("run the same command again")
        }
        Failure::Refused(reason) => {
            stopped("refused", reason).hint("once that is put right, run the same command again")
        }
    }
}

fn diverged(
    job: &StoredJob,
    seen: &[Sighting<CommitId>],
    rewrite: Option<&Rewrite<CommitId>>,
) -> Error {
    let host = job.spec.remote.as_deref().unwrap_or("the repository");
    let mut message = format!(
        "{host} applied only part of the push, and the rest was refused or overtaken by another push"
    );
    let mut tips = Vec::new();
    for (seen, layer) in seen.iter().zip(rewrite.into_iter().flat_map(Rewrite::layers)) {
        let branch = name(job, seen.position);
        message += &match seen.tip {
            _ if seen.carries => format!("\n  {branch} has its new commits"),
            Some(tip) => format!("\n  {branch} is at {tip:.10}, and was to be {:.10}", layer.new),
            None => format!("\n  {branch} was deleted, and was to be {:.10}", layer.new),
        };
        tips.push(json!({ "name": branch, "tip": seen.tip, "moved": seen.carries }));
    }

    Error::new(Exit::Stopped, "diverged", message)
        .detail("branches", tips)
        .untouched("No commit was lost: the rewritten ones are kept as long as a reflog entry is.")
        .hint("no local branch was moved; pull these branches, then restack again")
}
