//! The check runs that this process has in progress, or could not carry out.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use stackwright_node::{Check, CommitId};

use crate::ForgeError;
use crate::check::fingerprint;
use crate::error::{AtPath, Result};
use crate::lock::Lock;
use crate::run::{Run, Signals};

pub(crate) type Listener = Arc<dyn Fn() + Send + Sync>;

struct Started {
    branch: String,
    commit: CommitId,
    command: u64,
    signals: Arc<Signals>,
    thread: JoinHandle<()>,
}

impl Started {
    fn is_of(&self, check: &Check, commit: CommitId) -> bool {
        self.commit == commit && self.command == fingerprint(check)
    }
}

/// Dropping this stops every run.
#[derive(Default)]
pub(crate) struct Runs(Mutex<Vec<Started>>);

impl Runs {
    /// Forgets the runs that have nothing more to tell.
    fn started(&self) -> MutexGuard<'_, Vec<Started>> {
        let mut started = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        started.retain(|run| !run.thread.is_finished() || run.signals.setback().is_some());
        started
    }

    pub(crate) fn start(&self, run: Run, claim: Lock, listener: Option<Listener>) -> Result<()> {
        let (branch, commit, log) = (run.branch.clone(), run.commit, run.log.clone());
        let (command, signals) = (fingerprint(&run.check), Arc::new(Signals::default()));
        // Were the error forgotten at each retry, callers would never see two in a row.
        *signals.setback() = self.take_setback(&run.check, commit);
        let own = Arc::clone(&signals);
        let complete = move || {
            let error = run.complete(&own).err();
            *own.setback() = error;
            drop(claim);
            listener.inspect(|listener| listener());
        };
        let thread = std::thread::Builder::new().spawn(complete).at(log)?;
        self.started().push(Started { branch, commit, command, signals, thread });
        Ok(())
    }

    /// Why the last run of a check on a commit could not be carried out.
    pub(crate) fn setback(&self, check: &Check, commit: CommitId) -> Option<ForgeError> {
        let started = self.started();
        let mut runs = started.iter().filter(|run| run.is_of(check, commit));
        runs.find_map(|run| run.signals.setback().clone())
    }

    pub(crate) fn take_setback(&self, check: &Check, commit: CommitId) -> Option<ForgeError> {
        let started = self.started();
        let runs = started.iter().filter(|run| run.is_of(check, commit));
        runs.fold(None, |earlier, run| run.signals.setback().take().or(earlier))
    }

    /// Stops and forgets the runs that `is_wanted` rejects, given their branches and commits.
    pub(crate) fn keep_only(
        &self,
        is_wanted: impl Fn(&str, CommitId) -> Result<bool>,
    ) -> Result<()> {
        for run in self.started().iter() {
            if !is_wanted(&run.branch, run.commit)? {
                run.signals.abandoned.store(true, Ordering::Relaxed);
                run.signals.setback().take();
            }
        }
        Ok(())
    }
}

impl Drop for Runs {
    fn drop(&mut self) {
        let started = std::mem::take(&mut *self.started());
        started.iter().for_each(|run| run.signals.abandoned.store(true, Ordering::Relaxed));
        started.into_iter().for_each(|run| drop(run.thread.join()));
    }
}
