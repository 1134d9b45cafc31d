//! One decision of a worker, judged by the true answer that it had just been given.

use stackwright_core::restack::{self, Restack};
use stackwright_core::{
    Answer, Backoff, Call, Commit, Job, Lease, Millis, Move, Pass, Purpose, Raced, Request,
};

use super::landing;
use crate::property::{Findings, Property, Sometimes};

/// What a worker has just learnt.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the variants' docs cover their fields")]
pub enum Heard<'a, C> {
    /// The row, and whether the job was cancelled.
    Row { cancelled: bool },
    /// That its reservation was stored, of a job that was cancelled or not when it was read.
    Reserved { cancelled: bool },
    /// The answer to its request.
    Answer(&'a Request<C>, &'a Answer<C>),
}

/// What a worker does next.
#[derive(Clone, Copy, Debug)]
pub enum Next<'a, C> {
    /// It ends its pass.
    Wait,
    /// It reserves this backoff.
    Reserve(Backoff),
    /// It sends this request.
    Send(&'a Request<C>),
    /// It writes this row, with this backoff.
    Write(&'a Job<C>, Backoff),
}

impl<'a, C> Next<'a, C> {
    pub(crate) fn of(pass: Option<&'a Pass<Job<C>, C>>) -> Self {
        let Some(Pass { record, call, .. }) = pass else { return Self::Wait };
        match call {
            Call::Reserve => Self::Reserve(record.backoff),
            Call::Send(request) => Self::Send(request),
            Call::Write => Self::Write(&record.row, record.backoff),
        }
    }
}

/// What a pass has been told about its right to publish or land, and to give up following.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Preconditions {
    pub(super) valid: bool,
    pub(super) heads_current: bool,
    pub(super) follows_cancelled: bool,
    /// Its batch is behind another, or paused.
    pub(super) is_held: bool,
    pub(super) is_broken: bool,
}

/// One decision of a worker.
#[derive(Debug)]
pub struct Decision<'a, C> {
    /// The row that its pass is about. A draft is judged like the row that it was made from.
    pub row: &'a Job<C>,
    /// When the row took that value.
    pub since: Millis,
    /// The row's backoff.
    pub backoff: Backoff,
    /// What the worker's clock says.
    pub now: Millis,
    /// What it has just learnt.
    pub heard: Heard<'a, C>,
    /// What it does about that.
    pub next: Next<'a, C>,
}

/// Whether a row says that its transaction was applied.
fn claims_success<C>(row: &Job<C>) -> bool {
    match row {
        Job::Restack(row) => {
            row.end().is_some_and(|end| matches!(end.ending, restack::Ending::Completed))
        }
        Job::Merge(_) | Job::Batch(_) => landing::recorded(row).is_some(),
    }
}

impl<'a, C: Commit> Decision<'a, C> {
    /// Judges it. `known` lasts for one pass.
    pub fn judge(&self, known: &mut Preconditions, findings: &mut Findings) {
        self.learn(known);
        self.judge_transaction(*known, findings);
        self.judge_cause(*known, findings);
        self.judge_duties(*known, findings);
        if matches!(self.next, Next::Wait | Next::Write(..)) {
            *known = Preconditions::default();
        }
    }

    pub(super) fn answer(&self) -> Option<&'a Answer<C>> {
        match self.heard {
            Heard::Answer(_, answer) => Some(answer),
            Heard::Row { .. } | Heard::Reserved { .. } => None,
        }
    }

    pub(super) fn written(&self) -> Option<&'a Job<C>> {
        match self.next {
            Next::Write(row, _) => Some(row),
            Next::Wait | Next::Reserve(_) | Next::Send(_) => None,
        }
    }

    /// Whether this is the first decision of a pass over a cancelled job.
    pub(super) fn is_cancelled(&self) -> bool {
        matches!(self.heard, Heard::Row { cancelled: true } | Heard::Reserved { cancelled: true })
    }

    fn learn(&self, known: &mut Preconditions) {
        match self.answer() {
            Some(&Answer::Authorized(valid)) => (known.valid, known.heads_current) = (valid, true),
            Some(Answer::Facts(facts)) => *known = landing::preconditions(self.row, facts),
            Some(_) => {}
            None => {
                use restack::Phase::Following;
                let follows =
                    matches!(self.row, Job::Restack(Restack { phase: Following { .. }, .. }));
                let follows_cancelled = follows && self.is_cancelled();
                *known = Preconditions { follows_cancelled, ..Preconditions::default() };
            }
        }
    }

    fn judge_transaction(&self, known: Preconditions, findings: &mut Findings) {
        if let Next::Send(Request::Transact(transaction)) = self.next
            && matches!(transaction.purpose, Purpose::Publish | Purpose::Lead | Purpose::Land)
        {
            findings.require(Property::ValidAtDecision, known.valid);
            findings.require(
                Property::LandsCurrentHeads,
                known.heads_current || transaction.purpose == Purpose::Publish,
            );
        }
        if let Heard::Answer(Request::Transact(sent), Answer::Stale(stale)) = self.heard
            && self.written().is_some_and(claims_success)
        {
            let changed = || sent.moves.iter().filter(|one| one.lease != Lease::At(one.to));
            let listed = |one: &Move<C>| {
                stale.branches.contains(&Raced { position: one.position, actual: Some(one.to) })
            };
            let exact = changed().count() == stale.branches.len() && changed().all(listed);
            findings.require(Property::ReceiptIsExact, exact);
            findings.note(Sometimes::ReceiptAccepted, true);
        }
    }
}
