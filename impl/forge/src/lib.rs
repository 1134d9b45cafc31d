//! The local forge: a repository's own branches, checked by a shell command. It needs no server.
//!
//! This crate is internal to Stackwright's binaries, and no part of the stable API.

mod check;
mod checkout;
mod error;
mod forge;
mod group;
mod ledger;
mod log;
mod released;
mod runs;
mod turn;

pub use error::ForgeError;
pub use forge::LocalForge;
pub use ledger::Failure;
pub use released::{released_bindings, remove_released_files};
pub use turn::QueueTurn;
