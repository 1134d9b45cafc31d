//! The `Forge` port on a repository that has only branches.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use stackwright_core::restack::Rewrite;
use stackwright_core::{Checks, Millis, Plan, PullState, Status};
use stackwright_git::refs::{LocalRefs, Location, Refs};
use stackwright_node::{
    Check, Checking, CommitId, Forge, JobSpec, Notice, PortError, Pull, branch_ref,
};

use crate::cache::Cache;
use crate::check::fingerprint;
use crate::error::Result;
use crate::ledger::{Ledger, Page};
use crate::run::Run;
use crate::runs::{Listener, Runs};
use crate::{Failure, ForgeError, QueueTurn, hooks};

/// How long the results and logs of checks are kept.
const KEEP_RESULTS: Duration = Duration::from_secs(30 * 24 * 3600);

/// A repository's branches as a forge. Every branch counts as an open, approved pull request, and
/// whoever can write to the repository may do anything.
///
/// Checks run in the background, and their results are kept in the git directory for every process
/// to see. Dropping the last clone of a forge stops the runs that it started. A run that was
/// stopped or killed has no result, and the next process to ask for one runs it again.
#[derive(Clone)]
pub struct LocalForge {
    location: Arc<Location>,
    refs: Arc<OnceLock<LocalRefs>>,
    cache: Cache,
    ledger: Ledger,
    hidden: Vec<String>,
    listener: Option<Listener>,
    runs: Arc<Runs>,
}

impl LocalForge {
    /// The deadline for this forge's jobs: in effect none. The forge times each run itself, whereas
    /// a job's deadline would count the time that no process was alive to run it.
    pub const CHECK_DEADLINE: Millis = 100 * 365 * 24 * 3_600_000;

    /// It judges each job by that job's own check.
    pub fn new(location: &Location) -> Self {
        Self {
            location: Arc::new(location.clone()),
            refs: Arc::default(),
            cache: Cache(dirs::cache_dir()),
            ledger: Ledger::of(location),
            hidden: Vec::new(),
            listener: None,
            runs: Arc::default(),
        }
    }

    /// Keeps its checkouts under this folder, in place of the user's cache folder.
    pub fn caching_in(self, folder: PathBuf) -> Self {
        Self { cache: Cache(Some(folder)), ..self }
    }

    /// Keeps these variables from every check, on top of those that the check itself hides.
    pub fn hiding(mut self, names: impl IntoIterator<Item = String>) -> Self {
        self.hidden.extend(names);
        self
    }

    /// Calls `listener` whenever one of this forge's runs ends, which spares polling.
    pub fn on_result(self, listener: impl Fn() + Send + Sync + 'static) -> Self {
        Self { listener: Some(Arc::new(listener)), ..self }
    }

    /// Takes the right to run the queue. Processes with the same command share it, as do those
    /// that waive the check. While one of them lives, any other gets [`ForgeError::CheckDiffers`].
    pub fn take_queue(&self, checking: &Checking) -> Result<QueueTurn> {
        QueueTurn::take(&self.ledger, checking)
    }

    /// The last run on a commit that did not pass, whatever its command.
    pub fn failure(&self, commit: CommitId) -> Option<Failure> {
        self.ledger.failure(commit)
    }

    /// What the latest run of a check on a commit has printed so far.
    pub fn log(&self, check: &Check, commit: CommitId) -> Option<PathBuf> {
        let page =
            self.ledger.has_page(check, commit).then(|| self.ledger.page(check, commit))?.ok()?;
        Some(page.log(*page.attempts.statuses.last_key_value()?.0)).filter(|log| log.exists())
    }

    /// The logs of an attempt at a check on a commit. Each job that ran it has left one.
    pub fn logs(&self, check: &Check, commit: CommitId, attempt: u32) -> Vec<PathBuf> {
        self.ledger.logs(check, commit, attempt).unwrap_or_default()
    }

    /// What the runs of a check on a commit have come to. Unlike [`Forge::checks`], it starts none.
    pub fn last_reading(&self, check: &Check, commit: CommitId) -> Option<Checks> {
        Some(self.ledger.attempts(check, commit).ok()??.checks())
    }

    fn refs(&self) -> Result<&LocalRefs> {
        if let Some(refs) = self.refs.get() {
            return Ok(refs);
        }
        let refs = LocalRefs::at(&self.location)?;
        Ok(self.refs.get_or_init(|| refs))
    }

    fn tip(&self, branch: &str) -> Result<Option<CommitId>> {
        Ok(self.refs()?.read(&[branch_ref(branch)])?.pop().flatten())
    }

