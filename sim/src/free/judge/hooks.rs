//! What a repository's hooks and its reflog must be told.

use stackwright_model::Property::{HooksAreTold, RecordsWhatMoved};
use stackwright_node::{CommitId, JobId};

use super::Judge;
use crate::free::script::ProcessId;
use crate::free::world::World;

fn job_of(key: &str) -> JobId {
    JobId(key.split('-').next().and_then(|id| id.parse().ok()).expect("a key starts with its job"))
}

impl Judge {
    pub(in crate::free) fn hook_is_asked(&mut self, world: &World, process: ProcessId) {
        let is_local = !world.trace.setting.hosted;
        self.require(world, HooksAreTold, is_local, format_args!("{process} runs a mirror's hook"));
    }

    pub(in crate::free) fn told_of_rewrite(&mut self, world: &World, key: &str) {
        let history = self.history(job_of(key));
        history.told_of_rewrite = true;
        let is_rewrite = !history.is_undo;
        self.require(world, HooksAreTold, is_rewrite, format_args!("an undo rewrites no commit"));
    }

    /// A hosted forge runs its hooks itself.
    pub(in crate::free) fn told_of_moves(
        &mut self,
        world: &World,
        key: &str,
        moves: &[(String, CommitId, CommitId)],
    ) {
        let id = job_of(key);
        let is_true = !moves.is_empty() && moves.iter().all(|it| self.pushed_by(id).contains(it));
        let holds = is_true || world.trace.setting.hosted;
        self.require(world, HooksAreTold, holds, format_args!("job {id} made no such move here"));
        self.history(id).told_of_moves.extend_from_slice(moves);
    }

    pub(super) fn hooks_were_told(&mut self, world: &World, id: JobId) {
        let history = &self.jobs[&id];
        let has_moves = self.pushed_by(id).iter().all(|it| history.told_of_moves.contains(it));
        let is_rewrite = history.job.published().is_some() && !history.is_undo;
        let holds =
            world.trace.setting.hosted || has_moves && is_rewrite == history.told_of_rewrite;
        self.require(world, HooksAreTold, holds, format_args!("a hook never heard of job {id}"));
    }

    /// The moves of a job on the node's own host.
    fn pushed_by(&self, id: JobId) -> Vec<(String, CommitId, CommitId)> {
        let is_here = self.job(id).spec.remote.is_none();
        let moves = self.moves.iter().filter(|it| is_here && it.by == Some(id));
        let named = |tip: Option<CommitId>| tip.unwrap_or(CommitId::ZERO);
        moves.map(|it| (it.branch.clone(), named(it.from), named(it.to))).collect()
    }

    /// Only a restack that has moved a branch has anything to keep from garbage collection.
    pub(in crate::free) fn keeps(&mut self, world: &World, id: JobId) {
        let holds = self.job(id).published().is_some() || self.job(id).has_diverged();
        self.require(
            world,
            RecordsWhatMoved,
            holds,
            format_args!("job {id} keeps commits needlessly"),
        );
    }
}
