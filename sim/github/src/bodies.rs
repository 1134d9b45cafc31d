//! The fake's JSON: what the adapter reads, and then what else the published description requires.

use serde_json::{Value, json};
use stackwright_core::PullState;
use stackwright_node::CommitId;

use crate::{App, CI_PAGES, Comment, CommitStatus, LABEL, Protection, Pull, QUEUE_APP, Run, State};

const URL: &str = "https://github.example.com/thing";

pub(crate) fn time(seconds: u64) -> String {
    format!("2030-01-01T{:02}:{:02}:{:02}Z", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

/// Fills in fields, whose names are separated by spaces.
trait Filled {
    fn with(self, names: &str, value: impl Into<Value>) -> Self;
    /// `url`, and each name with `_url` after it.
    fn with_urls(self, names: &str) -> Self;
    /// What nearly every object has.
    fn stamped(self) -> Self;
}

impl Filled for Value {
    fn with(mut self, names: &str, value: impl Into<Value>) -> Self {
        let (value, fields) = (value.into(), self.as_object_mut().expect("a body is an object"));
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

pub(crate) fn head_label(pull: &Pull) -> String {
    format!("{}:{}", if pull.is_fork { "reader" } else { "octo" }, pull.branch)
}

pub(crate) fn protected_checks(checks: &[(String, Option<u64>)]) -> Value {
    let contexts: Value = checks.iter().map(|(name, _)| json!(name)).collect();
    let checks: Value =
        checks.iter().map(|(name, app)| json!({"context": name, "app_id": app})).collect();
    json!({"strict": false, "contexts": contexts, "checks": checks, "url": URL, "contexts_url": URL})
}

pub(crate) fn protection(protection: &Protection) -> Value {
    let mut body = json!({"required_status_checks": protected_checks(&protection.checks)});
    for &name in &protection.switches {
        body[name] = json!({"enabled": true, "url": URL});
    }
    if !protection.admits_queue {
        body["enforce_admins"] = json!({"enabled": true, "url": URL});
        body["restrictions"] =
            json!({}).with("users teams apps", json!([])).with_urls("users teams apps");
    }
    body
}

pub(crate) fn reference(name: &str, commit: CommitId) -> Value {
    json!({"ref": name, "node_id": "node", "url": URL, "object": {"type": "commit", "sha": commit, "url": URL}})
}

fn verification(is_signed: bool) -> Value {
    json!({"verified": is_signed, "reason": if is_signed { "valid" } else { "unsigned" }})
        .with("signature payload verified_at", Value::Null)
}

/// Nothing that the queue builds is signed.
pub(crate) fn git_commit(id: CommitId) -> Value {
    let person = json!({"name": "Queue", "email": "queue@example.com", "date": time(0)});
    json!({"sha": id, "node_id": "node", "message": "", "parents": [], "tree": {"sha": id, "url": URL}})
        .with("verification", verification(false))
        .with("author committer", person)
        .with_urls("html")
}

impl State {
    fn body(&self, read: Value, fill: impl FnOnce(Value) -> Value) -> Value {
        if self.is_terse { read } else { fill(read) }
    }

    fn user(&self, login: &str) -> Value {
        self.body(json!({"login": login}), |body| {
            body.with("id", 1)
                .with("node_id", "node")
                .with("site_admin", false)
                .with("gravatar_id", "")
                .with("type", if login.ends_with("[bot]") { "Bot" } else { "User" })
                .with_urls(
                    "avatar events followers following gists html organizations received_events",
                )
                .with_urls("repos starred subscriptions")
        })
    }

    pub(crate) fn profile(&self, login: &str) -> Value {
        self.user(login)
            .stamped()
            .with("bio blog company email hireable location name", Value::Null)
            .with("followers following public_gists public_repos", 0)
    }

    pub(crate) fn app(&self, app: App) -> Value {
        self.body(json!({"id": app.id, "slug": app.slug}), |body| {
            body.stamped()
                .with("name", app.slug)
                .with("owner", self.user("octo"))
                .with("events", json!([]))
                .with("description", Value::Null)
                .with("permissions", json!({}))
                .with("external_url html_url", URL)
        })
    }

    pub(crate) fn installation(&self) -> Value {
        json!({"id": 7, "app_id": QUEUE_APP.id, "app_slug": QUEUE_APP.slug, "events": [], "permissions": self.permissions})
            .with("target_id", 1)
            .with("target_type", "User")
            .with("repository_selection", "selected")
            .with("account single_file_name suspended_by suspended_at", Value::Null)
            .with("created_at updated_at", time(0))
            .with("access_tokens_url html_url repositories_url", URL)
    }

    pub(crate) fn repository(&self, is_fork: bool) -> Value {
        let (id, owner) = if is_fork { (2, "reader") } else { (1, "octo") };
        let read = json!({"id": id, "full_name": format!("{owner}/repo"), "default_branch": "main", "private": self.is_private});
        self.body(read, |body| {
            body.stamped()
                .with("name", "repo")
                .with("owner", self.user(owner))
                .with(
                    "permissions",
                    json!({"admin": self.shows_protection, "push": true, "pull": true}),
                )
                .with("fork", is_fork)
                .with("pushed_at", time(0))
                .with("description homepage language license", Value::Null)
                .with("archived disabled has_issues has_projects has_wiki has_pages", false)
                .with("has_discussions has_downloads", false)
                .with("forks forks_count open_issues open_issues_count size stargazers_count", 0)
                .with("watchers watchers_count network_count subscribers_count", 0)
                .with_urls(
                    "archive assignees blobs branches collaborators comments commits compare",
                )
                .with_urls("contents contributors deployments downloads events forks git_commits")
                .with_urls("git_refs git_tags hooks html issue_comment issue_events issues keys")
                .with_urls("labels languages merges milestones notifications pulls releases")
                .with_urls("stargazers statuses subscribers subscription tags teams trees")
                .with_urls("clone git mirror ssh svn")
        })
    }

    pub(crate) fn label(&self) -> Value {
        self.body(json!({"id": 1, "name": LABEL}), |body| {
            body.with("node_id", "node")
                .with("url", URL)
                .with("color", "336699")
                .with("default", false)
                .with("description", "")
                .with("archived_at archived_by", Value::Null)
        })
    }

    pub(crate) fn listed_pull(&self, pull: &Pull) -> Value {
        let end = |label: String, name: &str, is_fork| {
            let read = json!({"label": label, "ref": name, "sha": pull.head, "repo": self.repository(is_fork)});
            self.body(read, |body| body.with("user", self.user("octo")))
        };
        let read = json!({
            "number": pull.number,
            "title": format!("Change {}", pull.branch),
            "html_url": URL,
            "user": self.user("author"),
            "state": if pull.state == PullState::Open { "open" } else { "closed" },
            "merged_at": (pull.state == PullState::Merged).then(|| time(1)),
            "draft": pull.is_draft,
            "labels": Vec::from_iter(pull.labelled.then(|| self.label())),
            "head": end(head_label(pull), &pull.branch, pull.is_fork),
            "base": end(format!("octo:{}", pull.base), &pull.base, false),
        });
        self.body(read, |body| {
            let links = "comments commits statuses html issue review_comments review_comment self";
            body.stamped()
                .with("_links", json!({}).with(links, json!({"href": URL})))
                .with("author_association", "MEMBER")
                .with("locked", false)
                .with("assignee body closed_at merge_commit_sha milestone auto_merge", Value::Null)
                .with_urls(
                    "comments commits diff issue patch review_comment review_comments statuses",
                )
        })
    }

    pub(crate) fn full_pull(&self, pull: &Pull) -> Value {
        self.body(self.listed_pull(pull).with("mergeable_state", pull.verdict), |body| {
            body.with("merged", pull.state == PullState::Merged)
                .with("maintainer_can_modify", false)
                .with("mergeable merged_by", Value::Null)
                .with("additions changed_files comments commits deletions review_comments", 0)
        })
    }

    pub(crate) fn review_body(
        &self,
        id: usize,
        login: &str,
        state: &str,
        commit: CommitId,
    ) -> Value {
        self.body(
            json!({"id": id, "user": self.user(login), "state": state, "commit_id": commit}),
            |body| {
                body.with("node_id", "node")
                    .with("body", "")
                    .with("author_association", "MEMBER")
                    .with("_links", json!({}).with("html pull_request", json!({"href": URL})))
                    .with("html_url pull_request_url", URL)
            },
        )
    }

    pub(crate) fn comment(&self, comment: &Comment) -> Value {
        let read =
            json!({"id": comment.id, "user": self.user(&comment.login), "body": comment.body});
        self.body(read, |body| body.stamped().with_urls("html issue"))
    }

    pub(crate) fn commit(&self, id: CommitId, is_signed: bool) -> Value {
        self.body(json!({"sha": id}), |body| {
            let details = json!({"message": "", "comment_count": 0, "url": URL, "tree": {"sha": id, "url": URL}})
                .with("verification", verification(is_signed)).with("author committer", Value::Null);
            body.with("node_id", "node").with("parents", json!([])).with("commit", details)
                .with("author committer", Value::Null)
                .with_urls("html comments")
        })
    }

    pub(crate) fn branch(&self, name: &str, tip: CommitId) -> Value {
        let protection = self.protections.get(name);
        let mut summary = json!({"enabled": protection.is_some()});
        if self.summarises_protection {
            summary["required_status_checks"] =
                protected_checks(protection.map_or(&[], |it| &it.checks));
        }
        let protected = protection.is_some() || self.rules.contains_key(name);
        let read = json!({"commit": self.commit(tip, false), "protected": protected, "protection": summary});
        self.body(read, |body| {
            body.with("name", name)
                .with("_links", json!({"html": URL, "self": URL}))
                .with("protection_url", URL)
        })
    }

    pub(crate) fn comparison(&self, base: CommitId, ahead: usize, behind: usize) -> Value {
        let status = match (ahead, behind) {
            (0, 0) => "identical",
            (0, _) => "behind",
            (_, 0) => "ahead",
            _ => "diverged",
        };
        json!({"status": status, "ahead_by": ahead, "behind_by": behind, "total_commits": ahead, "commits": []})
            .with("base_commit merge_base_commit", self.commit(base, false))
            .with_urls("html permalink diff patch")
    }

    pub(crate) fn status_body(&self, status: &CommitStatus) -> Value {
        let CommitStatus { id, context, state, description, login, link, .. } = status;
        let read = json!({
            "id": id, "context": context, "state": state, "description": description,
            "creator": self.user(login), "created_at": time(*id), "target_url": link,
        });
        self.body(read, |body| body.stamped().with_urls("avatar"))
    }

    pub(crate) fn run_body(&self, run: &Run) -> Value {
        let read = json!({
            "id": run.id,
            "name": run.name,
            "status": if run.conclusion.is_some() { "completed" } else { "in_progress" },
            "conclusion": run.conclusion,
            "started_at": time(run.started),
            "html_url": format!("{CI_PAGES}/{}", run.commit),
            "check_suite": {"id": run.suite},
            "app": self.app(run.app),
        });
        self.body(read, |body| {
            let output = json!({"annotations_count": 0, "annotations_url": URL});
            body.with("node_id", "node")
                .with("head_sha", json!(run.commit))
                .with("completed_at", json!(run.conclusion.map(|_| time(run.started))))
                .with("output", output.with("title summary text", Value::Null))
                .with("external_id", Value::Null)
                .with("pull_requests", json!([]))
                .with_urls("details")
        })
    }
}
