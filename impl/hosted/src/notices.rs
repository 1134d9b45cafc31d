//! Making a pull request show its result.

use std::time::{Duration, Instant};

use stackwright_core::batch::Block;
use stackwright_core::{Ejection, EntryResult, PullState, Status};
use stackwright_node::{CommitId, Entry, EntryState, Notice, PortError, explain_result};

use crate::api::Api;
use crate::api::pulls::PullRequest;
use crate::api::reports::{CommitStatus, status_description};
use crate::checks::Required;
use crate::{markdown, refs};

/// The status that shows a pull request's standing in the queue.
const CONTEXT: &str = "stackwright/queue";
const MAX_LISTED_CHECKS: usize = 20;

fn standing(api: &Api, head: CommitId) -> Result<Option<CommitStatus>, PortError> {
    Ok(api.statuses(head)?.into_iter().rfind(|status| status.context == CONTEXT))
}

/// Shows that a head is in the queue, unless it shows that already.
pub(crate) fn show_queued(api: &Api, head: CommitId) -> Result<(), PortError> {
    match standing(api, head)? {
        Some(status) if status.state == "pending" => Ok(()),
        _ => api.post_status(head, CONTEXT, "pending", "In the merge queue"),
    }
}

/// Shows that a head is no longer in the queue, if it shows that it is.
pub(crate) fn show_withdrawn(api: &Api, head: CommitId) -> Result<(), PortError> {
    match standing(api, head)? {
        Some(status) if status.state == "pending" => {
            api.post_status(head, CONTEXT, "error", "Left the merge queue")
        }
        _ => Ok(()),
    }
}

/// Shows a finished entry's last word, if its head still shows that it is in the queue.
pub(crate) fn show_finished(api: &Api, entry: &Entry) -> Result<(), PortError> {
    let state = match entry.state {
        EntryState::Queued | EntryState::Testing => return Ok(()),
        EntryState::Merged => "success",
        EntryState::Ejected => "failure",
        EntryState::Removed => "error",
    };
    if standing(api, entry.head)?.is_some_and(|status| status.state == "pending") {
        api.post_status(entry.head, CONTEXT, state, entry.reason.as_deref().unwrap_or(state))?;
    }
    Ok(())
}

pub(crate) fn deliver(api: &Api, notice: Notice<'_>) -> Result<(), PortError> {
    let Some(pull) = api.pull_of(notice.branch)? else { return Ok(()) };
    let delivery = Delivery {
        api,
        notice,
        reason: explain_result(notice.result, notice.base, notice.parent),
        pull,
    };
    match notice.result {
        EntryResult::Merged(commit) => delivery.merged(*commit),
        // The comment comes last, so one that exists says that the rest was done. A late repeat
        // then leaves alone a label that the author has put back.
        _ if api.has_commented(delivery.pull.number, notice.key)? => Ok(()),
        EntryResult::Ejected(Ejection::Conflict(_) | Ejection::Defect(_)) => delivery.ejected(None),
        EntryResult::Ejected(Ejection::Checks { commit, .. }) => delivery.ejected(Some(*commit)),
        EntryResult::Removed(_) => delivery.removed(),
        EntryResult::Blocked(Block::RedBase(commit)) => delivery.blocked(Some(*commit)),
        EntryResult::Blocked(Block::Refused(_)) => delivery.blocked(None),
    }
}

struct Delivery<'a> {
    api: &'a Api,
    notice: Notice<'a>,
    reason: String,
    pull: PullRequest,
}

