//! Makes a counterexample smaller, in steps, branches and workers, until no one cut is left that
//! keeps its property broken, or it has used up its effort.

use crate::action::{Action, InjectedFault, WorkerId};
use crate::content::Edit;
use crate::design::Design;
use crate::guide::Guide;
use crate::property::Property;
use crate::scenario::Scenario;
use crate::trace::{Trace, TraceError};
use crate::world::Setting;

/// How much all attempts may do together, in steps times the square of the branches. A count,
/// unlike a time, gives the same result on every machine.
const EFFORT: usize = 200_000_000;

/// With more branches than this every attempt is slow, so they are cut before the steps.
const MANY_BRANCHES: usize = 16;

struct Shrinker<'a> {
    spent: usize,
    design: &'a Design,
    property: Property,
    best: Trace,
}

/// Smaller is better, in this order.
fn size(trace: &Trace) -> [usize; 5] {
    let Scenario { workers, branches, .. } = &trace.scenario;
    let edits = branches.iter().flat_map(|spec| spec.commits.iter().chain(&spec.later));
    let content = edits.map(|&edit| 1 + usize::from(edit != Edit::Plain)).sum();
    let unusual = trace.steps.iter().filter(|step| !step.is_system()).count();
    [trace.steps.len(), unusual, branches.len(), (*workers).into(), content]
}

impl Shrinker<'_> {
    /// Keeps the smallest trace that these steps lead to, if it beats the best. Steps that no longer
    /// fit are skipped, and then in a second try, given the system's steps that they need.
    fn consider(&mut self, scenario: &Scenario, steps: &[Action]) -> bool {
        if self.spent > EFFORT {
            return false;
        }
        let setting = Setting {
            narrated: self.design.has_own_properties(),
            ..Setting::new(scenario.clone(), self.design.clone())
        };
        let steps: Vec<_> = steps.iter().filter_map(|step| scenario.resolve(step).ok()).collect();
        [false, true].into_iter().any(|filling_in| {
            let Ok(mut guide) = Guide::new(&setting, Some(self.property)) else { return false };
            for step in &steps {
                let _placed =
                    if filling_in { guide.place(step) } else { guide.take(step.clone()).is_ok() };
                if guide.violates.is_some() || guide.steps.len() > self.best.steps.len() {
                    break;
                }
            }
            if filling_in {
                guide.come_to_rest_within(
                    self.best.steps.len().saturating_sub(guide.steps.len()) + 1,
                );
            }
            self.spent += guide.steps.len() * scenario.branches.len().pow(2);
            // A cut can make an added property false from the start, which shows nothing of the design.
            let found = guide
                .violates
                .filter(|property| !property.is_own() || guide.steps.len() > 1)
                .map(|_| guide.trace())
                .filter(|trace| size(trace) < size(&self.best));
            found.map(|trace| self.best = trace).is_some()
        })
    }

    fn consider_steps(&mut self, steps: &[Action]) -> bool {
        self.consider(&self.best.scenario.clone(), steps)
    }

    /// Cuts runs of steps, from half the trace down to one, out of all steps or only the unusual.
    fn cut_steps(&mut self, keep: fn(&Action) -> bool) {
        let kept = |trace: &Trace| {
            trace.steps.iter().filter(|step| keep(step)).cloned().collect::<Vec<_>>()
        };
        let mut steps = kept(&self.best);
        let mut length = steps.len();
        while length > 0 {
            let mut start = 0;
            while start < steps.len() {
                let rest = [&steps[..start], &steps[steps.len().min(start + length)..]].concat();
                if self.consider_steps(&rest) { steps = kept(&self.best) } else { start += length }
            }
            length = if length > 8 { length / 2 } else { length - 1 };
        }
    }

    fn cut_workers(&mut self) {
        for from in (1..=self.best.scenario.workers).rev() {
            for to in 1..from {
                let renumber =
                    |id: WorkerId| if id == from { to } else { id - u8::from(id > from) };
                let mut steps = self.best.steps.clone();
                steps.iter_mut().filter_map(Action::worker_mut).for_each(|id| *id = renumber(*id));
                let mut others = self.best.steps.clone();
                others.retain(|step| step.worker() != Some(to));
                others.iter_mut().filter_map(Action::worker_mut).for_each(|id| *id = renumber(*id));
                let scenario = Scenario {
                    workers: self.best.scenario.workers - 1,
                    ..self.best.scenario.clone()
                };
                if self.consider(&scenario, &steps) || self.consider(&scenario, &others) {
                    break;
                }
            }
        }
    }

    fn cut_branches(&mut self) {
        for index in (0..self.best.scenario.branches.len()).rev() {
            let (mut scenario, mut steps) = (self.best.scenario.clone(), self.best.steps.clone());
            let cut = scenario.branches.remove(index);
            let above = scenario
                .branches
                .iter()
                .find(|spec| spec.on.as_ref() == Some(&cut.name))
                .map(|spec| spec.name.clone());
            scenario
                .branches
                .iter_mut()
                .filter(|spec| spec.on.as_ref() == Some(&cut.name))
                .for_each(|spec| spec.on.clone_from(&cut.on));
            steps
                .iter_mut()
                .for_each(|step| leave_out(step, &cut.name, above.as_ref().or(cut.on.as_ref())));
            self.consider(&scenario, &steps);
        }
    }

    fn cut_content(&mut self) {
        type Simplify = fn(&mut Vec<Edit>);
        let simplifications: [Simplify; 3] =
            [Vec::clear, |edits| edits.truncate(1), |edits| edits.fill(Edit::Plain)];
        for index in 0..self.best.scenario.branches.len() {
            for (simplify, later) in simplifications
                .into_iter()
                .flat_map(|simplify| [(simplify, true), (simplify, false)])
            {
                let mut scenario = self.best.scenario.clone();
                let spec = &mut scenario.branches[index];
                simplify(if later { &mut spec.later } else { &mut spec.commits });
                // A pull request without commits would shorten a story and make it harder to follow.
                if (spec.on.is_none() || !spec.commits.is_empty()) && scenario != self.best.scenario
                {
                    self.consider(&scenario, &self.best.steps.clone());
                }
            }
        }
    }
}

