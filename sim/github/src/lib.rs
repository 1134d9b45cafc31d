//! A stateful fake of GitHub's API for one repository, `octo/repo`.
//!
//! It has no network, clock or git of its own, so tests can put it behind a socket and the simulator
//! behind its faulty network. This crate is internal, and no part of the stable API.

#![allow(missing_docs, reason = "most names are GitHub's own")]

mod bodies;
mod http;
mod routes;
mod state;

pub use http::{Request, Response};
pub use routes::{Caller, NO_SUCH_ROUTE};
pub use state::*;

/// The only label that the repository has.
pub const LABEL: &str = "merge-queue";
/// Each account whose name starts with this has write access.
pub const WRITER: &str = "writer";
pub const READER: &str = "reader";
/// Where every check's report links to.
pub const CI_PAGES: &str = "https://ci.example.com";
