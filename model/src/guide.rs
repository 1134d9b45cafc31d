//! Fits a trace's steps to a design or a scenario that they were not made for.
//!
//! A step that is attached to a request waits for its worker to reach a request of that name, and
//! the system's own steps are filled in to get there.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use crate::Branch;
use crate::action::{Action, Conclusion, JobKind, Label, WorkerId};
use crate::content::{Edit, LINES};
use crate::design::Design;
use crate::own::{Observer, Reads, UnknownBranch};
use crate::property::Property;
use crate::selection::Selection;
use crate::trace::{Trace, TraceError};
use crate::world::{BACKOFF_WAIT, Effect, Refusal, Setting, World};

/// How many steps a worker may take to reach a request.
const LOOKAHEAD: usize = 60;

/// How many steps the system may take to make room for a fault, before that is given up.
const FAULT_LOOKAHEAD: usize = 5_000;

/// How many steps the system has to come to rest once it is left alone.
pub(crate) const REST_BOUND: usize = 40_000;

/// A trace, fitted to another design.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Adapted {
    /// The new trace, which runs until the system is at rest or a property breaks.
    pub trace: Trace,
    /// The faults and users' actions for which the design has no place, with their step numbers.
    pub unplaced: Vec<(usize, Action)>,
    /// Why each of those has none, by its step number.
    pub obstacles: BTreeMap<usize, Obstacle>,
    /// How many faults the old trace has. Whatever a user does counts, except asking for work.
    pub faults: usize,
    /// How many of them the new trace has.
    pub placed: usize,
}

/// Why a step has no place in a design.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// It can happen in the trace's own design, and this design rules it out.
    RuledOut(String),
    /// It cannot happen in the trace's own design either.
    Mistake(String),
}

impl Adapted {
    /// Whether there were faults and none was placed, so that surviving the new trace shows nothing.
    pub fn lost_every_fault(&self) -> bool {
        self.faults > 0 && self.placed == 0
    }
}

/// A point that a guide can go back to.
struct Checkpoint {
    world: World,
    own: OwnFindings,
    length: usize,
}

/// What the design's added properties have made of the steps so far.
#[derive(Clone, Debug)]
pub struct OwnFindings {
    observer: Observer,
    /// The `sometimes` properties that were shown.
    pub seen: BTreeSet<&'static str>,
    /// The branches that properties asked for in vain.
    pub unknown: BTreeSet<UnknownBranch>,
}

/// Builds a trace step by step.
#[derive(Clone, Debug)]
pub struct Guide<'a> {
    setting: &'a Setting,
    /// The world after the steps so far.
    pub world: World,
    /// The steps so far.
    pub steps: Vec<Action<Branch>>,
    /// The property that the last step broke. Nothing can follow it.
    pub violates: Option<Property>,
    /// What added properties have made of the steps.
    pub own: OwnFindings,
    watched: Selection,
    loop_from: Option<usize>,
    last_jobs: HashMap<WorkerId, (JobKind, Branch)>,
}

impl<'a> Guide<'a> {
    /// Starts a trace that ends when `watched` breaks, or with `None`, when any property does.
    pub fn new(setting: &'a Setting, watched: Option<Property>) -> Result<Self, TraceError> {
        Self::judging(setting, Selection { only: Vec::from_iter(watched), ignored: Vec::new() })
    }

    /// Starts a trace that ends when one of these properties breaks.
    pub fn judging(setting: &'a Setting, watched: Selection) -> Result<Self, TraceError> {
        let world = World::new(setting).map_err(TraceError::Scenario)?;
        setting.design.own.validate().map_err(TraceError::PropertyName)?;
        let observer = Observer::new(setting, Reads::ALL);
        Ok(Self {
            own: OwnFindings { observer, seen: BTreeSet::new(), unknown: BTreeSet::new() },
            setting,
            world,
            steps: Vec::new(),
            violates: None,
            watched,
            loop_from: None,
            last_jobs: HashMap::default(),
        })
    }

    /// Takes exactly this step.
    pub fn take(&mut self, step: Action<Branch>) -> Result<Effect, Refusal> {
        if self.violates.is_some() {
            return Err("a property is broken already");
        }
        let (effect, own) = self.own.observer.apply(self.setting, &mut self.world, &step)?;
        self.steps.push(step);
        self.own.seen.extend(own.seen);
        self.own.unknown.extend(own.unknown);
        self.notice(effect.findings.broken().chain(own.broken));
        Ok(effect)
    }

    fn notice(&mut self, broken: impl IntoIterator<Item = Property>) {
        self.violates = broken.into_iter().find(|&broken| self.watched.has(broken));
    }

