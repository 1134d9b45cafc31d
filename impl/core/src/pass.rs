//! One pass over a job, from reading its row to writing it. This is all that a worker remembers.

use serde::{Deserialize, Serialize};

use crate::{Answer, Backoff, Circumstances, Millis, Protocol, Request, Step};

/// What the store keeps under a job's version.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Record<R> {
    /// The protocol's state.
    pub row: R,
    /// When the row took this value.
    pub since: Millis,
    /// When the job may next be worked on.
    pub backoff: Backoff,
}

impl<R> Record<R> {
    /// The record of a job admitted at `now`.
    pub fn new(row: R, now: Millis) -> Self {
        Self { row, since: now, backoff: Backoff::default() }
    }
}

/// What a pass is waiting for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Call<C> {
    /// The pass's record must be stored by compare-and-swap. Then comes [`Pass::reserved`].
    Reserve,
    /// This request must be answered. Then comes [`Pass::answered`].
    Send(Request<C>),
    /// The pass's record must be stored by compare-and-swap, and the pass is over.
    Write,
}

/// A pass in progress. Dropping it at any point is safe, and is all that a crash does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pass<R, C> {
    /// The record as read, or as it is to be stored.
    pub record: Record<R>,
    /// What must happen next.
    pub call: Call<C>,
    /// Whether the job was cancelled when it was read, until the first step has been told.
    pub cancelled: bool,
}

impl<R, C> Pass<R, C> {
    /// Starts a pass over a record that has just been read. `None` means there is nothing to do.
    pub fn begin<P: Protocol<C, Row = R> + ?Sized>(
        protocol: &P,
        mut record: Record<R>,
        cancelled: bool,
        now: Millis,
    ) -> Option<Self> {
        if !protocol.is_paced(&record.row) {
            return Self { record, call: Call::Reserve, cancelled }.reserved(protocol, now);
        }
        if now < record.backoff.not_before {
            return None;
        }
        record.backoff = record.backoff.reserved(now);
        Some(Self { record, call: Call::Reserve, cancelled })
    }

    /// Carries on once the reservation is stored.
    pub fn reserved<P: Protocol<C, Row = R> + ?Sized>(
        mut self,
        protocol: &P,
        now: Millis,
    ) -> Option<Self> {
        let step = protocol.begin(&self.record.row, self.circumstances(now));
        // Only the first step looks at it, so passes that differ in nothing else compare equal.
        self.cancelled = false;
        self.take(step, now)
    }

    /// Carries on with the answer to the request.
    pub fn answered<P: Protocol<C, Row = R> + ?Sized>(
        self,
        protocol: &P,
        answer: Answer<C>,
        now: Millis,
    ) -> Option<Self> {
        let Call::Send(request) = &self.call else { return None };
        let step = protocol.resume(&self.record.row, request, answer, self.circumstances(now));
        self.take(step, now)
    }

    fn circumstances(&self, now: Millis) -> Circumstances {
        Circumstances { cancelled: self.cancelled, waited: now.saturating_sub(self.record.since) }
    }

    fn take(mut self, step: Step<R, C>, now: Millis) -> Option<Self> {
        self.call = match step {
            Step::Send(request) => Call::Send(request),
            Step::Draft(row, request) => {
                self.record.row = row;
                Call::Send(request)
            }
            Step::Write(row) => {
                self.record = Record { row, since: now, backoff: self.record.backoff.refunded() };
                Call::Write
            }
            Step::WriteAndYield(row) => {
                self.record = Record { row, since: now, backoff: Backoff::until_next_sweep(now) };
                Call::Write
            }
            Step::Wait => return None,
        };
        Some(self)
    }
}
