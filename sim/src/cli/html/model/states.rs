//! The model's refs, commits, checks and rows, as the page's plain data.

use std::collections::{BTreeMap, BTreeSet};
use std::ptr;

use stackwright_core::{Call, Job, Status};
use stackwright_model::internals::{
    Change, CheckRun, EntryState, Files, Fitness, JobNumber, ModelJob, Narrator, Path, Setting,
    Worker, World,
};
use stackwright_model::{Commit, Edit, Label, WorkerId};
use stackwright_sim::page::{self, Card, Check, File, Group, Outcome, Refs, State};

pub(super) struct Recorder<'a> {
    setting: &'a Setting,
    pub(super) narrator: Narrator<'a>,
    /// Those that the states so far have mentioned, with their ancestors.
    pub(super) commits: Vec<page::Commit>,
    drawn: BTreeSet<Commit>,
}

fn id(commit: Commit) -> String {
    format!("{commit:?}")
}

fn card(title: &str, facts: impl IntoIterator<Item = (String, String)>) -> Card {
    Card { title: title.into(), facts: facts.into_iter().collect(), ..Card::default() }
}

impl<'a> Recorder<'a> {
    pub(super) fn new(setting: &'a Setting) -> Self {
        let narrator = Narrator::new(setting);
        Self { setting, narrator, commits: Vec::new(), drawn: BTreeSet::new() }
    }

    /// What a step has changed. It copies only what it edits, so whatever is still at the same
    /// address is unchanged.
    pub(super) fn state(&mut self, before: Option<&World>, world: &World) -> State {
        let mut state = State::default();
        if before.is_none_or(|before| !ptr::eq(&*before.repository, &*world.repository)) {
            state.refs.extend(self.branches(world));
        }
        if let Some(before) = before.filter(|before| !ptr::eq(&*before.forge, &*world.forge)) {
            let mut earlier = before.forge.runs.iter().map(outcome);
            for run in world.forge.runs.iter().filter(|run| earlier.next() != Some(outcome(run))) {
                let (commit, name) = (self.draw(run.commit), format!("attempt {}", run.attempt));
                state.checks.push(Check { commit, name, outcome: outcome(run) });
            }
        }
        let mut earlier = before.into_iter().flat_map(World::jobs);
        for (number, job) in world.jobs() {
            if earlier.next().is_none_or(|(_, was)| !ptr::eq(was, job)) {
                state.refs.push(self.private_refs(number, job));
                state.cards.push(self.job(number, job));
            }
        }
        if before.is_none_or(|before| !ptr::eq(before.entries(), world.entries())) {
            state.cards.push(self.queue(world));
        }
        let late = (1..).zip(&world.late).map(|(place, late)| {
            let (request, job) = (Label::of(&late.request), late.job.0 + 1);
            (format!("request {place}"), format!("worker {}'s {request}, job {job}", late.worker))
        });
        state.cards.push(card("Still on its way", late));
        let workers = (1..).zip(&world.workers).map(|(id, it)| (format!("worker {id}"), doing(it)));
        state.cards.push(card("Workers", workers));
        state
    }

    /// The id of a commit, which is drawn with its ancestors if it is new.
    fn draw(&mut self, tip: Commit) -> String {
        let mut pending = vec![tip];
        while let Some(commit) = pending.pop() {
            let node = self.setting.graph.node(commit);
            if let Some(parent) = node.parents().find(|one| !self.drawn.contains(one)) {
                pending.extend([commit, parent]);
            } else if self.drawn.insert(commit) {
                let beneath = self.setting.graph.node(node.definition.parent);
                let files = self.files(&beneath.definition.files, &node.definition.files);
                self.commits.push(page::Commit {
                    id: id(commit),
                    name: self.narrator.commit(commit),
                    parents: node.parents().map(id).collect(),
                    about: String::new(),
                    files,
                    is_red: node.fitness != Fitness::Green,
                });
            }
        }
        id(tip)
    }

    fn files(&self, before: &Files, after: &Files) -> Vec<File> {
        let written = after.iter().filter(|(path, change)| before.get(path) != Some(change));
        let deleted = before.keys().filter(|path| !after.contains_key(path));
        let written = written.map(|(&path, &change)| (path, Some(self.content(path, change))));
        let files = written.chain(deleted.map(|&path| (path, None)));
        files.map(|(path, holds)| File { path: self.path(path), holds }).collect()
    }

    fn path(&self, path: Path) -> String {
        match path {
            Path::File(branch, number) => {
                self.narrator.change(Change { branch, number, revision: 0, edit: Edit::Plain })
            }
            Path::Line(line) => format!("line {line}"),
            Path::Name => "the rename".into(),
        }
    }

