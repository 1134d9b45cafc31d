//! What each route that only reads gives.

use std::path::Path;

use hyper::StatusCode;
use serde_json::{Value, json};
use stackwright_hosted::Evidence;
use stackwright_node::{Clock, JobId, PortError, Store, StoredJob};

use super::reply::{self, Problem, Reply};
use super::routes::{Read, Trends};
use crate::serve::Shared;
use crate::view::checks::Check;
use crate::view::job::{self, Full};
use crate::view::queue::Queue;
use crate::view::{entry, overview, status, story, trends};
use crate::{RealNode, dropped_by, dropped_json, explain};

pub(super) async fn load(node: &RealNode, id: JobId) -> Result<StoredJob, Problem> {
    let job = node.ports.store.load(id).await?;
    job.ok_or_else(|| Problem::not_found(format!("there is no job {id}")))
}

pub(super) async fn read(node: &RealNode, shared: &Shared, what: Read) -> Result<Reply, Problem> {
    let store = &node.ports.store;
    let document = match what {
        Read::Health => store.active_jobs().await.map(|_| json!({ "status": "ok" }))?,
        Read::Metrics => {
            let metrics = shared.metrics.render(node).await;
            return Ok(reply::text("text/plain; version=0.0.4; charset=utf-8", metrics));
        }
        Read::Status => status::status(node, shared, &node.unfinished().await?).await?,
        Read::Overview => overview::overview(node, shared).await?,
        Read::Queue { base, offset, limit } => {
            if !store.bases().await?.contains(&base) {
                return Err(Problem::not_found(format!("nothing was ever queued for `{base}`")));
            }
            let counts = store.entry_counts_by_base()?.remove(&base).unwrap_or_default();
            let queue = Queue::read(node, shared, &base, &node.unfinished().await?).await?;
            queue.view(node, shared, counts, (offset, limit)).await?
        }
        Read::Trends(Trends { base, span }) => {
            trends::trends(store, base.as_deref(), span, node.ports.clock.now())?
        }
        Read::Entries(search, state) => {
            entry::list(node, shared, store.find_entries(&search, state)?).await?.into()
        }
        Read::Entry(id) => {
            let missing = || Problem::not_found(format!("there is no entry {}", id.0));
            story::story(node, shared, store.entry(id)?.ok_or_else(missing)?).await?
        }
        Read::Jobs(search, kind, ended) => {
            let jobs = store.find_jobs(&search, kind.as_deref(), ended)?;
            jobs.iter().map(|it| job::brief(node, it)).collect()
        }
        Read::Job(id) => {
            let full = Full::read(node, load(node, id).await?)?;
            let dropped = dropped_by(&node.ports.git, &full.job).and_then(Result::ok);
            let mut view = full.view(node)?;
            view["dropped"] = json!(dropped.map(|it| dropped_json(&full.job.spec.plan, &it)));
            view
        }
        Read::Log(id) => {
            let path = explain(node, &load(node, id).await?).log;
            return log(path.ok_or_else(|| Problem::not_found(format!("job {id} has no log")))?);
        }
        Read::CheckLog(id, number) => {
            let gone = || Problem::not_found(format!("check {number} of job {id} has no log"));
            return log(check(node, id, number).await?.1.log.ok_or_else(gone)?);
        }
        Read::CheckReports(id, number) => reports(node, id, number).await?,
    };
    Ok(reply::json(StatusCode::OK, &document))
}

fn log(path: impl AsRef<Path>) -> Result<Reply, Problem> {
    Ok(reply::text("text/plain; charset=utf-8", std::fs::read(path).map_err(PortError::from)?))
}

async fn check(node: &RealNode, id: JobId, number: usize) -> Result<(StoredJob, Check), Problem> {
    let Full { job, checks, .. } = Full::read(node, load(node, id).await?)?;
    let check = number.checked_sub(1).and_then(|index| checks.into_iter().nth(index));
    Ok((job, check.ok_or_else(|| Problem::not_found(format!("job {id} has no check {number}")))?))
}

async fn reports(node: &RealNode, id: JobId, number: usize) -> Result<Value, Problem> {
    let (job, check) = check(node, id, number).await?;
    let local = || Problem::not_found("only a hosted forge has reports; this check has a `log`");
    let forge = node.ports.forge.hosted().ok_or_else(local)?;
    let report = |Evidence { report, name, url }| json!({ "name": name, "attempt": report.attempt, "status": report.status, "url": url });
    Ok(forge.evidence(job.spec.plan.base(), check.commit).await?.into_iter().map(report).collect())
}
