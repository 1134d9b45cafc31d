//! The part of GitHub's REST API that the adapter uses.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};
use stackwright_core::PullState;
use stackwright_node::CommitId;

use crate::http::decode;
use crate::{
    ACTIONS, Comment, LABEL, OTHER_CI, QUEUE_APP, READER, Repository, Request, Response, Run,
    State, WRITER, bodies,
};

/// The answer to a request that the fake cannot serve, which must fail whatever made it.
pub const NO_SUCH_ROUTE: u16 = 501;

/// Whose credentials a request bears.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    User,
    App,
    Installation,
}

impl Caller {
    fn login(self) -> &'static str {
        match self {
            Self::User => "queue",
            Self::App | Self::Installation => "queue[bot]",
        }
    }
}

impl State {
    /// Answers a request whose credentials have been accepted.
    pub fn serve(&mut self, git: &dyn Repository, caller: Caller, request: &Request) -> Response {
        assert_eq!(request.header("x-github-api-version"), "2022-11-28");
        self.catch_up(git);
        let mut response = answer(self, git, caller, request);
        if let Some(scopes) = self.scopes.filter(|_| caller == Caller::User) {
            response = response.with("x-oauth-scopes", scopes);
        }
        if (request.method.as_str(), response.status) != ("GET", 200) {
            return response;
        }
        let mut hasher = DefaultHasher::new();
        response.body.hash(&mut hasher);
        let etag = format!("W/\"{:x}\"", hasher.finish());
        let is_known = request.header("if-none-match") == etag;
        if is_known { Response::empty(304) } else { response }.with("etag", etag)
    }
}

fn ok(body: Value) -> Response {
    Response::json(200, &body)
}

fn not_found() -> Response {
    Response::refusal(404, "Not Found")
}

/// One page of a list. Like GitHub's, its link names the repository by number.
fn page<T>(request: &Request, items: &[T], body: impl Fn(&[T]) -> Value) -> Response {
    let number = |name, default| {
        request.query().get(name).map_or(default, |n| n.parse().expect("it is a number"))
    };
    let (size, page): (usize, usize) = (number("per_page", 30).min(100), number("page", 1));
    let response = ok(body(items.chunks(size).nth(page - 1).unwrap_or_default()));
    if page * size >= items.len() {
        return response;
    }
    let target = request.target.replace("/repos/octo/repo/", "/repositories/1/");
    let list = format!(
        "http://{}{}",
        request.header("host"),
        target.split("&page=").next().unwrap_or_default()
    );
    let (next, last) = (page + 1, items.len().div_ceil(size));
    response.with(
        "link",
        format!(r#"<{list}&page={last}>; rel="last", <{list}&page={next}>; rel="next""#),
    )
}

fn list<T>(
    request: &Request,
    items: impl Iterator<Item = T>,
    body: impl Fn(&T) -> Value,
) -> Response {
    page(request, &items.collect::<Vec<_>>(), |items| items.iter().map(&body).collect())
}

fn answer(state: &mut State, git: &dyn Repository, caller: Caller, request: &Request) -> Response {
    if request.path() == "/api/graphql" {
        return conversations(state, &request.json());
    }
    let segments: Vec<_> = request.path().split('/').skip(3).map(decode).collect();
    let segments: Vec<_> = segments.iter().map(String::as_str).collect();
    match (caller, request.method.as_str(), &segments[..]) {
        (Caller::App, "GET", ["app"]) => ok(state.app(QUEUE_APP)),
        (Caller::App, "GET", ["repos", "octo", "repo", "installation"]) => ok(state.installation()),
        (Caller::App, "POST", ["app", "installations", "7", "access_tokens"]) => {
            let token = format!("installation-token-{}", state.tick());
            state.minted.push(token.clone());
            Response::json(201, &json!({"token": token, "expires_at": bodies::time(3600)}))
        }
        (Caller::App, ..) => Response::refusal(401, "Bad credentials"),
        (Caller::User, "GET", ["user"]) => ok(state.profile(caller.login())),
        (_, "GET", ["apps", slug]) => {
            let app = [ACTIONS, OTHER_CI].into_iter().find(|app| app.slug == *slug);
            app.map_or_else(not_found, |app| ok(state.app(app)))
        }
        (_, method, ["repos", "octo", "repo", rest @ ..] | ["repositories", "1", rest @ ..]) => {
            let route = (method, rest);
            let response = match rest.first() {
                Some(&("pulls" | "issues")) => pulls(state, caller, request, route),
                Some(&("commits" | "statuses" | "check-suites")) => {
                    checks(state, caller, request, route)
                }
                _ => repository(state, git, request, route),
            };
            response.unwrap_or(Response::empty(NO_SUCH_ROUTE))
        }
        (_, _, ["repos", ..]) => not_found(),
        _ => Response::empty(NO_SUCH_ROUTE),
    }
}

/// The only query of the GraphQL API that the adapter sends.
fn conversations(state: &mut State, query: &Value) -> Response {
    let pull = state.pull(query["variables"]["number"].as_u64().expect("it names a pull request"));
    let threads = json!({"nodes": [{"isResolved": !pull.has_open_conversation}], "pageInfo": {"hasNextPage": false, "endCursor": null}});
    let pull = json!({"reviewDecision": pull.decision, "reviewThreads": threads});
    ok(json!({"data": {"repository": {"pullRequest": pull}}}))
}

type Route<'a> = (&'a str, &'a [&'a str]);