    fn content(&self, path: Path, change: Change) -> String {
        let is_own = matches!(path, Path::File(..));
        let version = match (path, change.revision) {
            (_, u16::MAX) => Some("a conflict".into()),
            (Path::File(..), 0) | (Path::Name, _) => None,
            _ => Some(format!("as in {}", self.narrator.change(change))),
        };
        let quirk = match change.edit {
            Edit::Broken => Some("broken"),
            Edit::Fix => Some("a fix"),
            Edit::Hangs => Some("hangs the checks"),
            Edit::Half => Some("fails together with another"),
            Edit::Plain | Edit::Line(_) | Edit::Rename | Edit::Delete | Edit::Revert => None,
        };
        let quirk = quirk.filter(|_| is_own).map(String::from);
        Vec::from_iter(version.into_iter().chain(quirk)).join(", ")
    }

    fn branches(&mut self, world: &World) -> [Refs; 3] {
        let (mut tips, mut local, mut staged) = (Vec::new(), Vec::new(), Vec::new());
        for (spec, head) in self.setting.scenario.branches.iter().zip(&world.repository.heads) {
            tips.push((spec.name.clone(), self.draw(head.tip)));
            local.extend(head.local.map(|tip| (spec.name.clone(), self.draw(tip))));
            for (&slot, &tip) in &head.staging {
                let slot = if slot == 0 { String::new() } else { format!(", slot {}", slot + 1) };
                staged.push((format!("staging for {}{slot}", spec.name), self.draw(tip)));
            }
        }
        [
            Refs { tips, ..Refs::default() },
            Refs { repository: "local".into(), tips: local, ..Refs::default() },
            Refs { group: Group::Private("staging".into()), tips: staged, ..Refs::default() },
        ]
    }

    fn queue(&self, world: &World) -> Card {
        // A branch that was queued again shows its newest entry.
        let newest: BTreeMap<_, _> = world.entries().iter().map(|it| (it.branch, it)).collect();
        let entries = newest.into_iter().map(|(branch, entry)| {
            let state = match entry.state {
                EntryState::Queued => "queued".into(),
                EntryState::Testing(job) => format!("in job {}", job.0 + 1),
                EntryState::Merged => "merged".into(),
                EntryState::Ejected => "ejected".into(),
                EntryState::Removed => "removed".into(),
            };
            (self.setting.scenario.name(branch).to_owned(), state)
        });
        card("Queue", entries)
    }

    fn private_refs(&mut self, number: JobNumber, job: &ModelJob) -> Refs {
        let (owner, own) = (format!("job {}", number.0 + 1), &job.refs);
        let pins = own.pins.iter().flat_map(|pins| &pins.tips).map(|tip| ("pin", tip));
        let kept = own.kept.iter().map(|tip| ("kept", tip));
        let tips = pins.chain(kept).chain(own.staging.iter().map(|tip| ("staging", tip)));
        let tips = tips.map(|(name, &tip)| (format!("{owner} {name}"), self.draw(tip))).collect();
        Refs { group: Group::Private(owner), tips, ..Refs::default() }
    }

    /// What is new in the row that a worker is about to write, besides its state and its phase.
    pub(super) fn draft(&mut self, world: &World, worker: WorkerId) -> Option<String> {
        let activity = world.worker(worker).ok()?.activity.as_ref()?;
        let (number, job) = (activity.job, world.job(activity.job));
        let stored = self.row(number, job, &job.record.row).facts;
        let drafted = self.row(number, job, &activity.pass.record.row).facts;
        let new = drafted.iter().skip(2).filter(|fact| !stored.contains(fact));
        let new = Vec::from_iter(new.map(|(name, value)| format!("{name}: {value}")));
        (matches!(activity.pass.call, Call::Write) && !new.is_empty()).then(|| new.join("\n"))
    }

    fn row(&mut self, number: JobNumber, job: &ModelJob, row: &Job<Commit>) -> Card {
        let name = |&branch| self.setting.scenario.name(branch).to_owned();
        let plan: Vec<_> = job.plan.iter().map(name).collect();
        let mut commit = |text: &str| {
            let commit = Commit::from_token(text).filter(|commit| !commit.is_marker())?;
            Some(self.narrator.commit(commit))
        };
        Card::of_job(u64::from(number.0) + 1, &plan, row, job.cancelled, &mut commit)
    }

    fn job(&mut self, number: JobNumber, job: &ModelJob) -> Card {
        let mut card = self.row(number, job, &job.record.row);
        for (round, outcome) in &job.refs.outcomes {
            let round = if *round == 0 { String::new() } else { format!(" {round}") };
            let mark = format!("{:?}", outcome.mark).to_lowercase();
            card.facts.push((format!("outcome ref{round}"), mark));
        }
        card
    }
}

fn outcome(run: &CheckRun) -> Outcome {
    match run.status {
        Status::Running => Outcome::Running,
        Status::Passed => Outcome::Passed,
        Status::Failed if run.flaked => Outcome::Flaked,
        Status::Failed => Outcome::Failed,
        Status::Cancelled => Outcome::Cancelled,
    }
}

fn doing(worker: &Worker) -> String {
    let frozen = if worker.paused { "frozen, " } else { "" };
    match &worker.activity {
        None => format!("{frozen}idle"),
        Some(activity) => format!(
            "{frozen}job {}: {} {}",
            activity.job.0 + 1,
            Label::of_call(&activity.pass.call),
            if activity.reply.is_some() { "served, reply delayed" } else { "sent" }
        ),
    }
}
