//! Who may write to the repository, and whether they have approved a head.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use stackwright_node::{PortError, inline};
use ureq::http::Method;

use super::paging::MAX_PAGES;
use super::pulls::PullRequest;
use super::{Account, Api, encode};
use crate::ForgeKind;

#[derive(Deserialize)]
struct Review {
    id: u64,
    user: Option<Account>,
    state: String,
    commit_id: Option<String>,
    /// Only Gitea has this. GitHub changes the state.
    #[serde(default)]
    dismissed: bool,
    /// Only Gitea has this: whether the base's protection counts the reviewer.
    official: Option<bool>,
}

/// What the people with write access say of exactly the current head.
pub(crate) struct Reviews {
    pub(crate) approvals: u16,
    /// One who asks for changes.
    pub(crate) objector: Option<String>,
    /// Whether Gitea awaits a review that its protection counts.
    pub(crate) is_requested: bool,
}

/// GitHub's own judgement of the reviews.
pub(crate) struct Decision {
    /// `None` where GitHub requires no number of approvals.
    pub(crate) is_approved: Option<bool>,
    /// Whether a conversation is still open.
    pub(crate) is_unresolved: bool,
}

fn lets_write(permission: &str) -> bool {
    matches!(permission, "write" | "admin" | "owner")
}

impl Api {
    pub(crate) async fn can_write(&self, login: &str) -> Result<bool, PortError> {
        #[derive(Deserialize)]
        struct Access {
            permission: String,
        }
        if matches!(login, "" | "." | "..") {
            return Ok(false);
        }
        let reply = self.get(&format!("/collaborators/{}/permission", encode(login))).await?;
        let is_gitea = self.config.kind == ForgeKind::Gitea;
        // Gitea tells only an administrator, and the doctor says so.
        let access = if is_gitea && reply.is_hidden() { None } else { reply.found()? };
        // GitHub reports its `maintain` role as `write`.
        let writes = access.is_some_and(|Access { permission }| lets_write(&permission));
        Ok(writes || is_gitea && self.writes_through_a_team(login).await?)
    }

    /// Gitea leaves a team's access to code out of its members' permission.
    async fn writes_through_a_team(&self, login: &str) -> Result<bool, PortError> {
        #[derive(Deserialize)]
        struct Team {
            id: u64,
            units_map: Option<BTreeMap<String, String>>,
        }
        let reply = self.get("/teams").await?;
        // A user's repository has no teams, and is answered with 405.
        if reply.is_hidden() || reply.status == 405 {
            return Ok(false);
        }
        for Team { id, units_map } in reply.json::<Vec<_>>()? {
            let code = units_map.unwrap_or_default().remove("repo.code").unwrap_or_default();
            let url = format!("{}/teams/{id}/members/{}", self.addresses.api, encode(login));
            if lets_write(&code) && self.send_to(Method::GET, &url, None).await?.is_success() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(crate) async fn reviews(&self, pull: &PullRequest) -> Result<Reviews, PortError> {
        let head = pull.head.map(|head| head.to_string());
        let mut reviews: Vec<Review> =
            self.list(&format!("/pulls/{}/reviews", pull.number)).await?;
        reviews.sort_by_key(|review| review.id);
        // A later comment leaves a person's verdict standing.
        let verdicts = ["APPROVED", "CHANGES_REQUESTED", "REQUEST_CHANGES", "DISMISSED"];
        let verdicts = reviews.iter().filter(|review| verdicts.contains(&review.state.as_str()));
        let latest: BTreeMap<_, _> =
            verdicts.filter_map(|review| Some((&review.user.as_ref()?.login, review))).collect();

        let is_requested =
            reviews.iter().any(|it| it.state == "REQUEST_REVIEW" && it.official == Some(true));
        let mut found = Reviews { approvals: 0, objector: None, is_requested };
        for (login, review) in latest {
            let approves = review.state == "APPROVED";
            let counts = !review.dismissed
                && review.state != "DISMISSED"
                && !(approves && review.official == Some(false))
                && *login != pull.author
                && (!approves || head.is_some() && review.commit_id == head);
            if counts && (review.official == Some(true) || self.can_write(login).await?) {
                found.approvals += u16::from(approves);
                found.objector = found.objector.or((!approves).then(|| login.clone()));
            }
        }
        Ok(found)
    }

    /// What only GitHub's GraphQL API tells.
    pub(crate) async fn decision(&self, number: u64) -> Result<Decision, PortError> {
        const QUERY: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) {
            repository(owner: $owner, name: $name) { pullRequest(number: $number) {
                reviewDecision
                reviewThreads(first: 100, after: $after) { nodes { isResolved } pageInfo { hasNextPage endCursor } }
            } } }";
        let (owner, name) = self.config.repository.split_once('/').unwrap_or_default();
        let api = &self.addresses.api;
        let url = format!("{}/graphql", api.strip_suffix("/v3").unwrap_or(api));
        let mut after = Value::Null;
        for _ in 0..MAX_PAGES {
            let variables = json!({"owner": owner, "name": name, "number": number, "after": after});
            let body = json!({"query": QUERY, "variables": variables});
            let reply: Value = self.send_to(Method::POST, &url, Some(&body)).await?.json()?;
            let pull = &reply["data"]["repository"]["pullRequest"];
            let (threads, page) =
                (&pull["reviewThreads"]["nodes"], &pull["reviewThreads"]["pageInfo"]);
            // A failure comes with status 200, and can leave part of the answer null.
            let Some(threads) = threads.as_array().filter(|_| reply["errors"].is_null()) else {
                let why = inline(reply["errors"][0]["message"].as_str().unwrap_or_default());
                return Err(PortError::new(format!("POST {url} was answered with: {why}")));
            };
            let is_unresolved = threads.iter().any(|thread| thread["isResolved"] != true);
            if is_unresolved || page["hasNextPage"] != true {
                let is_approved = pull["reviewDecision"].as_str().map(|word| word == "APPROVED");
                return Ok(Decision { is_approved, is_unresolved });
            }
            after = page["endCursor"].clone();
        }
        Err(PortError::new(format!(
            "pull request {number} has more than {MAX_PAGES} pages of conversations"
        )))
    }
}
