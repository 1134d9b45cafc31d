//! What holds the service up, which every page of the dashboard says.

use std::time::Duration;

use serde_json::{Value, json};
use stackwright_core::batch::{Block, Phase};
use stackwright_node::{Clock, PortError, Store, StoredJob};

use crate::clock::millis;
use crate::serve::{NO_CHECK, Shared};
use crate::{RealNode, explain};

/// A forge that takes longer over a request is said not to answer.
const LONGEST_SILENCE: Duration = Duration::from_secs(5);

/// A sound fetch or push takes longer than a request.
const LONGEST_GIT_WAIT: Duration = Duration::from_secs(10);

/// What keeps a batch from landing through no fault of its members, also while it tries them as the fix.
pub(super) fn obstacle(job: &StoredJob) -> Option<&'static str> {
    let row = job.batch()?;
    match &row.phase {
        Phase::Blocked { block: Block::Refused(_), .. } => Some("refused"),
        Phase::Blocked { block: Block::RedBase(_), .. } => Some("red_base"),
        Phase::Checking { .. } if row.slot?.rescues > 0 => Some("red_base"),
        _ => None,
    }
}

fn blocked(node: &RealNode, job: &StoredJob) -> Option<Value> {
    let (cause, why) = (obstacle(job)?, explain(node, job));
    Some(json!({
        "job": job.id, "base": job.spec.plan.base(), "cause": cause,
        "seeking_fix": job.block().is_none() && cause == "red_base",
        "reason": why.reason, "log": why.log,
    }))
}

/// Takes the jobs that have not ended.
pub(crate) async fn status(
    node: &RealNode,
    shared: &Shared,
    active: &[StoredJob],
) -> Result<Value, PortError> {
    let (store, hosted, now) =
        (&node.ports.store, node.ports.forge.hosted(), node.ports.clock.now());
    let silence = hosted.map(|forge| forge.silence()).filter(|&time| time > LONGEST_SILENCE);
    let git_wait = hosted.map(|forge| forge.git_wait()).filter(|&time| time > LONGEST_GIT_WAIT);
    let since = |time| now.saturating_sub(millis(time));
    let mut problems = shared.problems.list();
    problems.extend((!node.may_land()).then(|| NO_CHECK.to_owned()));
    Ok(json!({
        "repository": shared.name,
        "now": now,
        "hosted": hosted.is_some(),
        "bases": store.bases().await?,
        "paused": store.is_paused().await?,
        "blocked": active.iter().filter_map(|job| blocked(node, job)).collect::<Value>(),
        "forge_silent_since": silence.map(since),
        "git_waiting_since": git_wait.map(since),
        "problems": problems,
    }))
}
