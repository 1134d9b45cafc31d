//! Stackwright's durable rows, on SQLite or Postgres.
//!
//! [`SqlStore`] is the shipped [`Store`](stackwright_node::Store). Its logic is written once, over
//! a thin layer that hides the two databases. It keeps each job's history there too.
//!
//! This crate is internal to Stackwright's binaries, and no part of the stable API.

mod address;
mod claims;
mod counts;
mod entries;
mod error;
mod identity;
mod jobs;
mod journal;
mod migrate;
mod port;
mod pulls;
mod queues;
mod recent;
mod search;
mod sql;
mod store;
mod titles;
mod whereabouts;

pub use counts::EntryCounts;
pub use error::{Loss, Obstacle, StoreError};
pub use identity::{Adoption, Repository};
pub use journal::{Disclosure, Happening, JournalEvent, PassId, Report, Thinning};
pub use recent::Finish;
pub use search::Search;
pub use store::SqlStore;
pub use titles::Title;
