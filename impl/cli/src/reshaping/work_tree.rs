//! The work tree in which a person resolves one commit's conflict at a time, with their usual tools.
//!
//! It is outside the repository's folder, so that a tool which searches upwards finds neither a
//! `.git` nor the person's own files, and outside any cache, since it holds their work.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use stackwright_git::refs::{Location, RefError};
use stackwright_node::CommitId;

use crate::error::{Error, Exit, Result};
use crate::git_program::{ask, run, scratch_commit};

pub(super) struct WorkTree(Location);

/// How far a person has come with a conflict.
pub(super) enum Progress {
    /// This commit has the resolved files.
    Resolved(CommitId),
    /// What is left to do, and in which files.
    Unresolved(&'static str, Vec<String>),
    /// The conflict was thrown away, as by `git reset --hard`, which does not say to drop the commit.
    Abandoned,
}

/// Where a repository's is.
pub(crate) fn folder(location: &Location) -> Result<PathBuf> {
    let no_home = || {
        Error::new(
            Exit::Stopped,
            "work_tree",
            "this user has no home folder to resolve conflicts in",
        )
    };
    let root = dirs::state_dir().or_else(dirs::data_local_dir).ok_or_else(no_home)?;
    let mut hasher = DefaultHasher::new();
    location.common_dir().hash(&mut hasher);
    Ok(root.join(format!("stackwright/resolve-{:016x}", hasher.finish())))
}

/// Deletes it, however little of it a killed command has left.
pub(super) fn remove(location: &Location, folder: &Path) -> Result<()> {
    let record =
        location.common_dir().join("worktrees").join(folder.file_name().unwrap_or_default());
    // The name is read from a file, and no folder of another name is ours to delete.
    let is_ours =
        folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"resolve-"));
    for path in [folder, &record].into_iter().filter(|_| is_ours) {
        match fs::remove_dir_all(path) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                return Err(RefError::Io { path: path.to_owned(), cause }.into());
            }
            Ok(()) | Err(_) => {}
        }
    }
    Ok(())
}

impl WorkTree {
    pub(super) fn find(folder: &Path) -> Option<Self> {
        // Otherwise git would go on to find a repository further up.
        folder.join(".git").exists().then(|| Location::discover(folder).ok().map(Self))?
    }

    pub(super) fn create(location: &Location, folder: &Path) -> Result<Self> {
        remove(location, folder)?;
        let start = scratch_commit(location, &ask(location, &["mktree"], "")?, None)?.to_string();
        ask(
            location,
            &["worktree", "add", "--detach", "--", &folder.to_string_lossy(), &start],
            "",
        )?;
        Ok(Self(Location::discover(folder)?))
    }

    fn git(&self, arguments: &[&str]) -> Result<String> {
        ask(&self.0, arguments, "")
    }

    fn paths(&self, arguments: &[&str]) -> Result<Vec<String>> {
        Ok(self.git(arguments)?.split_terminator('\0').map(str::to_owned).collect())
    }

    /// Applies `commit` to `on`, conflicts and all. Says whether rerere has resolved any.
    pub(super) fn lay_out(&self, commit: CommitId, on: CommitId) -> Result<bool> {
        self.git(&["checkout", "--quiet", "--force", "--detach", &on.to_string()])?;
        let change = self.own_edit(commit)?.to_string();
        let output = run(&self.0, &["cherry-pick", "--no-commit", &change], "")?;
        let words = String::from_utf8_lossy(&output.stderr);
        if output.status.code().is_none_or(|code| code > 1) {
            return Err(RefError::Git {
                command: "cherry-pick".into(),
                message: words.trim().into(),
            }
            .into());
        }
        Ok(words.contains("using previous resolution"))
    }

    /// A commit with the same change. A merge's is what it has beyond merging its parents unaided.
    fn own_edit(&self, commit: CommitId) -> Result<CommitId> {
        let parents = self.git(&["rev-parse", &format!("{commit}^@")])?;
        let mut parents = parents.lines().filter_map(|line| line.parse::<CommitId>().ok());
        let Some(first) = parents.next() else { return Ok(commit) };
        let mut unaided = first;
        for other in parents {
            let pair = [unaided, other].map(|id| id.to_string());
            // It exits with 1 on a conflict, and still names the tree first.
            let merged =
                run(&self.0, &["merge-tree", "--write-tree", &pair[0], &pair[1]], "")?.stdout;
            let merged = String::from_utf8_lossy(&merged);
            unaided =
                scratch_commit(&self.0, merged.lines().next().unwrap_or_default(), Some(unaided))?;
        }
        if unaided == first {
            Ok(commit)
        } else {
            scratch_commit(&self.0, &format!("{commit}^{{tree}}"), Some(unaided))
        }
    }

    /// git takes locks even to look, so a marker tells those of a killed look from the person's own.
    pub(super) fn progress(&self, commit: CommitId, on: CommitId) -> Result<Progress> {
        let file = |name| self.0.git_dir().join(name);
        let failed = |cause| RefError::Io { path: file("looking"), cause };
        if file("looking").exists() {
            let _if_it_is_there =
                ["index.lock", "MERGE_RR.lock"].map(|lock| fs::remove_file(file(lock)));
        }
        fs::write(file("looking"), "").map_err(failed)?;
        let progress = self.look(commit, on);
        fs::remove_file(file("looking")).map_err(failed)?;
        progress
    }

    fn look(&self, commit: CommitId, on: CommitId) -> Result<Progress> {
        let unmerged = self.paths(&["diff", "--name-only", "-z", "--diff-filter=U"])?;
        if !unmerged.is_empty() {
            return Ok(Progress::Unresolved(
                "these files have conflicts, or have not been added:",
                unmerged,
            ));
        }
        let unstaged = self.paths(&["diff", "--name-only", "-z", "--ignore-submodules"])?;
        if !unstaged.is_empty() {
            return Ok(Progress::Unresolved(
                "these files have edits that have not been added:",
                unstaged,
            ));
        }
        // They would go with the folder. `git mergetool` leaves backups.
        let new =
            self.paths(&["ls-files", "-z", "--others", "--exclude-standard", "--exclude=*.orig"])?;
        if !new.is_empty() {
            return Ok(Progress::Unresolved("these new files must be added or deleted:", new));
        }
        let (tree, start) = (self.git(&["write-tree"])?, on.to_string());
        let is_untouched = tree == self.git(&["rev-parse", &format!("{on}^{{tree}}")])?;
        let is_picking = self.0.git_dir().join("MERGE_MSG").exists();
        let has_left =
            !self.git(&["rev-list", "--max-count=1", &format!("HEAD..{on}")])?.is_empty();
        if has_left
            || is_untouched && !is_picking && self.git(&["rev-parse", "HEAD"])?.trim() == start
        {
            return Ok(Progress::Abandoned);
        }
        // A file may have such a line by right, but then one of the two sides has it too.
        let marked = |side: &str| {
            self.paths(&[
                "diff",
                "--cached",
                "--name-only",
                "-z",
                "-G^<{7,} HEAD",
                "--diff-filter=AM",
                side,
            ])
        };
        let (mut marked, theirs) = (marked(&start)?, marked(&commit.to_string())?);
        marked.retain(|file| theirs.contains(file));
        if !marked.is_empty() {
            return Ok(Progress::Unresolved("these files still have conflict markers:", marked));
        }
        self.git(&["rerere"])?;
        scratch_commit(&self.0, &tree, Some(on)).map(Progress::Resolved)
    }
}
