//! Runs of checks, and the time that they take.

use stackwright_core::batch::{self, Batch};
use stackwright_core::merge::{self, Merge};
use stackwright_core::{Checks, Job, Millis, Report, Status, restack};

use super::{Refusal, Setting, Turn, World, require};
use crate::Branch;
use crate::action::{Action, Conclusion};
use crate::content::Fitness;
use crate::graph::Commit;
use crate::scenario::CHECK_DEADLINE;

/// One attempt at the required checks of one commit.
#[derive(Clone, Copy, Debug, Hash)]
pub struct CheckRun {
    /// The commit.
    pub commit: Commit,
    /// Counts from 1.
    pub attempt: u32,
    /// The branch that the commit ends with, by which steps name the run.
    pub(crate) subject: Branch,
    /// Whether a landing waits for it. A restack only needs its checks to end.
    pub(crate) gates: bool,
    /// How many checks have concluded, all with `status`.
    pub concluded: u16,
    /// What those say.
    pub status: Status,
    repeated: bool,
    /// The most required checks that it has passed.
    pub(super) passed: u16,
    /// Whether a green tree failed, was cancelled or was too slow.
    pub flaked: bool,
}

impl World {
    pub(super) fn checks(&self, commit: Commit) -> Checks {
        let required = self.forge.required;
        let runs = self.forge.runs.iter().filter(|run| run.commit == commit);
        let reports = runs.clone().chain(runs.filter(|run| run.repeated)).flat_map(|run| {
            (0..required).map(|check| {
                let status = if check < run.concluded { run.status } else { Status::Running };
                Report { check, attempt: run.attempt, status }
            })
        });
        Checks { required, reports: reports.collect() }
    }

    pub(super) fn flakes(&self, commit: Commit) -> usize {
        self.forge.runs.iter().filter(|run| run.commit == commit && run.flaked).count()
    }

    /// The runs that are going to conclude, each with its index.
    pub(crate) fn running<'a>(
        &'a self,
        setting: &'a Setting,
    ) -> impl DoubleEndedIterator<Item = (usize, &'a CheckRun)> {
        let running = self
            .forge
            .runs
            .iter()
            .enumerate()
            .filter(|(_, run)| run.concluded < self.forge.required);
        running.filter(|(_, run)| setting.graph.node(run.commit).fitness != Fitness::Hangs)
    }

    /// The index of the run that a `report` step names.
    pub fn find_running(
        &self,
        setting: &Setting,
        branch: Branch,
        attempt: u32,
        nth: u8,
    ) -> Option<usize> {
        let mut named = self
            .running(setting)
            .filter(|(_, run)| (run.subject, run.attempt) == (branch, attempt));
        named.nth_back(nth.into()).map(|(index, _)| index)
    }

    /// The index of the run that a `repeat` step names.
    pub fn find_concluded(&self, branch: Branch, attempt: u32) -> Option<usize> {
        self.forge.runs.iter().rposition(|run| {
            (run.subject, run.attempt) == (branch, attempt) && run.concluded > 0 && !run.repeated
        })
    }

    /// The step that concludes each running run with `result`.
    pub fn reports<'a>(
        &'a self,
        setting: &'a Setting,
        result: Conclusion,
    ) -> impl Iterator<Item = (&'a CheckRun, Action<Branch>)> {
        self.running(setting).map(move |(index, run)| {
            let twins = self.running(setting).filter(|(at, other)| {
                *at > index && (other.subject, other.attempt) == (run.subject, run.attempt)
            });
            (
                run,
                Action::Report {
                    branch: run.subject,
                    attempt: run.attempt,
                    nth: twins.count() as u8,
                    result,
                },
            )
        })
    }

    /// Whether a job is polling this run's commit. The hardened design reads no other result, so
    /// for it any other may as well come later.
    pub(crate) fn is_awaited(&self, setting: &Setting, run: &CheckRun) -> bool {
        !setting.shortcuts
            || self.active_jobs().any(|(_, job)| match &*job.record.row {
                Job::Restack(row) => matches!(row.phase, restack::Phase::WaitingForChecks(_)),
                Job::Merge(Merge {
                    phase: merge::Phase::Checking { attempt, started: true },
                    ..
                }) => attempt.candidate.commit() == run.commit,
                Job::Batch(Batch {
                    phase: batch::Phase::Checking { trial, bisection, started: true },
                    ..
                }) => trial.candidate.prefix(bisection.probe().0.into()).1 == run.commit,
                Job::Merge(_) | Job::Batch(_) => false,
            })
    }

    pub(crate) fn awaited_reports<'a>(
        &'a self,
        setting: &'a Setting,
        result: Conclusion,
    ) -> impl Iterator<Item = Action<Branch>> {
        self.reports(setting, result)
            .filter(|(run, _)| self.is_awaited(setting, run))
            .map(|(_, report)| report)
    }

    /// The step that repeats each result.
    pub fn repeats<'a>(&'a self, setting: &'a Setting) -> impl Iterator<Item = Action<Branch>> {
        let concluded = self
            .forge
            .runs
            .iter()
            .filter(|run| run.concluded > 0 && !run.repeated && self.is_awaited(setting, run));
        concluded.map(|run| Action::Repeat { branch: run.subject, attempt: run.attempt })
    }
}

