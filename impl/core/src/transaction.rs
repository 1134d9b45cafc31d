//! Leased transactions on public refs, and the receipt that a stale one can be.

use serde::{Deserialize, Serialize};

use crate::{Commit, Position};

/// What a crash inside a transaction can do to whatever holds the public refs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Host {
    /// It moves every ref or none. A local repository is such a host.
    Atomic,
    /// It may move any subset and then admit other writers. Every remote is assumed to be one.
    Unfenced,
}

/// What a ref must hold for a transaction to go ahead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lease<C> {
    /// Anything, or nothing.
    Any,
    /// The ref must not exist.
    Absent,
    /// Exactly this.
    At(C),
}

/// What an outcome ref says about its publication.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    /// Undecided. The publish and the seal both lease this value, so only one of them can win.
    Armed,
    /// The publish won.
    Published,
    /// The seal won.
    Sealed,
    /// Repairs are over.
    Closed,
}

/// The value of an outcome ref.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Outcome<C> {
    /// What it says.
    pub mark: Mark,
    /// The object it points at. Each write makes a fresh one, so a lease can never hold twice.
    pub object: C,
}

/// The outcome ref's part in a transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct OutcomeUpdate<C> {
    /// Which of the job's outcome refs. Only a stack merge has more than one.
    pub round: u32,
    /// The object it must point at.
    pub lease: Lease<C>,
    /// What it says afterwards.
    pub mark: Mark,
}

/// A branch's part in a transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Move<C> {
    /// The branch.
    pub position: Position,
    /// Where it must be.
    pub lease: Lease<C>,
    /// Where it goes. If that is where it must be already, the branch is only verified.
    pub to: C,
}

impl<C: Commit> Move<C> {
    /// A move from exactly `from`.
    pub fn leased(position: Position, from: C, to: C) -> Self {
        Self { position, lease: Lease::At(from), to }
    }

    /// Whether the branch is moved, not only verified.
    pub fn changes(&self) -> bool {
        self.lease != Lease::At(self.to)
    }
}

/// Why a transaction is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// To move a stack to its rewritten tips.
    Publish,
    /// To move a base to a tested commit.
    Land,
    /// To make sure that a publish or a landing that has not happened never will.
    Seal,
    /// To move the branches that a torn publish left behind.
    Repair,
    /// To make sure that no repair happens later.
    Close,
    /// To move heads to their landed commits, ahead of the base.
    Lead,
    /// To put those heads back, after a landing that did not happen.
    Restore,
}

/// Ref updates that are applied together, and only if every lease holds.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Transaction<C> {
    /// Why it is sent.
    pub purpose: Purpose,
    /// The branches.
    pub moves: Vec<Move<C>>,
    /// The outcome ref.
    pub outcome: Option<OutcomeUpdate<C>>,
}

/// A branch that is not where it was expected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Raced<C> {
    /// The branch.
    pub position: Position,
    /// Where it is, unless it was deleted.
    pub actual: Option<C>,
}

/// The leases that failed. Nothing moved.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stale<C> {
    /// Every branch whose lease failed, in the transaction's order.
    pub branches: Vec<Raced<C>>,
    /// What the outcome ref says, if it exists and its lease failed.
    pub outcome: Option<Mark>,
}

impl<C: Commit> Transaction<C> {
    pub(crate) fn deciding(purpose: Purpose, moves: Vec<Move<C>>, round: u32, armed: C) -> Self {
        let mark = match purpose {
            Purpose::Publish | Purpose::Land | Purpose::Repair => Mark::Published,
            Purpose::Seal | Purpose::Restore => Mark::Sealed,
            Purpose::Close => Mark::Closed,
            Purpose::Lead => Mark::Armed,
        };
        Self {
            purpose,
            moves,
            outcome: Some(OutcomeUpdate { round, lease: Lease::At(armed), mark }),
        }
    }

    pub(crate) fn seal(round: u32, armed: C) -> Self {
        Self::deciding(Purpose::Seal, Vec::new(), round, armed)
    }

    /// Whether `stale` shows that an earlier copy of this transaction was applied in full.
    ///
    /// The branches alone are not enough: a host that tore may have moved all of them and left the
    /// outcome ref armed for a late copy.
    pub(crate) fn is_receipt(&self, stale: &Stale<C>) -> bool {
        let published = self.moves.iter().filter(|one| one.changes());
        let published = published.map(|one| Raced { position: one.position, actual: Some(one.to) });
        stale.outcome == Some(Mark::Published) && published.eq(stale.branches.iter().copied())
    }
}
