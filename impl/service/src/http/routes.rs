//! The routes of the JSON API, and their queries.

use hyper::Uri;
use hyper::body::Bytes;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use stackwright_node::{EntryId, EntryState, JobId};
use stackwright_store::Search;

use super::input;
use super::reply::Problem;
use crate::view::trends::Span;

const USUAL_PAGE: usize = 100;
const MAX_PAGE: usize = 1000;
const MAX_WORDS: usize = 8;
const MAX_SEARCH: usize = 1000;

pub(super) enum Route {
    /// Asks about the request's own token.
    Token,
    Read(Read),
    /// Needs a token.
    Change(Change),
}

pub(super) enum Read {
    Health,
    Metrics,
    Status,
    Overview,
    Queue {
        base: String,
        offset: usize,
        limit: usize,
    },
    Trends(Trends),
    Entries(Search, Option<EntryState>),
    Entry(EntryId),
    Jobs(Search, Option<String>, Option<bool>),
    Job(JobId),
    Log(JobId),
    CheckLog(JobId, usize),
    /// The only read that asks a hosted forge.
    CheckReports(JobId, usize),
}

pub(super) enum Change {
    Queue,
    Remove,
    Prioritize,
    Pause(bool),
    Retry,
    Restack,
    Merge,
    Cancel(JobId),
}

pub(super) enum Call {
    Read(Read),
    Change { change: Change, requester: String, body: Bytes },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Trends {
    pub(super) base: Option<String>,
    #[serde(default)]
    pub(super) span: Span,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Queue {
    base: String,
    #[serde(default)]
    offset: usize,
    limit: Option<usize>,
}

/// The query of a list of entries or jobs.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct List {
    before: Option<u64>,
    limit: Option<usize>,
    base: Option<String>,
    #[serde(default)]
    q: String,
    state: Option<EntryState>,
    kind: Option<String>,
    ended: Option<bool>,
}

fn query<T: DeserializeOwned>(uri: &Uri) -> Result<T, Problem> {
    match uri.query().unwrap_or_default() {
        text if text.contains("%00") => Err(Problem::bad_request("a query cannot hold a NUL")),
        text => input::decode(serde_urlencoded::Deserializer::new(form_urlencoded::parse(
            text.as_bytes(),
        ))),
    }
}

fn page(limit: Option<usize>) -> Result<usize, Problem> {
    match limit.unwrap_or(USUAL_PAGE) {
        limit @ 1..=MAX_PAGE => Ok(limit),
        _ => Err(Problem::bad_request(format!("`limit` must be between 1 and {MAX_PAGE}"))),
    }
}

impl List {
    fn search(&self) -> Result<Search, Problem> {
        let words = Vec::from_iter(self.q.split_whitespace().map(str::to_owned));
        if words.len() > MAX_WORDS || self.q.len() > MAX_SEARCH {
            let limits = format!("a search has at most {MAX_WORDS} words and {MAX_SEARCH} bytes");
            return Err(Problem::bad_request(limits));
        }
        Ok(Search { before: self.before, limit: page(self.limit)?, base: self.base.clone(), words })
    }

    fn of_entries(self) -> Result<Read, Problem> {
        if self.kind.is_some() || self.ended.is_some() {
            return Err(Problem::bad_request("entries have a `state`, and no `kind` or `ended`"));
        }
        Ok(Read::Entries(self.search()?, self.state))
    }

    fn of_jobs(self) -> Result<Read, Problem> {
        match (self.state, self.kind.as_deref()) {
            (Some(_), _) => Err(Problem::bad_request("jobs are found by `ended`, not by `state`")),
            (None, None | Some("batch" | "restack" | "merge")) => {
                Ok(Read::Jobs(self.search()?, self.kind, self.ended))
            }
            (None, Some(_)) => Err(Problem::bad_request("`kind` is `batch`, `restack` or `merge`")),
        }
    }
}

fn number<T: std::str::FromStr>(text: &str, what: &str) -> Result<T, Problem> {
    text.parse().map_err(|_| Problem::not_found(format!("no such {what}")))
}

impl Route {
    pub(super) fn of(method: &str, uri: &Uri) -> Result<Self, Problem> {
        let segments: Vec<_> = uri.path().split('/').skip(1).collect();
        let route = match segments.as_slice() {
            ["healthz"] => Self::Read(Read::Health),
            ["metrics"] => Self::Read(Read::Metrics),
            ["api", "v1", rest @ ..] => Self::of_api(rest, uri)?,
            _ => return Err(Problem::not_found("no such route")),
        };
        let wanted = match route {
            Self::Token | Self::Read(_) => "GET",
            Self::Change(_) => "POST",
        };
        (method == wanted).then_some(route).ok_or_else(|| Problem::wrong_method(wanted))
    }

    fn of_api(segments: &[&str], uri: &Uri) -> Result<Self, Problem> {
        let job = |id| number(id, "job").map(JobId);
        Ok(match segments {
            ["token"] => Self::Token,
            ["status"] => Self::Read(Read::Status),
            ["overview"] => Self::Read(Read::Overview),
            ["trends"] => Self::Read(Read::Trends(query(uri)?)),
            ["queue"] => {
                let Queue { base, offset, limit } = query(uri)?;
                Self::Read(Read::Queue { base, offset, limit: page(limit)? })
            }
            ["entries"] => Self::Read(query::<List>(uri)?.of_entries()?),
            ["entries", id] => Self::Read(Read::Entry(EntryId(number(id, "entry")?))),
            ["jobs"] => Self::Read(query::<List>(uri)?.of_jobs()?),
            ["jobs", id] => Self::Read(Read::Job(job(id)?)),
            ["jobs", id, "log"] => Self::Read(Read::Log(job(id)?)),
            ["jobs", id, "checks", check, "log"] => {
                Self::Read(Read::CheckLog(job(id)?, number(check, "check")?))
            }
            ["jobs", id, "checks", check, "reports"] => {
                Self::Read(Read::CheckReports(job(id)?, number(check, "check")?))
            }
            ["jobs", id, "cancel"] => Self::Change(Change::Cancel(job(id)?)),
            ["queue", "add"] => Self::Change(Change::Queue),
            ["queue", "remove"] => Self::Change(Change::Remove),
            ["queue", "priority"] => Self::Change(Change::Prioritize),
            ["queue", "pause"] => Self::Change(Change::Pause(true)),
            ["queue", "unpause"] => Self::Change(Change::Pause(false)),
            ["queue", "retry"] => Self::Change(Change::Retry),
            ["restack"] => Self::Change(Change::Restack),
            ["merge"] => Self::Change(Change::Merge),
            _ => return Err(Problem::not_found("no such route")),
        })
    }
}
