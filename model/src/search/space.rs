//! One script's state space, as a stateright model.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use dashmap::{DashMap, Entry};
use parking_lot::Mutex;

use super::liveness::Edges;
use super::moves::{Budget, Cost, FaultMoves, Move};
use super::own::{OwnTally, Past};
use super::shortcuts::shortcut;
use crate::Branch;
use crate::action::Action;
use crate::bounds::{Bounds, Script};
use crate::design::Design;
use crate::own::{Observed, Reads};
use crate::property::{Findings, Property};
use crate::shared::digest;
use crate::world::{Setting, World};

/// A world, and what is left of the bounds.
#[derive(Clone)]
pub(super) struct State {
    pub(super) world: World,
    pub(super) budget: Budget,
    /// The watched properties that the last step broke.
    pub(super) broken: Vec<Property>,
    /// It is there while added properties are judged.
    past: Option<Box<Past>>,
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
    pub(super) own: OwnTally,
}

/// The states that one script can reach.
#[derive(Clone)]
pub(super) struct Space {
    pub(super) setting: Arc<Setting>,
    pub(super) script: Script,
    pub(super) bounds: Bounds,
    /// The properties whose violation ends the search.
    pub(super) watched: Vec<Property>,
    /// If added properties are judged, how much of the past is kept for them.
    kept: Option<Reads>,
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
        kept: Option<Reads>,
        shortcuts: bool,
    ) -> Self {
        // Shortcuts skip states and orders of events that an added property could tell apart.
        let setting = Arc::new(Setting {
            narrated: kept.is_some(),
            shortcuts: shortcuts && kept.is_none(),
            ..Setting::new(script.scenario.clone(), design)
        });
        Self {
            setting,
            script,
            bounds,
            watched: Vec::new(),
            kept,
            targets: Vec::new(),
            max_states: usize::MAX,
            tally: Arc::default(),
        }
    }

    pub(super) fn start(&self) -> State {
        let Bounds { faults, pushes, events, .. } = self.bounds;
        let mut world = World::new(&self.setting).expect("valid bounds give valid scenarios");
        let mut past = self.kept.map(|kept| Box::new(Past::new(&self.setting, &world, kept)));
        let mut broken = Vec::new();
        for action in &self.script.opening {
            let taken = self.take(&mut world, &mut past, (action, Cost::Free), &mut broken);
            taken.expect("a script's opening fits its scenario");
        }
        self.state(world, past, Budget { faults, pushes, events, taken: 0 }, broken)
    }

    /// Takes one step, and adds the watched properties that it breaks to `broken`. An optional
    /// step that is turned down counts as one that cannot be taken.
    fn take(
        &self,
        world: &mut World,
        past: &mut Option<Box<Past>>,
        (action, cost): (&Action<Branch>, Cost),
        broken: &mut Vec<Property>,
    ) -> Option<()> {
        let (effect, own) = match past {
            None => (world.apply(&self.setting, action).ok()?, Observed::default()),
            Some(past) => past.observer.apply(&self.setting, world, action).ok()?,
        };
        if effect.refused && matches!(cost, Cost::Optional(_)) {
            return None;
        }
        if let Some(past) = past {
            past.follow(&self.setting, action);
            broken.extend(own.broken.iter().filter(|it| self.watched.contains(it)));
            self.tally.own.note(own);
        }
        let Findings { broken: bits, seen } = effect.findings;
        if bits != 0 {
            broken.extend(effect.findings.broken().filter(|it| self.watched.contains(it)));
        }
        for (tally, bits) in [(&self.tally.broken, bits), (&self.tally.seen, seen)] {
            if bits != 0 && bits & !tally.load(Relaxed) != 0 {
                tally.fetch_or(bits, Relaxed);
            }
        }
        Some(())
    }

    /// Forgets what can no longer matter to the system or to a built-in property.
    fn forget(&self, world: &mut World, budget: Budget) {
        // An undo is made from the row of a job that has ended.
        let undo = self.script.optional.iter().position(|it| matches!(it, Action::Undo { .. }));
        if undo.is_none_or(|index| budget.taken >> index & 1 == 1) {
            world.forget_finished_jobs(&self.setting);
        }
        if budget.pushes == 0 {
            world.forget_history();
        }
    }

    fn state(
        &self,
        mut world: World,
        mut past: Option<Box<Past>>,
        budget: Budget,
        broken: Vec<Property>,
    ) -> State {
        let mut remembered = 0;
        if let Some(past) = &mut past
            && let Some(forgetful) = &mut past.forgetful
        {
            self.forget(forgetful, budget);
            let present = digest((forgetful.fingerprint(), budget));
            remembered = past.observer.fingerprint(&world);
            if past.is_endless(present, digest((world.fingerprint(), remembered))) {
                self.tally.own.note_endless();
            }
        } else {
            self.forget(&mut world, budget);
        }
        let left = Budget { faults: 0, ..budget };
        let fingerprint = digest((world.fingerprint(), left, &broken, remembered));
        State { fingerprint, world, budget, broken, past }
    }

    /// The state after a move. `taken` is given the move's action and each shortcut after it.
    pub(super) fn advance(
        &self,
        state: &State,
        (mut action, cost): Move,
        mut taken: impl FnMut(Action<Branch>),
    ) -> Option<State> {
        let (mut world, mut past, mut broken) = (state.world.clone(), state.past.clone(), vec![]);
        loop {
            self.take(&mut world, &mut past, (&action, cost), &mut broken)?;
            let carry_on = self.setting.shortcuts && broken.is_empty();
            let forced = carry_on.then(|| shortcut(&world, &self.setting, &action)).flatten();
            taken(action);
            let Some(forced) = forced else { break };
            action = forced;
        }
        let mut budget = state.budget;
        budget.spend(cost);
        Some(self.state(world, past, budget, broken))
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
            holds_replies: self.kept.is_some_and(|kept| kept.has(Reads::PASSES)),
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
        if by_system && self.kept.is_none() {
            self.tally.edges.add(state.fingerprint, next.fingerprint);
        }
        Some(next)
    }

    /// One property stands for all, because stateright pays for each in every state.
    fn properties(&self) -> Vec<stateright::Property<Self>> {
        vec![stateright::Property::always(Self::SAFETY, |space: &Self, state: &State| {
            state.broken.is_empty() && space.targets.binary_search(&state.fingerprint).is_err()
        })]
    }

    /// Leaves out a state that has been reached with as many faults left, since whatever can follow
    /// this one can follow that one. States are counted and limited here too: stateright's own
    /// limit counts duplicates, and stops in silence.
    fn within_boundary(&self, state: &State) -> bool {
        if self.tally.own.is_halted() {
            return false;
        }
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
}

impl Space {
    pub(super) const SAFETY: &str = "every safety property holds";
}
