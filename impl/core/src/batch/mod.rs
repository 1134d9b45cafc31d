//! The merge queue's batch: test queued changes together, then land them or find the culprit.

mod bisection;
mod building;
mod chain;
mod checking;
mod landing;
mod lessons;
mod line_up;
mod opening;
#[cfg(test)]
mod overtaking;
mod prefixes;
mod protocol;
mod rescue;
mod row;
mod trust;

pub use bisection::{Bisection, Finding};
pub use chain::{Behind, Chained, Hold, Link, MAX_SLOTS, Slot};
pub use lessons::Lessons;
pub use line_up::{QueueEntry, Standing};
pub use opening::{Opened, Opening};
pub use prefixes::Tested;
pub(crate) use protocol::BatchProtocol;
pub use row::{Batch, Block, Ending, Phase, Retreat, Supersession, Trial};
