//! Attempts at a commit's checks, on forges that have no such notion.
//!
//! Every attempt after the first begins with a status of ours on the commit. What is reported after
//! that status belongs to the attempt, so any process can tell attempts apart, at any time.

use std::collections::BTreeSet;

use stackwright_core::Verdict;
use stackwright_node::{CommitId, PortError};

use crate::api::Api;
use crate::api::reports::{CheckRun, CommitStatus};
use crate::checks::{self, Required};

const CONTEXT: &str = "stackwright/v1/attempt";
/// The only branches that are ours to delete and push again.
const STAGING: &str = "mq/staging/";

/// A status that marks an attempt. It is pending until CI has been asked to run.
struct Boundary<'a> {
    attempt: u32,
    /// Runs are numbered apart from statuses, so the status records the last run before it.
    last_run: u64,
    status: &'a CommitStatus,
}

fn describe(attempt: u32, last_run: u64) -> String {
    format!("Attempt {attempt}, after run {last_run}")
}

impl<'a> Boundary<'a> {
    fn parse(status: &'a CommitStatus) -> Option<Self> {
        let text = status.description.as_deref().filter(|_| status.context == CONTEXT)?;
        let (attempt, last_run) = text.strip_prefix("Attempt ")?.split_once(", after run ")?;
        Some(Self { attempt: attempt.parse().ok()?, last_run: last_run.parse().ok()?, status })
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

    pub(crate) fn of_status(&self, status: &CommitStatus) -> u32 {
        self.highest(|boundary| boundary.status.id < status.id)
    }

    /// An App that is asked again may restart its old run. GitHub's times are in UTC and of one
    /// length, so they sort as text.
    pub(crate) fn of_run(&self, run: &CheckRun) -> u32 {
        self.highest(|boundary| {
            boundary.last_run < run.id
                || Some(&boundary.status.created_at) < run.started_at.as_ref()
        })
    }
}

/// Makes CI run again on a commit that `branch` points at, unless this attempt has been started.
pub(crate) fn start(
    api: &Api,
    base: &str,
    branch: &str,
    commit: CommitId,
    mut attempt: u32,
) -> Result<(), PortError> {
    if attempt <= 1 {
        // The push that put the branch there has started the first. But the base has the result
        // that it landed with, which would let a CI that has broken since blame every change.
        let is_base =
            branch.starts_with(STAGING) && api.branch(base)?.is_some_and(|base| base.tip == commit);
        let earlier = is_base.then(|| checks::read(api, base, commit)).transpose()?;
        match earlier.filter(|earlier| earlier.verdict(1) != Verdict::Pending) {
            Some(earlier) => attempt = earlier.latest_attempt().max(1).saturating_add(1),
            None => return Ok(()),
        }
    }
    let statuses = api.statuses(commit)?;
    let attempts = Attempts::among(&statuses);
    let marks = || attempts.0.iter().filter(|boundary| boundary.attempt == attempt);
    if attempts.latest() > attempt || marks().any(|mark| mark.status.state == "success") {
        return Ok(());
    }
    let runs = api.check_runs(commit)?;
    let begun = marks().next().map(|mark| mark.last_run);
    let description = describe(attempt, begun.or(runs.last().map(|run| run.id)).unwrap_or(0));
    // A crash between the two statuses makes CI run once too often, never once too few.
    if begun.is_none() {
        api.post_status(commit, CONTEXT, "pending", &description)?;
    }
    if !request_again(api, base, &statuses, &runs)? {
        if !branch.starts_with(STAGING) {
            return Err(PortError::new(format!("cannot run the checks of {branch} again")));
        }
        api.push_again(branch, commit)?;
    }
    api.post_status(commit, CONTEXT, "success", &description)
}

/// Asks the Apps behind the required checks to run again, and says whether that covers them all.
fn request_again(
    api: &Api,
    base: &str,
    statuses: &[CommitStatus],
    runs: &[CheckRun],
) -> Result<bool, PortError> {
    let (mut suites, mut covered) = (BTreeSet::new(), true);
    for check in Required::of(api, base)?.iter().flat_map(Required::checks) {
        let own: Vec<_> = runs.iter().filter(|run| check.is_met_by(run)).collect();
        suites.extend(own.iter().filter_map(|run| run.repeatable_suite()));
        covered &= !own.is_empty()
            && own.iter().all(|run| run.repeatable_suite().is_some())
            && !statuses.iter().any(|status| check.is_named(&status.context));
    }
    for suite in suites {
        covered &= api.request_again(suite)?;
    }
    Ok(covered)
}
