//! Works out how the refs moved. A job's own transactions are on record. A ref that an answer shows
//! elsewhere is put down to one that had no answer, if that fits, and otherwise to someone else.

mod pending;

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use stackwright_core::{Answer, Job, Lease, Mark, Request};

use super::Divergence;
use super::commits::ROOT;
use super::course::{Cause, Change, Course, Deed, Update};
use super::format::{Id, Thinning, What};
use super::journal::{Exchange, Journal};
use super::sightings::{Ref, Seen, Sighting};

/// A transaction that has been sent, and has not been seen to take effect.
#[derive(Clone)]
struct Pending {
    exchange: usize,
    updates: Vec<Update>,
    /// Whether its answer is going to say that it was applied.
    is_certain: bool,
    is_retry: bool,
}

struct Tracker<'a> {
    journal: &'a Journal<'a>,
    course: Course,
    /// The event in hand.
    now: usize,
    /// Each value that a ref has had, with the number of changes by then.
    values: BTreeMap<Ref, Vec<(usize, Option<Id>)>>,
    /// Each ref's sightings, with the event from which each counts and its exchange.
    sightings: HashMap<Ref, Vec<(usize, usize, Sighting)>>,
    pending: Vec<Pending>,
    /// No answer names a marker as it is written. This has ours for each name that came up later.
    names: HashMap<Id, Id>,
    named: HashSet<Id>,
    /// What each job may have put in each outcome ref. `None` stands for anything at all.
    written: HashSet<(usize, Option<Mark>)>,
    /// The jobs whose clean-up has been sent, and the outcome refs that a late request may arm.
    cleaning: HashSet<usize>,
    arming: HashSet<Ref>,
}

impl Course {
    pub(super) fn of(journal: &Journal<'_>) -> Self {
        let mut tracker = Tracker::new(journal);
        for (index, event) in journal.events() {
            tracker.now = index;
            if let What::Thinned(Thinning::Retries) = event.what {
                tracker.expect_retries(event.of);
            }
            let Some(number) = journal.links[index].exchange else { continue };
            if journal.exchanges[number].sent == index {
                tracker.send(number);
            }
            if journal.exchanges[number].ended == index {
                tracker.end(number);
            }
        }
        tracker.finish()
    }
}

impl<'a> Tracker<'a> {
    fn new(journal: &'a Journal<'a>) -> Self {
        let mut sightings = HashMap::<_, Vec<_>>::default();
        for (number, exchange) in journal.exchanges.iter().enumerate() {
            // The leases of a transaction held before anyone could see its effects.
            let from =
                if exchange.answer == Some(&Answer::Done) { exchange.sent } else { exchange.ended };
            for sighting in journal.sightings(exchange) {
                sightings.entry(sighting.name).or_default().push((from, number, sighting));
            }
        }
        sightings.values_mut().for_each(|all| all.sort_by_key(|&(from, ..)| from));

        let mut first = BTreeMap::new();
        for (&name, all) in &sightings {
            if let (
                Ref::Branch(_) | Ref::Local(_),
                (from, _, Sighting { seen: Seen::Either(tip, _), .. }),
            ) = (name, all[0])
            {
                first.insert(name, (from, tip));
            }
        }
        for (index, event) in journal.events() {
            let (What::Admitted(record) | What::Upgraded(record)) = &event.what else { continue };
            for (name, tip) in admitted_tips(journal, event.of, &record.row) {
                let known = first.entry(name).or_insert((index, tip.present()));
                *known = (*known).min((index, tip.present()));
            }
        }
        let start = BTreeMap::from_iter(first.into_iter().map(|(name, (_, tip))| (name, tip)));
        Self {
            journal,
            now: 0,
            values: start.iter().map(|(&name, &tip)| (name, vec![(0, tip)])).collect(),
            course: Course { start, ..Course::default() },
            sightings,
            pending: Vec::new(),
            names: HashMap::default(),
            named: HashSet::default(),
            written: HashSet::default(),
            cleaning: HashSet::default(),
            arming: HashSet::default(),
        }
    }

