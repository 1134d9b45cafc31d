//! Queues the pull requests that ask for it on a hosted forge.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::json;
use stackwright_hosted::{HostedForge, Submission};
use stackwright_node::{EntryState, Forge, PortError, Store};

use crate::problems::Source;
use crate::retry::Retry;
use crate::serve::Shared;
use crate::{Workshop, log};

/// However many webhooks come, the forge is left alone for this long between two looks.
const SHORTEST_GAP: Duration = Duration::from_secs(1);

const REMEMBERED: usize = 10_000;

/// The pull requests that intake has seen, by branch. The store holds no titles.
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
pub(crate) async fn poll(workshop: &Workshop, forge: &HostedForge, shared: &Shared) {
    let (bell, mut retry) = (&shared.poller, Retry::default());
    while !bell.is_stopped() {
        let heard = bell.rings();
        match take_in(workshop, forge, &shared.seen).await {
            Ok(()) => {
                retry = Retry::default();
                shared.problems.clear(Source::Intake);
            }
            Err(error) => {
                retry.fail(&error);
                shared.problems.note(Source::Intake, &error);
                shared.metrics.errors.add(&[("source", "intake")]);
                log::warn("intake_failed", json!({ "error": error.to_string() }));
            }
        }
        bell.sleep(retry.wait().max(SHORTEST_GAP));
        bell.wait(heard, workshop.poll_interval().saturating_sub(SHORTEST_GAP));
        if bell.rings() != heard {
            // The news may be a check's result or a push.
            workshop.bell().ring();
        }
    }
}

async fn take_in(workshop: &Workshop, forge: &HostedForge, seen: &Seen) -> Result<(), PortError> {
    let (store, submissions) = (workshop.store(), forge.intake()?);
    seen.add(&submissions);
    let mut queued = false;
    for Submission { branch, base, head, .. } in &submissions {
        match store.active_entry(branch)? {
            // Its batch will notice any change.
            Some(entry) if entry.state == EntryState::Testing => continue,
            Some(entry) if entry.head == *head && entry.base == *base => continue,
            Some(_) => drop(store.withdraw(branch).await?),
            None => {}
        }
        // The list may be older than the end of this branch's last entry. The forge is told of an
        // end before the store is, so asking it now cannot bring a finished entry back.
        let is_wanted =
            forge.pulls(std::slice::from_ref(branch)).await?.iter().all(|p| p.queueable);
        if is_wanted && let Ok(entry) = store.enqueue(base, branch, *head).await? {
            log::info("queued", json!({ "entry": entry, "branch": branch, "base": base }));
            queued = true;
        }
    }
    if queued {
        workshop.bell().ring();
    }
    Ok(())
}
