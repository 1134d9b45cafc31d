//! Whose work each commit is. Real code has to infer that, and the model knows who wrote what.

use std::collections::BTreeMap;

use stackwright_core::{Defect, Position, PullState, QueuedRange, Sibling};

use super::{EntryState, JobNumber, Setting, World};
use crate::Branch;
use crate::content::{Change, merge};
use crate::graph::{Commit, Graph, Origin};
use crate::judge::{Duty, Piece};
use crate::rebase::Owner;

/// What has become of a commit's work on a base.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Arrival {
    Pending,
    Landed,
    /// It has landed, and nothing of it is left.
    Reverted,
}

impl Graph {
    /// Whether `base` has had a copy of a commit that `holder` holds, alone or in a squash.
    fn arrival(&self, commit: Commit, holder: Commit, base: Commit) -> Arrival {
        let own = &self.node(commit).definition;
        let news = self.parts(&self.range(base, &[holder]));
        if own.parts.is_empty() || !own.parts.iter().all(|part| news.contains(part)) {
            Arrival::Pending
        } else if self.was_reverted(commit, base) {
            Arrival::Reverted
        } else {
            Arrival::Landed
        }
    }

    fn is_undone(&self, commit: Commit, base: Commit) -> bool {
        let (own, now) = (&self.node(commit).definition, self.files(base));
        let before = self.files(own.parent);
        before != own.files && merge(&own.files, &now, &before) == (now, true)
    }

    /// Whether `base` has undone a commit that it had, whatever has become of its lines since.
    fn was_reverted(&self, commit: Commit, mut base: Commit) -> bool {
        let own = &self.node(commit).definition;
        let before = self.files(own.parent);
        while !merge(&own.files, &self.files(base), &before).1 {
            base = self.node(base).definition.parent;
            let had = self.parts(&self.range(base, &[]));
            if own.parts.is_empty() || !own.parts.iter().all(|part| had.contains(part)) {
                return false;
            }
        }
        self.is_undone(commit, base)
    }

    /// Whether two commits are versions of one.
    fn are_versions(&self, one: Commit, other: Commit) -> bool {
        let (one, other) = (&self.node(one).definition.parts, &self.node(other).definition.parts);
        !one.is_empty()
            && one.len() == other.len()
            && one.iter().zip(other).all(|(a, b)| a.is_revision_of(b))
    }

    fn is_in_a_squash(&self, commit: Commit, among: &[Commit]) -> bool {
        let parts = &self.node(commit).definition.parts;
        among.iter().any(|&it| {
            let theirs = &self.node(it).definition.parts;
            theirs.len() > parts.len() && parts.iter().all(|part| theirs.contains(part))
        })
    }

    fn writer(&self, commit: Commit) -> Option<Branch> {
        self.node(commit).definition.parts.last().map(|change: &Change| change.branch)
    }
}

impl World {
    /// The former tips that a branch's reflog keeps from garbage collection.
    pub fn reflog(&self, branch: Branch) -> impl Iterator<Item = Commit> {
        let head = &self.repository.heads[branch.index()];
        head.rewritten.iter().copied().chain(head.given_up)
    }

    /// The former tips of a branch that show a restack what its owner has rewritten.
    pub fn evidence(&self, setting: &Setting, branch: Branch) -> Vec<Commit> {
        let (head, is_base) =
            (&self.repository.heads[branch.index()], setting.scenario.is_base(branch));
        let mut tips = Vec::from_iter(
            head.rewritten.iter().copied().filter(|_| setting.design.reads_reflogs(is_base)),
        );
        tips.extend(
            head.given_up.filter(|_| !is_base && setting.design.takes_resets_for_rewrites()),
        );
        tips
    }

    /// The commits that this evidence shows to have been rewritten, parents first.
    pub fn rewritten_commits(
        &self,
        setting: &Setting,
        branch: Branch,
        trunk: Commit,
        tip: Commit,
    ) -> Vec<Commit> {
        let mut lost = Vec::new();
        for former in self.evidence(setting, branch) {
            lost.extend(setting.graph.range(former, &[&lost[..], &[trunk, tip]].concat()));
        }
        lost
    }

    /// Whether a branch that is now at `tip` has rewritten or purged this commit.
    fn has_rewritten(&self, graph: &Graph, branch: Branch, tip: Commit, commit: Commit) -> bool {
        has_lost(graph, &self.repository.heads[branch.index()].rewritten, tip, commit)
    }

    /// Whether a commit is an old version of a branch's work. `beyond` is what the branch has, and
    /// the commit's holder lacks.
    fn is_old(
        &self,
        graph: &Graph,
        (branch, tip): (Branch, Commit),
        beyond: &[Commit],
        commit: Commit,
    ) -> bool {
        self.has_rewritten(graph, branch, tip, commit)
            || beyond.iter().any(|&it| graph.are_versions(it, commit))
    }

