//! Which branches have, or once had, the lower part of a first-parent line in their own.

use std::collections::{HashMap, HashSet};

use stackwright_git::history::History;
use stackwright_git::refs::LocalRefs;
use stackwright_git::{ToOid, commit_id};
use stackwright_node::CommitId;

use super::branches::Branch;
use crate::error::Result;
use crate::git_program;

#[derive(Clone, Debug)]
pub(super) struct Holder<'a> {
    pub(super) branch: &'a Branch,
    /// How many commits of the line it shares.
    pub(super) height: usize,
    /// Whether the last of those is or was its tip.
    pub(super) stopped_there: bool,
}

/// The `candidates` that share commits with `line`, which is oldest first. A commit that was merged
/// into a branch is not on its first-parent line. `former_tips` reads a branch's reflog.
pub(super) fn holders<'a>(
    (history, refs): (&History, &LocalRefs),
    line: &[CommitId],
    candidates: &[&'a Branch],
    former_tips: impl Fn(&Branch) -> Result<Vec<CommitId>>,
) -> Result<Vec<Holder<'a>>> {
    let (Some(&first), Some(&last)) = (line.first(), line.last()) else { return Ok(Vec::new()) };
    let heights: HashMap<_, _> = line.iter().copied().zip(1..).collect();
    let height_of = |id: &CommitId| heights.get(id).copied();
    let names = Vec::from_iter(candidates.iter().map(|branch| branch.full_name()));
    let containing = git_program::containing(refs.location(), first, &names)?;
    let mut holders = Vec::new();
    for (&branch, name) in candidates.iter().zip(&names) {
        let met = containing.contains(name).then(|| meeting(history, last, branch.tip)).flatten();
        let stop = former_tips(branch)?.iter().chain([&branch.tip]).filter_map(height_of).max();
        if let Some(height) = met.as_ref().and_then(height_of).max(stop) {
            holders.push(Holder { branch, height, stopped_there: stop == Some(height) });
        }
    }
    Ok(holders)
}

/// One holder of each name: the one that shares most, or else the one on `remote`, or here.
pub(super) fn one_of_each<'a>(
    mut holders: Vec<Holder<'a>>,
    remote: Option<&str>,
) -> Vec<Holder<'a>> {
    holders.sort_by_key(|Holder { branch, height, .. }| {
        let place = branch.remote.as_deref();
        (&branch.name, std::cmp::Reverse(*height), place != remote, place.is_some())
    });
    holders.dedup_by_key(|holder| &holder.branch.name);
    holders
}

/// A commit and its first parents, with their committer times, as far as they are stored.
pub(super) fn first_parents(
    history: &History,
    tip: CommitId,
) -> impl Iterator<Item = (CommitId, i64)> {
    let tip = history.repository().find_commit(tip.oid()).ok();
    std::iter::successors(tip, |commit| commit.parent(0).ok())
        .map(|commit| (commit_id(commit.id()), commit.time().seconds()))
}

/// The newest commit on both first-parent lines. Dates only choose which line to go down next.
pub(super) fn meeting(history: &History, one: CommitId, other: CommitId) -> Option<CommitId> {
    let mut lines = [one, other].map(|tip| first_parents(history, tip).peekable());
    let (mut seen, mut steps) = (HashSet::new(), [0_i64; 2]);
    loop {
        let turn = [0, 1].map(|side| lines[side].peek().map(|&(_, time)| (time, -steps[side])));
        let side = usize::from(turn[1] > turn[0]);
        let (id, _) = lines[side].next()?;
        steps[side] += 1;
        if !seen.insert(id) {
            return Some(id);
        }
    }
}
