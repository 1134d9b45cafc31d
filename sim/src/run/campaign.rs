//! Runs a range of seeds on several threads, and counts them in order.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, mpsc};

use stackwright_core::{Job, Protocol};
use stackwright_model::{Commit, Design, Flaw, Selection};
use stackwright_node::CommitId;

use super::{Failure, LockstepRuns, Summary};
use crate::{ReplayError, Tier};

/// How many seeds each thread may run ahead of a slow one. Their results wait in memory.
const LEAD: u64 = 256;

/// A way to run one seed. Each thread of a campaign has an instance of its own.
pub trait Simulation {
    /// A record of a run that replays without its seed. It displays as the text of its file.
    type Trace: Display + Send;

    /// An instance for this campaign's design and tier.
    fn new(runs: &Runs) -> Self;

    /// Refuses a campaign that asks for a property, or has a protocol, that it cannot take.
    fn accepts(runs: &Runs) -> Result<(), String>;

    /// A summary of no runs, with everything that a run could count, at 0.
    fn keys() -> Summary<Self::Trace>;

    /// Runs a seed, and gives its steps, digest, counts and failure. These must depend on nothing
    /// but the seed and the design. The campaign fills in `runs` and the range of seeds.
    fn run(&mut self, seed: u64) -> Result<Summary<Self::Trace>, ReplayError>;

    /// A smaller trace of the same failure. Only the first failure of each kind is shrunk.
    fn shrink(&mut self, failure: &Failure<Self::Trace>) -> Result<Self::Trace, ReplayError>;

    /// What happened, for people. It ends with a newline.
    fn story(failure: &Failure<Self::Trace>) -> Result<String, ReplayError>;
}

/// A campaign of seeded runs. Its summary is the same for any number of threads, and in either tier.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Runs {
    /// The seeds.
    pub seeds: Range<u64>,
    /// Of the seeds, runs every `n`th, starting with the `i`th, where `i` counts from 1.
    pub shard: (u64, u64),
    /// The design's flaws.
    pub flaws: Vec<Flaw>,
    /// The node's flaws, which only free runs have.
    pub node_flaws: Vec<crate::NodeFlaw>,
    /// Where the repositories live.
    pub tier: Tier,
    /// How many seeds run at once.
    pub threads: usize,
    /// Whether to carry on after the lowest failing seed.
    pub keep_going: bool,
    /// The properties that count. If it leaves none out and there is exactly one flaw, only the
    /// property that the flaw names does, beside those that were added.
    pub selection: Selection,
    /// Holds the properties that were added.
    pub(crate) added: Design,
    /// What runs in place of the flawed design: in the model, and for real.
    pub(crate) protocol: Option<(Design, Design<CommitId>)>,
}

impl Runs {
    /// The hardened design on these seeds, in memory and on one thread.
    pub fn new(seeds: Range<u64>) -> Self {
        Self {
            seeds,
            shard: (1, 1),
            flaws: Vec::new(),
            node_flaws: Vec::new(),
            tier: Tier::Memory,
            threads: 1,
            keep_going: false,
            selection: Selection::default(),
            added: Design::hardened(),
            protocol: None,
        }
    }

    /// Runs a protocol of your own, as in [`Design::new`], in place of one with flaws.
    pub fn protocol<P>(self, protocol: P) -> Self
    where
        P: Protocol<Commit, Row = Job<Commit>>
            + Protocol<CommitId, Row = Job<CommitId>>
            + Clone
            + Send
            + Sync
            + 'static,
    {
        let protocol = Some((Design::new(protocol.clone()), Design::new(protocol)));
        Self { protocol, flaws: Vec::new(), ..self }
    }

    /// Adds the properties that were added to this design, `sometimes` ones too.
    ///
    /// Seeds have different branches. Where a property asks for one that the seed lacks it is not
    /// judged, and the summary counts the run as `skipped`. If every run is, that is an error.
    pub fn properties_of(self, design: &Design) -> Self {
        Self { added: self.added.properties_of(design), ..self }
    }