    /// The step that takes a worker further, or lets it go further.
    fn next_for(&self, worker: WorkerId) -> Option<Action<Branch>> {
        let state = self.world.worker(worker).ok()?;
        if let Some(step) = state.next_step(worker) {
            return Some(step);
        }
        let (job, of) = self
            .last_jobs
            .get(&worker)
            .copied()
            .or_else(|| Some(self.world.active_jobs().next()?.1.name()))?;
        let Ok(number) = self.world.find_job(job, of) else {
            return (job == JobKind::Batch).then_some(Action::OpenBatch { base: of });
        };
        let now = self.world.clock(state);
        if now < self.world.job(number).record.backoff.not_before {
            Some(BACKOFF_WAIT)
        } else if self.world.would_act(self.setting, number, now) {
            Some(Action::Read { worker, job, of })
        } else {
            self.world.reports(self.setting, Conclusion::Deserved).map(|(_, report)| report).next()
        }
    }

    /// Runs a worker until it is waiting on a call with this name. Changes nothing if it never is.
    pub(crate) fn bring_to(&mut self, worker: WorkerId, label: Label) -> bool {
        let (start, violates) = (self.checkpoint(), self.violates);
        for _ in 0..LOOKAHEAD {
            if self.violates.is_some()
                || self.world.worker(worker).is_ok_and(|state| state.pending() == Some(label))
            {
                return true;
            }
            if self.next_for(worker).is_none_or(|step| self.take(step).is_err()) {
                break;
            }
        }
        self.steps.truncate(start.length);
        (self.world, self.own, self.violates) = (start.world, start.own, violates);
        false
    }

    /// Takes this step, after any that it needs. Returns whether it found a place.
    pub fn place(&mut self, step: &Action<Branch>) -> bool {
        if let Action::Read { worker, job, of } = *step {
            self.last_jobs.insert(worker, (job, of));
        }
        self.take(step.clone()).is_ok()
            || step.call().is_some_and(|(worker, label)| {
                self.bring_to(worker, label) && self.take(step.clone()).is_ok()
            })
    }

    fn checkpoint(&self) -> Checkpoint {
        Checkpoint { world: self.world.clone(), own: self.own.clone(), length: self.steps.len() }
    }

    /// Takes this step as soon as it can be taken after `from`, in place of the steps since then.
    /// Changes nothing if it never can be.
    fn place_after(&mut self, from: &Checkpoint, step: &Action<Branch>) -> Result<(), String> {
        let world = std::mem::replace(&mut self.world, from.world.clone());
        let own = std::mem::replace(&mut self.own, from.own.clone());
        let since = self.steps.split_off(from.length);
        let (call, mut reason) = (step.call(), None);
        for _ in 0..FAULT_LOOKAHEAD {
            let refusal = match self.take(step.clone()) {
                Err(refusal) if self.violates.is_none() => refusal,
                Ok(_) | Err(_) => return Ok(()),
            };
            let is_waiting = |(worker, label)| {
                self.world.worker(worker).is_ok_and(|state| state.pending() == Some(label))
            };
            if call.is_none_or(is_waiting) {
                reason.get_or_insert(refusal);
            }
            let own = call.and_then(|(worker, _)| self.next_for(worker));
            if own.is_none_or(|own| self.take(own).is_err()) {
                let next = self.world.next_system_step(self.setting);
                if next.is_none_or(|next| self.take(next).is_err()) {
                    break;
                }
            }
        }
        if self.violates.is_some() {
            return Ok(());
        }
        (self.world, self.own) = (world, own);
        self.steps.truncate(from.length);
        self.steps.extend(since);
        Err(match (call, reason) {
            (Some((worker, label)), None) => {
                format!("worker {worker} never sends `{label}` from here on")
            }
            (_, reason) => reason.unwrap_or_default().into(),
        })
    }

    /// Places each step that has a place, until a property breaks. Gives what became of each that
    /// the system does not take by itself, by its index. In a short trace the system's steps are there
    /// to say when the others happen, so they count too.
    fn follow(
        &mut self,
        steps: &[Action<Branch>],
        is_short: bool,
    ) -> BTreeMap<usize, Result<(), String>> {
        let (mut results, mut last) = (BTreeMap::new(), self.checkpoint());
        for (index, step) in steps.iter().enumerate() {
            let placed = self.place(step);
            if step.is_system() {
                if is_short && !placed && self.violates.is_none() {
                    results.insert(index, self.place_after(&self.checkpoint(), step));
                }
            } else {
                // The other design's steps may have led this one past the moment, or not yet to it.
                let result = if placed || self.violates.is_some() {
                    Ok(())
                } else {
                    let late = self.place_after(&self.checkpoint(), step);
                    late.or_else(|_| self.place_after(&last, step))
                };
                if result.is_err() {
                    results.insert(index, result);
                } else if self.steps.len() > last.length && self.steps.last() == Some(step) {
                    results.insert(index, result);
                    last = self.checkpoint();
                }
            }
            if self.violates.is_some() {
                break;
            }
        }
        results
    }

    /// Leaves the system alone until it stops, breaks a property, or is seen to go round in circles.
    pub fn come_to_rest(&mut self) {
        if !self.come_to_rest_within(REST_BOUND) {
            self.notice([Property::ComesToRest]);
        }
    }

