//! Runs Stackwright's node for real, and the service around it.
//!
//! A [`Setup`] makes a node for each thread. [`serve`] runs several, with an HTTP API and a dashboard.
//!
//! This crate is internal to Stackwright's binaries, and no part of the stable API.

mod adoption;
mod any_forge;
mod base;
mod cancellation;
mod clock;
mod config;
mod doctor;
mod dropped;
mod duration;
mod http;
mod intake;
mod json_text;
mod log;
mod metrics;
mod moves;
mod outcome;
mod problems;
mod serve;
mod setup;
mod store;
mod titles;
mod upgrade;
mod view;
mod wakeup;

pub use adoption::{Adopted, adopt_store};
pub use any_forge::AnyForge;
pub use base::{NoBase, default_base};
pub use clock::{SystemClock, SystemTimer};
pub use config::{Config, ConfigError};
pub use doctor::examine;
pub use dropped::{dropped_by, dropped_json, why_dropped};
pub use duration::parse_duration;
pub use json_text::printable_json;
pub use moves::versions;
pub use outcome::{EntryView, Why, explain, view_entry};
pub use serve::{ServeError, serve};
pub use setup::{Real, RealNode, Setup, repository_check};
pub use store::open_store;
pub use wakeup::Wakeup;
