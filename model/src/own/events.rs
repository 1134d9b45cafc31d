//! What a step did, worked out from the world before it and the world after it.

use stackwright_core::{Answer, Call, Job, PullState, Request};

use super::{Check, EntryState};
use crate::action::{Action, Fault, InjectedFault, Label, Reply};
use crate::scenario::CHECK_DEADLINE;
use crate::world::{self, CheckRun, Effect, Setting, World};
use crate::{Branch, Commit};

/// A branch really moved.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Move {
    /// The branch.
    pub branch: String,
    /// Where it was.
    pub from: Commit,
    /// Where it went.
    pub to: Commit,
    /// The job that moved it, unless a person did.
    pub job: Option<usize>,
}

/// Something that really happened. Jobs and entries go by their indexes in the view.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the variants' docs cover their fields")]
#[non_exhaustive]
pub enum Event {
    /// A person did this.
    Acted(Action),
    /// Something went wrong, with this job's request if it has one.
    Fault { fault: Fault, job: Option<usize> },
    /// A branch moved.
    Moved(Move),
    /// A local branch moved.
    MovedLocally(Move),
    /// A job was admitted.
    Admitted { job: usize },
    /// A job's row was replaced by a different one.
    Written { job: usize, from: Box<Job<Commit>>, to: Box<Job<Commit>> },
    /// A restack pinned these tips, or swapped its pins to them.
    Pinned { job: usize, tips: Vec<Commit> },
    /// An entry was made, or changed its state.
    Entry { entry: usize, state: EntryState },
    /// A pull request changed its state.
    Pull { branch: String, state: PullState },
    /// A run of checks started or concluded.
    Checked(Check),
}

/// Something that a worker learnt.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the variants' docs cover their fields")]
pub enum Heard {
    /// The row, and whether the job was cancelled.
    Row { cancelled: bool },
    /// That its reservation of a backoff was stored.
    Reserved,
    /// The true answer to its request.
    Answer(Box<Request<Commit>>, Box<Answer<Commit>>),
}

/// What a worker does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next<'a> {
    /// It ends its pass.
    Wait,
    /// It reserves a backoff.
    Reserve,
    /// It sends this request.
    Send(&'a Request<Commit>),
    /// It writes this row.
    Write(&'a Job<Commit>),
}

/// One decision of a worker.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Decision<'a> {
    /// The job.
    pub job: usize,
    /// The row that the pass is about, which may be outdated.
    pub row: &'a Job<Commit>,
    /// Whether the row has been as it is for longer than checks may take.
    pub is_overdue: bool,
    /// All that the worker has heard in this pass, the newest last.
    pub heard: &'a [Heard],
    /// What it does about that.
    pub next: Next<'a>,
}

pub(crate) fn entry_state(entry: &world::Entry) -> EntryState {
    match entry.state {
        world::EntryState::Queued => EntryState::Queued,
        world::EntryState::Testing(_) => EntryState::Testing,
        world::EntryState::Merged => EntryState::Merged,
        world::EntryState::Ejected => EntryState::Ejected,
        world::EntryState::Removed => EntryState::Removed,
    }
}

pub(crate) fn check(run: &CheckRun) -> Check {
    let &CheckRun { commit, attempt, status, concluded, flaked, .. } = run;
    Check { commit, attempt, status, concluded, is_flake: flaked }
}

/// A step that has been taken.
#[derive(Clone, Copy)]
pub(super) struct Taken<'a> {
    pub(super) setting: &'a Setting,
    pub(super) before: &'a World,
    pub(super) after: &'a World,
    pub(super) step: &'a Action<Branch>,
    pub(super) effect: &'a Effect,
}

impl<'a> Taken<'a> {
    fn job(&self) -> Option<usize> {
        self.effect.job.map(|number| number.0.into())
    }

