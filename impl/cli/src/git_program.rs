//! Questions that only the `git` program answers alike for every kind of ref storage.

use std::collections::HashSet;
use std::io::Write;
use std::process::{Output, Stdio};

use stackwright_git::refs::{Location, RefError};
use stackwright_node::CommitId;

use crate::error::Result;

/// So many refs' names always fit on a command line.
const MAX_NAMES: usize = 256;

/// One move of a ref.
pub(crate) struct Move {
    /// The ref's full name.
    pub(crate) name: String,
    pub(crate) tip: CommitId,
    /// When `tip` was authored.
    pub(crate) authored: i64,
    pub(crate) subject: String,
    /// Why the ref moved.
    pub(crate) message: String,
}

/// How git ends, once it has read all of `input`.
pub(crate) fn run(location: &Location, arguments: &[&str], input: &str) -> Result<Output> {
    let mut git = location.git(arguments);
    let git = git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let output = git.and_then(|mut git| {
        // If git has stopped reading, its exit code tells why.
        let _unread = git.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
        git.wait_with_output()
    });
    Ok(output.map_err(RefError::GitUnavailable)?)
}

/// What git prints, if it succeeds.
pub(crate) fn ask(location: &Location, arguments: &[&str], input: &str) -> Result<String> {
    let output = run(location, arguments, input)?;
    if !output.status.success() {
        let message = String::from_utf8_lossy(output.stderr.trim_ascii()).into_owned();
        return Err(RefError::Git { command: arguments[0].to_owned(), message }.into());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The branch that `HEAD` is on.
pub(crate) fn current_branch(location: &Location) -> Result<Option<String>> {
    let name = location.current_branch()?;
    Ok(name.and_then(|name| Some(name.strip_prefix("refs/heads/")?.to_owned())))
}

/// Those of the refs with these full names that have `commit` in their history.
pub(crate) fn containing(
    location: &Location,
    commit: CommitId,
    names: &[String],
) -> Result<HashSet<String>> {
    let (commit, mut found) = (commit.to_string(), HashSet::new());
    for names in names.chunks(MAX_NAMES) {
        let mut arguments = vec!["for-each-ref", "--format=%(refname)", "--contains", &commit];
        arguments.extend(names.iter().map(String::as_str));
        found.extend(ask(location, &arguments, "")?.lines().map(str::to_owned));
    }
    Ok(found)
}

/// The reflogs of the refs with these full names, as far as their commits are still stored.
pub(crate) fn reflogs(location: &Location, names: &[String]) -> Result<Vec<Move>> {
    let format = "--format=%gD%x00%H%x00%at%x00%s%x00%gs";
    let log =
        ["log", "--walk-reflogs", "--no-show-signature", format, "--ignore-missing", "--stdin"];
    let parse = |line: &str| {
        let mut fields = line.split('\0');
        Some(Move {
            name: fields.next()?.split_once("@{")?.0.to_owned(),
            tip: fields.next()?.parse().ok()?,
            authored: fields.next()?.parse().unwrap_or(0),
            subject: fields.next()?.to_owned(),
            message: fields.next()?.to_owned(),
        })
    };
    Ok(ask(location, &log, &names.join("\n"))?.lines().filter_map(parse).collect())
}

/// The work tree that has this branch checked out.
pub(crate) fn work_tree_of(location: &Location, branch: &str) -> Result<Option<String>> {
    let listing = ask(location, &["worktree", "list", "--porcelain", "-z"], "")?;
    let wanted = format!("branch refs/heads/{branch}");
    let record = listing.split("\0\0").find(|record| record.split('\0').any(|line| line == wanted));
    let path = record.and_then(|record| record.split('\0').next()?.strip_prefix("worktree "));
    Ok(path.map(str::to_owned))
}

/// The branches that other work trees have checked out.
pub(crate) fn checked_out_elsewhere(location: &Location) -> Result<HashSet<String>> {
    let listing = ask(location, &["worktree", "list", "--porcelain", "-z"], "")?;
    let names = listing.split('\0').filter_map(|line| line.strip_prefix("branch refs/heads/"));
    let current = current_branch(location)?.filter(|_| location.work_tree().is_some());
    Ok(names.filter(|&name| Some(name) != current.as_deref()).map(str::to_owned).collect())
}

/// The local branches whose tips one of these commits holds, less any aliases.
pub(crate) fn merged_into(location: &Location, tips: &[CommitId]) -> Result<Vec<String>> {
    let filters = Vec::from_iter(tips.iter().map(|tip| format!("--merged={tip}")));
    let mut arguments = vec!["for-each-ref", "--format=%(refname:lstrip=2) %(symref)"];
    arguments.extend(filters.iter().map(String::as_str).chain(["refs/heads/"]));
    let listing = if tips.is_empty() { String::new() } else { ask(location, &arguments, "")? };
    Ok(listing.lines().filter_map(|line| line.strip_suffix(' ')).map(str::to_owned).collect())
}

/// An unsigned commit of a tree, which goes on no branch.
pub(crate) fn scratch_commit(
    location: &Location,
    tree: &str,
    parent: Option<CommitId>,
) -> Result<CommitId> {
    let parent = parent.map(|id| id.to_string());
    let mut arguments =
        vec!["-c", "user.name=Stackwright", "-c", "user.email=stackwright@localhost"];
    arguments.extend(["commit-tree", "--no-gpg-sign", "-m", "Resolving a conflict", tree.trim()]);
    arguments.extend(parent.iter().flat_map(|id| ["-p", id]));
    let unreadable = |cause: stackwright_node::InvalidCommitId| RefError::Git {
        command: "commit-tree".into(),
        message: cause.to_string(),
    };
    Ok(ask(location, &arguments, "")?.trim().parse().map_err(unreadable)?)
}
