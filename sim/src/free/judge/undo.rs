//! What `undo` is due to do, as things stand.

use stackwright_core::Position;
use stackwright_model::Sometimes;
use stackwright_node::JobId;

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
        } else if self.changed(id).iter().all(|(branch, it)| host.tip(branch) == Some(it.old)) {
            return Undo::IsDone;
        }

        let mut following = Vec::new();
        for (branch, layer) in self.layers(id).into_iter().filter(|_| target.spec.remote.is_some())
        {
            let Some(tip) = world.commits().tip(&branch) else { continue };
            let mut local = target.restack().into_iter().flat_map(|row| &row.local);
            let found =
                local.find(|it| it.position == layer.position).map_or(layer.old, |it| it.from);
            if [found, layer.new].contains(&tip) {
                following.push(layer.position);
            } else if found != layer.new {
                return Undo::MovedSince;
            }
        }
        Undo::Admits(id, following)
    }
}
