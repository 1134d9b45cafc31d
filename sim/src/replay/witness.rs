//! Judges the properties a second time, from the real repository, store and forge alone.

use foldhash::{HashMap, HashSet};
use git2::Oid;
use stackwright_core::{Call, Host, Job, Pass, Position, PullState, Record, Request};
use stackwright_git::ToOid;
use stackwright_model::internals::{
    self, Branch, Evidence, Findings, Fitness, Ledger, Moved, Vetting,
};
use stackwright_model::{Label, View, WorkerId};
use stackwright_node::{CommitId, JobId, StoredJob};

use super::cluster;
use super::stage::Stage;

/// What the second judge remembers.
#[derive(Default)]
pub(super) struct Witness {
    pub(super) findings: Findings,
    pub(super) ledgers: Vec<Option<Ledger<CommitId>>>,
    pub(super) vettings: HashMap<WorkerId, Vetting>,
    /// The tree that was checked out for each run that passed, and how many checks were required.
    pub(super) passed: HashMap<CommitId, (Oid, u16)>,
    /// The runs that looked red on a green tree, by commit and attempt.
    pub(super) flakes: HashSet<(CommitId, u32)>,
}

pub(super) fn index(job: JobId) -> usize {
    job.0 as usize - 1
}

pub(super) struct RealTruth<'a, 'b> {
    stage: &'a Stage<'b>,
    plan: &'a [Branch],
}

impl Evidence<CommitId> for RealTruth<'_, '_> {
    fn host(&self) -> Host {
        self.stage.setting.scenario.host
    }

    fn tip(&self, position: Position) -> CommitId {
        self.stage.tips[self.plan[position.index()].index()]
    }

    fn is_merged(&self, position: Position) -> bool {
        let name = self.stage.setting.scenario.name(self.plan[position.index()]);
        self.stage
            .site
            .ports
            .forge
            .state
            .borrow()
            .pulls
            .get(name)
            .is_some_and(|pull| pull.state == PullState::Merged)
    }

    fn contains(&self, tip: CommitId, commit: CommitId) -> bool {
        self.stage.commits.contains(tip, commit)
    }

    fn includes(&self, tip: CommitId, head: CommitId) -> bool {
        let trees = self.stage.commits.get(tip).zip(self.stage.commits.get(head));
        trees.is_some_and(|(tip, head)| {
            head.changes.iter().all(|change| tip.changes.contains(change))
        })
    }

    fn is_green(&self, commit: CommitId) -> bool {
        self.stage.commits.get(commit).is_some_and(|real| real.fitness() == Fitness::Green)
    }

    fn has_passed(&self, commit: CommitId, rules: u64) -> bool {
        let landed =
            self.stage.site.repository().find_commit(commit.oid()).map(|commit| commit.tree_id());
        self.stage
            .witness
            .passed
            .get(&commit)
            .is_some_and(|&(tested, required)| landed == Ok(tested) && u64::from(required) >= rules)
    }

    fn flakes(&self, commit: CommitId) -> usize {
        self.stage.witness.flakes.iter().filter(|(flaky, _)| *flaky == commit).count()
    }
}

impl View for Stage<'_> {
    fn contains(&self, upper: &str, lower: &str) -> bool {
        let tip = |name| self.setting.scenario.find(name).map(|branch| self.tips[branch.index()]);
        tip(upper).zip(tip(lower)).is_some_and(|(upper, lower)| self.commits.contains(upper, lower))
    }

    fn states(&self) -> Vec<&'static str> {
        let tables = self.site.ports.store.tables.borrow();
        tables
            .jobs
            .iter()
            .map(|job| &job.record.row)
            .filter(|row| !row.has_ended())
            .map(Job::state)
            .collect()
    }
}

/// A worker's call, as the judge takes it.
fn as_pass(call: &cluster::Call, label: Option<Label>) -> Option<Pass<Job<CommitId>, CommitId>> {
    let pass =
        |record: &Record<_>, call| Some(Pass { record: record.clone(), call, cancelled: false });
    match call {
        cluster::Call::Idle | cluster::Call::Load(_) => None,
        cluster::Call::Save(_, _, record) => {
            pass(record, if label == Some(Label::Reserve) { Call::Reserve } else { Call::Write })
        }
        cluster::Call::Perform(job, request) => pass(&job.record, Call::Send(request.clone())),
    }
}

