//! Which work trees use which branches.

use std::fs;
use std::path::{Path, PathBuf};

use stackwright_node::inline;

use super::disk::AtPath;
use super::loose::{self, Loose};
use super::{Location, RefError, name, program, reftable};
use crate::CommitId;

/// Files in a git directory that name branches which an operation will come back to.
const CLAIMS: [(&str, &str); 4] = [
    ("rebase-merge/head-name", "a rebase"),
    ("rebase-merge/update-refs", "a rebase"),
    ("rebase-apply/head-name", "a rebase"),
    ("BISECT_START", "a bisection"),
];

/// Files in a git directory that show an unfinished operation on the checked-out branch.
const OPERATIONS: [(&str, &str); 5] = [
    ("MERGE_HEAD", "a merge"),
    ("CHERRY_PICK_HEAD", "a cherry-pick"),
    ("REVERT_HEAD", "a revert"),
    ("sequencer", "a cherry-pick or revert"),
    ("rebase-apply", "`git am`"),
];

/// The `HEAD` of the main git directory or of a linked work tree.
pub(super) struct Head<'a> {
    repository: &'a Location,
    pub(super) git_dir: PathBuf,
}

impl<'a> Head<'a> {
    pub(super) fn of(repository: &'a Location, git_dir: PathBuf) -> Self {
        Self { repository, git_dir }
    }

    pub(super) fn all(repository: &'a Location) -> Result<Vec<Self>, RefError> {
        let linked = repository.common_dir().join("worktrees");
        let mut git_dirs = vec![repository.common_dir().to_owned()];
        for entry in fs::read_dir(&linked).if_present(&linked)?.into_iter().flatten() {
            git_dirs.push(entry.at(&linked)?.path());
        }
        git_dirs.sort();
        Ok(git_dirs.into_iter().map(|git_dir| Self::of(repository, git_dir)).collect())
    }

    /// The full name of the branch that it is on.
    pub(super) fn branch(&self) -> Result<Option<String>, RefError> {
        if self.repository.is_reftable() {
            return match Location::at(&self.git_dir, None)? {
                Some(_) => reftable::head(&self.repository.of_git_dir(&self.git_dir)),
                None => Ok(None),
            };
        }
        match loose::read_file(&self.git_dir.join("HEAD"))? {
            Some(Loose::Symbolic(name)) if name::is_valid(&name) => {
                match loose::resolve(self.repository.common_dir(), &name, |_| Ok(())) {
                    Err(RefError::Damaged { .. }) => Ok(Some(name)),
                    found => Ok(Some(found?.name)),
                }
            }
            Some(Loose::Symbolic(_) | Loose::Direct(_)) | None => Ok(None),
        }
    }

    /// Its commit, when it is on no branch.
    pub(super) fn detached_at(&self) -> Result<Option<CommitId>, RefError> {
        if self.repository.is_reftable() {
            let found = program::output(
                &mut self.repository.of_git_dir(&self.git_dir).git(&["rev-parse", "HEAD"]),
            )?;
            return Ok(String::from_utf8_lossy(found.stdout.trim_ascii()).parse().ok());
        }
        Ok(match loose::read_file(&self.git_dir.join("HEAD"))? {
            Some(Loose::Direct(id)) => Some(id),
            Some(Loose::Symbolic(_)) | None => None,
        })
    }

    /// Its work tree, unless the repository is bare or the folder has gone.
    pub(super) fn work_tree(&self) -> Result<Option<Location>, RefError> {
        if self.git_dir == self.repository.git_dir() {
            let is_there = self.repository.work_tree().is_some_and(Path::is_dir);
            return Ok(is_there.then(|| self.repository.clone()));
        }
        let Some(folder) = self.folder()? else { return Ok(None) };
        match Location::discover(folder) {
            Ok(found) => Ok(Some(found).filter(|found| found.git_dir() == self.git_dir)),
            Err(RefError::NotARepository(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Where its work tree is supposed to be.
    fn folder(&self) -> Result<Option<PathBuf>, RefError> {
        if self.git_dir == self.repository.git_dir() {
            return Ok(self.repository.work_tree().map(Path::to_owned));
        }
        let location = Location::at(&self.git_dir, None)?;
        Ok(location.and_then(|location| location.work_tree().map(Path::to_owned)))
    }

    fn refusal(&self, branch: &str, why: &str) -> Result<Option<String>, RefError> {
        let folder = self.folder()?.unwrap_or_else(|| self.git_dir.clone());
        let branch = name::short(branch);
        Ok(Some(format!(
            "`{branch}` is in use in the work tree {}, {why}",
            inline(folder.display())
        )))
    }

    /// Why one of `branches` must not move, if a rebase or bisection here has left it for a while.
    pub(super) fn claim_on(&self, branches: &[&str]) -> Result<Option<String>, RefError> {
        for (file, operation) in CLAIMS {
            let path = self.git_dir.join(file);
            let text = fs::read(&path).if_present(&path)?.unwrap_or_default();
            for line in String::from_utf8_lossy(&text).lines() {
                if let Some(branch) = branches.iter().find(|b| name::short(b) == name::short(line))
                {
                    return self.refusal(branch, &format!("where {operation} is in progress"));
                }
            }
        }
        Ok(None)
    }

    /// Why `branch`, which it is on, must not move, whatever the files hold.
    pub(super) fn objection(&self, branch: &str) -> Result<Option<String>, RefError> {
        let exists = |file: &str| self.git_dir.join(file).exists();
        if let Some((_, operation)) = OPERATIONS.iter().find(|(file, _)| exists(file)) {
            return self.refusal(branch, &format!("where {operation} is in progress"));
        }
        // The folder may have been moved, or be on a disk that will come back. git refuses too.
        if self.git_dir != self.repository.common_dir() && self.work_tree()?.is_none() {
            let remedy = "run `git worktree repair` where it is now, or else `git worktree prune`";
            return self.refusal(branch, &format!("which cannot be reached ({remedy})"));
        }
        Ok(None)
    }
}
