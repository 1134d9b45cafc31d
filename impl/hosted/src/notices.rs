//! Making a pull request show its result.

use stackwright_core::batch::Block;
use stackwright_core::{Ejection, EntryResult, Host, PullState, Removal, Status};
use stackwright_node::{CommitId, Notice, PortError, explain_result_on};

use crate::admission::{Admission, Lack, Moment};
use crate::api::Api;
use crate::api::pulls::PullRequest;
use crate::checks::evidence_on;
use crate::{ForgeKind, markdown, refs, standing};

const MAX_LISTED_CHECKS: usize = 20;

pub(crate) async fn deliver(api: &Api, notice: Notice<'_>) -> Result<(), PortError> {
    let Some(pull) = api.pull_of(notice.branch).await? else { return Ok(()) };
    let delivery = Delivery {
        api,
        notice,
        reason: explain_result_on(Host::Unfenced, notice.result, notice.base, notice.parent),
        pull,
    };
    match notice.result {
        EntryResult::Merged(commit) => delivery.merged(*commit).await,
        // Another node may have landed it since.
        EntryResult::Blocked(_) if delivery.pull.state != PullState::Open => Ok(()),
        EntryResult::Blocked(block) => delivery.blocked(block).await,
        // The comment comes last, so one that exists says that the rest was done. A late repeat
        // then leaves alone a label that the author has put back.
        _ if api.has_commented(delivery.pull.number, notice.key).await? => Ok(()),
        EntryResult::Ejected(Ejection::Conflict(_) | Ejection::Defect(_)) => {
            delivery.ejected(None).await
        }
        EntryResult::Ejected(Ejection::Checks { commit, .. }) => {
            delivery.ejected(Some(*commit)).await
        }
        &EntryResult::Removed(how) => delivery.removed(how).await,
    }
}

struct Delivery<'a> {
    api: &'a Api,
    notice: Notice<'a>,
    reason: String,
    pull: PullRequest,
}

