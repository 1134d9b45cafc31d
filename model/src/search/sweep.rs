//! One pass over the states of one script.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use stateright::{Checker, CheckerBuilder, HasDiscoveries, Model as _};

use super::Search;
use super::moves::Cost;
use super::own::OwnNotes;
use super::space::{Space, State};
use crate::Branch;
use crate::action::Action;
use crate::property::{Findings, Property};

/// Steps, and the state that they lead to.
type Path = (Vec<Action<Branch>>, State);

/// Steps from the start of a script that break a property.
pub(super) struct Counterexample {
    pub(super) property: Property,
    pub(super) steps: Vec<Action<Branch>>,
    pub(super) loop_from: Option<usize>,
}

/// What a pass came across.
pub(super) struct Sweep {
    pub(super) states: usize,
    /// Of every built-in property, watched or not.
    pub(super) findings: Findings,
    pub(super) own: OwnNotes,
    /// For the first watched property that broke, which ended the pass.
    pub(super) found: Option<Counterexample>,
    pub(super) is_cut_short: bool,
}

impl Search<'_> {
    /// `earlier` counts the states of other scripts, for showing progress.
    pub(super) fn sweep(&self, mut space: Space, is_own: bool, earlier: usize) -> Sweep {
        // The shipped design is expected to hold, and depth first visits every state sooner,
        // since each is still in the cache when its turn comes.
        let is_depth_first = self.design.is_shipped && !is_own;
        let mut path = if is_depth_first {
            self.finish(self.checker(&space).spawn_dfs(), &space, earlier)
        } else {
            self.finish(self.checker(&space).spawn_bfs(), &space, earlier)
        };
        let tally = space.tally.clone();
        let mut sweep = Sweep {
            states: tally.states.load(Relaxed).min(space.max_states),
            findings: Findings {
                broken: tally.broken.load(Relaxed),
                seen: tally.seen.load(Relaxed),
            },
            own: tally.own.take(),
            found: None,
            is_cut_short: tally.cut_short.load(Relaxed),
        };
        if is_depth_first && path.is_some() {
            path = self.shortest_path(&mut space, earlier).or(path);
        }
        if let Some((steps, last)) = path {
            sweep.found = Some(Counterexample { property: last.broken[0], steps, loop_from: None });
        } else if !is_own {
            let stuck = std::mem::take(&mut *tally.stuck.lock());
            let cycle = stuck.is_empty().then(|| tally.edges.take_cycle()).flatten();
            let cycle = cycle.unwrap_or_default();
            space.targets = [stuck, cycle.clone()].concat();
            space.targets.sort_unstable();
            let property = Property::ComesToRest;
            sweep.findings.require(property, space.targets.is_empty());
            if !space.targets.is_empty()
                && space.watched.contains(&property)
                && let Some((mut steps, last)) = self.shortest_path(&mut space, earlier)
            {
                // Where the pass was cut short, this longer one may meet something else first.
                let property = last.broken.first().copied().unwrap_or(property);
                let loop_from =
                    (!cycle.is_empty() && last.broken.is_empty()).then_some(steps.len());
                steps.extend(loop_from.map(|_| go_round(&space, last, &cycle)).unwrap_or_default());
                sweep.found = Some(Counterexample { property, steps, loop_from });
            }
        }
        sweep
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
