//! A depth-first search for steps of the model that go through a journal, event by event.

use std::cell::RefCell;

use foldhash::HashSet;
use serde::Serialize;
use serde_json::{Value, json};
use stackwright_core::restack::{Phase, Restack};
use stackwright_core::{Answer, Call, Host, Job, Position, Request, Verdict};

use super::format::{Id, What};
use super::journal::{Journal, Moment};
use super::likeness::Names;
use super::misfit::{first_difference, quote};
use super::shape::Shape;
use crate::Branch;
use crate::action::{Action, InjectedFault, JobKind, Label, Reply, WorkerId};
use crate::graph::Commit;
use crate::shared::digest;
use crate::trace::TraceError;
use crate::world::{BACKOFF_WAIT, DEADLINE_WAIT, Effect, JobNumber, Setting, World};

/// The reported job, unless a batch is ahead of it.
pub(super) const JOB: JobNumber = JobNumber(0);

/// How many guesses a search may follow, beyond one for each event.
const SPARE_GUESSES: usize = 50_000;

/// One way to account for the events so far.
#[derive(Clone)]
pub(super) struct Guess {
    pub(super) world: World,
    pub(super) names: Names,
    /// How many events it accounts for.
    done: usize,
    /// The steps that it adds to the guess that it came from.
    steps: Vec<Action<Branch>>,
}

impl Guess {
    /// What a worker is waiting on, or has a held reply to.
    pub(super) fn call(&self, worker: WorkerId) -> Option<&Call<Commit>> {
        Some(&self.world.worker(worker).ok()?.activity.as_ref()?.pass.call)
    }

    fn pending(&self, worker: WorkerId) -> Option<Label> {
        self.world.worker(worker).ok()?.pending()
    }
}

pub(super) struct Search<'a> {
    pub(super) setting: &'a Setting,
    pub(super) journal: &'a Journal<'a>,
    pub(super) shape: &'a Shape,
    /// Whether to suppose resets and late requests, which can mimic simpler causes.
    pub(super) far_fetched: bool,
    /// The last event at which the model differed, and what it did there.
    instead: RefCell<Option<(usize, &'static str, Value)>>,
}

pub(super) fn steps(
    setting: &Setting,
    journal: &Journal<'_>,
    shape: &Shape,
) -> Result<Vec<Action<Branch>>, TraceError> {
    let world = World::new(setting).map_err(TraceError::Scenario)?;
    let mut names = Names::default();
    shape.aliases.iter().for_each(|&(real, branch)| names.alias(real, world.tip(branch)));
    let start = Guess { world, names, done: 0, steps: Vec::new() };
    let mut search =
        Search { setting, journal, shape, far_fetched: false, instead: RefCell::default() };
    search.run(&start).or_else(|plain| {
        search.far_fetched = true;
        search.run(&start).map_err(|(done, gave_up)| search.misfit(done.max(plain.0), gave_up))
    })
}

