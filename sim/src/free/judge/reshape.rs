//! What a sync, a move and a restack of a tree must make of people's work.
//!
//! Each commit adds a file that is named for the branch that it was written on, and each amendment
//! gives that file a new version. So a tip's files say whose work it has, however it was copied.

use std::collections::{BTreeMap, BTreeSet};

use git2::Oid;
use stackwright_core::{Conflict, Position};
use stackwright_model::Property::{
    self, NoLostPush, RequestsAreHonoured, RestackKeepsChanges, UndoRestores,
};
use stackwright_node::{
    Clash, CommitId, JobId, Refusal, Reshape, ReshapeLayer, Resolution, StoredJob, Verb,
};

use super::restack::present;
use super::{History, Judge, Move};
use crate::free::authoring::SHARED;
use crate::free::repository::{BROKEN, FIX};
use crate::free::script::{Place, ProcessId, TRUNK};
use crate::free::world::World;

/// What people have asked for and decided.
#[derive(Default)]
pub(super) struct Wishes {
    /// Each command's request, and how many moves there had been when it began to look.
    asks: BTreeMap<ProcessId, (Reshape, usize)>,
    /// The versions of contested files that people have chosen.
    chosen: BTreeSet<(String, Option<Oid>)>,
    /// Each version of the shared file that they have replaced so, with the one that they chose.
    overruled: BTreeSet<[Option<Oid>; 2]>,
}

/// A branch's tips before and after. It has none after if it is deleted.
type Change = (CommitId, Option<CommitId>);

/// A layer, rebuilt.
struct Rebuilt<'a> {
    branch: &'a str,
    /// The layers that it was built on.
    lower: Vec<&'a str>,
    /// Its tip here, and then those on the remote that it may have taken in.
    sources: Vec<CommitId>,
    trunk: CommitId,
    parent: CommitId,
    new: CommitId,
}

fn is_of(file: &str, branch: &str) -> bool {
    let name = file.trim_start_matches(BROKEN).trim_start_matches(FIX);
    name.rsplit_once('.').is_some_and(|it| it.0 == branch.replace('/', "-"))
}

fn version(world: &World, tip: Option<CommitId>, file: &str) -> Option<Oid> {
    world.commits().tree(tip?).remove(file)
}

