//! Each job's history: what its workers read, sent, heard and wrote.

mod event;
mod recorder;
mod report;
pub(crate) mod rows;

pub use event::{Happening, JournalEvent, PassId, Thinning};
pub(crate) use recorder::Recorder;
pub use report::{Disclosure, Report};
