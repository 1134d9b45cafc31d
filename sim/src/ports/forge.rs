//! A forge in memory. It passes the same contract suite as the real ones.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use stackwright_core::{Checks, EntryResult, PullState, Report, Status};
use stackwright_model::Scenario;
use stackwright_node::{CommitId, Forge, JobSpec, Notice, PortError, Pull};

/// One attempt at a commit's checks.
#[derive(Debug)]
pub(crate) struct CheckRun {
    pub(crate) commit: CommitId,
    pub(crate) attempt: u32,
    /// What each check that has concluded said.
    pub(crate) results: Vec<Status>,
    pub(crate) repeated: bool,
}

#[derive(Debug)]
pub(crate) struct ForgeState {
    pub(crate) pulls: BTreeMap<String, Pull>,
    pub(crate) authorized: bool,
    pub(crate) required: u16,
    pub(crate) runs: Vec<CheckRun>,
    /// The branch and the key of each notice that was given.
    pub(crate) comments: BTreeSet<(String, String)>,
}

#[derive(Clone, Debug)]
pub(crate) struct SimForge {
    pub(crate) state: Rc<RefCell<ForgeState>>,
    pub(crate) limited: Cell<bool>,
}

impl ForgeState {
    pub(crate) fn pull(&mut self, branch: &str) -> Result<&mut Pull, PortError> {
        self.pulls
            .get_mut(branch)
            .ok_or_else(|| PortError::new(format!("{branch} has no pull request")))
    }
}

impl SimForge {
    pub(crate) fn new(scenario: &Scenario) -> Self {
        let pull = |spec: &stackwright_model::BranchSpec| {
            (
                spec.name.clone(),
                Pull {
                    state: PullState::Open,
                    target: spec.on.clone(),
                    writable: !spec.read_only,
                    leads: spec.leads,
                    is_asking: true,
                    queueable: true,
                },
            )
        };
        let pulls = scenario.branches.iter().map(pull).collect();
        let state = ForgeState {
            pulls,
            authorized: true,
            required: 1,
            runs: Vec::new(),
            comments: BTreeSet::new(),
        };
        Self { state: Rc::new(RefCell::new(state)), limited: Cell::new(false) }
    }

    fn open(&self) -> Result<RefMut<'_, ForgeState>, PortError> {
        if self.limited.get() {
            Err(PortError::new("rate limit exceeded").retry_after(60_000))
        } else {
            Ok(self.state.borrow_mut())
        }
    }
}

impl Forge for SimForge {
    async fn may_rewrite(&self, job: &JobSpec) -> Result<bool, PortError> {
        let open =
            self.pulls(job.plan.heads()).await?.iter().all(|pull| pull.state != PullState::Closed);
        Ok(open && self.open()?.authorized)
    }

    async fn may_merge(&self, _job: &JobSpec) -> Result<bool, PortError> {
        Ok(self.open()?.authorized)
    }

    async fn rules(&self, _job: &JobSpec) -> Result<u64, PortError> {
        Ok(self.open()?.required.into())
    }

    async fn pulls(&self, branches: &[String]) -> Result<Vec<Pull>, PortError> {
        let mut state = self.open()?;
        branches.iter().map(|branch| state.pull(branch).cloned()).collect()
    }

    async fn start_checks(
        &self,
        _job: &JobSpec,
        _branch: &str,
        commit: CommitId,
        attempt: u32,
    ) -> Result<(), PortError> {
        let runs = &mut self.open()?.runs;
        if !runs.iter().any(|run| (run.commit, run.attempt) == (commit, attempt)) {
            runs.push(CheckRun { commit, attempt, results: Vec::new(), repeated: false });
        }
        Ok(())
    }

    async fn checks(&self, _job: &JobSpec, commit: CommitId) -> Result<Checks, PortError> {
        let state = self.open()?;
        let runs = state.runs.iter().filter(|run| run.commit == commit);
        let reports = runs.clone().chain(runs.filter(|run| run.repeated)).flat_map(|run| {
            let statuses = run.results.iter().copied().chain(std::iter::repeat(Status::Running));
            (0..state.required).zip(statuses).map(|(check, status)| Report {
                check,
                attempt: run.attempt,
                status,
            })
        });
        Ok(Checks { required: state.required, reports: reports.collect() })
    }

    async fn notify(&self, notice: Notice<'_>) -> Result<(), PortError> {
        let mut state = self.open()?;
        if !matches!(notice.result, EntryResult::Merged(_)) {
            state.comments.insert((notice.branch.into(), notice.key.into()));
        } else if std::mem::replace(&mut state.pull(notice.branch)?.state, PullState::Merged)
            != PullState::Merged
        {
            for dependant in state
                .pulls
                .values_mut()
                .filter(|pull| pull.target.as_deref() == Some(notice.branch))
            {
                dependant.target = Some(notice.base.into());
            }
        }
        Ok(())
    }
}
