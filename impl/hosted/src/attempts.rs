//! Attempts at a commit's checks, on forges that have no such notion.
//!
//! An attempt begins with a status of ours on the commit, unless nothing has been reported on it.
//! Any process can then tell from the forge's own records which attempt a report belongs to.

use std::collections::BTreeSet;

use stackwright_node::{CommitId, JobSpec, PortError, Staging};

use crate::api::Api;
use crate::api::reports::{CheckRun, CommitStatus};
use crate::required::Required;

const CONTEXT: &str = "stackwright/v1/attempt";
/// The only branches that are ours to delete and push again.
pub(crate) const STAGING: &str = stackwright_node::STAGING_BRANCHES;

/// What a job asked for: its nonce, and its own count of attempts.
type Ask = (u64, u32);

/// A status that marks an attempt. It is pending until CI has been asked to run.
struct Boundary<'a> {
    attempt: u32,
    /// Runs are numbered apart from statuses, so the status records the last run before it.
    last_run: u64,
    /// Version 0.1.0 did not say.
    ask: Option<Ask>,
    status: &'a CommitStatus,
}

fn describe(attempt: u32, last_run: u64, (job, asked): Ask) -> String {
    format!("Attempt {attempt}, after run {last_run}, for {job:016x}/{asked}")
}

impl<'a> Boundary<'a> {
    fn parse(status: &'a CommitStatus) -> Option<Self> {
        let text = status.description.as_deref().filter(|_| status.context == CONTEXT)?;
        let (attempt, rest) = text.strip_prefix("Attempt ")?.split_once(", after run ")?;
        let (last_run, ask) = rest.split_once(", for ").unwrap_or((rest, ""));
        let ask = ask.split_once('/').and_then(|(job, asked)| {
            Some((u64::from_str_radix(job, 16).ok()?, asked.parse().ok()?))
        });
        Some(Self { attempt: attempt.parse().ok()?, last_run: last_run.parse().ok()?, ask, status })
    }

    fn answers(&self, ask: Ask) -> bool {
        self.ask.map_or(self.attempt == ask.1, |own| own == ask)
    }
}

/// The attempts at one commit.
pub(crate) struct Attempts<'a>(Vec<Boundary<'a>>);

impl<'a> Attempts<'a> {
    pub(crate) fn among(statuses: &'a [CommitStatus]) -> Self {
        Self(statuses.iter().filter_map(Boundary::parse).collect())
    }

