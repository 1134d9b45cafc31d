//! Finding and editing pull requests.

use std::ops::ControlFlow;

use serde::Deserialize;
use serde_json::json;
use stackwright_core::PullState;
use stackwright_node::{CommitId, PortError};
use ureq::http::Method;

use super::branches::Signed;
use super::{Account, Api, encode};
use crate::ForgeKind;
use crate::refs::{fork_branch, fork_number};

/// Gitea cannot search by branch, so a closed pull request is sought among this many of the most
/// recently updated. One that a job still cares about was closed moments ago.
const RECENT_PULLS: usize = 500;

#[derive(Clone, Debug)]
pub(crate) struct PullRequest {
    pub(crate) number: u64,
    pub(crate) title: String,
    pub(crate) url: String,
    pub(crate) author: String,
    pub(crate) state: PullState,
    pub(crate) is_draft: bool,
    pub(crate) is_fork: bool,
    /// The `owner/name` of the fork, if it still exists.
    pub(crate) fork: Option<String>,
    /// GitHub's verdict, which it gives only of a pull request that was read by itself.
    pub(crate) verdict: Option<String>,
    /// Its branch in this repository, or the name that stands for a fork's.
    pub(crate) branch: String,
    /// Gitea gives none once the commit is lost.
    pub(crate) head: Option<CommitId>,
    pub(crate) base: String,
    /// The id of the queue's label, if it has that.
    pub(crate) label: Option<u64>,
}

#[derive(Deserialize)]
struct Wire {
    number: u64,
    title: String,
    html_url: String,
    user: Option<Account>,
    state: String,
    merged_at: Option<String>,
    #[serde(default)]
    draft: bool,
    labels: Option<Vec<Label>>,
    head: End,
    base: End,
    mergeable_state: Option<String>,
}

#[derive(Deserialize)]
struct End {
    label: Option<String>,
    #[serde(rename = "ref")]
    name: String,
    sha: String,
    repo: Option<Source>,
}

#[derive(Deserialize)]
struct Source {
    id: u64,
    full_name: String,
}

#[derive(Deserialize)]
pub(super) struct Label {
    id: u64,
    name: String,
}

/// A branch can have several pull requests. The queue means an open one, and the labelled one.
fn most_relevant<'a>(pulls: impl Iterator<Item = &'a PullRequest>) -> Option<PullRequest> {
    let rank = |pull: &&PullRequest| {
        let is_open = pull.state == PullState::Open;
        (is_open, is_open && pull.label.is_some(), pull.number)
    };
    pulls.max_by_key(rank).cloned()
}

impl Api {
    pub(super) fn is_queue_label(&self, label: &Label) -> bool {
        label.name.eq_ignore_ascii_case(&self.config.label)
    }

    fn translate(&self, wire: Wire) -> PullRequest {
        let Wire { number, head, base, .. } = wire;
        // Gitea's AGit pull requests come from this repository, yet have no branch.
        let name = match self.config.kind {
            // Once the branch is deleted, Gitea keeps its name only in the label.
            ForgeKind::Gitea => head.label.filter(|name| !name.is_empty()),
            ForgeKind::GitHub => Some(head.name),
        };
        let is_ours =
            head.repo.as_ref().zip(base.repo).is_some_and(|(head, base)| head.id == base.id);
        let name = name.filter(|_| is_ours);
        let label = wire.labels.iter().flatten().find(|label| self.is_queue_label(label));
        PullRequest {
            number,
            title: wire.title,
            url: wire.html_url,
            author: wire.user.map(|user| user.login).unwrap_or_default(),
            state: match (wire.merged_at, wire.state.as_str()) {
                (Some(_), _) => PullState::Merged,
                (None, "open") => PullState::Open,
                (None, _) => PullState::Closed,
            },
            is_draft: wire.draft,
            is_fork: name.is_none(),
            fork: head.repo.filter(|_| !is_ours).map(|fork| fork.full_name),
            verdict: wire.mergeable_state,
            branch: name.unwrap_or_else(|| fork_branch(number)),
            head: head.sha.parse().ok(),
            base: base.name,
            label: label.map(|label| label.id),
        }
    }

    async fn list_pulls(&self, query: &str) -> Result<Vec<PullRequest>, PortError> {
        let pulls = self.list(&format!("/pulls?{query}")).await?;
        let mut pulls: Vec<_> = pulls.into_iter().map(|wire| self.translate(wire)).collect();
        // One that is opened meanwhile shifts the pages, which repeats another.
        pulls.sort_by_key(|pull| pull.number);
        pulls.dedup_by_key(|pull| pull.number);
        Ok(pulls)
    }