    fn value(&self, name: Ref) -> Option<Id> {
        self.values.get(&name)?.last()?.1
    }

    fn ours(&self, id: Id) -> Id {
        self.names.get(&id).copied().unwrap_or(id)
    }

    fn holds(&self, update: &Update) -> bool {
        match update.lease {
            Lease::Any => true,
            Lease::Absent => self.value(update.name).is_none(),
            Lease::At(id) => self.value(update.name) == Some(id),
        }
    }

    fn marker(&mut self, mark: Option<Mark>) -> Id {
        let id = Id(ROOT.0 + 1 + self.course.markers.len() as u32);
        self.course.markers.insert(id, mark);
        id
    }

    fn fits(&self, seen: Seen, value: Option<Id>) -> bool {
        let may_say = |mark: Option<Mark>| {
            let said = value.and_then(|it| self.course.markers.get(&it));
            said.is_some_and(|said| said.zip(mark).is_none_or(|(said, mark)| said == mark))
        };
        match seen {
            Seen::Either(one, other) => value == one || value == other,
            Seen::GoneOr(id) => value.is_none_or(|it| it == self.ours(id)),
            Seen::Marker(id, mark) => match self.names.get(&id) {
                Some(&ours) => value == Some(ours),
                None => may_say(mark) && value.is_some_and(|it| !self.named.contains(&it)),
            },
            Seen::Marked(mark, Lease::At(leased)) => {
                may_say(Some(mark)) && value != Some(self.ours(leased))
            }
            Seen::Marked(mark, Lease::Any | Lease::Absent) => may_say(Some(mark)),
        }
    }

    fn change(&mut self, cause: Cause, updates: Vec<Update>) {
        let before = updates.iter().map(|update| self.value(update.name)).collect();
        for update in &updates {
            let values = self.values.entry(update.name).or_insert_with(|| vec![(0, None)]);
            values.push((self.course.changes.len() + 1, update.to));
        }
        self.course.changes.push(Change { event: self.now, cause, updates, before });
    }

    fn updates(&mut self, exchange: &Exchange<'_>) -> Vec<Update> {
        let (moves, outcome) = match exchange.request {
            Request::Transact(transaction) => (&transaction.moves, transaction.outcome),
            Request::Follow { moves, .. } => (moves, None),
            _ => return Vec::new(),
        };
        let outcome = outcome.map(|update| Update {
            name: Ref::Outcome(exchange.job, update.round),
            lease: match update.lease {
                Lease::At(id) => Lease::At(self.ours(id)),
                other => other,
            },
            to: Some(self.marker(Some(update.mark))),
        });
        // A remote cannot verify a branch that is not to move.
        let moves = moves.iter().filter(|one| one.changes() || !self.journal.is_unfenced(exchange));
        let mut updates = Vec::from_iter(outcome.into_iter().chain(moves.map(|one| Update {
            name: self.journal.ref_of(exchange, one.position),
            lease: if one.lease == Lease::At(Id::ABSENT) { Lease::Absent } else { one.lease },
            to: one.to.present(),
        })));
        updates.sort_by_key(|update| update.name);
        updates.dedup_by_key(|update| update.name);
        updates
    }

    fn send(&mut self, number: usize) {
        let exchange = &self.journal.exchanges[number];
        match exchange.request {
            Request::CleanUp { .. } => drop(self.cleaning.insert(exchange.job)),
            &Request::Arm { round } if exchange.is_unanswered() => {
                self.arming.insert(Ref::Outcome(exchange.job, round));
            }
            Request::Transact(transaction) => {
                self.written.extend(transaction.outcome.map(|it| (exchange.job, Some(it.mark))));
            }
            _ => {}
        }
        let is_certain = exchange.answer == Some(&Answer::Done);
        if is_certain || exchange.is_unanswered() {
            self.expect(number, is_certain, false);
        }
    }

