//! What a range of seeds came to.

use std::collections::BTreeMap;

use stackwright_model::Trace;

use crate::{ReplayError, Replayed};

/// Past this many kinds of failure, all further kinds of divergence count as one.
const MAX_KINDS: usize = 40;

/// A kind of failure, with the lowest seed that shows it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure<T = Trace> {
    /// The property that broke, or how the words of a divergence begin.
    pub kind: String,
    /// How many seeds failed in this way.
    pub count: u64,
    /// The lowest of them.
    pub seed: u64,
    /// What went wrong on that seed.
    pub replayed: Replayed,
    /// A trace that replays it without the seed. It is shrunk if a property broke.
    pub trace: T,
}

impl<T> Failure<T> {
    /// The failure of one seed.
    pub fn new(seed: u64, replayed: Replayed, trace: T) -> Self {
        let kind = match &replayed {
            Replayed::Holds => unreachable!("seed {seed} did not fail"),
            Replayed::Violated(property) => property.to_string(),
            Replayed::Diverged { difference, .. } => {
                // Numbers, commit ids and the names of branches differ from seed to seed.
                let words = difference.split_whitespace().take(8).map(|word| {
                    if word.contains(|c: char| c.is_ascii_digit()) { "_" } else { word }
                });
                format!("diverged: {}", words.collect::<Vec<_>>().join(" "))
            }
        };
        Self { kind, count: 1, seed, replayed, trace }
    }
}

/// What a range of seeds came to. Each map has every key that could be counted, even at 0.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Summary<T = Trace> {
    /// Where the range starts.
    pub first_seed: u64,
    /// Where to start the same shard to go on. It has run all of its seeds below this, and none above.
    pub next_seed: u64,
    /// How many seeds ran.
    pub runs: u64,
    /// How many steps they took.
    pub steps: u64,
    /// A hash of every event and commit id.
    pub digest: u64,
    /// How often each kind of fault was injected.
    pub faults: BTreeMap<&'static str, u64>,
    /// How often each kind of job was written in each phase.
    pub phases: BTreeMap<(&'static str, &'static str), u64>,
    /// How often each recovery path was taken.
    pub recoveries: BTreeMap<&'static str, u64>,
    /// In how many runs each `sometimes` property was reached.
    pub sometimes: BTreeMap<&'static str, u64>,
    /// In how many runs each added property asked for a branch that the run lacks.
    pub skipped: BTreeMap<&'static str, u64>,
    /// How often each path that the shipped code marks as rare was taken.
    pub marks: BTreeMap<&'static str, u64>,
    /// One for each kind of failure, by lowest seed.
    pub failures: Vec<Failure<T>>,
}

impl<T> Default for Summary<T> {
    fn default() -> Self {
        Self {
            first_seed: 0,
            next_seed: 0,
            runs: 0,
            steps: 0,
            digest: 0,
            faults: BTreeMap::new(),
            phases: BTreeMap::new(),
            recoveries: BTreeMap::new(),
            sometimes: BTreeMap::new(),
            skipped: BTreeMap::new(),
            marks: BTreeMap::new(),
            failures: Vec::new(),
        }
    }
}

impl<T> Summary<T> {
    /// How many seeds failed.
    pub fn failed(&self) -> u64 {
        self.failures.iter().map(|failure| failure.count).sum()
    }

    /// The recovery paths, marks and `sometimes` properties that no run reached.
    pub fn never_reached(&self) -> Vec<&'static str> {
        let counts = self.recoveries.iter().chain(&self.marks).chain(&self.sometimes);
        counts.filter(|(_, times)| **times == 0).map(|(name, _)| *name).collect()
    }

    /// Adds the next seed. Digests are summed, so shards add up to the whole range's.
    pub(super) fn add_run(
        &mut self,
        run: Self,
        mut shrink: impl FnMut(&Failure<T>) -> Result<T, ReplayError>,
    ) -> Result<(), ReplayError> {
        fn merge<K: Ord>(into: &mut BTreeMap<K, u64>, from: BTreeMap<K, u64>) {
            from.into_iter().for_each(|(key, count)| *into.entry(key).or_default() += count);
        }
        self.runs += 1;
        self.steps += run.steps;
        self.digest = self.digest.wrapping_add(run.digest);
        merge(&mut self.faults, run.faults);
        merge(&mut self.phases, run.phases);
        merge(&mut self.recoveries, run.recoveries);
        merge(&mut self.sometimes, run.sometimes);
        merge(&mut self.skipped, run.skipped);
        merge(&mut self.marks, run.marks);
        for mut failure in run.failures {
            if self.failures.len() >= MAX_KINDS
                && matches!(failure.replayed, Replayed::Diverged { .. })
                && self.failures.iter().all(|known| known.kind != failure.kind)
            {
                failure.kind = "diverged in other ways".into();
            }
            match self.failures.iter_mut().find(|known| known.kind == failure.kind) {
                Some(known) => known.count += 1,
                None => self.failures.push(Failure { trace: shrink(&failure)?, ..failure }),
            }
        }
        Ok(())
    }
}
