//! What must become of each of a change's commits. The judge knows what people did, and the node has
//! to infer it. Where a repository holds no evidence, a commit may be kept or left out.

use std::collections::BTreeSet;

use git2::Oid;
use stackwright_judge::{Duty, has_work};
use stackwright_node::CommitId;

use super::Judge;
use crate::free::authoring::SHARED;
use crate::free::script::{Place, TRUNK};
use crate::free::world::World;

/// A person has amended, squashed or purged commits.
pub(super) struct Rewriting {
    place: Place,
    branch: String,
    lost: Vec<CommitId>,
    /// How many moves there had been afterwards.
    at: usize,
}

/// Where a change's commits are taken to.
pub(super) struct Destination<'a> {
    /// The change's branch.
    pub(super) branch: &'a str,
    /// What is beneath it, the trunk first.
    pub(super) beneath: &'a [CommitId],
    /// The branches whose rewrites bear on it, each with its tip.
    pub(super) lower: Vec<(&'a str, CommitId)>,
    /// The heads whose work has landed before it.
    pub(super) landed: Vec<CommitId>,
    /// How many moves there had been when its range was worked out.
    pub(super) at: usize,
    /// The commit with which it has just landed.
    pub(super) result: Option<CommitId>,
}

/// Each file that a commit changes, with what it held before and after.
pub(super) fn changes(
    world: &World,
    commit: CommitId,
) -> BTreeSet<(String, Option<Oid>, Option<Oid>)> {
    let (before, after) = (world.commits().tree_before(commit), world.commits().tree(commit));
    let versions =
        |file: &String| (file.clone(), before.get(file).copied(), after.get(file).copied());
    before.keys().chain(after.keys()).map(versions).filter(|(_, old, new)| old != new).collect()
}

/// Whether none of what a commit changed is in `base`.
pub(super) fn is_undone(world: &World, commit: CommitId, base: CommitId) -> bool {
    let (changes, now) = (changes(world, commit), world.commits().tree(base));
    !changes.is_empty() && changes.iter().all(|(file, before, _)| now.get(file) == before.as_ref())
}

/// Lets a restack leave out those commits of the layer at `tip` whose change `trunk` has made too.
pub(super) fn excuse_copies(
    world: &World,
    work: &mut [(CommitId, Duty)],
    [trunk, tip]: [CommitId; 2],
) {
    let (commits, mut touched) = (world.commits(), BTreeSet::new());
    let news = commits.range(trunk, &[tip]);
    for (commit, duty) in work.iter_mut().filter(|it| commits.describe(it.0).2.len() < 2) {
        let ours = changes(world, *commit);
        // It does not follow other work on its files, which dropping it would bring back.
        let is_first = ours.iter().all(|(file, ..)| !touched.contains(file));
        let is_made_by = |&other: &CommitId| {
            let theirs = changes(world, other);
            // As in git, the very same patch counts even once the trunk has undone it. Part of one
            // does if its date says that it may be a squash of this one.
            let may_hold = commits.committed_at(other) >= commits.describe(*commit).1;
            ours == theirs
                || ours.is_subset(&theirs) && (may_hold || has_work(commits, trunk, *commit))
        };
        if *duty == Duty::Required && is_first && news.iter().any(is_made_by) {
            *duty = Duty::Optional;
        }
        touched.extend(ours.into_iter().map(|(file, ..)| file));
    }
}

/// Lets the layer at `tip`, which needs no move, go on holding what only the trunk's other copy has. If it
/// has merged its `parent` in, and its own work does not apply there, that merge settles all that it holds.
pub(super) fn excuse_what_stays(
    world: &World,
    work: &mut Vec<(CommitId, Duty)>,
    [parent, tip]: [CommitId; 2],
) {
    let commits = world.commits();
    let (mut files, mut has_merged, mut conflicts) = (commits.tree(parent), false, false);
    for &(commit, _) in work.iter() {
        if let [_, theirs] = commits.describe(commit).2[..] {
            has_merged |= theirs == parent;
            continue;
        }
        for (file, old, new) in changes(world, commit) {
            let had = match new {
                Some(new) => files.insert(file, new),
                None => files.remove(&file),
            };
            conflicts |= had != old && had != new;
        }
    }
    let other_copy = world.repository(Place::Remote).tip(TRUNK);
    let stays = |&it: &CommitId| {
        work.iter().all(|own| own.0 != it)
            && (has_merged && conflicts
                || other_copy.is_some_and(|copy| commits.contains(copy, it)))
    };
    let held = Vec::from_iter(commits.range(tip, &[parent]).into_iter().filter(stays));
    work.splice(..0, held.into_iter().map(|it| (it, Duty::Optional)));
}

