//! The routes of the JSON API, and what each does.

use hyper::body::Bytes;
use hyper::{StatusCode, Uri};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use stackwright_core::{Method, Plan};
use stackwright_node::{EntryId, JobId, PortError, Store, StoredJob};

use super::reply::{self, Problem, Reply};
use crate::serve::Shared;
use crate::{Refusal, Workshop, overview};

const MAX_PAGE: usize = 1000;
const MAX_BRANCHES: usize = 10_000;

pub(super) enum Route {
    Read(Read),
    /// Needs a token.
    Change(Change),
}

pub(super) enum Read {
    Health,
    Metrics,
    Overview,
    Entries(Page),
    Jobs(Page),
    Job(JobId),
    Log(JobId),
}

pub(super) enum Change {
    Queue,
    Remove,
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
pub(super) struct Page {
    before: Option<u64>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Branches {
    branches: Vec<String>,
    base: Option<String>,
}

/// A stack, given by its branches or by one of its pull requests.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Stack {
    trunk: Option<String>,
    #[serde(default)]
    layers: Vec<String>,
    pull: Option<u64>,
    through: Option<String>,
    method: Option<Method>,
}

impl Route {
    pub(super) fn of(method: &str, uri: &Uri) -> Result<Self, Problem> {
        let page = || {
            let query = uri.query().unwrap_or_default();
            serde_urlencoded::from_str::<Page>(query).map_err(Problem::bad_request)
        };
        let job = |id: &str| id.parse().map(JobId).map_err(|_| Problem::not_found("no such job"));
        let segments: Vec<_> = uri.path().split('/').skip(1).collect();
        let route = match segments.as_slice() {
            ["healthz"] => Self::Read(Read::Health),
            ["metrics"] => Self::Read(Read::Metrics),
            ["api", "v1", "overview"] => Self::Read(Read::Overview),
            ["api", "v1", "entries"] => Self::Read(Read::Entries(page()?)),
            ["api", "v1", "jobs"] => Self::Read(Read::Jobs(page()?)),
            ["api", "v1", "jobs", id] => Self::Read(Read::Job(job(id)?)),
            ["api", "v1", "jobs", id, "log"] => Self::Read(Read::Log(job(id)?)),
            ["api", "v1", "jobs", id, "cancel"] => Self::Change(Change::Cancel(job(id)?)),
            ["api", "v1", "queue", "add"] => Self::Change(Change::Queue),
            ["api", "v1", "queue", "remove"] => Self::Change(Change::Remove),
            ["api", "v1", "restack"] => Self::Change(Change::Restack),
            ["api", "v1", "merge"] => Self::Change(Change::Merge),
            _ => return Err(Problem::not_found("no such route")),
        };
        let wanted = match route {
            Self::Read(_) => "GET",
            Self::Change(_) => "POST",
        };
        (method == wanted).then_some(route).ok_or_else(|| Problem::wrong_method(wanted))
    }
}

impl Page {
    fn limit(&self) -> Result<usize, Problem> {
        match self.limit.unwrap_or(100) {
            limit @ 1..=MAX_PAGE => Ok(limit),
            _ => Err(Problem::bad_request(format!("`limit` must be between 1 and {MAX_PAGE}"))),
        }
    }
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Problem> {
    serde_json::from_slice(body).map_err(Problem::bad_request)
}

async fn load(workshop: &Workshop, id: JobId) -> Result<StoredJob, Problem> {
    let job = workshop.store().load(id).await?;
    job.ok_or_else(|| Problem::not_found(format!("there is no job {id}")))
}

pub(super) async fn answer(
    workshop: &Workshop,
    shared: &Shared,
    call: Call,
) -> Result<Reply, Problem> {
    match call {
        Call::Read(what) => read(workshop, shared, what).await,
        Call::Change { change: what, requester, body } => {
            let document = change(workshop, shared, what, &requester, &body).await?;
            Ok(reply::json(StatusCode::ACCEPTED, &document))
        }
    }
}

async fn read(workshop: &Workshop, shared: &Shared, what: Read) -> Result<Reply, Problem> {
    let store = workshop.store();
    let document = match what {
        Read::Health => store.active_jobs().await.map(|_| json!({ "status": "ok" }))?,
        Read::Metrics => {
            let metrics = shared.metrics.render(workshop).await;
            return Ok(reply::text("text/plain; version=0.0.4; charset=utf-8", metrics));
        }
        Read::Overview => overview::overview(workshop, shared).await?,
        Read::Entries(page) => {
            let entries = store.newest_entries(page.before.map(EntryId), page.limit()?)?;
            overview::entries(workshop, shared, entries).await?
        }
        Read::Jobs(page) => {
            let jobs = store.jobs(page.before.map(JobId), page.limit()?)?;
            jobs.iter().map(|job| overview::job(workshop, job)).collect()
        }
        Read::Job(id) => overview::job_in_full(workshop, &load(workshop, id).await?)?,
        Read::Log(id) => {
            let path = workshop.explain(&load(workshop, id).await?).log;
            let path = path.ok_or_else(|| Problem::not_found(format!("job {id} has no log")))?;
            let log = std::fs::read(path).map_err(PortError::from)?;
            return Ok(reply::text("text/plain; charset=utf-8", log));
        }
    };
    Ok(reply::json(StatusCode::OK, &document))
}

async fn change(
    workshop: &Workshop,
    shared: &Shared,
    what: Change,
    requester: &str,
    body: &[u8],
) -> Result<Value, Problem> {
    let job = match what {
        Change::Queue => return queue(workshop, shared, parse(body)?, true).await,
        Change::Remove => return queue(workshop, shared, parse(body)?, false).await,
        Change::Restack => {
            let stack: Stack = parse(body)?;
            if stack.through.is_some() || stack.method.is_some() {
                return Err(Problem::bad_request("a restack takes no `through` and no `method`"));
            }
            workshop.admit_restack(stack.plan(workshop)?.0, requester).await?
        }
        Change::Merge => {
            let stack: Stack = parse(body)?;
            let (plan, asked) = stack.plan(workshop)?;
            let through = stack.through.or(asked);
            let through = through.ok_or_else(|| Problem::bad_request("`through` is missing"))?;
            let method = stack.method.unwrap_or(shared.policy.method);
            workshop.admit_merge(plan, &through, method, requester).await?
        }
        Change::Cancel(id) => {
            load(workshop, id).await?;
            if !workshop.store().cancel(id).await? {
                let message = format!("job {id} has ended");
                return Err(Problem::new(StatusCode::CONFLICT, "job_ended", message));
            }
            workshop.bell().ring();
            id
        }
    };
    Ok(overview::job(workshop, &load(workshop, job).await?))
}

async fn queue(
    workshop: &Workshop,
    shared: &Shared,
    Branches { branches, base }: Branches,
    wanted: bool,
) -> Result<Value, Problem> {
    if !(1..=MAX_BRANCHES).contains(&branches.len()) {
        return Err(Problem::bad_request(format!("give 1 to {MAX_BRANCHES} `branches`")));
    }
    match (workshop.hosted_forge(), base, wanted) {
        (None, base, true) => {
            workshop.enqueue(base.as_deref().unwrap_or("main"), &branches).await?;
        }
        (_, Some(_), _) => return Err(Problem::bad_request("`base` has no meaning here")),
        (None, None, false) => drop(workshop.dequeue(&branches).await?),
        // The label is what queues a pull request, and it still needs its approval.
        (Some(forge), None, _) => {
            for branch in &branches {
                let is_open = forge.set_label(branch, wanted)?;
                let was_queued = !wanted && workshop.store().withdraw(branch).await?;
                if !is_open && !was_queued {
                    return Err(Problem::not_found(format!("`{branch}` has no open pull request")));
                }
            }
            shared.poller.ring();
        }
    }
    let mut entries = Vec::new();
    for branch in &branches {
        let latest = workshop.store().branch_entries(branch, 1)?.into_iter();
        entries.extend(latest.filter(|one| one.entry.state.is_active() || !wanted));
    }
    Ok(overview::entries(workshop, shared, entries).await?)
}

impl Stack {
    /// The plan, and the branch of the pull request that stood for it.
    fn plan(&self, workshop: &Workshop) -> Result<(Plan, Option<String>), Problem> {
        let (branches, asked) = match (&self.trunk, self.pull, workshop.hosted_forge()) {
            (Some(trunk), None, _) => {
                (std::iter::once(trunk).chain(&self.layers).cloned().collect(), None)
            }
            (None, Some(number), Some(forge)) if self.layers.is_empty() => {
                let missing = || Problem::not_found(format!("pull request {number} is not open"));
                let stack = forge.stack_of(number)?.ok_or_else(missing)?;
                let asked = stack.layers.iter().find(|layer| layer.number == number);
                (stack.branches(), asked.map(|layer| layer.branch.clone()))
            }
            _ => {
                let usage = "give `trunk` and `layers` or, on a hosted forge, only `pull`";
                return Err(Problem::bad_request(usage));
            }
        };
        Ok((Plan::stack(branches).map_err(Refusal::from)?, asked))
    }
}
