//! A job's row as a card, with commits and branches under their names.

use serde::Serialize;
use serde_json::{Value, json};
use stackwright_core::{Commit, Job};

use super::Card;

/// The fields that hold a place in the job's plan. So does every number in a list.
const POSITIONS: [&str; 4] = ["position", "through", "failed", "missing_branch"];

/// The fields that hold the length of a prefix, which is the place of its last member.
const PREFIXES: [&str; 3] = ["green", "red", "members"];

/// The fields that are the same for every job of a run, or mean something only to the store.
const LEFT_OUT: [&str; 7] =
    ["host", "check_deadline", "settings", "rules", "newest_entry", "armed", "ticket"];

impl Card {
    /// The card of a job with these branches. `commit` names the text that is a commit's id.
    pub fn of_job<C: Commit + Serialize>(
        number: u64,
        plan: &[String],
        row: &Job<C>,
        is_cancelled: bool,
        commit: &mut dyn FnMut(&str) -> Option<String>,
    ) -> Self {
        let mut wording = Wording { commit, plan, facts: Vec::new() };
        wording.facts.push(("state".into(), row.state().name().into()));
        wording.facts.push(("phase".into(), row.phase().into()));
        wording.facts.extend(is_cancelled.then(|| ("cancelled".into(), "yes".into())));
        for (name, value) in json!(row)[row.kind()].as_object().into_iter().flatten() {
            match value {
                Value::Object(phase) if name == "phase" => {
                    phase.values().for_each(|held| wording.flatten("", held));
                }
                _ if name == "phase" => {}
                _ => wording.flatten(name, value),
            }
        }
        let heads = match &plan[1..] {
            [first, rest @ ..] if rest.len() > 3 => format!("{first} and {} more", rest.len()),
            heads => heads.join(", "),
        };
        let ending = if row.has_ended() { format!(", {}", row.state()) } else { String::new() };
        Self {
            title: format!("Job {number}: {}", row.kind()),
            about: format!("{heads} on {}{ending}", plan[0]),
            has_ended: row.has_ended(),
            facts: wording.facts,
        }
    }
}

struct Wording<'a> {
    commit: &'a mut dyn FnMut(&str) -> Option<String>,
    plan: &'a [String],
    facts: Vec<(String, String)>,
}

impl Wording<'_> {
    fn flatten(&mut self, path: &str, value: &Value) {
        let field = path.rsplit(' ').next().unwrap_or(path);
        match value {
            _ if !is_shown(field, value) => {}
            Value::Object(fields) => {
                for (name, value) in fields {
                    self.flatten(format!("{path} {name}").trim_start(), value);
                }
            }
            // A phase that holds several things without names, of which one may be a bare reason.
            Value::Array(held) if path.is_empty() => {
                held.iter().for_each(|one| self.flatten("", one));
            }
            _ => {
                let name = if path.is_empty() { "reason" } else { path };
                let text = self.text(field, value);
                self.facts.push((name.replace('_', " "), text));
            }
        }
    }

    /// `field` is empty for an item of a list.
    fn text(&mut self, field: &str, value: &Value) -> String {
        match value {
            Value::Null => "none".into(),
            Value::Bool(holds) => if *holds { "yes" } else { "no" }.into(),
            Value::Number(number) => {
                let number = number.as_u64().unwrap_or_default();
                match self.plan.get(number as usize) {
                    Some(branch) if field.is_empty() || POSITIONS.contains(&field) => {
                        branch.clone()
                    }
                    Some(branch) if PREFIXES.contains(&field) => format!("through {branch}"),
                    // People count slots from 1.
                    _ if field == "number" => (number + 1).to_string(),
                    _ => number.to_string(),
                }
            }
            Value::String(text) => (self.commit)(text).unwrap_or_else(|| text.clone()),
            Value::Array(items) => {
                let is_flat = items.iter().all(|item| !item.is_object() && !item.is_array());
                let mut items: Vec<_> = items.iter().map(|item| self.text("", item)).collect();
                if field == "ranges" {
                    let ranges = items.iter_mut().zip(&self.plan[1..]);
                    ranges.for_each(|(range, branch)| *range = format!("{branch}: {range}"));
                }
                items.join(if is_flat || field.is_empty() { ", " } else { "\n" })
            }
            Value::Object(fields) => {
                let (mut branch, mut parts) = (String::new(), Vec::new());
                for (name, value) in fields.iter().filter(|(name, value)| is_shown(name, value)) {
                    let (words, text) = (name.replace('_', " "), self.text(name, value));
                    match value {
                        _ if name == "position" => branch = format!("{text}: "),
                        Value::Bool(_) => parts.push(words),
                        _ => parts.push(format!("{words} {text}")),
                    }
                }
                branch + &parts.join(", ")
            }
        }
    }
}

/// A flag is shown once it is set, and a count once it has begun.
fn is_shown(field: &str, value: &Value) -> bool {
    let is_unused = *value == 0 && ["rescues", "reruns", "round"].contains(&field);
    let is_empty = value.is_null() || value.as_array().is_some_and(Vec::is_empty);
    !(is_empty || *value == false || is_unused || LEFT_OUT.contains(&field))
}
