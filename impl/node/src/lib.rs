//! Everything in Stackwright that decides, on ports alone.
//!
//! A [`Node`] admits jobs and runs them, and a [`Scheduler`] keeps one busy. A [`Worker`] makes each
//! pass, and [`Ports`] turns its requests into calls on a [`Git`], a [`Store`] and a [`Forge`]. Every
//! port is async, and none is tied to a runtime.
//!
//! This crate is internal to Stackwright's binaries, and no part of the stable API.

// A worker stays on one thread, so no future here needs to be `Send`.
#![allow(async_fn_in_trait)]

mod check;
mod commit_id;
mod course;
mod explain;
mod layout;
mod long_lived;
mod marker;
mod node;
mod opening;
mod perform;
mod ports;
mod rare;
mod ref_update;
mod reshaped;
mod text;
mod tracking;
mod worker;

pub use check::{Check, Checking};
pub use commit_id::{CommitId, InvalidCommitId};
pub use course::Course;
pub use explain::{BLOCKED, explain_result, explain_result_on};
pub use layout::{
    Layout, OUTCOMES, PRIVATE, RESERVED, STAGING, STAGING_BRANCHES, branch_ref, branch_refs,
    staging_branch,
};
pub use long_lived::{InvalidPattern, LongLived};
pub use marker::Marker;
pub use node::{
    Asker, Event, Intake, Node, NodeConfig, Platform, Policy, Prepared, Queued, Refusal, Reshape,
    ReshapeLayer, Reshaping, Retry, Scheduler, Share, Survey, Undoing,
};
pub use opening::{Admitted, NewBatch, QueueRows};
pub use perform::{Ports, staging_in_use};
pub use ports::arrangement::{
    Arranged, Arrangement, Arranging, Clash, ConflictKind, Deleted, Obstacle, Place, Resolution,
    Taken, Theirs,
};
pub use ports::catalogue::{Amendment, Catalogue, Evidence, TimedEntry};
pub use ports::clock::{Clock, Timer};
pub use ports::dropped::{Cause, Dropped, Reason};
pub use ports::error::PortError;
pub use ports::forge::{Forge, Notice, Pull, Staging, Submission};
pub use ports::git::{Built, Git, Known, Placement, Prefixes, Side};
pub use ports::store::{
    Claimed, Enqueued, Entry, EntryId, EntryState, JobId, JobSpec, Membership, NewEntries,
    NewEntry, PullVersion, Store, StoredJob,
};
pub use rare::RarePath;
pub use ref_update::{Lease, RefUpdate, Successors, Target, Transacted};
pub use reshaped::{Placed, Reshaped, Upstream, Verb};
pub use text::{inline, printable, steers};
pub use tracking::PUSHED;
pub use worker::{Backend, Progress, Refused, Worker};

/// The names that a repository's main line usually has.
pub const USUAL_TRUNKS: [&str; 3] = ["main", "master", "trunk"];
