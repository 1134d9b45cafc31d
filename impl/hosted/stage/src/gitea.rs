//! A new repository on the real Gitea that `.ci/gitea` starts.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use serde_json::{Value, json};
use stackwright_core::{PullState, Status};
use stackwright_hosted::{Secret, verify_webhook};
use stackwright_node::CommitId;

use super::author::Author;
use super::server::{Request, Response, Server};
use super::{CHECK, CI_PAGES, Host, LABEL, Page, READER, WRITER, wait_until};

/// The administrator of the server, who also writes every change.
const OWNER: &str = "keeper";
/// The adapter's account, which administers only the repository.
const QUEUE: &str = "queue";
const PASSWORD: &str = "only-for-this-throwaway-server";
const WEBHOOK_SECRET: &str = "shared with the webhook";

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; source .ci/gitea"))
}

fn unique() -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0)
}

fn forward(request: &Request) -> Response {
    let url = format!("{}{}", variable("STACKWRIGHT_TEST_GITEA"), request.target);
    let mut builder = ureq::http::Request::builder().method(&*request.method).uri(url);
    let hop = |name: &str| {
        ["host", "connection", "content-length", "transfer-encoding", "accept-encoding"]
            .contains(&name)
    };
    for (name, value) in request.headers.iter().filter(|(name, _)| !hop(name)) {
        builder = builder.header(name, value);
    }
    let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
    let agent =
        config.accept_encoding("identity").allow_non_standard_methods(true).build().new_agent();
    let reply = match request.body.as_slice() {
        [] => agent.run(builder.body(()).unwrap()),
        body => agent.run(builder.body(body).unwrap()),
    };
    let (head, mut body) = reply.unwrap().into_parts();
    let headers = head.headers.iter().filter(|(name, _)| !hop(name.as_str()));
    let headers = headers.map(|(name, value)| (name.to_string(), value.to_str().unwrap().into()));
    Response {
        status: head.status.as_u16(),
        headers: headers.collect(),
        body: body.read_to_vec().unwrap(),
    }
}

fn send(headers: &[(&str, &str)], method: &str, path: &str, body: &Value) -> (u16, Value) {
    let headers = headers.iter().chain(&[("content-type", "application/json")]);
    let response = forward(&Request {
        method: method.into(),
        target: format!("/api/v1{path}"),
        headers: headers.map(|&(name, value)| (name.into(), value.into())).collect(),
        body: if body.is_null() { Vec::new() } else { body.to_string().into() },
    });
    (response.status, serde_json::from_slice(&response.body).unwrap_or_default())
}

fn try_as(user: &str, method: &str, path: &str, body: &Value) -> (u16, Value) {
    let token = format!("token {}", variable("STACKWRIGHT_TEST_GITEA_TOKEN"));
    send(&[("authorization", &token), ("sudo", user)], method, path, body)
}

fn call_as(user: &str, method: &str, path: &str, body: Value) -> Value {
    let (status, reply) = try_as(user, method, path, &body);
    assert!(status < 300, "{method} {path}: {status} {reply}");
    reply
}

/// Makes the accounts, unless an earlier run has.
static QUEUE_TOKEN: LazyLock<String> = LazyLock::new(|| {
    for name in [QUEUE, WRITER, READER] {
        let email = format!("{name}@example.com");
        let user = json!({"username": name, "email": email, "password": PASSWORD, "must_change_password": false});
        try_as(OWNER, "POST", "/admin/users", &user);
    }
    let login = data_encoding::BASE64.encode(format!("{QUEUE}:{PASSWORD}").as_bytes());
    let scopes = ["write:repository", "write:issue", "read:user", "read:organization"];
    let token = json!({"name": unique().to_string(), "scopes": scopes});
    let path = format!("/users/{QUEUE}/tokens");
    let (_, token) = send(&[("authorization", &format!("Basic {login}"))], "POST", &path, &token);
    token["sha1"].as_str().unwrap().to_owned()
});

fn clone_url(owner: &str, name: &str) -> String {
    let login = format!("://{OWNER}:{}@", variable("STACKWRIGHT_TEST_GITEA_TOKEN"));
    format!("{}/{owner}/{name}.git", variable("STACKWRIGHT_TEST_GITEA").replace("://", &login))
}

pub struct Gitea {
    owner: String,
    name: String,
    token_file: PathBuf,
    author: Author,
    proxy: Server,
    pushes: Arc<Mutex<Vec<(String, CommitId)>>>,
    _webhooks: Server,
}

