//! Which checks a base requires, of a pull request's head and of a staged commit.

use globset::{Glob, GlobMatcher};
use ring::digest::{Context, SHA256};
use stackwright_node::PortError;

use crate::ForgeKind;
use crate::api::Api;
use crate::api::branches::{Branch, Requirement};
use crate::api::reports::{CheckRun, OWN_CONTEXTS};

const MAX_REQUIRED: usize = 1000;

/// A required check, ready to be compared with reports.
pub(crate) struct Check {
    pub(crate) requirement: Requirement,
    pattern: Option<GlobMatcher>,
    pub(crate) ignores_case: bool,
    /// Whether a head must have passed it. Otherwise it must only not have failed there.
    pub(crate) is_awaited_on_heads: bool,
    /// Whether it never reports on a staged commit.
    pub(crate) is_head_only: bool,
}

/// What Gitea Actions would call this context of a pull request's on a push.
pub(crate) fn on_push(context: &str) -> Option<String> {
    let (job, event) = context.rsplit_once(" (")?;
    (event.starts_with("pull_request") && event.ends_with(')')).then(|| format!("{job} (push)"))
}

impl Check {
    fn new(requirement: Requirement, kind: ForgeKind) -> Self {
        let is_pattern =
            kind == ForgeKind::Gitea && requirement.name.contains(['*', '?', '[', '{']);
        let pattern = Glob::new(&requirement.name).ok().filter(|_| is_pattern);
        Self {
            is_head_only: kind == ForgeKind::Gitea && on_push(&requirement.name).is_some(),
            pattern: pattern.map(|glob| glob.compile_matcher()),
            ignores_case: kind == ForgeKind::GitHub,
            is_awaited_on_heads: true,
            requirement,
        }
    }

    pub(crate) fn is_pattern(&self) -> bool {
        self.pattern.is_some()
    }

    /// A status of ours is no evidence, whatever pattern it matches.
    pub(crate) fn is_named(&self, context: &str) -> bool {
        let name = &self.requirement.name;
        !context.starts_with(OWN_CONTEXTS)
            && (name == context
                || self.ignores_case && name.eq_ignore_ascii_case(context)
                || self.pattern.as_ref().is_some_and(|pattern| pattern.is_match(context)))
    }

    pub(crate) fn is_met_by(&self, run: &CheckRun) -> bool {
        self.requirement.name == run.name
            && self.requirement.app.is_none_or(|app| Some(app) == run.app_id())
    }
}

/// A base's required checks, in a fixed order.
pub(crate) struct Required(Vec<Check>);

impl Required {
    /// `None` if the base does not exist.
    pub(crate) async fn read(api: &Api, base: &str) -> Result<Option<Self>, PortError> {
        api.branch(base).await?.map(|branch| Self::of(api, base, &branch)).transpose()
    }

    pub(crate) fn of(api: &Api, base: &str, branch: &Branch) -> Result<Self, PortError> {
        let (config, mut all) = (&api.config, branch.checks.clone());
        let named = |name: &String| Requirement::new(name.clone(), None);
        all.extend(config.required_checks.iter().chain(&config.head_checks).map(named));
        all.retain(|one| !one.is_own());
        if all.len() > MAX_REQUIRED {
            return Err(PortError::new(format!("{base} requires more than {MAX_REQUIRED} checks")));
        }
        let of_heads =
            Vec::from_iter(config.head_checks.iter().map(|it| Check::new(named(it), config.kind)));
        let check = |requirement: Requirement| {
            let is_the_forges = branch.checks.contains(&requirement) && !api.waives("head_checks");
            let mut check = Check::new(requirement, config.kind);
            check.is_head_only |= of_heads.iter().any(|it| it.is_named(&check.requirement.name));
            Check { is_awaited_on_heads: is_the_forges || check.is_head_only, ..check }
        };
        Ok(Self(all.into_iter().map(check).collect()))
    }

    pub(crate) fn all(&self) -> &[Check] {
        &self.0
    }

    pub(crate) fn on_staging(&self) -> impl Iterator<Item = &Check> {
        self.0.iter().filter(|check| !check.is_head_only)
    }

    /// Whether a context that some pattern matches is known never to report on a staged commit.
    pub(crate) fn is_head_only(&self, context: &str) -> bool {
        self.0.iter().any(|check| check.is_head_only && check.is_named(context))
    }

    /// Why a green verdict would not mean what the operator wants it to.
    pub(crate) fn flaw(&self, api: &Api, base: &str) -> Option<String> {
        (self.on_staging().next().is_none() && !api.config.allow_no_checks).then(|| {
            let rest = if self.0.is_empty() { "" } else { " that run on a push" };
            format!(
                "{base} requires no checks{rest}, so nothing would be tested; name some in its \
                 protection or in `required_checks`, or set `allow_no_checks`"
            )
        })
    }

    /// A number that changes with the checks of a staged commit.
    pub(crate) fn fingerprint(&self) -> u64 {
        let mut hash = Context::new(&SHA256);
        for Check { requirement: Requirement { name, app }, .. } in self.on_staging() {
            hash.update(serde_json::json!([name, app]).to_string().as_bytes());
        }
        hash.finish().as_ref().first_chunk().copied().map_or(0, u64::from_be_bytes)
    }
}
