//! The file that `stackwright report` prints.

use std::collections::BTreeSet;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stackwright_core::{Answer, Job, MAX_BATCH, MAX_LAYERS, Millis, Position, Record, Request};

use crate::trace::TraceError;

const VERSION: u32 = 1;
const MAX_EVENTS: usize = 40_000;
const MAX_JOBS: usize = 100;
/// Each stand-in commit has a file for each branch.
const MAX_BRANCHES: usize = 1_000;
/// Ancestry takes a bit for each pair.
pub(super) const MAX_COMMITS: u32 = 10_000;

/// A commit, as `#` and its number in order of appearance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Id(pub(super) u32);

impl Id {
    /// What a row has for the tip of a branch that does not exist: git's id of zeros.
    pub(super) const ABSENT: Self = Self(0);

    pub(super) fn present(self) -> Option<Self> {
        (self != Self::ABSENT).then_some(self)
    }
}

impl TryFrom<String> for Id {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let number = text.strip_prefix('#').and_then(|number| number.parse().ok());
        let number = number.filter(|number| *number <= MAX_COMMITS);
        number.map(Self).ok_or("a commit must be `#` and a number up to 10,000")
    }
}

impl From<Id> for String {
    fn from(id: Id) -> Self {
        format!("#{}", id.0)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct File {
    #[serde(rename = "stackwright-report")]
    version: u32,
    #[serde(default)]
    release: String,
    /// How many its jobs have between them.
    pub(super) branches: usize,
    #[serde(default)]
    pub(super) jobs: Vec<Plan>,
    /// What an anonymous report leaves out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) real: Option<Real>,
    pub(super) events: Vec<Event>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Plan {
    pub(super) job: u64,
    /// The report's number for the branch at each position.
    pub(super) branches: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Real {
    /// The time from which the others count.
    pub(super) start: Millis,
    pub(super) branches: Vec<String>,
    pub(super) commits: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Event {
    pub(super) at: Millis,
    #[serde(skip_serializing_if = "Option::is_none")]
    job: Option<u64>,
    /// The place of that job in `jobs`.
    #[serde(skip)]
    pub(super) of: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) worker: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) pass: Option<u32>,
    pub(super) what: What,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum What {
    Admitted(Record<Job<Id>>),
    Upgraded(Record<Job<Id>>),
    Withdrawn(Position),
    Cancelled,
    Read { version: u64, cancelled: bool },
    Sent(Request<Id>),
    Answered(Answer<Id>),
    Wrote { version: u64, record: Record<Job<Id>>, won: bool },
    Thinned(Thinning),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Thinning {
    Polls,
    Retries,
}

fn require(holds: bool, problem: impl FnOnce() -> String) -> Result<(), TraceError> {
    if holds { Ok(()) } else { Err(TraceError::Untrue(problem())) }
}

impl File {
    /// `None` if the text does not say that it is a report.
    pub(super) fn parse(text: &str) -> Result<Option<Self>, TraceError> {
        #[derive(Deserialize)]
        struct Header {
            #[serde(rename = "stackwright-report")]
            version: Value,
            #[serde(rename = "stackwright-trace")]
            trace: Option<IgnoredAny>,
        }

        let text = text.trim_start_matches('\u{feff}');
        // Whatever else this is, reading it as a trace says what is wrong with it.
        let Ok(Header { version, trace: None }) = serde_json::from_str(text) else {
            return Ok(None);
        };
        require(version == VERSION, || {
            format!(
                "it is a report in format version {version}, and this release reads version {VERSION}"
            )
        })?;
        let mut file: Self = serde_json::from_str(text)?;
        file.check_header()?;
        file.check_events()?;
        Ok(Some(file))
    }

    /// Keeps so many events, and the jobs that they admit.
    pub(super) fn truncate(&mut self, events: usize) {
        self.events.truncate(events.max(1));
        let kept = Vec::from_iter(BTreeSet::from_iter(self.events.iter().map(|event| event.of)));
        self.jobs = kept.iter().map(|&job| self.jobs[job].clone()).collect();
        self.events
            .iter_mut()
            .for_each(|event| event.of = kept.partition_point(|&job| job < event.of));
    }

    fn check_header(&mut self) -> Result<(), TraceError> {
        for (count, limit, things) in
            [(self.events.len(), MAX_EVENTS, "events"), (self.jobs.len(), MAX_JOBS, "jobs")]
        {
            require(count <= limit, || {
                format!("it has {count} {things}, and the limit is {limit}")
            })?;
        }
        let limit = if self.jobs.is_empty() { MAX_BATCH + 1 } else { MAX_BRANCHES };
        require((2..=limit).contains(&self.branches), || {
            format!("`branches` must be from 2 to {limit}")
        })?;
        if self.jobs.is_empty() {
            self.jobs.push(Plan { job: 1, branches: (0..self.branches).collect() });
        }
        for Plan { job, branches } in &self.jobs {
            let known = BTreeSet::from_iter(branches.iter().filter(|&&it| it < self.branches));
            require(known.len() == branches.len() && known.len() > 1, || {
                format!("job {job} must have two or more of the report's branches, each once")
            })?;
        }
        let Some(Real { start, branches, commits }) = &self.real else { return Ok(()) };
        let names = branches.iter().filter(|name| !name.contains(char::is_control));
        require(
            branches.len() == self.branches && BTreeSet::from_iter(names).len() == self.branches,
            || "`real` must give each branch a name of its own".into(),
        )?;
        let is_id = |id: &String| id.len() == 40 && id.bytes().all(|it| it.is_ascii_hexdigit());
        require(commits.iter().all(is_id) && *start < 1 << 47, || {
            "`real` must have commit ids of 40 hexadecimal digits, and a start in milliseconds"
                .into()
        })
    }

    fn check_events(&mut self) -> Result<(), TraceError> {
        let mut kinds = vec![None; self.jobs.len()];
        require(!self.events.is_empty(), || "event 1 must be the job's admission".into())?;
        for (number, event) in (1..).zip(&mut self.events) {
            let malformed = |problem: &str| TraceError::Untrue(format!("event {number} {problem}"));
            let only = (self.jobs.len() == 1).then(|| self.jobs[0].job);
            let job = self.jobs.iter().position(|plan| Some(plan.job) == event.job.or(only));
            event.of = job.ok_or_else(|| malformed("must name one of the report's jobs"))?;
            let branches = self.jobs[event.of].branches.len();
            match (&event.what, kinds[event.of]) {
                (What::Admitted(Record { row, .. }), None) => {
                    let limit = if matches!(row, Job::Batch(_)) { MAX_BATCH } else { MAX_LAYERS };
                    if branches > limit + 1 {
                        return Err(malformed(&format!("admits over {limit} branches")));
                    }
                    kinds[event.of] = Some(row.kind());
                }
                (_, None) => return Err(malformed("must be the job's admission")),
                (What::Admitted(_), _) => {
                    return Err(malformed("admits a job for the second time"));
                }
                (What::Upgraded(record) | What::Wrote { record, .. }, Some(kind))
                    if record.row.kind() != kind =>
                {
                    return Err(malformed("changes the kind of its job"));
                }
                _ => {}
            }
            if let Some(field) = misfit(["", ""], &json!(event.what), branches as u64) {
                return Err(malformed(&format!("has a `{field}` that is out of range")));
            }
        }
        require(!kinds.contains(&None), || "one of its jobs has no admission".into())
    }
}

/// The first field with a value that no job with so many branches has. The core and the judge take
/// the others for granted. `path` is the names of the value's field and of the one around that.
fn misfit<'a>(path: [&'a str; 2], value: &'a Value, branches: u64) -> Option<&'a str> {
    let [outer, field] = path;
    let fits = match (value, field) {
        (Value::Object(fields), _) => {
            return fields.iter().find_map(|(name, value)| misfit([field, name], value, branches));
        }
        (Value::Array(items), "tips" | "old" | "new") if items.len() as u64 != branches => false,
        (Value::Array(items), "heads") if items.len() as u64 != branches - 1 => false,
        (Value::Array(items), _)
            if field != "reports"
                && field != "files"
                && field != "starts"
                && items.len() > MAX_BATCH + 1 =>
        {
            false
        }
        (Value::Array(items), _) => {
            return items.iter().find_map(|item| misfit(path, item, branches));
        }
        (Value::Number(number), _) => {
            let range = match (outer, field) {
                ("members" | "pin_diffs" | "reconcile", "position")
                | (_, "through" | "ejected" | "settle" | "withdrawn") => 1..branches,
                (_, "position" | "branches" | "clashing" | "missing" | "rewritten" | "planned") => {
                    0..branches
                }
                (_, "rescues") => 0..2 * MAX_BATCH as u64 + 1,
                // Judging a commit takes time for each required check.
                (_, "required") => 0..1_001,
                (_, "round" | "reruns" | "attempt" | "red_attempt") => 0..1 << 31,
                (_, "since" | "version") => 0..1 << 62,
                _ => return None,
            };
            number.as_u64().is_some_and(|number| range.contains(&number))
        }
        _ => true,
    };
    (!fits).then_some(field)
}
