//! What a restack, an undo and their local branches must do.

use std::collections::BTreeSet;

use stackwright_core::Version;
use stackwright_core::restack::{Ending, Failure, LocalTip, Phase, Restack};
use stackwright_judge::{Fate, no_half_publish, success_means_published};
use stackwright_model::Property::*;
use stackwright_model::Sometimes;
use stackwright_node::{CommitId, JobId, Layout, Store};

use super::{Judge, Move, Sender, reach};
use crate::free::script::{Place, TRUNK};
use crate::free::world::{World, at_once};

/// A tip in a row, unless it stands for a branch that does not exist.
pub(super) fn present(tip: CommitId) -> Option<CommitId> {
    (tip != CommitId::ZERO).then_some(tip)
}

impl Judge {
    /// Each layer of a restack that has a rewrite, with its branch.
    pub(super) fn layers(&self, id: JobId) -> Vec<(String, Version<CommitId>)> {
        let job = self.job(id);
        let layers =
            job.restack().and_then(Restack::rewrite).into_iter().flat_map(|it| it.layers());
        job.spec.plan.heads().iter().cloned().zip(layers).collect()
    }

    pub(super) fn changed(&self, id: JobId) -> Vec<(String, Version<CommitId>)> {
        self.layers(id).into_iter().filter(|(_, layer)| layer.old != layer.new).collect()
    }

    /// Whether each changed layer has got to its new tip. Someone else may have put it there.
    fn fates(&self, world: &World, id: JobId) -> Vec<Fate> {
        let fate = |(branch, layer): (String, Version<CommitId>)| {
            let (place, since) = (self.host(world, id), self.jobs[&id].since);
            let is_new = |&tip: &_| tip != layer.old && world.commits().contains(tip, layer.new);
            let has_arrived = match present(layer.new) {
                Some(_) => self.tips_since(place, &branch, since).iter().any(is_new),
                None => self.has_been(place, &branch, since, None),
            };
            if has_arrived { Fate::Arrived } else { Fate::Stayed }
        };
        self.changed(id).into_iter().map(fate).collect()
    }

    pub(super) fn published(
        &mut self,
        world: &World,
        id: JobId,
        moves: &[Move],
        sender: &Sender,
        torn: bool,
    ) {
        let (job, place) = (self.job(id).clone(), self.host(world, id));
        let is_open = job.restack().is_some_and(|row| row.end().is_none());
        self.require(
            world,
            QuietAfterEnd,
            is_open,
            format_args!("the ending of job {id} was decided"),
        );

        for Move { branch, from, .. } in moves {
            let history = &self.jobs[&id];
            let layer = self
                .layers(id)
                .into_iter()
                .find(|(name, _)| name == branch)
                .map(|(_, layer)| layer);
            let pin =
                layer.and_then(|layer| history.pins.get(&Layout::of(&job).pin(layer.position)));
            let is_given = job.restack().is_some_and(|row| row.given.is_some());
            let expected =
                if is_given { layer.and_then(|layer| present(layer.old)) } else { pin.copied() };
            // Local work may replace only a tip that the local branch has held.
            let was_seen = !is_given
                || history.is_undo
                // A sync copies what it takes in, so these jobs are judged by their files.
                || world.trace.setting.tracks
                || from.is_some_and(|from| {
                    self.tips_since(Place::Local, branch, 0)
                        .iter()
                        .any(|&tip| world.commits().contains(tip, from))
                        || self.tip_at(Place::Local, branch, history.since).is_none()
                        || self
                            .moves_of(Place::Local, branch, history.since)
                            .any(|it| it.to.is_none())
                });
            let times = self.moves_of(place, branch, 0).filter(|it| it.by == Some(id)).count();
            self.require(
                world,
                NoLostPush,
                *from == expected && was_seen,
                format_args!("job {id} overwrote a push to {branch}"),
            );
            self.require(
                world,
                PublishAtMostOnce,
                place == Place::Remote || times == 1,
                format_args!("job {id} moved {branch} twice"),
            );
        }

        if sender.pass.was_publishing {
            // These moves are the job's, so if no layer has arrived, they have gone astray.
            let mut fates = self.fates(world, id);
            if !fates.is_empty() && !fates.contains(&Fate::Arrived) {
                fates.push(Fate::Astray);
            }
            let is_whole = no_half_publish(&fates, torn);
            self.require(
                world,
                NoHalfPublish,
                is_whole,
                format_args!("job {id} moved only some of its branches"),
            );
            self.require(
                world,
                ValidAtDecision,
                sender.pass.read_permission,
                format_args!("the pass had not read permission"),
            );
            self.require(
                world,
                CancelIsHeeded,
                !sender.pass.was_cancelled,
                format_args!("job {id} was cancelled before this pass began"),
            );
        }
    }

