//! Git for Stackwright: writes commits and moves refs, and decides nothing about jobs.

mod commit_id;
pub mod history;
pub mod refs;

pub use commit_id::CommitId;
