//! Comments that appear exactly once, on forges that have no idempotency keys.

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

/// What a comment starts with. The forge does not show it.
fn marker(key: &str) -> String {
    format!("<!-- stackwright v1 {} -->", encode(key))
}

impl Api {
    /// Whether we have made the comment with this key. Deletes every copy but the oldest, a choice
    /// on which racing workers agree.
    pub(crate) fn has_commented(&self, number: u64, key: &str) -> Result<bool, PortError> {
        let (login, marker) = (self.login()?, marker(key));
        let mut comments: Vec<Comment> = self.list(&format!("/issues/{number}/comments"))?;
        comments.retain(|comment| {
            comment.user.as_ref().is_some_and(|user| user.login == login)
                && comment.body.as_ref().is_some_and(|body| body.starts_with(&marker))
        });
        let oldest = comments.iter().map(|comment| comment.id).min();
        for copy in comments.iter().filter(|comment| Some(comment.id) != oldest) {
            let path = format!("/issues/comments/{}", copy.id);
            self.send(Method::DELETE, &path, None)?.accepted_unless(&[404])?;
        }
        Ok(oldest.is_some())
    }

    /// Posts a comment that [`has_commented`](Self::has_commented) did not find.
    pub(crate) fn comment(&self, number: u64, key: &str, text: &str) -> Result<(), PortError> {
        let body = json!({"body": format!("{}\n{text}", marker(key))});
        self.send(Method::POST, &format!("/issues/{number}/comments"), Some(body))?.accepted()?;
        // Of two workers that both found none, the later to post sees both.
        self.has_commented(number, key).map(drop)
    }
}