impl Search<'_> {
    /// An error is the most events that a guess accounted for, and whether guesses were left.
    fn run(&self, start: &Guess) -> Result<Vec<Action<Branch>>, (usize, bool)> {
        let (mut pending, mut path) = (vec![(0, start.clone())], Vec::new());
        let (mut tried, mut furthest) = (HashSet::default(), 0);
        while let Some((shared, mut guess)) = pending.pop() {
            path.truncate(shared);
            path.append(&mut guess.steps);
            furthest = furthest.max(guess.done);
            let Some(moment) = self.journal.moments.get(guess.done) else { return Ok(path) };
            if tried.len() > self.journal.moments.len() + SPARE_GUESSES {
                return Err((furthest, true));
            }
            if tried.insert(self.fingerprint(&guess)) {
                let mut next = self.account_for(&guess, moment);
                next.iter_mut().for_each(|next| next.done += 1);
                next.extend(self.overtake(&guess, moment));
                pending.extend(next.into_iter().rev().map(|next| (path.len(), next)));
            }
        }
        Err((furthest, false))
    }

    fn fingerprint(&self, guess: &Guess) -> u64 {
        let mut world = guess.world.clone();
        // A second copy of a late request can do little that the first cannot.
        let mut kept = HashSet::default();
        world.late.retain(|late| self.far_fetched && kept.insert(digest(&late.request)));
        let workers: Vec<_> = world.workers.iter().map(|one| one.pending()).collect();
        digest((guess.done, world.fingerprint(), workers, &guess.names))
    }

    pub(super) fn take(&self, guess: &mut Guess, step: Action<Branch>) -> Option<Effect> {
        let effect = guess.world.apply(self.setting, &step).ok()?;
        guess.steps.push(step);
        Some(effect)
    }

    fn after(
        &self,
        guess: &Guess,
        steps: impl IntoIterator<Item = Action<Branch>>,
    ) -> Option<Guess> {
        let mut guess = guess.clone();
        steps.into_iter().try_for_each(|step| self.take(&mut guess, step).map(drop))?;
        Some(guess)
    }

    fn differs<T>(&self, guess: &Guess, deed: &'static str, model: &impl Serialize) -> Option<T> {
        let mut instead = self.instead.borrow_mut();
        if instead.as_ref().is_none_or(|&(done, ..)| done < guess.done) {
            *instead = Some((guess.done, deed, guess.names.in_real_terms(model)));
        }
        None
    }

    /// Notes what the model's worker does next, where the real one did something else.
    fn does_otherwise<T>(&self, guess: &Guess, worker: WorkerId) -> Option<T> {
        match guess.world.worker(worker).ok()?.activity.as_ref().map(|activity| &activity.pass) {
            None => self.differs(
                guess,
                "the worker ends its pass, at",
                &guess.world.job(self.number()).record.row.phase(),
            ),
            Some(pass) => match &pass.call {
                Call::Send(request) => self.differs(guess, "the worker sends", request),
                Call::Reserve | Call::Write => {
                    self.differs(guess, "the worker writes", &pass.record.row)
                }
            },
        }
    }

    fn job(&self) -> (JobKind, Branch) {
        let is_first_batch = self.shape.kind == JobKind::Batch && !self.shape.has_ahead;
        (self.shape.kind, self.shape.branch(Position((!is_first_batch).into())))
    }

    fn number(&self) -> JobNumber {
        let inherits = matches!(self.journal.admitted, Job::Batch(row) if row.tested.is_some());
        JobNumber(JOB.0 + if inherits { 2 } else { self.shape.has_ahead.into() })
    }

    /// Every way to account for the next event, the likeliest first.
    fn account_for(&self, guess: &Guess, moment: &Moment<'_>) -> Vec<Guess> {
        let (worker, (job, of)) = (moment.worker, self.job());
        let only = |guess: Option<Guess>| guess.into_iter().collect();
        match &moment.event.what {
            What::Admitted(record) => only(self.admit(guess, &record.row)),
            What::Cancelled => only(self.after(guess, [Action::Cancel { job, of }])),
            What::Thinned(_) => vec![guess.clone()],
            &What::Read { cancelled, .. } => {
                let state = guess.world.job(self.number());
                let wait =
                    (guess.world.now < state.record.backoff.not_before).then_some(BACKOFF_WAIT);
                let read =
                    self.after(guess, wait.into_iter().chain([Action::Read { worker, job, of }]));
                only(
                    read.filter(|_| state.cancelled == cancelled)
                        .and_then(|read| self.close(read, moment)),
                )
            }
            What::Sent(request) => match self.send(guess, worker, request) {
                // The report may have been made while the request was in flight.
                Some(sent)
                    if moment.next.is_none() && guess.done + 1 < self.journal.moments.len() =>
                {
                    self.unanswered(&sent, worker, true)
                }
                sent => only(sent),
            },
            What::Answered(Answer::NoReply) => self.unanswered(guess, worker, false),
            What::Answered(_) => self.answered(guess, moment),
            What::Wrote { record, won, .. } => {
                let written = |reply| {
                    self.close(self.write(guess, worker, &record.row, *won, reply)?, moment)
                };
                only(written(Reply::Delivered).or_else(|| written(Reply::Lost)))
            }
        }
    }

    fn admit(&self, guess: &Guess, row: &Job<Id>) -> Option<Guess> {
        let mut guess = guess.clone();
        match row {
            Job::Batch(row) if row.tested.is_some() => self.admit_inheriting(&mut guess)?,
            Job::Batch(row) if self.shape.has_ahead => self.admit_behind(&mut guess, row)?,
            _ => guess = self.after(&guess, self.shape.admission(self.journal))?,
        }
        let model = guess.world.job(self.number()).record.row.clone();
        if guess.names.alike(row, &*model) {
            Some(guess)
        } else {
            self.differs(&guess, "it starts as", &*model)
        }
    }

    fn send(&self, guess: &Guess, worker: WorkerId, request: &Request<Id>) -> Option<Guess> {
        let mut next = guess.clone();
        match guess.call(worker) {
            Some(Call::Send(model)) if next.names.requests(request, model) => Some(next),
            _ => self.does_otherwise(guess, worker),
        }
    }

    fn write(
        &self,
        guess: &Guess,
        worker: WorkerId,
        row: &Job<Id>,
        won: bool,
        reply: Reply,
    ) -> Option<Guess> {
        let draft = |guess: &Guess| guess.world.worker(worker).ok()?.activity.clone();
        let mut guess = guess.clone();
        // The model's restack is never given its new tips, so it takes one more pass to make them.
        let skips = self.journal.given().is_some()
            && draft(&guess).is_some_and(|own| {
                matches!(
                    own.pass.record.row,
                    Job::Restack(Restack { phase: Phase::Rewriting { .. }, .. })
                )
            });
        if skips && won {
            let (job, of) = self.job();
            let serve = |label| Action::serve(worker, label);
            let read = Action::Read { worker, job, of };
            guess = self.after(
                &guess,
                [serve(Label::Write), read, serve(Label::Authorize), serve(Label::Rewrite)],
            )?;
        }
        let Some((request, own)) =
            guess.pending(worker).filter(|label| label.writes_row()).zip(draft(&guess))
        else {
            return self.does_otherwise(&guess, worker);
        };
        if (won || !skips) && !guess.names.alike(row, &own.pass.record.row) {
            return self.does_otherwise(&guess, worker);
        }
        match self.take(&mut guess, Action::Serve { worker, request, reply, hitch: None })?.refused
        {
            refused if refused != won => Some(guess),
            refused => self.differs(&guess, "`won` is", &!refused),
        }
    }

    /// A request that met silence, or whose sender `died`.
    fn unanswered(&self, guess: &Guess, worker: WorkerId, died: bool) -> Vec<Guess> {
        let Some(Call::Send(sent)) = guess.call(worker) else { return Vec::new() };
        let request = Label::of(sent);
        let (reply, crash) = match died {
            true => (Reply::Held, Some(Action::Crash { worker, request })),
            false => (Reply::Lost, None),
        };
        let served = |hitch| [Some(Action::Serve { worker, request, reply, hitch }), crash.clone()];
        let lost = [
            crash.clone().or(Some(Action::LoseRequest { worker, request, partition: false })),
            None,
        ];
        let mut ways = if request.only_reads() { vec![lost] } else { vec![served(None), lost] };
        ways.extend(self.hitches(guess, sent).into_iter().map(Some).map(served));
        if self.far_fetched && !died {
            ways.push([Some(Action::TimeOut { worker, request }), None]);
        }
        ways.into_iter()
            .filter_map(|steps| self.after(guess, steps.into_iter().flatten()))
            .collect()
    }

    fn hitches(&self, guess: &Guess, request: &Request<Commit>) -> Vec<InjectedFault<Branch>> {
        match (self.setting.scenario.host, request) {
            (Host::Unfenced, Request::Transact(_)) => {
                [vec![InjectedFault::Lenient], self.tears(guess, request, guess.done)].concat()
            }
            // These two can fail half way.
            (_, Request::StartChecks { .. }) => vec![InjectedFault::RateLimit],
            (_, Request::Settle(_)) => vec![InjectedFault::StoreDown],
            (Host::Atomic | Host::Unfenced, _) => Vec::new(),
        }
    }

    fn answered(&self, guess: &Guess, moment: &Moment<'_>) -> Vec<Guess> {
        let worker = moment.worker;
        let mut guess = guess.clone();
        let next = moment.next.map(|next| &self.journal.moments[next]);
        if moment.verdicts.contains(&Verdict::Pending) && next.is_some_and(|next| next.overdue) {
            self.take(&mut guess, DEADLINE_WAIT);
        }
        if guess.pending(worker).is_none() {
            let delivered = self.after(&guess, [Action::Deliver { worker }]);
            let closed = delivered.and_then(|delivered| self.close(delivered, moment));
            return closed.or_else(|| self.close(guess, moment)).into_iter().collect();
        }
        let closed = |reply| -> Vec<_> {
            let served = self.serve(&guess, moment, reply).into_iter();
            served.filter_map(|served| self.close(served, moment)).collect()
        };
        let mut delivered = closed(Reply::Delivered);
        // A forge runs the base's checks again for each batch, and the model remembers those of the
        // batch ahead. To a worker, a result that has not come is the same as a reply that has not.
        if delivered.is_empty()
            && self.shape.has_ahead
            && moment.verdicts == [Verdict::Pending]
            && next.is_none()
        {
            let lost = Action::LoseRequest { worker, request: Label::ReadChecks, partition: false };
            delivered.extend(self.after(&guess, [lost]));
        }
        // Dying before it hears the answer is how the model's worker leaves its next request unsent.
        if delivered.is_empty() && moment.next.is_none() { closed(Reply::Held) } else { delivered }
    }

    /// Every way for a worker's request to take effect with the answer that it really got.
    fn serve(&self, guess: &Guess, moment: &Moment<'_>, reply: Reply) -> Vec<Guess> {
        let worker = moment.worker;
        let Some(request) = guess.pending(worker) else { return Vec::new() };
        let serve = |mut guess: Guess, hitch| {
            let answer =
                self.take(&mut guess, Action::Serve { worker, request, reply, hitch })?.answer?;
            if guess.names.answers(moment, &answer) {
                Some(guess)
            } else {
                self.differs(&guess, "the answer is", &answer)
            }
        };
        let mut prepared = guess.clone();
        self.prepare(&mut prepared, moment);
        let lenient =
            request.moves_branches().then(|| serve(guess.clone(), Some(InjectedFault::Lenient)));
        let is_refused =
            request.can_be_refused() && matches!(moment.answer(), Some(Answer::Refused(_)));
        lenient
            .flatten()
            .into_iter()
            .chain(serve(prepared, is_refused.then_some(InjectedFault::Refused)))
            .collect()
    }

    /// After a pass's last event, stops a worker that the model would have go on.
    fn close(&self, guess: Guess, moment: &Moment<'_>) -> Option<Guess> {
        let worker = moment.worker;
        let is_over = moment.next.is_none() && guess.done + 1 < self.journal.moments.len();
        let Some(request) = guess.call(worker).filter(|_| is_over).map(Label::of_call) else {
            return Some(guess);
        };
        let step = if request.writes_row() && moment.survives {
            Action::Serve {
                worker,
                request,
                reply: Reply::Delivered,
                hitch: Some(InjectedFault::StoreDown),
            }
        } else if guess.pending(worker).is_some_and(Label::can_be_late) {
            // It would stay in the network, and it was never sent.
            return None;
        } else {
            Action::Crash { worker, request }
        };
        self.after(&guess, [step])
    }

    /// Every way for another request to take effect before the one that the next event is about.
    fn overtake(&self, guess: &Guess, moment: &Moment<'_>) -> Vec<Guess> {
        let mut ways = Vec::new();
        let ends_request = moment.request.is_some()
            || (matches!(moment.event.what, What::Sent(_)) && moment.next.is_none());
        if !ends_request {
            return ways;
        }
        for worker in (1..=self.journal.workers).filter(|&worker| worker != moment.worker) {
            if guess.pending(worker).is_some()
                && let Some(own) = self.journal.moments[guess.done..]
                    .iter()
                    .find(|one| one.worker == worker && one.event.pass.is_some())
                && own.answer().is_some_and(|answer| *answer != Answer::NoReply)
            {
                ways.extend(self.serve(guess, own, Reply::Held));
            }
        }
        let mut kinds = HashSet::default();
        for (index, late) in guess.world.late.iter().enumerate() {
            if self.far_fetched && kinds.insert(digest(&late.request)) {
                let hitches = [None]
                    .into_iter()
                    .chain(self.hitches(guess, &late.request).into_iter().map(Some));
                ways.extend(
                    hitches.filter_map(|hitch| {
                        self.after(guess, [guess.world.late_step(index, hitch)])
                    }),
                );
            }
        }
        ways
    }

    fn misfit(&self, done: usize, gave_up: bool) -> TraceError {
        let moment = &self.journal.moments[done];
        let real = match &moment.event.what {
            What::Admitted(record) | What::Wrote { record, .. } => json!(record.row),
            What::Sent(request) => json!(request),
            What::Answered(answer) => json!(answer),
            What::Cancelled | What::Read { .. } | What::Thinned(_) => Value::Null,
        };
        let mut difference = format!("the report has {}", quote(&json!(moment.event.what)));
        if let Some((_, deed, model)) = self.instead.take().filter(|&(at, ..)| at == done) {
            difference += &format!("\nin the model {deed} {}", quote(&model));
            difference.extend(first_difference(&real, &model).map(|line| format!("\n{line}")));
        }
        if gave_up {
            difference += "\nthe search reached its limit, so an explanation may yet exist";
        }
        TraceError::Misfit { event: moment.number, difference }
    }
}