    /// Whose work a restack takes a commit for, given the former tips of each branch, and where the
    /// trunk is by now.
    pub(super) fn owner(
        graph: &Graph,
        (tips, trunk): (&[Commit], Commit),
        former: &[Vec<Commit>],
        at: Position,
        commit: Commit,
    ) -> Owner {
        let (holder, beneath) = (tips[at.index()], &tips[..at.index()]);
        match graph.arrival(commit, holder, tips[0]) {
            _ if graph.contains(trunk, commit) => Owner::Trunk,
            _ if has_lost(graph, &former[0], tips[0], commit) => Owner::Purged,
            _ if is_replaced(graph, beneath, former, holder, commit) => Owner::Nobody,
            Arrival::Pending if graph.cancels_after_a_landing(commit, holder, beneath) => {
                Owner::Nobody
            }
            Arrival::Reverted if !graph.was_picked(commit, holder, tips[0]) => Owner::Layer,
            Arrival::Pending => Owner::Layer,
            Arrival::Landed | Arrival::Reverted => Owner::Nobody,
        }
    }

    /// The commits that are a layer's own work, when the stack is at `tips`.
    pub fn layer_work(
        &self,
        setting: &Setting,
        job: JobNumber,
        tips: &[Commit],
        at: Position,
    ) -> Vec<Piece<Commit>> {
        let (graph, holder, beneath) = (&setting.graph, tips[at.index()], &tips[..at.index()]);
        let rewritten = |branch: &Branch| self.repository.heads[branch.index()].rewritten.to_vec();
        let former = Vec::from_iter(self.job(job).plan.iter().map(rewritten));
        let own = graph.range(holder, beneath).into_iter();
        let own = own.filter(|&commit| !is_replaced(graph, beneath, &former, holder, commit));
        let own = own.map(|commit| match graph.contains(self.tip(self.job(job).plan[0]), commit) {
            // The trunk has come to hold it since it was pinned.
            true => Piece { commit, duty: Duty::Optional },
            false => piece(commit, graph.arrival(commit, holder, tips[0])),
        });
        own.collect()
    }

    /// The commits that are the own work of a job's member or layer, and that `base` lacks.
    pub fn landing_work(
        &self,
        setting: &Setting,
        job: JobNumber,
        at: Position,
        head: Commit,
        base: Commit,
    ) -> Vec<Piece<Commit>> {
        let (graph, job) = (&setting.graph, self.job(job));
        let Some(range) = job.ranges.get(at.index() - 1) else {
            let whole = graph.range(head, &[base]).into_iter();
            return whole.map(|commit| piece(commit, graph.arrival(commit, head, base))).collect();
        };
        if range.defect == Some(Defect::Reverted) {
            return vec![Piece { commit: head, duty: Duty::Required }];
        }
        // What landed with another entry while this one waited has landed, unless the base was rewound.
        let stands = |landing| graph.contains(base, landing);
        let merged =
            range.siblings.iter().filter(|it| self.entry(it.entry).merged_in.is_some_and(stands));
        let shared = merged.flat_map(|sibling| &sibling.shared);
        let hidden = Vec::from_iter(range.starts.iter().chain(shared).copied().chain([base]));
        let is_back = |commit| {
            graph.arrival(commit, head, base) == Arrival::Reverted
                && graph.writer(commit) == Some(job.plan[at.index()])
        };
        let is_own_squash = |commit| {
            let origin = graph.node(commit).definition.origin;
            matches!(origin, Origin::Squash(branch, _) if branch == job.plan[at.index()])
                && graph.writer(commit) != Some(job.plan[at.index()])
        };
        let own = |commit| match graph.arrival(commit, head, base) {
            Arrival::Reverted if graph.writer(commit) != Some(job.plan[at.index()]) => {
                piece(commit, Arrival::Landed)
            }
            // A squash is reverted as a whole, which a commit that undid part of it does not show.
            Arrival::Landed if graph.range(commit, &hidden).into_iter().any(is_back) => {
                Piece { commit, duty: Duty::Optional }
            }
            // Its own squash was taken off the base, and another entry has brought the same work since.
            Arrival::Landed if is_own_squash(commit) => Piece { commit, duty: Duty::Optional },
            // Merging the base in has settled what is left of a commit that had landed there.
            Arrival::Pending if graph.arrival(commit, commit, base) != Arrival::Pending => {
                Piece { commit, duty: Duty::Optional }
            }
            arrival => piece(commit, arrival),
        };
        graph.range(head, &hidden).into_iter().map(own).collect()
    }

