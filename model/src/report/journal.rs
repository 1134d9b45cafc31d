//! A report's events, linked: each answer with its request, and each event with its pass's next.

use foldhash::{HashMap, HashSet};
use stackwright_core::{Answer, Host, Job, Position, Request};

use super::format::{Event, File, Id, What};
use crate::trace::TraceError;

/// Whenever a ref surprises, each request that is on its way is tried as the cause.
pub(super) const MAX_IN_FLIGHT: usize = 64;

/// A request, and what came back. Events are named by their places in the report, from 0.
pub(super) struct Exchange<'a> {
    pub(super) job: usize,
    pub(super) worker: u32,
    pub(super) request: &'a Request<Id>,
    pub(super) sent: usize,
    /// `None` if the pass was never heard from again.
    pub(super) answer: Option<&'a Answer<Id>>,
    /// Its last event.
    pub(super) ended: usize,
}

impl Exchange<'_> {
    pub(super) fn is_unanswered(&self) -> bool {
        matches!(self.answer, None | Some(Answer::NoReply))
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Links {
    /// The exchange that the event begins or ends.
    pub(super) exchange: Option<usize>,
    /// The next event of its pass.
    pub(super) next: Option<usize>,
    /// Whether its process is heard from again.
    pub(super) survives: bool,
}

pub(super) struct Journal<'a> {
    pub(super) file: &'a File,
    /// Each job's first row.
    pub(super) admitted: Vec<&'a Job<Id>>,
    pub(super) exchanges: Vec<Exchange<'a>>,
    /// For each event.
    pub(super) links: Vec<Links>,
}

impl<'a> Journal<'a> {
    pub(super) fn of(file: &'a File) -> Result<Self, TraceError> {
        let mut links = vec![Links::default(); file.events.len()];
        let (mut later, mut alive) = (HashMap::default(), HashSet::default());
        for (index, event) in file.events.iter().enumerate().rev() {
            links[index].next = event.pass.and_then(|pass| later.insert((event.of, pass), index));
            links[index].survives = !alive.insert(event.worker);
        }
        let (mut admitted, mut exchanges, mut in_flight) = (Vec::new(), Vec::new(), Vec::new());
        for (sent, event) in file.events.iter().enumerate() {
            match &event.what {
                What::Admitted(record) => admitted.push((event.of, &record.row)),
                What::Sent(request) => {
                    let (ended, answer) =
                        match links[sent].next.map(|at| (at, &file.events[at].what)) {
                            Some((at, What::Answered(answer))) => (at, Some(answer)),
                            _ => (sent, None),
                        };
                    in_flight.retain(|&ended| ended > sent);
                    in_flight.push(ended);
                    if in_flight.len() > MAX_IN_FLIGHT {
                        return Err(TraceError::Untrue(format!(
                            "event {} makes more than {MAX_IN_FLIGHT} requests at once",
                            sent + 1
                        )));
                    }
                    links[sent].exchange = Some(exchanges.len());
                    links[ended].exchange = Some(exchanges.len());
                    let (job, worker) = (event.of, event.worker.unwrap_or_default());
                    exchanges.push(Exchange { job, worker, request, sent, answer, ended });
                }
                _ => {}
            }
        }
        admitted.sort_by_key(|&(job, _)| job);
        let admitted = admitted.into_iter().map(|(_, row)| row).collect();
        Ok(Self { file, admitted, exchanges, links })
    }

    pub(super) fn events(&self) -> impl Iterator<Item = (usize, &'a Event)> + use<'a> {
        self.file.events.iter().enumerate()
    }

    pub(super) fn exchange(&self, event: usize) -> Option<&Exchange<'a>> {
        self.links[event].exchange.map(|index| &self.exchanges[index])
    }

    /// What the event's pass does next.
    pub(super) fn next(&self, event: usize) -> Option<&'a What> {
        self.links[event].next.map(|next| &self.file.events[next].what)
    }

    /// The report's number for one of a job's branches.
    pub(super) fn branch(&self, job: usize, position: Position) -> usize {
        self.file.jobs[job].branches[position.index()]
    }

    pub(super) fn host(&self, job: usize) -> Host {
        match self.admitted[job] {
            Job::Restack(row) => row.host,
            Job::Merge(row) => row.settings.host,
            Job::Batch(row) => row.settings.host,
        }
    }
}
