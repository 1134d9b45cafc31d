//! Puts a report's events, and what follows from them, into words.

mod answers;
mod moves;

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use stackwright_core::{Facts, Job, Position, Record, Verdict};

pub(super) use moves::tips;

use super::Step;
use super::commits::Commits;
use super::course::Course;
use super::format::{Event, Id, Thinning, What};
use super::journal::Journal;
use super::passes::Passes;
use super::reasons::{Reasons, Withdrawn};
use super::sightings::Ref;
use crate::story::Lane;
use crate::story::requests::{Naming, list, progress};

/// All that has been worked out from a report.
#[derive(Clone, Copy)]
pub(super) struct Sources<'a> {
    pub(super) journal: &'a Journal<'a>,
    pub(super) passes: &'a Passes,
    pub(super) course: &'a Course,
    pub(super) commits: &'a Commits,
    pub(super) branches: &'a [String],
}

struct InJob<'a>(Sources<'a>, usize);

impl Naming<Id> for InJob<'_> {
    fn branch(&self, position: Position) -> String {
        let branch = self.0.journal.file.jobs[self.1].branches.get(position.index());
        branch.map_or_else(|| format!("branch {}", position.0), |&it| self.0.branches[it].clone())
    }

    fn commit(&mut self, commit: Id) -> String {
        self.0.commits.name(commit)
    }
}

/// What has been told of one job.
struct Told<'a> {
    row: &'a Job<Id>,
    is_cancelled: bool,
    /// The facts, and when they were asked for.
    facts: Option<(usize, &'a Facts<Id>)>,
    withdrawn: Vec<Position>,
    /// The result of each attempt at a commit's checks.
    results: HashMap<(Id, u32), Verdict>,
    /// Its requests that have come to nothing since the row last moved, in words.
    setbacks: HashSet<String>,
}

struct Teller<'a> {
    from: Sources<'a>,
    steps: Vec<Step>,
    event: usize,
    jobs: HashMap<usize, Told<'a>>,
    /// Each tip that each branch has had, the present one last.
    tips: BTreeMap<Ref, Vec<Option<Id>>>,
    /// The exchanges whose effect has been told.
    applied: HashSet<usize>,
    /// The step by which so many changes have happened.
    reached: Vec<usize>,
}

pub(super) fn steps(from: Sources<'_>) -> Vec<Step> {
    let tips = from.course.start.iter().map(|(&name, &tip)| (name, vec![tip])).collect();
    let (steps, jobs, applied) = Default::default();
    let mut teller = Teller { from, steps, event: 0, jobs, tips, applied, reached: vec![0] };
    let mut changes = from.course.changes.iter().peekable();
    for (index, event) in from.journal.events() {
        teller.event = index;
        while let Some(change) = changes.next_if(|change| change.event == index) {
            teller.change(change);
        }
        teller.tell(event);
    }
    let Teller { mut steps, reached, .. } = teller;
    for (changes, event, deed) in &from.course.checks {
        steps[reached[*changes]].deeds.push((event + 1, deed.clone()));
    }
    steps
}

impl<'a> Teller<'a> {
    fn add(&mut self, job: usize, worker: Option<u32>, lane: Lane, text: String) -> &mut Step {
        let file = self.from.journal.file;
        self.steps.push(Step {
            event: self.event + 1,
            at: file.events[self.event].at,
            job: (file.jobs.len() > 1).then_some(file.jobs[job].job),
            worker,
            lane,
            text,
            fault: None,
            is_guess: false,
            is_routine: false,
            plan: file.events[self.event].of,
            row: None,
            checks: None,
            deeds: Vec::new(),
        });
        self.steps.last_mut().expect("one has been added")
    }

