//! Everything that the page shows of a trace's steps. `page.js` declares the same shape.

use std::collections::BTreeMap;
use std::ptr;

use serde::Serialize;
use serde_json::{Value, json};
use stackwright_model::internals::{
    EntryState, Fitness, JobNumber, Lane, ModelJob, Narrator, Rehearsal, Setting, Worker, World,
};
use stackwright_model::{Commit, Label, WorkerId};

use super::row::Wording;
use super::timeline::{Timeline, Values};
use crate::cli::output::BadInput;

/// The place of its text, its lane, its worker, and its kind of fault.
type Step = (usize, Lane, Option<WorkerId>, Option<&'static str>);

#[derive(Serialize)]
struct Drawn {
    name: String,
    parents: Vec<usize>,
    red: bool,
}

#[derive(Serialize)]
struct Job {
    kind: &'static str,
    plan: Vec<String>,
    row: Timeline,
    refs: Timeline,
}

#[derive(Default, Serialize)]
pub(super) struct Frames {
    values: Values,
    steps: Vec<Step>,
    /// Each comes after its parents.
    commits: Vec<Drawn>,
    branches: Timeline,
    staging: Timeline,
    workers: Timeline,
    network: Timeline,
    queue: Timeline,
    jobs: Vec<Job>,
}

impl Frames {
    /// The first `steps` steps of a rehearsal.
    pub(super) fn of(rehearsal: &Rehearsal, steps: usize) -> Result<Self, BadInput> {
        let (setting, steps) = (&rehearsal.setting, &rehearsal.steps[..steps]);
        let refused = |reason: &str| BadInput(reason.into());
        let narrator = Narrator::new(setting);
        let mut recorder =
            Recorder { setting, narrator, frames: Self::default(), drawn: BTreeMap::new() };

        // The steps are told first, so that they name commits as they do in the terminal.
        let mut world = rehearsal.start.clone();
        for step in steps {
            let (frame, _) = recorder.narrator.tell(&mut world, step).map_err(refused)?;
            let text = recorder.frames.values.place(frame.text.into());
            recorder.frames.steps.push((text, frame.lane, frame.worker, frame.fault));
        }

        let mut world = rehearsal.start.clone();
        recorder.record(0, None, &world);
        for (number, step) in (1..).zip(steps) {
            let before = world.clone();
            world.apply(setting, step).map_err(refused)?;
            recorder.record(number, Some(&before), &world);
        }
        Ok(recorder.frames)
    }
}

struct Recorder<'a> {
    setting: &'a Setting,
    narrator: Narrator<'a>,
    frames: Frames,
    drawn: BTreeMap<Commit, usize>,
}

impl Recorder<'_> {
    /// A step copies only what it edits, so whatever is still at the same address is unchanged.
    fn record(&mut self, step: usize, before: Option<&World>, world: &World) {
        if before.is_none_or(|before| !ptr::eq(&*before.repository, &*world.repository)) {
            self.branches(step, world);
        }
        if before.is_none_or(|before| !ptr::eq(before.entries(), world.entries())) {
            self.queue(step, world);
        }
        let mut earlier = before.into_iter().flat_map(World::jobs);
        for (number, job) in world.jobs() {
            if earlier.next().is_none_or(|(_, was)| !ptr::eq(was, job)) {
                self.job(step, number, job);
            }
        }
        let Frames { workers, network, values, .. } = &mut self.frames;
        let states = (1..).zip(&world.workers);
        workers.record(step, states.map(|(id, one)| (format!("worker {id}"), doing(one))), values);
        let late = world.late.iter().map(|late| {
            let (request, job) = (Label::of(&late.request), late.job.0 + 1);
            (format!("worker {}'s {request} for job {job}", late.worker), "on its way".into())
        });
        network.record(step, late, values);
    }

    /// The places of some commits, which are drawn with their ancestors if they are new.
    fn draw(&mut self, tips: impl IntoIterator<Item = Commit>) -> Value {
        let graph = &self.setting.graph;
        let mut places = Vec::new();
        for tip in tips {
            let mut pending = vec![tip];
            while let Some(commit) = pending.pop() {
                let node = graph.node(commit);
                if let Some(parent) = node.parents().find(|one| !self.drawn.contains_key(one)) {
                    pending.extend([commit, parent]);
                } else if !self.drawn.contains_key(&commit) {
                    self.drawn.insert(commit, self.frames.commits.len());
                    self.frames.commits.push(Drawn {
                        name: self.narrator.commit(commit),
                        parents: node.parents().map(|parent| self.drawn[&parent]).collect(),
                        red: node.fitness != Fitness::Green,
                    });
                }
            }
            places.push(self.drawn[&tip]);
        }
        json!(places)
    }

    fn branches(&mut self, step: usize, world: &World) {
        let (mut tips, mut staged) = (Vec::new(), Vec::new());
        for (spec, head) in self.setting.scenario.branches.iter().zip(&world.repository.heads) {
            tips.push((spec.name.clone(), self.draw([head.tip])));
            for (&slot, &tip) in &head.staging {
                let slot = if slot == 0 { String::new() } else { format!(", slot {}", slot + 1) };
                staged.push((format!("staging for {}{slot}", spec.name), self.draw([tip])));
            }
        }
        self.frames.branches.record(step, tips, &mut self.frames.values);
        self.frames.staging.record(step, staged, &mut self.frames.values);
    }

    fn queue(&mut self, step: usize, world: &World) {
        // A branch that was queued again shows its newest entry.
        let entries = world.entries().iter().map(|entry| {
            let state = match entry.state {
                EntryState::Queued => "queued".into(),
                EntryState::Testing(job) => format!("in job {}", job.0 + 1),
                EntryState::Merged => "merged".into(),
                EntryState::Ejected => "ejected".into(),
                EntryState::Removed => "removed".into(),
            };
            (self.setting.scenario.name(entry.branch).to_owned(), Value::String(state))
        });
        self.frames.queue.record(step, entries, &mut self.frames.values);
    }

    fn job(&mut self, step: usize, number: JobNumber, job: &ModelJob) {
        let (index, own) = (usize::from(number.0), &job.refs);
        if index == self.frames.jobs.len() {
            let name = |&branch| self.setting.scenario.name(branch).to_owned();
            self.frames.jobs.push(Job {
                kind: job.record.row.kind(),
                plan: job.plan.iter().map(name).collect(),
                row: Timeline::default(),
                refs: Timeline::default(),
            });
        }
        let refs = [
            ("pin".into(), self.draw(own.pins.iter().flat_map(|pins| pins.tips.iter().copied()))),
            ("kept".into(), self.draw(own.kept.iter().copied())),
            ("staging".into(), self.draw(own.staging)),
        ];
        let shown = &mut self.frames.jobs[index];
        let lines = Wording { narrator: &mut self.narrator, plan: &shown.plan }.lines(job);
        shown.row.record(step, lines, &mut self.frames.values);
        let refs = refs.into_iter().filter(|(_, commits)| *commits != json!([]));
        shown.refs.record(step, refs, &mut self.frames.values);
    }
}

fn doing(worker: &Worker) -> Value {
    let frozen = if worker.paused { "frozen, " } else { "" };
    Value::String(match &worker.activity {
        None => format!("{frozen}idle"),
        Some(activity) => format!(
            "{frozen}job {}: {} {}",
            activity.job.0 + 1,
            Label::of_call(&activity.pass.call),
            if activity.reply.is_some() { "served, reply delayed" } else { "sent" }
        ),
    })
}
