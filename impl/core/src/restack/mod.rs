//! The restack: rebase a stack behind private refs, then publish all of it or none.

mod following;
mod protocol;
mod recovery;
mod row;

pub(crate) use protocol::RestackProtocol;
pub use row::{End, Ending, Failure, LocalTip, Phase, Publication, Restack, Rewrite};