    /// Returns false if the steps ran out first.
    pub(crate) fn come_to_rest_within(&mut self, steps: usize) -> bool {
        // Only a world that forgets its finished jobs can come back to an earlier state.
        let mut forgetful = self.world.clone();
        let mut seen = HashMap::default();
        for _ in 0..steps {
            if self.violates.is_some() {
                return true;
            }
            let step = self.world.next_system_step(self.setting);
            if matches!(step, Some(Action::Read { .. } | Action::OpenBatch { .. }))
                && self.world.running(self.setting).next().is_none()
            {
                forgetful.forget_finished_jobs(self.setting);
                self.loop_from = seen.insert(forgetful.fingerprint(), self.steps.len());
            }
            let step = step.filter(|_| self.loop_from.is_none());
            if step.is_none_or(|step| {
                forgetful.apply(self.setting, &step).and_then(|_| self.take(step)).is_err()
            }) {
                if !self.world.is_at_rest(self.setting) {
                    self.notice([Property::ComesToRest]);
                }
                return true;
            }
        }
        self.violates.is_some()
    }

    /// The trace so far.
    pub fn trace(&self) -> Trace {
        let loop_from = self.loop_from.filter(|_| self.violates.is_some());
        Trace { violates: self.violates, loop_from, ..Trace::from_steps(self.setting, &self.steps) }
    }
}

impl Trace {
    /// Whether it has only the steps that matter, so that the system's must be filled in. It has if
    /// no worker ever begins a pass.
    pub fn is_short(&self) -> bool {
        self.report().is_none()
            && !self.steps.iter().any(|step| matches!(step, Action::Read { .. }))
    }

    /// Fills in a short trace under its own design, which must bear out its `violates`.
    pub fn filled(&self) -> Result<Adapted, TraceError> {
        let mut filled = self.fitted(&self.design(), self.violates)?;
        if self.violates.is_some() {
            filled.trace.violates = self.violates;
            filled.trace.rehearse(&self.design())?;
        }
        Ok(filled)
    }

    /// Runs `design` through this trace's faults and users' actions, each attached to the request
    /// that it was attached to, and then leaves the system to come to rest.
    pub fn adapted_to(&self, design: &Design) -> Result<Adapted, TraceError> {
        if let Some(report) = self.report() {
            return report.adapted_to(design);
        }
        self.fitted(design, None)
    }

    fn fitted(&self, design: &Design, watched: Option<Property>) -> Result<Adapted, TraceError> {
        let setting = Setting::new(self.scenario.clone(), design.clone());
        let mut guide = Guide::new(&setting, watched)?;
        let steps = self.resolved_steps()?;
        for (index, step) in steps.iter().enumerate() {
            // No design has a place for these, so they are mistakes in the file.
            let mistake = match *step {
                Action::Restack { .. }
                | Action::Merge { .. }
                | Action::Push { edit: Edit::Line(LINES..), .. } => {
                    guide.world.clone().apply(&setting, step).err()
                }
                _ => step.worker().and_then(|worker| guide.world.worker(worker).err()),
            };
            if let Some(reason) = mistake {
                return Err(self.step_error(index, reason));
            }
        }
        let results = guide.follow(&steps, self.is_short());
        guide.come_to_rest();
        guide.own.unknown.pop_first().map_or(Ok(()), Err)?;
        let mut trace =
            Self { about: self.about.clone(), expect: self.expect.clone(), ..guide.trace() };
        if trace.expect.is_some() && trace.violates.is_none() {
            trace.violates = trace.rehearse(design)?.violates;
        }

        let is_fault = |step: &Action<Branch>| {
            use Action::{Enqueue, Merge, Restack};
            !step.is_system() && !matches!(step, Restack { .. } | Merge { .. } | Enqueue { .. })
        };
        let placed = results.iter().filter(|(at, result)| result.is_ok() && is_fault(&steps[**at]));
        let placed = placed.count();
        let obstacles = self.obstacles(&steps, results)?;
        Ok(Adapted {
            trace,
            unplaced: obstacles.keys().map(|&at| (at, self.steps[at - 1].clone())).collect(),
            obstacles,
            faults: steps.iter().filter(|step| is_fault(step)).count(),
            placed,
        })
    }

    /// Tells the steps that another design rules out from those that this trace's own does too.
    fn obstacles(
        &self,
        steps: &[Action<Branch>],
        mut results: BTreeMap<usize, Result<(), String>>,
    ) -> Result<BTreeMap<usize, Obstacle>, TraceError> {
        results.retain(|_, result| result.is_err());
        if results.is_empty() {
            return Ok(BTreeMap::new());
        }
        let setting = Setting::new(self.scenario.clone(), self.design());
        // No step breaks this property, so the guide goes on past any violation.
        let mut own =
            Guide::new(&setting, Some(Property::AsExpected))?.follow(steps, self.is_short());
        let obstacles = results.into_iter().filter_map(|(index, result)| {
            let obstacle = match own.remove(&index) {
                Some(Err(reason)) => Obstacle::Mistake(reason),
                Some(Ok(())) | None => Obstacle::RuledOut(result.err()?),
            };
            Some((index + 1, obstacle))
        });
        Ok(obstacles.collect())
    }
}
