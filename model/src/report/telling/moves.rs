//! The words for the moves of refs.

use std::collections::BTreeSet;

use stackwright_core::Job;

use super::{InJob, Sources, Teller};
use crate::action::Label;
use crate::report::course::{Cause, Change, Deed};
use crate::report::format::Id;
use crate::report::journal::Exchange;
use crate::report::sightings::Ref;
use crate::story::Lane;
use crate::story::requests::{Naming, list};

impl<'a> Teller<'a> {
    pub(super) fn change(&mut self, change: &Change) {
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
pub(in crate::report) fn tips(from: Sources<'_>) -> Vec<(String, String)> {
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