    /// The range of a change on its way to `base`. The heads of `layers` land before it.
    pub(super) fn range_of(
        &self,
        setting: &Setting,
        (branch, head): (Branch, Commit),
        base: Branch,
        layers: &[Branch],
    ) -> QueuedRange<Commit> {
        let (graph, scenario, tip) = (&setting.graph, &setting.scenario, self.tip(base));
        let beneath =
            |&upper: &Branch| scenario.find(scenario.branches[upper.index()].on.as_ref()?);
        let lower =
            std::iter::successors(beneath(&branch), beneath).filter(|&it| !scenario.is_base(it));
        // Each branch that it may be built on, with its head and its entry's number if it has one.
        let lower = Vec::from_iter(lower.chain(layers.iter().copied()).map(|lower| {
            let entries =
                (1..).zip(self.entries()).filter(|(_, it)| (it.branch, it.base) == (lower, base));
            let is_open = self.forge.pulls[lower.index()].state == PullState::Open;
            match entries.last().filter(|_| !layers.contains(&lower)) {
                Some((number, entry)) if entry.is_active() => (lower, entry.head, Some(number)),
                Some((number, entry)) if entry.state != EntryState::Merged && is_open => {
                    (lower, self.tip(lower), Some(number))
                }
                Some(_) | None => (lower, self.tip(lower), None),
            }
        }));

        let (mut range, mut own) = (QueuedRange::default(), Vec::new());
        let commits = graph.range(head, &[tip]);
        let beyond = BTreeMap::from_iter(lower.iter().map(|it| (it.1, graph.range(it.1, &[head]))));
        // Those that cancel out beneath one that has landed were a lower layer's, which had nothing to land.
        let before = |commit| graph.files(graph.node(commit).definition.parent);
        let is_line = commits.iter().all(|&it| graph.node(it).parents().count() == 1);
        let cancelled = (1..commits.len()).rfind(|&at| {
            is_line
                && before(commits[at]) == before(commits[0])
                && graph.arrival(commits[at], head, tip) != Arrival::Pending
        });
        for (at, &commit) in commits.iter().enumerate().skip(cancelled.unwrap_or(0)) {
            // One that a later one undid, which has landed too, only looks reverted.
            let undid_it = |&later: &Commit| {
                graph.arrival(later, head, tip) == Arrival::Landed && graph.is_undone(commit, later)
            };
            let is_old = |&(lower, theirs, _): &(Branch, Commit, _)| {
                self.is_old(graph, (lower, theirs), &beyond[&theirs], commit)
                    || graph.writer(commit) == Some(lower)
                        && graph.is_in_a_squash(commit, &beyond[&theirs])
            };
            let holds = |lower: &&(_, Commit, _)| {
                (lower.1 != head || layers.contains(&lower.0))
                    && (graph.contains(lower.1, commit) || is_old(lower))
            };
            let is_foreign = match graph.arrival(commit, head, tip) {
                _ if graph.node(commit).parents().any(|parent| own.contains(&parent)) => false,
                Arrival::Landed => true,
                Arrival::Reverted if graph.writer(commit) != Some(branch) => true,
                Arrival::Reverted if commits[at + 1..].iter().any(undid_it) => true,
                _ if self.has_rewritten(graph, base, tip, commit) => true,
                Arrival::Pending | Arrival::Reverted => {
                    let holders = || lower.iter().filter(holds);
                    let parents = Vec::from_iter(holders().filter_map(|&(_, _, entry)| entry));
                    let is_claimed =
                        !parents.is_empty() || holders().any(|it| layers.contains(&it.0));
                    let is_outdated = !is_claimed && holders().any(is_old);
                    range.parents.extend(parents);
                    range.defect = range.defect.or(is_outdated.then_some(Defect::Outdated(commit)));
                    is_claimed || is_outdated
                }
            };
            own.extend((!is_foreign).then_some(commit));
        }
        range.parents.sort_unstable();
        range.parents.dedup();
        range.starts = graph.boundary(&own, head);
        if graph.contains(tip, head)
            && graph.writer(head) == Some(branch)
            && graph.was_reverted(head, tip)
        {
            range.defect = Some(Defect::Reverted);
        }
        range
    }

