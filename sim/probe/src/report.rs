//! What a probe found.

use crate::Case;

/// What a probe found. The command passes if nothing is in `findings`, `undecided` or `untried`.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The branches that the reference run moved or deleted, by name.
    pub layers: Vec<String>,
    /// The reference run's steps that change a ref, in words. The first is step 1.
    pub steps: Vec<String>,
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
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// Set [`Probe::only`](crate::Probe::only) to this to see it again.
    pub case: Case,
    /// The fault and its result, in one line.
    pub story: String,
}

impl Report {
    /// How many kills tore the stack.
    pub fn torn(&self) -> usize {
        self.count(|case| matches!(case, Case::Torn(_)))
    }

    /// How many kills one re-run did not recover from.
    pub fn unrecovered(&self) -> usize {
        self.count(|case| matches!(case, Case::Unrecovered(_)))
    }

    /// How many accepted pushes were lost.
    pub fn lost_pushes(&self) -> usize {
        self.count(|case| matches!(case, Case::Lost { .. }))
    }

    fn count(&self, is_counted: fn(&Case) -> bool) -> usize {
        self.findings.iter().filter(|finding| is_counted(&finding.case)).count()
    }

    pub(crate) fn add(&mut self, trial: Self) {
        self.kill_points += trial.kill_points;
        self.pushes += trial.pushes;
        self.refused_pushes += trial.refused_pushes;
        self.findings.extend(trial.findings);
        self.undecided.extend(trial.undecided);
    }
}
