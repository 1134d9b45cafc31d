//! The file that `stackwright report` prints.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use stackwright_core::{Answer, Job, Millis, Record, Request};

use crate::trace::TraceError;

const VERSION: u32 = 1;

/// An event takes a step or two, and a trace's steps are limited.
const MAX_EVENTS: usize = 40_000;

/// A commit, as `#` and its number in order of appearance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(super) struct Id(u32);

impl TryFrom<String> for Id {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let number = text.strip_prefix('#').and_then(|number| number.parse().ok());
        number.map(Self).ok_or("a commit must be `#` and a number")
    }
}

impl From<Id> for String {
    fn from(id: Id) -> Self {
        format!("#{}", id.0)
    }
}

#[derive(Deserialize)]
pub(super) struct Report {
    /// How many the job has, its base included.
    pub(super) branches: u8,
    pub(super) events: Vec<Event>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Event {
    pub(super) at: Millis,
    pub(super) worker: Option<u32>,
    pub(super) pass: Option<u32>,
    pub(super) what: What,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum What {
    Admitted(Record<Job<Id>>),
    Cancelled,
    Read { version: u64, cancelled: bool },
    Sent(Request<Id>),
    Answered(Answer<Id>),
    Wrote { version: u64, record: Record<Job<Id>>, won: bool },
    Thinned(String),
}

impl Report {
    pub(super) fn parse(text: &str) -> Result<Option<Self>, TraceError> {
        #[derive(Deserialize)]
        struct Header {
            #[serde(rename = "stackwright-report")]
            version: serde_json::Value,
            #[serde(rename = "stackwright-trace")]
            trace: Option<IgnoredAny>,
        }

        let text = text.trim_start_matches('\u{feff}');
        // Whatever else this is, reading it as a trace says what is wrong with it.
        let Ok(Header { version, trace: None }) = serde_json::from_str(text) else {
            return Ok(None);
        };
        if version != VERSION {
            return Err(TraceError::Untrue(format!(
                "it is a report in format version {version}, and this release reads version {VERSION}"
            )));
        }
        let report: Self = serde_json::from_str(text)?;
        if report.events.len() > MAX_EVENTS {
            return Err(TraceError::Untrue(format!(
                "it has {} events, and the limit is {MAX_EVENTS}",
                report.events.len()
            )));
        }
        Ok(Some(report))
    }
}
