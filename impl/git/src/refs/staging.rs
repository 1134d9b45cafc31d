//! The folder for a transaction's temporary files. Only the owner takes or deletes what is there.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::{NamedTempFile, TempPath};

use super::disk::{self, AtPath, Disk};
use super::drafts::Drafter;
use super::owner::Flock;
use super::settings::Settings;
use super::{RefError, program};

const INPUT: &str = "input";

pub(super) struct Staging {
    folder: PathBuf,
    pub(super) disk: Disk,
    pub(super) drafter: Drafter,
}

impl Staging {
    pub(super) fn new(common_dir: &Path, disk: Disk) -> Self {
        let folder = common_dir.join("stackwright/staging");
        Self { drafter: Drafter::new(&folder, disk), folder, disk }
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// An empty file with a new name, which lasts until it is dropped or the folder is cleared.
    pub(super) fn token(&self) -> Result<TempPath, RefError> {
        self.disk.sharing.create_dir_all(&self.folder).at(&self.folder)?;
        Ok(NamedTempFile::new_in(&self.folder).at(&self.folder)?.into_temp_path())
    }

    /// Stages a hard link to `original`, or nothing if that does not exist.
    pub(super) fn link(&self, original: &Path, name: &str) -> Result<PathBuf, RefError> {
        let link = self.path(name);
        if original.exists() {
            self.disk.with_folders(&link, || fs::hard_link(original, &link)).at(&link)?;
        }
        Ok(link)
    }

    /// Runs a command that may go on writing after we are killed. Its input is a file under
    /// `flock`, which lasts as long as the command does, so the next owner can wait for it.
    pub(super) fn run(&self, command: &mut Command, input: &[u8]) -> Result<Output, RefError> {
        let path = self.path(INPUT);
        self.disk.write(&path, input)?;
        let stdin = File::open(&path).and_then(|file| file.lock().map(|()| file)).at(&path)?;
        let output = program::output(command.stdin(stdin));
        disk::remove_file(&path)?;
        output
    }

    /// Deletes the drafts of other processes. One that is still running does without them.
    pub(super) fn sweep(&self) -> Result<(), RefError> {
        disk::walk(&self.folder, &mut |file| match self.drafter.is_foreign(&file) {
            true => disk::remove_file(&file).map(drop),
            false => Ok(()),
        })
    }

    /// Waits for a command that outlived the last owner, then deletes every staged file.
    pub(super) fn clear(&self, settings: &Settings) -> Result<(), RefError> {
        Flock::shared(&self.path(INPUT), settings)?;
        disk::walk(&self.folder, &mut |file| disk::remove_file(&file).map(drop))
    }
}
