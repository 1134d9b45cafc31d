//! The errors that the service is retrying, so that a stalled queue shows its cause.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use stackwright_node::{JobId, PortError};

/// An error that lasts comes again within a minute, or after the wait that a rate limit names.
const SHOWN_FOR: Duration = Duration::from_secs(90);

/// What met an error.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Source {
    /// A finding of the doctor's, by its place.
    SetUp(usize),
    Intake,
    Workers,
    Job(JobId),
}

/// Each source's last error, and the time until which it is shown.
#[derive(Default)]
pub(crate) struct Problems(Mutex<BTreeMap<Source, (String, Instant)>>);

impl Problems {
    fn current(&self) -> MutexGuard<'_, BTreeMap<Source, (String, Instant)>> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|_, (_, until)| Instant::now() < *until);
        all
    }

    pub(crate) fn note(&self, source: Source, error: &PortError) {
        let text = match source {
            Source::SetUp(_) => format!("The set-up: {error}"),
            Source::Intake => format!("Reading the pull requests: {error}"),
            Source::Workers => format!("Looking for work: {error}"),
            Source::Job(job) => format!("Job {job}: {error}"),
        };
        let wait = Duration::from_millis(error.retry_after.unwrap_or(0));
        if let Some(until) = Instant::now().checked_add(wait.saturating_add(SHOWN_FOR)) {
            self.current().insert(source, (text, until));
        }
    }

    pub(crate) fn clear(&self, source: Source) {
        self.current().remove(&source);
    }

    pub(crate) fn list(&self) -> Vec<String> {
        self.current().values().map(|(text, _)| text.clone()).collect()
    }
}
