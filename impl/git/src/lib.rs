//! Git for Stackwright: writes commits and moves refs, and decides nothing about jobs.
//!
//! This crate is internal to Stackwright's binaries, and no part of the stable API.

mod agreement;
mod arranging;
mod beside;
mod copy_parent;
pub mod history;
pub mod lineage;
mod oid;
mod own_refs;
mod placement;
mod port;
mod published;
mod reflog;
pub mod refs;
mod rehearsal;
mod trunk;
pub mod upstream;

use stackwright_node::CommitId;

pub use oid::{ToOid, commit_id};
pub use own_refs::OwnRefs;
pub use port::Libgit2;
pub use reflog::{Action, Move, Reflog};
pub use trunk::{Trunk, TrunkError, canonical_branch, find_trunk, long_lived};
