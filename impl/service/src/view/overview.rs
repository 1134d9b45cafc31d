//! The dashboard's first page.

use std::cmp::Reverse;

use serde_json::{Value, json};
use stackwright_node::{PortError, StoredJob, Submission};

use super::job::{self, Full};
use super::queue::Queue;
use super::{entry, status};
use crate::RealNode;
use crate::serve::Shared;

const ACTIVE_SHOWN: usize = 200;
const WAITING_SHOWN_PER_BASE: usize = 10;
const HISTORY_SHOWN: usize = 50;
const ENDED_JOBS_SHOWN: usize = 20;

fn unready(Submission { branch, base, number, title, url, lacks, .. }: Submission) -> Value {
    let pull = json!({ "number": number, "url": url });
    json!({ "branch": branch, "base": base, "title": title, "pull": pull, "lacks": lacks })
}

pub(crate) async fn overview(node: &RealNode, shared: &Shared) -> Result<Value, PortError> {
    let (store, active) = (&node.ports.store, node.unfinished().await?);
    let history = store.finished_entries(None, HISTORY_SHOWN)?;

    // With nothing queued, the queue that was used last.
    let mut bases = store.entry_counts_by_base()?;
    let is_idle = bases.values().all(|counts| counts.queued + counts.testing == 0);
    let last_used = history.first().filter(|_| is_idle).map(|it| &it.entry.base);
    bases.retain(|base, counts| counts.queued + counts.testing > 0 || Some(base) == last_used);
    let mut queues = Vec::new();
    for (base, &counts) in &bases {
        let queue = Queue::read(node, shared, base, &active).await?;
        queues.push(queue.view(node, shared, counts, (0, WAITING_SHOWN_PER_BASE)).await?);
    }

    let merges = store.ended_jobs("merge", ENDED_JOBS_SHOWN)?;
    let mut ended = merges.clone();
    for kind in ["batch", "restack"] {
        ended.extend(store.ended_jobs(kind, ENDED_JOBS_SHOWN)?);
    }
    ended.sort_by_key(|job| Reverse((job.record.since, job.id)));
    ended.truncate(ENDED_JOBS_SHOWN);
    let brief = |jobs: &[StoredJob]| jobs.iter().map(|it| job::brief(node, it)).collect();

    let mut view = status::status(node, shared, &active).await?;
    let full = |job| Full::read(node, job)?.view(node);
    view["active_jobs"] =
        active.into_iter().take(ACTIVE_SHOWN).map(full).collect::<Result<_, _>>()?;
    view["counts"] = json!(store.entry_counts()?);
    view["queues"] = queues.into();
    view["queue"] = entry::list(node, shared, store.active_entries(ACTIVE_SHOWN)?).await?.into();
    view["history"] = entry::list(node, shared, history).await?.into();
    view["unready"] = shared.seen.unready(ACTIVE_SHOWN).into_iter().map(unready).collect();
    view["ended_merges"] = brief(&merges);
    view["ended_jobs"] = brief(&ended);
    Ok(view)
}
