//! What restacks and landings must contain.

use stackwright_core::batch::Standing;
use stackwright_core::{Candidate, Defect, Job, Plan, PullState};
use stackwright_judge::{Duty, has_work, misfit};
use stackwright_model::Property::{LandsWhatWasQueued, RestackKeepsChanges};
use stackwright_node::{CommitId, Entry, EntryState, JobId, Known, StoredJob};

use super::Judge;
use super::duty::{Destination, changes, excuse_copies, excuse_what_stays, is_undone};
use crate::free::script::TRUNK;
use crate::free::teammates::merge_of;
use crate::free::world::World;

/// What was true when a change was first offered at a head.
#[derive(Clone, Default)]
pub(super) struct Offer {
    /// How many moves there had been.
    at: usize,
    /// The same when it was last offered, or when a batch opened that had landed by then and not settled.
    last_at: usize,
    /// The base's tip, which was read a moment before.
    base: Option<CommitId>,
    /// The branches beneath it that had an entry which had not merged.
    parents: Vec<String>,
    /// Whether the base had undone it, when it was first offered or last got an entry.
    is_reverted: bool,
    /// The same when it was last offered, which may have been refused.
    is_reverted_by_now: bool,
    /// The heads of other branches that stack merges, which had ended, had landed.
    landed_layers: Vec<CommitId>,
}

