//! What each route that changes something does.

use hyper::StatusCode;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use stackwright_core::Method;
use stackwright_git::TrunkError;
use stackwright_node::{Catalogue, Git, Store};

use super::input;
use super::reads::load;
use super::reply::Problem;
use super::routes::Change;
use crate::serve::Shared;
use crate::{NoBase, RealNode, default_base, view};

const MAX_BRANCHES: usize = 10_000;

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

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Problem> {
    let mut json = serde_json::Deserializer::from_slice(body);
    let value = input::decode(&mut json)?;
    json.end().map(|()| value).map_err(Problem::bad_request)
}

pub(super) async fn change(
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
    Ok(view::job::brief(node, &load(node, job).await?))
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
    Ok(view::entry::list(node, shared, entries).await?.into())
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
