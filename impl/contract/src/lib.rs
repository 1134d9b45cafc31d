//! The tests that every implementation of a port must pass, real or simulated.

pub mod forge;
pub mod store;
