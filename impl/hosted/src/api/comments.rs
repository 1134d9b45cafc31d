//! Comments that appear exactly once, on forges that have no idempotency keys.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::json;
use stackwright_node::PortError;
use ureq::http::Method;

use super::{Account, Api, encode};

#[derive(Deserialize)]
struct Comment {
    id: u64,
    user: Option<Account>,
    body: Option<String>,
}

const MARKER: &str = "<!-- stackwright v1 ";

/// A comment's first line. The forge does not show it.
fn marker(key: &str) -> String {
    format!("{MARKER}{} -->", encode(key))
}

impl Api {
    /// The markers of our comments. Deletes every copy of one but the oldest, a choice on which
    /// racing workers agree.
    pub(crate) async fn weed_comments(&self, number: u64) -> Result<BTreeSet<String>, PortError> {
        let login = self.login().await?;
        let mut comments: Vec<Comment> = self.list(&format!("/issues/{number}/comments")).await?;
        comments.retain(|comment| comment.user.as_ref().is_some_and(|user| user.login == login));
        comments.sort_by_key(|comment| comment.id);
        comments.dedup_by_key(|comment| comment.id);
        let mut markers = BTreeSet::new();
        for Comment { id, body, .. } in comments {
            let marker = body.as_deref().and_then(|body| body.lines().next());
            if marker.is_some_and(|it| it.starts_with(MARKER) && !markers.insert(it.to_owned())) {
                self.send(Method::DELETE, &format!("/issues/comments/{id}"), None)
                    .await?
                    .accepted_unless(&[404])?;
            }
        }
        Ok(markers)
    }

    pub(crate) async fn has_commented(&self, number: u64, key: &str) -> Result<bool, PortError> {
        Ok(self.weed_comments(number).await?.contains(&marker(key)))
    }

    /// Posts a comment that [`has_commented`](Self::has_commented) did not find.
    pub(crate) async fn comment(
        &self,
        number: u64,
        key: &str,
        text: &str,
    ) -> Result<(), PortError> {
        let body = json!({"body": format!("{}\n{text}", marker(key))});
        self.send(Method::POST, &format!("/issues/{number}/comments"), Some(body))
            .await?
            .accepted()?;
        // Of two workers that both found none, the later to post sees both.
        self.has_commented(number, key).await.map(drop)
    }
}
