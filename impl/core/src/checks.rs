//! The verdict on a commit, from what its required checks reported.

use serde::{Deserialize, Serialize};

/// What the required checks have reported on one commit.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Checks {
    /// How many checks are required.
    pub required: u16,
    /// Every report, in any order, repeats included.
    pub reports: Vec<Report>,
}

/// One report of one required check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Report {
    /// Which required check, counted from 0.
    pub check: u16,
    /// Which attempt at this commit, counted from 1.
    pub attempt: u32,
    /// What it said.
    pub status: Status,
}

/// What a check said.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It has not concluded.
    Running,
    /// It passed.
    Passed,
    /// It failed.
    Failed,
    /// It ended without a result, which never counts as passing.
    Cancelled,
}

/// What a commit's checks add up to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// None has failed, and one is running or has not reported.
    Pending,
    /// Every required check passed.
    Green,
    /// A required check did not pass.
    Red,
}

impl Checks {
    /// Judges each check by its latest attempt. Attempts before `earliest` do not count.
    pub fn verdict(&self, earliest: u32) -> Verdict {
        let mut verdict = Verdict::Green;
        for check in 0..self.required {
            let own = || self.reports.iter().filter(|r| r.check == check && r.attempt >= earliest);
            let Some(latest) = own().map(|report| report.attempt).max() else {
                verdict = Verdict::Pending;
                continue;
            };
            // A forge can hold two reports under one name, and then both must pass.
            for report in own().filter(|report| report.attempt == latest) {
                match report.status {
                    Status::Passed => {}
                    Status::Running => verdict = Verdict::Pending,
                    Status::Failed | Status::Cancelled => return Verdict::Red,
                }
            }
        }
        verdict
    }

    /// The highest attempt that has reported, or 0.
    pub fn latest_attempt(&self) -> u32 {
        self.reports.iter().map(|report| report.attempt).max().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::Status::*;
    use super::*;

    fn two_required(reports: &[(u16, u32, Status)]) -> Checks {
        let reports =
            reports.iter().map(|&(check, attempt, status)| Report { check, attempt, status });
        Checks { required: 2, reports: reports.collect() }
    }

    #[test]
    fn a_missing_or_cancelled_check_never_passes() {
        assert_eq!(two_required(&[(0, 1, Passed)]).verdict(1), Verdict::Pending);
        assert_eq!(two_required(&[(0, 1, Passed), (1, 1, Cancelled)]).verdict(1), Verdict::Red);
    }

    #[test]
    fn a_late_or_repeated_report_of_an_old_attempt_changes_nothing() {
        let checks =
            two_required(&[(0, 2, Passed), (1, 2, Passed), (0, 1, Failed), (0, 1, Failed)]);
        assert_eq!(checks.verdict(1), Verdict::Green);
        assert_eq!(checks.verdict(3), Verdict::Pending);
    }

    #[test]
    fn two_reports_under_one_name_must_both_pass() {
        let checks = two_required(&[(0, 1, Passed), (1, 1, Passed), (1, 1, Failed)]);
        assert_eq!(checks.verdict(1), Verdict::Red);
    }
}
