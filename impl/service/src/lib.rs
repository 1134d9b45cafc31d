//! Runs Stackwright's jobs for real: the merge queue's scheduler, and the service around it.
//!
//! A [`Workshop`] holds one thread's ports, and admits work. A [`Scheduler`] keeps one busy.

mod bell;
mod clock;
mod duration;
mod outcome;
mod queue;
mod refusal;
mod retry;
mod scheduler;
mod stacks;
mod workshop;

pub use bell::Bell;
pub use clock::SystemClock;
pub use duration::parse_duration;
pub use outcome::{EntryView, Why};
pub use queue::Queued;
pub use refusal::Refusal;
pub use scheduler::{Event, Policy, Scheduler};
pub use workshop::Workshop;
