//! A job of any kind, and the shipped design for all of them.

use serde::{Deserialize, Serialize};

use crate::batch::{self, Batch, BatchProtocol};
use crate::merge::{self, Merge, MergeProtocol};
use crate::restack::{Restack, RestackProtocol};
use crate::{Answer, Candidate, Circumstances, Commit, JobState, Method, Protocol, Request, Step};

/// The row of any job.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job<C> {
    /// Rebases a stack and publishes it.
    Restack(Restack<C>),
    /// Lands a prefix of a stack, layer by layer.
    Merge(Merge<C>),
    /// Tests queued changes together and lands them.
    Batch(Batch<C>),
}

impl<C> Job<C> {
    /// `restack`, `merge` or `batch`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Restack(_) => "restack",
            Self::Merge(_) => "merge",
            Self::Batch(_) => "batch",
        }
    }

    /// The state that users see.
    pub fn state(&self) -> JobState {
        match self {
            Self::Restack(row) => row.state(),
            Self::Merge(row) => row.state(),
            Self::Batch(row) => row.state(),
        }
    }

    /// The exact phase, of which a state may have several.
    pub fn phase(&self) -> &'static str {
        match self {
            Self::Restack(row) => row.phase.name(),
            Self::Merge(row) => row.phase.name(),
            Self::Batch(row) => row.phase.name(),
        }
    }

    /// Whether the job has nothing left to do, and so holds no claims.
    pub fn has_ended(&self) -> bool {
        match self {
            Self::Restack(row) => matches!(row.phase, crate::restack::Phase::Ended(_)),
            Self::Merge(row) => matches!(row.phase, merge::Phase::Ended(_)),
            Self::Batch(row) => matches!(row.phase, batch::Phase::Ended(_)),
        }
    }

    /// What it is checking, landing or recording as landed, with how that was built.
    pub fn candidate(&self) -> Option<(&Candidate<C>, Method)> {
        match self {
            Self::Restack(_) => None,
            Self::Merge(row) => match &row.phase {
                merge::Phase::Checking { attempt, .. }
                | merge::Phase::Leading(attempt)
                | merge::Phase::Landing(attempt) => Some(&attempt.candidate),
                merge::Phase::Recording(candidate) => Some(candidate),
                _ => None,
            }
            .map(|candidate| (candidate, row.settings.method)),
            Self::Batch(row) => match &row.phase {
                batch::Phase::Checking { trial, .. }
                | batch::Phase::Leading(trial)
                | batch::Phase::Landing(trial) => Some(&trial.candidate),
                batch::Phase::Settling(batch::Ending::Merged(candidate)) => Some(candidate),
                _ => None,
            }
            .map(|candidate| (candidate, row.settings.method)),
        }
    }

    /// The clean-up to repeat for an ended job, because a late request can create its refs again.
    pub fn clean_up_again(&self) -> Option<Request<C>> {
        let keep_pins = match self {
            Self::Restack(row) => row.end().is_some_and(crate::restack::End::keeps_pins),
            Self::Merge(_) | Self::Batch(_) => false,
        };
        self.has_ended().then_some(Request::CleanUp { keep_pins })
    }
}

/// The shipped design.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hardened;

impl<C: Commit> Protocol<C> for Hardened {
    type Row = Job<C>;

    fn begin(&self, row: &Job<C>, now: Circumstances) -> Step<Job<C>, C> {
        match row {
            Job::Restack(row) => RestackProtocol.begin(row, now).map(Job::Restack),
            Job::Merge(row) => MergeProtocol.begin(row, now).map(Job::Merge),
            Job::Batch(row) => BatchProtocol.begin(row, now).map(Job::Batch),
        }
    }

    fn resume(
        &self,
        row: &Job<C>,
        request: &Request<C>,
        answer: Answer<C>,
        now: Circumstances,
    ) -> Step<Job<C>, C> {
        match row {
            Job::Restack(row) => {
                RestackProtocol.resume(row, request, answer, now).map(Job::Restack)
            }
            Job::Merge(row) => MergeProtocol.resume(row, request, answer, now).map(Job::Merge),
            Job::Batch(row) => BatchProtocol.resume(row, request, answer, now).map(Job::Batch),
        }
    }

    fn is_paced(&self, row: &Job<C>) -> bool {
        match row {
            Job::Restack(row) => RestackProtocol.is_paced(row),
            Job::Merge(row) => MergeProtocol.is_paced(row),
            Job::Batch(row) => BatchProtocol.is_paced(row),
        }
    }
}