fn repository(
    state: &mut State,
    git: &dyn Repository,
    request: &Request,
    route: Route<'_>,
) -> Option<Response> {
    Some(match route {
        ("GET", []) => ok(state.repository(false)),
        ("GET", ["collaborators", login, "permission"]) => {
            let permission = match *login {
                READER => "read",
                writer if writer.starts_with(WRITER) => "write",
                _ => return Some(not_found()),
            };
            ok(json!({"permission": permission, "role_name": permission, "user": null}))
        }
        ("GET", ["branches", name @ .., "protection", "required_status_checks"]) => {
            match state.protections.get(&name.join("/")) {
                _ if !state.shows_protection => not_found(),
                None => Response::refusal(404, "Branch not protected"),
                Some(protection) => ok(bodies::protected_checks(&protection.checks)),
            }
        }
        ("GET", ["branches", name @ .., "protection"]) => {
            match state.protections.get(&name.join("/")) {
                _ if !state.shows_protection => not_found(),
                None => Response::refusal(404, "Branch not protected"),
                Some(protection) => ok(bodies::protection(protection)),
            }
        }
        ("GET", ["branches", name @ ..]) => {
            let name = name.join("/");
            state.branches.get(&name).map_or_else(not_found, |&tip| ok(state.branch(&name, tip)))
        }
        ("GET", ["labels"]) => {
            list(request, state.has_label.then(|| state.label()).into_iter(), Value::clone)
        }
        ("GET", ["rulesets", id]) => ok(
            json!({"id": id.parse::<u64>().ok()?, "name": "rules", "source": "octo/repo", "enforcement": "active", "current_user_can_bypass": state.bypass}),
        ),
        ("GET", ["git", "commits", id]) => ok(bodies::git_commit(id.parse().ok()?)),
        ("GET", ["rules", "branches", name @ ..]) => {
            list(request, state.rules.get(&name.join("/")).into_iter().flatten(), |&rule| {
                rule.clone()
            })
        }
        ("GET", ["compare", range]) => {
            let (base, head) = range.split_once("...")?;
            let (base, head): (CommitId, CommitId) = (base.parse().ok()?, head.parse().ok()?);
            let counts = git.ahead(head, base).zip(git.ahead(base, head));
            counts
                .map_or_else(not_found, |(ahead, behind)| ok(state.comparison(base, ahead, behind)))
        }
        ("POST", ["git", "refs"]) => {
            let body = request.json();
            let (name, commit) =
                (body["ref"].as_str()?, body["sha"].as_str()?.parse::<CommitId>().ok()?);
            let branch = name.strip_prefix("refs/heads/")?;
            if state.branches.contains_key(branch) {
                return Some(Response::refusal(422, "Reference already exists"));
            }
            state.set_branch(git, branch, Some(commit));
            Response::json(201, &bodies::reference(name, commit))
        }
        ("DELETE", ["git", "refs", "heads", name @ ..]) => {
            if !state.branches.contains_key(&name.join("/")) {
                return Some(Response::refusal(422, "Reference does not exist"));
            }
            state.set_branch(git, &name.join("/"), None);
            Response::empty(204)
        }
        _ => return None,
    })
}