    /// New ranges for the waiting entries that are built on the newest, and its links to them and to
    /// those that have the same head.
    pub(super) fn adopt_children(&mut self, setting: &Setting) {
        let (graph, number) = (&setting.graph, self.entries().len());
        let parent = self.entries()[number - 1].clone();
        for index in 0..number - 1 {
            let child = self.entries()[index].clone();
            if !child.is_active() || child.base != parent.base {
                continue;
            } else if child.head == parent.head {
                let (entry, shared) = (index as u64 + 1, vec![child.head]);
                let twin = Sibling { entry, shared, is_older: false };
                // One that has nothing to land brings nothing.
                let twin = (!child.range.starts.contains(&child.head)).then_some(twin);
                self.queue.edit().entries[number - 1].range.edit().siblings.extend(twin);
                continue;
            }
            let mut range = self.range_of(setting, (child.branch, child.head), child.base, &[]);
            // One that would gain a commit keeps the parent that it was queued on.
            let own = |starts: &[Commit]| graph.range(child.head, starts);
            let gains = own(&range.starts).iter().any(|it| !own(&child.range.starts).contains(it));
            if gains || !range.parents.contains(&(number as u64)) {
                continue;
            }
            range.siblings.clone_from(&child.range.siblings);
            let mut shared = graph.boundary(&graph.range(child.head, &[parent.head]), child.head);
            // It was queued without what had landed before.
            let merged = || self.entries().iter().filter(|it| it.state == EntryState::Merged);
            shared.retain(|&commit| !merged().any(|it| graph.contains(it.head, commit)));
            let beyond = graph.range(parent.head, &[child.head]);
            let is_old = |commit| self.is_old(graph, (parent.branch, parent.head), &beyond, commit);
            let is_older = graph.range(child.head, &[parent.head]).into_iter().any(is_old);
            let entries = &mut self.queue.edit().entries;
            entries[number - 1].range.edit().siblings.push(Sibling {
                entry: index as u64 + 1,
                shared,
                is_older,
            });
            // A defect is no news about one that is queued, which stays what it was queued as.
            if range.defect != child.range.defect {
                continue;
            }
            *entries[index].range.edit() = range;
            if let EntryState::Testing(job) = child.state {
                self.job_mut(job).cancelled = true;
            }
        }
    }
}

impl Graph {
    /// Whether a commit is among a layer's last, which cancel out and follow one that has landed. A
    /// squash of them all would look the same.
    fn cancels_after_a_landing(&self, commit: Commit, holder: Commit, beneath: &[Commit]) -> bool {
        let held = self.range(holder, beneath);
        let mut line = held.iter().rev().take_while(|&&it| self.node(it).parents().count() == 1);
        let has_arrived = |&it: &Commit| self.arrival(it, holder, beneath[0]) != Arrival::Pending;
        let is_merge = |&it: &Commit| self.node(it).parents().count() > 1;
        line.find(|it| has_arrived(it)).is_some_and(|&it| {
            self.files(it) == self.files(holder)
                && !self.contains(it, commit)
                && self.range(it, beneath).iter().all(|it| is_merge(it) || has_arrived(it))
        })
    }

    /// Whether a commit landed by itself, which `git rebase` recognises even after a revert.
    fn was_picked(&self, commit: Commit, holder: Commit, base: Commit) -> bool {
        let parts = &self.node(commit).definition.parts;
        self.range(base, &[holder])
            .into_iter()
            .any(|copy| self.node(copy).definition.parts == *parts)
    }
}

fn piece(commit: Commit, arrival: Arrival) -> Piece<Commit> {
    let duty = match arrival {
        Arrival::Pending => Duty::Required,
        Arrival::Landed => Duty::Done,
        Arrival::Reverted => Duty::Optional,
    };
    Piece { commit, duty }
}

fn has_lost(graph: &Graph, former: &[Commit], tip: Commit, commit: Commit) -> bool {
    former.iter().any(|&former| graph.contains(former, commit)) && !graph.contains(tip, commit)
}

/// Whether the trunk or a lower layer has rewritten a commit that `holder` holds.
fn is_replaced(
    graph: &Graph,
    beneath: &[Commit],
    former: &[Vec<Commit>],
    holder: Commit,
    commit: Commit,
) -> bool {
    let is_lost = |commit| {
        beneath.iter().zip(former).any(|(&tip, former)| has_lost(graph, former, tip, commit))
    };
    let revision = |it: Commit| graph.node(it).definition.parts.last().map(|part| part.revision);
    // The holder's own former tips show what a restack has made this a copy of.
    let earlier =
        former[beneath.len()].iter().flat_map(|&it| graph.range(it, &[beneath[0], holder]));
    let earlier = Vec::from_iter(earlier.filter(|&it| graph.are_versions(it, commit)));
    let is_original = |&it: &Commit| revision(it) == revision(commit);
    let has_version = |&lower: &Commit| {
        let mut theirs = graph.range(lower, &[beneath[0], holder]).into_iter();
        // A version that was rewritten in its turn replaces only those before it.
        theirs.any(|it| {
            graph.are_versions(it, commit)
                && (!is_lost(it) || revision(it) > revision(commit))
                // One that the holder has had in another version may have been amended there.
                && (is_original(&it) || earlier.iter().all(is_original))
        })
    };
    is_lost(commit)
        || earlier.iter().any(|it| is_original(it) && is_lost(*it))
        || beneath[1..].iter().any(has_version)
}