impl Judge {
    pub(in crate::free) fn reshapes(&mut self, process: ProcessId, ask: &Reshape) {
        self.looks_afresh(process);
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

    fn was_contested(&self, file: &str) -> bool {
        self.wishes.chosen.iter().any(|it| it.0 == file)
    }

    /// People's own moves of the branch that a file was written on.
    fn edits_of<'a>(&'a self, file: &'a str) -> impl Iterator<Item = &'a Move> {
        self.moves.iter().filter(move |it| it.by.is_none() && is_of(file, &it.branch))
    }

    /// Whether someone has taken a file's commit off its branch, or that branch has been deleted here.
    fn was_taken_off(&self, world: &World, file: &str) -> bool {
        let loses = |it: &Move| {
            version(world, it.from, file).is_some() && version(world, it.to, file).is_none()
        };
        let deletes =
            |it: &Move| is_of(file, &it.branch) && it.place == Place::Local && it.to.is_none();
        // Nothing is left of a branch that a job has deleted, unless an undo has brought it back.
        let is_gone = |it: &Move| it.by.is_none() || world.commits().tip(&it.branch).is_none();
        self.edits_of(file).any(loses) || self.moves.iter().any(|it| deletes(it) && is_gone(it))
    }

    /// Whether a job has put a stack on a trunk that had this file.
    fn was_built_on(&self, world: &World, file: &str) -> bool {
        let mut trunks = self.jobs.values().filter_map(|it| it.job.published());
        trunks.any(|it| version(world, Some(it.new[0]), file).is_some())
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
        let is_lost = |(file, blob): &(String, Oid)| {
            let gives_up = |it: &Move| {
                let next = version(world, it.to, file);
                version(world, it.from, file) == Some(*blob)
                    && next != Some(*blob)
                    && (it.place == Place::Local
                        || branch == TRUNK
                        || next.is_some() && kept.contains_key(file))
            };
            is_of(file, branch)
                && kept.get(file) != Some(blob)
                && version(world, trunk, file) != Some(*blob)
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
                    push.by.is_some_and(|by| by != id && !self.jobs[&by].job.has_diverged())
                        && back.by.is_none()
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

    /// Judges the tips that a command has worked out. With no job, they are the present ones.
    pub(super) fn rebuilt(&mut self, world: &World, process: ProcessId, job: Option<&StoredJob>) {
        let Some((ask, since)) = self.wishes.asks.get(&process) else { return };
        let (mut here, mut there) = (BTreeMap::new(), BTreeMap::new());
        let mut trunk = None;
        if let Some((job, row)) = job.and_then(|job| Some((job, job.restack()?))) {
            let (names, given) = (job.spec.plan.branches(), row.given.as_ref());
            let given = given.expect("such a job is given its tips");
            let host = if job.spec.remote.is_some() { &mut there } else { &mut here };
            for (name, layer) in names[1..].iter().zip(given.layers()) {
                host.insert(name.as_str(), (layer.old, present(layer.new)));
            }
            for local in &row.local {
                let change = (local.from, local.to.and_then(present));
                here.insert(&names[local.position.index()], change);
            }
            trunk = Some(given.new[0]);
        }
        if let Some(fault) = self.fault_in(world, (ask, *since), trunk, [&here, &there]) {
            let (property, words) = fault;
            self.require(world, property, false, format_args!("{process} {words}"));
        }
    }

    /// The trunk that a request is due to build on, if nothing moves meanwhile.
    fn trunk_for(&self, world: &World, ask: &Reshape) -> Option<CommitId> {
        let ours = world.commits().tip(TRUNK);
        let Some(theirs) = ask.source.as_ref().and(world.repository(Place::Remote).tip(TRUNK))
        else {
            return ours;
        };
        let is_ahead = |&ours: &_| ask.remote.is_none() && world.commits().contains(ours, theirs);
        ours.filter(is_ahead).or(Some(theirs))
    }

    fn fault_in(
        &self,
        world: &World,
        (ask, since): (&Reshape, usize),
        trunk: Option<CommitId>,
        [here, there]: [&BTreeMap<&str, Change>; 2],
    ) -> Option<(Property, String)> {
        let (commits, is_sync) = (world.commits(), ask.verb == Verb::Sync);
        let undone = |words: String| Some((RequestsAreHonoured, words));
        let (is_current, due) = (since == self.moves.len(), self.trunk_for(world, ask)?);
        let trunk = trunk.unwrap_or(due);
        // What the remote's trunk has had and lost was purged.
        let published = self.tips_since(Place::Remote, TRUNK, 0);
        let is_behind =
            |ours| ours != trunk && published.iter().any(|&it| commits.contains(it, ours));
        let follows = here.get(TRUNK).is_some_and(|it| it.1 == Some(trunk));
        if is_current
            && (trunk != due || is_sync && commits.tip(TRUNK).is_some_and(is_behind) != follows)
        {
            return undone("leaves the trunk behind".into());
        }

        // Where each layer ends up. One that is deleted hands its parent on.
        let (mut tips, mut parents) = (Vec::<CommitId>::new(), Vec::<Option<usize>>::new());
        for layer @ ReshapeLayer { branch, place, .. } in &ask.layers {
            let (old, new) = match here.get(branch.as_str()) {
                Some(&(old, new)) => (present(old)?, new),
                None => {
                    // It stays, so it was read at a tip that is known only if it has had no other.
                    let [tip] = self.tips_since(Place::Local, branch, since)[..] else {
                        return None;
                    };
                    self.moves_of(Place::Local, branch, since)
                        .next()
                        .is_none()
                        .then_some((tip, Some(tip)))?
                }
            };
            // It follows its copy if a teammate has taken that off the layer that it sat on.
            let copies =
                if is_sync { self.tips_since(Place::Remote, branch, since) } else { Vec::new() };
            // It also follows a deleted layer that it sat on.
            let is_deleted = |it: &&str| here.get(it).is_some_and(|it| it.1.is_none());
            let lower = std::iter::successors(place.goes_on, |&at| ask.layers[at].place.goes_on);
            let deleted = lower.map(|at| ask.layers[at].branch.as_str()).take_while(is_deleted);
            let deleted = Vec::from_iter(deleted);
            let followed = deleted.iter().flat_map(|it| self.tips_since(Place::Remote, it, since));
            let followed = Vec::from_iter(followed.chain(copies.iter().copied()));
            let is_left = |&at: &usize| {
                let names = deleted.iter().copied().chain([branch.as_str()]);
                let earlier = names.flat_map(|it| self.tips_since(Place::Remote, it, 0));
                let mut had = Vec::from_iter(earlier.flat_map(|it| commits.tree(it)));
                let landed = |file: &str| version(world, Some(trunk), file);
                // The trunk may have an earlier version of what the parent has amended.
                had.retain(|(file, blob)| {
                    let is_amended =
                        |old| old != *blob && version(world, Some(tips[at]), file) != Some(old);
                    // A layer cannot stay on this one, and off one that this one is on.
                    let mut line = std::iter::successors(Some(at), |&at| parents[at]);
                    // It may have taken over the work of one that is gone.
                    let is_inherited = version(world, Some(tips[at]), file) == Some(*blob)
                        && !is_of(file, branch)
                        && self.was_taken_off(world, file);
                    (is_inherited || line.any(|at| is_of(file, &ask.layers[at].branch)))
                        && landed(file).is_none_or(is_amended)
                });
                let is_empty = tips[at] == parents[at].map_or(trunk, |lower| tips[lower]);
                let is_off = |&copy: &_| {
                    had.iter().any(|(file, _)| version(world, Some(copy), file) == landed(file))
                };
                new.is_some_and(|new| !commits.contains(new, tips[at]))
                    && (is_empty || followed.iter().any(is_off))
            };
            let mut beneath = std::iter::successors(place.goes_on, |&at| parents[at]);
            let on = beneath.find(|at| !is_left(at));
            let parent = on.map_or(trunk, |at| tips[at]);
            parents.push(on);
            tips.push(new.unwrap_or(parent));
            if place.stays {
                continue;
            }
            let lower =
                std::iter::successors(Some(layer), |it| Some(&ask.layers[it.place.was_on?]));
            let sources = [vec![old], copies].concat();
            let lower = lower.skip(1).map(|it| it.branch.as_str()).collect();
            let rebuilt =
                Rebuilt { branch, lower, sources, trunk, parent, new: new.unwrap_or(parent) };
            if !commits.contains(rebuilt.new, parent) {
                return undone(format!("leaves {branch} off its parent"));
            } else if let Some(file) = self.stray(world, &rebuilt) {
                return Some((RestackKeepsChanges, format!("gives {branch} a wrong {file}")));
            }

            let lacks = |&theirs: &_| self.lost(world, branch, [theirs, rebuilt.new]);
            let lacking: Option<Vec<_>> = rebuilt.sources[1..].iter().map(lacks).collect();
            if let Some(file) = lacking.and_then(|mut it| it.pop())
                && !self.has_been(Place::Remote, branch, since, None)
            {
                return undone(format!("does not take {file} in"));
            }
            // One that an earlier job has left empty may be the start of new work.
            let has_work = world.parent_if_own(old, branch).is_some();
            let is_empty = commits.tree(rebuilt.new) == commits.tree(parent);
            // What a person has resolved to nothing was given up, and has not landed.
            let is_given_up = self.wishes.chosen.iter().any(|(file, _)| {
                is_of(file, branch)
                    && (new != Some(parent)
                        || version(world, Some(old), file) != version(world, Some(trunk), file))
            });
            let has_landed = has_work
                && is_empty
                && !is_given_up
                && self.lost(world, branch, [old, trunk]).is_none();
            if is_sync && has_landed && parent == trunk && new.is_some() {
                return undone(format!("keeps {branch}, which has landed"));
            }
            let published = match there.get(branch.as_str()) {
                Some(&(_, new)) => new,
                None if is_current => world.repository(Place::Remote).tip(branch),
                None => new,
            };
            if ask.remote.is_some() && !is_empty && published != new {
                return undone(format!("does not publish {branch}"));
            }
        }
        None
    }

    /// A file in which a layer differs from its parent, though that is no work of its own.
    fn stray(&self, world: &World, layer: &Rebuilt<'_>) -> Option<String> {
        let commits = world.commits();
        let (before, after) = (commits.tree(layer.parent), commits.tree(layer.new));
        let files = before.keys().chain(after.keys()).filter(|&it| before.get(it) != after.get(it));
        let files = BTreeSet::from_iter(files);
        let is_right = |file: &String| {
            let has = |&tip: &_| version(world, Some(tip), file) == after.get(file).copied();
            // What has been taken off its branch belongs to whichever still holds it.
            let is_orphan = self.was_taken_off(world, file)
                && version(world, Some(layer.trunk), file).is_none()
                && !self.was_built_on(world, file);
            // A layer that needs no move goes on holding what only the trunk's other copy has.
            // It also keeps what only that copy has merged, and a lower layer has given up since.
            let is_merged = |lower: &str| {
                world.repository(Place::Remote).tip(TRUNK).as_ref().is_some_and(has)
                    && version(world, Some(layer.trunk), file).is_none()
                    && version(world, commits.tip(lower), file).is_none()
            };
            let is_beneath = layer.lower.iter().any(|it| is_of(file, it) && !is_merged(it))
                || is_of(file, TRUNK) && !layer.sources.contains(&layer.new);
            match is_of(file, layer.branch) || is_orphan {
                true => layer.sources.iter().any(has),
                false => self.was_contested(file) || !is_beneath && has(&layer.sources[0]),
            }
        };
        if let Some(file) = files.iter().find(|&&it| it != SHARED && !is_right(it)) {
            return Some((*file).clone());
        }

        // A commit that rewrites the shared file gives it the contents of its own.
        let history = layer.sources.iter().flat_map(|&tip| commits.range(tip, &[]));
        let rewrites =
            BTreeSet::from_iter(history.filter_map(|it| version(world, Some(it), SHARED)));
        let own = files.iter().filter(|&&it| it != SHARED).filter_map(|&it| after.get(it));
        let due = Vec::from_iter(own.filter(|it| rewrites.contains(it)));
        let is_the_other_copys = |shared: Option<&Oid>| {
            let mut trunks = self.tips_since(Place::Remote, TRUNK, 0).into_iter();
            layer.sources.contains(&layer.new)
                && trunks.any(|it| {
                    commits.contains(layer.new, it) && commits.tree(it).get(SHARED) == shared
                })
        };
        let is_due = match after.get(SHARED) {
            shared if due.is_empty() => shared == before.get(SHARED) || is_the_other_copys(shared),
            shared => due.iter().any(|&it| {
                shared == Some(it) || self.wishes.overruled.contains(&[Some(*it), shared.copied()])
            }),
        };
        // A resolution may bring back a rewrite that has landed, and those above it then come back too.
        let is_own = |(file, blob): (&String, _)| {
            is_of(file, layer.branch) && Some(blob) == after.get(SHARED)
        };
        let is_chosen = self.wishes.chosen.contains(&(SHARED.into(), after.get(SHARED).copied()))
            || self.was_contested(SHARED) && after.iter().any(is_own);
        (!(is_due || is_chosen && due.is_empty())).then(|| SHARED.into())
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
        let rewrites = |it: &Move| {
            it.place == Place::Remote
                && it.from.zip(it.to).is_some_and(|(from, to)| !contains(to, from))
        };
        match refusal {
            Refusal::Clash(Clash { commit, files, .. }) => {
                let trunks = self.moves.iter().filter(|it| it.branch == TRUNK);
                let trunks = Vec::from_iter(trunks.filter_map(|it| it.to));
                // Two versions of a commit meet only if one of them has left its branch, or has come and
                // gone on the remote between two fetches.
                let is_contested = |file: &String| {
                    file == SHARED
                        || self.was_taken_off(world, file)
                        || self.edits_of(file).filter(|it| rewrites(it)).count() > 1
                        || trunks.iter().any(|&it| version(world, Some(it), file).is_some())
                };
                let (position, commit) = (Position::BASE, *commit);
                files.iter().all(is_contested)
                    && self
                        .may_conflict(world, &Conflict { position, commit, files: files.clone() })
            }
            Refusal::Diverged { branch, .. } => {
                // A job's own push counts if the local branch has not kept up with it.
                let is_foreign = |it: &Move| {
                    it.by.is_none_or(|id| self.jobs[&id].is_undo) && rewrites(it)
                        || it.by.is_none()
                            && it.from.is_none()
                            && self.was_deleted(Place::Remote, branch)
                        || it.by.is_some() && !self.has_been(Place::Local, branch, 0, it.to)
                };
                is_old || self.moves_of(Place::Remote, branch, 0).any(is_foreign)
            }
            Refusal::Behind { branches, .. } => {
                is_old || branches.iter().all(|branch| self.may_be_behind(world, branch))
            }
            Refusal::Hook(_) => world.trace.setting.hook,
            _ => false,
        }
    }
}
