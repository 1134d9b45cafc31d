//! The service in front of a real Gitea.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::dashboard::{look_at, sign_in};
use crate::project::{Project, eventually, text};
use crate::service::Service;

const CI_PAGE: &str = "https://ci.test/run";

/// A repository of the administrator's, in which another user opens pull requests.
struct Gitea {
    project: Project,
    url: String,
    token: String,
    repository: String,
    author: String,
}

impl Gitea {
    fn new() -> Self {
        let variable = |name| std::env::var(name).expect("source .ci/gitea first");
        let name = format!("served-{}", SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros());
        let mut gitea = Self {
            project: Project::new(),
            url: variable("STACKWRIGHT_TEST_GITEA"),
            token: variable("STACKWRIGHT_TEST_GITEA_TOKEN"),
            repository: String::new(),
            author: name.clone(),
        };
        let made = gitea.call("POST", "user/repos", json!({ "name": name }));
        gitea.repository = text(&made["full_name"]).to_owned();
        let settings = json!({ "has_pull_requests": true, "allow_manual_merge": true, "autodetect_manual_merge": true });
        gitea.call("PATCH", &format!("repos/{}", gitea.repository), settings);
        let user = json!({
            "username": name, "email": format!("{name}@example.com"),
            "password": "not-a-secret", "must_change_password": false,
        });
        gitea.call("POST", "admin/users", user);
        gitea.ask("PUT", &format!("collaborators/{name}"), json!({ "permission": "write" }));
        let Self { url, repository, token, .. } = &gitea;
        gitea.project.sh(&format!(
            "git remote add origin {url}/{repository}.git
             git config http.extraHeader 'Authorization: token {token}'
             git push -q origin main"
        ));
        std::fs::write(gitea.project.path("token"), token).unwrap();
        gitea
    }

    fn call(&self, method: &str, path: &str, body: Value) -> Value {
        let mut curl = self.project.program("curl");
        curl.args([
            "-sS",
            "--fail-with-body",
            "-X",
            method,
            "-H",
            "Content-Type: application/json",
        ]);
        curl.args(["-H", &format!("Authorization: token {}", self.token), "-d", &body.to_string()]);
        let output = curl.arg(format!("{}/api/v1/{path}", self.url)).output().unwrap();
        assert!(output.status.success(), "{method} {path}: {output:?}");
        serde_json::from_slice(&output.stdout).unwrap_or_default()
    }

    fn ask(&self, method: &str, path: &str, body: Value) -> Value {
        self.call(method, &format!("repos/{}/{path}", self.repository), body)
    }

    fn get(&self, path: &str) -> Value {
        self.ask("GET", path, Value::Null)
    }

    /// Opens a pull request, and gives its number.
    fn propose(&self, branch: &str, base: &str) -> u64 {
        self.project.sh(&format!("git push -q origin {branch}"));
        let pull = json!({ "head": branch, "base": base, "title": format!("Add {branch}") });
        self.ask("POST", &format!("pulls?sudo={}", self.author), pull)["number"].as_u64().unwrap()
    }

    fn approve(&self, number: u64, head: &str) {
        let path = format!("pulls/{number}");
        eventually("Gitea sees the head", || self.get(&path)["head"]["sha"] == head);
        let review = json!({ "event": "APPROVED", "commit_id": head });
        self.ask("POST", &format!("{path}/reviews"), review);
    }

    /// Acts as CI until `is_done`. A commit fails if it has a file named `bad`.
    fn check_until(&self, mut is_done: impl FnMut() -> bool) {
        eventually("the service is done", || {
            let list = "git fetch -qp origin || true
                git for-each-ref --format='%(objectname)' refs/remotes/origin/mq";
            for commit in self.project.sh(list).lines() {
                let is_bad = !self.project.sh(&format!("git ls-tree {commit} bad")).is_empty();
                let state = if is_bad { "failure" } else { "success" };
                let status = json!({ "context": "ci", "state": state, "target_url": CI_PAGE });
                self.ask("POST", &format!("statuses/{commit}"), status);
            }
            std::thread::sleep(Duration::from_millis(500));
            is_done()
        });
    }

    fn serve(&self) -> Service {
        let Self { url, repository, author, .. } = self;
        let config = format!(
            "listen = '127.0.0.1:0'\ntokens.{author}.env = 'ALICE'\nqueue.poll = '1s'\n\
             [forge]\nkind = 'gitea'\nurl = '{url}'\nrepository = '{repository}'\n\
             token = {{ file = 'token' }}\nrequired_checks = ['ci']"
        );
        Service::configured(&self.project, &config)
    }

    fn files(&self) -> String {
        self.project.sh("git fetch -q origin main; git ls-tree --name-only FETCH_HEAD | xargs")
    }
}

