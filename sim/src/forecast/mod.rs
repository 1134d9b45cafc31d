//! How long changes wait in a queue. The shipped scheduler, worker and protocol run in simulated
//! time, in which only checks take any.

mod ports;

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ops::{ControlFlow, Range};
use std::pin::pin;
use std::task::{Context, Waker};
use std::time::Duration;

use fastrand::Rng;
use futures_util::FutureExt;
use serde::Serialize;
use stackwright_core::{Hardened, Host, Method, Millis, QueuedRange};
use stackwright_node::{
    Checking, EntryId, Event, LongLived, NewEntries, NewEntry, Node, NodeConfig, Platform, Policy,
    PortError, Ports, Scheduler, Share, Store, Timer,
};

use crate::ports::MemoryStore;
use ports::{BASE, World};

/// A queue, and the work that it is given.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Forecast {
    /// How many checks may run at once.
    pub slots: usize,
    /// The most entries in a batch.
    pub batch: usize,
    /// How many changes are queued in an hour, on average and at random.
    pub per_hour: f64,
    /// How long each check takes.
    pub check_time: Duration,
    /// The share of changes that fail every check.
    pub bad: f64,
    /// The chance that a good commit fails a check.
    pub flaky: f64,
    /// How many changes each seed queues.
    pub changes: usize,
    /// The seeds.
    pub seeds: Range<u64>,
}

/// What a [`Forecast`] came to, over all its seeds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Waits {
    /// With how many slots.
    pub slots: usize,
    /// The median time from queueing to landing. `None` if no change landed.
    pub median_seconds: Option<f64>,
    /// Its 95th percentile.
    pub p95_seconds: Option<f64>,
    /// Every check that was started, cancelled ones too.
    pub checks_per_change: f64,
    /// The share of good changes that were ejected.
    pub good_ejected: f64,
}

/// What has happened, over the seeds so far.
#[derive(Default)]
struct Tally {
    /// How many changes waited for each length of time.
    waits: BTreeMap<Millis, usize>,
    checks: usize,
    good_ejected: usize,
}

struct Simulated<'a>(PhantomData<&'a World>);

impl<'a> Platform for Simulated<'a> {
    type Git = &'a World;
    type Store = MemoryStore;
    type Forge = &'a World;
    type Clock = &'a World;
    type Protocol = Hardened;

    fn is_lasting(_: &PortError) -> bool {
        true
    }
}

impl Default for Forecast {
    fn default() -> Self {
        let check_time = Duration::from_secs(20 * 60);
        Self {
            slots: 8,
            batch: 8,
            per_hour: 9.0,
            check_time,
            bad: 0.05,
            flaky: 0.0,
            changes: 200,
            seeds: 0..40,
        }
    }
}

impl Forecast {
    /// Runs every seed. An error is a fault in the queue.
    pub fn run(&self) -> Result<Waits, PortError> {
        let mut tally = Tally::default();
        self.seeds.clone().try_for_each(|seed| self.run_seed(seed, &mut tally))?;
        let landed: usize = tally.waits.values().sum();
        let percentile = |percent: usize| {
            let mut left = (landed * percent).div_ceil(100);
            let mut waits = tally.waits.iter();
            let found = waits.find(|(_, count)| {
                left = left.saturating_sub(**count);
                left == 0
            });
            found.map(|(&wait, _)| wait as f64 / 1000.0)
        };
        let changes = self.changes as f64 * (self.seeds.end - self.seeds.start) as f64;
        Ok(Waits {
            slots: self.slots,
            median_seconds: percentile(50),
            p95_seconds: percentile(95),
            checks_per_change: tally.checks as f64 / changes,
            good_ejected: tally.good_ejected as f64 / (landed + tally.good_ejected).max(1) as f64,
        })
    }

    fn run_seed(&self, seed: u64, tally: &mut Tally) -> Result<(), PortError> {
        // The flakes have dice of their own, so that a seed brings the same changes to any queue.
        let mut dice = Rng::with_seed(seed);
        let world = &World::new(self, dice.fork());
        let (store, long_lived) = (MemoryStore::new(true), LongLived::usual());
        let ports = Ports { git: world, store, forge: world, clock: world, long_lived };
        let (never, check) = (Millis::MAX / 2, Some(Checking::Waived));
        let config = NodeConfig { host: Host::Atomic, check_deadline: never, poll: never, check };
        let node = Node::<Simulated<'_>>::new(ports, config);
        let policy = Policy { batch: self.batch, slots: self.slots, method: Method::Rebase };
        let mut scheduler = Scheduler::new(&node, policy, Share::Batches);
        let mut running = pin!(scheduler.run(|event| match event {
            Event::Failed { error, .. } => ControlFlow::Break(error),
            // Flakes can make the base look red. Someone who knows better then asks for a retry.
            Event::AtRest([_, ..]) => match node.retry().now_or_never() {
                Some(Err(error)) => ControlFlow::Break(error),
                _ => ControlFlow::Continue(()),
            },
            Event::Advanced(_) | Event::AtRest(_) => ControlFlow::Continue(()),
        }));

        // Exactly that share, rounded at random. Tossing a coin for each change would give a few seeds
        // more than was asked for, and those would decide the 95th percentile.
        let bad = (self.bad * self.changes as f64 + dice.f64()) as usize;
        let mut is_bad = Vec::from_iter((0..self.changes).map(|change| change < bad));
        dice.shuffle(&mut is_bad);
        let (mut queued, mut arrives) = (0, 0);
        loop {
            let polled = running.as_mut().poll(&mut Context::from_waker(Waker::noop()));
            if let std::task::Poll::Ready(error) = polled {
                return Err(error.unwrap_or_else(|| PortError::new("the queue has stopped")));
            }
            let arrival = (queued < self.changes).then_some(arrives);
            let Some(next) = arrival.into_iter().chain(world.next_result()).min() else { break };
            world.now.set(next);
            if arrival == Some(next) {
                let branch = format!("change-{queued}");
                let (head, range) =
                    (world.propose(&branch, is_bad[queued]), QueuedRange::default());
                let entries = vec![NewEntry { branch, head, range, priority: 0, seen: None }];
                let new = NewEntries {
                    base: BASE.into(),
                    after: EntryId(queued as u64),
                    entries,
                    revised: Vec::new(),
                };
                node.ports.store.enqueue(&new).now_or_never().transpose()?;
                queued += 1;
                arrives += (-(1.0 - dice.f64()).ln() * 3_600_000.0 / self.per_hour) as Millis;
            }
            world.wake();
        }
        world.add_to(tally)
    }
}
