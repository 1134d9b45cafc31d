//! What a base's protection asks of a pull request, besides checks, and whom it lets push.

use serde::Deserialize;
use stackwright_core::Method;
use stackwright_node::PortError;

use super::branches::{Branch, Protection, Rule};
use super::{Account, Api, encode_branch};
use crate::ForgeKind;

/// GitHub's rules that no landing can break, or that are read with the required checks.
const HARMLESS: [&str; 6] = [
    "creation",
    "deletion",
    "non_fast_forward",
    "branch_name_pattern",
    "tag_name_pattern",
    "required_status_checks",
];

/// A rule that the queue can neither judge nor satisfy.
#[derive(Clone)]
pub(crate) struct Obstacle {
    /// What `waive` calls it.
    pub(crate) name: String,
    /// A clause that follows the base's name.
    pub(crate) why: String,
}

/// A base's rules, less those that are waived.
#[derive(Default)]
pub(crate) struct Rules {
    pub(crate) approvals: u16,
    pub(crate) obstacles: Vec<Obstacle>,
    /// Gitea holds a pull request back while a review that counts is asked for.
    pub(crate) requested_reviews: bool,
    pub(crate) protected_files: Vec<String>,
    pub(crate) signatures: bool,
    /// Only GitHub knows whether the right people have approved.
    pub(crate) code_owners: bool,
    pub(crate) conversations: bool,
    pub(crate) forbidden_methods: Vec<Method>,
    /// Whether GitHub's word that a pull request is blocked means that it breaks a rule that counts.
    pub(crate) has_verdict: bool,
    /// Whether the base takes the queue's push, if that can be read.
    pub(crate) admits_queue: Option<bool>,
    /// The rulesets that would refuse a push from anyone who may not bypass them.
    pub(crate) rulesets: Vec<u64>,
}