fn pulls(
    state: &mut State,
    caller: Caller,
    request: &Request,
    route: Route<'_>,
) -> Option<Response> {
    let number = route.1.get(1).and_then(|number| number.parse::<u64>().ok());
    if number.is_some_and(|number| number > state.pulls.len() as u64) {
        return Some(not_found());
    }
    let (body, index) =
        (request.json(), number.and_then(|it| usize::try_from(it).ok()?.checked_sub(1)));
    Some(match route {
        ("GET", ["pulls"]) => {
            let query = request.query();
            let listed = state.pulls.iter().rev().filter(|pull| {
                (query["state"] == "all"
                    || (query["state"] == "open") == (pull.state == PullState::Open))
                    && query.get("base").is_none_or(|base| *base == pull.base)
                    && query.get("head").is_none_or(|head| *head == bodies::head_label(pull))
            });
            list(request, listed, |pull| state.listed_pull(pull))
        }
        ("GET", ["pulls", _]) => ok(state.full_pull(&state.pulls[index?])),
        ("GET", ["pulls", _, "commits"]) => {
            let pull = &state.pulls[index?];
            ok(json!([state.commit(pull.head, pull.is_signed)]))
        }
        ("PATCH", ["pulls", _]) => {
            let pull = state.pull(number?);
            let base = body["base"].as_str();
            if pull.state == PullState::Merged
                || base.is_some() && (pull.is_pinned || pull.state != PullState::Open)
            {
                return Some(Response::refusal(422, "Validation Failed"));
            }
            pull.base = base.unwrap_or(&pull.base).to_owned();
            if body["state"] == "closed" {
                pull.state = PullState::Closed;
            }
            ok(state.full_pull(&state.pulls[index?]))
        }
        ("GET", ["pulls", _, "reviews"]) => {
            let reviews = state.pulls[index?].reviews.iter().enumerate();
            list(request, reviews, |&(id, (login, word, commit))| {
                state.review_body(id, login, word, *commit)
            })
        }
        ("GET", ["issues", _, "comments"]) => {
            let comments = state.comments.iter().filter(|comment| Some(comment.number) == number);
            list(request, comments, |comment| state.comment(comment))
        }
        ("POST", ["issues", _, "comments"]) => {
            let (id, login, body) =
                (state.tick(), caller.login().into(), body["body"].as_str()?.into());
            state.comments.push(Comment { id, number: number?, login, body });
            Response::json(201, &state.comment(state.comments.last()?))
        }
        ("DELETE", ["issues", "comments", id]) => {
            let found = state.comments.iter().position(|comment| comment.id.to_string() == *id);
            found
                .map(|index| state.comments.remove(index))
                .map_or_else(not_found, |_| Response::empty(204))
        }
        ("POST", ["issues", _, "labels"]) if body["labels"] == json!([LABEL]) => {
            state.pull(number?).labelled = true;
            ok(json!([state.label()]))
        }
        ("DELETE", ["issues", _, "labels", LABEL]) => {
            let was_labelled = std::mem::take(&mut state.pull(number?).labelled);
            if was_labelled { ok(json!([])) } else { not_found() }
        }
        _ => return None,
    })
}

fn checks(
    state: &mut State,
    caller: Caller,
    request: &Request,
    route: Route<'_>,
) -> Option<Response> {
    let commit = route.1.get(1)?.parse::<CommitId>().ok();
    Some(match route {
        ("GET", ["commits", _, "statuses"]) => {
            let statuses =
                state.statuses.iter().rev().filter(|status| Some(status.commit) == commit);
            list(request, statuses, |status| state.status_body(status))
        }
        ("POST", ["statuses", _]) => {
            let body = request.json();
            assert!(body["description"].as_str()?.chars().count() <= 140);
            state.status(
                commit?,
                caller.login(),
                body["context"].as_str()?,
                body["state"].as_str()?,
            );
            let status = state.statuses.last_mut()?;
            status.description = body["description"].as_str().map(str::to_owned);
            status.link = body["target_url"].as_str().map(str::to_owned);
            Response::json(201, &state.status_body(state.statuses.last()?))
        }
        ("GET", ["commits", _, "check-runs"]) => {
            // Only the latest run of each name in each suite is listed.
            let mut seen = std::collections::BTreeSet::new();
            let runs = state.runs.iter().rev().filter(|run| Some(run.commit) == commit);
            let runs: Vec<&Run> = runs.filter(|run| seen.insert((run.suite, &run.name))).collect();
            page(request, &runs, |page| {
                let page: Value = page.iter().map(|run| state.run_body(run)).collect();
                json!({"total_count": runs.len(), "check_runs": page})
            })
        }
        ("POST", ["check-suites", suite, "rerequest"]) => {
            let run = state.runs.iter().find(|run| run.suite.to_string() == *suite)?;
            if !state.allows_rerequest {
                return Some(Response::refusal(403, "Resource not accessible by integration"));
            }
            state.triggers.push((format!("suite of {}", run.app.slug), run.commit));
            Response::json(201, &json!({}))
        }
        _ => return None,
    })
}
