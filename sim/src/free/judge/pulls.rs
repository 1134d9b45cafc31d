//! What each pull request on the fake GitHub must show, once all is at rest.

use std::collections::BTreeSet;

use stackwright_core::PullState;
use stackwright_fake_github::{Pull, State};
use stackwright_node::{CommitId, Entry, EntryState};

use super::Judge;
use crate::free::script::{Place, TRUNK};
use crate::free::world::World;

/// Whether GitHub itself would not merge a branch's pull request.
pub(super) fn is_lacking(world: &World, branch: &str) -> bool {
    world.github.as_ref().map(|it| it.borrow()).is_some_and(|github| {
        github.state.pulls.iter().any(|pull| pull.branch == branch && github.is_lacking(pull))
    })
}

fn asks(pull: &Pull) -> bool {
    pull.labelled && pull.state == PullState::Open
}

impl Judge {
    /// The first thing that a pull request shows wrongly, or fails to show.
    pub(super) fn untruth(&self, world: &World) -> Option<String> {
        let state = &world.github.as_ref()?.borrow().state;
        if state.is_lagging() {
            return Some("GitHub has not caught up".into());
        }
        state.pulls.iter().find_map(|pull| {
            let entries = self.entries.iter().map(|(entry, _)| entry);
            let entries = Vec::from_iter(entries.filter(|it| it.branch == pull.branch));
            let wrong = self
                .wrong_status(world, state, pull, &entries)
                .or_else(|| self.wrong_label(pull, &entries))
                .or_else(|| wrong_comments(state, pull, &entries))
                .or_else(|| self.wrong_state(world, state, pull));
            wrong.map(|what| format!("the pull request of {} {what}", pull.branch))
        })
    }

    fn wrong_status(
        &self,
        world: &World,
        state: &State,
        pull: &Pull,
        entries: &[&Entry],
    ) -> Option<&'static str> {
        // A status is the commit's, so two branches that have had one head must share it.
        let is_own = |head: CommitId| {
            self.moves
                .iter()
                .all(|it| it.to != Some(head) || it.branch == pull.branch || it.branch == TRUNK)
        };
        let shown = state.standing(pull.head);
        let is_pending = shown.is_some_and(|it| it.state == "pending");
        let is_waiting = shown
            .and_then(|it| it.description.as_ref())
            .is_some_and(|it| it.starts_with("Not queued yet"));
        // One that comes to lack something keeps its place until a batch takes it, and says what it lacks.
        let is_queued = entries.last().is_some_and(|it| match it.state {
            EntryState::Queued => !(is_waiting && is_lacking(world, &pull.branch)),
            state => state.is_active(),
        });
        // A pause can hold a batch between its push of a head and its status there.
        let is_held = self.is_paused()
            && entries
                .last()
                .is_some_and(|it| it.state == EntryState::Testing && it.head != pull.head);
        if shown.is_some_and(|it| it.link.is_none()) {
            return Some("has a status with no link");
        } else if is_own(pull.head)
            && !(is_held && shown.is_none())
            && (pull.state == PullState::Open || !is_queued)
            && (is_pending, is_waiting) != (asks(pull), asks(pull) && !is_queued)
        {
            return Some("has a status that does not say where it stands");
        }
        let mut heads = BTreeSet::from_iter(asks(pull).then_some(pull.head));
        let mut last_words =
            entries.iter().rev().filter(|it| heads.insert(it.head) && is_own(it.head));
        let is_wrong = last_words.any(|entry| {
            state.standing(entry.head).is_some_and(|shown| {
                match (entry.state, shown.state.as_str()) {
                    (EntryState::Merged, word) => word != "success",
                    (EntryState::Queued | EntryState::Testing, word) => word != "pending",
                    (_, "success") => pull.state == PullState::Open,
                    (EntryState::Ejected, word) => word != "failure",
                    (_, word) => word == "pending",
                }
            })
        });
        is_wrong.then_some("has a head whose status is not its last entry's result")
    }

    fn wrong_label(&self, pull: &Pull, entries: &[&Entry]) -> Option<&'static str> {
        let is_done = entries
            .last()
            .is_some_and(|it| matches!(it.state, EntryState::Merged | EntryState::Ejected));
        let added = self.labels_added.iter().filter(|it| **it == pull.branch).count();
        (pull.labelled && is_done && added < 2).then_some("keeps its label")
    }

    /// One that has landed shows as merged, unless the queue could not put its head on the base.
    fn wrong_state(&self, world: &World, state: &State, pull: &Pull) -> Option<&'static str> {
        let branch = std::slice::from_ref(&pull.branch);
        let has_landed = |it: &&super::History| {
            it.landings.iter().any(|(_, members)| members.contains(&pull.branch))
        };
        let history = self.jobs.values().find(has_landed)?;
        if self.was_disturbed(history.job.id, Place::Remote, branch)
            || self.was_rewound(world, Some(TRUNK))
        {
            return None;
        }
        let is_long_lived =
            world.trace.setting.branches().any(|it| it.name == pull.branch && it.long_lived);
        let mut landings =
            self.moves.iter().filter(|it| it.by == Some(history.job.id) && it.branch == TRUNK);
        let brought_head = landings.any(|it| {
            let has = |tip: Option<CommitId>| {
                tip.is_some_and(|tip| world.commits().contains(tip, pull.head))
            };
            has(it.to) && !has(it.from)
        });
        let is_explained = state
            .comments
            .iter()
            .any(|it| it.number == pull.number && it.body.contains("landed on"));
        match pull.state {
            PullState::Merged => None,
            PullState::Closed if is_explained && (is_long_lived || !brought_head) => None,
            PullState::Closed | PullState::Open => Some("has landed, and does not show as merged"),
        }
    }
}

fn wrong_comments(state: &State, pull: &Pull, entries: &[&Entry]) -> Option<&'static str> {
    let comments = Vec::from_iter(
        state.comments.iter().filter(|it| it.number == pull.number).map(|it| &it.body),
    );
    let ejections = comments.iter().filter(|it| it.contains("was ejected")).count();
    if BTreeSet::from_iter(comments.iter().map(|it| it.lines().next())).len() < comments.len() {
        return Some("is told one thing twice");
    }
    let is_told = ejections == entries.iter().filter(|it| it.state == EntryState::Ejected).count();
    (!is_told).then_some("has not one comment for each ejection")
}
