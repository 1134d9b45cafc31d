//! The part of GitHub's REST API that the adapter uses.

use serde_json::{Value, json};
use stackwright_core::PullState;
use stackwright_git::ToOid;
use stackwright_node::CommitId;

use super::bodies;
use super::login::Caller;
use super::state::{ACTIONS, Comment, OTHER_CI, QUEUE_APP, Run, State};
use crate::server::{Request, Response, decode};
use crate::{LABEL, READER, WRITER};

/// Fails the test when the fake is dropped.
pub(super) const NO_SUCH_ROUTE: u16 = 501;

fn ok(body: Value) -> Response {
    Response::json(200, &body)
}

fn not_found() -> Response {
    Response::refusal(404, "Not Found")
}

/// One page of a list. Like GitHub's, its link names the repository by number.
fn page<T>(request: &Request, items: &[T], body: impl Fn(&[T]) -> Value) -> Response {
    let number = |name, default| request.query().get(name).map_or(default, |n| n.parse().unwrap());
    let (size, page): (usize, usize) = (number("per_page", 30).min(100), number("page", 1));
    let response = ok(body(items.chunks(size).nth(page - 1).unwrap_or_default()));
    if page * size >= items.len() {
        return response;
    }
    let target = request.target.replace("/repos/octo/repo/", "/repositories/1/");
    let list =
        format!("http://{}{}", request.header("host"), target.split("&page=").next().unwrap());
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

pub(super) fn answer(state: &mut State, caller: Caller, request: &Request) -> Response {
    let segments: Vec<_> = request.path().split('/').skip(3).map(decode).collect();
    let segments: Vec<_> = segments.iter().map(String::as_str).collect();
    match (caller, request.method.as_str(), &segments[..]) {
        (Caller::App, "GET", ["app"]) => ok(bodies::app(QUEUE_APP)),
        (Caller::App, "GET", ["repos", "octo", "repo", "installation"]) => {
            ok(bodies::installation())
        }
        (Caller::App, "POST", ["app", "installations", "7", "access_tokens"]) => {
            let token = format!("installation-token-{}", state.tick());
            state.minted.push(token.clone());
            Response::json(201, &json!({"token": token, "expires_at": bodies::time(3600)}))
        }
        (Caller::App, ..) => Response::refusal(401, "Bad credentials"),
        (Caller::User, "GET", ["user"]) => ok(bodies::profile(caller.login())),
        (_, "GET", ["apps", slug]) => {
            let app = [ACTIONS, OTHER_CI].into_iter().find(|app| app.slug == *slug);
            app.map_or_else(not_found, |app| ok(bodies::app(app)))
        }
        (_, method, ["repos", "octo", "repo", rest @ ..] | ["repositories", "1", rest @ ..]) => {
            let route = match rest.first() {
                Some(&("pulls" | "issues")) => pulls,
                Some(&("commits" | "statuses" | "check-suites")) => checks,
                _ => repository,
            };
            route(state, caller, request, (method, rest)).unwrap_or(Response::empty(NO_SUCH_ROUTE))
        }
        (_, _, ["repos", ..]) => not_found(),
        _ => Response::empty(NO_SUCH_ROUTE),
    }
}

type Route<'a> = (&'a str, &'a [&'a str]);

