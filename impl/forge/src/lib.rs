//! The local forge: a repository's own branches, checked by a shell command. It needs no server.
//!
//! This crate is internal to Stackwright's binaries, and no part of the stable API.

mod cache;
mod check;
mod checkout;
mod disk;
mod error;
mod forge;
mod group;
mod hooks;
mod ledger;
mod lock;
mod log;
mod notes;
mod released;
mod run;
mod runs;
mod turn;

pub use error::ForgeError;
pub use forge::LocalForge;
pub use ledger::Failure;
pub use released::{released_bindings, remove_released_files};
pub use turn::QueueTurn;
