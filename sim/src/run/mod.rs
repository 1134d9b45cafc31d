//! Seeded fault injection.

mod campaign;
mod lockstep;
mod mix;
mod paths;
mod scenarios;
mod summary;
mod workload;

pub use campaign::{Runs, Simulation};
pub use lockstep::{LockstepRuns, seeded_trace};
pub use summary::{Failure, Summary};