impl Judge {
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
                    && !self.is_in_doubt(world, lower.head, &news(lower.head), None)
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
            // It goes along with a batch that has landed its commits, and has not settled yet.
            let batches = self
                .entries
                .iter()
                .filter(|it| it.0.state == EntryState::Testing)
                .filter_map(|it| self.jobs.get(&it.0.batch?));
            let since = batches
                .filter(|it| !it.landings.is_empty())
                .map(|it| it.since)
                .fold(self.moves.len(), usize::min);
            let offer = Offer {
                at: self.moves.len(),
                base: Some(base),
                parents,
                is_reverted,
                landed_layers,
                ..Offer::default()
            };
            let offer = self.offers.entry((branch.clone(), *head)).or_insert(offer);
            (offer.last_at, offer.is_reverted_by_now) = (since, is_reverted);
        }
    }

    /// A change has got an entry on its last offer.
    pub(super) fn accepted(&mut self, branch: &str, head: CommitId) {
        if let Some(offer) = self.offers.get_mut(&(branch.to_owned(), head)) {
            offer.is_reverted = offer.is_reverted_by_now;
        }
    }

    /// How many moves there had been when a change was last offered at this head.
    pub(super) fn offered_at(&self, branch: &str, head: CommitId) -> Option<usize> {
        self.offers.get(&(branch.to_owned(), head)).map(|it| it.last_at)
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
            let to = Destination {
                branch,
                beneath: &old[..index],
                lower,
                landed,
                at: self.moves.len(),
                result: None,
            };
            let mut work = self.work(world, old[index], &to);
            excuse_copies(world, &mut work, [old[0], old[index]]);
            if new[index] == old[index] {
                excuse_what_stays(world, &mut work, [new[index - 1], new[index]]);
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
        // A job of release 0.1.0 has no ranges, and works them out as it lands.
        let offer = self.offers.get(&(branch.to_owned(), head)).cloned();
        let offer = offer.unwrap_or(Offer { at: self.moves.len(), ..Offer::default() });
        if offer.is_reverted && old == new && is_undone(world, head, old) {
            return commits
                .tree(head)
                .into_keys()
                .find(|file| !commits.tree(old).contains_key(file));
        }
        if let Some(commit) = self.not_brought_back(world, (branch, head), &offer, [old, new]) {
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
        let mut work = self.work(
            world,
            head,
            &Destination {
                branch,
                beneath: &[old],
                lower,
                landed,
                at: offer.at,
                result: (new != old).then_some(new),
            },
        );
        self.excuse_what_had_landed(world, &mut work, (branch, head), offer.base, old);
        // Where all that it holds is its own, a plain merge is right, whatever its own merges have settled.
        let is_plain = work.len() == commits.range(head, &[old]).len()
            && work.iter().all(|it| it.1 == Duty::Required || commits.describe(it.0).2.len() > 1);
        let gives_new =
            |tips: [_; 2]| merge_of(commits, &tips).is_ok_and(|it| it == commits.tree(new));
        misfit(commits, work, [old, new])
            .filter(|_| !(is_plain && gives_new([old, head]) && gives_new([head, old])))
    }

    /// A commit of the change's own that the base had undone before it was offered, and that `new` lacks.
    fn not_brought_back(
        &self,
        world: &World,
        (branch, head): (&str, CommitId),
        offer: &Offer,
        [old, new]: [CommitId; 2],
    ) -> Option<CommitId> {
        let (commits, host) = (world.commits(), world.trace.setting.host());
        let held = commits.range(head, &[old]);
        let own = Vec::from_iter(
            held.iter().copied().filter(|&it| world.parent_if_own(it, branch).is_some()),
        );
        // Two that cancel out are no work.
        let cancels = |commit| {
            let inverse =
                changes(world, commit).into_iter().map(|(file, old, new)| (file, new, old));
            let inverse = inverse.collect();
            own.iter().filter(|&&it| changes(world, it) == inverse).count()
                == own.iter().filter(|&&it| changes(world, it) == changes(world, commit)).count()
        };
        let is_left_out = |&it: &CommitId| has_work(commits, head, it) && is_undone(world, it, new);
        let is_reverted = |it: &CommitId| {
            let before = self.moves[..offer.at].iter();
            before.filter(|step| step.place == host && step.branch == TRUNK).any(|step| {
                // To purge a revert that brought the work back undoes nothing of the change's.
                let is_the_trunks = |from| {
                    world.parent_if_own(from, TRUNK).is_some_and(|parent| {
                        !has_work(commits, parent, *it)
                            && step.to.is_some_and(|to| !commits.contains(to, from))
                    })
                };
                step.by.is_none()
                    && step
                        .from
                        .is_some_and(|from| has_work(commits, from, *it) && !is_the_trunks(from))
                    && step.to.is_some_and(|to| is_undone(world, *it, to))
                    && offer.base.is_none_or(|base| !has_work(commits, base, *it))
            })
        };
        // A merge of an earlier base may have settled that its work had landed.
        let is_line = || held.iter().all(|&it| commits.describe(it).2.len() < 2);
        let commit = own.iter().find(|it| is_left_out(it) && is_reverted(it) && !cancels(**it))?;
        (commits.contains(head, old) || is_line()).then_some(*commit)
    }

    /// Lets a change leave out what had landed before it was offered on the base `then`. That is now at `old`.
    fn excuse_what_had_landed(
        &self,
        world: &World,
        work: &mut [(CommitId, Duty)],
        (branch, head): (&str, CommitId),
        then: Option<CommitId>,
        old: CommitId,
    ) {
        let commits = world.commits();
        // What the base had done when the range was worked out is no part of that, whatever came after.
        if let Some(then) = then {
            let mut excused = work.to_vec();
            excuse_copies(world, &mut excused, [then, head]);
            for (piece, (commit, duty)) in work.iter_mut().zip(excused) {
                if has_work(commits, then, commit) && !has_work(commits, old, commit) {
                    piece.1 = duty;
                }
            }
        }
        // A change that has grown since it was called merged need not land that part again.
        let before = self
            .entries
            .iter()
            .map(|it| &it.0)
            .filter(|it| it.state == EntryState::Merged && it.branch == branch);
        let before = Vec::from_iter(before.map(|it| it.head).filter(|&it| it != head));
        for (commit, duty) in work.iter_mut().filter(|it| it.1 == Duty::Required) {
            if before.iter().any(|&it| commits.contains(it, *commit))
                && commits
                    .names(*commit)
                    .is_subset(&self.names(world, &commits.range(old, &[*commit])))
            {
                *duty = Duty::Optional;
            }
        }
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