    /// Oldest first.
    pub(crate) async fn open_pulls(&self) -> Result<Vec<PullRequest>, PortError> {
        self.list_pulls("state=open").await
    }

    /// One page of the closed pull requests, those that have changed last.
    pub(crate) async fn lately_closed(&self) -> Result<Vec<PullRequest>, PortError> {
        let order = match self.config.kind {
            ForgeKind::Gitea => "sort=recentupdate",
            ForgeKind::GitHub => "sort=updated&direction=desc",
        };
        let mut page = Vec::<Wire>::new();
        self.pages(&format!("/pulls?state=closed&{order}"), |reply| {
            page = reply.json()?;
            Ok(ControlFlow::Break(()))
        })
        .await?;
        Ok(page.into_iter().map(|wire| self.translate(wire)).collect())
    }

    /// The open pull requests that target a branch.
    pub(crate) async fn dependants(&self, branch: &str) -> Result<Vec<PullRequest>, PortError> {
        let filter = match self.config.kind {
            ForgeKind::Gitea => "base_branch",
            ForgeKind::GitHub => "base",
        };
        let mut pulls = self.list_pulls(&format!("state=open&{filter}={}", encode(branch))).await?;
        // An older Gitea ignores the filter.
        pulls.retain(|pull| pull.base == branch);
        Ok(pulls)
    }

    pub(crate) async fn pull(&self, number: u64) -> Result<Option<PullRequest>, PortError> {
        Ok(self.get(&format!("/pulls/{number}")).await?.found()?.map(|wire| self.translate(wire)))
    }

    pub(crate) async fn pull_of(&self, branch: &str) -> Result<Option<PullRequest>, PortError> {
        Ok(self.pulls_of(&[branch.to_owned()]).await?.pop().flatten())
    }

    /// Each branch's pull request, in order.
    pub(crate) async fn pulls_of(
        &self,
        branches: &[String],
    ) -> Result<Vec<Option<PullRequest>>, PortError> {
        let known = match self.config.kind {
            ForgeKind::Gitea => self.scan_for(branches).await?,
            ForgeKind::GitHub => Vec::new(),
        };
        let owner = self.config.repository.split('/').next().unwrap_or_default();
        let mut found = Vec::new();
        for branch in branches {
            let among = |pulls: &[PullRequest]| {
                most_relevant(pulls.iter().filter(|pull| pull.branch == *branch))
            };
            found.push(match (fork_number(branch), self.config.kind) {
                (Some(number), _) => self.pull(number).await?.filter(|pull| pull.is_fork),
                (None, ForgeKind::Gitea) => among(&known),
                (None, ForgeKind::GitHub) => {
                    let head = encode(&format!("{owner}:{branch}"));
                    // GitHub's lists can be out of date, so one only gives the number.
                    match among(&self.list_pulls(&format!("state=all&head={head}")).await?) {
                        Some(listed) => self.pull(listed.number).await?,
                        None => None,
                    }
                }
            });
        }
        Ok(found)
    }

    /// Enough of Gitea's pull requests to find these branches'.
    async fn scan_for(&self, branches: &[String]) -> Result<Vec<PullRequest>, PortError> {
        let covers = |pulls: &[PullRequest]| {
            let mut own = branches.iter().filter(|branch| fork_number(branch).is_none());
            own.all(|branch| pulls.iter().any(|pull| pull.branch == *branch))
        };
        let mut pulls = if covers(&[]) { Vec::new() } else { self.open_pulls().await? };
        if covers(&pulls) {
            return Ok(pulls);
        }
        let limit = pulls.len() + RECENT_PULLS;
        self.pages("/pulls?state=closed&sort=recentupdate", |reply| {
            let page: Vec<Wire> = reply.json()?;
            let count = page.len();
            pulls.extend(page.into_iter().map(|wire| self.translate(wire)));
            let is_enough = covers(&pulls) || pulls.len() >= limit;
            Ok(if is_enough { ControlFlow::Break(()) } else { ControlFlow::Continue(count) })
        })
        .await?;
        if !covers(&pulls) {
            // One that closed between two pages of the first reading may have hidden another.
            pulls.extend(self.open_pulls().await?);
        }
        Ok(pulls)
    }

