//! The checks that a job has run, read from its journal.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use serde::Serialize;
use stackwright_core::{
    Answer, Checks, Host, Job, Millis, Request, Settings, Status, Verdict, batch, merge,
};
use stackwright_node::{Checking, CommitId, JobId, StoredJob};
use stackwright_store::{Happening, JournalEvent};

use crate::AnyForge;

/// For how long a local check may go on printing once its job has let it go.
const TIME_TO_STOP: Millis = 5000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Running,
    Passed,
    Failed,
    TimedOut,
    /// The job went on without its result.
    Stopped,
}

/// One run of the checks on one commit.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Check {
    job: JobId,
    /// Counts the job's checks, from 1.
    number: usize,
    pub(crate) commit: CommitId,
    attempt: u32,
    /// The job's branches that the commit holds. With none it is the base.
    branches: Vec<String>,
    pub(crate) result: Outcome,
    /// It did not pass, and a later check of the same commit did.
    flake: bool,
    pub(crate) started_at: Millis,
    pub(crate) ended_at: Option<Millis>,
    #[serde(serialize_with = "lossy")]
    pub(crate) log: Option<PathBuf>,
}

fn lossy<S: serde::Serializer>(path: &Option<PathBuf>, to: S) -> Result<S::Ok, S::Error> {
    path.as_deref().map(Path::to_string_lossy).serialize(to)
}

/// The run that a row waits for.
#[derive(PartialEq)]
pub(crate) struct Awaited {
    pub(crate) commit: CommitId,
    /// No earlier attempt counts.
    attempt: u32,
    branches: Vec<String>,
    settings: Settings,
}

pub(crate) fn awaited(job: &StoredJob, row: &Job<CommitId>) -> Option<Awaited> {
    let (candidate, (count, attempt), settings) = match row {
        Job::Batch(row) => match &row.phase {
            batch::Phase::Checking { trial, bisection, started: true } => {
                (&trial.candidate, bisection.probe(), row.settings)
            }
            _ => return None,
        },
        Job::Merge(row) => match &row.phase {
            merge::Phase::Checking { attempt, started: true } => {
                (&attempt.candidate, (1, row.reruns + 1), row.settings)
            }
            _ => return None,
        },
        Job::Restack(_) => return None,
    };
    let members = candidate.members.iter().take(count.into());
    let branches = members.filter_map(|it| job.spec.plan.branch(it.position)).map(Into::into);
    let (_, commit) = candidate.prefix(count.into());
    Some(Awaited { commit, attempt, branches: branches.collect(), settings })
}

impl Check {
    fn has_failed(&self) -> bool {
        matches!(self.result, Outcome::Failed | Outcome::TimedOut)
    }

    fn hear(&mut self, awaited: &Awaited, checks: &Checks, at: Option<Millis>) {
        if self.result != Outcome::Running {
            return;
        }
        self.attempt = checks.latest_attempt().max(awaited.attempt);
        // Only the local forge is known to cancel a run for no other reason.
        let was_killed = awaited.settings.host == Host::Atomic
            && checks.reports.last().is_some_and(|it| it.status == Status::Cancelled);
        self.result = match checks.verdict(awaited.attempt) {
            Verdict::Pending => return,
            Verdict::Green => Outcome::Passed,
            Verdict::Red if was_killed => Outcome::TimedOut,
            Verdict::Red => Outcome::Failed,
        };
        self.ended_at = at;
    }

    fn leave(&mut self, awaited: &Awaited, at: Millis) {
        if self.result == Outcome::Running {
            let is_late = at.saturating_sub(self.started_at) >= awaited.settings.check_deadline;
            self.result = if is_late { Outcome::TimedOut } else { Outcome::Stopped };
            self.ended_at = Some(at);
        }
    }

    /// The last log to be written before the check was over. A later one is another job's.
    fn find_log(&self, forge: &AnyForge, job: &StoredJob) -> Option<PathBuf> {
        let (forge, check) = (forge.local()?, job.spec.check.as_ref()?.check()?);
        let grace = if self.result == Outcome::Stopped { TIME_TO_STOP } else { 1 };
        let end =
            self.ended_at.map(|at| UNIX_EPOCH + Duration::from_millis(at.saturating_add(grace)));
        let dated = |log: PathBuf| Some((log.metadata().ok()?.modified().ok()?, log));
        let logs = forge.logs(check, self.commit, self.attempt).into_iter().filter_map(dated);
        logs.filter(|(written, _)| end.is_none_or(|end| *written <= end)).max().map(|(_, log)| log)
    }
}

/// A job's checks, in the order in which they began.
pub(crate) fn of(forge: &AnyForge, job: &StoredJob, journal: &[JournalEvent]) -> Vec<Check> {
    if job.is_unchecked() || job.spec.check == Some(Checking::Waived) {
        return Vec::new();
    }
    let (mut checks, mut current) = (Vec::<Check>::new(), None::<Awaited>);
    let mut asked = BTreeMap::new();
    for JournalEvent { at, pass, what, .. } in journal {
        let open = current.as_ref().zip(checks.last_mut());
        match what {
            Happening::Sent(Request::ReadChecks(commits)) => drop(asked.insert(pass, commits)),
            Happening::Answered(Answer::Checks(answers)) => {
                let commit = asked.remove(pass).and_then(|commits| commits.first());
                if let Some(((awaited, check), answer)) = open.zip(answers.first())
                    && commit == Some(&awaited.commit)
                {
                    check.hear(awaited, answer, Some(*at));
                }
            }
            Happening::Wrote { record, won: true, .. } => {
                let next = awaited(job, &record.row);
                if next == current {
                    continue;
                } else if let Some((awaited, check)) = open {
                    check.leave(awaited, *at);
                }
                checks.extend(next.as_ref().map(|next| Check {
                    job: job.id,
                    number: checks.len() + 1,
                    commit: next.commit,
                    attempt: next.attempt,
                    branches: next.branches.clone(),
                    result: Outcome::Running,
                    flake: false,
                    started_at: record.since,
                    ended_at: None,
                    log: None,
                }));
                current = next;
            }
            _ => {}
        }
    }
    // The journal leaves out the polls of a job that has long been waiting, as for its turn.
    if let Some((awaited, check)) = current.as_ref().zip(checks.last_mut())
        && let Some(reading) = forge.last_reading(&job.spec, awaited.commit)
    {
        check.hear(awaited, &reading, None);
    }
    checks.iter_mut().for_each(|check| check.log = check.find_log(forge, job));
    mark_flakes(checks.iter_mut());
    checks
}

/// Takes checks in the order in which they began.
pub(crate) fn mark_flakes<'a>(checks: impl DoubleEndedIterator<Item = &'a mut Check>) {
    let mut passed = Vec::new();
    for check in checks.rev() {
        check.flake = check.has_failed() && passed.contains(&check.commit);
        passed.extend((check.result == Outcome::Passed).then_some(check.commit));
    }
}