impl Delivery<'_> {
    async fn show(&self, state: &str) -> Result<(), PortError> {
        match self.pull.head {
            Some(head) => standing::show(self.api, head, state, &self.reason).await,
            None => Ok(()),
        }
    }

    async fn comment(
        &self,
        opening: &str,
        red: Option<CommitId>,
        advice: &str,
    ) -> Result<(), PortError> {
        self.comment_as(self.notice.key, opening, red, advice).await
    }

    async fn comment_as(
        &self,
        key: &str,
        opening: &str,
        red: Option<CommitId>,
        advice: &str,
    ) -> Result<(), PortError> {
        let mut paragraphs = vec![opening.to_owned(), markdown::block(&self.reason)];
        if let Some(commit) = red {
            paragraphs.push(format!("These checks did not pass on {}:", self.link(commit)));
            paragraphs.push(self.failures(commit).await?);
        }
        paragraphs.push(advice.to_owned());
        self.api.comment(self.pull.number, key, &paragraphs.join("\n\n")).await
    }

    fn link(&self, commit: CommitId) -> String {
        let url = format!("{}/commit/{commit}", self.api.addresses.web);
        markdown::link(&format!("{commit:.10}"), Some(&url))
    }

    /// A list of the checks that failed in the last attempt, or else of those that never finished.
    async fn failures(&self, commit: CommitId) -> Result<String, PortError> {
        let mut evidence = evidence_on(self.api, self.notice.base, commit).await?;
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

    async fn ejected(&self, red: Option<CommitId>) -> Result<(), PortError> {
        self.show("failure").await?;
        self.api.remove_label(&self.pull).await?;
        self.comment(
            "This pull request was ejected from the merge queue:",
            red,
            &self.how_to_return(),
        )
        .await
    }

    async fn removed(&self, how: Removal) -> Result<(), PortError> {
        let Self { api, pull, .. } = self;
        let Some(head) = pull.head.filter(|_| pull.state == PullState::Open) else {
            standing::show_withdrawn(api, pull).await?;
            return api.remove_label(pull).await;
        };
        // Whoever took the label off needs no telling, unless that was an earlier try of ours.
        if pull.label.is_none() && !standing::says(api, head, &self.reason).await? {
            return standing::show_withdrawn(api, pull).await;
        }
        // With its approvals, it comes back by itself once it has whatever else it lacks.
        if how == Removal::Withdrawn && pull.label.is_some() {
            let lack = Admission::new(api, Moment::Landing).lack(pull).await?;
            if !matches!(lack, Some(Lack::Approval(_))) {
                return Ok(());
            }
        }
        self.show("error").await?;
        api.remove_label(pull).await?;
        self.comment("This pull request left the merge queue:", None, &self.how_to_return()).await
    }

    async fn blocked(&self, block: &Block<CommitId>) -> Result<(), PortError> {
        self.show("pending").await?;
        // Each try is a batch of its own, and says nothing new.
        let (key, red, when) = match (block, self.pull.head) {
            (Block::Refused(_), Some(head)) => {
                (format!("{head}-refused"), None, "at growing intervals")
            }
            (Block::Refused(_), None) => return Ok(()),
            (&Block::RedBase(commit), _) => (
                format!("{commit}-red"),
                Some(commit),
                "when the base or its required checks change, or when another pull request is queued",
            ),
        };
        if self.api.has_commented(self.pull.number, &key).await? {
            return Ok(());
        }
        let advice = format!("It keeps its place. The queue tries again {when}.");
        let opening = "This pull request cannot land, through no fault of its own:";
        self.comment_as(&key, opening, red, &advice).await
    }

    async fn merged(&self, commit: CommitId) -> Result<(), PortError> {
        let Self { api, pull, notice, .. } = self;
        let is_layer = !pull.is_fork && !notice.long_lived && !api.is_lasting(&pull.branch).await?;
        // Deleting a branch closes the pull requests that target it, or sends them elsewhere.
        let mut is_needed = !is_layer;
        if is_layer {
            for dependant in api.dependants(&pull.branch).await? {
                is_needed |= !api.retarget(dependant.number, notice.base).await?;
            }
        }
        // A pull request's head lags behind its branch.
        let tip = if pull.is_fork {
            None
        } else {
            api.branch(&pull.branch).await?.map(|branch| branch.tip)
        };
        let head = tip.or(pull.head);
        let is_on_base = match head {
            Some(head) => api.contains(commit, head).await?,
            None => false,
        };
        // Any other head was pushed since, and its pull request must stay open.
        let is_done = is_on_base || head.is_some() && head == notice.head;
        // Gitea can be told of a copy, and GitHub only sees the head itself.
        let may_show = is_on_base || is_done && api.config.kind == ForgeKind::Gitea;
        let state = match pull.state {
            PullState::Open if may_show => self.await_merge(commit).await?,
            state => state,
        };
        if state != PullState::Merged {
            self.explain_landing(commit, is_done).await?;
            if is_done && state == PullState::Open {
                api.close(pull.number).await?;
            }
        }
        self.show("success").await?;
        api.remove_label(pull).await?;
        match tip {
            Some(tip)
                if api.config.delete_merged_branches
                    && !is_needed
                    && is_done
                    && !self.has_sibling().await? =>
            {
                refs::delete_branch(api, &pull.branch, tip)
            }
            _ => Ok(()),
        }
    }

    /// Whether the branch has another open pull request, which deleting it would close.
    async fn has_sibling(&self) -> Result<bool, PortError> {
        let is_sibling = |other: &PullRequest| {
            other.branch == self.pull.branch && other.number != self.pull.number
        };
        Ok(self.api.open_pulls().await?.iter().any(is_sibling))
    }

    async fn explain_landing(&self, commit: CommitId, is_done: bool) -> Result<(), PortError> {
        if self.api.has_commented(self.pull.number, self.notice.key).await? {
            return Ok(());
        }
        let rest = if is_done {
            "The forge cannot show it as merged, so it is closed."
        } else {
            "Its branch has other commits, which have not landed."
        };
        let (base, commit) = (markdown::span(self.notice.base), self.link(commit));
        let text = format!("This pull request landed on {base} as {commit}. {rest}");
        self.api.comment(self.pull.number, self.notice.key, &text).await
    }

    /// Both forges notice a merge some time after the push. Closing the pull request or deleting
    /// its branch before then would leave it unmerged for good.
    async fn await_merge(&self, commit: CommitId) -> Result<PullState, PortError> {
        let (api, number) = (self.api, self.pull.number);
        let look = async || {
            api.report_merge(number, commit).await?;
            let state = api.pull(number).await?.map_or(PullState::Closed, |pull| pull.state);
            Ok(Some(state).filter(|it| *it != PullState::Open))
        };
        Ok(api.wait_for(look).await?.unwrap_or(PullState::Open))
    }
}