/// Takes a branch out of a step. Where the step names its job by that branch, `heir` stands in.
fn leave_out(step: &mut Action, cut: &String, heir: Option<&String>) {
    let inherit = |name: &mut String| {
        if let Some(heir) = heir.filter(|_| name == cut) {
            name.clone_from(heir);
        }
    };
    match step {
        Action::Restack { branches } | Action::Undo { branches } => {
            branches.retain(|name| name != cut)
        }
        Action::Merge { branches, through } => {
            branches.retain(|name| name != cut);
            inherit(through);
        }
        Action::Read { of, .. } | Action::Cancel { of, .. } => inherit(of),
        Action::Serve { hitch: Some(InjectedFault::Tear { moved, .. }), .. }
        | Action::ServeLate { hitch: Some(InjectedFault::Tear { moved, .. }), .. } => {
            moved.retain(|name| name != cut);
        }
        _ => {}
    }
}

impl Trace {
    /// A minimal trace that breaks the same property.
    pub fn shrunk(&self) -> Result<Self, TraceError> {
        self.shrunk_for(&self.design())
    }

    /// The same for a trace of a design of your own.
    pub fn shrunk_for(&self, design: &Design) -> Result<Self, TraceError> {
        let rehearsal = self.rehearse(design)?;
        let property = rehearsal.violates.ok_or_else(|| {
            TraceError::Untrue("it breaks no property, so there is nothing to shrink".into())
        })?;
        if property == Property::AsExpected {
            let why = "only its `expect` fails, which any shorter trace would fail too";
            return Err(TraceError::Untrue(why.into()));
        }
        // Each attempt would have to run for as long again.
        if rehearsal.restless_from.is_some() {
            return Ok(self.clone());
        }
        let mut shrinker = Shrinker {
            spent: 0,
            design,
            property,
            best: Self { violates: Some(property), ..self.clone() },
        };
        shrinker.best.steps.truncate(rehearsal.steps.len());
        // An added property may have been written for just the repositories of its search.
        let cuts_scenario = !(property.is_own() && self.bounds.is_some());
        loop {
            let before = size(&shrinker.best);
            if cuts_scenario && shrinker.best.scenario.branches.len() > MANY_BRANCHES {
                shrinker.cut_branches();
            }
            shrinker.cut_steps(|step| !step.is_system());
            if cuts_scenario {
                shrinker.cut_branches();
            }
            shrinker.cut_workers();
            shrinker.cut_steps(|_| true);
            if cuts_scenario {
                shrinker.cut_content();
            }
            if size(&shrinker.best) == before {
                return Ok(Self {
                    about: self.about.clone(),
                    bounds: self.bounds,
                    ..shrinker.best
                });
            }
        }
    }
}
