//! Runs Stackwright's jobs for real: the merge queue's scheduler, and the service around it.
//!
//! A [`Workshop`] holds one thread's ports, and admits work. A [`Scheduler`] keeps one busy.
//! [`serve`] runs several, with an HTTP API and a dashboard.
//!
//! This crate is internal to Stackwright's binaries, and no part of the stable API.

mod any_forge;
mod bell;
mod clock;
mod config;
mod duration;
mod http;
mod intake;
mod log;
mod metrics;
mod outcome;
mod overview;
mod problems;
mod queue;
mod refusal;
mod retry;
mod scheduler;
mod serve;
mod site;
mod stacks;
mod store;
mod workshop;

pub use bell::Bell;
pub use clock::SystemClock;
pub use config::{Config, ConfigError};
pub use duration::parse_duration;
pub use outcome::{EntryView, Why};
pub use queue::Queued;
pub use refusal::Refusal;
pub use scheduler::{Event, Policy, Scheduler};
pub use serve::{ServeError, serve};
pub use store::open_store;
pub use workshop::Workshop;
