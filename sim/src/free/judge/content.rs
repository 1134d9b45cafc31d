//! What restacks and landings must contain. The judge knows what people did, and the node has to
//! infer it. Where a repository holds no evidence, a commit may be kept or left out.

use std::collections::BTreeSet;

use git2::Oid;
use stackwright_core::batch::Standing;
use stackwright_core::{Candidate, Defect, Job, Plan, PullState};
use stackwright_judge::{Duty, has_work, misfit};
use stackwright_model::Property::{LandsWhatWasQueued, RestackKeepsChanges};
use stackwright_node::{CommitId, Entry, EntryState, JobId, Known, StoredJob};

use super::Judge;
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

/// What was true when a change was first offered at a head.
#[derive(Clone, Default)]
pub(super) struct Offer {
    /// How many moves there had been.
    at: usize,
    /// The same when it was last offered.
    last_at: usize,
    /// The branches beneath it that had an entry which had not merged.
    parents: Vec<String>,
    is_reverted: bool,
    /// The heads of other branches that stack merges, which had ended, had landed.
    landed_layers: Vec<CommitId>,
}

/// Where a change's commits are taken to.
struct Destination<'a> {
    /// The change's branch.
    branch: &'a str,
    /// What is beneath it, the trunk first.
    beneath: &'a [CommitId],
    /// The branches whose rewrites bear on it, each with its tip.
    lower: Vec<(&'a str, CommitId)>,
    /// The heads whose work has landed before it.
    landed: Vec<CommitId>,
    /// How many moves there had been when its range was worked out.
    at: usize,
}

/// Whether none of what a commit changed is in `base`.
fn is_undone(world: &World, commit: CommitId, base: CommitId) -> bool {
    let commits = world.commits();
    let (before, after, now) =
        (commits.tree_before(commit), commits.tree(commit), commits.tree(base));
    let mut changed =
        before.keys().chain(after.keys()).filter(|&it| before.get(it) != after.get(it));
    before != after && changed.all(|file| now.get(file) == before.get(file))
}

