//! Judges the tips that a sync, a move or a restack of a tree works out, before any branch moves.

use std::collections::{BTreeMap, BTreeSet};

use stackwright_model::Property::{self, RequestsAreHonoured, RestackKeepsChanges};
use stackwright_node::{CommitId, Reshape, ReshapeLayer, StoredJob, Verb};

use super::Judge;
use super::reshape::{is_of, version};
use super::restack::present;
use crate::free::authoring::SHARED;
use crate::free::script::{Place, ProcessId, TRUNK};
use crate::free::world::World;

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

impl Judge {
    /// Judges the tips that a command has worked out. With no job, they are the present ones.
    pub(super) fn rebuilt(&mut self, world: &World, process: ProcessId, job: Option<&StoredJob>) {
        if !self.wishes.asks.contains_key(&process) {
            return;
        }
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
        if let Some(fault) = self.fault_in(world, process, trunk, [&here, &there]) {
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
        process: ProcessId,
        trunk: Option<CommitId>,
        [here, there]: [&BTreeMap<&str, Change>; 2],
    ) -> Option<(Property, String)> {
        let &(ref ask, since) = &self.wishes.asks[&process];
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
                    && (is_empty
                        || followed.iter().any(is_off)
                        || self.was_left_out(&ask.layers[at].branch, branch))
            };
            // It may stay on a layer that its parent has left.
            let lower = |&at: &usize| ask.layers[at].place.goes_on;
            let on = std::iter::successors(place.goes_on, lower).find(|at| !is_left(at));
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

            let copies = (branch.as_str(), &rebuilt.sources[1..]);
            if let Some(file) = new.and_then(|new| self.put_back(world, copies, [trunk, old, new]))
            {
                return Some((RestackKeepsChanges, format!("puts {file} back beneath {branch}")));
            }
            let outlives =
                |new| self.outlives_its_copy(world, (process, branch), [trunk, old, new]);
            if let Some(file) = new.and_then(outlives) {
                return Some((
                    RestackKeepsChanges,
                    format!("keeps {file}, which {branch} landed without"),
                ));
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
                && !self.was_built_on(world, layer, file);
            // A layer that needs no move goes on holding what only the trunk's other copy has.
            // It also keeps what only that copy has merged, and a lower layer has given up since.
            let is_merged = |lower: &str| {
                world.repository(Place::Remote).tip(TRUNK).as_ref().is_some_and(has)
                    && version(world, Some(layer.trunk), file).is_none()
                    && version(world, commits.tip(lower), file).is_none()
            };
            let is_beneath = layer.lower.iter().any(|it| is_of(file, it) && !is_merged(it))
                || is_of(file, TRUNK) && !layer.sources.contains(&layer.new);
            // A copy on a tip that another stack's has left again shows no more than a cherry-pick.
            let is_picked = !is_beneath
                && self.edits_of(file).any(|it| {
                    let is_left = |(from, to)| {
                        !commits.contains(to, from)
                            && layer.sources[1..].iter().any(|&copy| commits.contains(copy, from))
                    };
                    it.place == Place::Remote
                        && it.from.zip(it.to).is_some_and(is_left)
                        && version(world, it.to, file) == after.get(file).copied()
                });
            match is_of(file, layer.branch) || is_orphan || is_picked {
                true => {
                    layer.sources.iter().any(has)
                        || self.wishes.chosen.contains(&(file.clone(), after.get(file).copied()))
                }
                false => self.was_contested(file) || !is_beneath && has(&layer.sources[0]),
            }
        };
        if let Some(file) = files.iter().find(|&&it| it != SHARED && !is_right(it)) {
            return Some((*file).clone());
        }

        (!self.is_shared_file_right(world, layer, &files)).then(|| SHARED.into())
    }

    /// `files` are those in which the layer differs from its parent.
    fn is_shared_file_right(
        &self,
        world: &World,
        layer: &Rebuilt<'_>,
        files: &BTreeSet<&String>,
    ) -> bool {
        let commits = world.commits();
        let (after, before) = (commits.tree(layer.new), version(world, Some(layer.parent), SHARED));
        let shared = after.get(SHARED).copied();
        let history = layer.sources.iter().flat_map(|&tip| commits.range(tip, &[]));
        let rewrites =
            BTreeSet::from_iter(history.filter_map(|it| version(world, Some(it), SHARED)));
        let own = files.iter().filter(|&&it| it != SHARED).filter_map(|&it| after.get(it));
        let due =
            Vec::from_iter(own.map(|&it| commits.as_shared(it)).filter(|it| rewrites.contains(it)));
        // A layer that needs no move goes on holding what only the trunk's other copy has.
        let is_the_other_copys = layer.sources.contains(&layer.new)
            && self.tips_since(Place::Remote, TRUNK, 0).into_iter().any(|it| {
                commits.contains(layer.new, it) && version(world, Some(it), SHARED) == shared
            });
        if !due.is_empty() {
            let is_due =
                |&it| shared == Some(it) || self.wishes.overruled.contains(&[Some(it), shared]);
            return due.iter().any(is_due) || is_the_other_copys;
        }
        // Where the first version of a commit has landed, the layer holds that and then the amendment.
        let is_amended_since = shared.is_some_and(|it| {
            let writer = commits.writer(it);
            is_of(&writer, layer.branch)
                && files.contains(&writer)
                && layer.sources.iter().any(|&tip| version(world, Some(tip), SHARED) == shared)
        });
        // A resolution may bring back a rewrite that has landed, and those above it then come back too.
        let is_own = |(file, &blob): (&String, _)| {
            (is_of(file, layer.branch) || self.was_taken_off(world, file))
                && Some(commits.as_shared(blob)) == shared
        };
        shared == before
            || is_the_other_copys
            || is_amended_since
            || self.wishes.chosen.contains(&(SHARED.into(), shared))
            || self.was_contested(SHARED) && after.iter().any(is_own)
    }

    /// Whether a job has put a layer on a trunk that had this file.
    fn was_built_on(&self, world: &World, layer: &Rebuilt<'_>, file: &str) -> bool {
        let mut trunks = self.jobs.values().filter_map(|it| it.job.published());
        let is_beneath =
            |trunk| layer.sources.iter().any(|&tip| world.commits().contains(tip, trunk));
        trunks.any(|it| version(world, Some(it.new[0]), file).is_some() && is_beneath(it.new[0]))
    }
}
