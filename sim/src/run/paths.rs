//! The phases and recovery paths that a run in step with the model counts.

use stackwright_core::{Answer, Job};
use stackwright_model::internals::{Branch, Effect, World};
use stackwright_model::{Action, Commit, Fault, InjectedFault, Label, Sometimes};
use strum::IntoEnumIterator;

use super::Summary;

const PHASES: [(&str, &[&str]); 3] = [
    (
        "restack",
        &[
            "rewriting",
            "publishing",
            "sealing",
            "repairing",
            "closing",
            "following",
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
        matches!(step, Action::Serve { hitch: Some(InjectedFault::Lenient), .. })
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
    /// Every key, at 0.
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

    /// Counts a step that the worker has really taken.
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
}
