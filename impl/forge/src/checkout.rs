//! A reusable checkout for checks. It is a repository of its own that borrows the user's objects,
//! so it is no work tree of theirs, and git commands in a check cannot move their branches.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use stackwright_node::{Check, CommitId};

use crate::check::program;
use crate::error::{AtPath, Result};
use crate::group::{Exit, Group};
use crate::ledger::Lock;

/// How many checks can run at once in one repository.
const CHECKOUTS: usize = 8;

/// A large tree can take far longer to write than a check takes to run.
const GIT_TIMEOUT: Duration = Duration::from_secs(3600);

pub(crate) struct Checkout {
    pub(crate) lock: Lock,
    pub(crate) tree: PathBuf,
    /// Kept out of the tree, where a check could mark files as unchanged.
    index: PathBuf,
}

impl Checkout {
    /// Takes the first checkout that nobody is using.
    pub(crate) fn take(folder: &Path) -> Result<Option<Self>> {
        for number in 1..=CHECKOUTS {
            let folder = folder.join(number.to_string());
            fs::create_dir_all(&folder).at(&folder)?;
            if let Some(lock) = Lock::if_free(&folder.join("in-use"))? {
                let (tree, index) = (folder.join("tree"), folder.join("index"));
                return Ok(Some(Self { lock, tree, index }));
            }
        }
        Ok(None)
    }

    /// Makes the tree hold exactly this commit. Whatever the last check did is undone.
    pub(crate) fn reset(
        &self,
        group: &Group<'_>,
        check: &Check,
        common_dir: &Path,
        commit: CommitId,
    ) -> Result<Exit> {
        // `git clean` leaves the contents of submodules alone.
        let reusable = fs::symlink_metadata(&self.tree).is_ok_and(|tree| tree.is_dir())
            && !self.tree.join(".gitmodules").exists();
        if reusable
            && let Ok(Exit::Finished(status)) = self.update(group, check, common_dir, commit)
            && status.success()
        {
            return Ok(Exit::Finished(status));
        }
        self.erase(group, check)?;
        self.update(group, check, common_dir, commit)
    }

    fn erase(&self, group: &Group<'_>, check: &Check) -> Result<()> {
        fs::remove_file(&self.index).if_present(&self.index)?;
        match fs::symlink_metadata(&self.tree).if_present(&self.tree)? {
            None => Ok(()),
            Some(found) if !found.is_dir() => fs::remove_file(&self.tree).at(&self.tree),
            Some(_) => {
                // Some build tools leave read-only folders.
                let mut chmod = program(check, "chmod");
                chmod.args(["-R", "u+rwx"]).arg(&self.tree);
                group.run(chmod, GIT_TIMEOUT).at("chmod")?;
                fs::remove_dir_all(&self.tree).at(&self.tree)
            }
        }
    }

    fn update(
        &self,
        group: &Group<'_>,
        check: &Check,
        common_dir: &Path,
        commit: CommitId,
    ) -> Result<Exit> {
        let git_dir = self.tree.join(".git");
        write_git_dir(&git_dir, common_dir, commit).at(&git_dir)?;
        let killed_git = self.index.with_extension("lock");
        fs::remove_file(&killed_git).if_present(&killed_git)?;
        let read_tree = self.git(check, &["read-tree", "--reset", "-u", &commit.to_string()]);
        let exit = match group.run(read_tree, GIT_TIMEOUT).at("git")? {
            Exit::Finished(status) if status.success() => {
                fs::copy(&self.index, git_dir.join("index")).at(&self.index)?;
                group.run(self.git(check, &["clean", "-ffdxq"]), GIT_TIMEOUT).at("git")?
            }
            failed => failed,
        };
        Ok(exit)
    }

    fn git(&self, check: &Check, arguments: &[&str]) -> Command {
        let mut git = program(check, "git");
        git.current_dir(&self.tree).env("GIT_INDEX_FILE", &self.index);
        // Named outright, so that git never looks further up and finds the user's repository.
        git.args(["--git-dir=.git", "--work-tree=."]).args(arguments);
        git
    }
}

/// Lays out an empty repository with a detached `HEAD`, as gitrepository-layout(5) says.
fn write_git_dir(git_dir: &Path, common_dir: &Path, commit: CommitId) -> std::io::Result<()> {
    const CONFIG: &str = "[core]\nbare = false\nfsmonitor = false\nignoreStat = false\n\
                          sparseCheckout = false\nsplitIndex = false\nuntrackedCache = false\n";
    if fs::symlink_metadata(git_dir).is_ok() {
        fs::remove_dir_all(git_dir)?;
    }
    fs::create_dir_all(git_dir.join("objects/info"))?;
    fs::create_dir(git_dir.join("refs"))?;
    let objects = common_dir.join("objects");
    fs::write(git_dir.join("objects/info/alternates"), objects.as_os_str().as_bytes())?;
    if common_dir.join("shallow").exists() {
        fs::copy(common_dir.join("shallow"), git_dir.join("shallow"))?;
    }
    fs::write(git_dir.join("config"), CONFIG)?;
    fs::write(git_dir.join("HEAD"), format!("{commit}\n"))
}
