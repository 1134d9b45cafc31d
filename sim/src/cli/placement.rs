//! Fits a trace to a design, and says which of its faults that design was put through.

use serde_json::{Value, json};
use stackwright_model::{Action, Adapted, Design, Obstacle, Trace, TraceError};

use super::design::DesignArgs;

/// The trace as it goes under the design that the flags name, or filled in if it is short. `None`
/// if it is to be taken as it is.
pub(super) fn fit(
    trace: &Trace,
    fixed: bool,
    design: &DesignArgs,
) -> Result<Option<Adapted>, TraceError> {
    let adapted = match fixed || design.is_given() {
        true => trace.adapted_to(&Design::flawed(design.flaws()))?,
        false if trace.is_short() => trace.filled()?,
        false => return Ok(None),
    };
    refuse_mistakes(&adapted)?;
    Ok(Some(adapted))
}

fn unplaced(adapted: &Adapted) -> impl Iterator<Item = (usize, &Action, &Obstacle)> {
    adapted.unplaced.iter().map(|(number, step)| (*number, step, &adapted.obstacles[number]))
}

fn reason(obstacle: &Obstacle) -> &str {
    match obstacle {
        Obstacle::RuledOut(reason) | Obstacle::Mistake(reason) => reason,
    }
}

/// Fails at the first step that cannot happen in the trace's own design either.
fn refuse_mistakes(adapted: &Adapted) -> Result<(), TraceError> {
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
    let design = if adapted.trace.flaws.is_empty() { "The hardened design" } else { "This design" };
    unplaced(adapted).map(move |(number, step, obstacle)| {
        let (step, reason) = (json!(step), reason(obstacle));
        format!("{design} rules out step {number}, {step}: {reason}.\n")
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
