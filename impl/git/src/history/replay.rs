//! Replays one layer's commits onto a new parent.

use std::rc::Rc;

use git2::Oid;

use super::commit::{Commit, Description};
use super::error::Result;
use super::objects::Objects;
use super::{Conflict, ConflictKind, merge};
use crate::commit_id;

/// The commit at which a layer or member stopped.
pub(super) struct Stop {
    pub(super) commit: Oid,
    pub(super) files: Vec<String>,
    pub(super) kind: ConflictKind,
}

impl Stop {
    pub(super) fn unrelated(tip: Oid) -> Self {
        Self { commit: tip, files: Vec::new(), kind: ConflictKind::Unrelated }
    }

    /// `commits` are those that were to go on `onto`.
    pub(super) fn into_conflict(self, index: usize, onto: Oid, commits: &[Rc<Commit>]) -> Conflict {
        let upstream =
            commits.first().and_then(|first| first.parents.first()).copied().map(commit_id);
        let Self { commit, files, kind } = self;
        Conflict { index, commit: commit_id(commit), files, onto: commit_id(onto), upstream, kind }
    }
}

/// A commit to write, or to keep if it already sits on the right parent.
struct Step<'a> {
    commit: &'a Commit,
    tree: Oid,
    began_empty: bool,
}

/// Lays `commits`, given parents first, in a line on `onto`. Returns the new tip.
pub(super) fn replay(
    objects: &mut Objects<'_>,
    onto: Oid,
    commits: &[Rc<Commit>],
    seconds: i64,
) -> Result<Result<Oid, Stop>> {
    let start = objects.commit(onto)?.tree;
    // All trees come before any commit, so that nobody is asked to sign a layer that then conflicts.
    let mut steps = match plan(objects, start, commits)? {
        Ok(steps) => steps,
        Err(stop) => return Ok(Err(stop)),
    };
    // The commits undo one another here but not where they came from: their sum is already in.
    if let (Some(first), Some(last)) = (commits.first(), commits.last())
        && steps.last().is_some_and(|step| step.tree == start)
        && is_line(commits)
        && first.parent_tree(objects)? != last.tree
    {
        steps.retain(|step| step.began_empty);
        steps.iter_mut().for_each(|step| step.tree = start);
    }
    let mut tip = onto;
    for Step { commit, tree, .. } in steps {
        tip = if commit.parents == [tip] && commit.tree == tree {
            commit.id
        } else {
            Description::read(objects, commit.id)?.write(objects, tree, &[tip], seconds)?
        };
    }
    Ok(Ok(tip))
}

/// Whether each commit's only parent is the one before.
pub(super) fn is_line(commits: &[Rc<Commit>]) -> bool {
    commits.windows(2).all(|pair| pair[1].parents == [pair[0].id])
}

/// The files that replaying `commits` on `tree` gives, unless they conflict.
pub(super) fn tree_after(
    objects: &mut Objects<'_>,
    tree: Oid,
    commits: &[Rc<Commit>],
) -> Result<Option<Oid>> {
    Ok(plan(objects, tree, commits)?.ok().map(|steps| steps.last().map_or(tree, |step| step.tree)))
}

fn plan<'a>(
    objects: &mut Objects<'_>,
    mut tree: Oid,
    commits: &'a [Rc<Commit>],
) -> Result<Result<Vec<Step<'a>>, Stop>> {
    let mut steps = Vec::new();
    let mut already_in = 0;
    for (position, commit) in commits.iter().enumerate() {
        let kind =
            if commit.is_merge() { ConflictKind::MergeCommit } else { ConflictKind::Content };
        let stop = |files| Ok(Err(Stop { commit: commit.id, files, kind }));
        if let Some(&resolved) = objects.resolutions.get(&(commit.id, tree)) {
            steps.extend((resolved != tree).then_some(Step {
                commit,
                tree: resolved,
                began_empty: false,
            }));
            tree = resolved;
            continue;
        }
        let before = match tree_without_own_edit(objects, commit)? {
            Ok(before) => before,
            Err(files) => return stop(files),
        };
        if before == commit.tree && !commit.is_merge() {
            steps.push(Step { commit, tree, began_empty: true });
        } else if position >= already_in {
            match merge::trees(objects, before, tree, commit.tree)?.outcome() {
                Ok(merged) if merged == tree => {}
                Ok(merged) => {
                    tree = merged;
                    steps.push(Step { commit, tree, began_empty: false });
                    objects.relieve(steps.iter().map(|step| step.tree))?;
                }
                Err(files) => match run_already_in(objects, before, tree, &commits[position..])? {
                    Some(length) => already_in = position + length,
                    None => return stop(files),
                },
            }
        }
    }
    Ok(Ok(steps))
}

/// The first parent's tree or, for a merge, what merging its parents gives unaided. A merge whose
/// parents conflict holds a resolution, which has no meaning on other parents.
fn tree_without_own_edit(
    objects: &mut Objects<'_>,
    commit: &Commit,
) -> Result<Result<Oid, Vec<String>>> {
    let mut tree = commit.parent_tree(objects)?;
    for (count, &parent) in commit.parents.iter().enumerate().skip(1) {
        let base = merge::base_tree(objects, &commit.parents[..count], parent)?;
        let theirs = objects.commit(parent)?.tree;
        match merge::trees(objects, base, tree, theirs)?.outcome() {
            Ok(merged) => tree = merged,
            conflict => return Ok(conflict),
        }
    }
    Ok(Ok(tree))
}

/// How many of `commits` add up to a change that `tree` already has. After a squash, a commit
/// conflicts with the later ones that rewrote its lines.
fn run_already_in(
    objects: &mut Objects<'_>,
    before: Oid,
    tree: Oid,
    commits: &[Rc<Commit>],
) -> Result<Option<usize>> {
    let line = commits.windows(2).take_while(|pair| pair[1].parents == [pair[0].id]);
    for (extra, last) in line.map(|pair| &pair[1]).enumerate() {
        if last.tree != before
            && merge::trees(objects, before, tree, last.tree)?.outcome() == Ok(tree)
        {
            return Ok(Some(extra + 2));
        }
    }
    Ok(None)
}
