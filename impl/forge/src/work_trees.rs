//! Finds the branches that cannot move because someone is working on them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::error::{AtPath, Result};

/// Those of `branches` that are checked out with uncommitted changes.
pub(crate) fn dirty<'a>(common_dir: &Path, branches: &'a [String]) -> Result<Vec<&'a String>> {
    let listing = git(common_dir, &["--git-dir=.", "worktree", "list", "--porcelain", "-z"])?;
    let (mut dirty, mut folder) = (Vec::new(), common_dir);
    for field in listing.split(|byte| *byte == 0) {
        if let Some(path) = field.strip_prefix(b"worktree ") {
            folder = Path::new(OsStr::from_bytes(path));
        } else if let Some(name) = field.strip_prefix(b"branch refs/heads/")
            && let Some(branch) = branches.iter().find(|branch| branch.as_bytes() == name)
            && !git(folder, &["status", "--porcelain", "--untracked-files=no"])?.is_empty()
        {
            dirty.push(branch);
        }
    }
    Ok(dirty)
}

fn git(folder: &Path, arguments: &[&str]) -> Result<Vec<u8>> {
    let mut git = Command::new("git");
    git.arg("--no-optional-locks").arg("-C").arg(folder).args(arguments).stdin(Stdio::null());
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"] {
        git.env_remove(variable);
    }
    Ok(git.output().at("git")?.stdout)
}
