//! Replays a trace on a real repository.

mod cluster;
mod commits;
mod comparison;
mod lockstep;
mod others;
mod recorded;
mod witness;

use std::hash::Hasher;
use std::io;
use std::path::{Path, PathBuf};

use madsim::runtime::Runtime;
use stackwright_core::{Job, Protocol};
use stackwright_model::internals::{Branch, Findings, Report, Setting, World};
use stackwright_model::{Action, Commit, Design, Property, Trace, TraceError, View};
use stackwright_node::{CommitId, PortError};

use crate::Summary;
use crate::ports::{Folder, SimPorts, Tier};
use lockstep::Lockstep;

fn diverged(difference: impl Into<String>) -> PortError {
    PortError::new(difference.into())
}

/// What a replay came to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Replayed {
    /// The worker did what the model did, and every property held.
    Holds,
    /// The worker did what the model did, and the real repository shows this property broken.
    Violated(Property),
    /// The worker and the model disagree, so one of them is wrong.
    Diverged {
        /// The step, counted from 1. At 0 they disagree from the start.
        step: usize,
        /// How they disagree.
        difference: String,
    },
}

/// Why a replay could not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReplayError {
    /// The trace is not valid.
    #[error(transparent)]
    Trace(#[from] TraceError),
    /// The folder to keep the repository in has something in it.
    #[error("{} is not empty, so nothing was written to it", .0.display())]
    NotEmpty(PathBuf),
    /// The runs cannot judge what they were asked to.
    #[error("{0}")]
    Unjudged(String),
    /// There is nowhere to put the repository.
    #[error("cannot make a repository in {}: {cause}", .folder.display())]
    Folder {
        /// Where it was to go.
        folder: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
}

/// A replay of one trace: the shipped worker under madsim, compared with the model after every step.
#[derive(Debug)]
pub struct Replay<'a> {
    trace: &'a Trace,
    model: Design,
    real: Design<CommitId>,
    tier: Tier,
    keep: Option<&'a Path>,
}

impl<'a> Replay<'a> {
    /// A replay on disk, of the design that the trace names.
    pub fn new(trace: &'a Trace) -> Self {
        Self { trace, model: trace.design(), real: trace.design(), tier: Tier::Disk, keep: None }
    }

    /// Replays a protocol of your own, as in [`Design::new`].
    pub fn protocol<P>(self, protocol: P) -> Self
    where
        P: Protocol<Commit, Row = Job<Commit>>
            + Protocol<CommitId, Row = Job<CommitId>>
            + Clone
            + Send
            + Sync
            + 'static,
    {
        let model = Design::new(protocol.clone()).properties_of(&self.model);
        Self { model, real: Design::new(protocol), ..self }
    }

    /// Adds a property without a name, as in [`Design::always`].
    pub fn always(self, holds: impl Fn(&dyn View) -> bool + Send + Sync + 'static) -> Self {
        Self { model: self.model.always(holds), ..self }
    }

    /// Adds the properties that were added to this design.
    pub fn properties_of(self, design: &Design) -> Self {
        Self { model: self.model.properties_of(design), ..self }
    }

    /// Chooses where the repository lives.
    pub fn tier(self, tier: Tier) -> Self {
        Self { tier, ..self }
    }

    /// Leaves the repository at `repo.git` in this folder, which must be empty or not exist.
    pub fn keep(self, folder: &'a Path) -> Self {
        Self { keep: Some(folder), tier: Tier::Disk, ..self }
    }

    /// Runs the replay, up to the violation if there is one.
    pub fn run(&self) -> Result<Replayed, ReplayError> {
        if let Some(report) = self.trace.report() {
            Report::admit(&self.model)?;
            return Self::report(report, self.tier, self.keep);
        }
        let rehearsal = self.trace.rehearse(&self.model)?;
        let folder = Folder::new(self.tier, self.keep)?;
        let execution = Execution {
            setting: &rehearsal.setting,
            design: &self.real,
            steps: &rehearsal.steps,
            seed: 0,
            thorough: true,
        };
        Ok(execution.run(&folder).verdict(rehearsal.violates))
    }
}

/// Steps that the model can take, to be taken for real.
pub(crate) struct Execution<'a> {
    pub(crate) setting: &'a Setting,
    pub(crate) design: &'a Design<CommitId>,
    pub(crate) steps: &'a [Action<Branch>],
    pub(crate) seed: u64,
    pub(crate) thorough: bool,
}

/// What the steps did for real.
#[derive(Default)]
pub(crate) struct Executed {
    pub(crate) findings: Findings,
    pub(crate) digest: u64,
    pub(crate) counts: Summary,
    /// The step, and the difference.
    divergence: Option<(usize, String)>,
}

impl Executed {
    /// Both judges have agreed on each step's findings. A loop, a standstill, an unmet expectation and
    /// what an added property saw are real because everything matched the model all the way.
    pub(crate) fn verdict(&self, expected: Option<Property>) -> Replayed {
        match (self.divergence.clone(), expected) {
            (Some((step, difference)), _) => Replayed::Diverged { step, difference },
            (None, Some(property))
                if property.is_own()
                    || matches!(property, Property::ComesToRest | Property::AsExpected) =>
            {
                Replayed::Violated(property)
            }
            (None, expected) => expected
                .filter(|&property| self.findings.breaks(property))
                .map_or(Replayed::Holds, Replayed::Violated),
        }
    }
}

impl Execution<'_> {
    pub(crate) fn run(&self, folder: &Folder) -> Executed {
        let (mut executed, mut taken) = (Executed::default(), 0);
        // madsim keeps its state in thread-locals, so a run repeats exactly only on a fresh thread.
        let result = std::thread::scope(|scope| {
            let simulation = || {
                Runtime::with_seed_and_config(self.seed, madsim::Config::default())
                    .block_on(self.perform(folder, &mut executed, &mut taken))
            };
            scope.spawn(simulation).join().unwrap_or_else(|_| Err(diverged("the worker panicked")))
        });
        executed.divergence = result.err().map(|difference| (taken, difference.to_string()));
        executed
    }

    async fn perform(
        &self,
        folder: &Folder,
        executed: &mut Executed,
        taken: &mut usize,
    ) -> Result<(), PortError> {
        let setting = self.setting;
        let sim = SimPorts::new(
            &setting.scenario,
            folder.git_dir(),
            setting.design.excludes_across_kinds(),
        )?;
        let mut lockstep = Lockstep::new(
            setting,
            World::new(setting).map_err(diverged)?,
            sim,
            self.design,
            self.thorough,
        )
        .await?;
        for step in self.steps {
            *taken += 1;
            executed.findings |= lockstep.step(step, &mut executed.counts).await?;
        }
        lockstep.compare_everything()?;
        lockstep.cluster.stop().await;
        executed.digest = lockstep.digest.finish();
        Ok(())
    }
}
