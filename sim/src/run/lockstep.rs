//! A seed's steps, chosen in the model and then taken by the shipped code.

use fastrand::Rng;
use stackwright_model::internals::{Guide, Setting};
use stackwright_model::{Design, Flaw, Selection, Story, Trace, TraceError};
use stackwright_node::CommitId;

use super::scenarios::{self, Content};
use super::workload::Workload;
use super::{Failure, Runs, Simulation, Summary};
use crate::ports::Folder;
use crate::replay::Execution;
use crate::{ReplayError, Replayed, Tier};

/// The trace that a seed stands for, in a design with these flaws.
pub fn seeded_trace(seed: u64, flaws: &[Flaw]) -> Result<Trace, TraceError> {
    let runs = Runs { flaws: flaws.to_vec(), ..Runs::new(0..0) };
    LockstepRuns::new(&runs).generate(seed, |_, guide| guide.trace())
}

/// Runs in which the shipped code is compared with the model at every step.
pub struct LockstepRuns {
    model: Design,
    real: Design<CommitId>,
    watched: Selection,
    tier: Tier,
    folder: Folder,
}

impl LockstepRuns {
    /// Generates a seed's steps in the model, and hands them to `then`.
    fn generate<T>(
        &self,
        seed: u64,
        then: impl FnOnce(&Setting, &Guide<'_>) -> T,
    ) -> Result<T, TraceError> {
        let mut rng = Rng::with_seed(seed);
        let content = Content::new(&mut rng);
        let setting = Setting::new(scenarios::scenario(&mut rng, &content), self.model.clone());
        let mut guide = Guide::judging(&setting, self.watched.clone())?;
        Workload::new(rng, content, &setting, &mut guide).run();
        match guide.own.unknown.iter().find(|it| !scenarios::can_have(&it.branch)) {
            Some(misspelt) => Err(misspelt.clone().into()),
            None => Ok(then(&setting, &guide)),
        }
    }
}

impl Simulation for LockstepRuns {
    type Trace = Trace;

    fn new(runs: &Runs) -> Self {
        let flawed = || (Design::flawed(runs.flaws.clone()), Design::flawed(runs.flaws.clone()));
        let (model, real) = runs.protocol.clone().unwrap_or_else(flawed);
        let model = model.properties_of(&runs.added);
        Self { model, real, watched: runs.watched(), tier: runs.tier, folder: Folder::None }
    }

    fn accepts(runs: &Runs) -> Result<(), String> {
        runs.selection.among(&runs.added.properties()).map(drop)
    }

    fn keys() -> Summary {
        Summary::empty()
    }

    fn run(&mut self, seed: u64) -> Result<Summary, ReplayError> {
        self.folder.renew(self.tier)?;
        Ok(self.generate(seed, |setting, guide| {
            // What an added property sees of the model is real only if all of it is compared.
            let thorough = self.model.has_own_properties();
            let executed =
                Execution { setting, design: &self.real, steps: &guide.steps, seed, thorough }
                    .run(&self.folder);
            let replayed = executed.verdict(guide.violates);
            let mut summary = Summary { digest: executed.digest, ..executed.counts };
            summary.sometimes.extend(executed.findings.seen().map(|seen| (seen.into(), 1)));
            summary.sometimes.extend(guide.own.seen.iter().map(|&seen| (seen, 1)));
            summary.skipped.extend(guide.own.unknown.iter().map(|it| (it.property, 1)));
            if replayed != Replayed::Holds {
                summary.failures.push(Failure::new(seed, replayed, guide.trace()));
            }
            summary
        })?)
    }

    fn shrink(&mut self, failure: &Failure) -> Result<Trace, ReplayError> {
        match failure.replayed {
            Replayed::Violated(_) => Ok(failure.trace.shrunk_for(&self.model)?),
            // The shrinker runs the model alone, which cannot see a divergence.
            Replayed::Holds | Replayed::Diverged { .. } => Ok(failure.trace.clone()),
        }
    }

    fn story(failure: &Failure) -> Result<String, ReplayError> {
        Ok(match &failure.replayed {
            Replayed::Diverged { step, difference } => {
                format!("The worker diverged from the model at step {step}: {difference}\n")
            }
            Replayed::Holds | Replayed::Violated(_) => {
                Story::new(&failure.trace, &failure.trace.design())?.to_string()
            }
        })
    }
}