    /// The properties that count.
    pub fn watched(&self) -> Selection {
        let flaws = self.flaws.iter().map(|flaw| flaw.property());
        let flaws = flaws.chain(self.node_flaws.iter().map(|flaw| flaw.property()));
        let mut watched = self.selection.or_that_of_a_sole_flaw(flaws);
        if watched != self.selection {
            watched.only.extend(self.added.properties().into_iter().filter(|it| it.is_own()));
        }
        watched
    }

    /// The shard's seed with this index.
    fn seed(&self, index: u64) -> Option<u64> {
        let offset = index.checked_mul(self.shard.1)?.checked_add(self.shard.0.checked_sub(1)?)?;
        self.seeds.start.checked_add(offset).filter(|seed| self.seeds.contains(seed))
    }

    /// Where the range starts that holds exactly the shard's seeds from this index on.
    fn rest_from(&self, index: u64) -> u64 {
        self.seed(index).map_or(self.seeds.end, |seed| seed - (self.shard.0 - 1))
    }

    /// Runs the seeds in step with the model. See [`run_as`](Self::run_as).
    pub fn run(&self, carry_on: impl FnMut(&Summary) -> bool) -> Result<Summary, ReplayError> {
        self.run_as::<LockstepRuns>(carry_on)
    }

    /// Runs the seeds. After each, in order, `carry_on` sees the summary so far and may end the campaign.
    pub fn run_as<S: Simulation>(
        &self,
        mut carry_on: impl FnMut(&Summary<S::Trace>) -> bool,
    ) -> Result<Summary<S::Trace>, ReplayError> {
        S::accepts(self).map_err(ReplayError::Unjudged)?;
        let mut total =
            Summary { first_seed: self.seeds.start, next_seed: self.rest_from(0), ..S::keys() };
        total.sometimes.extend(self.added.own_sometimes().map(|name| (name, 0)));
        let (orders, to_run) = mpsc::channel();
        let to_run = &Mutex::new(to_run);
        let threads = self.threads.max(1);
        // Leaving this closure drops both channels, which stops each thread after its current seed.
        std::thread::scope(move |scope| {
            let (sender, results) = mpsc::channel();
            for sender in std::iter::repeat_n(sender, threads) {
                scope.spawn(move || {
                    let mut simulation = S::new(self);
                    while let Some(seed) = to_run.lock().ok().and_then(|next| next.recv().ok()) {
                        let result = catch_unwind(AssertUnwindSafe(|| simulation.run(seed)));
                        if sender.send((seed, result)).is_err() {
                            break;
                        }
                    }
                });
            }
            let order = |index| self.seed(index).map(|seed| orders.send(seed));
            let lead = LEAD * threads as u64;
            (0..lead).for_each(|index| _ = order(index));

            // Counting in the seeds' order makes the summary independent of the threads' timing.
            let (mut shrinker, mut early) = (S::new(self), BTreeMap::new());
            while let Some(seed) = self.seed(total.runs) {
                let result = loop {
                    match early.remove(&seed) {
                        Some(result) => break result,
                        None => early.extend([results.recv().expect("a thread is running")]),
                    }
                };
                let one = result.unwrap_or_else(|_| panic!("seed {seed} panicked"))?;
                order(total.runs + lead);
                total.add_run(one, |failure| shrinker.shrink(failure))?;
                total.next_seed = self.rest_from(total.runs);
                if !carry_on(&total) || !(self.keep_going || total.failures.is_empty()) {
                    break;
                }
            }
            let unjudged = total.skipped.iter().find(|(_, runs)| **runs == total.runs);
            match unjudged.filter(|_| total.failures.is_empty()) {
                Some((name, _)) => Err(ReplayError::Unjudged(format!(
                    "in every run, the property `{name}` names a branch that the run lacks"
                ))),
                None => Ok(total),
            }
        })
    }
}
