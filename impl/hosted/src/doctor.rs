//! Checks a repository's set-up, and changes nothing.

use std::collections::BTreeSet;

use pollster::block_on;
use serde::Serialize;
use stackwright_core::Method;
use stackwright_git::refs::Refs;
use stackwright_node::{PortError, inline, staging_branch};

use crate::admission::Demands;
use crate::api::Api;
use crate::api::repository::Repository;
use crate::attempts::STAGING;
use crate::credentials::Credentials;
use crate::{ForgeKind, HostedForge, refs};

/// What one check of the set-up found.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// What was checked.
    pub name: &'static str,
    /// Whether it is in order.
    pub ok: bool,
    /// What is so and, if it is not in order, what to do.
    pub message: String,
}

impl Finding {
    /// A message for a check that passed, or one for a check that failed.
    pub fn new(name: &'static str, outcome: Result<String, String>) -> Self {
        let (Ok(message) | Err(message)) = &outcome;
        Self { name, ok: outcome.is_ok(), message: inline(message) }
    }
}

/// The outer error is that the forge could not be asked.
type Outcome = Result<Result<String, String>, PortError>;

fn finding(name: &'static str, outcome: Outcome) -> Finding {
    Finding::new(name, outcome.unwrap_or_else(|error| Err(format!("cannot tell: {error}"))))
}

impl HostedForge {
    /// Checks all that a landing by `method` needs, on the default branch and on the base of each
    /// labelled pull request.
    pub fn examine(&self, method: Method) -> Vec<Finding> {
        block_on(examine(&self.api, method))
    }
}

async fn examine(api: &Api, method: Method) -> Vec<Finding> {
    let reached = async { Ok::<_, PortError>((api.login().await?, api.repository().await?)) };
    let (login, repository) = match reached.await {
        Ok(reached) => reached,
        Err(error) => {
            let advice = "check `url`, `repository` and the token, which on Gitea needs the scopes write:repository, write:issue and read:user";
            return vec![Finding::new("token", Err(format!("{error}; {advice}")))];
        }
    };
    let mut findings = vec![
        finding("token", token(api, login, &repository).await),
        finding("permissions", permissions(api, login, &repository).await),
        finding("git", git(api)),
        finding("label", label(api).await),
    ];
    if api.config.kind == ForgeKind::Gitea {
        findings.push(Finding::new("manual_merge", manual_merge(&repository)));
    }
    let open = api.open_pulls().await.unwrap_or_default();
    let is_base = |name: &&String| open.iter().all(|pull| pull.branch != **name);
    let asked = open.iter().filter(|pull| pull.label.is_some()).map(|pull| &pull.base);
    for base in BTreeSet::from_iter(asked.filter(is_base).chain([&repository.default_branch])) {
        match Demands::of(api, base).await {
            Ok(Some(demands)) => findings.extend([
                Finding::new("required_checks", required_checks(api, base, &demands)),
                finding("protection", protection(api, base, &demands, method).await),
                finding("bypass", bypass(api, login, base, &demands).await),
                finding("staging", staging(api, base).await),
            ]),
            Ok(None) => findings
                .push(Finding::new("protection", Err(format!("{base} does not exist; push it")))),
            Err(error) => findings.push(finding("protection", Err(error))),
        }
    }
    findings
}

async fn token(api: &Api, login: &str, repository: &Repository) -> Outcome {
    if let Credentials::App(_) = api.credentials {
        return Ok(Ok(format!("the queue is the App {login}")));
    }
    let instead = "use an App, or a classic token with the scopes repo and workflow";
    let (token, mut missing) = (api.token().await?, Vec::new());
    if api.config.kind == ForgeKind::Gitea {
        let scopes = ["write:repository", "write:issue"].into_iter().zip(api.may_write().await?);
        missing.extend(scopes.filter(|(_, has)| !has).map(|(scope, _)| scope));
    } else if token.expose().starts_with("github_pat_") && repository.private {
        return Ok(Err(format!(
            "a fine-grained token cannot read a private repository's check runs; {instead}"
        )));
    } else if let Some(scopes) = api.scopes().await? {
        let has = |wanted: &str| scopes.iter().any(|it| it == wanted);
        let has_repository = has("repo") || has("public_repo") && !repository.private;
        missing.extend((!has_repository).then_some("repo"));
        missing.extend((!has("workflow")).then_some("workflow"));
    }
    Ok(match missing.is_empty() {
        true => Ok(format!("the queue is {login}")),
        false => Err(format!(
            "the token of {login} lacks {}; make one that has it",
            missing.join(" and ")
        )),
    })
}

