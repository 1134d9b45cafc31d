//! What a sync, a move and a restack of a tree must make of people's work.
//!
//! Each commit adds a file that is named for the branch that it was written on, and each amendment
//! gives that file a new version. So a tip's files say whose work it has, however it was copied.

use std::collections::{BTreeMap, BTreeSet};

use git2::Oid;
use stackwright_core::{Conflict, Position};
use stackwright_model::Property::{
    NoLostPush, RequestsAreHonoured, RestackKeepsChanges, UndoRestores,
};
use stackwright_node::{Clash, CommitId, JobId, Refusal, Reshape, ReshapeLayer, Resolution, Verb};

use super::{History, Judge, Move};
use crate::free::authoring::SHARED;
use crate::free::repository::{BROKEN, FIX, Tree};
use crate::free::script::{Place, ProcessId, TRUNK};
use crate::free::world::World;

/// What people have asked for and decided.
#[derive(Default)]
pub(super) struct Wishes {
    /// Each command's request, and how many moves there had been when it began to look.
    pub(super) asks: BTreeMap<ProcessId, (Reshape, usize)>,
    /// Where each layer's remote-tracking branch was then.
    pub(super) seen: BTreeMap<(ProcessId, String), Option<CommitId>>,
    /// The versions of contested files that people have chosen.
    pub(super) chosen: BTreeSet<(String, Option<Oid>)>,
    /// Each version of the shared file that they have replaced so, with the one that they chose.
    pub(super) overruled: BTreeSet<[Option<Oid>; 2]>,
    /// Each lower layer's file that a teammate has taken out of a copy, with that copy's branch and new tip.
    pub(super) left_out: Vec<(String, String, CommitId)>,
}

/// The name of the commit that wrote a file. An amendment may mend a broken one, and so rename it.
fn work_in(file: &str) -> &str {
    file.trim_start_matches(BROKEN).trim_start_matches(FIX)
}

pub(super) fn is_of(file: &str, branch: &str) -> bool {
    work_in(file).rsplit_once('.').is_some_and(|it| it.0 == branch.replace('/', "-"))
}

pub(super) fn version(world: &World, tip: Option<CommitId>, file: &str) -> Option<Oid> {
    world.commits().tree(tip?).remove(file)
}

impl Judge {
    pub(in crate::free) fn reshapes(&mut self, world: &World, process: ProcessId, ask: &Reshape) {
        self.looks_afresh(process);
        for ReshapeLayer { branch, upstream, .. } in &ask.layers {
            let tip = upstream.as_ref().and_then(|it| world.commits().read(it.tracking_ref()));
            self.wishes.seen.insert((process, branch.clone()), tip);
        }
        self.wishes.asks.insert(process, (ask.clone(), self.moves.len()));
    }

    /// A person has resolved a conflict, after those that are `earlier`.
    pub(in crate::free) fn resolved(
        &mut self,
        world: &World,
        clash: &Clash,
        result: CommitId,
        earlier: &[Resolution],
    ) {
        let tree = |commit| world.commits().tree(commit);
        let is_new =
            !earlier.iter().any(|it| it.commit == clash.commit && tree(it.on) == tree(clash.on));
        self.require(world, RequestsAreHonoured, is_new, format_args!("a resolution is ignored"));
        let choice = |file: &String| (file.clone(), version(world, Some(result), file));
        self.wishes.chosen.extend(clash.files.iter().map(choice));
        self.wishes.overruled.insert([clash.on, result].map(|it| version(world, Some(it), SHARED)));
    }

    pub(super) fn was_contested(&self, file: &str) -> bool {
        self.wishes.chosen.iter().any(|it| it.0 == file)
    }

    /// People's own moves of the branch that a file was written on.
    pub(super) fn edits_of<'a>(&'a self, file: &'a str) -> impl Iterator<Item = &'a Move> {
        self.moves.iter().filter(move |it| it.by.is_none() && is_of(file, &it.branch))
    }

