//! Stackwright's durable rows, on SQLite or Postgres.
//!
//! [`SqlStore`] is the shipped [`Store`](stackwright_engine::Store). Its logic is written once, over
//! a thin layer that hides the two databases.

mod claims;
mod entries;
mod error;
mod jobs;
mod migrate;
mod port;
mod pulls;
mod sql;
mod store;

pub use entries::{EntryCounts, TimedEntry};
pub use error::StoreError;
pub use store::SqlStore;
