//! Keeps the past that added properties read, and judges them after each step.

use std::cell::OnceCell;
use std::ops::BitOr;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::events::Taken;
use super::sight::{Sight, Stop};
use super::{Condition, Event, Heard, UnknownBranch};
use crate::Branch;
use crate::action::Action;
use crate::property::Property;
use crate::shared::{Shared, digest};
use crate::world::{Effect, Refusal, Setting, World};

/// The parts of the past that a world's fingerprint leaves out. A search that has left one out
/// starts again, with it, as soon as a property reads it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Reads(u8);

impl Reads {
    /// Jobs that have ended, with their numbers, commits and checks.
    pub(crate) const JOBS: Self = Self(1);
    pub(super) const MOVES: Self = Self(2);
    pub(super) const HISTORY: Self = Self(4);
    pub(crate) const PASSES: Self = Self(8);
    pub(crate) const ALL: Self = Self(15);

    pub(crate) fn has(self, other: Self) -> bool {
        self | other == self
    }
}

impl BitOr for Reads {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// What the added properties made of one step.
#[derive(Debug, Default)]
pub(crate) struct Observed {
    pub(crate) broken: Vec<Property>,
    pub(crate) seen: Vec<&'static str>,
    /// These were not judged.
    pub(crate) unknown: Vec<UnknownBranch>,
    /// What others would have needed, and is not kept.
    pub(crate) needs: Reads,
}

/// The past of one run.
#[derive(Clone, Debug)]
pub(crate) struct Observer {
    pub(crate) kept: Reads,
    history: Shared<Vec<Event>>,
    /// What each worker has heard in its pass.
    passes: Vec<Shared<Vec<Heard>>>,
}

impl Observer {
    pub(crate) fn new(setting: &Setting, kept: Reads) -> Self {
        let workers = if kept.has(Reads::PASSES) { setting.scenario.workers.into() } else { 0 };
        let passes = vec![Shared::new(Vec::new()); workers];
        Self { kept, history: Shared::new(Vec::new()), passes }
    }

    /// Takes a step, and judges the design's added properties.
    pub(crate) fn apply(
        &mut self,
        setting: &Setting,
        world: &mut World,
        step: &Action<Branch>,
    ) -> Result<(Effect, Observed), Refusal> {
        if !setting.design.has_own_properties() {
            return Ok((world.apply(setting, step)?, Observed::default()));
        }
        let before = world.clone();
        let effect = world.apply(setting, step)?;
        let taken = Taken { setting, before: &before, after: world, step, effect: &effect };

        let events = OnceCell::new();
        if self.kept.has(Reads::MOVES) {
            let keeps_all = self.kept.has(Reads::HISTORY);
            for event in events.get_or_init(|| taken.events()) {
                if keeps_all || matches!(event, Event::Moved(_)) {
                    self.history.edit().push(event.clone());
                }
            }
        }
        let worker = step.worker().map(|id| usize::from(id) - 1);
        let worker = worker.filter(|_| self.kept.has(Reads::PASSES));
        let decider = worker.and_then(|worker| {
            self.passes[worker].edit().push(taken.heard()?);
            Some(worker)
        });

        let heard = decider.map(|worker| &self.passes[worker][..]);
        let Self { kept, ref history, .. } = *self;
        let observed = judge(&Sight { taken, events, history, heard, kept });
        if let Some(worker) = worker.filter(|&worker| world.workers[worker].activity.is_none()) {
            self.passes[worker] = Shared::new(Vec::new());
        }
        Ok((effect, observed))
    }

    /// With the world's own fingerprint, this covers all that a property can see of what is kept.
    pub(crate) fn fingerprint(&self, world: &World) -> u64 {
        // A sum does not depend on the workers' order.
        let passes = world.workers.iter().zip(&self.passes);
        let passes = passes.map(|(worker, pass)| digest((world.worker_fingerprint(worker), pass)));
        let members = world.jobs().filter(|_| self.kept.has(Reads::JOBS));
        let members = members.fold(0, |earlier, (_, job)| digest((earlier, &job.entries)));
        digest((&self.history, passes.fold(0, u64::wrapping_add), members))
    }
}

impl Observed {
    fn ask(&mut self, property: &'static str, ask: &Condition, sight: &Sight<'_>) -> Option<bool> {
        let stop = match catch_unwind(AssertUnwindSafe(|| ask(sight))) {
            Ok(answer) => return Some(answer),
            Err(cause) => cause.downcast().unwrap_or_else(|panic| resume_unwind(panic)),
        };
        match *stop {
            Stop::Needs(parts) => self.needs = self.needs | parts,
            Stop::UnknownBranch(branch) => self.unknown.push(UnknownBranch { property, branch }),
        }
        None
    }
}

fn judge(sight: &Sight<'_>) -> Observed {
    let (own, mut observed) = (&sight.taken.setting.design.own, Observed::default());
    for &(property, ref holds) in &own.always {
        if observed.ask(property.into(), holds, sight) == Some(false) {
            observed.broken.push(property);
        }
    }
    for &(name, ref happens) in &own.sometimes {
        if observed.ask(name, happens, sight) == Some(true) {
            observed.seen.push(name);
        }
    }
    observed
}
