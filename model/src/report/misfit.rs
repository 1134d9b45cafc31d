//! Says how an event differs from what the model does there.

use serde_json::Value;

use super::likeness::{NUMBERED, UNFOLLOWED, UNNAMED};

/// How much of a value an error quotes, in characters.
const QUOTED: usize = 600;

/// Fields that are compared only loosely, so they may differ where all is well.
const LOOSE: [&str; 4] = ["target", "attempt", "commit", "files"];

pub(super) fn quote(value: &Value) -> String {
    let text = value.to_string();
    match text.char_indices().nth(QUOTED) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

/// A line on the first part in which two values surely differ, unless that is the whole.
pub(super) fn first_difference(real: &Value, model: &Value) -> Option<String> {
    let (path, real, model) =
        find(String::new(), real, model).filter(|(path, ..)| !path.is_empty())?;
    Some(format!("at {path} the report has {}, and the model {}", quote(real), quote(model)))
}

fn find<'a>(
    path: String,
    real: &'a Value,
    model: &'a Value,
) -> Option<(String, &'a Value, &'a Value)> {
    match (real, model) {
        (Value::Object(ours), Value::Object(theirs)) if ours.keys().eq(theirs.keys()) => {
            let counts = |field: &str| {
                ![&UNFOLLOWED[..], &NUMBERED, &LOOSE].iter().any(|fields| fields.contains(&field))
            };
            let mut fields = ours.iter().filter(|(field, _)| counts(field));
            fields.find_map(|(field, real)| find(format!("{path}/{field}"), real, &model[field]))
        }
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
            let mut pairs = ours.iter().zip(theirs).enumerate();
            pairs.find_map(|(index, (real, model))| find(format!("{path}/{index}"), real, model))
        }
        _ => (real != model && *real != "" && *model != UNNAMED).then_some((path, real, model)),
    }
}
