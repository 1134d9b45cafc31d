//! What a protocol is: a function from a row and an answer to the next step.

use std::fmt::Debug;
use std::hash::Hash;

use crate::{Answer, Millis, Request};

/// What the core needs of a commit id.
pub trait Commit: Copy + Eq + Hash + Debug + Send + Sync + 'static {}

impl<C: Copy + Eq + Hash + Debug + Send + Sync + 'static> Commit for C {}

/// What a worker knows besides the row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Circumstances {
    /// Someone had asked to cancel the job when the row was read.
    pub cancelled: bool,
    /// How long the row has been as it is.
    pub waited: Millis,
}

/// What a worker does next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step<R, C> {
    /// Send this request.
    Send(Request<C>),
    /// Send this request, and judge its answer by this row. The row is a draft that is never
    /// stored: it carries what the pass has learned so far.
    Draft(R, Request<C>),
    /// Store this row by compare-and-swap, which ends the pass.
    Write(R),
    /// Store this row, and leave the job alone until the next sweep.
    WriteAndYield(R),
    /// End the pass with nothing to store.
    Wait,
}

impl<R, C> Step<R, C> {
    /// The same step with its row converted.
    pub fn map<S>(self, convert: impl FnOnce(R) -> S) -> Step<S, C> {
        match self {
            Self::Send(request) => Step::Send(request),
            Self::Draft(row, request) => Step::Draft(convert(row), request),
            Self::Write(row) => Step::Write(convert(row)),
            Self::WriteAndYield(row) => Step::WriteAndYield(convert(row)),
            Self::Wait => Step::Wait,
        }
    }
}

/// The decisions of one protocol. An implementation keeps no state between calls.
pub trait Protocol<C> {
    /// The durable state of one job.
    type Row;

    /// The first step of a pass over a row that has just been read.
    fn begin(&self, row: &Self::Row, now: Circumstances) -> Step<Self::Row, C>;

    /// The step that follows `answer`. [`Answer::NoReply`] is an answer like any other.
    fn resume(
        &self,
        row: &Self::Row,
        request: &Request<C>,
        answer: Answer<C>,
        now: Circumstances,
    ) -> Step<Self::Row, C>;

    /// Whether a pass over this row must first reserve the job's [`Backoff`](crate::Backoff).
    fn is_paced(&self, _row: &Self::Row) -> bool {
        false
    }
}
