//! Has the node look at a hosted forge, on a timer and whenever a webhook comes.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::json;
use stackwright_node::{Intake, Retry, Submission, Timer};

use crate::problems::Source;
use crate::serve::Shared;
use crate::{RealNode, log, titles};

/// However many webhooks come, the forge is left alone for this long between two looks.
const SHORTEST_GAP: Duration = Duration::from_secs(1);

const REMEMBERED: usize = 10_000;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The pull requests that intake has seen.
#[derive(Default)]
pub(crate) struct Seen {
    by_branch: Mutex<BTreeMap<String, Submission>>,
    unready: Mutex<Vec<Submission>>,
}

impl Seen {
    pub(crate) fn get(&self, branch: &str) -> Option<Submission> {
        lock(&self.by_branch).get(branch).cloned()
    }

    /// Up to `limit` of those that, at the last look, asked for a place and lacked something.
    pub(crate) fn unready(&self, limit: usize) -> Vec<Submission> {
        lock(&self.unready).iter().take(limit).cloned().collect()
    }

    fn add(&self, submissions: &[Submission]) {
        *lock(&self.unready) =
            submissions.iter().filter(|it| it.lacks.is_some()).cloned().collect();
        let mut all = lock(&self.by_branch);
        if all.len() > REMEMBERED {
            all.clear();
        }
        all.extend(submissions.iter().map(|pull| (pull.branch.clone(), pull.clone())));
    }
}

/// Polls until the service stops.
pub(crate) async fn poll(node: &RealNode, shared: &Shared) {
    let (poller, clock, mut retry) = (&shared.poller, &node.ports.clock, Retry::default());
    while !poller.is_stopped() {
        let heard = poller.count();
        match node.take_in().await {
            Ok(Intake { submissions, queued }) => {
                retry = Retry::default();
                shared.seen.add(&submissions);
                titles::catch_up(node, shared);
                shared.problems.clear(Source::Intake);
                for (index, entry) in queued {
                    let Submission { branch, base, .. } = &submissions[index];
                    log::info("queued", json!({ "entry": entry, "branch": branch, "base": base }));
                }
            }
            Err(error) => {
                retry.fail(&error, clock);
                shared.problems.note(Source::Intake, &error);
                shared.metrics.errors.add(&[("source", "intake")]);
                log::warn("intake_failed", json!({ "error": error.to_string() }));
            }
        }
        poller.sleep(Duration::from_millis(retry.wait(clock)).max(SHORTEST_GAP));
        poller.wait(heard, Duration::from_millis(node.config.poll).saturating_sub(SHORTEST_GAP));
        if poller.count() != heard {
            // The news may be a check's result or a push.
            clock.wake();
        }
    }
}
