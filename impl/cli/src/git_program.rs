//! Questions that only the `git` program answers alike for every kind of ref storage.

use std::process::{Command, Stdio};

use stackwright_git::refs::Location;

use crate::error::{Error, Exit, Result};

/// What git prints, or `None` if it says no.
fn ask(location: &Location, arguments: &[&str]) -> Result<Option<String>> {
    let mut git = Command::new("git");
    git.arg("--git-dir").arg(location.git_dir()).args(arguments).stdin(Stdio::null());
    let output = git.output().map_err(|cause| {
        Error::new(Exit::Stopped, "git_unavailable", format!("cannot run git: {cause}"))
    })?;
    Ok(output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned()))
}

/// What follows `prefix` in the name that a symbolic ref points at.
pub(crate) fn pointee(location: &Location, name: &str, prefix: &str) -> Result<Option<String>> {
    let target = ask(location, &["symbolic-ref", "--quiet", "--", name])?;
    Ok(target.and_then(|target| Some(target.strip_suffix('\n')?.strip_prefix(prefix)?.to_owned())))
}

/// The branch that `HEAD` is on.
pub(crate) fn current_branch(location: &Location) -> Result<Option<String>> {
    pointee(location, "HEAD", "refs/heads/")
}

/// The work tree that has this branch checked out.
pub(crate) fn work_tree_of(location: &Location, branch: &str) -> Result<Option<String>> {
    let listing = ask(location, &["worktree", "list", "--porcelain", "-z"])?.unwrap_or_default();
    let wanted = format!("branch refs/heads/{branch}");
    let record = listing.split("\0\0").find(|record| record.split('\0').any(|line| line == wanted));
    let path = record.and_then(|record| record.split('\0').next()?.strip_prefix("worktree "));
    Ok(path.map(str::to_owned))
}
