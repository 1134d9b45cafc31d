//! Whether and when a transaction that has been sent takes effect.

use stackwright_core::{Lease, Request};

use super::{Pending, Tracker};
use crate::report::course::{Cause, Course, Update};
use crate::report::journal::{Exchange, MAX_IN_FLIGHT};
use crate::report::sightings::{Ref, Seen};

/// What the next look at a ref says of an update.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sign {
    Moved,
    Unmoved,
    Nothing,
}

impl Tracker<'_> {
    pub(super) fn expect(&mut self, number: usize, is_certain: bool, is_retry: bool) {
        let all = &self.journal.exchanges;
        let updates = self.updates(&all[number]);
        if updates.is_empty() {
            return;
        }
        if !is_certain {
            // An older copy can do nothing that this one cannot.
            self.pending
                .retain(|it| it.is_certain || all[it.exchange].request != all[number].request);
            if self.pending.len() > 2 * MAX_IN_FLIGHT
                && let Some(oldest) = self.pending.iter().position(|it| !it.is_certain)
            {
                self.pending.remove(oldest);
            }
        }
        self.pending.push(Pending { exchange: number, updates, is_certain, is_retry });
    }

    /// From here on the journal leaves out requests, which repeat those that it has.
    pub(super) fn expect_retries(&mut self, job: usize) {
        self.written.insert((job, None));
        let so_far = self.journal.exchanges.partition_point(|it| it.sent < self.now);
        let last = self.journal.exchanges[..so_far].iter().rposition(|it| {
            it.job == job && matches!(it.request, Request::Transact(_) | Request::Follow { .. })
        });
        if let Some(last) = last {
            self.expect(last, false, true);
        }
    }

    /// Applies as much of each chosen transaction as the next looks at its refs show.
    pub(super) fn try_pending(&mut self, is_chosen: impl Fn(&Pending) -> bool) {
        let chosen = Vec::from_iter(self.pending.iter().filter(|it| is_chosen(it)).cloned());
        for pending in chosen {
            let applied = self.applied(&pending);
            if !applied.is_empty() {
                self.take_effect(&pending, applied);
            }
        }
    }

    fn take_effect(&mut self, pending: &Pending, applied: Vec<Update>) {
        let Pending { exchange, is_retry, .. } = *pending;
        self.pending.retain(|it| (it.exchange, it.is_retry) != (exchange, is_retry));
        let is_torn = applied.len() < pending.updates.len();
        let cause = match is_retry {
            true => Cause::Retry { exchange, is_torn },
            false => Cause::Request { exchange, is_torn },
        };
        self.apply(cause, &self.journal.exchanges[exchange], applied);
    }

    pub(super) fn follow_unheard(&mut self, job: usize) {
        let follows = |it: &&Pending| {
            let exchange = &self.journal.exchanges[it.exchange];
            exchange.job == job
                && matches!(exchange.request, Request::Follow { .. })
                && it.updates.iter().all(|update| self.holds(update))
        };
        if let Some(pending) =
            self.pending.iter().filter(follows).max_by_key(|it| it.is_certain).cloned()
        {
            self.take_effect(&pending, pending.updates.clone());
        }
    }

    /// The updates of a transaction that seem to have taken effect by now.
    fn applied(&self, pending: &Pending) -> Vec<Update> {
        let exchange = &self.journal.exchanges[pending.exchange];
        let fence = pending.updates.iter().find(|update| matches!(update.name, Ref::Outcome(..)));
        if !fence.map_or(pending.updates.iter().all(|it| self.holds(it)), |it| self.holds(it)) {
            return Vec::new();
        }
        if pending.is_certain {
            return pending.updates.clone();
        }
        let changing = pending.updates.iter().filter(|update| self.value(update.name) != update.to);
        let signs = Vec::from_iter(changing.map(|update| (*update, self.sign(exchange, update))));
        let any = |wanted| signs.iter().any(|&(_, sign)| sign == wanted);
        let is_decided = fence.is_some_and(|fence| signs.contains(&(*fence, Sign::Moved)));
        match (any(Sign::Moved), any(Sign::Unmoved), self.journal.is_unfenced(exchange)) {
            (true, false, _) => pending.updates.clone(),
            (true, true, false) if is_decided => pending.updates.clone(),
            (true, true, true) => {
                let moved =
                    signs.iter().filter(|(it, sign)| *sign == Sign::Moved && self.holds(it));
                moved.map(|&(update, _)| update).collect()
            }
            _ => Vec::new(),
        }
    }

    fn sign(&self, sender: &Exchange<'_>, update: &Update) -> Sign {
        let (name, value) = (update.name, self.value(update.name));
        let is_leased = |it: &Update| it.name == name && it.lease != Lease::Any && self.holds(it);
        if self.pending.iter().any(|it| it.is_certain && it.updates.iter().any(is_leased)) {
            return Sign::Unmoved;
        }
        let is_outcome = matches!(name, Ref::Outcome(..));
        let all = self.sightings.get(&name).map_or(&[][..], |all| all);
        for (_, number, sighting) in &all[all.partition_point(|&(from, ..)| from < self.now)..] {
            let reader = &self.journal.exchanges[*number];
            // An outcome ref is read before the branches, so they can be ahead of it.
            let may_be_early = reader.sent < sender.ended
                || is_outcome
                    && reader.ended == self.now
                    && matches!(reader.request, Request::ReadRefs { .. })
                    && !self.journal.is_unfenced(sender);
            return match sighting.seen {
                seen if self.fits(seen, value) && may_be_early => continue,
                Seen::Either(None, None) if is_outcome => Sign::Nothing,
                seen if self.fits(seen, value) => Sign::Unmoved,
                Seen::Either(tip, _) if !is_outcome && tip == update.to => Sign::Moved,
                seen if is_outcome && self.fits(seen, update.to) => Sign::Moved,
                _ if is_outcome => Sign::Unmoved,
                _ if sighting.carries == update.to.map(|to| (to, true)) => Sign::Moved,
                _ => Sign::Nothing,
            };
        }
        Sign::Nothing
    }

    pub(super) fn finish(mut self) -> Course {
        for pending in std::mem::take(&mut self.pending) {
            let ended = if pending.is_retry {
                self.now
            } else {
                self.journal.exchanges[pending.exchange].ended
            };
            let is_unseen = |update: &Update| {
                let last = self.sightings.get(&update.name).and_then(|all| all.last());
                last.is_none_or(|&(_, reader, _)| self.journal.exchanges[reader].sent < ended)
            };
            let is_over = self.cleaning.contains(&self.journal.exchanges[pending.exchange].job);
            if !is_over && pending.updates.iter().all(|it| self.holds(it) && is_unseen(it)) {
                self.course.unsettled.insert(pending.exchange, pending.updates);
            }
        }
        self.course.checks.sort_by_key(|&(changes, ..)| changes);
        self.course
    }
}
