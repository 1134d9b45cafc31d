//! Tests a restack command or a merge queue from outside, on copies of a repository.
//!
//! The command runs once undisturbed, which gives the list of its steps: changes to refs, or
//! fetches and pushes, and checks. Each trial then strikes one step with a kill, a racing push or a
//! failure of the remote, and its history is judged. Changes to local refs are seen by tracing,
//! which needs Linux 5.3 or later, on x86-64 or AArch64.
//!
//! ```no_run
//! use stackwright_probe::{Probe, Source};
//!
//! let command = ["git", "rebase", "--update-refs", "main", "layer-3"];
//! let report = Probe::new(Source::Layers(3), command).run(|_done, _total| true)?;
//! for finding in &report.findings {
//!     println!("{}: {}", finding.case, finding.story);
//! }
//! # Ok::<(), stackwright_probe::Error>(())
//! ```

pub mod account;
mod branches;
mod case;
mod config;
mod director;
mod error;
mod files;
mod git;
mod graph;
mod history;
mod keep;
mod original;
mod plan;
mod probe;
mod property;
mod push;
mod pushing;
mod queue;
mod readers;
mod reference;
mod remote;
mod report;
mod restack;
mod run;
mod sample;
mod sandbox;
mod session;
mod step;
#[cfg_attr(
    not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))),
    path = "tracer/unsupported.rs"
)]
mod tracer;
mod trial;

pub use case::{Case, ParseCaseError};
pub use error::Error;
pub use probe::{Probe, Source};
pub use property::{ParsePropertyError, Property};
pub use report::{Finding, Report};