#[test]
#[ignore = "needs Gitea"]
fn approved_pull_requests_land_and_the_culprit_is_told_once() {
    let gitea = Gitea::new();
    gitea.ask("POST", "labels", json!({ "name": "merge-queue", "color": "#2459d6" }));
    let branches = ["a", "bad", "c", "unapproved"];
    gitea.project.branches(&branches);
    let numbers = branches.map(|branch| gitea.propose(branch, "main"));
    for (number, branch) in numbers.into_iter().zip(branches).take(3) {
        gitea.approve(number, &gitea.project.tip(branch));
    }
    let service = gitea.serve();
    service.post("queue/add", json!({ "branches": branches })).json(202);
    let overview = || service.get("/api/v1/overview").json(200);
    gitea.check_until(|| overview()["counts"]["merged"] == 2);

    assert_eq!(gitea.files(), "a c readme");
    let merged = numbers.map(|number| gitea.get(&format!("pulls/{number}"))["merged"] == true);
    assert_eq!(merged, [true, false, true, false]);
    assert_eq!(gitea.get(&format!("issues/{}/comments", numbers[1])).as_array().unwrap().len(), 1);
    let entries = service.get("/api/v1/entries").json(200);
    assert_eq!(entries.as_array().unwrap().len(), 3);
    assert_eq!((text(&entries[1]["title"]), text(&entries[1]["state"])), ("Add bad", "ejected"));
    let leaks =
        format!("grep -rl {} ../service.log ../stackwright-mirror.git || true", gitea.token);
    assert_eq!(gitea.project.sh(&leaks), "");
}

#[test]
#[ignore = "needs Gitea"]
fn a_stack_of_pull_requests_is_restacked_and_merged_by_number() {
    let gitea = Gitea::new();
    gitea.project.commits(&[("one", "main", "one", ""), ("two", "one", "two", "")]);
    let (lower, upper) = (gitea.propose("one", "main"), gitea.propose("two", "one"));
    gitea.project.sh("touch moved && git add . && git commit -qm moved && git push -q origin main");
    let service = gitea.serve();

    let restack = service.post("restack", json!({ "pull": lower }));
    let path = format!("/api/v1/jobs/{}", restack.json(202)["id"]);
    eventually("it is published", || service.get(&path).json(200)["state"] == "waiting_for_checks");
    let tips = gitea.project.sh("git fetch -q origin; git rev-parse origin/one origin/two");
    assert_eq!(gitea.project.sh("git rev-parse origin/two~2"), gitea.project.tip("main"));
    for (number, tip) in [lower, upper].into_iter().zip(tips.lines()) {
        gitea.ask(
            "POST",
            &format!("statuses/{tip}"),
            json!({ "context": "ci", "state": "success" }),
        );
        gitea.approve(number, tip);
    }
    assert_eq!(service.ended(restack)["state"], "completed");

    let merge = service.post("merge", json!({ "pull": lower })).json(202);
    let job = || service.get(&format!("/api/v1/jobs/{}", merge["id"])).json(200);
    gitea.check_until(|| job()["ended"] == true);
    assert_eq!(job()["state"], "completed", "{}", job());
    assert_eq!(gitea.files(), "moved one readme");
    assert_eq!(gitea.get(&format!("pulls/{upper}"))["base"]["ref"], "main");
}

#[test]
#[ignore = "needs Gitea"]
fn layers_that_have_changed_places_are_pushed_only_once_neither_would_look_merged() {
    let gitea = Gitea::new();
    let project = &gitea.project;
    project.sh(
        "for it in one two; do git switch -qc $it; touch $it; git add .; git commit -qm $it; done",
    );
    let numbers = [gitea.propose("one", "main"), gitea.propose("two", "one")];
    let pull = |at: usize| gitea.get(&format!("pulls/{}", numbers[at]));
    eventually("Gitea lists the heads", || {
        project.sh("git ls-remote origin 'refs/pull/*/head'").lines().count() == 2
    });
    project.expect(0, &["move", "two", "--onto", "main"]);
    project.expect(0, &["move", "one", "--onto", "two"]);
    assert_eq!(project.expect(1, &["sync", "--push"])["failure"]["code"], "would_look_merged");

    gitea.ask("PATCH", &format!("pulls/{}", numbers[1]), json!({ "base": "main" }));
    project.expect(0, &["sync", "--push", "--retargeted"]);
    for (at, branch) in ["one", "two"].into_iter().enumerate() {
        eventually("Gitea sees the head", || pull(at)["head"]["sha"] == project.tip(branch));
        assert_eq!((&pull(at)["state"], &pull(at)["merged"]), (&json!("open"), &json!(false)));
    }
}

#[test]
#[ignore = "needs Gitea and chromium"]
fn the_dashboard_queues_a_pull_request_says_what_it_lacks_and_links_to_its_checks() {
    let gitea = Gitea::new();
    gitea.ask("POST", "labels", json!({ "name": "merge-queue", "color": "#2459d6" }));
    gitea.project.branches(&["a"]);
    let (number, service) = (gitea.propose("a", "main"), gitea.serve());
    let mut browser = look_at(&gitea.project, &service);
    sign_in(&mut browser);
    browser.press("main button", "Queue a change");
    browser.enter("a");
    browser.sees("#unready .why", "approv");
    gitea.approve(number, &gitea.project.tip("a"));
    gitea.check_until(|| browser.text("#history").contains("#1 Add a"));

    browser.press("#history .rows a", "a");
    browser.press("#story .check a", "Details");
    browser.sees(&format!("main li:has(a[href='{CI_PAGE}'])"), "passedci");
}
