//! The merge queue's batch: test queued changes together, then land them or find the culprit.

mod bisection;
mod line_up;
mod protocol;
mod row;

pub use bisection::{Bisection, Finding};
pub use line_up::{Standing, line_up};
pub(crate) use protocol::BatchProtocol;
pub use row::{Batch, Block, Ending, Phase, Retreat, Supersession, Trial};
