//! The documents of the API, which are all that the dashboard shows.

pub(crate) mod checks;
pub(crate) mod entry;
pub(crate) mod job;
pub(crate) mod overview;
pub(crate) mod queue;
pub(crate) mod status;
pub(crate) mod story;
pub(crate) mod trends;
mod waits;
