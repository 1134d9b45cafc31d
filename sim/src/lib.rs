//! Runs Stackwright's shipped code under madsim, on real git repositories, in step with the model.
//!
//! [`Replay`] takes a trace from the model or from a file. [`Runs`] makes traces from seeds.
//! [`FreeRuns`] run whole nodes, with no model beside them.
//!
//! ```
//! use stackwright_model::{Design, Flaw, Search, Verdict};
//! use stackwright_sim::{Replay, Replayed};
//!
//! let flaw = Flaw::NoLease;
//! let outcome = Search::new(flaw.bounds(), Design::flawed([flaw])).run();
//! let Verdict::Violated(trace) = outcome.verdict else { panic!("it should lose a push") };
//! assert_eq!(Replay::new(&trace).run()?, Replayed::Violated(flaw.property()));
//! # Ok::<(), stackwright_sim::ReplayError>(())
//! ```

#[cfg(not(madsim))]
compile_error!(
    "stackwright-sim needs madsim's simulation turned on. Build it with RUSTFLAGS=\"--cfg madsim\", \
     as in: RUSTFLAGS=\"--cfg madsim\" cargo install --git URL stackwright-sim"
);

mod forecast;
mod free;
#[doc(hidden)]
pub mod page;
mod ports;
mod replay;
mod run;
mod verify;

pub use forecast::{Forecast, Waits};
pub use free::{FreeReplay, FreeRuns, FreeTrace, InvalidFreeTrace, NodeFlaw};
pub use ports::Tier;
pub use replay::{Replay, ReplayError, Replayed};
pub use run::{Failure, LockstepRuns, Runs, Simulation, Summary, seeded_trace};
pub use verify::{Proof, prove};