    fn told(&mut self, job: usize) -> &mut Told<'a> {
        self.jobs.get_mut(&job).expect("its admission comes first")
    }

    fn tell(&mut self, event: &'a Event) {
        let (Sources { journal, passes, .. }, job) = (self.from, event.of);
        let worker = event.worker.unwrap_or_default();
        match &event.what {
            What::Admitted(Record { row, .. }) => {
                let (is_cancelled, withdrawn, results, setbacks) = Default::default();
                self.jobs.insert(
                    job,
                    Told { row, is_cancelled, facts: None, withdrawn, results, setbacks },
                );
                let (text, lane) = self.admission(job, row);
                self.add(job, None, lane, text);
            }
            What::Upgraded(Record { row, .. }) => {
                self.told(job).row = row;
                self.add(job, None, Lane::Store, "a newer release takes the job over".into());
            }
            &What::Withdrawn(position) => {
                self.told(job).withdrawn.push(position);
                let text = format!(
                    "someone takes {} out of the queue",
                    InJob(self.from, job).branch(position)
                );
                self.add(job, None, Lane::Users, text);
            }
            What::Cancelled => {
                let text = match self.told(job) {
                    Told { row: Job::Batch(_), withdrawn, .. } if withdrawn.is_empty() => {
                        "the batch is asked to make way, by a command or by its queue".into()
                    }
                    Told { row: Job::Batch(_), .. } => {
                        "the batch is asked to make way for that".into()
                    }
                    Told { row, .. } => format!("someone cancels the {}", row.kind()),
                };
                self.add(job, None, Lane::Users, text);
            }
            What::Thinned(thinning) => {
                let what = if *thinning == Thinning::Polls { "polls" } else { "retries" };
                self.add(
                    job,
                    None,
                    Lane::Store,
                    format!("until the row moves, the journal leaves out {what}"),
                );
            }
            What::Read { version, .. } => {
                let text = format!("worker {worker} reads the row, at version {version}");
                self.add(job, event.worker, Lane::Store, text).is_routine = true;
            }
            What::Wrote { record, won, .. } => self.wrote(event, &record.row, *won),
            What::Sent(_) | What::Answered(_) => match journal.links[self.event].exchange {
                Some(number)
                    if journal.exchanges[number].ended > self.event
                        || self.applied.contains(&number) => {}
                Some(number) if journal.exchanges[number].is_unanswered() => {
                    self.unanswered(number)
                }
                Some(number) => self.answered(&journal.exchanges[number]),
                None => drop(self.add(
                    job,
                    event.worker,
                    Lane::Worker,
                    format!("worker {worker} hears an answer to nothing"),
                )),
            },
        }

        if let What::Admitted(_)
        | What::Upgraded(_)
        | What::Cancelled
        | What::Wrote { won: true, .. } = event.what
        {
            let told = self.told(job);
            told.is_cancelled |= event.what == What::Cancelled;
            let row = Some((told.row.clone(), told.is_cancelled));
            self.steps.last_mut().expect("it has been told").row = row;
        }

        let is_cut_short = passes.cut_short.contains(&self.event)
            || journal.exchange(self.event).is_some_and(|it| it.answer.is_none());
        // A report can be made at any time, so its last pass may yet go on.
        if is_cut_short && self.event + 1 < journal.file.events.len() {
            let (text, fault) = match journal.links[self.event].survives {
                true => (
                    format!("worker {worker}'s pass stops short, for the store is down"),
                    "store-down",
                ),
                false => (format!("worker {worker} crashes"), "crash"),
            };
            let step = self.add(job, event.worker, Lane::Worker, text);
            (step.is_guess, step.fault) = (true, Some(fault));
        }
    }

    fn admission(&self, job: usize, row: &Job<Id>) -> (String, Lane) {
        let mut naming = InJob(self.from, job);
        let count = self.from.journal.file.jobs[job].branches.len() as u8;
        let (base, heads) =
            (naming.branch(Position::BASE), naming.branches((1..count).map(Position)));
        let text = match row {
            Job::Restack(row) => match &row.given {
                None => format!("someone asks to restack {heads} onto {base}"),
                Some(given) => {
                    let moves = given.layers().filter(|it| it.old != it.new);
                    let moves = moves.map(|it| {
                        format!("{} to {}", naming.branch(it.position), naming.commit(it.new))
                    });
                    format!(
                        "someone asks to move {}, as an undo, a sync, a move or a push of local tips does",
                        list(moves)
                    )
                }
            },
            Job::Merge(row) => format!(
                "someone asks to merge the stack into {base}, through {}",
                naming.branch(row.through)
            ),
            Job::Batch(row) => {
                let behind = row.behind().map(|it| {
                    format!(", behind a batch that is to leave it at {}", naming.commit(it.onto))
                });
                let green = row.tested.as_ref().map(|it| {
                    format!(
                        ", and inherits {}, which has passed",
                        naming.commit(it.candidate.commit())
                    )
                });
                let rest = String::from_iter(behind.into_iter().chain(green));
                return (format!("a batch opens with {heads} on {base}{rest}"), Lane::Store);
            }
        };
        (text, Lane::Users)
    }

    fn wrote(&mut self, event: &Event, row: &'a Job<Id>, won: bool) {
        let (job, worker) = (event.of, event.worker.unwrap_or_default());
        let (mut naming, told) = (InJob(self.from, job), self.told(job));
        let before = told.row;
        if !won || before == row {
            let deed = if won {
                "reserves the backoff"
            } else {
                "tries to write the row, but its version is outdated"
            };
            self.add(job, event.worker, Lane::Store, format!("worker {worker} {deed}"))
                .is_routine = won;
            return;
        }
        told.row = row;
        told.setbacks.clear();
        let withdrawn = Withdrawn(&told.withdrawn);
        let reason = naming
            .reason(row, &withdrawn)
            .filter(|it| Some(it) != naming.reason(before, &withdrawn).as_ref());
        // The request that comes next says as much.
        let is_routine = reason.is_none()
            && (row.phase() == before.phase()
                || !row.has_ended()
                    && !["sealing", "repairing", "deferred", "bisecting", "confirming"]
                        .contains(&row.phase()));
        // A seal is there to find out whether the reason is true.
        let link = if row.phase() == "sealing" { "in the belief that" } else { "because" };
        let reason = reason.map(|reason| format!(", {link} {reason}")).unwrap_or_default();
        let text = format!("worker {worker} writes the row: {}{reason}", progress(row));
        let step = self.add(job, event.worker, Lane::Store, text);
        step.is_routine = is_routine;
    }
}