    pub(super) fn events(&self) -> Vec<Event> {
        let (Self { before, after, step, .. }, scenario) = (*self, &self.setting.scenario);
        let mut events = Vec::new();
        let job = step.worker().and(self.job());
        match step.fault() {
            Some(fault) => events.push(Event::Fault { fault, job }),
            None if step.is_system() => {}
            None => events.push(Event::Acted(scenario.spell(step))),
        }
        for branch in scenario.all() {
            let name = || scenario.name(branch).to_owned();
            let moved = |(from, to)| (from != to).then(|| Move { branch: name(), from, to, job });
            events.extend(moved((before.tip(branch), after.tip(branch))).map(Event::Moved));
            let local = before.local_tip(branch).zip(after.local_tip(branch));
            events.extend(local.and_then(moved).map(Event::MovedLocally));
            let [was, state] = [before, after].map(|it| it.forge.pulls[branch.index()].state);
            events.extend((was != state).then(|| Event::Pull { branch: name(), state }));
        }
        // A step changes the row and the pins of no job but its own.
        if let Some((number, job)) = self.effect.job.zip(self.job()) {
            let now = after.job(number);
            match before.jobs().find(|(other, _)| *other == number) {
                None => events.push(Event::Admitted { job }),
                Some((_, was)) => {
                    let (from, to) = (&*was.record.row, &*now.record.row);
                    events.extend((from != to).then(|| Event::Written {
                        job,
                        from: Box::new(from.clone()),
                        to: Box::new(to.clone()),
                    }));
                    let pins = now.refs.pins.as_ref().filter(|_| now.refs.pins != was.refs.pins);
                    events.extend(pins.map(|pins| Event::Pinned { job, tips: pins.tips.clone() }));
                }
            }
        }
        for (entry, state) in after.entries().iter().map(entry_state).enumerate() {
            let was = before.entries().get(entry).map(entry_state);
            events.extend((was != Some(state)).then_some(Event::Entry { entry, state }));
        }
        for (index, now) in after.forge.runs.iter().map(check).enumerate() {
            let was = before.forge.runs.get(index).map(|run| run.concluded);
            events.extend((was != Some(now.concluded)).then_some(Event::Checked(now)));
        }
        events
    }

    /// What the step's worker learnt, if that made it decide something.
    pub(super) fn heard(&self) -> Option<Heard> {
        let activity = self.before.worker(self.step.worker()?).ok()?.activity.as_ref();
        let answered = |answer: Option<&Answer<Commit>>| match &activity?.pass.call {
            Call::Send(request) => {
                let answer = answer.cloned().unwrap_or(Answer::NoReply);
                Some(Heard::Answer(Box::new(request.clone()), Box::new(answer)))
            }
            Call::Reserve | Call::Write => None,
        };
        match self.step {
            Action::Read { .. } => {
                Some(Heard::Row { cancelled: self.before.job(self.effect.job?).cancelled })
            }
            Action::Serve { hitch: Some(InjectedFault::Killed { .. }), .. } => None,
            Action::Serve { request: Label::Reserve, reply: Reply::Delivered, .. } => {
                (!self.effect.refused).then_some(Heard::Reserved)
            }
            Action::Serve { reply: Reply::Delivered, .. } => answered(self.effect.answer.as_ref()),
            Action::Deliver { .. } => answered(activity?.reply.as_ref()),
            Action::Serve { reply: Reply::Lost, .. }
            | Action::LoseRequest { .. }
            | Action::TimeOut { .. } => answered(None),
            _ => None,
        }
    }

    /// The decision of a worker that has `heard` something in this step.
    pub(super) fn decision(&self, heard: &'a [Heard]) -> Option<Decision<'a>> {
        let [was, now] = [self.before, self.after].map(|it| it.worker(self.step.worker()?).ok());
        let (row, since) = match &was?.activity {
            Some(activity) => (&activity.pass.record.row, activity.pass.record.since),
            None => {
                let record = &self.before.job(self.effect.job?).record;
                (&*record.row, record.since)
            }
        };
        let next = now?.activity.as_ref().map_or(Next::Wait, |own| match &own.pass.call {
            Call::Reserve => Next::Reserve,
            Call::Send(request) => Next::Send(request),
            Call::Write => Next::Write(&own.pass.record.row),
        });
        let is_overdue = self.after.clock(now?).saturating_sub(since) >= CHECK_DEADLINE;
        Some(Decision { job: self.job()?, row, is_overdue, heard, next })
    }
}
