//! The page that `replay --html` writes.

// The driver of the dashboard's tests.
#[path = "../../../impl/cli/tests/queue/browser.rs"]
mod browser;
mod file;
mod project;
mod stepper;