    /// Whether someone has taken a file's commit off its branch, or that branch has been deleted here.
    pub(super) fn was_taken_off(&self, world: &World, file: &str) -> bool {
        let loses = |it: &Move| {
            version(world, it.from, file).is_some() && version(world, it.to, file).is_none()
        };
        let deletes =
            |it: &Move| is_of(file, &it.branch) && it.place == Place::Local && it.to.is_none();
        // Nothing is left of a branch that a job has deleted, unless an undo has brought it back.
        // Even then its reflog is gone, and with that the evidence of what it had rewritten.
        let rewrites = |it: &Move| {
            it.place == Place::Local
                && it.from.zip(it.to).is_some_and(|(from, to)| !world.commits().contains(to, from))
        };
        let is_gone = |it: &Move| {
            it.by.is_none()
                || world.commits().tip(&it.branch).is_none()
                || self.edits_of(file).any(rewrites)
        };
        self.edits_of(file).any(loses) || self.moves.iter().any(|it| deletes(it) && is_gone(it))
    }

    /// A piece of a branch's work that `from` has and `to` lacks, though it has not landed and nobody
    /// has given it up.
    /// Someone else may replace a version, but only the branch's owner may drop it, or purge it from the trunk.
    pub(super) fn lost(
        &self,
        world: &World,
        branch: &str,
        [from, to]: [CommitId; 2],
    ) -> Option<String> {
        let (kept, trunk) = (world.commits().tree(to), world.repository(Place::Remote).tip(TRUNK));
        // A later version may have landed since.
        let has_landed = |file: &str, blob| {
            let mut trunks = self.tips_since(Place::Remote, TRUNK, 0).into_iter();
            version(world, trunk, file).is_some()
                && trunks.any(|it| version(world, Some(it), file) == Some(blob))
        };
        let is_lost = |(file, blob): &(String, Oid)| {
            let gives_up = |it: &Move| {
                let has_any = |tree: &Tree| tree.keys().any(|it| work_in(it) == work_in(file));
                version(world, it.from, file) == Some(*blob)
                    && version(world, it.to, file) != Some(*blob)
                    && (it.place == Place::Local
                        || branch == TRUNK
                        || it.to.is_some_and(|to| has_any(&world.commits().tree(to)))
                            && has_any(&kept))
            };
            is_of(file, branch)
                && kept.get(file) != Some(blob)
                && !has_landed(file, *blob)
                && !(kept.contains_key(file) && self.was_contested(file))
                && !self.edits_of(file).any(gives_up)
        };
        world.commits().tree(from).into_iter().find(is_lost).map(|(file, _)| file)
    }

    /// A piece of a branch's work that a push from `from` to `to` brings back, though another job had
    /// published it before, the local branch had followed, and someone has rolled that back. To the
    /// job that published it, a rollback can look like a tear. If that one has diverged, nothing will
    /// ever tell the two apart.
    fn revived(
        &self,
        world: &World,
        (id, branch): (JobId, &str),
        [trunk, from, to]: [CommitId; 3],
    ) -> Option<String> {
        // A deleted copy takes its past with it.
        let moves = Vec::from_iter(self.moves_of(Place::Remote, branch, 0));
        let moves = moves.rsplit(|it| it.to.is_none()).next().unwrap_or_default();
        let is_revived = |(file, blob): &(String, Oid)| {
            let has = |tip| version(world, tip, file) == Some(*blob);
            let last_loss = moves.windows(2).rfind(|it| has(it[1].from) && !has(it[1].to));
            is_of(file, branch)
                && !has(Some(from))
                && !has(Some(trunk))
                && last_loss.is_some_and(|pair| {
                    let (push, back) = (pair[0], pair[1]);
                    // Whoever makes the very move that an undo is about to make has only helped that.
                    let is_undone = |by| {
                        self.jobs.values().any(|it| {
                            it.job.spec.undoes == Some(by) && it.job.published().is_some()
                        })
                    };
                    push.by.is_some_and(|by| {
                        by != id && !self.jobs[&by].job.has_diverged() && !is_undone(by)
                    }) && back.by.is_none()
                        && back.to == push.from
                        && self.has_been(Place::Local, branch, 0, push.to)
                })
        };
        world.commits().tree(to).into_iter().find(is_revived).map(|(file, _)| file)
    }

