//! The words for requests and their answers.

use stackwright_core::batch::{self, Batch, Bisection};
use stackwright_core::{
    Answer, Checks, Facts, Job, Position, Request, Status, Transaction, Verdict,
};

use super::{InJob, Teller};
use crate::action::Label;
use crate::report::format::{Id, What};
use crate::report::journal::Exchange;
use crate::report::reasons::{Reasons, Withdrawn, quoted};
use crate::story::Lane;
use crate::story::requests::{Naming, lane, list};

impl<'a> Teller<'a> {
    pub(super) fn unanswered(&mut self, number: usize) {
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

    pub(super) fn answered(&mut self, exchange: &Exchange<'a>) {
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
