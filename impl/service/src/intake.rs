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

/// The pull requests that intake has seen, by branch.
#[derive(Default)]
pub(crate) struct Seen(Mutex<BTreeMap<String, Submission>>);

impl Seen {
    fn all(&self) -> MutexGuard<'_, BTreeMap<String, Submission>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn get(&self, branch: &str) -> Option<Submission> {
        self.all().get(branch).cloned()
    }

    fn add(&self, submissions: &[Submission]) {
        let mut all = self.all();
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