    /// Judges the moves that a restack, or its undo, has really made in a clone that is synced.
    pub(super) fn reshaped(&mut self, world: &World, id: JobId, moves: &[Move]) {
        let job = self.job(id).clone();
        let rewrite = job.restack().and_then(|row| row.rewrite());
        let Some(rewrite) = rewrite.filter(|_| world.trace.setting.tracks) else { return };
        for &Move { place, ref branch, from, to, .. } in moves {
            if let Some(undone) = job.spec.undoes {
                let first = self.moves_of(place, branch, 0).find(|it| it.by == Some(undone));
                let holds = first.is_none_or(|it| it.from == to);
                let wrong = format_args!("{place} {branch} is not where job {undone} found it");
                self.require(world, UndoRestores, holds, wrong);
            } else if let Some(file) =
                from.and_then(|from| self.lost(world, branch, [from, to.unwrap_or(rewrite.new[0])]))
            {
                let property =
                    if place == Place::Remote { NoLostPush } else { RestackKeepsChanges };
                let wrong = format_args!("job {id} has lost {file}, which {place} {branch} had");
                self.require(world, property, false, wrong);
            } else if let (Place::Remote, Some(from), Some(to)) = (place, from, to)
                && let Some(file) = self.revived(world, (id, branch), [rewrite.new[0], from, to])
            {
                let wrong = format_args!("job {id} pushes {file} again, which was rolled back");
                self.require(world, NoLostPush, false, wrong);
            }
        }
    }

    /// An undo that was left alone has put back every branch that was moved, on both sides.
    pub(super) fn reshape_undone(&mut self, world: &World, id: JobId) {
        let History { job, since, .. } = &self.jobs[&id];
        let undone = job.spec.undoes.filter(|_| job.spec.reshaped.is_some());
        // It leaves alone a branch that someone has deleted.
        let is_left =
            |it: &Move| it.to.is_some() && self.tip_at(it.place, &it.branch, *since).is_none();
        let moves =
            self.moves.iter().filter(|it| it.by.is_some() && it.by == undone && !is_left(it));
        // A push that builds on the old tip alone is the same as one that came just after the undo.
        let is_overtaken = |it: &Move| {
            let mut pushes =
                self.moves_of(it.place, &it.branch, *since).filter(|it| it.by.is_none());
            it.place == Place::Remote
                && pushes.any(|push| {
                    let has = |commit| {
                        push.to
                            .zip(commit)
                            .is_some_and(|(tip, it)| world.commits().contains(tip, it))
                    };
                    has(it.from) && !has(it.to)
                })
        };
        let mut astray = moves.filter(|it| {
            !self.has_been(it.place, &it.branch, *since, it.from) && !is_overtaken(it)
        });
        if let Some(Move { place, branch, .. }) = astray.next().cloned() {
            let wrong = format_args!("job {id} never puts {place} {branch} back");
            self.require(world, UndoRestores, false, wrong);
        }
    }

    /// Whether a branch lacks its copy's tip, and has not been synced with that tip either.
    fn may_be_behind(&self, world: &World, branch: &str) -> bool {
        let [ours, theirs] =
            [Place::Local, Place::Remote].map(|it| world.repository(it).tip(branch));
        let Some((ours, theirs)) = ours.zip(theirs) else { return false };
        let last =
            self.moves_of(Place::Local, branch, 0).rfind(|it| it.by.is_some() || it.to.is_none());
        let is_synced = last.and_then(|it| it.by).is_some_and(|id| {
            let History { job, since, is_undo, .. } = &self.jobs[&id];
            job.spec.reshaped.as_ref().is_some_and(|it| it.verb == Verb::Sync)
                && job.record.row.has_ended()
                && !is_undo
                && self.moves_of(Place::Remote, branch, *since).next().is_none()
        });
        !world.commits().contains(ours, theirs)
            && (!is_synced || world.commits().contains(theirs, ours))
    }

