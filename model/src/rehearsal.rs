//! Runs a trace in the abstract world alone, to see that it is what it says it is.

use crate::Branch;
use crate::action::Action;
use crate::design::Design;
use crate::property::{Findings, Property};
use crate::trace::{Trace, TraceError};
use crate::world::{Setting, World};

/// A trace whose steps can all be taken, and which breaks what it says it breaks.
#[derive(Debug)]
pub struct Rehearsal {
    /// Its scenario and design.
    pub setting: Setting,
    /// The world before the first step.
    pub start: World,
    /// The steps, up to the violation if there is one. A loop is in them twice.
    pub steps: Vec<Action<Branch>>,
    /// The property that they break.
    pub violates: Option<Property>,
    /// The steps of the loop's first round.
    pub looped: Option<std::ops::Range<usize>>,
}

impl Trace {
    /// The design that it names.
    pub fn design<C: stackwright_core::Commit>(&self) -> Design<C> {
        Design::flawed(self.flaws.iter().copied())
    }

    pub(crate) fn step_error(&self, index: usize, reason: impl Into<String>) -> TraceError {
        let step = serde_json::to_string(&self.steps[index]).unwrap_or_default();
        TraceError::Step { number: index + 1, step, reason: reason.into() }
    }

    pub(crate) fn resolved_steps(&self) -> Result<Vec<Action<Branch>>, TraceError> {
        let resolve = |(index, step)| {
            self.scenario.resolve(step).map_err(|name| {
                self.step_error(index, format!("the scenario has no branch {name:?}"))
            })
        };
        self.steps.iter().enumerate().map(resolve).collect()
    }

    #[doc(hidden)]
    pub fn rehearse(&self, design: &Design) -> Result<Rehearsal, TraceError> {
        let setting = Setting::new(self.scenario.clone(), design.clone());
        let start = World::new(&setting).map_err(TraceError::Scenario)?;
        let mut steps = self.resolved_steps()?;
        let untrue = |problem: &str| Err(TraceError::Untrue(problem.into()));

        let mut world = start.clone();
        let (mut loop_start, mut other) = (None, None);
        for (index, step) in steps.iter().enumerate() {
            if self.loop_from == Some(index) {
                world.forget_finished_jobs(&setting);
                loop_start = Some(world.fingerprint());
            }
            if loop_start.is_some() && !world.is_progress(&setting, step) {
                return Err(self
                    .step_error(index, "a loop holds only steps that the system takes by itself"));
            }
            let findings: Findings = world
                .apply(&setting, step)
                .map_err(|reason| self.step_error(index, reason))?
                .findings;
            if loop_start.is_some() {
                world.forget_finished_jobs(&setting);
            }
            other = other.or(findings.broken().next());
            let violates =
                self.violates.map_or(other, |claimed| findings.breaks(claimed).then_some(claimed));
            if violates.is_some() {
                steps.truncate(index + 1);
                return Ok(Rehearsal { setting, start, steps, violates, looped: None });
            }
        }

        let looped = self.loop_from.map(|from| from..steps.len());
        match (self.violates, &looped) {
            (Some(Property::ComesToRest), Some(round)) => {
                if loop_start != Some(world.fingerprint()) {
                    return untrue(
                        "the steps after `loop-after` do not lead back to where they began",
                    );
                }
                steps.extend_from_within(round.clone());
            }
            (_, Some(_)) => {
                return untrue("only a violation of comes-to-rest can have `loop-after`");
            }
            (Some(Property::ComesToRest), None) if world.is_stuck(&setting) => {}
            (Some(claimed), None) => {
                return untrue(&format!(
                    "it says that it breaks {claimed}, but its {} steps do not",
                    steps.len()
                ));
            }
            (None, None) => {}
        }
        Ok(Rehearsal { setting, start, steps, violates: self.violates, looped })
    }
}
