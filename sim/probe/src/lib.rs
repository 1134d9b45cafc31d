//! Tests a restack command from outside, on copies of a repository.
//!
//! The command runs once undisturbed, which gives the reference result and the list of its steps
//! that change a ref. It is then killed before and after each step, and raced by a push to each
//! layer at each step. Tracing needs Linux 5.3 or later, on x86-64 or AArch64.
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

mod branches;
mod case;
mod config;
mod error;
mod files;
mod git;
mod original;
mod probe;
mod push;
mod report;
mod sample;
mod sandbox;
mod step;
#[cfg_attr(
    not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))),
    path = "tracer/unsupported.rs"
)]
mod tracer;
mod trial;

pub use case::{Case, Moment, ParseCaseError};
pub use error::Error;
pub use probe::{Probe, Source};
pub use report::{Finding, Report};
