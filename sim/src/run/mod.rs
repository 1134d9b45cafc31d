//! Seeded fault injection.

mod mix;
mod scenarios;
mod summary;
mod workload;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc;

use fastrand::Rng;
use stackwright_model::internals::{Guide, Setting};
use stackwright_model::{Design, Flaw, Property, Trace, TraceError};

use crate::replay::Performance;
use crate::site::Folder;
use crate::{ReplayError, Replayed, Tier};
use scenarios::Content;
pub use summary::{Failure, Summary};
use workload::Workload;

/// Generates a seed's steps in the model, and hands them to `then`.
fn generate<T>(
    seed: u64,
    flaws: &[Flaw],
    then: impl FnOnce(&Setting, &Guide<'_>) -> T,
) -> Result<T, TraceError> {
    let mut rng = Rng::with_seed(seed);
    let content = Content::new(&mut rng);
    let setting = Setting::new(
        scenarios::scenario(&mut rng, &content),
        Design::flawed(flaws.iter().copied()),
    );
    let watched: Option<Property> = match flaws {
        [only] => Some(only.property()),
        _ => None,
    };
    let mut guide = Guide::new(&setting, watched)?;
    Workload::new(rng, content, &setting, &mut guide).run();
    Ok(then(&setting, &guide))
}

/// The trace that a seed stands for, in a design with these flaws.
pub fn seeded_trace(seed: u64, flaws: &[Flaw]) -> Result<Trace, TraceError> {
    generate(seed, flaws, |_, guide| guide.trace())
}

/// A campaign of seeded runs. Its summary is the same for any number of threads, and in either tier.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Runs {
    /// The seeds.
    pub seeds: Range<u64>,
    /// Of the seeds, runs every `n`th, starting with the `i`th, where `i` counts from 1.
    pub shard: (u64, u64),
    /// The design's flaws. With exactly one, only the property that it names counts.
    pub flaws: Vec<Flaw>,
    /// Where the repositories live.
    pub tier: Tier,
    /// How many seeds run at once.
    pub threads: usize,
    /// Whether to carry on after the lowest failing seed.
    pub keep_going: bool,
}

impl Runs {
    /// The hardened design on these seeds, in memory and on one thread.
    pub fn new(seeds: Range<u64>) -> Self {
        Self {
            seeds,
            shard: (1, 1),
            flaws: Vec::new(),
            tier: Tier::Memory,
            threads: 1,
            keep_going: false,
        }
    }

    /// The shard's seed with this index.
    fn seed(&self, index: u64) -> Option<u64> {
        let offset = index.checked_mul(self.shard.1)?.checked_add(self.shard.0.checked_sub(1)?)?;
        self.seeds.start.checked_add(offset).filter(|seed| self.seeds.contains(seed))
    }

    fn run_seed(&self, seed: u64, folder: &mut Folder) -> Result<Summary, ReplayError> {
        folder.renew(self.tier)?;
        Ok(generate(seed, &self.flaws, |setting, guide| {
            let design = Design::flawed(self.flaws.iter().copied());
            let performed = Performance {
                setting,
                design: &design,
                steps: &guide.steps,
                seed,
                thorough: false,
            }
            .run(folder);
            let replayed = performed.verdict(guide.violates);
            let mut summary = performed.counts;
            summary.count_run(performed.findings, performed.digest);
            if replayed != Replayed::Holds {
                summary.failures.push(Failure { seed, replayed, trace: guide.trace() });
            }
            summary
        })?)
    }

    /// Runs the seeds. After each, in order, `carry_on` sees the summary so far and may end the campaign.
    pub fn run(&self, mut carry_on: impl FnMut(&Summary) -> bool) -> Result<Summary, ReplayError> {
        let (next, stop) = (AtomicU64::new(0), AtomicBool::new(false));
        let mut total = Summary::empty();
        std::thread::scope(|scope| {
            let (sender, results) = mpsc::sync_channel(self.threads * 16);
            for sender in std::iter::repeat_n(sender, self.threads.max(1)) {
                let (next, stop) = (&next, &stop);
                scope.spawn(move || {
                    let mut folder = Folder::None;
                    while !stop.load(Relaxed) {
                        let index = next.fetch_add(1, Relaxed);
                        if self.seed(index).is_none_or(|seed| {
                            sender.send((index, self.run_seed(seed, &mut folder))).is_err()
                        }) {
                            break;
                        }
                    }
                });
            }
            // Counting in the seeds' order makes the summary independent of the threads' timing.
            let mut early = BTreeMap::new();
            for (index, result) in results {
                early.insert(index, result);
                while let Some(result) = early.remove(&total.runs) {
                    let mut summary = result?;
                    for failure in summary
                        .failures
                        .iter_mut()
                        .filter(|failure| matches!(failure.replayed, Replayed::Violated(_)))
                    {
                        failure.trace = failure.trace.shrunk()?;
                    }
                    total.add(summary);
                    if !carry_on(&total) || !(self.keep_going || total.failures.is_empty()) {
                        stop.store(true, Relaxed);
                        return Ok::<_, ReplayError>(());
                    }
                }
            }
            Ok(())
        })?;
        Ok(total)
    }
}
