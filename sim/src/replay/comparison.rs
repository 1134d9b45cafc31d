//! Compares the real refs, rows, entries and workers with the model's.

use std::collections::BTreeSet;
use std::hash::Hash;

use foldhash::HashMap;
use stackwright_core::Position;
use stackwright_git::refs::Refs;
use stackwright_model::internals::{self, JobNumber};
use stackwright_model::{Commit, JobKind};
use stackwright_node::{CommitId, EntryState, PortError, branch_ref, staging_branch};

use super::diverged;
use super::lockstep::Lockstep;
use crate::ports::local_ref;

fn require_same<T: PartialEq + std::fmt::Debug>(
    what: &str,
    model: T,
    real: T,
) -> Result<(), PortError> {
    if model == real {
        Ok(())
    } else {
        Err(diverged(format!("{what}: the model has {model:?}, and the worker has {real:?}")))
    }
}

impl Lockstep<'_> {
    /// Takes a ref out of `real`, and requires it to be what the model says.
    fn take_ref(
        &mut self,
        real: &mut HashMap<String, CommitId>,
        name: &str,
        model: Commit,
    ) -> Result<CommitId, PortError> {
        let found = real.remove(name).ok_or_else(|| diverged(format!("{name} is missing")))?;
        self.unify(model, found).map_err(|error| diverged(format!("{name}: {error}")))?;
        Ok(found)
    }

    /// Takes out the refs that only keep commits alive. The worker needs fewer than one per commit.
    fn take_keepers(
        &self,
        real: &mut HashMap<String, CommitId>,
        prefix: &str,
        model: &BTreeSet<Commit>,
    ) -> Result<(), PortError> {
        let before = real.len();
        real.retain(|name, &mut commit| {
            !(name.starts_with(prefix)
                && self.commits.model(commit).is_some_and(|kept| model.contains(&kept)))
        });
        if real.len() == before {
            Err(diverged(format!("no ref under {prefix} keeps the job's commits")))
        } else {
            Ok(())
        }
    }

    /// Reads every ref, and requires each to be the model's and none to be left over.
    pub(super) fn compare_refs(&mut self) -> Result<(), PortError> {
        let listed = self.sim.refs().list("refs/")?;
        listed.hash(&mut self.digest);
        let mut real: HashMap<_, _> = listed.into_iter().collect();
        let (world, setting) = (self.world.clone(), self.setting);
        self.tips.clear();
        self.local_tips.clear();
        for (spec, head) in setting.scenario.branches.iter().zip(&world.repository.heads) {
            let tip = self.take_ref(&mut real, &branch_ref(&spec.name), head.tip)?;
            self.tips.push(tip);
            let name = || local_ref(&branch_ref(&spec.name));
            let local =
                head.local.map(|local| self.take_ref(&mut real, &name(), local)).transpose()?;
            self.local_tips.push(local);
            for (&slot, &staged) in &head.staging {
                self.take_ref(&mut real, &branch_ref(&staging_branch(&spec.name, slot)), staged)?;
            }
        }
        for (JobNumber(number), job) in world.jobs() {
            let (own, layout) = (&*job.refs, self.jobs[usize::from(number)].layout.clone());
            let pins = (job.name().0 == JobKind::Restack && (own.pins.is_some() || own.loose_pins))
                .then(|| {
                    Position::number(&job.plan)
                        .filter_map(|(position, _)| real.get(&layout.pin(position)).copied())
                        .collect()
                });
            self.jobs[usize::from(number)].pins = pins.unwrap_or_default();
            if let Some(pins) = &own.pins {
                self.take_ref(&mut real, &layout.ticket(), pins.ticket)?;
                for (position, &tip) in Position::number(&pins.tips) {
                    self.take_ref(&mut real, &layout.pin(position), tip)?;
                }
            }
            for (round, outcome) in &own.outcomes {
                self.take_ref(&mut real, &layout.outcome(*round), outcome.object)?;
            }
            if let Some((staged, name)) = own.staging.zip(layout.staging()) {
                self.take_ref(&mut real, &branch_ref(name), staged)?;
            }
            if !own.kept.is_empty() {
                self.take_keepers(&mut real, &layout.private(), &own.kept)?;
            }
        }
        if let Some(name) = real.keys().min() {
            return Err(diverged(format!("{name} exists, and the model has no such ref")));
        }
        Ok(())
    }

    /// Requires the commits that the model has kept for a job to be safe from garbage collection.
    pub(super) fn compare_kept(&self, job: JobNumber) -> Result<(), PortError> {
        let kept = self.sim.refs().kept.borrow();
        for &commit in &self.world.job(job).refs.diffs {
            let real = self.commits.real(commit)?;
            if !kept.iter().any(|&top| self.commits.contains(top, real)) {
                return Err(diverged(format!("nothing keeps {real} from garbage collection")));
            }
        }
        Ok(())
    }

    pub(super) fn compare_locks(&self) -> Result<(), PortError> {
        if !self.world.repository.locked && self.sim.refs().has_abandoned_locks()? {
            return Err(diverged("locks are left that the model has released"));
        }
        Ok(())
    }

    pub(super) fn compare_job(&mut self, JobNumber(number): JobNumber) -> Result<(), PortError> {
        let (model, tables) =
            (self.world.job(JobNumber(number)), self.sim.ports.store.tables.borrow());
        let real = tables
            .jobs
            .get(usize::from(number))
            .ok_or_else(|| diverged(format!("job {} was not admitted", number + 1)))?;
        let record = &real.record;
        require_same(
            "the job's times",
            (model.record.since, model.record.backoff),
            (record.since, record.backoff),
        )?;
        require_same("cancelled", model.cancelled, real.cancelled)?;
        require_same(
            "versions",
            model.refs.versions,
            tables.versions.iter().filter(|version| version.job == real.id).count(),
        )?;
        self.commits.unify_values(
            &self.setting.graph,
            self.sim.repository(),
            &*model.record.row,
            &record.row,
        )
    }

    pub(super) fn compare_queue(&self) -> Result<(), PortError> {
        let (scenario, tables) = (&self.setting.scenario, self.sim.ports.store.tables.borrow());
        require_same("the number of entries", self.world.entries().len(), tables.entries.len())?;
        for (model, real) in self.world.entries().iter().zip(&tables.entries) {
            let state = match model.state {
                internals::EntryState::Queued => EntryState::Queued,
                internals::EntryState::Testing(_) => EntryState::Testing,
                internals::EntryState::Merged => EntryState::Merged,
                internals::EntryState::Ejected => EntryState::Ejected,
                internals::EntryState::Removed => EntryState::Removed,
            };
            require_same(
                "an entry",
                (scenario.name(model.branch), state, Some(model.head)),
                (&real.branch, real.state, self.commits.model(real.head)),
            )?;
        }
        let mut forge = self.sim.ports.forge.state.borrow_mut();
        require_same("the number of check runs", self.world.forge.runs.len(), forge.runs.len())?;
        for (spec, model) in scenario.branches.iter().zip(&self.world.forge.pulls) {
            let real = forge.pull(&spec.name)?;
            require_same(
                &spec.name,
                (model.state, model.target.map(|target| scenario.name(target))),
                (real.state, real.target.as_deref()),
            )?;
        }
        Ok(())
    }

    pub(super) fn compare_workers(&self) -> Result<(), PortError> {
        for (id, model) in (1..).zip(&self.world.workers) {
            let label = model
                .activity
                .as_ref()
                .map(|activity| stackwright_model::Label::of_call(&activity.pass.call));
            if !self.cluster.call(id).is(label) {
                return Err(diverged(format!(
                    "worker {id}'s next call is {label:?} in the model, and {:?} in the worker",
                    self.cluster.call(id)
                )));
            }
        }
        Ok(())
    }
}
