//! The stack merge: land a frozen prefix of a stack, one layer at a time.

mod protocol;
mod row;

pub(crate) use protocol::MergeProtocol;
pub use row::{Attempt, Ending, Merge, Phase, Stop};
