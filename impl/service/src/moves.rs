//! What a restack does to each of its branches, as the command line and the API give it.

use serde_json::{Value, json};
use stackwright_core::restack::{Restack, Rewrite};
use stackwright_core::{Position, Version};
use stackwright_node::{CommitId, JobSpec, StoredJob};

/// Each branch's move on the job's host. Where it has none there, that of the local branch.
pub fn versions<'a>(
    spec: &'a JobSpec,
    row: &Restack<CommitId>,
    rewrite: &Rewrite<CommitId>,
) -> Vec<(&'a String, Version<CommitId>)> {
    let mut all = Vec::from_iter(spec.plan.heads().iter().zip(rewrite.layers()));
    let Some(reshaped) = &spec.reshaped else { return all };
    let here = row.as_followed(rewrite);
    for (((_, layer), local), placed) in all.iter_mut().zip(here.layers()).zip(&reshaped.layers) {
        *layer =
            Version { base: placed.base, ..if layer.old == layer.new { local } else { *layer } };
    }
    let (old, new) = (here.old[0], here.new[0]);
    all.extend(
        (old != new).then_some((
            &reshaped.trunk,
            Version { position: Position::BASE, old, new, base: old },
        )),
    );
    // The trunk has no base, and so never has "no commits of its own".
    all.iter_mut()
        .filter(|(name, _)| **name == reshaped.trunk)
        .for_each(|(_, it)| it.base = it.old);
    all.sort_by_key(|(name, _)| **name != reshaped.trunk);
    all
}

/// The value of the key `moves`, for a restack that has completed.
pub(crate) fn moves_json(job: &StoredJob) -> Option<Value> {
    let (spec, rewrite) = (&job.spec, job.published()?);
    let tip = |tip: CommitId| Some(tip).filter(|&it| !spec.is_absent(it));
    let document = |(branch, Version { position, old, new, .. })| {
        let has_moved_there = rewrite.old[position.index()] != rewrite.new[position.index()];
        let remote = spec.remote.as_ref().filter(|_| has_moved_there);
        json!({ "branch": branch, "old": tip(old), "new": tip(new), "remote": remote })
    };
    Some(versions(spec, job.restack()?, rewrite).into_iter().map(document).collect())
}