impl Stage<'_> {
    pub(super) fn judge(
        &mut self,
        job: JobId,
        show: impl FnOnce(&mut Ledger<CommitId>, &RealTruth<'_, '_>, &mut Findings),
    ) {
        let Some(mut ledger) = self.witness.ledgers[index(job)].take() else { return };
        let mut findings = self.witness.findings;
        show(
            &mut ledger,
            &RealTruth { stage: self, plan: &self.jobs[index(job)].plan },
            &mut findings,
        );
        (self.witness.ledgers[index(job)], self.witness.findings) = (Some(ledger), findings);
    }

    fn stored<T>(&self, job: JobId, look: impl FnOnce(&StoredJob) -> T) -> T {
        look(&self.site.ports.store.tables.borrow().jobs[index(job)])
    }

    /// Shows the judge how the branches differ from `before`, and which request did it, if any.
    pub(super) fn judge_moves(&mut self, before: &[CommitId], mover: Option<JobId>, torn: bool) {
        if before == self.tips && !torn {
            return;
        }
        for job in (1..=self.jobs.len() as u64).map(JobId) {
            let plan = Position::number(&self.jobs[index(job)].plan);
            let moves = plan.map(|(position, branch)| Moved {
                position,
                from: before[branch.index()],
                to: self.tips[branch.index()],
            });
            let moves: Vec<_> = moves.filter(|one| one.from != one.to).collect();
            if mover == Some(job) {
                let row = self.stored(job, |stored| stored.record.row.clone());
                self.judge(job, |ledger, evidence, findings| {
                    ledger.moved(&row, &moves, torn, evidence, findings)
                });
            } else if !self.stored(job, |stored| stored.record.row.has_ended()) {
                self.judge(job, |ledger, evidence, _| {
                    moves.iter().for_each(|one| ledger.pushed(one.position, evidence))
                });
            }
        }
    }

    pub(super) fn judge_pins(
        &mut self,
        job: JobId,
        request: &Request<CommitId>,
        before: &[CommitId],
    ) {
        let pins = self.jobs[index(job)].pins.clone();
        if !pins.is_empty() && pins != before {
            self.judge(job, |ledger, _, findings| ledger.pins_changed(request, &pins, findings));
        }
    }

    pub(super) fn judge_claims(&mut self) {
        let tables = self.site.ports.store.tables.borrow();
        let stacks = tables
            .jobs
            .iter()
            .filter(|job| !job.record.row.has_ended() && !matches!(job.record.row, Job::Batch(_)));
        let entries = tables
            .entries
            .iter()
            .filter(|entry| entry.state.is_active())
            .map(|entry| &entry.branch);
        internals::claimed(
            stacks.flat_map(|job| job.spec.plan.heads()).chain(entries).collect(),
            &mut self.witness.findings,
        );
    }

    /// Shows the judge an answer that a worker is about to get.
    pub(super) fn judge_answer(
        &mut self,
        worker: WorkerId,
        response: &cluster::Response,
    ) -> Option<bool> {
        let call = self.cluster.call(worker);
        let cluster::Response::Answered(answer) = response else { return None };
        internals::hearing(
            &as_pass(call, None)?,
            answer,
            self.witness.vettings.entry(worker).or_default(),
        )
    }

    /// Shows the judge what a worker did next.
    pub(super) fn judge_decision(&mut self, worker: WorkerId, exact: Option<bool>) {
        let vetting = self.witness.vettings.entry(worker).or_default();
        match as_pass(
            self.cluster.call(worker),
            self.world.worker(worker).ok().and_then(|state| state.pending()),
        ) {
            Some(pass) => internals::decided(&pass, exact, vetting, &mut self.witness.findings),
            None => *vetting = Vetting::default(),
        }
    }
}