impl Judge {
    pub(in crate::free) fn rewrote(
        &mut self,
        world: &World,
        place: Place,
        branch: &str,
        old: CommitId,
        new: CommitId,
    ) {
        let (branch, lost, at) =
            (branch.to_owned(), world.commits().range(old, &[new]), self.moves.len());
        self.rewritings.push(Rewriting { place, branch, lost, at });
    }

    pub(super) fn names(&self, world: &World, commits: &[CommitId]) -> BTreeSet<String> {
        commits.iter().flat_map(|&commit| world.commits().names(commit)).collect()
    }

    /// Whether a version of a commit is among the `beneath`, has been rewritten, or has been the trunk's
    /// before the trunk got `result`.
    pub(super) fn is_in_doubt(
        &self,
        world: &World,
        commit: CommitId,
        beneath: &BTreeSet<String>,
        result: Option<CommitId>,
    ) -> bool {
        let (commits, names) = (world.commits(), world.commits().names(commit));
        let mut lost = self.rewritings.iter().flat_map(|it| &it.lost);
        let mut trunks = self.moves.iter().filter(|it| it.branch == TRUNK).filter_map(|it| it.to);
        !names.is_disjoint(beneath)
            || lost.any(|&lost| {
                !commits.names(lost).is_disjoint(&names)
                    && (lost == commit || self.is_copy(world, commit))
            })
            || trunks.any(|trunk| {
                commits.contains(trunk, commit)
                    && result.is_none_or(|it| !commits.contains(trunk, it))
            })
    }

    /// Whether someone has made part of a commit's change again beside it, as after a soft reset.
    fn has_rival(&self, world: &World, commit: CommitId) -> bool {
        let commits = world.commits();
        let (before, after) = (commits.tree_before(commit), commits.tree(commit));
        let parents = commits.describe(commit).2;
        let written = self.moves.iter().filter(|it| it.by.is_none()).filter_map(|it| it.to);
        let mut rivals = written.filter(|&it| it != commit && commits.describe(it).2 == parents);
        rivals.any(|rival| {
            let theirs = commits.tree(rival);
            before.keys().any(|file| !after.contains_key(file) && !theirs.contains_key(file))
                || !before.contains_key(SHARED)
                    && after.contains_key(SHARED)
                    && theirs.contains_key(SHARED)
                    && self.was_handed_up(world, commit)
        })
    }

    /// Whether the branch that wrote a commit has been reset past it, and so has handed it up.
    fn was_handed_up(&self, world: &World, commit: CommitId) -> bool {
        let (commits, names) = (world.commits(), world.commits().names(commit));
        let resets = self.moves.iter().filter(|it| it.by.is_none() && it.branch != TRUNK);
        let mut resets = resets.filter(|it| world.parent_if_own(commit, &it.branch).is_some());
        resets.any(|it| {
            it.from.zip(it.to).is_some_and(|(from, to)| {
                commits.contains(from, to)
                    && names.is_subset(&self.names(world, &commits.range(from, &[to])))
            })
        })
    }

    fn is_copy(&self, world: &World, commit: CommitId) -> bool {
        self.moves.iter().filter(|it| it.by.is_some()).any(|it| {
            let has = |tip: Option<CommitId>| {
                tip.is_some_and(|tip| world.commits().contains(tip, commit))
            };
            has(it.to) != has(it.from)
        })
    }

    /// Whether the repository shows that a branch beneath has rewritten a commit that `head` holds.
    fn is_rewritten(
        &self,
        world: &World,
        commit: CommitId,
        head: CommitId,
        to: &Destination<'_>,
    ) -> bool {
        let is_shown = |it: &&Rewriting| {
            let is_logged = if it.branch == TRUNK {
                it.place == Place::Remote
            } else {
                it.place == Place::Local
            };
            let mut later = self.moves_of(it.place, &it.branch, it.at);
            let only_grew = later.all(|step| {
                step.by.is_some()
                    || step
                        .from
                        .zip(step.to)
                        .is_some_and(|(from, to)| world.commits().contains(to, from))
            });
            // A branch that ends at an old commit may have been made to save it.
            let mut all = self.rewritings.iter().filter(|other| other.branch == it.branch);
            is_logged
                && !world.trace.setting.hosted
                && it.at <= to.at
                && !all.any(|it| it.lost.contains(&head))
                && only_grew
        };
        // The branch that wrote it stands by it, whatever another has made of it.
        let is_kept = |&(name, tip): &(&str, _)| {
            world.parent_if_own(commit, name).is_some() && world.commits().contains(tip, commit)
        };
        let mut rewritings =
            self.rewritings.iter().filter(|it| it.lost.contains(&commit)).filter(is_shown);
        !to.lower.iter().any(is_kept)
            && rewritings.any(|it| {
                let has_had = |tip| self.tips_since(it.place, &it.branch, it.at).contains(&tip);
                let is_gone = |&(name, tip): &(&str, _)| {
                    name == it.branch && has_had(tip) && !world.commits().contains(tip, commit)
                };
                to.lower.iter().any(is_gone)
            })
    }

