//! Runs a trace in the abstract world alone, to see that it is what it says it is.

use crate::Branch;
use crate::action::Action;
use crate::design::Design;
use crate::guide::REST_BOUND;
use crate::own::{Observed, Observer, Reads};
use crate::property::Property;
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
    /// Each way in which the end is not what the trace expects.
    pub unmet: Vec<String>,
    /// Where the system was left alone, if it then used up its steps and never came to rest.
    pub restless_from: Option<usize>,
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
        self.refuse_report()?;
        let setting = Setting::new(self.scenario.clone(), design.clone());
        let start = World::new(&setting).map_err(TraceError::Scenario)?;
        let mut steps = self.resolved_steps()?;
        let untrue = |problem: &str| Err(TraceError::Untrue(problem.into()));

        design.own.validate().map_err(TraceError::PropertyName)?;
        if let Some(own @ Property::Own(_)) = self.violates
            && !design.properties().contains(&own)
        {
            return untrue(&format!("it says that it breaks {own}, and there is no such property"));
        }

        let (mut world, mut observer) = (start.clone(), Observer::new(&setting, Reads::ALL));
        let (mut loop_start, mut unknown, mut alone) = (None, None, 0);
        for (index, step) in steps.iter().enumerate() {
            // A circle that leaves something new behind each time never repeats a state.
            if self.violates == Some(Property::ComesToRest) && index + REST_BOUND >= steps.len() {
                alone += usize::from(world.is_progress(&setting, step));
            }
            if self.loop_from == Some(index) {
                world.forget_finished_jobs(&setting);
                loop_start = Some(world.fingerprint());
            }
            if loop_start.is_some() && !world.is_progress(&setting, step) {
                return Err(self
                    .step_error(index, "a loop holds only steps that the system takes by itself"));
            }
            // A world that forgets its jobs is no longer one that added properties can judge.
            let taken = match loop_start {
                Some(_) => world.apply(&setting, step).map(|effect| (effect, Observed::default())),
                None => observer.apply(&setting, &mut world, step),
            };
            let (effect, own) = taken.map_err(|reason| self.step_error(index, reason))?;
            if loop_start.is_some() {
                world.forget_finished_jobs(&setting);
            }
            // Shrinking may have cut a branch that only some other property names.
            let counts = |name: &str| self.violates.is_none_or(|it| <&str>::from(it) == name);
            let mut broken = effect.findings.broken().chain(own.broken);
            let violates = broken.find(|&it| counts(it.into()));
            if violates.is_some() {
                steps.truncate(index + 1);
                return Ok(Rehearsal {
                    setting,
                    start,
                    steps,
                    violates,
                    looped: None,
                    unmet: vec![],
                    restless_from: None,
                });
            }
            unknown = unknown.or(own.unknown.into_iter().find(|it| counts(it.property)));
        }
        unknown.map_or(Ok(()), Err)?;

        let expected = self.expect.iter().filter(|_| self.violates != Some(Property::ComesToRest));
        let unmet = expected.map(|expect| expect.unmet(&setting, &world)).next().transpose();
        let unmet = unmet.map_err(TraceError::Expectation)?.unwrap_or_default();
        let violates = self.violates.or((!unmet.is_empty()).then_some(Property::AsExpected));
        let looped = self.loop_from.map(|from| from..steps.len());
        let is_restless = alone >= REST_BOUND && looped.is_none() && !world.is_at_rest(&setting);
        let restless_from = is_restless.then(|| steps.len() - REST_BOUND);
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
            (Some(Property::ComesToRest), None) if world.is_stuck(&setting) || is_restless => {}
            (Some(Property::AsExpected), None) if !unmet.is_empty() => {}
            (Some(claimed), None) => {
                return untrue(&format!(
                    "it says that it breaks {claimed}, but its {} steps do not",
                    steps.len()
                ));
            }
            (None, None) => {}
        }
        Ok(Rehearsal { setting, start, steps, violates, looped, unmet, restless_from })
    }
}