    /// Where each local branch belongs after a job on a remote, if it was there all along.
    fn local_targets(&self, id: JobId) -> Vec<(String, Option<CommitId>)> {
        let (history, mut targets) = (&self.jobs[&id], Vec::new());
        if let Some(row) = history.job.restack().filter(|_| history.job.spec.reshaped.is_some()) {
            let names = history.job.spec.plan.branches();
            let target =
                |it: &LocalTip<_>| (names[it.position.index()].clone(), it.to.and_then(present));
            // A branch that someone has deleted has nothing to follow with.
            let is_there = |(branch, _): &(String, _)| {
                self.moves_of(Place::Local, branch, history.since)
                    .all(|it| it.to.is_some() || it.by == Some(id))
            };
            return row.local.iter().map(target).filter(is_there).collect();
        }
        let stays = |branch: &str, since| {
            self.tip_at(Place::Local, branch, since).is_some()
                && self.moves_of(Place::Local, branch, since).all(|it| it.to.is_some())
        };
        for (branch, layer) in
            self.layers(id).into_iter().filter(|(branch, _)| stays(branch, history.since))
        {
            let row = history.job.restack().filter(|_| history.is_undo);
            let recorded =
                row.and_then(|row| row.local.iter().find(|it| it.position == layer.position));
            match recorded {
                Some(local) => targets.push((branch, local.to.or(Some(layer.new)))),
                // An undo leaves alone a branch that the restack did not move either.
                None if history.is_undo => {}
                None => targets.push((branch, Some(layer.new))),
            }
        }
        targets
    }

    pub(super) fn followed(&mut self, world: &World, id: JobId, moves: &[Move]) {
        let row = self.job(id).restack().expect("only a restack has local branches").clone();
        let is_due = matches!(row.phase, Phase::Following { .. });
        let is_first =
            self.moves.iter().filter(|it| it.place == Place::Local && it.by == Some(id)).count()
                == moves.len();
        self.require(
            world,
            LocalBranchesFollow,
            is_due && is_first,
            format_args!("job {id} moved local branches out of turn"),
        );

        let since = self.jobs[&id].since;
        for (branch, target) in self.local_targets(id) {
            let has_arrived = self.has_been(Place::Local, &branch, since, target);
            self.require(
                world,
                LocalBranchesFollow,
                has_arrived,
                format_args!("local {branch} was left behind"),
            );
        }
        let names = self.job(id).spec.plan.branches().to_vec();
        for one in moves {
            let recorded = row.local.iter().find(|it| names[it.position.index()] == one.branch);
            let is_leased = recorded.map(|it| present(it.from)) == Some(one.from);
            self.require(
                world,
                LocalBranchesFollow,
                is_leased,
                format_args!("a commit on local {} was overwritten", one.branch),
            );
        }
    }

    pub(super) fn restack_decided(
        &mut self,
        world: &World,
        id: JobId,
        row: &Restack<CommitId>,
        sender: &Sender,
    ) {
        let (history, place) = (&self.jobs[&id], self.host(world, id));
        let (plan, was_torn) = (history.job.spec.plan.clone(), history.was_torn);
        let was_disturbed = self.was_disturbed(id, place, plan.heads());
        let has_cause = match &row.end().expect("it is decided").ending {
            Ending::Completed => {
                let is_whole = success_means_published(&self.fates(world, id));
                self.require(
                    world,
                    SuccessMeansPublished,
                    is_whole,
                    format_args!("job {id} has not moved every branch"),
                );
                let is_exact = !(sender.pass.was_publishing && sender.pass.was_inexact);
                self.require(
                    world,
                    ReceiptIsExact,
                    is_exact,
                    format_args!("job {id} took another stale answer for a receipt"),
                );
                if was_torn {
                    reach(world, Sometimes::TearRecovered);
                }
                return;
            }
            Ending::Diverged(_) => {
                return self.require(
                    world,
                    NoHalfPublish,
                    was_disturbed,
                    format_args!("the stack stays torn, though nobody pushed"),
                );
            }
            Ending::Cancelled => history.job.cancelled,
            Ending::StaleRefs(_) => {
                let was_stale = |given: &stackwright_core::restack::Rewrite<_>| {
                    let mut layers = plan.heads().iter().zip(&given.old[1..]);
                    layers.any(|(branch, &old)| {
                        self.tip_at(place, branch, history.since) != present(old)
                    })
                };
                // A command that is more than a plain restack has read every tip that it leases.
                let has_read = history.job.spec.reshaped.is_some() && !history.is_undo;
                let has_left_local = row.local.iter().any(|it| {
                    let branch = &plan.branches()[it.position.index()];
                    self.tip_at(place, branch, history.since) != Some(it.from)
                });
                was_disturbed || !has_read && row.given.as_ref().map_or(has_left_local, was_stale)
            }
            Ending::Failed(Failure::Conflict(conflict)) => self.may_conflict(world, conflict),
            Ending::Failed(Failure::Refused(_)) => history.was_refused,
            Ending::Failed(Failure::MissingBranch(at)) => {
                self.was_deleted(place, &plan.branches()[at.index()])
            }
            Ending::Failed(Failure::AuthorizationChanged | Failure::PinsCorrupt) => false,
        };
        self.require(
            world,
            EndingHasCause,
            has_cause,
            format_args!("nothing happened that would end job {id} so"),
        );
        for branch in plan.heads() {
            let is_its_work =
                self.moves_of(place, branch, 0).next_back().is_some_and(|last| last.by == Some(id));
            self.require(
                world,
                FailureMeansUntouched,
                !is_its_work,
                format_args!("job {id} gives up, and has moved {branch}"),
            );
        }
    }

