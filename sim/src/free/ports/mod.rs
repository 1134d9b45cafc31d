//! The node's ports, each of whose calls crosses the faulty network. The flaws are put in here.

mod forge;
mod git;
mod store;
mod transport;

pub(super) use forge::rules;
pub(super) use transport::connect;
