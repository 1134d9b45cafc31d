//! Someone else's push, made while the command waits.

use std::path::PathBuf;

use crate::Error;
use crate::git::{Answer, Git};
use crate::sample::adding_a_file;

/// Adds a commit to the branch as `git receive-pack` does: the objects, then a compare-and-swap
/// under git's locks. Returns whether the push was accepted.
///
/// Only this commit adds `file`, so the file marks every copy of it too. If the branch is gone, the
/// commit is made on `first_tip`. With `updates_files`, a work tree that has the branch checked out
/// follows it, as under git's `updateInstead`.
pub(crate) fn push(
    git: Git,
    branch: &str,
    first_tip: &str,
    file: &str,
    updates_files: bool,
) -> Result<bool, Error> {
    let branch = format!("refs/heads/{branch}");
    let tip = git.feed(&["rev-parse", "--quiet", "--verify", &branch], "")?.text();
    let parent = tip.as_deref().unwrap_or(first_tip);
    // Resetting the scratch ref keeps fast-import from writing it.
    let commit = adding_a_file("refs/probe", file, Some(parent));
    let stream = format!("{commit}get-mark :1\nreset refs/probe\n\n");
    let commit = git.text_from(&["fast-import", "--quiet"], &stream)?;

    let work_tree = if updates_files { work_tree_of(git, &branch)? } else { None };
    let move_files = |from, to| match &work_tree {
        Some(path) => Git::in_copy(path)
            .feed(&["read-tree", "-mu", from, to], "")
            .map(|it| it.text().is_some()),
        None => Ok(true),
    };
    if !move_files(parent, &commit)? {
        return Ok(false);
    }
    // A lock's holder stands still, so there is no point in waiting for it.
    let no_waiting = ["-c", "core.filesRefLockTimeout=0", "-c", "reftable.lockTimeout=0"];
    let update = ["update-ref", "-m", "push", &branch, &commit, tip.as_deref().unwrap_or("")];
    match git.feed(&[&no_waiting[..], &update].concat(), "")? {
        Answer::Refused(reason) if reason.contains("cannot lock") => {
            move_files(&commit, parent).map(|_| false)
        }
        answer => answer.or_fail(&update).map(|_| true),
    }
}

/// The work tree, the main one or a linked one, that has this ref checked out.
fn work_tree_of(git: Git, reference: &str) -> Result<Option<PathBuf>, Error> {
    let list = git.feed(&["worktree", "list", "--porcelain"], "")?.text().unwrap_or_default();
    let has_it =
        |entry: &&str| entry.lines().any(|it| it.strip_prefix("branch ") == Some(reference));
    let paths = list.split("\n\n").filter(has_it);
    let paths = paths.filter_map(|entry| entry.lines().next()?.strip_prefix("worktree "));
    Ok(paths.map(PathBuf::from).find(|path| path.is_dir()))
}
