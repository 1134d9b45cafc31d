//! One script's state space, as a stateright model.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use dashmap::{DashMap, Entry};
use parking_lot::Mutex;

use super::liveness::Edges;
use super::moves::{Budget, Cost, FaultMoves, Move};
use super::shortcuts::shortcut;
use crate::Branch;
use crate::action::Action;
use crate::bounds::{Bounds, Script};
use crate::design::Design;
use crate::property::Findings;
use crate::shared::digest;
use crate::world::{Setting, World};

/// A world, and what is left of the bounds.
#[derive(Clone)]
pub(super) struct State {
    pub(super) world: World,
    budget: Budget,
    /// The watched properties that the last step broke.
    pub(super) broken: Findings,
    /// Covers everything but the faults that are left.
    pub(super) fingerprint: u64,
}

impl Hash for State {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.fingerprint.wrapping_add(self.budget.faults.into()));
    }
}

impl PartialEq for State {
    fn eq(&self, other: &Self) -> bool {
        (self.fingerprint, self.budget) == (other.fingerprint, other.budget)
    }
}

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("State").field("left", &self.budget).field("world", &self.world).finish()
    }
}

/// What a search has come across, on any thread.
#[derive(Default)]
pub(super) struct Tally {
    /// The most faults left with which each state has been reached.
    faults_left: DashMap<u64, u8, foldhash::fast::FixedState>,
    pub(super) states: AtomicUsize,
    pub(super) cut_short: AtomicBool,
    /// Every property that any step broke, watched or not.
    pub(super) broken: AtomicU64,
    pub(super) seen: AtomicU64,
    /// States with no system step that are not at rest.
    pub(super) stuck: Mutex<Vec<u64>>,
    pub(super) edges: Edges,
}

/// The states that one script can reach.
#[derive(Clone)]
pub(super) struct Space {
    pub(super) setting: Arc<Setting>,
    pub(super) script: Script,
    bounds: Bounds,
    /// The properties whose violation ends the search.
    pub(super) watched: u64,
    /// Reaching one of these states ends it too. Sorted.
    pub(super) targets: Vec<u64>,
    pub(super) max_states: usize,
    pub(super) tally: Arc<Tally>,
}

impl Space {
    pub(super) fn new(
        script: Script,
        bounds: Bounds,
        design: Design,
        watched: u64,
        shortcuts: bool,
    ) -> Self {
        let setting = Arc::new(Setting {
            narrated: false,
            shortcuts,
            ..Setting::new(script.scenario.clone(), design)
        });
        Self {
            setting,
            script,
            bounds,
            watched,
            targets: Vec::new(),
            max_states: usize::MAX,
            tally: Arc::default(),
        }
    }

    pub(super) fn start(&self) -> State {
        let Bounds { faults, pushes, events, .. } = self.bounds;
        let mut world = World::new(&self.setting).expect("valid bounds give valid scenarios");
        for action in &self.script.opening {
            world.apply(&self.setting, action).expect("a script's opening fits its scenario");
        }
        self.state(world, Budget { faults, pushes, events, taken: 0 }, Findings::default())
    }

    fn state(&self, mut world: World, budget: Budget, broken: Findings) -> State {
        // An undo is made from the row of a job that has ended.
        let undo = self.script.optional.iter().position(|it| matches!(it, Action::Undo { .. }));
        if undo.is_none_or(|index| budget.taken >> index & 1 == 1) {
            world.forget_finished_jobs(&self.setting);
        }
        if budget.pushes == 0 {
            world.forget_history();
        }
        State {
            fingerprint: digest((world.fingerprint(), Budget { faults: 0, ..budget }, broken)),
            world,
            budget,
            broken,
        }
    }

    /// The state after a move. `taken` is given the move's action and each shortcut after it.
    pub(super) fn advance(
        &self,
        state: &State,
        (mut action, cost): Move,
        mut taken: impl FnMut(Action<Branch>),
    ) -> Option<State> {
        let mut world = state.world.clone();
        let mut findings = Findings::default();
        loop {
            let effect = world.apply(&self.setting, &action).ok()?;
            if effect.refused && matches!(cost, Cost::Optional(_)) {
                return None;
            }
            findings |= effect.findings;
            let carry_on = self.setting.shortcuts && findings.broken & self.watched == 0;
            let forced = carry_on.then(|| shortcut(&world, &self.setting, &action)).flatten();
            taken(action);
            let Some(forced) = forced else { break };
            action = forced;
        }
        for (tally, bits) in
            [(&self.tally.broken, findings.broken), (&self.tally.seen, findings.seen)]
        {
            if bits != 0 && bits & !tally.load(Relaxed) != 0 {
                tally.fetch_or(bits, Relaxed);
            }
        }
        let mut budget = state.budget;
        budget.spend(cost);
        Some(self.state(
            world,
            budget,
            Findings { broken: findings.broken & self.watched, seen: 0 },
        ))
    }

    /// Lists the moves from a state, the system's first. Returns whether the system has any.
    pub(super) fn moves(&self, State { world, budget, .. }: &State, moves: &mut Vec<Move>) -> bool {
        let mut any = false;
        world.system_steps(&self.setting, |action| {
            any = true;
            moves.push((action, Cost::System));
        });
        let optional =
            (0..).zip(&self.script.optional).filter(|(index, _)| budget.taken >> index & 1 == 0);
        moves.extend(optional.map(|(index, action)| (action.clone(), Cost::Optional(index))));
        FaultMoves {
            world,
            setting: &self.setting,
            budget: *budget,
            rewrites: self.bounds.model == crate::Model::Content,
            moves,
        }
        .list();
        any
    }
}

impl stateright::Model for Space {
    type State = State;
    type Action = Move;

    fn init_states(&self) -> Vec<State> {
        vec![self.start()]
    }

    fn actions(&self, state: &State, moves: &mut Vec<Move>) {
        if !self.moves(state, moves) && !state.world.is_at_rest(&self.setting) {
            self.tally.stuck.lock().push(state.fingerprint);
        }
    }

    fn next_state(&self, state: &State, step: Move) -> Option<State> {
        let by_system = step.1 == Cost::System;
        let next = self.advance(state, step, drop)?;
        if by_system {
            self.tally.edges.add(state.fingerprint, next.fingerprint);
        }
        Some(next)
    }

    /// One property stands for all, because stateright pays for each in every state.
    fn properties(&self) -> Vec<stateright::Property<Self>> {
        vec![stateright::Property::always(Self::SAFETY, |space: &Self, state: &State| {
            state.broken.broken == 0 && space.targets.binary_search(&state.fingerprint).is_err()
        })]
    }

    /// Leaves out a state that has been reached with as many faults left, since whatever can follow
    /// this one can follow that one. States are counted and limited here too: stateright's own
    /// limit counts duplicates, and stops in silence.
    fn within_boundary(&self, state: &State) -> bool {
        match self.tally.faults_left.entry(state.fingerprint) {
            Entry::Occupied(best) if *best.get() >= state.budget.faults => false,
            Entry::Vacant(_) if self.tally.states.fetch_add(1, Relaxed) >= self.max_states => {
                self.tally.cut_short.store(true, Relaxed);
                false
            }
            entry => {
                entry.insert(state.budget.faults);
                true
            }
        }
    }

    fn format_action(&self, (action, _): &Move) -> String {
        serde_json::to_string(&self.setting.scenario.spell(action)).unwrap_or_default()
    }
}

impl Space {
    pub(super) const SAFETY: &str = "every safety property holds";
}