impl Delivery<'_> {
    fn is_shown(&self, head: CommitId) -> Result<bool, PortError> {
        let shown = standing(self.api, head)?.and_then(|status| status.description);
        Ok(shown == Some(status_description(&self.reason)))
    }

    fn show(&self, state: &str) -> Result<(), PortError> {
        match self.pull.head {
            Some(head) if !self.is_shown(head)? => {
                self.api.post_status(head, CONTEXT, state, &self.reason)
            }
            _ => Ok(()),
        }
    }

    fn comment(&self, opening: &str, red: Option<CommitId>, advice: &str) -> Result<(), PortError> {
        let mut paragraphs = vec![opening.to_owned(), markdown::block(&self.reason)];
        if let Some(commit) = red {
            paragraphs.push(format!("These checks did not pass on {}:", self.link(commit)));
            paragraphs.push(self.failures(commit)?);
        }
        paragraphs.push(advice.to_owned());
        self.api.comment(self.pull.number, self.notice.key, &paragraphs.join("\n\n"))
    }

    fn link(&self, commit: CommitId) -> String {
        let url = format!("{}/commit/{commit}", self.api.addresses.web);
        markdown::link(&format!("{commit:.10}"), Some(&url))
    }

    /// A list of the checks that failed in the last attempt, or else of those that never finished.
    fn failures(&self, commit: CommitId) -> Result<String, PortError> {
        let mut evidence = match Required::of(self.api, self.notice.base)? {
            Some(required) => required.evidence(self.api, commit)?,
            None => Vec::new(),
        };
        let last = evidence.iter().map(|one| one.report.attempt).max();
        evidence
            .retain(|one| Some(one.report.attempt) == last && one.report.status != Status::Passed);
        if evidence.iter().any(|one| one.report.status != Status::Running) {
            evidence.retain(|one| one.report.status != Status::Running);
        }
        let items = evidence.iter().take(MAX_LISTED_CHECKS);
        let items = items.map(|one| format!("- {}", markdown::link(&one.name, one.url.as_deref())));
        Ok(items.collect::<Vec<_>>().join("\n"))
    }

    fn how_to_return(&self) -> String {
        let label = markdown::span(&self.api.config.label);
        format!("To queue it, have its latest commit approved and add the {label} label.")
    }

    fn ejected(&self, red: Option<CommitId>) -> Result<(), PortError> {
        self.show("failure")?;
        self.api.remove_label(&self.pull)?;
        self.comment(
            "This pull request was ejected from the merge queue:",
            red,
            &self.how_to_return(),
        )
    }

    fn removed(&self) -> Result<(), PortError> {
        let Some(head) = self.pull.head.filter(|_| self.pull.state == PullState::Open) else {
            self.pull.head.map_or(Ok(()), |head| show_withdrawn(self.api, head))?;
            return self.api.remove_label(&self.pull);
        };
        // Whoever took the label off needs no telling, unless that was an earlier try of ours.
        if self.pull.label.is_none() && !self.is_shown(head)? {
            return show_withdrawn(self.api, head);
        }
        self.show("error")?;
        self.api.remove_label(&self.pull)?;
        self.comment("This pull request left the merge queue:", None, &self.how_to_return())
    }

    fn blocked(&self, red: Option<CommitId>) -> Result<(), PortError> {
        self.show("pending")?;
        let advice = "It keeps its place. The queue tries again when the base or its required \
                      checks change, or when another pull request is queued.";
        self.comment("This pull request cannot land, through no fault of its own:", red, advice)
    }

    fn merged(&self, commit: CommitId) -> Result<(), PortError> {
        let Self { api, pull, notice, .. } = self;
        let is_layer = !pull.is_fork && !notice.long_lived && !api.is_lasting(&pull.branch)?;
        // Deleting a branch closes the pull requests that target it, or sends them elsewhere.
        let mut is_needed = !is_layer;
        if is_layer {
            for dependant in api.dependants(&pull.branch)? {
                is_needed |= !api.retarget(dependant.number, notice.base)?;
            }
        }
        // A pull request's head lags behind its branch.
        let tip =
            if pull.is_fork { None } else { api.branch(&pull.branch)?.map(|branch| branch.tip) };
        let landed_head = match tip.or(pull.head) {
            Some(head) if api.contains(commit, head)? => Some(head),
            _ => None,
        };
        let state = match (pull.state, landed_head) {
            (PullState::Open, Some(_)) => self.await_merge(commit)?,
            (state, _) => state,
        };
        if state != PullState::Merged {
            let is_done = landed_head.is_some() || self.was_copied(commit, tip)?;
            self.explain_landing(commit, is_done)?;
            if is_done && state == PullState::Open {
                api.close(pull.number)?;
            }
        }
        self.show("success")?;
        api.remove_label(pull)?;
        match tip {
            Some(tip)
                if api.config.delete_merged_branches
                    && !is_needed
                    && landed_head.is_some()
                    && !self.has_sibling()? =>
            {
                refs::delete_branch(api, &pull.branch, tip)
            }
            _ => Ok(()),
        }
    }

    /// Whether the branch has another open pull request, which deleting it would close.
    fn has_sibling(&self) -> Result<bool, PortError> {
        let is_sibling = |other: &PullRequest| {
            other.branch == self.pull.branch && other.number != self.pull.number
        };
        Ok(self.api.open_pulls()?.iter().any(is_sibling))
    }

    /// Whether the head, which is not on the base, is the one whose copy landed. Only an approved
    /// head lands, so any other was pushed since, and its pull request must stay open.
    fn was_copied(&self, commit: CommitId, tip: Option<CommitId>) -> Result<bool, PortError> {
        let Some(head) = self.pull.head.filter(|&head| tip.is_none_or(|tip| tip == head)) else {
            return Ok(false);
        };
        Ok(self.api.is_approved(&self.pull, 1)? && !self.api.contains(head, commit)?)
    }

    fn explain_landing(&self, commit: CommitId, is_done: bool) -> Result<(), PortError> {
        if self.api.has_commented(self.pull.number, self.notice.key)? {
            return Ok(());
        }
        let rest = if is_done {
            "The forge cannot show it as merged, so it is closed."
        } else {
            "Its branch has other commits, which have not landed."
        };
        let (base, commit) = (markdown::span(self.notice.base), self.link(commit));
        let text = format!("This pull request landed on {base} as {commit}. {rest}");
        self.api.comment(self.pull.number, self.notice.key, &text)
    }

    /// Both forges notice a merge some time after the push. Closing the pull request or deleting
    /// its branch before then would leave it unmerged for good.
    fn await_merge(&self, commit: CommitId) -> Result<PullState, PortError> {
        let wait = Duration::from_secs(self.api.config.merge_wait_seconds.into());
        let (deadline, mut pause) = (Instant::now() + wait, Duration::from_millis(100));
        loop {
            self.api.report_merge(self.pull.number, commit)?;
            let state =
                self.api.pull(self.pull.number)?.map_or(PullState::Closed, |pull| pull.state);
            let left = deadline.saturating_duration_since(Instant::now());
            if state != PullState::Open || left.is_zero() {
                return Ok(state);
            }
            std::thread::sleep(pause.min(left));
            pause = (pause * 2).min(Duration::from_secs(4));
        }
    }
}
