//! Moves into a job's row what version 0.1.0 kept beside it: in files, in refs, or nowhere.

use std::collections::BTreeMap;

use pollster::block_on;
use stackwright_core::restack::{LocalTip, Phase, Rewrite};
use stackwright_core::{Job, Position};
use stackwright_forge::{released_bindings, remove_released_files};
use stackwright_git::refs::{LocalRefs, Location, Refs};
use stackwright_node::{
    Checking, CommitId, JobId, Layout, Lease, PortError, RefUpdate, Store, StoredJob, Target,
    branch_ref,
};
use stackwright_store::SqlStore;

/// Version 0.1.0 kept a restack's commits under this prefix for good.
const DIFFS: &str = "refs/stackwright/v1/diffs/";

/// Does nothing once every job is whole. It can be killed at any point, and run again.
pub(crate) fn import_jobs(location: &Location, store: &SqlStore) -> Result<(), PortError> {
    let mut jobs = store.unimported()?;
    if jobs.is_empty() {
        return Ok(());
    }
    let (local, checks) = (LocalRefs::at(location)?, released_bindings(location)?);
    let refs = BTreeMap::from_iter(local.list("refs/")?);
    let keys: BTreeMap<_, _> =
        jobs.iter().map(|job| (job.id, Layout::of(job).key().to_owned())).collect();
    for job in &mut jobs {
        job.spec.check = checks.get(&job.spec.nonce).cloned().map(Checking::Command);
        job.spec.undoes = undone_by(store, job)?;
        record_local_branches(job, &refs, &keys);
    }

    // The refs of another store's job say where its local branches were, which only that store can use.
    let is_ours = |name: &str| keys.values().any(|key| name.starts_with(&format!("{DIFFS}{key}/")));
    let says_more = |name: &str| name.rsplit('/').next().is_some_and(|last| last.contains('-'));
    let diffs = refs
        .iter()
        .filter(|(name, _)| name.starts_with(DIFFS) && (!says_more(name) || is_ours(name)));
    let (names, mut commits): (Vec<_>, Vec<_>) =
        diffs.map(|(name, &id)| (name.clone(), id)).unzip();
    let unfinished = jobs.iter().filter(|job| !job.record.row.has_ended());
    commits.extend(
        unfinished.flat_map(StoredJob::restack).flat_map(|row| &row.local).map(|it| it.from),
    );
    commits.sort_unstable();
    commits.dedup();
    local.keep(&commits, "stackwright: upgrade")?;

    // Nothing is deleted before the rows are whole, and a kill after this leaves only litter.
    store.import(&jobs)?;
    let delete = |name| RefUpdate { name, lease: Lease::Any, target: Target::Delete };
    if !names.is_empty() {
        local.transact(&Vec::from_iter(names.into_iter().map(delete)), "stackwright: upgrade")?;
    }
    Ok(remove_released_files(location)?)
}

/// That version recorded no undo, and told one by its first move: the reverse of an earlier job's.
fn undone_by(store: &SqlStore, job: &StoredJob) -> Result<Option<JobId>, PortError> {
    let layers = job.restack().and_then(|row| row.given.as_ref()).map(Rewrite::layers);
    let Some(layer) = layers.into_iter().flatten().find(|layer| layer.old != layer.new) else {
        return Ok(None);
    };
    let mut versions =
        block_on(store.versions(job.spec.plan.branch(layer.position).unwrap_or_default()))?;
    versions.retain(|was| was.job < job.id && (was.old, was.new) == (layer.new, layer.old));
    Ok(versions.last().map(|version| version.job))
}

/// A ref named `local-N` said where a job found a local branch, and `left-N` where it left it, if
/// that was not where the remote's was.
fn record_local_branches(
    job: &mut StoredJob,
    refs: &BTreeMap<String, CommitId>,
    keys: &BTreeMap<JobId, String>,
) {
    let (private, has_ended) = (Layout::of(job).private(), job.record.row.has_ended());
    let published = job.published().cloned();
    let (Some(remote), Job::Restack(row)) = (&job.spec.remote, &mut job.record.row) else { return };
    let diffs = |id: JobId| format!("{DIFFS}{}/", keys.get(&id).map_or("", String::as_str));
    let old = row.rewrite().or(row.given.as_ref()).map(|rewrite| rewrite.old.clone());

    for (position, branch) in Position::number(job.spec.plan.branches()).skip(1) {
        let noted =
            |prefix: &str, word| refs.get(&format!("{prefix}{word}-{}", position.0)).copied();
        let (from, to) = match job.spec.undoes {
            _ if has_ended => (noted(&diffs(job.id), "local"), noted(&diffs(job.id), "left")),
            Some(undone) => (noted(&diffs(undone), "left"), noted(&diffs(undone), "local")),
            None => (noted(&private, "local"), None),
        };
        let on_remote = match &old {
            Some(old) => old.get(position.index()).copied(),
            None => noted(&private, "pin")
                .or(refs.get(&format!("refs/remotes/{remote}/{branch}")).copied()),
        };
        if let Some(from) = from.or(on_remote)
            && (has_ended || refs.contains_key(&branch_ref(branch)))
        {
            row.local.push(LocalTip { position, from, to });
        }
    }

    // It may have been killed before it noted which local tips it started from.
    job.cancelled |=
        row.given.is_some() && job.spec.undoes.is_none() && row.phase == Phase::Validating;
    // That version moved the local branches on each pass from here on, and recorded none.
    if let Some(rewrite) = published.filter(|_| !has_ended && !row.local.is_empty()) {
        row.phase = Phase::following(rewrite);
    }
}
