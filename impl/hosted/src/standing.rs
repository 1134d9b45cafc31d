//! The status that says where a pull request stands, or what it lacks.
//!
//! A forge takes statuses in any order, so a slow one can overwrite a later one. Each look at the
//! forge therefore compares what is shown with what is so.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use stackwright_core::PullState;
use stackwright_node::{BLOCKED, CommitId, Entry, EntryState, PortError, Submission};

use crate::api::Api;
use crate::api::pulls::PullRequest;
use crate::api::reports::{CommitStatus, status_description};
use crate::http::lock;

const CONTEXT: &str = "stackwright/queue";
const QUEUED: &str = "In the merge queue";
const WAITING: &str = "Not queued yet: ";

/// How often every open pull request is looked at, and how long one is after it loses its label.
const RECHECK: Duration = Duration::from_secs(600);
/// How many finished entries' pull requests are remembered.
const REMEMBERED: usize = 1000;

async fn shown(api: &Api, head: CommitId) -> Result<Option<CommitStatus>, PortError> {
    Ok(api.statuses(head).await?.into_iter().rfind(|status| status.context == CONTEXT))
}

fn is_waiting(status: &CommitStatus) -> bool {
    status.description.as_ref().is_some_and(|text| text.starts_with(WAITING))
}

/// These go on a pull request's present head, which may be no entry's.
fn is_held_up(status: &CommitStatus) -> bool {
    is_waiting(status) || status.description.as_ref().is_some_and(|text| text.starts_with(BLOCKED))
}

pub(crate) async fn says(api: &Api, head: CommitId, words: &str) -> Result<bool, PortError> {
    Ok(shown(api, head).await?.and_then(|it| it.description) == Some(status_description(words)))
}

pub(crate) async fn show(
    api: &Api,
    head: CommitId,
    state: &str,
    words: &str,
) -> Result<(), PortError> {
    if says(api, head, words).await? {
        Ok(())
    } else {
        api.post_status(head, CONTEXT, state, words).await
    }
}

/// Leaves alone the reason why a batch is blocked.
pub(crate) async fn show_queued(api: &Api, head: CommitId) -> Result<(), PortError> {
    match shown(api, head).await? {
        Some(status) if status.state == "pending" && !is_waiting(&status) => Ok(()),
        _ => api.post_status(head, CONTEXT, "pending", QUEUED).await,
    }
}

/// Leaves alone a result too, which comes before the label goes.
pub(crate) async fn show_testing(api: &Api, head: CommitId) -> Result<(), PortError> {
    match shown(api, head).await? {
        Some(status) if !is_waiting(&status) => Ok(()),
        _ => api.post_status(head, CONTEXT, "pending", QUEUED).await,
    }
}

pub(crate) async fn show_waiting(
    api: &Api,
    asking: &Submission,
    why: &str,
) -> Result<(), PortError> {
    let words = format!("{WAITING}{why}");
    if says(api, asking.head, &words).await? {
        return Ok(());
    }
    // The list that it came from may be older than its landing.
    let still_asks = |pull: PullRequest| {
        pull.state == PullState::Open && pull.label.is_some() && pull.head == Some(asking.head)
    };
    match api.pull(asking.number).await?.is_some_and(still_asks) {
        true => api.post_status(asking.head, CONTEXT, "pending", &words).await,
        false => Ok(()),
    }
}

/// Shows that a pull request neither is in the queue nor waits for it, if it shows that it does.
pub(crate) async fn show_withdrawn(api: &Api, pull: &PullRequest) -> Result<(), PortError> {
    end(api, pull, |status| status.state == "pending").await
}

async fn end(
    api: &Api,
    pull: &PullRequest,
    is_untrue: fn(&CommitStatus) -> bool,
) -> Result<(), PortError> {
    let (state, words) = match pull.state {
        PullState::Merged => ("success", "Merged"),
        PullState::Open | PullState::Closed => ("error", "Left the merge queue"),
    };
    match pull.head {
        Some(head) if shown(api, head).await?.as_ref().is_some_and(is_untrue) => {
            api.post_status(head, CONTEXT, state, words).await
        }
        _ => Ok(()),
    }
}

/// What a process remembers to spare requests. Without it, it would only ask more.
#[derive(Default)]
pub(crate) struct Watch(Mutex<Watched>);

#[derive(Default)]
struct Watched {
    /// The uptime at which each pull request was last seen with the label.
    labelled: BTreeMap<u64, Duration>,
    all_due: Duration,
    /// The pull request of each finished entry.
    numbers: BTreeMap<u64, u64>,
}

impl Watch {
    /// Takes back "not queued yet" and "blocked" from the pull requests that no longer ask, and now and then
    /// deletes late copies of comments on those that do.
    pub(crate) async fn end_waits(&self, api: &Api, open: &[PullRequest]) -> Result<(), PortError> {
        let now = api.http.transport.uptime();
        let (mut lately, is_due) = {
            let watched = &mut *lock(&self.0);
            watched.labelled.retain(|_, seen| now < *seen + RECHECK);
            watched
                .labelled
                .extend(open.iter().filter(|it| it.label.is_some()).map(|it| (it.number, now)));
            (watched.labelled.clone(), watched.all_due <= now)
        };
        for pull in open {
            if (lately.remove(&pull.number).is_some() || is_due) && pull.label.is_none() {
                end(api, pull, is_held_up).await?;
            } else if is_due {
                api.weed_comments(pull.number).await?;
            }
        }
        for &number in lately.keys() {
            if let Some(pull) = api.pull(number).await?.filter(|it| it.state != PullState::Open) {
                end(api, &pull, is_held_up).await?;
            }
        }
        if is_due {
            // One may have been closed while no process was looking.
            for pull in api.lately_closed().await?.iter().filter(|it| it.label.is_some()) {
                end(api, pull, is_held_up).await?;
            }
            lock(&self.0).all_due = now + RECHECK;
        }
        Ok(())
    }

    /// Shows a finished entry's last word, and deletes the copy of a comment that came late.
    pub(crate) async fn show_finished(&self, api: &Api, entry: &Entry) -> Result<(), PortError> {
        let state = match entry.state {
            EntryState::Queued | EntryState::Testing => return Ok(()),
            EntryState::Merged => "success",
            EntryState::Ejected => "failure",
            EntryState::Removed => "error",
        };
        let known = lock(&self.0).numbers.get(&entry.id.0).copied();
        let pull = match known {
            Some(number) => api.pull(number).await?,
            None => api.pull_of(&entry.branch).await?,
        };
        let Some(pull) = pull else { return Ok(()) };
        {
            let numbers = &mut lock(&self.0).numbers;
            numbers.insert(entry.id.0, pull.number);
            if numbers.len() > REMEMBERED {
                numbers.pop_first();
            }
        }
        api.weed_comments(pull.number).await?;
        let asks_again = pull.state == PullState::Open && pull.label.is_some();
        if asks_again && pull.head == Some(entry.head) {
            return Ok(());
        }
        // A stack merge may have landed it since.
        let is_outdone = pull.state == PullState::Merged && entry.state != EntryState::Merged;
        let is_untrue =
            |it: CommitStatus| it.state != state && !(is_outdone && it.state == "success");
        if shown(api, entry.head).await?.is_some_and(is_untrue) {
            api.post_status(entry.head, CONTEXT, state, entry.reason.as_deref().unwrap_or(state))
                .await?;
        }
        Ok(())
    }
}
