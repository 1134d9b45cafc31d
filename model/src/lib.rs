//! A model of Stackwright's protocols under crashes, lost messages and racing pushes.
//!
//! [`Search`] explores every interleaving within some [`Bounds`], running the shipped core or a
//! [`Design`] with [`Flaw`]s in it. A broken [`Property`] comes back as a [`Trace`], which can be
//! saved, [told](Story) and replayed.
//!
//! ```
//! use stackwright_model::{Design, Flaw, Property, Search, Verdict};
//!
//! let flaw = Flaw::PushLoop;
//! let outcome = Search::new(flaw.bounds(), Design::flawed([flaw])).run();
//! let Verdict::Violated(trace) = outcome.verdict else { panic!("it should tear a stack") };
//! assert_eq!(trace.violates, Some(Property::NoHalfPublish));
//! ```

mod action;
mod bounds;
mod content;
mod design;
mod expectation;
mod flaws;
mod graph;
mod guide;
mod judge;
pub mod own;
mod property;
mod rebase;
mod rehearsal;
mod report;
mod scenario;
mod search;
mod selection;
mod shared;
mod shrink;
mod story;
mod trace;
mod world;

pub use action::{Action, Conclusion, Fault, InjectedFault, JobKind, Label, Reply, WorkerId};
pub use bounds::{Bounds, Model};
pub use content::Edit;
pub use design::Design;
pub use expectation::Expectation;
pub use flaws::Flaw;
pub use graph::Commit;
pub use guide::{Adapted, Obstacle};
pub use own::View;
pub use property::{Property, Sometimes};
pub use scenario::{BranchSpec, Scenario};
pub use search::{Mistake, Outcome, Search, Verdict, explore};
pub use selection::Selection;
pub use story::Story;
pub use trace::{Trace, TraceError};

pub(crate) use scenario::Branch;

/// The abstract world, for the simulator to run in step with. This is no part of the stable API.
#[doc(hidden)]
pub mod internals {
    pub use crate::action::ActionKind;
    pub use crate::content::{Change, Files, Fitness, LINES, Path};
    pub use crate::graph::{Definition, Graph, Node, Origin, Stamp};
    pub use crate::guide::{Guide, OwnFindings};
    pub use crate::judge::{
        Decision, Departure, Duty, EntryFacts, Evidence, Heard, History, Moved, Next, Piece,
        Preconditions, Work, claimed, restacked, served,
    };
    pub use crate::property::Findings;
    pub use crate::rehearsal::Rehearsal;
    pub use crate::report::{Deed, Divergence, Id, Ref, Report, StandIn, Step, Update};
    pub use crate::scenario::{Branch, CHECK_DEADLINE, MAX_WORKERS};
    pub use crate::shared::Shared;
    pub use crate::story::{Frame, Lane, Narrator};
    pub use crate::world::*;
}
