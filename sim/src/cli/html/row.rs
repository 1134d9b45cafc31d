//! A job's row as named lines of text, with commits and branches under their names.

use serde_json::{Value, json};
use stackwright_model::Commit;
use stackwright_model::internals::{ModelJob, Narrator};

/// The fields that hold a place in the job's plan.
const POSITIONS: [&str; 2] = ["position", "through"];

/// The fields that are the same for every job of a trace.
const SETTINGS: [&str; 3] = ["host", "check_deadline", "settings"];

pub(super) struct Wording<'a, 'b> {
    pub(super) narrator: &'a mut Narrator<'b>,
    /// The job's branches.
    pub(super) plan: &'a [String],
}

impl Wording<'_, '_> {
    pub(super) fn lines(&mut self, job: &ModelJob) -> Vec<(String, Value)> {
        let row = &*job.record.row;
        let mut lines =
            vec![("state".into(), row.state().name().into()), ("phase".into(), row.phase().into())];
        lines.extend(job.cancelled.then(|| ("cancelled".into(), "yes".into())));
        for (round, outcome) in &job.refs.outcomes {
            let name =
                if *round == 0 { "outcome ref".into() } else { format!("outcome ref {round}") };
            lines.push((name, json!(outcome.mark)));
        }
        let row = json!(row);
        for (name, value) in row[job.record.row.kind()].as_object().into_iter().flatten() {
            match value {
                Value::Object(phase) if name == "phase" => {
                    phase.values().for_each(|held| self.flatten("", held, &mut lines));
                }
                _ if name == "phase" || SETTINGS.contains(&name.as_str()) => {}
                _ => self.flatten(name, value, &mut lines),
            }
        }
        lines
    }

    fn flatten(&mut self, path: &str, value: &Value, lines: &mut Vec<(String, Value)>) {
        match value {
            Value::Null => {}
            Value::String(text) if Commit::from_token(text).is_some_and(Commit::is_marker) => {}
            Value::Object(fields) => {
                for (name, value) in fields {
                    self.flatten(format!("{path} {name}").trim_start(), value, lines);
                }
            }
            // A phase that holds several things without names, of which one may be a bare reason.
            Value::Array(held) if path.is_empty() => {
                held.iter().for_each(|one| self.flatten("", one, lines));
            }
            _ => {
                let name = if path.is_empty() { "reason" } else { path };
                let field = name.rsplit(' ').next().unwrap_or(name);
                lines.push((name.replace('_', " "), self.text(field, value).into()));
            }
        }
    }

    fn text(&mut self, field: &str, value: &Value) -> String {
        match value {
            Value::Null => "none".into(),
            Value::Bool(holds) => if *holds { "yes" } else { "no" }.into(),
            Value::Number(number) => {
                let position = number.as_u64().filter(|_| POSITIONS.contains(&field));
                let branch = position.and_then(|position| self.plan.get(position as usize));
                branch.cloned().unwrap_or_else(|| number.to_string())
            }
            Value::String(text) => match Commit::from_token(text) {
                Some(commit) if !commit.is_marker() => self.narrator.commit(commit),
                _ => text.clone(),
            },
            Value::Array(items) => {
                let separator = if items.iter().any(Value::is_object) { "\n" } else { ", " };
                items.iter().map(|item| self.text("", item)).collect::<Vec<_>>().join(separator)
            }
            Value::Object(fields) => {
                let fields =
                    fields.iter().map(|(name, value)| format!("{name} {}", self.text(name, value)));
                fields.collect::<Vec<_>>().join(", ")
            }
        }
    }
}
