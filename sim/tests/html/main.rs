//! The page that `replay --html` writes.

// The driver of the dashboard's tests.
#[allow(dead_code, reason = "the dashboard's tests use more of it")]
#[path = "../../../impl/cli/tests/queue/browser.rs"]
mod browser;
mod file;
mod project;
mod stepper;
