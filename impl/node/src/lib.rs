//! The worker loop, and its ports to git, the store and the forge.
//!
//! A [`Worker`] runs a protocol against a [`Backend`]. The shipped backend is [`Ports`], which turns
//! each request into calls on a [`Git`], a [`Store`] and a [`Forge`]. Every port is async, and none
//! is tied to a runtime.
//!
//! This crate is internal to Stackwright's binaries, and no part of the stable API.

// A worker stays on one thread, so no future here needs to be `Send`.
#![allow(async_fn_in_trait)]

mod check;
mod commit_id;
mod explain;
mod layout;
mod long_lived;
mod perform;
mod ports;
mod ref_update;
mod text;
mod worker;

pub use check::{Check, Checking};
pub use commit_id::{CommitId, InvalidCommitId};
pub use explain::explain_fate;
pub use layout::{Layout, OUTCOMES, branch_ref};
pub use long_lived::{InvalidPattern, LongLived};
pub use perform::Ports;
pub use ports::clock::Clock;
pub use ports::error::PortError;
pub use ports::forge::{Forge, Notice, Pull};
pub use ports::git::{Built, Git, Side};
pub use ports::store::{
    Claimed, Entry, EntryId, EntryState, JobId, JobSpec, Membership, NewBatch, PullVersion, Store,
    StoredJob, Viewed,
};
pub use ref_update::{Lease, RefUpdate, Target, Transacted};
pub use text::{inline, printable, printable_json};
pub use worker::{Backend, Progress, Worker};

/// The names that a repository's main line usually has.
pub const USUAL_TRUNKS: [&str; 3] = ["main", "master", "trunk"];
