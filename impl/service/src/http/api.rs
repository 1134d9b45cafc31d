//! The routes of the JSON API, and what each does.

use hyper::body::Bytes;
use hyper::{StatusCode, Uri};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use stackwright_core::Method;
use stackwright_git::TrunkError;
use stackwright_node::{Catalogue, EntryId, Git, JobId, PortError, Store, StoredJob};

use super::reply::{self, Problem, Reply};
use crate::serve::Shared;
use crate::{NoBase, RealNode, default_base, explain, overview};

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
pub(super) struct Page {
    before: Option<u64>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Branches {
    branches: Vec<String>,
    base: Option<String>,
    priority: Option<i32>,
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
            ["api", "v1", "queue", "priority"] => Self::Change(Change::Prioritize),
            ["api", "v1", "queue", "pause"] => Self::Change(Change::Pause(true)),
            ["api", "v1", "queue", "unpause"] => Self::Change(Change::Pause(false)),
            ["api", "v1", "queue", "retry"] => Self::Change(Change::Retry),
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

async fn load(node: &RealNode, id: JobId) -> Result<StoredJob, Problem> {
    let job = node.ports.store.load(id).await?;
    job.ok_or_else(|| Problem::not_found(format!("there is no job {id}")))
}

pub(super) async fn answer(node: &RealNode, shared: &Shared, call: Call) -> Result<Reply, Problem> {
    match call {
        Call::Read(what) => read(node, shared, what).await,
        Call::Change { change: what, requester, body } => {
            let document = change(node, shared, what, &requester, &body).await?;
            Ok(reply::json(StatusCode::ACCEPTED, &document))
        }
    }
}

async fn read(node: &RealNode, shared: &Shared, what: Read) -> Result<Reply, Problem> {
    let store = &node.ports.store;
    let document = match what {
        Read::Health => store.active_jobs().await.map(|_| json!({ "status": "ok" }))?,
        Read::Metrics => {
            let metrics = shared.metrics.render(node).await;
            return Ok(reply::text("text/plain; version=0.0.4; charset=utf-8", metrics));
        }
        Read::Overview => overview::overview(node, shared).await?,
        Read::Entries(page) => {
            let entries = store.newest_entries(page.before.map(EntryId), page.limit()?).await?;
            overview::entries(node, shared, entries).await?
        }
        Read::Jobs(page) => {
            let jobs = store.jobs(page.before.map(JobId), page.limit()?).await?;
            jobs.iter().map(|job| overview::job(node, job)).collect()
        }
        Read::Job(id) => overview::job_in_full(node, &load(node, id).await?)?,
        Read::Log(id) => {
            let path = explain(node, &load(node, id).await?).log;
            let path = path.ok_or_else(|| Problem::not_found(format!("job {id} has no log")))?;
            let log = std::fs::read(path).map_err(PortError::from)?;
            return Ok(reply::text("text/plain; charset=utf-8", log));
        }
    };
    Ok(reply::json(StatusCode::OK, &document))
}

async fn change(
    node: &RealNode,
    shared: &Shared,
    what: Change,
    requester: &str,
    body: &[u8],
) -> Result<Value, Problem> {
    let job = match what {
        Change::Queue => return queue(node, shared, parse(body)?, true).await,
        Change::Remove => return queue(node, shared, parse(body)?, false).await,
        Change::Prioritize => {
            let Branches { branches, base: None, priority: Some(priority) } = parse(body)? else {
                return Err(Problem::bad_request("give `branches` and `priority`"));
            };
            node.prioritize(counted(&branches)?, priority).await?;
            return latest_entries(node, shared, &branches, true).await;
        }
        Change::Pause(paused) => {
            node.set_paused(paused).await?;
            return Ok(json!({ "paused": paused }));
        }
        Change::Retry => return Ok(json!({ "retried": node.retry().await? })),
        Change::Restack => {
            let stack: Stack = parse(body)?;
            if stack.through.is_some() || stack.method.is_some() {
                return Err(Problem::bad_request("a restack takes no `through` and no `method`"));
            }
            node.restack_for(&stack.branches(node).await?.0, requester).await?
        }
        Change::Merge => {
            let stack: Stack = parse(body)?;
            let (branches, asked) = stack.branches(node).await?;
            let through = stack.through.or(asked);
            let through = through.ok_or_else(|| Problem::bad_request("`through` is missing"))?;
            let method = stack.method.unwrap_or(shared.policy.method);
            node.merge(&branches, &through, method, None, requester).await?
        }
        Change::Cancel(id) => {
            load(node, id).await?;
            if !node.cancel(id).await? {
                let message = format!("job {id} has ended");
                return Err(Problem::new(StatusCode::CONFLICT, "job_ended", message));
            }

            id
        }
    };
    Ok(overview::job(node, &load(node, job).await?))
}

fn counted(branches: &[String]) -> Result<&[String], Problem> {
    let fits = (1..=MAX_BRANCHES).contains(&branches.len());
    fits.then_some(branches)
        .ok_or_else(|| Problem::bad_request(format!("give 1 to {MAX_BRANCHES} `branches`")))
}

async fn queue(
    node: &RealNode,
    shared: &Shared,
    Branches { branches, base, priority }: Branches,
    wanted: bool,
) -> Result<Value, Problem> {
    counted(&branches)?;
    match (node.ports.forge.hosted(), base, wanted) {
        (None, base, true) => {
            let base = match base {
                Some(base) => base,
                None => default_base(node, &branches).await.map_err(|error| {
                    match error.cause.is::<NoBase>() || error.cause.is::<TrunkError>() {
                        true => Problem::bad_request(format!("{error}, so give `base`")),
                        false => error.into(),
                    }
                })?,
            };
            node.enqueue(&base, &branches, priority).await?;
        }
        (_, Some(_), _) => return Err(Problem::bad_request("`base` has no meaning here")),
        _ if priority.is_some() => {
            return Err(Problem::bad_request(
                "`priority` has no meaning here; give it to `queue/priority`",
            ));
        }
        (None, None, false) => drop(node.dequeue(&branches).await?),
        // The label is what queues a pull request, and it still needs its approval.
        (Some(forge), None, _) => {
            for branch in &branches {
                let is_open = forge.set_label(branch, wanted)?;
                let was_queued = !wanted && node.ports.store.withdraw(branch).await?;
                if !is_open && !was_queued {
                    return Err(Problem::not_found(format!("`{branch}` has no open pull request")));
                }
            }
            shared.poller.wake();
        }
    }
    latest_entries(node, shared, &branches, wanted).await
}

async fn latest_entries(
    node: &RealNode,
    shared: &Shared,
    branches: &[String],
    only_active: bool,
) -> Result<Value, Problem> {
    let mut entries = Vec::new();
    for branch in &node.ports.git.own_names(branches).await? {
        let latest = node.ports.store.latest_entry(branch).await?;
        entries.extend(latest.filter(|one| one.entry.state.is_active() || !only_active));
    }
    Ok(overview::entries(node, shared, entries).await?)
}

impl Stack {
    /// The trunk and the layers, and the branch of the pull request that stood for it.
    async fn branches(&self, node: &RealNode) -> Result<(Vec<String>, Option<String>), Problem> {
        Ok(match (&self.trunk, self.pull, node.ports.forge.hosted()) {
            (Some(trunk), None, _) => {
                (std::iter::once(trunk).chain(&self.layers).cloned().collect(), None)
            }
            (None, Some(number), Some(forge)) if self.layers.is_empty() => {
                let missing = || Problem::not_found(format!("pull request {number} is not open"));
                let bases = node.ports.store.bases().await?;
                let stack = forge.stack_of(number, &bases)?.ok_or_else(missing)?;
                let asked = stack.layers.iter().find(|layer| layer.number == number);
                (stack.branches(), asked.map(|layer| layer.branch.clone()))
            }
            _ => {
                let usage = "give `trunk` and `layers` or, on a hosted forge, only `pull`";
                return Err(Problem::bad_request(usage));
            }
        })
    }
}