    /// Whether a refusal that only these commands meet is true.
    pub(super) fn stops_reshape(&self, world: &World, refusal: &Refusal, is_old: bool) -> bool {
        let contains = |tip, commit| world.commits().contains(tip, commit);
        let goes_back =
            |it: &Move| it.from.zip(it.to).is_some_and(|(from, to)| !contains(to, from));
        let rewrites = |it: &Move| it.place == Place::Remote && goes_back(it);
        match refusal {
            Refusal::Clash(Clash { commit, files, .. }) => {
                let trunks = self.moves.iter().filter(|it| it.branch == TRUNK);
                let trunks = Vec::from_iter(trunks.filter_map(|it| it.to));
                // Two versions of a commit meet only if one of them has left its branch, or has come and
                // gone on the remote between two fetches, or if each side has made one.
                let is_contested = |file: &String| {
                    file == SHARED
                        || self.was_taken_off(world, file)
                        || self.edits_of(file).any(rewrites)
                            && self.edits_of(file).filter(|it| goes_back(it)).count() > 1
                        || trunks.iter().any(|&it| version(world, Some(it), file).is_some())
                };
                let (position, commit) = (Position::BASE, *commit);
                files.iter().all(is_contested)
                    && self
                        .may_conflict(world, &Conflict { position, commit, files: files.clone() })
            }
            Refusal::Diverged { branch, .. } => {
                // A job's own push counts if the local branch has not kept up with it, or an undo has
                // taken that back here and not there.
                let is_undone_here = |tip| {
                    let mut moves = self.moves_of(Place::Local, branch, 0);
                    moves.any(|it| it.from == tip && it.by.is_some_and(|id| self.jobs[&id].is_undo))
                        && self
                            .moves_of(Place::Remote, branch, 0)
                            .all(|it| it.from != tip || it.by.is_none())
                };
                let is_foreign = |it: &Move| {
                    it.by.is_none_or(|id| self.jobs[&id].is_undo) && rewrites(it)
                        || it.by.is_none()
                            && it.from.is_none()
                            && self.was_deleted(Place::Remote, branch)
                        || it.by.is_some()
                            && (!self.has_been(Place::Local, branch, 0, it.to)
                                || is_undone_here(it.to))
                };
                // A job that has left the branch beneath its copy shows no more than a reset would.
                let [ours, theirs] =
                    [Place::Local, Place::Remote].map(|it| world.repository(it).tip(branch));
                let is_cut = ours.zip(theirs).is_some_and(|(ours, theirs)| {
                    contains(theirs, ours)
                        && self
                            .moves_of(Place::Local, branch, 0)
                            .next_back()
                            .is_some_and(|it| it.from == Some(theirs) && it.by.is_some())
                });
                is_old || is_cut || self.moves_of(Place::Remote, branch, 0).any(is_foreign)
            }
            Refusal::LandedInPart { branch, .. } => {
                // Nothing shows whose a commit was once its branch has been deleted here.
                let layers = world.trace.setting.layers.iter().map(|it| &it.name);
                let owners =
                    layers.filter(|it| *it == branch || self.was_deleted(Place::Local, it));
                let is_its = |file: &String| owners.clone().any(|it| is_of(file, it));
                let mut trunks =
                    self.moves.iter().filter(|it| it.branch == TRUNK).filter_map(|it| it.to);
                let has_some = |tip| world.commits().tree(tip).keys().any(is_its);
                self.was_deleted(Place::Remote, branch) && trunks.any(has_some)
            }
            Refusal::Behind { branches, .. } => {
                is_old || branches.iter().all(|branch| self.may_be_behind(world, branch))
            }
            Refusal::MovedMeanwhile(branches) => {
                let has_left = |it: &Move| goes_back(it) || it.from.is_none() || it.to.is_none();
                is_old && branches.iter().all(|it| self.moves_of(Place::Local, it, 0).any(has_left))
            }
            Refusal::Hook(_) => world.trace.setting.hook,
            _ => false,
        }
    }
}