    fn highest(&self, has_begun: impl Fn(&Boundary<'_>) -> bool) -> u32 {
        self.0.iter().filter(|one| has_begun(one)).map(|one| one.attempt).fold(1, u32::max)
    }

    pub(crate) fn latest(&self) -> u32 {
        self.highest(|_| true)
    }

    /// The attempt with which the last job began. What came before was asked for by someone else.
    pub(crate) fn first_of_job(&self) -> u32 {
        self.highest(|boundary| boundary.ask.is_some_and(|(_, asked)| asked == 1))
    }

    /// The attempt of each of one context's statuses, which come oldest first.
    ///
    /// A result belongs to the run that is waiting for one. Runs are told apart by their links, and
    /// those that look alike are taken to end in order.
    pub(crate) fn of_statuses(&self, statuses: &[&CommitStatus]) -> Vec<u32> {
        let (mut running, mut attempts) = (Vec::<(u32, &str)>::new(), Vec::<u32>::new());
        for status in statuses {
            let now = self.highest(|boundary| boundary.status.id < status.id);
            let link = status.target_url.as_deref().unwrap_or_default();
            if status.state == "pending" {
                if !running.contains(&(now, link)) {
                    running.push((now, link));
                }
                attempts.push(now);
                continue;
            }
            let is_alike =
                |&(_, other): &(u32, &str)| other == link || other.is_empty() || link.is_empty();
            // A CI that posts only results may owe one to the attempt before. It takes two to eject.
            let is_owed = now > self.first_of_job()
                && !attempts.iter().any(|&earlier| earlier + 1 >= now)
                && matches!(status.state.as_str(), "failure" | "error");
            let attempt = match running.iter().position(is_alike) {
                Some(index) => running[index].0,
                None => now - u32::from(is_owed),
            };
            running.retain(|&(other, _)| other != attempt);
            attempts.push(attempt);
        }
        attempts
    }

    /// Actions makes a job's run only when its turn comes, so there the suite's first run decides.
    /// An App that is asked again may restart its old run. GitHub's times are in UTC and of one
    /// length, so they sort as text.
    pub(crate) fn of_run(&self, run: &CheckRun, all: &[CheckRun]) -> u32 {
        if run.repeatable_suite().is_none() && run.suite().is_some() {
            let first = all.iter().filter(|it| it.suite() == run.suite()).map(|it| it.id).min();
            return self.highest(|boundary| Some(boundary.last_run) < first);
        }
        self.highest(|boundary| {
            boundary.last_run < run.id
                || Some(&boundary.status.created_at) < run.started_at.as_ref()
        })
    }
}

/// Sets aside what a commit was told before this job staged it, as a head or as the base.
///
/// The push that follows starts CI, unless the staging branch is there already.
pub(crate) async fn set_aside(
    api: &Api,
    job: &JobSpec,
    required: &Required,
    staging: Staging<'_>,
) -> Result<(), PortError> {
    let Staging { branch, commit, attempt, .. } = staging;
    // Only these existed before the job built them.
    let is_old = commit == staging.base || staging.members.iter().any(|&(_, head)| head == commit);
    if attempt > 1 || !is_old {
        return Ok(());
    }
    begin(api, required, (branch, commit), (job.nonce, 1)).await
}

/// Makes CI run again on a commit that `branch` points at, unless this attempt has been started.
/// The push that put the branch there has started the first.
pub(crate) async fn start(
    api: &Api,
    job: &JobSpec,
    branch: &str,
    commit: CommitId,
    attempt: u32,
) -> Result<(), PortError> {
    match attempt {
        ..=1 => Ok(()),
        _ if !branch.starts_with(STAGING) => {
            Err(PortError::new(format!("cannot run the checks of {branch} again")))
        }
        _ => match Required::read(api, job.plan.base()).await? {
            Some(required) => begin(api, &required, (branch, commit), (job.nonce, attempt)).await,
            None => Ok(()),
        },
    }
}

async fn begin(
    api: &Api,
    required: &Required,
    (branch, commit): (&str, CommitId),
    ask: Ask,
) -> Result<(), PortError> {
    let statuses = api.statuses(commit).await?;
    let attempts = Attempts::among(&statuses);
    let marks = || attempts.0.iter().filter(|boundary| boundary.answers(ask));
    if marks().any(|mark| mark.status.state == "success") {
        return Ok(());
    }
    let runs = api.check_runs(commit).await?;
    let next =
        (attempts.latest().saturating_add(1).max(ask.1), runs.last().map_or(0, |run| run.id));
    let begun = marks().next().map(|mark| (mark.attempt, mark.last_run));
    let (attempt, last_run) = begun.unwrap_or(next);
    let description = describe(attempt, last_run, ask);
    // A crash between the two statuses makes CI run once too often, never once too few.
    if begun.is_none() {
        api.post_status(commit, CONTEXT, "pending", &description).await?;
    }
    // The branch is read after the mark, since an ended job's late push may put it there at any time.
    if !request_again(api, required, &statuses, &runs).await?
        && (ask.1 > 1 || api.branch(branch).await?.is_some_and(|it| it.tip == commit))
    {
        api.push_again(branch, commit).await?;
    }
    api.post_status(commit, CONTEXT, "success", &description).await
}

/// Asks the Apps behind the required checks to run again, and says whether that covers them all.
async fn request_again(
    api: &Api,
    required: &Required,
    statuses: &[CommitStatus],
    runs: &[CheckRun],
) -> Result<bool, PortError> {
    let (mut suites, mut covered) = (BTreeSet::new(), true);
    for check in required.on_staging() {
        let own: Vec<_> = runs.iter().filter(|run| check.is_met_by(run)).collect();
        suites.extend(own.iter().filter_map(|run| run.repeatable_suite()));
        covered &= !own.is_empty()
            && own.iter().all(|run| run.repeatable_suite().is_some())
            && !statuses.iter().any(|status| check.is_named(&status.context));
    }
    for suite in suites {
        covered &= api.request_again(suite).await?;
    }
    Ok(covered)
}
