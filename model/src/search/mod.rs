//! The exhaustive search.

mod explorer;
mod inquiry;
mod liveness;
mod moves;
mod own;
mod shortcuts;
mod space;
mod sweep;
mod words;

use std::net::SocketAddr;

use crate::bounds::Bounds;
use crate::design::Design;
use crate::own::UnknownBranch;
use crate::property::{Property, Sometimes};
use crate::selection::Selection;
use crate::trace::Trace;
pub use explorer::explore;
use inquiry::Inquiry;

/// What a search concluded.
#[derive(Clone, Debug)]
pub enum Verdict {
    /// Every state within the bounds was visited, and every property holds.
    Holds,
    /// This shrunk trace breaks a property.
    Violated(Box<Trace>),
    /// No property was seen to break, but that proves nothing, for this reason.
    Inconclusive(String),
}

/// The result of a search.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// What it concluded.
    pub verdict: Verdict,
    /// The same for each property that it judged.
    pub properties: Vec<(Property, Verdict)>,
    /// How many different states it visited.
    pub states: usize,
    /// The built-in `sometimes` properties that it reached.
    pub reached: Vec<Sometimes>,
    /// The added ones that it did not.
    pub missed: Vec<&'static str>,
}

/// Why a search cannot be made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Mistake {
    /// In the bounds, the selection or a property's name.
    #[error("{0}")]
    Invalid(String),
    /// A property names a branch that none of the search's repositories has.
    #[error(transparent)]
    UnknownBranch(UnknownBranch),
}

/// An exhaustive search of one design within some bounds.
pub struct Search<'a> {
    bounds: Bounds,
    design: Design,
    preferred: Vec<Property>,
    selection: Selection,
    further: usize,
    threads: usize,
    shortcuts: bool,
    max_states: usize,
    progress: Option<&'a (dyn Fn(usize) + Sync)>,
}

impl<'a> Search<'a> {
    /// A search on one thread, with no limit on states.
    pub fn new(bounds: Bounds, design: Design) -> Self {
        Self {
            shortcuts: design.is_shipped,
            bounds,
            design,
            preferred: Vec::new(),
            selection: Selection::default(),
            further: 0,
            threads: 1,
            max_states: usize::MAX,
            progress: None,
        }
    }

    /// Looks for a violation of this property, passing over others. They are reported only if it
    /// holds. Of several, each is looked for in turn.
    pub fn prefer(mut self, property: Property) -> Self {
        self.preferred.push(property);
        self
    }

    /// Judges only these properties.
    pub fn judging(self, selection: Selection) -> Self {
        Self { selection, ..self }
    }

    /// Does not stop at the first counterexample, but goes on to decide each other property. A
    /// broken design can have states without end, so it visits at most this many more, and ten times
    /// as many for a property that is preferred.
    pub fn keep_going(self, states: usize) -> Self {
        Self { further: states, ..self }
    }

    /// Uses this many threads. With more than one, the counterexample can differ from run to run.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: threads.max(1), ..self }
    }

    /// Tries every timing of every step. A search of the hardened design otherwise skips those that
    /// cannot matter to it, and is tens of times smaller.
    pub fn without_shortcuts(self) -> Self {
        Self { shortcuts: false, ..self }
    }

    /// Stops, as inconclusive, after this many states.
    pub fn max_states(self, max_states: usize) -> Self {
        Self { max_states, ..self }
    }

    /// Calls `progress` a few times a second with the number of states so far.
    pub fn progress(self, progress: &'a (dyn Fn(usize) + Sync)) -> Self {
        Self { progress: Some(progress), ..self }
    }

    /// Runs the search. A [`Mistake`] makes it inconclusive.
    pub fn run(&self) -> Outcome {
        self.try_run().unwrap_or_else(|mistake| Outcome {
            verdict: Verdict::Inconclusive(mistake.to_string()),
            properties: Vec::new(),
            states: 0,
            reached: Vec::new(),
            missed: Vec::new(),
        })
    }

    /// Runs the search, unless it has a mistake.
    pub fn try_run(&self) -> Result<Outcome, Mistake> {
        Ok(Inquiry::run(self)?.outcome())
    }

    /// Serves stateright's explorer for this search, as [`explore`] does.
    pub fn explore(&self, address: SocketAddr) -> Result<(), String> {
        explore(std::slice::from_ref(self), address).map_err(|mistake| mistake.to_string())
    }

    /// The properties that it judges.
    fn judged(&self) -> Result<Vec<Property>, Mistake> {
        self.bounds
            .validate()
            .and_then(|()| self.design.own.validate())
            .map_err(Mistake::Invalid)?;
        let known = self.design.properties();
        // To prefer a misspelt property would pass for having judged it.
        if let Some(own @ Property::Own(_)) = self.preferred.iter().find(|it| !known.contains(it)) {
            return Err(Mistake::Invalid(format!("this design has no property `{own}`")));
        }
        self.selection.among(&known).map_err(Mistake::Invalid)
    }

    /// The same search, showing no progress.
    fn quiet(&self) -> Search<'static> {
        Search {
            design: self.design.clone(),
            preferred: self.preferred.clone(),
            selection: self.selection.clone(),
            progress: None,
            bounds: self.bounds,
            further: self.further,
            threads: self.threads,
            shortcuts: self.shortcuts,
            max_states: self.max_states,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Flaw, Model};

    #[test]
    fn a_hole_in_the_shipped_design_gets_the_counterexample_of_a_breadth_first_search() {
        let steps = |is_shipped| {
            let mut design = Design::flawed([Flaw::PushLoop]);
            design.is_shipped = is_shipped;
            let search = Search::new(Bounds::of(Model::Restack), design).without_shortcuts();
            match search.run().verdict {
                Verdict::Violated(trace) => trace.steps,
                verdict => panic!("{verdict:?}"),
            }
        };
        assert_eq!(steps(true), steps(false));
    }
}
