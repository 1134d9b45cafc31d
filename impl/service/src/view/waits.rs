//! When a queue's entries can expect to land, if every check passes and takes its usual time.

use stackwright_core::{JobState, Millis};
use stackwright_node::Policy;

use super::checks::Outcome;
use super::job::Full;

/// What an estimate rests on.
pub(super) struct Waits {
    /// When each batch of the chain is done with its slot.
    chain: Vec<Millis>,
    policy: Policy,
    check: Millis,
    now: Millis,
}

impl Waits {
    pub(super) fn new(chain: &[Full], policy: Policy, check: Millis, now: Millis) -> Self {
        let done = |batch: &Full| match batch.checks.last() {
            Some(last) if last.result == Outcome::Running => {
                // One that is late may well be as late again.
                let due = last.started_at.saturating_add(check);
                now.saturating_add(due.abs_diff(now))
            }
            Some(last) if last.result == Outcome::Passed => now,
            _ if batch.job.record.row.state() == JobState::Merging => now,
            _ => now.saturating_add(check),
        };
        // None lands before the one ahead of it.
        let in_order = |latest: &mut Millis, done: Millis| {
            *latest = done.max(*latest);
            Some(*latest)
        };
        Self { chain: chain.iter().map(done).scan(now, in_order).collect(), policy, check, now }
    }

    /// For the batch with this index in the chain.
    pub(super) fn of_batch(&self, index: usize) -> Option<Millis> {
        self.chain.get(index).copied()
    }

    /// For the entry that waits behind so many others. Each slot takes a batch as it comes free.
    pub(super) fn behind(&self, waiting: u64) -> Millis {
        let Policy { batch, slots, .. } = self.policy;
        let batches_ahead = waiting / batch as u64;
        let (rounds, slot) =
            (batches_ahead / slots as u64, (batches_ahead % slots as u64) as usize);
        // The free slots come first. With more batches than slots, the last ones free them.
        let index = (slot + self.chain.len()).checked_sub(slots);
        let free = index.and_then(|index| self.of_batch(index)).unwrap_or(self.now);
        let own = free.saturating_add(self.check.saturating_mul(rounds + 1));
        own.max(self.chain.last().copied().unwrap_or(0))
    }
}

#[cfg(test)]
mod tests {
    use stackwright_core::Method;

    use super::*;

    fn waits(chain: &[Millis], slots: usize) -> [Millis; 4] {
        let policy = Policy { batch: 2, slots, method: Method::Rebase };
        let waits = Waits { chain: chain.to_vec(), policy, check: 100, now: 0 };
        [0, 1, 2, 4].map(|ahead| waits.behind(ahead))
    }

    #[test]
    fn each_slot_takes_a_batch_as_it_comes_free() {
        assert_eq!(waits(&[], 1), [100, 100, 200, 300]);
        assert_eq!(waits(&[30], 1), [130, 130, 230, 330]);
        assert_eq!(waits(&[30], 2), [100, 100, 130, 200]);
        assert_eq!(waits(&[30, 70], 2), [130, 130, 170, 230]);
        assert_eq!(waits(&[30, 70], 1), [170, 170, 270, 370]);
    }
}
