//! The page that `--html` writes.

// The driver of the dashboard's tests.
#[allow(dead_code, reason = "the dashboard's tests use more of it")]
#[path = "../../../impl/cli/tests/queue/browser.rs"]
mod browser;
mod comparison;
mod data;
mod file;
mod kept;
mod project;
mod reading;
mod screen;
mod stepper;
