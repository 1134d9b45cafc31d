//! Someone else's push, made while the command stands still.

use crate::Error;
use crate::git::{Answer, Git};
use crate::sample::adding_a_file;

/// Only the pushed commit adds this file, so the file marks every rebased copy of it too.
const FILE: &str = "stackwright-probe-push.txt";

/// Adds a commit to the branch as `git receive-pack` does: the objects, then a compare-and-swap
/// under git's locks. Returns whether the push was accepted.
pub(crate) fn push(git: Git, layer: &str, first_tip: &str) -> Result<bool, Error> {
    let branch = format!("refs/heads/{layer}");
    let tip = tip_of(git, &branch)?;
    // Resetting the scratch ref keeps fast-import from writing it.
    let commit = adding_a_file("refs/probe", FILE, Some(tip.as_deref().unwrap_or(first_tip)));
    let stream = format!("{commit}get-mark :1\nreset refs/probe\n\n");
    let commit = git.text_from(&["fast-import", "--quiet"], &stream)?;

    // A lock's holder stands still, so there is no point in waiting for it.
    let no_waiting = ["-c", "core.filesRefLockTimeout=0", "-c", "reftable.lockTimeout=0"];
    let update = ["update-ref", "-m", "push", &branch, &commit, tip.as_deref().unwrap_or("")];
    match git.feed(&[&no_waiting[..], &update].concat(), "")? {
        Answer::Refused(reason) if reason.contains("cannot lock") => Ok(false),
        answer => answer.or_fail(&update).map(|_| true),
    }
}

/// Whether the branch reaches the pushed commit or a copy of it.
pub(crate) fn survives(git: Git, layer: &str, first_tip: &str) -> Result<bool, Error> {
    let (branch, older) = (format!("refs/heads/{layer}"), format!("^{first_tip}"));
    let search = ["rev-list", "-1", "--full-history", &branch, &older, "--", FILE];
    // Git refuses if the branch is gone or broken, and then it reaches nothing.
    Ok(git.feed(&search, "")?.text().is_some_and(|commit| !commit.is_empty()))
}

fn tip_of(git: Git, branch: &str) -> Result<Option<String>, Error> {
    Ok(git.feed(&["rev-parse", "--quiet", "--verify", branch], "")?.text())
}
