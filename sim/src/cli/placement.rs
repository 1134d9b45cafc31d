//! Says which of a trace's faults the hardened design was put through.

use serde_json::{Value, json};
use stackwright_model::{Action, Adapted, Obstacle, TraceError};

fn unplaced(adapted: &Adapted) -> impl Iterator<Item = (usize, &Action, &Obstacle)> {
    adapted.unplaced.iter().map(|(number, step)| (*number, step, &adapted.obstacles[number]))
}

fn reason(obstacle: &Obstacle) -> &str {
    match obstacle {
        Obstacle::RuledOut(reason) | Obstacle::Mistake(reason) => reason,
    }
}

/// Fails at the first step that cannot happen in the trace's own design either.
pub(super) fn refuse_mistakes(adapted: &Adapted) -> Result<(), TraceError> {
    unplaced(adapted).try_for_each(|(number, step, obstacle)| match obstacle {
        Obstacle::RuledOut(_) => Ok(()),
        Obstacle::Mistake(reason) => {
            Err(TraceError::Step { number, step: json!(step).to_string(), reason: reason.clone() })
        }
    })
}

/// Such as `2 of 3`.
pub(super) fn tally(adapted: &Adapted) -> String {
    format!("{} of {}", adapted.placed, adapted.faults)
}

/// A line for each step that was left out.
pub(super) fn left_out(adapted: &Adapted) -> impl Iterator<Item = String> {
    unplaced(adapted).map(|(number, step, obstacle)| {
        let (step, reason) = (json!(step), reason(obstacle));
        format!("The hardened design rules out step {number}, {step}: {reason}.\n")
    })
}

/// Adds `faults`, `placed` and `unplaced` to an object.
pub(super) fn add_keys(object: &mut Value, adapted: Option<&Adapted>) {
    let steps = adapted.into_iter().flat_map(unplaced).map(|(number, step, obstacle)| {
        json!({ "step": number, "action": step, "reason": reason(obstacle) })
    });
    object["unplaced"] = steps.collect();
    object["faults"] = json!(adapted.map(|adapted| adapted.faults));
    object["placed"] = json!(adapted.map(|adapted| adapted.placed));
}
