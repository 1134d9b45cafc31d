//! What a base requires, and what a commit has to show for it.

use std::collections::BTreeMap;

use globset::{Glob, GlobMatcher};
use ring::digest::{Context, SHA256};
use stackwright_core::{Checks, Report, Status};
use stackwright_node::{CommitId, PortError};

use crate::ForgeKind;
use crate::api::Api;
use crate::api::branches::Requirement;
use crate::api::reports::{CheckRun, OWN_CONTEXTS};
use crate::attempts::Attempts;

const MAX_REQUIRED: usize = 1000;

/// A required check, ready to be compared with reports.
pub(crate) struct Check {
    requirement: Requirement,
    pattern: Option<GlobMatcher>,
    ignores_case: bool,
}

impl Check {
    fn new(requirement: Requirement, kind: ForgeKind) -> Self {
        let pattern = match kind {
            ForgeKind::Gitea => {
                Glob::new(&requirement.name).ok().map(|glob| glob.compile_matcher())
            }
            ForgeKind::GitHub => None,
        };
        Self { requirement, pattern, ignores_case: kind == ForgeKind::GitHub }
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

/// A report, with what a person needs to look it up.
pub(crate) struct Evidence {
    pub(crate) report: Report,
    pub(crate) name: String,
    pub(crate) url: Option<String>,
}

impl Required {
    /// `None` if the base does not exist.
    pub(crate) fn of(api: &Api, base: &str) -> Result<Option<Self>, PortError> {
        let Some(branch) = api.branch(base)? else { return Ok(None) };
        let mut all = branch.checks;
        all.extend(
            api.config.required_checks.iter().map(|name| Requirement::new(name.clone(), None)),
        );
        // A team may require the queue's own status, to keep people from merging by hand.
        all.retain(|one| !one.name.starts_with(OWN_CONTEXTS));
        if all.len() > MAX_REQUIRED {
            return Err(PortError::new(format!("{base} requires more than {MAX_REQUIRED} checks")));
        }
        Ok(Some(Self(all.into_iter().map(|one| Check::new(one, api.config.kind)).collect())))
    }

    pub(crate) fn checks(&self) -> &[Check] {
        &self.0
    }

    /// Whether a green verdict would mean what the operator wants it to.
    fn can_judge(&self, api: &Api) -> bool {
        !self.0.is_empty() || api.config.allow_no_checks
    }

    /// The last word of each required check in each attempt.
    pub(crate) fn evidence(&self, api: &Api, commit: CommitId) -> Result<Vec<Evidence>, PortError> {
        let (statuses, runs) = (api.statuses(commit)?, api.check_runs(commit)?);
        let attempts = Attempts::among(&statuses);
        let skipped = if api.config.skipped_fails { Status::Failed } else { Status::Passed };
        let mut all = Vec::new();
        for (index, check) in (0..).zip(&self.0) {
            let evidence = |attempt, status, name: &str, url: &Option<String>| Evidence {
                report: Report { check: index, attempt, status },
                name: name.to_owned(),
                url: url.clone(),
            };
            let mut last_words = BTreeMap::new();
            for status in statuses.iter().filter(|status| check.is_named(&status.context)) {
                let app = check.requirement.app;
                if app.is_none() || app == api.app_behind(status)? {
                    let name = if check.ignores_case { "" } else { status.context.as_str() };
                    last_words.insert((name, attempts.of_status(status)), status);
                }
            }
            let mut own = Vec::new();
            for (&(name, attempt), status) in &last_words {
                let said = status_of(&status.state, skipped);
                own.push(evidence(attempt, said, &status.context, &status.target_url));
                // Each context that a pattern has matched must report in the latest attempt too.
                if !last_words.contains_key(&(name, attempts.latest())) {
                    own.push(evidence(attempts.latest(), Status::Running, &status.context, &None));
                }
            }
            let runs: Vec<_> = runs.iter().filter(|run| check.is_met_by(run)).collect();
            for run in &runs {
                let said = match (run.status.as_str(), &run.conclusion) {
                    ("completed", Some(conclusion)) => status_of(conclusion, skipped),
                    _ => Status::Running,
                };
                // CI cancels a run when the same commit is pushed again. Its successor speaks.
                let succeeds =
                    |later: &&CheckRun| later.id > run.id && later.app_id() == run.app_id();
                if said != Status::Cancelled || !runs.iter().any(succeeds) {
                    own.push(evidence(attempts.of_run(run), said, &run.name, &run.html_url));
                }
            }
            let awaits_run = !runs.is_empty() || own.is_empty();
            let has_run = runs.iter().any(|run| attempts.of_run(run) == attempts.latest());
            // An attempt that nothing has answered still counts, so that the next gets a new number.
            if awaits_run && !has_run {
                own.push(evidence(
                    attempts.latest(),
                    Status::Running,
                    &check.requirement.name,
                    &None,
                ));
            }
            all.append(&mut own);
        }
        Ok(all)
    }
}

/// Translates a status's state or a run's conclusion. A word that is not known never passes.
fn status_of(word: &str, skipped: Status) -> Status {
    match word {
        "success" => Status::Passed,
        "skipped" | "neutral" | "warning" => skipped,
        "pending" => Status::Running,
        "cancelled" | "timed_out" | "stale" => Status::Cancelled,
        _ => Status::Failed,
    }
}

/// A number that changes with the base's required checks. Having none is an error unless allowed.
pub(crate) fn fingerprint(api: &Api, base: &str) -> Result<u64, PortError> {
    // The protocol learns of a deleted base from its ref.
    let Some(required) = Required::of(api, base)? else { return Ok(0) };
    if !required.can_judge(api) {
        return Err(PortError::new(format!(
            "{base} requires no checks, so nothing would be tested; name some in its protection \
             or in `required_checks`, or set `allow_no_checks`"
        )));
    }
    let mut hash = Context::new(&SHA256);
    for Check { requirement: Requirement { name, app }, .. } in required.checks() {
        hash.update(serde_json::json!([name, app]).to_string().as_bytes());
    }
    Ok(hash.finish().as_ref().first_chunk().copied().map_or(0, u64::from_be_bytes))
}

pub(crate) fn read(api: &Api, base: &str, commit: CommitId) -> Result<Checks, PortError> {
    match Required::of(api, base)?.filter(|required| required.can_judge(api)) {
        Some(required) => Ok(Checks {
            required: required.checks().len().try_into()?,
            reports: required.evidence(api, commit)?.iter().map(|one| one.report).collect(),
        }),
        // Never green. An error here would keep a restack waiting past its deadline.
        None => Ok(Checks { required: 1, reports: Vec::new() }),
    }
}