    /// A change's commits, parents first, with what must become of each.
    pub(super) fn work(
        &self,
        world: &World,
        head: CommitId,
        to: &Destination<'_>,
    ) -> Vec<(CommitId, Duty)> {
        let (commits, mut work) = (world.commits(), Vec::new());
        let beneath =
            Vec::from_iter(to.beneath.iter().flat_map(|&tip| commits.range(tip, &[head])));
        let beneath = self.names(world, &beneath);
        // What the base had of a change that has grown since is no part of its range.
        let had = self.names(
            world,
            &Vec::from_iter(
                to.lower.first().into_iter().flat_map(|it| commits.range(it.1, &[head])),
            ),
        );
        let has_grown = commits.names(head).is_disjoint(&had);
        // A job has moved a branch beneath, and left this old copy behind.
        let was_moved = |commit| {
            let has = |tip: Option<CommitId>| tip.is_some_and(|tip| commits.contains(tip, commit));
            let mut moves = self
                .moves
                .iter()
                .filter(|it| it.by.is_some() && to.lower.iter().any(|lower| lower.0 == it.branch));
            moves.any(|it| has(it.from) && !has(it.to))
        };
        let held = commits.range(head, to.beneath);
        // Whoever merges the new version in has chosen between the two.
        let merged_in = held.iter().filter_map(|&it| commits.describe(it).2.get(1).copied());
        let merged_in =
            self.names(world, &Vec::from_iter(merged_in.flat_map(|it| commits.range(it, &[]))));
        // A branch that ends at another's commit stands for that one.
        let is_stand_in = commits
            .names(head)
            .iter()
            .any(|it| it.rsplit_once('.').is_some_and(|it| it.0 != to.branch));
        // A branch that has reverted its own work cannot be told from one whose squash has landed.
        let is_taken_back = |commit| {
            let writers = to.lower.iter().filter(|it| world.parent_if_own(commit, it.0).is_some());
            let mut tips =
                writers.flat_map(|it| self.tips_since(world.trace.setting.host(), it.0, to.at));
            tips.any(|tip| commits.contains(tip, commit) && is_undone(world, commit, tip))
        };
        // The revert of a squash puts back no file that came and went inside it.
        let has_lost_its_files = |commit| {
            let (now, mut written) = (commits.tree(to.beneath[0]), changes(world, commit));
            written.retain(|it| it.2.is_some());
            is_undone(world, commit, to.beneath[0])
                || !written.is_empty()
                    && written.iter().all(|(file, old, _)| now.get(file) == old.as_ref())
        };
        for commit in commits.range(head, &to.beneath[..1]) {
            // Another's landing stands for none of its own work that a rewound trunk lacks.
            let landed = || self.names(world, &commits.range(to.beneath[0], &[commit]));
            let is_rewound = self.was_rewound(world, Some(TRUNK))
                && world.parent_if_own(commit, to.branch).is_some()
                && commits.names(commit).is_disjoint(&landed());
            let has_merged =
                !is_rewound && to.landed.iter().any(|&it| commits.contains(it, commit));
            // A change may bring back its own work, if that has been reverted.
            // What only ever landed along with that work comes back with it.
            let is_apart = |&other: &CommitId| {
                let mut theirs = commits.range(other, &[commit]).into_iter();
                commits.contains(other, commit)
                    && theirs.all(|it| {
                        !held.contains(&it) || world.parent_if_own(it, to.branch).is_none()
                    })
            };
            let is_done = has_merged
                && (to.landed.iter().any(is_apart) || !has_lost_its_files(commit))
                && commits.names(commit).is_subset(&beneath)
                && !is_stand_in
                && world.parent_if_own(commit, to.branch).is_none()
                && !self.was_handed_up(world, commit)
                // With no reflog, a purged commit is as much one branch's own as another's.
                && !(world.trace.setting.hosted && world.parent_if_own(commit, TRUNK).is_some());
            let duty = match has_merged
                || was_moved(commit)
                || self.is_in_doubt(world, commit, &beneath, to.result)
                || self.has_rival(world, commit)
                || is_taken_back(commit)
                || has_grown && !commits.names(commit).is_disjoint(&had)
            {
                true if is_done => Duty::Done,
                true => Duty::Optional,
                false => Duty::Required,
            };
            let counts = match self.is_rewritten(world, commit, head, to) {
                true => !commits.names(commit).is_disjoint(&merged_in),
                false => held.contains(&commit),
            };
            if counts {
                work.push((commit, duty));
            }
        }
        work
    }
}