async fn permissions(api: &Api, login: &str, repository: &Repository) -> Outcome {
    if repository.archived {
        return Ok(Err("the repository is archived; unarchive it".into()));
    }
    if let Credentials::App(app) = &api.credentials {
        let granted = api.installation(app).await?.permissions;
        let needed = ["checks", "contents", "pull_requests", "statuses", "workflows"].into_iter();
        let missing =
            Vec::from_iter(needed.filter(|name| granted.get(*name).is_none_or(|it| it == "read")));
        return Ok(match missing.is_empty() {
            true => Ok(format!("{login} may write all that it needs to")),
            false => Err(format!(
                "give the App write access to {}, and accept that on its installation",
                missing.join(", ")
            )),
        });
    }
    Ok(match (&repository.permissions, api.config.kind) {
        (access, _) if access.admin => Ok(format!("{login} administers the repository")),
        (access, ForgeKind::GitHub) if access.push => {
            Ok(format!("{login} may write to the repository"))
        }
        (_, ForgeKind::GitHub) => Err(format!("give {login} write access to the repository")),
        (_, ForgeKind::Gitea) => Err(format!(
            "make {login} an administrator of the repository, so that it can read protection and reviewers' access"
        )),
    })
}

fn git(api: &Api) -> Outcome {
    let listed = refs::without_mirror(api, |remote| remote.list("refs/heads/"));
    Ok(match listed {
        Ok(_) => Ok(format!("git reaches {}.git", api.addresses.web)),
        Err(error) => {
            Err(format!("{error}; git must reach the repository over HTTP, with the same token"))
        }
    })
}

async fn label(api: &Api) -> Outcome {
    let name = &api.config.label;
    Ok(match api.has_label().await? {
        true => Ok(format!("the label {name} exists")),
        false => Err(format!("the repository has no label named {name}; create it")),
    })
}

fn manual_merge(repository: &Repository) -> Result<String, String> {
    let (harm, more) = match (repository.allow_manual_merge, repository.autodetect_manual_merge) {
        (Some(false), _) => ("would be closed, not merged", "\"Manually merged\" and "),
        // After a push, Gitea finds nothing left of an open pull request whose head has landed.
        (_, Some(false)) => ("could lose its diff", ""),
        _ => return Ok("Gitea can be told that a pull request has landed, and can see it".into()),
    };
    Err(format!(
        "a landed pull request {harm}; turn on {more}\"autodetect manual merge\" in the repository's settings"
    ))
}

fn required_checks(api: &Api, base: &str, demands: &Demands) -> Result<String, String> {
    let names =
        Vec::from_iter(demands.required.on_staging().map(|check| check.requirement.name.as_str()));
    match demands.required.flaw(api, base) {
        Some(flaw) => Err(flaw),
        None if names.is_empty() => {
            Ok(format!("{base} takes changes untested, as `allow_no_checks` says"))
        }
        None => Ok(format!("CI must report {} on pushes to {STAGING}**", names.join(", "))),
    }
}

async fn protection(
    api: &Api,
    base: &str,
    Demands { rules, .. }: &Demands,
    method: Method,
) -> Outcome {
    let mut obstacles = Vec::from_iter(rules.obstacles.iter().map(|it| it.explain(base)));
    obstacles.extend(api.against(rules, method).await?.map(|it| it.explain(base)));
    Ok(match (obstacles.is_empty(), rules.signatures) {
        (false, _) => Err(obstacles.join(". ")),
        (true, true) => {
            Ok(format!("the queue enforces the rules of {base}, and its mirror must sign commits"))
        }
        (true, false) => Ok(format!("the queue enforces the rules of {base}")),
    })
}

async fn bypass(api: &Api, login: &str, base: &str, Demands { rules, .. }: &Demands) -> Outcome {
    let mut verdicts = vec![rules.admits_queue];
    for &ruleset in &rules.rulesets {
        verdicts.push(api.bypasses(ruleset).await?);
    }
    let list = match api.config.kind {
        ForgeKind::Gitea => "push allowlist of its protection",
        ForgeKind::GitHub => "bypass list of its protection and of each ruleset",
    };
    Ok(match (verdicts.contains(&Some(false)), verdicts.contains(&None)) {
        (true, _) => Err(format!("{login} may not push to {base}; add it to the {list}")),
        (false, true) => {
            Ok(format!("the forge does not say whether {login} is on the {list} for {base}"))
        }
        (false, false) => Ok(format!("{login} may push to {base}")),
    })
}

async fn staging(api: &Api, base: &str) -> Outcome {
    for branch in [0, 1].map(|slot| staging_branch(base, slot)) {
        if let Some(rule) = api.rule_against_forcing(&branch).await? {
            return Ok(Err(format!(
                "{rule} protects {branch}, which the queue must force and delete; leave it out of that rule"
            )));
        }
    }
    Ok(Ok(format!("the staging branches of {base} are not protected")))
}
