//! The exhaustive search.

mod liveness;
mod moves;
mod shortcuts;
mod space;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use stateright::{Checker, CheckerBuilder, HasDiscoveries, Model as _};

use crate::Branch;
use crate::action::Action;
use crate::bounds::Bounds;
use crate::design::Design;
use crate::property::{Findings, Property, Sometimes};
use crate::trace::Trace;
use moves::Cost;
use space::{Space, State};

/// Steps, and the state that they lead to.
type Path = (Vec<Action<Branch>>, State);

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
    /// How many different states it visited.
    pub states: usize,
    /// The `sometimes` properties that it reached.
    pub reached: Vec<Sometimes>,
}

/// An exhaustive search of one design within some bounds.
pub struct Search<'a> {
    bounds: Bounds,
    design: Design,
    property: Option<Property>,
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
            property: None,
            threads: 1,
            max_states: usize::MAX,
            progress: None,
        }
    }

    /// Looks for a violation of this property, passing over others. They are reported only if it holds.
    pub fn prefer(self, property: Property) -> Self {
        Self { property: Some(property), ..self }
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

    /// Runs the search.
    pub fn run(&self) -> Outcome {
        let (mut states, mut findings) = (0, Findings::default());
        let preferred = self.property.map_or(u64::MAX, |property| 1 << property as u32);
        let mut verdict = self.run_watching(preferred, &mut states, &mut findings);
        if !matches!(verdict, Verdict::Violated(_)) && findings.broken != 0 {
            states = 0;
            verdict = self.run_watching(u64::MAX, &mut states, &mut findings);
        }
        let reached: Vec<_> = findings.seen().collect();
        let missed: Vec<_> = self
            .bounds
            .expected()
            .into_iter()
            .filter(|one| !reached.contains(one))
            .map(|one| one.to_string())
            .collect();
        // A flaw may remove the very step that a `sometimes` property is about.
        if matches!(verdict, Verdict::Holds) && !missed.is_empty() && self.design.is_shipped {
            verdict =
                Verdict::Inconclusive(format!("the search never reached {}", missed.join(", ")));
        }
        Outcome { verdict, states, reached }
    }

    /// Serves stateright's explorer for the model's first scenario, until the process ends.
    pub fn explore(&self, address: SocketAddr) -> Result<(), String> {
        self.bounds.validate()?;
        let script = self.bounds.scripts().swap_remove(0);
        Space::new(script, self.bounds, self.design.clone(), u64::MAX, false)
            .checker()
            .threads(self.threads)
            .serve(address);
        Ok(())
    }

    fn run_watching(&self, watched: u64, states: &mut usize, findings: &mut Findings) -> Verdict {
        if let Err(problem) = self.bounds.validate() {
            return Verdict::Inconclusive(problem);
        }
        for script in self.bounds.scripts() {
            let mut space =
                Space::new(script, self.bounds, self.design.clone(), watched, self.shortcuts);
            space.max_states = self.max_states.saturating_sub(*states);
            // The shipped design is expected to hold, and depth first visits every state sooner,
            // since each is still in the cache when its turn comes.
            let is_depth_first = self.design.is_shipped;
            let mut found = if is_depth_first {
                self.finish(self.checker(&space).spawn_dfs(), &space, *states)
            } else {
                self.finish(self.checker(&space).spawn_bfs(), &space, *states)
            };
            let tally = space.tally.clone();
            *states += tally.states.load(Relaxed).min(space.max_states);
            *findings |=
                Findings { broken: tally.broken.load(Relaxed), seen: tally.seen.load(Relaxed) };
            if is_depth_first && found.is_some() {
                found = self.shortest_path(&mut space, *states).or(found);
            }
            if let Some((steps, last)) = found {
                return self.violation(&space, steps, last.broken.broken().next(), None);
            }

            let stuck = std::mem::take(&mut *tally.stuck.lock());
            let cycle = if stuck.is_empty() {
                tally.edges.take_cycle().unwrap_or_default()
            } else {
                Vec::new()
            };
            findings.require(Property::ComesToRest, stuck.is_empty() && cycle.is_empty());
            space.targets = [stuck, cycle.clone()].concat();
            space.targets.sort_unstable();
            if !space.targets.is_empty()
                && watched >> Property::ComesToRest as u32 & 1 == 1
                && let Some((mut steps, last)) = self.shortest_path(&mut space, *states)
            {
                let loop_from = (!cycle.is_empty()).then_some(steps.len());
                steps.extend(go_round(&space, last, &cycle));
                return self.violation(&space, steps, Some(Property::ComesToRest), loop_from);
            }
            if tally.cut_short.load(Relaxed) {
                return Verdict::Inconclusive(format!(
                    "the search was stopped at {} states",
                    self.max_states
                ));
            }
        }
        Verdict::Holds
    }

    fn checker(&self, space: &Space) -> CheckerBuilder<Space> {
        space.clone().checker().threads(self.threads).finish_when(HasDiscoveries::AnyFailures)
    }

    /// Searches again from the start, breadth first, for a state that is known to end the search.
    fn shortest_path(&self, space: &mut Space, earlier: usize) -> Option<Path> {
        (space.tally, space.max_states) = (Arc::default(), usize::MAX);
        self.finish(self.checker(space).spawn_bfs(), space, earlier)
    }

    /// Waits for the checker, and gives the path to a state that ended the search, if one did.
    fn finish(&self, checker: impl Checker<Space>, space: &Space, earlier: usize) -> Option<Path> {
        let checker = std::thread::scope(|scope| {
            let (finished, wait) = mpsc::channel::<()>();
            if let Some(progress) = self.progress {
                scope.spawn(move || {
                    while wait.recv_timeout(Duration::from_millis(250))
                        == Err(RecvTimeoutError::Timeout)
                    {
                        progress(earlier + space.tally.states.load(Relaxed));
                    }
                });
            }
            let checker = checker.join();
            drop(finished);
            checker
        });
        checker.discovery(Space::SAFETY).map(|path| {
            let (last, mut steps) = (path.last_state().clone(), space.script.opening.clone());
            for (state, step) in path.into_vec() {
                step.and_then(|step| space.advance(&state, step, |action| steps.push(action)));
            }
            (steps, last)
        })
    }

    fn violation(
        &self,
        space: &Space,
        steps: Vec<Action<Branch>>,
        violates: Option<Property>,
        loop_from: Option<usize>,
    ) -> Verdict {
        let trace = Trace {
            bounds: Some(self.bounds),
            violates,
            loop_from,
            ..Trace::from_steps(&space.setting, &steps)
        };
        Verdict::Violated(Box::new(trace.shrunk_for(&self.design).unwrap_or(trace)))
    }
}

/// The steps from a state on a cycle back to that state. States that differ only in the workers'
/// numbers count as one, so it may take several rounds to bring each worker back to its own place.
fn go_round(space: &Space, start: State, cycle: &[u64]) -> Vec<Action<Branch>> {
    let places = |state: &State| {
        state
            .world
            .workers
            .iter()
            .map(|worker| state.world.worker_fingerprint(worker))
            .collect::<Vec<_>>()
    };
    let after_start = cycle.iter().cycle().skip_while(|&&state| state != start.fingerprint).skip(1);
    let (mut state, mut steps) = (start.clone(), Vec::new());
    for &wanted in after_start.take(cycle.len() * 16) {
        let mut moves = Vec::new();
        space.moves(&state, &mut moves);
        let attempt = |step| {
            let mut taken = Vec::new();
            space
                .advance(&state, step, |action| taken.push(action))
                .filter(|next| next.fingerprint == wanted)
                .map(|next| (next, taken))
        };
        let Some((next, taken)) =
            moves.into_iter().filter(|(_, cost)| *cost == Cost::System).find_map(attempt)
        else {
            break;
        };
        steps.extend(taken);
        state = next;
        if state == start && places(&state) == places(&start) {
            break;
        }
    }
    steps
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
