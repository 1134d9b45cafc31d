//! The steps that no worker takes: people's, the checks', admissions and garbage collection.

use stackwright_core::batch::{Ending, Supersession};
use stackwright_core::merge::Merge;
use stackwright_core::restack::{LocalTip, Restack};
use stackwright_core::{Job, Plan, Position, PullState, Range, Request, Status};
use stackwright_git::{Move, Reflog, ToOid};
use stackwright_model::internals::{
    Branch, CHECK_DEADLINE, Effect, Fitness, History, Stamp, World,
};
use stackwright_model::{Action, Commit, Conclusion};
use stackwright_node::{
    Claimed, CommitId, EntryId, EntryState, JobId, JobSpec, Layout, NewBatch, NewEntries, NewEntry,
    PortError, Store, branch_ref,
};

use super::diverged;
use super::lockstep::{Lockstep, RealJob, job_id};
use super::witness::index;
use crate::ports::{local_ref, trees};

impl Lockstep<'_> {
    /// The real commit for one that a person wrote, which is written now if it is new.
    fn author(&mut self, commit: Commit) -> Result<CommitId, PortError> {
        if let Ok(known) = self.commits.real(commit) {
            self.sim.resend(known)?;
            return Ok(known);
        }
        let node = self.setting.graph.node(commit);
        if node.definition.stamp != Stamp::User {
            return Err(diverged("only a job writes such a commit"));
        }
        let parents =
            node.parents().map(|parent| self.author(parent)).collect::<Result<Vec<_>, _>>()?;
        let real = trees::write_commit(
            self.sim.repository(),
            &self.setting.scenario,
            &node.definition,
            &parents,
        )?;
        self.unify(commit, real)?;
        Ok(real)
    }

    /// Pushes a branch to where the model has it.
    fn push(&mut self, branch: Branch) -> Result<(), PortError> {
        let tip = self.author(self.world.tip(branch))?;
        self.sim.refs().force(
            self.sim.repository(),
            &branch_ref(self.setting.scenario.name(branch)),
            tip,
        )
    }

    /// Puts a local branch where the model has it.
    fn move_local_branch(&mut self, branch: Branch) -> Result<(), PortError> {
        let name = local_ref(&branch_ref(self.setting.scenario.name(branch)));
        match self.world.local_tip(branch) {
            Some(tip) => {
                let tip = self.author(tip)?;
                self.sim.refs().force(self.sim.repository(), &name, tip)?
            }
            None => self.sim.refs().delete(self.sim.repository(), &name)?,
        }
        let before = self.local_tips.clone();
        self.compare_refs()?;
        self.judge_local_moves(&before, None);
        Ok(())
    }

    /// The row of a restack, or of the undoing of one, from the real branches.
    fn restack(&self, plan: &[Branch], undone: Option<&Restack<CommitId>>) -> Job<CommitId> {
        let follower = |(position, branch): (Position, &Branch)| {
            let from =
                self.local_tips[branch.index()].filter(|&it| it == self.tips[branch.index()])?;
            let earlier =
                undone.and_then(|row| row.local.iter().find(|it| it.position == position));
            Some(LocalTip { position, from, to: earlier.map(|tip| tip.from) })
        };
        Job::Restack(Restack {
            given: undone.and_then(Restack::rewrite).map(|rewrite| rewrite.reversed()),
            local: Position::number(plan).filter_map(follower).collect(),
            ..Restack::new(self.setting.scenario.host, CHECK_DEADLINE)
        })
    }

    pub(super) fn create_branches(&mut self) -> Result<(), PortError> {
        // Parents first, which keeps `author` from recursing far. Users may return to earlier tips.
        let graph = &self.setting.graph;
        for commit in
            graph.reachable(self.setting.scenario.all().map(|branch| self.world.tip(branch)))
        {
            self.author(commit)?;
        }
        self.setting.scenario.all().try_for_each(|branch| self.push(branch))
    }

    pub(super) async fn act_as_others(
        &mut self,
        action: &Action<Branch>,
        before: &World,
        effect: &Effect,
    ) -> Result<(), PortError> {
        let scenario = &self.setting.scenario;
        let (store, forge) = (&self.sim.ports.store, &self.sim.ports.forge);
        let missing = || diverged("the step names nothing real");
        match *action {
            Action::Restack { ref branches } => {
                self.admit(branches, self.restack(branches, None), effect).await?
            }
            Action::Undo { ref branches } => {
                let (undone, _) = before.undoable(branches).ok_or_else(missing)?;
                let undone = store.load(job_id(undone)).await?.ok_or_else(missing)?;
                let Job::Restack(undone) = &undone.record.row else { return Err(missing()) };
                self.admit(branches, self.restack(branches, Some(undone)), effect).await?
            }
            Action::CheckOut { branch, .. }
            | Action::CommitLocally { branch }
            | Action::DeleteLocal { branch } => self.move_local_branch(branch)?,
            Action::Retarget { branch, onto } => {
                let onto = scenario.name(onto).to_owned();
                forge.state.borrow_mut().pull(scenario.name(branch))?.target = Some(onto)
            }
            Action::MarkMerged { branch } => {
                forge.state.borrow_mut().pull(scenario.name(branch))?.state = PullState::Merged
            }
            Action::Merge { ref branches, through } => {
                let (through, _) = Position::number(branches)
                    .find(|(_, layer)| **layer == through)
                    .ok_or_else(missing)?;
                let admitted =
                    effect.job.filter(|_| !effect.refused).map(|job| &self.world.job(job).ranges);
                let mut ranges = Vec::new();
                for (layer, range) in
                    branches[1..].iter().zip(admitted.into_iter().flat_map(|it| &it[..]))
                {
                    let starts = self.commits.real_range(range)?.starts;
                    ranges.push((self.tips[layer.index()], Range { starts, ..Range::default() }));
                }
                let row = Merge::new(scenario.settings(), through, ranges);
                self.admit(branches, Job::Merge(row), effect).await?;
            }
            Action::OpenBatch { base } => {
                let (base, now) = (scenario.name(base), self.world.now);
                let batch = NewBatch {
                    base,
                    size: scenario.batch.into(),
                    slots: scenario.slots.into(),
                    settings: scenario.settings(),
                    nonce: 0,
                    check: None,
                    now,
                };
                let job = store
                    .open_batch(batch)
                    .await?
                    .ok_or_else(|| diverged("the store opened no batch"))?;
                self.admitted(Ok(job), effect).await?;
                self.check_batch_size(job)?;
            }
            Action::Enqueue { branch } => self.enqueue(branch, before, effect).await?,
            Action::Withdraw { branch } => {
                let name = scenario.name(branch);
                store.withdraw(name).await?.then_some(()).ok_or_else(missing)?;
                let newest = store.tables.borrow().entries.iter().rposition(|it| it.branch == name);
                self.witness.withdrawn.extend(newest);
            }
            Action::Cancel { .. } => store
                .cancel(job_id(effect.job.ok_or_else(missing)?))
                .await?
                .then_some(())
                .ok_or_else(missing)?,
            Action::Push { branch, .. }
            | Action::Amend { branch }
            | Action::Squash { branch }
            | Action::Split { branch }
            | Action::MergeTrunk { branch }
            | Action::Purge { branch }
            | Action::Reset { branch, .. } => {
                let tips = self.tips.clone();
                self.push(branch)?;
                self.compare_refs()?;
                self.judge_moves(&tips, None, false);
            }
            Action::Close { branch } => {
                forge.state.borrow_mut().pull(scenario.name(branch))?.state = PullState::Closed
            }
            Action::Reorder { branch } => {
                let (mut forge, upper) = (forge.state.borrow_mut(), scenario.name(branch));
                let lower = forge.pull(upper)?.target.clone().ok_or_else(missing)?;
                forge.pull(upper)?.target = forge.pull(&lower)?.target.replace(upper.into());
            }
            Action::PauseQueues { paused } => store.set_paused(paused).await?,
            Action::Revoke {} => forge.state.borrow_mut().authorized = false,
            Action::RequireCheck {} => forge.state.borrow_mut().required += 1,
            Action::Report { branch, attempt, nth, result } => {
                self.conclude(
                    before.find_running(self.setting, branch, attempt, nth).ok_or_else(missing)?,
                    result,
                )?;
            }
            Action::Repeat { branch, attempt } => {
                let index = before.find_concluded(branch, attempt).ok_or_else(missing)?;
                forge.state.borrow_mut().runs.get_mut(index).ok_or_else(missing)?.repeated = true;
            }
            Action::Collect {} => {
                let former = self.world.repository.heads.iter().flat_map(|head| &head.history);
                let former = former.map(|&tip| self.commits.real(tip)).collect::<Result<_, _>>()?;
                let logged = scenario.all().flat_map(|branch| self.world.reflog(branch));
                let starts =
                    self.world.local_starts().chain(logged).map(|tip| self.commits.real(tip));
                self.sim.collect_garbage(former, starts.collect::<Result<_, _>>()?)?;
            }
            // The rule is put in force for each request.
            Action::Protect { .. } => {}
            _ => return Err(diverged("the simulator does not know this step")),
        }
        Ok(())
    }

    /// Brings the memory tier's list of collected commits up to date before a ref is set to one.
    /// A request that builds commits sets refs only to what it has just written.
    pub(super) fn note_missing_commits(&self, request: &Request<CommitId>) {
        if !self.sim.has_collected() {
            return;
        }
        let targets = match request {
            Request::Transact(transaction) => transaction.moves.iter().map(|one| one.to).collect(),
            Request::Follow { moves, .. } => moves.iter().map(|one| one.to).collect(),
            Request::StartChecks { commit, .. } => vec![*commit],
            Request::PinDiffs(versions) => {
                versions.iter().flat_map(|version| [version.old, version.new]).collect()
            }
            _ => Vec::new(),
        };
        let missing = targets
            .into_iter()
            .filter(|commit| self.sim.repository().find_commit(commit.oid()).is_err());
        self.sim.refs().missing.replace(missing.collect());
    }

    /// The ranges are the model's, which knows whose work each commit is. Free runs infer them.
    async fn enqueue(
        &mut self,
        branch: Branch,
        before: &World,
        effect: &Effect,
    ) -> Result<(), PortError> {
        let (scenario, store) = (&self.setting.scenario, &self.sim.ports.store);
        let (name, head) = (scenario.name(branch).to_owned(), self.tips[branch.index()]);
        let seen = store.tables.borrow().entries.iter().rfind(|it| it.branch == name).cloned();
        // The node leaves a waiting entry as it is.
        if effect.refused && seen.as_ref().is_some_and(|entry| entry.state == EntryState::Queued) {
            return Ok(());
        }
        let mut ranges = Vec::new();
        for (index, entry) in self.world.entries().iter().enumerate() {
            if before.entries().get(index).is_none_or(|old| *old.range != *entry.range) {
                ranges.push((EntryId(index as u64 + 1), self.commits.real_range(&entry.range)?));
            }
        }
        let range = ranges.pop().map(|(_, range)| range).unwrap_or_default();
        let target = before.forge.pulls[branch.index()].target.unwrap_or(branch);
        let new = NewEntries {
            base: scenario.name(scenario.base_of(target)).to_owned(),
            after: EntryId(before.entries().len() as u64),
            entries: vec![NewEntry {
                branch: name.clone(),
                head,
                range,
                priority: scenario.branches[branch.index()].priority,
                seen,
            }],
            revised: ranges,
        };
        let added = store.enqueue(&new).await?;
        if added.as_ref().map(Result::is_err) != Some(effect.refused) {
            return Err(diverged(format!(
                "queueing gave {added:?}, which the model did not expect"
            )));
        } else if !effect.refused {
            let mut forge = self.sim.ports.forge.state.borrow_mut();
            let pull = forge.pull(&name)?;
            (pull.state, pull.target) = (PullState::Open, Some(new.base));
            drop(forge);
            self.judge_claims();
        }
        Ok(())
    }

    /// Gives the real branches the reflogs that a restack of these tips is about to read.
    pub(super) fn write_reflogs(&self, job: JobId, tips: &[CommitId]) -> Result<(), PortError> {
        let (plan, refs) = (&self.jobs[index(job)].plan, self.sim.refs());
        let real = |commits: Vec<Commit>| {
            commits.into_iter().map(|it| self.commits.real(it)).collect::<Result<Vec<_>, _>>()
        };
        let model =
            |tip| self.commits.model(tip).ok_or_else(|| diverged("an unknown commit is pinned"));
        let mut published = real(self.world.evidence(self.setting, plan[0]))?;
        published.push(self.tips[plan[0].index()]);
        published.reverse();
        refs.published.replace(published);
        for (&layer, &tip) in plan.iter().zip(tips).skip(1) {
            let lost = real(self.world.rewritten_commits(
                self.setting,
                layer,
                model(tips[0])?,
                model(tip)?,
            ))?;
            let amendment = |from| Move {
                from: Some(from),
                to: tip,
                action: stackwright_git::Action::Amend,
                seconds: None,
            };
            let name = branch_ref(self.setting.scenario.name(layer));
            refs.reflogs
                .borrow_mut()
                .insert(name, Reflog::of_moves(lost.into_iter().map(amendment)));
        }
        Ok(())
    }

    async fn admit(
        &mut self,
        branches: &[Branch],
        row: Job<CommitId>,
        effect: &Effect,
    ) -> Result<(), PortError> {
        let plan = Plan::stack(
            branches.iter().map(|&branch| self.setting.scenario.name(branch).into()).collect(),
        )?;
        let spec = JobSpec { requester: "someone".into(), ..JobSpec::new(plan, 0, self.world.now) };
        let admission = self.sim.ports.store.admit(&spec, row).await?;
        self.admitted(admission, effect).await
    }

    async fn admitted(
        &mut self,
        admission: Result<JobId, Claimed>,
        effect: &Effect,
    ) -> Result<(), PortError> {
        let real = match admission {
            Ok(job) => (false, Some(job)),
            Err(Claimed::JobActive(job)) => (true, Some(job)),
            Err(Claimed::Queued(_)) => (true, None),
        };
        if real != (effect.refused, effect.job.map(job_id)) {
            return Err(diverged(format!(
                "the admission gave {admission:?}, which the model did not expect"
            )));
        }
        let (Ok(id), Some(number)) = (admission, effect.job) else { return Ok(()) };
        let job = self
            .sim
            .ports
            .store
            .load(id)
            .await?
            .ok_or_else(|| diverged("the job was not stored"))?;
        let plan: Vec<_> = job
            .spec
            .plan
            .branches()
            .iter()
            .filter_map(|name| self.setting.scenario.find(name))
            .collect();
        if plan[..] != self.world.job(number).plan[..] {
            return Err(diverged(format!(
                "the job froze {:?}, which the model did not",
                job.spec.plan
            )));
        }
        let place = |branch: &String| {
            let tables = self.sim.ports.store.tables.borrow();
            tables
                .entries
                .iter()
                .position(|entry| entry.batch == Some(id) && entry.branch == *branch)
        };
        let entries = job.spec.plan.heads().iter().filter_map(place).collect();
        self.jobs.push(RealJob {
            plan,
            layout: Layout::of(&job).into(),
            pins: Vec::new(),
            entries,
        });
        self.witness.histories.push(Some(History::new(&job.record.row)));
        self.judge(id, |history, evidence, _| history.admitted(evidence));
        if !matches!(job.record.row, Job::Batch(_)) {
            self.judge_claims();
        }
        self.compare_job(number)
    }

    /// Only the batch after one that made way for a new entry may exceed the configured size.
    fn check_batch_size(&self, id: JobId) -> Result<(), PortError> {
        const NEW_ENTRY: Ending<CommitId> = Ending::Superseded(Supersession::NewEntry);
        let tables = self.sim.ports.store.tables.borrow();
        let (earlier, plan) = (&tables.jobs[..index(id)], &tables.jobs[index(id)].spec.plan);
        let earlier = earlier.iter().rev().filter(|job| job.spec.plan.base() == plan.base());
        // The batches behind a blocked one may have ended before it did.
        let mut endings = earlier
            .filter_map(|job| job.batch())
            .filter_map(|row| Some((row.ending()?, row.behind())));
        // One that made way for a member's parent has tried nothing, so the next takes its place.
        let has_tried = |ending: &_| *ending != Ending::Superseded(Supersession::ChainBroken);
        let last = endings.find(|&(ending, behind)| {
            behind.is_none() && has_tried(ending) || *ending == NEW_ENTRY
        });
        let made_way = last.is_some_and(|(ending, _)| *ending == NEW_ENTRY);
        let inherits = tables.jobs[index(id)].batch().is_some_and(|row| row.tested.is_some());
        if plan.heads().len() > self.setting.scenario.batch.into() && !made_way && !inherits {
            return Err(diverged(format!("{plan:?} is larger than a batch may be")));
        }
        Ok(())
    }

    /// Concludes a run by what is in its commit's real tree.
    fn conclude(&mut self, index: usize, result: Conclusion) -> Result<(), PortError> {
        let forge = &mut *self.sim.ports.forge.state.borrow_mut();
        let run =
            forge.runs.get_mut(index).ok_or_else(|| diverged("those checks were never started"))?;
        let checked_out = self
            .commits
            .get(run.commit)
            .ok_or_else(|| diverged("the checks run on an unknown commit"))?;
        let status = match (checked_out.fitness(), result) {
            (Fitness::Hangs, _) => return Err(diverged("the real checks never end")),
            (Fitness::Red, _) | (Fitness::Green, Conclusion::Flake) => Status::Failed,
            (Fitness::Green, Conclusion::Cancelled) => Status::Cancelled,
            (Fitness::Green, Conclusion::Deserved) => Status::Passed,
        };
        run.results = vec![status; forge.required.into()];
        if status == Status::Passed {
            self.witness.passed.insert(run.commit, (checked_out.tree, forge.required));
        } else if checked_out.fitness() == Fitness::Green {
            self.witness.flakes.insert((run.commit, run.attempt));
        }
        Ok(())
    }

    /// A green tree whose checks outlast their deadline counts as a flake.
    pub(super) fn note_slow_checks(&mut self, seconds: u32) {
        if u64::from(seconds) * 1000 >= CHECK_DEADLINE {
            let forge = self.sim.ports.forge.state.borrow();
            let is_green = |commit| {
                self.commits.get(commit).is_some_and(|real| real.fitness() == Fitness::Green)
            };
            let slow = forge
                .runs
                .iter()
                .filter(|run| run.results.len() < forge.required.into() && is_green(run.commit));
            self.witness.flakes.extend(slow.map(|run| (run.commit, run.attempt)));
        }
    }
}
