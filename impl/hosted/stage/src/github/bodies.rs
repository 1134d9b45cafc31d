//! The fake GitHub's JSON, with every field that the published description requires.

use serde_json::{Value, json};
use stackwright_core::PullState;
use stackwright_node::CommitId;

use super::state::{App, Comment, CommitStatus, Pull, QUEUE_APP, Run};
use crate::{CI_PAGES, LABEL};

const URL: &str = "https://github.example.com/thing";

pub(super) fn time(seconds: u64) -> String {
    format!("2030-01-01T{:02}:{:02}:{:02}Z", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

/// Fills in the fields that the adapter has no use for. Their names are separated by spaces.
trait Filled {
    fn with(self, names: &str, value: impl Into<Value>) -> Self;
    /// `url`, and each name with `_url` after it.
    fn with_urls(self, names: &str) -> Self;
    /// What nearly every object has.
    fn stamped(self) -> Self;
}

impl Filled for Value {
    fn with(mut self, names: &str, value: impl Into<Value>) -> Self {
        let (value, fields) = (value.into(), self.as_object_mut().unwrap());
        for name in names.split_whitespace() {
            fields.entry(name).or_insert_with(|| value.clone());
        }
        self
    }

    fn with_urls(self, names: &str) -> Self {
        let names: String = names.split_whitespace().flat_map(|name| [name, "_url "]).collect();
        self.with(&names, URL).with("url", URL)
    }

    fn stamped(self) -> Self {
        self.with("id", 1).with("node_id", "node").with("created_at updated_at", time(0))
    }
}

fn user(login: &str) -> Value {
    let kind = if login.ends_with("[bot]") { "Bot" } else { "User" };
    json!({"login": login, "id": 1, "node_id": "node", "type": kind, "site_admin": false, "gravatar_id": ""})
        .with_urls("avatar events followers following gists html organizations received_events")
        .with_urls("repos starred subscriptions")
}

pub(super) fn profile(login: &str) -> Value {
    user(login)
        .stamped()
        .with("bio blog company email hireable location name", Value::Null)
        .with("followers following public_gists public_repos", 0)
}

pub(super) fn app(app: App) -> Value {
    json!({"id": app.id, "slug": app.slug, "name": app.slug, "owner": user("octo"), "events": []})
        .stamped()
        .with("description", Value::Null)
        .with("permissions", json!({}))
        .with("external_url html_url", URL)
}

pub(super) fn installation() -> Value {
    json!({"id": 7, "app_id": QUEUE_APP.id, "app_slug": QUEUE_APP.slug, "events": [], "permissions": {}})
        .with("target_id", 1)
        .with("target_type", "User")
        .with("repository_selection", "selected")
        .with("account single_file_name suspended_by suspended_at", Value::Null)
        .with("created_at updated_at", time(0))
        .with("access_tokens_url html_url repositories_url", URL)
}

pub(super) fn repository(is_fork: bool) -> Value {
    let (id, owner) = if is_fork { (2, "reader") } else { (1, "octo") };
    json!({"id": id, "name": "repo", "full_name": format!("{owner}/repo"), "owner": user(owner)})
        .stamped()
        .with("fork", is_fork)
        .with("default_branch", "main")
        .with("pushed_at", time(0))
        .with("description homepage language license", Value::Null)
        .with("private archived disabled has_issues has_projects has_wiki has_pages", false)
        .with("has_discussions has_downloads", false)
        .with("forks forks_count open_issues open_issues_count size stargazers_count", 0)
        .with("watchers watchers_count network_count subscribers_count", 0)
        .with_urls(
            "archive assignees blobs branches collaborators comments commits compare contents",
        )
        .with_urls("contributors deployments downloads events forks git_commits git_refs git_tags")
        .with_urls("hooks html issue_comment issue_events issues keys labels languages merges")
        .with_urls("milestones notifications pulls releases stargazers statuses subscribers")
        .with_urls("subscription tags teams trees clone git mirror ssh svn")
}

pub(super) fn label() -> Value {
    json!({"id": 1, "node_id": "node", "url": URL, "name": LABEL, "color": "336699", "default": false})
        .with("description", "")
        .with("archived_at archived_by", Value::Null)
}

pub(super) fn head_label(pull: &Pull) -> String {
    format!("{}:{}", if pull.is_fork { "reader" } else { "octo" }, pull.branch)
}

pub(super) fn pull(pull: &Pull) -> Value {
    let end = |label: String, name: &str, is_fork| json!({"label": label, "ref": name, "sha": pull.head, "repo": repository(is_fork), "user": user("octo")});
    let links = "comments commits statuses html issue review_comments review_comment self";
    json!({
        "number": pull.number,
        "title": format!("Change {}", pull.branch),
        "user": user("author"),
        "state": if pull.state == PullState::Open { "open" } else { "closed" },
        "merged_at": (pull.state == PullState::Merged).then(|| time(1)),
        "draft": pull.is_draft,
        "labels": Vec::from_iter(pull.labelled.then(label)),
        "head": end(head_label(pull), &pull.branch, pull.is_fork),
        "base": end(format!("octo:{}", pull.base), &pull.base, false),
        "_links": json!({}).with(links, json!({"href": URL})),
        "author_association": "MEMBER",
        "locked": false,
    })
    .stamped()
    .with("assignee body closed_at merge_commit_sha milestone auto_merge", Value::Null)
    .with_urls("comments commits diff html issue patch review_comment review_comments statuses")
}

pub(super) fn full_pull(one: &Pull) -> Value {
    pull(one)
        .with("merged", one.state == PullState::Merged)
        .with("maintainer_can_modify", false)
        .with("mergeable_state", "unknown")
        .with("mergeable merged_by", Value::Null)
        .with("additions changed_files comments commits deletions review_comments", 0)
}

pub(super) fn review(id: usize, login: &str, state: &str, commit: CommitId) -> Value {
    json!({"id": id, "node_id": "node", "user": user(login), "state": state, "commit_id": commit, "body": ""})
        .with("author_association", "MEMBER")
        .with("_links", json!({}).with("html pull_request", json!({"href": URL})))
        .with("html_url pull_request_url", URL)
}

pub(super) fn comment(comment: &Comment) -> Value {
    json!({"id": comment.id, "user": user(&comment.login), "body": comment.body})
        .stamped()
        .with_urls("html issue")
}

pub(super) fn protected_checks(checks: &[(String, Option<u64>)]) -> Value {
    let contexts: Value = checks.iter().map(|(name, _)| json!(name)).collect();
    let checks: Value =
        checks.iter().map(|(name, app)| json!({"context": name, "app_id": app})).collect();
    json!({"strict": false, "contexts": contexts, "checks": checks}).with_urls("contexts")
}

fn commit(id: CommitId) -> Value {
    let details =
        json!({"message": "", "comment_count": 0, "url": URL, "tree": {"sha": id, "url": URL}});
    json!({"sha": id, "node_id": "node", "parents": [], "commit": details.with("author committer", Value::Null)})
        .with("author committer", Value::Null)
        .with_urls("html comments")
}

pub(super) fn branch(name: &str, tip: CommitId, protected: bool, protection: Value) -> Value {
    json!({"name": name, "commit": commit(tip), "protected": protected, "protection": protection})
        .with("_links", json!({"html": URL, "self": URL}))
        .with("protection_url", URL)
}

pub(super) fn comparison(base: CommitId, (ahead, behind): (usize, usize)) -> Value {
    let status = match (ahead, behind) {
        (0, 0) => "identical",
        (0, _) => "behind",
        (_, 0) => "ahead",
        _ => "diverged",
    };
    json!({"status": status, "ahead_by": ahead, "behind_by": behind, "total_commits": ahead, "commits": []})
        .with("base_commit merge_base_commit", commit(base))
        .with_urls("html permalink diff patch")
}

pub(super) fn reference(name: &str, commit: CommitId) -> Value {
    json!({"ref": name, "node_id": "node", "url": URL, "object": {"type": "commit", "sha": commit, "url": URL}})
}

pub(super) fn status(status: &CommitStatus) -> Value {
    let CommitStatus { id, context, state, description, login, commit } = status;
    json!({"id": id, "context": context, "state": state, "description": description, "creator": user(login)})
        .with("created_at", time(*id))
        .with("target_url", format!("{CI_PAGES}/{commit}"))
        .stamped()
        .with_urls("avatar")
}

pub(super) fn run(run: &Run) -> Value {
    let output = json!({"annotations_count": 0, "annotations_url": URL});
    json!({
        "id": run.id,
        "node_id": "node",
        "head_sha": run.commit,
        "name": run.name,
        "status": if run.conclusion.is_some() { "completed" } else { "in_progress" },
        "conclusion": run.conclusion,
        "started_at": time(run.started),
        "completed_at": run.conclusion.map(|_| time(run.started)),
        "html_url": format!("{CI_PAGES}/{}", run.commit),
        "check_suite": {"id": run.suite},
        "app": app(run.app),
        "output": output.with("title summary text", Value::Null),
        "external_id": null,
        "pull_requests": [],
    })
    .with_urls("details")
}
