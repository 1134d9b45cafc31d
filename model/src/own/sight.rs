//! The view of the model's world, which stops a property that asks for what is not there.

use std::cell::OnceCell;
use std::panic::resume_unwind;

use super::events::{Taken, check, entry_state};
use super::{Check, Decision, Entry, Event, File, Heard, JobFacts, Move, Pull, Reads, Tree, View};
use crate::content::{Change, Fitness, Path};
use crate::world::{ModelJob, World};
use crate::{Branch, Commit, Scenario};

pub(super) struct Sight<'a> {
    pub(super) taken: Taken<'a>,
    pub(super) events: OnceCell<Vec<Event>>,
    pub(super) history: &'a [Event],
    /// The pass of the worker that has just heard something, if one has.
    pub(super) heard: Option<&'a [Heard]>,
    pub(super) kept: Reads,
}

/// Why a property was stopped. Given a made-up answer instead, it might panic or never return.
pub(super) enum Stop {
    Needs(Reads),
    UnknownBranch(String),
}

impl Sight<'_> {
    fn world(&self) -> &World {
        self.taken.after
    }

    fn read(&self, parts: Reads) {
        if !self.kept.has(parts) {
            resume_unwind(Box::new(Stop::Needs(parts)));
        }
    }

    fn branch(&self, name: &str) -> Branch {
        let branch = self.scenario().find(name);
        branch.unwrap_or_else(|| resume_unwind(Box::new(Stop::UnknownBranch(name.into()))))
    }
}

/// Rows also hold markers, which look as the root does: they have no parents and no content.
fn plain(commit: Commit) -> Commit {
    if commit.is_marker() { Commit::ROOT } else { commit }
}

impl View for Sight<'_> {
    fn scenario(&self) -> &Scenario {
        &self.taken.setting.scenario
    }

    fn tip(&self, branch: &str) -> Commit {
        self.world().tip(self.branch(branch))
    }

    fn local_tip(&self, branch: &str) -> Option<Commit> {
        self.world().local_tip(self.branch(branch))
    }

    fn descends(&self, tip: Commit, commit: Commit) -> bool {
        tip == commit || !tip.is_marker() && self.taken.setting.graph.contains(tip, commit)
    }

    fn parents(&self, commit: Commit) -> Vec<Commit> {
        self.taken.setting.graph.node(plain(commit)).parents().collect()
    }

    fn commits(&self, tip: Commit, hidden: &[Commit]) -> Vec<Commit> {
        let hidden = Vec::from_iter(hidden.iter().copied().map(plain));
        self.taken.setting.graph.range(plain(tip), &hidden)
    }

    fn tree(&self, commit: Commit) -> Tree {
        self.taken.setting.graph.tree(self.scenario(), plain(commit))
    }

    fn is_green(&self, commit: Commit) -> bool {
        self.taken.setting.graph.node(plain(commit)).fitness == Fitness::Green
    }

    fn pull(&self, branch: &str) -> Pull<'_> {
        let pull = self.world().forge.pulls[self.branch(branch).index()];
        let target = pull.target.map(|target| self.scenario().name(target));
        Pull { state: pull.state, target, is_protected: pull.protected }
    }

    fn is_authorized(&self) -> bool {
        self.world().forge.authorized
    }

    fn required_checks(&self) -> u16 {
        self.world().forge.required
    }

    fn is_paused(&self) -> bool {
        self.world().is_paused()
    }

    fn entries(&self) -> Vec<Entry<'_>> {
        let scenario = self.scenario();
        let entries = self.world().entries().iter().map(|entry| Entry {
            branch: scenario.name(entry.branch),
            base: scenario.name(entry.base),
            head: entry.head,
            commits: self.commits(entry.head, &entry.range.starts),
            parents: entry.range.parents.iter().map(|&number| number as usize - 1).collect(),
            priority: scenario.branches[entry.branch.index()].priority,
            state: entry_state(entry),
            is_withdrawn: entry.withdrawn,
        });
        entries.collect()
    }

    fn checks(&self) -> Vec<Check> {
        self.read(Reads::JOBS);
        self.world().forge.runs.iter().map(check).collect()
    }

    fn jobs(&self) -> Vec<JobFacts<'_>> {
        self.read(Reads::JOBS);
        let has_refs = |ModelJob { refs, .. }: &ModelJob| {
            let has_pins = refs.pins.is_some() || refs.loose_pins;
            has_pins
                || refs.staging.is_some()
                || !(refs.outcomes.is_empty() && refs.kept.is_empty())
        };
        let jobs = self.world().jobs().map(|(_, job)| JobFacts {
            branches: job.plan.iter().map(|&branch| self.scenario().name(branch)).collect(),
            row: &job.record.row,
            entries: job.entries.iter().map(|&index| index as usize).collect(),
            is_cancelled: job.cancelled,
            pins: job.refs.pins.as_ref().map(|pins| &pins.tips[..]),
            versions: job.refs.versions,
            has_refs: has_refs(job),
        });
        jobs.collect()
    }

    fn has_stopped(&self) -> bool {
        // The checks of a job that has ended may still be running.
        self.read(Reads::JOBS);
        self.world().next_system_step(self.taken.setting).is_none()
    }

    fn events(&self) -> &[Event] {
        self.read(Reads::JOBS);
        self.events.get_or_init(|| self.taken.events())
    }

    fn moves(&self) -> Vec<&Move> {
        self.read(Reads::JOBS | Reads::MOVES);
        let moves = self.history.iter().filter_map(|event| match event {
            Event::Moved(moved) => Some(moved),
            _ => None,
        });
        moves.collect()
    }

    fn history(&self) -> &[Event] {
        self.read(Reads::JOBS | Reads::MOVES | Reads::HISTORY);
        self.history
    }

    fn decision(&self) -> Option<Decision<'_>> {
        self.read(Reads::JOBS | Reads::PASSES);
        self.taken.decision(self.heard?)
    }
}

impl crate::graph::Graph {
    /// A commit's files, under the names that properties and expectations use.
    pub(crate) fn tree(&self, scenario: &Scenario, commit: Commit) -> Tree {
        let file = |(path, &Change { branch, number, revision, edit }): (&Path, &Change)| {
            let path = match *path {
                Path::File(branch, number) => format!("{}.{}", scenario.name(branch), number + 1),
                Path::Line(line) => format!("line {line}"),
                Path::Name => "name".into(),
            };
            (
                path,
                File { branch: scenario.name(branch).into(), commit: number + 1, revision, edit },
            )
        };
        self.node(commit).definition.files.iter().map(file).collect()
    }
}
