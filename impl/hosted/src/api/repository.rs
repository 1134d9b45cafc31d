//! The repository's own settings, and what the credentials may do to it.

use serde::Deserialize;
use stackwright_node::PortError;
use ureq::http::Method;

use super::Api;
use super::pulls::Label;

#[derive(Deserialize)]
pub(crate) struct Repository {
    pub(crate) default_branch: String,
    pub(crate) private: bool,
    #[serde(default)]
    pub(crate) archived: bool,
    /// GitHub gives none that mean anything to an App.
    #[serde(default)]
    pub(crate) permissions: Permissions,
    /// Only Gitea has these, since 1.24.
    pub(crate) allow_manual_merge: Option<bool>,
    pub(crate) autodetect_manual_merge: Option<bool>,
    #[serde(alias = "allow_merge_commit")]
    allow_merge_commits: Option<bool>,
    allow_squash_merge: Option<bool>,
    #[serde(alias = "allow_rebase_merge")]
    allow_rebase: Option<bool>,
}

impl Repository {
    pub(super) fn forbids(&self, method: stackwright_core::Method) -> bool {
        use stackwright_core::Method::{Merge, Rebase, Squash};
        Some(false)
            == match method {
                Merge => self.allow_merge_commits,
                Squash => self.allow_squash_merge,
                Rebase => self.allow_rebase,
            }
    }
}

#[derive(Default, Deserialize)]
pub(crate) struct Permissions {
    pub(crate) admin: bool,
    pub(crate) push: bool,
}

impl Api {
    pub(crate) async fn repository(&self) -> Result<Repository, PortError> {
        self.get("").await?.json()
    }

    /// Whether the queue's label exists. On Gitea it may be the organisation's.
    pub(crate) async fn has_label(&self) -> Result<bool, PortError> {
        let labels: Vec<Label> = self.list("/labels").await?;
        if labels.iter().any(|label| self.is_queue_label(label)) {
            return Ok(true);
        }
        if self.config.kind == crate::ForgeKind::GitHub {
            return Ok(false);
        }
        let owner = self.config.repository.split('/').next().unwrap_or_default();
        let url = format!("{}/orgs/{owner}/labels?limit=50", self.addresses.api);
        let reply = self.send_to(Method::GET, &url, None).await?;
        if reply.status == 403 {
            let scope = "the token needs read:organization to see an organisation's";
            return Err(PortError::new(format!(
                "the repository has no label named {}; create it, or {scope}",
                self.config.label
            )));
        }
        Ok(!reply.is_hidden()
            && reply.json::<Vec<Label>>()?.iter().any(|it| self.is_queue_label(it)))
    }

    /// Whether a Gitea token has the scopes to write to the repository and to its issues. Gitea lists
    /// them to no token, but looks at them before it finds that these things cannot exist.
    pub(crate) async fn may_write(&self) -> Result<[bool; 2], PortError> {
        let has = async |path| {
            Ok::<_, PortError>(self.send(Method::DELETE, path, None).await?.status != 403)
        };
        Ok([has("/releases/0").await?, has("/issues/comments/0").await?])
    }

    /// The scopes of a classic token of GitHub's. No other kind has any.
    pub(crate) async fn scopes(&self) -> Result<Option<Vec<String>>, PortError> {
        let reply = self.get("").await?;
        let scopes = reply.header("x-oauth-scopes");
        Ok(scopes.map(|all| all.split(',').map(|it| it.trim().to_owned()).collect()))
    }
}