    /// Runs an attempt that has no result, unless a live process is running it.
    fn ensure_running(
        &self,
        check: &Check,
        base: &str,
        page: &Page,
        commit: CommitId,
        attempt: u32,
    ) -> Result<()> {
        if page.attempts.statuses.get(&attempt) != Some(&Status::Running) {
            return Ok(());
        }
        let Some(claim) = page.claim(attempt)? else { return Ok(()) };
        let run = Run {
            check: Check { hidden: [&*check.hidden, &self.hidden].concat(), ..check.clone() },
            ledger: self.ledger.clone(),
            cache: self.cache.clone(),
            location: Location::clone(&self.location),
            base: base.to_owned(),
            base_tip: self.tip(base)?,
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

    async fn may_merge(&self, _job: &JobSpec) -> Answered<bool> {
        Ok(true)
    }

    async fn rules(&self, job: &JobSpec) -> Answered<u64> {
        // Not a refusal, which would end the job: it can carry on once it has been given a check.
        let checking = job.check.as_ref().ok_or(ForgeError::CheckNeeded)?;
        Ok(checking.check().map_or(0, fingerprint))
    }

    async fn pulls(&self, branches: &[String]) -> Answered<Vec<Pull>> {
        let refs = self.refs()?;
        let names: Vec<_> = branches.iter().map(|branch| branch_ref(branch)).collect();
        let all_can_move = refs.check_work_trees(&names)?.is_none();
        let pull = |name: &[String]| {
            // A branch that someone is working on lands and stays where it is.
            let writable = all_can_move || refs.check_work_trees(name)?.is_none();
            Ok(Pull {
                state: PullState::Open,
                target: None,
                writable,
                leads: false,
                is_asking: true,
                queueable: true,
            })
        };
        names.chunks(1).map(pull).collect()
    }

    async fn start_checks(
        &self,
        job: &JobSpec,
        branch: &str,
        commit: CommitId,
        mut attempt: u32,
    ) -> Answered<()> {
        let Some(check) = job.check.as_ref().and_then(Checking::check) else { return Ok(()) };
        let notice = self.ledger.last_notice()?;
        let mut page = self.ledger.page(check, commit)?;
        let before = page.attempts.clone();
        // Another job is asking. The machine may have been broken or mended since these results,
        // so they may neither doom a change nor vouch for a base.
        if before.branch != branch || before.after_notice != notice {
            // Numbers never go down: if this call is merely late, a job awaits the highest.
            attempt = page.attempts.statuses.keys().copied().fold(attempt, u32::max);
            self.runs.take_setback(check, commit);
            page.attempts.statuses.retain(|_, status| *status == Status::Running);
            (page.attempts.branch, page.attempts.after_notice) = (branch.to_owned(), notice);
        }
        page.attempts.statuses.entry(attempt).or_insert(Status::Running);
        if page.attempts != before {
            page.save()?;
        }
        Ok(self.ensure_running(check, job.plan.base(), &page, commit, attempt)?)
    }

    async fn checks(&self, job: &JobSpec, commit: CommitId) -> Answered<Checks> {
        let Some(check) = job.check.as_ref().and_then(Checking::check) else {
            return Ok(Checks { required: 0, reports: Vec::new() });
        };
        if !self.ledger.has_page(check, commit) {
            return Ok(Checks { required: 1, reports: Vec::new() });
        }
        let page = self.ledger.page(check, commit)?;
        if let Some((&latest, Status::Running)) = page.attempts.statuses.last_key_value() {
            let setback = self.runs.setback(check, commit);
            self.ensure_running(check, job.plan.base(), &page, commit, latest)?;
            if let Some(error) = setback {
                return Err(error.into());
            }
        }
        Ok(page.attempts.checks())
    }

    async fn notify(&self, notice: Notice<'_>) -> Answered<()> {
        Ok(self.ledger.set_last_notice(notice.key)?)
    }

    async fn before_rewrite(
        &self,
        plan: &Plan,
        rewrite: &Rewrite<CommitId>,
    ) -> Answered<Option<String>> {
        hooks::pre_rebase(&self.location, plan, rewrite)
    }

    async fn after_rewrite(&self, key: &str, rewrite: &Rewrite<CommitId>) {
        let _too_late_to_fail = hooks::post_rewrite(&self.location, &self.ledger, key, rewrite);
    }

    async fn after_moves(&self, key: &str, moves: &[(String, CommitId, CommitId)]) {
        let _too_late_to_fail = hooks::post_receive(&self.location, &self.ledger, key, moves);
    }

    /// Stops this forge's runs on commits that their staging branches have left, as happens when a
    /// job is cancelled or rebuilt.
    async fn sweep(&self) -> Answered<()> {
        Ok(self.runs.keep_only(|branch, commit| Ok(self.tip(branch)? == Some(commit)))?)
    }

    async fn tidy(&self, no_job_is_active: bool) -> Answered<()> {
        self.cache.prune();
        if no_job_is_active {
            self.ledger.prune(KEEP_RESULTS)?;
        }
        Ok(())
    }
}
