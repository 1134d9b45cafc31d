//! What `undo` is due to do, as things stand.

use stackwright_core::Position;
use stackwright_model::Sometimes;
use stackwright_node::{CommitId, JobId};

use super::restack::present;
use super::{History, Judge, ending};
use crate::free::world::World;

#[derive(PartialEq)]
pub(super) enum Undo {
    FindsNone,
    /// An undo of the last restack is under way.
    Resumes(JobId),
    Unfinished(JobId),
    Diverged(JobId),
    /// The branches are back already.
    IsDone,
    /// A local branch has work that an undo would leave behind.
    MovedSince,
    /// It undoes this restack, and these local branches follow.
    Admits(JobId, Vec<Position>),
}

impl Judge {
    pub(super) fn undo(&self, world: &World) -> Undo {
        let may_have_moved = |it: &&History| match ending(&it.job.record.row) {
            _ if it.is_undo || it.job.restack().is_none() => false,
            _ if !it.job.record.row.has_ended() => true,
            Some(Sometimes::EndsCompleted) => !self.changed(it.job.id).is_empty(),
            other => other == Some(Sometimes::EndsDiverged),
        };
        let Some(History { job: target, .. }) = self.jobs.values().rfind(may_have_moved) else {
            return Undo::FindsNone;
        };
        let (id, row) = (target.id, &target.record.row);
        let mut unfinished = self.jobs.values().filter(|it| !it.job.record.row.has_ended());
        let host = world.repository(self.host(world, id));
        if let Some(under_way) = unfinished.find(|it| it.job.spec.undoes == Some(id)) {
            return Undo::Resumes(under_way.job.id);
        } else if !row.has_ended() {
            return Undo::Unfinished(id);
        } else if ending(row) == Some(Sometimes::EndsDiverged) {
            return Undo::Diverged(id);
        } else if self.changed(id).iter().all(|(branch, it)| host.tip(branch) == present(it.old)) {
            return Undo::IsDone;
        }

        let mut following = Vec::new();
        let row = target.restack().filter(|_| target.spec.remote.is_some());
        let Some((row, rewrite)) = row.and_then(|row| Some((row, row.rewrite()?))) else {
            return Undo::Admits(id, following);
        };
        for (position, branch) in Position::number(target.spec.plan.branches()) {
            let (old, new) = (rewrite.old[position.index()], rewrite.new[position.index()]);
            let local = row.local.iter().find(|it| it.position == position);
            let (found, left) = local.map_or((old, new), |it| (it.from, it.to.unwrap_or(new)));
            let tip = match world.commits().tip(branch) {
                _ if position == Position::BASE && local.is_none() => continue,
                Some(tip) => tip,
                // The job itself has deleted it.
                None if local.is_some() && present(left).is_none() => CommitId::ZERO,
                None => continue,
            };
            if [found, left].contains(&tip) {
                following.push(position);
            } else if found != left {
                return Undo::MovedSince;
            }
        }
        Undo::Admits(id, following)
    }
}
