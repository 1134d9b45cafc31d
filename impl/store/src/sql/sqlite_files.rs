//! A SQLite store's files, as the file system sees them.
//!
//! Nothing here opens one: closing any descriptor of a file drops every lock that SQLite holds on
//! it in this process.

use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use stackwright_node::inline;

use crate::error::Result;
use crate::{Loss, StoreError};

/// SQLite's smallest page. Every size of a whole file is a multiple of it.
const SMALLEST_PAGE: u64 = 512;

/// The file, its write-ahead log and the log's index.
pub(crate) fn files(path: &Path) -> [PathBuf; 3] {
    ["", "-wal", "-shm"].map(|suffix| {
        let mut name = path.as_os_str().to_owned();
        name.push(suffix);
        name.into()
    })
}

pub(crate) fn describe(path: &Path) -> String {
    format!("the SQLite store `{}`", inline(path.display()))
}

fn metadata(path: &Path) -> Result<Option<Metadata>> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        found => found.map(Some).map_err(|error| StoreError::of_file(path, &error)),
    }
}

/// One look at the file and its log.
pub(crate) struct Snapshot {
    file: Option<Metadata>,
    log: Option<Metadata>,
}

/// What happened between two snapshots.
pub(super) enum Change {
    None,
    /// By a checkpoint, or by something else.
    Written,
    /// Stackwright never does this, but `VACUUM` does so harmlessly.
    Shrunk,
    Lost(Loss),
}

impl Snapshot {
    pub(crate) fn take(path: &Path) -> Result<Self> {
        let [file, log, _] = files(path);
        // A new store gets its first page before its log, so this order never finds a log alone.
        let log = metadata(&log)?;
        Ok(Self { file: metadata(&file)?, log })
    }

    pub(crate) fn size(&self) -> u64 {
        self.file.as_ref().map_or(0, Metadata::len)
    }

    pub(crate) fn log_size(&self) -> u64 {
        self.log.as_ref().map_or(0, Metadata::len)
    }

    pub(super) fn has_log(&self) -> bool {
        self.log.is_some()
    }

    /// Why there is no database here, if there is none. SQLite would make one, and delete the log.
    pub(crate) fn absence(&self) -> Option<Loss> {
        match &self.file {
            None => Some(Loss::Missing),
            Some(file) => (file.is_file() && file.len() == 0).then_some(Loss::Empty),
        }
    }

    /// SQLite reads the missing end of a last page as zeros, and a single byte as an empty file.
    pub(crate) fn ends_within_a_page(&self) -> bool {
        let is_file = self.file.as_ref().is_some_and(Metadata::is_file);
        is_file && self.log_size() == 0 && !self.size().is_multiple_of(SMALLEST_PAGE)
    }

    /// An open connection keeps SQLite from deleting or replacing either file.
    pub(super) fn since(&self, earlier: &Self) -> Change {
        let inode = |file: &Option<Metadata>| file.as_ref().map(|it| (it.dev(), it.ino()));
        let written = |file: &Option<Metadata>| file.as_ref().map(|it| it.modified().ok());
        if let Some(loss) = self.absence() {
            Change::Lost(loss)
        } else if inode(&self.file) != inode(&earlier.file) {
            Change::Lost(Loss::Replaced)
        } else if earlier.has_log() && inode(&self.log) != inode(&earlier.log) {
            Change::Lost(Loss::Damaged("its `-wal` file was deleted or replaced".to_owned()))
        } else if self.size() < SMALLEST_PAGE {
            Change::Lost(Loss::Damaged("it was cut short".to_owned()))
        } else if self.size() < earlier.size() || self.log_size() < earlier.log_size() {
            Change::Shrunk
        } else if written(&self.file) != written(&earlier.file) {
            Change::Written
        } else {
            Change::None
        }
    }
}
