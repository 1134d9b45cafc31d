//! Each job's history: what its workers read, sent, heard and wrote.

mod backend;
mod event;
pub(crate) mod rows;

pub use backend::Journalled;
pub use event::{Happening, JournalEvent, PassId, Thinning};