    fn end(&mut self, number: usize) {
        let exchange = &self.journal.exchanges[number];
        let (job, own) = (exchange.job, Cause::Request { exchange: number, is_torn: false });
        let set = |name, to| Update { name, lease: Lease::Any, to };
        match (exchange.request, exchange.answer) {
            (_, None | Some(Answer::NoReply)) => {
                return self.try_pending(|it| it.exchange == number);
            }
            (Request::Transact(_) | Request::Follow { .. }, Some(Answer::Done)) => {
                // This is the last chance of a request that this one fences off.
                let leased =
                    Vec::from_iter(self.journal.sightings(exchange).iter().map(|it| it.name));
                if self.pending.iter().any(|it| it.exchange == number && it.is_certain) {
                    self.try_pending(|it| {
                        !it.is_certain && it.updates.iter().any(|it| leased.contains(&it.name))
                    });
                }
                if let Some(at) =
                    self.pending.iter().position(|it| it.exchange == number && it.is_certain)
                {
                    let Pending { updates, .. } = self.pending.remove(at);
                    self.apply(own, exchange, updates);
                }
                return;
            }
            // Only a copy of this request, or a clean-up, deletes the ticket.
            (Request::Follow { .. }, Some(Answer::PinsMoved)) => return self.follow_unheard(job),
            (&Request::StartChecks { commit, .. }, Some(Answer::Done)) => {
                self.change(own, vec![set(Ref::Staging(job), Some(commit))]);
            }
            (Request::CleanUp { .. }, Some(Answer::Done)) => {
                self.try_pending(|it| self.journal.exchanges[it.exchange].job == job);
                let outcomes =
                    self.values.range(Ref::Outcome(job, 0)..=Ref::Outcome(job, u32::MAX));
                let names = outcomes.map(|(&name, _)| name).chain([Ref::Staging(job)]);
                let left = names.filter(|&name| self.value(name).is_some());
                let deletions = Vec::from_iter(left.map(|name| set(name, None)));
                self.change(own, deletions);
            }
            (&Request::Arm { round }, Some(Answer::Armed(object))) => {
                let name = Ref::Outcome(job, round);
                if self.value(name).is_none() && !self.names.contains_key(object) {
                    let to = Some(self.marker(Some(Mark::Armed)));
                    self.change(own, vec![Update { name, lease: Lease::Absent, to }]);
                }
            }
            _ => {}
        }
        for sighting in self.journal.sightings(exchange) {
            self.see(exchange, sighting);
        }
        if let Some(Answer::Stale(stale)) = exchange.answer {
            let raced = stale.branches.iter().map(|it| self.journal.ref_of(exchange, it.position));
            let (raced, mut updates) = (Vec::from_iter(raced), self.updates(exchange));
            let is_stale = |name| match name {
                Ref::Outcome(..) => stale.outcome.is_some() || raced.is_empty(),
                _ => raced.contains(&name),
            };
            // A ref that has moved on since the host looked at it has been checked in its time.
            updates.retain(|update| self.holds(update) != is_stale(update.name));
            let failed =
                Vec::from_iter(updates.iter().map(|it| it.name).filter(|&it| is_stale(it)));
            if !failed.is_empty() {
                self.check(self.course.changes.len(), Deed::IsStale(updates, failed));
            }
        }
    }

    fn check(&mut self, changes: usize, deed: Deed) {
        self.course.checks.push((changes, self.now, deed));
    }

