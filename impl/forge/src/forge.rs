//! The `Forge` port on a repository that has only branches.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use stackwright_core::{Checks, Millis, PullState, Report, Status};
use stackwright_git::refs::{LocalRefs, Location, RefError, Refs};
use stackwright_node::{
    CommitId, Forge, JobSpec, Notice, PortError, Pull, USUAL_TRUNKS, branch_ref,
};

use crate::error::Result;
use crate::ledger::{Ledger, Page};
use crate::runs::{Listener, Run, Runs};
use crate::{Check, Failure, ForgeError};

/// A repository's branches as a forge. Every branch counts as an open, approved pull request, and
/// whoever can write to the repository may do anything.
///
/// Checks run in the background, and their results are kept in the git directory for every process
/// to see. Dropping the last clone of a forge stops the runs that it started. A run that was
/// stopped or killed has no result, and the next process to ask for one runs it again.
#[derive(Clone)]
pub struct LocalForge {
    common_dir: PathBuf,
    ledger: Ledger,
    check: Option<Check>,
    listener: Option<Listener>,
    runs: Arc<Runs>,
}

impl LocalForge {
    /// The deadline for this forge's jobs: in effect none. The forge times each run itself, whereas
    /// a job's deadline would count the time that no process was alive to run it.
    pub const CHECK_DEADLINE: Millis = 100 * 365 * 24 * 3_600_000;

    /// With no check, nothing is required of a commit.
    pub fn new(location: &Location, check: Option<Check>) -> Self {
        let common_dir = location.common_dir().to_owned();
        let ledger = Ledger::of(&common_dir);
        Self { common_dir, ledger, check, listener: None, runs: Arc::default() }
    }

    /// The same forge with another check.
    pub fn with_check(&self, check: Option<Check>) -> Self {
        Self { check, ..self.clone() }
    }

    /// Calls `listener` whenever one of this forge's runs ends, which spares polling.
    pub fn on_result(self, listener: impl Fn() + Send + Sync + 'static) -> Self {
        Self { listener: Some(Arc::new(listener)), ..self }
    }

    /// The check.
    pub fn check(&self) -> Option<&Check> {
        self.check.as_ref()
    }

    /// Records that the job with this nonce must pass this forge's check, if it has one. Call it
    /// before the job is admitted.
    pub fn bind(&self, nonce: u64) -> Result<()> {
        self.check.as_ref().map_or(Ok(()), |check| self.ledger.bind(nonce, check))
    }

    /// The check that a job was [bound](Self::bind) to.
    pub fn bound(&self, job: &JobSpec) -> Result<Option<Check>> {
        self.ledger.bound(job.nonce)
    }

    /// The last run on a commit that did not pass, whatever its command.
    pub fn failure(&self, commit: CommitId) -> Option<Failure> {
        self.ledger.failure(commit)
    }

    /// Deletes the results, logs and bindings that are at least this old. A job that has not ended
    /// may need its own, so call it only when there is no such job.
    pub fn prune(&self, age: Duration) -> Result<()> {
        self.ledger.prune(age)
    }

    /// Stops this forge's runs on commits that their staging branches have left, as happens when a
    /// job is cancelled or rebuilt.
    pub fn stop_outdated_runs(&self) -> std::result::Result<(), RefError> {
        self.runs.keep_only(|branch, commit| {
            Ok(LocalRefs::open(&self.common_dir)?.read(&[branch_ref(branch)])? == [Some(commit)])
        })
    }

    /// Runs an attempt that has no result, unless a live process is running it.
    fn ensure_running(
        &self,
        check: &Check,
        page: &Page,
        commit: CommitId,
        attempt: u32,
    ) -> Result<()> {
        if page.attempts.statuses.get(&attempt) != Some(&Status::Running) {
            return Ok(());
        }
        let Some(claim) = page.claim(attempt)? else { return Ok(()) };
        let run = Run {
            check: check.clone(),
            ledger: self.ledger.clone(),
            common_dir: self.common_dir.clone(),
            branch: page.attempts.branch.clone(),
            commit,
            attempt,
            log: page.log(attempt),
        };
        self.runs.start(run, claim, self.listener.clone())
    }
}

type Answered<T> = std::result::Result<T, PortError>;

impl Forge for LocalForge {
    async fn may_rewrite(&self, _job: &JobSpec) -> Answered<bool> {
        Ok(true)
    }

    async fn may_merge(&self, job: &JobSpec) -> Answered<bool> {
        match (&self.check, self.bound(job)?) {
            // Not a refusal, which would end the job: a process that has a check can carry on.
            (None, Some(needed)) => Err(ForgeError::CheckNeeded(needed.command).into()),
            _ => Ok(true),
        }
    }

    async fn rules(&self, _base: &str) -> Answered<u64> {
        Ok(self.check.as_ref().map_or(0, Check::fingerprint))
    }

    async fn pulls(&self, branches: &[String]) -> Answered<Vec<Pull>> {
        let refs = LocalRefs::open(&self.common_dir)?;
        let names: Vec<_> = branches.iter().map(|branch| branch_ref(branch)).collect();
        let all_can_move = refs.check_work_trees(&names)?.is_none();
        let pull = |(branch, name): (&String, &[String])| {
            // A trunk, or a branch that someone is working on, lands and stays where it is.
            let is_trunk = USUAL_TRUNKS.contains(&branch.as_str()) || self.ledger.is_base(branch);
            let writable = !is_trunk && (all_can_move || refs.check_work_trees(name)?.is_none());
            Ok(Pull { state: PullState::Open, target: None, writable, queueable: true })
        };
        branches.iter().zip(names.chunks(1)).map(pull).collect()
    }

    async fn start_checks(
        &self,
        _base: &str,
        branch: &str,
        commit: CommitId,
        mut attempt: u32,
    ) -> Answered<()> {
        let Some(check) = &self.check else { return Ok(()) };
        let notice = self.ledger.last_notice()?;
        let mut page = self.ledger.page(check, commit)?;
        let before = page.attempts.clone();
        // Another job is asking. The machine may have been broken or mended since these results,
        // so they may neither doom a change nor vouch for a base.
        if before.branch != branch || before.after_notice != notice {
            // Numbers never go down: if this call is merely late, a job awaits the highest.
            attempt = page.attempts.statuses.keys().copied().fold(attempt, u32::max);
            page.attempts.statuses.retain(|_, status| *status == Status::Running);
            (page.attempts.branch, page.attempts.after_notice) = (branch.to_owned(), notice);
        }
        page.attempts.statuses.entry(attempt).or_insert(Status::Running);
        if page.attempts != before {
            page.save()?;
        }
        Ok(self.ensure_running(check, &page, commit, attempt)?)
    }

    async fn checks(&self, _base: &str, commit: CommitId) -> Answered<Checks> {
        let Some(check) = &self.check else {
            return Ok(Checks { required: 0, reports: Vec::new() });
        };
        self.runs.collect()?;
        if !self.ledger.has_page(check, commit) {
            return Ok(Checks { required: 1, reports: Vec::new() });
        }
        let page = self.ledger.page(check, commit)?;
        if let Some((&latest, _)) = page.attempts.statuses.last_key_value() {
            self.ensure_running(check, &page, commit, latest)?;
        }
        let report = |(&attempt, &status)| Report { check: 0, attempt, status };
        Ok(Checks { required: 1, reports: page.attempts.statuses.iter().map(report).collect() })
    }

    async fn notify(&self, notice: Notice<'_>) -> Answered<()> {
        self.ledger.note_base(notice.base)?;
        Ok(self.ledger.set_last_notice(notice.key)?)
    }
}
