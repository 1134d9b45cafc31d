//! `stackwright report`: a job's history with nothing in it but its shape.

use std::collections::HashMap;
use std::hash::Hash;

use clap::Args;
use serde::Deserialize;
use serde_json::{Value, json};
use stackwright_core::Millis;
use stackwright_node::{CommitId, JobId, Store};
use stackwright_store::{Happening, JournalEvent, PassId};

use crate::arguments::Globals;
use crate::error::{Error, Result};
use crate::output::Output;
use crate::repository::Repository;

/// The format's version.
const VERSION: u32 = 1;

#[derive(Args)]
pub(crate) struct Report {
    /// The job's number, as `stackwright jobs` shows it
    job: u64,
}

impl Report {
    pub(crate) async fn run(self, globals: &Globals) -> Result<Output> {
        let id = JobId(self.job);
        let store = Repository::open(globals)?.existing_store()?;
        let store = store.ok_or_else(|| Error::unknown_job(id))?;
        let job = store.load(id).await?.ok_or_else(|| Error::unknown_job(id))?;
        let mut censor = Censor { start: job.spec.admitted, ..Censor::default() };
        let events: Vec<_> = store.journal(id)?.iter().map(|event| censor.event(event)).collect();

        let (release, branches) = (env!("CARGO_PKG_VERSION"), job.spec.plan.branches().len());
        let lines: Vec<_> = events.iter().map(|event| format!("    {event}")).collect();
        let text = format!(
            "{{\n  \"stackwright-report\": {VERSION},\n  \"release\": \"{release}\",\n  \
             \"branches\": {branches},\n  \"events\": [\n{}\n  ]\n}}\n",
            lines.join(",\n")
        );
        let json = json!({
            "stackwright-report": VERSION, "release": release, "branches": branches, "events": events
        });
        Ok(Output { text, json })
    }
}

/// Numbers things from 1, in order of appearance.
struct Numbering<T>(HashMap<T, usize>);

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T: Eq + Hash> Numbering<T> {
    fn of(&mut self, thing: T) -> usize {
        let next = self.0.len() + 1;
        *self.0.entry(thing).or_insert(next)
    }
}

/// Takes out of events all that could tell whose repository they are about.
#[derive(Default)]
struct Censor {
    start: Millis,
    workers: Numbering<u64>,
    passes: Numbering<PassId>,
    commits: Numbering<CommitId>,
    rules: Numbering<u64>,
    entries: Numbering<u64>,
    /// Whether the string at each JSON pointer is free text.
    is_text: HashMap<String, bool>,
}

impl Censor {
    fn event(&mut self, event: &JournalEvent) -> Value {
        let whole = json!(event.what);
        let what = self.value(&whole, "", &whole);
        let mut shown = json!({ "at": event.at.saturating_sub(self.start), "what": what });
        if let Some(pass) = event.pass {
            shown["worker"] = self.workers.of(pass.worker).into();
            shown["pass"] = self.passes.of(pass).into();
        }
        shown
    }

    /// `value` is the part of the `whole` event that `pointer` leads to.
    fn value(&mut self, whole: &Value, pointer: &str, value: &Value) -> Value {
        let field = pointer.rsplit('/').next().unwrap_or_default();
        let mut part = |key: &str, value| self.value(whole, &format!("{pointer}/{key}"), value);
        match (value, value.as_u64(), field) {
            (Value::Array(_), _, "files") => json!([]),
            (Value::Array(items), ..) => {
                items.iter().enumerate().map(|(at, item)| part(&at.to_string(), item)).collect()
            }
            (Value::Object(fields), ..) => {
                fields.iter().map(|(key, value)| (key.clone(), part(key, value))).collect()
            }
            (Value::String(_), ..) if self.is_text(whole, pointer) => "".into(),
            (Value::String(_), ..) => match CommitId::deserialize(value) {
                Ok(commit) => format!("#{}", self.commits.of(commit)).into(),
                Err(_) => value.clone(),
            },
            (_, Some(time), "since" | "not_before") => time.saturating_sub(self.start).into(),
            (_, Some(rules), "rules") => self.rules.of(rules).into(),
            (_, Some(entry), "newest_entry") => self.entries.of(entry).into(),
            _ => value.clone(),
        }
    }

    /// A string that may be anything is somebody's text, unlike a commit id or one of our own
    /// words. Asking the type keeps out a field that is added to it later, too.
    fn is_text(&mut self, whole: &Value, pointer: &str) -> bool {
        *self.is_text.entry(pointer.into()).or_insert_with(|| {
            let mut altered = whole.clone();
            if let Some(string) = altered.pointer_mut(pointer) {
                *string = "any text".into();
            }
            Happening::deserialize(altered).is_ok()
        })
    }
}
