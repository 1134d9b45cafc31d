//! A seed's steps, chosen in the model and then taken by the shipped code.

use fastrand::Rng;
use stackwright_model::internals::{Guide, Setting};
use stackwright_model::{Design, Flaw, Property, Story, Trace, TraceError};

use super::scenarios::{self, Content};
use super::workload::Workload;
use super::{Failure, Runs, Simulation, Summary};
use crate::ports::Folder;
use crate::replay::Execution;
use crate::{ReplayError, Replayed, Tier};

/// Generates a seed's steps in the model, and hands them to `then`.
fn generate<T>(
    seed: u64,
    flaws: &[Flaw],
    then: impl FnOnce(&Setting, &Guide<'_>) -> T,
) -> Result<T, TraceError> {
    let mut rng = Rng::with_seed(seed);
    let content = Content::new(&mut rng);
    let setting = Setting::new(
        scenarios::scenario(&mut rng, &content),
        Design::flawed(flaws.iter().copied()),
    );
    let watched: Option<Property> = match flaws {
        [only] => Some(only.property()),
        _ => None,
    };
    let mut guide = Guide::new(&setting, watched)?;
    Workload::new(rng, content, &setting, &mut guide).run();
    Ok(then(&setting, &guide))
}

/// The trace that a seed stands for, in a design with these flaws.
pub fn seeded_trace(seed: u64, flaws: &[Flaw]) -> Result<Trace, TraceError> {
    generate(seed, flaws, |_, guide| guide.trace())
}

/// Runs in which the shipped code is compared with the model at every step.
pub struct LockstepRuns {
    flaws: Vec<Flaw>,
    tier: Tier,
    folder: Folder,
}

impl Simulation for LockstepRuns {
    type Trace = Trace;

    fn new(runs: &Runs) -> Self {
        Self { flaws: runs.flaws.clone(), tier: runs.tier, folder: Folder::None }
    }

    fn keys() -> Summary {
        Summary::empty()
    }

    fn run(&mut self, seed: u64) -> Result<Summary, ReplayError> {
        self.folder.renew(self.tier)?;
        Ok(generate(seed, &self.flaws, |setting, guide| {
            let design = Design::flawed(self.flaws.iter().copied());
            let executed =
                Execution { setting, design: &design, steps: &guide.steps, seed, thorough: false }
                    .run(&self.folder);
            let replayed = executed.verdict(guide.violates);
            let mut summary = Summary { digest: executed.digest, ..executed.counts };
            summary.sometimes.extend(executed.findings.seen().map(|seen| (seen.into(), 1)));
            if replayed != Replayed::Holds {
                summary.failures.push(Failure::new(seed, replayed, guide.trace()));
            }
            summary
        })?)
    }

    fn shrink(&mut self, failure: &Failure) -> Result<Trace, ReplayError> {
        match failure.replayed {
            Replayed::Violated(_) => Ok(failure.trace.shrunk()?),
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
