//! Chooses the repository that git would work in, and refuses one that git would refuse.

use std::env;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use stackwright_node::inline;

use super::disk::AtPath;
use super::location::read_path;
use super::{Location, RefError, program};

impl Location {
    /// The repository that a git command started in `folder` would work in: the one that `GIT_DIR`
    /// names, or else the one that holds `folder`.
    ///
    /// A work tree follows its branch, so a `GIT_WORK_TREE` that is not the repository's own is
    /// refused, and without that variable `folder` is never taken for the work tree.
    pub fn from_environment(folder: impl AsRef<Path>) -> Result<Self, RefError> {
        let folder = folder.as_ref();
        let variable = |name| env::var_os(name).map(|path| folder.join(path));
        let location = match variable("GIT_DIR") {
            Some(git_dir) => Self::named(&git_dir, folder)?,
            None => Self::discover(folder)?,
        };
        for (name, what, own) in [
            ("GIT_WORK_TREE", "work tree", location.work_tree()),
            ("GIT_COMMON_DIR", "common directory", Some(location.common_dir())),
        ] {
            let is_own = |path: &PathBuf| fs::canonicalize(path).is_ok_and(|p| Some(&*p) == own);
            if let Some(other) = variable(name).filter(|path| !is_own(path)) {
                return Err(RefError::Unsupported(format!(
                    "{name} is {}, which is not the {what} of the repository at {}",
                    inline(other.display()),
                    inline(location.git_dir().display())
                )));
            }
        }
        Ok(location)
    }

    /// git trusts a repository that it is given by name, whoever owns it.
    fn named(path: &Path, folder: &Path) -> Result<Self, RefError> {
        let found = if path.is_file() { Self::behind(path)? } else { Self::at(path, None)? };
        let found = found.ok_or_else(|| RefError::NotARepository(path.to_owned()))?;
        // A git directory that is kept apart from its work tree does not say where that is.
        let around = Self::search(folder).ok().map(|(around, _)| around);
        let around = around.filter(|a| a.git_dir() == found.git_dir() && a.work_tree().is_some());
        Ok(around.unwrap_or(found).by_name())
    }

    /// The repository that holds `path`: a git directory, or anywhere in a work tree.
    /// `GIT_CEILING_DIRECTORIES` bounds the search. A SHA-256 repository is refused, and so is one
    /// that `safe.directory` or `safe.bareRepository` makes git refuse.
    pub fn discover(path: impl AsRef<Path>) -> Result<Self, RefError> {
        let (found, folder) = Self::search(path.as_ref())?;
        let is_bare = folder == found.git_dir();
        let mut in_doubt =
            [&folder, &folder.join(".git"), found.git_dir()].into_iter().any(is_foreign);
        if is_bare && !in_doubt {
            in_doubt = found.config()?.all("safe.barerepository").iter().any(|v| v != "all");
        }
        if in_doubt {
            // Where git refuses a repository, `git config` succeeds and leaves its settings out.
            let mut command = found.git(&["rev-parse", "--git-dir"]);
            let output = program::output(command.current_dir(&folder))?;
            if !output.status.success() {
                return Err(RefError::Unsafe { path: folder, words: program::words(&output) });
            }
        }
        // Started anywhere else, git might find another repository, or judge this one otherwise.
        Ok(if found.top() == folder { found } else { found.by_name() })
    }

    /// A bare repository that Stackwright keeps for itself. `safe.bareRepository` guards against
    /// coming upon one by chance, and does not apply. `safe.directory` does.
    pub fn kept_at(path: impl AsRef<Path>) -> Result<Self, RefError> {
        let path = path.as_ref();
        match Self::at(path, None)? {
            Some(found) if !is_foreign(found.git_dir()) => Ok(found.by_name()),
            Some(_) | None => Self::discover(path),
        }
    }

    /// The main git directory of this repository, with its work tree if that is known.
    pub fn main(&self) -> Result<Self, RefError> {
        if self.git_dir() == self.common_dir() {
            return Ok(self.clone());
        }
        let main = Self::at(self.common_dir(), None)?.map(Self::by_name);
        main.ok_or_else(|| RefError::NotARepository(self.common_dir().to_owned()))
    }

    /// The repository that holds `path`, trusted or not, and the folder in which it was found.
    /// This starts no process.
    pub(super) fn search(path: &Path) -> Result<(Self, PathBuf), RefError> {
        let not_found = || RefError::NotARepository(path.to_owned());
        let start = fs::canonicalize(path).if_present(path)?.ok_or_else(not_found)?;
        let ceilings = env::var_os("GIT_CEILING_DIRECTORIES").unwrap_or_default();
        let ceilings: Vec<_> = env::split_paths(&ceilings).flat_map(fs::canonicalize).collect();
        let is_ceiling = |folder: &Path| folder != start && ceilings.iter().any(|c| c == folder);
        for folder in start.ancestors().take_while(|folder| !is_ceiling(folder)) {
            let dot_git = folder.join(".git");
            if dot_git.is_file() {
                // A broken link must not lead on to a repository further up.
                return Ok((Self::behind(&dot_git)?.ok_or_else(not_found)?, folder.to_owned()));
            }
            for (git_dir, work_tree) in [(dot_git.as_path(), Some(folder)), (folder, None)] {
                if let Some(found) = Self::at(git_dir, work_tree)? {
                    return Ok((found, folder.to_owned()));
                }
            }
        }
        Err(not_found())
    }

    /// The repository that a `.git` file leads to.
    fn behind(file: &Path) -> Result<Option<Self>, RefError> {
        read_path(file, "gitdir: ")?.map_or(Ok(None), |git_dir| Self::at(&git_dir, file.parent()))
    }
}

fn is_foreign(path: &Path) -> bool {
    // SAFETY: the call takes no argument and cannot fail.
    let user = unsafe { libc::geteuid() };
    fs::symlink_metadata(path).is_ok_and(|file| file.uid() != user)
}
