//! The restack, stack merge and merge queue protocols as pure state machines.
//!
//! Nothing here performs I/O or reads a clock, and everything is generic over the commit id `C`.
//! That is how the model checker, the simulator and the shipped binary run the same code.
//!
//! A [`Protocol`] turns a durable row into a [`Request`], and the [`Answer`] into the next row.
//! A [`Pass`] is one such round trip, from reading the row to writing it.

mod answer;
mod backoff;
pub mod batch;
mod checks;
mod health;
mod job;
mod job_state;
mod landing;
mod leading;
pub mod merge;
mod pass;
mod plan;
mod protocol;
mod range;
mod request;
pub mod restack;
mod transaction;

pub use answer::{Answer, BranchFacts, Conflict, Facts, PullState, PullTarget, Refs, Sighting};
pub use backoff::{Backoff, Millis};
pub use checks::{Checks, Report, Status, Verdict};
pub use health::{Health, LayerFacts, stack_health};
pub use job::{Hardened, Job};
pub use job_state::JobState;
pub use landing::{Candidate, InputChange, Inputs, Removal, Settings, Staged};
pub use pass::{Call, Pass, Record};
pub use plan::{MAX_BATCH, MAX_LAYERS, Plan, PlanError, Position};
pub use protocol::{Circumstances, Commit, Protocol, Step};
pub use range::{Defect, QueuedRange, Range, Sibling};
pub use request::{Ejection, EntryResult, Member, Method, Pins, Request, Version};
pub use transaction::{
    Host, Lease, Mark, Move, Outcome, OutcomeUpdate, Purpose, Raced, Stale, Transaction,
};