/// Each file that a commit changes, with what it held before and after.
fn changes(world: &World, commit: CommitId) -> BTreeSet<(String, Option<Oid>, Option<Oid>)> {
    let (before, after) = (world.commits().tree_before(commit), world.commits().tree(commit));
    let versions =
        |file: &String| (file.clone(), before.get(file).copied(), after.get(file).copied());
    before.keys().chain(after.keys()).map(versions).filter(|(_, old, new)| old != new).collect()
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

    /// A node is about to work out the ranges of the changes that have none.
    pub(in crate::free) fn offered(&mut self, world: &World, base: CommitId, known: &[Known]) {
        let (commits, host) = (world.commits(), world.repository(world.trace.setting.host()));
        for Known { branch, head, .. } in known.iter().filter(|it| it.starts.is_empty()) {
            let news = |since| self.names(world, &commits.range(base, &[since]));
            let is_parent = |lower: &&Known| {
                lower.standing != Standing::Merged
                    && !lower.starts.is_empty()
                    && (&lower.branch, lower.head) != (branch, *head)
                    && host.tip(&lower.branch) == Some(lower.head)
                    && world.forge.borrow().pulls[&lower.branch].state == PullState::Open
                    && known.iter().rfind(|it| it.branch == lower.branch) == Some(lower)
                    && commits.range(*head, &[base])[..]
                        .split_last()
                        .is_some_and(|it| it.1.contains(&lower.head))
                    && world.parent_if_own(lower.head, &lower.branch).is_some()
                    && !self.is_in_doubt(world, lower.head, &news(lower.head))
            };
            let parents = known.iter().filter(is_parent).map(|it| it.branch.clone()).collect();
            let is_reverted = commits.contains(base, *head)
                && world.parent_if_own(*head, branch).is_some()
                && is_undone(world, *head, base);
            let mut landed_layers = Vec::new();
            for StoredJob { spec, record, .. } in self.jobs.values().map(|it| &it.job) {
                let Job::Merge(row) = &record.row else { continue };
                let count = row.landed.as_ref().filter(|_| record.row.has_ended());
                let layers = spec.plan.heads().iter().zip(row.ranges.iter());
                let layers = layers.take(count.map_or(0, |it| it.position.index()));
                landed_layers.extend(layers.filter(|it| it.0 != branch).map(|(_, it)| it.0));
            }
            let offer =
                Offer { at: self.moves.len(), last_at: 0, parents, is_reverted, landed_layers };
            self.offers.entry((branch.clone(), *head)).or_insert(offer).last_at = self.moves.len();
        }
    }

    /// How many moves there had been when a change was last offered at this head.
    pub(super) fn offered_at(&self, branch: &str, head: CommitId) -> Option<usize> {
        self.offers.get(&(branch.to_owned(), head)).map(|it| it.last_at)
    }

    fn names(&self, world: &World, commits: &[CommitId]) -> BTreeSet<String> {
        commits.iter().flat_map(|&commit| world.commits().names(commit)).collect()
    }

    /// Whether a version of a commit is among the `beneath`, has been rewritten, or has been the trunk's.
    fn is_in_doubt(&self, world: &World, commit: CommitId, beneath: &BTreeSet<String>) -> bool {
        let (commits, names) = (world.commits(), world.commits().names(commit));
        let mut lost = self.rewritings.iter().flat_map(|it| &it.lost);
        let mut trunks = self.moves.iter().filter(|it| it.branch == TRUNK).filter_map(|it| it.to);
        !names.is_disjoint(beneath)
            || lost.any(|&lost| {
                !commits.names(lost).is_disjoint(&names)
                    && (lost == commit || self.is_copy(world, commit))
            })
            || trunks.any(|trunk| commits.contains(trunk, commit))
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
    fn work(&self, world: &World, head: CommitId, to: &Destination<'_>) -> Vec<(CommitId, Duty)> {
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
                && (to.landed.iter().any(is_apart) || !is_undone(world, commit, to.beneath[0]))
                && commits.names(commit).is_subset(&beneath)
                && !is_stand_in
                && world.parent_if_own(commit, to.branch).is_none()
                && !self.was_handed_up(world, commit)
                // With no reflog, a purged commit is as much one branch's own as another's.
                && !(world.trace.setting.hosted && world.parent_if_own(commit, TRUNK).is_some());
            let duty = match has_merged
                || was_moved(commit)
                || self.is_in_doubt(world, commit, &beneath)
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

    /// A stack at the `old` tips has been rebased to the `new` ones.
    pub(in crate::free) fn restacked(
        &mut self,
        world: &World,
        plan: &Plan,
        old: &[CommitId],
        new: &[CommitId],
    ) {
        for (index, branch) in plan.branches().iter().enumerate().skip(1) {
            let lower = plan
                .branches()
                .iter()
                .map(String::as_str)
                .zip(old[..index].iter().copied())
                .collect();
            // What an upper layer took along when it landed is in the trunk too.
            let merged = self.entries.iter().filter(|(it, _)| it.state == EntryState::Merged);
            let landed =
                merged.map(|(it, _)| it.head).filter(|it| old[index + 1..].contains(it)).collect();
            let to =
                Destination { branch, beneath: &old[..index], lower, landed, at: self.moves.len() };
            let mut work = self.work(world, old[index], &to);
            let news = world.commits().range(old[0], &[old[index]]);
            let mut touched = BTreeSet::new();
            let is_merge = |commit| world.commits().describe(commit).2.len() > 1;
            for (commit, duty) in work.iter_mut().filter(|it| !is_merge(it.0)) {
                let changes = changes(world, *commit);
                // It does not follow other work on its files, which dropping it would bring back.
                let is_first = changes.iter().all(|(file, ..)| !touched.contains(file));
                let is_made_by = |&other: &CommitId| {
                    let theirs = self::changes(world, other);
                    // As in git, the very same patch counts even once the trunk has undone it.
                    changes == theirs
                        || changes.is_subset(&theirs) && has_work(world.commits(), old[0], *commit)
                };
                if *duty == Duty::Required && is_first && news.iter().any(is_made_by) {
                    *duty = Duty::Optional;
                }
                touched.extend(changes.into_iter().map(|(file, ..)| file));
            }
            if let Some(file) = misfit(world.commits(), work, [new[index - 1], new[index]]) {
                self.require(
                    world,
                    RestackKeepsChanges,
                    false,
                    format_args!("{file} is wrong in the rebased {branch}"),
                );
            }
        }
    }

    /// A file that is wrong if a change at `head` takes the base from `old` to `new`.
    pub(super) fn misfit(
        &self,
        world: &World,
        (branch, head): (&str, CommitId),
        earlier: &[CommitId],
        [old, new]: [CommitId; 2],
    ) -> Option<String> {
        let (commits, host) = (world.commits(), world.trace.setting.host());
        let offer = self.offers.get(&(branch.to_owned(), head)).cloned().unwrap_or_default();
        if offer.is_reverted && old == new && is_undone(world, head, old) {
            return commits
                .tree(head)
                .into_keys()
                .find(|file| !commits.tree(old).contains_key(file));
        }
        // It has kept work of its own that the base has undone.
        let written = commits.range(head, &[old]).into_iter();
        let mut own = written.filter(|&it| world.parent_if_own(it, branch).is_some());
        let is_left_out = |&it: &CommitId| has_work(commits, head, it) && is_undone(world, it, new);
        let is_reverted = |it: &CommitId| {
            let before = self.moves[..offer.at].iter();
            before.filter(|step| step.place == host && step.branch == TRUNK).any(|step| {
                step.by.is_none()
                    && step.from.is_some_and(|from| has_work(commits, from, *it))
                    && step.to.is_some_and(|to| is_undone(world, *it, to))
            })
        };
        // A merge of an earlier base may have settled that its work had landed.
        let is_line =
            || commits.range(head, &[old]).iter().all(|&it| commits.describe(it).2.len() < 2);
        if let Some(commit) = own.find(|it| is_left_out(it) && is_reverted(it))
            && (commits.contains(head, old) || is_line())
        {
            return Some(commits.describe(commit).0);
        }
        let layers = world.trace.setting.layers.iter().map(|it| it.name.as_str());
        let names = [TRUNK].into_iter().chain(layers.take_while(|&name| name != branch));
        let lower =
            names.filter_map(|name| Some((name, self.tip_at(host, name, offer.at)?))).collect();
        let merged = self.entries.iter().map(|(entry, _)| entry);
        let merged = merged
            .filter(|it| it.state == EntryState::Merged && it.branch != branch)
            .map(|it| it.head);
        let merged = merged.chain(offer.landed_layers);
        let landed = merged.chain(earlier.iter().copied()).filter(|&it| it != head).collect();
        let work = self.work(
            world,
            head,
            &Destination { branch, beneath: &[old], lower, landed, at: offer.at },
        );
        misfit(commits, work, [old, new])
    }

    pub(super) fn landed_contents(
        &mut self,
        world: &World,
        id: JobId,
        candidate: &Candidate<CommitId>,
    ) {
        let (plan, host) = (self.job(id).spec.plan.clone(), world.trace.setting.host());
        let (mut onto, mut heads, mut branches) = (candidate.inputs.base, Vec::new(), Vec::new());
        if let Job::Merge(row) = &self.job(id).record.row {
            // A job of release 0.1.0 has no ranges, and lands what it was admitted to land.
            if row.ranges.is_empty() {
                return;
            }
            // The layers beneath have landed, if only as nothing, but a merged pull request is done with.
            let lower = plan
                .heads()
                .iter()
                .zip(row.ranges.iter())
                .take(candidate.members[0].position.index() - 1);
            branches.extend(lower.clone().map(|(layer, _)| layer));
            heads.extend(
                lower
                    .filter(|(layer, _)| !(world.trace.setting.hosted && self.has_merged(layer)))
                    .map(|(_, it)| it.0),
            );
        }
        for member in &candidate.members {
            let branch = &plan.branches()[member.position.index()];
            if let Some(file) =
                self.misfit(world, (branch, member.head), &heads, [onto, member.commit])
            {
                self.require(
                    world,
                    LandsWhatWasQueued,
                    false,
                    format_args!("{file} is wrong where {branch} lands"),
                );
            }
            let offer =
                self.offers.get(&(branch.clone(), member.head)).cloned().unwrap_or_default();
            let is_missing = |parent: &&String| {
                !(branches.contains(parent)
                    || self.has_merged(parent)
                    || self.has_landed(parent)
                    || self.moves_of(host, parent, offer.at).next().is_some())
            };
            if let Some(parent) = offer.parents.iter().find(is_missing) {
                self.require(
                    world,
                    LandsWhatWasQueued,
                    false,
                    format_args!("{branch} lands without {parent}"),
                );
            }
            onto = member.commit;
            heads.push(member.head);
            branches.push(branch);
        }
    }

    fn has_merged(&self, branch: &str) -> bool {
        self.entries.iter().any(|(it, _)| it.branch == branch && it.state == EntryState::Merged)
    }

    /// A stack merge lands a branch with no entry to show for it.
    fn has_landed(&self, branch: &String) -> bool {
        self.jobs.values().flat_map(|it| &it.landings).any(|it| it.1.contains(branch))
    }

    /// Whether anyone has moved a branch other than forwards.
    pub(super) fn was_rewound(&self, world: &World, branch: Option<&str>) -> bool {
        let mut moves =
            self.moves.iter().filter(|it| branch.is_none_or(|branch| it.branch == branch));
        moves.any(|it| {
            it.from.is_some_and(|from| it.to.is_none_or(|to| !world.commits().contains(to, from)))
        })
    }

    /// Whether an entry has left the queue whose commits this branch may be built on.
    pub(super) fn is_orphan(&self, world: &World, branch: &str) -> bool {
        let is_layer =
            |name: &str| world.trace.setting.layers.iter().any(|layer| layer.name == name);
        let has_left = |it: &Entry| it.state.standing() == Standing::Left || it.withdrawn;
        let mut others =
            self.entries.iter().map(|(entry, _)| entry).filter(|it| it.branch != branch);
        // A torn landing leaves a branch on the copies of those before it in its batch.
        let was_staged = self.moves.iter().any(|it| it.branch == branch && it.by.is_some());
        others.any(|it| has_left(it) && (was_staged || is_layer(branch) && is_layer(&it.branch)))
    }

    /// Whether anything has happened that could give a change this defect.
    pub(super) fn may_have(&self, world: &World, defect: Defect<CommitId>) -> bool {
        let takes_back = |commit| {
            let (before, after) =
                (world.commits().tree_before(commit), world.commits().tree(commit));
            before.iter().any(|(file, blob)| after.get(file) != Some(blob))
        };
        let mut tips = self.moves.iter().filter_map(|it| it.to);
        let has_undone =
            tips.any(|tip| world.commits().range(tip, &[]).into_iter().any(takes_back));
        match defect {
            Defect::Reverted => has_undone,
            Defect::Rewound => self.was_rewound(world, Some(TRUNK)),
            Defect::Overtaken => self.was_rewound(world, None),
            Defect::Outdated(_) => has_undone || self.was_rewound(world, None),
        }
    }
}
