//! What the node needs from the world outside.

pub(crate) mod arrangement;
pub(crate) mod catalogue;
pub(crate) mod clock;
pub(crate) mod dropped;
pub(crate) mod error;
pub(crate) mod forge;
pub(crate) mod git;
pub(crate) mod store;