    /// Every path that it changes, on Gitea.
    pub(crate) async fn files(&self, number: u64) -> Result<Vec<String>, PortError> {
        #[derive(Deserialize)]
        struct File {
            filename: String,
            previous_filename: Option<String>,
        }
        let files: Vec<File> = self.list(&format!("/pulls/{number}/files")).await?;
        Ok(files
            .into_iter()
            .flat_map(|it| it.previous_filename.into_iter().chain([it.filename]))
            .collect())
    }

    /// Whether the forge has verified the signature of each of its commits.
    pub(crate) async fn is_signed(&self, number: u64) -> Result<bool, PortError> {
        #[derive(Deserialize)]
        struct Listed {
            commit: Signed,
        }
        /// GitHub lists no more, so it vouches for no more.
        const MOST_LISTED: usize = 250;
        let (brief, most) = match self.config.kind {
            ForgeKind::Gitea => ("?files=false", usize::MAX),
            ForgeKind::GitHub => ("", MOST_LISTED),
        };
        let commits: Vec<Listed> = self.list(&format!("/pulls/{number}/commits{brief}")).await?;
        Ok(commits.len() < most && commits.iter().all(|it| it.commit.is_verified()))
    }

    /// An open issue or pull request that Gitea makes it wait for.
    pub(crate) async fn open_dependency(&self, number: u64) -> Result<Option<u64>, PortError> {
        #[derive(Deserialize)]
        struct Issue {
            number: u64,
            state: String,
        }
        let mut open = None;
        if self.config.kind == ForgeKind::Gitea {
            self.pages(&format!("/issues/{number}/dependencies"), |reply| {
                // A repository can have dependencies turned off.
                let page: Vec<Issue> = reply.found::<Option<_>>()?.flatten().unwrap_or_default();
                open = page.iter().find(|issue| issue.state == "open").map(|issue| issue.number);
                Ok(if open.is_some() {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(page.len())
                })
            })
            .await?;
        }
        Ok(open)
    }

    /// Says whether the forge allowed it. GitHub does not within its own stacks, and neither forge
    /// does if the branch has a pull request for that base already.
    pub(crate) async fn retarget(&self, number: u64, base: &str) -> Result<bool, PortError> {
        let reply = self
            .send(Method::PATCH, &format!("/pulls/{number}"), Some(json!({"base": base})))
            .await;
        reply?.accepted_unless(&[409, 412, 422])
    }

    /// Changes nothing if the pull request has merged meanwhile.
    pub(crate) async fn close(&self, number: u64) -> Result<(), PortError> {
        let closed = Some(json!({"state": "closed"}));
        let reply = self.send(Method::PATCH, &format!("/pulls/{number}"), closed).await?;
        reply.accepted_unless(&[412, 422]).map(drop)
    }

    /// Tells the forge that a pull request has landed, if it can be told. The caller looks again.
    pub(crate) async fn report_merge(
        &self,
        number: u64,
        commit: CommitId,
    ) -> Result<(), PortError> {
        match self.config.kind {
            ForgeKind::Gitea => {
                let merged = Some(json!({"Do": "manually-merged", "MergeCommitID": commit}));
                let reply =
                    self.send(Method::POST, &format!("/pulls/{number}/merge"), merged).await?;
                // Gitea answers 500 when its own detection gets there at the same moment.
                reply.accepted_unless(&[404, 405, 409, 500]).map(drop)
            }
            ForgeKind::GitHub => Ok(()),
        }
    }

    pub(crate) async fn add_label(&self, pull: &PullRequest) -> Result<(), PortError> {
        let (path, name) = (format!("/issues/{}/labels", pull.number), &self.config.label);
        let labels: Vec<Label> =
            self.send(Method::POST, &path, Some(json!({"labels": [name]}))).await?.json()?;
        // Gitea ignores a name that it does not know.
        if labels.iter().any(|label| self.is_queue_label(label)) {
            return Ok(());
        }
        Err(PortError::new(format!("the repository has no label named `{name}`; create it")))
    }

    pub(crate) async fn remove_label(&self, pull: &PullRequest) -> Result<(), PortError> {
        let label = match (pull.label, self.config.kind) {
            (None, _) => return Ok(()),
            (Some(id), ForgeKind::Gitea) => id.to_string(),
            (Some(_), ForgeKind::GitHub) => encode(&self.config.label),
        };
        let path = format!("/issues/{}/labels/{label}", pull.number);
        self.send(Method::DELETE, &path, None).await?.accepted_unless(&[404]).map(drop)
    }
}
