//! A report's events, checked for form, put in the order in which they happened, and given to the
//! model's workers.

use std::collections::BTreeMap;

use serde_json::json;
use stackwright_core::restack::Rewrite;
use stackwright_core::{Answer, Job, MAX_BATCH, Millis, Request, Verdict};

use super::format::{Event, Id, Report, What};
use super::misfit::quote;
use crate::action::WorkerId;
use crate::scenario::MAX_WORKERS;
use crate::trace::TraceError;

/// Judging a commit takes time for each required check.
const MAX_REQUIRED: u16 = 1000;

pub(super) struct Moment<'a> {
    /// Its place in the report, from 1.
    pub(super) number: usize,
    pub(super) event: &'a Event,
    /// The model's worker that makes its pass.
    pub(super) worker: WorkerId,
    /// The request that it answers.
    pub(super) request: Option<&'a Request<Id>>,
    /// The place in the journal of its pass's next event.
    pub(super) next: Option<usize>,
    /// Whether its process is heard from again.
    pub(super) survives: bool,
    /// What the checks that it reads add up to.
    pub(super) verdicts: Vec<Verdict>,
    /// Whether it writes the row after the checks' deadline.
    pub(super) overdue: bool,
}

pub(super) struct Journal<'a> {
    pub(super) admitted: &'a Job<Id>,
    /// How many the job has, its base included.
    pub(super) branches: u8,
    pub(super) workers: u8,
    pub(super) moments: Vec<Moment<'a>>,
}

/// What is known of a pass from its events so far.
#[derive(Clone, Copy)]
struct Pass<'a> {
    version: u64,
    /// When the row that it read took its value.
    since: Millis,
    sent: Option<(usize, &'a Request<Id>)>,
    /// Whether it came after the job's end, to sweep up.
    sweeps: bool,
}

fn malformed(number: usize, problem: &str) -> TraceError {
    TraceError::Untrue(format!("event {number} {problem}"))
}

/// An event that no worker or store could have journalled there.
fn impossible(number: usize, event: &Event, rule: &str) -> TraceError {
    let difference = format!("the report has {}\nin the model {rule}", quote(&json!(event.what)));
    TraceError::Misfit { event: number, difference }
}

