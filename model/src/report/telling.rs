//! Puts a report's events, and what follows from them, into words.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use stackwright_core::batch::{self, Batch, Bisection};
use stackwright_core::{
    Answer, Checks, Facts, Job, Position, Record, Request, Status, Transaction, Verdict,
};

use super::Step;
use super::commits::Commits;
use super::format::{Event, Id, Thinning, What};
use super::journal::{Exchange, Journal};
use super::passes::Passes;
use super::reasons::{Reasons, Withdrawn, quoted};
use super::refs::{Cause, Change, Course, Deed};
use super::sightings::Ref;
use crate::action::Label;
use crate::story::Lane;
use crate::story::requests::{Naming, lane, list, progress};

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

    fn change(&mut self, change: &Change) {
        let Sources { journal, .. } = self.from;
        let job = journal.file.events[self.event].of;
        match change.cause {
            Cause::Request { exchange, .. } if !journal.exchanges[exchange].is_unanswered() => {
                self.applied.insert(exchange);
                self.answered(&journal.exchanges[exchange]);
            }
            Cause::Request { exchange, is_torn } | Cause::Retry { exchange, is_torn } => {
                let is_retry = matches!(change.cause, Cause::Retry { .. });
                self.applied.insert(exchange);
                self.unheard(&journal.exchanges[exchange], is_torn.then_some(change), is_retry);
            }
            Cause::Someone => {
                let text = self.foreign_move(change, job);
                self.add(job, None, Lane::Users, text).job = None;
            }
            Cause::Meddler(job) => {
                let verb = if change.updates[0].to.is_some() { "changes" } else { "deletes" };
                self.add(
                    job,
                    None,
                    Lane::Users,
                    format!("another program {verb} the outcome ref"),
                )
                .is_guess = true;
            }
            Cause::Litter => {
                let text = "a request that had no reply changes the outcome ref".into();
                let step = self.add(job, None, Lane::Git, text);
                (step.is_guess, step.is_routine) = (true, true);
            }
        }
        change.moves().for_each(|(name, _, to)| self.tips.entry(name).or_default().push(to));
        self.reached.push(self.steps.len() - 1);
        let deed = (self.event + 1, Deed::Applies(change.updates.clone()));
        self.steps.last_mut().expect("each change is told").deeds.push(deed);
    }

    fn foreign_move(&self, change: &Change, job: usize) -> String {
        let (update, from) = (change.updates[0], change.before[0]);
        let name = ref_name(self.from.branches, update.name);
        let Some(to) = update.to else { return format!("someone deletes {name}") };
        let commit = self.from.commits.name(to);
        let is_ahead = matches!(self.from.journal.admitted[job], Job::Batch(row) if row.behind().is_some_and(|it| it.onto == to && !it.is_suspect));
        let holder = self
            .tips
            .iter()
            .find(|(it, tips)| it.branch().is_some() && tips.last() == Some(&Some(to)));
        match holder {
            _ if from.is_none() => format!("someone creates {name} at {commit}"),
            _ if self.tips.get(&update.name).is_some_and(|tips| tips.contains(&Some(to))) => {
                format!("someone resets {name} to {commit}")
            }
            Some((&other, _)) => {
                format!(
                    "someone moves {name} to {commit}, the tip of {}",
                    ref_name(self.from.branches, other)
                )
            }
            None if is_ahead => {
                format!("{name} moves to {commit}, which the batch ahead was to land")
            }
            None if matches!(update.name, Ref::Local(_)) => {
                format!("someone moves {name} to {commit}")
            }
            None => format!("someone pushes {commit} to {name}"),
        }
    }

    /// A request that had no answer has taken effect, or has been torn.
    fn unheard(&mut self, exchange: &Exchange<'a>, torn: Option<&Change>, is_retry: bool) {
        let (worker, deed) =
            (exchange.worker, InJob(self.from, exchange.job).deed(exchange.request));
        let tear = torn.map(|change| {
            let moved = change.moves().map(|(name, ..)| ref_name(self.from.branches, name));
            format!("; the host crashes after moving only {}", list(moved))
        });
        let (text, fault) = match exchange.answer {
            _ if is_retry => (format!("a retry that the journal leaves out {deed}"), "lost-reply"),
            _ if exchange.ended < self.event => {
                let label = Label::of(exchange.request);
                (
                    format!("worker {worker}'s old {label} request arrives late: it {deed}"),
                    "late-request",
                )
            }
            _ if tear.is_some() => (format!("worker {worker} {deed}"), "tear"),
            Some(_) => (format!("worker {worker} {deed}; the reply is lost"), "lost-reply"),
            None => (format!("worker {worker} {deed}; no reply is on record"), "lost-reply"),
        };
        let step =
            self.add(exchange.job, Some(worker), Lane::Git, text + &tear.unwrap_or_default());
        (step.is_guess, step.fault) = (true, Some(fault));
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

    fn unanswered(&mut self, number: usize) {
        let exchange = &self.from.journal.exchanges[number];
        let deed = InJob(self.from, exchange.job).deed(exchange.request);
        let reply =
            if exchange.answer.is_some() { "no reply comes" } else { "no reply is on record" };
        let is_unsettled = self.from.course.unsettled.contains_key(&number);
        let effect =
            if is_unsettled { ", and the report does not show whether it took effect" } else { "" };
        let text =
            format!("worker {} sends a request that {deed}; {reply}{effect}", exchange.worker);
        let is_repeat = !self.told(exchange.job).setbacks.insert(text.clone());
        let step =
            self.add(exchange.job, Some(exchange.worker), lane(Label::of(exchange.request)), text);
        (step.fault, step.is_routine) = (Some("no-reply"), is_repeat);
    }

    fn answered(&mut self, exchange: &Exchange<'a>) {
        let Exchange { job, worker, request, answer: Some(answer), .. } = *exchange else { return };
        let mut naming = InJob(self.from, job);
        let mut result = naming.result(request, answer);
        let is_routine = match (request, answer) {
            (_, Answer::Facts(facts)) => {
                self.facts(exchange, facts);
                true
            }
            (Request::ReadChecks(commits), Answer::Checks(all)) => {
                let verdicts = commits
                    .iter()
                    .zip(all)
                    .map(|(&commit, checks)| self.checks(exchange, commit, checks));
                result = format!(": {}", list(verdicts));
                true
            }
            (Request::Rewrite { tips, .. }, Answer::Built(new)) => {
                let layers = Position::number(tips.iter().zip(new)).skip(1).zip(new);
                let layers = layers.map(|((at, (old, new)), beneath)| match naming.branch(at) {
                    name if new == beneath => format!("{name} has nothing of its own left"),
                    name if old == new => format!("{name} stays"),
                    name => format!("{name} becomes {}", naming.commit(*new)),
                });
                result = format!(": {}", list(layers));
                false
            }
            (_, Answer::Built(commits)) => {
                result = match (commits.first(), commits.last()) {
                    (base, Some(&top)) if base != Some(&top) => {
                        format!(", as {}", naming.commit(top))
                    }
                    _ => ", which adds nothing".into(),
                };
                false
            }
            (
                Request::Transact(Transaction { moves, .. }) | Request::Follow { moves, .. },
                Answer::Done,
            ) => {
                let deleted = moves.iter().filter(|one| one.changes() && one.to == Id::ABSENT);
                let deleted = Vec::from_iter(deleted.map(|one| one.position));
                if !deleted.is_empty() {
                    result = format!(", which deletes {}", naming.branches(deleted));
                }
                false
            }
            (_, Answer::ReadBack { pins: None, .. }) => {
                result = ": they are gone".into();
                false
            }
            (_, Answer::Refused(text)) => {
                result += &quoted(text);
                !self.told(job).setbacks.insert(naming.deed(request))
            }
            (_, Answer::Refs(_)) => !self.told(job).setbacks.insert(result.clone()),
            (
                _,
                Answer::Authorized(true)
                | Answer::Pinned(_)
                | Answer::Armed(_)
                | Answer::ReadBack { .. },
            )
            | (
                Request::PinDiffs(_) | Request::Reconcile(_) | Request::CleanUp { .. },
                Answer::Done,
            ) => true,
            _ => false,
        };
        let is_new = matches!(*request, Request::StartChecks { commit, attempt, .. } if !self.told(job).results.contains_key(&(commit, attempt)));
        let text = format!("worker {worker} {}{result}", naming.deed(request));
        let step = self.add(job, Some(worker), lane(Label::of(request)), text);
        (step.is_routine, step.fault) =
            (is_routine, matches!(answer, Answer::Refused(_)).then_some("refusal"));
        if let (&Request::StartChecks { commit, attempt, .. }, Answer::Done, true) =
            (request, answer, is_new)
        {
            step.checks = Some((commit, attempt, Verdict::Pending));
        }
    }

    fn facts(&mut self, exchange: &Exchange<'a>, facts: &'a Facts<Id>) {
        let (naming, told) = (InJob(self.from, exchange.job), self.told(exchange.job));
        // A slow answer may be older than one that has been told.
        if told.facts.is_some_and(|(asked, _)| asked > exchange.sent) {
            return;
        }
        let before = told.facts.replace((exchange.sent, facts)).map(|(_, facts)| facts);
        for text in naming.news(before, facts, &Withdrawn(&told.withdrawn)) {
            self.add(exchange.job, None, Lane::Forge, text);
        }
    }

    /// Tells a result that is new, and gives the verdict in a word.
    fn checks(&mut self, exchange: &Exchange<'a>, commit: Id, checks: &Checks) -> &'static str {
        let (name, next) = (self.from.commits.name(commit), self.from.journal.next(exchange.ended));
        let told = self.told(exchange.job);
        let earliest = match told.row {
            Job::Merge(row) => row.reruns + 1,
            Job::Batch(Batch {
                phase: batch::Phase::Checking { bisection: it @ Bisection::Confirming { .. }, .. },
                ..
            }) => it.probe().1,
            Job::Restack(_) | Job::Batch(_) => 1,
        };
        let (verdict, attempt) = (checks.verdict(earliest), checks.latest_attempt().max(earliest));
        let was = told.results.insert((commit, attempt), verdict);
        let has =
            |status| checks.reports.iter().any(|it| (it.attempt, it.status) == (attempt, status));
        // A batch whose chain has broken also acts on checks that have not ended.
        let is_broken = told.facts.is_some_and(|(_, facts)| facts.link == batch::Link::Broken);
        let is_overdue = matches!(next, Some(What::Wrote { won: true, .. })) && !is_broken;
        let (word, result) = match verdict {
            Verdict::Pending => ("pending", is_overdue.then_some("time out")),
            Verdict::Green if checks.required == 0 => {
                let lands = !matches!(told.row, Job::Restack(_));
                ("none required", lands.then_some("are waived: none is required"))
            }
            Verdict::Green => ("green", Some("pass")),
            Verdict::Red if has(Status::Cancelled) && !has(Status::Failed) => {
                ("red", Some("are cut off: they timed out, or were stopped"))
            }
            Verdict::Red => ("red", Some("fail")),
        };
        if let Some(result) =
            result.filter(|_| is_overdue && verdict == Verdict::Pending || was != Some(verdict))
        {
            let change = match was {
                Some(Verdict::Green | Verdict::Red) => {
                    ", though the same attempt had another result"
                }
                Some(Verdict::Pending) | None => "",
            };
            let number = attempt;
            let attempt =
                if attempt > 1 { format!(", in attempt {attempt},") } else { String::new() };
            self.add(
                exchange.job,
                None,
                Lane::Forge,
                format!("the checks on {name}{attempt} {result}{change}"),
            )
            .checks = Some((
                commit,
                number,
                if verdict == Verdict::Green { verdict } else { Verdict::Red },
            ));
        }
        word
    }
}

fn ref_name(branches: &[String], name: Ref) -> String {
    match name {
        Ref::Branch(branch) => branches[branch].clone(),
        Ref::Local(branch) => format!("local {}", branches[branch]),
        Ref::Staging(_) => "the staging branch".into(),
        Ref::Outcome(..) => "the outcome ref".into(),
    }
}

/// Each branch, with where it was first and last seen.
pub(super) fn tips(from: Sources<'_>) -> Vec<(String, String)> {
    let mut last = from.course.start.clone();
    last.extend(from.course.changes.iter().flat_map(|it| &it.updates).map(|it| (it.name, it.to)));
    let name = |tip: Option<Id>| tip.map_or("absent".into(), |tip| from.commits.name(tip));
    let row = |(&branch, &first): (&Ref, _)| {
        let (now, unsettled) = (last[&branch], from.course.unsettled.values().flatten());
        let others = BTreeSet::from_iter(
            unsettled.filter(|it| it.name == branch && it.to != now).map(|it| name(it.to)),
        );
        let mut text =
            if first == now { name(now) } else { format!("{}, then {}", name(first), name(now)) };
        others
            .iter()
            .for_each(|other| text += &format!(", or {other} if the last request took effect"));
        (ref_name(from.branches, branch), text)
    };
    from.course.start.iter().map(row).collect()
}
