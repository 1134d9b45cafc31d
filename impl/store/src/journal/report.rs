//! A report: the journals of some jobs, by default with nothing in them but their shape.

use std::collections::HashMap;
use std::fmt;
use std::hash::Hash;

use serde::Deserialize;
use serde_json::{Value, json};
use stackwright_core::Millis;
use stackwright_node::{CommitId, JobId, StoredJob};

use super::{Happening, JournalEvent, PassId, rows};
use crate::sql::Access;
use crate::{SqlStore, StoreError, jobs};

/// The format's version.
const VERSION: u32 = 1;

/// How much a report gives away.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Disclosure {
    /// Nothing that could tell whose repository it is about.
    #[default]
    Anonymous,
    /// Branches' names, commit ids, jobs' numbers, times, refusals and the paths in conflicts.
    Real,
}

/// A report, which displays as its file, with one event to a line.
#[derive(Clone, Debug)]
pub struct Report {
    header: Vec<(&'static str, Value)>,
    events: Vec<Value>,
}

impl Report {
    /// The most jobs that `stackwright-sim` reads in one.
    pub const MAX_JOBS: usize = 100;

    /// The same as one JSON value.
    pub fn into_json(self) -> Value {
        self.header.into_iter().chain([("events", self.events.into())]).collect()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{{")?;
        self.header.iter().try_for_each(|(key, value)| writeln!(f, "  \"{key}\": {value},"))?;
        let lines = Vec::from_iter(self.events.iter().map(|event| format!("    {event}")));
        writeln!(f, "  \"events\": [\n{}\n  ]\n}}", lines.join(",\n"))
    }
}

impl SqlStore {
    /// The report of these jobs, or else the first of them that does not exist.
    pub fn report(
        &self,
        ids: &[JobId],
        disclosure: Disclosure,
    ) -> Result<Result<Report, JobId>, StoreError> {
        let mut ids = ids.to_vec();
        ids.sort_unstable();
        ids.dedup();
        self.transact(Access::Read, |sql| {
            let (mut stored, mut events) = (Vec::new(), Vec::new());
            for &id in &ids {
                let Some(job) = jobs::load(sql, id)? else { return Ok(Err(id)) };
                stored.push(job);
                events.extend(rows::numbered(sql, id)?.into_iter().map(|(at, it)| (at, id, it)));
            }
            events.sort_by_key(|&(place, ..)| place);
            let events = events.iter().map(|(_, job, event)| (*job, event));
            Ok(Ok(report(&stored, events, disclosure)))
        })
    }
}

fn report<'a>(
    jobs: &[StoredJob],
    events: impl Iterator<Item = (JobId, &'a JournalEvent)>,
    disclosure: Disclosure,
) -> Report {
    let start = jobs.iter().map(|job| job.spec.admitted).min().unwrap_or_default();
    let mut censor = Censor { disclosure, start, ..Censor::default() };
    let mut branches = Numbering::default();
    let are_apart = jobs.iter().any(|job| job.spec.remote != jobs[0].spec.remote);
    let plan = |job: &StoredJob| {
        let remote = job.spec.remote.as_ref().filter(|_| are_apart);
        let name = |name: &String| remote.map_or(name.clone(), |remote| format!("{remote}/{name}"));
        let numbers = job.spec.plan.branches().iter().map(|it| branches.of(name(it)) - 1);
        json!({ "job": censor.job(job.id.0), "branches": Vec::from_iter(numbers) })
    };
    let plans = Vec::from_iter(jobs.iter().map(plan));
    let show = |(job, event): (JobId, _)| {
        let mut shown = censor.event(event);
        if jobs.len() > 1 {
            shown["job"] = censor.job(job.0).into();
        }
        shown
    };
    let events = events.map(show).collect();

    let mut header = vec![
        ("stackwright-report", json!(VERSION)),
        ("release", json!(env!("CARGO_PKG_VERSION"))),
        ("branches", json!(branches.0.len())),
    ];
    if jobs.len() > 1 || disclosure == Disclosure::Real {
        header.push(("jobs", plans.into()));
    }
    if disclosure == Disclosure::Real {
        let (branches, commits) = (branches.in_order(), censor.commits.in_order());
        header.push(("real", json!({ "start": start, "branches": branches, "commits": commits })));
    }
    Report { header, events }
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

    fn in_order(self) -> Vec<T> {
        let mut things = Vec::from_iter(self.0);
        things.sort_by_key(|&(_, number)| number);
        things.into_iter().map(|(thing, _)| thing).collect()
    }
}

/// Takes out of events all that could tell whose repository they are about.
#[derive(Default)]
struct Censor {
    disclosure: Disclosure,
    start: Millis,
    jobs: Numbering<u64>,
    workers: Numbering<u64>,
    passes: Numbering<PassId>,
    commits: Numbering<CommitId>,
    rules: Numbering<u64>,
    entries: Numbering<u64>,
    /// Whether the string at each JSON pointer is free text.
    is_text: HashMap<String, bool>,
}

impl Censor {
    fn job(&mut self, id: u64) -> u64 {
        match self.disclosure {
            Disclosure::Anonymous => self.jobs.of(id) as u64,
            Disclosure::Real => id,
        }
    }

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
        let is_real = self.disclosure == Disclosure::Real;
        let mut part = |key: &str, value| self.value(whole, &format!("{pointer}/{key}"), value);
        match (value, value.as_u64(), field) {
            (Value::Array(_), _, "files") if !is_real => json!([]),
            (Value::Array(items), ..) => {
                items.iter().enumerate().map(|(at, item)| part(&at.to_string(), item)).collect()
            }
            (Value::Object(fields), ..) => {
                fields.iter().map(|(key, value)| (key.clone(), part(key, value))).collect()
            }
            (Value::String(_), ..) if self.is_text(whole, pointer) => {
                if is_real {
                    value.clone()
                } else {
                    "".into()
                }
            }
            (Value::String(_), ..) => match CommitId::deserialize(value) {
                // It stands for a branch that does not exist.
                Ok(CommitId::ZERO) => "#0".into(),
                Ok(commit) => format!("#{}", self.commits.of(commit)).into(),
                Err(_) => value.clone(),
            },
            (_, Some(time), "since" | "not_before") => time.saturating_sub(self.start).into(),
            (_, Some(job), "job") => self.job(job).into(),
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
