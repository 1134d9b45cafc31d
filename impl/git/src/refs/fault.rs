//! The places where a simulation can stop a local transaction.

use super::RefError;

/// A stage of a local transaction. One that changes any ref passes them all, in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FaultPoint {
    /// Every lock is taken and every lease holds.
    Locked,
    /// The intent is recorded.
    IntentWritten,
    /// `packed-refs` holds the old values.
    OldValuesPacked,
    /// The loose files are gone.
    LooseDeleted,
    /// The new `packed-refs` is written but not in place.
    NewValuesStaged,
    /// The new `packed-refs` is in place.
    Committed,
    /// The loose files are back.
    LooseRewritten,
    /// Only the locks remain.
    Finished,
}

impl FaultPoint {
    /// Every point, in the order in which a transaction passes them.
    pub const ALL: [Self; 8] = [
        Self::Locked,
        Self::IntentWritten,
        Self::OldValuesPacked,
        Self::LooseDeleted,
        Self::NewValuesStaged,
        Self::Committed,
        Self::LooseRewritten,
        Self::Finished,
    ];

    pub(super) fn pass(self, interrupt: Option<Self>) -> Result<(), RefError> {
        if interrupt == Some(self) { Err(RefError::Interrupted) } else { Ok(()) }
    }

    /// Whether plain git sees the new values at this point.
    pub fn is_committed(self) -> bool {
        self >= Self::Committed
    }
}
