//! The merge queue, the stack merge and the service, through the real binary on real repositories.

mod entries;
mod kills;
mod landing;
mod merging;
mod project;
