//! How a report's refs moved, and what a repository must do and show to repeat that.

use std::collections::BTreeMap;

use stackwright_core::{Lease, Mark};

use super::Divergence;
use super::format::Id;
use super::sightings::Ref;

/// One ref's part in a transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Update {
    /// The ref.
    pub name: Ref,
    /// What it must hold.
    pub lease: Lease<Id>,
    /// What it holds afterwards.
    pub to: Option<Id>,
}

/// Something that a repository must do, or show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Deed {
    /// A transaction is applied.
    Applies(Vec<Update>),
    /// A transaction fails on the leases of exactly these refs.
    IsStale(Vec<Update>, Vec<Ref>),
    /// A ref has this value.
    Shows(Ref, Option<Id>),
    /// Whether the first commit is at or above the second.
    Carries(Id, Id, bool),
}

/// Why refs moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    /// The request of this exchange, or only a part of it.
    Request { exchange: usize, is_torn: bool },
    /// A repeat of it, which the journal leaves out.
    Retry { exchange: usize, is_torn: bool },
    /// Someone else moved a branch.
    Someone,
    /// Another program changed an outcome ref of this job.
    Meddler(usize),
    /// A late request or a clean-up changed an outcome ref that nothing depends on.
    Litter,
}

impl Cause {
    /// The exchange whose request it is, and whether that was torn.
    pub(super) fn request(self) -> Option<(usize, bool)> {
        match self {
            Self::Request { exchange, is_torn } | Self::Retry { exchange, is_torn } => {
                Some((exchange, is_torn))
            }
            Self::Someone | Self::Meddler(_) | Self::Litter => None,
        }
    }
}

/// Refs that move together.
pub(super) struct Change {
    /// The event before which it happens.
    pub(super) event: usize,
    pub(super) cause: Cause,
    pub(super) updates: Vec<Update>,
    /// The value of each ref before.
    pub(super) before: Vec<Option<Id>>,
}

impl Change {
    /// Each ref whose value changes, with the values before and after.
    pub(super) fn moves(&self) -> impl Iterator<Item = (Ref, Option<Id>, Option<Id>)> {
        let all = self.updates.iter().zip(&self.before).map(|(it, &from)| (it.name, from, it.to));
        all.filter(|(_, from, to)| from != to)
    }
}

/// How the refs moved.
#[derive(Default)]
pub(super) struct Course {
    /// A branch that was never read is left out.
    pub(super) start: BTreeMap<Ref, Option<Id>>,
    pub(super) changes: Vec<Change>,
    /// What the repository must show once so many changes have happened, and the event that says so.
    pub(super) checks: Vec<(usize, usize, Deed)>,
    /// The markers that outcome refs point at, with their marks where known.
    pub(super) markers: BTreeMap<Id, Option<Mark>>,
    /// The unanswered exchanges of which the report does not show whether they moved these branches.
    pub(super) unsettled: BTreeMap<usize, Vec<Update>>,
    pub(super) divergence: Option<Divergence>,
}
