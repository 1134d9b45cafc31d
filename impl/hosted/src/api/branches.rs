//! Branches and what protects them.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::json;
use stackwright_node::{CommitId, PortError};
use ureq::http::Method;

use super::{Api, encode_branch};
use crate::ForgeKind;

/// A required check.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Requirement {
    /// On Gitea, a glob.
    pub(crate) name: String,
    /// The only GitHub App whose reports count.
    pub(crate) app: Option<u64>,
}

impl Requirement {
    /// Whether it names a status of ours, as a team may to keep people from merging by hand.
    pub(crate) fn is_own(&self) -> bool {
        self.name.starts_with(super::reports::OWN_CONTEXTS)
    }

    /// GitHub writes "any App" as -1, or as nothing.
    pub(crate) fn new(name: String, app: Option<i64>) -> Self {
        Self { name, app: app.and_then(|id| id.try_into().ok()) }
    }
}

pub(crate) struct Branch {
    pub(crate) tip: CommitId,
    /// Whether its protection forbids rewriting it.
    pub(crate) is_protected: bool,
    pub(crate) checks: BTreeSet<Requirement>,
    /// What says more of its protection.
    pub(super) protection: Protection,
}

pub(super) enum Protection {
    Gitea {
        /// Empty unless the account administers the repository.
        rule: String,
        may_push: bool,
        may_merge: bool,
        approvals: u16,
    },
    GitHub {
        is_classic: bool,
        rules: Vec<Rule>,
    },
}

/// A commit, as far as its signature goes.
#[derive(Deserialize)]
pub(super) struct Signed {
    verification: Option<Verification>,
}

#[derive(Deserialize)]
struct Verification {
    verified: bool,
}

impl Signed {
    pub(super) fn is_verified(&self) -> bool {
        self.verification.as_ref().is_some_and(|it| it.verified)
    }
}

#[derive(Deserialize)]
struct Tip {
    #[serde(alias = "id")]
    sha: CommitId,
}

#[derive(Deserialize)]
struct GiteaBranch {
    commit: Tip,
    protected: bool,
    required_approvals: u16,
    enable_status_check: bool,
    status_check_contexts: Option<Vec<String>>,
    user_can_push: bool,
    user_can_merge: bool,
    #[serde(default)]
    effective_branch_protection_name: String,
}

#[derive(Deserialize)]
struct GitHubBranch {
    commit: Tip,
    protected: bool,
    protection: Summary,
}

#[derive(Deserialize)]
struct Summary {
    enabled: Option<bool>,
    required_status_checks: Option<ProtectedChecks>,
}

#[derive(Default, Deserialize)]
struct ProtectedChecks {
    contexts: Vec<String>,
    #[serde(default)]
    checks: Vec<NamedCheck>,
}

#[derive(Clone, Deserialize)]
struct NamedCheck {
    context: String,
    #[serde(alias = "integration_id")]
    app_id: Option<i64>,
}

#[derive(Deserialize)]
pub(super) struct Rule {
    #[serde(rename = "type")]
    pub(super) kind: String,
    pub(super) ruleset_id: Option<u64>,
    #[serde(default)]
    pub(super) parameters: Parameters,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Parameters {
    required_status_checks: Vec<NamedCheck>,
    pub(super) required_approving_review_count: u16,
    pub(super) require_code_owner_review: bool,
    pub(super) require_last_push_approval: bool,
    pub(super) required_review_thread_resolution: bool,
    pub(super) required_reviewers: Vec<serde::de::IgnoredAny>,
    pub(super) allowed_merge_methods: Option<Vec<String>>,
}

impl Api {
    /// `None` if there is no such branch.
    pub(crate) async fn branch(&self, name: &str) -> Result<Option<Branch>, PortError> {
        let reply = self.get(&format!("/branches/{}", encode_branch(name))).await?;
        // GitHub redirects from the old name of a renamed branch.
        if matches!(reply.status, 301 | 404) {
            // Lost access to the repository looks the same, and must not pass for a deletion.
            return self.repository().await.map(|_| None);
        }
        Ok(Some(match self.config.kind {
            ForgeKind::Gitea => {
                let branch: GiteaBranch = reply.json()?;
                // With the switch on and no pattern, Gitea wants every status to pass.
                let names = branch.status_check_contexts.filter(|names| !names.is_empty());
                let names = names.unwrap_or_else(|| vec!["*".into()]).into_iter();
                let checks = names
                    .filter(|_| branch.enable_status_check)
                    .map(|name| Requirement::new(name, None));
                Branch {
                    tip: branch.commit.sha,
                    is_protected: branch.protected,
                    checks: checks.collect(),
                    protection: Protection::Gitea {
                        rule: branch.effective_branch_protection_name,
                        may_push: branch.user_can_push,
                        may_merge: branch.user_can_merge,
                        approvals: branch.required_approvals,
                    },
                }
            }
            ForgeKind::GitHub => self.github_branch(name, reply.json()?).await?,
        }))
    }