    /// Whether each file in conflict has had two versions or been deleted, or the commit has been the
    /// trunk's, so that a person must say whose it is.
    pub(super) fn may_conflict(
        &self,
        world: &World,
        conflict: &stackwright_core::Conflict<CommitId>,
    ) -> bool {
        let (commits, tips) = (world.commits(), self.moves.iter().filter_map(|it| it.to));
        let all = BTreeSet::from_iter(
            tips.chain([conflict.commit]).flat_map(|tip| commits.range(tip, &[])),
        );
        let is_contested = |file: &String| {
            let after = |&commit: &CommitId| {
                (commits.tree_before(commit).remove(file), commits.tree(commit).remove(file))
            };
            let written = all.iter().map(after).filter(|(old, new)| old != new).map(|(_, new)| new);
            BTreeSet::from_iter(written).len() > 1
        };
        let mut trunks = self.moves.iter().filter(|it| it.branch == TRUNK).filter_map(|it| it.to);
        !conflict.files.is_empty() && conflict.files.iter().all(is_contested)
            || trunks.any(|trunk| commits.contains(trunk, conflict.commit))
    }

    pub(super) fn was_deleted(&self, place: Place, branch: &str) -> bool {
        self.moves_of(place, branch, 0).any(|it| it.to.is_none())
    }

    pub(super) fn restack_ended(&mut self, world: &World, id: JobId) {
        let job = self.job(id).clone();
        if job.published().is_none() {
            return;
        }
        let kept = world.commits().git.refs.kept.borrow().clone();
        let is_kept = |commit| kept.iter().any(|&top| world.commits().contains(top, commit));
        for (branch, layer) in self.changed(id) {
            let versions = at_once(world.store.versions(&branch)).expect("the store answers");
            let mut own =
                versions.iter().filter(|version| version.job == id).map(|it| (it.old, it.new));
            let due = present(layer.old).zip(present(layer.new));
            let is_recorded = own.next() == due && own.next().is_none();
            self.require(
                world,
                RecordsWhatMoved,
                is_recorded,
                format_args!("job {id} has no version of {branch}"),
            );
            self.require(
                world,
                UndoRestores,
                present(layer.old).is_none_or(is_kept),
                format_args!("nothing keeps the old tip of {branch} from garbage collection"),
            );
        }

        // Only a sync moves the local trunk.
        let local = &job.spec.plan.branches()[usize::from(job.spec.reshaped.is_none())..];
        if job.cancelled || self.was_disturbed(id, Place::Local, local) {
            return;
        }
        self.reshape_undone(world, id);
        if job.spec.remote.is_none() {
            return;
        }
        for (branch, target) in self.local_targets(id) {
            let has_followed = world.commits().tip(&branch) == target;
            self.require(
                world,
                LocalBranchesFollow,
                has_followed,
                format_args!("local {branch} never followed job {id}"),
            );
            // What the undone job really moved, whatever either row says.
            let undone = self
                .moves_of(Place::Local, &branch, 0)
                .rfind(|it| it.by.is_some() && it.by == job.spec.undoes);
            let was_found = undone.and_then(|it| it.from).is_none_or(|found| Some(found) == target);
            self.require(
                world,
                UndoRestores,
                was_found,
                format_args!("local {branch} is not back where the restack found it"),
            );
        }
    }
}
