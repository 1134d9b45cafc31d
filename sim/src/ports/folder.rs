//! Where a simulation's repository goes.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use tempfile::TempDir;

use crate::{ReplayError, Tier};

/// How many runs share one object database, which bounds its size.
const RUNS_PER_DATABASE: u32 = 200;

pub(crate) enum Folder {
    None,
    /// With the number of runs that have used its objects.
    Temporary(TempDir, u32),
    Kept(PathBuf),
}

fn unusable(folder: &Path) -> impl Fn(io::Error) -> ReplayError {
    move |cause| ReplayError::Folder { folder: folder.into(), cause }
}

impl Folder {
    pub(crate) fn new(tier: Tier, keep: Option<&Path>) -> Result<Self, ReplayError> {
        match (tier, keep) {
            (Tier::Memory, _) => Ok(Self::None),
            (Tier::Disk, None) => {
                Ok(Self::Temporary(tempfile::tempdir().map_err(unusable(&env::temp_dir()))?, 0))
            }
            (Tier::Disk, Some(folder)) => Self::kept(folder),
        }
    }

    /// Makes a folder that the user has named, which must hold nothing.
    pub(crate) fn kept(folder: &Path) -> Result<Self, ReplayError> {
        fs::create_dir_all(folder).map_err(unusable(folder))?;
        match fs::read_dir(folder).map_err(unusable(folder))?.next() {
            Some(_) => Err(ReplayError::NotEmpty(folder.into())),
            None => Ok(Self::Kept(folder.into())),
        }
    }

    /// Makes room for another run. The last run's objects stay, since creating files is most of a
    /// run's cost and no ref reaches them: garbage collection deletes them like any others.
    pub(crate) fn renew(&mut self, tier: Tier) -> Result<(), ReplayError> {
        let git_dir = self.git_dir();
        let (Self::Temporary(_, runs @ ..RUNS_PER_DATABASE), Some(git_dir)) = (&mut *self, git_dir)
        else {
            *self = Self::new(tier, None)?;
            return Ok(());
        };
        *runs += 1;
        let remove = |entry: io::Result<fs::DirEntry>| match entry? {
            entry
                if ["objects", "config", "HEAD"].iter().any(|kept| entry.file_name() == *kept) =>
            {
                Ok(())
            }
            entry if entry.file_type()?.is_dir() => fs::remove_dir_all(entry.path()),
            entry => fs::remove_file(entry.path()),
        };
        let emptied = fs::read_dir(&git_dir).and_then(|mut entries| entries.try_for_each(remove));
        emptied.and_then(|()| fs::create_dir(git_dir.join("refs"))).map_err(unusable(&git_dir))
    }

    pub(crate) fn git_dir(&self) -> Option<PathBuf> {
        match self {
            Self::None => None,
            Self::Temporary(folder, _) => Some(folder.path().join("repo.git")),
            Self::Kept(folder) => Some(folder.join("repo.git")),
        }
    }
}
