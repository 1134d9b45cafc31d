//! Someone else's push, made while the command waits.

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

    let is_checked_out = updates_files
        && git.feed(&["symbolic-ref", "--quiet", "HEAD"], "")?.text().as_ref() == Some(&branch);
    if is_checked_out && git.feed(&["read-tree", "-mu", parent, &commit], "")?.text().is_none() {
        return Ok(false);
    }
    // A lock's holder stands still, so there is no point in waiting for it.
    let no_waiting = ["-c", "core.filesRefLockTimeout=0", "-c", "reftable.lockTimeout=0"];
    let update = ["update-ref", "-m", "push", &branch, &commit, tip.as_deref().unwrap_or("")];
    match git.feed(&[&no_waiting[..], &update].concat(), "")? {
        Answer::Refused(reason) if reason.contains("cannot lock") => Ok(false),
        answer => answer.or_fail(&update).map(|_| true),
    }
}
