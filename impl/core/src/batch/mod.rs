//! The merge queue's batch: test queued changes together, then land them or find the culprit.

mod bisection;
mod protocol;
mod row;

pub use bisection::{Bisection, Finding};
pub(crate) use protocol::BatchProtocol;
pub use row::{Batch, Block, Ending, Phase, Retreat, Supersession, Trial};
