//! Commit statuses and check runs.

use std::ops::ControlFlow;

use serde::Deserialize;
use serde_json::json;
use stackwright_node::{CommitId, PortError, inline};
use ureq::http::Method;

use super::{Account, Api, Numbered, encode};
use crate::ForgeKind;

/// Every status of ours has a context that starts with this.
pub(crate) const OWN_CONTEXTS: &str = "stackwright/";
/// GitHub refuses a longer description.
const MAX_DESCRIPTION: usize = 140;

#[derive(Debug, Deserialize)]
pub(crate) struct CommitStatus {
    /// Grows with every status of the commit.
    pub(crate) id: u64,
    pub(crate) context: String,
    #[serde(alias = "status")]
    pub(crate) state: String,
    pub(crate) description: Option<String>,
    pub(crate) target_url: Option<String>,
    pub(crate) created_at: String,
    creator: Option<Account>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct CheckRun {
    /// Grows with every run.
    pub(crate) id: u64,
    pub(crate) name: String,
    pub(crate) status: String,
    pub(crate) conclusion: Option<String>,
    pub(crate) started_at: Option<String>,
    pub(crate) html_url: Option<String>,
    pub(crate) app: Option<Reporter>,
    check_suite: Option<Suite>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Reporter {
    pub(crate) id: u64,
    slug: Option<String>,
}

#[derive(Debug, Deserialize)]
struct Suite {
    id: u64,
}

impl CommitStatus {
    /// The name of the GitHub App that posted it.
    pub(crate) fn app(&self) -> Option<&str> {
        self.creator.as_ref()?.login.strip_suffix("[bot]")
    }
}

impl CheckRun {
    pub(crate) fn suite(&self) -> Option<u64> {
        self.check_suite.as_ref().map(|suite| suite.id)
    }

    pub(crate) fn app_id(&self) -> Option<u64> {
        self.app.as_ref().map(|app| app.id)
    }

    /// The suite to request again for a new run. Actions has none: it starts on every push, while
    /// other Apps are asked only once for each commit.
    pub(crate) fn repeatable_suite(&self) -> Option<u64> {
        let slug = self.app.as_ref().and_then(|app| app.slug.as_deref());
        self.check_suite.as_ref().filter(|_| slug != Some("github-actions")).map(|suite| suite.id)
    }
}

/// As much of a text as a status can hold.
pub(crate) fn status_description(text: &str) -> String {
    // GitHub refuses characters that take four bytes.
    let fits = |letter: &char| letter.len_utf8() < 4;
    inline(text.trim())
        .chars()
        .filter(fits)
        .take(MAX_DESCRIPTION)
        .collect::<String>()
        .trim()
        .to_owned()
}

impl Api {
    /// Every status that the commit was ever given, oldest first.
    pub(crate) async fn statuses(&self, commit: CommitId) -> Result<Vec<CommitStatus>, PortError> {
        let order = match self.config.kind {
            // Gitea's default order has ties, across which pages can skip a status.
            ForgeKind::Gitea => "?sort=highestindex",
            ForgeKind::GitHub => "",
        };
        let mut statuses: Vec<CommitStatus> =
            self.list(&format!("/commits/{commit}/statuses{order}")).await?;
        statuses.sort_by_key(|status| status.id);
        Ok(statuses)
    }

    /// The latest run of each name in each suite, oldest first.
    pub(crate) async fn check_runs(&self, commit: CommitId) -> Result<Vec<CheckRun>, PortError> {
        #[derive(Deserialize)]
        struct Page {
            total_count: usize,
            check_runs: Vec<CheckRun>,
        }
        let (mut runs, mut total) = (Vec::new(), 0);
        match self.config.kind {
            ForgeKind::Gitea => {}
            ForgeKind::GitHub => {
                self.pages(&format!("/commits/{commit}/check-runs"), |reply| {
                    let page: Page = reply.json()?;
                    let count = page.check_runs.len();
                    total = total.max(page.total_count);
                    runs.extend(page.check_runs);
                    Ok(ControlFlow::Continue(count))
                })
                .await?
            }
        }
        runs.sort_by_key(|run| run.id);
        runs.dedup_by_key(|run| run.id);
        if runs.len() < total {
            let read = runs.len();
            return Err(PortError::new(format!("only {read} of {total} check runs were listed")));
        }
        Ok(runs)
    }

    /// The GitHub App that posted a status, which names only the App's account.
    pub(crate) async fn app_behind(&self, status: &CommitStatus) -> Result<Option<u64>, PortError> {
        let Some(slug) = status.app() else { return Ok(None) };
        if let Some(&id) = self.config.app_ids.get(slug) {
            return Ok(Some(id));
        }
        let url = format!("{}/apps/{}", self.addresses.api, encode(slug));
        let reply = self.send_to(Method::GET, &url, None).await?;
        // A private App is hidden from us.
        if !reply.accepted_unless(&[403, 404])? {
            return Ok(None);
        }
        Ok(Some(reply.json::<Numbered>()?.id))
    }

    pub(crate) async fn post_status(
        &self,
        commit: CommitId,
        context: &str,
        state: &str,
        description: &str,
    ) -> Result<(), PortError> {
        let description = status_description(description);
        let mut status = json!({"context": context, "state": state, "description": description});
        if let Some(dashboard) = self.dashboard.get() {
            status["target_url"] = dashboard.as_str().into();
        }
        self.send(Method::POST, &format!("/statuses/{commit}"), Some(status)).await?.accepted()
    }

    /// Asks a suite's App to run it again, and says whether GitHub let us.
    pub(crate) async fn request_again(&self, suite: u64) -> Result<bool, PortError> {
        let reply =
            self.send(Method::POST, &format!("/check-suites/{suite}/rerequest"), None).await?;
        reply.accepted_unless(&[403, 404, 422])
    }
}