    /// Moves the ref, unless it had that value at some time since the request was sent.
    fn see(&mut self, exchange: &Exchange<'_>, Sighting { name, seen, carries }: Sighting) {
        let since = self.course.changes.partition_point(|change| change.event <= exchange.sent);
        let find = |this: &Self| {
            let values = this.values.get(&name).map_or(&[(0, None)][..], |values| values);
            let first = values.partition_point(|&(from, _)| from <= since).saturating_sub(1);
            let at = (first..values.len()).rfind(|&at| this.fits(seen, values[at].1))?;
            let until = values.get(at + 1).map_or(this.course.changes.len(), |next| next.0 - 1);
            Some((until, values[at].1))
        };
        for is_certain in [true, false] {
            if find(self).is_none() {
                self.try_pending(|it| {
                    it.is_certain == is_certain && it.updates.iter().any(|it| it.name == name)
                });
            }
        }
        let (changes, value) = find(self).unwrap_or_else(|| {
            let value = match seen {
                Seen::GoneOr(_) => None,
                Seen::Either(value, _) => value,
                Seen::Marker(id, _) if self.names.contains_key(&id) => Some(self.ours(id)),
                Seen::Marker(_, mark) => Some(self.marker(mark)),
                Seen::Marked(mark, _) => Some(self.marker(Some(mark))),
            };
            self.force(name, value);
            (self.course.changes.len(), value)
        });
        if let (Seen::Marker(id, _), Some(ours)) = (seen, value) {
            self.names.insert(id, ours);
            self.named.insert(ours);
        }
        self.check(changes, Deed::Shows(name, value));
        if let Some((tip, (wanted, carries))) = value.zip(carries) {
            self.check(changes, Deed::Carries(tip, wanted, carries));
        }
    }

    /// Something that is not on record gives a ref this value.
    fn force(&mut self, name: Ref, to: Option<Id>) {
        let mark = to.and_then(|marker| *self.course.markers.get(&marker)?);
        let cause = match (name, mark) {
            (
                Ref::Outcome(job, _),
                Some(mark @ (Mark::Published | Mark::Sealed | Mark::Closed)),
            ) if ![Some(mark), None].iter().any(|&it| self.written.contains(&(job, it))) => {
                let difference = format!(
                    "the answer has an outcome ref that says {}\nbut no request of the job has written that",
                    format!("{mark:?}").to_lowercase()
                );
                self.course
                    .divergence
                    .get_or_insert(Divergence { event: self.now + 1, difference });
                Cause::Meddler(job)
            }
            (Ref::Outcome(job, _), _) if self.cleaning.contains(&job) => Cause::Litter,
            (Ref::Outcome(..), None | Some(Mark::Armed))
                if to.is_some() && self.arming.contains(&name) =>
            {
                Cause::Litter
            }
            (Ref::Outcome(job, _), _) => Cause::Meddler(job),
            _ => Cause::Someone,
        };
        self.change(cause, vec![Update { name, lease: Lease::Any, to }]);
    }

    /// Applies updates that did take effect, so that their leases must have held.
    fn apply(&mut self, cause: Cause, exchange: &Exchange<'_>, mut updates: Vec<Update>) {
        if self.journal.is_unfenced(exchange) {
            updates.retain(|update| self.value(update.name) != update.to);
        }
        for update in &updates {
            match update.lease {
                _ if self.holds(update) => {}
                Lease::At(id) => self.force(update.name, Some(id)),
                Lease::Any | Lease::Absent => self.force(update.name, None),
            }
        }
        self.change(cause, updates);
    }
}

/// Where a job's first row says that its branches were.
pub(super) fn admitted_tips(journal: &Journal<'_>, job: usize, row: &Job<Id>) -> Vec<(Ref, Id)> {
    let (heads, local): (Vec<_>, _) = match row {
        Job::Restack(row) => (
            row.given.iter().flat_map(|it| it.old.iter().skip(1).copied()).collect(),
            &row.local[..],
        ),
        Job::Merge(row) => (row.ranges.iter().map(|&(head, _)| head).collect(), &[][..]),
        Job::Batch(row) => (row.heads.clone(), &[][..]),
    };
    let branches = journal.file.jobs[job].branches.iter().skip(1).map(|&it| Ref::Branch(it));
    let local = local.iter().map(|it| (Ref::Local(journal.branch(job, it.position)), it.from));
    branches.zip(heads).chain(local).collect()
}
