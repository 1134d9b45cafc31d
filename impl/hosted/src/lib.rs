//! Gitea and GitHub behind the node's [`Forge`](stackwright_node::Forge) port.
//!
//! [`HostedForge::connect`] gives the port, and [`HostedForge::refs`] the repository's public refs.
//! On the real network every call blocks its thread, the async ones included.
//!
//! This crate is internal to Stackwright's binaries, and no part of the stable API.

mod admission;
mod api;
mod attempts;
mod checks;
mod config;
mod credentials;
mod doctor;
mod forge;
mod git_calls;
mod http;
mod intake;
mod lfs;
mod markdown;
mod mirror;
mod notices;
mod refs;
mod required;
mod secret;
mod standing;
mod text_file;
mod transport;
mod webhook;

pub use checks::Evidence;
pub use config::{AppConfig, ConfigError, ForgeKind, HostedConfig};
pub use doctor::Finding;
pub use forge::HostedForge;
pub use intake::Stack;
pub use refs::HostedRefs;
pub use secret::{Secret, SecretSource};
pub use text_file::read_text_file;
pub use transport::{Pending, Request, Response, Transport};
pub use webhook::verify_webhook;