    async fn github_branch(&self, name: &str, branch: GitHubBranch) -> Result<Branch, PortError> {
        // `protected` is also true of a branch that only a ruleset covers.
        let has_protection = branch.protection.enabled.unwrap_or(branch.protected);
        let ProtectedChecks { mut contexts, mut checks } =
            match branch.protection.required_status_checks {
                Some(checks) => checks,
                None if has_protection => self.protected_checks(name).await?,
                None => ProtectedChecks::default(),
            };
        contexts.retain(|name| checks.iter().all(|check| check.context != *name));
        checks.extend(contexts.into_iter().map(|context| NamedCheck { context, app_id: None }));

        let (mut is_protected, rules) = (has_protection, self.rules(name).await?);
        for Rule { kind, parameters, .. } in &rules {
            is_protected |= matches!(kind.as_str(), "non_fast_forward" | "update" | "pull_request");
            checks.extend(parameters.required_status_checks.iter().cloned());
        }
        let checks = checks.into_iter().map(|check| Requirement::new(check.context, check.app_id));
        let protection = Protection::GitHub { is_classic: has_protection, rules };
        Ok(Branch { tip: branch.commit.sha, is_protected, checks: checks.collect(), protection })
    }

    async fn protected_checks(&self, name: &str) -> Result<ProtectedChecks, PortError> {
        let path = format!("/branches/{}/protection/required_status_checks", encode_branch(name));
        let reply = self.get(&path).await?;
        // Any other 404 may mean that we are not allowed to know.
        let nothing = ["Branch not protected", "Required status checks not enabled"];
        if reply.status == 404 && nothing.contains(&reply.message().as_str()) {
            return Ok(ProtectedChecks::default());
        }
        reply.json()
    }

    pub(super) async fn rules(&self, name: &str) -> Result<Vec<Rule>, PortError> {
        let mut rules = Vec::new();
        self.pages(&format!("/rules/branches/{}", encode_branch(name)), |reply| {
            // A private repository on the free plan can have no rulesets.
            let page: Vec<Rule> = match reply.status {
                403 if reply.message().starts_with("Upgrade to GitHub") => Vec::new(),
                _ => reply.json()?,
            };
            let count = page.len();
            rules.extend(page);
            Ok(std::ops::ControlFlow::Continue(count))
        })
        .await?;
        Ok(rules)
    }

    /// Whether a branch outlives its pull requests, as a release branch does. Such a branch is no
    /// layer of a stack, and is never rewritten or deleted.
    pub(crate) async fn is_lasting(&self, name: &str) -> Result<bool, PortError> {
        Ok(self.long_lived.contains(name)
            || self.branch(name).await?.is_some_and(|branch| branch.is_protected)
            || self.repository().await?.default_branch == name)
    }

    /// Whether `tip` is `commit` or descends from it.
    pub(crate) async fn contains(
        &self,
        tip: CommitId,
        commit: CommitId,
    ) -> Result<bool, PortError> {
        #[derive(Deserialize)]
        struct Comparison {
            total_commits: u64,
        }
        if tip == commit {
            return Ok(true);
        }
        let brief = match self.config.kind {
            ForgeKind::Gitea => "files=false&verification=false",
            ForgeKind::GitHub => "per_page=1",
        };
        let beyond = self.get(&format!("/compare/{tip}...{commit}?{brief}")).await?.found()?;
        Ok(beyond.is_some_and(|Comparison { total_commits }| total_commits == 0))
    }

    /// Whether the forge takes a commit's signature for genuine.
    pub(crate) async fn is_verified(&self, commit: CommitId) -> Result<bool, PortError> {
        #[derive(Deserialize)]
        struct Wrapped {
            commit: Signed,
        }
        Ok(match self.config.kind {
            ForgeKind::Gitea => {
                self.get(&format!("/git/commits/{commit}?stat=false&files=false"))
                    .await?
                    .json::<Wrapped>()?
                    .commit
            }
            ForgeKind::GitHub => self.get(&format!("/git/commits/{commit}")).await?.json()?,
        }
        .is_verified())
    }

    /// Deletes a branch and creates it again, which CI sees as a push.
    pub(crate) async fn push_again(&self, name: &str, commit: CommitId) -> Result<(), PortError> {
        let (collection, prefix, creation) = match self.config.kind {
            ForgeKind::Gitea => {
                ("/branches", "", json!({"new_branch_name": name, "old_ref_name": commit}))
            }
            ForgeKind::GitHub => {
                ("/git/refs", "heads/", json!({"ref": format!("refs/heads/{name}"), "sha": commit}))
            }
        };
        // Another worker may be doing the same, and then its push serves.
        let path = format!("{collection}/{prefix}{}", encode_branch(name));
        let deletion = self.send(Method::DELETE, &path, None).await?;
        if !deletion.message().contains("does not exist") {
            deletion.accepted_unless(&[404])?;
        }
        let creation = self.send(Method::POST, collection, Some(creation)).await?;
        if creation.message().contains("already exists") { Ok(()) } else { creation.accepted() }
    }
}
