//! The names of requests and row writes, by which a step says which it means.

use serde::{Deserialize, Serialize};
use stackwright_core::{Call, Purpose, Request};
use strum::{Display, EnumIter};

/// The name of a request or of a row write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Display, EnumIter)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[allow(missing_docs, reason = "each is named after its `Request`, `Purpose` or `Call`")]
pub enum Label {
    Authorize,
    Inspect,
    Pin,
    ReadPins,
    Arm,
    Rewrite,
    Stage,
    Publish,
    Land,
    Seal,
    Repair,
    Close,
    Lead,
    Restore,
    ReadRefs,
    Follow,
    PinDiffs,
    Reconcile,
    StartChecks,
    ReadChecks,
    Settle,
    CleanUp,
    Reserve,
    Write,
}

impl Label {
    /// The name of what a pass is waiting for.
    pub fn of_call<C>(call: &Call<C>) -> Self {
        match call {
            Call::Reserve => Self::Reserve,
            Call::Send(request) => Self::of(request),
            Call::Write => Self::Write,
        }
    }

    /// A request's name.
    pub fn of<C>(request: &Request<C>) -> Self {
        match request {
            Request::Authorize => Self::Authorize,
            Request::Inspect => Self::Inspect,
            Request::Pin => Self::Pin,
            Request::ReadPins => Self::ReadPins,
            Request::Arm { .. } => Self::Arm,
            Request::Rewrite { .. } => Self::Rewrite,
            Request::Stage { .. } => Self::Stage,
            Request::Transact(transaction) => match transaction.purpose {
                Purpose::Publish => Self::Publish,
                Purpose::Land => Self::Land,
                Purpose::Seal => Self::Seal,
                Purpose::Repair => Self::Repair,
                Purpose::Close => Self::Close,
                Purpose::Lead => Self::Lead,
                Purpose::Restore => Self::Restore,
            },
            Request::ReadRefs { .. } => Self::ReadRefs,
            Request::Follow { .. } => Self::Follow,
            Request::PinDiffs(_) => Self::PinDiffs,
            Request::Reconcile(_) => Self::Reconcile,
            Request::StartChecks { .. } => Self::StartChecks,
            Request::ReadChecks(_) => Self::ReadChecks,
            Request::Settle(_) => Self::Settle,
            Request::CleanUp { .. } => Self::CleanUp,
        }
    }

    /// Whether it changes nothing.
    pub(crate) fn only_reads(self) -> bool {
        matches!(
            self,
            Self::Authorize | Self::Inspect | Self::ReadPins | Self::ReadRefs | Self::ReadChecks
        )
    }

    /// Whether it can move a branch.
    pub fn moves_branches(self) -> bool {
        matches!(self, Self::Publish | Self::Land | Self::Repair | Self::Lead | Self::Restore)
    }

    /// Whether it can be refused without a rule on a branch.
    pub fn can_be_refused(self) -> bool {
        matches!(self, Self::Arm | Self::Seal | Self::Close | Self::StartChecks | Self::Follow)
    }

    /// Whether it is a compare-and-swap on the row.
    pub fn writes_row(self) -> bool {
        matches!(self, Self::Reserve | Self::Write)
    }

    /// Whether it can matter after its sender has given up. A late row write is no different from
    /// a slow worker's, so it is not kept.
    pub fn can_be_late(self) -> bool {
        !self.only_reads() && !self.writes_row()
    }
}
