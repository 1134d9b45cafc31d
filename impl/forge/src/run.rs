//! One attempt at a check on one commit.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, UNIX_EPOCH};

use stackwright_core::Status;
use stackwright_git::refs::Location;
use stackwright_node::{Check, CommitId};

use crate::ForgeError;
use crate::cache::{Cache, Slot};
use crate::check::{parses, shell};
use crate::checkout::{Base, Checkout, Trouble};
use crate::error::{AtPath, Result};
use crate::group::{Exit, Group};
use crate::ledger::Ledger;
use crate::log::{Log, last_words};

const SLOT_WAIT: Duration = Duration::from_millis(100);

/// What a run and its forge tell each other.
#[derive(Default)]
pub(crate) struct Signals {
    /// Nobody wants its result any more.
    pub(crate) abandoned: AtomicBool,
    setback: Mutex<Option<ForgeError>>,
}

impl Signals {
    /// Why this run has no result, or why the one before it had none, until this one gets further.
    pub(crate) fn setback(&self) -> MutexGuard<'_, Option<ForgeError>> {
        self.setback.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct Run {
    pub(crate) check: Check,
    pub(crate) ledger: Ledger,
    pub(crate) cache: Cache,
    pub(crate) location: Location,
    pub(crate) base: String,
    pub(crate) base_tip: Option<CommitId>,
    pub(crate) branch: String,
    pub(crate) commit: CommitId,
    pub(crate) attempt: u32,
    pub(crate) log: PathBuf,
}

impl Run {
    /// An abandoned run records nothing, as one that was killed, so whoever needs it runs it again.
    /// So does one that ends in an error.
    pub(crate) fn complete(&self, signals: &Signals) -> Result<()> {
        let Some(status) = self.execute(signals)? else { return Ok(()) };
        if status != Status::Passed {
            self.ledger.keep_failure(self.commit, status == Status::Cancelled, &self.log)?;
        }
        // The next job to check this commit uses the log's name again.
        let time = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
        let _worth_no_result =
            fs::hard_link(&self.log, self.log.with_extension(format!("{time}.log")));
        let mut page = self.ledger.page(&self.check, self.commit)?;
        page.attempts.statuses.insert(self.attempt, status);
        page.save()
    }

    fn execute(&self, signals: &Signals) -> Result<Option<Status>> {
        let commit = self.commit;
        let slot = loop {
            match self.cache.take(&self.location) {
                Ok(Some(slot)) => break slot,
                Ok(None) if signals.abandoned.load(Ordering::Relaxed) => return Ok(None),
                Ok(None) => std::thread::sleep(SLOT_WAIT),
                Err(error) => {
                    return Err(ForgeError::Checkout { commit, words: error.to_string() });
                }
            }
        };
        fs::remove_file(&self.log).if_present(&self.log)?;
        let (log, output) = Log::create(&self.log, self.ledger.sharing()?).at(&self.log)?;
        let streams = (output.try_clone().at(&self.log)?.into(), output.into());
        let exit = self.run_on(commit, &slot, streams, signals)?;
        let log = log.close().at(&self.log)?;

        let (status, how) = match exit {
            Exit::Finished(status) if status.success() => (Status::Passed, "passed".into()),
            Exit::Finished(status) => {
                let not_started = || -> Result<_> {
                    let words = last_words(&File::open(&self.log).at(&self.log)?, status);
                    Err(ForgeError::NotStarted { commit, words })
                };
                if !parses(&self.check) {
                    return not_started();
                }
                // A change can break or delete the program that checks it. That is its own failure.
                if exit.found_no_program() {
                    let on_base = match self.base_tip.filter(|tip| *tip != commit) {
                        Some(tip) => {
                            self.run_on(tip, &slot, (Stdio::null(), Stdio::null()), signals)?
                        }
                        None => exit,
                    };
                    if on_base == Exit::Abandoned {
                        return Ok(None);
                    } else if on_base.found_no_program() {
                        return not_started();
                    }
                }
                (Status::Failed, format!("failed ({status})"))
            }
            Exit::TimedOut => (Status::Cancelled, "timed out and was killed".into()),
            Exit::Abandoned => return Ok(None),
        };
        writeln!(&log, "\nstackwright: the check {how}").at(&self.log)?;
        Ok(Some(status))
    }

    /// Checks out a commit and runs the command on it. Every process is gone when this returns.
    fn run_on(
        &self,
        commit: CommitId,
        slot: &Slot,
        (stdout, stderr): (Stdio, Stdio),
        signals: &Signals,
    ) -> Result<Exit> {
        let Self { check, location, .. } = self;
        let no_shell = |cause| ForgeError::NotStarted { commit, words: format!("sh: {cause}") };
        let group =
            Group::start(shell(check), &slot.lock.0, &signals.abandoned).map_err(no_shell)?;
        let checkout = Checkout { location, check, group: &group, folder: &slot.folder };
        match checkout.reset(commit, Base { name: &self.base, tip: self.base_tip }) {
            Err(_) if group.is_abandoned() => return Ok(Exit::Abandoned),
            Err(Trouble(words)) => return Err(ForgeError::Checkout { commit, words }),
            Ok(()) => {}
        }
        signals.setback().take_if(
            |it| matches!(it, ForgeError::Checkout { commit: failed, .. } if *failed == commit),
        );
        let (mut shell, tree) = (shell(check), checkout.tree());
        shell.args(["-c", &check.command]).current_dir(&tree).env("PWD", &tree);
        shell.env("STACKWRIGHT_COMMIT", commit.to_string()).env("STACKWRIGHT_BASE", &self.base);
        shell.env("STACKWRIGHT_ATTEMPT", self.attempt.to_string());
        group.run(shell.stdout(stdout).stderr(stderr), check.timeout).map_err(no_shell)
    }
}
