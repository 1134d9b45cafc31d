//! The part that local branches play in a restack on a remote.
//!
//! A layer is rewritten from its local branch, if there is one, so that unpushed and amended
//! commits are published too. Once the remote has moved, the local branches follow.

use stackwright_core::restack::Rewrite;
use stackwright_core::{Plan, Position};
use stackwright_git::history::History;
use stackwright_git::refs::{LocalRefs, Refs};
use stackwright_node::{
    CommitId, Layout, Lease, RefUpdate, StoredJob, Target, Transacted, branch_ref,
};

use crate::error::{Error, Exit, Result};
use crate::shell::command_line;
use crate::stack::refs_of;

/// The tips to rewrite, given the remote's. Fails if the remote has work that a local branch lacks.
pub(crate) fn starting_tips(
    (history, refs): (&History, &LocalRefs),
    plan: &Plan,
    remote: &str,
    remote_tips: &[CommitId],
) -> Result<Vec<CommitId>> {
    let (mut tips, mut behind) = (remote_tips.to_vec(), Vec::new());
    let local_tips = refs.read(&refs_of(plan.heads()))?;
    for ((branch, local), tip) in plan.heads().iter().zip(local_tips).zip(tips.iter_mut().skip(1)) {
        let Some(local) = local.filter(|local| local != tip) else { continue };
        // As with `git push --force-if-includes`, the reflog shows that the remote's work was
        // rewritten here, and not merely fetched. A former tip may have been collected.
        let held = |&former: &CommitId| matches!(history.contains(former, *tip), Ok(true));
        let supersedes = history.contains(local, *tip)?
            || !history.contains(*tip, local)?
                && refs.reflog(&branch_ref(branch))?.tips.iter().any(held);
        if supersedes {
            *tip = local;
        } else {
            behind.push(branch.clone());
        }
    }
    let Some(first) = behind.first() else { return Ok(tips) };
    let names = behind.join("`, `");
    let switch = command_line(&["git", "switch"], &[first]);
    let pull = command_line(&["git", "pull", "--rebase"], &[remote, first]);
    let message = format!("{remote} has commits on `{names}` that the local branch lacks");
    Err(Error::new(Exit::Stopped, "stale_refs", message)
        .hint(format!("take them in, as with `{switch} && {pull}`, then restack again"))
        .detail("branches", behind))
}

/// Where a job found a local branch, if that is not where it found the remote's.
fn start_ref(prefix: &str, position: Position) -> String {
    format!("{prefix}local-{}", position.0)
}

/// Where a job left a local branch, if that is not where it left the remote's.
fn end_ref(prefix: &str, position: Position) -> String {
    format!("{prefix}left-{}", position.0)
}

fn set(name: String, commit: CommitId) -> RefUpdate {
    RefUpdate { name, lease: Lease::Any, target: Target::Set(commit) }
}

/// Notes under a job's private refs which local tips its rewrite started from, and keeps its new
/// commits from garbage collection.
pub(super) fn record_starts(
    refs: &LocalRefs,
    job: &StoredJob,
    rewrite: &Rewrite<CommitId>,
    starts: &[CommitId],
) -> Result<()> {
    let layout = Layout::of(job);
    let differing =
        rewrite.layers().zip(&starts[1..]).filter(|(layer, start)| layer.old != **start);
    let mut updates: Vec<_> = differing
        .map(|(layer, &start)| set(start_ref(&layout.private(), layer.position), start))
        .collect();
    updates.extend(rewrite.new.last().map(|&top| set(layout.kept(top), top)));
    apply(refs, job, &updates)
}

/// Moves each local branch that is still where a published rewrite took it from. An undo passes
/// the job that it puts back, and the branches return to where that job found them.
pub(super) fn follow(
    refs: &LocalRefs,
    job: &StoredJob,
    rewrite: &Rewrite<CommitId>,
    undone: Option<&StoredJob>,
) -> Result<()> {
    let layout = Layout::of(job);
    let recorded = |prefix: Option<String>, name: fn(&str, Position) -> String| match prefix {
        Some(prefix) => {
            refs.read(&Vec::from_iter(rewrite.layers().map(|it| name(&prefix, it.position))))
        }
        None => Ok(vec![None; rewrite.layers().count()]),
    };
    let earlier = undone.map(|undone| Layout::of(undone).diffs());
    let starts = match undone {
        Some(_) => recorded(earlier.clone(), end_ref)?,
        None => recorded(Some(layout.private()), start_ref)?,
    };
    let ends = recorded(earlier, start_ref)?;
    let names = refs_of(job.spec.plan.heads());
    let tips = refs.read(&names)?;
    let mut updates = Vec::new();
    for (index, (layer, name)) in rewrite.layers().zip(names).enumerate() {
        let (from, to) = (starts[index].unwrap_or(layer.old), ends[index].unwrap_or(layer.new));
        if tips[index] != Some(from) {
            continue;
        }
        if from != to {
            updates.push(RefUpdate { name, lease: Lease::At(from), target: Target::Set(to) });
        }
        // No remote has these commits, so they stay beside the job's diffs for an undo.
        updates.extend(starts[index].map(|at| set(start_ref(&layout.diffs(), layer.position), at)));
        updates.extend(ends[index].map(|at| set(end_ref(&layout.diffs(), layer.position), at)));
    }
    if updates.is_empty() { Ok(()) } else { apply(refs, job, &updates) }
}

fn apply(refs: &LocalRefs, job: &StoredJob, updates: &[RefUpdate]) -> Result<()> {
    let failed = |exit, why: &str| {
        Err(Error::new(exit, "work_tree", format!("the local branches cannot follow: {why}")))
    };
    match refs.transact(updates, &format!("stackwright: restack {}", job.id))? {
        Transacted::Applied => Ok(()),
        Transacted::Stale(_) => failed(Exit::Unknown, "one of them has just moved"),
        Transacted::Refused(reason) => failed(Exit::Stopped, &reason),
    }
}
