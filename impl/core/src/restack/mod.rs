//! The restack: rebase a stack behind private refs, then publish all of it or none.

mod protocol;
mod recovery;
mod row;

pub(crate) use protocol::RestackProtocol;
pub use row::{End, Ending, Failure, Phase, Publication, Restack, Rewrite};
