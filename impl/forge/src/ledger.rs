//! The files in which every process finds what was checked, and with what result.
//!
//! ```text
//! stackwright/checks/v1/
//!   runs/COMMIT-COMMAND/   the attempts, and a log and a lock for each
//!   failures/COMMIT.log    the log of the last run that did not pass
//!   queues/COMMAND         locked by each process that runs the queue under this check
//!   last-notice            the key of the last fate that a branch met
//! ```

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use stackwright_core::Status;
use stackwright_node::{Check, CommitId};

use crate::check::fingerprint;
use crate::error::{AtPath, Result};

/// The last run on a commit that did not pass.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// It was killed at its timeout.
    pub timed_out: bool,
    /// What it printed.
    pub log: PathBuf,
}

/// A held `flock`. The system releases it when its holder dies.
pub(crate) struct Lock(pub(crate) File);

impl Lock {
    fn open(path: &Path) -> Result<File> {
        File::options().append(true).create(true).open(path).at(path)
    }

    pub(crate) fn share(path: &Path) -> Result<Self> {
        let file = Self::open(path)?;
        file.lock_shared().at(path)?;
        Ok(Self(file))
    }

    pub(crate) fn wait_for(path: &Path) -> Result<Self> {
        let file = Self::open(path)?;
        file.lock().at(path)?;
        Ok(Self(file))
    }

    pub(crate) fn if_free(path: &Path) -> Result<Option<Self>> {
        let file = Self::open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(cause).at(path),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a process that another thread is starting shares the descriptor.
        let _released_on_close = self.0.unlock();
    }
}

/// What one command has said of one commit.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Attempts {
    /// The staging branch that asked for them.
    pub(crate) branch: String,
    /// The last notice before they were asked for.
    pub(crate) after_notice: String,
    pub(crate) statuses: BTreeMap<u32, Status>,
}

/// The folder of one command's runs on one commit, locked against every other process.
pub(crate) struct Page {
    folder: PathBuf,
    pub(crate) attempts: Attempts,
    _lock: Lock,
}

impl Page {
    pub(crate) fn save(&self) -> Result<()> {
        write_json(&self.folder.join("attempts.json"), &self.attempts)
    }

    /// The right to run an attempt, unless a live process has it.
    pub(crate) fn claim(&self, attempt: u32) -> Result<Option<Lock>> {
        Lock::if_free(&self.folder.join(format!("{attempt}.running")))
    }

    pub(crate) fn log(&self, attempt: u32) -> PathBuf {
        self.folder.join(format!("{attempt}.log"))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Ledger {
    pub(crate) root: PathBuf,
}

impl Ledger {
    pub(crate) fn of(common_dir: &Path) -> Self {
        Self { root: common_dir.join("stackwright/checks/v1") }
    }

    pub(crate) fn checkouts(&self) -> PathBuf {
        self.root.join("checkouts")
    }

    fn runs(&self, check: &Check, commit: CommitId) -> PathBuf {
        self.root.join(format!("runs/{commit}-{:016x}", fingerprint(check)))
    }

    pub(crate) fn has_page(&self, check: &Check, commit: CommitId) -> bool {
        self.runs(check, commit).exists()
    }

    pub(crate) fn page(&self, check: &Check, commit: CommitId) -> Result<Page> {
        let folder = self.runs(check, commit);
        create_folder(&folder).at(&folder)?;
        let lock = Lock::wait_for(&folder.join("editing"))?;
        let attempts = read_json(&folder.join("attempts.json"))?.unwrap_or_default();
        Ok(Page { folder, attempts, _lock: lock })
    }

    pub(crate) fn last_notice(&self) -> Result<String> {
        let path = self.root.join("last-notice");
        Ok(fs::read_to_string(&path).if_present(&path)?.unwrap_or_default())
    }

    /// Not synced: losing it costs at most one result that is used once more.
    pub(crate) fn set_last_notice(&self, key: &str) -> Result<()> {
        if self.last_notice()? == key {
            return Ok(());
        }
        let path = self.root.join("last-notice");
        let replace = || -> io::Result<()> {
            create_folder(&self.root)?;
            staged(&self.root, key.as_bytes())?.persist(&path)?;
            Ok(())
        };
        replace().at(&path)
    }

    fn failure_log(&self, commit: CommitId, timed_out: bool) -> PathBuf {
        let kind = if timed_out { "-timeout" } else { "" };
        self.root.join(format!("failures/{commit}{kind}.log"))
    }

    pub(crate) fn keep_failure(&self, commit: CommitId, timed_out: bool, log: &Path) -> Result<()> {
        let folder = self.root.join("failures");
        fs::create_dir_all(&folder).at(&folder)?;
        let other = self.failure_log(commit, !timed_out);
        fs::remove_file(&other).if_present(&other)?;
        fs::copy(log, self.failure_log(commit, timed_out)).map(drop).at(log)
    }

    pub(crate) fn failure(&self, commit: CommitId) -> Option<Failure> {
        let kinds = [false, true].into_iter();
        kinds
            .map(|timed_out| Failure { timed_out, log: self.failure_log(commit, timed_out) })
            .find(|failure| failure.log.exists())
    }

    pub(crate) fn prune(&self, age: Duration) -> Result<()> {
        for folder in ["runs", "failures"].map(|name| self.root.join(name)) {
            for entry in fs::read_dir(&folder).if_present(&folder)?.into_iter().flatten() {
                let path = entry.at(&folder)?.path();
                let Some(found) = fs::metadata(&path).if_present(&path)? else { continue };
                if found.modified().at(&path)?.elapsed().is_ok_and(|elapsed| elapsed >= age) {
                    let remove = if found.is_dir() { fs::remove_dir_all } else { fs::remove_file };
                    remove(&path).if_present(&path)?;
                }
            }
        }
        Ok(())
    }
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let parse = |text: Vec<u8>| serde_json::from_slice(&text).map_err(io::Error::from).at(path);
    fs::read(path).if_present(path)?.map(parse).transpose()
}

/// Synced, because a job's row may come to rely on it.
fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let write = || -> io::Result<()> {
        let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
        create_folder(folder)?;
        let file = staged(folder, &serde_json::to_vec(value)?)?;
        file.as_file().sync_data()?;
        file.persist(path)?;
        File::open(folder)?.sync_all()
    };
    write().at(path)
}

fn staged(folder: &Path, content: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    file.write_all(content)?;
    Ok(file)
}

fn create_folder(folder: &Path) -> io::Result<()> {
    let Some(parent) = folder.parent().filter(|_| !folder.is_dir()) else { return Ok(()) };
    create_folder(parent)?;
    fs::create_dir_all(folder)?;
    File::open(parent)?.sync_all()
}
