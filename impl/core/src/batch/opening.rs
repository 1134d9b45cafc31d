//! Whether a base's next batch can open, and with which entries.

use std::collections::{BTreeMap, BTreeSet};

use super::chain::Outlook;
use super::lessons::Group;
use super::line_up::line_up;
use super::prefixes::Green;
use super::trust::Trust;
use super::{Batch, Behind, Chained, Lessons, Link, Phase, QueueEntry, Slot, Standing, Tested};
use crate::{Candidate, Commit, MAX_BATCH, Range, Settings, Verdict};

const WHOLE_QUEUE: usize = i32::MAX as usize;

/// A base's queue, and how its batches are made.
#[derive(Clone, Copy, Debug)]
pub struct Opening<'a, C> {
    /// The most entries in a batch.
    pub size: usize,
    /// The most batches at once. With 0 there is one, of the kind that has no [`Slot`].
    pub slots: usize,
    /// How they work.
    pub settings: Settings,
    /// What the queue has learnt.
    pub lessons: &'a Lessons<C>,
    /// Its batches, oldest first.
    pub chain: &'a [Chained<'a, C>],
    /// The number of its newest entry.
    pub newest_entry: u64,
}

/// A new batch, with its members' numbers.
pub type Opened<C> = (Batch<C>, Vec<u64>);

type LinedUp<C> = Vec<(u64, Range<C>)>;
type Inheritance<C> = (Candidate<C>, LinedUp<C>);

impl<C: Commit> Opening<'_, C> {
    /// How many waiting entries [`open`](Self::open) needs to see. `None` if no batch can open now.
    pub fn reach(&self) -> Option<usize> {
        let size = self.size.clamp(1, MAX_BATCH);
        let is_open = self.chain.last().is_none_or(|last| {
            self.lessons.widened.is_none()
                && self.chain.len() < self.slots
                && self
                    .chain
                    .iter()
                    .all(|it| it.link != Link::Broken && !self.lessons.has_outrun(it))
                && self.lessons.overtaken(self.chain).is_none()
                && last.row.outlook().is_some()
        });
        let wanted = self.lessons.widened.map_or(size * self.slots.max(1), |it| it + MAX_BATCH);
        // A green commit must not pass an older entry, wherever in the queue that is.
        is_open.then_some(if self.lessons.holds_a_result() { WHOLE_QUEUE } else { wanted + 1 })
    }

    /// The next batch, given the first waiting entries with their priorities, by priority and then
    /// by age. `look_up` reads an entry by its number.
    pub fn open<E>(
        &self,
        queued: &[(u64, i32)],
        mut look_up: impl FnMut(u64) -> Result<QueueEntry<C>, E>,
    ) -> Result<Option<Opened<C>>, E> {
        let (mut ahead, mut suspects) = (BTreeMap::new(), BTreeSet::new());
        for Chained { row, entries, .. } in self.chain {
            match row.outlook() {
                Some(Outlook::Lands(next)) => {
                    ahead.extend(entries.iter().map(|&it| (it, next.base)))
                }
                Some(Outlook::Leaves(_)) | None => suspects.extend(entries.iter().copied()),
            }
        }
        let last_window = queued.len().saturating_sub(1) / MAX_BATCH * MAX_BATCH;
        let tried = self.lessons.widened.map_or(0, |tried| tried.min(last_window));
        let mut ready = Vec::new();
        // What is built on a suspect leaves with it. A deferred entry may yet prove to have landed.
        let may_pass = self.chain.iter().all(|it| {
            matches!(it.row.phase, Phase::Checking { .. })
                || matches!(it.row.outlook(), Some(Outlook::Lands(_)))
        });
        for &(entry, _) in &queued[tried..] {
            if suspects.is_empty() || !is_built_on(entry, &suspects, &mut look_up)? {
                ready.push(entry);
            } else if !may_pass {
                break;
            }
        }
        let mut greens = self.lessons.prefixes.greens(self.settings.method);
        greens.retain(|_| self.lessons.widened.is_none());
        let mut parents = BTreeSet::new();
        for &(entry, _) in queued.iter().filter(|_| !greens.is_empty()) {
            parents.extend(look_up(entry)?.range.parents);
        }
        greens.retain(|(_, own)| are_in_turn(own, queued, &parents));
        let mut line_up = |ready: &[u64], size| {
            line_up(ready, size, |entry| {
                let found = look_up(entry)?;
                // This batch has its turn only if those have landed.
                Ok(match ahead.get(&entry).copied() {
                    None => found,
                    landing => QueueEntry { standing: Standing::Merged, landing, ..found },
                })
            })
        };
        // A group may be of parents that go ahead with a child, and so are not the first to wait.
        let size = match self.lessons.groups.is_empty() {
            true => self.share(&ready, &suspects),
            false => {
                let in_turn = line_up(&ready, ready.len())?.into_iter().map(|(entry, _)| entry);
                self.share(&Vec::from_iter(in_turn), &suspects)
            }
        };
        let ready = &ready[..size.min(ready.len())];
        let (tested, lined_up) = match inheritance(greens, &mut line_up)? {
            Some((candidate, all)) => (Some(Tested { candidate, verdict: Verdict::Green }), all),
            None => (None, line_up(ready, size)?),
        };
        if tested.is_some() && !self.chain.is_empty() {
            return Ok(None);
        }
        let (mut entries, mut members) = (Vec::new(), Vec::new());
        for (entry, range) in lined_up {
            entries.push(entry);
            members.push((look_up(entry)?.head, range));
        }

        // If it blocks, an entry that it does not account for may be the fix.
        let accounts_for = match self.slots {
            0 if size == MAX_BATCH => self.newest_entry,
            _ if queued.len() > tried + ready.len() => 0,
            0 if ready.len() == size => ready[size - 1],
            _ => self.newest_entry,
        };
        let (slot, tested) = (self.slot(), tested.map(Into::into));
        let row = Batch { slot, tested, ..Batch::new(self.settings, members, accounts_for) };
        Ok((!entries.is_empty()).then_some((row, entries)))
    }

    /// How many entries the batch takes. The free slots share what is waiting.
    fn share(&self, ready: &[u64], suspects: &BTreeSet<u64>) -> usize {
        if self.lessons.widened.is_some() {
            return MAX_BATCH;
        }
        let free = self.slots.saturating_sub(self.chain.len()).max(1);
        let most = self.size.clamp(1, MAX_BATCH);
        // A suspect explains its group's failure.
        let is_open = |group: &&Group| group.entries.iter().all(|entry| !suspects.contains(entry));
        let group_of = |entry| self.lessons.group_of(entry).filter(is_open);
        let group = ready.first().copied().and_then(group_of);
        let alike = ready.iter().take_while(|&&it| group_of(it) == group).count();
        match group {
            _ if self.slots == 0 => most,
            // Half at most, or the same batch would fail for ever.
            Some(group) => (alike / free).min(group.entries.len() / 2).clamp(1, most),
            // A failure among several costs all behind them a round, so it takes only what
            // the later slots have no room for.
            None => alike.saturating_sub((free - 1) * most).clamp(1, most),
        }
    }

    fn slot(&self) -> Option<Slot<C>> {
        let behind = self.chain.last().and_then(|last| {
            Some(match last.row.outlook()? {
                Outlook::Lands(next) => {
                    Behind { job: last.job, onto: next.base, is_suspect: false }
                }
                Outlook::Leaves(onto) => Behind { job: last.job, onto, is_suspect: true },
            })
        });
        // The batch has its turn only if each one ahead has ended as expected.
        let trust = self.chain.iter().fold(self.lessons.trust, |trust, it| {
            match (it.row.outlook(), &it.row.phase) {
                (Some(Outlook::Lands(next)), _) => Some(Trust::new(next)),
                (_, Phase::Checking { trial, .. }) => {
                    Trust::after_ejection(trust, trial.candidate.inputs)
                }
                _ => trust,
            }
        });
        let passed = trust.map(Trust::base);
        let is_free = |&number: &u8| self.chain.iter().all(|it| it.row.slot_number() != number);
        let number = (0..u8::MAX).find(is_free).filter(|_| self.slots > 0)?;
        let is_shared = self.slots > 1 && self.lessons.widened.is_none();
        Some(Slot { number, is_shared, behind, passed, failed: None, rescues: 0 })
    }
}

