//! The journal's stored format.

use serde::{Deserialize, Deserializer, Serialize};
use stackwright_core::{Answer, Job, Millis, Position, Record, Request};
use stackwright_node::CommitId;

use crate::store::now;

/// One event in a job's history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JournalEvent {
    /// The format's version. An event of a later one is refused.
    #[serde(deserialize_with = "known_format")]
    pub format: u32,
    /// When it happened, by the clock of the process that it happened in.
    pub at: Millis,
    /// The pass that it belongs to. What no worker does belongs to none.
    pub pass: Option<PassId>,
    /// What happened.
    pub what: Happening,
}

impl JournalEvent {
    /// The version of the format that this release writes.
    const FORMAT: u32 = 1;

    pub(crate) fn new(pass: Option<PassId>, what: Happening) -> Self {
        Self { format: Self::FORMAT, at: now(), pass, what }
    }
}

fn known_format<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        format @ 1..=JournalEvent::FORMAT => Ok(format),
        format => Err(serde::de::Error::custom(format!(
            "journal format {format} is unknown to this release: upgrade Stackwright"
        ))),
    }
}

/// Names a pass among those of every process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PassId {
    /// Drawn at random each time the store is opened, so a restart shows as a new one.
    pub worker: u64,
    /// Counts that worker's passes over all jobs, from 1.
    pub number: u64,
}

/// What an event records.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Happening {
    /// The job was admitted with this record, as version 0.
    Admitted(Record<Job<CommitId>>),
    /// A newer release replaced the record that an older one had left, and kept its version.
    Upgraded(Record<Job<CommitId>>),
    /// Someone took this member of the batch out of the queue.
    Withdrawn(Position),
    /// Someone asked to cancel the job.
    Cancelled,
    /// The pass read the row. Other passes' events may have come between the read and this event.
    Read {
        /// The row's version.
        version: u64,
        /// Whether the job had been cancelled.
        cancelled: bool,
    },
    /// The pass was about to send this request.
    Sent(Request<CommitId>),
    /// The answer to the pass's last request, which may be silence.
    Answered(Answer<CommitId>),
    /// The pass tried to replace the row.
    Wrote {
        /// The version that it meant to replace.
        version: u64,
        /// The new record.
        record: Record<Job<CommitId>>,
        /// Whether the swap won, which made the record that of the next version.
        won: bool,
    },
    /// The row has stood still for so long that, until it moves, these passes are left out. The
    /// backoff reservations that they write are left out with them, so versions may skip.
    Thinned(Thinning),
}

/// Which passes the journal leaves out while a row stands still.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Thinning {
    /// Those that send only requests that read, and do not move the row.
    Polls,
    /// All that do not move the row. Their requests may have taken effect.
    Retries,
}

impl Thinning {
    /// The thinning of a row that has this many events and has not moved.
    pub(crate) fn after(events: u64) -> Option<Self> {
        match events {
            0..64 => None,
            64..1024 => Some(Self::Polls),
            1024.. => Some(Self::Retries),
        }
    }

    pub(crate) fn leaves_out(self, request: &Request<CommitId>) -> bool {
        match request {
            Request::Authorize
            | Request::Inspect
            | Request::ReadPins
            | Request::ReadRefs { .. }
            | Request::ReadChecks(_) => true,
            Request::Pin
            | Request::Arm { .. }
            | Request::Rewrite { .. }
            | Request::Stage { .. }
            | Request::Transact(_)
            | Request::Follow { .. }
            | Request::PinDiffs(_)
            | Request::Reconcile(_)
            | Request::StartChecks { .. }
            | Request::Settle(_)
            | Request::CleanUp { .. } => self == Self::Retries,
        }
    }
}
