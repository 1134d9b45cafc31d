//! Git for Stackwright: writes commits and moves refs, and decides nothing about jobs.
//!
//! This crate is internal to Stackwright's binaries, and no part of the stable API.

mod commit_id;
pub mod history;
mod reflog;
pub mod refs;

pub use commit_id::CommitId;
pub use reflog::Reflog;
