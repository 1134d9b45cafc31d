//! Whether the forge itself would merge a pull request, apart from its being up to date.
//!
//! The queue's push bypasses protection, so nothing else stands between a change and the base.

use std::collections::BTreeMap;
use std::rc::Rc;

use globset::GlobBuilder;
use stackwright_core::PullState;
use stackwright_node::{CommitId, PortError};

use crate::api::Api;
use crate::api::pulls::PullRequest;
use crate::api::rules::{Obstacle, Rules};
use crate::checks::Reported;
use crate::required::Required;

/// All that a base asks.
pub(crate) struct Demands {
    pub(crate) required: Required,
    pub(crate) rules: Rules,
    pub(crate) tip: CommitId,
}

impl Demands {
    /// `None` if the base does not exist.
    pub(crate) async fn of(api: &Api, base: &str) -> Result<Option<Self>, PortError> {
        let Some(branch) = api.branch(base).await? else { return Ok(None) };
        let required = Required::of(api, base, &branch)?;
        Ok(Some(Self { required, tip: branch.tip, rules: api.rules_of(base, &branch).await? }))
    }

    /// Why nothing may land on the base.
    pub(crate) fn obstacle(&self, api: &Api, base: &str) -> Option<String> {
        let first = self.rules.obstacles.first().map(|it| it.explain(base));
        first.or_else(|| self.required.flaw(api, base))
    }
}

impl Obstacle {
    pub(crate) fn explain(&self, base: &str) -> String {
        format!("{base} {}; change that, or add \"{}\" to `waive`", self.why, self.name)
    }
}

/// What keeps a pull request out of the queue, as a clause.
pub(crate) enum Lack {
    Approval(String),
    Other(String),
}

impl Lack {
    pub(crate) fn into_words(self) -> String {
        let (Self::Approval(words) | Self::Other(words)) = self;
        words
    }
}

/// When a pull request is judged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Moment {
    Entering,
    /// A head that is staged as it is then shows the queue's own run, which is the batch's to judge.
    Landing,
}

/// Judges pull requests, and asks what each base demands only once.
pub(crate) struct Admission<'a> {
    api: &'a Api,
    moment: Moment,
    bases: BTreeMap<String, Option<Rc<Demands>>>,
}

/// Gitea's patterns ignore case, and their `**` needs no slash beside it.
fn is_protected(patterns: &[String], path: &str) -> bool {
    patterns.iter().any(|pattern| {
        let glob = GlobBuilder::new(&pattern.replace("**", "*"))
            .case_insensitive(true)
            .literal_separator(!pattern.contains("**"))
            .build();
        glob.is_ok_and(|glob| glob.compile_matcher().is_match(path))
    })
}

impl<'a> Admission<'a> {
    pub(crate) fn new(api: &'a Api, moment: Moment) -> Self {
        Self { api, moment, bases: BTreeMap::new() }
    }

    pub(crate) async fn lack(&mut self, pull: &PullRequest) -> Result<Option<Lack>, PortError> {
        let (api, base) = (self.api, &pull.base);
        let other = |words: &str| Ok(Some(Lack::Other(words.to_owned())));
        let Some(head) = pull.head.filter(|_| pull.state == PullState::Open) else {
            return other("it is not open");
        };
        if pull.is_draft {
            return other("it is a draft");
        }
        if !self.bases.contains_key(base) {
            self.bases.insert(base.clone(), Demands::of(api, base).await?.map(Rc::new));
        }
        let Some(demands) = self.bases[base].clone() else { return other("its base is gone") };
        let Demands { required, rules, .. } = &*demands;

        let reviews = api.reviews(pull).await?;
        let wanted = match (reviews.objector, rules.approvals.saturating_sub(reviews.approvals)) {
            (Some(login), _) => Some(format!("{login} asks for changes")),
            (None, 0) => None,
            (None, 1) => Some("its latest commit needs 1 more approval".into()),
            (None, more) => Some(format!("its latest commit needs {more} more approvals")),
        };
        if let Some(words) = wanted {
            return Ok(Some(Lack::Approval(words)));
        } else if let Some(obstacle) = demands.obstacle(api, base) {
            return other(&obstacle);
        } else if rules.requested_reviews && reviews.is_requested {
            return other("a requested review is outstanding");
        }

        let reported = Reported::on(api, head).await?;
        let is_ours = self.moment == Moment::Landing && reported.was_staged();
        for check in required.all() {
            if let Some(words) = reported.lack(check, is_ours && !check.is_head_only).await? {
                return other(&words);
            }
        }
        Ok(self.broken_rule(pull, rules, is_ours).await?.map(Lack::Other))
    }

    /// The rules that each take a request of their own.
    async fn broken_rule(
        &self,
        pull: &PullRequest,
        rules: &Rules,
        is_staged: bool,
    ) -> Result<Option<String>, PortError> {
        let (api, number) = (self.api, pull.number);
        if !api.waives("dependencies")
            && let Some(other) = api.open_dependency(number).await?
        {
            return Ok(Some(format!("it depends on #{other}, which is open")));
        }
        if !rules.protected_files.is_empty() {
            let files = api.files(number).await?;
            if let Some(file) = files.iter().find(|it| is_protected(&rules.protected_files, it)) {
                return Ok(Some(format!("it changes the protected file {file}")));
            }
        }
        if rules.signatures && !api.is_signed(number).await? {
            return Ok(Some("each of its commits needs a verified signature".into()));
        }
        let verdict = match rules.has_verdict || rules.code_owners {
            true => api.pull(number).await?.and_then(|pull| pull.verdict).unwrap_or_default(),
            false => String::new(),
        };
        if rules.code_owners || rules.conversations {
            let decision = api.decision(number).await?;
            let would_merge = ["clean", "unstable", "has_hooks"].contains(&verdict.as_str());
            if rules.code_owners && !decision.is_approved.unwrap_or(would_merge || is_staged) {
                return Ok(Some(
                    "it needs the approval of a code owner, or of someone who did not push last"
                        .into(),
                ));
            } else if rules.conversations && decision.is_unresolved {
                return Ok(Some("a conversation is unresolved".into()));
            }
        }
        let is_blocked = rules.has_verdict && verdict == "blocked" && !is_staged;
        Ok(is_blocked.then(|| "GitHub says that its merge is blocked".into()))
    }
}
