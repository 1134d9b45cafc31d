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
mod runs;

pub use check::{Check, Failure};
pub use error::ForgeError;
pub use forge::LocalForge;