fn repository(
    state: &mut State,
    _: Caller,
    request: &Request,
    route: Route<'_>,
) -> Option<Response> {
    Some(match route {
        ("GET", []) => ok(bodies::repository(false)),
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
        ("GET", ["branches", name @ ..]) => {
            let name = name.join("/");
            let Some(&tip) = state.branches.get(&name) else { return Some(not_found()) };
            let protection = state.protections.get(&name);
            let mut summary = json!({"enabled": protection.is_some()});
            if state.summarises_protection {
                let checks = protection.map_or(&[][..], |protection| &protection.checks);
                summary["required_status_checks"] = bodies::protected_checks(checks);
            }
            ok(bodies::branch(
                &name,
                tip,
                protection.is_some() || state.rules.contains_key(&name),
                summary,
            ))
        }
        ("GET", ["rules", "branches", name @ ..]) => {
            list(request, state.rules.get(&name.join("/")).into_iter().flatten(), |&rule| {
                rule.clone()
            })
        }
        ("GET", ["compare", range]) => {
            let (base, head) = range.split_once("...")?;
            let (base, head): (CommitId, CommitId) = (base.parse().ok()?, head.parse().ok()?);
            let counts = state.git.graph_ahead_behind(head.oid(), base.oid());
            counts.map_or_else(|_| not_found(), |counts| ok(bodies::comparison(base, counts)))
        }
        ("POST", ["git", "refs"]) => {
            let body = request.json();
            let (name, commit) =
                (body["ref"].as_str()?, body["sha"].as_str()?.parse::<CommitId>().ok()?);
            if state.git.reference(name, commit.oid(), false, "").is_err() {
                return Some(Response::refusal(422, "Reference already exists"));
            }
            state.notice_pushes();
            Response::json(201, &bodies::reference(name, commit))
        }
        ("DELETE", ["git", "refs", name @ ..]) => {
            let found = state.git.find_reference(&format!("refs/{}", name.join("/")));
            if found.and_then(|mut found| found.delete()).is_err() {
                return Some(Response::refusal(422, "Reference does not exist"));
            }
            state.notice_pushes();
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
    let body = request.json();
    Some(match route {
        ("GET", ["pulls"]) => {
            let query = request.query();
            let listed = state.pulls.iter().rev().filter(|pull| {
                (query["state"] == "all"
                    || (query["state"] == "open") == (pull.state == PullState::Open))
                    && query.get("base").is_none_or(|base| *base == pull.base)
                    && query.get("head").is_none_or(|head| *head == bodies::head_label(pull))
            });
            list(request, listed, |pull| bodies::pull(pull))
        }
        ("GET", ["pulls", _]) => ok(bodies::full_pull(state.pull(number?))),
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
            ok(bodies::full_pull(pull))
        }
        ("GET", ["pulls", _, "reviews"]) => {
            let reviews = state.pull(number?).reviews.iter().enumerate();
            list(request, reviews, |&(id, (login, state, commit))| {
                bodies::review(id, login, state, *commit)
            })
        }
        ("GET", ["issues", _, "comments"]) => {
            let comments = state.comments.iter().filter(|comment| Some(comment.number) == number);
            list(request, comments, |comment| bodies::comment(comment))
        }
        ("POST", ["issues", _, "comments"]) => {
            let (id, login, body) =
                (state.tick(), caller.login().into(), body["body"].as_str()?.into());
            state.comments.push(Comment { id, number: number?, login, body });
            Response::json(201, &bodies::comment(state.comments.last()?))
        }
        ("DELETE", ["issues", "comments", id]) => {
            let found = state.comments.iter().position(|comment| comment.id.to_string() == *id);
            found
                .map(|index| state.comments.remove(index))
                .map_or_else(not_found, |_| Response::empty(204))
        }
        ("POST", ["issues", _, "labels"]) if body["labels"] == json!([LABEL]) => {
            state.pull(number?).labelled = true;
            ok(json!([bodies::label()]))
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
            list(request, statuses, |status| bodies::status(status))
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
            status.description = body["description"].clone();
            Response::json(201, &bodies::status(status))
        }
        ("GET", ["commits", _, "check-runs"]) => {
            // Only the latest run of each name in each suite is listed.
            let mut seen = std::collections::BTreeSet::new();
            let runs = state.runs.iter().rev().filter(|run| Some(run.commit) == commit);
            let runs: Vec<&Run> = runs.filter(|run| seen.insert((run.suite, &run.name))).collect();
            page(request, &runs, |page| {
                let page: Value = page.iter().map(|run| bodies::run(run)).collect();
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