impl Gitea {
    fn path(&self, rest: &str) -> String {
        format!("/repos/{}/{}{rest}", self.owner, self.name)
    }

    pub fn call(&self, method: &str, rest: &str, body: Value) -> Value {
        call_as(OWNER, method, &self.path(rest), body)
    }

    pub fn post_status(&self, commit: CommitId, check: &str, state: &str) {
        let status =
            json!({"context": check, "state": state, "target_url": format!("{CI_PAGES}/{commit}")});
        self.call("POST", &format!("/statuses/{commit}"), status);
    }

    /// The address of the repository that [`Host::open_from_fork`] makes, with credentials.
    pub fn fork_url(&self) -> String {
        clone_url(READER, &self.name)
    }

    /// A private repository's fork is private too.
    pub fn share_fork(&self) {
        let path = format!("/repos/{READER}/{}/collaborators/{QUEUE}", self.name);
        call_as(READER, "PUT", &path, json!({"permission": "read"}));
    }

    /// Moves the repository to a new organisation, where [`WRITER`] writes only through a team.
    pub fn hand_to_a_team(&mut self) {
        let (owner, units) =
            (format!("o{}", self.name), json!({"repo.code": "write", "repo.pulls": "write"}));
        call_as(OWNER, "POST", "/orgs", json!({"username": owner}));
        self.call("DELETE", &format!("/collaborators/{WRITER}"), Value::Null);
        self.call("POST", "/transfer", json!({"new_owner": owner}));
        self.owner = owner;
        let team =
            json!({"name": "writers", "units_map": units, "includes_all_repositories": true});
        let team = call_as(OWNER, "POST", &format!("/orgs/{}/teams", self.owner), team);
        for member in [WRITER, QUEUE] {
            call_as(OWNER, "PUT", &format!("/teams/{}/members/{member}", team["id"]), Value::Null);
        }
    }

    /// What Gitea answers when a writer presses its own merge button.
    pub fn try_merge(&self, number: u64) -> u16 {
        try_as(
            WRITER,
            "POST",
            &self.path(&format!("/pulls/{number}/merge")),
            &json!({"Do": "merge"}),
        )
        .0
    }

    fn open_as(&self, user: &str, head: &str, base: &str) -> u64 {
        let pull = json!({"title": format!("Change {head}"), "head": head, "base": base});
        call_as(user, "POST", &self.path("/pulls"), pull)["number"].as_u64().unwrap()
    }
}

/// CI hears of pushes as real CI does, and believes only those that are signed.
fn listen(pushes: Arc<Mutex<Vec<(String, CommitId)>>>) -> Server {
    Server::start(move |request| {
        let headers = request.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        assert!(verify_webhook(&Secret::from(WEBHOOK_SECRET.to_owned()), headers, &request.body));
        let event = request.json();
        let branch = event["ref"].as_str().unwrap().trim_start_matches("refs/heads/");
        pushes
            .lock()
            .unwrap()
            .push((branch.into(), event["after"].as_str().unwrap().parse().unwrap()));
        Response::empty(204)
    })
}

impl Host for Gitea {
    const LANDED_COPY: PullState = PullState::Merged;

    fn new(folder: &Path) -> Self {
        let (name, token_file) = (format!("r{:x}", unique()), folder.join("token"));
        std::fs::write(&token_file, format!("{}\r\n", *QUEUE_TOKEN)).unwrap();
        let pushes = Arc::default();
        let webhooks = listen(Arc::clone(&pushes));
        let hook = json!({"url": webhooks.url(), "content_type": "json", "secret": WEBHOOK_SECRET});
        let author = Author::new(folder, clone_url(OWNER, &name));
        let repository = json!({"name": name, "default_branch": "main", "private": true});
        call_as(OWNER, "POST", "/user/repos", repository);
        let gitea = Self {
            owner: OWNER.into(),
            name,
            token_file,
            author,
            proxy: Server::start(forward),
            pushes,
            _webhooks: webhooks,
        };

        gitea.call("PATCH", "", json!({"has_pull_requests": true, "allow_manual_merge": true, "autodetect_manual_merge": true}));
        for (user, permission) in [(QUEUE, "admin"), (WRITER, "write"), (READER, "read")] {
            gitea.call("PUT", &format!("/collaborators/{user}"), json!({"permission": permission}));
        }
        gitea.call("POST", "/labels", json!({"name": LABEL, "color": "#336699"}));
        gitea.push(&[("main", gitea.author.commit(None, "root"))]);
        gitea.protect("main", &[CHECK], true);
        let hook = json!({"type": "gitea", "active": true, "events": ["push"], "config": hook});
        gitea.call("POST", "/hooks", hook);
        // Until Gitea has worked through the first push, it answers 404 to a new pull request.
        wait_until("the first push shows", || gitea.call("GET", "", Value::Null)["empty"] == false);
        gitea
    }