/// Whether these entries can land and pass no older one of their priority. Those of
/// an unbroken chain can, or its last batch would overtake the others again and again.
fn are_in_turn(own: &[u64], queued: &[(u64, i32)], parents: &BTreeSet<u64>) -> bool {
    own.iter().all(|entry| {
        let Some(place) = queued.iter().position(|(it, _)| it == entry) else { return false };
        let mut older = queued[..place].iter().rev().take_while(|it| it.1 == queued[place].1);
        // A parent goes ahead with its child.
        parents.contains(entry) || older.all(|(it, _)| own.contains(it))
    })
}

/// The first of the green commits that a broken chain has left whose entries still line up as they did.
fn inheritance<C, E>(
    greens: Vec<Green<C>>,
    line_up: &mut impl FnMut(&[u64], usize) -> Result<LinedUp<C>, E>,
) -> Result<Option<Inheritance<C>>, E> {
    for (candidate, own) in greens {
        let lined_up = line_up(&own, own.len())?;
        if lined_up.iter().map(|(entry, _)| entry).eq(&own) {
            return Ok(Some((candidate, lined_up)));
        }
    }
    Ok(None)
}

/// Whether an entry is built on one of these, however far down.
fn is_built_on<C, E>(
    entry: u64,
    others: &BTreeSet<u64>,
    look_up: &mut impl FnMut(u64) -> Result<QueueEntry<C>, E>,
) -> Result<bool, E> {
    let (mut pending, mut met) = (vec![entry], BTreeSet::new());
    while let Some(entry) = pending.pop() {
        if others.contains(&entry) {
            return Ok(true);
        } else if met.insert(entry)
            && let QueueEntry { standing: Standing::Waiting, range, .. } = look_up(entry)?
        {
            pending.extend(range.parents);
        }
    }
    Ok(false)
}
