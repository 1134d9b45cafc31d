//! What a range of seeds came to.

use std::collections::BTreeMap;

use stackwright_core::{Answer, Job};
use stackwright_model::internals::{Branch, Effect, Findings, World};
use stackwright_model::{Action, Commit, Fault, Hitch, Label, Sometimes, Trace};
use strum::IntoEnumIterator;

use crate::Replayed;

/// A seed on which a property broke, or on which the engine and the model disagreed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    /// The seed.
    pub seed: u64,
    /// What went wrong.
    pub replayed: Replayed,
    /// A trace that replays it without the seed. It is shrunk if a property broke.
    pub trace: Trace,
}

/// What a range of seeds came to. Each map has every key that could be counted, even at 0.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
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
    /// The seeds that failed, lowest first.
    pub failures: Vec<Failure>,
}

const PHASES: [(&str, &[&str]); 3] = [
    (
        "restack",
        &[
            "rewriting",
            "publishing",
            "sealing",
            "repairing",
            "closing",
            "reconciling",
            "waiting_for_checks",
            "cleaning_up",
            "ended",
        ],
    ),
    (
        "merge",
        &["preparing", "checking", "landing", "sealing", "recording", "cleaning_up", "ended"],
    ),
    (
        "batch",
        &[
            "testing",
            "bisecting",
            "confirming",
            "landing",
            "sealing",
            "blocked",
            "settling",
            "cleaning_up",
            "ended",
        ],
    ),
];

/// Whether a step, from this world and with this effect, takes a path.
type Taken = fn(&World, &Action<Branch>, &Effect) -> bool;

fn serves(step: &Action<Branch>, label: Label) -> bool {
    matches!(*step, Action::Serve { request, .. } if request == label)
}

const RECOVERIES: [(&str, Taken); 8] = [
    ("pins-read-back", |_, _, effect| effect.answer == Some(Answer::PinsExist)),
    ("rewrite-read-back", |_, _, effect| effect.answer == Some(Answer::PinsMoved)),
    ("repair-applied", |_, step, effect| {
        serves(step, Label::Repair) && effect.answer == Some(Answer::Done)
    }),
    ("lease-skipped", |_, step, _| {
        matches!(step, Action::Serve { hitch: Some(Hitch::Lenient), .. })
    }),
    ("late-request-fenced", |_, step, effect| {
        matches!((step, &effect.answer), (Action::ServeLate { .. }, Some(Answer::Stale(_))))
    }),
    ("locks-recovered", |before, step, _| {
        before.repository.locked
            && matches!(
                step,
                Action::Serve { request: Label::Publish | Label::Land | Label::Seal, .. }
            )
    }),
    ("litter-swept", |before, step, _| {
        !before.repository.locked && matches!(step, Action::Tidy {})
    }),
    ("second-request-refused", |_, step, effect| effect.refused && step.worker().is_none()),
];

impl Summary {
    pub(super) fn empty() -> Self {
        Self {
            faults: Fault::iter().map(|fault| (fault.into(), 0)).collect(),
            phases: PHASES
                .iter()
                .flat_map(|&(kind, phases)| phases.iter().map(move |&phase| ((kind, phase), 0)))
                .collect(),
            recoveries: RECOVERIES.iter().map(|&(name, _)| (name, 0)).collect(),
            sometimes: Sometimes::iter().map(|sometimes| (sometimes.into(), 0)).collect(),
            ..Self::default()
        }
    }

    /// Counts a step that the engine has really taken.
    pub(crate) fn count_step(
        &mut self,
        before: &World,
        after: &World,
        step: &Action<Branch>,
        effect: &Effect,
    ) {
        self.steps += 1;
        if let Some(fault) = step.fault() {
            *self.faults.entry(fault.into()).or_default() += 1;
        }
        if let Some(job) = effect.job.filter(|_| serves(step, Label::Write) && !effect.refused) {
            let row: &Job<Commit> = &after.job(job).record.row;
            *self.phases.entry((row.kind(), row.phase())).or_default() += 1;
        }
        for (name, _) in RECOVERIES.iter().filter(|(_, taken)| taken(before, step, effect)) {
            *self.recoveries.entry(name).or_default() += 1;
        }
    }

    pub(super) fn count_run(&mut self, findings: Findings, digest: u64) {
        (self.runs, self.digest) = (1, digest);
        self.sometimes.extend(findings.seen().map(|sometimes| (sometimes.into(), 1)));
    }

    /// Adds another summary. Digests are summed, so shards add up to the whole range's.
    pub(super) fn add(&mut self, other: Self) {
        fn merge<K: Ord>(into: &mut BTreeMap<K, u64>, from: BTreeMap<K, u64>) {
            from.into_iter().for_each(|(key, count)| *into.entry(key).or_default() += count);
        }
        self.runs += other.runs;
        self.steps += other.steps;
        self.digest = self.digest.wrapping_add(other.digest);
        merge(&mut self.faults, other.faults);
        merge(&mut self.phases, other.phases);
        merge(&mut self.recoveries, other.recoveries);
        merge(&mut self.sometimes, other.sometimes);
        self.failures.extend(other.failures);
    }
}
