//! What a probe found.

use std::path::PathBuf;

use crate::account::Account;
use crate::case::Fault;
use crate::{Case, Property};

/// What a probe found. The command passes if nothing is in `findings`, `undecided` or `untried`,
/// and it has not `pushed_elsewhere`.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The branches that the reference run moved or deleted, by name.
    pub layers: Vec<String>,
    /// The reference run's steps, in words. The first is step 1. A queue has a run for each set
    /// of changes, and each step starts with its set and its number.
    pub steps: Vec<String>,
    /// The properties that were judged.
    pub properties: Vec<Property>,
    /// Whether the command was traced. If not, a local queue was struck only during its checks.
    pub traced: bool,
    /// Whether the command pushed, or may have, when only local branches were judged.
    pub pushed_elsewhere: bool,
    /// How many trials were run.
    pub trials: usize,
    /// How many of them raced a read of a local branch.
    pub raced_reads: usize,
    /// How many times the command was killed.
    pub kill_points: usize,
    /// How many racing pushes git accepted.
    pub pushes: usize,
    /// How many racing pushes a lock refused. These cannot be lost.
    pub refused_pushes: usize,
    /// The harm done, in the order of the steps.
    pub findings: Vec<Finding>,
    /// Cases with no answer: the command did not reach the step this time, or it hung.
    pub undecided: Vec<Finding>,
    /// How many trials were left out because the caller stopped the probe.
    pub untried: usize,
}

/// What happened in one case.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// Set [`Probe::only`](crate::Probe::only) to this to see it again.
    pub case: Case,
    /// The fault and its result, in one line.
    pub story: String,
    /// The same at length. It is empty for a case that is undecided.
    pub account: Account,
    /// Where its trial was left, if [`Probe::keep`](crate::Probe::keep) is set.
    pub kept: Option<PathBuf>,
}

/// The same harm is the same finding, though its commits' ids may differ.
impl PartialEq for Finding {
    fn eq(&self, other: &Self) -> bool {
        (&self.case, &self.story) == (&other.case, &other.story)
    }
}

impl Eq for Finding {}

impl Report {
    /// How many trials tore the stack.
    pub fn torn(&self) -> usize {
        self.count(Property::NoHalfPublish)
    }

    /// How many faults one re-run did not recover from.
    pub fn unrecovered(&self) -> usize {
        self.count(Property::RerunRecovers)
    }

    /// How many accepted pushes were lost.
    pub fn lost_pushes(&self) -> usize {
        self.count(Property::NoLostPush)
    }

    /// How many findings a property has.
    pub fn count(&self, property: Property) -> usize {
        self.findings.iter().filter(|finding| finding.case.property == property).count()
    }

    pub(crate) fn add(&mut self, trial: Self) {
        self.kill_points += trial.kill_points;
        self.pushes += trial.pushes;
        self.refused_pushes += trial.refused_pushes;
        self.trials += trial.trials;
        self.raced_reads += trial.raced_reads;
        self.pushed_elsewhere |= trial.pushed_elsewhere;
        // What a queue does wrong when it is left alone, it does under most faults too.
        for finding in trial.findings {
            let alone = Case { fault: Fault::Alone, ..finding.case.clone() };
            if !self.findings.iter().any(|it| it.case == alone) {
                self.findings.push(finding);
            }
        }
        self.undecided.extend(trial.undecided);
    }
}