impl Turn<'_> {
    pub(super) fn start_run(&mut self, subject: Branch, commit: Commit, attempt: u32, gates: bool) {
        if !self.world.forge.runs.iter().any(|run| (run.commit, run.attempt) == (commit, attempt)) {
            let status = Status::Running;
            let run = CheckRun {
                commit,
                attempt,
                subject,
                gates,
                concluded: 0,
                status,
                repeated: false,
                passed: 0,
                flaked: false,
            };
            self.world.forge.edit().runs.push(run);
        }
    }

    pub(super) fn report(
        &mut self,
        branch: Branch,
        attempt: u32,
        nth: u8,
        result: Conclusion,
    ) -> Result<(), Refusal> {
        let index = self
            .world
            .find_running(self.setting, branch, attempt, nth)
            .ok_or("no such checks are going to conclude")?;
        let green =
            self.setting.graph.node(self.world.forge.runs[index].commit).fitness == Fitness::Green;
        let status = match (result, green) {
            (Conclusion::Deserved, true) => Status::Passed,
            (Conclusion::Deserved, false) | (Conclusion::Flake, true) => Status::Failed,
            (Conclusion::Cancelled, true) => Status::Cancelled,
            (Conclusion::Flake | Conclusion::Cancelled, false) => {
                return Err("only a green tree can flake");
            }
        };
        let forge = self.world.forge.edit();
        let run = &mut forge.runs[index];
        (run.concluded, run.status) = (forge.required, status);
        if status == Status::Passed {
            run.passed = forge.required;
        }
        run.flaked |= result != Conclusion::Deserved;
        Ok(())
    }

    pub(super) fn repeat(&mut self, branch: Branch, attempt: u32) -> Result<(), Refusal> {
        let index =
            self.world.find_concluded(branch, attempt).ok_or("no such result is left to repeat")?;
        self.world.forge.edit().runs[index].repeated = true;
        Ok(())
    }

    pub(super) fn require_check(&mut self) -> Result<(), Refusal> {
        require(self.world.forge.required < 100, "the limit is 100 required checks")?;
        self.world.forge.edit().required += 1;
        Ok(())
    }

    pub(super) fn wait(&mut self, seconds: u32) -> Result<(), Refusal> {
        let duration = Millis::from(seconds) * 1000;
        require(duration <= 2 * CHECK_DEADLINE, "the limit is 60 days")?;
        self.world.now += duration;
        if duration >= CHECK_DEADLINE {
            // To the queue, a green tree whose checks are this slow is a flake like any other.
            let slow = self
                .world
                .running(self.setting)
                .filter(|(_, run)| self.setting.graph.node(run.commit).fitness == Fitness::Green);
            for index in slow.map(|(index, _)| index).collect::<Vec<_>>() {
                self.world.forge.edit().runs[index].flaked = true;
            }
        }
        Ok(())
    }
}
