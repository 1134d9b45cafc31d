//! Who may write to the repository, and whether they have approved a head.

use std::collections::BTreeMap;

use serde::Deserialize;
use stackwright_node::PortError;

use super::pulls::PullRequest;
use super::{Account, Api, encode};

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

impl Api {
    pub(crate) fn can_write(&self, login: &str) -> Result<bool, PortError> {
        #[derive(Deserialize)]
        struct Access {
            permission: String,
        }
        if matches!(login, "" | "." | "..") {
            return Ok(false);
        }
        let access = self.get(&format!("/collaborators/{}/permission", encode(login)))?.found()?;
        // GitHub reports its `maintain` role as `write`.
        Ok(access.is_some_and(|Access { permission }| {
            matches!(permission.as_str(), "write" | "admin" | "owner")
        }))
    }

    /// Whether `needed` people with write access approve of exactly the current head, and none of
    /// them asks for changes.
    pub(crate) fn is_approved(&self, pull: &PullRequest, needed: u16) -> Result<bool, PortError> {
        let Some(head) = pull.head.map(|head| head.to_string()) else { return Ok(false) };
        let mut reviews: Vec<Review> = self.list(&format!("/pulls/{}/reviews", pull.number))?;
        reviews.sort_by_key(|review| review.id);
        // A later comment leaves a person's verdict standing.
        let verdicts = ["APPROVED", "CHANGES_REQUESTED", "REQUEST_CHANGES", "DISMISSED"];
        let verdicts = reviews.iter().filter(|review| verdicts.contains(&review.state.as_str()));
        let latest: BTreeMap<_, _> =
            verdicts.filter_map(|review| Some((&review.user.as_ref()?.login, review))).collect();

        let mut approvals = 0;
        for (login, review) in latest {
            let approves = review.state == "APPROVED";
            let counts = !review.dismissed
                && review.state != "DISMISSED"
                && review.official != Some(false)
                && *login != pull.author
                && (!approves || review.commit_id.as_ref() == Some(&head));
            if counts && self.can_write(login)? {
                if !approves {
                    return Ok(false);
                }
                approvals += 1;
            }
        }
        Ok(approvals >= usize::from(needed))
    }
}