impl<'a> Journal<'a> {
    pub(super) fn of(report: &'a Report) -> Result<Self, TraceError> {
        let Some(What::Admitted(first)) = report.events.first().map(|event| &event.what) else {
            return Err(malformed(1, "must be the job's admission"));
        };
        if !(2..=MAX_BATCH + 1).contains(&report.branches.into()) {
            let limit = MAX_BATCH + 1;
            return Err(TraceError::Untrue(format!("`branches` must be from 2 to {limit}")));
        }
        let deadline = match &first.row {
            Job::Restack(row) => row.check_deadline,
            Job::Merge(row) => row.settings.check_deadline,
            Job::Batch(row) => row.settings.check_deadline,
        };

        let mut passes = BTreeMap::<u32, Pass<'_>>::new();
        // By the version that each write replaced: its event's number, and its record.
        let mut writes = BTreeMap::new();
        let mut attempts = BTreeMap::<(Id, u64), u32>::new();
        let (mut cancelled_at, mut placed) = (None, Vec::new());
        // The row's version, which is a lower bound once writes may have been left out.
        let (mut current, mut thinned) = (0, false);
        for (number, event) in (1..).zip(&report.events) {
            let mut moment = Moment::new(number, event);
            // It comes just before (0), at (1) or just after (2) the event with this number.
            let mut place = (number, 1);
            let pass = event.pass.and_then(|pass| passes.get_mut(&pass));
            match (&event.what, event.pass, pass) {
                (What::Admitted(_), None, _) if number == 1 => {}
                (What::Cancelled, None, _) => cancelled_at = Some(number),
                (What::Thinned(_), None, _) => {
                    thinned = true;
                    continue;
                }
                (&What::Read { version, cancelled }, Some(id), None) => {
                    if version > current && !thinned {
                        return Err(impossible(
                            number,
                            event,
                            &format!("the row is at version {current}"),
                        ));
                    }
                    let read = writes.range(..version).next_back();
                    let read = read.map_or(first, |(_, &(_, record))| record);
                    let sweeps = read.row.has_ended();
                    passes.insert(id, Pass { version, since: read.since, sent: None, sweeps });
                    // A read is journalled late, so it came before whatever it did not see.
                    let unseen = writes.range(version..).next().map(|(_, &(number, _))| number);
                    let unseen = unseen.into_iter().chain(cancelled_at.filter(|_| !cancelled));
                    place = unseen.min().map_or(place, |number| (number, 0));
                }
                (What::Sent(request), _, Some(pass)) if pass.sent.is_none() => {
                    pass.sent = Some((number, request));
                    if let Request::StartChecks { commit, attempt, .. } = *request {
                        attempts.insert((commit, pass.version), attempt);
                    }
                }
                (What::Answered(answer), _, Some(pass @ Pass { sent: Some(_), .. })) => {
                    let sent = pass.sent.take();
                    moment.request = sent.map(|(_, request)| request);
                    match (sent, answer) {
                        // The request may take effect at any time after it was sent.
                        (Some((number, _)), Answer::NoReply) => place = (number, 2),
                        (Some((_, Request::ReadChecks(commits))), Answer::Checks(all)) => {
                            for (&commit, checks) in commits.iter().zip(all) {
                                if checks.required > MAX_REQUIRED {
                                    return Err(malformed(
                                        number,
                                        "has over 1,000 required checks",
                                    ));
                                }
                                let mut asked =
                                    attempts.range((commit, 0)..=(commit, pass.version));
                                let earliest = asked.next_back().map_or(1, |(_, &attempt)| attempt);
                                moment.verdicts.push(checks.verdict(earliest));
                            }
                        }
                        _ => {}
                    }
                }
                (What::Wrote { version, record, won }, _, Some(pass)) if pass.sent.is_none() => {
                    moment.overdue = event.at.saturating_sub(pass.since) >= deadline;
                    let is_current = *version == current || thinned && *version > current;
                    let is_possible = if *won { is_current } else { *version < current || thinned };
                    if *version < pass.version || !is_possible {
                        let rule = format!(
                            "the row is at version {current}, and the pass read {}",
                            pass.version
                        );
                        return Err(impossible(number, event, &rule));
                    }
                    if *won {
                        writes.insert(*version, (number, record));
                        current = version.saturating_add(1);
                    }
                }
                _ => {
                    let rule = "a pass reads the row first, and awaits each request's answer";
                    return Err(impossible(number, event, rule));
                }
            }
            if event.pass.and_then(|pass| passes.get(&pass)).is_none_or(|pass| !pass.sweeps) {
                placed.push((place, moment));
            }
        }
        placed.sort_by_key(|&(place, _)| place);
        let moments = placed.into_iter().map(|(_, moment)| moment).collect();
        let mut journal =
            Self { admitted: &first.row, branches: report.branches, workers: 1, moments };
        journal.link_passes();
        journal.assign_workers()?;
        Ok(journal)
    }

    fn link_passes(&mut self) {
        let (mut later, mut alive) = (BTreeMap::new(), BTreeMap::new());
        for (index, moment) in self.moments.iter_mut().enumerate().rev() {
            moment.next = moment.event.pass.and_then(|pass| later.insert(pass, index));
            moment.survives = alive.insert(moment.event.worker, ()).is_some();
        }
    }

    /// A worker remembers nothing, so any that is free can make a pass.
    fn assign_workers(&mut self) -> Result<(), TraceError> {
        let mut busy = [None; MAX_WORKERS as usize];
        for moment in &mut self.moments {
            let Some(pass) = moment.event.pass else { continue };
            let holding = |wanted| busy.iter().position(|&held| held == wanted);
            let slot = holding(Some(pass)).or_else(|| holding(None)).ok_or_else(|| {
                malformed(moment.number, &format!("makes more than {MAX_WORKERS} passes at once"))
            })?;
            busy[slot] = moment.next.map(|_| pass);
            moment.worker = slot as WorkerId + 1;
            self.workers = self.workers.max(moment.worker);
        }
        Ok(())
    }

    /// The tips that an undo, or the publication of local branches, was admitted with.
    pub(super) fn given(&self) -> Option<&'a Rewrite<Id>> {
        match self.admitted {
            Job::Restack(row) => row.given.as_ref(),
            Job::Merge(_) | Job::Batch(_) => None,
        }
    }

    /// Every request that was answered, in order.
    pub(super) fn exchanges(
        &self,
    ) -> impl Iterator<Item = (&'a Request<Id>, &'a Answer<Id>, &Moment<'a>)> {
        self.moments.iter().filter_map(|moment| Some((moment.request?, moment.answer()?, moment)))
    }
}

impl<'a> Moment<'a> {
    fn new(number: usize, event: &'a Event) -> Self {
        Self {
            number,
            event,
            worker: 1,
            request: None,
            next: None,
            survives: false,
            verdicts: Vec::new(),
            overdue: false,
        }
    }

    pub(super) fn answer(&self) -> Option<&'a Answer<Id>> {
        match &self.event.what {
            What::Answered(answer) => Some(answer),
            _ => None,
        }
    }
}
