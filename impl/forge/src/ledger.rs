//! The files in which every process finds what was checked, and with what result.
//!
//! ```text
//! stackwright/checks/v1/
//!   runs/COMMIT-COMMAND/   the attempts, a log and a lock for each, and ATTEMPT.TIME.log for
//!                          each run that came to a result
//!   failures/COMMIT.log    the log of the last run that did not pass
//!   queues/COMMAND         locked by each process that runs the queue under this check
//!   hooks/KEY              locked while a hook runs, and not empty once it has
//!   last-notice            the key of the last result of a branch
//! ```

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use stackwright_core::{Checks, Report, Status};
use stackwright_git::refs::{Location, Sharing};
use stackwright_node::{Check, CommitId};

use crate::check::fingerprint;
use crate::disk::{children, hashed, remove};
use crate::error::{AtPath, Result};
use crate::lock::Lock;

/// The last run on a commit that did not pass.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// It was killed at its timeout.
    pub timed_out: bool,
    /// What it printed.
    pub log: PathBuf,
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

impl Attempts {
    pub(crate) fn checks(&self) -> Checks {
        let report = |(&attempt, &status)| Report { check: 0, attempt, status };
        Checks { required: 1, reports: self.statuses.iter().map(report).collect() }
    }
}

const ATTEMPTS: &str = "attempts.json";

/// The folder of one command's runs on one commit, locked against every other process.
pub(crate) struct Page {
    folder: PathBuf,
    pub(crate) attempts: Attempts,
    sharing: Sharing,
    _lock: Lock,
}

impl Page {
    pub(crate) fn save(&self) -> Result<()> {
        write_json(&self.folder.join(ATTEMPTS), &self.attempts, self.sharing)
    }

    /// The right to run an attempt, unless a live process has it.
    pub(crate) fn claim(&self, attempt: u32) -> Result<Option<Lock>> {
        Lock::if_free(&self.folder.join(format!("{attempt}.running")), self.sharing)
    }

    pub(crate) fn log(&self, attempt: u32) -> PathBuf {
        self.folder.join(format!("{attempt}.log"))
    }
}

#[derive(Clone)]
pub(crate) struct Ledger {
    location: Arc<Location>,
    pub(crate) root: PathBuf,
}

impl Ledger {
    pub(crate) fn of(location: &Location) -> Self {
        Self {
            root: location.common_dir().join("stackwright/checks/v1"),
            location: Arc::new(location.clone()),
        }
    }

    pub(crate) fn sharing(&self) -> Result<Sharing> {
        Ok(self.location.sharing()?)
    }

    /// Makes one of its folders.
    pub(crate) fn folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.root.join(name);
        create_folder(&folder, self.sharing()?).at(&folder)?;
        Ok(folder)
    }

    /// The file that says whether a hook has run, unless a live process is running it.
    pub(crate) fn hook_marker(&self, key: &str) -> Result<Option<Lock>> {
        Lock::if_free(&self.folder("hooks")?.join(hashed(key)), self.sharing()?)
    }

    fn runs(&self, check: &Check, commit: CommitId) -> PathBuf {
        self.root.join(format!("runs/{commit}-{:016x}", fingerprint(check)))
    }

    pub(crate) fn has_page(&self, check: &Check, commit: CommitId) -> bool {
        self.runs(check, commit).exists()
    }

    pub(crate) fn logs(
        &self,
        check: &Check,
        commit: CommitId,
        attempt: u32,
    ) -> Result<Vec<PathBuf>> {
        let (mut logs, start) = (children(&self.runs(check, commit))?, format!("{attempt}."));
        logs.retain(|path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            name.starts_with(&start) && name.ends_with(".log")
        });
        Ok(logs)
    }

    /// Needs no lock, because the file is replaced by renaming.
    pub(crate) fn attempts(&self, check: &Check, commit: CommitId) -> Result<Option<Attempts>> {
        read_json(&self.runs(check, commit).join(ATTEMPTS))
    }

    pub(crate) fn page(&self, check: &Check, commit: CommitId) -> Result<Page> {
        let (folder, sharing) = (self.runs(check, commit), self.sharing()?);
        create_folder(&folder, sharing).at(&folder)?;
        let lock = Lock::wait_for(&folder.join("editing"), sharing)?;
        let attempts = read_json(&folder.join(ATTEMPTS))?.unwrap_or_default();
        Ok(Page { folder, attempts, sharing, _lock: lock })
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
        self.replace(&self.folder("")?.join("last-notice"), key.as_bytes())
    }

    /// By renaming, because the file that is there may be another user's. Not synced.
    pub(crate) fn replace(&self, path: &Path, content: &[u8]) -> Result<()> {
        let file = staged(&self.root, content, self.sharing()?).at(path)?;
        file.persist(path).map(drop).map_err(io::Error::from).at(path)
    }

    fn failure_log(&self, commit: CommitId, timed_out: bool) -> PathBuf {
        let kind = if timed_out { "-timeout" } else { "" };
        self.root.join(format!("failures/{commit}{kind}.log"))
    }

    pub(crate) fn keep_failure(&self, commit: CommitId, timed_out: bool, log: &Path) -> Result<()> {
        self.folder("failures")?;
        let other = self.failure_log(commit, !timed_out);
        fs::remove_file(&other).if_present(&other)?;
        self.replace(&self.failure_log(commit, timed_out), &fs::read(log).at(log)?)
    }

    pub(crate) fn failure(&self, commit: CommitId) -> Option<Failure> {
        let kinds = [false, true].into_iter();
        kinds
            .map(|timed_out| Failure { timed_out, log: self.failure_log(commit, timed_out) })
            .find(|failure| failure.log.exists())
    }

    pub(crate) fn prune(&self, age: Duration) -> Result<()> {
        for folder in ["runs", "failures", "hooks"].map(|name| self.root.join(name)) {
            for path in children(&folder)? {
                let Some(found) = fs::metadata(&path).if_present(&path)? else { continue };
                if found.modified().at(&path)?.elapsed().is_ok_and(|elapsed| elapsed >= age) {
                    remove(&path)?;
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
fn write_json(path: &Path, value: &impl Serialize, sharing: Sharing) -> Result<()> {
    let write = || -> io::Result<()> {
        let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
        let file = staged(folder, &serde_json::to_vec(value)?, sharing)?;
        file.as_file().sync_data()?;
        file.persist(path)?;
        File::open(folder)?.sync_all()
    };
    write().at(path)
}

fn staged(folder: &Path, content: &[u8], sharing: Sharing) -> io::Result<tempfile::NamedTempFile> {
    let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    sharing.apply(file.path())?;
    file.write_all(content)?;
    Ok(file)
}

fn create_folder(folder: &Path, sharing: Sharing) -> io::Result<()> {
    let Some(parent) = folder.parent().filter(|_| !folder.is_dir()) else { return Ok(()) };
    create_folder(parent, sharing)?;
    sharing.create_dir_all(folder)?;
    File::open(parent)?.sync_all()
}
