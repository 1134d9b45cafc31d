//! A green commit cancels the checks ahead of it, so the queue moves only if the next batch takes it.

use std::cmp::Reverse;
use std::convert::Infallible;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::{Candidate, Host, Inputs, Method, QueuedRange, Settings, Staged, Verdict};

const SETTINGS: Settings =
    Settings { host: Host::Atomic, method: Method::Rebase, check_deadline: 1 };

#[derive(Clone, Debug)]
struct Entry {
    priority: i32,
    parent: Option<u64>,
    has_left: bool,
}

#[derive(Default)]
struct Queue {
    entries: Vec<Entry>,
    chain: Vec<(u64, Opened<u32>)>,
    lessons: Lessons<u32>,
    jobs: u64,
}

impl Queue {
    fn chained(&self) -> Vec<Chained<'_, u32>> {
        let chain = self.chain.iter();
        chain
            .map(|(job, (row, own))| Chained {
                job: *job,
                row,
                link: Link::Behind,
                entries: own.clone(),
            })
            .collect()
    }

    fn next(&self, size: usize, slots: usize) -> Option<Opened<u32>> {
        let (chain, lessons) = (&self.chained(), &self.lessons);
        let opening = Opening { size, slots, settings: SETTINGS, lessons, chain, newest_entry: 0 };
        let waiting = (0..).zip(&self.entries).filter(|(number, entry)| {
            !entry.has_left && chain.iter().all(|it| !it.entries.contains(number))
        });
        let mut queued = Vec::from_iter(waiting.map(|(number, it)| (number, it.priority)));
        queued.sort_by_key(|&(_, priority)| Reverse(priority));
        queued.truncate(opening.reach()?);
        let Ok(opened) = opening.open(&queued, |number| {
            let entry = &self.entries[number as usize];
            let standing = if entry.has_left { Standing::Left } else { Standing::Waiting };
            let range =
                QueuedRange { parents: Vec::from_iter(entry.parent), ..QueuedRange::default() };
            Ok::<_, Infallible>(QueueEntry { standing, head: 0, range, landing: None })
        });
        opened
    }

    /// Opens batches, and starts their checks, until the slots are full.
    fn fill(&mut self, size: usize, slots: usize) {
        while let Some((row, own)) = self.next(size, slots) {
            self.jobs += 1;
            if let Some(left) = self.lessons.after_opening(&row) {
                self.lessons = left;
            }
            let inputs = Inputs { base: row.behind().map_or(0, |it| it.onto), rules: 0 };
            let staged = |(position, head): (crate::Position, _)| {
                // The same entries on the same base give the same commit, as those that need no rebase do.
                let members = own[..position.index()].iter();
                let commit = members.fold(inputs.base, |on: u32, &it| {
                    on.wrapping_mul(31).wrapping_add(it as u32 + 1)
                });
                Staged { position, head, commit, follows: false, leads: false }
            };
            let trial = Trial {
                candidate: Candidate { inputs, members: row.members().map(staged).collect() },
                armed: 0,
            };
            let bisection = Bisection::Whole { members: own.len() as u8 };
            self.chain.push((
                self.jobs,
                (row.at(Phase::Checking { trial, bisection, started: true }), own),
            ));
        }
    }

    fn set_verdict(&mut self, at: usize, verdict: Verdict) {
        let (_, (row, _)) = &mut self.chain[at];
        let Phase::Checking { trial, .. } = &row.phase else { unreachable!() };
        row.tested = Some(trial.tested(verdict));
    }

    /// Cancels a batch, and cuts off those behind it.
    fn cancel(&mut self, at: usize) {
        (at..self.chain.len()).for_each(|at| {
            if !self.chain[at].1.0.has_passed() {
                self.set_verdict(at, Verdict::Pending);
            }
        });
        for (count, (_, (row, own))) in self.chain.split_off(at).into_iter().enumerate() {
            let why = if count == 0 { Supersession::Cancelled } else { Supersession::ChainBroken };
            let ended = row.at(Phase::Ended(Ending::Superseded(why)));
            let is_waiting = |entry| Ok::<_, Infallible>(!self.entries[entry as usize].has_left);
            let Ok(_flaky) = self.lessons.learn((&ended, &own), 0, is_waiting);
        }
    }
}

/// Stacks that were queued in any order, with mixed priorities.
fn entries() -> impl Strategy<Value = Vec<Entry>> {
    let order = (2..24u64).prop_flat_map(|count| Just(Vec::from_iter(0..count)).prop_shuffle());
    (order, vec((0..3, any::<bool>()), 24)).prop_map(|(order, draws)| {
        let entry = |(number, (priority, is_child))| {
            let beneath =
                order.iter().position(|&it| it == number).and_then(|at| at.checked_sub(1));
            Entry {
                priority,
                parent: beneath.filter(|_| is_child).map(|at| order[at]),
                has_left: false,
            }
        };
        (0..order.len() as u64).zip(draws).map(entry).collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2048,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_commit_that_overtakes_is_inherited(
        entries in entries(), size in 1..4usize, slots in 2..6usize, removed in 1..6usize, urgent in 0..48usize,
    ) {
        let mut queue = Queue { entries, ..Queue::default() };
        queue.fill(size, slots);
        if let Some((_, (_, own))) = queue.chain.get(removed) {
            let mut leaving = vec![own[0]];
            while let Some(number) = leaving.pop() {
                queue.entries[number as usize].has_left = true;
                leaving.extend((0..).zip(&queue.entries).filter(|(_, it)| it.parent == Some(number)).map(|it| it.0));
            }
            queue.cancel(removed);
            queue.fill(size, slots);
        }
        let all = Vec::from_iter(queue.chain.iter().flat_map(|(_, (_, own))| own.clone()));
        if let Some(entry) = queue.entries.get_mut(urgent).filter(|_| !all.contains(&(urgent as u64))) {
            entry.priority = 9;
        }
        prop_assume!(queue.chain.len() > 1);

        queue.set_verdict(queue.chain.len() - 1, Verdict::Green);
        prop_assert_eq!(queue.lessons.outrun(&queue.chained()), [queue.chain[0].0]);
        queue.cancel(0);
        let (row, own) = queue.next(size, slots).unwrap();
        // A parent that went ahead for a child which has left since may have to wait its turn after all.
        let has_lost_its_child = |it: &Entry| it.has_left && it.parent.is_some_and(|parent| all.contains(&parent));
        if !queue.entries.iter().any(has_lost_its_child) || row.verdict().is_some() {
            prop_assert_eq!(row.verdict(), Some(Verdict::Green));
            prop_assert_eq!(own, all);
        } else {
            queue.fill(size, 2);
            queue.chain.truncate(1);
            prop_assert_eq!(queue.lessons.outrun(&queue.chained()), [0; 0], "it would cancel for ever");
        }
    }
}
