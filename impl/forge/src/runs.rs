//! The check runs that this process has in progress.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use stackwright_core::Status;
use stackwright_node::{Check, CommitId};

use crate::check::program;
use crate::checkout::Checkout;
use crate::error::{AtPath, Result};
use crate::group::{Exit, Group};
use crate::ledger::{Ledger, Lock};
use crate::log::Log;

const CHECKOUT_WAIT: Duration = Duration::from_millis(100);

pub(crate) type Listener = Arc<dyn Fn() + Send + Sync>;

/// One attempt at one commit.
pub(crate) struct Run {
    pub(crate) check: Check,
    pub(crate) ledger: Ledger,
    pub(crate) common_dir: PathBuf,
    pub(crate) branch: String,
    pub(crate) commit: CommitId,
    pub(crate) attempt: u32,
    pub(crate) log: PathBuf,
}

impl Run {
    /// An abandoned run records nothing, as one that was killed, so whoever needs it runs it again.
    fn complete(&self, abandoned: &AtomicBool) -> Result<()> {
        let Some(status) = self.execute(abandoned)? else { return Ok(()) };
        if status != Status::Passed {
            self.ledger.keep_failure(self.commit, status == Status::Cancelled, &self.log)?;
        }
        let mut page = self.ledger.page(&self.check, self.commit)?;
        page.attempts.statuses.insert(self.attempt, status);
        page.save()
    }

    fn execute(&self, abandoned: &AtomicBool) -> Result<Option<Status>> {
        let Self { check, commit, attempt, .. } = self;
        let checkout = loop {
            match Checkout::take(&self.ledger.checkouts())? {
                Some(checkout) => break checkout,
                None if abandoned.load(Ordering::Relaxed) => return Ok(None),
                None => std::thread::sleep(CHECKOUT_WAIT),
            }
        };
        fs::remove_file(&self.log).if_present(&self.log)?;
        let heading = format!("stackwright: attempt {attempt} on {commit}\n$ {}", check.command);
        let (log, output) = Log::create(&self.log, &heading).at(&self.log)?;
        let group = Group::start(program(check, "sh"), &checkout.lock.0, output, abandoned);
        let group = group.at("sh")?;

        let (what, exit) = match checkout.reset(&group, check, &self.common_dir, *commit)? {
            Exit::Finished(status) if status.success() => {
                let mut shell = program(check, "sh");
                shell.args(["-c", &check.command]).current_dir(&checkout.tree);
                shell.env("PWD", &checkout.tree).env("STACKWRIGHT_COMMIT", commit.to_string());
                shell.env("STACKWRIGHT_ATTEMPT", attempt.to_string());
                ("the check", group.run(shell, check.timeout).at("sh")?)
            }
            // A commit that git will not check out must not hold up the queue. If the fault is the
            // machine's, the base fails too, and nobody is ejected.
            failed => ("the checkout", failed),
        };
        drop(group);
        let (status, how) = match exit {
            Exit::Finished(status) if status.success() => (Some(Status::Passed), "passed".into()),
            Exit::Finished(status) => (Some(Status::Failed), format!("failed ({status})")),
            Exit::TimedOut => (Some(Status::Cancelled), "timed out and was killed".into()),
            Exit::Abandoned => (None, "was stopped".into()),
        };
        log.finish(&format!("{what} {how}")).at(&self.log)?;
        Ok(status)
    }
}

struct Started {
    branch: String,
    commit: CommitId,
    abandoned: Arc<AtomicBool>,
    thread: JoinHandle<Result<()>>,
}

/// Dropping this stops every run.
#[derive(Default)]
pub(crate) struct Runs(Mutex<Vec<Started>>);

impl Runs {
    fn started(&self) -> MutexGuard<'_, Vec<Started>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn start(&self, run: Run, claim: Lock, listener: Option<Listener>) -> Result<()> {
        let (branch, commit, log) = (run.branch.clone(), run.commit, run.log.clone());
        let abandoned = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&abandoned);
        let complete = move || {
            let result = run.complete(&flag);
            drop(claim);
            listener.inspect(|listener| listener());
            result
        };
        let thread = std::thread::Builder::new().spawn(complete).at(log)?;
        self.started().push(Started { branch, commit, abandoned, thread });
        Ok(())
    }

    /// Stops the runs in progress that `is_wanted` rejects, given their branches and commits.
    pub(crate) fn keep_only<E>(
        &self,
        is_wanted: impl Fn(&str, CommitId) -> std::result::Result<bool, E>,
    ) -> std::result::Result<(), E> {
        for run in self.started().iter().filter(|run| !run.thread.is_finished()) {
            run.abandoned.fetch_or(!is_wanted(&run.branch, run.commit)?, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Forgets the runs that have ended, and gives the error of one that could not be carried out.
    pub(crate) fn collect(&self) -> Result<()> {
        let mut started = self.started();
        let mut ended = started.extract_if(.., |run| run.thread.is_finished());
        ended.try_for_each(|run| run.thread.join().unwrap_or(Ok(())))
    }
}

impl Drop for Runs {
    fn drop(&mut self) {
        let started = std::mem::take(&mut *self.started());
        started.iter().for_each(|run| run.abandoned.store(true, Ordering::Relaxed));
        started.into_iter().for_each(|run| drop(run.thread.join()));
    }
}