    fn config(&self) -> Value {
        let repository = format!("{}/{}", self.owner, self.name);
        json!({"kind": "gitea", "url": self.proxy.url(), "repository": repository, "token": {"file": self.token_file}})
    }

    fn server(&self) -> &Server {
        &self.proxy
    }

    fn author(&self) -> &Author {
        &self.author
    }

    fn push(&self, branches: &[(&str, CommitId)]) {
        self.author.push(&self.author.origin, branches);
    }

    fn open(&self, branch: &str, base: &str) -> u64 {
        self.open_as(OWNER, branch, base)
    }

    fn open_from_fork(&self, branch: &str, head: CommitId) -> u64 {
        call_as(READER, "POST", &self.path("/forks"), json!({}));
        self.author.push(&clone_url(READER, &self.name), &[(branch, head)]);
        self.open_as(READER, &format!("{READER}:{branch}"), "main")
    }

    fn review(&self, number: u64, reviewer: &str, approves: bool) {
        let event = if approves { "APPROVED" } else { "REQUEST_CHANGES" };
        let path = self.path(&format!("/pulls/{number}/reviews"));
        call_as(reviewer, "POST", &path, json!({"event": event, "body": "Seen."}));
    }

    fn label(&self, number: u64) {
        self.call("POST", &format!("/issues/{number}/labels"), json!({"labels": [LABEL]}));
    }

    fn delete_label(&self) {
        let label = self.call("GET", "/labels", Value::Null)[0]["id"].clone();
        self.call("DELETE", &format!("/labels/{label}"), Value::Null);
    }

    fn close(&self, number: u64) {
        self.call("PATCH", &format!("/pulls/{number}"), json!({"state": "closed"}));
    }

    fn page(&self, number: u64) -> Page {
        let get = |path: String| self.call("GET", &path, Value::Null);
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let (pull, comments) =
            (get(format!("/pulls/{number}")), get(format!("/issues/{number}/comments")));
        // Reviews are tied to this ref, which follows the branch after a moment.
        let head = text(&get(format!("/git/refs/pull/{number}/head"))[0]["object"]["sha"]);
        let combined = get(format!("/commits/{head}/status"));
        let mut statuses = combined["statuses"].as_array().into_iter().flatten();
        let shown = statuses.find(|one| one["context"] == "stackwright/queue");
        Page {
            state: match (pull["merged"] == true, pull["state"] == "open") {
                (true, _) => PullState::Merged,
                (false, true) => PullState::Open,
                (false, false) => PullState::Closed,
            },
            base: text(&pull["base"]["ref"]),
            head: head.parse().unwrap(),
            labelled: pull["labels"][0]["name"] == LABEL,
            comments: comments.as_array().unwrap().iter().map(|one| text(&one["body"])).collect(),
            standing: shown.map(|it| text(&it["status"])),
            words: shown.map(|it| text(&it["description"])).unwrap_or_default(),
            link: shown.map(|it| text(&it["target_url"])).unwrap_or_default(),
        }
    }

    fn protect(&self, branch: &str, checks: &[&str], admits_queue: bool) {
        let pushers = if admits_queue { vec![OWNER, QUEUE] } else { vec![OWNER] };
        let rule = json!({
            "rule_name": branch,
            "enable_push": true,
            "enable_push_whitelist": true,
            "push_whitelist_usernames": pushers,
            "enable_status_check": !checks.is_empty(),
            "status_check_contexts": checks,
        });
        let path = self.path(&format!("/branch_protections/{branch}"));
        if try_as(OWNER, "PATCH", &path, &rule).0 == 404 {
            self.call("POST", "/branch_protections", rule);
        }
    }

    fn triggers(&self) -> Vec<(String, CommitId)> {
        self.pushes.lock().unwrap().clone()
    }

    fn report(&self, commit: CommitId, check: &str, status: Status) {
        let state = match status {
            Status::Running => "pending",
            Status::Passed => "success",
            Status::Failed => "failure",
            Status::Cancelled => "error",
        };
        self.post_status(commit, check, state);
    }

    fn report_skipped(&self, commit: CommitId, check: &str) {
        self.post_status(commit, check, "skipped");
    }

    fn fail_first_run(&self, commit: CommitId, check: &str) {
        self.post_status(commit, check, "failure");
    }
}