#[derive(Deserialize)]
struct GiteaRule {
    rule_name: String,
    block_on_official_review_requests: bool,
    require_signed_commits: bool,
    protected_file_patterns: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Classic {
    required_pull_request_reviews: Option<Reviews>,
    required_signatures: Switch,
    required_conversation_resolution: Switch,
    required_linear_history: Switch,
    lock_branch: Switch,
    enforce_admins: Switch,
    restrictions: Option<Actors>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Switch {
    enabled: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reviews {
    required_approving_review_count: u16,
    require_code_owner_reviews: bool,
    require_last_push_approval: bool,
    bypass_pull_request_allowances: Actors,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Actors {
    users: Vec<Account>,
    teams: Vec<Slug>,
    apps: Vec<Slug>,
}

#[derive(Deserialize)]
struct Slug {
    slug: String,
}

impl Actors {
    /// `None` if it depends on who is in a team.
    fn include(&self, login: &str) -> Option<bool> {
        let is_named = self.users.iter().any(|user| user.login == login)
            || self.apps.iter().any(|app| login.strip_suffix("[bot]") == Some(&app.slug));
        (is_named || self.teams.is_empty()).then_some(is_named)
    }
}

impl Rules {
    fn stop(&mut self, name: &str, why: &str) {
        self.obstacles.push(Obstacle { name: name.into(), why: why.into() });
    }

    fn stop_as_unread(&mut self, needs: &str) {
        self.stop(
            "protection",
            &format!("has protection that the queue cannot read without {needs}"),
        );
    }

    fn add(&mut self, Rule { kind, ruleset_id, parameters }: &Rule) {
        match kind.as_str() {
            "pull_request" => {
                self.approvals = self.approvals.max(parameters.required_approving_review_count);
                self.code_owners |= parameters.require_code_owner_review
                    || parameters.require_last_push_approval
                    || !parameters.required_reviewers.is_empty();
                self.conversations |= parameters.required_review_thread_resolution;
                let names = [
                    (Method::Merge, "merge"),
                    (Method::Squash, "squash"),
                    (Method::Rebase, "rebase"),
                ];
                for (method, name) in names {
                    let allowed = parameters.allowed_merge_methods.as_ref();
                    if allowed.is_some_and(|allowed| !allowed.iter().any(|it| it == name)) {
                        self.forbidden_methods.push(method);
                    }
                }
            }
            "required_signatures" => self.signatures = true,
            "required_linear_history" => self.forbidden_methods.push(Method::Merge),
            "update" => self.stop(kind, "restricts updates, which may be a freeze"),
            harmless if HARMLESS.contains(&harmless) => {}
            _ => self.stop(kind, &format!("has the rule {kind}, which the queue cannot enforce")),
        }
        if matches!(kind.as_str(), "pull_request" | "update" | "merge_queue") {
            self.rulesets.extend(ruleset_id.filter(|id| !self.rulesets.contains(id)));
        }
    }

    fn waive(&mut self, name: &str) {
        fn take<T: Default + PartialEq>(rule: &mut T) -> bool {
            std::mem::take(rule) != T::default()
        }
        let had = match name {
            "requested_reviews" => take(&mut self.requested_reviews),
            "protected_files" => take(&mut self.protected_files),
            "signatures" => take(&mut self.signatures),
            "code_owners" => take(&mut self.code_owners),
            "conversations" => take(&mut self.conversations),
            "merge_methods" => take(&mut self.forbidden_methods),
            "head_checks" | "verdict" => true,
            _ => self.obstacles.extract_if(.., |it| it.name == name).count() > 0,
        };
        self.has_verdict &= !had;
    }
}

impl Api {
    pub(crate) fn waives(&self, name: &str) -> bool {
        self.config.waive.iter().any(|it| it == name)
    }

    pub(crate) async fn rules_of(&self, name: &str, branch: &Branch) -> Result<Rules, PortError> {
        let mut all = Rules { approvals: self.config.approvals.get(), ..Rules::default() };
        match &branch.protection {
            &Protection::Gitea { ref rule, may_push, may_merge, approvals } => {
                (all.approvals, all.admits_queue) = (all.approvals.max(approvals), Some(may_push));
                if branch.is_protected {
                    self.add_gitea_rule(&mut all, rule, may_merge).await?;
                }
            }
            Protection::GitHub { is_classic, rules } => {
                // A pull request never meets a rule that asks for the queue's own status.
                let requires_queue = branch.checks.iter().any(|check| check.is_own());
                all.has_verdict = (*is_classic || !rules.is_empty()) && !requires_queue;
                all.admits_queue = Some(true);
                rules.iter().for_each(|rule| all.add(rule));
                if *is_classic {
                    self.add_classic_protection(&mut all, name).await?;
                }
            }
        }
        self.config.waive.iter().for_each(|name| all.waive(name));
        Ok(all)
    }

    /// Why the base, or the whole repository, takes no landing by this method.
    pub(crate) async fn against(
        &self,
        rules: &Rules,
        method: Method,
    ) -> Result<Option<Obstacle>, PortError> {
        let name = "merge_methods";
        let is_forbidden = rules.forbidden_methods.contains(&method)
            || !self.waives(name) && self.repository().await?.forbids(method);
        let why = format!("does not allow landing by {}", format!("{method:?}").to_lowercase());
        Ok(is_forbidden.then(|| Obstacle { name: name.into(), why }))
    }

    /// `None` if the account may not read them.
    async fn gitea_rules(&self) -> Result<Option<Vec<GiteaRule>>, PortError> {
        let reply = self.get("/branch_protections").await?;
        if reply.is_hidden() { Ok(None) } else { reply.json().map(Some) }
    }

    async fn add_gitea_rule(
        &self,
        all: &mut Rules,
        name: &str,
        may_merge: bool,
    ) -> Result<(), PortError> {
        if !may_merge {
            all.stop(
                "merge_allowlist",
                "does not list the queue's account among those who may merge",
            );
        }
        match self.gitea_rules().await?.into_iter().flatten().find(|rule| rule.rule_name == name) {
            None => all.stop_as_unread("an administrator's access"),
            Some(rule) => {
                all.requested_reviews = rule.block_on_official_review_requests;
                all.signatures = rule.require_signed_commits;
                let patterns = rule.protected_file_patterns.split(';').map(str::trim);
                all.protected_files.extend(patterns.filter(|it| !it.is_empty()).map(str::to_owned));
            }
        }
        Ok(())
    }

    async fn add_classic_protection(&self, all: &mut Rules, name: &str) -> Result<(), PortError> {
        let reply = self.get(&format!("/branches/{}/protection", encode_branch(name))).await?;
        if reply.status == 404 && reply.message() == "Branch not protected" {
            return Ok(());
        } else if reply.is_hidden() {
            all.admits_queue = None;
            all.stop_as_unread("read access to administration");
            return Ok(());
        }
        let classic: Classic = reply.json()?;
        all.signatures |= classic.required_signatures.enabled;
        all.conversations |= classic.required_conversation_resolution.enabled;
        all.forbidden_methods
            .extend(classic.required_linear_history.enabled.then_some(Method::Merge));
        if classic.lock_branch.enabled {
            all.stop("lock_branch", "is locked");
        }
        // GitHub may call every pull request blocked where only some people may push.
        all.has_verdict &= classic.restrictions.is_none();
        let reviews = classic.required_pull_request_reviews.as_ref();
        if let Some(reviews) = reviews {
            all.approvals = all.approvals.max(reviews.required_approving_review_count);
            all.code_owners |=
                reviews.require_code_owner_reviews || reviews.require_last_push_approval;
        }
        // Only an administrator's token can have read this.
        let is_app = self.config.app.is_some();
        if is_app || classic.enforce_admins.enabled {
            let lists = reviews.map(|it| &it.bypass_pull_request_allowances).into_iter();
            for list in lists.chain(&classic.restrictions) {
                let is_listed = list.include(self.login().await?);
                all.admits_queue =
                    if all.admits_queue == Some(false) { Some(false) } else { is_listed };
            }
        }
        Ok(())
    }

    /// Whether the credentials may always bypass a ruleset, if GitHub says.
    pub(crate) async fn bypasses(&self, ruleset: u64) -> Result<Option<bool>, PortError> {
        #[derive(Deserialize)]
        struct Ruleset {
            current_user_can_bypass: Option<String>,
        }
        let found: Option<Ruleset> = self.get(&format!("/rulesets/{ruleset}")).await?.found()?;
        let word = found.and_then(|it| it.current_user_can_bypass);
        Ok(word.map(|word| matches!(word.as_str(), "always" | "exempt")))
    }

    /// The name of a rule that would keep a branch from being forced or deleted, if there is one.
    pub(crate) async fn rule_against_forcing(
        &self,
        name: &str,
    ) -> Result<Option<String>, PortError> {
        if self.config.kind == ForgeKind::GitHub {
            for Rule { kind, ruleset_id, .. } in self.rules(name).await? {
                let bars = matches!(
                    kind.as_str(),
                    "creation"
                        | "deletion"
                        | "update"
                        | "non_fast_forward"
                        | "pull_request"
                        | "required_status_checks"
                );
                if let Some(ruleset) = ruleset_id.filter(|_| bars)
                    && self.bypasses(ruleset).await? == Some(false)
                {
                    return Ok(Some(format!("ruleset {ruleset}")));
                }
            }
            return Ok(None);
        }
        let covers = |rule: &String| {
            let glob = globset::GlobBuilder::new(rule).literal_separator(true).build();
            glob.is_ok_and(|glob| glob.compile_matcher().is_match(name))
        };
        Ok(self.gitea_rules().await?.into_iter().flatten().map(|rule| rule.rule_name).find(covers))
    }
}
