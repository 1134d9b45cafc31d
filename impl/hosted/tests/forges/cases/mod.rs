//! Scenarios that are written once, and run against both forges.

pub(crate) mod contract;
pub(crate) mod field;
pub(crate) mod landing;
pub(crate) mod long_lived;
pub(crate) mod pulls;
pub(crate) mod rules;
pub(crate) mod runs;
pub(crate) mod stacks;
